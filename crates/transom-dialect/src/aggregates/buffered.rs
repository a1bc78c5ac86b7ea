//! Any of the core's aggregates under GROUP BY: the rows are kept with their group numbers, and
//! then summarised as the partitions of a window.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, LargeListArray, RecordBatch, StructArray, UInt32Array,
    UInt64Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{concat, filter, interleave, take};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use datafusion::common::{Result, ScalarValue, plan_datafusion_err};
use datafusion::logical_expr::expr::{AggregateFunctionParams, NullTreatment};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature,
};
use transom_core::{Argument, Call, Context, Frame, Function, Plan, SortKey, Window};
use transom_sql::from_core;

use super::single::single;
use crate::functions::any_arguments;
use crate::typing::Scope;

#[derive(Clone, Debug)]
pub struct Buffered {
    function: &'static Function,
    aliases: Vec<String>,
    /// `None` until the call is bound.
    clauses: Option<Clauses>,
    context: Context,
}

/// What is taken out of DataFusion's hands. The call's operands are then the arguments that are not
/// constant, followed by the keys of its ORDER BY.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Clauses {
    /// One for each argument.
    constants: Vec<Option<ScalarValue>>,
    order_by: Vec<SortKey>,
    distinct: bool,
    ignore_nulls: bool,
}

impl Buffered {
    pub fn new<'a>(
        function: &'static Function,
        aliases: impl Iterator<Item = &'a str>,
        context: Context,
    ) -> Self {
        Self { function, aliases: aliases.map(Into::into).collect(), clauses: None, context }
    }

    pub fn is_bound(&self) -> bool {
        self.clauses.is_some()
    }

    pub fn result_of(&self, arguments: &[DataType]) -> Result<DataType> {
        self.function.result_type(arguments).map_err(|error| plan_datafusion_err!("{error}"))
    }

    /// Moves the call's clauses and constants into the function.
    pub fn bind(&self, call: &mut AggregateFunctionParams, scope: &Scope) -> Result<Self> {
        let mut constants = Vec::new();
        // The first argument stays, so that there is a column to count the rows.
        call.args.retain(|argument| {
            constants.push(scope.constant(argument).filter(|_| !constants.is_empty()));
            constants.last() == Some(&None)
        });
        let mut order_by = Vec::new();
        for key in std::mem::take(&mut call.order_by) {
            let column = call.args.iter().position(|it| *it == key.expr).unwrap_or(call.args.len());
            call.args.extend((column == call.args.len()).then_some(key.expr));
            order_by.push(SortKey { column, descending: !key.asc, nulls_first: key.nulls_first });
        }
        let distinct = std::mem::take(&mut call.distinct);
        let ignore_nulls = call.null_treatment.take() == Some(NullTreatment::IgnoreNulls);
        Ok(Self {
            clauses: Some(Clauses { constants, order_by, distinct, ignore_nulls }),
            ..self.clone()
        })
    }

    /// The window plan over the operands, a group number and whether the row is real.
    fn plan(&self, clauses: &Clauses, operands: &Fields) -> Result<(Plan, Arc<Schema>)> {
        let mut columns = 0..;
        let argument = |constant: &Option<ScalarValue>| match constant {
            Some(value) => value.to_array().map(Argument::Constant),
            None => Ok(Argument::Column(columns.next().unwrap_or_default())),
        };
        let arguments = clauses.constants.iter().map(argument).collect::<Result<_>>()?;
        let call = Call {
            distinct: clauses.distinct,
            order_by: clauses.order_by.clone(),
            filter: Some(operands.len() + 1),
            ignore_nulls: clauses.ignore_nulls,
            frame: Frame::whole(),
            ..Call::new(
                self.function,
                arguments,
                Window { partition_by: vec![operands.len()], order_by: Vec::new() },
            )
        };
        let own = [("group", DataType::UInt32), ("real", DataType::Boolean)];
        let own = own.map(|(name, data_type)| Arc::new(Field::new(name, data_type, false)));
        let schema = Arc::new(Schema::new(operands.iter().cloned().chain(own).collect::<Fields>()));
        let plan = Plan::new(Arc::clone(&schema), vec![call])
            .map_err(|error| plan_datafusion_err!("{error}"))?;
        Ok((plan, schema))
    }

    fn groups(&self, call: &AccumulatorArgs) -> Result<Groups> {
        let fields = row_fields(call.expr_fields.iter().map(|field| field.data_type()));
        let clauses = self
            .clauses
            .as_ref()
            .ok_or_else(|| plan_datafusion_err!("{} is not allowed here", self.name()))?;
        let (plan, schema) = self.plan(clauses, &fields)?;
        let context = self.context.clone();
        Ok(Groups {
            plan,
            schema,
            context,
            fields,
            chunks: Vec::new(),
            numbers: Vec::new(),
            count: 0,
            bytes: 0,
        })
    }
}

