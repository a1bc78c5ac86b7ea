"""Where windows run, how rows move, and how results are kept."""

import datetime as dt
import random
import subprocess
from decimal import Decimal

import pyarrow as pa
import pytest
import servers
from plans import BY_RULE, create, explained, places, runs_window
from reference import rows_of

import transom

EVERYWHERE = ["pg", "my", "lite"]
BY_ID = "(PARTITION BY s ORDER BY id"
# Each call, and the databases that are to run it.
CALLS = {
    **{f"{name}() OVER (ORDER BY s DESC, id)": EVERYWHERE for name in ("row_number", "rank")},
    **{f"{name}() OVER (ORDER BY x)": EVERYWHERE for name in ("percent_rank", "cume_dist")},
    "dense_rank() OVER (ORDER BY x NULLS FIRST ROWS 1 PRECEDING)": EVERYWHERE,
    f"ntile(2) OVER {BY_ID})": EVERYWHERE,
    f"lag(x, 2, 0) OVER {BY_ID})": EVERYWHERE,
    f"lead(s, -1) OVER {BY_ID})": EVERYWHERE,
    f"nth_value(d, 2) OVER {BY_ID} ROWS 2 PRECEDING)": EVERYWHERE,
    f"avg(x) FILTER (WHERE f > 0) OVER {BY_ID} ROWS 1 PRECEDING)": EVERYWHERE,
    f"sum(f) OVER {BY_ID})": EVERYWHERE,
    "max(s) OVER (ORDER BY x RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING)": EVERYWHERE,
    "count(*) OVER (ORDER BY d DESC RANGE INTERVAL '2 days' PRECEDING)": EVERYWHERE,
    "sum(x) OVER (ORDER BY x GROUPS 1 PRECEDING EXCLUDE TIES)": ["pg", "lite"],
    "sum(x) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 3 PRECEDING)": ["pg", "lite"],
    "rank() OVER ()": ["pg", "lite"],
    f"stddev(f) OVER {BY_ID})": ["pg", "my"],
    f"sum(f) OVER {BY_ID} ROWS 1 PRECEDING)": ["pg"],
    f"lag(x, x) OVER {BY_ID})": ["pg"],
    "count(*) OVER (ORDER BY d RANGE INTERVAL '1 month' PRECEDING)": ["pg"],
    f"lag(x) IGNORE NULLS OVER {BY_ID})": [],
    "count(DISTINCT x) OVER ()": [],
    "median(x) OVER ()": [],
    "sum(x) OVER (ORDER BY id ROWS id PRECEDING)": [],
}
SAMPLE = [
    (1, "a", 2, 1e20, "2024-01-31"),
    (2, "A", None, 1.0, "2024-02-01"),
    (3, "a", 1, 1.0, None),
    (4, None, 2, -0.5, "2024-02-29"),
    (5, "a", 3, 1.0, "2024-02-02"),
]
COLUMNS = "id bigint, s varchar(9), x int, f double precision, d date"


def test_each_window_runs_where_it_gives_the_right_answer(db, server):
    create(server, "sample", COLUMNS, SAMPLE)
    db.register("copy", db.table(f"{server.name}.sample").to_arrow())
    for call, names in CALLS.items():
        query = f"SELECT id, {call} FROM {server.name}.sample ORDER BY id"
        want = rows_of(db.sql(query.replace(f"{server.name}.sample", "copy")))
        assert runs_window(db, query) == (server.name in names), call
        # SQLite has no server: it is asked what the plan shows.
        if server.log:
            with server.listening() as log:
                db.sql(query).to_arrow()
                assert (" OVER (" in log()) == (server.name in names), call
        assert [row[1] for row in rows_of(db.sql(query))] == pytest.approx([row[1] for row in want])


def test_a_window_goes_with_its_joins_grouping_and_top_rows(db, server):
    create(server, "sample", COLUMNS, SAMPLE)
    query = f"""SELECT a.s, sum(b.x) AS total FROM {server.name}.sample AS a
                JOIN {server.name}.sample AS b USING (s) WHERE a.id > 1 GROUP BY a.s
                QUALIFY rank() OVER (ORDER BY sum(b.x)) <= 1"""
    [(place, steps)] = places(db, query)
    assert (place, steps[-4:]) == (server.name, ["join", "grouping", "window", "filter"])
    assert rows_of(db.sql(query)) == [("a", 12)]


