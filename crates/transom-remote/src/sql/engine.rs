//! How each engine spells names and types.

use std::fmt;

use arrow::datatypes::{DataType, Field};

use crate::Result;
use crate::class::Class;
use crate::error::{misuse, unfit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    Postgres,
    MySql,
    MariaDb,
    Sqlite,
}

/// What a table is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub(crate) enum Keeping {
    /// For Transom's own SQL, in which MySQL's text is bytes and SQLite's dates are numbers.
    Temporary,
    /// For people.
    Stored,
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["PostgreSQL", "MySQL", "MariaDB", "SQLite"][*self as usize])
    }
}

impl Engine {
    pub fn is_mysql(self) -> bool {
        matches!(self, Self::MySql | Self::MariaDb)
    }

    pub fn quote(self, name: &str) -> String {
        // Elsewhere a name in double quotes may be taken for text.
        let mark = if self == Self::Postgres { "\"" } else { "`" };
        format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
    }

    /// Quotes a name that the server is to keep as it is.
    pub fn new_name(self, name: &str) -> Result<String> {
        if name.contains('\0') || (self == Self::Postgres && name.len() > 63) {
            misuse!("{self} cannot keep the name {name:?}");
        }
        Ok(self.quote(name))
    }

    pub fn class_of(self, data_type: &DataType, keeping: Keeping) -> Result<Class> {
        let holds = |class: &Class| match class {
            Class::Interval => self == Self::Postgres,
            Class::Decimal(..) if self == Self::Sqlite => keeping == Keeping::Stored,
            Class::Decimal(_, scale) => !self.is_mysql() || *scale <= 30,
            _ => true,
        };
        if data_type.is_null() && keeping == Keeping::Stored {
            return Ok(Class::Text);
        }
        match Class::of(data_type).filter(holds) {
            Some(class) => Ok(class),
            None => unfit!("{self} lacks the type {data_type}"),
        }
    }

    /// Whether such values are days or microseconds there, as in Arrow.
    pub fn counts_time(self, class: Class, keeping: Keeping) -> bool {
        (self, keeping) == (Self::Sqlite, Keeping::Temporary)
            && matches!(class, Class::Date | Class::Time | Class::Timestamp { .. })
    }

    pub fn column_type(self, field: &Field, keeping: Keeping) -> Result<String> {
        let class = self.class_of(field.data_type(), keeping);
        let class = class.map_err(|error| error.about(&format!("column {:?}", field.name())))?;
        let name = match (class, keeping) {
            (Class::Text | Class::Binary, Keeping::Temporary) if self.is_mysql() => "blob",
            (Class::Text, _) if self.is_mysql() => {
                "longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
            }
            (Class::Binary, _) if self.is_mysql() => "longblob",
            (Class::Integer, _) if self.is_mysql() => "bigint",
            _ => return Ok(self.type_name(class, field.data_type())),
        };
        Ok(name.to_owned())
    }

    /// The name to cast to.
    pub(super) fn type_name(self, class: Class, data_type: &DataType) -> String {
        use DataType::{Float32, Int8, Int16, Int32, UInt8, UInt16};
        let [postgres, mysql, sqlite] = match class {
            Class::Decimal(digits, scale) => return format!("decimal({digits}, {scale})"),
            Class::Boolean => ["boolean"; 3],
            Class::Integer if matches!(data_type, Int8 | Int16 | UInt8) => {
                ["smallint", "signed", "integer"]
            }
            Class::Integer if matches!(data_type, Int32 | UInt16) => {
                ["integer", "signed", "integer"]
            }
            Class::Integer => ["bigint", "signed", "integer"],
            Class::Float if *data_type == Float32 => ["real", "double", "real"],
            Class::Float => ["double precision", "double", "real"],
            Class::Text => ["text", "binary", "text"],
            Class::Binary => ["bytea", "binary", "blob"],
            Class::Date => ["date"; 3],
            Class::Time => ["time", "time(6)", "time"],
            Class::Timestamp { zoned: false } => ["timestamp", "datetime(6)", "timestamp"],
            Class::Timestamp { zoned: true } => ["timestamptz", "datetime(6)", "timestamptz"],
            Class::Interval => ["interval"; 3],
        };
        [postgres, mysql, mysql, sqlite][self as usize].to_owned()
    }

    /// A value of Transom's own SQL, as people expect it in a view.
    pub(super) fn for_people(self, sql: &str, class: Class) -> String {
        let moment = |function: &str| {
            let micros = format!("(({sql} % 1000000 + 1000000) % 1000000)");
            format!(
                "{function}(({sql} - {micros}) / 1000000, 'unixepoch') || iif({micros}, printf('.%06d', {micros}), '')"
            )
        };
        match (self, class) {
            (Self::MySql | Self::MariaDb, Class::Text) => format!("CONVERT({sql} USING utf8mb4)"),
            (Self::Sqlite, Class::Date) => format!("date({sql} * 86400, 'unixepoch')"),
            (Self::Sqlite, Class::Time) => moment("time"),
            (Self::Sqlite, Class::Timestamp { .. }) => moment("datetime"),
            _ => sql.to_owned(),
        }
    }
}

const AS_BYTES: [&str; 2] = ["CAST(CONVERT(", " USING utf8mb4) AS binary)"];

/// MySQL's text as UTF-8 bytes. Its collations ignore letter case or trailing spaces.
pub(crate) fn as_bytes(sql: &str) -> String {
    AS_BYTES.join(sql)
}

/// What [`as_bytes`] was given, if that made `sql`.
pub(super) fn as_collated(sql: &str) -> Option<&str> {
    sql.strip_prefix(AS_BYTES[0])?.strip_suffix(AS_BYTES[1])
}
