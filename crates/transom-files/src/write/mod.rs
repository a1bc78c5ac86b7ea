//! Saves a stream of batches.

mod cells;
mod ipc;
mod json;
mod parquet;
mod rows;
mod text;
mod xlsx;

use std::io::Write;
use std::path::Path;
use std::pin::pin;

use futures::{Stream, TryStreamExt};

pub(crate) use self::cells::push_quoted;
pub(crate) use self::ipc::ArrowFileWriter;
use self::rows::Output;
pub use self::rows::Rows;
use crate::error::refuse;
use crate::format::Compression;
use crate::text::count_sheets;
use crate::{Context, Error, Format, OutputFile, Result};

/// Writes the rows in order, encoding on all threads, and returns how many there were.
pub async fn write(
    rows: impl Into<Rows>,
    format: Format,
    mut out: impl Write + Send,
    context: &Context,
) -> Result<u64> {
    encode(rows.into(), format, None, &mut out, context).await
}

/// As [`write()`], to a file that appears whole or not at all. [`Format::of_path`] gives the usual
/// format; text is compressed if the path ends in `.gz` or `.zst`.
pub async fn write_file(
    rows: impl Into<Rows>,
    format: Format,
    path: &Path,
    context: &Context,
) -> Result<u64> {
    let compression = Compression::of_path(path);
    if compression.is_some() && format.is_binary() {
        refuse!(
            "cannot write {}: only CSV and JSON Lines can be compressed this way",
            path.display()
        );
    }
    if format == Format::Xlsx
        && let sheets @ 2.. = count_sheets(path)
    {
        refuse!(
            "{} has {sheets} sheets, which would all be lost; write to another name",
            path.display()
        );
    }
    let mut file = OutputFile::create(path)?;
    match encode(rows.into(), format, compression, &mut file, context).await {
        Ok(count) => file.commit().map(|()| count),
        Err(Error::Write { cause, .. }) => {
            Err(Error::Write { file: path.display().to_string(), cause })
        }
        Err(error) => Err(error),
    }
}

async fn encode(
    rows: Rows,
    format: Format,
    compression: Option<Compression>,
    out: &mut (dyn Write + Send),
    context: &Context,
) -> Result<u64> {
    let rows = rows.into_output(format)?;
    let count = match format {
        Format::Csv | Format::Tsv | Format::JsonLines => {
            text::write(rows, format, compression, out, context).await
        }
        Format::Parquet => parquet::write(rows, out, context).await,
        Format::Arrow => ipc::write(rows, out, context).await,
        Format::Xlsx => xlsx::write(rows, out, context).await,
    }?;
    out.flush().map_err(Error::writing)?;
    Ok(count)
}

/// Runs `jobs` on the pool, a few ahead, and hands their results to `finish` in order. Each job
/// also gives its number of rows, and their sum is returned.
async fn in_order<T: Send + 'static>(
    jobs: impl Stream<Item = Result<impl FnOnce() -> Result<(usize, T)> + Send + 'static>>,
    context: &Context,
    mut finish: impl FnMut(T) -> Result<()>,
) -> Result<u64> {
    let mut results =
        pin!(jobs.map_ok(|job| context.spawn(job)).try_buffered(context.threads() + 2));
    let mut count = 0;
    while let Some((rows, result)) = results.try_next().await? {
        finish(result)?;
        count += rows as u64;
        context.progress.wrote(rows);
        // Whoever polls this may want to drop it, even though results are always ready.
        tokio::task::yield_now().await;
    }
    Ok(count)
}
