//! The types that a client can meet, and the one that stands for each of Arrow's.

use arrow::datatypes::DataType;

macro_rules! scalars {
    ($($scalar:ident $oid:literal $array:literal $name:literal $sql:literal
       $size:literal $category:literal)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Scalar { $($scalar),+ }

        const SCALARS: &[Scalar] = &[$(Scalar::$scalar),+];
        const FACTS: &[Facts] = &[$(Facts {
            oid: $oid, array_oid: $array, name: $name, sql: $sql, size: $size, category: $category
        }),+];
    };
}

struct Facts {
    oid: u32,
    array_oid: u32,
    name: &'static str,
    sql: &'static str,
    size: i16,
    category: char,
}

scalars! {
    Bool          16 1000 "bool"        "boolean"                      1 'B'
    Bytea         17 1001 "bytea"       "bytea"                       -1 'U'
    Char          18 1002 "char"        "\"char\""                     1 'Z'
    Name          19 1003 "name"        "name"                        64 'S'
    Int8          20 1016 "int8"        "bigint"                       8 'N'
    Int2          21 1005 "int2"        "smallint"                     2 'N'
    Int4          23 1007 "int4"        "integer"                      4 'N'
    Text          25 1009 "text"        "text"                        -1 'S'
    Oid           26 1028 "oid"         "oid"                          4 'N'
    Float4       700 1021 "float4"      "real"                         4 'N'
    Float8       701 1022 "float8"      "double precision"             8 'N'
    Bpchar      1042 1014 "bpchar"      "character"                   -1 'S'
    Varchar     1043 1015 "varchar"     "character varying"           -1 'S'
    Date        1082 1182 "date"        "date"                         4 'D'
    Time        1083 1183 "time"        "time without time zone"       8 'D'
    Timestamp   1114 1115 "timestamp"   "timestamp without time zone"  8 'D'
    Timestamptz 1184 1185 "timestamptz" "timestamp with time zone"     8 'D'
    Interval    1186 1187 "interval"    "interval"                    16 'T'
    Numeric     1700 1231 "numeric"     "numeric"                     -1 'N'
    Uuid        2950 2951 "uuid"        "uuid"                        16 'U'
}

/// A scalar, or an array of one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    pub is_array: bool,
}

impl Scalar {
    pub fn alone(self) -> Type {
        Type { scalar: self, is_array: false }
    }

    pub fn array(self) -> Type {
        Type { scalar: self, is_array: true }
    }

    /// Whether the engine holds it as text.
    pub fn is_text(self) -> bool {
        use Scalar::*;
        matches!(self, Char | Name | Text | Bpchar | Varchar | Uuid)
    }
}

impl Type {
    pub fn all() -> impl Iterator<Item = Self> {
        SCALARS.iter().flat_map(|scalar| [scalar.alone(), scalar.array()])
    }

    pub fn with_oid(oid: u32) -> Option<Self> {
        Self::all().find(|it| it.oid() == oid)
    }

    /// The type that SQL calls `name`, whatever its length or precision.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let (before, after) = name.split_once('(').unwrap_or((&name, ""));
        let name = before.to_owned() + after.split_once(')').map_or("", |(_, rest)| rest);
        let item = match name.trim_start_matches("pg_catalog.").trim_end_matches("[]") {
            "int" => "int4",
            "float" | "double" => "float8",
            "decimal" => "numeric",
            other => other,
        };
        let is_array = name.ends_with("[]");
        Self::all()
            .find(|it| it.is_array == is_array && [it.facts().name, it.facts().sql].contains(&item))
    }

    /// What PostgreSQL has no type for is text.
    pub fn of(data_type: &DataType) -> Self {
        use DataType::*;
        let scalar = match data_type {
            Dictionary(_, values) => return Self::of(values),
            RunEndEncoded(_, values) => return Self::of(values.data_type()),
            List(item)
            | LargeList(item)
            | FixedSizeList(item, _)
            | ListView(item)
            | LargeListView(item)
                if !item.data_type().is_nested() =>
            {
                return Self::of(item.data_type()).scalar.array();
            }
            Boolean => Scalar::Bool,
            Int8 | UInt8 | Int16 => Scalar::Int2,
            UInt16 | Int32 => Scalar::Int4,
            UInt32 | Int64 => Scalar::Int8,
            UInt64 | Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => {
                Scalar::Numeric
            }
            Float16 | Float32 => Scalar::Float4,
            Float64 => Scalar::Float8,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Scalar::Bytea,
            Date32 | Date64 => Scalar::Date,
            Time32(_) | Time64(_) => Scalar::Time,
            Timestamp(_, None) => Scalar::Timestamp,
            Timestamp(_, Some(_)) => Scalar::Timestamptz,
            Interval(_) | Duration(_) => Scalar::Interval,
            _ => Scalar::Text,
        };
        scalar.alone()
    }

    fn facts(self) -> &'static Facts {
        &FACTS[self.scalar as usize]
    }

    pub fn oid(self) -> u32 {
        if self.is_array { self.facts().array_oid } else { self.facts().oid }
    }

    /// In bytes, or -1 if it varies.
    pub fn size(self) -> i16 {
        if self.is_array { -1 } else { self.facts().size }
    }

    pub fn category(self) -> char {
        if self.is_array { 'A' } else { self.facts().category }
    }

    /// As in `pg_type`: `int4`, `_int4`.
    pub fn name(self) -> String {
        format!("{}{}", if self.is_array { "_" } else { "" }, self.facts().name)
    }

    /// As people write it: `integer`, `integer[]`.
    pub fn sql(self) -> String {
        format!("{}{}", self.facts().sql, if self.is_array { "[]" } else { "" })
    }
}
