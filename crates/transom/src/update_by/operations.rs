//! The operations. Each takes pairs of columns: `"Out = In"` writes Out, `"In"` replaces In, and no
//! pair at all replaces every column that suits and is not a key.

use super::{Decay, Span};

/// One operation of [`update_by`](crate::Table::update_by).
#[derive(Clone, Debug)]
pub struct Operation {
    pub(super) action: Action,
    pub(super) pairs: Vec<String>,
}

/// With no span, an aggregate is cumulative.
#[derive(Clone, Debug)]
pub(super) enum Action {
    Aggregate(Aggregate, Option<Span>),
    WeightedAverage(String, Span),
    CountWhere { output: String, filters: Vec<String>, span: Option<Span> },
    Formula { formula: String, parameter: Option<String>, span: Span },
    Delta(DeltaControl),
    Exponential(Exponential, Decay, Control),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    Min,
    Max,
    Sum,
    Avg,
    Count,
    Std,
    Prod,
    Group,
    /// The last value that is not null.
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exponential {
    Ema,
    Ems,
    Emmin,
    Emmax,
    Emstd,
}

/// What [`delta`] gives where the row before has no value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeltaControl {
    #[default]
    NullDominates,
    ValueDominates,
    ZeroDominates,
}

/// What an exponential operation does with a null, and with NaN.
#[derive(Clone, Copy, Debug, Default)]
pub struct Control {
    pub on_null: BadData,
    pub on_nan: BadData,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BadData {
    /// Repeat the last result.
    #[default]
    Skip,
    /// Start afresh.
    Reset,
    /// Fail.
    Throw,
    /// Give NaN from there on. For a null it is `Skip`.
    Poison,
}

fn strings(items: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

impl Operation {
    fn new(action: Action, pairs: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { action, pairs: strings(pairs) }
    }

    /// Rolling, or with no span cumulative.
    pub fn aggregate(
        aggregate: Aggregate,
        span: Option<Span>,
        pairs: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        Self::new(Action::Aggregate(aggregate, span), pairs)
    }

    pub fn exponential(
        kind: Exponential,
        decay: Decay,
        pairs: impl IntoIterator<Item: Into<String>>,
        control: Control,
    ) -> Self {
        Self::new(Action::Exponential(kind, decay, control), pairs)
    }

    /// The column that it reads times from.
    pub(super) fn clock(&self) -> Option<&String> {
        match &self.action {
            Action::Aggregate(_, span) | Action::CountWhere { span, .. } => {
                span.as_ref()?.clock.as_ref()
            }
            Action::WeightedAverage(_, span) | Action::Formula { span, .. } => span.clock.as_ref(),
            Action::Exponential(_, Decay::Time(clock, _), _) => Some(clock),
            Action::Exponential(..) | Action::Delta(_) => None,
        }
    }
}

macro_rules! rolling {
    ($($name:ident $aggregate:ident $gives:literal)+) => {
        $(#[doc = concat!($gives, " in each row's span.")]
        pub fn $name(span: Span, pairs: impl IntoIterator<Item: Into<String>>) -> Operation {
            Operation::aggregate(Aggregate::$aggregate, Some(span), pairs)
        })+
    };
}

macro_rules! cumulative {
    ($($name:ident $aggregate:ident $gives:literal)+) => {
        $(#[doc = concat!($gives, " so far.")]
        pub fn $name(pairs: impl IntoIterator<Item: Into<String>>) -> Operation {
            Operation::aggregate(Aggregate::$aggregate, None, pairs)
        })+
    };
}

macro_rules! exponential {
    ($($name:ident $kind:ident $gives:literal)+) => {
        $(#[doc = concat!("The exponentially weighted ", $gives, ".")]
        pub fn $name(decay: Decay, pairs: impl IntoIterator<Item: Into<String>>, control: Control) -> Operation {
            Operation::exponential(Exponential::$kind, decay, pairs, control)
        })+
    };
}

rolling! {
    rolling_min Min "The least value"
    rolling_max Max "The greatest value"
    rolling_sum Sum "The sum"
    rolling_avg Avg "The mean"
    rolling_count Count "The number of values"
    rolling_std Std "The sample standard deviation"
    rolling_prod Prod "The product, as a double,"
    rolling_group Group "A list of the values"
}

cumulative! {
    cum_min Min "The least value"
    cum_max Max "The greatest value"
    cum_sum Sum "The sum"
    cum_prod Prod "The product"
    forward_fill Last "The last value that is not null"
}

exponential! {
    ema Ema "mean"
    ems Ems "sum"
    emmin Emmin "minimum"
    emmax Emmax "maximum"
    emstd Emstd "standard deviation"
}

/// The mean in each row's span, weighted by the column `weights`.
pub fn rolling_wavg(
    span: Span,
    weights: impl Into<String>,
    pairs: impl IntoIterator<Item: Into<String>>,
) -> Operation {
    Operation::new(Action::WeightedAverage(weights.into(), span), pairs)
}

/// Writes to `output` how many rows of the span pass all the filters.
pub fn rolling_count_where(
    span: Span,
    output: impl Into<String>,
    filters: impl IntoIterator<Item: Into<String>>,
) -> Operation {
    let action =
        Action::CountWhere { output: output.into(), filters: strings(filters), span: Some(span) };
    Operation { action, pairs: Vec::new() }
}

/// Writes to `output` how many rows so far pass all the filters.
pub fn cum_count_where(
    output: impl Into<String>,
    filters: impl IntoIterator<Item: Into<String>>,
) -> Operation {
    let action =
        Action::CountWhere { output: output.into(), filters: strings(filters), span: None };
    Operation { action, pairs: Vec::new() }
}

/// A formula such as `"Out = sum(A * B) / count(A)"`, whose aggregates see the span's rows.
pub fn rolling_formula(span: Span, formula: impl Into<String>) -> Operation {
    Operation {
        action: Action::Formula { formula: formula.into(), parameter: None, span },
        pairs: Vec::new(),
    }
}

/// A formula such as `"max(x) - min(x)"`, for each of the columns in place of `parameter`.
pub fn rolling_formula_for_each(
    span: Span,
    formula: impl Into<String>,
    parameter: impl Into<String>,
    pairs: impl IntoIterator<Item: Into<String>>,
) -> Operation {
    Operation::new(
        Action::Formula { formula: formula.into(), parameter: Some(parameter.into()), span },
        pairs,
    )
}

/// The value less that of the row before. Timestamps give nanoseconds.
pub fn delta(pairs: impl IntoIterator<Item: Into<String>>, control: DeltaControl) -> Operation {
    Operation::new(Action::Delta(control), pairs)
}
