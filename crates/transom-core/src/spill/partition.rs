//! One call over one ordered partition on disk, an [`Excerpt`] at a time.
//!
//! Each page's witnesses stay in memory, and its first row is always one. The frames of some rows
//! are first found among those rows and the witnesses, which shows the pages that they end in. With
//! those pages loaded too, the frames are exact.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;

use super::page::{count_rows, join, pick};
use super::{Page, Room, SpillFile, append, own_bytes, write_like};
use crate::column::Column;
use crate::excerpt::{Carried, Digest, Excerpt, States, Summary};
use crate::functions::{self, Reach};

use crate::job::{Job, Shared};
use crate::{Call, Context, Error, FrameUnit, Function, Plan, Result};

/// `plan` has one call, with no partition keys, and the pages are in its window's order.
pub(super) fn evaluate(plan: &Plan, mut pages: Vec<Page>, room: Room) -> Result<Vec<Page>> {
    let call = &plan.calls[0];
    if call.frame.unit == FrameUnit::Groups {
        let dense_rank = Function::named("dense_rank").expect("it is built in");
        let sets = vec![Call::new(dense_rank, Vec::new(), call.window.clone())];
        let sets = evaluate(&Plan::new(plan.schema.clone(), sets)?, pages.clone(), room)?;
        append(&mut pages, vec![sets]);
    }
    let partition = match Partition::new(plan, &pages, functions::summary(call), room)? {
        Some(partition) => partition,
        None => Partition::new(plan, &pages, Summary::Whole, room)?.expect("it has no witnesses"),
    };
    let (file, mut results) = (SpillFile::new()?, Vec::new());
    let mut cursor = Cursor { loaded: BTreeMap::new(), results: Vec::new(), counter: 0 };
    for run in room.runs(&pages, 3) {
        let first = partition.starts[results.len()];
        partition.answer(first..first + count_rows(run) as i64, &mut cursor)?;
        let column = Column::new(plan.result_types()[0].clone(), cursor.results.drain(..));
        results.extend(write_like(run, &[column], &file, room)?);
    }
    Ok(results)
}

struct Partition<'a> {
    plan: &'a Plan,
    pages: &'a [Page],
    summary: Summary,
    /// What the witnesses leave.
    room: Room<'a>,
    /// The position at which each page starts, then the size.
    starts: Vec<i64>,
    /// The witnesses of all pages, their positions, and where each page's start among them.
    witnesses: Vec<ArrayRef>,
    positions: Vec<i64>,
    first_witnesses: Vec<usize>,
    /// For each page, if the summary is a state.
    states: Vec<Carried>,
}

/// What one excerpt leaves for the next.
struct Cursor {
    loaded: BTreeMap<usize, Vec<ArrayRef>>,
    results: Vec<ArrayRef>,
    /// The last result, if the summary is a counter.
    counter: i64,
}

/// An excerpt with its columns.
struct View {
    columns: Vec<Column>,
    shared: Shared,
    /// The page of each row.
    pages: Vec<u32>,
}

impl<'a> Partition<'a> {
    /// `None` if the summary would not be much smaller than the pages.
    fn new(
        plan: &'a Plan,
        pages: &'a [Page],
        summary: Summary,
        room: Room<'a>,
    ) -> Result<Option<Self>> {
        let (mut starts, mut positions, mut first_witnesses) = (vec![0], Vec::new(), vec![0]);
        let (mut witnesses, mut states, mut further_cost) = (Vec::new(), Vec::new(), 0);
        let serial = Context { serial: true, ..room.context.clone() };
        for run in room.runs(pages, 2) {
            let summaries =
                room.context.map(run, |page| summarise(plan, page, summary, &serial))?;
            for (page, summary) in run.iter().zip(summaries) {
                let Some((Digest { witnesses: rows, state }, columns)) = summary else {
                    return Ok(None);
                };
                let cost = room.cost(rows.len(), columns.iter().map(own_bytes).sum());
                further_cost += cost - cost / rows.len();
                let start = starts[starts.len() - 1];
                positions.extend(rows.iter().map(|&row| start + i64::from(row)));
                starts.push(start + page.rows as i64);
                first_witnesses.push(positions.len());
                witnesses.push(columns);
                states.extend(state);
            }
            if further_cost > room.bytes / 2 {
                return Ok(None);
            }
        }
        let witnesses = join(&witnesses).into_iter().map(|column| column.slice(0..column.len()));
        let witnesses = witnesses.collect::<Result<_>>()?;
        let room = Room { bytes: room.bytes - further_cost, ..room };
        Ok(Some(Self {
            plan,
            pages,
            summary,
            room,
            starts,
            witnesses,
            positions,
            first_witnesses,
            states,
        }))
    }

    fn page_at(&self, position: i64) -> usize {
        self.starts.partition_point(|&start| start <= position) - 1
    }

