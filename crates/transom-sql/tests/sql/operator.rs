//! Order, copies, memory and cancellation.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use datafusion::error::Result;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::{StreamExt, TryStreamExt};
use transom_sql::Settings;

use crate::{query, register};

/// A table whose `id` counts from 0 through four partitions of `batches` batches of 1,000 rows.
fn numbered(batches: i64, memory: usize) -> (SessionContext, Vec<RecordBatch>) {
    let runtime = RuntimeEnvBuilder::new().with_memory_limit(memory, 1.0).build_arc().unwrap();
    let config = SessionConfig::new().with_target_partitions(4);
    let context = SessionContext::new_with_config_rt(config, runtime);
    transom_sql::install(&context, Settings::default());
    let batch = |number: i64| {
        let ids = Int64Array::from_iter_values(number * 1000..(number + 1) * 1000);
        RecordBatch::try_from_iter([("id", Arc::new(ids) as ArrayRef)]).unwrap()
    };
    let all: Vec<_> = (0..4 * batches).map(batch).collect();
    register(&context, all.chunks(batches as usize).map(<[_]>::to_vec).collect());
    (context, all)
}

fn ids(batch: &RecordBatch) -> &[i64] {
    batch.column(0).as_primitive::<Int64Type>().values()
}

#[tokio::test(flavor = "multi_thread")]
async fn partitions_stream_in_index_order() -> Result<()> {
    let (context, _) = numbered(25, 1 << 30);
    let plan = context.sql("SELECT id * 2 FROM t").await?.create_physical_plan().await?;
    assert_eq!(plan.properties().partitioning.partition_count(), 4);
    let batches: Vec<_> =
        transom_sql::execute_in_order(plan, context.task_ctx())?.try_collect().await?;
    assert!(batches.iter().flat_map(ids).copied().eq((0..200_000).step_by(2)));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn windows_meet_rows_in_input_order() -> Result<()> {
    let (context, _) = numbered(25, 1 << 30);
    for (input, expected) in [
        ("SELECT id FROM t", "100000 0"),
        ("SELECT id FROM t WHERE id % 7 < 100 + random()", "100000 0"),
        ("SELECT id FROM t LIMIT 60000", "60000 0"),
        ("SELECT 99999 - id AS id FROM (SELECT id FROM t ORDER BY -id) AS sorted", "100000 0"),
    ] {
        let text = format!(
            "SELECT count(*), max(abs(n - 1 - id))
             FROM (SELECT id, row_number() OVER () AS n FROM ({input}) AS input) AS numbered"
        );
        assert_eq!(query(&context, &text).await?, expected, "{input}");
    }
    Ok(())
}

#[tokio::test]
async fn other_columns_pass_through_without_a_copy() -> Result<()> {
    let (context, input) = numbered(3, 1 << 30);
    let frame = transom_sql::sql(&context, "SELECT id, sum(id) OVER (ORDER BY -id) FROM t").await?;
    let addresses = |batches: &[RecordBatch]| -> Vec<_> {
        batches.iter().map(|batch| ids(batch).as_ptr()).collect()
    };
    assert_eq!(addresses(&frame.collect().await?), addresses(&input));
    Ok(())
}

#[tokio::test]
async fn an_input_past_the_memory_limit_is_spilled_and_memory_is_given_back() -> Result<()> {
    let (context, _) = numbered(25, 2_000_000);
    let text = "SELECT count(*), max(abs(r + id - 100000)), max(abs(n - id))
                FROM (SELECT id, r, row_number() OVER () - 1 AS n
                      FROM (SELECT id, rank() OVER (ORDER BY -id) AS r FROM t) AS ranked) AS numbered";
    assert_eq!(query(&context, text).await?, "100000 0 0");
    let error = query(&context, "SELECT median(id) OVER () FROM t").await.unwrap_err();
    assert!(error.to_string().contains("one frame of median does not fit in 2 MB"), "{error}");
    assert_eq!(context.runtime_env().memory_pool.reserved(), 0);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_the_stream_ends_the_evaluation() -> Result<()> {
    let (context, _) = numbered(250, 1 << 30);
    // Feeding a new accumulator half a million rows for each row would take hours.
    let text = "SELECT approx_distinct(id) OVER (ORDER BY id ROWS 500000 PRECEDING) FROM t";
    let mut stream = transom_sql::sql(&context, text).await?.execute_stream().await?;
    assert!(tokio::time::timeout(Duration::from_millis(500), stream.next()).await.is_err());
    drop(stream);
    // The evaluation holds its input's memory until it ends.
    let released = async {
        while context.runtime_env().memory_pool.reserved() > 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), released).await.expect("it is still running");
    Ok(())
}
