//! Tables held as text: delimited files, and the JSON and workbooks that are turned into them.
//!
//! Opening surveys every value, so a column's type is right for the whole table and bad rows are
//! known in advance. A scan then converts only the columns that it is asked for.
//!
//! ```text
//! prepare: encoding, json, workbook -> layout -> survey: split, tally -> infer -> vet
//! scan:    split -> column
//! ```

mod column;
mod encoding;
mod footer;
mod infer;
mod json;
mod layout;
mod moment;
mod number;
mod pattern;
mod prepare;
mod split;
mod survey;
mod tally;
mod vet;
mod workbook;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, new_null_array};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, FieldRef};
use arrow::error::ArrowError;

pub(crate) use self::column::Reading;
use self::infer::{Customs, Verdict};
pub(crate) use self::pattern::Pattern;
pub(crate) use self::prepare::{Prepared, prepare};
pub(crate) use self::split::{Cell, Piece};
use self::split::{Origin, Row};
use self::survey::{Block, Text};
pub(crate) use self::tally::Nulls;
use self::tally::Tally;
pub(crate) use self::workbook::count_sheets;
use crate::error::{quoted, refuse};
use crate::names::{Declared, Union};
use crate::source::{Part, Source};
use crate::{Context, ReadOptions, Result};

#[derive(Debug)]
pub(crate) struct TextFiles {
    files: Vec<File>,
    columns: Vec<Column>,
    /// Each with the index of its file.
    blocks: Vec<(usize, Block)>,
    pub notes: Vec<String>,
}

#[derive(Debug)]
struct File {
    text: Text,
    /// The field that holds each of the table's columns.
    fields: Vec<Option<usize>>,
    stray_quote: bool,
}

impl File {
    /// A column that the file lacks is beyond the end of every row, and so empty.
    fn field(&self, column: usize) -> usize {
        self.fields[column].unwrap_or(usize::MAX)
    }
}

#[derive(Debug)]
struct Column {
    field: Field,
    verdict: Verdict,
    /// Whether it is a struct or a list, from JSON.
    nested: bool,
    /// Whether it may have nulls that make bad rows.
    required: bool,
    /// Why it cannot be read. This fails only the queries that use it.
    refusal: Option<String>,
}

impl TextFiles {
    pub fn new(
        prepared: Vec<Prepared>,
        name: &str,
        options: &ReadOptions,
        context: &Context,
    ) -> Result<Self> {
        let mut table =
            Self { files: Vec::new(), columns: Vec::new(), blocks: Vec::new(), notes: Vec::new() };
        let mut union = Union::default();
        let (mut tallies, mut held, mut placed) = (Vec::new(), Vec::new(), Vec::new());
        for Prepared { mut text, names, held: kinds, survey } in prepared {
            // A column with neither name nor values is a margin, or comes of a last separator.
            let is_real = |&field: &usize| {
                let tally = &survey.tallies[field];
                !text.layout.names[field].is_empty() || tally.values > 0 || tally.missing
            };
            let fields: Vec<_> = (0..names.len()).filter(is_real).collect();
            let places =
                union.add(&fields.iter().map(|&field| names[field].clone()).collect::<Vec<_>>());
            tallies.resize(union.names.len(), Tally::default());
            held.resize(union.names.len(), [false; 2]);
            for (&field, &place) in fields.iter().zip(&places) {
                tallies[place].merge(&survey.tallies[field]);
                let [plain, nested] = kinds.get(field).copied().unwrap_or([true, false]);
                held[place] = [held[place][0] | plain, held[place][1] | nested];
            }
            text.layout.names = names;
            table.notes.append(&mut text.layout.notes);
            table.blocks.extend(survey.blocks.into_iter().map(|block| (table.files.len(), block)));
            table.files.push(File { text, fields: Vec::new(), stray_quote: survey.stray_quote });
            placed.push((fields, places));
        }
        for (file, (fields, places)) in table.files.iter_mut().zip(placed) {
            file.fields =
                union.positions(&places).into_iter().map(|at| Some(fields[at?])).collect();
        }
        let Some(first) = table.files.iter().find(|file| !file.text.layout.names.is_empty()) else {
            refuse!("{name} is empty");
        };
        let customs = Customs::new(&tallies, first.text.layout.dialect, options);
        let declared = Declared::all(&union.names, options, name)?;
        let rows: u64 = table.blocks.iter().map(|(_, block)| block.kept() as u64).sum();
        for (index, (name, declared)) in union.names.iter().zip(&declared).enumerate() {
            let patterns = prepare::patterns(&declared.date_formats, options)?;
            let verdict = customs.judge(&tallies[index], declared, &patterns);
            let field = Field::new(name, verdict.reading.kind.data_type(), true);
            let required = declared.required && tallies[index].values < rows;
            table.columns.push(Column { field, verdict, nested: false, required, refusal: None });
            if held[index] == [false, true] && declared.kind.is_none() {
                table.try_nested(index, context)?;
            }
        }
        table.check_general_formats(&tallies, name, options)?;
        table.voice_doubts(context)?;
        table.drop_bad_rows(options.bad_rows.unwrap_or_default(), context)?;
        Ok(table)
    }

