//! MySQL and MariaDB.

use arrow::datatypes::DataType;
use async_trait::async_trait;
use chrono::{Datelike, NaiveDate};
use futures::{StreamExt, stream};

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, Opts, OptsBuilder, Params, Row, SslOpts};

use super::{Connection, in_background, texts, tls};
use crate::address::{Login, Tls};
use crate::class::{Class, DAY_MICROS};
use crate::database::TableName;
use crate::decode::{Cell, Sink};
use crate::encode::Value;
use crate::error::unfit;
use crate::sql::{Engine, Server, Statement, as_bytes};
use crate::table::{Column, Description};
use crate::{Error, Result};

/// A TEXT has up to 65,535 bytes, and three times as many in UTF-8. A sort needs room for 15 rows.
/// The server gives up on a client that reads no rows for `net_write_timeout` seconds.
const SETTINGS: &str = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES',
    max_sort_length = 200000, sort_buffer_size = 33554432, net_write_timeout = 86400,
    sql_select_limit = 18446744073709551615, autocommit = 1";

/// Without this it joins tables that have no index row by row.
const MARIADB_SETTINGS: &str =
    "SET join_cache_level = 4, join_buffer_size = 16777216, join_buffer_space_limit = 67108864";

struct MySql {
    connection: Conn,
    engine: Engine,
    is_busy: bool,
}

pub(super) async fn connect(login: &Login, writes: bool) -> Result<(Box<dyn Connection>, Server)> {
    let plain = OptsBuilder::default()
        .ip_or_hostname(&login.host)
        .tcp_port(login.port)
        .socket(Some(&login.host).filter(|host| host.starts_with('/')))
        .prefer_socket(false)
        .tcp_keepalive(Some(std::time::Duration::from_secs(30)))
        .user(Some(&login.user))
        .pass(login.password.as_ref())
        .db_name(login.database.as_ref());
    let ssl = match login.tls {
        Tls::Disable => None,
        Tls::Prefer | Tls::Require => Some(
            SslOpts::default()
                .with_danger_accept_invalid_certs(true)
                .with_danger_skip_domain_validation(true),
        ),
        Tls::VerifyFull => {
            let roots = tls::roots(login)?.into_iter().map(|root| root.to_vec().into());
            Some(
                SslOpts::default()
                    .with_disable_built_in_roots(true)
                    .with_root_certs(roots.collect()),
            )
        }
    };
    let connection = match Conn::new(plain.clone().ssl_opts(ssl)).await {
        Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer))
            if login.tls == Tls::Prefer =>
        {
            Conn::new(plain).await
        }
        outcome => outcome,
    };
    let connection = connection.map_err(|error| tls::advise(failure(error)))?;
    let mut connection = MySql { connection, engine: Engine::MySql, is_busy: false };
    connection.run(SETTINGS).await?;
    let [version] = texts(&mut connection, "SELECT version()").await?.remove(0);
    if version.contains("MariaDB") {
        connection.engine = Engine::MariaDb;
        connection.run(MARIADB_SETTINGS).await?;
    }
    if !writes {
        connection.run("SET SESSION TRANSACTION READ ONLY").await?;
    }
    let server = Server::new(connection.engine, &version, login.database.clone(), true);
    Ok((Box::new(connection), server))
}

fn failure(error: mysql_async::Error) -> Error {
    match error {
        // Out of sort memory, too many columns, too large a row, and a number out of range.
        mysql_async::Error::Server(refusal)
            if matches!(refusal.code, 1038 | 1117 | 1118 | 1690) =>
        {
            Error::Unfit(refusal.message)
        }
        mysql_async::Error::Server(refusal) => Error::Server(refusal.message),
        other => Error::server(other),
    }
}

fn parameters(values: &[Value]) -> Params {
    let value = |value: &Value| match value {
        Value::Null => mysql_async::Value::NULL,
        Value::Integer(value) => value.into(),
        Value::Float(value) => value.into(),
        Value::Text(text) => text.into(),
        Value::Bytes(bytes) => bytes.into(),
    };
    Vec::from_iter(values.iter().map(value)).into()
}