fn row_fields<'a>(types: impl Iterator<Item = &'a DataType>) -> Fields {
    types
        .enumerate()
        .map(|(index, it)| Field::new(format!("argument {}", index + 1), it.clone(), true))
        .collect()
}

fn row_field(fields: Fields) -> FieldRef {
    Arc::new(Field::new_struct("row", fields, true))
}

impl PartialEq for Buffered {
    fn eq(&self, other: &Self) -> bool {
        (self.function.name, &self.clauses) == (other.function.name, &other.clauses)
    }
}

impl Eq for Buffered {}

impl Hash for Buffered {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.function.name, &self.clauses).hash(state);
    }
}

impl AggregateUDFImpl for Buffered {
    fn name(&self) -> &str {
        self.function.name
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
    }

    fn signature(&self) -> &Signature {
        any_arguments()
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        match &self.clauses {
            Some(clauses) => {
                Ok(self.plan(clauses, &row_fields(operands.iter()))?.0.result_types()[0].clone())
            }
            None => self.result_of(operands),
        }
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let row = row_field(row_fields(call.input_fields.iter().map(|field| field.data_type())));
        Ok(vec![Arc::new(Field::new_large_list(format!("{}[rows]", call.name), row, true))])
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn supports_null_handling_clause(&self) -> bool {
        true
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        single(self.groups(&call)?, &call)
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(self.groups(&call)?))
    }
}

#[derive(Debug)]
struct Groups {
    plan: Plan,
    schema: Arc<Schema>,
    context: Context,
    fields: Fields,
    /// The rows, as structs, and the group number of each.
    chunks: Vec<ArrayRef>,
    numbers: Vec<u32>,
    count: usize,
    bytes: usize,
}

impl Groups {
    fn push(&mut self, rows: ArrayRef, numbers: impl Iterator<Item = u32>) -> Result<()> {
        self.bytes += rows.to_data().get_slice_memory_size()?;
        self.chunks.push(rows);
        self.numbers.extend(numbers);
        Ok(())
    }

    fn rows(&self, values: &[ArrayRef], kept: Option<&BooleanArray>) -> Result<ArrayRef> {
        let rows = StructArray::try_new(self.fields.clone(), values.to_vec(), None)?;
        Ok(if let Some(kept) = kept { filter(&rows, kept)? } else { Arc::new(rows) })
    }