def test_explain_gives_the_place_the_reason_the_sql_and_the_rows(db, my):
    create(my, "sample", COLUMNS, SAMPLE)
    query = "SELECT count(*) OVER (ORDER BY x GROUPS 1 PRECEDING) FROM my.sample"
    plan = explained(db, f"{query} WHERE id > 1 AND upper(s) = 'A'")
    assert "place=my, runs=[scan, filter], fetches=about 1 rows" in plan
    assert "the filter runs in Transom: MariaDB lacks Transom's upper" in plan
    assert "FROM `shop`.`sample` AS t WHERE (t.`id` > 1)" in plan
    assert "the window runs in Transom: MariaDB lacks GROUPS frames" in explained(db, query)


def test_mysql_can_use_its_index_on_text(db, my):
    names = [(name,) for name in ["ada", "Ada", "ada ", *map(str, range(500))]]
    create(my, "indexed", "name varchar(9), KEY (name)", names)
    query = "SELECT * FROM my.indexed WHERE name = 'ada'"
    assert rows_of(db.sql(query)) == [("ada",)]
    [plan] = my.run("EXPLAIN " + explained(db, query).split("sql=")[1])
    assert plan[3] == "ref"


def test_text_of_any_length_is_stored_and_ordered(db, my):
    texts = ["x" * 300_000 + end for end in "ba"]
    db.read(pa.table({"id": [1, 2], "s": texts})).store("my.essays")
    query = "SELECT rank() OVER (ORDER BY s) FROM my.essays ORDER BY id"
    assert rows_of(db.sql(query + BY_RULE)) == [(2,), (1,)]


@pytest.fixture
def large(pg):
    pg.run("""CREATE TABLE IF NOT EXISTS large AS
              SELECT n AS id, n % 5000 AS part, n % 7 AS day FROM generate_series(1, 300000) AS n;
              ANALYZE large""")


def test_costs_decide_unless_they_are_switched_off(db, large):
    query = "SELECT *, rank() OVER (PARTITION BY part ORDER BY id) FROM pg.large"
    assert places(db, query) == [("pg", ["scan"])]
    assert "the window runs in Transom: that costs less" in explained(db, query)
    assert runs_window(db, query + BY_RULE)
    assert runs_window(db, "SELECT rank() OVER (ORDER BY sum(id)) FROM pg.large GROUP BY day")


def test_sqlites_values_say_whether_a_join_keeps_few_rows(db):
    numbers = "SELECT n AS id, n % 50 AS part FROM generate_series(1, 400000) AS t(n)"
    db.sql(numbers).store("lite.parts")
    query = "SELECT sum(id) FROM lite.parts JOIN wanted USING (part) GROUP BY name"
    for count, is_sent in ((1, True), (50, False)):
        db.register("wanted", pa.table({"part": range(count), "name": ["a"] * count}))
        assert ("join" in places(db, query)[0][1]) == is_sent


def test_rows_move_only_where_they_are_allowed_to(db, pg, large):
    query = "SELECT name, sum(id) FROM pg.large JOIN few USING (part) GROUP BY name"
    reader = transom.connect()
    reader.attach("pg", pg.url)
    for session, moves in ((db, True), (reader, False)):
        session.register("few", pa.table({"part": [1], "name": ["one"]}))
        with pg.listening() as log:
            assert rows_of(session.sql(query)) == [("one", 8_850_060)]
            assert ("COPY transom_moved" in log()) == moves
    with pytest.raises(transom.Error, match="rows may not be moved into pg"):
        reader.sql(query + " CONTEXT(DATAMOVEMENTPLAN = few: JDBC pg)")


FAMOUS = """SELECT region.r_name, n_name, sum(order.o_totalprice),
  rank() OVER (PARTITION BY region.r_name ORDER BY sum(order.o_totalprice) DESC)
FROM order INNER JOIN customer ON order.o_custkey = customer.c_custkey
  JOIN nation ON c_nationkey = n_nationkey
  JOIN region ON n_regionkey = r_regionkey
WHERE r_regionkey > 0 GROUP BY r_name, n_name
CONTEXT(DATAMOVEMENTPLAN =
  order: JDBC admin.vdpcachedatasource customer: JDBC admin.vdpcachedatasource
  nation: JDBC admin.vdpcachedatasource region: JDBC admin.vdpcachedatasource)"""


