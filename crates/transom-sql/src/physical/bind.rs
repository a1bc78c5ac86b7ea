//! Turns calls on expressions into the core's calls on columns.
//!
//! An operand that is a column of the input is read where it lies. Any other is computed once, by
//! a projection under the operator, and so on all of the input's partitions at a time.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Schema};
use datafusion::common::{DFSchema, Result, internal_datafusion_err};
use datafusion::logical_expr::{Expr, ExprSchemable, lit};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use transom_core::{Argument, Call, Callee, Plan, SortKey, Window};

use super::nodes::Windows;
use super::offsets;
use crate::expr::unaliased;
use crate::{Bound, OrderKey, WindowCall, WindowFunction, foreign_aggregate, refusal};

type Compile<'a> = &'a dyn Fn(&Expr) -> Result<Arc<dyn PhysicalExpr>>;

pub struct Binder<'a> {
    input: Arc<dyn ExecutionPlan>,
    schema: &'a DFSchema,
    compile: Compile<'a>,
    /// The operands that follow the input's columns, and their names.
    computed: Vec<(Arc<dyn PhysicalExpr>, String)>,
    positions: HashMap<Expr, usize>,
}

impl<'a> Binder<'a> {
    pub fn new(input: Arc<dyn ExecutionPlan>, schema: &'a DFSchema, compile: Compile<'a>) -> Self {
        Self { input, schema, compile, computed: Vec::new(), positions: HashMap::new() }
    }

    /// The operator's input, and the plan to evaluate on it.
    pub fn bind(mut self, windows: &Windows) -> Result<(Arc<dyn ExecutionPlan>, Plan)> {
        let calls = windows.calls.iter().map(|call| match WindowCall::from_expr(call) {
            Some(call) => self.call(call),
            None => Err(internal_datafusion_err!("{call} is not a window call")),
        });
        let calls = calls.collect::<Result<_>>()?;
        let input = self.extended_input()?;
        let mut plan = Plan::new(input.schema(), calls).map_err(refusal)?;
        for &(call, limit) in &windows.rank_limits {
            plan = plan.with_rank_limit(call, limit);
        }
        Ok((input, plan))
    }

    fn call(&mut self, call: WindowCall) -> Result<Call> {
        let fields = call.arguments.iter().map(|argument| Ok(argument.to_field(self.schema)?.1));
        let fields = call.function.coerce(&fields.collect::<Result<Vec<_>>>()?)?;
        let arguments = call.arguments.into_iter().zip(fields).map(|(argument, field)| {
            self.argument(&argument.cast_to(field.data_type(), self.schema)?)
        });
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let order_by = self.sort_keys(&call.own_order)?;
        let filter = call.filter.map(|condition| self.condition(condition)).transpose()?;
        let partition_by = call.partition_by.iter().map(|key| self.column(key));
        let window = Window {
            partition_by: partition_by.collect::<Result<_>>()?,
            order_by: self.sort_keys(&call.order_by)?,
        };
        let frame = transom_core::Frame {
            unit: call.frame.unit,
            start: self.bound(&call.frame.start, &call.order_by)?,
            end: self.bound(&call.frame.end, &call.order_by)?,
            exclusion: call.frame.exclusion,
            open: call.frame.open,
        };
        let function = match call.function {
            WindowFunction::BuiltIn(function) => Callee::BuiltIn(function),
            WindowFunction::Foreign(aggregate) => {
                let schema = self.extended_input()?.schema();
                Callee::Foreign(foreign_aggregate(aggregate, &arguments, &order_by, &schema)?)
            }
        };
        let WindowCall { distinct, ignore_nulls, from_last, .. } = call;
        Ok(Call {
            function,
            arguments,
            distinct,
            order_by,
            filter,
            ignore_nulls,
            from_last,
            window,
            frame,
        })
    }

    /// The input, with the operands that have been computed so far.
    fn extended_input(&self) -> Result<Arc<dyn ExecutionPlan>> {
        if self.computed.is_empty() {
            return Ok(self.input.clone());
        }
        let schema = self.input.schema();
        let columns = schema.fields().iter().enumerate().map(|(index, field)| {
            (Arc::new(Column::new(field.name(), index)) as _, field.name().clone())
        });
        let exprs = columns.chain(self.computed.iter().cloned());
        Ok(Arc::new(ProjectionExec::try_new(exprs, self.input.clone())?))
    }

    fn column(&mut self, operand: &Expr) -> Result<usize> {
        let operand = unaliased(operand);
        if let Expr::Column(column) = operand {
            return self.schema.index_of_column(column);
        }
        if let Some(&position) = self.positions.get(operand) {
            return Ok(position);
        }
        let position = self.compute(operand)?;
        self.positions.insert(operand.clone(), position);
        Ok(position)
    }

    fn compute(&mut self, operand: &Expr) -> Result<usize> {
        self.computed.push(((self.compile)(operand)?, operand.human_display().to_string()));
        Ok(self.schema.fields().len() + self.computed.len() - 1)
    }

    fn argument(&mut self, operand: &Expr) -> Result<Argument> {
        if operand.is_volatile() {
            return self.compute(operand).map(Argument::Column);
        }
        if operand.any_column_refs() {
            return self.column(operand).map(Argument::Column);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(1));
        let row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), vec![], &options)?;
        Ok(Argument::Constant((self.compile)(operand)?.evaluate(&row)?.into_array(1)?))
    }

    /// As in SQLite and DuckDB, a number is true unless it is zero.
    fn condition(&mut self, condition: Expr) -> Result<usize> {
        let data_type = condition.get_type(self.schema)?;
        if data_type.is_integer() || data_type.is_null() {
            return self.column(&condition.cast_to(&DataType::Boolean, self.schema)?);
        }
        self.column(&condition)
    }

    fn sort_keys(&mut self, keys: &[OrderKey]) -> Result<Vec<SortKey>> {
        let key = |&OrderKey { ref expr, descending, nulls_first }| {
            Ok(SortKey { column: self.column(expr)?, descending, nulls_first })
        };
        keys.iter().map(key).collect()
    }

    fn bound(&mut self, bound: &Bound, order_by: &[OrderKey]) -> Result<transom_core::Bound> {
        let mut offset = |offset: &Expr| {
            let Some(Some(text)) = offset.as_literal().and_then(|value| value.try_as_str()) else {
                return self.argument(offset);
            };
            let key = order_by.first().map(|key| key.expr.get_type(self.schema)).transpose()?;
            self.argument(&lit(offsets::parse(text, key.as_ref())?))
        };
        Ok(match bound {
            Bound::Unbounded => transom_core::Bound::Unbounded,
            Bound::Preceding(expr) => transom_core::Bound::Preceding(offset(expr)?),
            Bound::CurrentRow => transom_core::Bound::CurrentRow,
            Bound::Following(expr) => transom_core::Bound::Following(offset(expr)?),
        })
    }
}
