"""ASOF joins and their lateral disguise, against a search of every pair of rows."""

import operator
import random

import pyarrow as pa
import pytest
from reference import rows_of

import transom

COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}


def make_rows(draw, count, keys, in_order):
    """(id, key, time), with ties and nulls."""
    times = [draw.randrange(count + 1) for _ in range(count)]
    return [
        (index, draw.choice(keys), None if draw.random() < 0.02 and not in_order else time)
        for index, time in enumerate(sorted(times) if in_order else times)
    ]


def register(db, name, rows, key_type, batch_rows):
    types = {"id": pa.int64(), "key": key_type, "at": pa.int32() if name == "l" else pa.float64()}
    columns = [pa.array([row[at] for row in rows], it) for at, it in enumerate(types.values())]
    table = pa.table(columns, names=list(types))
    db.register(name, pa.Table.from_batches(table.to_batches(batch_rows), table.schema))


def nearest(left, right, comparison, limit, keeps_unmatched):
    """Among rows of one time, a later one in the input counts as later."""
    holds, looks_back = COMPARISONS[comparison], ">" in comparison
    candidates = {}
    for row in sorted((row for row in right if None not in row), key=lambda row: row[::-1]):
        candidates.setdefault(row[1], []).append(row)
    for number, key, time in left:
        group = candidates.get(key, []) if time is not None else []
        found = [row[0] for row in group if holds(time, row[2])]
        found = (found[::-1] if looks_back else found)[:limit]
        yield from ((number, other) for other in found or [None] * keeps_unmatched)


@pytest.mark.parametrize("seed", range(48))
def test_nearest_rows(seed):
    draw, db = random.Random(seed), transom.connect()
    texts = pa.dictionary(pa.int32(), pa.string()), pa.string(), pa.string_view()
    key_type = draw.choice([pa.int64(), *texts])
    sizes = [9000, 5000] if seed % 8 == 0 else [draw.choice([0, 1, 40, 300]) for _ in "lr"]
    numbers = range(300 if seed % 8 == 0 else draw.choice([1, 5, 50]))
    keys = [*(map(str, numbers) if key_type in texts else numbers), None]
    left, right = (make_rows(draw, size, keys, draw.random() < 0.5) for size in sizes)
    register(db, "l", left, key_type, draw.choice([7, 1000]))
    register(db, "r", right, key_type, draw.choice([7, 1000]))

    for comparison in COMPARISONS:
        keeps, limit = draw.random() < 0.5, draw.randint(1, 4)
        join, condition = "LEFT JOIN" if keeps else "JOIN", f"l.at {comparison} r.at"
        query = f"SELECT l.id, r.id FROM l ASOF {join} r ON r.key = l.key AND {condition}"
        assert rows_of(db.sql(query)) == list(nearest(left, right, comparison, 1, keeps))

        way = "DESC" if ">" in comparison else "ASC"
        query = f"""
            SELECT l.id, near.id FROM l {join} LATERAL (
                SELECT id FROM r WHERE r.key = l.key AND {condition}
                ORDER BY r.at {way}, r.id {way} LIMIT {limit}
            ) near ON true"""
        assert "AsOfJoin" in str(rows_of(db.sql(f"EXPLAIN {query}")))
        assert rows_of(db.sql(query)) == list(nearest(left, right, comparison, limit, keeps))
