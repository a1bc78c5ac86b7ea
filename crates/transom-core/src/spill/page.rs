//! Rows on disk.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::buffer::Buffer;
use arrow::compute::take;
use arrow::datatypes::DataType;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use arrow_select::dictionary::garbage_collect_any_dictionary;

use crate::column::Column;
use crate::{Context, Error, Result};

/// A file in the temporary folder that has no name, so that no other user can open it and the
/// system removes it however the process ends. It lasts as long as any of its pages.
#[derive(Clone, Debug)]
pub struct SpillFile(Arc<Mutex<File>>);

/// Some rows in spill files. Each column is an Arrow stream of its own, so picking columns or
/// putting them side by side costs nothing.
#[derive(Clone, Debug)]
pub struct Page {
    pub(super) rows: usize,
    pub(super) columns: Vec<Extent>,
}

#[derive(Clone, Debug)]
pub(super) struct Extent {
    file: SpillFile,
    offset: u64,
    length: usize,
    /// What the values take in memory.
    bytes: usize,
}

impl SpillFile {
    pub fn new() -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(tempfile::tempfile().map_err(failure)?))))
    }

    pub(super) fn write(&self, rows: usize, columns: &[ArrayRef]) -> Result<Page> {
        let columns = columns.iter().map(|column| self.append(column));
        Ok(Page { rows, columns: columns.collect::<Result<_>>()? })
    }

    pub(super) fn append(&self, column: &ArrayRef) -> Result<Extent> {
        let batch = RecordBatch::try_from_iter([("", compacted(column)?)])?;
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&batch)?;
        let (bytes, mut file) = (writer.into_inner()?, self.lock());
        let offset = file.seek(SeekFrom::End(0)).map_err(failure)?;
        file.write_all(&bytes).map_err(failure)?;
        Ok(Extent {
            file: self.clone(),
            offset,
            length: bytes.len(),
            bytes: own_bytes(batch.column(0)),
        })
    }

    fn lock(&self) -> MutexGuard<'_, File> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Extent {
    pub(super) fn read(&self) -> Result<ArrayRef> {
        let mut bytes = Vec::with_capacity(self.length);
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.offset)).map_err(failure)?;
        Read::take(&*file, self.length as u64).read_to_end(&mut bytes).map_err(failure)?;
        drop(file);
        let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(bytes))?;
        Ok(batch.ok_or_else(|| failure(io::ErrorKind::UnexpectedEof.into()))?.column(0).clone())
    }
}

impl Page {
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn read(&self, column: usize) -> Result<ArrayRef> {
        self.columns[column].read()
    }

    pub(super) fn read_all(&self) -> Result<Vec<ArrayRef>> {
        self.columns.iter().map(Extent::read).collect()
    }

    /// About what the columns take in memory.
    pub(super) fn bytes(&self) -> usize {
        self.columns.iter().map(|extent| extent.bytes).sum()
    }

    pub(super) fn project(&self, columns: &[usize]) -> Self {
        let columns = columns.iter().map(|&column| self.columns[column].clone());
        Self { rows: self.rows, columns: columns.collect() }
    }
}

pub(super) fn count_rows(pages: &[Page]) -> usize {
    pages.iter().map(Page::rows).sum()
}

/// Reads pages into memory. There must be at least one.
pub(super) fn load(pages: &[Page], context: &Context) -> Result<Vec<Column>> {
    Ok(join(&context.map(pages, Page::read_all)?))
}

/// The columns of consecutive batches, of which there must be at least one.
pub(super) fn join(batches: &[Vec<ArrayRef>]) -> Vec<Column> {
    let column = |(index, first): (usize, &ArrayRef)| {
        Column::new(first.data_type().clone(), batches.iter().map(|batch| batch[index].clone()))
    };
    batches[0].iter().enumerate().map(column).collect()
}

/// Copies of some rows, which hold on to nothing of the others.
pub(super) fn pick(columns: &[ArrayRef], rows: &[u32]) -> Result<Vec<ArrayRef>> {
    let rows = UInt32Array::from(rows.to_vec());
    columns.iter().map(|column| compacted(&take(column, &rows, None)?)).collect()
}

/// Some rows of these types keep alive the values of all the rows that they were taken from.
fn compacted(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        DataType::Dictionary(..) => garbage_collect_any_dictionary(array.as_any_dictionary())?,
        _ => array.clone(),
    })
}

/// The bytes of an array's own rows, without the rest of the buffers that it may be a slice of.
pub fn own_bytes(array: &ArrayRef) -> usize {
    let viewed = match array.data_type() {
        DataType::Utf8View => array.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => array.as_binary_view().total_buffer_bytes_used(),
        DataType::List(_) => {
            let (lists, offsets) = (array.as_list::<i32>(), array.as_list::<i32>().offsets());
            let (first, end) = (offsets[0] as usize, offsets[lists.len()] as usize);
            return 4 * lists.len() + own_bytes(&lists.values().slice(first, end - first));
        }
        _ => 0,
    };
    let sliced = array.to_data().get_slice_memory_size();
    viewed + sliced.unwrap_or_else(|_| array.get_array_memory_size())
}

fn failure(cause: io::Error) -> Error {
    Error::Spill { folder: tempfile::env::temp_dir(), cause }
}
