"""The comparison of two engines' rows."""

import math
from datetime import timedelta
from decimal import Decimal

import pyarrow as pa


def rows_of(table):
    table = pa.table(table)
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def same(got, want):
    """Whether two values, or lists of them, are equal. Inexact numbers must agree to 12 digits."""
    if isinstance(got, pa.MonthDayNano):
        # As psycopg reads an interval.
        years, months = divmod(abs(got.months), 12)
        days = (365 * years + 30 * months) * (-1 if got.months < 0 else 1) + got.days
        got = timedelta(days=days, microseconds=got.nanoseconds // 1000)
    if isinstance(want, list | tuple):
        alike = isinstance(got, list | tuple) and len(got) == len(want)
        return alike and all(same(*pair) for pair in zip(got, want, strict=True))
    numbers = all(type(value) in (int, float, Decimal) for value in (got, want))
    if numbers and float in (type(got), type(want)):
        both_nan = math.isnan(got) and math.isnan(want)
        return both_nan or math.isclose(got, want, rel_tol=1e-12, abs_tol=1e-15)
    return got == want and (numbers or isinstance(got, bool) == isinstance(want, bool))
