//! Writes layers as SQL statements.
//!
//! Most layers become WITH queries of the one statement that reads them. A layer is held in a table
//! instead if two others read it, so that it is computed once, or if the statement has grown so
//! deep that planning it would be slow. Columns that nothing reads are left out.

use transom::explain::Severity;

use crate::layer::{Body, ColumnId, LayerId};
use crate::{Error, Plan, Result};
use transom::sql_text::{quote, text};

const MOST_LAYERS: usize = 32;
/// The optimiser copies a column's formula into each place that reads it, so that in a chain of
/// formulas the copies multiply.
const MOST_COPIES: usize = 2_000;

pub(crate) struct Script<'a> {
    plan: &'a Plan<'a>,
    /// How many times each layer is read.
    readers: Vec<usize>,
    /// For each column of each layer, whether it is needed.
    needed: Vec<Vec<bool>>,
    held: Vec<bool>,
}

impl<'a> Script<'a> {
    /// The script that computes these layers.
    pub fn new(plan: &'a Plan<'a>, ends: &[LayerId]) -> Self {
        let all = |&layer: &LayerId| {
            (
                layer,
                (0..plan.layers[layer].columns.len())
                    .map(|index| ColumnId { layer, index })
                    .collect(),
            )
        };
        Self::of_columns(plan, ends.iter().map(all).collect())
    }

    /// The same, for only some of their columns.
    pub fn of_columns(plan: &'a Plan<'a>, ends: Vec<(LayerId, Vec<ColumnId>)>) -> Self {
        let layers = &plan.layers;
        let mut readers = vec![0; layers.len()];
        let mut needed: Vec<_> = layers.iter().map(|it| vec![false; it.columns.len()]).collect();
        for (layer, columns) in ends {
            readers[layer] += 1;
            columns.iter().for_each(|id| needed[id.layer][id.index] = true);
        }
        for (id, layer) in layers.iter().enumerate().rev() {
            if readers[id] == 0 {
                continue;
            }
            layer.inputs.iter().for_each(|&input| readers[input] += 1);
            // A SELECT needs a column, even if only its rows are counted.
            let is_bare = !needed[id].contains(&true);
            let mut reads = Vec::new();
            for (index, column) in layer.columns.iter().enumerate() {
                needed[id][index] |= column.makes_rows || is_bare && index == 0;
                if needed[id][index] {
                    reads.extend(&column.value.reads);
                }
            }
            if let Body::From(from) = &layer.body {
                reads.extend(&from.reads);
            }
            reads.iter().for_each(|read: &&ColumnId| needed[read.layer][read.index] = true);
        }
        let mut script = Self { plan, readers, needed, held: vec![false; layers.len()] };
        script.choose_tables();
        script
    }

    fn choose_tables(&mut self) {
        let layers = &self.plan.layers;
        let mut depths = vec![0; layers.len()];
        let mut copies: Vec<Vec<usize>> = vec![Vec::new(); layers.len()];
        for (id, layer) in layers.iter().enumerate() {
            if self.readers[id] == 0 || matches!(layer.body, Body::Input) {
                continue;
            }
            let of = |read: &ColumnId| copies[read.layer].get(read.index).copied().unwrap_or(1);
            let own = layer.columns.iter().map(|column| {
                let sum = column.value.reads.iter().map(of).sum::<usize>();
                // The engine's `coalesce` and its like name an argument twice.
                if column.origin.is_some() { 2 * sum + 1 } else { sum }
            });
            let own: Vec<_> = own.collect();
            let depth = 1 + layer.inputs.iter().map(|&input| depths[input]).sum::<usize>();
            // Reading a file again costs no memory.
            let is_load = self.plan.outcomes[layer.node].reads.is_some();
            self.held[id] = self.readers[id] > 1 && !is_load
                || depth >= MOST_LAYERS
                || own.iter().any(|&copies| copies > MOST_COPIES);
            if !self.held[id] {
                (depths[id], copies[id]) = (depth, own);
            }
        }
    }

    /// The layers to hold as tables, each after those that it reads.
    pub fn tables(&self) -> impl Iterator<Item = LayerId> {
        (0..self.held.len()).filter(|&layer| self.held[layer])
    }

    /// The layers that the statement for `end` computes, in order, and the tables that it reads.
    pub fn parts(&self, end: LayerId) -> (Vec<LayerId>, Vec<LayerId>) {
        let (mut parts, mut waiting) = (Vec::new(), vec![end]);
        while let Some(layer) = waiting.pop() {
            parts.push(layer);
            if layer == end || !self.held[layer] {
                waiting.extend(&self.plan.layers[layer].inputs);
            }
        }
        parts.sort_unstable();
        parts.dedup();
        parts.retain(|&it| it == end || !matches!(self.plan.layers[it].body, Body::Input));
        parts.into_iter().partition(|&layer| layer == end || !self.held[layer])
    }

