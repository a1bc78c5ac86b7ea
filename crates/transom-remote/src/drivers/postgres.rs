//! PostgreSQL.

use std::error::Error as StdError;
use std::pin::pin;
use std::time::Duration;

use arrow::datatypes::{DataType, IntervalMonthDayNano};
use async_trait::async_trait;
use bytes::{Buf, Bytes, BytesMut};
use futures::{SinkExt, TryStreamExt};
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{Format, FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Connection, in_background, texts, tls};
use crate::address::{Login, Tls};
use crate::class::{Class, DAY_MICROS};
use crate::database::TableName;
use crate::decode::{Cell, Sink};
use crate::encode::{Value, hex};
use crate::error::unfit;
use crate::sql::{Engine, Server, Statement};
use crate::table::{Column, Description};
use crate::{Error, Result};

/// PostgreSQL counts from the year 2000.
const EPOCH_DAYS: i64 = 10_957;

struct Postgres {
    client: Client,
    tls: MakeRustlsConnect,
    socket: JoinHandle<()>,
    is_busy: bool,
}

pub(super) async fn connect(login: &Login, writes: bool) -> Result<(Box<dyn Connection>, Server)> {
    let mut config = Config::new();
    config.host(&login.host).port(login.port).user(&login.user).application_name("transom");
    config.dbname(login.database.as_ref().unwrap_or(&login.user));
    config.password(login.password.as_deref().unwrap_or_default());
    // So that a server that vanishes without a word is noticed.
    config.keepalives_idle(Duration::from_secs(30)).keepalives_interval(Duration::from_secs(10));
    config.ssl_mode(match login.tls {
        Tls::Disable => SslMode::Disable,
        Tls::Prefer => SslMode::Prefer,
        Tls::Require | Tls::VerifyFull => SslMode::Require,
    });
    let tls = MakeRustlsConnect::new(tls::config(login)?);
    let (client, socket) =
        config.connect(tls.clone()).await.map_err(|error| tls::advise(failure(error)))?;
    let socket = tokio::spawn(async { drop(socket.await) });
    let mut connection = Postgres { client, tls, socket, is_busy: false };
    let about = "SELECT current_setting('server_version'), current_schema(), current_setting('server_encoding')";
    let [version, schema, encoding] = texts(&mut connection, about).await?.remove(0);
    let server = Server::new(
        Engine::Postgres,
        &version,
        Some(schema).filter(|it| !it.is_empty()),
        encoding == "UTF8",
    );
    let settings = format!(
        "SET TimeZone = 'UTC'; SET standard_conforming_strings = on; SET default_transaction_read_only = {}",
        !writes
    );
    // A query then ends soon after Transom does, and takes its temporary tables along.
    if server.version >= 1400 && writes {
        connection.client.batch_execute("SET client_connection_check_interval = 1000").await.ok();
    }

    connection.client.batch_execute(&settings).await.map_err(failure)?;
    Ok((Box::new(connection), server))
}

fn failure(error: tokio_postgres::Error) -> Error {
    match error.as_db_error() {
        // A number out of range, or a limit on a query's size.
        Some(refusal)
            if refusal.code().code() == "22003" || refusal.code().code().starts_with("54") =>
        {
            Error::Unfit(refusal.message().to_owned())
        }
        Some(refusal) => Error::Server(refusal.message().to_owned()),
        None => Error::server(error),
    }
}

#[async_trait]
impl Connection for Postgres {
    fn engine(&self) -> Engine {
        Engine::Postgres
    }

    async fn execute(&mut self, statement: &Statement) -> Result<()> {
        self.client.execute_raw(&statement.text, &statement.values).await.map(drop).map_err(failure)
    }

    async fn read(&mut self, statement: Statement, mut sink: Sink) -> Result<()> {
        self.is_busy = true;
        let mut rows =
            pin!(self.client.query_raw(&statement.text, &statement.values).await.map_err(failure)?);
        while let Some(row) = rows.try_next().await.map_err(failure)? {
            let cell = |index: usize| match row.try_get(index).map_err(failure)? {
                Some(Raw(bytes)) => cell(row.columns()[index].type_(), bytes),
                None => Ok(Cell::Null),
            };
            if sink.push(cell)? {
                sink.flush().await?;
            }
        }
        self.is_busy = false;
        sink.flush().await
    }

