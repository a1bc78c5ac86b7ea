//! Gathers what is wrong with a transform, with evidence from its inputs if they are at hand.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use transom::explain::{Evidence, Finding, Request, Severity, Window, count};

use crate::error::{UNSUPPORTED, fault};
use crate::plan::WindowUse;
use crate::script::Script;
use crate::{Error, Plan, Result};

#[derive(Clone, Debug, Serialize)]
pub struct NodeFinding {
    /// Absent if the file as a whole is at fault.
    pub node: Option<String>,
    #[serde(flatten)]
    pub finding: Finding,
}

/// The findings of a lint, in the order of their nodes.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub findings: Vec<NodeFinding>,
}

impl Report {
    /// The report on a file that could not be read, if that was the file's fault.
    pub fn of_error(error: Error) -> Result<Self> {
        let Error::Definition { check, message } = error else { return Err(error) };
        Ok(Self { findings: vec![NodeFinding { node: None, finding: fault(check, message) }] })
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|it| it.finding.severity == severity).count()
    }
}

impl Plan<'_> {
    /// Every check. With inputs, the engine also checks each node's types, and counts tied rows.
    pub fn lint(&self) -> Result<Report> {
        let findings = self.findings(&self.checked_windows()?)?.into_iter().enumerate();
        let named = findings.flat_map(|(node, findings)| {
            findings
                .into_iter()
                .map(move |finding| NodeFinding { node: Some(self.id(node).into()), finding })
        });
        Ok(Report { findings: named.collect() })
    }

    /// Each node's findings.
    pub(crate) fn findings(&self, windows: &[Window]) -> Result<Vec<Vec<Finding>>> {
        let mut findings: Vec<_> = self.outcomes.iter().map(|it| it.findings.clone()).collect();
        // Salesforce can run these, so they must not fail a build.
        for finding in findings.iter_mut().flatten().filter(|it| it.check == UNSUPPORTED) {
            finding.severity = Severity::Warning;
        }
        for (used, window) in self.windows.iter().zip(windows) {
            findings[used.node].extend(window.findings().into_iter().map(|finding| Finding {
                message: format!("{}: {}", window.name, finding.message),
                ..finding
            }));
        }
        let feeds_output = self.transform.upstream(self.outputs().map(|(node, _)| node));
        for (findings, _) in findings.iter_mut().zip(feeds_output).filter(|(_, feeds)| !feeds) {
            findings.push(Finding {
                check: "unused-node",
                severity: Severity::Warning,
                message: "it feeds no output".into(),
                fix: Some("connect it to an output, or remove it".into()),
            });
        }
        if self.inputs.is_some() && self.runnable(None).is_ok() {
            match self.run() {
                Err(Error::Node { node, cause }) => {
                    findings[self.transform.node(&node)?].push(fault("engine", cause.message()));
                }
                other => _ = other?,
            }
        }
        Ok(findings)
    }

    /// The plan's windows, with evidence wherever their input can be computed.
    pub(crate) fn checked_windows(&self) -> Result<Vec<Window>> {
        let mut windows: Vec<_> = self.windows.iter().map(|used| used.window.clone()).collect();
        let mut counted = HashMap::new();
        for (used, window) in self.windows.iter().zip(&mut windows) {
            if self.inputs.is_none()
                || !window.needs_evidence()
                || self.runnable(Some(self.id(used.node))).is_err()
            {
                continue;
            }
            let key = (used.input, window.call.partition_by.clone(), window.call.order_by.clone());
            window.evidence = match counted.get(&key) {
                Some(&evidence) => evidence,
                None => *counted.entry(key).or_insert(self.evidence(used)?),
            };
        }
        Ok(windows)
    }

    /// None if the input fails, which is a finding of its own.
    fn evidence(&self, used: &WindowUse) -> Result<Option<Evidence>> {
        let script = Script::of_columns(self, vec![(used.input, used.call.reads.clone())]);
        let session = match self.hold_tables(&script, &[used.input]) {
            Err(Error::Node { .. }) => return Ok(None),
            session => session?,
        };
        let evidence = session.sql(&script.query(used.input)).and_then(|input| {
            session.register(PROBE, input)?;
            session
                .explain(&format!("SELECT {} FROM \"{PROBE}\"", used.call.sql), &Request::default())
        });
        script.tables().try_for_each(|layer| self.release(session, layer))?;
        match evidence {
            Err(error) if error.kind() == transom::ErrorKind::Cancelled => Err(error.into()),
            other => Ok(other.ok().and_then(|it| it.windows.last()?.evidence)),
        }
    }
}

/// The table that holds a window's input while its rows are counted.
const PROBE: &str = "window input";

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for NodeFinding { node, finding } in &self.findings {
            let node = node.as_ref().map(|id| format!("node {id}: ")).unwrap_or_default();
            writeln!(f, "{}: {node}{} [{}]", finding.severity, finding.message, finding.check)?;
            finding.fix.iter().try_for_each(|fix| writeln!(f, "  fix: {fix}"))?;
        }
        let [errors, warnings, notes] = [Severity::Error, Severity::Warning, Severity::Note]
            .map(|severity| count(self.count(severity), &severity.to_string()));
        writeln!(f, "{errors}, {warnings}, {notes}")
    }
}
