//! The Rank operator.

use arrow::datatypes::Schema;

use super::{Common, NewColumn, Operator, listed, require};
use crate::Result;

/// The parameters of [`Table::rank`](crate::Table::rank). It needs an order and at least one function.
#[derive(Clone, Debug, Default)]
pub struct Rank {
    pub common: Common,
    /// Adds `row_number`: 1, 2, 3, with ties in input order.
    pub row_number: bool,
    /// Adds `rank`, which leaves a gap after a tie: 1, 2, 2, 4.
    pub rank: bool,
    /// Adds `dense_rank`, which leaves none: 1, 2, 2, 3.
    pub dense_rank: bool,
    /// Adds `cume_dist`: the share of the partition's rows up to and including this value.
    pub cume_dist: bool,
    /// Adds `ntile`: the row's bucket, of this many.
    pub quantiles: Option<i64>,
}

impl Rank {
    /// Each function's name, its parameter's name, and whether it is wanted.
    fn functions(&self) -> [(&'static str, &'static str, bool); 5] {
        [
            ("row_number", "Calculate Row Number", self.row_number),
            ("rank", "Calculate Rank", self.rank),
            ("dense_rank", "Calculate Dense Rank", self.dense_rank),
            ("cume_dist", "Calculate Cumulative Distribution", self.cume_dist),
            ("ntile", "Calculate Quantiles", self.quantiles.is_some()),
        ]
    }
}

impl Operator for Rank {
    const NAME: &str = "Rank";

    fn common(&self) -> &Common {
        &self.common
    }

    fn check(&self) -> Result<()> {
        require(self.common.order_by.is_some(), "a rank needs a column to order by")?;
        require(self.quantiles.is_none_or(|n| n > 0), "the number of quantiles must be 1 or more")?;
        require(
            self.functions().iter().any(|(.., wanted)| *wanted),
            "no function is selected; ask for at least one of row number, rank, dense rank, \
             cume dist and quantiles",
        )
    }

    fn results(&self, _input: &Schema, window: &str) -> Result<Vec<NewColumn>> {
        let result = |name: &str| {
            let argument = self.quantiles.filter(|_| name == "ntile").map(|n| n.to_string());
            let sql = format!("{name}({}) OVER ({window})", argument.unwrap_or_default());
            NewColumn { name: name.to_owned(), sql }
        };
        let functions = self.functions().into_iter();
        Ok(functions.filter(|(.., wanted)| *wanted).map(|(name, ..)| result(name)).collect())
    }

    fn parameters(&self) -> Vec<(&'static str, String)> {
        let choices = self.functions().into_iter();
        choices
            .map(|(_, parameter, wanted)| (parameter, if wanted { "Yes" } else { "No" }.to_owned()))
            .chain([("Number of Quantiles", listed(self.quantiles))])
            .collect()
    }
}
