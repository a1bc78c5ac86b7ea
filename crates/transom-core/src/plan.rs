//! A checked set of calls, and the driver that evaluates it in memory.

use std::hash::Hash;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{DataType, SchemaRef};
use foldhash::HashMap;

use crate::column::Column;
use crate::error::refuse;
use crate::group::Groups;
use crate::job::{Job, Shared};
use crate::top::Top;
use crate::{Answer, Call, Callee, Context, Error, Result, ResultBatch, check, explain, functions};

/// About the most that one window needs beside its input and results.
const WORKING_BYTES_PER_ROW: usize = 32;

/// Below this, threads gain more from taking a call each than from sharing one.
const FEW_ROWS: usize = 1 << 20;

/// Calls that are evaluated together, so that they share grouping, sorting and frames.
///
/// ```
/// use arrow::array::{AsArray, record_batch};
/// use arrow::datatypes::Int64Type;
/// use transom_core::{Call, Context, Function, Plan, SortKey, Window};
/// # use arrow::{array as arrow_array, datatypes as arrow_schema};
///
/// let batch = record_batch!(("shop", Utf8, ["a", "b", "a"]), ("sales", Int32, [5, 7, 9]))?;
/// let window = Window { partition_by: vec![0], order_by: vec![SortKey::descending(1)] };
/// let rank = Call::new(Function::named("rank").unwrap(), vec![], window);
/// let results = Plan::new(batch.schema(), vec![rank])?.evaluate(&[batch], &Context::default())?;
/// assert_eq!(results[0].columns[0].as_primitive::<Int64Type>().values(), &[2, 1, 1]);
/// # Ok::<(), transom_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) schema: SchemaRef,
    pub(crate) calls: Vec<Call>,
    result_types: Vec<DataType>,
    /// The indices of the calls, by partition keys and then by sort keys.
    pub(crate) partitionings: Vec<Vec<Vec<usize>>>,
    pub(crate) top: Option<Top>,
    wanted: Option<NullBuffer>,
}

/// Collects the items that have the same key, in order of first appearance.
fn classes<K: Hash + Eq>(
    items: impl IntoIterator<Item = usize>,
    key: impl Fn(usize) -> K,
) -> Vec<Vec<usize>> {
    let (mut classes, mut known) = (Vec::<Vec<usize>>::new(), HashMap::default());
    for item in items {
        let class = *known.entry(key(item)).or_insert(classes.len());
        classes.resize_with(classes.len().max(class + 1), Vec::new);
        classes[class].push(item);
    }
    classes
}

impl Plan {
    /// The most rows to evaluate in memory. Positions are 32 bits wide, and sums of two must fit.
    pub const MOST_ROWS: usize = i32::MAX as usize;

    /// Checks the calls against the input's schema, and refuses by name any clause that does not
    /// apply. The fields' names are used only in messages and by [`explain`](Self::explain).
    pub fn new(schema: SchemaRef, mut calls: Vec<Call>) -> Result<Self> {
        let result_types =
            calls.iter().map(|call| check::call(call, &schema)).collect::<Result<_>>()?;
        calls.iter_mut().for_each(check::simplify);
        let by_frame = |window: Vec<usize>| {
            let frames: Vec<_> = window.iter().map(|&call| &calls[call].frame).collect();
            let first_alike = |index| frames.iter().position(|frame| *frame == frames[index]);
            classes(0..window.len(), first_alike)
                .concat()
                .into_iter()
                .map(|index| window[index])
                .collect()
        };
        let by_window = |partitioning| {
            classes(partitioning, |call| &calls[call].window.order_by)
                .into_iter()
                .map(by_frame)
                .collect()
        };
        let partitionings = classes(0..calls.len(), |call| &calls[call].window.partition_by);
        let partitionings = partitionings.into_iter().map(by_window).collect();
        Ok(Self { schema, calls, result_types, partitionings, top: None, wanted: None })
    }

    /// A plan of other calls on the same input, and the only columns of it that this plan takes.
    pub(crate) fn of_calls(&self, mut calls: Vec<Call>) -> Result<(Self, Vec<usize>)> {
        let mut read: Vec<_> =
            calls.iter_mut().flat_map(|call| call.columns()).map(|at| *at).collect();
        read.sort_unstable();
        read.dedup();
        for column in calls.iter_mut().flat_map(|call| call.columns()) {
            *column = read.partition_point(|other| other < column);
        }
        Ok((Self::new(self.schema.project(&read)?.into(), calls)?, read))
    }

    /// Says that the caller wants only rows where the result of `calls[call]` is at most `limit`.
    /// The plan may then leave out others; it ignores the hint where it has no safe use for it.
    pub fn with_rank_limit(mut self, call: usize, limit: u64) -> Self {
        // These look only at earlier rows, so leaving out later ones cannot change them.
        let is_rank = |other: &Call| {
            let by_window = other.order_by.is_empty() && other.window == self.calls[call].window;
            let Callee::BuiltIn(function) = other.function else { return false };
            by_window && matches!(function.name, "row_number" | "rank" | "dense_rank")
        };
        if call < self.calls.len() && self.calls.iter().all(is_rank) {
            let dense = self.calls[call].function.name() == "dense_rank";
            self.top = Some(Top { limit: limit.clamp(1, Self::MOST_ROWS as u64) as usize, dense });
        }
        self
    }

