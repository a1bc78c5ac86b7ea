//! `outputD360` and `save`.

use serde::Deserialize;
use transom::explain::{count, list};

use super::word;
use crate::error::{Checked, invalid};
use crate::formula::{SortKey, sort_key};
use crate::layer::Column;
use crate::plan::Output;
use crate::step::Step;
use crate::types::Type;
use crate::value::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OutputD360 {
    name: String,
    fields_mappings: Vec<Mapping>,
    write_mode: Option<String>,
    #[serde(default)]
    dedup_order: Vec<SortKey>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mapping {
    source_field: String,
    target_field: String,
}

#[derive(Deserialize)]
struct Save {
    dataset: Dataset,
    #[serde(default)]
    fields: Vec<String>,
}

#[derive(Deserialize)]
struct Dataset {
    name: Option<String>,
    label: Option<String>,
}

pub fn output(step: &mut Step) -> Checked {
    let OutputD360 { name, fields_mappings, write_mode, dedup_order } = step.parameters()?;
    let mode = write_mode.unwrap_or("OVERWRITE".into());
    let effect = match &*word(&mode) {
        "overwrite" => "replacing all of its rows",
        "append" => "adding to its rows",
        "merge" | "upsert" => "updating the rows with the same key and adding the rest",
        "mergeupsertdelete" => "updating, adding and deleting rows by key",
        "deleteonly" => "deleting the rows with the same key",
        _ => return Err(invalid(format!("there is no writeMode {mode:?}"))),
    };
    step.say(format!(
        "Writes {} to {name}, {effect} ({mode}).",
        count(fields_mappings.len(), "field")
    ));
    step.outcome.writes = Some(Output { name: name.clone(), mode });
    if fields_mappings.is_empty() {
        return Err(invalid("fieldsMappings is empty, so it would write no field"));
    }
    if !dedup_order.is_empty() {
        deduplicate(step, &name, &fields_mappings, &dedup_order)?;
    }
    let mut columns = Vec::new();
    for Mapping { source_field, target_field } in fields_mappings {
        let column = step.column(step.top(), &source_field);
        if column.name != target_field {
            step.outcome.renamed.push((column.name.clone(), target_field.clone()));
        }
        columns.push(column.renamed(&target_field));
    }
    step.select(step.top(), columns, None);
    Ok(())
}

fn deduplicate(step: &mut Step, object: &str, mappings: &[Mapping], order: &[SortKey]) -> Checked {
    let keys = step.plan.transform.primary_keys.get(object).map_or(&[][..], Vec::as_slice);
    if keys.is_empty() {
        let message =
            format!("dedupOrder is not applied, since the file gives no primary key for {object}");
        step.warn("no-primary-key", message, "export the transform with its outputDataObjects");
        return Ok(());
    }
    let mut field = |name: &String| {
        let mapping = mappings.iter().find(|mapping| mapping.target_field == *name);
        step.field(mapping.map_or(name, |mapping| &mapping.source_field))
    };
    let partition: Vec<_> = keys.iter().map(&mut field).collect();
    let sorted = order.iter().map(|key| Ok(sort_key(field(&key.field_name), key.is_descending()?)));
    let parts = [partition, sorted.collect::<Checked<_>>()?]
        .map(|it| Value::fill("{*}", &it, Type::Unknown));
    let template = "row_number() OVER (PARTITION BY {0} ORDER BY {1}) = 1";
    step.keep_rows("QUALIFY", Value::fill(template, &parts, Type::Boolean));
    let order = list(order.iter().map(|key| &key.field_name));
    step.say(format!(
        "Of rows with the same {}, the first in order of {order} is kept.",
        list(keys)
    ));
    step.outcome.rows = "Can drop rows.";
    Ok(())
}

pub fn save(step: &mut Step) -> Checked {
    let Save { dataset, fields } = step.parameters()?;
    let name = dataset.name.or(dataset.label).ok_or_else(|| invalid("the dataset has no name"))?;
    let which = if fields.is_empty() { "every field".into() } else { count(fields.len(), "field") };
    step.say(format!("Saves {which} as the dataset {name}, replacing it."));
    step.outcome.writes = Some(Output { name, mode: "OVERWRITE".into() });
    if !fields.is_empty() {
        let columns: Vec<Column> =
            fields.iter().map(|name| step.column(step.top(), name)).collect();
        step.select(step.top(), columns, None);
    }
    Ok(())
}
