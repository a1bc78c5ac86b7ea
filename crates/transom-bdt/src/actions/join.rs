//! `join`.

use std::iter::zip;

use serde::Deserialize;
use transom::explain::list;

use super::word;
use crate::error::{Checked, fault, invalid};
use crate::layer::{Body, Column, LayerId};
use crate::step::Step;
use crate::types::Type;
use crate::value::Value;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Join {
    join_type: String,
    left_keys: Vec<String>,
    right_keys: Vec<String>,
    right_qualifier: String,
}

pub fn join(step: &mut Step) -> Checked {
    let Join { join_type, left_keys, right_keys, right_qualifier } = step.parameters()?;
    let (left_name, right_name) = (step.source_name(0), step.source_name(1));
    let kept = |side: &str| format!("Rows of {side} that have no match are kept, with nulls");
    let (multiplies, kind) = ("Can multiply rows.", word(&join_type));
    let (keyword, unmatched, rows) = match &*kind {
        "inner" => {
            ("INNER", "Rows that have no match are dropped".into(), "Can drop and multiply rows.")
        }
        "leftouter" | "left" => ("LEFT", kept(left_name), multiplies),
        "rightouter" | "right" => ("RIGHT", kept(right_name), "Can drop and multiply rows."),
        "outer" | "fullouter" => ("FULL", kept("either side"), multiplies),
        "cross" => ("CROSS", String::new(), "Multiplies rows."),
        "lookup" => (
            "LEFT",
            format!("Only the first match is used. {}", kept(left_name)),
            step.outcome.rows,
        ),
        "multivaluelookup" => (
            "LEFT",
            format!(
                "Of all the matches, numbers are summed and the rest listed. {}",
                kept(left_name)
            ),
            step.outcome.rows,
        ),
        _ => return Err(invalid(format!("there is no joinType {join_type:?}"))),
    };
    let is_cross = keyword == "CROSS";
    if !is_cross && (left_keys.len() != right_keys.len() || left_keys.is_empty()) {
        let (left, right) = (left_keys.len(), right_keys.len());
        return Err(fault(
            "join-keys",
            format!("keys come in pairs, but leftKeys has {left} and rightKeys {right}"),
        ));
    }
    let pairs: Vec<_> = zip(&left_keys, &right_keys).filter(|_| !is_cross).collect();
    let on = list(pairs.iter().map(|(left, right)| format!("{left} = {right}")));
    step.say(match is_cross {
        true => format!("Pairs every row of {left_name} with every row of {right_name}."),
        false => format!("Joins {left_name} to {right_name} where {on}. {unmatched}."),
    });
    let prefix =
        if right_qualifier.is_empty() { String::new() } else { format!("{right_qualifier}.") };
    if !prefix.is_empty() {
        step.say(format!("The fields of {right_name} get the prefix {prefix:?}."));
    }
    step.outcome.rows = rows;

    let (left, right) = (step.sources[0], step.sources[1]);
    let right = match &*kind {
        "lookup" => first_matches(step, right, &right_keys),
        "multivaluelookup" => collected_matches(step, right, &right_keys),
        _ => right,
    };
    let mut conditions = Vec::new();
    for (left_key, right_key) in pairs {
        let keys = vec![
            of("l", step.column(left, left_key)).value,
            of("r", step.column(right, right_key)).value,
        ];
        // One file's ids may be read as numbers and the other's as text.
        let mut keys = Value::unify(keys, Type::holding).0;
        conditions.push(keys.remove(0).binary("=", &keys[0], Type::Boolean));
    }
    let mut from = Value::chain(conditions, "AND", Type::Boolean)
        .map_or(Value::new("", Type::Boolean), |on| on.within(" ON {0}", Type::Boolean));
    from.sql = format!(
        "FROM {} AS l {keyword} JOIN {} AS r{}",
        step.table(left),
        step.table(right),
        from.sql
    );

    let prefixed = |column: Column| {
        let name = format!("{prefix}{}", column.name);
        Column::made(
            &name,
            of("r", column.clone()).value,
            format!("{} of {right_name}", column.name),
        )
    };
    let left_columns = step.columns(left).into_iter().map(|column| of("l", column));
    let columns = left_columns.chain(step.columns(right).into_iter().map(prefixed)).collect();
    let layer = step.add(vec![left, right], columns, Body::From(from));
    step.inherit(layer, left, "");
    step.inherit(layer, right, &prefix);
    Ok(())
}

fn of(side: &str, mut column: Column) -> Column {
    column.value.sql = format!("{side}.{}", column.value.sql);
    column
}

fn keys(step: &mut Step, layer: LayerId, names: &[String]) -> Value {
    let keys: Vec<_> = names.iter().map(|name| step.column(layer, name).value).collect();
    Value::fill("{*}", &keys, Type::Unknown)
}

/// Rows that tie in a window keep their input order, so the first is the file's first.
fn first_matches(step: &mut Step, right: LayerId, names: &[String]) -> LayerId {
    let is_first =
        keys(step, right, names).within("row_number() OVER (PARTITION BY {0}) = 1", Type::Boolean);
    step.outcome.layer = right;
    step.keep_rows("QUALIFY", is_first);
    step.top()
}

fn collected_matches(step: &mut Step, right: LayerId, names: &[String]) -> LayerId {
    let keys = keys(step, right, names);
    let mut columns = step.columns(right);
    for column in columns.iter_mut().filter(|it| !keys.reads.contains(&it.value.reads[0])) {
        step.outcome.needs_data |= column.value.kind == Type::Unknown;
        let value = column.value.clone();
        *column = match value.kind {
            kind if kind.is_number() => Column::made(
                &column.name,
                value.within("sum({0})", kind).to(Type::Number),
                "summed",
            ),
            _ => {
                Column::made(&column.name, value.within("collect_list({0})", Type::List), "listed")
            }
        };
    }
    step.outcome.layer = right;
    step.derive(columns, Some(keys.within(" GROUP BY {0}", Type::Unknown)));
    step.top()
}
