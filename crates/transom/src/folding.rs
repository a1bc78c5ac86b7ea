//! Plans `SELECT *` over a file of thousands of columns as quickly as over one of ten.
//!
//! DataFusion's SQL planner searches the whole schema for each column, several times over: two
//! seconds for 5,000 columns. So it is shown a table in which each run of columns that the
//! statement does not name is folded into one, and the runs are unfolded in the plan that it makes:
//!
//! ```text
//! SELECT *, rank() OVER (ORDER BY c) FROM t      -- t has a, b, c, d, e
//! the planner sees                                        [a, b], c, [d, e]
//! ```
//!
//! That is sound only if the plan does nothing with a run but pass it along. Any other plan is
//! made again, from the real table.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema, DFSchemaRef};
use datafusion::datasource::empty::EmptyTable;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{
    Expr, Filter, Limit, LogicalPlan, LogicalPlanBuilder, Projection, SubqueryAlias, Window,
};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use crate::passage::{WIDE, is_subquery};

pub(crate) struct Folding {
    table: Arc<dyn TableProvider>,
    /// What the planner is shown in its place.
    pub folded: Arc<dyn TableProvider>,
    /// The columns that each stand-in holds.
    runs: HashMap<String, Vec<FieldRef>>,
}

impl Folding {
    /// `statement` reads no other table. There is none unless it leaves many columns unnamed.
    pub fn of(statement: &Statement, table: Arc<dyn TableProvider>) -> Option<Self> {
        let schema = Some(table.schema()).filter(|schema| schema.fields().len() >= WIDE)?;
        let tokens = Tokenizer::new(&GenericDialect, &statement.to_string()).tokenize().ok()?;
        let word = |token| {
            if let Token::Word(word) = token { Some(word.value.to_lowercase()) } else { None }
        };
        let words: HashSet<_> = tokens.into_iter().filter_map(word).collect();
        let is_named = |field: &FieldRef| words.contains(&field.name().to_lowercase());
        let (mut fields, mut runs) = (Vec::new(), HashMap::new());
        for run in schema.fields().chunk_by(|a, b| !is_named(a) && !is_named(b)) {
            if let [single] = run {
                fields.push(single.clone());
            } else {
                let name = format!("\0run {}", runs.len());
                fields.push(Arc::new(Field::new(&name, DataType::Null, true)));
                runs.insert(name, run.to_vec());
            }
        }
        let folded = Arc::new(EmptyTable::new(Arc::new(Schema::new(fields))));
        (!runs.is_empty()).then_some(Self { table, folded, runs })
    }

    /// The plan that the real table would have given.
    pub fn unfold(&self, plan: &LogicalPlan) -> Option<LogicalPlan> {
        let input = || self.unfold(plan.inputs().first()?).map(Arc::new);
        Some(match plan {
            LogicalPlan::TableScan(scan) if *scan.source.schema() == *self.folded.schema() => {
                let source = provider_as_source(self.table.clone());
                LogicalPlanBuilder::scan(scan.table_name.clone(), source, None)
                    .ok()?
                    .build()
                    .ok()?
            }
            LogicalPlan::SubqueryAlias(alias) => LogicalPlan::SubqueryAlias(
                SubqueryAlias::try_new(input()?, alias.alias.clone()).ok()?,
            ),
            LogicalPlan::Filter(filter) if self.avoids_runs(&filter.predicate) => {
                LogicalPlan::Filter(Filter::try_new(filter.predicate.clone(), input()?).ok()?)
            }
            LogicalPlan::Limit(limit) => {
                LogicalPlan::Limit(Limit { input: input()?, ..limit.clone() })
            }
            LogicalPlan::Window(window)
                if window.window_expr.iter().all(|call| self.avoids_runs(call)) =>
            {
                let (calls, schema) =
                    (window.window_expr.clone(), self.unfold_schema(&window.schema)?);
                LogicalPlan::Window(Window::try_new_with_schema(calls, input()?, schema).ok()?)
            }
            LogicalPlan::Projection(projection) => {
                let mut exprs = Vec::new();
                for expr in &projection.expr {
                    match expr
                        .try_as_col()
                        .and_then(|column| Some((column, self.runs.get(&column.name)?)))
                    {
                        Some((Column { relation, .. }, run)) => {
                            exprs.extend(
                                run.iter().map(|field| Expr::from((relation.as_ref(), field))),
                            );
                        }
                        None => exprs.push(self.avoids_runs(expr).then(|| expr.clone())?),
                    }
                }
                let schema = self.unfold_schema(&projection.schema)?;
                LogicalPlan::Projection(
                    Projection::try_new_with_schema(exprs, input()?, schema).ok()?,
                )
            }
            _ => return None,
        })
    }

    fn avoids_runs(&self, expr: &Expr) -> bool {
        let is_run = |part: &Expr| {
            part.try_as_col().is_some_and(|column| self.runs.contains_key(&column.name))
        };
        !expr.exists(|part| Ok(is_run(part) || is_subquery(part))).unwrap_or(true)
    }

    /// Fails if a name that the planner made up turns out to be taken.
    fn unfold_schema(&self, schema: &DFSchema) -> Option<DFSchemaRef> {
        let fields = schema.iter().flat_map(|(relation, field)| {
            let run =
                self.runs.get(field.name()).map_or(std::slice::from_ref(field), Vec::as_slice);
            run.iter().map(move |field| (relation.cloned(), field.clone()))
        });
        let schema =
            DFSchema::new_with_metadata(fields.collect(), schema.metadata().clone()).ok()?;
        let mut names = HashSet::new();
        schema
            .fields()
            .iter()
            .all(|field| names.insert(field.name()))
            .then(|| Arc::new(schema.clone()))
    }
}
