//! Says in English what a query's windows do, checks them for the usual mistakes, and shows why one
//! row got its value.
//!
//! ```
//! let db = transom::Session::new()?;
//! let query = "SELECT row_number() OVER (ORDER BY x) AS n FROM (VALUES (7), (7), (9)) AS t(x)";
//! let explanation = db.explain(query, &Default::default())?;
//! assert!(explanation.to_string().contains("2 rows tie on x"));
//! # Ok::<(), transom::Error>(())
//! ```

mod checks;
mod evidence;
mod narration;
mod row;
mod sites;
mod stand_ins;
mod wording;

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;
pub use transom_sql::{Bound, Frame, FrameUnit, OrderKey, WindowCall, WindowFunction};

pub use self::checks::{Finding, Severity};
pub use self::evidence::Evidence;
pub use self::narration::Narration;
pub use self::row::{Neighbour, RowStory};
use self::sites::Site;
pub use self::wording::{count, list};
use crate::{Error, Result, Session, script};

/// A window call with its operands as people wrote them, and what is known of its surroundings.
#[derive(Clone, Debug)]
pub struct Window {
    /// The column that it computes, or is a part of.
    pub name: String,
    pub call: WindowCall<WindowFunction, String>,
    /// Whether its language has frames, so that advice may suggest one.
    pub takes_frame: bool,
    pub test: Option<Test>,
    pub evidence: Option<Evidence>,
}

/// A later test of a call's value, as in `rank <= 3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Test {
    /// The greatest value that passes.
    pub at_most: i64,
    /// Whether rows that fail are dropped.
    pub filters: bool,
}

impl Test {
    /// The test that `value operator number` makes, if only the first few ranks pass it.
    pub fn new(operator: &str, number: i64, filters: bool) -> Option<Self> {
        let at_most = match (operator, number) {
            ("=", 1) | ("<=", 1..) => number,
            ("<", 2..) => number - 1,
            _ => return None,
        };
        Some(Self { at_most, filters })
    }
}

/// What [`Session::explain`] is asked for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A row of the result, from 1, whose values are to be accounted for.
    pub row: Option<u64>,
    /// Leaves the rows uncounted, so that the checks give no evidence.
    pub without_evidence: bool,
}

/// The windows of one query.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub windows: Vec<Explained>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Explained {
    #[serde(flatten)]
    pub narration: Narration,
    pub evidence: Option<Evidence>,
    pub findings: Vec<Finding>,
    pub row: Option<RowStory>,
}

impl Session {
    /// Explains the windows of the last statement of `text`, after running those before it.
    ///
    /// A query over tables that the session lacks is explained from its text alone.
    pub fn explain(&self, text: &str, request: &Request) -> Result<Explanation> {
        let last = script::statements(text).pop();
        let last = last.ok_or_else(|| Error::query("there is no SQL to explain"))?;
        self.script(&text[..last.start]).try_for_each(|table| table.map(drop))?;
        Error::contain(|| self.explain_query(&text[last.clone()], request))
            .map_err(|error| error.shown_in(text, last))
    }

    fn explain_query(&self, query: &str, request: &Request) -> Result<Explanation> {
        let (statement, hints) = crate::session::parse_with_context(query)?;
        if !stand_ins::is_query(&statement) {
            return Err(Error::query("only a query can be explained"));
        }
        let mut notes = Vec::new();
        let planned = match self.plan(statement.clone(), &hints) {
            Err(error) if request.row.is_none() && error.message().starts_with("no table") => {
                notes.push(format!("no data was read: {}", error.message()));
                stand_ins::plan(statement).map_err(|_| error)?
            }
            planned => planned?,
        };
        let has_data = notes.is_empty() && !request.without_evidence;

        let (mut windows, mut counted) = (Vec::new(), HashMap::new());
        for site in Site::all(self, &planned)? {
            let mut window = site.window();
            if has_data && site.stands_alone && window.needs_evidence() {
                let key = (
                    site.input.clone(),
                    site.call.partition_by.clone(),
                    site.call.order_by.clone(),
                );
                window.evidence = Some(match counted.get(&key) {
                    Some(&evidence) => evidence,
                    None => *counted.entry(key).or_insert(Evidence::gather(&site)?),
                });
            }
            let row = request.row.filter(|_| site.stands_alone);
            windows.push(Explained {
                narration: window.narration(),
                evidence: window.evidence,
                findings: window.findings(),
                row: row.map(|row| RowStory::of(&site, &window, row)).transpose()?,
            });
            if !site.stands_alone {
                notes.push(format!(
                    "{} is computed many times, so its rows were not read",
                    window.name
                ));
            }
        }
        Ok(Explanation { windows, notes })
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.windows.is_empty() {
            writeln!(f, "The query has no window function.")?;
        }
        for (index, window) in self.windows.iter().enumerate() {
            write!(f, "{}{}", if index > 0 { "\n" } else { "" }, window.narration)?;
            for finding in &window.findings {
                writeln!(f, "  {}: {}", finding.severity, finding.message)?;
                finding.fix.iter().try_for_each(|fix| writeln!(f, "    fix: {fix}"))?;
            }
            window.row.iter().try_for_each(|row| write!(f, "\n{row}"))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "\nnote: {note}"))
    }
}
