"""Time the `transom` command from file to file, beside DuckDB and Polars.

Transom's time is that of its whole process. The peers run in this one, already imported.
Each result is checked against DuckDB's.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

TRADES = """
    SELECT i AS id, TIMESTAMP '2025-01-01' + to_milliseconds(i * 37) AS ts,
           'S' || hash(i) % 1000 AS sym, (hash(i, 1) % 10)::INT AS region,
           (hash(i, 2) % 1000000)::BIGINT / 100 AS price, (hash(i, 3) % 500)::BIGINT AS qty,
           CASE WHEN hash(i, 4) % 50 > 0 THEN (hash(i, 5) % 1000000007)::BIGINT / 7 END AS score,
           'Order ' || hash(i, 6) % 100000 || ' for the depot' AS note
    FROM range({rows}) AS t(i)
"""
# How DuckDB saves each input.
FILES = {
    "plain.csv": "",
    "plain.csv.gz": "",
    "plain.jsonl": "(FORMAT json)",
    "plain.parquet": "",
    "quoted.csv": "(FORCE_QUOTE *)",
    "small_groups.parquet": "(ROW_GROUP_SIZE 2048)",
}

RANK = "SELECT *, rank() OVER (PARTITION BY sym ORDER BY {key}) AS rank FROM '{{}}'"
BY_PRICE = RANK.format(key="price")


def rank(rows: pl.LazyFrame, key: str = "price") -> pl.LazyFrame:
    return rows.with_columns(rank=pl.col(key).rank("min").over("sym"))


# Each as SQL and in Polars. Transom does the last one with `transom rank`.
QUERIES: dict[str, tuple[str, Callable[[pl.LazyFrame], pl.LazyFrame]]] = {
    "rank": (BY_PRICE, rank),
    "where": (f"{BY_PRICE} WHERE region < 3", lambda rows: rank(rows.filter(pl.col.region < 3))),
    "top": (f"{BY_PRICE} QUALIFY rank <= 3", lambda rows: rank(rows).filter(pl.col("rank") <= 3)),
    "sorted": (f"{BY_PRICE} ORDER BY sym, rank", lambda rows: rank(rows).sort("sym", "rank")),
    "operator": (
        RANK.format(key="score") + " WHERE score IS NOT NULL",
        lambda rows: rank(rows.drop_nulls("score"), "score"),
    ),
}
JOBS = [
    *((query, f"plain.{form}", form) for form in ("parquet", "csv") for query in QUERIES),
    ("rank", "small_groups.parquet", "parquet"),
    ("rank", "quoted.csv", "csv"),
    ("rank", "plain.csv.gz", "csv"),
    ("rank", "plain.jsonl", "jsonl"),
    ("rank", "plain.csv", "parquet"),
    ("rank", "plain.parquet", "csv"),
]


def transom(query: str, source: Path, target: Path) -> None:
    job = ["sql", QUERIES[query][0].format(source)]
    if query == "operator":
        job = ["rank", str(source), "--partition-by", "sym", "--order-by", "score", "--rank"]
    subprocess.run(["transom", *job, "-o", target], check=True, stderr=subprocess.DEVNULL)


def duck(query: str, source: Path, target: Path) -> None:
    duckdb.execute(f"COPY ({QUERIES[query][0].format(source)}) TO '{target}'")


def polars(query: str, source: Path, target: Path) -> None:
    def form(path: Path) -> str:
        return path.suffixes[0][1:].replace("jsonl", "ndjson")

    rows = QUERIES[query][1](getattr(pl, f"scan_{form(source)}")(source))
    getattr(rows, f"sink_{form(target)}")(target)


def best_time(run: Callable[[], object], target: Path, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        target.unlink(missing_ok=True)
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def digest(result: Path) -> object:
    cells = "id, ts::TIMESTAMP, sym, price, score, note, rank::BIGINT"
    return duckdb.sql(f"SELECT count(*), sum(hash({cells})) FROM '{result}'").fetchall()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="the jobs whose name has this text")
    options = parser.parse_args()
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(f"CREATE TABLE trades AS {TRADES.format(rows=options.rows)}")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for query, file, form in JOBS:
            name = f"{query}: {file} to {form}"
            if options.only not in name:
                continue
            source, target = Path(folder, file), Path(folder, f"out.{form}")
            if not source.exists():
                duckdb.execute(f"COPY trades TO '{source}' {FILES[file]}")
            times, digests = [], []
            for engine in (transom, duck, polars):
                run = partial(engine, query, source, target)
                times.append(best_time(run, target, options.repeats))
                digests.append(digest(target))
            if any(found != digests[0] for found in digests):
                raise SystemExit(f"{name}: the engines disagree: {digests}")
            ratios.append(min(times[1:]) / times[0])
            shown = "Transom {:.2f} s, DuckDB {:.2f} s, Polars {:.2f} s".format(*times)
            print(f"{name:40}{shown}; {ratios[-1]:.1f}x the faster peer", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main()
