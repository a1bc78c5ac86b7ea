"""Times update_by on a whole table, and appends to a live one.

Rows are 1 ms apart, with a random double and one of 1,000 symbols.
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa

import transom
from transom.builder import col, current_row, preceding, window
from transom.updateby import cum_sum, rolling_avg_time, rolling_min_tick

LIVE_ROWS = 1_000_000
# Rows in a batch: how many batches warm up, and how many are timed.
BATCHES = {1: (5_000, 2_000), 1_000: (100, 200), 100_000: (3, 10)}


def trades(rows: int) -> pa.Table:
    rng, ids = np.random.default_rng(1), np.arange(rows)
    symbols = pa.array([f"S{number}" for number in range(1000)])
    times = pa.array((1_700_000_000_000 + ids) * 10**6, pa.timestamp("ns", "UTC"))
    sym = symbols.take(rng.integers(0, 1000, rows))
    return pa.table({"id": ids, "Ts": times, "Sym": sym, "X": rng.random(rows)})


def milliseconds(run: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    run(*arguments)
    return (time.perf_counter() - start) * 1e3


def static(db: transom.Session) -> None:
    db.register("t", trades(10_000_000))
    last = window().partition_by("Sym").rows(preceding(99), current_row())
    sql = "SELECT *, min(X) OVER (PARTITION BY Sym ROWS 99 PRECEDING) AS Min FROM t"
    ways: dict[str, Callable[[], transom.Table]] = {
        "SQL": lambda: db.sql(sql),
        "builder": lambda: db.table("t").add_columns(last.min(col("X")).alias("Min")),
        "update_by": lambda: db.table("t").update_by(rolling_min_tick("Min = X", 100), by="Sym"),
    }
    for name, way in ways.items():
        times = [milliseconds(lambda way=way: pa.table(way())) for _ in range(7)]
        print(f"static, {name}: median {statistics.median(times):.1f} ms")


def appends(name: str, query: Callable[[pa.Table], transom.Table], batch: int, first: int) -> None:
    warm_up, timed = BATCHES[batch]
    rows = trades(first + batch * (warm_up + timed))
    live = query(rows.slice(0, first)).live(key="id")
    starts = range(first, len(rows), batch)
    times = [milliseconds(live.append, rows.slice(start, batch)) for start in starts]
    print(f"live, {name}, {batch:,} a batch: median {statistics.median(times[warm_up:]):.3f} ms")


def main() -> None:
    db = transom.connect()
    static(db)
    trailing = [rolling_min_tick("Min = X", 100), rolling_avg_time("Ts", "Avg = X", "PT1M")]
    for batch in BATCHES:
        appends("by symbol", lambda t: db.read(t).update_by(trailing, by="Sym"), batch, LIVE_ROWS)
    for rows in (10_000, 10_000_000):
        far = [cum_sum("Total = X"), rolling_min_tick("Min = X", rows // 2)]
        appends(f"one group of {rows:,}", lambda t, far=far: db.read(t).update_by(far), 1, rows)


if __name__ == "__main__":
    main()
