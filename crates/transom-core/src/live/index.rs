//! One window's partitions, each in window order.

use std::ops::Range;

use arrow::compute::SortOptions;
use foldhash::HashMap;

use super::evaluate::Tiles;
use super::sequence::Sequence;
use super::{Key, KeyEncoder, Store};
use crate::column::Column;
use crate::{Result, SortKey, Window};

/// Where a row stands.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub partition: u32,
    pub key: Key,
    arrival: u64,
    /// The first sort key as a double that never falls along the partition, if a frame measures it.
    pub measure: f64,
}

impl Place {
    fn order(&self) -> (&[u8], u64) {
        (&self.key, self.arrival)
    }
}

#[derive(Default)]
pub(super) struct Partition {
    key: Key,
    pub slots: Sequence,
    pub tiles: Tiles,
    /// In a stream, how many leading rows have their final results.
    pub settled: usize,
}

/// Consecutive positions of a partition, and the places of the first and the last. If there are
/// none, both are the place of a row that would stand there.
pub(super) struct Run<'a> {
    pub rows: Range<usize>,
    pub first: &'a Place,
    pub last: &'a Place,
}

/// Columns are those of the store.
pub(super) struct Index {
    window: Window,
    is_measured: bool,
    partition_keys: KeyEncoder,
    sort_keys: KeyEncoder,
    ids: HashMap<Key, u32>,
    pub partitions: Vec<Partition>,
    unused: Vec<u32>,
    /// By slot.
    pub places: Vec<Place>,
    /// Since the last commit: the rows taken out, and the runs put in with their partitions.
    removed: Vec<(u32, Place)>,
    inserted: Vec<(u32, Range<usize>)>,
}

impl Index {
    pub(super) fn new(window: Window, is_measured: bool, store: &Store) -> Result<Self> {
        let field = |&SortKey { column, descending, nulls_first }: &SortKey| {
            (&store.cells(column).data_type, SortOptions { descending, nulls_first })
        };
        let partition_by = window.partition_by.iter().map(|&key| field(&SortKey::ascending(key)));
        let partition_keys = KeyEncoder::new(partition_by)?;
        let sort_keys = KeyEncoder::new(window.order_by.iter().map(field))?;
        let (ids, partitions, unused, places, removed, inserted) = Default::default();
        Ok(Self {
            window,
            is_measured,
            partition_keys,
            sort_keys,
            ids,
            partitions,
            unused,
            places,
            removed,
            inserted,
        })
    }

    pub(super) fn remove(&mut self, slots: &[u32]) {
        for &slot in slots {
            let place = self.places[slot as usize].clone();
            let position = self.position(&place);
            self.edit(place.partition, position).remove(position..position + 1);
            self.removed.push((slot, place));
        }
    }

    /// Works out the places of rows that are not in the index.
    pub(super) fn place(&mut self, slots: &[u32], store: &Store) -> Result<()> {
        let Some(&greatest) = slots.iter().max() else { return Ok(()) };
        self.places.resize(self.places.len().max(greatest as usize + 1), Place::default());
        let partitions = store.take_all(&self.window.partition_by, slots)?;
        let partitions = self.partition_keys.encode(&partitions, slots.len())?;
        let columns = self.window.order_by.iter().map(|key| store.take(key.column, slots));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let keys = self.sort_keys.encode(&columns, slots.len())?;
        let measures = match self.is_measured {
            true => measures(&Column::of(columns[0].clone()), self.window.order_by[0], store)?,
            false => vec![0.0; slots.len()],
        };
        for (((&slot, partition), key), measure) in
            slots.iter().zip(partitions).zip(keys).zip(measures)
        {
            let (partition, arrival) = (self.partition_with(partition), store.arrival(slot));
            self.places[slot as usize] = Place { partition, key, arrival, measure };
        }
        Ok(())
    }

    fn partition_with(&mut self, key: Key) -> u32 {
        *self.ids.entry(key).or_insert_with_key(|key| {
            let id = self.unused.pop().unwrap_or(self.partitions.len() as u32);
            self.partitions
                .resize_with(self.partitions.len().max(id as usize + 1), Default::default);
            self.partitions[id as usize].key = key.clone();
            id
        })
    }

