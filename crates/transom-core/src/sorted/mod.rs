//! Functions that see each frame in an order of their own, or its distinct values: quantiles,
//! `mode`, DISTINCT, and ORDER BY inside a call.
//!
//! The rows that a run of frames can touch, a few frames' width of them, are sorted once. Each row
//! is then just its *place* in that order, and a frame is a set of places, to which rows are added
//! and from which they are removed as it moves. That costs O(1) a row on advancing frames.

mod places;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use places::PlaceSet;

use crate::column::{Block, Lane, Output, Reader};
use crate::fold::{Aggregate, Finish, Rows, Tree};
use crate::frame::Frames;
use crate::job::Job;
use crate::keys::sort_words;
use crate::order::{Bounds, SLICE, Slice, Sorter};
use crate::parallel::blocks;
use crate::simd::{dispatch, vectorized};
use crate::{Context, Result, SortKey};

/// How many frames' width of rows share a sort. More means less overlap, but sparser sets.
const FRAMES_PER_RUN: usize = 4;
const SHORTEST_RUN: usize = 44;

/// What a function keeps of the rows in the frame.
pub(crate) trait Members {
    /// Forgets all rows. The places to come belong to `span`.
    fn reset(&mut self, span: &Span);

    fn add(&mut self, place: usize, span: &Span);

    fn remove(&mut self, place: usize, span: &Span);
}

/// For functions that need only the number of rows.
impl Members for () {
    fn reset(&mut self, _: &Span) {}

    fn add(&mut self, _: usize, _: &Span) {}

    fn remove(&mut self, _: usize, _: &Span) {}
}

/// The sorted rows of one run. A row is named by its index in [`Sweep::rows`].
#[derive(Default)]
pub(crate) struct Span {
    first: usize,
    /// The row at each place.
    pub rows: Vec<u32>,
    /// The place of each row from `first` on.
    places: Vec<u32>,
    /// For each place, the first place with the same value whose row is present.
    pub leaders: Vec<u32>,
    firsts: Vec<bool>,
    sorter: Sorter,
}

impl Span {
    #[inline(always)]
    pub(crate) fn place(&self, row: usize) -> usize {
        self.places[row - self.first] as usize
    }

    fn sort(&mut self, rows: Range<usize>, words: &[&[u64]], present: Option<&[bool]>) {
        self.first = rows.start;
        self.rows.clear();
        self.rows.extend(rows.start as u32..rows.end as u32);
        self.firsts.clear();
        self.firsts.resize(rows.len(), false);
        self.sorter.sort(words, std::iter::once(0..rows.len()), &mut self.rows, &mut self.firsts);
        self.places.resize(rows.len(), 0);
        self.leaders.resize(rows.len(), 0);
        let (mut leader, mut is_led) = (0, false);
        let sorted = self.rows.iter().zip(&self.firsts).zip(&mut self.leaders);
        for (place, ((&row, &is_first), slot)) in (0..).zip(sorted) {
            self.places[row as usize - rows.start] = place;
            is_led &= !is_first;
            leader = std::hint::select_unpredictable(is_led, leader, place);
            is_led |= present.is_none_or(|present| present[row as usize]);
            *slot = leader;
        }
    }
}

/// A row whose frame is now in the set.
#[derive(Clone, Copy)]
pub(crate) struct Visit<'a> {
    pub span: &'a Span,
    pub row: usize,
    /// How many members there are.
    pub size: usize,
    /// Whether the frame may differ from that of the row before.
    pub changed: bool,
}

pub(crate) struct Sorted<'a> {
    frames: Arc<Frames>,
    words: Vec<Reader<u64>>,
    present: Option<Reader<bool>>,
    distinct: bool,
    context: &'a Context,
}

impl<'a> Sorted<'a> {
    /// Orders the rows that are `present` by `words`, both of which are in input order.
    pub(crate) fn new(
        job: &Job<'a>,
        words: Vec<Reader<u64>>,
        present: Option<Reader<bool>>,
    ) -> Result<Self> {
        Ok(Self {
            frames: job.frames()?,
            words: words.into_iter().map(|words| job.gather(words)).collect::<Result<_>>()?,
            present: job.gather_present(present)?,
            distinct: job.call.distinct,
            context: job.context,
        })
    }

    /// Orders rows by the call's ORDER BY, and under DISTINCT by its arguments after that.
    pub(crate) fn by_call(job: &Job<'a>, present: Option<Reader<bool>>) -> Result<Self> {
        let mut keys: Vec<_> =
            job.call.order_by.iter().map(|key| (job.input[key.column].clone(), *key)).collect();
        for argument in job.call.arguments.iter().filter(|_| job.call.distinct) {
            let is_key = |key: &SortKey| *argument == crate::Argument::Column(key.column);
            if matches!(argument, crate::Argument::Column(_))
                && !job.call.order_by.iter().any(is_key)
            {
                keys.push((job.encoded(argument)?, SortKey::ascending(0)));
            }
        }
        Self::new(job, sort_words(&keys, job.context)?, present)
    }

