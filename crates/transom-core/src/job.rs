//! What a function is given to evaluate one call, and the work that calls on a window share.

use std::sync::{Arc, Mutex};

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

use arrow::buffer::NullBuffer;

use crate::column::{Block, Column, Lane, Output, Reader, both};
use crate::error::refuse;
use crate::excerpt::Excerpt;
use crate::frame::Frames;
use crate::group::Groups;
use crate::keys::sort_words;
use crate::order::{Layout, Marks, Peers, SLICE, Slice, Sortedness};
use crate::{Argument, Call, Context, Frame, Result, SortKey};

/// A value that is made when a call first needs it.
struct Lazy<T>(Mutex<Option<T>>);

impl<T: Clone> Lazy<T> {
    fn new(value: Option<T>) -> Self {
        Self(Mutex::new(value))
    }

    fn get(&self, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut value = self.0.lock().expect("a panic has already ended the query");
        match &*value {
            Some(value) => Ok(value.clone()),
            None => Ok(value.insert(make()?).clone()),
        }
    }
}

/// One window's groups, order and frames.
pub(crate) struct Shared {
    pub groups: Groups,
    /// Nulls mark the rows whose results will not be read.
    pub wanted: Option<NullBuffer>,
    /// Set if the rows are only some of one partition.
    pub excerpt: Option<Excerpt>,
    words: Lazy<Vec<Reader<u64>>>,
    sortedness: Lazy<Sortedness>,
    layout: Lazy<Arc<Layout>>,
    peers: Lazy<Arc<Peers>>,
    /// The latest frame. Calls are evaluated frame by frame, so that one at a time is in memory.
    frames: Mutex<Option<(Frame, Arc<Frames>)>>,
}

impl Shared {
    /// The words of the window's sort keys are made from the input unless they are given.
    pub(crate) fn new(groups: Groups, words: Option<Vec<Reader<u64>>>) -> Self {
        Self {
            groups,
            wanted: None,
            excerpt: None,
            words: Lazy::new(words),
            sortedness: Lazy::new(None),
            layout: Lazy::new(None),
            peers: Lazy::new(None),
            frames: Mutex::new(None),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub call: &'a Call,
    /// The call's frame, unless the function has put one of its own in its place.
    pub frame: &'a Frame,
    pub result_type: &'a DataType,
    pub input: &'a [Column],
    pub shared: &'a Shared,
    pub context: &'a Context,
}

/// The input, in input order.
impl Job<'_> {
    pub(crate) fn name(&self) -> &str {
        self.call.function.name()
    }

    pub(crate) fn rows(&self) -> usize {
        self.shared.groups.rows
    }

    /// A column, or the one value of a constant.
    pub(crate) fn distinct_values(&self, argument: &Argument) -> Result<Column> {
        match argument {
            Argument::Column(index) => self.input[*index].decoded(self.context),
            Argument::Constant(value) => Column::of(value.clone()).decoded(self.context),
        }
    }

    /// A value for each row, without dictionary encoding.
    pub(crate) fn column(&self, argument: &Argument) -> Result<Column> {
        self.encoded(argument)?.decoded(self.context)
    }

    pub(crate) fn encoded(&self, argument: &Argument) -> Result<Column> {
        match argument {
            Argument::Column(index) => Ok(self.input[*index].clone()),
            Argument::Constant(value) => Column::repeat(value, self.rows()),
        }
    }

    pub(crate) fn argument(&self, index: usize) -> Result<Column> {
        self.column(&self.call.arguments[index])
    }

    /// An argument that may not vary by row.
    pub(crate) fn constant(&self, index: usize, what: &str) -> Result<&ArrayRef> {
        match &self.call.arguments[index] {
            Argument::Constant(value) => Ok(value),
            Argument::Column(_) => refuse!("the {what} of {} must be a constant", self.name()),
        }
    }

    /// The rows that FILTER accepts and that have a value in each of `columns`.
    pub(crate) fn present(&self, columns: &[&Column]) -> Result<Option<Reader<bool>>> {
        let filter = self.call.filter.map(|filter| self.column(&Argument::Column(filter)));
        let accepted = filter.transpose()?.map(|filter| filter.truths());
        Ok(columns.iter().map(|column| column.present()).fold(accepted, both))
    }

    /// The rows that FILTER accepts and that have a value in every argument.
    pub(crate) fn complete_rows(&self) -> Result<Option<Reader<bool>>> {
        let columns = self.call.arguments.iter().map(|argument| self.encoded(argument));
        self.present(&columns.collect::<Result<Vec<_>>>()?.iter().collect::<Vec<_>>())
    }

    pub(crate) fn sort_words(&self, keys: &[SortKey]) -> Result<Vec<Reader<u64>>> {
        let keys: Vec<_> = keys.iter().map(|key| (self.input[key.column].clone(), *key)).collect();
        sort_words(&keys, self.context)
    }
}

/// The input in window order.
impl Job<'_> {
    pub(crate) fn window_words(&self) -> Result<Vec<Reader<u64>>> {
        self.shared.words.get(|| self.sort_words(&self.call.window.order_by))
    }

