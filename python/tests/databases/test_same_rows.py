"""Queries give the same rows wherever they run.

TRANSOM_QUERIES sets how many random ones run on each database, and TRANSOM_SEED which.
"""

import datetime as dt
import itertools
import math
import os
import random
import re
from pathlib import Path

import pytest
import random_queries
from plans import BY_RULE, create, runs_window
from reference import rows_of

import transom

QUERIES = int(os.environ.get("TRANSOM_QUERIES", "300"))
FIRST_SEED = int(os.environ.get("TRANSOM_SEED", "0"))
TEXTS = ["", "a", "a ", "A", "B", "b", "é", "e", "it's", 'a"b', "a\\b", "a long text 1", "😀"]
# In PostgreSQL, MariaDB and SQLite.
TYPES = {
    "id": ["bigint"] * 3,
    "n": ["int"] * 3,
    "g": ["smallint"] * 3,
    "k": ["int"] * 3,
    "x": ["bigint"] * 3,
    "u": ["smallint", "tinyint unsigned", "int"],
    "f": ["float8", "double", "real"],
    "r": ["float4", "float", "real"],
    "odd": ["float8", "double", "real"],
    "dec": ["numeric", "decimal(8, 2)", "decimal(8, 2)"],
    "s": ["text", "text", "text COLLATE NOCASE"],
    "cat": ["varchar(9)", "enum('west', 'east', 'north')", "text COLLATE RTRIM"],
    "bytes": ["bytea", "blob", "blob"],
    "pair": ["char(9)", "varchar(9) CHARACTER SET latin1", "text"],
    "d": ["date"] * 3,
    "ts": ["timestamp", "datetime(6)", "timestamp"],
    "ns": ["timestamp", "datetime(6)", "datetime"],
    "tz": ["timestamptz", "timestamp(6) NULL", "timestamp"],
    "tm": ["time", "time(6)", "time"],
    "iv": ["interval", "int", "int"],
    "b": ["boolean"] * 3,
}


def load(server, rng):
    """Puts a random table in the database with its own driver, as far as it can hold one."""
    engine = ["pg", "my", "lite"].index(server.name)

    def value(column, cell):
        if cell is None:
            return None
        if column == "s":
            return rng.choice(TEXTS)
        if column == "pair":
            return str(cell)
        if column == "iv":
            return "{} months {} days".format(*cell) if engine == 0 else cell.days
        if engine and isinstance(cell, float) and not math.isfinite(cell):
            return 1.5
        if isinstance(cell, dt.datetime):
            cell = cell.astimezone(dt.UTC) if cell.tzinfo else cell
            return str(cell if engine == 0 else cell.replace(tzinfo=None))
        return cell if isinstance(cell, int | float | bytes) else str(cell)

    table = random_queries.table(rng, rng.choice([1, 5, 12, 12, 30, 30]))
    rows = [[value(column, row[column]) for column in TYPES] for row in table.to_pylist()]
    mark = "`" if engine else '"'
    columns = ", ".join(f"{mark}{name}{mark} {types[engine]}" for name, types in TYPES.items())
    create(server, "mixed", columns, rows)


def same(got, want):
    if isinstance(want, list | tuple):
        return isinstance(got, list | tuple) and len(got) == len(want) and all(map(same, got, want))
    if isinstance(got, float) and isinstance(want, float):
        both_nan = math.isnan(got) and math.isnan(want)
        return both_nan or math.isclose(got, want, rel_tol=1e-9, abs_tol=1e-9)
    return got == want


def answer(db, query):
    try:
        table = db.sql(query).to_arrow()
    except transom.Error as error:
        return str(error)
    return [table.schema.types, rows_of(table)]


def difference(got, want):
    if isinstance(got, str) or got[0] != want[0] or len(got[1]) != len(want[1]):
        return f"{got}"[:400]
    return next(f"{a} for {b}" for a, b in zip(got[1], want[1], strict=True) if not same(a, b))


def moving(query, target):
    """A clause that moves each use of `t`."""
    uses = len(re.findall(r"FROM t\b", query))
    return f" CONTEXT(DATAMOVEMENTPLAN = t: {f'(JDBC {target}) ' * uses})"