def test_denodos_example_from_files_from_one_database_and_from_three(pg, my, lite, folder):
    rng = random.Random(1)
    prices = [Decimal(rng.randrange(10**7)) / 100 for _ in range(500)]
    tables = {
        "region": {"r_regionkey": range(5), "r_name": ["AFRICA", "asia", "Asia", "O'Hara", None]},
        "nation": {"n_nationkey": range(25), "n_name": [f"N{n}" for n in range(25)]},
        "customer": {"c_custkey": range(100), "c_nationkey": [n % 25 for n in range(100)]},
        "order": {"o_custkey": [rng.randrange(100) for _ in prices], "o_totalprice": prices},
    }
    tables["nation"]["n_regionkey"] = [n % 5 for n in range(25)]

    def answer(homes, cache=None):
        db = transom.connect()
        for server in (pg, my, lite):
            db.attach(server.name, server.url, cache=server is cache)
        for (name, columns), home in zip(tables.items(), homes, strict=True):
            rows = db.read(pa.table(columns))
            if home:
                rows.store(f"{home}.tpch_{name}", replace=True)
            else:
                rows.write(f"{name}.parquet")
            db.register(name, db.table(f"{home}.tpch_{name}") if home else f"{name}.parquet")
        return sorted(rows_of(db.sql(FAMOUS)), key=str)

    from_files = answer([None] * 4)
    assert len(from_files) == 20
    assert answer(["my"] * 4) == answer(["pg"] * 4, pg) == from_files
    with my.listening() as origin, pg.listening() as cache:
        assert answer(["my", "lite", "my", "pg"], pg) == from_files
        assert "`r_regionkey` > 0" in origin()
        assert "rank() OVER" in cache()


def test_a_view_keeps_its_plan_until_an_outer_one_or_the_query_overrides_it(db, lite):
    create(lite, "sample", COLUMNS, SAMPLE)

    def window_runs_in(query):
        return [place for place, steps in places(db, query) if "window" in steps]

    def plan(move):
        return f" CONTEXT(DATAMOVEMENTPLAN = sample: {move})"

    db.sql("CREATE VIEW v AS SELECT rank() OVER (ORDER BY x) FROM lite.sample" + plan("JDBC pg"))
    db.sql("CREATE VIEW w AS FROM v" + plan("JDBC my"))
    assert window_runs_in("FROM v") == ["pg"]
    assert window_runs_in("FROM w") == ["my"]
    assert window_runs_in("FROM w" + plan("JDBC transom")) == []
    assert window_runs_in("FROM w" + plan("OFF")) == ["lite"]
    db.sql("ALTER VIEW v DATAMOVEMENTPLAN = { sample: () }")
    assert window_runs_in("FROM v") == ["pg"]
    db.sql("ALTER VIEW v DATAMOVEMENTPLAN = { sample: (JDBC my) }")
    assert window_runs_in("FROM v") == ["my"]
    assert rows_of(db.sql("FROM v ORDER BY 1")) == [(1,), (2,), (2,), (4,), (5,)]


@pytest.mark.parametrize(
    ("clause", "cause"),
    [
        ("DATAMOVEMENTPLAN = t: JDBC cache", "ambiguous"),
        ("DATAMOVEMENTPLAN = u: OFF", "does not read"),
        ("DATAMOVEMENTPLAN = t: JDBC nowhere t: OFF", "not an attached database"),
        ("DATAMOVEMENTPLAN = t: pg", "expected JDBC or OFF"),
        ("'costoptimised' = 'off'", "no key 'costoptimised'"),
        ("'costoptimized' = 'no'", "must be 'on' or 'off'"),
    ],
)
def test_a_wrong_clause_is_refused(db, clause, cause):
    db.register("t", pa.table({"x": [1]}))
    with pytest.raises(transom.Error, match=cause):
        db.sql(f"SELECT 1 FROM t AS a, t AS b CONTEXT({clause})")


