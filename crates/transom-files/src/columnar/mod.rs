//! Tables held as typed columns: Parquet and Arrow files.

mod ipc;
mod parquet;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::{CastOptions, FilterBuilder, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::error::ArrowError;
use datafusion::catalog::Session;
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::type_coercion::binary::type_union_resolution;
use datafusion::logical_expr::utils::conjunction;
use datafusion::parquet::arrow::arrow_reader::ArrowReaderMetadata;
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;

use crate::error::{quoted, refuse};
use crate::input::Input;
use crate::names::{self, Declared, Union};
use crate::source::{Part, Source};
use crate::text::{Cell, Nulls, Pattern, Reading};
use crate::{ReadOptions, Result};

#[derive(Debug)]
pub(crate) struct ColumnarFiles {
    /// Each with the position in it of each of the table's columns.
    files: Vec<(File, Vec<Option<usize>>)>,
    fields: Vec<FieldRef>,
    /// For the columns whose type or date format is declared.
    readings: Vec<Option<Reading>>,
    /// Each with the index of its file.
    slices: Vec<(usize, Slice)>,
    /// Whether the table is one Parquet file, whose chunks can be copied to another.
    copyable: bool,
}

#[derive(Debug)]
pub(crate) struct File {
    input: Input,
    schema: SchemaRef,
    /// An Arrow file has none.
    footer: Option<ArrowReaderMetadata>,
    slices: Vec<Slice>,
}

/// Some of the rows of a run of row groups or batches.
#[derive(Clone, Debug)]
struct Slice {
    groups: Range<usize>,
    rows: Range<usize>,
    /// The rows in the file before these.
    before: u64,
    bytes: u64,
}

impl Slice {
    /// Appends a whole row group or batch. Small ones are read together.
    fn push_whole(slices: &mut Vec<Self>, group: usize, rows: usize, bytes: u64) {
        let before = Self::rows_in(slices);
        let has_room = |last: &&mut Self| {
            last.rows.start == 0 && last.rows.end + rows <= 1 << 16 && last.bytes + bytes <= 4 << 20
        };
        match slices.last_mut().filter(has_room) {
            Some(last) => {
                (last.groups.end, last.rows.end) = (group + 1, last.rows.end + rows);
                last.bytes += bytes;
            }
            None => slices.push(Self { groups: group..group + 1, rows: 0..rows, before, bytes }),
        }
    }

    fn rows_in(slices: &[Self]) -> u64 {
        slices.last().map_or(0, |last| last.before + last.rows.len() as u64)
    }
}

impl ColumnarFiles {
    pub fn new(files: Vec<File>, name: &str, options: &ReadOptions) -> Result<Self> {
        let mut union = Union::default();
        let mut add = |file: &File| {
            let names: Vec<_> =
                file.schema.fields().iter().map(|field| field.name().clone()).collect();
            union.add(&names::make_unique(&names))
        };
        let places: Vec<_> = files.iter().map(&mut add).collect();
        let files: Vec<_> =
            files.into_iter().zip(places.iter().map(|places| union.positions(places))).collect();
        let (mut fields, mut readings) = (Vec::new(), Vec::new());
        for (column, declared) in Declared::all(&union.names, options, name)?.iter().enumerate() {
            let own: Vec<_> = files
                .iter()
                .filter_map(|(file, at)| Some(file.schema.field(at[column]?)))
                .collect();
            let reading = reading(declared, options)?;
            let name = &union.names[column];
            let field = match &reading {
                Some(reading) => Field::new(name, reading.kind.data_type(), true),
                None => common_field(&own, files.len())?.with_name(name),
            };
            fields.push(Arc::new(field));
            readings.push(reading);
        }
        let slices = files.iter().enumerate();
        let slices = slices.flat_map(|(index, (file, _))| {
            file.slices.iter().map(move |slice| (index, slice.clone()))
        });
        let copyable = matches!(&files[..], [(File { footer: Some(footer), .. }, _)] if parquet::has_sound_offsets(footer));
        Ok(Self { copyable, slices: slices.collect(), files, fields, readings })
    }

    /// The input and footer, if chunks can be copied from them.
    pub fn parquet(&self) -> Option<(&Input, &ArrowReaderMetadata)> {
        let (file, _) = self.files.first().filter(|_| self.copyable)?;
        Some((&file.input, file.footer.as_ref()?))
    }

    /// Whether the column is read just as it is stored.
    pub fn is_unchanged(&self, column: usize) -> bool {
        self.readings[column].is_none()
    }

    /// For each part, whether its statistics leave room for a row that passes the filters.
    pub fn parts_that_may_match(
        &self,
        filters: &[Expr],
        session: &dyn Session,
    ) -> Option<Vec<bool>> {
        let predicate = conjunction(filters.iter().cloned())?;
        let schema = Arc::new(Schema::new(self.fields.clone()));
        let predicate = session
            .create_physical_expr(predicate, &DFSchema::try_from(schema.clone()).ok()?)
            .ok()?;
        let predicate =
            PruningPredicateBuilder::new().with_file_schema(schema.clone()).build(predicate)?;
        let prune = |(file, positions): &(File, Vec<Option<usize>>)| {
            // Statistics leave out NaN, which is greater than any number.
            let usable = |name: &str| {
                schema.column_with_name(name).is_some_and(|(column, field)| {
                    let own = positions[column].map(|at| file.schema.field(at));
                    self.is_unchanged(column)
                        && !field.data_type().is_floating()
                        && own.is_some_and(|own| {
                            own.data_type() == field.data_type() && own.name() == name
                        })
                })
            };
            predicate
                .prune(&parquet::RowGroups { footer: file.footer.as_ref()?, usable: &usable })
                .ok()
        };
        let groups: Vec<_> = self.files.iter().map(prune).collect();
        let wanted = |(file, slice): &(usize, Slice)| {
            groups[*file].as_ref().is_none_or(|groups| groups[slice.groups.clone()].contains(&true))
        };
        Some(self.slices.iter().map(wanted).collect())
    }

