"""Random window queries give DuckDB's rows.

TRANSOM_QUERIES sets how many run, and TRANSOM_SEED which. Each table has a seed of its own, which
a failure reports: that seed with TRANSOM_QUERIES=50 repeats it.
"""

import math
import os
import random
from decimal import Decimal

import duckdb
import pyarrow as pa
import random_queries

import transom

QUERIES = int(os.environ.get("TRANSOM_QUERIES", "2000"))
FIRST_SEED = int(os.environ.get("TRANSOM_SEED", "0"))
QUERIES_PER_TABLE = 50
ROWS = [0, 1, 2, 5, 12, 12, 12, 30, 30, 30, 30, 150]


def same(ours, theirs):
    if ours == theirs:
        return True
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    if isinstance(ours, float) and isinstance(theirs, float | Decimal | int):
        both_nan = math.isnan(ours) and math.isnan(theirs)
        return both_nan or math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-9)
    return False


def answer(engine, text):
    """The columns, or the error, which equals nothing."""
    try:
        return [column.to_pylist() for column in pa.table(engine.sql(text)).columns]
    except (transom.Error, duckdb.Error, pa.ArrowException, OSError) as error:
        return error


def differences(seeds):
    ours, duck = transom.connect(), duckdb.connect(config={"threads": 1})
    duck.execute("SET default_null_order = 'nulls_last_on_asc_first_on_desc'")
    duck.execute(f"SET TimeZone = '{random_queries.ZONE}'")
    for seed in seeds:
        rng = random.Random(seed)
        data = random_queries.table(rng, rng.choice(ROWS))
        ours.register("t", data)
        duck.execute("CREATE OR REPLACE TABLE t AS FROM data")
        for _ in range(QUERIES_PER_TABLE):
            text, text_for_duckdb = random_queries.query(rng)
            got, expected = answer(ours, text), answer(duck, text_for_duckdb)
            if not same(got, expected):
                yield seed, text, got, expected


def test_random_queries_give_duckdbs_rows():
    seeds = range(FIRST_SEED, FIRST_SEED + math.ceil(QUERIES / QUERIES_PER_TABLE))
    form = "seed {}: {}\n  Transom: {}\n  DuckDB:  {}"
    found = [form.format(*difference) for difference in differences(seeds)]
    assert not found, f"{len(found)} queries differ, the shortest being\n{min(found, key=len)}"