    pub(crate) fn sortedness(&self) -> Result<Sortedness> {
        let Shared { groups, sortedness, .. } = self.shared;
        sortedness.get(|| Sortedness::of(groups, &self.window_words()?, self.context))
    }

    pub(crate) fn layout(&self) -> Result<Arc<Layout>> {
        self.shared.layout.get(|| {
            let (words, sortedness) = (self.window_words()?, self.sortedness()?);
            Layout::new(&self.shared.groups, &words, sortedness, self.context).map(Arc::new)
        })
    }

    pub(crate) fn peers(&self) -> Result<Arc<Peers>> {
        let make = || self.layout()?.peers(&self.window_words()?, self.context).map(Arc::new);
        self.shared.peers.get(make)
    }

    pub(crate) fn frames(&self) -> Result<Arc<Frames>> {
        let mut latest = self.shared.frames.lock().expect("a panic has already ended the query");
        if let Some((_, frames)) = latest.as_ref().filter(|(frame, _)| frame == self.frame) {
            return Ok(frames.clone());
        }
        *latest = None;
        Ok(latest.insert((self.frame.clone(), Arc::new(Frames::new(self)?))).1.clone())
    }

    /// Turns values by input row into values by position.
    pub(crate) fn gather<T: Lane>(&self, values: Reader<T>) -> Result<Reader<T>> {
        self.layout()?.gather(values, self.context)
    }

    pub(crate) fn gather_present(
        &self,
        rows: Option<Reader<bool>>,
    ) -> Result<Option<Reader<bool>>> {
        rows.map(|rows| self.gather(rows)).transpose()
    }

    /// Converts an argument and gathers it. A constant is converted once and never moved.
    pub(crate) fn gather_argument<T: Lane>(
        &self,
        argument: &Argument,
        convert: impl FnOnce(&Column) -> Result<Reader<T>>,
    ) -> Result<Reader<T>> {
        let values = convert(&self.distinct_values(argument)?)?;
        match argument {
            Argument::Column(_) => self.gather(values),
            Argument::Constant(_) => Ok(Reader::constant(values.at(0))),
        }
    }

    /// The positions of the rows that are present.
    pub(crate) fn marks(&self, present: Option<Reader<bool>>) -> Result<Option<Marks>> {
        let present = self.gather_present(present)?;
        present.map(|present| Marks::new(&present, self.rows(), self.context)).transpose()
    }

    /// Runs a kernel on every slice, and puts its results in input order.
    pub(crate) fn evaluate<T: Lane>(
        &self,
        kernel: impl Fn(&Slice) -> Result<Block<T>> + Sync,
    ) -> Result<Output<T>> {
        self.layout()?.evaluate(SLICE, self.context, &kernel)
    }
}
