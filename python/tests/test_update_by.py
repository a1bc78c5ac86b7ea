"""update_by, against answers that were recorded from Deephaven."""

import json
import math
import re
from datetime import datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import transom
from transom import updateby as uby

FOLDER = Path(__file__).with_name("update_by")
CASES = [json.loads(line) for line in (FOLDER / "cases.jsonl").read_text().splitlines()]
NAN = math.nan


def same(got, want):
    if isinstance(want, list):
        return isinstance(got, list) and len(got) == len(want) and all(map(same, got, want))
    if isinstance(got, float) and want is not None:
        return got == pytest.approx(float(want), rel=1e-9, abs=1e-9, nan_ok=True)
    return got == want and type(got) is type(want)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_recorded_answers_whole_and_live(case):
    db, rows = transom.connect(), pq.read_table(FOLDER / case["input"])

    def query(rows):
        return db.read(rows).update_by(getattr(uby, case["op"])(**case["args"]), by=case["by"])

    if "error" in case:
        with pytest.raises(transom.Error, match=re.compile(case["says"], re.I)):
            query(rows).to_arrow()
        return
    live = query(rows.slice(0, 3)).live()
    for start in range(3, len(rows), 7):
        live.append(rows.slice(start, 7))
    for table in (query(rows).to_arrow(), live.snapshot().to_arrow()):
        for name, expected in case["expected"].items():
            assert same(table[name].to_pylist(), expected), name


def updated(operation, **columns):
    return transom.connect().read(pa.table(columns)).update_by(operation).to_arrow()


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        (uby.rolling_formula_tick("y = sum(x * k) / len(x)", rev_ticks=2), [2.0, 1.0, 6.0, 6.0]),
        (uby.rolling_formula_tick("max(v) - min(v)", "v", "y = k", 3), [0, 1, 2, 2]),
        (uby.rolling_formula_tick("y = k", rev_ticks=2, fwd_ticks=-1), [[], [1], [2], [3]]),
        (uby.cum_count_where("y", "x < 3 && !(k == 1)"), [0, 1, 1, 2]),
        (uby.cum_count_where("y", ["s == `a` || isNull(s)"]), [1, 1, 2, 3]),
        (uby.cum_count_where("y", "s not in (`a`)"), [0, 1, 2, 2]),
        (uby.cum_prod("y = x"), [2, 2, 8, 0]),
        (uby.rolling_sum_tick("y = k", 0, 0), [None] * 4),
        (uby.rolling_sum_time("k", "y = k", 1), [1, 3, 5, 7]),
        (uby.rolling_sum_time("ts", "y = k", "PT00:01:00", "-PT1S"), [None, 1, 2, 3]),
        (uby.rolling_max_time("ts", "y = s", timedelta(minutes=1)), ["a", "b", "b", "a"]),
        (uby.ems_time("k", 0, "y = k"), [1.0, 2.0, 3.0, 4.0]),
        (uby.delta("y = ts", uby.DeltaControl.ZERO_DOMINATES), [0, *[60 * 10**9] * 3]),
    ],
)
def test_more_forms(operation, expected):
    ts = [datetime(2025, 1, 1, 9, minute) for minute in range(4)]
    table = updated(operation, ts=ts, k=[1, 2, 3, 4], x=[2, None, 4, 0], s=["a", "b", None, "a"])
    assert same(table["y"].to_pylist(), expected)


def test_a_replaced_column_keeps_its_place_and_others_read_the_old_one():
    table = updated(
        [uby.cum_sum("x"), uby.delta("d = x")], x=pa.array([1, 2, 4], pa.int8()), z=[0] * 3
    )
    assert table.to_pydict() == {"x": [1, 3, 7], "z": [0, 0, 0], "d": [None, 1, 2]}
    assert table.schema.field("d").type == pa.int8()


@pytest.mark.parametrize(
    ("operations", "message"),
    [
        ([], "at least one"),
        ([uby.cum_sum("y = x"), uby.cum_max("y = x")], 'two columns would be named "y"'),
        (uby.cum_sum("y = xx"), 'did you mean "x"'),
        (uby.cum_sum("s"), 'column "s", of type'),
        (uby.rolling_sum_time("x", "k", "P1M"), "not a duration"),
        ([uby.ema_time("k", 1, "x"), uby.ema_time("x", 1, "k")], "different timestamp columns"),
        (uby.ema_tick(-1, "x"), "negative"),
        (uby.ema_tick(1, "x", uby.OperationControl(on_null=uby.BadDataBehavior.THROW)), "null"),
        (uby.cum_count_where("y", "x > 1) OVER (); --"), "expected"),
    ],
)
def test_mistakes(operations, message):
    with pytest.raises(transom.Error, match=message):
        updated(operations, k=[1, 2], x=[1, None], s=["a", "b"])
