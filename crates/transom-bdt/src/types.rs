//! The types that decide how a value is coerced, and those that a field declares.

use std::fmt::{self, Display, Formatter};

use serde::Deserialize;
use serde_json::Value as Json;
use transom::arrow::datatypes::DataType;

use crate::actions::word;
use crate::envelope::plain;
use crate::error::{Checked, invalid};
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Null,
    Boolean,
    Integer,
    /// Rounds and compares as a decimal.
    Number,
    /// A double from a file, whose binary noise must not reach a rounding.
    Float,
    Date,
    Timestamp,
    Interval,
    Text,
    List,
    /// The input is not at hand, so the SQL must suit any type.
    Unknown,
}

impl Type {
    pub fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Dictionary(_, values) => Self::of(values),
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Boolean,
            DataType::Date32 | DataType::Date64 => Self::Date,
            DataType::Timestamp(..) => Self::Timestamp,
            DataType::List(_) | DataType::LargeList(_) => Self::List,
            it if it.is_integer() => Self::Integer,
            it if it.is_decimal() => Self::Number,
            it if it.is_floating() => Self::Float,
            it if it.is_string() => Self::Text,
            _ => Self::Unknown,
        }
    }

    /// The type that a `type` or a `businessType` names.
    pub fn named(name: &str) -> Checked<Self> {
        Ok(match &*word(name) {
            "text" | "email" | "phone" | "url" | "dimension" | "multivalue" => Self::Text,
            "number" | "percent" | "currency" | "measure" | "numeric" => Self::Number,
            "boolean" => Self::Boolean,
            "dateonly" => Self::Date,
            "datetime" | "date" => Self::Timestamp,
            _ => Err(invalid(format!(
                "there is no type {name:?}; use TEXT, NUMBER, BOOLEAN, DATE_ONLY or DATETIME"
            )))?,
        })
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Number | Self::Float)
    }

    pub fn is_moment(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp)
    }

    /// The type that holds both, as the branches of a CASE need. Text holds anything.
    pub fn holding(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Text, Self::Unknown) => Self::Text,
            (Self::Integer | Self::Number, Self::Float) => Self::Number,
            (_, wider) => wider,
        }
    }

    /// The type in which the two are compared. Text gives way to anything.
    pub fn comparing(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Null, any) | (Self::Text, any) => any,
            (Self::Integer, Self::Text | Self::Unknown) => Self::Number,
            (known, Self::Text) => known,
            (_, wider) => wider,
        }
    }
}

/// What a field says of its type.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Declaration {
    #[serde(rename = "type")]
    kind: Option<String>,
    business_type: Option<String>,
    precision: Json,
    scale: Json,
    pub format: Json,
}

#[derive(Clone, Copy)]
pub struct Declared {
    pub kind: Type,
    precision: u8,
    scale: u8,
}

impl Declaration {
    pub fn resolve(&self) -> Checked<Option<Declared>> {
        let mut names = self.kind.iter().chain(&self.business_type);
        let Some(name) = names.find(|name| !name.is_empty()) else { return Ok(None) };
        let kind = Type::named(name)?;
        let digits = |json: &Json, what| match plain(json).trim_end_matches(".0").parse::<u32>() {
            _ if json.is_null() || kind != Type::Number => Ok(0),
            Ok(digits) => Ok(digits.min(38) as u8),
            Err(_) => Err(invalid(format!("{what} must be a whole number, not {json}"))),
        };
        let (precision, scale) =
            (digits(&self.precision, "precision")?, digits(&self.scale, "scale")?);
        let precision = if precision == 0 { 10 } else { precision }.max(scale);
        Ok(Some(Declared { kind, precision, scale }))
    }
}

impl Declared {
    /// What does not fit is null. A list stays a list, as a multi-value field does.
    pub fn cast(self, value: Value) -> Value {
        match (self.kind, value.kind) {
            (_, Type::List) => value,
            (Type::Number, _) => value.decimal(self.precision, self.scale),
            (kind, _) => value.to(kind),
        }
    }

    /// As `cast`, for text that a user wrote as a constant.
    pub fn constant(self, text: &str) -> Value {
        self.cast(Value::text(text))
    }
}

impl Display for Declared {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.kind {
            Type::Number => write!(f, "NUMBER({}, {})", self.precision, self.scale),
            Type::Boolean => f.write_str("BOOLEAN"),
            Type::Date => f.write_str("DATE_ONLY"),
            Type::Timestamp => f.write_str("DATETIME"),
            _ => f.write_str("TEXT"),
        }
    }
}
