//! The stages of a query. Each reads the columns of the one before, and none runs until its rows
//! are asked for.

use std::collections::HashSet;

use super::expr::JOINED;
use super::{Expr, Operand, Order};
use crate::sql_text::{clause, quote};
use crate::{Error, Result, Table};

impl Table {
    /// A table of just these columns.
    pub fn select(&self, columns: impl IntoIterator<Item: Operand>) -> Result<Self> {
        self.stage(&format!("SELECT {} FROM input", items(columns)?.join(", ")))
    }

    /// Adds columns. One with the name of a column takes its place.
    pub fn add_columns(&self, columns: impl IntoIterator<Item = Expr>) -> Result<Self> {
        let columns = columns
            .into_iter()
            .map(|column| Ok((column.name.clone(), column.checked()?.to_string())));
        self.with_columns(columns.collect::<Result<_>>()?, "input")
    }

    /// Keeps the rows where the condition is true. It changes no value that a window gave.
    pub fn filter(&self, condition: impl Operand) -> Result<Self> {
        self.stage(&format!("SELECT * FROM input WHERE {}", condition.into_expr().checked()?))
    }

    pub fn sort_by(&self, keys: impl IntoIterator<Item = Order>) -> Result<Self> {
        let keys = keys.into_iter().map(|key| Ok(key.0.checked()?.to_string()));
        self.stage(&format!(
            "SELECT * FROM input {}",
            clause("ORDER BY", keys.collect::<Result<Vec<_>>>()?)
        ))
    }

    /// One row for each combination of the keys: those, and then the aggregates.
    pub fn aggregate_by(
        &self,
        keys: impl IntoIterator<Item: Operand>,
        aggregates: impl IntoIterator<Item = Expr>,
    ) -> Result<Self> {
        let keys = items(keys)?;
        let group_by = clause("GROUP BY", (1..=keys.len()).map(|position| position.to_string()));
        self.stage(&format!(
            "SELECT {} FROM input {group_by}",
            [keys, items(aggregates)?].concat().join(", ")
        ))
    }

    /// Pairs each row with the rows of `other` that meet a condition, and adds `columns`. In both,
    /// [`joined`](super::joined) names the columns of `other`.
    pub fn inner_join(
        &self,
        other: &Self,
        columns: impl IntoIterator<Item = Expr>,
        on: Expr,
    ) -> Result<Self> {
        self.join("INNER", other, items(columns)?, on)
    }

    /// As [`inner_join`](Self::inner_join), and keeps with nulls a row that has no match.
    pub fn left_outer_join(
        &self,
        other: &Self,
        columns: impl IntoIterator<Item = Expr>,
        on: Expr,
    ) -> Result<Self> {
        self.join("LEFT", other, items(columns)?, on)
    }

    /// The first rows.
    pub fn take(&self, rows: u64) -> Result<Self> {
        self.stage(&format!("SELECT * FROM input LIMIT {}", rows.min(i64::MAX as u64)))
    }

    fn join(&self, kind: &str, other: &Self, columns: Vec<String>, on: Expr) -> Result<Self> {
        let renamed =
            |name: &String| format!("{} AS {}", quote(name), quote(&format!("{JOINED}{name}")));
        let renamed: Vec<_> = other.column_names()?.iter().map(renamed).collect();
        let query = format!(
            "SELECT {} FROM input {kind} JOIN (SELECT {} FROM other) AS other ON {}",
            [vec!["input.*".to_owned()], columns].concat().join(", "),
            renamed.join(", "),
            on.checked()?
        );
        self.session().query_over(&[("input", self.opened()?), ("other", other.opened()?)], &query)
    }

    /// The table's columns and these, each a name and its SQL, from a source that reads `input`.
    pub(crate) fn with_columns(
        &self,
        new: Vec<(Option<String>, String)>,
        source: &str,
    ) -> Result<Self> {
        let names = self.column_names()?;
        let (mut kept, mut added, mut seen) =
            (crate::sql_text::quote_all(&names), Vec::new(), HashSet::new());
        let mut is_starred = source == "input";
        for (name, sql) in new {
            if let Some(name) = name.clone().filter(|name| !seen.insert(name.clone())) {
                return Err(Error::query(format!("two columns would be named {name:?}")));
            }
            let item = item(&sql, name.as_deref());
            match names.iter().position(|own| Some(own) == name.as_ref()) {
                Some(index) => (kept[index], is_starred) = (item, false),
                None => added.push(item),
            }
        }
        let kept = if is_starred { vec!["*".to_owned()] } else { kept };
        self.stage(&format!("SELECT {} FROM {source}", [kept, added].concat().join(", ")))
    }

    pub(crate) fn column_names(&self) -> Result<Vec<String>> {
        Ok(self.schema()?.fields().iter().map(|field| field.name().clone()).collect())
    }

    fn stage(&self, query: &str) -> Result<Self> {
        self.session().query_over(&[("input", self.opened()?)], query)
    }
}

fn item(sql: &str, name: Option<&str>) -> String {
    name.map_or(sql.to_owned(), |name| format!("{sql} AS {}", quote(name)))
}

fn items(columns: impl IntoIterator<Item: Operand>) -> Result<Vec<String>> {
    let columns = columns.into_iter().map(|column| column.into_expr().checked());
    columns
        .map(|column| column.map(|column| item(&column.to_string(), column.name.as_deref())))
        .collect()
}
