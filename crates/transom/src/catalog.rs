//! A session's tables, by name and by path.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::catalog::TableProvider;
use datafusion::datasource::ViewTable;
use datafusion::logical_expr::LogicalPlan;
use transom_files::{FileTable, ReadOptions};
use transom_remote::RemoteTable;

use crate::frame::Frame;
use crate::source::Files;
use crate::spelling::{find, no_such};
use crate::{Error, Result, Session};

/// A table that the session knows of.
#[derive(Clone, Debug)]
pub(crate) enum Entry {
    Files(Arc<Files>),
    /// A view that is planned each time that it is used.
    Query(Arc<str>),
    Opened(Opened),
}

impl Entry {
    pub fn open(&self, session: &Session) -> Result<Opened> {
        match self {
            Self::Files(files) => Ok(Opened::file(files.open(&files.options, session)?)),
            Self::Query(text) => session.view(text),
            Self::Opened(opened) => Ok(opened.clone()),
        }
    }
}

/// A table that is ready to scan.
#[derive(Clone, Debug)]
pub(crate) enum Opened {
    Frame(Arc<Frame>),
    File(Arc<FileTable>),
    Remote(Arc<RemoteTable>),
    /// A query, and the files that it reads.
    View(Arc<ViewTable>, Vec<Arc<FileTable>>),
}

impl Opened {
    pub fn file(table: FileTable) -> Self {
        Self::File(Arc::new(table))
    }

    pub fn view(plan: LogicalPlan, files: Vec<Arc<FileTable>>) -> Self {
        Self::View(Arc::new(ViewTable::new(plan, None)), files)
    }

    pub fn provider(&self) -> Arc<dyn TableProvider> {
        match self {
            Self::Frame(frame) => frame.clone(),
            Self::File(file) => file.clone(),
            Self::Remote(table) => table.clone(),
            Self::View(view, _) => view.clone(),
        }
    }

    pub fn files(&self) -> &[Arc<FileTable>] {
        match self {
            Self::Frame(_) | Self::Remote(_) => &[],
            Self::File(file) => std::slice::from_ref(file),
            Self::View(_, files) => files,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Catalog {
    tables: Mutex<BTreeMap<String, Entry>>,
    /// Files that SQL named by path, so that the next query need not work out their types again.
    paths: Mutex<BTreeMap<String, Arc<Files>>>,
}

impl Catalog {
    /// An entry must be dropped after the lock is: releasing a data frame can run foreign code.
    pub fn tables(&self) -> MutexGuard<'_, BTreeMap<String, Entry>> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn paths(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Files>>> {
        self.paths.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn insert(&self, name: &str, entry: Entry) {
        let replaced = self.tables().insert(name.to_owned(), entry);
        drop(replaced);
    }

    /// The table that `name` means, with its own spelling of the name.
    pub fn named(&self, name: &str) -> Result<(String, Entry)> {
        let tables = self.tables();
        let names = tables.keys().map(String::as_str);
        match find(name, names.clone()) {
            Some(name) => Ok((name.to_owned(), tables[name].clone())),
            None => Err(Error::query(no_such("table", name, names))),
        }
    }

    pub fn at_path(&self, path: &str, options: &ReadOptions) -> Entry {
        let new = || Arc::new(Files::new(path.into(), options.clone()));
        Entry::Files(self.paths().entry(path.to_owned()).or_insert_with(new).clone())
    }

    /// Closes the files that are no longer `wanted`. Standard input stays: it cannot be read twice.
    pub fn retain_paths(&self, wanted: impl Fn(&str) -> bool) {
        self.paths().retain(|path, _| path == "-" || wanted(path));
    }
}
