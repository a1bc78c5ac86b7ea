//! What can be registered as a table.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::DataFusionError;
use transom_files::{Context, FileTable, ReadOptions};

use crate::{Result, Session, Table};

/// Rows to query. Batches, paths and tables convert into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Source {
    /// Arrow data, which is read where it stands.
    Batches(SchemaRef, Vec<RecordBatch>),
    /// A file, a glob, or `-` for standard input. Without options, the session's apply.
    Path(PathBuf, Option<Box<ReadOptions>>),
    /// A query, which runs whenever the table is read.
    Table(Table),
}

impl Source {
    pub fn file(path: impl Into<PathBuf>, options: ReadOptions) -> Self {
        Self::Path(path.into(), Some(Box::new(options)))
    }
}

impl From<RecordBatch> for Source {
    fn from(batch: RecordBatch) -> Self {
        Self::Batches(batch.schema(), vec![batch])
    }
}

impl From<(SchemaRef, Vec<RecordBatch>)> for Source {
    fn from((schema, batches): (SchemaRef, Vec<RecordBatch>)) -> Self {
        Self::Batches(schema, batches)
    }
}

impl From<PathBuf> for Source {
    fn from(path: PathBuf) -> Self {
        Self::Path(path, None)
    }
}

impl<P: AsRef<Path> + ?Sized> From<&P> for Source {
    fn from(path: &P) -> Self {
        Self::Path(path.as_ref().to_owned(), None)
    }
}

impl From<Table> for Source {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

/// A path that is opened when a query first needs it, and again once its files have changed.
#[derive(Debug)]
pub(crate) struct Files {
    pub path: PathBuf,
    pub options: ReadOptions,
    opened: Mutex<Option<FileTable>>,
}

impl Files {
    pub fn new(path: PathBuf, options: ReadOptions) -> Self {
        let at_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
        let path = at_home.map(|(rest, home)| home.join(rest)).unwrap_or(path);
        Self { path, options, opened: Mutex::default() }
    }

    /// Whether the path names one file, which is not there.
    pub fn is_missing(&self) -> bool {
        let name = self.path.to_string_lossy();
        name != "-" && !name.contains(['*', '?', '[']) && !self.path.exists()
    }

    pub fn open(&self, options: &ReadOptions, session: &Session) -> Result<FileTable> {
        let opened = || self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = opened().clone().filter(|table| !table.is_stale());
        if let Some(table) = earlier.as_ref().filter(|table| table.options() == options) {
            return Ok(table.clone());
        }
        let cancel = CancelOnDrop::default();
        let context = Context { cancelled: cancel.0.clone(), ..session.file_context().clone() };
        let (path, options) = (self.path.clone(), options.clone());
        let open = move || match earlier {
            Some(table) => table.reopen(&options, &context),
            None => FileTable::open(path, &options, &context),
        };
        let table = session.run(async {
            let opening = SpawnedTask::spawn_blocking(open).join_unwind().await;
            Ok(opening.map_err(|error| DataFusionError::ExecutionJoin(error.into()))??)
        })?;
        *opened() = Some(table.clone());
        Ok(table)
    }
}

#[derive(Default)]
struct CancelOnDrop(Arc<AtomicBool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
