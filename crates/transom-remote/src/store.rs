//! Keeps a result in a database, as a table or a view.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::LogicalPlan;

use crate::database::TableName;
use crate::drivers::{Connection, texts};
use crate::error::misuse;
use crate::load::Temporary;
use crate::sql::{Engine, Keeping, Statement};
use crate::{Database, Error, Result, placement};

pub struct Destination {
    database: Arc<Database>,
    name: TableName,
    exists: bool,
}

impl Destination {
    /// `name` is a table's, or a schema's and a table's. It must be new, unless `replace` is set.
    pub async fn new(database: Arc<Database>, name: &[String], replace: bool) -> Result<Self> {
        let (name, exists) = match database.find(name).await? {
            Some(_) if !replace => {
                misuse!("{}.{} already exists; ask to replace it", database.name(), name.join("."))
            }
            Some(found)
                if !name.iter().rev().zip([&found.table, &found.schema]).all(|(a, b)| a == b) =>
            {
                misuse!(
                    "{} has {}.{}; spell it in that letter case to replace it",
                    database.name(),
                    found.schema,
                    found.table
                )
            }
            Some(found) => (found, true),
            None => (database.new_name(name).await?, false),
        };
        Ok(Self { database, name, exists })
    }

    /// Returns the number of rows. They wait in a temporary table, so that the new table appears
    /// whole or not at all, and may be made from the one that it replaces.
    pub async fn write_table(&self, rows: SendableRecordBatchStream) -> Result<u64> {
        self.database
            .speaking(async {
                if self.name.is_view {
                    misuse!("{} is a view, and a table cannot replace it", self.name.table);
                }
                let (schema, mut connection) = (rows.schema(), self.database.connect(true).await?);
                let dependents = connection.dependents_sql(&self.name);
                if self.exists
                    && let Some([reason]) = texts(&mut *connection, &dependents).await?.pop()
                {
                    misuse!("{} cannot be replaced: {reason}", self.name.table);
                }
                let (engine, waiting) =
                    (connection.engine(), Temporary::new(Keeping::Stored, false));
                let mut columns = definitions(engine, &schema)?;
                let count = waiting.fill(&mut *connection, rows, true).await?;
                let (table, from) = (self.name.sql(engine), &waiting.name);
                let statements = if engine.is_mysql() {
                    shorten(&mut *connection, from, &mut columns).await?;
                    // Here a definition ends any transaction, but each of these is atomic.
                    let names = schema.fields().iter().enumerate();
                    let names = names.map(|(index, field)| {
                        format!("c{index} AS {}", engine.quote(field.name()))
                    });
                    let body = format!(
                        "({}) SELECT {} FROM {from}",
                        listed(&columns),
                        Vec::from_iter(names).join(", ")
                    );
                    let [new, old] = ["new", "old"].map(|age| {
                        let table = format!("transom_{age}_{}_{from}", std::process::id());
                        TableName { table, ..self.name.clone() }.sql(engine)
                    });
                    match self.exists {
                        false => vec![format!("CREATE TABLE {table} {body}")],
                        true => vec![
                            format!("CREATE TABLE {new} {body}"),
                            format!("RENAME TABLE {table} TO {old}, {new} TO {table}"),
                            format!("DROP TABLE {old}"),
                        ],
                    }
                } else {
                    let fill = format!("INSERT INTO {table} SELECT * FROM {from}");
                    self.transaction(
                        "TABLE",
                        &table,
                        [format!("CREATE TABLE {table} ({})", listed(&columns)), fill],
                    )
                };

                for statement in statements {
                    connection.run(&statement).await?;
                }
                Ok(count)
            })
            .await
    }

    /// `plan` has been optimised.
    pub async fn write_view(&self, plan: &LogicalPlan) -> Result<()> {
        self.database.speaking(async {
            let mut connection = self.database.connect(true).await?;
            let engine = connection.engine();
            let select = placement::written_for(&self.database, plan)?.map_err(|reason| {
                Error::Usage(format!("the database cannot run all of this query, so it cannot be a view there: {reason}"))
            })?;
            let query = Statement::with_literals(&select.for_view(plan.schema().as_arrow()), engine);
            let view = self.name.sql(engine);
            let statements = match engine.is_mysql() && self.exists {
                true => vec![format!("CREATE OR REPLACE VIEW {view} AS {query}")],
                false => {
// SQLite lets a view be made from itself, and complains only when it is read.
let check = format!("SELECT * FROM {view} LIMIT 0");
self.transaction("VIEW", &view, [format!("CREATE VIEW {view} AS {query}"), check])
},
            };
            for statement in statements {
                connection.run(&statement).await?;
            }
            Ok(())
        }).await
    }

    fn transaction(
        &self,
        kind: &str,
        name: &str,
        create: impl IntoIterator<Item = String>,
    ) -> Vec<String> {
        let drop = self.exists.then(|| format!("DROP {kind} {name}"));
        ["BEGIN".to_owned()]
            .into_iter()
            .chain(drop)
            .chain(create)
            .chain(["COMMIT".to_owned()])
            .collect()
    }
}

/// Each column's name and type.
fn definitions(engine: Engine, schema: &Schema) -> Result<Vec<[String; 2]>> {
    if schema.fields().is_empty() {
        misuse!("a table needs a column");
    }
    let column = |field: &FieldRef| {
        Ok([engine.new_name(field.name())?, engine.column_type(field, Keeping::Stored)?])
    };
    schema.fields().iter().map(column).collect()
}

fn listed(columns: &[[String; 2]]) -> String {
    Vec::from_iter(columns.iter().map(|column| column.join(" "))).join(", ")
}

/// MySQL cannot sort by all of a `longtext`, so text that fits becomes `text`.
async fn shorten(
    connection: &mut dyn Connection,
    table: &str,
    columns: &mut [[String; 2]],
) -> Result<()> {
    for (index, [_, kind]) in columns.iter_mut().enumerate() {
        let too_long = format!("SELECT '' FROM {table} WHERE length(c{index}) > 65535 LIMIT 1");
        if let Some(short) = kind.strip_prefix("long")
            && texts::<1>(connection, &too_long).await?.is_empty()
        {
            *kind = short.to_owned();
        }
    }
    Ok(())
}
