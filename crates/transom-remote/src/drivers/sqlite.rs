//! SQLite, in which any column may hold anything, so that types come from a scan of the values.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use futures::executor::block_on;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{InterruptHandle, OpenFlags, ToSql, params_from_iter};

use super::{Connection, texts};
use crate::class::Class;
use crate::database::TableName;
use crate::decode::{Cell, Sink};
use crate::encode::Value;
use crate::error::misuse;
use crate::sql::{Engine, Server, Statement};
use crate::table::{Column, Description};
use crate::{Error, Result};

/// The rows in which distinct values are counted.
const SAMPLE: f64 = 10_000.0;

struct Sqlite {
    connection: Arc<Mutex<rusqlite::Connection>>,
    interrupt: InterruptHandle,
    path: PathBuf,
    /// The file's state when it was opened.
    opened: Option<String>,
}

pub(super) async fn connect(path: &Path, writes: bool) -> Result<(Box<dyn Connection>, Server)> {
    if !path.is_file() {
        misuse!("there is no file {}", path.display());
    }
    let access =
        if writes { OpenFlags::SQLITE_OPEN_READ_WRITE } else { OpenFlags::SQLITE_OPEN_READ_ONLY };
    // An absolute path cannot be taken for a URI.
    let path = std::path::absolute(path).map_err(Error::server)?;
    let connection =
        rusqlite::Connection::open_with_flags(&path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    let interrupt = connection.get_interrupt_handle();
    let mut connection =
        Sqlite { connection: Arc::new(connection.into()), interrupt, path, opened: None };
    connection.opened = connection.state();
    let [encoding] =
        texts(&mut connection, "SELECT encoding FROM pragma_encoding").await?.remove(0);
    let server =
        Server::new(Engine::Sqlite, rusqlite::version(), Some("main".into()), encoding == "UTF-8");
    Ok((Box::new(connection), server))
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error {
            rusqlite::Error::SqlInputError { msg, .. } => Self::Server(msg),
            other => Self::Server(other.to_string()),
        }
    }
}

impl Sqlite {
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let connection = self.connection.clone();
        let work = move || work(&connection.lock().unwrap_or_else(PoisonError::into_inner));
        tokio::task::spawn_blocking(work).await.map_err(Error::server)?
    }
}

#[async_trait]
impl Connection for Sqlite {
    fn engine(&self) -> Engine {
        Engine::Sqlite
    }

    async fn execute(&mut self, statement: &Statement) -> Result<()> {
        let (text, values) = (statement.text.clone(), statement.values.clone());
        self.blocking(move |connection| {
            Ok(connection.execute(&text, params_from_iter(values)).map(drop)?)
        })
        .await
    }

    async fn read(&mut self, statement: Statement, mut sink: Sink) -> Result<()> {
        self.blocking(move |connection| {
            let mut prepared = connection.prepare(&statement.text)?;
            let mut rows = prepared.query(params_from_iter(statement.values))?;
            while let Some(row) = rows.next()? {
                let cell = |index| {
                    Ok(match row.get_ref(index)? {
                        ValueRef::Null => Cell::Null,
                        ValueRef::Integer(value) => Cell::Integer(value),
                        ValueRef::Real(value) => Cell::Float(value),
                        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Cell::Bytes(bytes),
                    })
                };
                if sink.push(cell)? {
                    block_on(sink.flush())?;
                }
            }
            block_on(sink.flush())
        })
        .await
    }

    fn tables_sql(&self) -> &'static str {
        "SELECT 'main', name, iif(type = 'view', '1', '0'), '1' FROM sqlite_schema
         WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    }

    fn dependents_sql(&self, table: &TableName) -> String {
        format!(
            "SELECT 'a foreign key of ' || t.name || ' refers to it'
             FROM sqlite_schema AS t, pragma_foreign_key_list(t.name) AS k
             WHERE t.type = 'table' AND k.\"table\" = {} COLLATE NOCASE",
            Statement::hole(&table.table)
        )
    }

    async fn describe(&mut self, table: &TableName) -> Result<Description> {
        let sql = format!(
            "SELECT name, upper(type) FROM pragma_table_xinfo({}) WHERE hidden <> 1",
            Statement::hole(&table.table)
        );
        let declared = texts::<2>(self, &sql).await?;
        let declared =
            Vec::from_iter(declared.into_iter().map(|[name, kind]| Declared::new(name, &kind)));
        let probes = Vec::from_iter(declared.iter().map(Declared::probe)).join(", ");
        let sql = format!("SELECT count(*), {probes} FROM {} AS t", table.sql(Engine::Sqlite));
        let counts =
            Vec::from_iter(declared.iter().map(|it| format!("count(DISTINCT {})", it.sql)));
        let first_rows = format!("SELECT * FROM {} LIMIT {SAMPLE}", table.sql(Engine::Sqlite));
        let sample = format!("SELECT {} FROM ({first_rows}) AS t", counts.join(", "));
        self.blocking(move |connection| {
            let counts =
                |row: &rusqlite::Row| (0..declared.len()).map(|index| row.get(index)).collect();
            let counts: Vec<f64> = connection.query_row(&sample, [], counts)?;
            let describe = |row: &rusqlite::Row| {
                let columns = declared.iter().zip(1..).map(|(column, index)| {
                    let kinds = row.get::<_, Option<String>>(index)?.unwrap_or_default();
                    // Only values that keep recurring have probably all been seen.
                    let distinct =
                        Some(counts[index - 1]).filter(|count| (2.0..SAMPLE / 5.0).contains(count));
                    Ok(Column { distinct, ..column.holding(&kinds) })
                });
                Ok(Description {
                    rows: row.get(0)?,
                    columns: columns.collect::<rusqlite::Result<_>>()?,
                })
            };
            Ok(connection.query_row(&sql, [], describe)?)
        })
        .await
    }

    /// The size and time of the file and of its log.
    fn state(&self) -> Option<String> {
        let stamp =
            |path: &Path| path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        let mut log = self.path.clone().into_os_string();
        log.push("-wal");
        Some(format!("{:?} {:?}", stamp(&self.path)?, stamp(log.as_ref())))
    }

    /// The file may have been replaced by another.
    async fn is_alive(&mut self) -> bool {
        self.state() == self.opened
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        self.interrupt.interrupt();
    }
}

