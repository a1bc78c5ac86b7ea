"""Windows and queries that are built from expressions, in place of SQL text.

>>> by_cost = window().all_rows().partition_by(["category"]).sort_by([asc_nulls_last("cost")])
>>> ranked = costs.add_columns([by_cost.rank().alias("costRank")]).filter(col("costRank") <= 3)

Where a column is expected, text is a column's name. In an operator, or as a default, it is text.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Literal, NoReturn, TypeAlias

from transom._native import Error, Order, Over, Term

Value: TypeAlias = (
    "Expr | bool | int | float | str | Decimal | date | time | timedelta | list[Value] | None"
)
Operand: TypeAlias = "Expr | str"
Operands: TypeAlias = "Operand | Iterable[Operand]"
Orders: TypeAlias = "Order | Operand | Iterable[Order | Operand]"


def _nanoseconds(length: timedelta) -> int:
    return length // timedelta(microseconds=1) * 1000 + int(getattr(length, "nanoseconds", 0))


def _term(value: object) -> Term:
    match value:
        case Expr():
            return value.term
        case None | bool() | float() | str():
            return Term.constant(value)
        case timedelta():
            return Term.duration(_nanoseconds(value))
        case numbers.Integral():
            return Term.constant(int(value))
        case Decimal() if value.is_finite():
            return Term.sql(f"{value:f}")
        case datetime():
            kind = "timestamp" if value.tzinfo is None else "timestamptz"
            return Term.constant(value.isoformat()).cast(kind)
        case date() | time():
            kind = "date" if isinstance(value, date) else "time"
            return Term.constant(value.isoformat()).cast(kind)
        case list() | tuple():
            return Term.call("make_array", [_term(item) for item in value])
    raise Error(f"a {type(value).__name__} cannot be a constant")


def _operand(operand: object) -> Term:
    return Term.col(operand) if isinstance(operand, str) else _term(operand)


def _several(given: object) -> list[object]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _operands(given: object) -> list[Term]:
    return [_operand(operand) for operand in _several(given)]


def _orders(given: object) -> list[Order]:
    keys = _several(given)
    return [key if isinstance(key, Order) else _operand(key).order(False, False) for key in keys]


def _operator(name: str) -> Callable[[Expr, Value], Expr]:
    return lambda left, right: Expr(left.term.apply(name, [_term(right)]))


def _reflected(name: str) -> Callable[[Expr, Value], Expr]:
    return lambda right, left: Expr(_term(left).apply(name, [right.term]))


class Expr:
    """A value for each row. Combine conditions with `&`, `|` and `~`."""

    def __init__(self, term: Term) -> None:
        self.term = term

    __add__, __radd__ = _operator("+"), _reflected("+")
    __sub__, __rsub__ = _operator("-"), _reflected("-")
    __mul__, __rmul__ = _operator("*"), _reflected("*")
    __mod__, __rmod__ = _operator("%"), _reflected("%")
    __and__, __rand__ = _operator("&"), _reflected("&")
    __or__, __ror__ = _operator("|"), _reflected("|")
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")

    def __eq__(self, other: Value) -> Expr:  # type: ignore[override]
        return self.is_null() if other is None else _operator("==")(self, other)

    def __ne__(self, other: Value) -> Expr:  # type: ignore[override]
        return self.is_not_null() if other is None else _operator("!=")(self, other)

    def __truediv__(self, other: Value) -> Expr:
        # Unlike SQL's, Python's quotient of integers keeps its fraction.
        return _operator("/")(self * 1.0, other)

    def __rtruediv__(self, other: Value) -> Expr:
        return lit(other) / self

    def __pow__(self, other: Value) -> Expr:
        return call("power", self, other)

    def __abs__(self) -> Expr:
        return call("abs", self)

    def __neg__(self) -> Expr:
        return Expr(self.term.apply("neg", []))

    def __invert__(self) -> Expr:
        return Expr(self.term.apply("not", []))

    def __bool__(self) -> NoReturn:
        raise Error("an expression is neither true nor false; combine conditions with &, | and ~")

    def __repr__(self) -> str:
        return f"Expr({self.term})"

    def alias(self, name: str) -> Expr:
        """Names the column that the expression makes."""
        return Expr(self.term.alias(name))

    def cast(self, to: str) -> Expr:
        """To a type of SQL, such as "date" or "decimal(10, 2)"."""
        return Expr(self.term.cast(to))

    def is_null(self) -> Expr:
        return Expr(self.term.apply("is_null", []))

    def is_not_null(self) -> Expr:
        return ~self.is_null()

    def is_in(self, values: Iterable[Value]) -> Expr:
        return Expr(self.term.apply("is_in", [_term(value) for value in _several(values)]))

    def between(self, low: Value, high: Value) -> Expr:
        """Both ends are included."""
        return (self >= low) & (self <= high)

    def like(self, pattern: Value) -> Expr:
        return _operator("like")(self, pattern)

    def if_else(self, then: Value, otherwise: Value) -> Expr:
        """`then` where this condition is true, and else `otherwise`."""
        return call("if", self, then, otherwise)

    def sum(self) -> Expr:
        """Of a group, for `aggregate_by`, as are avg, min, max and count_non_null."""
        return call("sum", self)

    def avg(self) -> Expr:
        return call("avg", self)

    def min(self) -> Expr:
        return call("min", self)

    def max(self) -> Expr:
        return call("max", self)

    def count_non_null(self) -> Expr:
        return call("count", self)


def col(name: str) -> Expr:
    return Expr(Term.col(name))


def joined(name: str) -> Expr:
    """In a join, a column of the table that is being joined."""
    return Expr(Term.joined(name))


def lit(value: Value) -> Expr:
    return Expr(_term(value))


def sql(expression: str) -> Expr:
    """An expression in SQL. Write no user's text into it: give that to `lit`."""
    return Expr(Term.sql(expression))


