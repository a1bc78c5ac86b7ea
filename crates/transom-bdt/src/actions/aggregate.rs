//! `aggregate`.

use serde::Deserialize;
use serde_json::Value as Json;
use transom::explain::list;

use super::{some, word};
use crate::error::{Checked, UNSUPPORTED, fault, invalid};
use crate::layer::Column;
use crate::step::Step;
use crate::types::Type;
use crate::value::Value;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Aggregate {
    groupings: Vec<String>,
    aggregations: Vec<Aggregation>,
    node_type: String,
    pivots: Json,
    #[serde(rename = "pivot_v2")]
    pivot_v2: Json,
}

#[derive(Deserialize)]
struct Aggregation {
    action: String,
    name: String,
    #[serde(default)]
    source: String,
}

pub fn aggregate(step: &mut Step) -> Checked {
    let Aggregate { groupings, aggregations, node_type, pivots, pivot_v2 } = step.parameters()?;
    let input = step.top();
    let mut columns: Vec<_> = groupings.iter().map(|name| step.column(input, name)).collect();
    let keys: Vec<_> = columns.iter().map(|column| column.value.clone()).collect();
    for aggregation in &aggregations {
        columns.push(aggregation.column(step)?);
    }
    let made =
        columns.iter().filter_map(|it| Some(format!("{} ({})", it.name, it.origin.as_ref()?)));
    let with =
        if aggregations.is_empty() { String::new() } else { format!(", with {}", some(made)) };
    step.say(match groupings.is_empty() {
        true => format!("Gives one row in all{with}."),
        false => format!("Gives one row per {}{with}.", list(&groupings)),
    });
    step.outcome.rows = "Merges rows.";
    if word(&node_type) == "hierarchical" {
        return Err(fault(UNSUPPORTED, "an aggregate that rolls up a hierarchy cannot be run"));
    }
    if has_content(&pivots) || has_content(&pivot_v2) {
        return Err(fault(
            UNSUPPORTED,
            "an aggregate that pivots values into fields cannot be run",
        ));
    }
    if columns.is_empty() {
        return Err(invalid("it has neither groupings nor aggregations"));
    }
    let groups = (!keys.is_empty()).then(|| Value::fill(" GROUP BY {*}", &keys, Type::Unknown));
    step.select(input, columns, groups);
    Ok(())
}

fn has_content(json: &Json) -> bool {
    match json {
        Json::Array(items) => !items.is_empty(),
        Json::Object(entries) => entries.values().any(has_content),
        _ => false,
    }
}

impl Aggregation {
    fn column(&self, step: &mut Step) -> Checked<Column> {
        let action = word(&self.action);
        if action == "count" && matches!(&*self.source, "" | "*") {
            return Ok(Column::made(
                &self.name,
                Value::new("count(*)", Type::Integer),
                "the number of rows",
            ));
        }
        let source = step.field(&self.source);
        let own = source.kind;
        // Floats are combined as they are, and tidied afterwards.
        let number = if own.is_number() { own } else { Type::Number };
        let (words, template, takes, gives) = match &*action {
            "count" => ("number of values", "count({0})", own, Type::Integer),
            "unique" => ("number of distinct values", "count(DISTINCT {0})", own, Type::Integer),
            "min" | "minimum" => ("least value", "min({0})", own, own),
            "max" | "maximum" => ("greatest value", "max({0})", own, own),
            "sum" if number != Type::Float => ("sum", "sum({0})", number, number),
            "sum" => ("sum", "CAST(sum({0}) AS NUMERIC)", number, Type::Number),
            "avg" | "average" => ("mean", "CAST(avg({0}) AS NUMERIC)", number, Type::Number),
            "median" => ("median", "CAST(median({0}) AS NUMERIC)", number, Type::Number),
            "stddev" => ("sample standard deviation", "stddev_samp({0})", number, Type::Float),
            "stddevp" => ("population standard deviation", "stddev_pop({0})", number, Type::Float),
            "var" => ("sample variance", "var_samp({0})", number, Type::Float),
            "varp" => ("population variance", "var_pop({0})", number, Type::Float),
            _ => {
                return Err(invalid(format!(
                    "{}: there is no aggregation {:?}",
                    self.name, self.action
                )));
            }
        };
        let origin = format!("the {words} of {}", self.source);
        Ok(Column::made(&self.name, source.to(takes).within(template, gives), origin))
    }
}