/// A column, and the type that its declaration suggests.
struct Declared {
    name: String,
    sql: String,
    class: Class,
}

impl Declared {
    fn new(name: String, kind: &str) -> Self {
        let words = [
            ("BOOL", Class::Boolean),
            ("TIMESTAMPTZ", Class::Timestamp { zoned: true }),
            ("TIMESTAMP", Class::Timestamp { zoned: false }),
            ("DATETIME", Class::Timestamp { zoned: false }),
            ("DATE", Class::Date),
            ("TIME", Class::Time),
            ("INT", Class::Integer),
            ("BLOB", Class::Binary),
        ];
        let is_number =
            ["REAL", "FLOA", "DOUB", "DEC", "NUM"].iter().any(|word| kind.contains(word));
        let class = words.into_iter().find(|(word, _)| kind.contains(word)).map(|(_, class)| class);
        let class = class.unwrap_or(if is_number { Class::Float } else { Class::Text });
        Self { sql: format!("t.{}", Engine::Sqlite.quote(&name)), name, class }
    }

    /// Lists the kinds of value in the column. Those that are what it declares are `declared`.
    fn probe(&self) -> String {
        let sql = &self.sql;
        let seconds = |length: usize| {
            let fraction = format!("substr({sql}, {})", length + 1);
            format!(
                "({fraction} = '' OR {fraction} GLOB '.*' AND length({fraction}) <= 7 AND substr({fraction}, 2) NOT GLOB '*[^0-9]*')"
            )
        };
        // The modifier makes 30 February differ from itself.
        let is_declared = match self.class {
            Class::Boolean => format!("{sql} IN (0, 1)"),
            Class::Date => format!("{sql} = date({sql}, '+0 days')"),
            Class::Time => format!(
                "substr({sql}, 1, 8) = time(substr({sql}, 1, 8), '+0 days') AND {}",
                seconds(8)
            ),
            Class::Timestamp { .. } => format!(
                "replace(substr({sql}, 1, 19), 'T', ' ') = datetime(substr({sql}, 1, 19), '+0 days') AND {}",
                seconds(19)
            ),
            _ => {
                // A double would round these.
                let is_long = format!(
                    "typeof({sql}) = 'integer' AND {sql} NOT BETWEEN -(1 << 53) AND 1 << 53"
                );
                return format!(
                    "group_concat(DISTINCT iif({is_long}, 'long integer', typeof({sql})))"
                );
            }
        };
        format!("group_concat(DISTINCT iif({is_declared}, 'declared', typeof({sql})))")
    }

    fn holding(&self, kinds: &str) -> Column {
        let sql = &self.sql;
        let mut kinds =
            Vec::from_iter(kinds.split(',').filter(|kind| !matches!(*kind, "" | "null")));
        if kinds.len() > 1 {
            let plain = if self.class == Class::Boolean { "integer" } else { "text" };
            kinds.iter_mut().filter(|kind| **kind == "declared").for_each(|kind| *kind = plain);
            kinds.sort_unstable();
            kinds.dedup();
        }
        let class = match kinds[..] {
            [] | ["declared"] => self.class,
            ["long integer"] | ["integer", "long integer"] => Class::Integer,
            ["integer"] if self.class != Class::Float => Class::Integer,
            ["integer"] | ["real"] | ["integer", "real"] => Class::Float,
            ["text"] => Class::Text,
            ["blob"] => Class::Binary,
            _ => {
                let fault = format!(
                    "holds {} values; read it through a view that casts it",
                    kinds.join(" and ")
                );
                return Column {
                    fault: Some(fault),
                    ..Column::new(&self.name, Class::Text.data_type(), sql.clone())
                };
            }
        };
        let micros = |length: usize| {
            format!("CAST(substr(substr({sql}, {}) || '000000', 1, 6) AS integer)", length + 2)
        };
        let sql = match class {
            Class::Float if kinds.contains(&"integer") => format!("CAST({sql} AS real)"),
            Class::Text => format!("(CAST({sql} AS text) COLLATE BINARY)"),
            Class::Date => format!("(unixepoch({sql}) / 86400)"),
            Class::Time => {
                format!("(unixepoch(substr({sql}, 1, 8)) % 86400 * 1000000 + {})", micros(8))
            }
            Class::Timestamp { .. } => {
                format!("(unixepoch(substr({sql}, 1, 19)) * 1000000 + {})", micros(19))
            }
            _ => sql.clone(),
        };
        Column::new(&self.name, class.data_type(), sql)
    }
}

impl ToSql for Value {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => slot.assign_null(),
            Self::Integer(value) => slot.assign_int(*value),
            Self::Float(value) => slot.assign_real(*value),
            Self::Text(text) => slot.assign_transient_text(text),
            Self::Bytes(bytes) => slot.assign_transient_blob(bytes),
        }
    }
}
