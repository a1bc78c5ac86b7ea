//! `bucket`.

use serde::Deserialize;
use serde_json::Value as Json;

use super::filter::read_as;
use super::some;
use crate::envelope::{given, plain};
use crate::error::{Checked, UNSUPPORTED, fault};
use crate::layer::Column;
use crate::step::Step;
use crate::types::Type;
use crate::value::Value;

#[derive(Deserialize)]
struct Buckets {
    fields: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Field {
    name: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    buckets_setup: Setup,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Setup {
    source_field: SourceField,
    buckets: Vec<Bucket>,
    default_bucket_value: Json,
    null_bucket_value: Json,
    is_passthrough_enabled: bool,
    algorithm: Json,
}

#[derive(Default, Deserialize)]
struct SourceField {
    name: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Bucket {
    value: Json,
    source_values: Vec<Json>,
    range_start: Json,
    range_end: Json,
}

pub fn bucket(step: &mut Step) -> Checked {
    let Buckets { fields } = step.parameters()?;
    for Field { name, kind, buckets_setup: setup } in &fields {
        let source = step.field(&setup.source_field.name);
        let names = some(setup.buckets.iter().map(|bucket| bucket.value.to_string()));
        let origin = format!("{} sorted into the buckets {names}", setup.source_field.name);
        step.say(format!("Adds {name}: {origin}."));
        let value = setup.value(source.clone()).unwrap_or_else(|finding| {
            step.report(finding);
            source
        });
        let kind = kind.as_deref().map_or(Ok(Type::Text), Type::named)?;
        step.extend(vec![Column::made(name, value.to(kind), origin)]);
    }
    Ok(())
}

impl Setup {
    fn value(&self, source: Value) -> Checked<Value> {
        let kind = self.source_field.kind.as_deref().map_or(Ok(source.kind), Type::named)?;
        if kind.is_moment() || given(&self.algorithm).is_some() {
            let which = if kind.is_moment() { "of dates" } else { "that an algorithm finds" };
            return Err(fault(UNSUPPORTED, format!("buckets {which} cannot be run")));
        }
        let label = |json| given(json).map_or(Value::null(), |text| Value::text(&text));
        let mut branches = vec![(
            source.clone().within("{(0)} IS NULL", Type::Boolean),
            label(&self.null_bucket_value),
        )];
        for bucket in &self.buckets {
            let mut tests = Vec::new();
            if !bucket.source_values.is_empty() {
                let (source, values) = read_as(
                    kind,
                    source.clone(),
                    &Vec::from_iter(bucket.source_values.iter().map(plain)),
                )?;
                tests.push(source.among(&values, false));
            }
            for (operator, bound) in [(">=", &bucket.range_start), ("<", &bucket.range_end)] {
                let (source, bound) =
                    read_as(Type::Number, source.clone(), given(bound).as_slice())?;
                tests.extend(
                    bound.first().map(|bound| source.binary(operator, bound, Type::Boolean)),
                );
            }
            branches.extend(
                Value::chain(tests, "AND", Type::Boolean).map(|test| (test, label(&bucket.value))),
            );
        }
        let otherwise = match self.is_passthrough_enabled {
            true => source.to(Type::Text),
            false => label(&self.default_bucket_value),
        };
        Ok(Value::case(None, branches, otherwise))
    }
}
