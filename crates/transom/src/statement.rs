//! Carries out a statement. Tables that SQL creates live in memory, for as long as the session.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::Schema;
use datafusion::common::TableReference;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{DdlStatement, DropTable, DropView, LogicalPlan, WriteOp};
use datafusion::sql::parser::Statement as Parsed;
use datafusion::sql::sqlparser::ast::Statement;
use transom_remote::Hints;

use crate::catalog::{Entry, Opened};
use crate::session::{Planned, parse_with_context};
use crate::{Error, Result, Session, Table, script};

pub(crate) fn execute(session: &Session, text: &str) -> Result<Table> {
    if let Some((name, hints)) = Hints::alteration(&script::tokens_if_mentions(text, "alter"))? {
        let (name, entry) = session.catalog().named(&name)?;
        let planned = Table::stored(session, entry).plan()?.hinted(&hints, session)?;
        session.register(&name, Table::planned(session, planned)?)?;
        return no_rows(session);
    }
    let (mut parsed, hints) = parse_with_context(text)?;
    if matches!(&parsed, Parsed::Statement(s) if matches!(**s, Statement::ShowTables { .. })) {
        let names =
            StringArray::from_iter_values(session.table_names()?.iter().map(|it| it.join(".")));
        return session.read(RecordBatch::try_from_iter([("name", Arc::new(names) as _)])?);
    }
    check_supported(&parsed)?;
    if let Parsed::Statement(statement) = &mut parsed
        && let Statement::CreateTable(table) = &mut **statement
    {
        // DataFusion refuses the word, though here it is true of every table.
        table.temporary = false;
    }
    let planned = session.plan(parsed, &hints)?;
    let query = |plan: &LogicalPlan| {
        Table::planned(session, Planned { plan: plan.clone(), ..planned.clone() })
    };
    if let Some(name) = target(&planned.plan).filter(|name| name.schema().is_some()) {
        return Err(Error::query(format!(
            "tables are in no schema; write {} alone, or keep a result in a database with -o or store()",
            name.table()
        )));
    }
    match &planned.plan {
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(create)) => {
            if !create.constraints.is_empty() || !create.column_defaults.is_empty() {
                return Err(Error::query("a table cannot have PRIMARY KEY, UNIQUE or DEFAULT"));
            }
            let name = create.name.table();
            if !(create.if_not_exists && session.catalog().named(name).is_ok()) {
                let name = claim(session, name, create.or_replace)?;
                session.register(&name, query(&create.input)?.materialize()?)?;
            }
        }
        LogicalPlan::Ddl(DdlStatement::CreateView(create)) => {
            let name = claim(session, create.name.table(), create.or_replace)?;
            session.register(&name, query(&create.input)?)?;
        }
        LogicalPlan::Ddl(
            DdlStatement::DropTable(DropTable { name, if_exists, .. })
            | DdlStatement::DropView(DropView { name, if_exists, .. }),
        ) => match session.catalog().named(name.table()) {
            Ok((name, _held_past_the_lock)) => drop(session.catalog().tables().remove(&name)),
            Err(_) if *if_exists => {}
            Err(unknown) => return Err(unknown),
        },
        LogicalPlan::Dml(insert) if insert.op == WriteOp::Insert(InsertOp::Append) => {
            append(session, insert.table_name.table(), query(&insert.input)?.collect()?)?;
        }
        LogicalPlan::Ddl(_) | LogicalPlan::Dml(_) => return Err(unsupported()),
        _ => return Table::planned(session, planned),
    }
    no_rows(session)
}

fn no_rows(session: &Session) -> Result<Table> {
    session.read((Arc::new(Schema::empty()), Vec::new()))
}

/// The table that a statement creates or drops.
fn target(plan: &LogicalPlan) -> Option<&TableReference> {
    match plan {
        LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(create)) => Some(&create.name),
        LogicalPlan::Ddl(DdlStatement::CreateView(create)) => Some(&create.name),
        LogicalPlan::Ddl(DdlStatement::DropTable(drop)) => Some(&drop.name),
        LogicalPlan::Ddl(DdlStatement::DropView(drop)) => Some(&drop.name),
        _ => None,
    }
}

fn check_supported(parsed: &Parsed) -> Result<()> {
    use Statement::*;
    match parsed {
        Parsed::Explain(explain) => check_supported(&explain.statement),
        Parsed::Statement(statement) => match **statement {
            Query(_) | ExplainTable { .. } | Explain { .. } => Ok(()),
            CreateTable(_) | CreateView(_) | Insert(_) | Drop { .. } => Ok(()),
            _ => Err(unsupported()),
        },
        _ => Err(unsupported()),
    }
}

fn unsupported() -> Error {
    Error::query(
        "this statement is not supported; use a query, EXPLAIN, DESCRIBE, SHOW TABLES, \
         CREATE TABLE, CREATE VIEW, INSERT INTO, DROP TABLE or DROP VIEW",
    )
}

/// The name under which to create a table: that of the one it replaces, if any.
fn claim(session: &Session, name: &str, replace: bool) -> Result<String> {
    match session.catalog().named(name) {
        Ok((taken, _)) if replace => Ok(taken),
        Ok((taken, _)) => {
            Err(Error::query(format!("table {taken:?} already exists; use CREATE OR REPLACE")))
        }
        Err(_) => Ok(name.to_owned()),
    }
}

/// Holds the lock throughout, so that of two threads that insert at once neither loses rows.
fn append(session: &Session, name: &str, rows: Vec<RecordBatch>) -> Result<()> {
    match session.catalog().tables().get_mut(name) {
        Some(Entry::Opened(Opened::Frame(frame))) => {
            *frame = Arc::new(frame.extended(rows)?);
            Ok(())
        }
        _ => Err(Error::query(format!(
            "cannot insert into {name:?}, which is a file, a view or a database's"
        ))),
    }
}
