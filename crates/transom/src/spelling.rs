//! How a name that a user wrote is matched with the names that exist.

use arrow::datatypes::{Field, Schema};

use crate::{Error, Result};

/// The column that `name` means.
pub(crate) fn column<'a>(input: &'a Schema, name: &str) -> Result<&'a Field> {
    let names = input.fields().iter().map(|field| field.name().as_str());
    let found = find(name, names.clone());
    Ok(input.field_with_name(found.ok_or_else(|| Error::query(no_such("column", name, names)))?)?)
}

/// The name that `wanted` means: itself, or else the only one that differs just in letter case.
pub fn find<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    names.clone().find(|name| *name == wanted).or_else(|| {
        let mut alike = names.filter(|name| same_letters(name, wanted));
        let first = alike.next()?;
        alike.all(|name| name == first).then_some(first)
    })
}

pub(crate) fn same_letters(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// Says that no `thing` is named `wanted`, and offers the nearest name or else the first few.
pub fn no_such<'a>(thing: &str, wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 12;
    let mut seen = std::collections::HashSet::new();
    let names: Vec<_> = names.into_iter().filter(|name| seen.insert(*name)).collect();
    let alike: Vec<_> = names.iter().copied().filter(|name| same_letters(name, wanted)).collect();
    if alike.len() > 1 {
        return format!("{thing} {wanted:?} is ambiguous; write one of {}", list(&alike));
    }
    let likeness = |name: &str| {
        strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &wanted.to_lowercase())
    };
    let nearest = names.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let advice = match nearest {
        None => String::new(),
        Some(name) if likeness(name) >= 0.5 => format!("; did you mean {name:?}?"),
        Some(_) if names.len() <= LISTED => format!("; choose from {}", list(&names)),
        Some(_) => {
            format!("; choose from {} and {} more", list(&names[..LISTED]), names.len() - LISTED)
        }
    };
    format!("no {thing} named {wanted:?}{advice}")
}

fn list(names: &[&str]) -> String {
    names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ")
}
