//! A lazy table, and the ways to get its rows.

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{EmptyRecordBatchStream, ExecutionPlan};
use futures::TryStreamExt;
use transom_files::{Format, Rows};

use crate::catalog::{Entry, Opened};
use crate::frame::Frame;
use crate::passage::Passage;
use crate::session::Planned;
use crate::{Result, Session, text_order};

/// Rows that are computed each time they are asked for. Clones are cheap.
///
/// Over files and data frames the rows come in input order, unless the query orders them.
#[derive(Clone)]
pub struct Table {
    session: Session,
    body: Body,
}

#[derive(Clone)]
enum Body {
    /// A file is not opened yet, since an operator reads it under options of its own.
    Stored(Entry),
    Query(Arc<Query>),
}

struct Query {
    planned: Planned,
    schema: SchemaRef,
    /// Set if the query's rows are those of one file, and are best read that way.
    passage: Option<Passage>,
    /// The plan that checking the query made. A plan holds state, so it serves only one run.
    unused: Mutex<Option<Arc<dyn ExecutionPlan>>>,
}

impl Table {
    pub fn schema(&self) -> Result<SchemaRef> {
        match &self.body {
            Body::Stored(_) => Ok(self.opened()?.provider().schema()),
            Body::Query(query) => Ok(query.schema.clone()),
        }
    }

    /// Starts the query. Dropping the iterator stops it.
    pub fn stream(&self) -> Result<Batches> {
        let (stream, table) = match self.frame() {
            Some(frame) => (frame.stream()?, self.clone()),
            None => {
                let query = self.query()?;
                (
                    self.session.run(self.start(&query))?,
                    Self { session: self.session.clone(), body: Body::Query(query) },
                )
            }
        };
        Ok(Batches { schema: table.schema()?, stream: Some(stream), table })
    }

    /// Computes every row, and holds them all in memory.
    pub fn collect(&self) -> Result<Vec<RecordBatch>> {
        let stream = self.stream()?.into_stream();
        self.session.run(async { Ok(stream.try_collect().await?) })
    }

    /// Computes every row now, and returns a table that holds them.
    pub fn materialize(&self) -> Result<Self> {
        self.session.read((self.schema()?, self.collect()?))
    }