    /// Takes out the rows of the groups to emit: a list for each, in the order in which they came.
    fn emit(&mut self, emit_to: EmitTo) -> Result<LargeListArray> {
        let count = if let EmitTo::First(count) = emit_to { count } else { self.count };
        let (chunks, numbers) =
            (std::mem::take(&mut self.chunks), std::mem::take(&mut self.numbers));
        let all = match &chunks[..] {
            [] => Arc::new(StructArray::new_null(self.fields.clone(), 0)),
            _ => concat(&chunks.iter().map(AsRef::as_ref).collect::<Vec<_>>())?,
        };
        drop(chunks);
        // The rows of later groups are sorted last, as one more list.
        let list = |number: &u32| count.min(*number as usize);
        let mut lengths = vec![0; count + 1];
        numbers.iter().for_each(|number| lengths[list(number)] += 1);
        let offsets = OffsetBuffer::<i64>::from_lengths(lengths);
        let (mut next, mut order) = (offsets.to_vec(), vec![0; numbers.len()]);
        for (row, number) in (0..).zip(&numbers) {
            order[next[list(number)] as usize] = row;
            next[list(number)] += 1;
        }
        let later = UInt64Array::from(order.split_off(offsets[count] as usize));
        (self.count, self.bytes) = (self.count - count, 0);
        if !later.is_empty() {
            let renumbered = later.values().iter().map(|row| numbers[*row as usize] - count as u32);
            self.push(take(&all, &later, None)?, renumbered)?;
        }
        let rows = take(&all, &UInt64Array::from(order), None)?;
        Ok(LargeListArray::try_new(
            row_field(self.fields.clone()),
            offsets.slice(0, count),
            rows,
            None,
        )?)
    }
}

impl GroupsAccumulator for Groups {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        kept: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.count = count;
        let is_kept = |row: &usize| kept.is_none_or(|kept| kept.is_valid(*row) && kept.value(*row));
        self.push(
            self.rows(values, kept)?,
            (0..groups.len()).filter(is_kept).map(|row| groups[row] as u32),
        )
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.count = count;
        let lists = states[0].as_list::<i64>();
        let (start, end) = (lists.offsets()[0] as usize, lists.offsets()[lists.len()] as usize);
        let numbers = groups.iter().zip(lists.offsets().lengths());
        let numbers = numbers.flat_map(|(group, rows)| std::iter::repeat_n(*group as u32, rows));
        self.push(lists.values().slice(start, end - start), numbers)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![Arc::new(self.emit(emit_to)?)])
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        kept: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let is_kept = |row| kept.is_none_or(|kept| kept.is_valid(row) && kept.value(row));
        let offsets =
            OffsetBuffer::from_lengths((0..values[0].len()).map(|row| is_kept(row).into()));
        let lists = LargeListArray::try_new(
            row_field(self.fields.clone()),
            offsets,
            self.rows(values, kept)?,
            None,
        )?;
        Ok(vec![Arc::new(lists)])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let lists = self.emit(emit_to)?;
        let (rows, count) = (lists.values().as_struct(), lists.len() as u32);
        let batch = |rows: &StructArray, numbers: UInt32Array, real: bool| {
            let own: [ArrayRef; 2] =
                [Arc::new(numbers), Arc::new(BooleanArray::from(vec![real; rows.len()]))];
            RecordBatch::try_new(Arc::clone(&self.schema), [rows.columns(), &own].concat())
        };
        let lengths = || (0..count).zip(lists.offsets().lengths());
        let numbers = lengths().flat_map(|(number, rows)| std::iter::repeat_n(number, rows));
        // A group whose rows were all filtered out is given one that the aggregate does not see.
        let empty: UInt32Array =
            lengths().filter(|(_, rows)| *rows == 0).map(|(number, _)| number).collect();
        let stand_ins = StructArray::new_null(self.fields.clone(), empty.len());
        let input = [batch(rows, numbers.collect(), true)?, batch(&stand_ins, empty, false)?];
        // Each group's result is read from its first row.
        let mut stand_in = 0..;
        let first_row = |(start, rows): (&i64, usize)| match rows {
            0 => (1, stand_in.next().unwrap_or_default()),
            _ => (0, *start as usize),
        };
        let firsts: Vec<_> =
            lists.offsets().iter().zip(lists.offsets().lengths()).map(first_row).collect();
        let mut wanted = vec![false; rows.len() + stand_ins.len()];
        firsts.iter().for_each(|(batch, row)| wanted[batch * rows.len() + row] = true);
        let plan = self.plan.clone().with_wanted_rows(wanted.into());
        let results = plan.evaluate(&input, &self.context).map_err(from_core)?;
        Ok(interleave(&[&results[0].columns[0], &results[1].columns[0]], &firsts)?)
    }

    fn size(&self) -> usize {
        self.bytes + self.numbers.capacity() * size_of::<u32>()
    }
}
