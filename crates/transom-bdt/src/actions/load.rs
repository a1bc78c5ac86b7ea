//! `load`, and a source of a definition in SQL.

use serde::Deserialize;
use transom::Mixed;
use transom::arrow::datatypes::{DataType, Field, SchemaRef};
use transom::explain::count;

use crate::Inputs;
use crate::error::{Checked, fault, invalid};
use crate::layer::{Body, Column, LayerId};
use crate::step::Step;
use crate::transform::Node;
use crate::types::Type;

#[derive(Deserialize)]
struct Load {
    #[serde(default)]
    fields: Vec<String>,
}

/// The object that a node loads.
pub fn object_name(node: &Node) -> Option<&str> {
    let dataset = &node.parameters["dataset"];
    match &*super::word(&node.action) {
        "load" => dataset["sourceObjectName"].as_str().or(dataset["name"].as_str()),
        "source" => node.parameters["name"].as_str(),
        _ => None,
    }
}

pub fn load(step: &mut Step) -> Checked {
    let name = object_name(step.node).ok_or_else(|| invalid("the dataset has no name"))?;
    let (input, schema) = input(step, name);
    step.outcome.reads = Some(name.to_owned());
    step.outcome.rows = "";
    let Load { fields } = step.parameters()?;
    let which = if fields.is_empty() { "every field".into() } else { count(fields.len(), "field") };
    step.say(format!("Reads {which} of {name}."));
    step.outcome.layer = input;
    if step.node.action == "source" {
        return Ok(());
    }

    let mut columns = if fields.is_empty() { step.columns(input) } else { Vec::new() };
    for field in &fields {
        if columns.iter().all(|column| column.name != *field) {
            // Later nodes know the field by the transform's spelling.
            columns.push(Column { name: field.clone(), ..step.column(input, field) });
        }
    }
    for column in &mut columns {
        column.origin = Some(format!("read from {name}"));
        let Some((schema, read)) = schema.as_ref().zip(column.value.reads.first()) else {
            continue;
        };
        let field = schema.field(read.index);
        if let DataType::Timestamp(_, Some(_)) = field.data_type() {
            column.value = column.value.clone().within("({0} AT TIME ZONE 'UTC')", Type::Timestamp);
        }
        if let Some(Mixed { kind, file, line, value }) = Mixed::of(field) {
            let cause = format!("because of {value:?} in {file}, line {line}");
            let message = format!("{} is mostly {kind} but is read as text, {cause}", column.name);
            step.warn("mixed-column", message, "correct the file, or declare the column's --type");
        }
    }
    match fields.is_empty() {
        true => step.derive(columns, None),
        false => _ = step.select(input, columns, None),
    }
    Ok(())
}

/// The object's layer, and its schema if it is at hand.
fn input(step: &mut Step, name: &str) -> (LayerId, Option<SchemaRef>) {
    let as_text = step.plan.as_text.iter().filter(|(object, _)| object == name);
    let as_text: Vec<_> = as_text.map(|(_, column)| column.clone()).collect();
    let open = |inputs: &Inputs| {
        if !step.plan.objects.contains_key(name) {
            inputs.open(name, &as_text)?;
        }
        inputs.schema(name)
    };
    let opened = step.plan.inputs.as_ref().map(open).transpose();
    let schema = opened.unwrap_or_else(|cause| {
        step.report(fault("missing-input", cause));
        None
    });
    let fields = || schema.iter().flat_map(|schema| schema.fields()).map(|field| &**field);
    // A printed script cannot make `transom sql` read them as text, so its SQL must suit any type.
    let column = |field: &Field| match as_text.contains(field.name()) {
        true => Column::given(field.name(), Type::Unknown),
        false => Column::given(field.name(), Type::of(field.data_type())),
    };
    let layer = step.plan.objects.get(name).copied().unwrap_or_else(|| {
        let layer = match schema {
            Some(_) => step.add(Vec::new(), fields().map(column).collect(), Body::Input),
            None => step.add_open(Vec::new(), Vec::new(), Body::Input),
        };
        step.rename(layer, name);
        step.plan.objects.insert(name.to_owned(), layer);
        layer
    });
    (layer, schema)
}
