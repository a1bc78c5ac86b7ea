//! Reads Arrow's file format and its stream format.

use std::io::BufReader;

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow::ipc::{Block, root_as_footer, root_as_message};

use super::{File, Slice};
use crate::error::refuse;
use crate::input::{Input, InputReader, Spool};
use crate::write::ArrowFileWriter;
use crate::{Context, Result};

impl File {
    pub fn arrow(mut input: Input, spool: &mut Spool, context: &Context) -> Result<Self> {
        if input.bytes(0, 6)? != b"ARROW1" {
            input = stream_to_file(&input, spool, context)?;
        }
        let failed = |cause| input.failed(cause);
        let schema = open(&input, None).map_err(failed)?.schema();
        let Some(sizes) = batch_sizes(&input) else {
            refuse!("{} is damaged: its footer lists batches that it does not hold", input.name)
        };
        let mut slices = Vec::new();
        for (index, (rows, bytes)) in sizes.into_iter().enumerate() {
            Slice::push_whole(&mut slices, index, rows, bytes);
        }
        Ok(Self { input, schema, footer: None, slices })
    }
}

/// The rows and bytes of each batch, from its header alone.
fn batch_sizes(input: &Input) -> Option<Vec<(usize, u64)>> {
    let end = input.len.checked_sub(10)?;
    let len = read_footer_length(input.bytes(end, 10).ok()?.try_into().ok()?).ok()?;
    let footer = input.bytes(end.checked_sub(len as u64)?, len).ok()?;
    let size = |block: &Block| {
        let header = input.bytes(block.offset() as u64, block.metaDataLength() as usize).ok()?;
        let message = header.strip_prefix(&[0xff; 4]).unwrap_or(&header).get(4..)?;
        let rows = root_as_message(message).ok()?.header_as_record_batch()?.length();
        let bytes = u64::try_from(block.bodyLength()).ok().filter(|&bytes| bytes <= input.len)?;
        Some((u32::try_from(rows).ok()? as usize, bytes))
    };
    root_as_footer(&footer).ok()?.recordBatches()?.iter().map(size).collect()
}

fn open(
    input: &Input,
    columns: Option<Vec<usize>>,
) -> Result<FileReader<BufReader<InputReader>>, ArrowError> {
    FileReader::try_new_buffered(input.reader(0), columns)
}

/// A stream has no index by which threads could share it.
fn stream_to_file(input: &Input, spool: &mut Spool, context: &Context) -> Result<Input> {
    let failed = |cause| input.failed(cause);
    let stream = StreamReader::try_new(input.buffered(), None).map_err(failed)?;
    let (file, ()) = spool.fill(&input.name, |out| {
        let mut writer = ArrowFileWriter::new(out, &stream.schema())?;
        for batch in stream {
            context.check_cancelled()?;
            writer.write(&batch.map_err(failed)?)?;
        }
        writer.finish()
    })?;
    Ok(file)
}

pub(super) fn read(input: &Input, slice: &Slice, columns: &[usize]) -> Result<Vec<RecordBatch>> {
    let read = || {
        let mut reader = open(input, Some(columns.to_vec()))?;
        reader.set_index(slice.groups.start)?;
        reader.take(slice.groups.len()).collect::<Result<_, _>>()
    };
    read().map_err(|cause| input.failed(cause))
}
