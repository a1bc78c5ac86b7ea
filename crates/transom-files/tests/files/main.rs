//! Reads and writes real files in temporary folders.

mod bad_rows;
mod columnar;
mod copying;
mod forms;
mod fuzz;
mod json;
mod large;
mod types;
mod workbooks;
mod writing;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::catalog::TableProvider;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::SessionContext;
use futures::{TryStreamExt, stream};
use tempfile::TempDir;
use transom_files::{Context, FileTable, Format, ReadOptions, Result, Rows};

type Options<'a> = &'a [(&'a str, &'a str)];

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    fn save(&self, name: &str, rows: impl Into<Rows>) -> Result<PathBuf> {
        let (path, context) = (self.path(name), Context::default());
        wait(transom_files::write_file(rows, Format::of_path(&path)?, &path, &context))?;
        Ok(path)
    }
}

fn wait<T>(future: impl Future<Output = T>) -> T {
    futures::executor::block_on(future)
}

fn options(settings: Options) -> ReadOptions {
    let mut options = ReadOptions::default();
    settings.iter().for_each(|(name, value)| options.set(name, value).unwrap());
    options
}

fn open(path: &Path, settings: Options) -> Result<FileTable> {
    FileTable::open(path, &options(settings), &Context::default())
}

fn session() -> &'static SessionContext {
    static SESSION: std::sync::LazyLock<SessionContext> =
        std::sync::LazyLock::new(SessionContext::new);
    &SESSION
}

fn run(plan: &Arc<dyn ExecutionPlan>) -> Result<RecordBatch> {
    let mut batches = Vec::new();
    for partition in 0..plan.output_partitioning().partition_count() {
        batches
            .extend(wait(plan.execute(partition, session().task_ctx())?.try_collect::<Vec<_>>())?);
    }
    Ok(concat_batches(&plan.schema(), &batches).unwrap())
}

fn scan(table: &FileTable, columns: Option<Vec<usize>>) -> Result<RecordBatch> {
    run(&wait(table.scan(&session().state(), columns.as_deref(), &[], None))?)
}

fn load(path: &Path, settings: Options) -> Result<RecordBatch> {
    scan(&open(path, settings)?, None)
}

/// Reads `content` as a file called `data.csv`.
fn read(content: impl AsRef<[u8]>, settings: Options) -> Result<RecordBatch> {
    load(&Folder::new().put("data.csv", content), settings)
}

fn stream_of(batches: Vec<RecordBatch>) -> SendableRecordBatchStream {
    Box::pin(RecordBatchStreamAdapter::new(
        batches[0].schema(),
        stream::iter(batches.into_iter().map(Ok)),
    ))
}

fn values(batch: &RecordBatch, column: usize) -> Vec<String> {
    let format = FormatOptions::new().with_null("∅");
    let formatter = ArrayFormatter::try_new(batch.column(column), &format).unwrap();
    (0..batch.num_rows()).map(|row| formatter.value(row).to_string()).collect()
}

/// A line for each column: `name Type: value|value`.
fn show(batch: &RecordBatch) -> String {
    let line = |(column, field): (usize, &arrow::datatypes::FieldRef)| {
        format!("{} {}: {}", field.name(), field.data_type(), values(batch, column).join("|"))
    };
    batch.schema_ref().fields().iter().enumerate().map(line).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, parts: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}
