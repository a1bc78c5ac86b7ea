//! Files as a DataFusion table.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, UInt64Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::{Precision, Statistics};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use rayon::iter::Either;
use rayon::prelude::*;

use crate::columnar::{self, ColumnarFiles};
use crate::error::refuse;
use crate::input::{self, Input, Spool};
use crate::scan::FileScanExec;
use crate::source::{Part, Source};
use crate::text::{self, TextFiles};
use crate::{Context, Error, Format, ReadOptions, Reject, Result};

/// One or more files. A scan's partitions, taken in index order, give the rows in file order.
/// Clones are cheap, and the table can be scanned any number of times.
#[derive(Clone, Debug)]
pub struct FileTable {
    opened: Arc<Opened>,
    schema: SchemaRef,
}

#[derive(Debug)]
struct Opened {
    path: PathBuf,
    matches: Vec<PathBuf>,
    inputs: Vec<Input>,
    options: ReadOptions,
    context: Context,
    files: Files,
    parts: Vec<Part>,
    /// The number of rows before each part, and then of all rows.
    starts: Vec<u64>,
    /// The columns that the files have, without [`FileTable::ROW_INDEX`].
    width: usize,
}

#[derive(Debug)]
pub(crate) enum Files {
    Text(TextFiles),
    Columnar(ColumnarFiles),
}

impl FileTable {
    /// The name of a column that counts the rows from 0.
    pub const ROW_INDEX: &str = "transom: row index";

    /// Opens a file, the files that match a glob, or standard input if `path` is `-`.
    ///
    /// This blocks while text is read through once, so that types hold for all of it and bad rows
    /// are known before any query runs.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions, context: &Context) -> Result<Self> {
        let path = path.as_ref();
        let matches = input::expand(path)?;
        let inputs =
            matches.iter().map(|path| Input::open(path, context)).collect::<Result<_>>()?;
        Self::new(path, matches, inputs, options, context)
    }

    /// The same input under other options. This works for standard input too.
    pub fn reopen(&self, options: &ReadOptions, context: &Context) -> Result<Self> {
        let Opened { path, matches, inputs, .. } = &*self.opened;
        if inputs.iter().any(Input::is_spooled) {
            return Self::new(path, matches.clone(), inputs.clone(), options, context);
        }
        Self::open(path, options, context)
    }

    pub(crate) fn new(
        path: &Path,
        matches: Vec<PathBuf>,
        inputs: Vec<Input>,
        options: &ReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let name = if let [only] = &inputs[..] {
            only.name.to_string()
        } else {
            path.display().to_string()
        };
        let files = context.install(|| Files::open(&inputs, &name, options, context))?;
        let fields = files.source().fields();
        let width = fields.len();
        let (parts, schema) = (files.source().parts(), Arc::new(Schema::new(fields)));
        let (path, options, context) = (path.to_owned(), options.clone(), context.clone());
        let mut starts = vec![0];
        for part in &parts {
            starts.push(starts[starts.len() - 1] + part.rows as u64);
        }
        let opened =
            Opened { path, matches, inputs, options, context, files, parts, starts, width };
        Ok(Self { opened: Arc::new(opened), schema })
    }

    /// The same table with a last column, [`ROW_INDEX`](Self::ROW_INDEX).
    pub fn with_row_index(&self) -> Self {
        let index = Arc::new(Field::new(Self::ROW_INDEX, DataType::UInt64, false));
        let fields: Vec<_> = self.schema.fields().iter().cloned().chain([index]).collect();
        Self { opened: self.opened.clone(), schema: Arc::new(Schema::new(fields)) }
    }

    pub fn options(&self) -> &ReadOptions {
        &self.opened.options
    }

    /// Whether the files have changed since they were opened, which would fail a scan.
    pub fn is_stale(&self) -> bool {
        let Opened { path, matches, inputs, .. } = &*self.opened;
        inputs.iter().any(Input::has_changed)
            || (*path != matches[0] && !input::expand(path).is_ok_and(|now| now == *matches))
    }

    /// The number of rows that a scan gives.
    pub fn row_count(&self) -> u64 {
        self.opened.starts[self.parts().len()]
    }

    /// The number of bad rows that were dropped.
    pub fn reject_count(&self) -> u64 {
        self.text().map_or(0, TextFiles::reject_count)
    }

    /// How many of those lacked only the `required` value. Parquet and Arrow files have no such
    /// count, since they drop no rows.
    pub fn missing_count(&self) -> Option<u64> {
        self.text().map(TextFiles::missing_count)
    }

    /// The file that has the table's row of this index, and the row's index among its own.
    pub fn place_of(&self, index: u64) -> Option<(&str, u64)> {
        let Opened { parts, starts, .. } = &*self.opened;
        let part = starts.partition_point(|&start| start <= index) - 1;
        let file = &parts.get(part)?.file;
        Some((file, index - starts[parts[..part].partition_point(|other| other.file != *file)]))
    }

    /// The dropped rows, in file order. They are read again as the iterator advances.
    pub fn rejects(&self) -> impl Iterator<Item = Result<Reject>> + Send + '_ {
        self.text().into_iter().flat_map(TextFiles::rejects)
    }

    /// What a user should be told of how the files were read, such as a title that was skipped.
    pub fn notes(&self) -> &[String] {
        self.text().map_or(&[], |text| &text.notes)
    }

    pub(crate) fn text(&self) -> Option<&TextFiles> {
        if let Files::Text(text) = &self.opened.files { Some(text) } else { None }
    }

    pub(crate) fn columnar(&self) -> Option<&ColumnarFiles> {
        if let Files::Columnar(columnar) = &self.opened.files { Some(columnar) } else { None }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.opened.path
    }

    pub(crate) fn context(&self) -> &Context {
        &self.opened.context
    }

    pub(crate) fn parts(&self) -> &[Part] {
        &self.opened.parts
    }

    /// The index in the table of a part's first row.
    pub(crate) fn start_of(&self, part: usize) -> u64 {
        self.opened.starts[part]
    }

    /// Whether a column is in the files, and was not added.
    pub(crate) fn is_stored(&self, column: usize) -> bool {
        column < self.opened.width
    }

    /// Fails if one of the columns cannot be read.
    pub(crate) fn check(&self, columns: &[usize]) -> Result<()> {
        let mut stored = columns.iter().filter(|&&column| self.is_stored(column));
        stored.try_for_each(|&column| self.opened.files.source().check(column))
    }

    /// A part's rows, or those that are `kept`. `schema` describes `columns`.
    pub(crate) fn read(
        &self,
        part: usize,
        columns: &[usize],
        schema: &SchemaRef,
        kept: Option<&BooleanArray>,
    ) -> Result<Vec<RecordBatch>> {
        let (source, Part { file, rows, .. }) = (self.opened.files.source(), &self.parts()[part]);
        let stored = Vec::from_iter(columns.iter().copied().filter(|&at| self.is_stored(at)));
        let batches =
            if stored.is_empty() { vec![Vec::new()] } else { source.read(part, &stored, kept)? };
        let (all, mut start) = (kept.map_or(*rows, BooleanArray::true_count), self.start_of(part));
        let assemble = |mut arrays: Vec<ArrayRef>| {
            let rows = arrays.first().map_or(all, |array| array.len());
            let indices = start..start + rows as u64;
            start = indices.end;
            if let Some(at) = columns.iter().position(|&column| !self.is_stored(column)) {
                debug_assert!(kept.is_none(), "rows are numbered before any are left out");
                arrays.insert(at, Arc::new(UInt64Array::from_iter_values(indices)));
            }
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            RecordBatch::try_new_with_options(schema.clone(), arrays, &options)
                .map_err(|cause| Error::reading(file, cause))
        };
        batches.into_iter().map(assemble).collect()
    }
}

