//! DataFusion's aggregates, adapted to the core.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::{DataFusionError, Result, ScalarValue};
use datafusion::logical_expr::{self, AggregateUDF};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::{Column, Literal};
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};
use transom_core::{Accumulator, Argument, Error, ForeignAggregate, SortKey};

/// Adapts an aggregate for a call with these arguments, which already have the types it takes, and
/// this ORDER BY of its own.
pub fn foreign_aggregate(
    aggregate: Arc<AggregateUDF>,
    arguments: &[Argument],
    own_order: &[SortKey],
    schema: &SchemaRef,
) -> Result<Arc<dyn ForeignAggregate>> {
    let column = |index| -> Arc<dyn PhysicalExpr> {
        Arc::new(Column::new(schema.field(index).name(), index))
    };
    let arguments = arguments.iter().map(|argument| match argument {
        Argument::Column(index) => Ok(column(*index)),
        Argument::Constant(value) => {
            Ok(Arc::new(Literal::new(ScalarValue::try_from_array(value, 0)?)) as _)
        }
    });
    // The core puts the rows in order. Only WITHIN GROUP reads a meaning into the direction too.
    let direction = own_order.iter().filter(|_| aggregate.supports_within_group_clause());
    let direction = direction.map(|key| {
        let options = SortOptions::new(key.descending, key.nulls_first);
        PhysicalSortExpr::new(column(key.column), options)
    });
    let call = AggregateExprBuilder::new(aggregate.clone(), arguments.collect::<Result<_>>()?)
        .alias(aggregate.name())
        .schema(schema.clone())
        .order_by(direction.collect())
        .build()?;
    // An aggregate checks its constants here, and the error should come before any data is read.
    call.create_accumulator()?;
    Ok(Arc::new(Adapter(call)))
}

#[derive(Debug)]
struct Adapter(AggregateFunctionExpr);

impl ForeignAggregate for Adapter {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn result_type(&self) -> DataType {
        self.0.field().data_type().clone()
    }

    fn accumulator(&self) -> transom_core::Result<Box<dyn Accumulator>> {
        Ok(Box::new(State(self.0.create_accumulator().map_err(to_core)?)))
    }
}

struct State(Box<dyn logical_expr::Accumulator>);

impl Accumulator for State {
    fn update(&mut self, arguments: &[ArrayRef]) -> transom_core::Result<()> {
        self.0.update_batch(arguments).map_err(to_core)
    }

    fn evaluate(&mut self) -> transom_core::Result<ArrayRef> {
        self.0.evaluate().and_then(|value| value.to_array()).map_err(to_core)
    }
}

fn to_core(error: DataFusionError) -> Error {
    Error::Foreign(Box::new(error))
}
