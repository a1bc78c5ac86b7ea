//! Follows one field back to the inputs.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use transom::explain::list;
use transom::spelling::no_such;

use crate::layer::{Body, ColumnId};
use crate::step::position;
use crate::{Error, Plan, Result};

/// Where a field comes from.
#[derive(Clone, Debug, Serialize)]
pub struct Trace {
    pub field: String,
    /// Every place where it, or a field that it reads, gets a value or a name; the latest first.
    pub definitions: Vec<Definition>,
    /// The fields of inputs that it rests on, as `object.field`.
    pub sources: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Definition {
    pub node: String,
    pub field: String,
    pub origin: String,
    pub reads: Vec<String>,
}

impl Plan<'_> {
    /// Traces the field of `node`; or else of each output that has it, or of the last node that
    /// does.
    pub fn trace(&self, field: &str, node: Option<&str>) -> Result<Trace> {
        let node = node.map(|id| self.transform.node(id)).transpose()?;
        let nodes = node.map_or(0..self.outcomes.len(), |node| node..node + 1);
        let find = |node: usize| {
            let layer = self.outcomes[node].layer;
            Some(ColumnId { layer, index: position(&self.layers[layer].columns, field)? })
        };
        let outputs = self.outputs().map(|it| it.0).filter(|output| nodes.contains(output));
        let mut waiting: BTreeSet<_> = outputs.filter_map(find).collect();
        if waiting.is_empty() {
            let missing = || {
                Error::NotFound(no_such(
                    "field",
                    field,
                    nodes.clone().flat_map(|it| self.names(it)),
                ))
            };
            waiting.insert(nodes.clone().rev().find_map(find).ok_or_else(missing)?);
        }

        let mut trace =
            Trace { field: field.to_owned(), definitions: Vec::new(), sources: Vec::new() };
        // A column reads only earlier ones, so taking the last each time meets every one once.
        while let Some(id) = waiting.pop_last() {
            let (layer, column) = (&self.layers[id.layer], self.column(id));
            waiting.extend(&column.value.reads);
            let origin = match (&layer.body, &column.origin) {
                (Body::Input, _) => {
                    trace.sources.push(format!("{}.{}", layer.name, column.name));
                    continue;
                }
                (_, Some(origin)) => origin,
                (Body::From(_), None) => continue,
                (_, None) => "whatever this node, which Transom cannot follow, makes of it",
            };
            let reads = column.value.reads.iter().map(|&read| self.column(read).name.clone());
            trace.definitions.push(Definition {
                node: self.id(layer.node).into(),
                field: column.name.clone(),
                origin: origin.to_owned(),
                reads: super::distinct(reads),
            });
        }
        trace.sources.sort();
        Ok(trace)
    }
}

impl Display for Trace {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.sources.is_empty() {
            true => writeln!(f, "{} reads no field of an input.", self.field)?,
            false => writeln!(f, "{} comes from {}.", self.field, list(&self.sources))?,
        }
        for Definition { node, field, origin, reads } in &self.definitions {
            writeln!(f, "  {node}: {field} is {origin}")?;
            // A window also reads its keys, which its formula does not name.
            if reads.iter().any(|name| name != field && !origin.contains(name)) {
                writeln!(f, "    It reads {}.", list(reads))?;
            }
        }
        Ok(())
    }
}