impl Files {
    fn open(
        inputs: &[Input],
        name: &str,
        options: &ReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let open_share = |share: &[Input]| -> Vec<_> {
            let mut spool = Spool::default();
            let mut open = |input: &Input| {
                context.check_cancelled()?;
                let input = input.clone().decompress(&mut spool, context)?;
                Ok(match format_of(&input, options)? {
                    Format::Parquet => Either::Left(columnar::File::parquet(input, context)?),
                    Format::Arrow => {
                        Either::Left(columnar::File::arrow(input, &mut spool, context)?)
                    }
                    format => {
                        Either::Right(text::prepare(input, format, options, &mut spool, context)?)
                    }
                })
            };
            share.iter().map(&mut open).collect()
        };
        let shares = inputs.par_chunks(inputs.len().div_ceil(context.threads()));
        let opened: Vec<Result<_>> = shares.flat_map_iter(open_share).collect();
        let (mut columnar, mut text) = (Vec::new(), Vec::new());
        for file in opened {
            file?.either(|file| columnar.push(file), |file| text.push(file));
        }
        match (columnar.is_empty(), text.is_empty()) {
            (true, _) => TextFiles::new(text, name, options, context).map(Self::Text),
            (_, true) => ColumnarFiles::new(columnar, name, options).map(Self::Columnar),
            _ => refuse!("{name} matches both files of text and Parquet or Arrow files"),
        }
    }

    fn source(&self) -> &dyn Source {
        match self {
            Self::Text(files) => files,
            Self::Columnar(files) => files,
        }
    }
}

/// Goes by the first bytes, and by the name only where they show nothing.
fn format_of(input: &Input, options: &ReadOptions) -> Result<Format> {
    let start = input.bytes(0, 8)?;
    let named = Format::of_path(Path::new(&*input.name)).ok();
    Ok(options.format.unwrap_or(match start[..] {
        [b'P', b'A', b'R', b'1', 0x15, ..] => Format::Parquet,
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0] | [0xff, 0xff, 0xff, 0xff, ..] => Format::Arrow,
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => Format::Xlsx,
        _ => named.unwrap_or(Format::Csv),
    }))
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn statistics(&self) -> Option<Statistics> {
        let rows = Precision::Inexact(self.row_count() as usize);
        Some(Statistics::new_unknown(&self.schema).with_num_rows(rows))
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        let support = match self.opened.files {
            Files::Text(_) => TableProviderFilterPushDown::Unsupported,
            Files::Columnar(_) => TableProviderFilterPushDown::Inexact,
        };
        Ok(vec![support; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let columns =
            projection.map(Vec::from).unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        self.check(&columns)?;
        let wanted = self.columnar().and_then(|files| files.parts_that_may_match(filters, session));
        let parts = (0..self.opened.parts.len()).filter(|&part| {
            self.opened.parts[part].rows > 0 && wanted.as_ref().is_none_or(|wanted| wanted[part])
        });
        let partitions = session.config().target_partitions();
        Ok(Arc::new(FileScanExec::new(self.clone(), columns, parts.collect(), partitions)?))
    }
}
