//! The crate's errors.

use transom::explain::{Finding, Severity};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed. It displays as a whole message.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is no transform, or its graph is broken. `check` is the lint's name for it.
    #[error("{message}")]
    Definition { check: &'static str, message: String },
    /// A node, a field or a definition was asked for that is not there.
    #[error("{0}")]
    NotFound(String),
    /// The transform cannot run as it stands. Each line names a node.
    #[error("{0}")]
    Refused(String),
    #[error("node {node}: {}", cause.message())]
    Node { node: String, cause: transom::Error },
    #[error(transparent)]
    Engine(#[from] transom::Error),
}

impl Error {
    pub(crate) fn definition(message: impl Into<String>) -> Self {
        Self::Definition { check: "definition", message: message.into() }
    }
}

/// What stops one node. The other nodes are still explained and checked.
pub(crate) type Checked<T = ()> = Result<T, Finding>;

pub(crate) fn fault(check: &'static str, message: impl Into<String>) -> Finding {
    Finding { check, severity: Severity::Error, message: message.into(), fix: None }
}

/// A parameter that is missing or has no meaning.
pub(crate) fn invalid(message: impl Into<String>) -> Finding {
    fault("bad-parameter", message)
}

/// Something that Salesforce can do and Transom cannot.
pub(crate) const UNSUPPORTED: &str = "cannot-run";
