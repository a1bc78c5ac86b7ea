"""The operations of `Table.update_by`, under Deephaven's names and keywords.

>>> trades.update_by([rolling_min_tick("Low = Price", rev_ticks=100), cum_sum("Qty")], by="Sym")

`cols` is one pair or a list: "Out = In" writes Out, "In" replaces In, and [] replaces every column
that suits and is not a key. A length of time is nanoseconds, ISO 8601 text or a timedelta.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from typing import TypeAlias

from transom._native import UpdateByOperation
from transom.builder import _nanoseconds

Names: TypeAlias = str | Sequence[str]
Time: TypeAlias = int | str | timedelta


class BadDataBehavior(Enum):
    """What an exponential operation does with a null or NaN."""

    SKIP = "SKIP"
    RESET = "RESET"
    THROW = "THROW"
    POISON = "POISON"


class DeltaControl(Enum):
    """What `delta` gives where the row before has no value: null, the value itself, or 0."""

    NULL_DOMINATES = "NULL_DOMINATES"
    VALUE_DOMINATES = "VALUE_DOMINATES"
    ZERO_DOMINATES = "ZERO_DOMINATES"


@dataclass(frozen=True)
class OperationControl:
    on_null: BadDataBehavior | str = BadDataBehavior.SKIP
    on_nan: BadDataBehavior | str = BadDataBehavior.SKIP


Control: TypeAlias = OperationControl | Mapping[str, BadDataBehavior | str] | None


def _name(choice: Enum | str) -> str:
    return choice.name if isinstance(choice, Enum) else choice


def _length(time: Time) -> int | str:
    return _nanoseconds(time) if isinstance(time, timedelta) else time


def _span(ts_col: str, rev_time: Time, fwd_time: Time) -> tuple[str, int | str, int | str]:
    return ts_col, _length(rev_time), _length(fwd_time)


@dataclass(frozen=True)
class _Aggregate:
    name: str

    def tick(self, cols: Names, rev_ticks: int, fwd_ticks: int = 0) -> UpdateByOperation:
        """Over the last `rev_ticks` rows, the current one included, and the next `fwd_ticks`."""
        return UpdateByOperation.aggregate(self.name, (rev_ticks, fwd_ticks), cols)

    def time(
        self, ts_col: str, cols: Names, rev_time: Time, fwd_time: Time = 0
    ) -> UpdateByOperation:
        """From `rev_time` before the row's time to `fwd_time` after it, both ends included."""
        return UpdateByOperation.aggregate(self.name, _span(ts_col, rev_time, fwd_time), cols)

    def so_far(self, cols: Names) -> UpdateByOperation:
        """Over the group's rows up to the current one."""
        return UpdateByOperation.aggregate(self.name, None, cols)


@dataclass(frozen=True)
class _Exponential:
    name: str

    def tick(
        self, decay_ticks: float, cols: Names, op_control: Control = None
    ) -> UpdateByOperation:
        """Weights fall by a factor of e over `decay_ticks` rows."""
        return self._operation(decay_ticks, cols, op_control)

    def time(
        self, ts_col: str, decay_time: Time, cols: Names, op_control: Control = None
    ) -> UpdateByOperation:
        """Weights fall by a factor of e over `decay_time`."""
        return self._operation((ts_col, _length(decay_time)), cols, op_control)

    def _operation(
        self, decay: float | tuple[str, int | str], cols: Names, control: Control
    ) -> UpdateByOperation:
        if not isinstance(control, OperationControl):
            control = OperationControl(**(control or {}))
        on_null, on_nan = _name(control.on_null), _name(control.on_nan)
        return UpdateByOperation.exponential(self.name, decay, cols, on_null, on_nan)


rolling_min_tick, rolling_min_time = _Aggregate("min").tick, _Aggregate("min").time
rolling_max_tick, rolling_max_time = _Aggregate("max").tick, _Aggregate("max").time
rolling_sum_tick, rolling_sum_time = _Aggregate("sum").tick, _Aggregate("sum").time
rolling_avg_tick, rolling_avg_time = _Aggregate("avg").tick, _Aggregate("avg").time
rolling_count_tick, rolling_count_time = _Aggregate("count").tick, _Aggregate("count").time
rolling_std_tick, rolling_std_time = _Aggregate("std").tick, _Aggregate("std").time
rolling_prod_tick, rolling_prod_time = _Aggregate("prod").tick, _Aggregate("prod").time
rolling_group_tick, rolling_group_time = _Aggregate("group").tick, _Aggregate("group").time

cum_min = _Aggregate("min").so_far
cum_max = _Aggregate("max").so_far
cum_sum = _Aggregate("sum").so_far
cum_prod = _Aggregate("prod").so_far
forward_fill = _Aggregate("last").so_far

ema_tick, ema_time = _Exponential("ema").tick, _Exponential("ema").time
ems_tick, ems_time = _Exponential("ems").tick, _Exponential("ems").time
emmin_tick, emmin_time = _Exponential("emmin").tick, _Exponential("emmin").time
emmax_tick, emmax_time = _Exponential("emmax").tick, _Exponential("emmax").time
emstd_tick, emstd_time = _Exponential("emstd").tick, _Exponential("emstd").time


def rolling_wavg_tick(
    wcol: str, cols: Names, rev_ticks: int, fwd_ticks: int = 0
) -> UpdateByOperation:
    """The mean, weighted by the column `wcol`."""
    return UpdateByOperation.weighted_average((rev_ticks, fwd_ticks), wcol, cols)


def rolling_wavg_time(
    ts_col: str, wcol: str, cols: Names, rev_time: Time, fwd_time: Time = 0
) -> UpdateByOperation:
    return UpdateByOperation.weighted_average(_span(ts_col, rev_time, fwd_time), wcol, cols)


def rolling_count_where_tick(
    col: str, filters: Names, rev_ticks: int, fwd_ticks: int = 0
) -> UpdateByOperation:
    """Writes to `col` how many rows pass all the filters, such as "Qty > 5 && !isNull(Px)"."""
    return UpdateByOperation.count_where((rev_ticks, fwd_ticks), col, filters)


def rolling_count_where_time(
    ts_col: str, col: str, filters: Names, rev_time: Time, fwd_time: Time = 0
) -> UpdateByOperation:
    return UpdateByOperation.count_where(_span(ts_col, rev_time, fwd_time), col, filters)


def cum_count_where(col: str, filters: Names) -> UpdateByOperation:
    return UpdateByOperation.count_where(None, col, filters)


def rolling_formula_tick(
    formula: str,
    formula_param: str | None = None,
    cols: Names | None = None,
    rev_ticks: int = 0,
    fwd_ticks: int = 0,
) -> UpdateByOperation:
    """A formula such as "Out = sum(A * B)"; or one of `formula_param`, for each of `cols`."""
    return UpdateByOperation.formula((rev_ticks, fwd_ticks), formula, formula_param, cols)


def rolling_formula_time(
    ts_col: str,
    formula: str,
    formula_param: str | None = None,
    cols: Names | None = None,
    rev_time: Time = 0,
    fwd_time: Time = 0,
) -> UpdateByOperation:
    span = _span(ts_col, rev_time, fwd_time)
    return UpdateByOperation.formula(span, formula, formula_param, cols)


def delta(
    cols: Names, delta_control: DeltaControl | str = DeltaControl.NULL_DOMINATES
) -> UpdateByOperation:
    """The value less that of the row before. Timestamps give nanoseconds."""
    return UpdateByOperation.delta(cols, _name(delta_control))