@pytest.mark.parametrize("bulk", ["on", "off"])
def test_moved_rows_keep_their_values_and_their_order(db, server, bulk):
    texts = ["tab\there", "line\nbreak\r", "\\N", "\\", "", None, "NULL", "😀'"] * 400
    data = {"s": texts, "b": [text and text.encode() + b"\0\xff" for text in texts]}
    data["b"] = [cell or None for cell in data["b"]]
    db.register("t", pa.table({**data, "f": [0.1 + 0.2, -1e-300] * 1600}))
    query = "SELECT *, row_number() OVER (PARTITION BY s), lag(b) OVER (ORDER BY f) FROM t"
    plan = f"DATAMOVEMENTPLAN = t: JDBC {server.name}, 'data_movement_bulk_load' = '{bulk}'"
    assert runs_window(db, f"{query} CONTEXT({plan})")
    assert rows_of(db.sql(f"{query} CONTEXT({plan})")) == rows_of(db.sql(query))
    if server.log:
        with server.listening() as log:
            db.sql(f"{query} CONTEXT({plan})").to_arrow()
            heard = log()
        assert " OVER (" in heard
        assert ("INSERT INTO transom_moved" in heard) == (bulk == "off")


@pytest.mark.parametrize(
    "values", [[1.0, float("nan")], ["a\0", "b"], pa.array([1, 2], pa.timestamp("ns")), [[1], []]]
)
def test_rows_that_do_not_fit_stay_in_transom(db, server, values):
    db.register("t", pa.table({"v": values}))
    query = "SELECT rank() OVER (ORDER BY v DESC) FROM t"
    moved = db.sql(f"{query} CONTEXT(DATAMOVEMENTPLAN = t: JDBC {server.name})")
    assert rows_of(moved) == rows_of(db.sql(query))


def test_what_a_server_turns_down_runs_in_transom(db, pg, my):
    create(my, "wordy", ", ".join(f"c{n} text" for n in range(20)), [["a"] * 20] * 2)
    assert rows_of(db.sql("SELECT DISTINCT * FROM my.wordy" + BY_RULE)) == [("a",) * 20]
    create(pg, "tiny", "f float8", [(1e-300,)])
    assert rows_of(db.sql("SELECT f * f FROM pg.tiny" + BY_RULE)) == [(0.0,)]
    my.run(f"CREATE USER reader@localhost IDENTIFIED BY '{servers.PASSWORD}'")
    my.run("GRANT SELECT ON shop.* TO reader@localhost")
    db.attach("reader", my.url.replace("tester", "reader"), allow_movement=True)
    moved = "SELECT rank() OVER (ORDER BY f) FROM pg.tiny"
    assert rows_of(db.sql(moved + " CONTEXT(DATAMOVEMENTPLAN = tiny: JDBC reader)")) == [(1,)]


def test_a_join_that_would_compare_every_pair_is_not_sent(db, my, lite):
    for server in (my, lite):
        create(server, "codes", "code text", [(str(n),) for n in range(5000)])
        name = f"{server.name}.codes"
        query = f"SELECT count(*) FROM {name} AS a WHERE code IN (SELECT code FROM {name})"
        assert places(db, query) == [(server.name, ["scan"])] * 2


def test_moved_rows_vanish_after_a_kill(pg, folder):
    transom.connect().sql("SELECT n FROM generate_series(1, 99999) AS t(n)").write("t.parquet")
    slow = "SELECT stddev(n) OVER (ORDER BY n ROWS 50000 PRECEDING) AS s FROM t"
    query = f"SELECT max(s) FROM ({slow}) CONTEXT(DATAMOVEMENTPLAN = t: JDBC cache)"
    options = ["-t", "t=t.parquet", "--attach", f"pg={pg.url}", "--cache", "pg"]
    moved = "SELECT 1 FROM pg_class WHERE relname LIKE 'transom%'"
    with subprocess.Popen(["transom", "sql", query, *options]) as process:
        servers.wait_until(lambda: "stddev" in str(pg.run("SELECT query FROM pg_stat_activity")))
        assert pg.run(moved)
        process.kill()
    servers.wait_until(lambda: not pg.run(moved))


