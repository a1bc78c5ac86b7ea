//! The Lag/Lead operator.

use arrow::datatypes::Schema;

use super::{Common, NewColumn, Operator, listed, own_names, quote, require};
use crate::Result;

/// The parameters of [`Table::lag_lead`](crate::Table::lag_lead). It needs an order.
#[derive(Clone, Debug, Default)]
pub struct LagLead {
    pub common: Common,
    pub columns: Vec<String>,
    /// For each `n`, adds `<column>_lag_<n>`: the value `n` rows earlier.
    pub lag: Vec<i64>,
    /// For each `n`, adds `<column>_lead_<n>`: the value `n` rows later.
    pub lead: Vec<i64>,
}

impl LagLead {
    fn offsets(&self) -> impl Iterator<Item = (&str, i64)> {
        self.lag.iter().map(|&n| ("lag", n)).chain(self.lead.iter().map(|&n| ("lead", n)))
    }
}

impl Operator for LagLead {
    const NAME: &str = "Lag/Lead";

    fn common(&self) -> &Common {
        &self.common
    }

    fn check(&self) -> Result<()> {
        require(self.common.order_by.is_some(), "lag and lead need a column to order by")?;
        require(!self.columns.is_empty(), "name at least one column to take values from")?;
        require(self.offsets().next().is_some(), "give at least one lag or lead offset")?;
        require(self.offsets().all(|(_, n)| n > 0), "lag and lead offsets must be 1 or more")
    }

    fn results(&self, input: &Schema, window: &str) -> Result<Vec<NewColumn>> {
        let columns = own_names(input, &self.columns)?;
        let results = columns.iter().flat_map(|column| {
            self.offsets().map(move |(function, n)| NewColumn {
                name: format!("{column}_{function}_{n}"),
                sql: format!("{function}({}, {n}) OVER ({window})", quote(column)),
            })
        });
        Ok(results.collect())
    }

    fn parameters(&self) -> Vec<(&'static str, String)> {
        vec![
            ("Columns", listed(&self.columns)),
            ("Lag Offsets", listed(&self.lag)),
            ("Lead Offsets", listed(&self.lead)),
        ]
    }
}
