"""Attaching, types, secrets, and sources that fail."""

import datetime as dt
import subprocess
import uuid
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
import servers
import serving
from plans import BY_RULE, create, explained
from reference import rows_of

import transom

MOMENT = dt.datetime(1969, 7, 20, 20, 17, 40, 123456)
ID = "8c1f3e6e-7c57-4a52-9f0e-0d6f0f6f3a11"
# A declaration, what is inserted, and the value and type that are read.
COLUMNS = {
    "pg": [
        ("smallint", -32768, -32768, pa.int16()),
        ("bigint", 2**63 - 1, 2**63 - 1, pa.int64()),
        ("real", 0.5, 0.5, pa.float32()),
        ("float8", float("inf"), float("inf"), pa.float64()),
        ("numeric(38, 10)", "-" + "9" * 28 + ".01", None, pa.decimal128(38, 10)),
        ("numeric", "10000000000000000000.00012", None, pa.decimal128(38, 5)),
        ("numeric", "1e40", 1e40, pa.float64()),
        ("nested", 9, 9, pa.int32()),
        ("char(5)", "ab", "ab", pa.string()),
        ("uuid", uuid.UUID(ID), ID, pa.string()),
        ("jsonb", '{"a":1}', '{"a": 1}', pa.string()),
        ("int[]", [1, 2], "{1,2}", pa.string()),
        ("bytea", b"\0\xff", b"\0\xff", pa.binary()),
        ("date", "0001-01-01", dt.date.min, pa.date32()),
        ("time", MOMENT.time(), MOMENT.time(), pa.time64("us")),
        ("timestamp", MOMENT, MOMENT, pa.timestamp("us")),
        ("timestamptz", f"{MOMENT}+00", MOMENT.replace(tzinfo=dt.UTC), pa.timestamp("us", "UTC")),
        ("interval", "-1 month 2 days 3 sec", (-1, 2, 3 * 10**9), pa.month_day_nano_interval()),
    ],
    "my": [
        ("boolean", True, True, pa.bool_()),
        ("int unsigned", 2**32 - 1, 2**32 - 1, pa.int64()),
        ("bigint unsigned", 2**64 - 1, 2**64 - 1, pa.uint64()),
        ("bit(9)", 257, 257, pa.uint64()),
        ("year", 1999, 1999, pa.int32()),
        ("decimal(38, 10)", "-" + "9" * 28 + ".01", None, pa.decimal128(38, 10)),
        ("decimal(65, 30)", "1.25", None, pa.decimal128(38, 18)),
        ("varchar(9) CHARACTER SET latin1", "é ", "é ", pa.string()),
        ("json", '["😀"]', '["😀"]', pa.string()),
        ("varbinary(9)", b"\0\xff", b"\0\xff", pa.binary()),
        ("date", "1000-01-01", dt.date(1000, 1, 1), pa.date32()),
        ("time(6)", MOMENT.time(), MOMENT.time(), pa.time64("us")),
        ("datetime(6)", MOMENT, MOMENT, pa.timestamp("us")),
    ],
    "lite": [
        ("boolean", 1, True, pa.bool_()),
        ("boolean", 2, 2, pa.int64()),
        ("", 2**63 - 1, 2**63 - 1, pa.int64()),
        ("decimal(5, 2)", 3, 3.0, pa.float64()),
        ("numeric", 2**53 + 1, 2**53 + 1, pa.int64()),
        ("integer", "many", "many", pa.string()),
        ("blob", b"\0\xff", b"\0\xff", pa.binary()),
        ("date", "1969-07-20", MOMENT.date(), pa.date32()),
        ("date", "2023-02-30", "2023-02-30", pa.string()),
        ("time", str(MOMENT.time()), MOMENT.time(), pa.time64("us")),
        ("datetime", MOMENT.isoformat(), MOMENT, pa.timestamp("us")),
        ("datetime", f"{MOMENT}+02:00", f"{MOMENT}+02:00", pa.string()),
    ],
}


