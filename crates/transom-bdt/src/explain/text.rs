//! An explanation as plain text.

use std::fmt::{self, Display, Formatter};

use transom::explain::list;

use super::{Explanation, NodeStory};
use crate::actions::some;

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.has_overview {
            let version =
                self.version.as_ref().map(|it| format!(", version {it}")).unwrap_or_default();
            writeln!(f, "{}{version}\n{}", self.title(), self.summary)?;
            if self.definitions.len() > 1 {
                let numbered = self
                    .definitions
                    .iter()
                    .enumerate()
                    .map(|(index, it)| format!("{index} ({it})"));
                writeln!(f, "The file holds the definitions {}.", list(numbered))?;
            }
            for output in &self.outputs {
                writeln!(
                    f,
                    "\nOutput {} ({}), from {}",
                    output.name,
                    output.write_mode,
                    list(&output.sources)
                )?;
                if !output.fields.is_empty() {
                    writeln!(f, "  Fields: {}", some(&output.fields))?;
                }
            }
        }
        for (index, node) in self.nodes.iter().enumerate() {
            write!(f, "{}{node}", if self.has_overview || index > 0 { "\n" } else { "" })?;
        }
        Ok(())
    }
}

impl Explanation {
    pub(super) fn title(&self) -> &str {
        self.name.as_deref().unwrap_or("Transform")
    }
}

impl Display for NodeStory {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let from = if self.sources.is_empty() {
            String::new()
        } else {
            format!(", from {}", list(&self.sources))
        };
        writeln!(f, "{}: {}{from}", self.title(), self.action)?;
        let changes = self.changes().map(|(label, names)| format!("{label}: {names}"));
        let windows = self.windows.iter().map(ToString::to_string);
        let findings = self.findings.iter().map(|finding| {
            let fix = finding.fix.as_ref().map(|fix| format!("\n  fix: {fix}")).unwrap_or_default();
            format!("{}: {}{fix}", finding.severity, finding.message)
        });
        let parts = self
            .effect
            .iter()
            .chain(&self.rows)
            .cloned()
            .chain(changes)
            .chain(windows)
            .chain(findings);
        for part in parts {
            part.lines().try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        Ok(())
    }
}
