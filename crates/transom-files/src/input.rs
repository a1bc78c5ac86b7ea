//! The bytes of one file, readable at any offset from any thread.
//!
//! Files are read, not mapped: mapped pages count as the process's memory, and a mapped file that
//! shrinks kills the process. What cannot be read in place (a pipe, compressed or converted data)
//! is first copied to a [`Spool`].

use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use crate::error::{refuse, suggestion};
use crate::{Context, Error, Result};

const BUFFER: usize = 256 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Input {
    /// What messages call it.
    pub name: Arc<str>,
    pub len: u64,
    /// If it is a later part of a stream, how many lines messages should count before its first.
    pub lines_before: u64,
    pub store: Store,
}

#[derive(Clone, Debug)]
pub(crate) enum Store {
    /// Opened for each read, so that a glob may match more files than a process may hold open.
    Named {
        path: Arc<Path>,
        stamp: Stamp,
    },
    Spooled {
        file: Arc<Mutex<File>>,
        start: u64,
    },
}

type Stamp = (u64, Option<SystemTime>);

fn stamp_of(metadata: &Metadata) -> Stamp {
    (metadata.len(), metadata.modified().ok())
}

/// The files that `pattern` names, sorted. A file that exists is never taken for a glob.
pub(crate) fn expand(pattern: &Path) -> Result<Vec<PathBuf>> {
    let text = pattern.to_string_lossy();
    if pattern.is_dir() {
        refuse!("{text} is a folder; name its files with a glob, such as {text}/*.parquet");
    }
    if text == "-" || pattern.try_exists().unwrap_or(true) {
        return Ok(vec![pattern.to_owned()]);
    }
    if !text.contains(['*', '?', '[']) {
        let folder = pattern.parent().filter(|folder| !folder.as_os_str().is_empty());
        let neighbours = fs::read_dir(folder.unwrap_or(Path::new("."))).into_iter().flatten();
        let names = neighbours.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let wanted = pattern.file_name().unwrap_or_default().to_string_lossy();
        refuse!("no such file: {text}{}", suggestion(&wanted, names));
    }
    // As in a shell, `*` passes over hidden files, among them output that is being written.
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut paths = glob::glob_with(&text, options)
        .map_err(|error| Error::Invalid(format!("{text} is not a valid glob: {}", error.msg)))?
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| Error::reading(&text, io::Error::other(error)))?;
    paths.retain(|path| !path.is_dir());
    paths.sort();
    if paths.is_empty() {
        refuse!("no file matches {text}");
    }
    Ok(paths)
}

impl Input {
    pub fn open(path: &Path, context: &Context) -> Result<Self> {
        if path == Path::new("-") {
            return Spool::default().copy("standard input", io::stdin().lock(), context);
        }
        let name = path.to_string_lossy();
        let failed = |cause| Error::reading(&name, cause);
        let file = File::open(path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        if !metadata.is_file() {
            return Spool::default().copy(&name, file, context);
        }
        let path = std::path::absolute(path).map_err(failed)?.into();
        let store = Store::Named { path, stamp: stamp_of(&metadata) };
        Ok(Self { name: name.into(), len: metadata.len(), lines_before: 0, store })
    }

    /// Whether this is a copy of something, such as a pipe, that cannot be opened again.
    pub fn is_spooled(&self) -> bool {
        matches!(self.store, Store::Spooled { .. })
    }

    pub fn has_changed(&self) -> bool {
        let Store::Named { path, stamp } = &self.store else { return false };
        !fs::metadata(path).is_ok_and(|metadata| stamp_of(&metadata) == *stamp)
    }

    /// Appends the bytes from `offset` to `buffer`: `count` of them, or as many as there are.
    pub fn read_into(&self, offset: u64, count: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
        let count = self.len.saturating_sub(offset).min(count as u64) as usize;
        let start = buffer.len();
        buffer.resize(start + count, 0);
        self.read_exact_at(offset, &mut buffer[start..])
    }

    pub fn bytes(&self, offset: u64, count: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_into(offset, count, &mut bytes).map_err(|cause| self.failed(cause))?;
        Ok(bytes)
    }

    fn read_exact_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut read = |mut file: &File, offset| {
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(buffer)
        };
        match &self.store {
            Store::Spooled { file, start } => {
                read(&file.lock().unwrap_or_else(PoisonError::into_inner), start + offset)
            }
            Store::Named { path, stamp } => {
                let file = File::open(path)?;
                let outcome = read(&file, offset);
                if stamp_of(&file.metadata()?) != *stamp {
                    return Err(io::Error::other("it changed while it was being read"));
                }
                outcome
            }
        }
    }

