"""Time an ASOF join of trades to quotes by symbol in Transom, DuckDB and Polars.

Each engine starts from tables in its own memory format and ends with the whole result in memory.
Where an engine needs sorted input that it was not given, sorting is part of its time.
"""

import argparse
import time
from collections.abc import Callable

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

import transom

QUERY = """
    SELECT t.symbol, t.ts, t.price, q.bid, q.ask
    FROM trades t ASOF LEFT JOIN quotes q ON t.symbol = q.symbol AND t.ts >= q.ts
"""


def ticks(rows: int, symbols: int, values: list[str], shuffled: bool, seed: int) -> pa.Table:
    random = np.random.default_rng(seed)
    names = pa.array([f"S{number:04}" for number in range(symbols)])
    times = np.cumsum(random.integers(1, 2_000, rows))
    columns = {
        "symbol": names.take(random.integers(0, symbols, rows)),
        "ts": pa.array(random.permutation(times) if shuffled else times, pa.timestamp("us")),
    }
    return pa.table(columns | {name: random.random(rows) for name in values})


def engines(trades: pa.Table, quotes: pa.Table, shuffled: bool) -> dict[str, Callable[[], object]]:
    db, duck = transom.connect(), duckdb.connect()
    for name, table in {"trades": trades, "quotes": quotes}.items():
        db.register(name, table)
        duck.from_arrow(table).create(name)
    frames = pl.DataFrame(trades), pl.DataFrame(quotes)

    def polars() -> pl.DataFrame:
        left, right = (frame.sort("ts") if shuffled else frame for frame in frames)
        return left.join_asof(right, on="ts", by="symbol", check_sortedness=False)

    return {
        "Transom": lambda: pa.table(db.sql(QUERY)),
        "DuckDB": lambda: duck.sql(QUERY).to_arrow_table(),
        "Polars": polars,
    }


def measure(run: Callable[[], object], repeats: int) -> tuple[float, float]:
    """The best time, and a sum that only the right pairs of rows give."""
    best = float("inf")
    for _ in range(repeats):
        result = None
        start = time.perf_counter()
        result = run()
        best = min(best, time.perf_counter() - start)
    table = pa.table(result)
    return best, pc.sum(pc.multiply(table["price"], table["bid"])).as_py()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--symbols", type=int, default=1_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for shuffled in (False, True):
        trades = ticks(options.rows, options.symbols, ["price"], shuffled, seed=1)
        quotes = ticks(options.rows, options.symbols, ["bid", "ask"], shuffled, seed=2)
        runs = engines(trades, quotes, shuffled)
        seconds, sums = zip(*(measure(run, options.repeats) for run in runs.values()), strict=True)
        if not np.allclose(sums, sums[0], rtol=1e-11):
            raise SystemExit(f"the engines disagree: {sums}")
        times = ", ".join(f"{name} {it:.3f} s" for name, it in zip(runs, seconds, strict=True))
        order = "shuffled" if shuffled else "in time order"
        print(f"{order}: {times}; {min(seconds[1:]) / seconds[0]:.1f}x the faster peer")


if __name__ == "__main__":
    main()
