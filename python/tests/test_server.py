"""`transom serve`, through psql, psycopg, the JDBC driver and the bare protocol."""

import os
import re
import shutil
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from datetime import time as clock
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from psycopg import errors
from psycopg.types import TypeInfo
from serving import PASSWORD, Wire, serve

ROOT = Path(__file__).parents[2]
TRADES = ROOT / "examples/trades.csv"
JDBC = Path(os.environ.get("POSTGRESQL_JAR", "/usr/share/java/postgresql.jar"))
ENDLESS = "SELECT * FROM generate_series(1, 1000000000000) n"
BUSY = "SELECT max(n % 7) FROM generate_series(1, 1000000000000) n"

# A column's Arrow type, its type for a client, and its values.
KINDS = {
    "flag": (pa.bool_(), "bool", [True, False]),
    "tiny": (pa.int8(), "int2", [-128, 127]),
    "whole": (pa.int32(), "int4", [-(2**31), 7]),
    "wide": (pa.uint32(), "int8", [0, 2**32 - 1]),
    "huge": (pa.uint64(), "numeric", [0, 2**64 - 1]),
    "single": (pa.float32(), "float4", [1.5, float("-inf")]),
    "double": (pa.float64(), "float8", [0.1, 1e300]),
    "money": (pa.decimal128(12, 3), "numeric", [Decimal("-10000.050"), Decimal("0.001")]),
    "Two Words": (pa.large_string(), "text", ["", "Ünï 'q' \"d\" \\"]),
    "label": (pa.dictionary(pa.int32(), pa.string()), "text", ["a", "b"]),
    "blob": (pa.binary(), "bytea", [b"", b"\0\xff\\"]),
    "day": (pa.date32(), "date", [date(1, 1, 1), date(2024, 2, 29)]),
    "hour": (pa.time64("us"), "time", [clock(0), clock(23, 59, 59, 999999)]),
    "local": (pa.timestamp("ns"), "timestamp", [datetime(1969, 7, 20, 1), datetime(2025, 1, 1)]),
    "instant": (
        pa.timestamp("ms", "Asia/Tokyo"),
        "timestamptz",
        [datetime(1999, 12, 31, 23, 0, 0, 5000, UTC), datetime(2030, 1, 1, tzinfo=UTC)],
    ),
    "span": (pa.duration("us"), "interval", [timedelta(3, 4, 5), timedelta(minutes=-90)]),
    "numbers": (pa.large_list(pa.int64()), "_int8", [[], [1, None]]),
    "words": (pa.list_(pa.string()), "_text", [["a,b", "NULL", ""], ['"\\', None]]),
    "blobs": (pa.list_(pa.binary()), "_bytea", [[b"\x01"], [None]]),
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The server's working folder, in which secret.csv is not published."""
    home = tmp_path_factory.mktemp("served")
    columns = {name: pa.array([*values, None], kind) for name, (kind, _, values) in KINDS.items()}
    pq.write_table(pa.table(columns), home / "kinds.parquet")
    (home / "secret.csv").write_text("hidden_column\nhidden_value\n")
    return home


@pytest.fixture(scope="module")
def server(home):
    with serve("-t", f"trades={TRADES}", "-t", "kinds=kinds.parquet", cwd=home) as server:
        yield server


@pytest.fixture
def db(server):
    with server.connect() as connection:
        yield connection


def rows(db, query, *parameters, **options):
    return db.execute(query, parameters or None, **options).fetchall()


def failure(db, query, *parameters):
    with pytest.raises(psycopg.Error) as raised:
        db.execute(query, parameters or None)
    return raised.value


# Values


@pytest.mark.parametrize("binary", [False, True])
def test_every_type_arrives_exactly(db, binary):
    cursor = db.execute("SELECT * FROM kinds", binary=binary)
    got = zip(cursor.description, zip(*cursor.fetchall(), strict=True), strict=True)
    for (column, values), (name, (_, kind, expected)) in zip(got, KINDS.items(), strict=True):
        info = db.adapters.types[kind.lstrip("_")]
        assert column.type_code == (info.array_oid if kind[0] == "_" else info.oid), name
        assert (column.name, list(values)) == (name, [*expected, None])


@pytest.mark.parametrize("binary", [False, True])
def test_bytes_are_those_that_postgresql_sends(db, postgres, binary):
    query = """SELECT 0.000::numeric(9,3), 10000::numeric(9,0), -0.00001234, 123456789.987654321,
        1e-7::float8, 'NaN'::float8, 'infinity'::date, '-infinity'::timestamp,
        'infinity'::timestamp,
        '2025-03-03 01:02:03.5+02'::timestamptz, '1 year 2 mons -3 days 04:05:06.5'::interval,
        ARRAY[true, NULL], ARRAY['2020-01-01'::date], ARRAY[1.5::float8], NULL::int, 'é'"""

    def sent(connection):
        result = connection.execute(query, binary=binary).pgresult
        return [(result.ftype(at), result.get_value(0, at)) for at in range(result.nfields)]

    assert sent(db) == sent(postgres)


def test_what_postgresql_has_no_type_for_is_text(db):
    assert rows(db, "SELECT {a: 1}, [[1], [2]], NULL") == [("{a: 1}", "[[1], [2]]", None)]


VALUES = [
    *(True, -5, 2**40, 2**70, 0.1, float("inf"), Decimal("-12345.0670"), Decimal("0.00001")),
    *("", "é'; --\\", b"\0\xff", date(1999, 12, 31), clock(1, 2, 3, 4), timedelta(2, 3, 4)),
    *(datetime(1969, 1, 2, 3, 4, 5, 6), datetime(2025, 1, 2, tzinfo=UTC), [-1, None, 3], None),
]


@pytest.mark.parametrize("style", ["%t", "%b"])
def test_parameters_come_back_as_they_went(db, style):
    for value in VALUES:
        assert rows(db, f"SELECT {style}", value) == [(value,)]
    assert rows(db, f"SELECT {style}", UUID(int=255)) == [(str(UUID(int=255)),)]


@pytest.mark.parametrize("style", ["%s", "%t", "%b"])
def test_parameters_work_wherever_postgresql_takes_them(db, postgres, style):
    table = (
        "(VALUES (1, 'a', DATE '2025-01-01'), (2, 'b,\"', NULL), (4, 'a', '2025-02-01')) t(n, s, d)"
    )
    for query, *values in [
        ("SELECT n FROM {} WHERE s = ? AND n > ? ORDER BY n", "a", 1),
        ("SELECT n FROM {} WHERE d < ? ORDER BY n", date(2025, 1, 15)),
        ("SELECT n FROM {} WHERE s = ANY(?) ORDER BY n", ['b,"', "z"]),
        ("SELECT n FROM {} WHERE n - 2 = ANY(?) ORDER BY n", [-1, 2]),
        ("SELECT n FROM {} WHERE n <> ALL(?) ORDER BY n", []),
        ("SELECT n = ANY(?), n <> ALL(?) FROM {} ORDER BY n", [1, None], [*range(2, 500), None]),
        ("SELECT n FROM {} ORDER BY n LIMIT ? OFFSET ?", 1, 1),
        ("SELECT n FROM {} ORDER BY ?, n DESC", 1),
        ("SELECT lag(n, ?, ?) OVER (ORDER BY n), ntile(?) OVER (ORDER BY n) FROM {}", 2, 0, 2),
        ("SELECT sum(n) OVER (ORDER BY n ROWS ? PRECEDING) FROM {}", 1),
        ("SELECT sum(n) OVER (ORDER BY n RANGE ? PRECEDING) FROM {}", 1),
        ("SELECT count(*) OVER (ORDER BY d RANGE ? PRECEDING) FROM {} ORDER BY n", timedelta(40)),
        ("SELECT n * ?, s || ? FROM {} ORDER BY n", Decimal("1.5"), "'"),
    ]:
        query = query.format(table).replace("?", style)
        assert rows(db, query, *values) == rows(postgres, query, *values), query


def test_a_parameter_without_a_type_takes_that_of_its_place(db):
    query = "SELECT qty + %s FROM trades WHERE qty = %s AND ts < %s LIMIT %s"
    assert rows(db, query, "1", "350", "2025-03-03 09:31", "5") == [(351,)]
    assert isinstance(failure(db, "SELECT %s::int", "one"), errors.InvalidTextRepresentation)


def test_a_prepared_statement_is_described_before_it_has_values(db):
    query = b"""SELECT ntile($1) OVER (ORDER BY ts), date_trunc($5, ts), $4::date
                FROM trades WHERE price > $2 AND sym = $3 LIMIT $6"""
    assert db.pgconn.prepare(b"s", query).error_message == b""
    described = db.pgconn.describe_prepared(b"s")
    assert [described.param_type(at) for at in range(6)] == [20, 701, 25, 1082, 25, 20]
    assert [described.ftype(at) for at in range(3)] == [20, 1114, 1082]
    one, price = struct.pack("!q", 1), struct.pack("!d", 49.5)
    result = db.pgconn.exec_prepared(b"s", [one, price, b"BOLT", bytes(4), b"hour", one], [1] * 6)
    assert [result.get_value(0, at) for at in range(3)] == [
        *(b"1", b"2025-03-03 09:00:00", b"2000-01-01")
    ]


@pytest.mark.parametrize("text", ["x' OR '1'='1", "'); SELECT 1; --", "''", "\\'", "$1", "$2"])
def test_a_parameter_stays_a_value(db, text):
    assert rows(db, "SELECT count(*) FROM trades WHERE sym = %s", text) == [(0,)]
    query = "SELECT lag(sym, 1, %s) OVER (ORDER BY ts), %s || '', quote_ident(%s) FROM trades"
    assert rows(db, query, text, text, text)[0] == (text, text, f'"{text}"')
    assert rows(db, "SELECT * FROM unnest(ARRAY[%s])", text) == [(text,)]


@pytest.mark.parametrize(
    "query, state",
    [
        ("SELEC 1", "42601"),
        ("SELECT 'open", "42601"),
        ("SELECT * FROM nowhere", "42P01"),
        ("SELECT * FROM other.nowhere", "42P01"),
        ("SELECT nothing FROM trades", "42703"),
        ("SELECT qty FROM trades a, trades b", "42702"),
        ("SELECT sym, sum(qty) FROM trades", "42803"),
        ("SELECT nonsense(1)", "42883"),
        ("SELECT qty / 0 FROM trades", "22012"),
        ("SELECT 9223372036854775807 + qty FROM trades", "22003"),
        ("SELECT 'soon'::date", "22007"),
        ("SELECT $1", "42P02"),
        ("SHOW nonsense", "42704"),
        ("SET TIME ZONE 'Asia/Tokyo'", "0A000"),
        ("BEGIN ISOLATION LEVEL SERIALIZABLE", "0A000"),
        ("FETCH 1 FROM nowhere", "34000"),
    ],
)
def test_an_error_has_its_sqlstate_and_the_connection_lives(db, query, state):
    assert failure(db, query).sqlstate == state
    assert rows(db, "SELECT 1") == [(1,)]


def test_an_error_has_its_place_in_the_whole_text(db):
    assert failure(db, "SELECT 'é';\nSELECT nothing FROM trades").diag.statement_position == "20"


# Sessions


def test_transactions_fail_and_recover_as_in_postgresql(server):
    with server.connect(autocommit=False) as db:
        db.execute("SET application_name = 'kept'")
        db.commit()
        db.execute("SET application_name = 'undone'")
        with pytest.raises(errors.DivisionByZero), db.transaction():
            db.execute("SELECT 1 / 0")
        assert db.info.parameter_status("application_name") == "undone"
        failure(db, "SELECT 1 / 0")
        assert isinstance(failure(db, "SELECT 1"), errors.InFailedSqlTransaction)
        assert db.execute("COMMIT").statusmessage == "ROLLBACK"
        db.execute("SET LOCAL application_name = 'brief'")
        db.commit()
        assert rows(db, "SHOW application_name") == [("kept",)]


def test_what_tools_ask_as_they_connect(db):
    for command in [
        "SET extra_float_digits = 3; SET DateStyle = 'ISO'; SET client_encoding TO 'UTF8'",
        "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ COMMITTED",
        "SET TIME ZONE 'UTC'; SET search_path TO \"$user\", public; RESET ALL; DISCARD ALL",
        "BEGIN READ ONLY; COMMIT; START TRANSACTION; END; UNLISTEN *; DEALLOCATE ALL; -- done",
    ]:
        assert db.execute(command).statusmessage in ("SET", "BEGIN")
    cursor = db.execute(
        """SELECT pg_catalog.version(), current_schema(), current_schema AS bare, current_user,
           current_database(), current_setting('server_version_num'), pg_backend_pid()"""
    )
    version, *rest = cursor.fetchone()
    assert version.startswith("PostgreSQL 15.0 (Transom ")
    assert rest == ["public", "public", "transom", "transom", "150000", db.info.backend_pid]
    assert [column.name for column in cursor.description[:2]] == ["version", "current_schema"]
    assert rows(db, "SHOW TRANSACTION ISOLATION LEVEL") == [("read committed",)]
    assert ("TimeZone", "UTC", None) in rows(db, "SHOW ALL")
    assert db.execute("").pgresult.status == psycopg.pq.ExecStatus.EMPTY_QUERY


def test_tables_and_columns_may_have_their_schema(db):
    for query in [
        "SELECT count(*) FROM transom.public.trades",
        'SELECT count("public"."trades"."qty") FROM "public"."trades"',
        "SELECT count(*) FROM (SELECT public.trades.* FROM trades)",
        "WITH trades AS (SELECT 1) SELECT count(*) FROM public.trades",
    ]:
        assert rows(db, query) == rows(db, "SELECT count(*) FROM trades") != [(1,)]
    db.execute("SET search_path = elsewhere")
    assert failure(db, "SELECT * FROM trades").sqlstate == "42P01"


def test_a_column_may_be_named_user(db):
    assert rows(db, """SELECT user FROM (SELECT 'ann' AS "user")""") == [("ann",)]


def test_a_cursor_is_read_a_part_at_a_time(server):
    with server.connect(autocommit=False) as db, db.cursor("numbers") as cursor:
        cursor.execute(ENDLESS + " WHERE n > %s", [10])
        assert cursor.fetchmany(2) == [(11,), (12,)]
        cursor.scroll(10_000)
        assert cursor.fetchone() == (10_013,)


def test_a_portal_stops_at_its_limit_and_an_error_skips_to_sync(server, db):
    def run(query, *limits):
        wire.send(b"P", "", query, bytes(2))
        wire.send(b"B", "p", "", bytes(6))
        for limit in limits:
            wire.send(b"E", "p", struct.pack("!i", limit))
        return wire.sync()

    with Wire(server, db) as wire:
        messages = run("SELECT * FROM generate_series(1, 5)", 2, 2, 2)
        assert "".join(kind for kind, _ in messages) == "12DDsDDsDC"
        assert [body[6:] for kind, body in messages if kind == "D"] == b"1 2 3 4 5".split()
        assert [kind for kind, _ in run("SELECT * FROM nowhere", 0, 0)] == ["1", "E"]
        assert [kind for kind, _ in run("SELECT 1", 0)] == ["1", "2", "D", "C"]


def test_a_statement_whose_file_has_changed_type_is_refused(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("x\n1\n")
    with serve("-t", f"t={path}") as server, server.connect() as db, Wire(server, db) as wire:
        wire.send(b"P", "s", "SELECT x FROM t", bytes(2))
        wire.send(b"D", b"S", "s")
        wire.sync()
        path.write_text("x\nwords\n")
        wire.send(b"B", "", "s", bytes(6))
        wire.send(b"E", "", bytes(4))
        assert b"must not change result type" in wire.sync()[-1][1]


def test_many_clients_get_their_own_answers(server):
    def ask(number):
        with server.connect() as db:
            query = "SELECT sum(n + %s) OVER (ORDER BY n) FROM generate_series(1, 2) n"
            return all(
                rows(db, query, number) == [(number + 1,), (2 * number + 3,)] for _ in range(7)
            )

    with ThreadPoolExecutor(20) as pool:
        assert all(pool.map(ask, range(20)))


# Stopping


def test_cancel_stops_a_query_and_no_other(server, db):
    with server.connect() as other, ThreadPoolExecutor() as pool:
        running, spared = pool.submit(failure, db, BUSY), pool.submit(failure, other, BUSY)
        time.sleep(1)
        db.cancel_safe()
        assert "user request" in str(running.result(20))
        time.sleep(0.5)
        assert not spared.done()
        other.cancel_safe()
        assert isinstance(spared.result(20), errors.QueryCanceled)
    server.wait_until_idle()
    db.cancel_safe()
    assert rows(db, "SELECT 1") == [(1,)]


def test_a_client_that_does_not_read_holds_its_query_back_and_can_cancel_it(server, db):
    before = server.resident_bytes()
    with Wire(server, db) as wire:
        wire.send(b"Q", ENDLESS)
        server.wait_until_idle()
        assert server.resident_bytes() - before < 100e6
        db.cancel_safe()
        assert wire.receive()[0] == "T"
        count = 0
        while (message := wire.receive())[0] == "D":
            count += 1
            assert int(message[1][6:]) == count
        assert count > 0 and b"C57014" in message[1]


def test_a_timeout_stops_a_query(server):
    with server.connect(options="-c statement_timeout=300") as db:
        assert "statement timeout" in str(failure(db, BUSY))
        db.execute("SET statement_timeout = 0")
        assert rows(db, "SELECT 1") == [(1,)]


def test_a_query_stops_when_its_client_goes(server):
    with server.connect() as db, Wire(server, db) as wire:
        wire.send(b"Q", BUSY)
        time.sleep(0.5)
    server.wait_until_idle()


def test_an_error_after_some_rows_is_not_a_short_result(db):
    query = "SELECT 1 / (50000 - n) FROM generate_series(1, 60000) n"
    assert isinstance(failure(db, query), errors.DivisionByZero)


def test_clients_share_one_memory_limit():
    # The join holds its smaller side, about 8 MB, for as long as its cursor is open.
    join = f"""SELECT * FROM (SELECT m % 2 AS odd, repeat('x', 90) || m AS wide
               FROM generate_series(1, 60000) m) a CROSS JOIN ({ENDLESS}) b"""
    with serve("--memory", "20MB", "--threads", "1") as server:
        clients = [server.connect(autocommit=False) for _ in range(8)]
        outcomes = []
        for db in clients:
            try:
                outcomes.append(db.execute(f"DECLARE c CURSOR FOR {join}; FETCH c") and "held")
            except errors.OutOfMemory:
                outcomes.append("refused")
        assert (outcomes[0], outcomes[-1]) == ("held", "refused")
        for db in clients:
            db.rollback()
        assert clients[-1].execute(f"DECLARE c CURSOR FOR {join}; FETCH c").nextset()
        for db in clients:
            db.close()


# Browsing


def test_psql_browses(server):
    tables = ["public|kinds|table|transom", "public|trades|table|transom", "(2 rows)"]
    assert server.psql(r"\d")[2:] == server.psql(r"\dt")[2:] == tables
    assert server.psql(r"\dt+ public.t*")[2] == "public|trades|table|transom|permanent|heap||"
    assert server.psql(r"\d trades") == [
        'Table "public.trades"',
        "Column|Type|Collation|Nullable|Default",
        "ts|timestamp without time zone|||",
        "sym|text|||",
        "price|double precision|||",
        "qty|bigint|||",
    ]
    described = [line.split("|")[:2] for line in server.psql(r"\d+ public.kinds")]
    assert ["money", "numeric(12,3)"] in described and ["words", "text[]"] in described
    assert server.psql(r"\l")[2].startswith("transom|transom|UTF8|C|C|")
    assert server.psql(r"\dn")[2:] == ["public|transom", "(1 row)"]
    assert server.psql(r"\du")[2].startswith("transom|")
    assert server.psql(r"\df")[2:] == ["(0 rows)"]


def test_the_information_schema_and_type_lookups(db):
    assert rows(db, "SHOW TABLES") == [("public", "kinds"), ("public", "trades")]
    query = """SELECT column_name, data_type, numeric_precision FROM information_schema.columns
               WHERE table_schema = 'public' AND table_name = %s ORDER BY ordinal_position"""
    assert rows(db, query, "trades")[2:] == [
        ("price", "double precision", 53),
        ("qty", "bigint", 64),
    ]
    assert rows(db, "SELECT count(*) FROM information_schema.table_constraints") == [(0,)]
    query = "SELECT attrelid::regclass, count(*) FROM pg_attribute WHERE {} GROUP BY 1 ORDER BY 1"
    assert rows(db, query.format("attrelid = 'public.trades'::regclass")) == [("trades", 4)]
    either = query.format("attrelid = 'trades'::regclass OR attnum = 1")
    assert rows(db, either) == [("kinds", 1), ("trades", 4)]
    query = "SELECT proname FROM pg_type JOIN pg_proc p ON p.oid = typreceive WHERE typelem = 23"
    assert rows(db, query) == [("array_recv",)]
    assert TypeInfo.fetch(db, "integer").array_oid == 1007
    assert TypeInfo.fetch(db, "hstore") is None
    assert rows(db, "SELECT current_setting(%s::varchar)", "TimeZone") == [("UTC",)]


def test_a_broken_table_is_opened_only_when_asked_about_and_hides_its_neighbours(tmp_path):
    broken = shutil.copy(TRADES, tmp_path / "payroll.csv")
    with serve("-t", f"good={TRADES}", "-t", f"broken={broken}") as server, server.connect() as db:
        broken.rename(tmp_path / "payroll2.csv")
        assert len(server.psql(r"\dt", r"\d good")) == 11
        assert "cannot open" not in server.log.read_text()
        query = "SELECT DISTINCT table_name FROM information_schema.columns"
        assert rows(db, query) == [("good",)]
        error = failure(db, "SELECT * FROM broken")
        assert error.sqlstate == "58030" and "payroll" not in str(error)
        assert "payroll.csv" in server.log.read_text()


def test_jdbc(server):
    assert JDBC.exists() and shutil.which("javac"), "scripts/setup installs Java and the driver"
    url = f"jdbc:postgresql://127.0.0.1:{server.port}/transom"
    source = Path(__file__).with_name("server") / "Client.java"
    command = ["java", "-Duser.timezone=Asia/Tokyo", "-cp", JDBC, source, url, PASSWORD]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    got = dict(line.split(": ", 1) for line in done.stdout.splitlines())
    assert {"int8", "text", "_text"} < set(got.pop("types").split(", "))
    assert "qualify" in got.pop("keywords").split(",")
    decimals = [Decimal("-12345.678").scaleb(-run) for run in range(8)]
    assert got == {
        "session": "public 2",
        "schemas": "information_schema, pg_catalog, public",
        "tables": "trades",
        "columns": "ts timestamp, sym text, price float8, qty int8",
        "decimal": "12 3",
        **dict.fromkeys(["keys", "references", "indexes", "functions", "procedures"], ""),
        "longest name": "63",
        **{
            f"run {run}": f"[{3 + run}, {decimal}, 1999-12-31, 0.1, it's, [1, 2]]"
            for run, decimal in enumerate(decimals)
        },
        "streamed": str(2500 * 2501 // 2),
        "timeout": "57014",
        "valid": "true",
    }


# Safety


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM 'NAME.csv'",
        'SELECT * FROM "NAME.csv"',
        "SELECT * FROM NAME.csv",
        "SELECT * FROM '{home}/NAME.csv'",
        "SELECT * FROM public.'./NAME.csv'",
        'SELECT * FROM transom.public."NAME.csv"',
        "SELECT * FROM 'NAME*'",
        "SELECT * FROM read_csv('NAME.csv')",
        "SELECT * FROM read_csv_auto('NAME.csv')",
        "SELECT * FROM trades, LATERAL read_parquet('NAME.csv')",
        "FROM 'NAME.csv'",
        "DESCRIBE 'NAME.csv'",
        "EXPLAIN SELECT * FROM 'NAME.csv'",
        "EXPLAIN ANALYZE SELECT * FROM 'NAME.csv'",
        "SELECT (SELECT max(hidden_column) FROM 'NAME.csv') FROM trades",
        "WITH t AS (FROM 'NAME.csv') SELECT * FROM t",
        "SELECT * FROM pg_class JOIN 'NAME.csv' ON true",
        "DECLARE c CURSOR WITH HOLD FOR SELECT * FROM 'NAME.csv'",
        "SELECT pg_read_file('NAME.csv')",
        "SELECT * FROM stdin AS NAME",
        "SELECT * FROM '-' AS NAME",
    ],
)
def test_an_unpublished_file_looks_like_one_that_does_not_exist(db, home, query):
    def answer(name):
        error = failure(db, query.format(home=home).replace("NAME", name))
        assert error.sqlstate[:2] in ("42", "0A")
        return error.diag.message_primary.replace(name, "NAME")

    assert answer("secret") == answer("secrez")


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE made AS SELECT 1",
        "CREATE VIEW made AS SELECT 1",
        "CREATE EXTERNAL TABLE made STORED AS CSV LOCATION 'secret.csv'",
        "SELECT * INTO made FROM trades",
        "INSERT INTO trades SELECT * FROM trades",
        "WITH t AS (SELECT * FROM trades) INSERT INTO trades SELECT * FROM t",
        "DELETE FROM trades",
        "/* first */ DROP TABLE trades",
        "COPY trades TO 'made.csv'",
        "EXPLAIN ANALYZE COPY trades TO 'made.csv'",
        "EXPLAIN ANALYZE CREATE TABLE made AS SELECT 1",
    ],
)
def test_nothing_can_be_written(db, home, statement):
    assert isinstance(failure(db, statement), errors.ReadOnlySqlTransaction)
    assert sorted(path.name for path in home.iterdir()) == ["kinds.parquet", "secret.csv"]


