//! What can go wrong with a database.

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// No message holds a URL, since a URL may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A name, an address or a request is wrong.
    #[error("{0}")]
    Usage(String),
    /// The server refused, or could not be reached.
    #[error("{0}")]
    Server(String),
    /// A value that the other side cannot hold exactly.
    #[error("{0}")]
    Unfit(String),
    #[error(transparent)]
    Query(#[from] DataFusionError),
}

impl Error {
    /// The message of an error and of all its causes.
    pub(crate) fn server(error: impl std::error::Error) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            if !message.contains(&cause.to_string()) {
                message += &format!(": {cause}");
            }
        }
        Self::Server(message)
    }

    /// Says which database or column it is about.
    pub(crate) fn about(self, subject: &str) -> Self {
        match self {
            Self::Usage(message) => Self::Usage(format!("{subject}: {message}")),
            Self::Server(message) => Self::Server(format!("{subject}: {message}")),
            Self::Unfit(message) => Self::Unfit(format!("{subject}: {message}")),
            query => query,
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Unfit(error.to_string())
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        match error {
            Error::Query(error) => error,
            other => Self::External(other.into()),
        }
    }
}

macro_rules! misuse {
    ($($message:tt)+) => { return Err($crate::Error::Usage(format!($($message)+)).into()) };
}

macro_rules! unfit {
    ($($message:tt)+) => { return Err($crate::Error::Unfit(format!($($message)+))) };
}

pub(crate) use {misuse, unfit};