def command(*arguments, **options):
    return subprocess.run(["transom", *arguments], capture_output=True, text=True, **options)


def test_types_are_read_exactly(db, server):
    declared, given, values, types = zip(*COLUMNS[server.name], strict=True)
    if server.name == "pg":
        server.run("CREATE DOMAIN plain AS int; CREATE DOMAIN nested AS plain")
    columns = ", ".join(f"c{index} {kind}" for index, kind in enumerate(declared))
    create(server, "kinds", columns, [given, [None] * len(given)])
    table = db.sql(f"SELECT * FROM {server.name}.kinds ORDER BY c0").to_arrow()
    assert table.schema.types == list(types)
    values = [Decimal(text) if it is None else it for it, text in zip(values, given, strict=True)]
    assert rows_of(table) == [tuple(values), (None,) * len(given)]


@pytest.mark.parametrize(
    ("name", "kind", "values", "cause"),
    [
        ("pg", "date", ["infinity"], 'column "v": a date is infinite'),
        ("pg", "numeric(5, 2)", ["NaN"], "NaN"),
        ("my", "date", ["0000-00-00"], "0000-00-00 is not a date"),
        ("my", "time", ["25:00"], "not within a day"),
        ("my", "boolean", [2], "2 is not a boolean"),
        ("lite", "integer", [1, "n/a"], '"v" holds integer and text values'),
    ],
)
def test_a_value_that_does_not_fit_is_an_error(db, request, name, kind, values, cause):
    create(request.getfixturevalue(name), "odd", f"id int, v {kind}", [(1, v) for v in values])
    with pytest.raises(transom.Error, match=cause):
        db.sql(f"SELECT v FROM {name}.odd").to_arrow()
    assert len(db.sql(f"SELECT id FROM {name}.odd").to_arrow()) == len(values)


def test_names_and_text_stay_what_they_are(db, server):
    name, text = """a'b"c`d ?$1""", "'); DROP TABLE x; -- \\' ? $1 %s"
    quoted = '"' + name.replace('"', '""') + '"'
    db.read(pa.table({name: [text, "other"]})).store(f"{server.name}.{quoted}", replace=True)
    literal = text.replace("'", "''")
    query = f"SELECT {quoted} FROM {server.name}.{quoted} WHERE {quoted} = '{literal}'"
    assert rows_of(db.sql(query)) == [(text,)]
    db.sql(query).store(f"{server.name}.quoting", view=True, replace=True)
    assert server.run("SELECT * FROM quoting") == [(text,)]


def test_text_travels_as_a_bound_value(db, pg):
    create(pg, "people", "name text", [("Ada",)])
    with pg.listening() as log:
        assert len(db.sql("SELECT * FROM pg.people WHERE name = 'Ada'").to_arrow()) == 1
        assert "= CAST($1 AS text)" in log()


def test_tables_are_found_by_schema_and_in_any_letter_case(db, pg):
    pg.run('CREATE SCHEMA "Sales"; CREATE TABLE "Sales"."Orders" AS SELECT 1 AS "Id"')
    assert rows_of(db.sql("SELECT orders.id FROM PG.sales.orders")) == [(1,)]
    counting = "SELECT id FROM pg.sales.orders UNION ALL SELECT id + 1 FROM r WHERE id < 2"
    assert rows_of(db.sql(f"WITH RECURSIVE r(id) AS ({counting}) FROM r")) == [(1,), (2,)]
    with pytest.raises(transom.Error, match=r'did you mean "pg.Sales.Orders"'):
        db.sql("SELECT * FROM pg.Sales.Order")


def test_a_changed_table_is_read_anew(db, server):
    create(server, "changing", "a int", [(1,)])
    assert rows_of(db.table(f"{server.name}.changing")) == [(1,)]
    create(server, "changing", "b text, c text", [("x", "y")])
    assert rows_of(db.table(f"{server.name}.changing")) == [("x", "y")]


