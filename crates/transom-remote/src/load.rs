//! Fills temporary tables, which vanish with their connection however that ends.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::datatypes::Schema;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

use crate::Result;
use crate::drivers::Connection;
use crate::encode::{Value, as_lines, values};
use crate::sql::{Engine, Keeping, Statement};

/// The rows that are sent at a time, and the values that one `INSERT` may bind.
const BULK_ROWS: usize = 65_536;
const BOUND_VALUES: usize = 2_000;

/// Its columns are `c0`, `c1` and so on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub(crate) struct Temporary {
    pub name: String,
    pub keeping: Keeping,
    /// Whether a last column numbers the rows.
    pub numbered: bool,
}

impl Temporary {
    pub fn new(keeping: Keeping, numbered: bool) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        Self { name: format!("transom_moved_{}", COUNT.fetch_add(1, Relaxed)), keeping, numbered }
    }

    /// Creates the table, and returns the number of its rows.
    pub async fn fill(
        &self,
        connection: &mut dyn Connection,
        mut rows: SendableRecordBatchStream,
        mut in_bulk: bool,
    ) -> Result<u64> {
        let (engine, schema) = (connection.engine(), rows.schema());
        connection.run(&self.definition(engine, &schema)?).await?;
        let mut waiting = vec![Vec::new(); schema.fields().len() + usize::from(self.numbered)];
        let (mut count, mut bytes) = (0, 0);
        while let Some(batch) = rows.try_next().await? {
            for start in (0..batch.num_rows()).step_by(BULK_ROWS) {
                let batch = batch.slice(start, BULK_ROWS.min(batch.num_rows() - start));
                for ((column, array), field) in
                    waiting.iter_mut().zip(batch.columns()).zip(schema.fields())
                {
                    let about =
                        |error: crate::Error| error.about(&format!("column {:?}", field.name()));
                    column.extend(values(array, engine, self.keeping).map_err(about)?);
                }
                if let Some(numbers) = waiting.get_mut(batch.num_columns()) {
                    numbers.extend((count..).take(batch.num_rows()).map(Value::Integer));
                }
                count += batch.num_rows() as i64;
                bytes += batch.get_array_memory_size();
                if waiting[0].len() >= BULK_ROWS || bytes > 8 << 20 {
                    bytes = 0;
                    self.send(connection, &mut waiting, &mut in_bulk).await?;
                }
            }
        }
        self.send(connection, &mut waiting, &mut in_bulk).await?;
        if engine == Engine::Postgres && self.keeping == Keeping::Temporary {
            connection.run(&format!("ANALYZE {}", self.name)).await?;
        }
        Ok(count as u64)
    }

    fn definition(&self, engine: Engine, schema: &Schema) -> Result<String> {
        let types = schema.fields().iter().map(|field| engine.column_type(field, self.keeping));
        let types = types.chain(self.numbered.then(|| Ok("bigint".to_owned())));
        let columns = types.enumerate().map(|(index, name)| Ok(format!("c{index} {}", name?)));
        let columns = columns.collect::<Result<Vec<_>>>()?.join(", ");
        Ok(format!("CREATE TEMPORARY TABLE {} ({columns})", self.name))
    }

    /// Empties `columns`. A server that turns bulk loads away gets `INSERT`s from then on.
    async fn send(
        &self,
        connection: &mut dyn Connection,
        columns: &mut [Vec<Value>],
        in_bulk: &mut bool,
    ) -> Result<()> {
        let (engine, rows) = (connection.engine(), columns[0].len());
        if rows == 0 {
            return Ok(());
        }
        *in_bulk = *in_bulk
            && engine != Engine::Sqlite
            && connection.bulk_load(&self.name, as_lines(columns, engine)).await?;
        let mut columns: Vec<_> = columns.iter_mut().map(|column| column.drain(..)).collect();
        let step = (BOUND_VALUES / columns.len()).max(1);
        for start in (0..rows).step_by(step).filter(|_| !*in_bulk) {
            let mut statement = Statement::plain(format!("INSERT INTO {} VALUES ", self.name));
            for row in start..rows.min(start + step) {
                for (index, value) in columns.iter_mut().filter_map(Iterator::next).enumerate() {
                    statement.text += if index > 0 {
                        ","
                    } else if row > start {
                        "),("
                    } else {
                        "("
                    };
                    statement.bind(value, engine);
                }
            }
            statement.text += ")";
            connection.execute(&statement).await?;
        }
        Ok(())
    }
}