def test_a_result_is_stored_whole_and_replaces_only_when_told_to(db, server):
    name, moment = f"{server.name}.stored", dt.datetime(1969, 12, 31, 23, 59, 58, 250000)
    data = {"id": [1, 2], "Net sales": [0.1, None], "s": ["é\t😀", ""], "b": [True, None]}
    data = pa.table({**data, "d": [moment.date(), None], "ts": [moment, None]})
    server.run("DROP TABLE IF EXISTS stored")
    assert db.read(data).store(name) == 2
    with pytest.raises(transom.Error, match="already exists"):
        db.read(data).store(name)
    failing = "SELECT 1 / (99999 - n) FROM generate_series(1, 99999) AS t(n)"
    with pytest.raises(transom.Error, match="division by zero"):
        db.sql(failing).store(name, replace=True)
    assert db.sql(f"FROM {name} ORDER BY id").to_arrow().to_pylist() == data.to_pylist()
    assert db.sql(f"SELECT id * 2 AS id FROM {name}").store(name, replace=True) == 2
    assert sorted(server.run("SELECT * FROM stored")) == [(2,), (4,)]


def test_replacing_harms_no_other_table(db, server):
    create(server, "parent", "id int PRIMARY KEY", [(1,)])
    key = "FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE"
    create(server, "child", f"id int, {key}", [(1,)])
    rows = db.sql("SELECT 2 AS id, NULL AS nothing, now() AS loaded, 1.5::decimal(38, 18) AS exact")
    for name, cause in (("parent", "foreign key|depend"), ("CHILD", "letter case")):
        with pytest.raises(transom.Error, match=cause):
            rows.store(f"{server.name}.{name}", replace=True)
    assert server.run("SELECT * FROM parent") == server.run("SELECT * FROM child") == [(1,)]
    assert rows.store(f"{server.name}.child", replace=True) == 1


def test_a_partition_is_not_replaced(db, pg):
    pg.run("CREATE TABLE whole (id int) PARTITION BY LIST (id)")
    pg.run("CREATE TABLE part PARTITION OF whole DEFAULT")
    with pytest.raises(transom.Error, match="partition"):
        db.sql("SELECT 1 AS id").store("pg.part", replace=True)


def test_a_view_is_stored_only_if_the_database_runs_all_of_it(db, server):
    create(server, "viewed", COLUMNS, SAMPLE)
    ranked = f"SELECT s, d, rank() OVER (ORDER BY s) AS r FROM {server.name}.viewed WHERE x = 1"
    db.sql(ranked).store(f"{server.name}.ranked", view=True)
    server.run("INSERT INTO viewed", [(6, "B", 1, 0, "2020-01-01")])
    found = server.run("SELECT s, d, r FROM ranked ORDER BY r")
    assert [tuple(map(str, row)) for row in found] == [("B", "2020-01-01", "1"), ("a", "None", "2")]
    with pytest.raises(transom.Error, match=r"cannot be a view there: .* lacks Transom's median"):
        db.sql(f"SELECT median(x) OVER () FROM {server.name}.viewed").store(
            f"{server.name}.ranked", view=True, replace=True
        )


def test_a_view_cannot_be_made_from_itself(db, server):
    server.run("CREATE VIEW own AS SELECT 1 AS id")
    with pytest.raises(transom.Error):
        db.sql(f"FROM {server.name}.own WHERE id > 0").store(
            f"{server.name}.own", view=True, replace=True
        )
    assert server.run("SELECT * FROM own") == [(1,)]


def test_an_operator_reads_and_writes_tables(server, folder):
    create(server, "sample", COLUMNS, SAMPLE)
    job = ["transom", "rank", "it.sample", "--order-by", "x", "--rank", "--keep", "id"]
    job += ["--attach", f"it={server.url}", "-o", "it.ranks"]
    done = subprocess.run(job, capture_output=True, text=True)
    assert "1 removed for a null order key, 4 written" in done.stderr
    assert sorted(server.run("SELECT * FROM ranks")) == [(1, 2), (3, 1), (4, 2), (5, 4)]
    assert "already exists" in subprocess.run(job, capture_output=True, text=True).stderr
    subprocess.run([*job, "--replace"], check=True, capture_output=True)
