use std::path::PathBuf;

use arrow::datatypes::DataType;
use arrow::error::ArrowError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The call, or a value that it met, breaks a rule of the window language.
    #[error("{0}")]
    Invalid(String),
    /// A result does not fit its type.
    #[error("{0}")]
    Overflow(String),
    /// The job needs more than a stated limit or the memory budget allows.
    #[error("{0}")]
    TooLarge(String),
    /// A function needs all the rows of a frame, or all its results for some rows, in memory at once.
    #[error("one frame of {function} does not fit in memory")]
    FrameTooLarge { function: String },
    #[error("cannot spill to {}: {cause}; TMPDIR chooses the folder", folder.display())]
    Spill { folder: PathBuf, cause: std::io::Error },
    #[error("the query was cancelled")]
    Cancelled,
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// A [`ForeignAggregate`](crate::ForeignAggregate) failed.
    #[error(transparent)]
    Foreign(Box<dyn std::error::Error + Send + Sync>),
}

/// What SQL users call a type, for messages.
pub(crate) fn type_name(data_type: &DataType) -> String {
    let name = match data_type {
        DataType::Dictionary(_, values) => return type_name(values),
        DataType::Date32 | DataType::Date64 => "date",
        DataType::Time32(_) | DataType::Time64(_) => "time",
        DataType::Timestamp(..) => "timestamp",
        DataType::Interval(_) | DataType::Duration(_) => "interval",
        other if other.is_integer() => "integer",
        other if other.is_floating() => "float",
        other if other.is_numeric() => "decimal",
        other if other.is_string() => "text",
        other => return other.to_string().to_lowercase(),
    };
    name.to_owned()
}

/// Returns an [`Error::Invalid`] with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Invalid(format!($($message)*)))
    };
}
pub(crate) use refuse;
