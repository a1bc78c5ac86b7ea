"""Whole analysts' jobs, from the cookbook and jobs.sql, must give PostgreSQL's rows.

Where PostgreSQL lacks the syntax, they must give DuckDB's.
"""

import random
import re
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from reference import rows_of, same

import transom

HERE = Path(__file__).parent
COOKBOOK = (HERE.parent.parent / "docs/cookbook.md").read_text()
JOBS = dict(
    re.findall(r"^## (.*?)\n.*?```sql\n(.*?)```", COOKBOOK, re.M | re.S)
    + re.findall(r"^-- (.*?)\n(.*?);$", (HERE / "jobs.sql").read_text(), re.M | re.S)
)

TYPES = {
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float8": pa.float64(),
    "numeric(10,2)": pa.decimal128(10, 2),
    "text": pa.string(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}


def make_tables():
    """Each table's columns and rows. No two rows of a table have the same time."""
    draw = random.Random(5)
    users, symbols = range(1, 41), ["AAA", "BBB", "CCC"]

    def times(count, start, seconds):
        return [start + timedelta(seconds=at) for at in draw.sample(range(seconds), count)]

    def money(low, high):
        return Decimal(draw.randrange(low * 100, high * 100)).scaleb(-2)

    def day(days):
        return date(2024, 1, 1) + timedelta(days=days)

    visits = times(260, datetime(2024, 3, 1), 86400 * 21)
    steps = ["view", "view", "cart", "purchase"]
    events = [
        (user, at + timedelta(minutes=minutes, microseconds=index), draw.choice(steps))
        for index, (at, user) in enumerate((at, draw.choice(users)) for at in visits)
        for minutes in draw.sample(range(0, 100, 5), draw.randint(1, 4))
    ]
    closes = dict.fromkeys(symbols, 100.0)
    prices = []
    for days in (days for days in range(150) if day(days).weekday() < 5):
        for symbol in symbols:
            closes[symbol] = round(closes[symbol] * draw.gauss(1, 0.02), 2)
            prices.append((symbol, day(days), closes[symbol], draw.randrange(10**7)))
    opening = datetime(2024, 3, 4, 9, 30)
    return {
        "users": (
            "user_id bigint, signup_date date, country text",
            [(one, day(draw.randrange(40, 62)), draw.choice(["DE", "US", None])) for one in users],
        ),
        "events": (
            "event_id bigint, user_id bigint, ts timestamp, event text",
            [(index, *event) for index, event in enumerate(events)],
        ),
        "orders": (
            "order_id bigint, user_id bigint, ordered_at timestamptz, amount numeric(10,2), "
            "status text",
            [
                (index, draw.choice(users), at, money(5, 300), draw.choice(["paid", "refunded"]))
                for index, at in enumerate(
                    times(300, datetime(2024, 1, 1, tzinfo=timezone.utc), 86400 * 180)
                )
            ],
        ),
        "plan_log": (
            "user_id bigint, changed_at timestamp, plan text",
            [
                (draw.choice(users), at, draw.choice(["free", "pro", "team", None]))
                for at in times(120, datetime(2024, 1, 1), 86400 * 150)
            ],
        ),
        "subscriptions": (
            "user_id bigint, start_date date, end_date date, monthly_fee numeric(10,2)",
            [
                (draw.choice(users), day(start), draw.choice([day(start + 45), None]), money(5, 50))
                for start in draw.sample(range(300), 90)
            ],
        ),
        "prices": ("symbol text, day date, close float8, volume bigint", prices),
        "trades": (
            "trade_id bigint, symbol text, ts timestamp, price numeric(10,2), size int",
            [
                (index, draw.choice(symbols), at, money(99, 101), draw.randint(1, 500))
                for index, at in enumerate(times(200, opening, 3600))
            ],
        ),
        "quotes": (
            "symbol text, ts timestamp, bid numeric(10,2), ask numeric(10,2)",
            [
                (draw.choice(symbols), at, money(99, 100), money(100, 101))
                for at in times(400, opening, 3600)
            ],
        ),
    }


@pytest.fixture(scope="module")
def engines(postgres):
    db, duck = transom.connect(), duckdb.connect()
    for name, (columns, rows) in make_tables().items():
        postgres.execute(f"CREATE TEMPORARY TABLE {name} ({columns})")
        with postgres.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        fields = (column.split() for column in columns.split(", "))
        schema = pa.schema((field, TYPES[kind]) for field, kind in fields)
        table = pa.table(list(zip(*rows, strict=True)), schema=schema)
        db.register(name, pa.Table.from_batches(table.to_batches(64)))
        duck.register(name, table)
    return db, duck


def test_every_job_is_found():
    assert len(JOBS) == COOKBOOK.count("```sql") + (HERE / "jobs.sql").read_text().count(";") >= 20


@pytest.mark.parametrize("title", JOBS)
def test_job(engines, postgres, title):
    (db, duck), query = engines, JOBS[title]
    reference = duck if title.startswith("DuckDB") or "ASOF" in query else postgres
    want, got = reference.execute(query).fetchall(), rows_of(db.sql(query))
    assert len(got) == len(want) > 1
    assert [pair for pair in zip(got, want, strict=True) if not same(*pair)] == []
