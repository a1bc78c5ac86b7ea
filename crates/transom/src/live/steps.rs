//! A query as steps over a store of rows, each of which looks only at the rows that have changed.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use transom_core::live::{Level, Store, Windows};
use transom_files::FileTable;
use transom_sql::WindowExec;

use crate::frame::Frame;
use crate::session::Planned;
use crate::spelling::{find, no_such};
use crate::{Error, Result, Session};

pub(super) struct Steps {
    pub store: Store,
    steps: Vec<Step>,
    /// The one table that the query reads, and the columns that it needs: the store's first.
    pub source: Arc<dyn TableProvider>,
    pub input: SchemaRef,
    /// The result, its columns in the store, and the level that its rows are at.
    pub schema: SchemaRef,
    pub outputs: Vec<usize>,
    pub level: Level,
}

enum Step {
    Compute(Formula, usize),
    Filter(Formula),
    Windows(Windows),
}

/// An expression on the rows at one level.
struct Formula {
    expr: Arc<dyn PhysicalExpr>,
    /// The only columns that it reads, and where the store has them.
    schema: SchemaRef,
    reads: Vec<usize>,
    level: Level,
}

impl Steps {
    pub fn new(session: &Session, planned: &Planned) -> Result<Self> {
        let source = only_table(&planned.state.optimize(&planned.plan)?)?;
        let plan =
            session.run(async { Ok(planned.state.create_physical_plan(&planned.plan).await?) })?;
        let mut steps = Self {
            store: Store::new(session.core_context().clone()),
            steps: Vec::new(),
            source,
            input: Schema::empty().into(),
            schema: plan.schema(),
            outputs: Vec::new(),
            level: 0,
        };
        steps.outputs = steps.add(&*plan)?;
        Ok(steps)
    }

    /// Adds the steps for a plan, and returns the store's columns for its output.
    fn add(&mut self, plan: &dyn ExecutionPlan) -> Result<Vec<usize>> {
        let [input] = plan.children()[..] else {
            self.input = plan.schema();
            let fields = self.input.fields().iter();
            return fields.map(|field| Ok(self.store.add_column(field.data_type())?)).collect();
        };
        let (columns, schema) = (self.add(&**input)?, input.schema());
        let level = self.level;
        let formula = |expr| Formula::new(expr, &schema, &columns, level);
        if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            let mut outputs = Vec::new();
            for expr in projection.expr().iter().map(|item| &item.expr) {
                outputs.push(match expr.downcast_ref::<Column>() {
                    Some(column) => columns[column.index()],
                    None => {
                        let output = self.store.add_column(&expr.data_type(&schema)?)?;
                        self.steps.push(Step::Compute(formula(expr)?, output));
                        output
                    }
                });
            }
            Ok(outputs)
        } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
            self.steps.push(Step::Filter(formula(filter.predicate())?));
            self.level += 1;
            let picked = filter
                .projection()
                .as_ref()
                .map(|kept| kept.iter().map(|&at| columns[at]).collect());
            Ok(picked.unwrap_or(columns))
        } else if let Some(operator) = plan.downcast_ref::<WindowExec>() {
            let (windows, results) =
                Windows::new(operator.plan(), &columns, level, &mut self.store)?;
            self.steps.push(Step::Windows(windows));
            self.level += 1;
            Ok(operator.outputs(&columns, &results))
        } else if matches!(
            plan.name(),
            "CooperativeExec" | "CoalescePartitionsExec" | "InOrderExec"
        ) {
            Ok(columns)
        } else {
            Err(cannot_have(plan.name()))
        }
    }

    /// The needed columns of some rows of the table, in the table's types.
    pub fn conform(&self, rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let columns = self.input.fields().iter();
        columns.map(|field| super::conform::column(named(rows, field.name())?, field)).collect()
    }

    /// Carries the store's changes through the query. `windows` does so for each set of calls.
    pub fn run(
        &mut self,
        mut windows: impl FnMut(&mut Windows, &mut Store) -> transom_core::Result<()>,
    ) -> Result<()> {
        let store = &mut self.store;
        for step in &mut self.steps {
            match step {
                Step::Windows(calls) => windows(calls, store)?,
                Step::Compute(formula, output) => {
                    if let Some((slots, values)) = formula.evaluate(store)? {
                        store.write(*output, &slots, &values)?;
                    }
                }
                Step::Filter(formula) => {
                    let Some((slots, passes)) = formula.evaluate(store)? else { continue };
                    let passes = passes.as_boolean_opt().map(|passes| passes.iter().collect());
                    for (slot, passes) in
                        slots.iter().zip(passes.unwrap_or(vec![None; slots.len()]))
                    {
                        store.let_pass(*slot, formula.level, passes == Some(true));
                    }
                }
            }
        }
        Ok(())
    }

    pub fn commit(&mut self) {
        self.all_windows().for_each(Windows::commit);
        self.store.commit();
    }

    pub fn roll_back(&mut self) {
        self.all_windows().for_each(Windows::roll_back);
        self.store.roll_back();
    }

    fn all_windows(&mut self) -> impl Iterator<Item = &mut Windows> {
        self.steps.iter_mut().filter_map(|step| match step {
            Step::Windows(windows) => Some(windows),
            _ => None,
        })
    }

    pub fn in_table_order(&self, mut slots: Vec<u32>) -> Vec<u32> {
        slots.sort_unstable_by_key(|&slot| self.store.arrival(slot));
        slots
    }

    pub fn result_rows(&self, slots: &[u32]) -> Result<RecordBatch> {
        batch(&self.schema, self.store.take_all(&self.outputs, slots)?, slots.len())
    }
}