    async fn bulk_load(&mut self, table: &str, lines: Vec<u8>) -> Result<bool> {
        let mut copy =
            pin!(self.client.copy_in(&format!("COPY {table} FROM STDIN")).await.map_err(failure)?);
        copy.send(Bytes::from(lines)).await.map_err(failure)?;
        copy.finish().await.map(|_| true).map_err(failure)
    }

    fn tables_sql(&self) -> &'static str {
        "SELECT nspname::text, relname::text AS name, (relkind = 'v')::int::text AS is_view,
                pg_table_is_visible(c.oid)::int::text AS is_near
         FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
         WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'"
    }

    fn dependents_sql(&self, table: &TableName) -> String {
        let name = Statement::hole(&table.sql(Engine::Postgres));
        format!(
            "SELECT 'it is or has a partition' FROM pg_inherits WHERE {name}::text::regclass IN (inhrelid, inhparent)"
        )
    }

    async fn describe(&mut self, table: &TableName) -> Result<Description> {
        let name = table.sql(Engine::Postgres);
        // The planner's guess also serves for a view, and for a table that was never analysed.
        let plan = texts::<1>(self, &format!("EXPLAIN SELECT FROM {name}")).await?;
        let rows = plan[0][0]
            .rsplit_once("rows=")
            .and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        let rows: f64 = rows.unwrap_or(1e6);
        let sql = format!(
            "SELECT attname::text, typname::text, modifier::text,
                    (attcollation NOT IN (0, 100))::text,
                    (SELECT max(n_distinct)::text FROM pg_stats AS s
                     WHERE (schemaname, tablename, s.attname) = ({}, {}, a.attname))
             FROM pg_attribute AS a, LATERAL (
                 WITH RECURSIVE domains(kind, modifier) AS (
                     SELECT atttypid, atttypmod UNION ALL
                     SELECT typbasetype, greatest(modifier, typtypmod) FROM domains, pg_type WHERE oid = kind
                 ) SELECT typname, modifier FROM domains, pg_type WHERE oid = kind AND typbasetype = 0
             ) AS base
             WHERE attrelid = {}::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            Statement::hole(&table.schema), Statement::hole(&table.table), Statement::hole(&name)
        );
        let mut columns = Vec::new();
        for [column, kind, modifier, is_collated, distinct] in texts(self, &sql).await? {
            let own = format!("t.{}", Engine::Postgres.quote(&column));
            let (plain, fault) = match kind.as_str() {
                // The user may be allowed to read only the other columns.
                "numeric" => {
                    match self.numeric_type(modifier.parse().unwrap_or(-1), &own, &name).await {
                        Ok(found) => (found, None),
                        Err(error) => (None, Some(format!("cannot be read: {error}"))),
                    }
                }
                _ => (plain_type(&kind).filter(|_| is_collated != "true"), None),
            };
            let (data_type, sql) = match (plain, kind.as_str()) {
                (Some(plain), _) => (plain, own),
                (_, "numeric") => (DataType::Float64, format!("{own}::float8")),
                (_, "oid") => (DataType::Int64, format!("{own}::int8")),
                (_, "money") => (DataType::Decimal128(22, 3), format!("{own}::numeric")),
                _ => (DataType::Utf8, format!("({own}::text COLLATE \"C\")")),
            };
            // A negative count is a share of the rows.
            let distinct =
                distinct.parse().ok().map(|it: f64| if it < 0.0 { -it * rows } else { it });
            columns.push(Column {
                distinct: distinct.filter(|it| *it > 0.0),
                fault,
                ..Column::new(&column, data_type, sql)
            });
        }
        Ok(Description { columns, rows })
    }
}

impl Postgres {
    /// The decimal type that holds all of a column's values, if there is one. Unless the column
    /// declares it, finding it takes a scan.
    async fn numeric_type(
        &mut self,
        modifier: i32,
        column: &str,
        table: &str,
    ) -> Result<Option<DataType>> {
        if let (digits @ 1..=38, scale) = ((modifier - 4) >> 16, (modifier - 4) & 0xffff)
            && scale <= digits
        {
            return Ok(Some(DataType::Decimal128(digits as u8, scale as i8)));
        }
        let sql = format!(
            "SELECT max(scale({column}))::text, trunc(max(abs({column})))::text FROM {table} AS t"
        );
        let [scale, greatest] = texts(self, &sql).await?.remove(0);
        let scale: usize = scale.parse().unwrap_or(0);
        let fits =
            greatest.bytes().all(|byte| byte.is_ascii_digit()) && greatest.len() + scale <= 38;
        Ok(fits.then_some(DataType::Decimal128(38, scale as i8)))
    }
}

