//! Column names: finding the one that a user means, and lining up those of several files.

use std::collections::{HashMap, HashSet};

use crate::error::{quoted, refuse, suggestion};
use crate::{ColumnType, ReadOptions, Result};

/// The name that equals `wanted`, or else the only one that does in another letter case.
pub(crate) fn find(names: &[String], wanted: &str) -> Option<usize> {
    names.iter().position(|name| name == wanted).or_else(|| {
        let wanted = wanted.to_lowercase();
        let mut alike = (0..names.len()).filter(|&index| names[index].to_lowercase() == wanted);
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// Calls a column without a name `column3`, and the second `price` `price_2`.
pub(crate) fn make_unique(names: &[String]) -> Vec<String> {
    let given: HashSet<&str> = names.iter().map(String::as_str).collect();
    let mut uses = HashMap::<String, usize>::new();
    let rename = |(index, name): (usize, &String)| {
        let stem = if name.is_empty() { format!("column{}", index + 1) } else { name.clone() };
        let count = uses.entry(stem.clone()).or_default();
        loop {
            *count += 1;
            let unique = if *count == 1 { stem.clone() } else { format!("{stem}_{count}") };
            if unique == *name || !given.contains(unique.as_str()) {
                return unique;
            }
        }
    };
    names.iter().enumerate().map(rename).collect()
}

/// The columns of several files, in order of first appearance.
#[derive(Debug, Default)]
pub(crate) struct Union {
    pub names: Vec<String>,
    exact: HashMap<String, usize>,
}

impl Union {
    /// Adds a file's columns, whose names are unique, and returns the place of each.
    pub fn add(&mut self, names: &[String]) -> Vec<usize> {
        let own: HashSet<&String> = names.iter().collect();
        let unclaimed = self.names.iter().zip(0..).filter(|(name, _)| !own.contains(name));
        let mut alike: HashMap<_, _> =
            unclaimed.map(|(name, at)| (name.to_lowercase(), at)).collect();
        let place = |name: &String| {
            let known = self.exact.get(name).copied();
            known.or_else(|| alike.remove(&name.to_lowercase())).unwrap_or_else(|| {
                self.exact.insert(name.clone(), self.names.len());
                self.names.push(name.clone());
                self.names.len() - 1
            })
        };
        names.iter().map(place).collect()
    }

    /// For each column, its position in a file whose columns have these `places`.
    pub fn positions(&self, places: &[usize]) -> Vec<Option<usize>> {
        let mut positions = vec![None; self.names.len()];
        for (position, &place) in places.iter().enumerate() {
            positions[place] = Some(position);
        }
        positions
    }
}

/// What the options say of one column.
#[derive(Clone, Debug, Default)]
pub(crate) struct Declared {
    pub kind: Option<ColumnType>,
    pub date_formats: Vec<String>,
    pub coerce: bool,
    pub required: bool,
}

impl Declared {
    /// One for each of `names`, which are the columns of `file`.
    pub fn all(names: &[String], options: &ReadOptions, file: &str) -> Result<Vec<Self>> {
        let mut declared = vec![Self::default(); names.len()];
        let require = |wanted: &str| match find(names, wanted) {
            Some(index) => Ok(index),
            None => refuse!("{file} has no column {}{}", quoted(wanted), suggestion(wanted, names)),
        };
        for (name, kind) in &options.types {
            declared[require(name)?].kind = Some(*kind);
        }
        for (name, pattern) in &options.date_formats {
            if let Some(name) = name {
                declared[require(name)?].date_formats.push(pattern.clone());
            }
        }
        for index in options.coerce.iter().filter_map(|name| find(names, name)) {
            declared[index].coerce = true;
        }
        if let Some(index) = options.required.as_ref().and_then(|name| find(names, name)) {
            declared[index].required = true;
        }
        Ok(declared)
    }
}