    /// The query that computes a layer.
    pub fn definition(&self, end: LayerId) -> String {
        let named = |&layer: &LayerId| {
            let name = quote(&self.plan.layers[layer].name);
            format!("{name} AS (\n{}\n)", self.select(layer, "  "))
        };
        let earlier = self.parts(end).0;
        let earlier: Vec<_> = earlier.iter().filter(|&&it| it != end).map(named).collect();
        match earlier.is_empty() {
            true => self.select(end, ""),
            false => format!("WITH {}\n{}", earlier.join(", "), self.select(end, "")),
        }
    }

    /// The query for a layer's rows, once the tables are there.
    pub fn query(&self, end: LayerId) -> String {
        match self.held[end] {
            true => format!("SELECT * FROM {}", quote(&self.plan.layers[end].name)),
            false => self.definition(end),
        }
    }

    fn select(&self, id: LayerId, indent: &str) -> String {
        let layer = &self.plan.layers[id];
        match &layer.body {
            Body::From(from) => {
                let columns = layer.columns.iter().zip(&self.needed[id]).filter(|it| *it.1);
                let mut items = String::new();
                let mut was_plain = true;
                for (index, (column, _)) in columns.enumerate() {
                    let is_plain = column.origin.is_none();
                    items += &match (index, was_plain && is_plain) {
                        (0, _) => String::new(),
                        (_, true) => ", ".to_owned(),
                        (_, false) => format!(",\n{indent}       "),
                    };
                    items += &column.sql();
                    was_plain = is_plain;
                }
                format!("{indent}SELECT {items}\n{indent}{}", from.sql)
            }
            // The line break ends any comment.
            Body::Query(query) => format!("{indent}SELECT * FROM (\n{query}\n{indent}) AS query"),
            Body::Input | Body::Opaque => format!("{indent}SELECT * FROM {}", quote(&layer.name)),
        }
    }
}

impl Plan<'_> {
    /// The transform as a script with one query for each output, or else for the node `only`.
    /// Without a folder of inputs, it reads tables that have the objects' names.
    pub fn sql(&self, only: Option<&str>) -> Result<String> {
        let nodes = self.runnable(only)?;
        let ends: Vec<_> = nodes.iter().map(|&node| self.outcomes[node].layer).collect();
        let script = Script::new(self, &ends);
        let mut statements = Vec::new();
        for layer in (0..self.layers.len()).filter(|&it| script.readers[it] > 0) {
            let layer = &self.layers[layer];
            let needs_data = self.outcomes[layer.node].needs_data || !layer.unlisted.is_empty();
            match (&layer.body, &self.inputs) {
                (Body::From(_), None) if needs_data => {
                    let cause = "its SQL depends on the inputs' fields, so give the inputs too";
                    return Err(Error::Refused(format!("node {}: {cause}", self.id(layer.node))));
                }
                (Body::Input, Some(inputs)) => {
                    if let Some(path) = inputs.path(&layer.name).map_err(Error::Refused)? {
                        let (name, path) = (quote(&layer.name), text(&path.to_string_lossy()));
                        statements.push(format!("CREATE VIEW {name} AS SELECT * FROM {path}"));
                    }
                }
                _ => {}
            }
        }
        for layer in script.tables() {
            let name = quote(&self.layers[layer].name);
            statements.push(format!("CREATE TABLE {name} AS\n{}", script.definition(layer)));
        }
        for (node, end) in nodes.into_iter().zip(ends) {
            let output = self.outcomes[node].writes.as_ref();
            let name = output.map_or(&self.transform.nodes[node].id, |output| &output.name);
            statements.push(format!("-- {}\n{}", name.escape_debug(), script.query(end)));
        }
        let flag = |(_, column): &(_, String)| {
            format!("-- Run with --type {}=text\n", column.escape_debug())
        };
        Ok(self.as_text.iter().map(flag).collect::<String>() + &statements.join(";\n\n") + ";\n")
    }

    /// For each node, whether a run of the whole, or of the node `only`, involves it.
    pub(crate) fn involved(&self, only: Option<usize>) -> Vec<bool> {
        self.transform.upstream(only.map_or(0..self.outcomes.len(), |node| node..node + 1))
    }

    /// The outputs, or else the node `only`, if nothing stands in the way of computing them.
    pub(crate) fn runnable(&self, only: Option<&str>) -> Result<Vec<usize>> {
        let only = only.map(|id| self.transform.node(id)).transpose()?;
        let involved = self.involved(only);
        let mut faults = Vec::new();
        for node in (0..involved.len()).filter(|&node| involved[node]) {
            let id = &self.transform.nodes[node].id;
            let found =
                self.outcomes[node].findings.iter().filter(|it| it.severity == Severity::Error);
            faults.extend(found.map(|finding| format!("node {id}: {}", finding.message)));
        }
        let ends = only.map_or_else(|| self.outputs().map(|it| it.0).collect(), |it| vec![it]);
        if faults.is_empty() && ends.is_empty() {
            faults.push("the transform has no output; name a node to see its rows".to_owned());
        }
        if faults.is_empty() { Ok(ends) } else { Err(Error::Refused(faults.join("\n"))) }
    }
}
