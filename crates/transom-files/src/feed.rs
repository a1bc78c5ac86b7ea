//! CSV or JSON Lines that is read as it comes, from a pipe or a growing file.
//!
//! Whatever has arrived is read as a small file of its own, under the columns and types that the
//! first rows gave.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::compute::{CastOptions, cast_with_options, concat_batches};
use arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;

use crate::error::refuse;
use crate::input::{Input, Spool};
use crate::{Context, Error, FileTable, ReadOptions, Result};

const READ_BYTES: usize = 64 << 10;
const CHUNK_BYTES: usize = 4 << 20;
const LONGEST_ROW: usize = 256 << 20;
const POLL: Duration = Duration::from_millis(20);

/// How long the first rows wait for more to judge the types by.
const FIRST_WAIT: Duration = Duration::from_millis(200);

pub struct Feed {
    text: Arrivals,
    schema: SchemaRef,
    /// These make any later chunk read as the first did.
    options: ReadOptions,
    head: Vec<u8>,
    is_json: bool,
    first: Option<FileTable>,
    context: Context,
}

/// Whole lines, as they arrive.
struct Arrivals {
    name: String,
    reads: Receiver<io::Result<Vec<u8>>>,
    pending: Vec<u8>,
    has_ended: bool,
    /// Whether a line break between double quotes belongs to a field.
    has_quotes: bool,
    lines: u64,
}

impl Feed {
    /// Waits for the first rows. A regular file is followed for ever, and anything else to its end.
    pub fn open(path: &Path, options: &ReadOptions, context: &Context) -> Result<Self> {
        let mut text = Arrivals::start(path, !options.no_quotes)?;
        let mut options = ReadOptions { footer: Some(0), ..options.clone() };
        let mut bytes = Vec::new();
        let first = loop {
            bytes.extend(text.next(Duration::MAX, FIRST_WAIT)?);
            let table = read(&text.name, &bytes, 0, &options, context)?;
            if table.row_count() > 0 || text.has_ended {
                break table;
            }
        };
        let (schema, Some(files)) = (first.schema(), first.text()) else {
            refuse!("{} cannot be followed: only CSV and JSON Lines can", text.name)
        };
        let (head, is_json) = files.pin(&mut options);
        Ok(Self {
            text,
            schema,
            options,
            head,
            is_json,
            first: Some(first),
            context: context.clone(),
        })
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub fn has_ended(&self) -> bool {
        self.text.has_ended && self.first.is_none()
    }

    /// The rows that have come, waiting so long if none has; and notes on any that were dropped.
    pub fn next_rows(&mut self, patience: Duration) -> Result<(RecordBatch, Vec<String>)> {
        let (table, skipped) = match self.first.take() {
            Some(table) => (table, 0),
            None => {
                let lines_before = self.text.lines.saturating_sub(1);
                let bytes = self.text.next(patience, Duration::ZERO)?;
                if bytes.is_empty() {
                    return Ok((RecordBatch::new_empty(self.schema()), Vec::new()));
                }
                let (name, bytes) = (&self.text.name, [&self.head[..], &bytes].concat());
                let table = read(name, &bytes, lines_before, &self.options, &self.context);
                let hint = "A stream's types come from its first rows, unless --type declares them";
                (
                    table.map_err(|error| Error::Invalid(format!("{error}\n{hint}")))?,
                    self.is_json.into(),
                )
            }
        };
        let notes =
            table.rejects().map(|row| Ok(format!("dropped {}", row?))).collect::<Result<_>>()?;
        let rows = self.conform(&table)?;
        Ok((rows.slice(skipped, rows.num_rows() - skipped), notes))
    }

    fn conform(&self, table: &FileTable) -> Result<RecordBatch> {
        let failed = |cause| Error::reading(&self.text.name, cause);
        let columns =
            self.schema.fields().iter().map(|field| table.schema().index_of(field.name()));
        let columns = columns.collect::<Result<Vec<_>, _>>().map_err(failed)?;
        table.check(&columns)?;
        let own = table.schema().project(&columns).map_err(failed)?.into();
        let parts = (0..table.parts().len()).map(|part| table.read(part, &columns, &own, None));
        let rows =
            concat_batches(&own, &parts.collect::<Result<Vec<_>>>()?.concat()).map_err(failed)?;
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        let arrays = rows.columns().iter().zip(self.schema.fields());
        let arrays =
            arrays.map(|(array, field)| cast_with_options(array, field.data_type(), &strictly));
        arrays
            .collect::<Result<_, _>>()
            .and_then(|arrays| RecordBatch::try_new(self.schema(), arrays))
            .map_err(failed)
    }
}

fn read(
    name: &str,
    bytes: &[u8],
    lines_before: u64,
    options: &ReadOptions,
    context: &Context,
) -> Result<FileTable> {
    let input = Input { lines_before, ..Spool::default().copy(name, bytes, context)? };
    FileTable::new(Path::new(name), vec![name.into()], vec![input], options, context)
}

impl Arrivals {
    fn start(path: &Path, has_quotes: bool) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
        let file = (!is_stdin).then(|| File::open(path)).transpose();
        let file = file.map_err(|cause| Error::reading(&name, cause))?;
        let (sender, reads) = sync_channel(CHUNK_BYTES / READ_BYTES);
        thread::spawn(move || pump(file, &sender).map_err(|cause| sender.send(Err(cause))));
        Ok(Self { name, reads, pending: Vec::new(), has_ended: false, has_quotes, lines: 0 })
    }

