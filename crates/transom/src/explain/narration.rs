//! One window call, in sentences.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use transom_core::{Exclusion, Kind};

use super::{Bound, FrameUnit, OrderKey, Test, Window, WindowFunction, count, list};

/// Each part but the first two is a sentence.
#[derive(Clone, Debug, Serialize)]
pub struct Narration {
    pub name: String,
    /// The call without its window, such as `lag(price)`.
    pub call: String,
    pub value: String,
    pub groups: String,
    pub order: String,
    /// Absent if the function ignores it.
    pub frame: Option<String>,
    pub ties: Option<String>,
    /// The well-known job that the call does.
    pub idiom: Option<String>,
}

impl Window {
    pub fn narration(&self) -> Narration {
        let call = &self.call;
        Narration {
            name: self.name.clone(),
            call: self.head(),
            value: self.value(),
            groups: match &call.partition_by[..] {
                [] => "All rows form one partition.".to_owned(),
                keys => format!("Rows with the same {} form a partition.", list(keys)),
            },
            order: match &call.order_by[..] {
                [] => "The rows are in no set order.".to_owned(),
                keys => format!("The rows are in order of {}.", order(keys)),
            },
            frame: self.reads_frame().then(|| self.frame()),
            ties: (!call.order_by.is_empty()).then(|| self.ties()),
            idiom: self.test.and_then(|test| self.selection(test)).or_else(|| self.idiom()),
        }
    }

    pub(super) fn function(&self) -> &str {
        self.call.function.name()
    }

    pub(super) fn head(&self) -> String {
        let arguments = match &self.call.arguments[..] {
            [] if self.function() == "count" => "*".to_owned(),
            arguments => arguments.join(", "),
        };
        let distinct = if self.call.distinct { "DISTINCT " } else { "" };
        format!("{}({distinct}{arguments})", self.function())
    }

    pub(super) fn reads_frame(&self) -> bool {
        match self.call.function.kind() {
            Kind::Aggregate | Kind::Value => true,
            Kind::Ranking | Kind::Offset => !self.call.own_order.is_empty(),
            Kind::Series => false,
        }
    }

    /// Whether every row's frame is all of its partition.
    pub(super) fn sees_partition(&self) -> bool {
        let frame = &self.call.frame;
        let all_are_peers = frame.unit != FrameUnit::Rows && self.call.order_by.is_empty();
        let is_far = |bound: &Bound<String>| {
            *bound == Bound::Unbounded || all_are_peers && *bound == Bound::CurrentRow
        };
        is_far(&frame.start) && is_far(&frame.end)
    }

    fn value(&self) -> String {
        let call = &self.call;
        let argument =
            |index: usize, default| call.arguments.get(index).map_or(default, String::as_str);
        let mut text = match &call.function {
            function if function.kind() == Kind::Offset => format!(
                "The {} of the row {} {} it, or {} if there is no such row",
                argument(0, ""),
                argument(1, "1"),
                if self.function() == "lag" { "before" } else { "after" },
                argument(2, "null"),
            ),
            WindowFunction::BuiltIn(function) => function.description.replace('`', ""),
            WindowFunction::Foreign(_) => format!("The aggregate {} of the frame", self.function()),
        };
        text.truncate(text.trim_end_matches('.').len());
        let clauses = [
            call.distinct.then(|| "Each distinct value counts once".to_owned()),
            call.filter.as_ref().map(|filter| format!("Only rows where {filter} count")),
            call.ignore_nulls.then(|| "Nulls are passed over".to_owned()),
            call.from_last.then(|| "It counts from the frame's end".to_owned()),
            (!call.own_order.is_empty())
                .then(|| format!("It reads the frame in order of {}", order(&call.own_order))),
        ];
        clauses.into_iter().flatten().fold(text, |text, clause| format!("{text}. {clause}")) + "."
    }

