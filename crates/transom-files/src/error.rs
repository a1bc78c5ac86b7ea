//! What can go wrong with a file.

use std::fmt::{self, Display};
use std::io;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::parquet::errors::ParquetError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is whole: it names the file and, where there is one, the option that helps.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option, a file's content or a result breaks a rule or passes a limit.
    #[error("{0}")]
    Invalid(String),
    /// A row does not fit the table, and the options do not ask to drop such rows.
    #[error("{0}; correct it, or drop such rows with --bad-rows drop")]
    BadRow(Box<Reject>),
    #[error("cannot read {file}: {cause}")]
    Read { file: String, cause: io::Error },
    #[error("cannot write {file}: {cause}")]
    Write { file: String, cause: io::Error },
    #[error("the query was cancelled")]
    Cancelled,
    /// The stream of batches that was being written failed.
    #[error(transparent)]
    Query(#[from] DataFusionError),
}

impl Error {
    /// Whether whatever was reading the output has stopped, as `head` does.
    pub fn is_broken_pipe(&self) -> bool {
        matches!(self, Self::Write { cause, .. } if cause.kind() == io::ErrorKind::BrokenPipe)
    }

    pub(crate) fn reading(file: &str, cause: impl Cause) -> Self {
        Self::Read { file: file.to_owned(), cause: cause.into_io() }
    }

    pub(crate) fn writing(cause: impl Cause) -> Self {
        Self::Write { file: "the output".to_owned(), cause: cause.into_io() }
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        match error {
            Error::Query(error) => error,
            error => Self::External(Box::new(error)),
        }
    }
}

/// A library's error, from which the operating system's is recovered if there is one inside.
pub(crate) trait Cause {
    fn into_io(self) -> io::Error;
}

impl Cause for io::Error {
    fn into_io(self) -> io::Error {
        self
    }
}

impl Cause for ArrowError {
    fn into_io(self) -> io::Error {
        match self {
            Self::IoError(_, cause) => cause,
            other => io::Error::other(other),
        }
    }
}

impl Cause for ParquetError {
    fn into_io(self) -> io::Error {
        match self {
            Self::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
            other => io::Error::other(other),
        }
    }
}

/// A row that does not fit its table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reject {
    pub file: String,
    /// Where the row starts, counted from 1. In a workbook, the row's number.
    pub line: u64,
    /// The column at fault; for a row that is too long, none.
    pub column: Option<String>,
    /// The value at fault; for a row that is too short, none.
    pub value: Option<String>,
    /// Such as `"3.5" is not an integer`.
    pub reason: String,
    /// The whole row, as the file has it.
    pub text: String,
}

impl Reject {
    /// The reason for a row that lacks a required value.
    pub const MISSING: &str = "the value is missing";
}

impl Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file, self.line)?;
        if let Some(column) = &self.column {
            write!(f, ", column {}", quoted(column))?;
        }
        write!(f, ": {}", self.reason)
    }
}

/// Text from a file, made short and harmless enough for a message on a terminal.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}

/// "; did you mean ..?" if one of `names` is close to `wanted`, and otherwise nothing.
pub(crate) fn suggestion(wanted: &str, names: impl IntoIterator<Item: AsRef<str>>) -> String {
    let wanted = wanted.to_lowercase();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&wanted, &name.to_lowercase());
    names
        .into_iter()
        .map(|name| (likeness(name.as_ref()), name))
        .filter(|(likeness, _)| *likeness > 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(String::new, |(_, name)| format!("; did you mean {}?", quoted(name.as_ref())))
}

/// Returns an [`Error::Invalid`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Invalid(format!($($message)*)))
    };
}
pub(crate) use refuse;