def test_random_queries(db, server):
    others = [name for name in ("pg", "my", "lite") if name != server.name]
    local, wrong, pushed = transom.connect(), [], 0
    for seed in range(FIRST_SEED, FIRST_SEED + QUERIES // 50):
        rng = random.Random(seed)
        load(server, rng)
        db.register("t", db.table(f"{server.name}.mixed"))
        local.register("t", db.table("t").to_arrow())
        for number in range(50):
            query = random_queries.query(rng)[0].replace(") AS t ", ") AS derived ")
            if isinstance(want := answer(local, query), str):
                continue
            pushed += runs_window(db, query + BY_RULE)
            other = ["", *(moving(query, to) for to in ("transom", *others))][number % 4]
            for clause in (BY_RULE, other):
                if not same(got := answer(db, query + clause), want):
                    wrong.append(f"seed {seed}: {query}{clause}\n    {difference(got, want)}")
    assert not wrong, "\n".join(sorted(wrong, key=len)[:12])
    assert pushed > QUERIES / 20


def edge_cases():
    """The queries of the file of edge cases that read one VALUES, and that list."""
    text = (Path(__file__).parents[3] / "crates/transom/tests/sql/windows/edges.slt").read_text()
    for query in re.findall(r"^query(?! error).*\n((?:.+\n)+?)----", text, re.M):
        query = " ".join(query.split("\n"))
        found = re.findall(r"\(VALUES\s.*?\)\)\s+AS\s+(?:\w+)\s*\([\w,\s]+\)", query)
        if len(found) == 1 and "SELECT" not in found[0]:
            yield query, found[0]


def test_edge_cases(db, server):
    wrong, stored = [], itertools.count(1)
    for query, values in edge_cases():
        alias = re.findall(r"AS\s+(\w+)", values)[-1]
        try:
            db.sql(f"SELECT * FROM {values}").store(f"{server.name}.edge", replace=True)
        except transom.Error as error:
            assert re.search("lacks the type|cannot hold|keeps|only the years", str(error)), query
            continue
        count = next(stored)
        db.register("t", db.table(f"{server.name}.edge"))
        db.register("copy", db.table("t").to_arrow())
        want = answer(db, query.replace(values, f"copy AS {alias}"))
        query = query.replace(values, f"t AS {alias}")
        moves = (
            f" CONTEXT(DATAMOVEMENTPLAN = t: JDBC {to})" for to in ("transom", "pg", "my", "lite")
        )
        for clause in ("", BY_RULE, *moves):
            if not isinstance(want, str) and not same(got := answer(db, query + clause), want):
                wrong.append(f"{query}{clause}\n    {difference(got, want)}")
    assert not wrong, "\n".join(wrong)
    assert count > 30


SCALARS = [
    *("x + k", "x * 2 - n", "k / 2", "k % 3", "f * 1.5 + x", "f / 4", "dec * dec", "dec + k"),
    *("s < 'b'", "s = 'a'", "s IN ('A', 'é', 'it''s', 'a\\b')", "s LIKE 'a%'", "s LIKE '_'"),
    *("s NOT LIKE '%''%'", "s IS DISTINCT FROM cat", "cat > 'north'", "pair = '[1]'", "s = pair"),
    *("coalesce(s, cat)", "nullif(k, 1)", "abs(x)", "greatest(s, 'B')", "length(s)", "upper(s)"),
    *("d > DATE '2024-02-10'", "ts <= TIMESTAMP '2024-01-27 01:30:00'", "tm > TIME '06:00'"),
    *("tz >= TIMESTAMPTZ '2024-03-10 00:00:00+00'", "date_trunc('week', ts)", "d < ts"),
    *("CASE WHEN b THEN s WHEN k > 0 THEN 'é' END", "b IS NOT TRUE", "NOT b", "bytes > X'00'"),
    *("x::double precision", "k::bigint", "f::int", "k BETWEEN -1 AND 2", "odd > 1e300", "r > 0.4"),
]
STEPS = [
    "SELECT id, {e} AS v FROM t ORDER BY id",
    "SELECT id, rank() OVER (ORDER BY {e} DESC) FROM t ORDER BY id",
    "SELECT {e} AS v, count(*), sum(x), avg(k), min(s), max(d) FROM t GROUP BY v ORDER BY v",
    "SELECT id, n FROM t WHERE ({e}) IS NOT NULL ORDER BY {e}, id LIMIT 7 OFFSET 1",
]
JOINS = [
    *(
        f"SELECT a.id, b.id AS other, b.s FROM t AS a {kind} JOIN t AS b ON {on} ORDER BY 1, 2"
        for kind in ("INNER", "LEFT", "RIGHT", "FULL")
        for on in ("a.s = b.s", "a.k = b.n AND a.s < b.s", "a.g IS NOT DISTINCT FROM b.g")
    ),
    "SELECT id FROM t AS a WHERE EXISTS (SELECT 1 FROM t WHERE s = a.s AND id > a.id) ORDER BY id",
    "SELECT id FROM t WHERE k NOT IN (SELECT g FROM t) ORDER BY id",
    "SELECT id FROM t WHERE x > (SELECT avg(x) FROM t WHERE b) ORDER BY id",
    "SELECT s FROM t UNION SELECT cat FROM t ORDER BY 1",
    "SELECT count(DISTINCT s), count(*) FILTER (WHERE b), stddev(f), sum(dec), avg(dec) FROM t",
    "SELECT 1 FROM (SELECT count(*) FROM t) AS total",
    "WITH RECURSIVE r(v) AS (SELECT id FROM t UNION ALL SELECT v + 9 FROM r JOIN t ON v = id)"
    " SELECT v FROM r ORDER BY v",
    "SELECT count(*) FROM t",
]


@pytest.mark.parametrize("seed", [3, 5])
def test_the_sql_around_a_window(db, server, seed):
    load(server, random.Random(seed))
    local, wrong = transom.connect(), []
    db.register("t", db.table(f"{server.name}.mixed"))
    local.register("t", db.table("t").to_arrow())
    for query in [step.format(e=scalar) for step in STEPS for scalar in SCALARS] + JOINS:
        want = answer(local, query)
        assert not isinstance(want, str), query
        if not same(got := answer(db, query + BY_RULE), want):
            wrong.append(f"{query}\n    {difference(got, want)}")
    assert not wrong, "\n".join(wrong)
