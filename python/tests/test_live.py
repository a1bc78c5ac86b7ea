"""Live tables, and `transom follow`."""

import os
import random
import subprocess

import pyarrow as pa
import pytest
import random_queries
from test_against_duckdb import same

import transom

ROUNDS = int(os.environ.get("TRANSOM_QUERIES", "150"))
FIRST_SEED = int(os.environ.get("TRANSOM_SEED", "0"))
NESTED = """SELECT id, sum(step) OVER (PARTITION BY k ORDER BY id ROWS 2 PRECEDING) AS total FROM (
    SELECT *, x - lag(x) OVER (PARTITION BY g) AS step FROM t WHERE n > 0
) QUALIFY rank() OVER (PARTITION BY g ORDER BY step) < 4"""


def rows(table):
    return [list(row.values()) for row in table.stream()]


def any_query(rng):
    while True:
        text = random_queries.query(rng)[0]
        is_plain = not any(source in text for source in random_queries.SOURCES)
        if is_plain and text.endswith(" ORDER BY id"):
            return text.removesuffix(" ORDER BY id")


def test_random_changes_give_what_a_fresh_run_does():
    db = transom.connect()
    for seed in range(FIRST_SEED, FIRST_SEED + ROUNDS):
        rng = random.Random(seed)
        text = NESTED if seed % 10 == 0 else any_query(rng)
        pool = random_queries.table(rng, 60).combine_chunks()

        def table(sources, pool=pool):
            picked = pool.take(pa.array([source for _, source in sources], pa.int64()))
            ids = pa.array([key for key, _ in sources], pool["id"].type)
            return picked.set_column(pool.column_names.index("id"), "id", ids)

        current = {key: rng.randrange(60) for key in range(rng.randrange(20))}
        db.register("t", table(current.items()))
        live = db.sql(text).live(key="id")
        replayed = {row[0]: row for row in rows(live.snapshot())}
        for _ in range(6):
            keys = rng.choices(range(40), k=rng.choice([1, 1, 3, 12]))
            new = [(key, rng.randrange(60)) for key in keys]
            action = rng.choice(["append", "upsert", "upsert", "delete"])
            if action == "delete":
                change = live.delete(keys)
                current = {key: row for key, row in current.items() if key not in keys}
            elif action == "append" and len({*keys, *current}) < len(keys) + len(current):
                with pytest.raises(transom.Error, match="two rows would have the key"):
                    live.append(table(new))
                continue
            else:
                change = getattr(live, action)(table(new))
                current.update(new)
            for row in rows(change.removed):
                assert same(replayed.pop(row[0]), row), (seed, text)
            for row in rows(change.modified):
                assert repr(replayed[row[0]]) != repr(row), (seed, text)
                replayed[row[0]] = row
            for row in rows(change.added):
                assert replayed.setdefault(row[0], row) is row, (seed, text)
            db.register("t", table(current.items()))
            fresh = rows(db.sql(text))
            assert same(rows(live.snapshot()), fresh), (seed, text)
            assert same([replayed[key] for key in current if key in replayed], fresh), (seed, text)


@pytest.fixture
def db():
    db = transom.connect()
    db.register("t", pa.table({"id": [1, 2], "x": [5, 7]}))
    return db


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"id": [1, 3], "x": [6, 2**63 - 1]}, "overflow"),
        ({"id": [3, 1], "x": [1, 0]}, "division by zero"),
        ({"id": [3], "x": [1.5]}, "without rounding"),
        ({"id": [None], "x": [1]}, "cannot be null"),
        ({"id": [3], "y": [1]}, 'no column named "x"'),
    ],
)
def test_a_rejected_batch_changes_nothing(db, batch, message):
    live = db.sql("SELECT id, 60 / sum(x) OVER (ORDER BY id) AS share FROM t").live(key="id")
    with pytest.raises(transom.Error, match=message):
        live.upsert(pa.table(batch))
    assert rows(live.snapshot()) == [[1, 12], [2, 5]]
    assert rows(live.append(pa.table({"id": [3], "x": [3]})).added) == [[3, 4]]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT t.id FROM t JOIN t AS u USING (x)", "a join"),
        ("SELECT id, sum(x) FROM t GROUP BY id", "GROUP BY"),
        ("SELECT id FROM t ORDER BY x", "ORDER BY"),
        ("SELECT id FROM t LIMIT 1", "LIMIT"),
        ("SELECT id + 1 AS id FROM t", "is computed"),
    ],
)
def test_other_plans_are_refused_by_name(db, query, message):
    with pytest.raises(transom.Error, match=message):
        db.sql(query).live(key="id")


def follow(query, *options):
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    return subprocess.Popen(["transom", "follow", query, *options], text=True, bufsize=1, **pipes)


def test_follow_writes_each_row_once_it_is_final_and_reports_a_late_one():
    process = follow("SELECT t, sum(x) OVER (ORDER BY t RANGE 10 PRECEDING) AS s FROM stdin")
    process.stdin.write('t;x;note\n1;5;"two\nlines"\n2;6;\n')
    assert [process.stdout.readline() for _ in "ab"] == ["t,s\n", "1,5\n"]
    process.stdin.write("2;1;\n12;2;\n")
    assert [process.stdout.readline() for _ in "ab"] == ["2,12\n", "2,12\n"]
    rest, messages = process.communicate("1;100;\n11;3;")
    assert rest == "12,12\n11,15\n"
    assert "row 5 (1, 100) came after" in messages


def test_follow_keeps_up_with_a_growing_file_and_names_a_bad_line(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text('{"k": "a", "x": 1}\n')
    process = follow(f"SELECT lag(x) OVER (PARTITION BY k) AS last FROM '{path}'", "--format=jsonl")
    try:
        assert process.stdout.readline() == '{"last":null}\n'
        with path.open("a", buffering=1) as file:
            file.write('{"k": "a"}\n')
            assert process.stdout.readline() == '{"last":1}\n'
            file.write('{"k": "a", "x": "many"}\n')
        assert process.wait(60) == 1
        assert "line 3" in process.stderr.read()
    finally:
        process.kill()
