//! Why one row got its value.
//!
//! No bound is worked out here. The engine runs further calls over the same window and frame: `min`
//! and `max` of the rows' positions give the frame's ends, and `bit_or` of one bit for each row
//! that is shown says which of them it holds.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::iter;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{
    Case, Expr, LogicalPlan, LogicalPlanBuilder, Projection, ident, lit, when,
};
use serde::Serialize;
use transom_core::Kind;
use unicode_width::UnicodeWidthStr;

use super::evidence::{ID, with_calls};
use super::sites::Site;
use super::{Window, WindowCall, count, list};
use crate::{Error, Result, cells};

const POSITION: &str = "\0position";
const PARTITION: &str = "\0partition";
/// The rows that are shown on each side of the chosen one.
const NEAR: i64 = 4;

/// One row among its neighbours in its partition.
#[derive(Clone, Debug, Serialize)]
pub struct RowStory {
    pub summary: String,
    pub partition_rows: i64,
    /// The rows that the call reads, if it has a frame.
    pub frame_rows: Option<i64>,
    /// The names of the neighbours' values: order keys, arguments, and the call's result.
    pub columns: Vec<String>,
    pub neighbours: Vec<Neighbour>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Neighbour {
    /// In the ordered partition, from 1.
    pub position: i64,
    pub is_current: bool,
    pub is_peer: bool,
    pub in_frame: bool,
    /// Whether `lag`, `first_value` or their like took the value from this row.
    pub is_source: bool,
    pub values: Vec<Option<String>>,
}

impl RowStory {
    pub(super) fn of(site: &Site, window: &Window, row: u64) -> Result<Self> {
        let input = held_input(site)?;
        let (id, whole) = find_row(site, &input, row)?;
        let calls = [
            (POSITION, site.beside("row_number", vec![])?),
            (PARTITION, site.beside("first_value", vec![ident(ID)])?),
        ];
        let placed = with_calls(input, calls)?;
        let facts = Facts::of(site, &placed, id)?;
        let has_frame = window.reads_frame();

        let ends = [facts.first, facts.last].map(|end| end.filter(|_| has_frame));
        let marks = ends.into_iter().chain([facts.source]).flatten();
        let shown: BTreeSet<i64> = (marks.flat_map(|mark| mark - 1..=mark + 1))
            .chain(facts.position - NEAR..=facts.position + NEAR)
            .filter(|position| (1..=facts.size).contains(position))
            .collect();
        let (columns, operands) = shown_operands(site, window);
        let rows = neighbours(site, placed, facts.partition, &shown, operands)?;
        let current = shown.range(..facts.position).count();
        let in_frame = integer(&rows, 0, current).filter(|_| has_frame).unwrap_or(0);
        let neighbour = |(index, (&position, values)): (usize, (&i64, Vec<_>))| Neighbour {
            position,
            is_current: index == current,
            is_peer: index != current && integer(&rows, 1, index) == integer(&rows, 1, current),
            in_frame: in_frame >> index & 1 == 1,
            is_source: facts.source == Some(position),
            values: values[2..].to_vec(),
        };
        let neighbours: Vec<_> =
            shown.iter().zip(cells(&rows)?).enumerate().map(neighbour).collect();

        let value = neighbours.get(current).and_then(|row| row.values.last()?.as_deref());
        let keys = iter::zip(&window.call.partition_by, &facts.keys);
        let keys = list(keys.map(|(key, value)| format!("{key} is {}", text(value))));
        let mut summary = format!(
            "Row {row} of {whole} has {} = {}. It is row {} of {}",
            window.name,
            value.unwrap_or("NULL"),
            facts.position,
            facts.size
        );
        summary += &if keys.is_empty() { ".".to_owned() } else { format!(" where {keys}.") };
        summary += &match (ends, facts.frame_rows) {
            ([Some(first), Some(last)], rows) => {
                format!(" Its frame holds {}, from {first} to {last}.", count(rows, "row"))
            }
            _ if has_frame => " Its frame is empty.".to_owned(),
            _ => String::new(),
        };
        let frame_rows = has_frame.then_some(facts.frame_rows);
        Ok(Self { summary, partition_rows: facts.size, frame_rows, columns, neighbours })
    }
}

/// What the engine says of the chosen row.
struct Facts {
    position: i64,
    partition: i64,
    size: i64,
    frame_rows: i64,
    first: Option<i64>,
    last: Option<i64>,
    source: Option<i64>,
    keys: Vec<Option<String>>,
}

impl Facts {
    fn of(site: &Site, placed: &LogicalPlanBuilder, id: i64) -> Result<Self> {
        let partition_by = site.call.partition_by.clone();
        let calls = [
            ("\0size", WindowCall::named("count", vec![])?.partition_by(partition_by.clone())),
            ("\0rows", over_frame(site, "count", ident(POSITION))?),
            ("\0first", over_frame(site, "min", ident(POSITION))?),
            ("\0last", over_frame(site, "max", ident(POSITION))?),
            ("\0source", source(site)?),
        ];
        let names = [POSITION, PARTITION].into_iter().chain(calls.iter().map(|(name, _)| *name));
        let wanted = numbered(names.map(ident).chain(partition_by));
        let plan = with_calls(placed.clone(), calls)?.filter(ident(ID).eq(lit(id)))?;
        let row = site.rows(plan.project(wanted)?)?;
        let [position, partition, size, frame_rows] =
            [0, 1, 2, 3].map(|column| integer(&row, column, 0).unwrap_or(0));
        let [first, last, source] = [4, 5, 6].map(|column| integer(&row, column, 0));
        let keys = cells(&row)?.into_iter().flatten().skip(7).collect();
        Ok(Self { position, partition, size, frame_rows, first, last, source, keys })
    }
}

fn over_frame(site: &Site, function: &str, argument: Expr) -> Result<WindowCall> {
    let call = site.beside(function, vec![argument])?.frame(site.call.frame.clone());
    Ok(WindowCall { filter: site.call.filter.clone(), ..call })
}

/// A call for the position of the row that the value is taken from; null for other functions.
fn source(site: &Site) -> Result<WindowCall> {
    let mut call = site.call.clone();
    if !matches!(call.function.kind(), Kind::Offset | Kind::Value) {
        return site.beside("lag", vec![lit(datafusion::common::ScalarValue::Int64(None))]);
    }
    call.arguments.truncate(2);
    call.arguments[0] = match call.ignore_nulls {
        true => when(call.arguments[0].clone().is_not_null(), ident(POSITION)).end()?,
        false => ident(POSITION),
    };
    Ok(call)
}

/// The input with its rows numbered, and held so that every run meets them in one order.
fn held_input(site: &Site) -> Result<LogicalPlanBuilder> {
    let input = site.numbered_input()?;
    let columns = input.schema().columns();
    let plain = input.project(numbered(columns.iter().cloned().map(Expr::Column)))?;
    let held = site.table(plain.build()?)?.materialize()?;
    let rows = provider_as_source(held.entry().open(held.session())?.provider());
    let named = columns.into_iter().enumerate().map(|(index, column)| {
        ident(index.to_string()).alias_qualified(column.relation, column.name)
    });
    Ok(LogicalPlanBuilder::scan("held", rows, None)?.project(named)?)
}

/// The id of the result's `row`, and what `row` was counted in. A grouping or a set operation above
/// the window leaves no row of the result that is one of the input, so then the input's are
/// counted.
fn find_row(site: &Site, input: &LogicalPlanBuilder, row: u64) -> Result<(i64, &'static str)> {
    let (plan, whole) = match result_with_ids(site, input.plan().clone())? {
        Some(plan) => (plan, "the result"),
        None => (input.plan().clone(), "the window's input"),
    };
    let ids = site.rows(LogicalPlanBuilder::from(plan).project([ident(ID)])?)?;
    let index = (row as usize).checked_sub(1).filter(|index| *index < ids.num_rows());
    let id = index.and_then(|index| integer(&ids, 0, index)).ok_or_else(|| {
        let rows = count(ids.num_rows(), "row");
        Error::query(format!("there is no row {row}: {whole} has {rows}, counted from 1"))
    })?;
    Ok((id, whole))
}

fn result_with_ids(site: &Site, mut plan: LogicalPlan) -> Result<Option<LogicalPlan>> {
    use LogicalPlan::{Filter, Limit, Sort, SubqueryAlias, Window};
    let mut place = &site.place;
    loop {
        plan = match &place.plan {
            LogicalPlan::Projection(projection) => {
                let id = plan.schema().qualified_field_with_unqualified_name(ID)?;
                let columns = projection.expr.iter().cloned().chain([Expr::Column(id.into())]);
                LogicalPlan::Projection(Projection::try_new(columns.collect(), plan.into())?)
            }
            node @ (Window(_) | Filter(_) | Sort(_) | Limit(_) | SubqueryAlias(_)) => {
                node.with_new_exprs(node.expressions(), vec![plan])?
            }
            _ => return Ok(None),
        };
        match &place.parent {
            Some((parent, true)) => place = parent,
            Some((_, false)) => return Ok(None),
            None => return Ok(Some(plan)),
        }
    }
}

/// The names and expressions of the keys and arguments that vary, with the result's name last.
fn shown_operands(site: &Site, window: &Window) -> (Vec<String>, Vec<Expr>) {
    let keys =
        iter::zip(&window.call.order_by, &site.call.order_by).map(|(a, b)| (&a.expr, &b.expr));
    let (mut names, mut operands) = (Vec::new(), Vec::new());
    for (name, operand) in keys.chain(iter::zip(&window.call.arguments, &site.call.arguments)) {
        if operand.any_column_refs() && !names.contains(name) {
            names.push(name.clone());
            operands.push(operand.clone());
        }
    }
    names.push(window.name.clone());
    (names, operands)
}

/// For each row that is shown: the bits of its frame, its rank, the operands and the result.
fn neighbours(
    site: &Site,
    placed: LogicalPlanBuilder,
    partition: i64,
    shown: &BTreeSet<i64>,
    operands: Vec<Expr>,
) -> Result<RecordBatch> {
    let branch = |(index, at): (usize, &i64)| (lit(*at).into(), lit(1_i64 << index).into());
    let branches = shown.iter().enumerate().map(branch).collect();
    let bit = Expr::Case(Case::new(Some(ident(POSITION).into()), branches, None));
    let calls = [
        ("\0bits", over_frame(site, "bit_or", bit)?),
        ("\0rank", site.beside("rank", vec![])?),
        ("\0value", site.call.clone()),
    ];
    let is_shown = ident(POSITION).in_list(shown.iter().copied().map(lit).collect(), false);
    let wanted = [ident("\0bits"), ident("\0rank")].into_iter().chain(operands);
    let plan = with_calls(placed.filter(ident(PARTITION).eq(lit(partition)))?, calls)?
        .filter(is_shown)?
        .sort([ident(POSITION).sort(true, false)])?
        .project(numbered(wanted.chain([ident("\0value")])))?;
    site.rows(plan)
}

/// Names expressions by their places, since two may be alike.
fn numbered(expressions: impl Iterator<Item = Expr>) -> Vec<Expr> {
    expressions.enumerate().map(|(index, expr)| expr.alias(index.to_string())).collect()
}

fn integer(rows: &RecordBatch, column: usize, row: usize) -> Option<i64> {
    let values = rows.column(column).as_primitive_opt::<Int64Type>()?;
    (row < values.len() && values.is_valid(row)).then(|| values.value(row))
}

fn text(value: &Option<String>) -> String {
    value.as_deref().unwrap_or("NULL").replace('\n', "\\n")
}

impl Display for RowStory {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let head = iter::once("#".to_owned()).chain(self.columns.iter().cloned());
        let mut lines = vec![(head.collect::<Vec<_>>(), String::new())];
        let (gap, mut before) = ((vec!["…".to_owned()], String::new()), 0);
        for row in &self.neighbours {
            lines.extend((row.position > before + 1).then(|| gap.clone()));
            before = row.position;
            let marks = [
                (row.in_frame, "in frame"),
                (row.is_current, "this row"),
                (row.is_peer, "peer"),
                (row.is_source, "gives the value"),
            ];
            let marks: Vec<_> = marks.iter().filter(|it| it.0).map(|it| it.1).collect();
            let cells = iter::once(row.position.to_string()).chain(row.values.iter().map(text));
            lines.push((cells.collect(), marks.join(", ")));
        }
        lines.extend((before < self.partition_rows).then_some(gap));

        writeln!(f, "  {}", self.summary)?;
        let width =
            |column: usize| lines.iter().filter_map(|it| Some(it.0.get(column)?.width())).max();
        for (cells, marks) in &lines {
            let mut line = String::new();
            for (column, cell) in cells.iter().enumerate() {
                line += &" ".repeat(2 + width(column).unwrap_or(0) - cell.width());
                line += cell;
            }
            writeln!(f, "{}", format!("  {line}  {marks}").trim_end())?;
        }
        Ok(())
    }
}
