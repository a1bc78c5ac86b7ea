//! Windows over more rows than memory holds.
//!
//! Keys and arguments are split on disk by ranges of the partition keys, until each part fits and is
//! evaluated as any other input. One partition that does not fit is sorted on disk, and evaluated
//! in excerpts. At every step there is one page of results for each page of rows.

mod page;
mod partition;
mod room;
mod shuffle;
mod sort;

use arrow::array::RecordBatch;

pub use page::{Page, SpillFile, own_bytes};

use self::page::{count_rows, load};
use self::room::Room;
use self::shuffle::Shuffle;
use self::sort::{Part, sort, split};
use crate::column::Column;
use crate::parallel::cut;
use crate::{Context, Error, Plan, Result, SortKey};

impl Plan {
    /// Writes a batch of input to disk, in pages that suit so many bytes of `memory`.
    pub fn spill(&self, batch: &RecordBatch, file: &SpillFile, memory: usize) -> Result<Vec<Page>> {
        let room = Room { bytes: memory, calls: self.calls.len(), context: &Context::default() };
        let most = room.page_rows(batch.num_rows(), batch.columns().iter().map(own_bytes).sum());
        let page = |rows: std::ops::Range<usize>| {
            file.write(rows.len(), batch.slice(rows.start, rows.len()).columns())
        };
        cut(0..batch.num_rows(), most).map(page).collect()
    }

    /// Evaluates the calls over [spilled](Self::spill) input, in about so many bytes of `memory`.
    /// Returns the same pages, with a column for each call after their own.
    ///
    /// # Errors
    /// As [`evaluate`](Self::evaluate), but with no limit on the rows. Also if the disk fails, or
    /// if a function needs all the rows of a frame at once and they do not fit.
    pub fn evaluate_pages(
        &self,
        mut input: Vec<Page>,
        memory: usize,
        context: &Context,
    ) -> Result<Vec<Page>> {
        let mut results = vec![Vec::new(); self.calls.len()];
        for calls in self.partitionings.iter().map(|windows| windows.concat()) {
            let (plan, pages) = self.narrowed(&calls, &input)?;
            let room = Room { bytes: memory, calls: calls.len(), context };
            let is_equal = plan.calls[0].window.partition_by.is_empty();
            let evaluated = plan.partitions(Part { pages, is_equal }, &SpillFile::new()?, room)?;
            place(&calls, evaluated, &mut results);
        }
        append(&mut input, results);
        Ok(input)
    }

    /// A plan of some of the calls, and the pages with only the columns that those read.
    fn narrowed(&self, calls: &[usize], pages: &[Page]) -> Result<(Self, Vec<Page>)> {
        let (plan, read) =
            self.of_calls(calls.iter().map(|&call| self.calls[call].clone()).collect())?;
        Ok((plan, pages.iter().map(|page| page.project(&read)).collect()))
    }

    /// The results for whole partitions. All the calls have the same partition keys.
    fn partitions(
        &self,
        Part { pages, is_equal }: Part,
        file: &SpillFile,
        room: Room,
    ) -> Result<Vec<Page>> {
        if pages.is_empty() {
            return Ok(pages);
        }
        if room.holds(&pages) {
            let columns = load(&pages, room.context)?;
            match self.answer_columns(&columns, count_rows(&pages), &room.fresh_context()) {
                // The rows fit and their results do not, so fewer must be taken at a time.
                Err(Error::TooLarge(_)) => {}
                answer => return write_like(&pages, &answer?.columns, file, room),
            }
        }
        if is_equal {
            return self.one_partition(&pages, room);
        }
        let keys = self.calls[0].window.partition_by.iter().copied().map(SortKey::ascending);
        let (shuffle, parts) = split(&pages, &keys.collect::<Vec<_>>(), room)?;
        drop(pages);
        let file = SpillFile::new()?;
        let results = parts.into_iter().map(|part| self.partitions(part, &file, room));
        shuffle.undo(results.collect::<Result<_>>()?, room)
    }

    fn one_partition(&self, pages: &[Page], room: Room) -> Result<Vec<Page>> {
        let mut unpartitioned = self.clone();
        unpartitioned.calls.iter_mut().for_each(|call| call.window.partition_by.clear());
        let mut results = vec![Vec::new(); self.calls.len()];
        for calls in &self.partitionings[0] {
            let (plan, pages) = unpartitioned.narrowed(calls, pages)?;
            let (keys, mut sorted) = (&plan.calls[0].window.order_by, Vec::new());
            let unsort = sort(Part { pages, is_equal: keys.is_empty() }, keys, room, &mut sorted)?;
            let each = (0..calls.len()).map(|call| {
                let (plan, sorted) = plan.narrowed(&[call], &sorted)?;
                partition::evaluate(&plan, sorted, Room { calls: 1, ..room })
            });
            let (each, mut window) = (each.collect::<Result<_>>()?, without_columns(&sorted));
            drop(sorted);
            append(&mut window, each);
            place(calls, unsort.apply(&mut window.into_iter(), room)?, &mut results);
        }
        let mut pages = without_columns(pages);
        append(&mut pages, results);
        Ok(pages)
    }
}

fn without_columns(pages: &[Page]) -> Vec<Page> {
    pages.iter().map(|page| page.project(&[])).collect()
}

/// Files the columns of `pages`, which are the results of `calls`, under those calls.
fn place(calls: &[usize], pages: Vec<Page>, results: &mut [Vec<Page>]) {
    for (column, &call) in calls.iter().enumerate() {
        results[call] = pages.iter().map(|page| page.project(&[column])).collect();
    }
}

/// Puts the columns of other pages with the same rows after those of `pages`.
fn append(pages: &mut [Page], others: Vec<Vec<Page>>) {
    for others in others {
        pages.iter_mut().zip(others).for_each(|(page, other)| page.columns.extend(other.columns));
    }
}

/// Writes results, cut as the pages that they are for.
fn write_like(
    pages: &[Page],
    results: &[Column],
    file: &SpillFile,
    room: Room,
) -> Result<Vec<Page>> {
    let ranges = pages.iter().scan(0, |end, page| {
        *end += page.rows;
        Some(*end - page.rows..*end)
    });
    room.context.map(ranges, |rows| {
        let columns = results.iter().map(|column| column.slice(rows.clone()));
        file.write(rows.len(), &columns.collect::<Result<Vec<_>>>()?)
    })
}
