//! The windows in a plain DataFusion session. The language itself is tested by the sqllogictest
//! files of the `transom` crate.

mod correlation;
mod limits;
mod operator;
mod session;
mod shortcuts;

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::util::display::array_value_to_string;
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::prelude::{DataFrame, SessionContext};
use transom_sql::Settings;

/// A session with the table `t(id, g, x)`.
fn session() -> SessionContext {
    let context = SessionContext::new();
    let columns = [("id", [1, 2, 3, 4]), ("g", [1, 2, 1, 1]), ("x", [30, 20, 10, 10])];
    let columns = columns
        .map(|(name, values)| (name, Arc::new(Int64Array::from(values.to_vec())) as ArrayRef));
    register(&context, vec![vec![RecordBatch::try_from_iter(columns).unwrap()]]);
    transom_sql::install(&context, Settings::default());
    context
}

/// Registers these partitions as the table `t`.
fn register(context: &SessionContext, partitions: Vec<Vec<RecordBatch>>) {
    let table = MemTable::try_new(partitions[0][0].schema(), partitions).unwrap();
    context.register_table("t", Arc::new(table)).unwrap();
}

/// The rows, as in `1 a | 2 b`. A null is an empty cell.
async fn rows(frame: DataFrame) -> Result<String> {
    let mut lines = Vec::new();
    for batch in frame.collect().await? {
        for row in 0..batch.num_rows() {
            let cells = batch.columns().iter().map(|column| array_value_to_string(column, row));
            lines.push(cells.collect::<Result<Vec<_>, _>>()?.join(" "));
        }
    }
    Ok(lines.join(" | "))
}

async fn query(context: &SessionContext, text: &str) -> Result<String> {
    rows(transom_sql::sql(context, text).await?).await
}
