//! A plan in words: each window once, and how its calls are computed.

use arrow::datatypes::Schema;
use arrow::util::display::array_value_to_string;

use crate::functions::Method;
use crate::{Argument, Bound, Call, Callee, Exclusion, Frame, FrameUnit, Kind, Plan, SortKey};

pub(crate) fn lines(plan: &Plan) -> Vec<String> {
    let names = Names(&plan.schema);
    let mut lines = Vec::new();
    for windows in &plan.partitionings {
        for (index, calls) in windows.iter().enumerate() {
            let window = &plan.calls[calls[0]].window;
            let partition_by = window.partition_by.iter().map(|&key| names.column(key));
            let clauses = [clause("PARTITION BY", partition_by), names.order_by(&window.order_by)];
            let mut notes = Vec::new();
            if index > 0 && !window.partition_by.is_empty() {
                notes.push("shares its groups with the window above".to_owned());
            }
            if let Some(top) = plan.top {
                notes.push(format!("keeps the top {} of each partition by a threshold", top.limit));
            }
            if !window.order_by.is_empty() {
                notes.push("sorted once, unless the rows are in order already".to_owned());
            }
            let notes =
                if notes.is_empty() { String::new() } else { format!(": {}", notes.join("; ")) };
            lines.push(format!("window ({}){notes}", words(clauses)));
            for call in calls.iter().map(|&call| &plan.calls[call]) {
                lines.push(format!("  {}: {}", names.call(call), method(call)));
            }
        }
    }
    lines
}

fn method(call: &Call) -> &'static str {
    let Callee::BuiltIn(function) = call.function else {
        return "general fallback, which may cost the frame's width for each row";
    };
    let frame = &call.frame;
    let is_sorted =
        call.distinct || (function.kind != Kind::Aggregate && !call.order_by.is_empty());
    match function.method {
        Method::List => "lists the rows of each frame",
        Method::Sorted => "sorted set that slides with the frame",
        _ if is_sorted => "sorted set that slides with the frame",
        Method::Position => "from row positions",
        Method::Fold if frame.is_whole() || function.kind == Kind::Series => {
            "one state for each partition"
        }
        Method::Fold if frame.has_per_row_offset() => "segment tree, unless the frames advance",
        Method::Fold if frame.start == Bound::Unbounded => "running state",
        Method::Fold => "suffixes joined to prefixes, in constant time for each row",
    }
}

fn clause(keyword: &str, items: impl Iterator<Item = String>) -> String {
    let items: Vec<_> = items.collect();
    if items.is_empty() { String::new() } else { format!("{keyword} {}", items.join(", ")) }
}

/// Joins the parts that are not empty.
fn words(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

fn keyword(is_used: bool, keyword: &str) -> String {
    if is_used { keyword.to_owned() } else { String::new() }
}

struct Names<'a>(&'a Schema);

impl Names<'_> {
    fn column(&self, index: usize) -> String {
        self.0.field(index).name().clone()
    }

    fn argument(&self, argument: &Argument) -> String {
        match argument {
            Argument::Column(index) => self.column(*index),
            Argument::Constant(value) if value.logical_null_count() > 0 => "NULL".to_owned(),
            Argument::Constant(value) => {
                let text = array_value_to_string(value, 0).unwrap_or_default();
                if value.data_type().is_numeric() { text } else { format!("'{text}'") }
            }
        }
    }

    fn order_by(&self, keys: &[SortKey]) -> String {
        let key = |key: &SortKey| {
            let nulls = if key.nulls_first { "NULLS FIRST" } else { "NULLS LAST" };
            let nulls = keyword(key.nulls_first != key.descending, nulls);
            words([self.column(key.column), keyword(key.descending, "DESC"), nulls])
        };
        clause("ORDER BY", keys.iter().map(key))
    }

    fn call(&self, call: &Call) -> String {
        let arguments: Vec<_> =
            call.arguments.iter().map(|argument| self.argument(argument)).collect();
        let inside = [
            keyword(call.distinct, "DISTINCT"),
            arguments.join(", "),
            self.order_by(&call.order_by),
        ];
        let has_frame = match call.function {
            Callee::BuiltIn(function) => matches!(function.kind, Kind::Value | Kind::Aggregate),
            Callee::Foreign(_) => true,
        };
        words([
            format!("{}({})", call.function.name(), words(inside)),
            keyword(call.from_last, "FROM LAST"),
            keyword(call.ignore_nulls, "IGNORE NULLS"),
            call.filter
                .map(|filter| format!("FILTER (WHERE {})", self.column(filter)))
                .unwrap_or_default(),
            keyword(has_frame || !call.order_by.is_empty(), &self.frame(&call.frame)),
        ])
    }

    fn frame(&self, frame: &Frame) -> String {
        let offset = |offset, end: usize| match frame.open[end] {
            true => format!("exclusive({})", self.argument(offset)),
            false => self.argument(offset),
        };
        let bound = |bound, end: usize| match bound {
            &Bound::Unbounded => format!("UNBOUNDED {}", ["PRECEDING", "FOLLOWING"][end]),
            Bound::Preceding(size) => format!("{} PRECEDING", offset(size, end)),
            Bound::CurrentRow => "CURRENT ROW".to_owned(),
            Bound::Following(size) => format!("{} FOLLOWING", offset(size, end)),
        };
        let unit = match frame.unit {
            FrameUnit::Rows => "ROWS",
            FrameUnit::Range => "RANGE",
            FrameUnit::Groups => "GROUPS",
        };
        let exclusion = match frame.exclusion {
            Exclusion::NoOthers => "",
            Exclusion::CurrentRow => " EXCLUDE CURRENT ROW",
            Exclusion::Group => " EXCLUDE GROUP",
            Exclusion::Ties => " EXCLUDE TIES",
        };
        let (start, end) = (bound(&frame.start, 0), bound(&frame.end, 1));
        format!("{unit} BETWEEN {start} AND {end}{exclusion}")
    }
}