    /// Adds the results for these positions to the cursor's, in as few excerpts as fit.
    fn answer(&self, rows: Range<i64>, cursor: &mut Cursor) -> Result<()> {
        let own = self.page_at((rows.start - 1).max(0))..self.page_at(rows.end - 1) + 1;
        let mut needed = vec![false; self.pages.len()];
        needed[own].fill(true);
        self.load(&needed, cursor, false)?;
        let view = self.view(&rows, &needed, cursor);
        let reach = functions::reach(&self.job(&view, self.room.context))?;
        self.mark(&reach, &view, &mut needed);
        drop(view);

        let pages = self.pages.iter().zip(&needed).filter(|(_, is)| **is).map(|(page, _)| page);
        // One row needs up to seven pages whatever the function, and a tiny room may not hold them.
        if pages.clone().count() <= 7 || self.room.holds(pages) {
            self.load(&needed, cursor, true)?;
            match self.results(&self.view(&rows, &needed, cursor), &mut cursor.counter) {
                Err(Error::TooLarge(_)) => {}
                results => return results.map(|results| cursor.results.push(results)),
            }
        }
        // Frames that jump about would have most pages read again for every few rows.
        let fewest = if reach.advances { 1 } else { self.pages[self.page_at(rows.start)].rows / 8 };
        if rows.end - rows.start <= fewest.max(1) as i64 {
            return Err(Error::FrameTooLarge {
                function: self.plan.calls[0].function.name().into(),
            });
        }
        let middle = rows.start.midpoint(rows.end);
        self.answer(rows.start..middle, cursor)?;
        self.answer(middle..rows.end, cursor)
    }

    /// Marks the pages that the view's wanted rows need in full.
    fn mark(&self, reach: &Reach, view: &View, needed: &mut [bool]) {
        // An edge lies somewhere after the row before it, which is in a page's witnesses or exact.
        let page_before = |edge: u32| view.pages[edge.saturating_sub(1) as usize] as usize;
        for bounds in &reach.parts {
            let mut filled = 0..0;
            for pages in bounds.iter().map(|(start, end)| (page_before(start), page_before(end))) {
                (needed[pages.0], needed[pages.1]) = (true, true);
                if matches!(self.summary, Summary::Whole) && filled != (pages.0..pages.1) {
                    filled = pages.0..pages.1;
                    needed[filled.clone()].fill(true);
                }
            }
        }
        if matches!(self.summary, Summary::Whole) && reach.is_open {
            needed.fill(true);
        }
    }

    fn load(&self, needed: &[bool], cursor: &mut Cursor, evicts: bool) -> Result<()> {
        let missing = |cursor: &Cursor| -> Vec<_> {
            (0..needed.len())
                .filter(|page| needed[*page] && !cursor.loaded.contains_key(page))
                .collect()
        };
        let held = cursor.loaded.keys().copied().chain(missing(cursor));
        if evicts || !self.room.holds(held.map(|page| &self.pages[page])) {
            cursor.loaded.retain(|&page, _| needed[page]);
        }
        let read =
            self.room.context.map(missing(cursor), |page| Ok((page, self.pages[page].read_all()?)));
        cursor.loaded.extend(read?);
        Ok(())
    }

    /// The `needed` pages in full, and the witnesses of the others.
    fn view(&self, wanted: &Range<i64>, needed: &[bool], cursor: &Cursor) -> View {
        let (mut batches, mut positions, mut pages) = (Vec::new(), Vec::new(), Vec::new());
        let (mut given, mut first) = (Vec::new(), 0);
        for run in needed.chunk_by(|a, b| !a && !b) {
            if run[0] {
                batches.push(cursor.loaded[&first].clone());
                positions.extend(self.starts[first]..self.starts[first + 1]);
                pages.resize(positions.len(), first as u32);
            } else {
                let rows = self.first_witnesses[first]..self.first_witnesses[first + run.len()];
                batches.push(
                    self.witnesses.iter().map(|all| all.slice(rows.start, rows.len())).collect(),
                );
                positions.extend(&self.positions[rows]);
                for page in first..first + run.len() {
                    given.extend(self.states.get(page).map(|state| (pages.len(), state.clone())));
                    let count = self.first_witnesses[page + 1] - self.first_witnesses[page];
                    pages.resize(pages.len() + count, page as u32);
                }
            }
            first += run.len();
        }
        let row_at = |position| positions.partition_point(|&other| other < position);
        let wanted = row_at(wanted.start)..row_at(wanted.end);
        positions.push(self.starts[self.pages.len()]);

        let columns = join(&batches);
        let states = if self.states.is_empty() { States::Unused } else { States::Given(given) };

        let sets = columns.get(self.plan.schema.fields().len()).map(Column::integers);
        let shared = Excerpt { positions: Arc::new(positions), sets, wanted, states }.into_shared();
        View { columns, shared, pages }
    }

    fn job<'v>(&'v self, view: &'v View, context: &'v Context) -> Job<'v> {
        self.plan.job(0, &view.columns, &view.shared, context)
    }

    fn results(&self, view: &View, counter: &mut i64) -> Result<ArrayRef> {
        let results = self.job(view, &self.room.fresh_context()).wanted_results(*counter)?;
        if let Summary::Counter(_) = self.summary {
            *counter = results.as_primitive::<Int64Type>().value(results.len() - 1);
        }
        Ok(results)
    }
}

/// A page's digest, and the values of its witnesses.
fn summarise(
    plan: &Plan,
    page: &Page,
    summary: Summary,
    context: &Context,
) -> Result<Option<(Digest, Vec<ArrayRef>)>> {
    let arrays = page.read_all()?;
    let columns: Vec<_> = arrays.iter().cloned().map(Column::of).collect();
    let digest = summary.digest(plan, &columns, page.rows, context)?;
    digest.map(|digest| pick(&arrays, &digest.witnesses).map(|values| (digest, values))).transpose()
}