def test_published_tables_can_be_explained_and_described(db):
    assert rows(db, "DESCRIBE trades")[0][0] == "ts"
    assert "rank" in str(rows(db, "EXPLAIN SELECT rank() OVER (ORDER BY qty) FROM trades"))


@pytest.mark.parametrize("login", [{"password": "wrong"}, {"user": "postgres"}])
def test_a_wrong_login_is_refused(server, login):
    with pytest.raises(psycopg.OperationalError, match="authentication failed"):
        server.connect(**login)


def start_up(wire):
    wire.send(b"", struct.pack("!i", 3 << 16), "user", "transom", "")
    assert wire.receive() == ("R", struct.pack("!i", 10) + b"SCRAM-SHA-256\0\0")


def test_a_query_cannot_come_before_the_password(server):
    with Wire(server) as wire:
        start_up(wire)
        wire.send(b"Q", "SELECT 1")
        assert b"C08P01" in wire.receive()[1]
        assert wire.receive() is None


def test_long_messages_are_refused_by_their_header(server):
    with Wire(server) as wire:
        wire.socket.settimeout(5)
        wire.socket.sendall(struct.pack("!ii", 20_000, 3 << 16))
        assert wire.receive() is None
    with Wire(server) as wire:
        wire.socket.settimeout(5)
        start_up(wire)
        wire.socket.sendall(b"p" + struct.pack("!i", 20_000))
        assert wire.receive() is None
    with server.connect() as db, Wire(server, db) as wire:
        wire.socket.sendall(b"Q" + struct.pack("!i", 1 << 29))
        assert b"C54000" in wire.receive()[1]


