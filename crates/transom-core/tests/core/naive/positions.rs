//! Ranks, the values of other rows, and the functions that read a whole partition.

use arrow::datatypes::i256;

use super::statistics::quotient;
use super::{Answer, Current, NULL};
use crate::value::{Value, scale};

pub(super) fn answer(row: &Current) -> Answer {
    let so_far = || (0..=row.position).map(|other| row.argument(0, other));
    match row.name() {
        "row_number" => Answer::integer(standing(row).earlier + 1),
        "rank" => Answer::integer(standing(row).before_peers + 1),
        "dense_rank" => Answer::integer(row.partition.peer_groups[row.position] + 1),
        "percent_rank" => {
            let Standing { before_peers, size, .. } = standing(row);
            share(before_peers, size.saturating_sub(1))
        }
        "cume_dist" => {
            let Standing { through_peers, size, .. } = standing(row);
            share(through_peers, size)
        }
        "ntile" => ntile(row),
        "lag" => neighbour(row, -1.0),
        "lead" => neighbour(row, 1.0),
        "first_value" => nth(row, false),
        "last_value" => nth(row, true),
        "nth_value" => nth(row, row.call.from_last),
        "conditional_true_event" => Answer::integer(so_far().filter(|v| v.is_true()).count()),
        "conditional_change_event" => {
            let values: Vec<_> = so_far().filter(|value| !value.is_null()).collect();
            Answer::integer(values.windows(2).filter(|pair| pair[0] != pair[1]).count())
        }
        "ratio_to_report" => ratio_to_report(row),
        "fill" => fill(row),
        name => panic!("{name} has no naive counterpart"),
    }
}

fn share(part: usize, whole: usize) -> Answer {
    Answer::Identical(Value::Float(if whole == 0 { 0.0 } else { part as f64 / whole as f64 }))
}

/// Counts of rows in the partition, or in the frame if the call has an order of its own.
struct Standing {
    earlier: usize,
    before_peers: usize,
    through_peers: usize,
    size: usize,
}

fn standing(row: &Current) -> Standing {
    let own = row.position;
    if row.call.order_by.is_empty() {
        let peers = row.peers();
        return Standing {
            earlier: own,
            before_peers: peers.start,
            through_peers: peers.end,
            size: row.size(),
        };
    }
    let frame = row.frame();
    let count = |test: &dyn Fn(usize) -> bool| frame.iter().filter(|&&other| test(other)).count();
    Standing {
        earlier: count(&|other| row.own_order(other, own).then(other.cmp(&own)).is_lt()),
        before_peers: count(&|other| row.own_order(other, own).is_lt()),
        through_peers: count(&|other| row.own_order(other, own).is_le()),
        size: frame.len(),
    }
}

fn ntile(row: &Current) -> Answer {
    if row.argument(0, 0).is_null() {
        return NULL;
    }
    let (buckets, Standing { earlier, size, .. }) = (row.float(0, 0) as usize, standing(row));
    let size = size.max(earlier + 1);
    let rows_through = |bucket: usize| bucket * (size / buckets) + bucket.min(size % buckets);
    let bucket = (1..).find(|&bucket| rows_through(bucket) > earlier).unwrap();
    row.work.set(row.work.get() + bucket);
    Answer::integer(bucket)
}

/// The second argument, which is 1 if left out.
fn count(row: &Current) -> Option<f64> {
    match row.call.arguments.len() {
        1 => Some(1.0),
        _ => (!row.argument(1, row.position).is_null()).then(|| row.float(1, row.position)),
    }
}

/// The value on the `n`-th of these rows, from 1.
fn value_at(row: &Current, rows: impl Iterator<Item = usize>, n: f64) -> Option<Answer> {
    let values = rows.map(|other| row.argument(0, other));
    let mut counted = values.filter(|value| !(row.call.ignore_nulls && value.is_null()));
    Some(Answer::Identical(counted.nth(n as usize - 1)?.into_owned()))
}

