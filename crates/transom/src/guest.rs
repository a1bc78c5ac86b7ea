//! Queries from someone who may read a session's named tables and nothing else.
//!
//! A plan can scan only the tables that were opened for it by name, and here a name is never a
//! path. So no spelling of one reaches a file, or learns whether it exists.

use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;

use arrow::datatypes::DataType;
use datafusion::execution::context::SQLOptions;
use datafusion::sql::parser::Statement as Parsed;
use datafusion::sql::sqlparser::ast::{Ident, ObjectName, Statement, visit_statements};
use datafusion::sql::sqlparser::tokenizer::Location;
use transom_remote::Hints;

use crate::catalog::Entry;
use crate::names::Names;
use crate::script::{self, Cursor};
use crate::session::{self, Planned};
use crate::{Error, ErrorKind, Result, Session, Table};

/// The message for a statement that would write.
pub const READ_ONLY: &str = "only queries are allowed: the tables are read-only";

/// Given the parts of a name in a query, a name that is that table's alone, and the table.
pub type Tables<'a> = &'a dyn Fn(&[String]) -> Result<(String, Table)>;

/// A statement, and what its CONTEXT clause says.
#[derive(Clone)]
pub struct Query {
    pub statement: Parsed,
    hints: Hints,
}

/// The table of that name, with its own spelling of the name.
pub fn find(session: &Session, parts: &[String]) -> Result<(String, Table)> {
    let (name, entry) = match parts {
        // Only a name of one part can be taken for a path.
        [name] => session.catalog().named(name)?,
        _ => {
            let name = ObjectName::from(Vec::from_iter(parts.iter().map(Ident::new)));
            session.find(&name).map_err(without_advice_on_files)?
        }
    };
    Ok((name, Table::stored(session, entry)))
}

fn without_advice_on_files(error: Error) -> Error {
    match error.message().split_once("; to read a file") {
        Some((message, _)) => Error::query(message),
        None => error,
    }
}

/// Opens a table now. The error is not for a guest: it may suggest other files.
pub fn open(table: &Table) -> Result<Table> {
    Ok(Table::stored(table.session(), Entry::Opened(table.opened()?)))
}

/// Where each statement stands in `text`, in bytes.
pub fn statements(text: &str) -> Vec<Range<usize>> {
    script::statements(text)
}

pub fn parse(text: &str) -> Result<Query> {
    let (statement, hints) = Error::contain(|| session::parse_with_context(text))?;
    Ok(Query { statement, hints })
}

/// Checks and plans a query, EXPLAIN or DESCRIBE.
pub fn plan(session: &Session, query: Query, tables: Tables) -> Result<Table> {
    Error::contain(|| Table::planned(session, read_only(session, query, tables)?))
}

/// The types that a query's placeholders, such as `$1`, are compared with.
pub fn placeholder_types(
    session: &Session,
    query: Query,
    tables: Tables,
) -> Result<Vec<(String, DataType)>> {
    let plan = Error::contain(|| read_only(session, query, tables))?.plan;
    let types = plan.get_parameter_types()?.into_iter();
    Ok(types.filter_map(|(name, data_type)| Some((name, data_type?))).collect())
}

fn read_only(session: &Session, query: Query, tables: Tables) -> Result<Planned> {
    let Query { mut statement, hints } = query;
    if !is_query(&statement) {
        return Err(Error::query(READ_ONLY));
    }
    let open = |name: &ObjectName| {
        let parts = name.0.iter().map(|part| Some(part.as_ident()?.value.clone()));
        let parts = parts.collect::<Option<Vec<_>>>();
        let (name, table) =
            tables(&parts.ok_or_else(|| Error::query(format!("no table named {name}")))?)?;
        Ok((name, table.opened()?))
    };
    let names = Names::resolve(&mut statement, &open)?;
    let planned = session.plan_resolved(statement, &names)?.hinted(&hints, session)?;
    // SELECT INTO looks like a query.
    let options =
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    options.verify_plan(&planned.plan).map_err(|_| Error::query(READ_ONLY))?;
    Ok(planned)
}

fn is_query(statement: &Parsed) -> bool {
    match statement {
        Parsed::Explain(explain) => is_query(&explain.statement),
        // One statement can hold another, as in `WITH gone AS (DELETE ..)`.
        Parsed::Statement(statement) => visit_statements(statement, |part| match part {
            Statement::Query(_) | Statement::Explain { .. } | Statement::ExplainTable { .. } => {
                Continue(())
            }
            _ => Break(()),
        })
        .is_continue(),
        _ => false,
    }
}

/// An error for [`Tables`] to return.
pub fn error(kind: ErrorKind, message: String) -> Error {
    Error::new(kind, message)
}

/// The place in its statement that an error of [`parse`] or [`plan`] is about.
pub fn place_of(error: &Error) -> Option<Location> {
    error.start()
}

/// The byte of `text` at a line and column.
pub fn offset(text: &str, place: Location) -> usize {
    Cursor::new(text).seek(place)
}
