//! What a DataFusion program gains, and what it keeps.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::error::Result;
use datafusion::functions_window::expr_fn::{lag, rank};
use datafusion::logical_expr::{
    Accumulator, ExprFunctionExt, PartitionEvaluator, Volatility, create_udaf, create_udwf,
};
use datafusion::prelude::{DataFrame, SessionContext, col, lit};
use datafusion::scalar::ScalarValue;
use transom_sql::{Bound, Frame, FrameUnit, WindowCall};

use crate::{query, rows, session};

/// Checks that one operator of ours, and none of DataFusion's, computes these rows.
async fn check(frame: DataFrame, expected: &str) {
    let plan = rows(frame.clone().explain(false, false).unwrap()).await.unwrap();
    assert_eq!(plan.matches("TransomWindowExec").count(), 1, "{plan}");
    assert!(!plan.contains("WindowAggExec"), "{plan}");
    assert_eq!(rows(frame).await.unwrap(), expected);
}

#[tokio::test]
async fn datafusions_own_sql_runs_on_our_operator_and_keeps_its_schema() -> Result<()> {
    let text = "SELECT rank() OVER (ORDER BY x), count(*) OVER (PARTITION BY g),
                       sum(x) OVER (ORDER BY x RANGE 10 PRECEDING) FROM t";
    let (ours, stock) = (session(), SessionContext::new());
    stock.register_table("t", ours.table_provider("t").await?)?;
    let columns = async |context: &SessionContext| {
        let schema = context.sql(text).await?.collect().await?[0].schema();
        let fields = schema.fields().iter();
        Result::<Vec<_>>::Ok(fields.map(|f| (f.name().clone(), f.data_type().clone())).collect())
    };
    assert_eq!(columns(&ours).await?, columns(&stock).await?);
    check(ours.sql(text).await?, "4 3 50 | 3 1 40 | 1 3 20 | 1 3 20").await;
    Ok(())
}

#[tokio::test]
async fn data_frames_mix_their_calls_with_ours() -> Result<()> {
    let moving = WindowCall::named("sum", vec![col("x")])?
        .order_by([col("id").sort(true, false)])
        .frame(Frame::new(FrameUnit::Rows, Bound::Preceding(col("g") * lit(1)), Bound::CurrentRow));
    let frame = session().table("t").await?.select([
        rank().order_by(vec![col("x").sort(false, true)]).build()?.alias("place"),
        lag(col("x"), Some(1), Some(0_i64.into())).partition_by(vec![col("g")]).build()?,
        moving.into_expr(),
    ])?;
    check(frame, "1 0 30 | 2 0 50 | 3 30 30 | 3 10 20").await;
    Ok(())
}

/// Writes its values one after another, as the digits of a number.
#[derive(Debug, Default)]
struct Digits(i64);

impl Accumulator for Digits {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        let digits = arguments[0].as_primitive::<Int64Type>().iter().flatten();
        self.0 = digits.fold(self.0, |number, digit| number * 10 + digit);
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.0.into())
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }
}

fn register_digits(context: &SessionContext, name: &str) {
    let (long, volatility) = (DataType::Int64, Volatility::Immutable);
    let accumulator = Arc::new(|_: datafusion::logical_expr::function::AccumulatorArgs| {
        Ok(Box::<Digits>::default() as _)
    });
    let (types, result) = (vec![long.clone()], Arc::new(long));
    context.register_udaf(create_udaf(
        name,
        types.clone(),
        result,
        volatility,
        accumulator,
        types.into(),
    ));
}

#[tokio::test]
async fn a_users_aggregate_takes_every_clause() -> Result<()> {
    let context = session();
    register_digits(&context, "digits");
    let text = "SELECT digits(id::int) OVER w, digits(DISTINCT g ORDER BY g DESC) OVER w,
                       digits(id) FILTER (WHERE g = 1) OVER (ORDER BY id)
                FROM t
                WINDOW w AS (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW)";
    check(transom_sql::sql(&context, text).await?, "2 2 1 | 13 1 1 | 124 21 13 | 23 21 134").await;
    Ok(())
}

#[tokio::test]
async fn a_users_aggregate_keeps_a_name_of_ours_in_datafusions_sql() -> Result<()> {
    let context = session();
    register_digits(&context, "product");
    let frame = context.sql("SELECT product(id) OVER (ORDER BY id) FROM t").await?;
    check(frame, "1 | 12 | 123 | 1234").await;
    Ok(())
}

#[derive(Debug)]
struct Countdown;

impl PartitionEvaluator for Countdown {
    fn evaluate_all(&mut self, _: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from_iter_values((0..rows as i64).rev())))
    }
}

#[tokio::test]
async fn a_users_window_function_still_works() -> Result<()> {
    let context = session();
    let evaluator = Arc::new(|| Ok(Box::new(Countdown) as _));
    let long = DataType::Int64;
    let volatility = Volatility::Immutable;
    context.register_udwf(create_udwf(
        "countdown",
        long.clone(),
        long.into(),
        volatility,
        evaluator,
    ));
    let text = "SELECT countdown(x) OVER w, rank() OVER w, countdown(x) OVER () >= 0
                FROM t WINDOW w AS (PARTITION BY g ORDER BY id) ORDER BY id";
    assert_eq!(query(&context, text).await?, "2 1 true | 0 1 true | 1 2 true | 0 3 true");
    Ok(())
}

#[tokio::test]
async fn queries_without_windows_are_planned_as_before() -> Result<()> {
    let (ours, stock) = (session(), SessionContext::new());
    stock.register_table("t", ours.table_provider("t").await?)?;
    let text = "EXPLAIN SELECT x / 2.0 AS half FROM t WHERE g = 1 ORDER BY half LIMIT 2";
    assert_eq!(rows(ours.sql(text).await?).await?, rows(stock.sql(text).await?).await?);
    Ok(())
}

#[tokio::test]
async fn explain_shows_each_window_once_with_what_it_shares_and_its_methods() -> Result<()> {
    let text = "EXPLAIN SELECT sum(x) OVER w, rank() OVER w, approx_distinct(x) OVER w,
                               median(x) OVER (PARTITION BY g ORDER BY x ROWS 1 PRECEDING)
                FROM t WINDOW w AS (PARTITION BY g ORDER BY id)";
    let plan = query(&session(), text).await?;
    for part in [
        "ORDER BY id",
        "ORDER BY x",
        "shares its groups",
        "running state",
        "general fallback",
        "sorted set",
    ] {
        assert_eq!(plan.matches(part).count(), 1, "{part} in {plan}");
    }
    Ok(())
}

#[tokio::test]
async fn names_and_plans_read_like_the_query() -> Result<()> {
    let context = session();
    let text = "SELECT rank() OVER w, rank() OVER (), nth_value(x, 2) FROM LAST OVER w,
                       x - lag(x) OVER (ORDER BY id ROWS 1 PRECEDING EXCLUDE TIES)
                FROM t WINDOW w AS (ORDER BY x GROUPS 1 PRECEDING EXCLUDE GROUP)";
    let frame = transom_sql::sql(&context, text).await?;
    let names: Vec<_> = frame.schema().fields().iter().map(|field| field.name()).collect();
    assert_eq!(names, ["rank", "rank_1", "nth_value", "x - lag(x)"]);

    let plan = query(&context, &format!("EXPLAIN VERBOSE {text}")).await?;
    assert!(plan.contains("FROM LAST") && plan.contains("EXCLUDE GROUP"), "{plan}");
    assert!(!plan.contains("transom_window") && !plan.contains("own_order"), "{plan}");
    Ok(())
}
