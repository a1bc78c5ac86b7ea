//! The rows of the system tables.

use arrow::datatypes::{DataType, Field};
use transom::Result;

use super::Scope;
use super::listing::Relation;
use super::narrow::Wanted;
use super::system::{Row, System};
use crate::values::{Scalar, Type};
use crate::{DATABASE, USER};

macro_rules! row {
    ($($value:expr),+) => { vec![$(Some($value.to_string())),+] };
}

/// Reserved here and not in the SQL standard, so a tool should quote them.
const KEYWORDS: [&str; 7] = ["anti", "asof", "ilike", "limit", "offset", "qualify", "semi"];

pub fn rows(table: &System, scope: &Scope, wanted: &Wanted) -> Result<Vec<Row>> {
    let catalog = scope.catalog;
    let schemas = |row: &dyn Fn(&String) -> Row| Ok(catalog.schemas()?.iter().map(row).collect());
    let tables =
        |row: &dyn Fn(&Relation) -> Row| Ok(catalog.relations()?.iter().map(row).collect());
    let columns = |row: fn(&Relation, usize, &Field) -> Row| {
        let mut rows = Vec::new();
        for table in catalog.relations()?.iter().filter(|table| wanted.includes(table)) {
            rows.extend(catalog.columns(table)?.iter().zip(1..).map(|(it, at)| row(table, at, it)));
        }
        Ok(rows)
    };
    match table.name.split_once('.').map_or("", |(_, name)| name) {
        "pg_namespace" => schemas(&|name| row![catalog.oid(&[name]), name]),
        "schemata" => schemas(&|name| row![DATABASE, name, USER]),
        "pg_class" => tables(&|it| row![it.oid, it.name, catalog.oid(&[&it.schema])]),
        "pg_tables" => tables(&|it| row![it.schema, it.name, USER]),
        "tables" => tables(&|it| row![DATABASE, it.schema, it.name, "BASE TABLE"]),
        "pg_attribute" => columns(attribute),
        "columns" => columns(column),
        "pg_type" => Ok(Type::all().map(pg_type).collect()),
        // Npgsql, in Power BI, tells an array type by the function that receives it.
        "pg_proc" => Ok(Type::all().map(|of| row![receiver(of), reader(of, "recv")]).collect()),
        "pg_settings" => Ok(scope.settings.all().map(|(name, value)| row![name, value]).collect()),
        "pg_get_keywords" => Ok(KEYWORDS.map(|word| row![word]).into()),
        "pg_am" => Ok(vec![row![2, "heap"]]),
        "pg_database" => Ok(vec![row![5, DATABASE]]),
        "pg_roles" | "pg_user" => Ok(vec![row![10, USER]]),
        "pg_tablespace" => Ok(vec![row![1663, "pg_default"]]),
        "character_sets" => Ok(vec![row!["UTF8"]]),
        _ => Ok(Vec::new()),
    }
}

fn pg_type(of: Type) -> Row {
    let (item, array) =
        if of.is_array { (of.scalar.alone().oid(), 0) } else { (0, of.scalar.array().oid()) };
    row![of.oid(), of.name(), of.size(), of.category(), item, array, reader(of, "in"), receiver(of)]
}

/// The name of a function that reads the type.
fn reader(of: Type, suffix: &str) -> String {
    if of.is_array { format!("array_{suffix}") } else { of.name() + suffix }
}

/// A number for the function that reads the type in binary.
fn receiver(of: Type) -> u32 {
    10_000 + of.oid()
}

fn attribute(table: &Relation, position: usize, field: &Field) -> Row {
    let of = Type::of(field.data_type());
    let modifier = digits(field).map_or(-1, |(precision, scale)| (precision << 16 | scale) + 4);
    let (dimensions, storage) = (u8::from(of.is_array), if of.size() < 0 { "x" } else { "p" });
    row![table.oid, field.name(), position, of.oid(), of.size(), modifier, dimensions, storage]
}

fn column(table: &Relation, position: usize, field: &Field) -> Row {
    let of = Type::of(field.data_type());
    let [precision, radix, scale, fraction] = match of.scalar {
        _ if of.is_array => [None; 4],
        Scalar::Int2 | Scalar::Int4 | Scalar::Int8 => {
            [Some(i32::from(of.size()) * 8), Some(2), Some(0), None]
        }
        Scalar::Float4 => [Some(24), Some(2), None, None],
        Scalar::Float8 => [Some(53), Some(2), None, None],
        Scalar::Numeric => {
            let (precision, scale) = digits(field).unzip();
            [precision, Some(10), scale, None]
        }
        Scalar::Date => [None, None, None, Some(0)],
        _ => [None, None, None, matches!(of.category(), 'D' | 'T').then_some(6)],
    };
    let data_type = if of.is_array { "ARRAY".into() } else { of.sql() };
    let mut row =
        row![DATABASE, table.schema, table.name, field.name(), position, data_type, of.name()];
    row.extend([precision, radix, scale, fraction].map(|it| Some(it?.to_string())));
    row.push(Some(DATABASE.into()));
    row
}

/// A decimal's precision and scale.
fn digits(field: &Field) -> Option<(i32, i32)> {
    use DataType::*;
    match *field.data_type() {
        Decimal32(precision, scale @ 0..)
        | Decimal64(precision, scale @ 0..)
        | Decimal128(precision, scale @ 0..)
        | Decimal256(precision, scale @ 0..) => Some((precision.into(), scale.into())),
        _ => None,
    }
}
