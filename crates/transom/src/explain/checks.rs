//! The mistakes that people make with windows.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use transom_core::Kind;

use super::{Evidence, Frame, FrameUnit, Window, count};

/// Something that is, or may be, wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// A fixed name for the kind of mistake, such as `tied-order`.
    pub check: &'static str,
    pub severity: Severity,
    pub message: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing, or a risk that only data could confirm.
    Note,
    /// It runs, but probably does not do what was meant.
    Warning,
    /// It cannot run.
    Error,
}

impl Display for Severity {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

impl Window {
    /// With [`evidence`](Self::evidence), a mistake that changes no row goes unmentioned.
    pub fn findings(&self) -> Vec<Finding> {
        [self.short_frame(), self.missing_order(), self.tied_order()]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Whether rows could confirm or dismiss a finding.
    pub fn needs_evidence(&self) -> bool {
        self.stops_short() || self.lacks_order() || self.depends_on_ties()
    }

    /// Whether the order among peers can change a value.
    pub(super) fn depends_on_ties(&self) -> bool {
        let call = &self.call;
        let cuts_peers = call.frame.unit == FrameUnit::Rows && !self.sees_partition();
        let is_key = |value: &String| call.order_by.iter().any(|key| key.expr == *value);
        match self.function() {
            _ if self.reads_frame() && cuts_peers => true,
            _ if !call.own_order.is_empty() => false,
            "row_number" | "ntile" | "lag" | "lead" | "ema" | "ems" | "emstd" => true,
            "conditional_true_event" | "conditional_change_event" => true,
            "first_value" | "last_value" | "nth_value" | "array_agg" | "collect_list"
            | "string_agg" => !call.arguments.first().is_some_and(is_key),
            _ => false,
        }
    }

    fn lacks_order(&self) -> bool {
        let ranks = self.call.function.kind() == Kind::Ranking && self.call.own_order.is_empty();
        self.call.order_by.is_empty() && (ranks || self.depends_on_ties())
    }

    /// With IGNORE NULLS or an order of its own, the default frame is what is wanted.
    fn stops_short(&self) -> bool {
        let call = &self.call;
        matches!(self.function(), "last_value" | "nth_value")
            && call.frame == Frame::default()
            && !(call.order_by.is_empty() || call.ignore_nulls)
            && call.own_order.is_empty()
    }

    fn short_frame(&self) -> Option<Finding> {
        if !self.stops_short() || self.evidence.is_some_and(|it| it.rows_before_end == 0) {
            return None;
        }
        let is_last = self.function() == "last_value";
        let effect = match is_last {
            true => "is usually the row's own value, not the partition's last",
            false => "is null until the frame holds enough rows",
        };
        let mut message = format!(
            "{} {effect}, because the default frame stops at the current row's last peer",
            self.head()
        );
        if let Some(evidence) = self.evidence {
            message += &format!("; it stops short on {}", count(evidence.rows_before_end, "row"));
        }
        let fix = match (self.takes_frame, is_last) {
            (true, _) => "add ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
            (false, true) => "use first_value, with the order reversed",
            (false, false) => "take max of this field in a later node with no orderBy",
        };
        Some(Finding {
            check: "default-frame",
            severity: Severity::Warning,
            message,
            fix: Some(fix.into()),
        })
    }

    fn missing_order(&self) -> Option<Finding> {
        if !self.lacks_order() || self.evidence.is_some_and(|it| it.tied_rows == 0) {
            return None;
        }
        let effect = match self.depends_on_ties() {
            true => "its values are arbitrary",
            false => "all rows tie",
        };
        let mut message = format!("{} depends on an order but has none, so {effect}", self.head());
        if let Some(evidence) = self.evidence {
            message += &format!("; this affects {}", self.tied_rows(evidence));
        }
        let clause = if self.takes_frame { "ORDER BY" } else { "orderBy" };
        let fix = Some(format!("give the window an {clause}"));
        Some(Finding { check: "missing-order", severity: Severity::Warning, message, fix })
    }

    fn tied_order(&self) -> Option<Finding> {
        if self.call.order_by.is_empty() || !self.depends_on_ties() {
            return None;
        }
        let (keys, head) = (self.order_keys(), self.head());
        let (severity, cause) = match self.evidence {
            Some(Evidence { tied_rows: 0, .. }) => return None,
            Some(it) => (Severity::Warning, format!("{} tie on {keys}, so", self.tied_rows(it))),
            None => (Severity::Note, format!("if rows tie on {keys},")),
        };
        Some(Finding {
            check: "tied-order",
            severity,
            message: format!("{cause} {head} is arbitrary among them"),
            fix: Some("end the order with a column that is unique, such as an id".into()),
        })
    }

    fn tied_rows(&self, evidence: Evidence) -> String {
        let rows = count(evidence.tied_rows, "row");
        match &self.call.partition_by[..] {
            [] => rows,
            keys => {
                let partition = format!("{} partition", keys.join("/"));
                format!("{rows} in {}", count(evidence.tied_partitions, &partition))
            }
        }
    }
}
