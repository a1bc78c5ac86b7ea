//! Recognises a query whose rows are those of one file, in order, and takes the columns that it
//! only passes along out of its plan.
//!
//! ```text
//! SELECT *, rank() OVER (ORDER BY b) AS r FROM 'f'     -- f has a, b, c
//!
//! plan:    SELECT rank() OVER (ORDER BY b) FROM 'f'    -- reads only b
//! beside:  a, b, c from f;  r from the plan
//! ```
//!
//! Those columns can then be copied without being decoded. It also keeps them from DataFusion's
//! optimizer, whose time grows with the square of a plan's width. If the query filters, the plan
//! also gives the index in the file of each row that is left, and only those rows are decoded.

use std::collections::{BTreeSet, HashMap};
use std::slice;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::{
    Expr, Filter, Limit, LogicalPlan, LogicalPlanBuilder, Projection, SubqueryAlias, Window,
};
use transom_files::{Beside, FileTable, Format, Placed};

/// From this many columns on, planning them costs more than a second scan.
pub(crate) const WIDE: usize = 100;

pub(crate) struct Passage {
    pub beside: Beside,
    /// Gives the computed columns.
    pub plan: LogicalPlan,
}

impl Passage {
    /// `plan` has not been optimised. The result is to be written in `format`, if there is one.
    pub fn of(plan: &LogicalPlan, format: Option<Format>) -> Option<Self> {
        let (table, mut origins) = trace(plan)?;
        let Self { beside, plan: narrowed } = Self::new(plan, &table, &origins)?;
        // What the plan decodes anyway it may as well give, unless that can be copied.
        let read = columns_read(&narrowed)?;
        for (origin, column) in origins.iter_mut().zip(&beside.columns) {
            let copied = || format.is_some_and(|format| beside.can_copy(column, format));
            origin.take_if(|stored| read.binary_search(stored).is_ok() && !copied());
        }
        origins.iter().any(Option::is_some).then(|| Self::new(plan, &table, &origins))?
    }

    fn new(plan: &LogicalPlan, table: &FileTable, origins: &[Option<usize>]) -> Option<Self> {
        let (mut columns, mut computed, mut wanted) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (index, (field, origin)) in plan.schema().iter().zip(origins).enumerate() {
            let placed = origin.map_or(Placed::Computed(computed.len()), Placed::Stored);
            columns.push((field.1.name().clone(), placed));
            if origin.is_none() {
                computed.push(Expr::from(field));
                wanted.insert(index);
            }
        }
        let filtered = plan
            .exists(|node| Ok(matches!(node, LogicalPlan::Filter(_) | LogicalPlan::Limit(_))))
            .ok()?;
        let indexed = filtered.then(|| table.with_row_index());
        let plan = project(computed, narrow(plan, &wanted, indexed.as_ref())?)?;
        Some(Self { beside: Beside { table: table.clone(), columns, filtered }, plan })
    }

    /// Whether a second scan costs less than planning the stored columns, or than spilling them.
    pub fn always_pays(&self, memory: Option<usize>) -> bool {
        let Beside { table, columns, filtered } = &self.beside;
        let least_bytes = table.row_count().saturating_mul(8 * columns.len() as u64);
        *filtered
            || columns.len() >= self.plan.schema().fields().len() + WIDE
            || memory.is_some_and(|limit| least_bytes > limit as u64 / 8)
    }
}

/// The columns, ascending, that a narrowed plan scans.
fn columns_read(plan: &LogicalPlan) -> Option<&[usize]> {
    match plan {
        LogicalPlan::TableScan(scan) => scan.projection.as_deref(),
        _ => columns_read(plan.inputs().first()?),
    }
}

/// The file whose rows the plan gives, and the column of it, if any, that each output column is.
fn trace(plan: &LogicalPlan) -> Option<(FileTable, Vec<Option<usize>>)> {
    match plan {
        LogicalPlan::TableScan(scan)
            if scan.filters.is_empty() && scan.fetch.is_none() && scan.projection.is_none() =>
        {
            let table = source_as_provider(&scan.source).ok()?.downcast_ref::<FileTable>()?.clone();
            Some((table, (0..plan.schema().fields().len()).map(Some).collect()))
        }
        LogicalPlan::SubqueryAlias(alias) => trace(&alias.input),
        LogicalPlan::Filter(filter) => trace(&filter.input),
        LogicalPlan::Limit(limit) => trace(&limit.input),
        LogicalPlan::Window(window) => {
            let (table, mut origins) = trace(&window.input)?;
            origins.resize(window.schema.fields().len(), None);
            Some((table, origins))
        }
        LogicalPlan::Projection(projection) => {
            let (table, origins) = trace(&projection.input)?;
            let input = Columns::of(projection.input.schema());
            let origin = |expr| origins[input.find(as_column(expr)?)?];
            Some((table, projection.expr.iter().map(origin).collect()))
        }
        _ => None,
    }
}

