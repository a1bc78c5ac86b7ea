//! A window, and the functions that can be called over it.

use transom_core::{Function, Kind};

use super::expr::list;
use super::{Expr, Operand, Order, lit};
use crate::sql_text::clause;

/// A frame, partitions and an order. Each method leaves it as it is, so that it can be used again,
/// and a setting that is given twice has the later value.
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// `None` is all rows, even of a sorted partition.
    frame: Option<(&'static str, Bound, Bound)>,
    closed: Closed,
    partition_by: Vec<Expr>,
    sort_by: Vec<Expr>,
    filter: Option<Expr>,
    distinct: bool,
    ignore_nulls: bool,
    min_count: u64,
}

/// One end of a frame.
#[derive(Clone, Debug)]
pub enum Bound {
    Unbounded,
    Preceding(Expr),
    CurrentRow,
    Following(Expr),
}

/// Which ends of a [`range`](Window::range) include the rows that lie exactly on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Closed {
    #[default]
    Both,
    Left,
    Right,
    Neither,
}

/// A window over all rows.
pub fn window() -> Window {
    Window::default()
}

pub fn unbounded() -> Bound {
    Bound::Unbounded
}

pub fn preceding(offset: impl Into<Expr>) -> Bound {
    Bound::Preceding(offset.into())
}

pub fn current_row() -> Bound {
    Bound::CurrentRow
}

pub fn following(offset: impl Into<Expr>) -> Bound {
    Bound::Following(offset.into())
}

impl Bound {
    fn offset(&self) -> Option<&Expr> {
        match self {
            Self::Preceding(offset) | Self::Following(offset) => Some(offset),
            Self::Unbounded | Self::CurrentRow => None,
        }
    }

    fn sql(&self, outwards: &str, is_open: bool) -> String {
        let exclusive = if is_open { "exclusive" } else { "" };
        match self {
            Self::Unbounded => format!("UNBOUNDED {outwards}"),
            Self::Preceding(offset) => format!("{exclusive}({offset}) PRECEDING"),
            Self::CurrentRow => "CURRENT ROW".to_owned(),
            Self::Following(offset) => format!("{exclusive}({offset}) FOLLOWING"),
        }
    }
}

macro_rules! functions {
    ($($method:ident $function:literal ($($operand:ident),*; $($constant:ident),*))+) => {
        $(#[doc = concat!("SQL's `", $function, "` over this window.")]
        pub fn $method(&self, $($operand: impl Operand,)* $($constant: impl Into<Expr>),*) -> Expr {
            self.call($function, Vec::<Expr>::from([$($operand.into_expr(),)* $($constant.into()),*]))
        })+
    };
}

impl Window {
    /// Every row of the partition, whether or not it is sorted.
    pub fn all_rows(&self) -> Self {
        Self { frame: None, ..self.clone() }
    }

    pub fn rows(&self, start: Bound, end: Bound) -> Self {
        Self { frame: Some(("ROWS", start, end)), ..self.clone() }
    }

    /// Offsets are distances on the one sort key: numbers, or durations.
    pub fn range(&self, start: Bound, end: Bound) -> Self {
        Self { frame: Some(("RANGE", start, end)), ..self.clone() }
    }

    /// Offsets count sets of rows that tie.
    pub fn groups(&self, start: Bound, end: Bound) -> Self {
        Self { frame: Some(("GROUPS", start, end)), ..self.clone() }
    }

    pub fn closed(&self, closed: Closed) -> Self {
        Self { closed, ..self.clone() }
    }

    pub fn partition_by(&self, keys: impl IntoIterator<Item: Operand>) -> Self {
        Self { partition_by: keys.into_iter().map(Operand::into_expr).collect(), ..self.clone() }
    }

    pub fn sort_by(&self, keys: impl IntoIterator<Item = Order>) -> Self {
        Self { sort_by: keys.into_iter().map(|key| key.0).collect(), ..self.clone() }
    }

    /// An aggregate sees only the rows where the condition is true. Other functions refuse it.
    pub fn filter(&self, condition: impl Operand) -> Self {
        Self { filter: Some(condition.into_expr()), ..self.clone() }
    }

    /// An aggregate sees each value once.
    pub fn distinct(&self) -> Self {
        Self { distinct: true, ..self.clone() }
    }

    /// `lag`, `lead` and the value functions pass over nulls.
    pub fn ignore_nulls(&self) -> Self {
        Self { ignore_nulls: true, ..self.clone() }
    }

