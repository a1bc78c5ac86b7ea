"""Random tables, and random window queries that have one right answer on them.

Where DuckDB lacks a function or departs from PostgreSQL, a query holds `«ours¦theirs»`: the second
text asks DuckDB for the same answer in other words.
"""

import datetime as dt
import random
import re
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa

ZONE = "America/New_York"
KEYS = ["g", "k", "x", "u", "f", "r", "odd", "dec", "s", "cat", "d", "ts", "ns", "tz", "tm", "b"]
VALUES = [*KEYS, "iv", "bytes", "pair"]
PARTITIONS = ["g", "g", "s", "cat", "b", "odd", "k % 2", "dec > 0", "bytes", "pair"]
NUMBERS = ["k", "x", "u", "f", "dec", "x - k"]
CONDITIONS = ["b", "x > 0", "k IS NULL", "s < 'b'", "id % 3 <> 0"]
ROW_OFFSETS = ["0", "1", "1", "2", "3", "7", "1000", "n", "n + 1"]
DAYS = ["INTERVAL 0 DAY", "INTERVAL 1 DAY", "INTERVAL '9 days'", "INTERVAL '36 hours'"]
RANGE_OFFSETS = {
    "id": ["0", "1", "4", "n"],
    "k": ["0", "1", "3", "n"],
    "x": ["0", "10", "25", "n * 5"],
    "f": ["0", "0.25", "1.5", "4", "n"],
    "r": ["0", "0.5", "2"],
    "odd": ["0", "1.5"],
    "dec": ["0", "0.1", "0.35", "2"],
    "d": [*DAYS, "INTERVAL 1 MONTH", "«7¦INTERVAL 7 DAY»", "INTERVAL (n) DAY"],
    "ts": [*DAYS, "INTERVAL '90 minutes'", "n * INTERVAL '3 hours'"],
    "tz": DAYS,
    "tm": ["INTERVAL '90 minutes'", "INTERVAL '20 hours'"],
}

