//! The schema block that any node may have, the `schema` action, and `typeCast`.

use serde::Deserialize;
use serde_json::Value as Json;
use transom::spelling::no_such;

use super::{some, word};
use crate::envelope::{self, given};
use crate::error::{Checked, invalid};
use crate::formula::parse_moment;
use crate::layer::Column;
use crate::step::{Step, position};
use crate::types::{Declaration, Type};
use crate::value::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    slice: Option<Slice>,
    fields: Vec<Change>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Slice {
    mode: String,
    fields: Vec<String>,
    ignore_missing_fields: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    name: String,
    #[serde(default)]
    error_value: Json,
    #[serde(default)]
    new_properties: Properties,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Properties {
    name: String,
    type_properties: Declaration,
}

pub fn schema(step: &mut Step) -> Checked {
    let node = step.node;
    block(step, &node.parameters)?;
    if step.outcome.sentences.is_empty() {
        step.say("Changes no name or type.");
    }
    Ok(())
}

pub fn type_cast(step: &mut Step) -> Checked {
    let Block { fields, .. } = step.parameters()?;
    for change in &fields {
        let column = change.apply(step)?;
        step.say(format!(
            "Adds {}: {}.",
            column.name,
            column.origin.as_ref().unwrap_or(&change.name)
        ));
        step.extend(vec![column]);
    }
    Ok(())
}

/// The slice comes first: the editor replaces X by adding X_new, dropping X and renaming X_new.
pub fn block(step: &mut Step, json: &Json) -> Checked {
    let block: Option<Block> =
        envelope::fields(json).map_err(|it| invalid(format!("schema: {it}")))?;
    let Block { slice, fields } = block.unwrap_or_default();
    if let Some(slice) = slice.filter(|slice| !slice.fields.is_empty()) {
        slice.apply(step)?;
    }
    let (before, mut columns) = (step.columns(step.top()), step.columns(step.top()));
    let mut has_changed = false;
    for change in &fields {
        let column = change.apply(step)?;
        if column.name != change.name {
            step.outcome.renamed.push((change.name.clone(), column.name.clone()));
        }
        match (&column.origin, change.new_properties.type_properties.resolve()?) {
            (None, _) => continue,
            (_, Some(declared)) => step.say(format!("Makes {} a {declared}.", column.name)),
            _ => step.say(format!("Renames {} to {}.", change.name, column.name)),
        }
        has_changed = true;
        match position(&before, &change.name) {
            Some(index) => columns[index] = column,
            None => columns.push(column),
        }
    }
    if has_changed {
        step.derive(columns, None);
    }
    Ok(())
}

impl Slice {
    fn apply(&self, step: &mut Step) -> Checked {
        let input = step.top();
        let mut named: Vec<Column> = Vec::new();
        for name in &self.fields {
            let column = match step.lookup(input, name) {
                Some(column) => column,
                None if !self.ignore_missing_fields => step.column(input, name),
                None => {
                    let names = step.plan.layers[input].columns.iter().map(|it| it.name.as_str());
                    let message = format!(
                        "ignoreMissingFields hides that there is {}",
                        no_such("field", name, names)
                    );
                    step.warn("hidden-missing-field", message, "correct the name, or remove it");
                    continue;
                }
            };
            if named.iter().all(|it| it.name != column.name) {
                named.push(column);
            }
        }
        let names = some(named.iter().map(|column| &column.name));
        let layer = match &*word(&self.mode) {
            "drop" if named.is_empty() => return Ok(()),
            "drop" => {
                step.say(format!("Drops {names}."));
                let mut columns = step.columns(input);
                columns.retain(|column| named.iter().all(|it| it.name != column.name));
                step.derive(columns, None);
                &step.plan.layers[step.top()]
            }
            "select" | "keep" => {
                step.say(format!("Keeps only {names}."));
                let layer = step.select(input, named, None);
                &step.plan.layers[layer]
            }
            _ => {
                return Err(invalid(format!(
                    "a slice's mode is DROP or SELECT, not {:?}",
                    self.mode
                )));
            }
        };
        match layer.columns.is_empty() && layer.unlisted.is_empty() {
            true => Err(invalid("the slice leaves no field")),
            false => Ok(()),
        }
    }
}

impl Change {
    /// The top layer's column, with its new name and type.
    fn apply(&self, step: &mut Step) -> Checked<Column> {
        let Properties { name, type_properties } = &self.new_properties;
        let column = step.column(step.top(), &self.name);
        let name = if name.is_empty() { column.name.clone() } else { name.clone() };
        let Some(declared) = type_properties.resolve()? else { return Ok(column.renamed(&name)) };

        let source = column.value;
        let mut value = declared.cast(source.clone());
        if declared.kind.is_moment()
            && matches!(source.kind, Type::Text | Type::Unknown)
            && let Some(Ok(parsed)) =
                type_properties.format.as_str().map(|it| parse_moment(source.clone(), it))
        {
            value = declared.cast(parsed).or_else(value);
        }
        if let Some(fallback) = given(&self.error_value) {
            let is_given = source.within("{(0)} IS NOT NULL", Type::Boolean);
            value = Value::case(
                None,
                vec![(is_given, value.or_else(declared.constant(&fallback)))],
                Value::null(),
            );
        }
        Ok(Column::made(&name, value, format!("{} as {declared}", self.name)))
    }
}
