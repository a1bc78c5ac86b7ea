//! Attached databases: reading their tables, and keeping results in them.

use std::sync::Arc;

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use transom_remote::{Database, Destination};

use crate::catalog::Opened;
use crate::spelling::no_such;
use crate::{Error, Result, Session, Table};

/// What Transom may do with a database besides reading it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attach {
    /// Lets a query that reads it move other rows there, into temporary tables.
    pub allow_movement: bool,
    pub cache: Option<Cache>,
}

/// Makes a database the one into which any query may move rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    /// When a `CONTEXT` clause says so.
    OnRequest,
    /// Also when that costs least.
    Automatic,
}

/// How [`Table::store`] keeps a result.
#[derive(Clone, Copy, Debug, Default)]
pub struct Store {
    /// Takes the place of a table or view of that name, which is otherwise an error.
    pub replace: bool,
    /// Keeps the query and not its rows. The database must be able to run all of it.
    pub view: bool,
}

impl Session {
    /// Connects to a database, whose tables SQL can then read as `name.table`.
    ///
    /// `url` starts with `postgres://`, `mysql://` or `sqlite://`.
    pub fn attach(&self, name: &str, url: &str) -> Result<()> {
        self.attach_with(name, url, Attach::default())
    }

    pub fn attach_with(&self, name: &str, url: &str, options: Attach) -> Result<()> {
        let database = Database::new(name, url, None, options.allow_movement)?;
        self.run(async { Ok(database.check().await?) })?;
        self.add_database(database, options.cache);
        Ok(())
    }

    pub(crate) fn add_database(&self, database: Arc<Database>, cache: Option<Cache>) {
        if let Some(cache) = cache {
            self.sources().set_cache(&database, cache == Cache::Automatic);
        }
        self.sources().attach(database);
    }

    /// The names of all tables, each as its parts. A database that cannot be reached has none.
    pub fn table_names(&self) -> Result<Vec<Vec<String>>> {
        let mut names =
            Vec::from_iter(self.catalog().tables().keys().map(|name| vec![name.clone()]));
        for database in self.sources().all() {
            names.extend(self.run(async { Ok(database.table_names().await.unwrap_or_default()) })?);
        }
        Ok(names)
    }

    /// Whether `name` is written as a table of an attached database, such as `pg.orders`.
    pub fn is_database_table(&self, name: &str) -> bool {
        parts(name).is_some_and(|parts| self.database_of(&parts).is_some())
    }

    /// The database that a name starts with, and the rest of the name.
    fn database_of<'a>(&self, parts: &'a [String]) -> Option<(Arc<Database>, &'a [String])> {
        let (first, rest) = parts.split_first().filter(|(_, rest)| !rest.is_empty())?;
        Some((self.sources().named(first)?, rest))
    }

    /// `None` if the name does not start with a database's.
    pub(crate) fn database_table(&self, parts: &[String]) -> Result<Option<Opened>> {
        let Some((database, name)) = self.database_of(parts) else { return Ok(None) };
        self.run(async {
            if let Some(table) = database.table(name).await? {
                return Ok(Some(Opened::Remote(Arc::new(table))));
            }
            let others =
                Vec::from_iter(database.table_names().await?.iter().map(|it| it.join(".")));
            Err(Error::query(no_such("table", &parts.join("."), others.iter().map(String::as_str))))
        })
    }
}

impl Table {
    /// Keeps the result in an attached database, as `database.table` or `database.schema.table`.
    /// It appears whole or not at all. Returns the number of rows, which for a view is 0.
    pub fn store(&self, name: &str, Store { replace, view }: Store) -> Result<u64> {
        let (session, parts) = (self.session(), parts(name).unwrap_or_default());
        let Some((database, name)) = session.database_of(&parts) else {
            return Err(Error::query(format!(
                "{name:?} does not name a table of an attached database"
            )));
        };
        let destination =
            session.run(async { Ok(Destination::new(database, name, replace).await?) })?;
        if view {
            let planned = self.plan()?;
            let plan = planned.state.optimize(&planned.plan)?;
            return session.run(async { Ok(destination.write_view(&plan).await.map(|()| 0)?) });
        }
        let rows = self.stream()?.into_stream();
        session.run(async { Ok(destination.write_table(rows).await?) })
    }
}

/// The parts of a name such as `pg."Net sales"`.
pub(crate) fn parts(name: &str) -> Option<Vec<String>> {
    let mut parser = Parser::new(&GenericDialect).try_with_sql(name).ok()?;
    let parts =
        parser.parse_object_name(false).ok().filter(|_| parser.peek_token().token == Token::EOF)?;
    parts.0.iter().map(|part| Some(part.as_ident()?.value.clone())).collect()
}
