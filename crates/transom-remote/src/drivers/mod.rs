//! One interface over the three databases' drivers.

mod mysql;
mod postgres;
mod sqlite;
mod tls;

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, Schema};
use async_trait::async_trait;
use tokio::sync::mpsc;

use crate::Result;
use crate::address::Address;
use crate::database::TableName;
use crate::decode::Sink;
use crate::sql::{Engine, Server, Statement};
use crate::table::Description;

/// Dropping one stops its query, and with it go its temporary tables and any open transaction.
#[async_trait]
pub(crate) trait Connection: Send {
    fn engine(&self) -> Engine;

    async fn execute(&mut self, statement: &Statement) -> Result<()>;

    /// Succeeds only once the server has said that the rows are complete.
    async fn read(&mut self, statement: Statement, sink: Sink) -> Result<()>;

    /// Adds tab-separated rows to a table. Returns false if the server does not allow that.
    async fn bulk_load(&mut self, _table: &str, _lines: Vec<u8>) -> Result<bool> {
        Ok(false)
    }

    /// SQL for each table's schema, its name, and 1 or 0 for whether it is a view and whether its
    /// name alone finds it.
    fn tables_sql(&self) -> &'static str;

    /// SQL for each reason that replacing a table would harm another.
    fn dependents_sql(&self, table: &TableName) -> String;

    async fn describe(&mut self, table: &TableName) -> Result<Description>;

    /// Something that changes whenever a description might, if there is such a thing.
    fn state(&self) -> Option<String> {
        None
    }

    async fn is_alive(&mut self) -> bool {
        self.run("SELECT 1").await.is_ok()
    }

    async fn run(&mut self, sql: &str) -> Result<()> {
        self.execute(&Statement::plain(sql)).await
    }
}

pub(crate) async fn connect(
    address: &Address,
    writes: bool,
) -> Result<(Box<dyn Connection>, Server)> {
    match address {
        Address::Postgres(login) => postgres::connect(login, writes).await,
        Address::MySql(login) => mysql::connect(login, writes).await,
        Address::Sqlite(path) => sqlite::connect(path, writes).await,
    }
}

/// The tables that are called `like` in some letter case, or all. Each with whether it is in a
/// schema that SQL can leave out.
pub(crate) async fn list(
    connection: &mut dyn Connection,
    like: Option<&str>,
) -> Result<Vec<(TableName, bool)>> {
    let mut sql = format!("SELECT * FROM ({}) AS t", connection.tables_sql());
    if let Some(name) = like.map(Statement::hole) {
        sql += &format!(" WHERE lower(name) = lower({name})");
    }
    let rows = texts(connection, &sql).await?.into_iter();
    let table = |[schema, table, is_view, is_near]: [String; 4]| {
        (TableName { schema, table, is_view: is_view == "1" }, is_near == "1")
    };
    Ok(rows.map(table).collect())
}

/// The rows of a query whose columns are all text, with nulls as empty text.
pub(crate) async fn texts<const N: usize>(
    connection: &mut dyn Connection,
    sql: &str,
) -> Result<Vec<[String; N]>> {
    let schema = Schema::new(vec![Field::new("catalog", DataType::Utf8, true); N]);
    let (sender, mut batches) = mpsc::channel(1);
    let statement = Statement::with_values(sql, connection.engine());
    let mut rows = Vec::new();
    let gather = async {
        while let Some(Ok(batch)) = batches.recv().await {
            let batch: arrow::array::RecordBatch = batch;
            let text = |row, column| batch.column(column).as_string::<i32>().value(row).to_owned();
            rows.extend(
                (0..batch.num_rows()).map(|row| std::array::from_fn(|column| text(row, column))),
            );
        }
    };
    tokio::join!(
        connection.read(statement, Sink::new(Arc::new(schema), sender, Arc::default())),
        gather
    )
    .0?;
    Ok(rows)
}

/// Runs `stop` in the background, if a runtime is still there to do it.
fn in_background(stop: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(stop);
    }
}