fn plain_type(name: &str) -> Option<DataType> {
    let class = match name {
        "int2" => return Some(DataType::Int16),
        "int4" => return Some(DataType::Int32),
        "float4" => return Some(DataType::Float32),
        "bool" => Class::Boolean,
        "int8" => Class::Integer,
        "float8" => Class::Float,
        "text" | "varchar" => Class::Text,
        "bytea" => Class::Binary,
        "date" => Class::Date,
        "time" => Class::Time,
        "timestamp" | "timestamptz" => Class::Timestamp { zoned: name.ends_with("tz") },
        "interval" => Class::Interval,
        _ => return None,
    };
    Some(class.data_type())
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if self.is_busy {
            // Otherwise the driver would read the rest of the rows, and the server go on sorting.
            self.socket.abort();
            let (token, tls) = (self.client.cancel_token(), self.tls.clone());
            in_background(async move { drop(token.cancel_query(tls).await) });
        }
    }
}

#[inline]
fn cell<'a>(kind: &Type, mut bytes: &'a [u8]) -> Result<Cell<'a>> {
    Ok(match *kind {
        Type::BOOL | Type::INT2 | Type::INT4 | Type::INT8 | Type::TIME => {
            Cell::Integer(bytes.get_int(bytes.len()))
        }
        Type::FLOAT4 => Cell::Float(bytes.get_f32().into()),
        Type::FLOAT8 => Cell::Float(bytes.get_f64()),
        Type::DATE => match bytes.get_i32() {
            i32::MIN | i32::MAX => unfit!("a date is infinite"),
            days => Cell::Integer(i64::from(days) + EPOCH_DAYS),
        },
        Type::TIMESTAMP | Type::TIMESTAMPTZ => {
            match Some(bytes.get_i64())
                .filter(|it| *it != i64::MIN)
                .and_then(|it| it.checked_add(EPOCH_DAYS * DAY_MICROS))
            {
                Some(micros) => Cell::Integer(micros),
                None => unfit!("a timestamp is infinite"),
            }
        }
        Type::INTERVAL => {
            let Some(nanos) = bytes.get_i64().checked_mul(1000) else {
                unfit!("an interval is too long")
            };
            let days = bytes.get_i32();
            Cell::Interval(IntervalMonthDayNano::new(bytes.get_i32(), days, nanos))
        }
        Type::NUMERIC => numeric(bytes)
            .ok_or_else(|| Error::Unfit("a numeric is NaN, infinite or too long".into()))?,
        _ => Cell::Bytes(bytes),
    })
}

/// Groups of four digits, after their count, the first one's power of 10,000, the sign and the scale.
fn numeric(mut bytes: &[u8]) -> Option<Cell<'static>> {
    let [count, weight, sign, _] = [(); 4].map(|()| i32::from(bytes.get_i16()));
    let (mut digits, mut places) = (0_i128, 4 * (count - weight - 1));
    for left in (0..count).rev() {
        let (mut group, mut unit) = (bytes.get_i16(), 10_000);
        while left == 0 && group != 0 && group % 10 == 0 {
            (group, unit, places) = (group / 10, unit / 10, places - 1);
        }
        digits = digits.checked_mul(unit)?.checked_add(group.into())?;
    }
    match sign {
        0 if digits == 0 => Some(Cell::Integer(0)),
        0 => Some(Cell::Decimal(digits, places)),
        0x4000 => Some(Cell::Decimal(-digits, places)),
        _ => None,
    }
}

type Conversion<T> = Result<T, Box<dyn StdError + Sync + Send>>;

struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Conversion<Self> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// Values go as text, which the server reads as whatever type it expects.
impl ToSql for Value {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Conversion<IsNull> {
        let text = match self {
            Self::Null => return Ok(IsNull::Yes),
            Self::Integer(value) => &value.to_string(),
            Self::Float(value) => &format!("{value:e}"),
            Self::Text(text) => text,
            Self::Bytes(bytes) => &format!("\\x{}", hex(bytes)),
        };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
