"""The columns that the window benchmark draws on, each made from a seed of its own."""

import zlib
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Maker = Callable[[np.random.Generator, int], pa.Array]


def column(name: str, rows: int) -> pa.Array:
    return pa.array(MAKERS[name](np.random.default_rng(zlib.crc32(name.encode())), rows))


def labels(pattern: str, count: Callable[[int], int]) -> Maker:
    def make(rng: np.random.Generator, rows: int) -> pa.Array:
        names = pa.array([pattern.format(7919 * i) for i in range(max(count(rows), 1))])
        return names.take(rng.integers(0, len(names), rows))

    return make


def with_nulls(name: str, share: float) -> Maker:
    return lambda rng, rows: pc.if_else(rng.random(rows) < share, None, column(name, rows))


def cast(name: str, to: pa.DataType) -> Maker:
    return lambda _, rows: column(name, rows).cast(to, safe=False)


def times(rng: np.random.Generator, rows: int) -> pa.Array:
    micros = 1_750_000_000_000_000 + np.cumsum(rng.integers(1, 5000, rows))
    return pa.array(micros, pa.timestamp("us"))


MAKERS: dict[str, Maker] = {
    # Values
    "price": lambda rng, rows: rng.gamma(2, 40, rows),
    "quote": with_nulls("price", 0.2),
    "single": cast("price", pa.float32()),
    "cents": cast("price", pa.decimal128(12, 2)),
    "units": lambda rng, rows: rng.integers(1, 500, rows),
    "small": cast("units", pa.int32()),
    "stock": with_nulls("units", 0.1),
    "flag": lambda rng, rows: rng.random(rows) < 0.05,
    # Orders
    "ts": times,
    "day": lambda _, rows: pa.array(np.arange(rows) * 2000 // rows, pa.int32()).cast(pa.date32()),
    "nearly": lambda rng, rows: (
        (np.arange(rows) + rng.integers(0, 300, rows)) * rows + np.arange(rows)
    ),
    "reversed": lambda _, rows: np.arange(rows)[::-1],
    "shuffled": lambda rng, rows: rng.permutation(rows) * 31,
    "step": lambda _, rows: np.arange(rows) % 2000,
    # Groups. Within a `device`, `step` rises.
    "device": lambda _, rows: np.arange(rows) // 2000,
    "region": lambda rng, rows: rng.integers(0, 6, rows, dtype=np.int8),
    "store": lambda rng, rows: rng.integers(0, 3000, rows, dtype=np.int32),
    "branch": with_nulls("store", 0.1),
    "account": lambda rng, rows: rng.integers(0, max(rows // 20, 1), rows) * 1_000_003,
    "visit": lambda rng, rows: rng.integers(0, 2**62, rows),
    "skewed": lambda rng, rows: rng.zipf(1.3, rows) % 1_000_000,
    "ticker": labels("{:X}", lambda _: 500),
    "country": labels("Republic of {}", lambda _: 150),
    "url": labels("https://shop.example/catalogue/items/{}/details", lambda _: 20_000),
    "email": labels("user{}@mail.example", lambda rows: rows // 20),
    "viewed": cast("country", pa.string_view()),
    "category": lambda _, rows: column("country", rows).dictionary_encode(),
}
