//! The operations of `update_by`. `python/transom/updateby.py` gives them Deephaven's names.

use pyo3::prelude::*;
use transom::update_by::{
    self, Aggregate, BadData, Control, Decay, DeltaControl, Exponential, Length, Span,
};

use crate::error::error;
use crate::operators::{Several, list};

/// One operation of `Table.update_by`.
#[pyclass(module = "transom._native", frozen, from_py_object)]
#[derive(Clone)]
pub struct UpdateByOperation(pub update_by::Operation);

#[derive(FromPyObject)]
enum Time {
    Nanos(i64),
    Text(String),
}

impl From<Time> for Length {
    fn from(time: Time) -> Self {
        match time {
            Time::Nanos(nanos) => nanos.into(),
            Time::Text(text) => Self::Text(text),
        }
    }
}

#[derive(FromPyObject)]
enum Extent {
    Ticks(i64, i64),
    Time(String, Time, Time),
}

impl From<Extent> for Span {
    fn from(extent: Extent) -> Self {
        match extent {
            Extent::Ticks(reverse, forward) => Self::ticks(reverse, forward),
            Extent::Time(clock, reverse, forward) => Self::time(clock, reverse, forward),
        }
    }
}

#[derive(FromPyObject)]
enum Fading {
    Ticks(f64),
    Time(String, Time),
}

type Names = Several<String>;

/// The choice whose name is this, whatever the letter case and underscores.
fn chosen<T: std::fmt::Debug, const N: usize>(name: &str, choices: [T; N]) -> PyResult<T> {
    let (plain, all) = (name.replace('_', ""), format!("{choices:?}"));
    let found =
        choices.into_iter().find(|choice| format!("{choice:?}").eq_ignore_ascii_case(&plain));
    found.ok_or_else(|| error(format!("{name:?} is not one of {all}")))
}

#[pymethods]
impl UpdateByOperation {
    #[staticmethod]
    fn aggregate(name: &str, span: Option<Extent>, pairs: Names) -> PyResult<Self> {
        use Aggregate::*;
        let aggregate = chosen(name, [Min, Max, Sum, Avg, Count, Std, Prod, Group, Last])?;
        Ok(Self(update_by::Operation::aggregate(aggregate, span.map(Into::into), list(pairs))))
    }

    #[staticmethod]
    fn weighted_average(span: Extent, weights: String, pairs: Names) -> Self {
        Self(update_by::rolling_wavg(span.into(), weights, list(pairs)))
    }

    #[staticmethod]
    fn count_where(span: Option<Extent>, output: String, filters: Names) -> Self {
        Self(match span {
            Some(span) => update_by::rolling_count_where(span.into(), output, list(filters)),
            None => update_by::cum_count_where(output, list(filters)),
        })
    }

    #[staticmethod]
    fn formula(
        span: Extent,
        formula: String,
        parameter: Option<String>,
        pairs: Option<Names>,
    ) -> PyResult<Self> {
        let (span, pairs) = (span.into(), pairs.map(list).unwrap_or_default());
        Ok(Self(match parameter {
            Some(parameter) => update_by::rolling_formula_for_each(span, formula, parameter, pairs),
            None if pairs.is_empty() => update_by::rolling_formula(span, formula),
            None => return Err(error("a formula takes cols only with formula_param")),
        }))
    }

    #[staticmethod]
    fn delta(pairs: Names, control: &str) -> PyResult<Self> {
        use DeltaControl::*;
        let control = chosen(control, [NullDominates, ValueDominates, ZeroDominates])?;
        Ok(Self(update_by::delta(list(pairs), control)))
    }

    #[staticmethod]
    fn exponential(
        name: &str,
        decay: Fading,
        pairs: Names,
        on_null: &str,
        on_nan: &str,
    ) -> PyResult<Self> {
        use {BadData::*, Exponential::*};
        let behaviour = |name| chosen(name, [Skip, Reset, Throw, Poison]);
        let control = Control { on_null: behaviour(on_null)?, on_nan: behaviour(on_nan)? };
        let decay = match decay {
            Fading::Ticks(rows) => Decay::Ticks(rows),
            Fading::Time(clock, length) => Decay::time(clock, length),
        };
        let kind = chosen(name, [Ema, Ems, Emmin, Emmax, Emstd])?;
        Ok(Self(update_by::Operation::exponential(kind, decay, list(pairs), control)))
    }
}
