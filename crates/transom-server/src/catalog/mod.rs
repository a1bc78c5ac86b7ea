//! The published tables as PostgreSQL's catalog would show them.
//!
//! `pg_catalog` and `information_schema` are small tables that are made for the query that reads
//! them (`system`, `contents`), which the engine runs as it does any other. First `rewrite` takes
//! out what only PostgreSQL knows, and `void` the parts that read a table which never has rows.

mod contents;
mod functions;
mod listing;
mod narrow;
mod rewrite;
mod system;
mod void;

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use datafusion::sql::parser::Statement as Parsed;
use transom::{ErrorKind, Table, guest};

pub use listing::Catalog;
use narrow::Wanted;
use system::System;

use crate::DATABASE;
use crate::error::Result;
use crate::settings::Settings;
use crate::syntax;
use crate::values::Type;

/// The schema of the tables whose names have one part.
const PUBLIC: &str = "public";

/// The catalog as one connection sees it.
pub struct Scope<'a> {
    pub catalog: &'a Catalog,
    pub settings: &'a Settings,
    pub pid: i32,
}

impl Scope<'_> {
    pub fn plan(&self, mut query: guest::Query) -> Result<Table> {
        let wanted = self.adapt(&mut query.statement)?;
        Ok(guest::plan(&self.catalog.session, query, &|name| self.table(name, &wanted))?)
    }

    /// The types of the parameters that are compared with something, by their index.
    pub fn placeholder_types(&self, mut query: guest::Query) -> Result<Vec<(usize, Type)>> {
        let wanted = self.adapt(&mut query.statement)?;
        let tables = |name: &[String]| self.table(name, &wanted);
        let types = guest::placeholder_types(&self.catalog.session, query, &tables)?.into_iter();
        Ok(types
            .filter_map(|(name, of)| Some((syntax::placeholder_index(&name)?, Type::of(&of))))
            .collect())
    }

    pub fn show(&self, name: &str) -> Result<Table> {
        let query = match name {
            "all" => "SELECT name, setting, short_desc AS description FROM pg_catalog.pg_settings",
            "tables" => "SELECT table_schema, table_name FROM information_schema.tables",
            _ => {
                let (name, value) = self.settings.get(name)?;
                let column = Arc::new(StringArray::from(vec![value])) as _;
                let batch = RecordBatch::try_from_iter([(name, column)])?;
                return Ok(self.catalog.session.read(batch)?);
            }
        };
        self.plan(guest::parse(query)?)
    }

    fn adapt(&self, query: &mut Parsed) -> Result<Wanted> {
        let Some(statement) = syntax::tree(query) else { return Ok(Wanted::default()) };
        void::simplify(statement);
        rewrite::rewrite(statement, self)?;
        Ok(Wanted::by(statement))
    }

    /// Opens what a query calls `written`, and gives it a name that is its own.
    fn table(&self, written: &[String], wanted: &Wanted) -> transom::Result<(String, Table)> {
        if let Some(system) = System::named(written) {
            let batch = system.batch(contents::rows(system, self, wanted)?)?;
            return Ok((system.name.into(), self.catalog.session.read(batch)?));
        }
        let parts = self.published_name(written)?;
        let (name, table) = self.catalog.open(&parts)?;
        // A WITH query may be named `t`, and must not hide `public.t`.
        Ok((
            if parts.len() == 1 && written.len() > 1 { format!("{PUBLIC}.{name}") } else { name },
            table,
        ))
    }

    /// The session's name for a table that a client names.
    fn published_name(&self, written: &[String]) -> transom::Result<Vec<String>> {
        let in_schema = |schema: &str, name: &String| match schema.eq_ignore_ascii_case(PUBLIC) {
            true => vec![name.clone()],
            false => schema.splitn(2, '.').map(Into::into).chain([name.clone()]).collect(),
        };
        let path = self.settings.search_path();
        Ok(match without_database(written) {
            [schema, name] => in_schema(schema, name),
            [name] if path != [PUBLIC] => {
                let relations = self.catalog.relations()?;
                let has_it = |schema: &&str| {
                    relations
                        .iter()
                        .any(|it| it.schema == *schema && it.name.eq_ignore_ascii_case(name))
                };
                let message = || format!("no table named {name:?} is on the search_path");
                let schema = path.into_iter().find(has_it);
                in_schema(schema.ok_or_else(|| guest::error(ErrorKind::Query, message()))?, name)
            }
            other => other.to_vec(),
        })
    }
}

fn without_database(name: &[String]) -> &[String] {
    match name {
        [database, rest @ ..] if rest.len() == 2 && database.eq_ignore_ascii_case(DATABASE) => rest,
        _ => name,
    }
}