    /// Gives a column of JSON objects or arrays a nested type, if its values agree on one.
    fn try_nested(&mut self, column: usize, context: &Context) -> Result<()> {
        let values = (0..self.blocks.len())
            .take_while(|_| context.check_cancelled().is_ok())
            .flat_map(|block| {
                let field = self.file(block).field(column);
                self.kept_rows(block).flatten().flat_map(move |piece| {
                    let texts =
                        piece.rows.iter().map(|&row| piece.cell(row, field).text.into_owned());
                    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>()
                })
            });
        if let Some(data_type) = json::nested_type(values) {
            self.columns[column].field.set_data_type(data_type);
            self.columns[column].nested = true;
            if !(0..self.blocks.len()).all(|block| self.read(block, &[column], None).is_ok()) {
                self.columns[column].field.set_data_type(DataType::Utf8);
                self.columns[column].nested = false;
            }
        }
        context.check_cancelled()
    }

    /// Refuses date formats for any column that no column takes.
    fn check_general_formats(
        &self,
        tallies: &[Tally],
        name: &str,
        options: &ReadOptions,
    ) -> Result<()> {
        let Some((_, format)) = options.date_formats.iter().find(|(column, _)| column.is_none())
        else {
            return Ok(());
        };
        let mut readings = self.columns.iter().map(|column| &column.verdict.reading);
        if self.blocks.is_empty() || readings.any(|reading| !reading.patterns.is_empty()) {
            return Ok(());
        }
        let dated = tallies.iter().position(|tally| tally.dated > 0);
        let value = dated.and_then(|column| self.read_first_value(column));
        let example =
            value.map_or_else(String::new, |value| format!(", which has {}", quoted(&value)));
        refuse!("the date format {format} fits no column of {name}{example}")
    }

    /// Sets the options under which more rows read as these did. Returns a line to put above them,
    /// and whether they are JSON, in which case that line gives a row.
    pub fn pin(&self, options: &mut ReadOptions) -> (Vec<u8>, bool) {
        let plain = self.columns.iter().filter(|column| !column.nested);
        options.types = plain
            .map(|column| (column.field.name().clone(), column.verdict.reading.kind))
            .collect();
        let layout::Layout { dialect, names, .. } = &self.files[0].text.layout;
        if dialect.origin == Origin::Json {
            let nulls = names.iter().map(|name| (name.clone(), serde_json::Value::Null));
            // A row with no value at all would be passed over.
            let row =
                serde_json::Value::from_iter(nulls.chain([("transom: head".to_owned(), 0.into())]));
            options.format = Some(crate::Format::JsonLines);
            return (format!("{row}\n").into_bytes(), true);
        }
        (options.separator, options.header, options.skip) =
            (Some(dialect.separator), Some(true), Some(0));
        let cell = |name: &String| {
            if dialect.quotes { format!("\"{}\"", name.replace('"', "\"\"")) } else { name.clone() }
        };
        let cells: Vec<_> = names.iter().map(cell).collect();
        ((cells.join(&char::from(dialect.separator).to_string()) + "\n").into_bytes(), false)
    }

    /// The bytes of text.
    pub fn len(&self) -> u64 {
        self.files.iter().map(|file| file.text.input.len).sum()
    }

    fn file(&self, block: usize) -> &File {
        &self.files[self.blocks[block].0]
    }