    pub fn reader(&self, offset: u64) -> InputReader {
        InputReader { input: self.clone(), offset }
    }

    pub fn buffered(&self) -> BufReader<InputReader> {
        BufReader::with_capacity(BUFFER, self.reader(0))
    }

    pub fn failed(&self, cause: impl crate::error::Cause) -> Error {
        Error::reading(&self.name, cause)
    }

    /// The content of a gzip or zstd file, and any other file as it is.
    pub fn decompress(self, spool: &mut Spool, context: &Context) -> Result<Self> {
        match self.bytes(0, 4)?[..] {
            [0x1f, 0x8b, ..] => spool.copy(
                &self.name,
                flate2::bufread::MultiGzDecoder::new(self.buffered()),
                context,
            ),
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                let decoder = zstd::Decoder::with_buffer(self.buffered());
                spool.copy(&self.name, decoder.map_err(|cause| self.failed(cause))?, context)
            }
            _ => Ok(self),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct InputReader {
    input: Input,
    offset: u64,
}

impl Read for InputReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.len.saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        self.input.read_exact_at(self.offset, &mut buffer[..count])?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl Seek for InputReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.input.len.checked_add_signed(step),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.offset)
    }
}

/// A nameless temporary file that holds inputs end to end. It is made when first needed.
#[derive(Debug, Default)]
pub(crate) struct Spool {
    file: Option<Arc<Mutex<File>>>,
    len: u64,
}

impl Spool {
    /// Makes an input of what `produce` writes.
    pub fn fill<T>(
        &mut self,
        name: &str,
        produce: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>,
    ) -> Result<(Input, T)> {
        let failed = |cause| Error::Write { file: format!("a temporary copy of {name}"), cause };
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(Mutex::new(tempfile::tempfile().map_err(failed)?))),
        };
        let (file, start) = (file.clone(), self.len);
        let mut out =
            BufWriter::with_capacity(BUFFER, Appender { file: &file, end: &mut self.len });
        let produced = produce(&mut out).map_err(|error| match error {
            Error::Write { cause, .. } => failed(cause),
            error => error,
        })?;
        out.flush().map_err(failed)?;
        drop(out);
        let store = Store::Spooled { file, start };
        Ok((Input { name: name.into(), len: self.len - start, lines_before: 0, store }, produced))
    }

    pub fn copy(&mut self, name: &str, mut from: impl Read, context: &Context) -> Result<Input> {
        let mut buffer = Vec::with_capacity(BUFFER);
        let copy = |out: &mut (dyn Write + Send)| loop {
            context.check_cancelled()?;
            buffer.clear();
            let read = from.by_ref().take(BUFFER as u64).read_to_end(&mut buffer);
            let count = read.map_err(|cause| Error::reading(name, cause))?;
            out.write_all(&buffer).map_err(Error::writing)?;
            context.progress.plan(count as u64);
            context.progress.read(count as u64);
            if count < BUFFER {
                return Ok(());
            }
        };
        Ok(self.fill(name, copy)?.0)
    }
}

struct Appender<'a> {
    file: &'a Mutex<File>,
    end: &'a mut u64,
}

impl Write for Appender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(*self.end))?;
        file.write(bytes).inspect(|&count| *self.end += count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
