//! Finds a live table's rows by their key.

use std::collections::hash_map::Entry;

use arrow::array::{Array, ArrayRef};
use arrow::compute::SortOptions;
use arrow::util::display::array_value_to_string;
use foldhash::HashMap;
use transom_core::live::{Key, KeyEncoder, Store};

use super::steps::Steps;
use crate::spelling::{find, no_such};
use crate::{Error, Result};

pub(super) struct Keys {
    /// Each key's name in the result, and its column in the table.
    pub columns: Vec<(String, usize)>,
    encoder: KeyEncoder,
    slots: HashMap<Key, u32>,
    /// Since the last commit: each key that has come or gone, and the slot that it had.
    edits: Vec<(Key, Option<u32>)>,
}

impl Keys {
    pub fn new(names: &[String], steps: &Steps) -> Result<Self> {
        let known = steps.schema.fields().iter().map(|field| field.name().as_str());
        let column = |wanted: &String| {
            let name = find(wanted, known.clone());
            let name =
                name.ok_or_else(|| Error::query(no_such("column", wanted, known.clone())))?;
            match steps.outputs[steps.schema.index_of(name)?] {
                column if column < steps.input.fields().len() => Ok((name.to_owned(), column)),
                _ => Err(Error::query(format!(
                    "the key {name:?} is computed; choose a column of the table"
                ))),
            }
        };
        let columns = names.iter().map(column).collect::<Result<Vec<_>>>()?;
        let types = columns.iter().map(|(_, column)| steps.input.field(*column).data_type());
        let encoder = KeyEncoder::new(types.map(|key| (key, SortOptions::default())))?;
        Ok(Self { columns, encoder, slots: HashMap::default(), edits: Vec::new() })
    }

    /// The slot of each row: a new one, unless its key is known and it `may_replace` that row.
    pub fn slots(
        &mut self,
        columns: &[ArrayRef],
        may_replace: bool,
        store: &mut Store,
    ) -> Result<Vec<u32>> {
        let keys: Vec<_> =
            self.columns.iter().map(|(_, column)| columns[*column].clone()).collect();
        if let Some(at) = keys.iter().position(|key| key.logical_null_count() > 0) {
            return Err(Error::data(format!("the key {:?} cannot be null", self.columns[at].0)));
        }
        let encoded = self.encoder.encode(&keys, keys[0].len())?;
        self.slots.reserve(encoded.len());
        let slot = |(row, key): (usize, Key)| match self.slots.entry(key) {
            Entry::Occupied(known) if may_replace => Ok(*known.get()),
            Entry::Occupied(_) => {
                let shown = keys.iter().map(|key| array_value_to_string(key, row));
                let shown = shown.collect::<Result<Vec<_>, _>>()?.join(", ");
                Err(Error::data(format!(
                    "two rows would have the key {shown}; upsert replaces a row"
                )))
            }
            Entry::Vacant(new) => {
                self.edits.push((new.key().clone(), None));
                Ok(*new.insert(store.insert()?))
            }
        };
        encoded.into_iter().enumerate().map(slot).collect()
    }

    pub fn delete(&mut self, keys: &[ArrayRef], store: &mut Store) -> Result<()> {
        for key in self.encoder.encode(keys, keys[0].len())? {
            if let Some(slot) = self.slots.remove(&key) {
                store.delete(slot);
                self.edits.push((key, Some(slot)));
            }
        }
        Ok(())
    }

    pub fn commit(&mut self) {
        self.edits = Vec::new();
    }

    pub fn roll_back(&mut self) {
        for (key, slot) in self.edits.drain(..).rev() {
            match slot {
                Some(slot) => self.slots.insert(key, slot),
                None => self.slots.remove(&key),
            };
        }
    }
}
