//! Results that are kept up to date: a [`Live`] table that takes changes, and a [`Follow`]ed stream.

mod conform;
mod follow;
mod keys;
mod steps;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_arrays;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use transom_core::Answer;
use transom_core::live::Windows;

pub use self::follow::{Follow, Followed};
use self::keys::Keys;
use self::steps::{Steps, batch, named};
use crate::{Error, Result, Session, Table};

/// The result of a window query over one table, kept up to date as that table's rows change.
///
/// It has a copy of the rows, and leaves the table that they came from as it is. A change that
/// fails changes nothing.
pub struct Live {
    session: Session,
    steps: Steps,
    keys: Option<Keys>,
}

/// What a change did to the result. Each batch has the result's columns, in the table's order.
#[derive(Clone, Debug)]
pub struct Change {
    pub added: RecordBatch,
    /// The new values of the rows that have any.
    pub modified: RecordBatch,
    /// The values that these rows had.
    pub removed: RecordBatch,
}

impl Table {
    /// Starts from the table's rows. `key` names the result's columns that tell one row from
    /// another; with none, rows can only be appended.
    pub fn live(&self, key: impl IntoIterator<Item: Into<String>>) -> Result<Live> {
        let (session, planned) = (self.session().clone(), self.plan()?);
        let steps = Steps::new(&session, &planned)?;
        let key: Vec<_> = key.into_iter().map(Into::into).collect();
        let keys = (!key.is_empty()).then(|| Keys::new(&key, &steps)).transpose()?;
        let (source, all) = (&steps.source, steps.source.schema());
        let columns = steps.input.fields().iter().map(|field| all.index_of(field.name()));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        // Rows that a filter turns away have their keys and places too, so no part is passed over.
        let rows: Vec<_> = session.run(async {
            let scan = source.scan(&*planned.state, Some(&columns), &[], None).await?;
            Ok(transom_sql::execute_in_order(scan, session.task_context())?.try_collect().await?)
        })?;
        let mut live = Live { session, steps, keys };
        live.transact(|live| {
            live.put(&rows, false)?;
            live.steps.run(Windows::update)
        })?;
        Ok(live)
    }
}

impl Live {
    pub fn schema(&self) -> SchemaRef {
        self.steps.schema.clone()
    }

    /// The session that the query came from.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The names of the key columns.
    pub fn key(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().flat_map(|keys| &keys.columns).map(|(name, _)| name.as_str())
    }

    /// Adds rows after all others. They need the table's columns that the query reads, and new keys.
    pub fn append(&mut self, rows: &[RecordBatch]) -> Result<Change> {
        self.change(|live| live.put(rows, false))
    }

    /// Replaces the rows whose keys are known, in their places, and appends the others. Of rows
    /// with one key, the last counts.
    pub fn upsert(&mut self, rows: &[RecordBatch]) -> Result<Change> {
        self.keys.as_ref().ok_or_else(|| needs_key("upsert"))?;
        self.change(|live| live.put(rows, true))
    }

    /// Deletes the rows that have these keys, if there are any. Other columns are ignored.
    pub fn delete(&mut self, keys: &[RecordBatch]) -> Result<Change> {
        self.change(|Self { steps, keys: known, .. }| {
            let known = known.as_mut().ok_or_else(|| needs_key("delete"))?;
            for keys in keys {
                let column = |(name, column): &(String, usize)| {
                    let field = steps.input.field(*column).clone().with_nullable(true);
                    conform::column(
                        named(keys, name).or_else(|_| named(keys, field.name()))?,
                        &field,
                    )
                };
                let columns = known.columns.iter().map(column).collect::<Result<Vec<_>>>()?;
                known.delete(&columns, &mut steps.store)?;
            }
            Ok(())
        })
    }

    /// A copy of the result as it stands.
    pub fn snapshot(&self) -> Result<Table> {
        let slots = self.steps.in_table_order(self.steps.store.all_at(self.steps.level));
        let batches = slots.chunks(Answer::CHUNK).map(|slots| self.steps.result_rows(slots));
        self.session.read((self.schema(), batches.collect::<Result<Vec<_>>>()?))
    }

    fn put(&mut self, batches: &[RecordBatch], may_replace: bool) -> Result<()> {
        let columns =
            batches.iter().map(|rows| self.steps.conform(rows)).collect::<Result<Vec<_>>>()?;
        let store = &mut self.steps.store;
        let mut slots = Vec::new();
        for (columns, rows) in columns.iter().zip(batches) {
            match &mut self.keys {
                Some(keys) => slots.extend(keys.slots(columns, may_replace, store)?),
                None => (0..rows.num_rows())
                    .try_for_each(|_| store.insert().map(|slot| slots.push(slot)))?,
            }
        }
        let (superseded, mut first) = (if may_replace { superseded(&slots) } else { None }, 0);
        for (mut columns, rows) in columns.into_iter().zip(batches) {
            let mut slots = slots[first..first + rows.num_rows()].to_vec();
            if let Some(superseded) = &superseded {
                let kept = (0..slots.len() as u32).filter(|&row| !superseded[first + row as usize]);
                let kept = UInt32Array::from_iter_values(kept);
                columns = take_arrays(&columns, &kept, None)?;
                slots = kept.values().iter().map(|&row| slots[row as usize]).collect();
            }
            columns
                .iter()
                .enumerate()
                .try_for_each(|(at, values)| store.write(at, &slots, values))?;
            first += rows.num_rows();
        }
        Ok(())
    }

    fn change(&mut self, edit: impl FnOnce(&mut Self) -> Result<()>) -> Result<Change> {
        self.transact(|live| {
            edit(live)?;
            let steps = &mut live.steps;
            steps.run(Windows::update)?;
            let (store, level) = (&steps.store, steps.level);
            let [added, modified, removed] =
                [store.entered(level), store.changed(level, &steps.outputs), store.left(level)]
                    .map(|slots| steps.in_table_order(slots));
            let earlier = steps.store.take_earlier(&steps.outputs, &removed)?;
            Ok(Change {
                added: steps.result_rows(&added)?,
                modified: steps.result_rows(&modified)?,
                removed: batch(&steps.schema, earlier, removed.len())?,
            })
        })
    }

    fn transact<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outcome = Error::contain(|| work(self));
        if outcome.is_ok() {
            self.keys.iter_mut().for_each(Keys::commit);
            self.steps.commit();
        } else {
            self.keys.iter_mut().for_each(Keys::roll_back);
            self.steps.roll_back();
        }
        outcome
    }
}

impl std::fmt::Debug for Live {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Live").field("schema", &self.steps.schema).finish_non_exhaustive()
    }
}

/// Which rows have a later one in the same slot, if any does.
fn superseded(slots: &[u32]) -> Option<Vec<bool>> {
    if slots.is_sorted_by(|a, b| a < b) {
        return None;
    }
    let mut seen = foldhash::HashSet::default();
    let mut flags: Vec<_> = slots.iter().rev().map(|slot| !seen.insert(slot)).collect();
    flags.reverse();
    flags.contains(&true).then_some(flags)
}

fn needs_key(action: &str) -> Error {
    Error::query(format!("{action} needs a live table with a key"))
}
