//! SQL with its bound values.
//!
//! While a query is put together, each text of the user's stands in it in hexadecimal, between NULs.

use super::Engine;
use crate::encode::{Value, hex};

pub(crate) struct Statement {
    pub text: String,
    pub values: Vec<Value>,
}

/// The fewest values that any of the servers can bind.
pub(super) const MOST_VALUES: usize = 32_000;

impl Statement {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), values: Vec::new() }
    }

    /// What stands for `text` in SQL that is being put together.
    pub fn hole(text: &str) -> String {
        format!("\0{}\0", hex(text.as_bytes()))
    }

    pub fn with_values(sql: &str, engine: Engine) -> Self {
        let mut statement = Self::plain("");
        for (sql, text) in pieces(sql) {
            statement.text += sql;
            text.into_iter().for_each(|text| statement.bind(Value::Text(text), engine));
        }
        statement
    }

    /// For a view, which cannot bind values, and for people.
    pub fn with_literals(sql: &str, engine: Engine) -> String {
        let literal = |text: String| match engine {
            _ if !text.contains(['\\', '\0']) => format!("'{}'", text.replace('\'', "''")),
            Engine::Postgres => format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''")),
            Engine::Sqlite => format!("CAST(X'{}' AS text)", hex(text.as_bytes())),
            _ => format!("X'{}'", hex(text.as_bytes())),
        };
        pieces(sql)
            .map(|(sql, text)| sql.to_owned() + &text.map(literal).unwrap_or_default())
            .collect()
    }

    /// Adds a placeholder for `value`.
    pub fn bind(&mut self, value: Value, engine: Engine) {
        self.values.push(value);
        match engine {
            Engine::Postgres => self.text += &format!("${}", self.values.len()),
            _ => self.text += "?",
        }
    }
}

/// Each run of SQL, with the text that follows it.
fn pieces(sql: &str) -> impl Iterator<Item = (&str, Option<String>)> {
    let text = |hex: &str| {
        let bytes = (0..hex.len())
            .step_by(2)
            .filter_map(|at| u8::from_str_radix(&hex[at..at + 2], 16).ok());
        String::from_utf8_lossy_owned(bytes.collect())
    };
    let mut parts = sql.split('\0');
    std::iter::from_fn(move || Some((parts.next()?, parts.next().map(text))))
}
