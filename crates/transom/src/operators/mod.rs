//! Rank, Aggregate and Lag/Lead: window jobs that are described by parameters rather than SQL.
//!
//! An operator only says which calls to make. Everything else is shared: bad rows are set aside,
//! and one query is planned that keeps the chosen columns and adds the calls' results.

mod aggregate;
mod lag_lead;
mod outcome;
mod rank;
mod removed;
mod report;

use std::collections::HashSet;

pub use aggregate::{Aggregate, AggregateFunction, FrameBound, FrameType};
use arrow::datatypes::Schema;
pub use lag_lead::LagLead;
pub use outcome::{Outcome, Summary};
pub use rank::Rank;
use transom_files::BadRows;

use self::removed::Input;
use crate::catalog::{Entry, Opened};
use crate::spelling::column;
use crate::sql_text::{quote, quote_all};
use crate::{Error, Result, Table};

/// The parameters that every operator has. Names match in any letter case where that is unambiguous.
#[derive(Clone, Debug, Default)]
pub struct Common {
    /// The columns that form the groups. None makes one group.
    pub partition_by: Vec<String>,
    /// The column that orders each group. Rows in which it is null are removed.
    pub order_by: Option<String>,
    pub descending: bool,
    /// The input columns to copy to the output, in this order. All of them by default.
    pub keep: Option<Vec<String>>,
    /// A comment for the report.
    pub notes: String,
}

trait Operator {
    const NAME: &str;

    fn common(&self) -> &Common;

    /// Finds the mistakes that do not depend on the input.
    fn check(&self) -> Result<()>;

    /// The columns that must be numbers or dates, if nearly all their values are.
    fn measured(&self) -> &[String] {
        &[]
    }

    /// The columns to add, given the window's `PARTITION BY .. ORDER BY ..`.
    fn results(&self, input: &Schema, window: &str) -> Result<Vec<NewColumn>>;

    /// The operator's own parameters and their settings, for the summary.
    fn parameters(&self) -> Vec<(&'static str, String)>;
}

#[derive(Clone, Debug)]
struct NewColumn {
    name: String,
    sql: String,
}

/// An operator's window, with the input's own spelling of each name.
#[derive(Clone, Debug)]
struct Window {
    partition_by: Vec<String>,
    order_by: Option<String>,
    descending: bool,
}

impl Window {
    fn new(common: &Common, input: &Schema) -> Result<Self> {
        let key = |name: &String| match column(input, name) {
            Err(_) if name.contains(',') => Err(Error::query(format!(
                "no column named {name:?}; an operator orders by one column, and SQL by several"
            ))),
            found => found,
        };
        let order_by = common.order_by.as_ref().map(key).transpose()?;
        Ok(Self {
            partition_by: own_names(input, &common.partition_by)?,
            order_by: order_by.map(|field| field.name().clone()),
            descending: common.descending,
        })
    }

    fn partition_sql(&self) -> String {
        match &self.partition_by[..] {
            [] => String::new(),
            names => format!("PARTITION BY {}", quote_all(names).join(", ")),
        }
    }

    fn sql(&self) -> String {
        let direction = if self.descending { "DESC" } else { "ASC" };
        match &self.order_by {
            Some(key) => format!("{} ORDER BY {} {direction}", self.partition_sql(), quote(key)),
            None => self.partition_sql(),
        }
    }
}

impl Table {
    /// Adds each row's rank, and its like, within its partition.
    pub fn rank(&self, rank: &Rank) -> Result<Outcome> {
        apply(self, rank)
    }

    /// Adds aggregates of each row's frame.
    pub fn aggregate(&self, aggregate: &Aggregate) -> Result<Outcome> {
        apply(self, aggregate)
    }

    /// Adds values from earlier and later rows of each row's partition.
    pub fn lag_lead(&self, lag_lead: &LagLead) -> Result<Outcome> {
        apply(self, lag_lead)
    }
}

fn apply<O: Operator>(table: &Table, operator: &O) -> Result<Outcome> {
    let (session, common) = (table.session(), operator.common());
    operator.check()?;
    require(
        common.order_by.is_some() || !common.descending,
        "descending needs a column to order by",
    )?;
    let opened = match table.entry() {
        Entry::Files(files) => {
            let mut options = files.options.clone();
            options.bad_rows.get_or_insert(BadRows::Drop);
            options.coerce.extend(common.order_by.iter().chain(operator.measured()).cloned());
            options.required.clone_from(&common.order_by);
            Opened::file(files.open(&options, session)?)
        }
        other => other.open(session)?,
    };
    let schema = opened.provider().schema();
    let window = Window::new(common, &schema)?;
    let results = operator.results(&schema, &window.sql())?;
    let select = select_list(common.keep.as_deref(), &schema, &results)?;

    let input = Input::new(session, opened, window.order_by.as_deref())?;
    let output = input.query(&format!("SELECT {select} FROM {}", input.kept_rows()))?;
    let summary = Summary::new(O::NAME, common, operator.parameters(), &input);
    let removed = input.removed_rows()?;
    Ok(Outcome { table: output, summary, removed, input, window, results })
}

fn select_list(keep: Option<&[String]>, input: &Schema, results: &[NewColumn]) -> Result<String> {
    let kept = match keep {
        Some(names) => own_names(input, names)?,
        None => input.fields().iter().map(|field| field.name().clone()).collect(),
    };
    let mut seen = HashSet::new();
    if let Some(name) =
        kept.iter().chain(results.iter().map(|r| &r.name)).find(|n| !seen.insert(*n))
    {
        return Err(Error::query(format!(
            "the output would have two columns named {name:?}; ask for each once, and leave an \
             input column of that name out of the columns to keep"
        )));
    }
    let mut items = if keep.is_some() { quote_all(&kept) } else { vec!["*".to_owned()] };
    items.extend(results.iter().map(|new| format!("{} AS {}", new.sql, quote(&new.name))));
    Ok(items.join(", "))
}

fn own_names(input: &Schema, names: &[String]) -> Result<Vec<String>> {
    names.iter().map(|name| Ok(column(input, name)?.name().clone())).collect()
}

fn require(condition: bool, otherwise: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::query(otherwise)) }
}

/// A parameter's values, as the summary shows them.
fn listed(values: impl IntoIterator<Item: ToString>) -> String {
    let values: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
    if values.is_empty() { "None".to_owned() } else { values.join(", ") }
}