def test_connections_are_limited_but_cancel_still_gets_through():
    with serve("--max-connections", "1") as server, Wire(server) as stranger:
        start_up(stranger)
        with server.connect() as db:
            with pytest.raises(psycopg.OperationalError, match="too many clients"):
                server.connect()
            threading.Timer(1, db.cancel_safe).start()
            assert isinstance(failure(db, BUSY), errors.QueryCanceled)
        # The stranger never gives a password, and is dropped in the end.
        assert stranger.receive() is None
        server.connect().close()


def test_a_password_is_generated_if_none_is_set(server):
    assert PASSWORD not in server.log.read_text()
    with serve(password="") as first, serve(password="") as second:
        shown = [re.findall(r"password: (\w{32})", it.log.read_text()) for it in (first, second)]
        assert shown[0] != shown[1] and len(shown[0]) == 1
        assert "@127.0.0.1:" in first.log.read_text()
        first.connect(password=shown[0][0]).close()
        with pytest.raises(psycopg.OperationalError):
            first.connect(password="")


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        (["--host", "0.0.0.0"], "needs TLS"),
        (["--tls-cert", TRADES, "--tls-key", TRADES], "cannot use"),
    ],
)
def test_it_does_not_start_without_the_tls_that_it_needs(arguments, complaint):
    command = ["transom", "serve", "--port", "0", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert done.returncode == 1 and complaint in done.stderr


def test_with_tls_plain_connections_are_refused(tmp_path):
    chain, key = tmp_path / "server.crt", tmp_path / "server.key"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*make, "-out", chain, "-keyout", key], check=True, capture_output=True)
    with serve("--tls-cert", chain, "--tls-key", key) as server:
        checks = {"sslmode": "verify-full", "sslrootcert": chain, "channel_binding": "require"}
        with server.connect(**checks) as db:
            assert len(rows(db, "SELECT * FROM generate_series(1, 50000)")) == 50000
            threading.Timer(1, db.cancel_safe).start()
            assert isinstance(failure(db, BUSY), errors.QueryCanceled)
        with pytest.raises(psycopg.OperationalError, match="requires TLS"):
            server.connect(sslmode="disable")


def test_the_manual_shows_what_psql_prints(server):
    page = (ROOT / "docs/server.md").read_text()
    examples = re.findall(r"^transom=> (.*)\n((?:(?!transom=>|```).*\n)*)", page, re.M)
    assert examples
    for command, shown in examples:
        printed = server.psql(r"\set QUIET", r"\pset format aligned", command)
        assert "\n".join(map(str.rstrip, printed)).strip("\n") == shown.strip("\n")
