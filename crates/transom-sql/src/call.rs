//! A window call with all its clauses.

use std::convert::identity;
use std::fmt::{self, Display, Formatter};

use datafusion::error::Result;
use datafusion::logical_expr::{Expr, SortExpr};
use serde::{Deserialize, Serialize};
use transom_core::{Exclusion, FrameUnit};

use crate::WindowFunction;

/// `function(DISTINCT arguments ORDER BY ..) FILTER (WHERE ..) OVER (PARTITION BY .. ORDER BY ..
/// frame)`, where `E` is the type of an operand.
///
/// ```no_run
/// # use datafusion::prelude::{col, lit};
/// # use transom_sql::{Bound, Frame, FrameUnit, WindowCall};
/// let weekly = WindowCall::named("avg", vec![col("price")])?
///     .partition_by([col("symbol")])
///     .order_by([col("day").sort(true, false)])
///     .frame(Frame::new(FrameUnit::Rows, Bound::Preceding(lit(6)), Bound::CurrentRow))
///     .into_expr();
/// # Ok::<(), datafusion::error::DataFusionError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WindowCall<F = WindowFunction, E = Expr> {
    pub function: F,
    /// `count(*)` has none.
    pub arguments: Vec<E>,
    pub distinct: bool,
    /// The ORDER BY inside the call's parentheses.
    pub own_order: Vec<OrderKey<E>>,
    pub filter: Option<E>,
    pub ignore_nulls: bool,
    pub from_last: bool,
    pub partition_by: Vec<E>,
    pub order_by: Vec<OrderKey<E>>,
    pub frame: Frame<E>,
}

/// One key of an ORDER BY.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OrderKey<E = Expr> {
    pub expr: E,
    pub descending: bool,
    pub nulls_first: bool,
}

/// The rows of its partition that a row sees. The default is SQL's.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame<E = Expr> {
    #[serde(with = "SerialUnit")]
    pub unit: FrameUnit,
    pub start: Bound<E>,
    pub end: Bound<E>,
    #[serde(with = "SerialExclusion")]
    pub exclusion: Exclusion,
    /// Whether a RANGE offset at the start, and at the end, is `exclusive(..)`.
    pub open: [bool; 2],
}

/// One end of a frame. An offset that is a text literal is read as a number or an interval.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Bound<E = Expr> {
    /// UNBOUNDED PRECEDING as a start, UNBOUNDED FOLLOWING as an end.
    Unbounded,
    Preceding(E),
    CurrentRow,
    Following(E),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FrameUnit")]
enum SerialUnit {
    Rows,
    Range,
    Groups,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Exclusion")]
enum SerialExclusion {
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}

/// How SQL spells each exclusion.
pub(crate) const EXCLUSIONS: [(Exclusion, &str); 4] = [
    (Exclusion::NoOthers, "EXCLUDE NO OTHERS"),
    (Exclusion::CurrentRow, "EXCLUDE CURRENT ROW"),
    (Exclusion::Group, "EXCLUDE GROUP"),
    (Exclusion::Ties, "EXCLUDE TIES"),
];

impl WindowCall {
    /// A call of the built-in function with this name or alias.
    pub fn named(name: &str, arguments: Vec<Expr>) -> Result<Self> {
        Ok(Self::new(WindowFunction::named(name)?, arguments))
    }

    /// Sets the window's PARTITION BY.
    pub fn partition_by(self, keys: impl IntoIterator<Item = Expr>) -> Self {
        Self { partition_by: keys.into_iter().collect(), ..self }
    }

    /// Sets the window's ORDER BY.
    pub fn order_by(self, keys: impl IntoIterator<Item = SortExpr>) -> Self {
        Self { order_by: keys.into_iter().map(OrderKey::from).collect(), ..self }
    }

    /// Sets the frame.
    pub fn frame(self, frame: Frame) -> Self {
        Self { frame, ..self }
    }

    /// Sets FILTER.
    pub fn filter(self, condition: Expr) -> Self {
        Self { filter: Some(condition), ..self }
    }

    /// Sets IGNORE NULLS.
    pub fn ignore_nulls(self) -> Self {
        Self { ignore_nulls: true, ..self }
    }
}

impl<F, E> WindowCall<F, E> {
    /// A call over the whole input, with no other clause.
    pub fn new(function: F, arguments: Vec<E>) -> Self {
        Self {
            function,
            arguments,
            distinct: false,
            own_order: Vec::new(),
            filter: None,
            ignore_nulls: false,
            from_last: false,
            partition_by: Vec::new(),
            order_by: Vec::new(),
            frame: Frame::default(),
        }
    }

    /// The same clauses around another function and other operands. The arguments are mapped first.
    pub fn map<G, T>(
        self,
        function: impl FnOnce(F) -> G,
        mut operand: impl FnMut(E) -> T,
    ) -> WindowCall<G, T> {
        WindowCall {
            function: function(self.function),
            arguments: self.arguments.into_iter().map(&mut operand).collect(),
            distinct: self.distinct,
            own_order: self.own_order.into_iter().map(|key| key.map(&mut operand)).collect(),
            filter: self.filter.map(&mut operand),
            ignore_nulls: self.ignore_nulls,
            from_last: self.from_last,
            partition_by: self.partition_by.into_iter().map(&mut operand).collect(),
            order_by: self.order_by.into_iter().map(|key| key.map(&mut operand)).collect(),
            frame: Frame {
                unit: self.frame.unit,
                start: self.frame.start.map(&mut operand),
                end: self.frame.end.map(&mut operand),
                exclusion: self.frame.exclusion,
                open: self.frame.open,
            },
        }
    }

