//! A result that is sent a part at a time, and computed only as fast as it is sent.

use arrow::array::{Array, RecordBatch};
use pgwire::messages::PgWireBackendMessage;
use pgwire::messages::data::{FieldDescription, NoData, RowDescription};
use transom::{Batches, Table};

use crate::cancel::Watch;
use crate::error::{Error, Result, code, without_nul};
use crate::values::{Type, encode};
use crate::wire::Wire;

/// Rows that are encoded together.
const CHUNK: usize = 2048;

/// Which values are in binary. One code stands for all, and none means text.
#[derive(Clone, Default)]
pub struct Formats(Vec<i16>);

impl Formats {
    pub fn new(codes: Vec<i16>, values: usize) -> Result<Self> {
        if codes.len() > 1 && codes.len() != values {
            let message = format!("{} format codes were given for {values} values", codes.len());
            return Err(Error::new(code::PROTOCOL, message));
        }
        match codes.iter().find(|code| !matches!(code, 0 | 1)) {
            Some(other) => Err(Error::new(code::PROTOCOL, format!("there is no format {other}"))),
            None => Ok(Self(codes)),
        }
    }

    pub fn is_binary(&self, index: usize) -> bool {
        self.0.get(index).or(self.0.first()) == Some(&1)
    }
}

#[derive(Clone)]
pub struct Columns {
    names: Vec<String>,
    pub types: Vec<Type>,
}

/// Tells a client the columns of a result, or that there is none.
pub fn description(columns: Option<&Columns>, formats: &Formats) -> PgWireBackendMessage {
    let Some(columns) = columns else { return PgWireBackendMessage::NoData(NoData::new()) };
    let fields = columns.names.iter().zip(&columns.types).enumerate().map(|(index, (name, of))| {
        let format = formats.is_binary(index).into();
        // No modifier: a decimal's scale may follow a parameter's, and JDBC rounds to the old one.
        FieldDescription::new(without_nul(name), 0, 0, of.oid(), of.size(), -1, format)
    });
    PgWireBackendMessage::RowDescription(RowDescription::new(fields.collect()))
}

pub struct Rows {
    pub columns: Columns,
    table: Table,
    /// `None` until the first row is asked for.
    batches: Option<Batches>,
    unsent: Option<RecordBatch>,
}

impl Rows {
    pub fn of(table: Table) -> Result<Self> {
        let schema = table.schema()?;
        if i16::try_from(schema.fields().len()).is_err() {
            return Err(Error::new(code::LIMIT, "a result can have at most 32,767 columns"));
        }
        let fields = schema.fields().iter();
        let (names, types) = fields.map(|it| (it.name().clone(), Type::of(it.data_type()))).unzip();
        Ok(Self { columns: Columns { names, types }, table, batches: None, unsent: None })
    }

    /// Sends up to `limit` rows, and returns their number.
    pub fn send(
        &mut self,
        limit: usize,
        formats: &Formats,
        wire: &mut Wire,
        watch: &Watch,
    ) -> Result<usize> {
        self.each_chunk(limit, watch, |chunk| {
            let arrays = chunk.columns().iter().enumerate();
            let arrays = arrays.map(|(index, array)| encode(array, formats.is_binary(index)));
            let arrays = arrays.collect::<Result<Vec<_>>>()?;
            for row in 0..chunk.num_rows() {
                wire.put_row(arrays.iter().map(|it| it.is_valid(row).then(|| it.value(row))))?;
                if wire.is_full() {
                    wire.flush_while(watch)?;
                }
            }
            Ok(())
        })
    }

    /// Passes over up to `limit` rows, and returns their number.
    pub fn skip(&mut self, limit: usize, watch: &Watch) -> Result<usize> {
        self.each_chunk(limit, watch, |_| Ok(()))
    }

    fn each_chunk(
        &mut self,
        limit: usize,
        watch: &Watch,
        mut take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<usize> {
        let batches = match &mut self.batches {
            Some(batches) => batches,
            none => none.insert(self.table.stream()?),
        };
        let mut taken = 0;
        while taken < limit {
            watch.check()?;
            let Some(batch) = self.unsent.take().map(Ok).or_else(|| batches.next()) else { break };
            let batch = batch?;
            let count = batch.num_rows().min(limit - taken).min(CHUNK);
            let rest = batch.num_rows() - count;
            self.unsent = (rest > 0).then(|| batch.slice(count, rest));
            take(batch.slice(0, count))?;
            taken += count;
        }
        Ok(taken)
    }
}