impl Formula {
    fn new(
        expr: &Arc<dyn PhysicalExpr>,
        schema: &Schema,
        columns: &[usize],
        level: Level,
    ) -> Result<Self> {
        let mut read = Vec::new();
        let renumbered = expr.clone().transform_up(|part| {
            let Some(column) = part.downcast_ref::<Column>() else {
                return Ok(Transformed::no(part));
            };
            let index =
                read.iter().position(|&known| known == column.index()).unwrap_or(read.len());
            read.extend((index == read.len()).then_some(column.index()));
            Ok(Transformed::yes(Arc::new(Column::new(column.name(), index)) as _))
        })?;
        let reads = read.iter().map(|&column| columns[column]).collect();
        Ok(Self { expr: renumbered.data, schema: schema.project(&read)?.into(), reads, level })
    }

    /// The rows that are new or whose operands have changed, and their values.
    fn evaluate(&self, store: &Store) -> Result<Option<(Vec<u32>, ArrayRef)>> {
        let mut slots = store.entered(self.level);
        slots.extend(store.changed(self.level, &self.reads));
        if slots.is_empty() {
            return Ok(None);
        }
        let rows = batch(&self.schema, store.take_all(&self.reads, &slots)?, slots.len())?;
        Ok(Some((slots, self.expr.evaluate(&rows)?.into_array(rows.num_rows())?)))
    }
}

pub(super) fn batch(
    schema: &SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

pub(super) fn named<'a>(rows: &'a RecordBatch, name: &str) -> Result<&'a Arc<dyn Array>> {
    let names = rows.schema_ref().fields().iter().map(|field| field.name().as_str());
    let column = find(name, names.clone()).and_then(|name| rows.column_by_name(name));
    column.ok_or_else(|| Error::data(format!("the rows have {}", no_such("column", name, names))))
}

fn cannot_have(what: &str) -> Error {
    Error::query(format!(
        "a live query cannot have {what}; it takes one table, with windows, filters and expressions"
    ))
}

/// `plan` has been optimised.
fn only_table(plan: &LogicalPlan) -> Result<Arc<dyn TableProvider>> {
    use LogicalPlan::*;
    let (mut table, mut refused) = (None, None);
    plan.apply_with_subqueries(|node| {
        let what = match node {
            Projection(_) | Filter(_) | Window(_) | SubqueryAlias(_) => None,
            TableScan(scan) => {
                let provider = source_as_provider(&scan.source)?;
                let is_stored = provider.is::<Frame>() || provider.is::<FileTable>();
                table = Some(provider);
                (!is_stored).then_some("a table function or a database's table")
            }
            Join(_) | Extension(_) => Some("a join"),
            Subquery(_) => Some("a subquery in an expression"),
            Aggregate(_) | Distinct(_) => Some("GROUP BY, an aggregate without OVER, or DISTINCT"),
            Sort(_) => Some("ORDER BY outside a window"),
            Limit(_) => Some("LIMIT"),
            Union(_) | RecursiveQuery(_) => Some("UNION"),
            Unnest(_) => Some("unnest"),
            Values(_) | EmptyRelation(_) => Some("rows that come from no table"),
            _ => Some("this kind of statement"),
        };
        refused = refused.or(what);
        Ok(TreeNodeRecursion::Continue)
    })?;
    table.filter(|_| refused.is_none()).ok_or_else(|| cannot_have(refused.unwrap_or_default()))
}
