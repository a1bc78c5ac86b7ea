"""Time `transom rank` on a file of 5,000 columns, and on one of 10 with as many cells."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

CELLS = 50_000_000


def seconds(folder: str, form: str, columns: int) -> float:
    cells = np.random.default_rng(1).integers(0, 100_000, (CELLS // columns, columns))
    cells[:, 0] %= 100
    source, target = Path(folder, f"in.{form}"), Path(folder, f"out.{form}")
    getattr(pl.DataFrame(cells), f"write_{form}")(source)
    keys = ["--partition-by", "column_0", "--order-by", "column_1"]
    times = []
    for _ in range(3):
        target.unlink(missing_ok=True)
        start = time.perf_counter()
        command = ["transom", "rank", str(source), *keys, "--rank", "-o", str(target)]
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for form in ("csv", "parquet"):
            wide, narrow = (seconds(folder, form, columns) for columns in (5000, 10))
            print(f"{form}: wide {wide:.2f} s, narrow {narrow:.2f} s, ratio {wide / narrow:.2f}")


if __name__ == "__main__":
    main()
