"""The window benchmark's queries, each as SQL and in the idioms of Polars and Bottleneck."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import bottleneck as bn
import polars as pl
from polars import col

Arrays = dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    sql: str
    polars: Callable[[pl.LazyFrame], pl.LazyFrame] | None = None
    bottleneck: Callable[[Arrays], Any] | None = None


def window(
    name: str,
    call: str,
    polars: pl.Expr | None = None,
    bottleneck: Callable[[Arrays], Any] | None = None,
) -> Case:
    select = None if polars is None else lambda frame: frame.select(polars)
    return Case(name, f"SELECT {call} AS w FROM t", select, bottleneck)


def last(rows: int, group: str = "") -> str:
    by = f"PARTITION BY {group} " if group else ""
    return f"OVER ({by}ORDER BY ts ROWS {rows - 1} PRECEDING)"


def mean_by(name: str, *keys: str) -> Case:
    call = f"avg(price) OVER (PARTITION BY {', '.join(keys)})"
    return window(f"mean by {name}", call, price.mean().over(*keys))


def rank_by(name: str, group: str, key: str) -> Case:
    call = f"rank() OVER (PARTITION BY {group} ORDER BY {key})"
    return window(f"rank {name}", call, col(key).rank("min").over(group))


def moving(function: str, rows: int, value: str = "price") -> Case:
    name = {"avg": "mean", "stddev": "std"}.get(function, function)
    options = {"ddof": 1} if name == "std" else {}
    return window(
        f"moving {name} of {rows:,} {value}",
        f"{function}({value}) {last(rows)}",
        getattr(col(value), f"rolling_{name}")(rows, min_samples=1),
        lambda arrays: getattr(bn, f"move_{name}")(
            arrays[value], min(rows, len(arrays[value])), min_count=1, **options
        ),
    )


price, units, position = col("price"), col("units"), pl.int_range(1, pl.len() + 1)
BY_TICKER = "OVER (PARTITION BY ticker ORDER BY ts)"
SO_FAR = "OVER (ORDER BY ts)"

CASES = [
    mean_by("6 regions", "region"),
    mean_by("short text", "ticker"),
    mean_by("text", "country"),
    mean_by("string view", "viewed"),
    mean_by("dictionary", "category"),
    mean_by("long text", "url"),
    mean_by("many texts", "email"),
    mean_by("date", "day"),
    mean_by("decimal", "cents"),
    mean_by("key with nulls", "branch"),
    mean_by("skewed key", "skewed"),
    mean_by("unique key", "visit"),
    mean_by("clustered key", "device"),
    mean_by("three keys", "region", "country", "day"),
    rank_by("by few values", "store", "region"),
    rank_by("by decimal", "ticker", "cents"),
    rank_by("by text", "region", "email"),
    rank_by("with skew", "skewed", "price"),
    rank_by("nearly sorted", "store", "nearly"),
    rank_by("reversed", "store", "reversed"),
    rank_by("sorted in groups", "device", "step"),
    rank_by("in many groups", "account", "shuffled"),
    window("rank sorted dates", "dense_rank() OVER (ORDER BY day)", col("day").rank("dense")),
    window("rank by three keys", "rank() OVER (PARTITION BY country ORDER BY day, quote DESC, ts)"),
    window("row number in time", f"row_number() {BY_TICKER}", position.over("ticker")),
    window("deciles", "ntile(10) OVER (PARTITION BY store ORDER BY shuffled)"),
    window("share of total", "price / sum(price) OVER (PARTITION BY store)",
           price / price.sum().over("store")),
    window("running sum", f"sum(price) {SO_FAR}", price.cum_sum()),
    window("running max", f"max(units) {SO_FAR}", units.cum_max()),
    window("running decimal sum", f"sum(cents) {BY_TICKER}", col("cents").cum_sum().over("ticker")),
    window("running product sum", f"sum(price * units) {BY_TICKER}",
           (price * units).cum_sum().over("ticker")),
    window("running sum, clustered", "sum(units) OVER (PARTITION BY device ORDER BY step)",
           units.cum_sum().over("device")),
    window("running sum, unsorted", "sum(units) OVER (PARTITION BY store ORDER BY shuffled)",
           units.cum_sum().over("store", order_by="shuffled")),
    window("sessions", "conditional_true_event(flag) OVER (PARTITION BY account ORDER BY ts)",
           col("flag").cum_sum().over("account")),
    window("forward fill", f"last_value(quote IGNORE NULLS) {SO_FAR}",
           col("quote").forward_fill(), lambda arrays: bn.push(arrays["quote"])),
    window("linear fill", f"fill(quote) {BY_TICKER}"),
    window("change", f"price - lag(price) {SO_FAR}", price.diff()),
    window("lag of 7, clustered", "lag(price, 7) OVER (PARTITION BY device ORDER BY step)",
           price.shift(7).over("device")),
    window("lag of text", f"lag(url) {BY_TICKER}", col("url").shift().over("ticker")),
    window("first value", f"first_value(price) {BY_TICKER}", price.first().over("ticker")),
    window("exponential mean", f"ema(price, 20) {SO_FAR}",
           price.ewm_mean(alpha=1 - math.exp(-1 / 20), adjust=False)),
    moving("sum", 2),
    moving("sum", 50, "small"),
    moving("sum", 50, "stock"),
    moving("avg", 100),
    moving("avg", 100_000),
    moving("avg", 1_000_000),
    moving("avg", 100, "quote"),
    moving("max", 100),
    moving("max", 100_000),
    moving("max", 100, "single"),
    moving("stddev", 100),
    moving("stddev", 100_000),
    moving("median", 5),
    moving("median", 100_001),
    window("moving mean, clustered",
           "avg(price) OVER (PARTITION BY device ORDER BY step ROWS 19 PRECEDING)",
           price.rolling_mean(20, min_samples=1).over("device")),
    window("moving mean, skewed", f"avg(price) {last(20, 'skewed')}",
           price.rolling_mean(20, min_samples=1).over("skewed")),
    window("moving sum by time",
           "sum(price) OVER (ORDER BY ts RANGE INTERVAL '5 seconds' PRECEDING)",
           price.rolling_sum_by("ts", "5s", closed="both")),
    window("moving quantile", f"quantile_cont(price, 0.95) {last(250, 'ticker')}",
           price.rolling_quantile(0.95, "linear", 250, min_samples=1).over("ticker")),
    window("moving rank", f"rank(ORDER BY price) {last(100)}",
           price.rolling_rank(100, "min", min_samples=1)),
    window("moving skewness", f"skewness(price) {last(100)}",
           price.rolling_skew(100, bias=False, min_samples=3)),
    window("moving correlation", f"corr(price, units) {last(100, 'ticker')}",
           pl.rolling_corr(price, units, window_size=100, min_samples=2).over("ticker")),
    window("moving mad", f"mad(price) {last(21, 'ticker')}"),
    window("moving mode", f"mode(units) {last(100, 'ticker')}"),
    window("moving arg_max", f"arg_max(ts, price) {last(100, 'ticker')}"),
    window("moving list", f"array_agg(units) {last(3, 'ticker')}"),
    window("moving text", f"string_agg(ticker, ',') {last(3, 'store')}"),
    window("groups without self", "sum(units) OVER (PARTITION BY store ORDER BY day"
           " GROUPS 6 PRECEDING EXCLUDE CURRENT ROW)"),
    window("bounds by row", "max(price) OVER (ORDER BY ts ROWS units PRECEDING)"),
    window("median of group", "median(price) OVER (PARTITION BY store)",
           price.median().over("store")),
    window("distinct in group", "count(DISTINCT store) OVER (PARTITION BY ticker)",
           col("store").n_unique().over("ticker")),
    Case(
        "top 5, QUALIFY",
        "SELECT price AS w FROM t QUALIFY rank() OVER (PARTITION BY url ORDER BY price DESC) <= 5",
        lambda frame: frame.filter(price.rank("min", descending=True).over("url") <= 5)
        .select(price),
    ),
    Case(
        "top 1, subquery",
        "SELECT price AS w FROM (SELECT price,"
        " row_number() OVER (PARTITION BY email ORDER BY ts DESC) AS n FROM t) WHERE n = 1",
        lambda frame: frame.filter(col("email").is_last_distinct()).select(price),
    ),
    Case(
        "four on one window",
        "SELECT avg(price) OVER w AS w, min(price) OVER w, max(price) OVER w, sum(units) OVER w"
        " FROM t WINDOW w AS (PARTITION BY ticker ORDER BY ts ROWS 29 PRECEDING)",
        lambda frame: frame.select(
            getattr(col(value), f"rolling_{name}")(30, min_samples=1).over("ticker").alias(name)
            for name, value in (("mean", "price"), ("min", "price"), ("max", "price"),
                                ("sum", "units"))
        ),
    ),
    Case(
        "1,000 columns",
        f"SELECT {', '.join(f'avg(c{i}) OVER w' for i in range(1000))}"
        " FROM t WINDOW w AS (PARTITION BY region ORDER BY ts ROWS 9 PRECEDING)",
        lambda frame: frame.select(col(r"^c\d+$").rolling_mean(10, min_samples=1).over("region")),
    ),
]  # fmt: skip