def call(function: str, *arguments: Value) -> Expr:
    """Any scalar function of SQL, or an aggregate for `aggregate_by`."""
    return Expr(Term.call(function, [_term(argument) for argument in arguments]))


def count_all() -> Expr:
    """The number of rows in a group."""
    return sql("count(*)").alias("count")


def asc_nulls_last(key: Operand) -> Order:
    return _operand(key).order(False, False)


def asc_nulls_first(key: Operand) -> Order:
    return _operand(key).order(False, True)


def desc_nulls_last(key: Operand) -> Order:
    return _operand(key).order(True, False)


def desc_nulls_first(key: Operand) -> Order:
    return _operand(key).order(True, True)


@dataclass(frozen=True)
class Bound:
    """One end of a frame."""

    direction: int
    offset: Term | None


def unbounded() -> Bound:
    return Bound(1, None)


def preceding(offset: Value) -> Bound:
    return Bound(-1, _term(offset))


def current_row() -> Bound:
    return Bound(0, None)


def following(offset: Value) -> Bound:
    return Bound(1, _term(offset))


def _end(bound: Bound) -> tuple[int, Term | None]:
    if not isinstance(bound, Bound):
        raise Error("a frame's end is unbounded(), preceding(n), current_row() or following(n)")
    return bound.direction, bound.offset


def _of_nothing(function: str) -> Callable[[Window], Expr]:
    return lambda window: window.call(function)


def _of_value(function: str) -> Callable[[Window, Operand], Expr]:
    return lambda window, value: window.call(function, Expr(_operand(value)))


def _of_pair(function: str) -> Callable[[Window, Operand, Operand], Expr]:
    return lambda window, a, b: window.call(function, Expr(_operand(a)), Expr(_operand(b)))


class Window:
    """A frame, partitions and an order. Each method leaves it as it is, to be used again."""

    def __init__(self, over: Over) -> None:
        self._over = over

    def all_rows(self) -> Window:
        """Every row of the partition, whether or not it is sorted."""
        return Window(self._over.all_rows())

    def rows(self, start: Bound, end: Bound) -> Window:
        return Window(self._over.frame("rows", _end(start), _end(end), "both"))

    def range(
        self, start: Bound, end: Bound, closed: Literal["both", "left", "right", "neither"] = "both"
    ) -> Window:
        """Offsets are distances on the one sort key: numbers, or timedeltas."""
        return Window(self._over.frame("range", _end(start), _end(end), closed))

    def groups(self, start: Bound, end: Bound) -> Window:
        """Offsets count sets of rows that tie."""
        return Window(self._over.frame("groups", _end(start), _end(end), "both"))

    def partition_by(self, keys: Operands) -> Window:
        return Window(self._over.partition_by(_operands(keys)))

    def sort_by(self, keys: Orders) -> Window:
        return Window(self._over.sort_by(_orders(keys)))

    def filter(self, condition: Operand) -> Window:
        """An aggregate sees only the rows where it is true. Other functions refuse it."""
        return Window(self._over.filter(_operand(condition)))

    def distinct(self) -> Window:
        """An aggregate sees each value once."""
        return Window(self._over.distinct())

    def ignore_nulls(self) -> Window:
        """`lag`, `lead` and the value functions pass over nulls."""
        return Window(self._over.ignore_nulls())

    def min_count(self, count: int) -> Window:
        """An aggregate is null unless its frame has so many values that are not."""
        return Window(self._over.min_count(count))

    def call(self, function: str, *arguments: Value) -> Expr:
        """Any window function or aggregate of SQL over this window."""
        return Expr(self._over.call(function, [_term(argument) for argument in arguments]))

    row_number = _of_nothing("row_number")
    rank = _of_nothing("rank")
    dense_rank = _of_nothing("dense_rank")
    percent_rank = _of_nothing("percent_rank")
    cume_dist = _of_nothing("cume_dist")
    count_all = _of_nothing("count")
    first_value = _of_value("first_value")
    last_value = _of_value("last_value")
    sum = _of_value("sum")
    avg = _of_value("avg")
    min = _of_value("min")
    max = _of_value("max")
    count_non_null = _of_value("count")
    median = _of_value("median")
    stddev = _of_value("stddev_samp")
    variance = _of_value("var_samp")
    corr = _of_pair("corr")
    weighted_avg = _of_pair("weighted_avg")

    def ntile(self, buckets: Value) -> Expr:
        return self.call("ntile", Expr(_operand(buckets)))

    def lag(self, value: Operand, offset: Value = 1, default: Value = None) -> Expr:
        return self.call("lag", Expr(_operand(value)), Expr(_operand(offset)), default)

    def lead(self, value: Operand, offset: Value = 1, default: Value = None) -> Expr:
        return self.call("lead", Expr(_operand(value)), Expr(_operand(offset)), default)

    def nth_value(self, value: Operand, n: Value) -> Expr:
        return self.call("nth_value", Expr(_operand(value)), Expr(_operand(n)))

    def quantile_cont(self, value: Operand, fraction: Value) -> Expr:
        return self.call("quantile_cont", Expr(_operand(value)), fraction)

    def ema(self, value: Operand, decay: float | timedelta) -> Expr:
        return self.call("ema", Expr(_operand(value)), decay)


def window() -> Window:
    """A window over all rows."""
    return Window(Over())