#[async_trait]
impl Connection for MySql {
    fn engine(&self) -> Engine {
        self.engine
    }

    async fn execute(&mut self, Statement { text, values }: &Statement) -> Result<()> {
        let outcome = match values.is_empty() {
            true => self.connection.query_drop(text).await,
            false => self.connection.exec_drop(text, parameters(values)).await,
        };
        outcome.map_err(failure)
    }

    async fn read(&mut self, Statement { text, values }: Statement, mut sink: Sink) -> Result<()> {
        self.is_busy = true;
        let mut rows =
            self.connection.exec_iter(text, parameters(&values)).await.map_err(failure)?;
        while let Some(row) = rows.next().await.map_err(failure)? {
            if sink.push(|index| cell(&row, index))? {
                sink.flush().await?;
            }
        }
        rows.drop_result().await.map_err(failure)?;
        self.is_busy = false;
        sink.flush().await
    }

    async fn bulk_load(&mut self, table: &str, lines: Vec<u8>) -> Result<bool> {
        if texts::<1>(self, "SELECT CAST(@@local_infile + 0 AS char)").await?[0] != ["1"] {
            return Ok(false);
        }
        // Whatever file the server asks for, it is given these bytes.
        let pieces = Vec::from_iter(lines.chunks(1 << 19).map(|piece| Ok(piece.to_vec().into())));
        self.connection.set_infile_handler(async move { Ok(stream::iter(pieces).boxed()) });
        self.run(&format!("LOAD DATA LOCAL INFILE 'rows' INTO TABLE {table} CHARACTER SET binary"))
            .await?;
        // A local load makes warnings of errors.
        if self.connection.get_warnings() > 0 {
            let warning: Option<(String, u32, String)> =
                self.connection.query_first("SHOW WARNINGS").await.map_err(failure)?;
            unfit!("{}", warning.unwrap_or_default().2);
        }
        Ok(true)
    }

    fn tables_sql(&self) -> &'static str {
        "SELECT table_schema, table_name AS name, IF(table_type = 'VIEW', '1', '0') AS is_view,
                IF(table_schema = database(), '1', '0') AS is_near
         FROM information_schema.tables
         WHERE table_schema NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')"
    }

    fn dependents_sql(&self, table: &TableName) -> String {
        let [schema, name] = [&table.schema, &table.table].map(|it| Statement::hole(it));
        format!(
            "SELECT concat('a foreign key of ', table_name, ' refers to it')
             FROM information_schema.referential_constraints
             WHERE unique_constraint_schema = {schema} AND referenced_table_name = {name}"
        )
    }

    async fn describe(&mut self, table: &TableName) -> Result<Description> {
        let [schema, name] = [&table.schema, &table.table].map(|it| Statement::hole(it));
        let this = format!(
            "table_schema = {schema} AND table_name = {name} AND CAST(table_name AS binary) = {name}"
        );
        let sql =
            format!("SELECT CAST(table_rows AS char) FROM information_schema.tables WHERE {this}");
        let rows = texts::<1>(self, &sql)
            .await?
            .first()
            .and_then(|[rows]| rows.parse().ok())
            .unwrap_or(1e6);
        let sql = format!(
            "SELECT column_name, CAST(cardinality AS char) FROM information_schema.statistics
             WHERE {this} AND seq_in_index = 1"
        );
        let indexed = texts::<2>(self, &sql).await?;
        let sql = format!(
            "SELECT column_name, data_type, column_type, CAST(numeric_precision AS char), CAST(numeric_scale AS char)
             FROM information_schema.columns WHERE {this} ORDER BY ordinal_position"
        );
        let columns =
            texts(self, &sql).await?.into_iter().map(|[name, kind, whole, digits, scale]| {
                let size = [digits, scale].map(|it| it.parse().unwrap_or(0));
                let (data_type, sql) =
                    typed(&kind, &whole, size, format!("t.{}", self.engine.quote(&name)));
                Column {
                    distinct: indexed
                        .iter()
                        .find(|[own, _]| *own == name)
                        .and_then(|[_, count]| count.parse().ok()),
                    is_long: matches!(
                        &*kind,
                        "mediumtext" | "longtext" | "mediumblob" | "longblob" | "json"
                    ),
                    ..Column::new(&name, data_type, sql)
                }
            });
        Ok(Description { columns: columns.collect(), rows })
    }
}