    /// Waits up to `patience` for a whole line, and then up to `linger` for more.
    fn next(&mut self, patience: Duration, linger: Duration) -> Result<Vec<u8>> {
        let (start, mut first_line) = (Instant::now(), None::<Instant>);
        while !self.has_ended && (first_line.is_none() || self.pending.len() < CHUNK_BYTES) {
            let wait = match first_line {
                Some(then) => linger.saturating_sub(then.elapsed()),
                None => patience.saturating_sub(start.elapsed()),
            };
            match self.reads.recv_timeout(wait) {
                Ok(read) => {
                    let read = read.map_err(|cause| Error::reading(&self.name, cause))?;
                    self.pending.extend(&read);
                    if first_line.is_none() && read.contains(&b'\n') && self.whole_lines() > 0 {
                        first_line = Some(Instant::now());
                    }
                }
                Err(RecvTimeoutError::Disconnected) => self.has_ended = true,
                Err(RecvTimeoutError::Timeout) => break,
            }
            if self.pending.len() > LONGEST_ROW {
                refuse!(
                    "{} has a row of over {} MB, or a quote that is never closed",
                    self.name,
                    LONGEST_ROW >> 20
                );
            }
        }
        let length = if self.has_ended { self.pending.len() } else { self.whole_lines() };
        let lines: Vec<_> = self.pending.drain(..length).collect();
        self.lines += memchr::memchr_iter(b'\n', &lines).count() as u64;
        Ok(lines)
    }

    /// The length up to the last line break that ends a row.
    fn whole_lines(&self) -> usize {
        let has_quotes = self.has_quotes && !self.pending.trim_ascii_start().starts_with(b"{");
        let (mut is_quoted, mut length) = (false, 0);
        for at in memchr::memchr2_iter(b'"', b'\n', &self.pending) {
            // A quote inside a word, as in 5" nails, opens nothing.
            let opens = at == 0 || !self.pending[at - 1].is_ascii_alphanumeric();
            match self.pending[at] {
                b'"' => is_quoted = has_quotes && !is_quoted && opens,
                _ if !is_quoted => length = at + 1,
                _ => {}
            }
        }
        length
    }
}

/// Sends what can be read from the file, or else from standard input, until nobody listens.
fn pump(mut file: Option<File>, reads: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
    let mut buffer = vec![0; READ_BYTES];
    loop {
        let count = match &mut file {
            Some(file) => file.read(&mut buffer)?,
            None => io::stdin().read(&mut buffer)?,
        };
        if count == 0 {
            let Some(file) =
                file.as_mut().filter(|file| file.metadata().is_ok_and(|it| it.is_file()))
            else {
                return Ok(());
            };
            if file.metadata()?.len() < file.stream_position()? {
                return Err(io::Error::other("it was cut short while it was being followed"));
            }
            thread::sleep(POLL);
        }
        if reads.send(Ok(buffer[..count].to_vec())).is_err() {
            return Ok(());
        }
    }
}
