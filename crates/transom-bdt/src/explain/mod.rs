//! What a transform does, for people and for programs.

mod graph;
mod html;
mod record_ids;
mod text;
mod trace;

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use transom::explain::{Finding, Narration, count};

pub use self::trace::{Definition, Trace};
use crate::actions::some;
use crate::{Plan, Result};

/// The part of a transform to explain.
#[derive(Clone, Debug, Default)]
pub enum Focus {
    #[default]
    Whole,
    /// The summary, sources and outputs, without the nodes.
    Summary,
    Node(String),
    /// A node and all that feed it.
    Lineage(String),
}

/// It displays as text, and serialises as JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub name: Option<String>,
    pub version: Option<String>,
    pub summary: String,
    /// The definitions that the file holds.
    pub definitions: Vec<String>,
    /// How many nodes have each action.
    pub actions: BTreeMap<String, usize>,
    pub sources: Vec<Source>,
    pub outputs: Vec<Target>,
    /// Each follows its sources.
    pub nodes: Vec<NodeStory>,
    #[serde(skip)]
    has_overview: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Source {
    pub node: String,
    pub name: String,
    pub fields: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Target {
    pub node: String,
    pub name: String,
    pub write_mode: String,
    pub fields: Vec<String>,
    /// The objects that it is made from.
    pub sources: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct NodeStory {
    pub id: String,
    pub label: Option<String>,
    pub action: String,
    pub sources: Vec<String>,
    /// The most nodes on any path to it from a load.
    pub stage: usize,
    /// What it does, in sentences.
    pub effect: Vec<String>,
    /// Whether rows can vanish or multiply, if that is known.
    pub rows: Option<String>,
    pub added: Vec<String>,
    pub renamed: Vec<(String, String)>,
    pub dropped: Vec<String>,
    pub windows: Vec<Narration>,
    pub findings: Vec<Finding>,
}

impl Plan<'_> {
    pub fn explain(&self, focus: &Focus) -> Result<Explanation> {
        let transform = self.transform;
        let all = 0..transform.nodes.len();
        let shown = match focus {
            Focus::Whole => vec![true; all.len()],
            Focus::Summary => vec![false; all.len()],
            Focus::Node(id) => transform.node(id).map(|node| all.map(|it| it == node).collect())?,
            Focus::Lineage(id) => transform.upstream([transform.node(id)?]),
        };
        let mut actions = BTreeMap::new();
        transform
            .nodes
            .iter()
            .for_each(|node| *actions.entry(node.action.clone()).or_default() += 1);
        let (sources, outputs) = (self.sources(), self.targets());
        let nodes = self.stories()?.into_iter().zip(shown).filter(|it| it.1).map(|it| it.0);
        Ok(Explanation {
            name: transform.name.clone(),
            version: transform.version.clone(),
            summary: self.summary(&sources, &outputs, &actions),
            definitions: transform.definitions.clone(),
            actions,
            sources,
            outputs,
            nodes: nodes.collect(),
            has_overview: matches!(focus, Focus::Whole | Focus::Summary),
        })
    }

    fn fields(&self, node: usize) -> Vec<String> {
        self.names(node).map(str::to_owned).collect()
    }

    fn sources(&self) -> Vec<Source> {
        let source = |node: usize| {
            let name = self.outcomes[node].reads.clone()?;
            Some(Source { node: self.id(node).into(), name, fields: self.fields(node) })
        };
        (0..self.outcomes.len()).filter_map(source).collect()
    }

    fn targets(&self) -> Vec<Target> {
        let targets = self.outputs().map(|(node, output)| {
            let feeding =
                self.outcomes.iter().zip(self.transform.upstream([node])).filter(|it| it.1);
            Target {
                node: self.id(node).into(),
                name: output.name.clone(),
                write_mode: output.mode.clone(),
                fields: self.fields(node),
                sources: distinct(feeding.filter_map(|(outcome, _)| outcome.reads.clone())),
            }
        });
        targets.collect()
    }

    fn summary(
        &self,
        sources: &[Source],
        outputs: &[Target],
        actions: &BTreeMap<String, usize>,
    ) -> String {
        let objects =
            |names: Vec<String>| if names.is_empty() { "nothing".into() } else { some(names) };
        let mut summary = format!(
            "Reads {}, and writes {}. It has {}: {}.",
            objects(distinct(sources.iter().map(|it| it.name.clone()))),
            objects(distinct(outputs.iter().map(|it| it.name.clone()))),
            count(self.outcomes.len(), "node"),
            objects(actions.iter().map(|(action, nodes)| format!("{nodes} {action}")).collect()),
        );
        if !self.windows.is_empty() {
            let fields = distinct(self.windows.iter().map(|it| it.window.name.clone()));
            summary += &format!(" Window functions compute {}.", some(fields));
        }
        summary
    }

    fn stories(&self) -> Result<Vec<NodeStory>> {
        let windows = self.checked_windows()?;
        let mut stories: Vec<NodeStory> = Vec::new();
        for (index, findings) in self.findings(&windows)?.into_iter().enumerate() {
            let (node, outcome) = (&self.transform.nodes[index], &self.outcomes[index]);
            let before =
                node.sources.first().map(|&source| self.fields(source)).unwrap_or_default();
            let after = self.fields(index);
            let (old_names, new_names): (Vec<_>, Vec<_>) = outcome.renamed.iter().cloned().unzip();
            stories.push(NodeStory {
                id: node.id.clone(),
                label: node.label.clone(),
                action: node.action.clone(),
                sources: node.sources.iter().map(|&source| self.id(source).into()).collect(),
                stage: node
                    .sources
                    .iter()
                    .map(|&source| stories[source].stage + 1)
                    .max()
                    .unwrap_or(0),
                effect: outcome.sentences.clone(),
                rows: Some(outcome.rows.to_owned()).filter(|rows| !rows.is_empty()),
                added: without(&after, before.iter().chain(&new_names)),
                renamed: outcome.renamed.clone(),
                dropped: without(&before, after.iter().chain(&old_names)),
                windows: Vec::new(),
                findings,
            });
        }
        for (used, window) in self.windows.iter().zip(&windows) {
            stories[used.node].windows.push(window.narration());
        }
        Ok(stories)
    }
}

impl NodeStory {
    /// The label and the id.
    fn title(&self) -> String {
        match self.label.as_ref().filter(|label| **label != self.id) {
            Some(label) => format!("{label} ({})", self.id),
            None => self.id.clone(),
        }
    }

    /// The fields that it adds, renames and drops, as labelled lists.
    fn changes(&self) -> impl Iterator<Item = (&'static str, String)> {
        let renamed = self.renamed.iter().map(|(old, new)| format!("{old} to {new}"));
        let lists = [
            ("Adds", some(&self.added)),
            ("Renames", some(renamed)),
            ("Drops", some(&self.dropped)),
        ];
        lists.into_iter().filter(|(_, names)| !names.is_empty())
    }
}

fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(name.clone())).collect()
}

fn without<'a>(names: &[String], others: impl Iterator<Item = &'a String>) -> Vec<String> {
    let others: HashSet<_> = others.collect();
    names.iter().filter(|name| !others.contains(name)).cloned().collect()
}