# In the templates {v} and {q} are columns, {n} and {m} numbers, {o} is the call's own ORDER BY, {i}
# may be IGNORE NULLS, and {w} is all that follows the parentheses.
PEER_RANKS = ["rank(){w}", "dense_rank(){w}", "percent_rank(){w}", "cume_dist(){w}"]
ROW_RANKS = ["row_number(){w}", "ntile(1){w}", "ntile(3){w}", "ntile(50){w}"]
FRAME_RANKS = [
    *("rank({o}){w}", "percent_rank({o}){w}", "cume_dist({o}){w}"),
    # DuckDB ignores the order of row_number in a window without keys. Here no rows tie in it.
    "«row_number¦rank»({o}){w}",
    *("lag({v} {o}){w}", "lead({v}, 2 {o}){w}"),
]
# These have no defined result on a row that lies outside its own frame.
FRAME_TILES = ["ntile(3 {o}){w}"]
SHIFTS = [
    *("{v}", "{v}, 2", "{v}, 0", "{v}, -1", "{v}, n", "{v}, k"),
    *("{v}, 1, {v}", "x, 1, k", "s, n, 'none'", "f, 3, 0.5"),
]
OFFSETS = [f"{name}({shift}{{i}}){{w}}" for name in ("lag", "lead") for shift in SHIFTS]
POSITIONS = [
    *("first_value({v} {o}{i}){w}", "last_value({v} {o}{i}){w}"),
    *("nth_value({v}, 2 {o}{i}){w}", "nth_value({v}, n + 1 {o}{i}){w}"),
    "«nth_value({v}, n + 1 {o}) FROM LAST{w}¦(list({v} {o}){w})[-n - 1]»",
]
ORDERED = [
    *("array_agg({v} {o}){w}", "string_agg(s, '/' {o}){w}", "any_value({v} {o}){w}"),
    *("arg_min({v}, k {o}){w}", "arg_max({v}, s {o}){w}"),
    "«collect_list({v} {o}){w}¦coalesce(list_filter(list({v} {o}){w}, lambda v: v NOTNULL), [])»",
]
PLAIN_AGGREGATES = [
    *("count(*)", "count({v})", "count(DISTINCT {v})", "min({v})", "max({v})"),
    *("sum({n})", "sum(DISTINCT {n})", "avg({n})", "avg(DISTINCT {n})", "sum(odd)", "product(f)"),
    *("var_samp({n})", "var_pop({n})", "stddev_samp({n})", "stddev_pop(DISTINCT {n})"),
    *("covar_pop({n}, {m})", "covar_samp({n}, {m})", "regr_count({n}, {m})"),
    *("regr_avgx({n}, {m})", "regr_avgy({n}, {m})", "regr_sxx({n}, {m})", "regr_sxy({n}, {m})"),
    *("regr_syy({n}, {m})", "regr_r2(x, k)"),
    *("bool_and(b)", "bool_or(b)", "bit_and(x)", "bit_or(x)", "bit_xor(x)"),
    *("arg_min({v}, id)", "arg_max({v}, id * 7919 % 100003)"),
    *("median(x)", "median(f)", "median(s)", "median(ts)", "median(DISTINCT k)", "mad(f)"),
    *("quantile_cont(f, 0.3)", "quantile_cont(x, [0, 0.75])", "quantile_cont(d, 0.25)"),
    *("quantile_disc({q}, 0.5)", "quantile_disc(x, [0.25, 1])"),
    *("array_agg(DISTINCT k ORDER BY k DESC)", "string_agg(DISTINCT s, '' ORDER BY s)"),
]
# Where the values do not vary, DuckDB gives NaN and PostgreSQL null.
RATIOS = [
    *("corr(x, k)", "regr_slope(x, k)", "regr_intercept(x, k)"),
    *("skewness(k)", "kurtosis(k)", "kurtosis_pop(k)"),
]
AGGREGATES = [
    *(call + "{w}" for call in PLAIN_AGGREGATES),
    *(f"«{call}{{w}}¦nullif({call}{{w}}, 'nan')»" for call in RATIOS),
    # DuckDB's count of no rows is null here, though 0 everywhere else.
    "«count_if(b){w}¦coalesce(count_if(b){w}, 0)»",
    # DuckDB breaks a tie in favour of the value that it meets first.
    "«mode({v}){w}¦list_mode(list_sort(list({v}){w}))»",
    "«percentile_cont(0.25) WITHIN GROUP (ORDER BY f DESC)¦quantile_cont(f, 0.75)»{w}",
    "«percentile_disc(0.25) WITHIN GROUP (ORDER BY {q})¦quantile_disc({q}, 0.25)»{w}",
    "«collect_set(k){w}¦coalesce(list_sort(list_distinct(list(k){w})), [])»",
    "«weighted_avg(f, n){w}¦sum(f * n){w} / nullif(sum(n + f * 0){w}, 0)»",
    "«count(DISTINCT k, b){w}¦count(DISTINCT k * 2 + b::int){w}»",
    "«boolxor_agg(b){w}¦sum(b::int){w} = 1»",
]
# These take no frame. {p} is a PARTITION BY.
SERIES = [
    "fill(f) OVER ({p} ORDER BY id)",
    "fill(f ORDER BY id * 7919 % 100003) OVER ({p} ORDER BY id)",
    "«ratio_to_report(x) OVER ({p})¦x / nullif(sum(x) OVER ({p}), 0)»",
    "«conditional_true_event(b)¦count(nullif(b, false))» OVER ({p} ORDER BY id)",
    "«ems(f, 2) OVER ({p} ORDER BY id)¦list_reduce(list(f) FILTER (f NOTNULL)"
    " OVER ({p} ORDER BY id), lambda total, v: total * exp(-0.5) + v)»",
]
# Inputs that come from other operators. `id` stays unique.
SOURCES = [
    "(SELECT * FROM t ORDER BY x, id LIMIT 9) AS t",
    "(SELECT * FROM t WHERE id % 2 = 0 UNION ALL SELECT * FROM t WHERE id % 2 = 1) AS t",
    "t JOIN (SELECT g AS h, count(*) AS size FROM t GROUP BY g) AS sizes ON g = h",
    "(SELECT * REPLACE (lag(x) OVER (ORDER BY id) AS x) FROM t) AS t",
]


