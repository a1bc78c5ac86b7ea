//! The one pass over a transform's nodes, and what it finds.

use std::collections::{BTreeSet, HashMap, HashSet};

use transom::explain::{Finding, Window};

use crate::layer::{Column, ColumnId, Layer, LayerId};
use crate::step::Step;
use crate::{Inputs, Transform, actions};

/// A transform that has been worked out. It can be explained and checked whatever is wrong with it.
pub struct Plan<'a> {
    pub(crate) transform: &'a Transform,
    pub(crate) inputs: Option<Inputs>,
    pub(crate) layers: Vec<Layer>,
    /// One for each node.
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) windows: Vec<WindowUse>,
    /// The layer of each object that is read.
    pub(crate) objects: HashMap<String, LayerId>,
    /// The objects' columns that the transform takes apart as text, though they look like dates or
    /// numbers. The reader must not guess what `03/04/25` means when a formula says it.
    pub(crate) as_text: BTreeSet<(String, String)>,
    /// The names that SQL's tables have, in lower case.
    pub(crate) taken: HashSet<String>,
}

/// What one node does.
#[derive(Default)]
pub(crate) struct Outcome {
    /// The layer that holds its rows.
    pub layer: LayerId,
    pub sentences: Vec<String>,
    /// Whether rows can vanish or multiply.
    pub rows: &'static str,
    pub renamed: Vec<(String, String)>,
    pub findings: Vec<Finding>,
    /// Whether its SQL depends on types that only the inputs can tell.
    pub needs_data: bool,
    pub reads: Option<String>,
    pub writes: Option<Output>,
}

pub(crate) struct Output {
    pub name: String,
    /// Such as OVERWRITE.
    pub mode: String,
}

pub(crate) struct WindowUse {
    pub node: usize,
    pub window: Window,
    /// The layer that the call reads, and the call itself.
    pub input: LayerId,
    pub call: crate::value::Value,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(transform: &'a Transform, inputs: Option<Inputs>) -> Self {
        let plan = Self::with_text(transform, inputs, BTreeSet::new());
        if plan.as_text.is_empty() {
            plan
        } else {
            Self::with_text(transform, plan.inputs, plan.as_text)
        }
    }

    fn with_text(
        transform: &'a Transform,
        inputs: Option<Inputs>,
        as_text: BTreeSet<(String, String)>,
    ) -> Self {
        let objects = transform.nodes.iter().filter_map(actions::object_name);
        let mut plan = Self {
            transform,
            inputs,
            layers: Vec::new(),
            outcomes: Vec::new(),
            windows: Vec::new(),
            objects: HashMap::new(),
            as_text,
            taken: objects.map(|name| name.to_lowercase()).collect(),
        };
        for node in 0..transform.nodes.len() {
            let mut step = Step::new(&mut plan, node);
            actions::apply(&mut step);
            let outcome = step.finish();
            plan.outcomes.push(outcome);
        }
        plan
    }

    pub(crate) fn column(&self, id: ColumnId) -> &Column {
        &self.layers[id.layer].columns[id.index]
    }

    /// The output nodes, and what each writes.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = (usize, &Output)> {
        let outcomes = self.outcomes.iter().enumerate();
        outcomes.filter_map(|(node, outcome)| Some((node, outcome.writes.as_ref()?)))
    }

    /// The names of a node's columns, so far as they are known.
    pub(crate) fn names(&self, node: usize) -> impl Iterator<Item = &str> + Clone {
        self.layers[self.outcomes[node].layer].columns.iter().map(|column| column.name.as_str())
    }

    pub(crate) fn free_name(&mut self, wanted: &str) -> String {
        let numbered = (2..).map(|number| format!("{wanted}_{number}"));
        let mut names = [wanted.to_owned()].into_iter().chain(numbered);
        names.find(|name| self.taken.insert(name.to_lowercase())).unwrap_or_default()
    }
}