    /// Takes the operands out, as one list that starts with the arguments.
    pub(crate) fn split(self) -> (Shape<F>, Vec<E>) {
        let mut operands = Vec::new();
        let shape = self.map(identity, |operand| {
            operands.push(operand);
            operands.len() - 1
        });
        (shape, operands)
    }
}

/// A call whose operands are positions in a list.
pub(crate) type Shape<F = WindowFunction> = WindowCall<F, usize>;

impl<F: Clone> Shape<F> {
    /// Undoes [`split`](Self::split), unless the list is too short.
    pub(crate) fn join<'a, E>(&self, operands: &'a [E]) -> Option<WindowCall<F, &'a E>> {
        let (_, positions) = self.clone().split();
        let complete = positions.iter().all(|&position| position < operands.len());
        complete.then(|| self.clone().map(identity, |position| &operands[position]))
    }
}

impl<E> OrderKey<E> {
    fn map<T>(self, operand: impl FnOnce(E) -> T) -> OrderKey<T> {
        let Self { expr, descending, nulls_first } = self;
        OrderKey { expr: operand(expr), descending, nulls_first }
    }
}

impl From<SortExpr> for OrderKey {
    fn from(key: SortExpr) -> Self {
        Self { expr: key.expr, descending: !key.asc, nulls_first: key.nulls_first }
    }
}

impl<E> Frame<E> {
    /// A frame that excludes no row.
    pub fn new(unit: FrameUnit, start: Bound<E>, end: Bound<E>) -> Self {
        Self { unit, start, end, exclusion: Exclusion::NoOthers, open: [false; 2] }
    }
}

impl<E> Default for Frame<E> {
    fn default() -> Self {
        Self::new(FrameUnit::Range, Bound::Unbounded, Bound::CurrentRow)
    }
}

impl<E> Bound<E> {
    fn map<T>(self, operand: impl FnOnce(E) -> T) -> Bound<T> {
        match self {
            Self::Unbounded => Bound::Unbounded,
            Self::Preceding(offset) => Bound::Preceding(operand(offset)),
            Self::CurrentRow => Bound::CurrentRow,
            Self::Following(offset) => Bound::Following(operand(offset)),
        }
    }
}

impl<F: Display, E: Display + PartialEq> Display for WindowCall<F, E> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}(", self.function)?;
        write_list(f, if self.distinct { "DISTINCT " } else { "" }, &self.arguments)?;
        write_list(f, " ORDER BY ", &self.own_order)?;
        f.write_str(")")?;
        if let Some(condition) = &self.filter {
            write!(f, " FILTER (WHERE {condition})")?;
        }
        f.write_str(if self.from_last { " FROM LAST" } else { "" })?;
        f.write_str(if self.ignore_nulls { " IGNORE NULLS" } else { "" })?;
        write_list(f, " OVER (PARTITION BY ", &self.partition_by)?;
        let opened = !self.partition_by.is_empty();
        write_list(f, if opened { " ORDER BY " } else { " OVER (ORDER BY " }, &self.order_by)?;
        match (opened || !self.order_by.is_empty(), self.frame == Frame::default()) {
            (true, true) => f.write_str(")"),
            (true, false) => write!(f, " {})", self.frame),
            (false, true) => f.write_str(" OVER ()"),
            (false, false) => write!(f, " OVER ({})", self.frame),
        }
    }
}

fn write_list(f: &mut Formatter, opening: &str, items: &[impl Display]) -> fmt::Result {
    let mut items = items.iter().enumerate();
    items.try_for_each(|(index, item)| {
        write!(f, "{}{item}", if index == 0 { opening } else { ", " })
    })
}

impl<E: Display> Display for OrderKey<E> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let options = match (self.descending, self.nulls_first) {
            (false, false) => "",
            (false, true) => " NULLS FIRST",
            (true, true) => " DESC",
            (true, false) => " DESC NULLS LAST",
        };
        write!(f, "{}{options}", self.expr)
    }
}

impl<E: Display> Display for Frame<E> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self.unit {
            FrameUnit::Rows => "ROWS",
            FrameUnit::Range => "RANGE",
            FrameUnit::Groups => "GROUPS",
        })?;
        let ends = [("BETWEEN", &self.start, "PRECEDING"), ("AND", &self.end, "FOLLOWING")];
        for ((word, bound, side), is_open) in ends.into_iter().zip(self.open) {
            let shown =
                |offset| if is_open { format!("exclusive({offset})") } else { format!("{offset}") };
            match bound {
                Bound::Unbounded => write!(f, " {word} UNBOUNDED {side}"),
                Bound::Preceding(offset) => write!(f, " {word} {} PRECEDING", shown(offset)),
                Bound::CurrentRow => write!(f, " {word} CURRENT ROW"),
                Bound::Following(offset) => write!(f, " {word} {} FOLLOWING", shown(offset)),
            }?;
        }
        match EXCLUSIONS[1..].iter().find(|(exclusion, _)| *exclusion == self.exclusion) {
            Some((_, spelling)) => write!(f, " {spelling}"),
            None => Ok(()),
        }
    }
}
