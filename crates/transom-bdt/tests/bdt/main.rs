//! Transforms are written as JSON and their inputs as CSV, as users have them.

mod actions;
mod explaining;
mod formulas;
mod graphs;

use std::fs;

use serde_json::{Value as Json, json};
use tempfile::TempDir;
use transom::{Format, Session, Table};
use transom_bdt::{Inputs, Transform};

fn node(action: &str, sources: &[&str], parameters: Json) -> Json {
    json!({"action": action, "sources": sources, "parameters": parameters})
}

fn load(name: &str) -> Json {
    node("load", &[], json!({"dataset": {"name": name}}))
}

fn load_fields(name: &str, fields: &[&str]) -> Json {
    node("load", &[], json!({"dataset": {"name": name}, "fields": fields}))
}

fn save(source: &str, name: &str) -> Json {
    node("save", &[source], json!({"dataset": {"name": name}}))
}

fn formula(source: &str, name: &str, expression: &str) -> Json {
    node("formula", &[source], json!({"fields": [{"name": name, "formulaExpression": expression}]}))
}

fn transform(nodes: Json) -> Transform {
    Transform::parse(&json!({"nodes": nodes}).to_string(), 0).unwrap()
}

/// A folder with a CSV file for each object.
fn files(objects: &[(&str, &str)]) -> (TempDir, Inputs) {
    let folder = TempDir::new().unwrap();
    for (name, text) in objects {
        fs::write(folder.path().join(format!("{name}.csv")), text).unwrap();
    }
    let inputs = Inputs::folder(&Session::new().unwrap(), folder.path());
    (folder, inputs)
}

/// The header, and the rows in sorted order.
fn lines(table: &Table) -> Result<Vec<String>, String> {
    let mut csv = Vec::new();
    table.write_to(&mut csv, Format::Csv).map_err(|error| error.to_string())?;
    Ok(sorted(&String::from_utf8(csv).unwrap()))
}

fn sorted(csv: &str) -> Vec<String> {
    let mut lines: Vec<_> = csv.lines().map(str::to_owned).collect();
    lines[1..].sort();
    lines
}

/// The rows of the node `N`, or the error.
fn rows(nodes: Json, objects: &[(&str, &str)]) -> Result<Vec<String>, String> {
    let (transform, (_folder, inputs)) = (transform(nodes), files(objects));
    lines(&transform.bind(&inputs).rows("N").map_err(|error| error.to_string())?)
}

/// The node `N` gives these rows, both in a run and by its SQL.
#[track_caller]
fn check(nodes: Json, objects: &[(&str, &str)], expected: &str) {
    assert_eq!(rows(nodes.clone(), objects), Ok(sorted(expected)));
    let (transform, (_folder, inputs)) = (transform(nodes), files(objects));
    let script = transform.bind(&inputs).sql(Some("N")).unwrap();
    assert_eq!(lines(&Session::new().unwrap().sql(&script).unwrap()), Ok(sorted(expected)));
}
