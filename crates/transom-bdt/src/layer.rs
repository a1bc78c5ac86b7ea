//! One SELECT. A node is made of one or more, and every column knows which others it reads.

use crate::types::Type;
use crate::value::Value;
use transom::sql_text::quote;

/// A layer's place in the plan. A layer reads only earlier ones.
pub type LayerId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ColumnId {
    pub layer: LayerId,
    pub index: usize,
}

#[derive(Debug)]
pub struct Layer {
    /// What the SQL calls it.
    pub name: String,
    pub node: usize,
    pub inputs: Vec<LayerId>,
    pub columns: Vec<Column>,
    pub body: Body,
    /// Where columns that are not listed may come from: a prefix, and a layer that cannot list its
    /// own.
    pub unlisted: Vec<(String, LayerId)>,
}

#[derive(Debug)]
pub enum Body {
    /// A table that the user gives.
    Input,
    /// What follows the select list, and the columns that it reads.
    From(Value),
    /// A whole query of the user's.
    Query(String),
    /// An action that cannot run.
    Opaque,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub value: Value,
    /// How the value is made, for people. A column that is only handed on has none.
    pub origin: Option<String>,
    /// Whether computing it changes the number of rows, so that it cannot be left out.
    pub makes_rows: bool,
}

impl Column {
    pub fn kept(name: &str, value: Value) -> Self {
        Self { name: name.to_owned(), value, origin: None, makes_rows: false }
    }

    pub fn made(name: &str, value: Value, origin: impl Into<String>) -> Self {
        Self { origin: Some(origin.into()), ..Self::kept(name, value) }
    }

    /// A column that has no SQL, since it is in an input or comes from an action that cannot run.
    pub fn given(name: &str, kind: Type) -> Self {
        Self::kept(name, Value::new("NULL", kind))
    }

    pub fn renamed(self, name: &str) -> Self {
        let origin = self.origin.or((name != self.name).then(|| format!("{} renamed", self.name)));
        Self { name: name.to_owned(), origin, ..self }
    }

    /// The item of a select list.
    pub fn sql(&self) -> String {
        match quote(&self.name) {
            name if name == self.value.sql => name,
            name => format!("{} AS {name}", self.value.sql),
        }
    }
}
