//! An attached database: its connections and its tables' names.

use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use crate::address::Address;
use crate::drivers::{self, Connection};
use crate::error::misuse;
use crate::sql::{Engine, Server};
use crate::table::Description;
use crate::{Error, RemoteTable, Result};

const MOST_IDLE: usize = 4;
const CONNECT_PATIENCE: Duration = Duration::from_secs(20);

pub struct Database {
    name: String,
    address: Address,
    /// Whether the user lets queries move rows into it.
    pub(crate) takes_moves: bool,
    server: OnceLock<Server>,
    /// Those that only read, and those that may write.
    idle: [Mutex<Vec<Box<dyn Connection>>>; 2],
    /// Descriptions that took a scan to make, each with the state of the database at that time.
    described: Mutex<HashMap<TableName, (String, Arc<Description>)>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TableName {
    pub schema: String,
    pub table: String,
    pub is_view: bool,
}

impl TableName {
    pub fn sql(&self, engine: Engine) -> String {
        format!("{}.{}", engine.quote(&self.schema), engine.quote(&self.table))
    }
}

impl Database {
    /// Does not connect yet. `password` serves if the URL has none.
    pub fn new(
        name: &str,
        url: &str,
        password: Option<String>,
        takes_moves: bool,
    ) -> Result<Arc<Self>> {
        // A URL given in place of the name must not be repeated.
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            misuse!("a database's name must be letters, digits and underscores");
        }
        let address = Address::parse(url, password).map_err(|error| error.about(name))?;
        let (server, idle, described) = Default::default();
        Ok(Arc::new(Self { name: name.to_owned(), address, takes_moves, server, idle, described }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Fails if the database cannot be reached.
    pub async fn check(&self) -> Result<()> {
        self.speaking(async {
            self.borrow(false).await.map(|connection| self.give_back(connection, false))
        })
        .await
    }

    /// Every table and view, as the parts of its name. A schema that SQL can leave out is left out.
    pub async fn table_names(&self) -> Result<Vec<Vec<String>>> {
        let parts = |(name, is_near): (TableName, bool)| {
            [self.name.clone()]
                .into_iter()
                .chain((!is_near).then_some(name.schema))
                .chain([name.table])
                .collect()
        };
        Ok(self.listed(None).await?.into_iter().map(parts).collect())
    }

    /// The table that is called `name`, which is one part or, with a schema, two.
    pub async fn table(self: &Arc<Self>, name: &[String]) -> Result<Option<RemoteTable>> {
        let Some(name) = self.find(name).await? else { return Ok(None) };
        let described = || self.described.lock().unwrap_or_else(PoisonError::into_inner);
        let description = self.speaking(async {
            let mut connection = self.borrow(false).await?;
            let state = connection.state();
            let known =
                described().get(&name).filter(|known| Some(&known.0) == state.as_ref()).cloned();
            let description = match known {
                Some((_, description)) => description,
                None => Arc::new(connection.describe(&name).await?),
            };
            described().extend(state.map(|state| (name.clone(), (state, description.clone()))));
            self.give_back(connection, false);
            Ok(description)
        });
        let description = description.await?;
        Ok(Some(RemoteTable::new(self.clone(), name, description)))
    }

    /// The name as it is spelled, or else in another letter case if only one table has that.
    pub(crate) async fn find(&self, name: &[String]) -> Result<Option<TableName>> {
        let (schema, table) = split(name)?;
        let mut found = self.listed(Some(table)).await?;
        let same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
        found
            .retain(|(name, is_near)| schema.map_or(*is_near, |schema| same(schema, &name.schema)));
        let is_exact =
            |name: &TableName| name.table == table && schema.is_none_or(|it| it == name.schema);
        if found.iter().any(|(name, _)| is_exact(name)) {
            found.retain(|(name, _)| is_exact(name));
        }
        if found.len() > 1 {
            misuse!("{}: several tables are called {table:?} in some letter case", self.name);
        }
        Ok(found.pop().map(|(name, _)| name))
    }

    /// The name for a table that does not exist yet.
    pub(crate) async fn new_name(&self, name: &[String]) -> Result<TableName> {
        let (schema, table) = split(name)?;
        self.server().engine.new_name(table)?;
        let Some(schema) = schema.or(self.server().default_schema.as_deref()) else {
            misuse!("{}: there is no default schema, so name one", self.name)
        };
        Ok(TableName { schema: schema.to_owned(), table: table.to_owned(), is_view: false })
    }

    async fn listed(&self, like: Option<&str>) -> Result<Vec<(TableName, bool)>> {
        self.speaking(async {
            let mut connection = self.borrow(false).await?;
            let listed = drivers::list(&mut *connection, like).await?;
            self.give_back(connection, false);
            Ok(listed)
        })
        .await
    }

    /// Connects, unless that has been done before.
    pub(crate) async fn meet(&self) -> Result<()> {
        if self.server.get().is_none() { self.check().await } else { Ok(()) }
    }

    /// What is known of the server, once there has been a connection to it.
    pub(crate) fn server(&self) -> &Server {
        self.server.get().expect("a database is connected to before it is planned for")
    }

    pub(crate) fn is_on_this_machine(&self) -> bool {
        self.address.is_on_this_machine()
    }

    /// Puts the database's name in front of any error.
    pub(crate) async fn speaking<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        work.await.map_err(|error| error.about(&self.name))
    }

    /// A new connection. Unless it `writes`, the server refuses any change.
    pub(crate) async fn connect(&self, writes: bool) -> Result<Box<dyn Connection>> {
        let connecting =
            tokio::time::timeout(CONNECT_PATIENCE, drivers::connect(&self.address, writes));
        let silent = || Error::Server("the server does not answer".into());
        let (connection, server) = connecting.await.map_err(|_| silent())??;
        self.server.get_or_init(|| server);
        Ok(connection)
    }

    /// If it is not given back it closes, which stops its query.
    pub(crate) async fn borrow(&self, writes: bool) -> Result<Box<dyn Connection>> {
        let next = || self.idle(writes).pop();
        while let Some(mut connection) = next() {
            if connection.is_alive().await {
                return Ok(connection);
            }
        }
        self.connect(writes).await
    }

    pub(crate) fn give_back(&self, connection: Box<dyn Connection>, writes: bool) {
        let mut idle = self.idle(writes);
        if idle.len() < MOST_IDLE {
            idle.push(connection);
        }
    }

    fn idle(&self, writes: bool) -> MutexGuard<'_, Vec<Box<dyn Connection>>> {
        self.idle[usize::from(writes)].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn split(name: &[String]) -> Result<(Option<&str>, &str)> {
    match name {
        [table] => Ok((None, table)),
        [schema, table] => Ok((Some(schema), table)),
        _ => misuse!("write a table's name as database.table or database.schema.table"),
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Database {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Database {}

impl Hash for Database {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