    /// Gives an array the table's type. `before` is the number of rows above it in its file.
    fn convert(
        &self,
        array: &ArrayRef,
        column: usize,
        file: &File,
        before: u64,
    ) -> Result<ArrayRef> {
        let field = &self.fields[column];
        let failed = |cause: ArrowError| file.input.failed(cause);
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        let Some(reading) = &self.readings[column] else {
            return cast_with_options(array, field.data_type(), &strictly).map_err(failed);
        };
        // By way of text, a declaration means what it does for CSV: 3.5 is no integer.
        let text = cast_with_options(array, &DataType::Utf8, &strictly).map_err(failed)?;
        let text = text.as_string::<i32>();
        let cell = |value: Option<_>| Cell {
            text: value.map_or(&b""[..], str::as_bytes).into(),
            quoted: value.is_some(),
        };
        let mut misfits = Vec::new();
        let array = reading.decode(text.iter().map(cell), &mut misfits).map_err(failed)?;
        if let Some(&index) = misfits.first() {
            let (row, reason) = (before + index as u64 + 1, reading.reason(text.value(index)));
            refuse!("{}, row {row}, column {}: {reason}", file.input.name, quoted(field.name()));
        }
        Ok(array)
    }
}

fn reading(declared: &Declared, options: &ReadOptions) -> Result<Option<Reading>> {
    let patterns =
        declared.date_formats.iter().map(|text| Pattern::new(text)).collect::<Result<Vec<_>>>()?;
    let kind = declared.kind.or((!patterns.is_empty()).then(|| Pattern::kind(&patterns)));
    Ok(kind.map(|kind| Reading {
        patterns,
        empty_strings: true,
        ..Reading::new(kind, Nulls(options.nulls.clone()))
    }))
}

/// The field that holds what a column is in each of the files that have it.
fn common_field(own: &[&Field], files: usize) -> Result<Field> {
    let nullable = own.len() < files || own.iter().any(|field| field.is_nullable());
    let first = own[0].clone().with_nullable(nullable);
    let Some(other) = own.iter().find(|field| field.data_type() != first.data_type()) else {
        return Ok(first);
    };
    let types: Vec<_> = own.iter().map(|field| field.data_type().clone()).collect();
    match type_union_resolution(&types) {
        Some(common) => Ok(first.with_data_type(common)),
        None => refuse!(
            "column {} is {} in one file and {} in another; declare its type with --type",
            quoted(first.name()),
            first.data_type(),
            other.data_type()
        ),
    }
}

impl Source for ColumnarFiles {
    fn fields(&self) -> Vec<FieldRef> {
        self.fields.clone()
    }

    fn parts(&self) -> Vec<Part> {
        let part = |(file, slice): &(usize, Slice)| Part {
            file: self.files[*file].0.input.name.clone(),
            rows: slice.rows.len(),
            bytes: slice.bytes,
        };
        self.slices.iter().map(part).collect()
    }

    fn read(
        &self,
        part: usize,
        columns: &[usize],
        kept: Option<&BooleanArray>,
    ) -> Result<Vec<Vec<ArrayRef>>> {
        let (file, slice) = &self.slices[part];
        let (file, positions) = &self.files[*file];
        let mut stored: Vec<_> = columns.iter().filter_map(|&column| positions[column]).collect();
        stored.sort_unstable();
        stored.dedup();
        let batches = match &file.footer {
            Some(footer) => parquet::read(&file.input, footer, slice, &stored)?,
            None => ipc::read(&file.input, slice, &stored)?,
        };
        if batches.iter().map(RecordBatch::num_rows).sum::<usize>() != slice.rows.len() {
            refuse!(
                "{} is damaged: it does not have the rows that its footer lists",
                file.input.name
            );
        }
        let mut before = slice.before;
        let arrange = |batch: RecordBatch| {
            let array = |&column: &usize| match positions[column]
                .and_then(|at| stored.binary_search(&at).ok())
            {
                Some(index) => self.convert(batch.column(index), column, file, before),
                None => Ok(new_null_array(self.fields[column].data_type(), batch.num_rows())),
            };
            let arrays = columns.iter().map(array).collect::<Result<Vec<_>>>()?;
            let start = (before - slice.before) as usize;
            before += batch.num_rows() as u64;
            let Some(kept) = kept else { return Ok(arrays) };
            let kept = FilterBuilder::new(&kept.slice(start, batch.num_rows())).optimize().build();
            let filter =
                |array: &ArrayRef| kept.filter(array).map_err(|cause| file.input.failed(cause));
            arrays.iter().map(filter).collect()
        };
        batches.into_iter().map(arrange).collect()
    }
}
