//! The session's tables and their columns. Either may be slow to get, so each is kept for a while.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow::datatypes::Fields;
use transom::{ErrorKind, Result, Session, Table, guest};

use super::PUBLIC;
use crate::Log;
use crate::cancel::lock;

const KEPT_FOR: Duration = Duration::from_secs(5);
/// Where PostgreSQL starts to number what its users create.
const FIRST_OID: usize = 16_384;

pub struct Relation {
    pub oid: usize,
    pub schema: String,
    pub name: String,
    /// The session's name for it.
    pub parts: Vec<String>,
}

/// Shared by all connections. No lock is held while a source is asked.
pub struct Catalog {
    pub session: Session,
    pub log: Log,
    oids: Mutex<HashMap<Vec<String>, usize>>,
    relations: Mutex<Option<(Instant, Arc<[Relation]>)>>,
    columns: Mutex<HashMap<usize, (Instant, Fields)>>,
}

impl Catalog {
    pub fn new(session: Session, log: Log) -> Self {
        let (oids, relations, columns) = Default::default();
        Self { session, log, oids, relations, columns }
    }

    /// The number of a schema, or of a schema's table. It lasts as long as the server.
    pub fn oid(&self, name: &[&str]) -> usize {
        match name {
            ["pg_catalog"] => 11,
            [PUBLIC] => 2200,
            _ => {
                let mut oids = lock(&self.oids);
                let next = FIRST_OID + oids.len();
                *oids.entry(name.iter().map(|&part| part.into()).collect()).or_insert(next)
            }
        }
    }

    pub fn relations(&self) -> Result<Arc<[Relation]>> {
        if let Some(relations) = fresh(lock(&self.relations).as_ref()) {
            return Ok(relations);
        }
        let relation = |parts: Vec<String>| {
            let (name, leading) = parts.split_last()?;
            let schema = if leading.is_empty() { PUBLIC.into() } else { leading.join(".") };
            Some(Relation { oid: self.oid(&[&schema, name]), schema, name: name.clone(), parts })
        };
        let relations: Arc<[_]> =
            self.session.table_names()?.into_iter().filter_map(relation).collect();
        *lock(&self.relations) = Some((Instant::now(), relations.clone()));
        Ok(relations)
    }

    pub fn schemas(&self) -> Result<Vec<String>> {
        let mut schemas = ["information_schema", "pg_catalog", PUBLIC].map(String::from).to_vec();
        schemas.extend(self.relations()?.iter().map(|relation| relation.schema.clone()));
        schemas.sort();
        schemas.dedup();
        Ok(schemas)
    }

    /// A table that cannot be opened has none, so that the others can still be browsed.
    pub fn columns(&self, relation: &Relation) -> Result<Fields> {
        if let Some(columns) = fresh(lock(&self.columns).get(&relation.oid)) {
            return Ok(columns);
        }
        let columns = match self.open(&relation.parts).and_then(|(_, table)| table.schema()) {
            Ok(schema) => schema.fields().clone(),
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            Err(error) => {
                (self.log)(error.message());
                Fields::empty()
            }
        };
        lock(&self.columns).insert(relation.oid, (Instant::now(), columns.clone()));
        Ok(columns)
    }

    /// A failure to open is an I/O error, whose words go to the log and not to the client.
    pub fn open(&self, parts: &[String]) -> Result<(String, Table)> {
        let (name, table) = guest::find(&self.session, parts)?;
        let table = guest::open(&table).map_err(|error| match error.kind() {
            ErrorKind::Cancelled => error,
            _ => guest::error(ErrorKind::Io, format!("cannot open the table {name}: {error}")),
        })?;
        Ok((name, table))
    }
}

fn fresh<T: Clone>(kept: Option<&(Instant, T)>) -> Option<T> {
    kept.filter(|(since, _)| since.elapsed() < KEPT_FOR).map(|(_, value)| value.clone())
}