    /// Says that the caller will read only the results of the input rows whose bit is set. The others
    /// may then be null, which saves repeating a partition's list or text for each of its rows.
    pub fn with_wanted_rows(self, rows: BooleanBuffer) -> Self {
        Self { wanted: Some(rows.into()), ..self }
    }

    /// The type of each call's result.
    pub fn result_types(&self) -> &[DataType] {
        &self.result_types
    }

    /// Lines that show each window once, what it shares, and how each call is computed.
    pub fn explain(&self) -> Vec<String> {
        explain::lines(self)
    }

    /// Evaluates the calls over the whole input, blocking until done: one result for each batch.
    ///
    /// # Errors
    /// If a value breaks a rule (a negative offset, a sum that overflows), if the context is
    /// cancelled or out of memory, or if there are 2<sup>31</sup> rows or more.
    pub fn evaluate(&self, input: &[RecordBatch], context: &Context) -> Result<Vec<ResultBatch>> {
        let (answer, mut end) = (self.answer(input, context)?, 0);
        let batches = input.iter().map(|batch| {
            end += batch.num_rows();
            answer.slice(end - batch.num_rows()..end)
        });
        batches.collect()
    }

    /// [`evaluate`](Self::evaluate), for a caller that cuts the results where it likes.
    pub fn answer(&self, input: &[RecordBatch], context: &Context) -> Result<Answer> {
        let rows = input.iter().map(RecordBatch::num_rows).sum();
        if rows == 0 {
            let columns = self.result_types.iter().map(|empty| Column::new(empty.clone(), []));
            return Ok(Answer { columns: columns.collect(), kept: None });
        }
        if rows > Self::MOST_ROWS {
            return Err(Error::TooLarge(format!(
                "a window in memory takes at most {} rows, not {rows}",
                Self::MOST_ROWS
            )));
        }
        context.reserve(self.working_bytes(rows))?;
        self.answer_columns(&self.columns(input)?, rows, context)
    }

    /// About what evaluating so many rows in memory takes beside the input, lists and text apart.
    pub fn working_bytes(&self, rows: usize) -> usize {
        rows * (WORKING_BYTES_PER_ROW + 8 * self.calls.len())
    }

    pub(crate) fn answer_columns(
        &self,
        columns: &[Column],
        rows: usize,
        context: &Context,
    ) -> Result<Answer> {
        let (mut results, mut kept) = (Vec::new(), None);
        for windows in &self.partitionings {
            let keys = &self.calls[windows[0][0]].window.partition_by;
            let keys: Vec<_> = keys.iter().map(|&key| columns[key].clone()).collect();
            let groups = Groups::new(&keys, rows, context)?;
            for calls in windows {
                let mut shared = Shared::new(groups.clone(), None);
                shared.wanted = self.wanted.clone().filter(|wanted| wanted.len() == rows);
                if let Some(top) = self.top
                    && let words = self.job(calls[0], columns, &shared, context).window_words()?
                    && let Some(candidates) = top.candidates(&groups, &words, context)?
                {
                    shared = Shared::new(candidates.groups, Some(candidates.words));
                    kept = Some(UInt32Array::from(candidates.rows));
                }
                results.extend(
                    calls.iter().zip(self.evaluate_window(calls, columns, &shared, context)?),
                );
            }
        }
        results.sort_by_key(|(call, _)| **call);
        Ok(Answer { columns: results.into_iter().map(|(_, column)| column).collect(), kept })
    }

    fn columns(&self, input: &[RecordBatch]) -> Result<Vec<Column>> {
        let column = |(index, field): (usize, &arrow::datatypes::FieldRef)| {
            let chunks = input.iter().map(|batch| match batch.columns().get(index) {
                Some(chunk) if chunk.data_type().equals_datatype(field.data_type()) => {
                    Ok(chunk.clone())
                }
                _ => refuse!(
                    "a batch lacks the column {} of type {}",
                    field.name(),
                    field.data_type()
                ),
            });
            Ok(Column::new(field.data_type().clone(), chunks.collect::<Result<Vec<_>>>()?))
        };
        self.schema.fields().iter().enumerate().map(column).collect()
    }

    pub(crate) fn job<'a>(
        &'a self,
        index: usize,
        input: &'a [Column],
        shared: &'a Shared,
        context: &'a Context,
    ) -> Job<'a> {
        let (call, result_type) = (&self.calls[index], &self.result_types[index]);
        Job { call, frame: &call.frame, result_type, input, shared, context }
    }

    fn evaluate_window(
        &self,
        calls: &[usize],
        input: &[Column],
        shared: &Shared,
        context: &Context,
    ) -> Result<Vec<Column>> {
        let evaluate =
            |&call: &usize, context| functions::evaluate(&self.job(call, input, shared, context));
        if shared.groups.rows > FEW_ROWS || calls.len() <= 8 * context.threads() {
            return calls.iter().map(|call| evaluate(call, context)).collect();
        }
        // The first call does the shared work, on all threads.
        let serial = Context { serial: true, ..context.clone() };
        let mut results = vec![evaluate(&calls[0], context)?];
        results.extend(context.map(&calls[1..], |call| evaluate(call, &serial))?);
        Ok(results)
    }
}
