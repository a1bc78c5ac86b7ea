//! Hands a plan's SQL to the engine, and saves the outputs.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use transom::explain::Severity;
use transom::{ErrorKind, Format, OutputFile, Session, Table};

use crate::inputs::named_columns;
use crate::layer::LayerId;
use crate::plan::Output;
use crate::script::Script;
use crate::{Error, Plan, Result};
use transom::sql_text::quote;

/// An output that has been saved.
#[derive(Clone, Debug)]
pub struct Written {
    pub name: String,
    pub path: PathBuf,
    pub rows: u64,
}

impl Plan<'_> {
    /// The rows of one node. Only the nodes that feed it need be able to run.
    pub fn rows(&self, node: &str) -> Result<Table> {
        let nodes = self.runnable(Some(node))?;
        Ok(self.tables(&nodes)?.remove(0))
    }

    /// Each output's name and rows. Nodes that several others read are computed now.
    pub fn run(&self) -> Result<Vec<(String, Table)>> {
        let tables = self.tables(&self.runnable(None)?)?;
        Ok(self.output_names().into_iter().zip(tables).collect())
    }

    /// Runs the transform, and saves each output in `folder` under its name.
    pub fn write(&self, folder: &Path, format: Format) -> Result<Vec<Written>> {
        self.save(&self.run()?, folder, format)
    }

    /// Saves what [`run`](Self::run) gave. No file appears until all are complete.
    pub fn save(
        &self,
        tables: &[(String, Table)],
        folder: &Path,
        format: Format,
    ) -> Result<Vec<Written>> {
        let extension = Format::NAMES.into_iter().find(|name| name.parse().ok() == Some(format));
        fs::create_dir_all(folder).map_err(|cause| {
            Error::Refused(format!("cannot make {}: {cause}", folder.display()))
        })?;
        let (mut files, mut written) = (Vec::new(), Vec::new());
        for ((name, table), (node, output)) in tables.iter().zip(self.outputs()) {
            let path = folder.join(format!("{name}.{}", extension.unwrap_or("csv")));
            if let Some(objection) = self.objection(output, &path) {
                return Err(Error::Refused(format!("node {}: {objection}", self.id(node))));
            }
            let mut file = OutputFile::create(&path).map_err(transom::Error::from)?;
            let rows = table.write_to(&mut file, format);
            let rows = rows.map_err(|cause| self.blame(self.outcomes[node].layer, cause))?;
            files.push(file);
            written.push(Written { name: name.clone(), path, rows });
        }
        files.into_iter().try_for_each(OutputFile::commit).map_err(transom::Error::from)?;
        Ok(written)
    }

    /// What a user should know of a run of the whole, or of one node: how the files were read, and
    /// where the result may not be what was meant.
    pub fn notes(&self, only: Option<&str>) -> Vec<String> {
        let involved = self.involved(only.and_then(|id| self.transform.node(id).ok()));
        let inputs = || self.objects.values().flat_map(|&layer| &self.layers[layer].columns);
        let declared = self.inputs.iter().flat_map(|it| named_columns(it.session.read_options()));
        let unused = declared.filter(|name| !inputs().any(|it| it.name.eq_ignore_ascii_case(name)));
        let mut notes: Vec<_> =
            unused.map(|name| format!("no input has the column {name:?}")).collect();
        for (node, outcome) in self.outcomes.iter().enumerate().filter(|it| involved[it.0]) {
            let mut note = |text: &str| notes.push(format!("node {}: {text}", self.id(node)));
            if let (Some(object), Some(inputs)) = (&outcome.reads, &self.inputs) {
                let read = inputs.session.table(object).and_then(|table| table.notes());
                read.iter().flatten().for_each(|it| note(it));
            }
            let warnings = outcome.findings.iter().filter(|it| it.severity == Severity::Warning);
            warnings.for_each(|warning| note(&warning.message));
            if let Some(Output { mode, .. }) = outcome.writes.as_ref().filter(|it| !it.overwrites())
            {
                note(&format!(
                    "{mode} acts on the target's existing rows; only the incoming rows are written"
                ));
            }
        }
        notes
    }

    /// Outputs to one object are numbered, so that none replaces another.
    fn output_names(&self) -> Vec<String> {
        let mut taken = HashSet::new();
        let free = |(_, output): (_, &Output)| {
            let numbered = (2..).map(|number| format!("{}.{number}", output.name));
            let mut names = [output.name.clone()].into_iter().chain(numbered);
            names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
        };
        self.outputs().map(free).collect()
    }

    fn objection(&self, output: &Output, path: &Path) -> Option<String> {
        if output.name.contains(['/', '\\', ':', '\0']) || output.name.is_empty() {
            return Some(format!("{:?} cannot be the name of a file", output.name));
        }
        let input = self.inputs.as_ref()?.path(&output.name).ok()??;
        let is_input = fs::canonicalize(input).ok()? == fs::canonicalize(path).ok()?;
        (is_input && !output.overwrites()).then(|| {
            let (path, mode) = (path.display(), &output.mode);
            format!("{path} would lose the rows that {mode} keeps; choose another output folder")
        })
    }

    fn tables(&self, nodes: &[usize]) -> Result<Vec<Table>> {
        let ends: Vec<_> = nodes.iter().map(|&node| self.outcomes[node].layer).collect();
        let script = Script::new(self, &ends);
        let session = self.hold_tables(&script, &ends)?;
        let table =
            |&end| session.sql(&script.query(end)).map_err(|it| self.locate(&script, end, it));
        let tables = ends.iter().map(table).collect();
        script.tables().try_for_each(|layer| self.release(session, layer))?;
        tables
    }

    /// Computes the script's tables, and keeps those that the queries for `ends` read.
    pub(crate) fn hold_tables(&self, script: &Script, ends: &[LayerId]) -> Result<&Session> {
        let inputs = self.inputs.as_ref();
        let session = &inputs.ok_or(Error::Refused("running needs inputs".into()))?.session;
        let mut last_reader = HashMap::new();
        for layer in script.tables() {
            last_reader.extend(script.parts(layer).1.into_iter().map(|table| (table, layer)));
        }
        for &end in ends {
            script.parts(end).1.iter().chain([&end]).for_each(|it| _ = last_reader.remove(it));
        }
        for layer in script.tables() {
            let rows = session.sql(&script.definition(layer)).and_then(|it| it.materialize());
            let rows = rows.map_err(|cause| self.locate(script, layer, cause))?;
            session.register(&self.layers[layer].name, rows)?;
            let mut done =
                script.parts(layer).1.into_iter().filter(|it| last_reader.get(it) == Some(&layer));
            done.try_for_each(|table| self.release(session, table))?;
        }
        Ok(session)
    }

    pub(crate) fn release(&self, session: &Session, layer: LayerId) -> Result<()> {
        session.sql(&format!("DROP TABLE IF EXISTS {}", quote(&self.layers[layer].name)))?;
        Ok(())
    }

    /// Finds the first layer of a failed statement that cannot even be planned.
    fn locate(&self, script: &Script, end: LayerId, cause: transom::Error) -> Error {
        let parts = script.parts(end).0;
        let fault =
            parts.iter().filter(|_| cause.kind() != ErrorKind::Cancelled).find_map(|&layer| {
                Some((layer, self.inputs.as_ref()?.session.sql(&script.definition(layer)).err()?))
            });
        match fault {
            Some((layer, cause)) => self.blame(layer, cause),
            None => self.blame(end, cause),
        }
    }

    fn blame(&self, layer: LayerId, cause: transom::Error) -> Error {
        match cause.kind() {
            ErrorKind::Cancelled => cause.into(),
            _ => Error::Node { node: self.id(self.layers[layer].node).to_owned(), cause },
        }
    }

    pub(crate) fn id(&self, node: usize) -> &str {
        &self.transform.nodes[node].id
    }
}

impl Output {
    fn overwrites(&self) -> bool {
        self.mode.eq_ignore_ascii_case("overwrite")
    }
}