    pub(crate) fn evaluate<T: Lane>(
        &self,
        kernel: impl Fn(&Sweep) -> Result<Block<T>> + Sync,
    ) -> Result<Output<T>> {
        let size = SLICE.max(FRAMES_PER_RUN * self.frames.reach());
        self.frames.layout.evaluate(size, self.context, &|slice| kernel(&Sweep::new(self, slice)))
    }
}

/// The frames of one slice.
pub(crate) struct Sweep<'a> {
    sorted: &'a Sorted<'a>,
    pub slice: &'a Slice<'a>,
    /// The positions of the slice and of all its frames.
    pub rows: Range<usize>,
    pub words: Vec<Cow<'a, [u64]>>,
    pub present: Option<Cow<'a, [bool]>>,
    parts: Vec<Bounds>,
}

/// The range that holds the `rows` of a slice and their frames.
fn hull(parts: &[Bounds], slice: &Slice, rows: Range<usize>) -> Range<usize> {
    let indices = slice.indices(&rows);
    let starts = parts[0].starts[indices.clone()].iter().copied();
    let ends = parts[parts.len() - 1].ends[indices].iter().copied();
    vectorized!(
        starts.fold(rows.start as u32, u32::min) as usize
            ..ends.fold(rows.end as u32, u32::max) as usize
    )
}

impl<'a> Sweep<'a> {
    fn new(sorted: &'a Sorted, slice: &'a Slice) -> Self {
        let parts = sorted.frames.parts(slice);
        let rows = hull(&parts, slice, slice.rows.clone());
        let words = sorted.words.iter().map(|words| words.read(rows.clone())).collect();
        let present = sorted.present.as_ref().map(|present| present.read(rows.clone()));
        Self { sorted, slice, rows, words, present, parts }
    }

