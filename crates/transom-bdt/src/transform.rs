//! A transform's graph, in an order in which every node follows its sources.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use serde_json::Value as Json;
use transom::spelling::{find, no_such};

use crate::{Error, Inputs, Plan, Result, envelope};

/// One definition of a batch data transform or a recipe.
#[derive(Clone, Debug)]
pub struct Transform {
    pub(crate) name: Option<String>,
    pub(crate) version: Option<String>,
    /// A name for each definition in the file.
    pub(crate) definitions: Vec<String>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) primary_keys: HashMap<String, Vec<String>>,
}

/// `S` names a source: by its id as written, and then by its place among the nodes.
#[derive(Clone, Debug)]
pub(crate) struct Node<S = usize> {
    pub id: String,
    pub label: Option<String>,
    pub action: String,
    pub sources: Vec<S>,
    pub parameters: Json,
    pub schema: Json,
}

impl Transform {
    /// Reads a JSON file. `definition` picks one of several, from 0.
    pub fn open(path: impl AsRef<Path>, definition: usize) -> Result<Self> {
        let path = path.as_ref();
        let unreadable =
            |cause| Error::definition(format!("cannot read {}: {cause}", path.display()));
        Self::parse(&envelope::decode(&fs::read(path).map_err(unreadable)?), definition)
    }

    /// As [`open`](Self::open), from the file's text.
    pub fn parse(json: &str, definition: usize) -> Result<Self> {
        envelope::read(json, definition)
    }

    /// Works out what the transform does, from its definition alone.
    pub fn plan(&self) -> Plan<'_> {
        Plan::new(self, None)
    }

    /// The same with its inputs, which lets it run, and gives the checks evidence.
    pub fn bind(&self, inputs: &Inputs) -> Plan<'_> {
        Plan::new(self, Some(inputs.clone()))
    }

    pub(crate) fn node(&self, id: &str) -> Result<usize> {
        let ids = self.nodes.iter().map(|node| node.id.as_str());
        let found = find(id, ids.clone()).and_then(|id| ids.clone().position(|it| it == id));
        found.ok_or_else(|| Error::NotFound(no_such("node", id, ids)))
    }

    /// For each node, whether it is one of `ends` or feeds one.
    pub(crate) fn upstream(&self, ends: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut feeds = vec![false; self.nodes.len()];
        ends.into_iter().for_each(|end| feeds[end] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if feeds[index] {
                node.sources.iter().for_each(|&source| feeds[source] = true);
            }
        }
        feeds
    }
}

/// Orders nodes depth first, which keeps each branch together for a reader.
pub(crate) fn in_order(nodes: Vec<Node<String>>) -> Result<Vec<Node>> {
    let by_id: BTreeMap<&str, &Node<String>> =
        nodes.iter().map(|it| (it.id.as_str(), it)).collect();
    let mut starts: BTreeMap<&str, _> = by_id.clone();
    nodes.iter().flat_map(|node| &node.sources).for_each(|id| _ = starts.remove(id.as_str()));

    // A node that is here without a place is on the current path.
    let mut places: HashMap<&str, Option<usize>> = HashMap::new();
    let mut ordered = Vec::with_capacity(nodes.len());
    for &start in starts.values().chain(by_id.values()) {
        let mut path = Vec::from_iter((!places.contains_key(&*start.id)).then_some((start, 0)));
        while let Some((node, next)) = path.pop() {
            let Some(id) = node.sources.get(next) else {
                places.insert(&node.id, Some(ordered.len()));
                let sources = node.sources.iter().filter_map(|id| places[id.as_str()]).collect();
                let Node { id, label, action, parameters, schema, .. } = node.clone();
                ordered.push(Node { id, label, action, sources, parameters, schema });
                continue;
            };
            places.insert(&node.id, None);
            path.push((node, next + 1));
            match (places.get(id.as_str()), by_id.get(id.as_str())) {
                (Some(Some(_)), _) => {}
                (None, Some(source)) => path.push((source, 0)),
                (None, None) => {
                    let missing = no_such("node", id, by_id.keys().copied());
                    let message = format!("node {}: its source is missing: {missing}", node.id);
                    return Err(Error::Definition { check: "dangling-source", message });
                }
                (Some(None), _) => {
                    let ring = path.iter().map(|it| it.0.id.as_str()).skip_while(|it| it != id);
                    let ring = ring.collect::<Vec<_>>().join(" reads ");
                    let message = format!("the nodes form a cycle: {ring} reads {id}");
                    return Err(Error::Definition { check: "cycle", message });
                }
            }
        }
    }
    Ok(ordered)
}
