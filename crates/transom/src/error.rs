//! The one error type, and how other libraries' errors become a message that a user can act on.

use std::any::Any;
use std::error::Error as StdError;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::{fmt, io, iter};

use arrow::error::ArrowError;
use datafusion::common::{DataFusionError, SchemaError};
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Location, Span};

use regex::{Captures, Regex};

use crate::script::Cursor;
use crate::spelling::no_such;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed. It displays as a whole message, with the place in the SQL if it has one.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    place: Option<Box<Place>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The SQL, an option or a parameter is wrong, or asks for what Transom does not do.
    Query,
    /// A value or a file's content breaks a rule.
    Data,
    /// A file or a database could not be read or written.
    Io,
    /// Whatever was reading the output has stopped, as `head` does.
    OutputClosed,
    /// The job needs more than the memory limit, or passes another limit.
    TooLarge,
    Cancelled,
    /// A bug in Transom or one of its libraries.
    Internal,
}

#[derive(Clone, Debug)]
enum Place {
    /// Within one statement, whose text is not at hand.
    Span(Span),
    /// The line and column, above an excerpt with the place marked.
    Shown(String),
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The message without its place.
    pub fn message(&self) -> &str {
        &self.message
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: without_passwords(&message.into()), place: None }
    }

    pub(crate) fn query(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Query, message)
    }

    pub(crate) fn data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    pub(crate) fn from_panic(panic: &(dyn Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Self::bug(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given"))
    }

    fn bug(reason: &str) -> Self {
        Self::new(ErrorKind::Internal, format!("a bug stopped the query: {reason}"))
    }

    /// Runs `work`, and turns a panic into an error.
    pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Self::from_panic(&*panic)))
    }

    /// Gives the error a place, unless it has one. The parser counts lines from 1.
    pub(crate) fn at(mut self, span: Span) -> Self {
        if self.place.is_none() && span.start.line > 0 {
            self.place = Some(Box::new(Place::Span(span)));
        }
        self
    }

    /// Where in its statement the error lies, unless that has been shown already.
    pub(crate) fn start(&self) -> Option<Location> {
        match self.place.as_deref()? {
            Place::Span(span) => Some(span.start),
            Place::Shown(_) => None,
        }
    }

    /// Shows the error's place, given the script and where its statement stands in it.
    pub(crate) fn shown_in(mut self, script: &str, statement: Range<usize>) -> Self {
        if let Some(&Place::Span(span)) = self.place.as_deref() {
            let mut cursor = Cursor::new(script[statement.clone()].trim_end());
            let [start, end] = [span.start, span.end].map(|at| statement.start + cursor.seek(at));
            self.place =
                Some(Box::new(Place::Shown(excerpt(&without_passwords(script), start..end))));
        }
        self
    }
}

/// Puts a star for each byte of the password of any URL, which may have been taken for a path.
pub fn without_passwords(text: &str) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(://[^:/\s]*:)(\S*)@|([?&]password=)([^&\s'"]*)"#).expect("it is valid")
    });
    let hide = |found: &Captures| {
        let (all, [start, password]) = found.extract();
        format!("{start}{}{}", "*".repeat(password.len()), &all[start.len() + password.len()..])
    };
    if text.contains("://") { LOGIN.replace_all(text, hide).into() } else { text.into() }
}

/// The line of `script` that holds `place`, cut to fit a screen, with the place underlined.
fn excerpt(script: &str, place: Range<usize>) -> String {
    const MARGIN: usize = 45;
    let plain = |c: char| if c.is_control() { ' ' } else { c };
    let (before, after) = script.split_at(place.start);
    let line = before.matches('\n').count() + 1;
    let before = before.rsplit('\n').next().unwrap_or_default();
    let column = before.chars().count();
    let before: String = before.chars().skip(column.saturating_sub(MARGIN)).map(plain).collect();
    let after = after.lines().next().unwrap_or_default();
    let after: String = after.chars().take(MARGIN).map(plain).collect();
    let indent = " ".repeat(before.chars().count());
    let marks = "^".repeat(script[place].chars().count().min(after.chars().count()).max(1));
    format!("at line {line}, column {}:\n  {before}{after}\n  {indent}{marks}", column + 1)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.place.as_deref() {
            Some(Place::Shown(place)) => write!(f, "{}\n{place}", self.message),
            _ => f.write_str(&self.message),
        }
    }
}

impl StdError for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let closed = error.kind() == io::ErrorKind::BrokenPipe;
        Self::new(if closed { ErrorKind::OutputClosed } else { ErrorKind::Io }, error.to_string())
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<transom_core::Error> for Error {
    fn from(error: transom_core::Error) -> Self {
        from_core(&error)
    }
}

impl From<transom_files::Error> for Error {
    fn from(error: transom_files::Error) -> Self {
        from_files(&error)
    }
}

impl From<transom_remote::Error> for Error {
    fn from(error: transom_remote::Error) -> Self {
        from_remote(&error)
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        from_datafusion(&error)
    }
}