fn neighbour(row: &Current, direction: f64) -> Answer {
    let Some(steps) = count(row).map(|count| count * direction) else { return NULL };
    let own = row.position;
    let found = if steps == 0.0 {
        Some(Answer::Identical(row.argument(0, own).into_owned()))
    } else if row.call.order_by.is_empty() {
        match steps < 0.0 {
            true => value_at(row, (0..own).rev(), -steps),
            false => value_at(row, own + 1..row.size(), steps),
        }
    } else {
        // The row counts from where it stands among its frame's rows, even if it is not one of them.
        let mut rows = row.frame();
        rows.retain(|&other| other != own);
        rows.push(own);
        rows.sort_by(|&a, &b| row.own_order(a, b).then(a.cmp(&b)));
        if steps < 0.0 {
            rows.reverse();
        }
        value_at(row, rows.into_iter().skip_while(|&other| other != own).skip(1), steps.abs())
    };
    found.unwrap_or_else(|| match row.call.arguments.len() {
        3 => Answer::Identical(row.argument(2, own).into_owned()),
        _ => NULL,
    })
}

fn nth(row: &Current, from_last: bool) -> Answer {
    let mut rows = row.frame();
    rows.sort_by(|&a, &b| row.own_order(a, b));
    if from_last {
        rows.reverse();
    }
    count(row).and_then(|n| value_at(row, rows.into_iter(), n)).unwrap_or(NULL)
}

fn ratio_to_report(row: &Current) -> Answer {
    if row.argument(0, row.position).is_null() {
        return NULL;
    }
    let rows = (0..row.size()).filter(|&other| !row.argument(0, other).is_null());
    let values: Vec<_> = rows.map(|other| row.float(0, other)).collect();
    quotient(&[row.float(0, row.position)], &values)
}

fn fill(row: &Current) -> Answer {
    let (own, column) = (row.position, row.call.window.order_by[0].column);
    let (key, value) = (|at| row.column(column, at), |at| row.argument(0, at).into_owned());
    let is_on_a_line = |at| !key(at).is_null() && key(at).float(0).is_finite();
    if !value(own).is_null() || !is_on_a_line(own) {
        return Answer::Identical(value(own));
    }
    let is_known = |&at: &usize| is_on_a_line(at) && !value(at).is_null();
    let before: Vec<_> = (0..own).rev().filter(is_known).take(2).collect();
    let after: Vec<_> = (own..row.size()).filter(is_known).take(2).collect();
    let (from, to) = match (&before[..], &after[..]) {
        ([], []) => return NULL,
        (&[only], []) | ([], &[only]) => (only, only),
        (&[from, ..], &[to, ..]) | (&[to, from, ..], []) | ([], &[from, to, ..]) => (from, to),
    };
    if key(from) == key(to) || value(from) == value(to) {
        return Answer::Equal(value(from));
    }
    let difference = |a: &Value, b: &Value| match (a, b) {
        (Value::Float(a), Value::Float(b)) => b - a,
        _ => Value::Exact(b.exact() - a.exact()).float(0),
    };
    let share = difference(key(from), key(own)) / difference(key(from), key(to));
    let rise = share * difference(&value(from), &value(to));
    let data_type = row.argument_type(0);
    if data_type.is_floating() {
        let from = value(from).float(scale(data_type));
        let precision = 0.25f64.powi(2 * data_type.primitive_width().unwrap() as i32 + 1);
        return match from + rise {
            beyond_half
                if beyond_half.is_finite() && beyond_half.abs() > 6e4 && precision > 1e-4 =>
            {
                Answer::IllConditioned
            }
            filled => {
                Answer::Near(Value::Float(filled), precision * (1.0 + from.abs() + rise.abs()))
            }
        };
    }
    let Some(rounded) = i256::from_f64(rise.round()) else { return Answer::Overflow };
    let filled = value(from).exact() + rounded;
    Answer::Near(Value::Exact(filled), rise.abs() * 1e-14).unless_overflow(filled, data_type)
}
