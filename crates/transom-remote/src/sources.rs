//! The databases that a session has attached.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Database;

#[derive(Debug, Default)]
pub struct Sources(Mutex<Attached>);

#[derive(Debug, Default)]
struct Attached {
    /// By name, in lower case.
    databases: BTreeMap<String, Arc<Database>>,
    /// Its name, and whether rows may go there unasked.
    cache: Option<(String, bool)>,
}

impl Sources {
    /// Adds a database, in place of any of that name.
    pub fn attach(&self, database: Arc<Database>) {
        self.lock().databases.insert(database.name().to_lowercase(), database);
    }

    /// Lets a query move rows into this database: when it asks to, or if `automatic` when it pays.
    pub fn set_cache(&self, database: &Database, automatic: bool) {
        self.lock().cache = Some((database.name().to_lowercase(), automatic));
    }

    pub fn named(&self, name: &str) -> Option<Arc<Database>> {
        self.lock().databases.get(&name.to_lowercase()).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Database>> {
        self.lock().databases.values().cloned().collect()
    }

    /// The cache, and whether it is automatic.
    pub(crate) fn cache(&self) -> Option<(Arc<Database>, bool)> {
        let (name, automatic) = self.lock().cache.clone()?;
        Some((self.named(&name)?, automatic))
    }

    fn lock(&self) -> MutexGuard<'_, Attached> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