    /// Saves the rows in the format that the path's extension names, and returns their number.
    /// The file appears whole or not at all.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<u64> {
        self.write_as(path.as_ref(), Format::of_path(path.as_ref())?)
    }

    /// As [`write`](Self::write), whatever the path's extension.
    pub fn write_as(&self, path: impl AsRef<Path>, format: Format) -> Result<u64> {
        let (rows, path, files) = (self.rows(format)?, path.as_ref(), self.session.file_context());
        self.session.run(async { Ok(transom_files::write_file(rows, format, path, files).await?) })
    }

    /// Writes the rows to `out`, and returns their number.
    pub fn write_to(&self, out: impl Write + Send, format: Format) -> Result<u64> {
        let rows = self.rows(format)?;
        self.session.run(async {
            Ok(transom_files::write(rows, format, out, self.session.file_context()).await?)
        })
    }

    /// What a user should know of how the table's files were read, such as rows that were dropped.
    pub fn notes(&self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for file in &self.query()?.planned.files {
            notes.extend_from_slice(file.notes());
            if let Some(first) = file.rejects().next() {
                notes.push(format!(
                    "bad rows dropped: {}; the first is {}",
                    file.reject_count(),
                    first?
                ));
            }
        }
        Ok(notes)
    }

    /// Whether the rows are the plans of an `EXPLAIN`.
    pub fn is_explanation(&self) -> bool {
        let Body::Query(query) = &self.body else { return false };
        matches!(query.planned.plan, LogicalPlan::Explain(_) | LogicalPlan::Analyze(_))
    }

    pub(crate) fn session(&self) -> &Session {
        &self.session
    }

    pub(crate) fn stored(session: &Session, entry: Entry) -> Self {
        Self { session: session.clone(), body: Body::Stored(entry) }
    }

    /// Finishes planning, which finds the remaining errors and settles the columns' types.
    pub(crate) fn planned(session: &Session, planned: Planned) -> Result<Self> {
        text_order::check(&planned.plan)?;
        let memory = session.file_context().memory;
        let passage = Passage::of(&planned.plan, None).filter(|it| it.always_pays(memory));
        let plan = session.run(physical_plan(&planned, passage.as_ref()))?;
        let schema = passage.as_ref().map_or(plan.schema(), |it| it.beside.schema(&plan.schema()));
        let query = Query { planned, schema, passage, unused: Mutex::new(Some(plan)) };
        Ok(Self { session: session.clone(), body: Body::Query(Arc::new(query)) })
    }

    /// The table as the input of another query.
    pub(crate) fn entry(&self) -> Entry {
        match &self.body {
            Body::Stored(entry) => entry.clone(),
            Body::Query(query) => {
                let Planned { plan, files, .. } = query.planned.clone();
                Entry::Opened(Opened::view(plan, files))
            }
        }
    }

    pub(crate) fn opened(&self) -> Result<Opened> {
        self.entry().open(&self.session)
    }

    pub(crate) fn plan(&self) -> Result<Planned> {
        Ok(self.query()?.planned.clone())
    }

    /// The rows, if they are in memory and so need no plan.
    fn frame(&self) -> Option<&Arc<Frame>> {
        match &self.body {
            Body::Stored(Entry::Opened(Opened::Frame(frame))) => Some(frame),
            _ => None,
        }
    }

    fn query(&self) -> Result<Arc<Query>> {
        match &self.body {
            Body::Query(query) => Ok(query.clone()),
            Body::Stored(_) => self
                .session
                .query_over(&[("input", self.opened()?)], "SELECT * FROM input")?
                .query(),
        }
    }

    async fn start(&self, query: &Query) -> Result<SendableRecordBatchStream> {
        let unused = query.unused.lock().unwrap_or_else(PoisonError::into_inner).take();
        let stream = self.execute(match unused {
            Some(plan) => plan,
            None => physical_plan(&query.planned, query.passage.as_ref()).await?,
        })?;
        match &query.passage {
            Some(passage) => Ok(passage.beside.stream(stream)?),
            None => Ok(stream),
        }
    }

    /// What every write is given. A file's own columns go to it without waiting in memory.
    fn rows(&self, format: Format) -> Result<Rows> {
        if let Some(frame) = self.frame() {
            return Ok(frame.stream()?.into());
        }
        let query = self.query()?;
        self.session.run(async {
            let Some(passage) = Passage::of(&query.planned.plan, Some(format)) else {
                return Ok(self.start(&query).await?.into());
            };
            let computed = self.execute(physical_plan(&query.planned, Some(&passage)).await?)?;
            Ok(Rows::Beside(passage.beside, computed))
        })
    }

    fn execute(&self, plan: Arc<dyn ExecutionPlan>) -> Result<SendableRecordBatchStream> {
        Ok(transom_sql::execute_in_order(plan, self.session.task_context())?)
    }
}

async fn physical_plan(
    planned: &Planned,
    passage: Option<&Passage>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let plan = passage.map_or(&planned.plan, |passage| &passage.plan);
    Ok(planned.state.create_physical_plan(plan).await?)
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Table").finish_non_exhaustive()
    }
}

/// The rows of a running query. It ends after an error.
pub struct Batches {
    stream: Option<SendableRecordBatchStream>,
    /// Keeps the inputs, so that a data frame is released by the caller and not by a worker.
    table: Table,
    schema: SchemaRef,
}

impl Batches {
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(crate) fn into_stream(self) -> SendableRecordBatchStream {
        self.stream.unwrap_or_else(|| Box::pin(EmptyRecordBatchStream::new(self.schema)))
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let stream = self.stream.as_mut()?;
        let batch = self.table.session.run(async { Ok(stream.try_next().await?) }).transpose();
        if !matches!(batch, Some(Ok(_))) {
            self.stream = None;
        }
        batch
    }
}