    /// A block's pieces, each with the rows that were dropped from it.
    fn all_rows(&self, block: usize) -> impl Iterator<Item = Result<(Piece, Vec<Row>)>> + Send {
        let Block { bytes, first_line, dropped, .. } = &self.blocks[block].1;
        let (mut dropped, mut index) = (dropped.iter().peekable(), 0);
        self.file(block).text.pieces(bytes.clone(), *first_line).map(move |piece| {
            let mut piece = piece?;
            if dropped.peek().is_none() {
                return Ok((piece, Vec::new()));
            }
            let is_dropped = |_: &mut _| {
                index += 1;
                dropped.next_if_eq(&&(index - 1)).is_some()
            };
            let bad = piece.rows.extract_if(.., is_dropped).collect();
            Ok((piece, bad))
        })
    }

    pub fn kept_rows(&self, block: usize) -> impl Iterator<Item = Result<Piece>> {
        self.all_rows(block).map(|rows| rows.map(|(piece, _)| piece))
    }

    /// The field whose text can go as it is into CSV with this separator, for `column`.
    pub fn copyable_field(&self, column: usize, separator: u8) -> Option<usize> {
        let [File { text, fields, stray_quote: false }] = &self.files[..] else { return None };
        let (dialect, column_is) = (text.layout.dialect, &self.columns[column]);
        let alike =
            dialect.separator == separator && dialect.quotes && dialect.origin == Origin::Delimited;
        let whole = fields[column].filter(|field| field < text.layout.widths.start());
        whole.filter(|_| alike && column_is.verdict.copyable && column_is.refusal.is_none())
    }

    fn decode(
        &self,
        piece: &Piece,
        column: usize,
        field: Option<usize>,
    ) -> Result<ArrayRef, ArrowError> {
        let Column { field: described, verdict, nested, .. } = &self.columns[column];
        let Some(field) = field else {
            return Ok(new_null_array(described.data_type(), piece.rows.len()));
        };
        let cells = piece.rows.iter().map(|&row| piece.cell(row, field));
        if *nested {
            return json::decode_nested(described.data_type(), cells);
        }
        let mut misfits = Vec::new();
        let array = verdict.reading.decode(cells, &mut misfits)?;
        // The survey and the vetting leave none; a silent null here would be a wrong result.
        match misfits.first() {
            None => Ok(array),
            Some(&index) => {
                let row = piece.rows[index];
                let reason =
                    verdict.reading.reason(&String::from_utf8_lossy(&piece.cell(row, field).text));
                Err(ArrowError::ParseError(format!("line {}: {reason}", piece.line(row))))
            }
        }
    }
}

impl Source for TextFiles {
    fn fields(&self) -> Vec<FieldRef> {
        self.columns.iter().map(|column| Arc::new(column.field.clone())).collect()
    }

    fn parts(&self) -> Vec<Part> {
        let part = |(file, block): &(usize, Block)| Part {
            file: self.files[*file].text.input.name.clone(),
            rows: block.kept(),
            bytes: block.bytes.end - block.bytes.start,
        };
        self.blocks.iter().map(part).collect()
    }

    fn check(&self, column: usize) -> Result<()> {
        match &self.columns[column].refusal {
            Some(refusal) => refuse!("{refusal}"),
            None => Ok(()),
        }
    }

    fn read(
        &self,
        block: usize,
        columns: &[usize],
        kept: Option<&BooleanArray>,
    ) -> Result<Vec<Vec<ArrayRef>>> {
        let file = self.file(block);
        let failed = |cause| file.text.input.failed(cause);
        let mut chunks = vec![Vec::new(); columns.len()];
        let mut kept = kept.map(|kept| kept.values().iter());
        for piece in self.kept_rows(block) {
            let mut piece = piece?;
            if let Some(kept) = &mut kept {
                piece.rows.retain(|_| kept.next() == Some(true));
            }
            for (chunks, &column) in chunks.iter_mut().zip(columns) {
                chunks.push(self.decode(&piece, column, file.fields[column]).map_err(failed)?);
            }
        }
        let join = |chunks: &Vec<ArrayRef>| {
            concat(&chunks.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>()).map_err(failed)
        };
        Ok(vec![chunks.iter().map(join).collect::<Result<_>>()?])
    }
}