def table(rng: random.Random, rows: int) -> pa.Table:
    """`id` is unique and `n` is small and never null. The others have ties, and may have nulls."""

    def column(values, kind):
        nulls = rng.choice([0, 0.2, 0.2, 0.7])
        cells = [None if rng.random() < nulls else rng.choice(values) for _ in range(rows)]
        return pa.array(cells, kind)

    def times(start, hours, count):
        return [start + dt.timedelta(hours=hours * step) for step in range(count)]

    start = dt.datetime(2024, 1, 25)
    before_clock_change = dt.datetime(2024, 3, 8, 12, tzinfo=dt.UTC)
    columns = {
        "id": pa.array(rng.choice([range(rows), rng.sample(range(rows), rows)]), pa.int64()),
        "n": pa.array([rng.randrange(4) for _ in range(rows)], pa.int32()),
        "g": column(range(3), pa.int16()),
        "k": column(range(-3, 6), pa.int32()),
        "x": column(range(-50, 50), pa.int64()),
        "u": column([0, 1, 2, 254, 255], pa.uint8()),
        "f": column([i / 4 for i in range(-12, 12)], pa.float64()),
        "r": column([i / 2 for i in range(-4, 6)], pa.float32()),
        "odd": column([float(v) for v in ("nan", "inf", "-inf", "-0", 0, 1)], pa.float64()),
        "dec": column([Decimal(i) / 20 for i in range(-20, 40)], pa.decimal128(8, 2)),
        "s": column(["", "a", "B", "b", "é", "a long text 1", "a long text 2"], pa.string()),
        "cat": column(["west", "east", "north"], pa.string()).dictionary_encode(),
        "bytes": column([b"", b"\0", b"\0\0", b"\xff"], pa.binary()),
        "pair": column([[], [1], [1, 2], [2, 0]], pa.list_(pa.int32())),
        "d": column([time.date() for time in times(start, 24, 45)], pa.date32()),
        "ts": column(times(start, 1.5, 60), pa.timestamp("us")),
        "ns": column(times(start, 1, 9), pa.timestamp("ns")),
        "tz": column(times(before_clock_change, 11.5, 10), pa.timestamp("us", ZONE)),
        "tm": column([time.time() for time in times(start, 1.5, 16)], pa.time64("us")),
        "iv": column(
            [(0, 3, 0), (0, 40, 0), (1, 0, 0), (0, 0, 1000)], pa.month_day_nano_interval()
        ),
        "b": column([True, False], pa.bool_()),
    }
    whole = pa.table(columns)
    return pa.Table.from_batches(whole.to_batches(rng.choice([3, 16, 1000])), whole.schema)


@dataclass
class Window:
    partition: str
    order: str
    frame: str
    has_ties: bool

    def __str__(self):
        return f"{self.partition} {self.order} {self.frame}".strip()


def order_by(rng: random.Random, keys: list[str]) -> str:
    options = ["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"]
    return "ORDER BY " + ", ".join(key + rng.choice(options) for key in keys) if keys else ""


def frame(rng: random.Random, unit: str, offsets: list[str]) -> str:
    bounds = ["UNBOUNDED PRECEDING", "{} PRECEDING", "CURRENT ROW", "{} FOLLOWING"]
    bounds = [bound for bound in [*bounds, "UNBOUNDED FOLLOWING"] if offsets or "{}" not in bound]
    first = rng.randrange(len(bounds) - 1)
    ends = bounds[first], bounds[rng.randrange(max(first, 1), len(bounds))]
    start, end = (bound.format(rng.choice(offsets or [""])) for bound in ends)
    exclusion = rng.choice([""] * 6 + ["CURRENT ROW", "GROUP", "TIES", "NO OTHERS"])
    return f"{unit} BETWEEN {start} AND {end}" + (exclusion and f" EXCLUDE {exclusion}")


