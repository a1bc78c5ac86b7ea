"""Has 50 clients query `transom serve` for a minute, checks every answer, and watches its memory.

    python benchmarks/server.py [SECONDS]

It needs `transom` on PATH, and Linux. It fails on a wrong answer, or if memory grows by a tenth.
"""

import itertools
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "python/tests"))
from serving import Server, serve

CLIENTS, GROUPS, ROWS_IN_GROUP = 50, 20, 500
QUERIES_PER_CONNECTION = 20
VALUES = [random.Random(group).choices(range(1000), k=ROWS_IN_GROUP) for group in range(GROUPS)]


def question(rng: random.Random) -> tuple[str, list[object], list[tuple[object, ...]]]:
    """A query, its parameters, and its rows as plain Python computes them."""
    group, n = rng.randrange(GROUPS), rng.randrange(1, 20)
    xs = VALUES[group]
    match rng.randrange(4):
        case 0:
            query = "SELECT sum(x) OVER (ORDER BY i) FROM t WHERE g = %s"
            return query, [group], [(total,) for total in itertools.accumulate(xs)]
        case 1:
            query = "SELECT max(x) OVER (ORDER BY i ROWS %s PRECEDING) FROM t WHERE g = %s"
            return query, [n, group], [(max(xs[max(0, i - n) : i + 1]),) for i in range(len(xs))]
        case 2:
            query = """SELECT g, x FROM t
                QUALIFY row_number() OVER (PARTITION BY g ORDER BY x DESC) = %s ORDER BY g"""
            return query, [n], [(g, sorted(values)[-n]) for g, values in enumerate(VALUES)]
        case _:
            query = "SELECT column_name FROM information_schema.columns WHERE table_name = %s"
            return query, ["t"], [("g",), ("i",), ("x",)]


def client(server: Server, seed: int, end: float) -> list[tuple[float, bool]]:
    """Each query's seconds, and whether it was right."""
    rng, outcomes = random.Random(seed), []
    while time.monotonic() < end:
        with server.connect() as db:
            for _ in range(rng.randrange(1, 2 * QUERIES_PER_CONNECTION)):
                query, parameters, expected = question(rng)
                if (start := time.monotonic()) >= end:
                    break
                rows = db.execute(query, parameters, binary=rng.random() < 0.5).fetchall()
                outcomes.append((time.monotonic() - start, rows == expected))
    return outcomes


def main(seconds: int) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        lines = (f"{g},{i},{x}" for g, xs in enumerate(VALUES) for i, x in enumerate(xs))
        print("g,i,x", *lines, sep="\n", file=file, flush=True)
        with serve("-t", f"t={file.name}") as server, ThreadPoolExecutor(CLIENTS) as pool:
            end = time.monotonic() + seconds
            clients = [pool.submit(client, server, seed, end) for seed in range(CLIENTS)]
            sizes = []
            while time.monotonic() < end:
                sizes.append(server.resident_bytes() / 1e6)
                time.sleep(0.25)
            times, right = zip(*(it for done in clients for it in done.result()), strict=True)

    step = len(sizes) // 6
    sixths = [statistics.median(sizes[at * step : (at + 1) * step]) for at in range(6)]
    cuts = statistics.quantiles(times, n=100)
    print(f"{len(times)} queries in {seconds} s, {right.count(False)} wrong")
    print(f"latency: median {cuts[49] * 1000:.0f} ms, 99th percentile {cuts[98] * 1000:.0f} ms")
    print("resident MB in each sixth:", *(f"{size:.0f}" for size in sixths))
    # The first sixth is the warm-up.
    if not all(right) or sixths[-1] > 1.1 * sixths[1]:
        sys.exit("a wrong answer, or memory grew")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 60)
