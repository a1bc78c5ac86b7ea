//! What an action works with: its node, its sources' columns, and the layers that it adds.

use std::collections::{BTreeSet, HashSet};

use serde::de::DeserializeOwned;
use transom::explain::{Finding, Severity, Test, count};
use transom::spelling::{find, no_such};

use crate::envelope;
use crate::error::{Checked, fault, invalid};
use crate::layer::{Body, Column, ColumnId, Layer, LayerId};
use crate::plan::{Outcome, Plan};
use crate::transform::Node;
use crate::types::Type;
use crate::value::Value;
use transom::sql_text::quote;

pub struct Step<'p, 'a> {
    pub plan: &'p mut Plan<'a>,
    pub index: usize,
    pub node: &'a Node,
    pub sources: Vec<LayerId>,
    /// Its `layer` is the first source at the start, and then the layer that was added last.
    pub outcome: Outcome,
    first_layer: LayerId,
}

impl<'p, 'a> Step<'p, 'a> {
    pub fn new(plan: &'p mut Plan<'a>, index: usize) -> Self {
        let node = &plan.transform.nodes[index];
        let sources: Vec<_> = node.sources.iter().map(|&it| plan.outcomes[it].layer).collect();
        let layer = sources.first().copied().unwrap_or_default();
        let outcome = Outcome { layer, rows: "Keeps every row.", ..Outcome::default() };
        Self { first_layer: plan.layers.len(), plan, index, node, sources, outcome }
    }

    pub fn finish(mut self) -> Outcome {
        let layers = &self.plan.layers[self.first_layer..];
        let mut seen = HashSet::new();
        let names = layers.last().into_iter().flat_map(|layer| &layer.columns);
        if let Some(twice) = names.map(|column| &column.name).find(|name| !seen.insert(*name)) {
            self.report(fault("duplicate-field", format!("two fields are named {twice:?}")));
        }
        self.outcome
    }

    pub fn parameters<T: DeserializeOwned>(&self) -> Checked<T> {
        envelope::fields(&self.node.parameters).map_err(|it| invalid(format!("parameters: {it}")))
    }

    pub fn expect_sources(&self, number: usize) -> Checked {
        let (wanted, given) = (count(number, "source"), self.sources.len());
        match given == number {
            true => Ok(()),
            false => Err(invalid(format!("{} takes {wanted}, not {given}", self.node.action))),
        }
    }

    pub fn say(&mut self, sentence: impl Into<String>) {
        self.outcome.sentences.push(sentence.into());
    }

    pub fn report(&mut self, finding: Finding) {
        if !self.outcome.findings.contains(&finding) {
            self.outcome.findings.push(finding);
        }
    }

    pub fn warn(&mut self, check: &'static str, message: String, fix: &str) {
        self.report(Finding { check, severity: Severity::Warning, message, fix: Some(fix.into()) });
    }

    /// Tells a window's narration that its value is tested, as in `Rank__c = 1`.
    pub fn note_test(&mut self, left: &Value, operator: &str, right: &Value, filters: bool) {
        if let (Some(window), Ok(number)) =
            (left.window, right.literal.as_ref().unwrap_or(&right.sql).parse())
        {
            let test = &mut self.plan.windows[window].window.test;
            *test = test.or(Test::new(operator, number, filters));
        }
    }

    /// Asks for the inputs' columns that `value` is a copy of to be read as text.
    pub fn needs_spelling(&mut self, value: &Value) {
        let plan = &mut *self.plan;
        let copied = |plan: &Plan, value: &Value| {
            let own = value
                .sql
                .strip_prefix(['l', 'r'])
                .and_then(|it| it.strip_prefix('.'))
                .unwrap_or(&value.sql);
            let is_copy = value.reads.iter().all(|&read| own == quote(&plan.column(read).name));
            if is_copy { value.reads.clone() } else { Vec::new() }
        };
        let is_guessed = value.kind.is_moment() || value.kind == Type::Float;
        let mut waiting =
            BTreeSet::from_iter(copied(plan, value).into_iter().filter(|_| is_guessed));
        while let Some(id) = waiting.pop_last() {
            let (layer, column) = (&plan.layers[id.layer], plan.column(id));
            waiting.extend(copied(plan, &column.value));
            if matches!(layer.body, Body::Input) {
                let place = (layer.name.clone(), column.name.clone());
                plan.as_text.insert(place);
            }
        }
    }