@pytest.mark.parametrize(("name", "kind"), [("pg", "numeric"), ("lite", "integer")])
def test_a_type_that_came_from_the_values_never_rounds_later_ones(db, request, name, kind):
    server = request.getfixturevalue(name)
    create(server, "growing", f"n {kind}", [(1,), (2,)])
    db.sql(f"CREATE VIEW planned AS FROM {name}.growing")
    db.register("named", db.table(f"{name}.growing"))
    server.run("INSERT INTO growing VALUES (0.5)")
    assert rows_of(db.sql("SELECT sum(n) FROM named")) == [(3.5,)]
    with pytest.raises(transom.Error, match=r"has changed|does not fit"):
        db.sql("SELECT sum(n) FROM planned").to_arrow()


def test_mysqls_doubles_with_places_are_not_rounded_again(db, my):
    create(my, "places", "x double(10, 2), y float(7, 2)", [(3.33, 0.25)])
    query = "SELECT max(x * x), avg(y / 1000::float8) FROM my.places"
    assert rows_of(db.sql(query + BY_RULE)) == [(3.33 * 3.33, 0.00025)]


@pytest.mark.parametrize("name", ["pg", "my"])
def test_tls(request, name):
    server = request.getfixturevalue(name)
    status = {
        "pg": "SELECT ssl::text FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        "my": "SELECT IF(variable_value = '', 'false', 'true') AS v"
        " FROM information_schema.session_status WHERE variable_name = 'ssl_cipher'",
    }
    server.run(f"CREATE OR REPLACE VIEW encrypted AS {status[name]}")

    def is_encrypted(url):
        db = transom.connect()
        db.attach("it", url)
        return rows_of(db.table("it.encrypted")) == [("true",)]

    trusting = f"?sslrootcert={server.authority}"
    assert not is_encrypted(server.url)
    assert is_encrypted(server.url + "?sslmode=require")
    assert is_encrypted(server.url + trusting)
    misnamed = server.url.replace("localhost", "127.0.0.1") + trusting
    for url in (server.url + "?sslmode=verify-full", misnamed):
        with pytest.raises(transom.Error, match="certificate"):
            is_encrypted(url)


@pytest.mark.parametrize(("name", "variable"), [("pg", "PGPASSWORD"), ("my", "MYSQL_PWD")])
def test_a_password_may_come_from_the_environment(request, monkeypatch, name, variable):
    url = request.getfixturevalue(name).url.replace(f":{servers.IN_URL}", "")
    assert command("sql", "SELECT 1", "--attach", f"it={url}").returncode == 1
    monkeypatch.setenv(variable, servers.PASSWORD)
    assert command("sql", "SELECT 1", "--attach", f"it={url}").returncode == 0


def test_a_password_is_never_shown(db, pg, my, folder):
    create(pg, "people", "name text", [])
    shown = [explained(db, "SELECT * FROM pg.people"), repr(db)]
    shown.append(str(rows_of(db.sql("EXPLAIN VERBOSE SELECT * FROM pg.people" + BY_RULE))))
    unescaped = pg.url.replace(servers.IN_URL, servers.PASSWORD)
    wrong = [unescaped, pg.url + "x", pg.url + "?s3cret", my.url.replace("%2F", ""), "x" + my.url]
    attempts = [["--attach", f"it={url}"] for url in wrong]
    attempts += [["--attach", pg.url], ["--attach", pg.url + "?sslmode=require"]]
    attempts += [["-o", pg.url], ["-t", f"t={pg.url}"], ["--attach", "pg", pg.url]]
    for index, text in enumerate([f'[sources.it]\nurl = "{pg.url}', f'sources.it = "{pg.url}"']):
        Path(f"{index}.toml").write_text(text)
        attempts.append(["--config", f"{index}.toml"])
    for attempt in attempts:
        done = command("sql", "SELECT 1", *attempt)
        assert done.returncode in (1, 2), attempt
        shown.append(done.stderr)
    assert [text for text in shown if "s3cret" in text] == []


