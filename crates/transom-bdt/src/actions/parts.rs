//! `split` and `extractGrains`, which take text and dates apart.

use serde::Deserialize;

use super::{some, word};
use crate::error::{Checked, UNSUPPORTED, fault, invalid};
use crate::layer::Column;
use crate::step::Step;
use crate::types::Type;
use crate::value::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Split {
    source_field: String,
    delimiter: String,
    target_fields: Vec<Target>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    name: String,
    #[serde(default)]
    grain_type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Grains {
    #[serde(default)]
    grain_extractions: Vec<Extraction>,
}

#[derive(Deserialize)]
struct Extraction {
    source: String,
    targets: Vec<Target>,
}

pub fn split(step: &mut Step) -> Checked {
    let Split { source_field, delimiter, target_fields } = step.parameters()?;
    if delimiter.is_empty() {
        return Err(invalid("the delimiter is empty"));
    }
    let targets = some(target_fields.iter().map(|target| &target.name));
    step.say(format!(
        "Splits {source_field} at each {delimiter:?} into {targets}. Missing parts are null, \
         and extra ones are lost."
    ));
    let source = step.field(&source_field);
    step.needs_spelling(&source);
    let operands = [source.to(Type::Text), Value::text(&delimiter)];
    let part = |(number, target): (usize, &Target)| {
        let value =
            Value::fill(&format!("(string_to_array({{*}}))[{number}]"), &operands, Type::Text);
        Column::made(&target.name, value, format!("part {number} of {source_field}"))
    };
    step.extend((1..).zip(&target_fields).map(part).collect());
    Ok(())
}

pub fn extract_grains(step: &mut Step) -> Checked {
    let Grains { grain_extractions } = step.parameters()?;
    let mut columns = Vec::new();
    for Extraction { source, targets } in &grain_extractions {
        let moment = step.field(source).to(Type::Timestamp);
        for Target { name, grain_type } in targets {
            let grain = word(grain_type);
            let template = match &*grain {
                "year" | "quarter" | "month" | "week" | "day" | "hour" | "minute" | "second" => {
                    format!("{grain}({{0}})")
                }
                "dayepoch" => "(CAST({0} AS DATE) - DATE '1970-01-01')".to_owned(),
                "secepoch" => "CAST(floor(epoch({0})) AS BIGINT)".to_owned(),
                _ if grain.starts_with("fiscal") => {
                    step.report(fault(
                        UNSUPPORTED,
                        format!(
                            "{grain_type} needs the org's fiscal calendar, so it cannot be run"
                        ),
                    ));
                    "{0}".to_owned()
                }
                _ => return Err(invalid(format!("{name}: there is no grainType {grain_type:?}"))),
            };
            let origin = format!("the {} of {source}", grain_type.to_lowercase().replace('_', " "));
            step.say(format!("Adds {name}, {origin}."));
            columns.push(Column::made(
                name,
                moment.clone().within(&template, Type::Integer),
                origin,
            ));
        }
    }
    if columns.is_empty() {
        step.say("Extracts no part of any date, and so changes nothing.");
    }
    step.extend(columns);
    Ok(())
}