    /// Visits each row of the slice in turn, with its frame in `members`.
    #[inline(always)]
    pub(crate) fn run<M: Members>(
        &self,
        members: &mut M,
        mut visit: impl FnMut(&mut M, Visit) -> Result<()>,
    ) -> Result<()> {
        let words: Vec<_> = self.words.iter().map(AsRef::as_ref).collect();
        let (mut span, mut copies) = (Span::default(), Vec::new());
        for mut left in self.slice.pieces().map(|piece| piece.rows) {
            while !left.is_empty() {
                let width = hull(&self.parts, self.slice, left.start..left.start + 1).len();
                let run =
                    left.start..left.end.min(left.start + SHORTEST_RUN.max(FRAMES_PER_RUN * width));
                let rows = hull(&self.parts, self.slice, run.clone());
                let rows = rows.start - self.rows.start..rows.end - self.rows.start;
                span.sort(rows, &words, self.present.as_deref());
                members.reset(&span);
                copies.clear();
                copies.resize(if self.sorted.distinct { span.rows.len() } else { 0 }, 0);
                left.start = run.end;
                // As arguments these are known not to alias, and so their fields stay in registers.
                dispatch(
                    (&mut *members, &span),
                    #[inline(always)]
                    |(members, span)| self.slide(run, span, &mut copies, members, &mut visit),
                )?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn slide<M: Members>(
        &self,
        run: Range<usize>,
        span: &Span,
        copies: &mut [u32],
        members: &mut M,
        visit: &mut impl FnMut(&mut M, Visit) -> Result<()>,
    ) -> Result<()> {
        let first = self.rows.start;
        let mut set =
            Set { members, span, present: self.present.as_deref(), copies, size: 0, changed: true };
        let mut held = [const { 0..0 }; 3];
        let is_simple = self.parts.len() == 1;
        let is_plain = is_simple && set.present.is_none() && set.copies.is_empty();
        let Bounds { starts, ends } = &self.parts[0];
        for block in blocks(run) {
            self.sorted.context.check_cancelled()?;
            let (mut row, mut indices) = (block.start - first, self.slice.indices(&block));
            while let Some(index) = indices.next() {
                let frame = starts[index] as usize - first..ends[index] as usize - first;
                if is_simple && frame == (held[0].start + 1..held[0].end + 1) && !frame.is_empty() {
                    // By far the commonest step, so it is spared the loops of a change.
                    set.remove(held[0].start);
                    set.add(held[0].end);
                    held[0] = frame;
                } else {
                    let frames = self.parts.iter().map(|part| part.get(index));
                    set.change(
                        &mut held,
                        frames.map(|frame| frame.start - first..frame.end - first),
                    );
                }
                let (size, changed) = (set.size, std::mem::take(&mut set.changed));
                visit(set.members, Visit { span, row, size, changed })?;
                row += 1;
                if !is_plain || size == 0 {
                    continue;
                }
                // While every row is a member, a run of such steps needs no bookkeeping at all.
                let steps = steady_steps(&starts[index..indices.end], &ends[index..indices.end]);
                let places = |from: usize| &span.places[from - span.first..][..steps];
                for (&leaving, &entering) in places(held[0].start).iter().zip(places(held[0].end)) {
                    set.members.remove(leaving as usize, span);
                    set.members.add(entering as usize, span);
                    visit(set.members, Visit { span, row, size, changed: true })?;
                    row += 1;
                }
                held[0] = held[0].start + steps..held[0].end + steps;
                indices.start += steps;
            }
        }
        Ok(())
    }

    /// A result for each row that depends on its frame alone, and so is reused while that stays.
    #[inline(always)]
    pub(crate) fn answers<M: Members, T: Lane>(
        &self,
        members: &mut M,
        mut answer: impl FnMut(&mut M, Visit) -> Result<Option<T>>,
    ) -> Result<Block<T>> {
        let (mut answers, mut latest) = (Vec::with_capacity(self.slice.len()), None);
        self.run(
            members,
            #[inline(always)]
            |members, visit| {
                if visit.changed {
                    latest = answer(members, visit)?;
                }
                answers.push(latest);
                Ok(())
            },
        )?;
        Ok(Block::of(&answers))
    }
}

/// How many frames after the first each lie one row further on than the one before.
#[inline(always)]
fn steady_steps(starts: &[u32], ends: &[u32]) -> usize {
    let later = (1..).zip(starts[1..].iter().zip(&ends[1..]));
    later
        .take_while(|&(step, (&start, &end))| (start, end) == (starts[0] + step, ends[0] + step))
        .count()
}

/// The rows in the frame, as members.
struct Set<'a, M> {
    members: &'a mut M,
    span: &'a Span,
    present: Option<&'a [bool]>,
    /// Under DISTINCT, how many rows each value has. Its leader is the member for them all.
    copies: &'a mut [u32],
    size: usize,
    changed: bool,
}

impl<M: Members> Set<'_, M> {
    #[inline(always)]
    fn add(&mut self, row: usize) {
        if let Some(place) = self.count(row, 1) {
            self.members.add(place, self.span);
        }
    }

    #[inline(always)]
    fn remove(&mut self, row: usize) {
        if let Some(place) = self.count(row, -1) {
            self.members.remove(place, self.span);
        }
    }

    /// Counts a row in or out. Returns the place of the member that enters or leaves with it.
    #[inline(always)]
    fn count(&mut self, row: usize, change: i32) -> Option<usize> {
        if self.present.is_some_and(|present| !present[row]) {
            return None;
        }
        self.changed = true;
        let (mut place, mut is_alone) = (self.span.place(row), true);
        if !self.copies.is_empty() {
            place = self.span.leaders[place] as usize;
            let before = self.copies[place];
            self.copies[place] = before.wrapping_add_signed(change);
            is_alone = before.min(self.copies[place]) == 0;
        }
        self.size = self.size.wrapping_add_signed(change as isize * isize::from(is_alone));
        is_alone.then_some(place)
    }

    /// Goes from the ranges that are `held` to `frames`.
    #[inline(always)]
    fn change(
        &mut self,
        held: &mut [Range<usize>],
        frames: impl Iterator<Item = Range<usize>> + Clone,
    ) {
        let only_in = |a: &Range<usize>, b: &Range<usize>| {
            [a.start..a.end.min(b.start), a.start.max(b.end)..a.end]
        };
        // Rows pass from one part of a frame to another, so all must leave before any enters.
        for (held, frame) in held.iter().zip(frames.clone()) {
            for rows in only_in(held, &frame) {
                for row in rows {
                    self.remove(row);
                }
            }
        }
        for (held, frame) in held.iter_mut().zip(frames) {
            for rows in only_in(&frame, held) {
                for row in rows {
                    self.add(row);
                }
            }
            *held = frame;
        }
    }
}

/// An aggregate's states, combined in the order of their places.
struct Combined<'a, A: Aggregate> {
    aggregate: A,
    states: &'a [A::State],
    tree: Tree<A>,
}

impl<A: Aggregate> Members for Combined<'_, A> {
    fn reset(&mut self, span: &Span) {
        self.tree.clear(span.rows.len());
    }

    fn add(&mut self, place: usize, span: &Span) {
        if size_of::<A::State>() > 0 {
            self.tree.set(place, self.states[span.rows[place] as usize]);
        }
    }

    fn remove(&mut self, place: usize, _: &Span) {
        if size_of::<A::State>() > 0 {
            self.tree.set(place, self.aggregate.empty());
        }
    }
}

/// [`fold`](crate::fold::fold) under DISTINCT or an ORDER BY of the call's own, in O(log w) a row.
pub(crate) fn fold<A: Aggregate, T: Lane>(
    job: &Job,
    rows: Rows<A>,
    finish: Finish<A::State, T>,
) -> Result<Output<T>> {
    let sorted = Sorted::by_call(job, rows.present)?;
    let rows = Rows { aggregate: rows.aggregate, input: job.gather(rows.input)?, present: None };
    sorted.evaluate(|sweep| {
        let (aggregate, states) = (rows.aggregate, rows.lift(sweep.rows.clone()));
        let (mut totals, mut counts) = (Vec::new(), Vec::new());
        sweep.run(
            &mut Combined { aggregate, states: &states, tree: Tree::new(aggregate, &[]) },
            |combined, visit| {
                totals.push(combined.tree.total());
                counts.push(visit.size as u32);
                Ok(())
            },
        )?;
        Ok(finish(&totals, &counts))
    })
}