def test_a_configuration_holds_sources_files_views_and_the_cache(pg, lite, folder, monkeypatch):
    create(lite, "weights", "sym text, weight int", [("ACME", 1), ("BOLT", 30)])
    monkeypatch.setenv("SHOP_PASSWORD", servers.PASSWORD)
    Path("examples/transom.toml").write_text(f"""
        sources.lite.url = "{lite.url}"
        sources.pg.url = "{pg.url.replace(f":{servers.IN_URL}", "")}"
        sources.pg.password_env = "SHOP_PASSWORD"
        sources.absent.url = "sqlite://absent.db"
        cache.source = "pg"
        tables.trades = "trades.csv"
        [views]
        best = "SELECT sym FROM weighed QUALIFY rank() OVER (ORDER BY total DESC) = 1"
        weighed = '''SELECT sym, sum(qty * weight) AS total
            FROM trades JOIN lite.weights USING (sym)
            GROUP BY sym CONTEXT(DATAMOVEMENTPLAN = trades: JDBC cache weights: JDBC cache)'''
        circle = "SELECT * FROM circle"
    """)
    with pg.listening() as log:
        assert (
            command("sql", "FROM best", "--config", "examples/transom.toml").stdout == "sym\nBOLT\n"
        )
        assert "rank() OVER" in log()
    assert (
        "uses itself" in command("sql", "FROM circle", "--config", "examples/transom.toml").stderr
    )


@pytest.mark.parametrize(
    ("start", "endless"),
    [
        (servers.postgresql, "SELECT generate_series(1, 1000000000) AS n"),
        (servers.mariadb, "SELECT seq AS n FROM seq_1_to_1000000000"),
    ],
)
def test_a_source_that_dies_gives_an_error(start, endless):
    with start() as server:
        server.run(f"CREATE VIEW endless AS {endless}")
        db = transom.connect()
        db.attach("it", server.url)
        batches = pa.RecordBatchReader.from_stream(db.table("it.endless"))
        assert batches.read_next_batch().num_rows > 0
        server.kill()
        with pytest.raises((pa.ArrowException, OSError), match="it: "):
            batches.read_all()


def test_an_error_among_the_rows_is_not_taken_for_their_end(db, server):
    create(server, "numbers", "n bigint", [(0,)] * 3 + [(-(2**63),)])
    with pytest.raises(transom.Error, match=r"out of range|overflow"):
        db.sql(f"SELECT abs(n) FROM {server.name}.numbers" + BY_RULE).to_arrow()


@pytest.mark.parametrize(
    ("name", "endless", "running"),
    [
        ("pg", "SELECT generate_series(1, 9999999999) AS n", "SELECT query FROM pg_stat_activity"),
        ("my", "SELECT seq AS n FROM seq_1_to_10000000000", "SHOW PROCESSLIST"),
    ],
)
def test_an_abandoned_query_stops_at_the_source(db, request, name, endless, running):
    server = request.getfixturevalue(name)
    server.run(f"CREATE VIEW endless AS {endless}")
    batches = pa.RecordBatchReader.from_stream(db.table(f"{name}.endless"))
    batches.read_next_batch()
    assert "endless" in str(server.run(running))
    batches.close()
    servers.wait_until(lambda: "endless" not in str(server.run(running)))
    server.run("DROP VIEW endless")


def test_the_server_publishes_attached_databases(pg, lite):
    create(lite, "scores", "name text, points int", [("a", 1), ("b", 3)])
    options = ["--attach", f"lite={lite.url}", "--attach", f"pg={pg.url}", "--cache", "pg"]
    query = "SELECT name, rank() OVER (ORDER BY points DESC) FROM lite.scores WHERE points > %s"
    with serving.serve(*options) as server, server.connect() as client, pg.listening() as log:
        assert "points|bigint|||" in server.psql(r"\d lite.scores")
        moved = query + " ORDER BY name CONTEXT(DATAMOVEMENTPLAN = scores: JDBC cache)"
        assert client.execute(moved, [0]).fetchall() == [("a", 2), ("b", 1)]
        assert "rank() OVER" in log()