/// The same plan, with few columns besides the `wanted` ones. It reads `indexed`, if there is
/// one, in place of the table.
fn narrow(
    plan: &LogicalPlan,
    wanted: &BTreeSet<usize>,
    indexed: Option<&FileTable>,
) -> Option<Arc<LogicalPlan>> {
    let input_for = |exprs: &[Expr], passed: bool| {
        let input = *plan.inputs().first()?;
        let mut needed = inputs_of(exprs, input)?;
        needed.extend(wanted.range(..input.schema().fields().len()).filter(|_| passed));
        narrow(input, &needed, indexed)
    };
    let narrowed = match plan {
        LogicalPlan::TableScan(scan) => {
            let source = indexed
                .map_or(scan.source.clone(), |table| provider_as_source(Arc::new(table.clone())));
            let added = plan.schema().fields().len()..source.schema().fields().len();
            let columns = wanted.iter().copied().chain(added).collect();
            LogicalPlanBuilder::scan(scan.table_name.clone(), source, Some(columns))
                .ok()?
                .build()
                .ok()?
        }
        LogicalPlan::SubqueryAlias(SubqueryAlias { alias, .. }) => LogicalPlan::SubqueryAlias(
            SubqueryAlias::try_new(input_for(&[], true)?, alias.clone()).ok()?,
        ),
        LogicalPlan::Filter(Filter { predicate, .. }) => {
            let input = input_for(slice::from_ref(predicate), true)?;
            LogicalPlan::Filter(Filter::try_new(predicate.clone(), input).ok()?)
        }
        LogicalPlan::Limit(limit) => {
            LogicalPlan::Limit(Limit { input: input_for(&[], true)?, ..limit.clone() })
        }
        LogicalPlan::Window(Window { window_expr: calls, .. }) => {
            LogicalPlan::Window(Window::try_new(calls.clone(), input_for(calls, true)?).ok()?)
        }
        LogicalPlan::Projection(projection) => {
            let exprs: Vec<_> =
                wanted.iter().map(|&index| projection.expr[index].clone()).collect();
            let input = input_for(&exprs, false)?;
            project(exprs, input)?
        }
        _ => return None,
    };
    Some(Arc::new(narrowed))
}

/// A projection that also keeps the rows' indices, if the input has them.
fn project(mut exprs: Vec<Expr>, input: Arc<LogicalPlan>) -> Option<LogicalPlan> {
    let index = input.schema().iter().find(|(_, field)| field.name() == FileTable::ROW_INDEX);
    exprs.extend(index.map(Expr::from));
    Projection::try_new(exprs, input).ok().map(LogicalPlan::Projection)
}

/// The columns of `input` that the expressions read. A subquery may become a join, and so reorder
/// the rows.
fn inputs_of(exprs: &[Expr], input: &LogicalPlan) -> Option<BTreeSet<usize>> {
    if exprs.iter().any(|expr| expr.exists(|part| Ok(is_subquery(part))).unwrap_or(true)) {
        return None;
    }
    let columns = Columns::of(input.schema());
    exprs.iter().flat_map(Expr::column_refs).map(|column| columns.find(column)).collect()
}

pub(crate) fn is_subquery(expr: &Expr) -> bool {
    use Expr::{Exists, InSubquery, ScalarSubquery, SetComparison};
    matches!(expr, ScalarSubquery(_) | Exists(_) | InSubquery(_) | SetComparison(_))
}

/// The column that an expression is, under any alias.
fn as_column(expr: &Expr) -> Option<&Column> {
    match expr {
        Expr::Alias(alias) => as_column(&alias.expr),
        _ => expr.try_as_col(),
    }
}

/// Finds a schema's columns without searching it each time.
struct Columns<'a> {
    schema: &'a DFSchema,
    exact: HashMap<Column, usize>,
}

impl<'a> Columns<'a> {
    fn of(schema: &'a DFSchema) -> Self {
        Self { schema, exact: schema.columns().into_iter().zip(0..).collect() }
    }

    fn find(&self, column: &Column) -> Option<usize> {
        self.exact.get(column).copied().or_else(|| self.schema.maybe_index_of_column(column))
    }
}