    /// Puts in rows that have been [placed](Self::place). Call it once between commits.
    pub(super) fn insert(&mut self, slots: &[u32]) {
        let tag =
            |&slot: &u32| u64::from(self.places[slot as usize].partition) << 32 | u64::from(slot);
        let mut tagged: Vec<_> = slots.iter().map(tag).collect();
        tagged.sort_unstable();
        // Appended rows are mostly in order, and this check reads their places without jumping.
        let is_ordered =
            slots.is_sorted() && slots.is_sorted_by_key(|&slot| self.places[slot as usize].order());
        for rows in tagged.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            // In ascending order, no row moves one that was put in before it.
            if !is_ordered {
                rows.sort_unstable_by_key(|&tag| self.places[tag as u32 as usize].order());
            }
            let (id, mut is_last) = ((rows[0] >> 32) as u32, false);
            for slot in rows.iter().map(|&tag| tag as u32) {
                let length = self.partitions[id as usize].slots.len();
                let at = if is_last { length } else { self.position(&self.places[slot as usize]) };
                is_last = at == length;
                self.edit(id, at).insert(at, slot);
                match self.inserted.last_mut() {
                    Some((same, run)) if *same == id && run.end == at => run.end += 1,
                    _ => self.inserted.push((id, at..at + 1)),
                }
            }
        }
    }

    /// How many rows of its partition come before a place.
    pub(super) fn position(&self, place: &Place) -> usize {
        let slots = &self.partitions[place.partition as usize].slots;
        slots
            .partition_point(slots.len(), |slot| self.places[slot as usize].order() < place.order())
    }

    /// A partition's slots, for a change at this position.
    pub(super) fn edit(&mut self, partition: u32, position: usize) -> &mut Sequence {
        let Partition { slots, tiles, .. } = &mut self.partitions[partition as usize];
        if position < slots.len() {
            tiles.forget_from(position);
        }
        slots
    }

    pub(super) fn run(&self, partition: u32, rows: Range<usize>) -> Run<'_> {
        let place = |at| &self.places[self.partitions[partition as usize].slots.get(at) as usize];
        Run { first: place(rows.start), last: place(rows.end - 1), rows }
    }

    /// The empty run at a place.
    pub(super) fn gap<'a>(&self, place: &'a Place) -> Run<'a> {
        let position = self.position(place);
        Run { rows: position..position, first: place, last: place }
    }

    /// Where rows have been put in or taken out since the last commit.
    pub(super) fn changes(&self) -> Vec<Run<'_>> {
        let inserted = self.inserted.iter().map(|(id, rows)| self.run(*id, rows.clone()));
        inserted.chain(self.removed.iter().map(|(_, place)| self.gap(place))).collect()
    }

    pub(super) fn commit(&mut self) {
        let inserted = self.inserted.drain(..).map(|(id, _)| id);
        for id in inserted.chain(self.removed.drain(..).map(|(_, place)| place.partition)) {
            let partition = &self.partitions[id as usize];
            if partition.slots.len() == 0 && self.ids.get(&partition.key) == Some(&id) {
                self.ids.remove(&partition.key);
                self.unused.push(id);
            }
        }
    }

    pub(super) fn roll_back(&mut self) {
        for (id, rows) in self.inserted.clone().into_iter().rev() {
            self.edit(id, rows.start).remove(rows);
        }
        for (slot, place) in std::mem::take(&mut self.removed) {
            let position = self.position(&place);
            self.edit(place.partition, position).insert(position, slot);
            self.places[slot as usize] = place;
        }
        self.commit();
    }
}

fn measures(keys: &Column, order: SortKey, store: &Store) -> Result<Vec<f64>> {
    let keys = keys.decoded(&store.context)?;
    let sign = if order.descending { -1.0 } else { 1.0 };
    let null = if order.nulls_first { f64::NEG_INFINITY } else { f64::INFINITY };
    let rising =
        keys.floats().map(move |key| sign * if key.is_nan() { f64::INFINITY } else { key });
    rising.or(keys.present(), null).to_vec(keys.len(), &store.context)
}
