"""Times window queries on in-memory tables, beside DuckDB, Polars and Bottleneck.

Prints a Markdown table of milliseconds, the best of some runs each, and the fastest peer's time
over Transom's. Peers are timed on data already in their own form; Transom's time includes reading
the Arrow table. A peer whose answer differs from Transom's is marked, and fails the run.
"""

import argparse
import math
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
from cases import CASES, Case
from columns import MAKERS, column

import transom

Runs = Iterator[Callable[[], Any]]


def on_transom(case: Case, table: pa.Table) -> Runs:
    db = transom.connect()

    def run() -> pa.Table:
        db.register("t", table)
        return pa.table(db.sql(case.sql))

    yield run


def on_duckdb(case: Case, table: pa.Table) -> Runs:
    if not re.search(r"\b(ema|conditional_true_event)\(", case.sql):
        db = duckdb.connect(config={"default_null_order": "nulls_last_on_asc_first_on_desc"})
        db.execute("SET enable_progress_bar = false")
        db.from_arrow(table).create("t")
        yield lambda: db.sql(case.sql).to_arrow_table()


def on_polars(case: Case, table: pa.Table) -> Runs:
    if case.polars:
        query = case.polars(pl.DataFrame(table).rechunk().lazy())
        yield partial(query.collect, engine="in-memory")
        yield partial(query.collect, engine="streaming")


def on_bottleneck(case: Case, table: pa.Table) -> Runs:
    if compute := case.bottleneck:
        arrays = {name: table[name].to_numpy() for name in table.column_names}
        yield lambda: {"w": compute(arrays)}


ENGINES = {
    "transom": on_transom,
    "duckdb": on_duckdb,
    "polars": on_polars,
    "bottleneck": on_bottleneck,
}


def table_for(case: Case, rows: int, chunk: int | None) -> pa.Table:
    """The columns that the query names. A wide table has `rows` values in all."""
    words = dict.fromkeys(re.findall(r"\w+", case.sql))
    wide = [word for word in words if re.fullmatch(r"c\d+", word)]
    rows = max(rows // len(wide), 100) if wide else rows
    columns = {name: made(name, rows) for name in words if name in MAKERS}
    columns |= {name: column("price", rows) for name in wide}
    return pa.Table.from_batches(pa.table(columns).to_batches(chunk))


made = cache(column)


def checksum(result: Any) -> float:
    """The total of the first column, which does not depend on the order of the rows."""
    values = pl.DataFrame(result).to_series()
    if values.dtype == pl.String:
        values = values.str.len_bytes()
    elif values.dtype.is_nested():
        values = values.list.sum()
    return float(values.cast(pl.Float64).fill_nan(None).sum())


def best(runs: Runs, repeats: int) -> tuple[float, float] | None:
    """The least seconds and the answer's checksum. A run of over a second is not repeated."""
    times, total = [], 0.0
    for run in runs:
        for repeat in range(repeats):
            start = time.perf_counter()
            result = run()
            times.append(time.perf_counter() - start)
            total = checksum(result) if repeat == 0 else total
            del result
            if times[-1] > 1:
                break
    return (min(times), total) if times else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run the cases whose names hold one of these")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--chunk", type=int, help="rows in each batch of the input")
    parser.add_argument("--repeats", type=int, default=3)
    peers = list(ENGINES)[1:]
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    args = parser.parse_args()

    engines, ratios, differences = ["transom", *args.peers], [], 0
    print(f"| Query | {' | '.join(engines)} | Ratio |\n|---|{'--:|' * (len(engines) + 1)}")
    for case in CASES:
        if args.words and not any(word in case.name for word in args.words):
            continue
        table = table_for(case, args.rows, args.chunk)
        outcomes = [best(ENGINES[engine](case, table), args.repeats) for engine in engines]
        (ours, answer), *others = [outcome for outcome in outcomes if outcome]
        cells = []
        for outcome in outcomes:
            agrees = not outcome or math.isclose(outcome[1], answer, rel_tol=1e-5)
            differences += not agrees
            cells.append(f"{outcome[0] * 1e3:.1f}{'' if agrees else ' differs'}" if outcome else "")
        ratio = min(seconds for seconds, _ in others) / ours if others else None
        ratios += [ratio] if ratio else []
        print(
            f"| {case.name} | {' | '.join(cells)} | {f'{ratio:.1f}' if ratio else ''} |", flush=True
        )
    if ratios:
        print(
            f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}x, worst {min(ratios):.2f}x"
        )
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main())