def window(rng: random.Random) -> Window:
    partition = ", ".join(rng.sample(PARTITIONS, rng.choice([0, 1, 1, 2])))
    keys = rng.sample(KEYS, rng.choice([0, 1, 1, 1, 2]))
    unit = rng.choice(["", "ROWS", "ROWS", "RANGE", "RANGE", "GROUPS"])
    if unit == "ROWS" or rng.random() < 0.2 or (unit == "GROUPS" and not keys):
        keys.append("id")
    offsets = ROW_OFFSETS
    if unit == "RANGE":
        offsets = RANGE_OFFSETS.get(keys[0], []) if len(keys) == 1 else []
    clauses = partition and f"PARTITION BY {partition}", order_by(rng, keys)
    return Window(*clauses, unit and frame(rng, unit, offsets), has_ties="id" not in keys)


def call(rng: random.Random, over: Window, name: str) -> str:
    """A call over the window, which the query knows as `name`."""
    families = [PEER_RANKS, POSITIONS, POSITIONS, ORDERED, *[AGGREGATES] * 6, SERIES]
    if "EXCLUDE" not in over.frame:  # DuckDB refuses it on ranks.
        families.append(FRAME_RANKS)
    if "EXCLUDE" not in over.frame and "CURRENT ROW" in over.frame:
        families.append(FRAME_TILES)
    if not over.has_ties:
        families += [ROW_RANKS, OFFSETS, OFFSETS]
    family = rng.choice(families)
    needs_order = over.has_ties or family in (FRAME_RANKS, FRAME_TILES) or rng.random() < 0.3
    filters = family in (ORDERED, AGGREGATES) and rng.random() < 0.3
    return rng.choice(family).format(
        v=rng.choice(VALUES),
        # DuckDB's windowed quantiles put 40 days before a month, unlike its ORDER BY.
        q=rng.choice([value for value in VALUES if value != "iv"]),
        n=rng.choice(NUMBERS),
        m=rng.choice(NUMBERS),
        o=order_by(rng, [rng.choice(KEYS), "id"]) * needs_order,
        i=rng.choice(["", " IGNORE NULLS"]),
        w=f" FILTER (WHERE {rng.choice(CONDITIONS)})" * filters + f" OVER {name}",
        p=over.partition,
    )


def query(rng: random.Random) -> tuple[str, str]:
    """Up to four calls on up to three windows, as Transom and as DuckDB are to get them."""
    named, other = window(rng), window(rng)
    calls = [call(rng, named, "w") for _ in range(rng.choice([1, 1, 2]))]
    if rng.random() < 0.3:
        calls.append(call(rng, other, f"({other})"))
    definitions = f"w AS ({named})"
    if rng.random() < 0.2:
        rest = f"{named.order} {named.frame}"
        definitions = f"base AS ({named.partition}), w AS («base¦{named.partition}» {rest})"
        calls.append(f"count(x) OVER (base {other.order})")
    columns = ", ".join(f"{text} AS c{index}" for index, text in enumerate(calls))
    source = rng.choice(["t"] * 12 + [f"t WHERE {rng.choice(CONDITIONS)}", *SOURCES])
    text = f"SELECT id, g, {columns} FROM {source} WINDOW {definitions}"
    if rng.random() < 0.15:
        rank = rng.choice(["rank()", "dense_rank()", *["row_number()"] * (not named.has_ties)])
        text += f" QUALIFY {rank} OVER w {rng.choice(['<=', '<', '=', '>'])} {rng.randrange(4)}"
    elif rng.random() < 0.05:
        text += " QUALIFY c0 IS NOT NULL"
    if rng.random() < 0.1:
        text = f"SELECT * FROM ({text}) AS q WHERE {rng.choice(['g = 1', 'g IS NULL', 'id > 3'])}"
    text += " ORDER BY id" + rng.choice([""] * 9 + [" LIMIT 4 OFFSET 1"])
    return spelled(text, r"\1"), spelled(text, r"\2")


def spelled(text, side):
    while "«" in text:
        text = re.sub("«([^«¦]*)¦([^«»]*)»", side, text)
    return text
