"""Times each placement of some queries on real servers, and pulling a table beside other tools.

It starts the servers that the tests use. The peers read PostgreSQL through ADBC and ConnectorX,
and the faster of those counts. A plan is run up to four times, for --patience seconds.
"""

import argparse
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

import transom

sys.path.append(str(Path(__file__).parents[1] / "python/tests"))
import servers

RANK = "rank() OVER (PARTITION BY sym ORDER BY price)"
QUERIES = {
    "rank every row": f"SELECT *, {RANK} FROM t",
    "top 3": f"SELECT * FROM t QUALIFY {RANK} <= 3",
    "rank a few rows": f"SELECT *, {RANK} FROM t WHERE sym = 'S7'",
    "rank totals": "SELECT region, rank() OVER (ORDER BY sum(qty)) FROM t GROUP BY region",
    "join on text": "SELECT rank() OVER (ORDER BY count(*)) FROM t JOIN source.symbols USING (sym) "
    "GROUP BY sector",
    "join a file": "SELECT name, rank() OVER (ORDER BY sum(qty)) FROM t JOIN few USING (region) "
    "GROUP BY name",
}


def trades(rows: int) -> pa.Table:
    rng = np.random.default_rng(1)
    symbols = pa.array([f"S{number}" for number in range(1000)])
    numbers = {"region": rng.integers(0, 50, rows), "qty": rng.integers(1, 100, rows)}
    sym = symbols.take(rng.integers(0, 1000, rows))
    return pa.table({"id": np.arange(rows), "sym": sym, "price": rng.random(rows), **numbers})


def seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def measure(url: str, query: str, results: multiprocessing.Queue) -> None:
    db = transom.connect()
    db.attach("source", url, allow_movement=True)
    db.register("t", db.table("source.trades"))
    db.register("few", pa.table({"region": [1, 2], "name": ["north", "south"]}))
    results.put(None)
    for _ in range(4):
        results.put(seconds(lambda: db.sql(query).to_arrow()))


def best(server: servers.Server, query: str, patience: float) -> float:
    context = multiprocessing.get_context("spawn")
    results, times = context.Queue(), [float("inf")]
    process = context.Process(target=measure, args=(server.url, query, results))
    os.sync()
    process.start()
    results.get()
    process.join(patience)
    while not results.empty():
        times.append(results.get())
    assert not process.exitcode, "the query failed"
    process.terminate()
    # The server would go on with the query, and slow the next one.
    if server.name == "my":
        busy = server.run("SELECT id FROM information_schema.processlist WHERE command = 'Execute'")
        for [number] in busy:
            server.run(f"KILL {number}")
    elif server.name == "pg":
        ours = "application_name = 'transom'"
        server.run(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}")
    return min(times)


def placements(server: servers.Server, patience: float) -> None:
    for name, query in QUERIES.items():
        moved = "few: JDBC source" if "few" in query else "t: JDBC source"
        plans = [f" CONTEXT(DATAMOVEMENTPLAN = {it})" for it in ("t: JDBC transom", moved)]
        chosen, here, there = (best(server, query + plan, patience) for plan in ["", *plans])
        shown = f"automatic {chosen:.2f} s, Transom {here:.2f} s, source {there:.2f} s"
        print(f"{server.name:5}{name:18}{shown}; {chosen / min(here, there):.2f}", flush=True)


def beside_peers(url: str) -> None:
    db, query = transom.connect(), QUERIES["rank every row"]
    db.attach("source", url)
    ways = {"Transom": lambda: db.sql(query.replace("FROM t", "FROM source.trades")).to_arrow()}
    for engine in ("adbc", "connectorx"):

        def pull(engine: str = engine) -> pl.DataFrame:
            uri = url.replace("postgres:", "postgresql:") + "?sslmode=disable"
            return pl.read_database_uri("SELECT * FROM trades", uri, engine=engine)

        def duck(pull: Callable[[], pl.DataFrame] = pull) -> pa.Table:
            return pa.table(duckdb.from_arrow(pull().to_arrow()).query("t", query))

        ways[f"Polars, {engine}"] = lambda pull=pull: pull().with_columns(
            rank=pl.col("price").rank("min").over("sym")
        )
        ways[f"DuckDB, {engine}"] = duck
    for name, way in ways.items():
        print(f"pull and rank, {name}: {min(seconds(way) for _ in range(2)):.2f} s", flush=True)


def main() -> None:
    starts = {"pg": servers.postgresql, "my": servers.mariadb, "lite": servers.sqlite}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--patience", type=float, default=10, help="seconds for a plan's runs")
    parser.add_argument("--only", nargs="+", choices=starts, default=list(starts))
    options = parser.parse_args()
    for name in options.only:
        with starts[name]() as server:
            db = transom.connect()
            db.attach("source", server.url)
            db.read(trades(options.rows)).store("source.trades")
            symbols = (
                "SELECT 'S' || n AS sym, n % 10 AS sector FROM generate_series(0, 999) AS t(n)"
            )
            db.sql(symbols).store("source.symbols")
            server.run("ANALYZE TABLE trades, symbols" if name == "my" else "ANALYZE")
            placements(server, options.patience)
            if name == "pg":
                beside_peers(server.url)


if __name__ == "__main__":
    main()