    /// An aggregate is null unless its frame has so many values that are not.
    pub fn min_count(&self, min_count: u64) -> Self {
        Self { min_count, ..self.clone() }
    }

    functions! {
        row_number "row_number" (;)
        rank "rank" (;)
        dense_rank "dense_rank" (;)
        percent_rank "percent_rank" (;)
        cume_dist "cume_dist" (;)
        ntile "ntile" (; buckets)
        lag "lag" (value; offset, default)
        lead "lead" (value; offset, default)
        first_value "first_value" (value;)
        last_value "last_value" (value;)
        nth_value "nth_value" (value; n)
        sum "sum" (value;)
        avg "avg" (value;)
        min "min" (value;)
        max "max" (value;)
        count_non_null "count" (value;)
        count_all "count" (;)
        median "median" (value;)
        quantile_cont "quantile_cont" (value; fraction)
        stddev "stddev_samp" (value;)
        variance "var_samp" (value;)
        corr "corr" (y, x;)
        weighted_avg "weighted_avg" (value, weight;)
        ema "ema" (value; decay)
    }

    /// Any window function or aggregate of SQL over this window.
    pub fn call(&self, function: &str, arguments: impl IntoIterator<Item: Into<Expr>>) -> Expr {
        let arguments: Vec<Expr> = arguments.into_iter().map(Into::into).collect();
        let kind = Function::named(function).map_or(Kind::Aggregate, |function| function.kind);
        let mut call = self.over(function, kind, &arguments).if_word(function, "a function");
        let for_aggregates = [
            ("filter", self.filter.is_some()),
            ("distinct", self.distinct),
            ("min_count", self.min_count > 0),
        ];
        for (setting, is_set) in for_aggregates {
            call = call.refused_if(is_set && kind != Kind::Aggregate, || {
                format!("{setting} applies only to aggregates, and {function} is not one")
            });
        }
        let is_range = matches!(self.frame, Some(("RANGE", ..)));
        call = call.refused_if(self.closed != Closed::Both && !is_range, || {
            "only a range can have an open end".to_owned()
        });
        if self.min_count == 0 {
            return call;
        }
        let count = self.over("count", kind, &arguments[..arguments.len().min(1)]);
        count.ge(self.min_count).if_else(call, lit(None::<Expr>))
    }

    fn over(&self, function: &str, kind: Kind, arguments: &[Expr]) -> Expr {
        let sql = |exprs: &[Expr]| exprs.iter().map(Expr::to_string).collect::<Vec<_>>();
        let call = [
            format!("{function}({}", if self.distinct { "DISTINCT " } else { "" }),
            if arguments.is_empty() && kind == Kind::Aggregate {
                "*".into()
            } else {
                list(arguments)
            },
            self.filter
                .as_ref()
                .map_or(")".into(), |condition| format!(") FILTER (WHERE {condition})")),
            if self.ignore_nulls { "IGNORE NULLS OVER (" } else { "OVER (" }.into(),
            clause("PARTITION BY", sql(&self.partition_by)),
            clause("ORDER BY", sql(&self.sort_by)),
            self.frame_sql(kind) + ")",
        ];
        let offsets = self.frame.iter().flat_map(|(_, start, end)| [start.offset(), end.offset()]);
        let parts =
            arguments.iter().chain(&self.partition_by).chain(&self.sort_by).chain(&self.filter);
        Expr::of(call.join(" "), parts.chain(offsets.flatten()))
    }

    fn frame_sql(&self, kind: Kind) -> String {
        let (unit, start, end) = match (&self.frame, kind) {
            (_, Kind::Ranking | Kind::Offset) | (None, Kind::Series) => return String::new(),
            (None, _) => &("ROWS", Bound::Unbounded, Bound::Unbounded),
            (Some(frame), _) => frame,
        };
        let opens = [Closed::Right, Closed::Left]
            .map(|other| [other, Closed::Neither].contains(&self.closed));
        // An open end at the current row leaves out that row and those that tie with it.
        let at_peers =
            [start, end].iter().zip(opens).any(|(it, is)| is && matches!(it, Bound::CurrentRow));
        let (start, end) = (start.sql("PRECEDING", opens[0]), end.sql("FOLLOWING", opens[1]));
        format!("{unit} BETWEEN {start} AND {end}{}", if at_peers { " EXCLUDE GROUP" } else { "" })
    }
}
