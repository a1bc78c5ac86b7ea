"""Every line of postgres/*.sql must mean what it means to PostgreSQL.

A line is an expression or a query. `{date}` stands for a column that holds each of that type's
samples in turn. Where PostgreSQL raises an error, Transom must too. A line may end in:

    -- refused: WORDS   Transom raises an error with these words, where PostgreSQL has an answer
    -- lenient          Transom may have an answer where PostgreSQL raises an error
"""

import itertools
import re
from pathlib import Path

import psycopg
import pyarrow as pa
import pytest
from reference import rows_of, same

import transom

SAMPLES = {
    "smallint": ["0", "-3", "32767"],
    "int": ["0", "1", "-7", "12", "2147483647", "-2147483648"],
    "bigint": ["0", "2", "-1", "9007199254740993", "9223372036854775807", "-9223372036854775808"],
    "small": ["0", "1", "2", "-1", "-3", "7"],
    "decimal": ["0", "0.5", "2.5", "-2.5", "1.005", "-0.125", "99999.999", "3"],
    "real": ["0", "1.5", "-0.25", "16777216"],
    "float8": ["0", "0.5", "2.5", "-3.5", "0.1", "1e15", "1e-5", "1e308", "NaN", "-Infinity"],
    "bool": ["true", "false"],
    "text": ["", "a", " two Words ", "Ünï-códe é_x", "a,b,,c", "12", "100%"],
    "date": ["2024-02-29", "2023-12-31", "2021-01-03", "1969-07-20", "2000-01-31", "9999-01-01"],
    "time": ["00:00", "13:04:05.25", "23:59:59.999999"],
    "timestamp": [
        "2024-01-31 00:00",
        "2024-03-10 02:30",
        "2024-11-03 01:30",
        "1969-12-31 23:59:58.5",
        "2001-09-09 13:46:40.123456",
        "9999-06-30 12:00",
    ],
    "timestamptz": ["2024-03-10 06:59:59+00", "2024-11-03 01:30-05", "2020-06-01 00:10+05:30"],
    "interval": [
        "0",
        "1 day",
        "24 hours",
        "36 hours",
        "1 month",
        "-90 minutes",
        "1 year 2 mons -3 days 04:05:06.5",
    ],
}
TYPES = {"small": "int", "decimal": "numeric(10,3)"}
PLACEHOLDER = re.compile(r"\{(" + "|".join(SAMPLES) + r")\}")

LINES = [
    line
    for path in sorted(Path(__file__).with_name("postgres").glob("*.sql"))
    for line in path.read_text().splitlines()
    if line and not line.startswith("--")
]


@pytest.fixture(scope="module")
def db():
    return transom.connect()


def query(text, rows):
    """The query that evaluates `text` on each of the rows of samples."""
    if not rows[0]:
        return text if text.startswith(("SELECT", "WITH")) else f"SELECT {text}"
    types = [TYPES.get(name, name) for name in PLACEHOLDER.findall(text)]
    names = (f"c{index}" for index in itertools.count())
    expression = PLACEHOLDER.sub(lambda _: next(names), text)
    values = ", ".join(
        f"({number}, {', '.join(map('CAST({} AS {})'.format, row, types))})"
        for number, row in enumerate(rows)
    )
    columns = ", ".join(f"c{index}" for index in range(len(types)))
    return f"SELECT {expression} FROM (VALUES {values}) AS v(n, {columns}) ORDER BY n"


def ask_postgresql(postgres, text):
    try:
        return postgres.execute(text).fetchall()
    except psycopg.Error as error:
        assert error.sqlstate, f"the answer to {text} cannot be read: {error}"
        return error


def ask_transom(db, text):
    try:
        return rows_of(db.sql(text))
    except (transom.Error, pa.ArrowException) as error:
        assert not re.search("panic|[Ii]nternal", str(error)), f"{text}: {error}"
        return error


@pytest.mark.parametrize("line", LINES, ids=lambda line: line[:60])
def test_same_meaning(db, postgres, line):
    text, _, note = (part.strip() for part in line.partition(" -- "))
    samples = [[f"'{value}'" for value in SAMPLES[name]] for name in PLACEHOLDER.findall(text)]
    rows = dict.fromkeys([*itertools.product(*samples), ("NULL",) * len(samples)])
    answers = {row: ask_postgresql(postgres, query(text, [row])) for row in rows}
    answered = {row: want for row, want in answers.items() if isinstance(want, list)}

    if note.startswith("refused: "):
        assert answered
        assert note.removeprefix("refused: ") in str(ask_transom(db, query(text, list(answered))))
        return
    assert answered or not samples, f"PostgreSQL rejects every sample: {answers}"
    if answered:
        got = ask_transom(db, query(text, list(answered)))
        assert isinstance(got, list), got
        want = [result for results in answered.values() for result in results]
        assert len(got) == len(want), f"got {got}, want {want}"
        labelled = zip(answered if samples else want, got, want, strict=True)
        assert [case for case in labelled if not same(*case[1:])] == []
    if note != "lenient":
        errors = [row for row in rows if row not in answered]
        outcomes = [(row, answers[row], ask_transom(db, query(text, [row]))) for row in errors]
        assert [outcome for outcome in outcomes if isinstance(outcome[2], list)] == []
