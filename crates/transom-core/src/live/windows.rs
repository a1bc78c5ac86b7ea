//! The calls of a plan, kept up to date over a store.

use super::evaluate::{LiveCall, Stretch};
use super::index::{Index, Run};
use super::{Level, Store};
use crate::{Plan, Result, Window};

/// Window calls over the rows at one level of a [`Store`]. Their rows go on to the next level.
pub struct Windows {
    windows: Vec<LiveWindow>,
    level: Level,
    /// For each slot of a stream, how many windows have yet to give it its final results.
    waiting: Vec<u16>,
}

struct LiveWindow {
    index: Index,
    calls: Vec<LiveCall>,
    reads: Vec<usize>,
}

impl Windows {
    /// `columns` has the store's column for each of the plan's. Returns also those of the results.
    pub fn new(
        plan: &Plan,
        columns: &[usize],
        level: Level,
        store: &mut Store,
    ) -> Result<(Self, Vec<usize>)> {
        let outputs = plan.result_types().iter().map(|result| store.add_column(result));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let window = |calls: &Vec<usize>| {
            let mut first = plan.calls[calls[0]].clone();
            first.columns().for_each(|column| *column = columns[*column]);
            let live =
                |&call: &usize| LiveCall::new(plan, call, columns, outputs[call], level, store);
            LiveWindow::new(first.window, calls.iter().map(live).collect::<Result<_>>()?, store)
        };
        let windows = plan.partitionings.iter().flatten().map(window).collect::<Result<_>>()?;
        Ok((Self { windows, level, waiting: Vec::new() }, outputs))
    }

    /// Rewrites the results that the store's changes since its last commit affect.
    pub fn update(&mut self, store: &mut Store) -> Result<()> {
        let (entered, left) = (store.entered(self.level), store.left(self.level));
        for LiveWindow { index, calls, reads } in &mut self.windows {
            let changed = store.changed(self.level, reads);
            index.remove(&left);
            index.remove(&changed);
            let placed = [&entered[..], &changed].concat();
            index.place(&placed, store)?;
            index.insert(&placed);
            let changes = index.changes();
            let affected = |call: &LiveCall| {
                let stretch =
                    |run: &Run| (run.first.partition, call.reach.affected(run, index, store));
                merged(changes.iter().map(stretch).collect())
            };
            let wanted: Vec<_> = calls.iter().map(affected).collect();
            for (call, wanted) in calls.iter().zip(wanted) {
                call.update(wanted, index, store)?;
            }
        }
        Ok(())
    }

    /// In place of [`update`](Self::update), for rows that are only added, and come in the order of
    /// each window. A row goes on to the next level once no later one can change its results, or at
    /// the stream's end. Returns the rows that came too late for that, which are left out.
    pub fn advance(&mut self, store: &mut Store, is_end: bool) -> Result<Vec<u32>> {
        let mut entered = store.entered(self.level);
        for window in &mut self.windows {
            window.index.place(&entered, store)?;
        }
        for &slot in &entered {
            store.let_pass(slot, self.level, false);
            self.waiting.resize(self.waiting.len().max(slot as usize + 1), 0);
            self.waiting[slot as usize] = self.windows.len() as u16;
        }
        let is_late =
            |slot: &mut u32| self.windows.iter().any(|window| window.is_late(*slot, store));
        let late = entered.extract_if(.., is_late).collect();
        for window in &mut self.windows {
            entered.iter().for_each(|&slot| store.hold(slot, 1));
            window.index.insert(&entered);
            for slot in window.settle(store, is_end)? {
                self.waiting[slot as usize] -= 1;
                store.let_pass(slot, self.level, self.waiting[slot as usize] == 0);
            }
        }
        Ok(late)
    }

    pub fn commit(&mut self) {
        self.windows.iter_mut().for_each(|window| window.index.commit());
    }

    pub fn roll_back(&mut self) {
        self.windows.iter_mut().for_each(|window| window.index.roll_back());
    }
}

impl LiveWindow {
    fn new(window: Window, calls: Vec<LiveCall>, store: &Store) -> Result<Self> {
        let reads = calls.iter().flat_map(|call| &call.reads).chain(&window.partition_by);
        let reads = reads.copied().collect();
        let is_measured = calls.iter().any(|call| call.reach.is_measured());
        Ok(Self { index: Index::new(window, is_measured, store)?, calls, reads })
    }

    /// The first position whose results a row in this gap could change.
    fn first_affected(&self, gap: &Run, store: &Store) -> usize {
        let starts =
            self.calls.iter().map(|call| call.reach.affected(gap, &self.index, store).start);
        starts.min().unwrap_or(0)
    }

    fn is_late(&self, slot: u32, store: &Store) -> bool {
        let gap = self.index.gap(&self.index.places[slot as usize]);
        let partition = &self.index.partitions[gap.first.partition as usize];
        gap.rows.start < partition.slots.len()
            && self.first_affected(&gap, store) < partition.settled
    }

    /// Writes the results that have become final, and returns their slots.
    fn settle(&mut self, store: &mut Store, is_end: bool) -> Result<Vec<u32>> {
        let mut ids: Vec<_> = match is_end {
            true => (0..self.index.partitions.len() as u32).collect(),
            false => self.index.changes().iter().map(|run| run.first.partition).collect(),
        };
        ids.dedup();
        let (mut wanted, mut slots) = (Vec::new(), Vec::new());
        for id in ids {
            let partition = &self.index.partitions[id as usize];
            let size = partition.slots.len();
            let next = || Run { rows: size..size, ..self.index.run(id, size - 1..size) };
            let end = if is_end { size } else { self.first_affected(&next(), store) };
            if partition.settled < end {
                partition.slots.copy_to(partition.settled..end, &mut slots);
                wanted.push((id, partition.settled..end));
            }
        }
        for call in &self.calls {
            call.update(wanted.clone(), &mut self.index, store)?;
        }
        wanted.into_iter().for_each(|(id, rows)| self.forget(id, rows.end, store));
        Ok(slots)
    }

    /// Lets go of the leading rows that no later result will read, once they are half of all.
    fn forget(&mut self, id: u32, settled: usize, store: &mut Store) {
        let latest = self.index.run(id, settled - 1..settled);
        let read = self.calls.iter().map(|call| call.reach.read(&latest, &self.index, store));
        let size = self.index.partitions[id as usize].slots.len();
        let unread =
            read.map(|read| read.start).min().filter(|&rows| 2 * rows >= size).unwrap_or(0);
        self.index.partitions[id as usize].settled = settled - unread;
        if unread > 0 {
            let (slots, mut gone) = (self.index.edit(id, 0), Vec::new());
            slots.copy_to(0..unread, &mut gone);
            slots.remove(0..unread);
            gone.into_iter().for_each(|slot| store.hold(slot, -1));
        }
    }
}

/// The same positions, in stretches that neither are empty nor touch.
fn merged(mut stretches: Vec<Stretch>) -> Vec<Stretch> {
    stretches.retain(|(_, rows)| !rows.is_empty());
    stretches.sort_unstable_by_key(|(id, rows)| (*id, rows.start));
    stretches.dedup_by(|(id, rows), (earlier_id, earlier)| {
        let touches = id == earlier_id && rows.start <= earlier.end;
        earlier.end = if touches { earlier.end.max(rows.end) } else { earlier.end };
        touches
    });
    stretches
}
