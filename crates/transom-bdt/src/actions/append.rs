//! `append` and `appendV2`.

use std::collections::BTreeMap;

use serde::Deserialize;
use transom::explain::list;

use super::some;
use crate::error::{Checked, invalid};
use crate::layer::{Body, Column};
use crate::step::{Step, position};
use crate::types::Type;
use crate::value::Value;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Append {
    field_mappings: Vec<Mapping>,
    column_mappings: Option<ColumnMappings>,
    allow_implicit_disjoint_schema: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ColumnMappings {
    List(Vec<Mapping>),
    BottomByTop(BTreeMap<String, String>),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Mapping {
    top: String,
    bottom: String,
    target_field: String,
    sources: Vec<SourceField>,
}

#[derive(Deserialize)]
struct SourceField {
    node: String,
    field: String,
}

/// A field of the result, and the column that each source gives it.
struct Stack {
    name: String,
    parts: Vec<Option<Column>>,
    is_mapped: bool,
}

pub fn append(step: &mut Step) -> Checked {
    let Append { field_mappings: mut mappings, column_mappings, allow_implicit_disjoint_schema } =
        step.parameters()?;
    if step.sources.len() < 2 {
        return step.expect_sources(2);
    }
    match column_mappings {
        Some(ColumnMappings::List(more)) => mappings.extend(more),
        Some(ColumnMappings::BottomByTop(pairs)) => {
            mappings.extend(pairs.into_iter().map(|(top, bottom)| Mapping {
                top,
                bottom,
                ..Mapping::default()
            }));
        }
        None => {}
    }
    let sources = step.sources.clone();
    step.say(format!(
        "Stacks the rows of {}.",
        list((0..sources.len()).map(|it| step.source_name(it)))
    ));
    step.outcome.rows = "Keeps every row of each source.";

    let mut stacks = mappings.iter().map(|it| it.stack(step)).collect::<Checked<Vec<_>>>()?;
    pair_by_name(step, &mut stacks);
    let top = step.columns(sources[0]);
    stacks.sort_by_key(|it| {
        it.parts[0].as_ref().and_then(|it| position(&top, &it.name)).unwrap_or(usize::MAX)
    });
    let is_lone = |stack: &mut Stack| !stack.is_mapped && stack.parts.iter().any(Option::is_none);
    if !allow_implicit_disjoint_schema {
        let lone = some(stacks.extract_if(.., is_lone).map(|stack| stack.name));
        if !lone.is_empty() {
            let message = format!("fields that only some sources have are dropped: {lone}");
            step.warn("dropped-field", message, "map them, or set allowImplicitDisjointSchema");
        }
    }
    let is_open = sources.iter().any(|&it| !step.plan.layers[it].unlisted.is_empty());
    if stacks.is_empty() && !is_open {
        return Err(invalid("its sources have no field in common"));
    }
    unite(step, stacks);
    Ok(())
}

impl Mapping {
    fn stack(&self, step: &mut Step) -> Checked<Stack> {
        let mut names = vec![""; step.sources.len()];
        (names[0], names[1]) = (&self.top, &self.bottom);
        for SourceField { node, field } in &self.sources {
            let place =
                step.node.sources.iter().position(|&it| step.plan.transform.nodes[it].id == *node);
            names[place.ok_or_else(|| {
                invalid(format!("a mapping names {node}, which is not a source"))
            })?] = field;
        }
        let name = [&*self.target_field].into_iter().chain(names.clone()).find(|it| !it.is_empty());
        let name = name.ok_or_else(|| invalid("a mapping names no field"))?.to_owned();
        let sources = step.sources.clone();
        let part = |(own, source): (&str, _)| (!own.is_empty()).then(|| step.column(source, own));
        Ok(Stack {
            name,
            parts: names.into_iter().zip(sources).map(part).collect(),
            is_mapped: true,
        })
    }
}

/// Adds the columns that no mapping names.
fn pair_by_name(step: &mut Step, stacks: &mut Vec<Stack>) {
    let sources = step.sources.clone();
    for (place, &source) in sources.iter().enumerate() {
        for column in step.columns(source) {
            let takes = |stack: &Stack| {
                stack.parts[place].as_ref().is_some_and(|it| it.name == column.name)
            };
            if stacks.iter().any(takes) {
                continue;
            }
            let names = stacks.iter().map(|stack| stack.name.as_str());
            let namesake = transom::spelling::find(&column.name, names.clone())
                .and_then(|name| names.clone().position(|it| it == name));
            match namesake.map(|index| &mut stacks[index]) {
                Some(stack) if stack.parts[place].is_none() => stack.parts[place] = Some(column),
                Some(stack) if stack.name == column.name => {
                    let message = format!(
                        "{} of {} is dropped, since a mapping fills that name",
                        column.name,
                        step.source_name(place)
                    );
                    step.warn("dropped-field", message, "rename it before the append");
                }
                _ => {
                    // A source that cannot list its fields may well have this one.
                    let is_open =
                        |step: &Step, it: usize| !step.plan.layers[it].unlisted.is_empty();
                    let guess =
                        |&it: &usize| is_open(step, it).then(|| step.column(it, &column.name));
                    let mut parts: Vec<_> = sources.iter().map(guess).collect();
                    let name = column.name.clone();
                    parts[place] = Some(column);
                    stacks.push(Stack { name, parts, is_mapped: false });
                }
            }
        }
    }
}

/// Gives each source the result's fields and types in a layer of its own, and stacks those layers.
fn unite(step: &mut Step, stacks: Vec<Stack>) {
    let sources = step.sources.clone();
    let mut sides = vec![Vec::new(); sources.len()];
    for Stack { name, parts, .. } in stacks {
        let kinds = parts.iter().flatten().map(|part| part.value.kind);
        let kind = kinds.fold(Type::Null, Type::holding);
        for (side, part) in sides.iter_mut().zip(parts) {
            let part =
                part.unwrap_or(Column::made(&name, Value::null(), "null, where a source lacks it"));
            side.push(Column { value: part.value.clone().to(kind), ..part.renamed(&name) });
        }
    }
    let layers: Vec<_> =
        sources.iter().zip(sides).map(|(&source, side)| step.select(source, side, None)).collect();
    let mut columns = step.columns(layers[0]);
    for &layer in &layers[1..] {
        for (column, other) in columns.iter_mut().zip(step.columns(layer)) {
            column.value.reads.extend(other.value.reads);
            column.value.kind = column.value.kind.holding(other.value.kind);
            column.value.window = None;
        }
    }
    let selects: Vec<_> =
        layers.iter().map(|&it| format!("SELECT * FROM {}", step.table(it))).collect();
    let from =
        Value::new(format!("FROM ({}) AS stacked", selects.join(" UNION ALL ")), Type::Unknown);
    let layer = step.add(layers, columns, Body::From(from));
    sources.into_iter().for_each(|source| step.inherit(layer, source, ""));
}
