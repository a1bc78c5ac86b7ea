//! `transom rank`, `transom aggregate` and `transom lag-lead`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::Args;
use transom::Table;
use transom::operators::{self, AggregateFunction, Common, FrameBound, FrameType, Outcome};

use crate::arguments::Engine;
use crate::databases::source;
use crate::delivery::Delivery;
use crate::{Result, progress};

/// Rank the rows of each group
#[derive(Args)]
#[command(after_help = "Examples:
  transom rank golf.csv --partition-by play --order-by temperature --rank --quantiles 2
  transom rank sales.xlsx --partition-by region --order-by amount --descending --dense-rank \\
    --keep region,seller,amount -o ranked.xlsx --report ranked.html")]
pub struct Rank {
    /// Add row_number: 1, 2, 3, with ties in input order
    #[arg(long)]
    row_number: bool,
    /// Add rank, which leaves a gap after a tie: 1, 2, 2, 4
    #[arg(long)]
    rank: bool,
    /// Add dense_rank, which leaves none: 1, 2, 2, 3
    #[arg(long)]
    dense_rank: bool,
    /// Add cume_dist: the share of the group's rows up to and including this value
    #[arg(long)]
    cume_dist: bool,
    /// Add ntile: the row's bucket, from 1 to N
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    quantiles: Option<i64>,
    #[command(flatten)]
    job: Job,
}

impl Rank {
    pub fn run(self) -> Result<()> {
        let Self { row_number, rank, dense_rank, cume_dist, quantiles, job } = self;
        job.run("rank", |table, common| {
            table.rank(&operators::Rank {
                common,
                row_number,
                rank,
                dense_rank,
                cume_dist,
                quantiles,
            })
        })
    }
}

/// Add totals, averages and extremes of each group, or of a moving frame
#[derive(Args)]
#[command(after_help = "Examples:
  transom aggregate orders.csv --partition-by customer --columns amount --functions sum,mean
  transom aggregate orders.csv --partition-by customer --order-by day --columns amount \\
    --functions mean --frame range --start '30 days preceding'")]
pub struct Aggregate {
    /// The columns to aggregate
    #[arg(long, value_name = "A,B", required = true, value_parser = names)]
    columns: Vec<Names>,
    /// count, max, min, sum, mean, first_value or last_value; each adds <column>_<function>
    #[arg(long, value_name = "F,G", required = true, value_delimiter = ',')]
    functions: Vec<AggregateFunction>,
    /// partition (the whole group), rows, or range (by the order column's value)
    #[arg(long, value_name = "TYPE", default_value = "partition")]
    frame: FrameType,
    /// unbounded, 'current row', '9 preceding', '30 days following'.. [default: unbounded]
    #[arg(long, value_name = "BOUND")]
    start: Option<FrameBound>,
    /// As --start [default: 'current row']
    #[arg(long, value_name = "BOUND")]
    end: Option<FrameBound>,
    #[command(flatten)]
    job: Job,
}

impl Aggregate {
    pub fn run(self) -> Result<()> {
        let Self { columns, functions, frame, start, end, job } = self;
        let columns = columns.concat();
        job.run("aggregate", |table, common| {
            table.aggregate(&operators::Aggregate { common, columns, functions, frame, start, end })
        })
    }
}

/// Add values from earlier and later rows of each group
#[derive(Args)]
#[command(after_help = "Example:
  transom lag-lead orders.csv --partition-by customer --order-by day --columns day,amount \\
    --lag 1,2 --lead 1")]
pub struct LagLead {
    /// The columns to take values from
    #[arg(long, value_name = "A,B", required = true, value_parser = names)]
    columns: Vec<Names>,
    /// Add <column>_lag_<N>: the value N rows earlier
    #[arg(long, value_name = "N,M", value_delimiter = ',', allow_negative_numbers = true)]
    lag: Vec<i64>,
    /// Add <column>_lead_<N>: the value N rows later
    #[arg(long, value_name = "N,M", value_delimiter = ',', allow_negative_numbers = true)]
    lead: Vec<i64>,
    #[command(flatten)]
    job: Job,
}

impl LagLead {
    pub fn run(self) -> Result<()> {
        let Self { columns, lag, lead, job } = self;
        let columns = columns.concat();
        job.run("lag-lead", |table, common| {
            table.lag_lead(&operators::LagLead { common, columns, lag, lead })
        })
    }
}

/// The arguments that every operator takes.
#[derive(Args)]
#[command(next_help_heading = "Rows and columns")]
struct Job {
    /// A file, a glob or an attached database's table [default: standard input]
    #[arg(help_heading = "Arguments")]
    input: Option<PathBuf>,
    /// The columns that form the groups [default: one group]
    #[arg(long, value_name = "A,B", value_parser = names)]
    partition_by: Vec<Names>,
    /// The column that orders each group; rows with no value in it are removed
    #[arg(long, value_name = "COLUMN")]
    order_by: Option<String>,
    /// Put the highest value first
    #[arg(long)]
    descending: bool,
    /// The input columns to copy to the output [default: all]
    #[arg(long, value_name = "A,B", value_parser = names)]
    keep: Option<Vec<Names>>,
    /// A comment for the report
    #[arg(long, value_name = "TEXT")]
    notes: Option<String>,
    #[command(flatten)]
    delivery: Delivery,
    #[command(flatten)]
    engine: Engine,
}

impl Job {
    fn run(
        self,
        command: &str,
        apply: impl FnOnce(&Table, Common) -> transom::Result<Outcome>,
    ) -> Result<()> {
        let input = match self.input {
            None if io::stdin().is_terminal() => Err("name an input file, or pipe a table in")?,
            input => input.unwrap_or_else(|| "-".into()),
        };
        let session = self.engine.start()?;
        let destinations = self.delivery.destinations(&session, &input, command)?;
        let common = Common {
            partition_by: self.partition_by.concat(),
            order_by: self.order_by,
            descending: self.descending,
            keep: self.keep.map(|names| names.concat()),
            notes: self.notes.unwrap_or_default(),
        };
        let outcome = progress::during(&session, || {
            apply(&session.read(source(&session, &input)?)?, common)
        })?;
        destinations.deliver(&session, outcome)
    }
}

type Names = Vec<String>;

/// Splits at commas, except for those inside double quotes: `a,"Sales, net"`.
fn names(text: &str) -> Result<Names, std::convert::Infallible> {
    let mut quoted = false;
    let separates = |c| {
        quoted ^= c == '"';
        c == ',' && !quoted
    };
    let unquote = |name: &str| match name.strip_prefix('"').and_then(|n| n.strip_suffix('"')) {
        Some(inside) => inside.replace("\"\"", "\""),
        None => name.to_owned(),
    };
    Ok(text.split(separates).map(str::trim).filter(|name| !name.is_empty()).map(unquote).collect())
}