    /// What people call the source at this place.
    pub fn source_name(&self, place: usize) -> &'a str {
        let source = &self.plan.transform.nodes[self.node.sources[place]];
        source.label.as_ref().unwrap_or(&source.id)
    }

    pub fn top(&self) -> LayerId {
        self.outcome.layer
    }

    /// The layer's name, for SQL.
    pub fn table(&self, layer: LayerId) -> String {
        quote(&self.plan.layers[layer].name)
    }

    /// Every column of a layer, handed on as it is.
    pub fn columns(&self, layer: LayerId) -> Vec<Column> {
        let indexes = 0..self.plan.layers[layer].columns.len();
        indexes.map(|index| self.hand_on(ColumnId { layer, index })).collect()
    }

    fn hand_on(&self, id: ColumnId) -> Column {
        let Column { name, value, .. } = self.plan.column(id);
        Column::kept(name, Value::column(quote(name), value.kind, id, value.window))
    }

    /// The column that `name` means, if the layer has it or may have it.
    pub fn lookup(&mut self, layer: LayerId, name: &str) -> Option<Column> {
        let layers = &mut self.plan.layers;
        if let Some(index) = position(&layers[layer].columns, name) {
            return Some(self.hand_on(ColumnId { layer, index }));
        }
        let origins = layers[layer].unlisted.iter().filter(|(prefix, _)| name.starts_with(prefix));
        let (prefix, origin) = origins.max_by_key(|(prefix, _)| prefix.len())?.clone();
        let (columns, own) = (&mut layers[origin].columns, &name[prefix.len()..]);
        let index = position(columns, own).unwrap_or_else(|| {
            columns.push(Column::given(own, Type::Unknown));
            columns.len() - 1
        });
        let id = ColumnId { layer: origin, index };
        Some(Column::kept(name, Value::column(quote(name), Type::Unknown, id, None)))
    }

    /// As `lookup`. A missing column is reported, and the work goes on as if it were there.
    pub fn column(&mut self, layer: LayerId, name: &str) -> Column {
        self.lookup(layer, name).unwrap_or_else(|| {
            let names = self.plan.layers[layer].columns.iter().map(|it| it.name.as_str());
            self.report(fault("unknown-field", no_such("field", name, names)));
            Column::given(name, Type::Unknown)
        })
    }

    /// A column of the top layer.
    pub fn field(&mut self, name: &str) -> Value {
        self.column(self.top(), name).value
    }

    /// Adds a layer that has just these columns, and makes it the top.
    pub fn add(&mut self, inputs: Vec<LayerId>, columns: Vec<Column>, body: Body) -> LayerId {
        let name = self.plan.free_name(&self.node.id);
        let layer = Layer { name, node: self.index, inputs, columns, body, unlisted: Vec::new() };
        self.outcome.layer = self.plan.layers.len();
        self.plan.layers.push(layer);
        self.top()
    }

    /// Gives a layer the name that users' SQL knows it by.
    pub fn rename(&mut self, layer: LayerId, name: &str) {
        let own = std::mem::replace(&mut self.plan.layers[layer].name, name.to_owned());
        self.plan.taken.remove(&own.to_lowercase());
    }

    /// As `add`, for a layer whose other columns cannot be known.
    pub fn add_open(&mut self, inputs: Vec<LayerId>, columns: Vec<Column>, body: Body) -> LayerId {
        let layer = self.add(inputs, columns, body);
        self.plan.layers[layer].unlisted.push((String::new(), layer));
        layer
    }

    /// Selects just these columns from `input`. `rest` follows its name: a WHERE, say.
    pub fn select(&mut self, input: LayerId, columns: Vec<Column>, rest: Option<Value>) -> LayerId {
        let mut from = rest.unwrap_or(Value::new("", Type::Unknown));
        from.sql = format!("FROM {}{}", self.table(input), from.sql);
        self.add(vec![input], columns, Body::From(from))
    }

    /// As `select` from the top, for a layer that also hands on the columns that are not listed.
    pub fn derive(&mut self, columns: Vec<Column>, rest: Option<Value>) {
        let input = self.top();
        let layer = self.select(input, columns, rest);
        self.inherit(layer, input, "");
    }

    pub fn inherit(&mut self, layer: LayerId, input: LayerId, prefix: &str) {
        let unlisted = self.plan.layers[input].unlisted.clone();
        let own = &mut self.plan.layers[layer].unlisted;
        own.extend(
            unlisted.into_iter().map(|(inner, origin)| (format!("{prefix}{inner}"), origin)),
        );
        own.sort();
        own.dedup_by(|a, b| a.0 == b.0);
        // A ladder of joins would double the prefixes at each rung.
        own.truncate(256);
    }

    /// Adds columns to the top layer. Each replaces any of the same name.
    pub fn extend(&mut self, added: Vec<Column>) {
        if added.is_empty() {
            return;
        }
        let mut columns = self.columns(self.top());
        for column in added {
            match columns.iter_mut().find(|it| it.name == column.name) {
                Some(old) => *old = column,
                None => columns.push(column),
            }
        }
        self.derive(columns, None);
    }

    /// Keeps the top layer's rows that pass a WHERE or a QUALIFY.
    pub fn keep_rows(&mut self, keyword: &str, condition: Value) {
        let rest = condition.within(&format!(" {keyword} {{0}}"), Type::Boolean);
        self.derive(self.columns(self.top()), Some(rest));
    }
}

/// The place of the column with exactly this name, or else of the only one that differs in case.
pub fn position(columns: &[Column], name: &str) -> Option<usize> {
    let names = columns.iter().map(|column| column.name.as_str());
    let found = find(name, names.clone())?;
    names.clone().position(|name| name == found)
}