fn from_core(error: &transom_core::Error) -> Error {
    let kind = match error {
        transom_core::Error::Invalid(_) => ErrorKind::Query,
        transom_core::Error::TooLarge(_) => ErrorKind::TooLarge,
        transom_core::Error::Cancelled => ErrorKind::Cancelled,
        _ => ErrorKind::Data,
    };
    Error::new(kind, error.to_string())
}

fn from_files(error: &transom_files::Error) -> Error {
    use transom_files::Error::{Cancelled, Query, Read, Write};
    let kind = match error {
        Query(error) => return from_datafusion(error),
        _ if error.is_broken_pipe() => ErrorKind::OutputClosed,
        Read { .. } | Write { .. } => ErrorKind::Io,
        Cancelled => ErrorKind::Cancelled,
        _ => ErrorKind::Data,
    };
    Error::new(kind, error.to_string())
}

fn from_remote(error: &transom_remote::Error) -> Error {
    let kind = match error {
        transom_remote::Error::Query(error) => return from_datafusion(error),
        transom_remote::Error::Usage(_) => ErrorKind::Query,
        transom_remote::Error::Server(_) => ErrorKind::Io,
        transom_remote::Error::Unfit(_) => ErrorKind::Data,
    };
    Error::new(kind, error.to_string())
}

fn from_datafusion(error: &DataFusionError) -> Error {
    let error = error.iter().next().unwrap_or(error);
    let mut causes = iter::successors(Some(error as &dyn StdError), |&cause| cause.source());
    let ours = causes.find_map(|cause| {
        let ours =
            cause.downcast_ref().map(from_core).or_else(|| cause.downcast_ref().map(from_files));
        ours.or_else(|| cause.downcast_ref().map(from_remote))
    });
    let converted = ours.unwrap_or_else(|| from_root(error.find_root()));
    match error.diagnostic().and_then(|diagnostic| diagnostic.span) {
        Some(span) => {
            let [start, end] = [span.start, span.end].map(|at| Location::new(at.line, at.column));
            converted.at(Span::new(start, end))
        }
        None => converted,
    }
}

fn from_root(error: &DataFusionError) -> Error {
    use DataFusionError as E;
    match error {
        E::SQL(error, _) => from_parser(error),
        E::SchemaError(error, _) => Error::query(about_columns(error)),
        E::Plan(message) => Error::query(about_plan(message)),
        E::NotImplemented(message) => {
            // Many end in a dump of the syntax tree.
            let message = message.split_once(" { ").map_or(&**message, |(start, _)| start);
            Error::query(format!("not supported: {message}"))
        }
        E::ResourcesExhausted(message) => {
            Error::new(ErrorKind::TooLarge, format!("the memory limit is too low: {message}"))
        }
        E::IoError(_) => Error::new(ErrorKind::Io, error.message()),
        E::Internal(reason) => Error::bug(reason),
        E::ExecutionJoin(reason) => Error::bug(&reason.to_string()),
        _ => Error::data(error.message()),
    }
}

fn about_plan(message: &str) -> String {
    let ungrouped = message
        .split_once("While expanding wildcard, ")
        .and_then(|(_, rest)| rest.split_once(" must appear in the GROUP BY clause"));
    match ungrouped {
        Some((column, _)) => format!("{column} must appear in GROUP BY or inside an aggregate"),
        None => message.replace(".\nDid you mean", "; did you mean"),
    }
}

/// The parser gives the place only as the end of its message.
fn from_parser(error: &ParserError) -> Error {
    let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
        return Error::new(ErrorKind::TooLarge, "the SQL is nested too deeply");
    };
    let located = text.rsplit_once(" at Line: ").and_then(|(text, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((text, Location::new(line.parse().ok()?, column.parse().ok()?)))
    });
    let at_end = Location::new(if text.ends_with("EOF") { u64::MAX } else { 0 }, 0);
    let (text, at) = located.unwrap_or((text, at_end));
    let text = text.replace("Expected:", "expected").replace("found: EOF", "found the end");
    Error::query(format!("syntax error: {}", text.replace("found:", "found"))).at(Span::new(at, at))
}

fn about_columns(error: &SchemaError) -> String {
    match error {
        SchemaError::FieldNotFound { field, valid_fields } => {
            let in_table = |column: &&datafusion::common::Column| {
                field.relation.is_none() || column.relation == field.relation
            };
            let names: Vec<_> = valid_fields.iter().filter(in_table).map(|c| &*c.name).collect();
            match &field.relation {
                Some(table) if names.is_empty() => {
                    let tables = valid_fields.iter().filter_map(|column| column.relation.as_ref());
                    no_such("table", table.table(), tables.map(|table| table.table()))
                }
                _ => no_such("column", &field.name, names),
            }
        }
        SchemaError::AmbiguousReference { field } => {
            format!("column {:?} is ambiguous; say which table it is from", field.name)
        }
        SchemaError::DuplicateQualifiedField { name, .. }
        | SchemaError::DuplicateUnqualifiedField { name } => {
            format!("two columns are named {name:?}; give one, or its table, another name")
        }
    }
}
