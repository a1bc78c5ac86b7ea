//! Errors as a client sees them: an SQLSTATE and a message.

use std::io;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::tokenizer::Location;
use pgwire::error::{ErrorInfo, PgWireError};
use pgwire::messages::PgWireBackendMessage;
use transom::{ErrorKind, guest};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The SQLSTATEs that the server raises itself.
pub mod code {
    pub const CONNECTION: &str = "08006";
    pub const PROTOCOL: &str = "08P01";
    pub const UNSUPPORTED: &str = "0A000";
    pub const BAD_ENCODING: &str = "22021";
    pub const BAD_SETTING: &str = "22023";
    pub const BAD_TEXT: &str = "22P02";
    pub const BAD_BINARY: &str = "22P03";
    pub const READ_ONLY: &str = "25006";
    pub const NO_TRANSACTION: &str = "25P01";
    pub const FAILED_TRANSACTION: &str = "25P02";
    pub const NO_STATEMENT: &str = "26000";
    pub const UNAUTHORIZED: &str = "28000";
    pub const NO_PORTAL: &str = "34000";
    pub const NO_SAVEPOINT: &str = "3B001";
    pub const SYNTAX: &str = "42601";
    pub const NO_OBJECT: &str = "42704";
    pub const NO_TABLE: &str = "42P01";
    pub const NO_PARAMETER: &str = "42P02";
    pub const DUPLICATE_PORTAL: &str = "42P03";
    pub const DUPLICATE_STATEMENT: &str = "42P05";
    pub const TOO_MANY_CONNECTIONS: &str = "53300";
    pub const LIMIT: &str = "54000";
    pub const CANCELLED: &str = "57014";
    pub const IO: &str = "58030";
}

/// The engine has few kinds of error, so its words choose among PostgreSQL's. The first match wins.
const BY_WORDS: [(&str, &str); 21] = [
    ("syntax error", code::SYNTAX),
    ("no table named", code::NO_TABLE),
    ("no column named", "42703"),
    (guest::READ_ONLY, code::READ_ONLY),
    ("invalid input syntax for type date", "22007"),
    ("invalid input syntax for type time", "22007"),
    ("invalid input syntax for type interval", "22007"),
    ("invalid input syntax", code::BAD_TEXT),
    ("cannot cast string", code::BAD_TEXT),
    ("cannot cast type", "42846"),
    ("by zero", "22012"),
    ("out of range", "22003"),
    ("overflow", "22003"),
    ("is ambiguous", "42702"),
    ("must appear in", "42803"),
    ("invalid function", "42883"),
    ("window function named", "42883"),
    ("does not exist", "42883"),
    ("more than one row", "21000"),
    ("a frame cannot", "42P20"),
    ("not supported", code::UNSUPPORTED),
];

#[derive(Debug)]
pub struct Error {
    pub code: String,
    pub message: String,
    /// In the statement, until [`Self::within`] makes it a `position`.
    place: Option<Location>,
    /// In characters of the client's whole text, from 1.
    position: Option<usize>,
    routine: Option<&'static str>,
}

impl Error {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        let (code, message) = (code.into(), message.into());
        Self { code, message, place: None, position: None, routine: None }
    }

    /// Drivers know this one by its routine, and prepare the statement again.
    pub fn changed_result() -> Self {
        let error = Self::new(code::UNSUPPORTED, "cached plan must not change result type");
        Self { routine: Some("RevalidateCachedQuery"), ..error }
    }

    /// Places the error in `text`, given the byte at which its query starts.
    pub fn within(mut self, text: &str, start: usize) -> Self {
        if let Some(place) = self.place.take() {
            let end = start + guest::offset(&text[start..], place);
            self.position = Some(text[..end].chars().count() + 1);
        }
        self
    }

    pub fn response(self, severity: &str) -> PgWireBackendMessage {
        let mut info = ErrorInfo::new(severity.into(), self.code, without_nul(&self.message));
        info.severity_nonlocalized = Some(severity.into());
        info.position = self.position.map(|position| position.to_string());
        info.routine = self.routine.map(Into::into);
        PgWireBackendMessage::ErrorResponse(info.into())
    }
}

/// A zero byte would end a string of the protocol early.
pub fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

impl From<transom::Error> for Error {
    fn from(error: transom::Error) -> Self {
        let message = error.message().to_lowercase();
        let by_words = |otherwise| {
            let found = BY_WORDS.iter().find(|(words, _)| message.contains(words));
            found.map_or(otherwise, |(_, code)| *code)
        };
        let code = match error.kind() {
            ErrorKind::Query => by_words("42000"),
            ErrorKind::Data => by_words("22000"),
            ErrorKind::Io | ErrorKind::OutputClosed => code::IO,
            ErrorKind::TooLarge if message.contains("memory") => "53200",
            ErrorKind::TooLarge => code::LIMIT,
            ErrorKind::Cancelled => code::CANCELLED,
            _ => "XX000",
        };
        Self { place: guest::place_of(&error), ..Self::new(code, error.message()) }
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        transom::Error::from(error).into()
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        transom::Error::from(error).into()
    }
}

impl From<PgWireError> for Error {
    fn from(error: PgWireError) -> Self {
        let info = ErrorInfo::from(error);
        Self::new(&info.code, info.message)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(code::CONNECTION, error.to_string())
    }
}