    fn frame(&self) -> String {
        let frame = &self.call.frame;
        let key = self.call.order_by.first().map_or("", |key| &key.expr);
        let away = |offset: &String, side| match frame.unit {
            FrameUnit::Rows => format!("{} {side} it", count(offset, "row")),
            FrameUnit::Groups => format!("{} of peers {side} it", count(offset, "set")),
            FrameUnit::Range => format!("{} {side} its {key}", offset.trim_matches('\'')),
        };
        let place = |bound: &Bound<String>, end| match bound {
            Bound::Unbounded => format!("the partition's {end} row"),
            Bound::Preceding(offset) => away(offset, "before"),
            Bound::CurrentRow if frame.unit == FrameUnit::Rows => "itself".to_owned(),
            Bound::CurrentRow => format!("the {end} row that ties with it"),
            Bound::Following(offset) => away(offset, "after"),
        };
        let extent = match self.sees_partition() {
            true => "its whole partition".to_owned(),
            false => {
                format!("from {} to {}", place(&frame.start, "first"), place(&frame.end, "last"))
            }
        };
        let excluded = match frame.exclusion {
            Exclusion::NoOthers => "",
            Exclusion::CurrentRow => ", without itself",
            Exclusion::Group => ", without itself and the rows that tie with it",
            Exclusion::Ties => ", without the other rows that tie with it",
        };
        format!("Each row sees {extent}{excluded}.")
    }

    fn ties(&self) -> String {
        let effect = match self.function() {
            "row_number" => "are numbered arbitrarily",
            "rank" => "share a rank, and the next ranks are skipped",
            "dense_rank" => "share a rank, and no rank is skipped",
            "ntile" => "may fall in different buckets, arbitrarily",
            _ if self.depends_on_ties() => "are in an arbitrary order, which can change the value",
            _ if self.call.frame.exclusion != Exclusion::NoOthers => "enter a frame together",
            _ => "get the same value",
        };
        format!("Rows with the same {} {effect}.", self.order_keys())
    }

    pub(super) fn order_keys(&self) -> String {
        list(self.call.order_by.iter().map(|key| &key.expr))
    }

    fn selection(&self, Test { at_most, filters }: Test) -> Option<String> {
        let ties = match self.function() {
            "row_number" => "",
            "rank" => ", and any that tie with the last of them",
            "dense_rank" => ", counting rows that tie as one",
            _ => return None,
        };
        let rows = count(at_most, "row");
        Some(match (filters, at_most, ties) {
            (true, 1, "") => "Deduplication: only the first row of each partition is kept.".into(),
            (false, 1, "") => "First occurrence: one row of each partition is singled out, so \
                               that a later sum counts it once."
                .into(),
            (true, ..) => format!("Top {at_most}: keeps each partition's first {rows}{ties}."),
            (false, ..) => format!("Top {at_most}: marks each partition's first {rows}{ties}."),
        })
    }

    fn idiom(&self) -> Option<String> {
        let (call, frame) = (&self.call, &self.call.frame);
        let of = call.arguments.first().map_or("rows", String::as_str);
        let so_far = frame.start == Bound::Unbounded && frame.end == Bound::CurrentRow;
        let measure = match self.function() {
            "lag" | "lead" if call.arguments.get(1).is_none_or(|offset| offset == "1") => {
                let side = if self.function() == "lag" { "Previous" } else { "Next" };
                return Some(format!("{side} value of {of}, as for a change from row to row."));
            }
            "last_value" if call.ignore_nulls && so_far && !self.sees_partition() => {
                return Some(format!("Forward fill: the latest {of} that is not null."));
            }
            "sum" => "total",
            "avg" => "average",
            "count" => "count",
            "min" => "minimum",
            "max" => "maximum",
            _ => return None,
        };
        Some(match (&frame.start, &frame.end) {
            _ if frame.exclusion != Exclusion::NoOthers => return None,
            _ if self.sees_partition() => format!("Partition {measure} of {of}, on every row."),
            (Bound::Unbounded, _) => format!("Running {measure} of {of}."),
            (_, Bound::Unbounded) => format!("Remaining {measure} of {of}."),
            _ => format!("Moving {measure} of {of}."),
        })
    }
}

fn order(keys: &[OrderKey<String>]) -> String {
    let key = |key: &OrderKey<String>| {
        let first = if key.descending { "highest" } else { "lowest" };
        let nulls = if key.nulls_first { "first" } else { "last" };
        format!("{} ({first} first, nulls {nulls})", key.expr)
    };
    keys.iter().map(key).collect::<Vec<_>>().join(", then ")
}

impl Narration {
    /// The sentences that apply, each with a label.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let parts = [
            ("Idiom", self.idiom.as_ref()),
            ("Value", Some(&self.value)),
            ("Groups", Some(&self.groups)),
            ("Order", Some(&self.order)),
            ("Frame", self.frame.as_ref()),
            ("Ties", self.ties.as_ref()),
        ];
        parts.into_iter().filter_map(|(label, text)| Some((label, text?)))
    }
}

impl Display for Narration {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{}: {}", self.name, self.call)?;
        self.parts().try_for_each(|(label, text)| writeln!(f, "  {label:<7} {text}"))
    }
}