/// A column's type, and the SQL that reads it.
fn typed(kind: &str, whole: &str, [digits, scale]: [u8; 2], sql: String) -> (DataType, String) {
    let is_unsigned = whole.contains("unsigned");
    // Arithmetic on an unsigned column fails below zero.
    let signed = if is_unsigned { format!("CAST({sql} AS signed)") } else { sql.clone() };
    let class = match kind {
        "tinyint" if whole == "tinyint(1)" => Class::Boolean,
        "bigint" if is_unsigned => return (DataType::UInt64, sql),
        "bit" if whole == "bit(1)" => return (DataType::Boolean, format!("({sql} + 0)")),
        "bit" => return (DataType::UInt64, format!("({sql} + 0)")),
        "year" => return (DataType::Int32, format!("CAST({sql} AS signed)")),
        "int" if is_unsigned => return (DataType::Int64, signed),
        "tinyint" | "smallint" | "mediumint" | "int" => return (DataType::Int32, signed),
        "bigint" => Class::Integer,
        "decimal" if digits > 38 => Class::Decimal(38, scale.min(18) as i8),
        "decimal" => Class::Decimal(digits, scale as i8),
        // What is computed from a `double(10, 2)` is rounded to two places.
        "float" | "double" if whole.contains('(') => {
            return typed(kind, kind, [0; 2], format!("CAST({sql} AS {kind})"));
        }
        "float" => return (DataType::Float32, sql),
        "double" => Class::Float,
        "date" => Class::Date,
        "time" => Class::Time,
        "datetime" | "timestamp" => Class::Timestamp { zoned: kind == "timestamp" },
        _ if kind.ends_with("binary") || kind.ends_with("blob") => Class::Binary,
        "geometry" | "point" | "linestring" | "polygon" => Class::Binary,
        _ if kind.ends_with("char") || kind.ends_with("text") => {
            return (DataType::Utf8, as_bytes(&sql));
        }
        _ => return (DataType::Utf8, as_bytes(&format!("CAST({sql} AS char)"))),
    };
    (class.data_type(), sql)
}

#[inline]
fn cell(row: &Row, index: usize) -> Result<Cell<'_>> {
    use mysql_async::Value::*;
    let clock = |hours: u8, minutes: u8, seconds: u8, micros: u32| {
        ((i64::from(hours) * 60 + i64::from(minutes)) * 60 + i64::from(seconds)) * 1_000_000
            + i64::from(micros)
    };
    Ok(match *row.as_ref(index).unwrap_or(&NULL) {
        NULL => Cell::Null,
        Bytes(ref bytes) => Cell::Bytes(bytes),
        Int(value) => Cell::Integer(value),
        UInt(value) => Cell::Decimal(value.into(), 0),
        Float(value) => Cell::Float(value.into()),
        Double(value) => Cell::Float(value),
        Date(year, month, day, hours, minutes, seconds, micros) => {
            let Some(date) = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into()) else {
                unfit!("{year:04}-{month:02}-{day:02} is not a date")
            };
            let days = i64::from(date.num_days_from_ce() - 719_163);
            Cell::Moment(days * DAY_MICROS + clock(hours, minutes, seconds, micros))
        }
        Time(is_negative, days, hours, minutes, seconds, micros) => {
            let micros = i64::from(days) * DAY_MICROS + clock(hours, minutes, seconds, micros);
            Cell::Integer(if is_negative { -micros } else { micros })
        }
    })
}

impl Drop for MySql {
    fn drop(&mut self) {
        // Otherwise the driver would read the rest of the rows, and the server go on sorting.
        if self.is_busy {
            let (options, id): (Opts, _) = (self.connection.opts().clone(), self.connection.id());
            in_background(async move {
                if let Ok(mut other) = Conn::new(options).await {
                    other.query_drop(format!("KILL {id}")).await.ok();
                }
            });
        }
    }
}
