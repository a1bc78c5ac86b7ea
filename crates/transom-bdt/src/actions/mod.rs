//! One function for each action. It adds the node's layers, says what the node does, and reports
//! what is wrong with it.

mod aggregate;
mod append;
mod bucket;
mod filter;
mod formula;
mod join;
mod load;
mod opaque;
mod output;
mod parts;
mod schema;
mod select;

use serde_json::Value as Json;

pub use self::load::object_name;
pub use self::select::tables_in;
use crate::error::{Checked, UNSUPPORTED, fault};
use crate::step::Step;

type Action = fn(&mut Step) -> Checked;

/// The action's function, and how many sources it takes if that is fixed.
fn action(name: &str) -> Option<(Action, Option<usize>)> {
    Some(match &*word(name) {
        "load" | "source" => (load::load, Some(0)),
        "filter" => (filter::filter, Some(1)),
        "sqlfilter" => (filter::sql_filter, Some(1)),
        "join" => (join::join, Some(2)),
        "formula" => (formula::formula, Some(1)),
        "computerelative" => (formula::compute_relative, Some(1)),
        "aggregate" => (aggregate::aggregate, Some(1)),
        "append" | "appendv2" => (append::append, None),
        "split" => (parts::split, Some(1)),
        "extractgrains" => (parts::extract_grains, Some(1)),
        "schema" => (schema::schema, Some(1)),
        "typecast" => (schema::type_cast, Some(1)),
        "bucket" => (bucket::bucket, Some(1)),
        "outputd360" => (output::output, Some(1)),
        "save" => (output::save, Some(1)),
        "select" => (select::select, None),
        _ => return None,
    })
}

pub fn apply(step: &mut Step) {
    let node = step.node;
    if let Some(token) = [&node.parameters, &node.schema].into_iter().find_map(template_token) {
        step.report(fault(
            UNSUPPORTED,
            format!("the template token {token} has not been filled in"),
        ));
    }
    let outcome = match action(&node.action) {
        Some((action, sources)) => {
            sources.map_or(Ok(()), |n| step.expect_sources(n)).and_then(|()| action(step))
        }
        None => Err(opaque::refusal(step)),
    };
    if let Err(finding) = outcome {
        step.report(finding);
        opaque::stand_in(step);
    }
    if let Err(finding) = schema::block(step, &node.schema) {
        step.report(finding);
    }
}

/// A name of an enum, without regard to case and underscores.
pub fn word(name: &str) -> String {
    name.chars().filter(|&c| c != '_').flat_map(char::to_lowercase).collect()
}

fn template_token(json: &Json) -> Option<&str> {
    match json {
        Json::String(text) => {
            let rest = &text[text.find("${")?..];
            Some(&rest[..=rest.find('}')?])
        }
        Json::Array(items) => items.iter().find_map(template_token),
        Json::Object(entries) => entries.values().find_map(template_token),
        _ => None,
    }
}

/// A list for a sentence, cut short if it is long.
pub fn some(items: impl IntoIterator<Item: ToString>) -> String {
    const MOST: usize = 12;
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MOST {
        let more = items.drain(MOST - 1..).count();
        items.push(format!("{more} more"));
    }
    transom::explain::list(items)
}
