//! Deals rows out to several parts on disk, and later brings their results back in the rows' order.
//!
//! Rows are dealt a memory load at a time, and each load remembers its own permutation. So both
//! ways read and write in order, and no row needs a number.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, UInt32Array};
use arrow::datatypes::UInt32Type;

use super::page::{Extent, count_rows, join, load, pick};
use super::{Page, Room, SpillFile, own_bytes};
use crate::Result;
use crate::column::Column;

pub(super) struct Shuffle(Vec<Load>);

struct Load {
    /// The load's rows, in the order in which they were dealt.
    order: Extent,
    /// The rows in each of its pages.
    lengths: Vec<usize>,
    /// How many pages each part was dealt.
    dealt: Vec<usize>,
}

impl Shuffle {
    /// `deal` gives the rows of a load that go to each of the parts, in the order to keep them in.
    pub(super) fn new(
        pages: &[Page],
        room: Room,
        deal: impl Fn(&[Column]) -> Result<Vec<Vec<u32>>>,
    ) -> Result<(Self, Vec<Vec<Page>>)> {
        // Apart, so that the parts' disk space is freed as soon as they are done with.
        let (file, orders) = (SpillFile::new()?, SpillFile::new()?);
        let (mut loads, mut parts) = (Vec::new(), Vec::<Vec<Page>>::new());
        for pages in room.runs(pages, 1) {
            let columns = load(pages, room.context)?;
            let hands = deal(&columns)?;
            let most = room.page_rows(count_rows(pages), pages.iter().map(Page::bytes).sum());
            let cut = hands.iter().flat_map(|rows| rows.chunks(most));
            let mut written = write(&file, &columns, cut, room)?.into_iter();
            let dealt: Vec<_> = hands.iter().map(|rows| rows.len().div_ceil(most)).collect();
            parts.resize_with(hands.len(), Vec::new);
            for (part, &count) in parts.iter_mut().zip(&dealt) {
                part.extend(written.by_ref().take(count));
            }
            let order: ArrayRef = Arc::new(UInt32Array::from(hands.concat()));
            let lengths = pages.iter().map(Page::rows).collect();
            loads.push(Load { order: orders.append(&order)?, lengths, dealt });
        }
        Ok((Self(loads), parts))
    }

    /// Takes a page of results for each page of each part, and gives one for each original page.
    pub(super) fn undo(self, parts: Vec<Vec<Page>>, room: Room) -> Result<Vec<Page>> {
        let (file, mut restored) = (SpillFile::new()?, Vec::new());
        let mut parts: Vec<_> = parts.into_iter().map(Vec::into_iter).collect();
        for Load { order, lengths, dealt } in self.0 {
            let pages = parts.iter_mut().zip(dealt).flat_map(|(part, count)| part.take(count));
            let pages: Vec<_> = pages.collect();
            let order = order.read()?;
            let mut places = vec![0; order.len()];
            for (place, &row) in (0..).zip(order.as_primitive::<UInt32Type>().values()) {
                places[row as usize] = place;
            }
            let mut rest = &places[..];
            let cut = lengths.iter().filter_map(|&length| rest.split_off(..length));
            restored.extend(take_in_rounds(&file, &pages, cut.collect(), room)?);
        }
        Ok(restored)
    }
}

/// A page for each list of rows.
fn write<'a>(
    file: &SpillFile,
    columns: &[Column],
    rows: impl IntoIterator<Item = &'a [u32]>,
    room: Room,
) -> Result<Vec<Page>> {
    // Rows are picked from one array several times as fast as from many.
    let joined = room.context.map(columns, |column| {
        let is_flat = column.data_type().is_primitive() || column.data_type().is_string();
        match is_flat && column.chunks().iter().map(own_bytes).sum::<usize>() < 1 << 28 {
            true => column.slice(0..column.len()).map(Column::of),
            false => Ok(column.clone()),
        }
    })?;
    room.context.map(rows, |rows| {
        let taken = joined.iter().map(|column| column.take(rows.to_vec(), None));
        file.write(rows.len(), &taken.collect::<Result<Vec<_>>>()?)
    })
}

/// [`write`], from `pages` that may not fit in memory, since results can be larger than their rows.
/// Each round loads only the pages that its rows lie in.
fn take_in_rounds(
    file: &SpillFile,
    pages: &[Page],
    rows: Vec<&[u32]>,
    room: Room,
) -> Result<Vec<Page>> {
    let bytes = |pages: &[Page]| pages.iter().map(Page::bytes).sum::<usize>();
    if bytes(pages) <= room.bytes / 2 {
        return write(file, &load(pages, room.context)?, rows, room);
    }
    let rounds = bytes(pages).div_ceil(room.bytes.div_ceil(4));
    let mut written = Vec::new();
    for rows in rows.chunks(rows.len().div_ceil(rounds)) {
        let mut wanted = rows.concat();
        wanted.sort_unstable();
        let (mut picked, mut rest, mut first) = (Vec::new(), &wanted[..], 0);
        for page in pages {
            let end = first + page.rows as u32;
            let inside = rest.split_off(..rest.partition_point(|&row| row < end));
            let inside: Vec<_> = inside.into_iter().flatten().map(|row| row - first).collect();
            if !inside.is_empty() {
                room.context.check_cancelled()?;
                picked.push(pick(&page.read_all()?, &inside)?);
            }
            first = end;
        }
        let place = |row: &u32| wanted.partition_point(|other| other < row) as u32;
        let places: Vec<Vec<_>> =
            rows.iter().map(|rows| rows.iter().map(place).collect()).collect();
        written.extend(write(file, &join(&picked), places.iter().map(Vec::as_slice), room)?);
    }
    Ok(written)
}
