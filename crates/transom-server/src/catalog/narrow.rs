//! Finds the tables whose columns a catalog query can return, so that no others are opened.
//!
//! A filter pushed into the scan would not do: drivers name the table through a join,
//! `a.attrelid = c.oid AND c.relname LIKE 't'`. Whatever is not understood narrows nothing.

use std::ops::ControlFlow::{self, Continue};

use arrow::array::StringArray;
use arrow::compute::kernels::comparison::like;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, JoinConstraint, JoinOperator, ObjectName, Select, Statement, TableFactor,
    TableWithJoins, Visit, Visitor,
};

use super::listing::Relation;
use super::system::System;
use crate::syntax::{self, constant};

#[derive(Clone, Copy)]
enum Key {
    Oid,
    Schema,
    Name,
}

/// What a table's keys must equal or, where the flag is set, be LIKE.
#[derive(Default)]
pub struct Wanted(Vec<(Key, String, bool)>);

impl Wanted {
    pub fn by(statement: &Statement) -> Self {
        let mut search = Search::default();
        let _ = statement.visit(&mut search);
        if search.readers == 1 { search.wanted } else { Self::default() }
    }

    pub fn includes(&self, table: &Relation) -> bool {
        self.0.iter().all(|(key, wanted, is_pattern)| match key {
            Key::Oid => {
                *is_pattern || wanted.parse().ok().is_none_or(|oid: usize| oid == table.oid)
            }
            Key::Schema => fits(&table.schema, wanted, *is_pattern),
            Key::Name => fits(&table.name, wanted, *is_pattern),
        })
    }
}

fn fits(name: &str, wanted: &str, is_pattern: bool) -> bool {
    if !is_pattern {
        return name == wanted;
    }
    let found = like(&StringArray::from(vec![name]), &StringArray::new_scalar(wanted));
    found.ok().is_none_or(|found| found.value(0))
}

#[derive(Default)]
struct Search {
    /// How often the statement reads a table of columns.
    readers: usize,
    wanted: Wanted,
}

impl Visitor for Search {
    type Break = ();

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<()> {
        self.readers += usize::from(matches!(system_name(name), ATTRIBUTES | COLUMNS));
        Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        let clause = Clause::of(select);
        let mut keys = Vec::new();
        if let Some(columns) = clause.aliases(COLUMNS).next() {
            keys.push((Key::Name, columns, "table_name"));
            keys.push((Key::Schema, columns, "table_schema"));
        }
        if let Some(attributes) = clause.aliases(ATTRIBUTES).next() {
            keys.push((Key::Oid, attributes, "attrelid"));
            for class in clause.joined("pg_catalog.pg_class", attributes, "attrelid") {
                keys.push((Key::Name, class, "relname"));
                let schemas = clause.joined("pg_catalog.pg_namespace", class, "relnamespace");
                keys.extend(schemas.map(|schema| (Key::Schema, schema, "nspname")));
            }
        }
        for (key, table, column) in keys {
            for (left, right, is_pattern) in &clause.tests {
                if let Some(value) = constant(right).filter(|_| is_column(left, table, column)) {
                    self.wanted.0.push((key, value.into(), *is_pattern));
                }
            }
        }
        Continue(())
    }
}

const ATTRIBUTES: &str = "pg_catalog.pg_attribute";
const COLUMNS: &str = "information_schema.columns";

fn system_name(name: &ObjectName) -> &'static str {
    System::named(&syntax::parts(name)).map_or("", |table| table.name)
}

/// The tables of one SELECT, and what each of its rows must satisfy.
#[derive(Default)]
struct Clause<'a> {
    /// Each one's name among the system tables, and its alias.
    tables: Vec<(&'static str, String)>,
    /// Two sides of `=`, or of LIKE if the flag is set.
    tests: Vec<(&'a Expr, &'a Expr, bool)>,
}

impl<'a> Clause<'a> {
    fn of(select: &'a Select) -> Self {
        let mut clause = Self::default();
        select.selection.iter().for_each(|test| clause.add_test(test));
        let is_understood = select.from.iter().all(|tables| clause.add_joins(tables));
        if is_understood { clause } else { Self::default() }
    }

    /// Fails at a join that keeps rows which the conditions before it reject.
    fn add_joins(&mut self, tables: &'a TableWithJoins) -> bool {
        use JoinOperator::{Inner, Join, Left, LeftOuter};
        match &tables.relation {
            TableFactor::NestedJoin { table_with_joins, alias: None }
                if !self.add_joins(table_with_joins) =>
            {
                return false;
            }
            table => self.add_table(table),
        }
        for join in &tables.joins {
            self.add_table(&join.relation);
            match &join.join_operator {
                Join(JoinConstraint::On(on)) | Inner(JoinConstraint::On(on)) => self.add_test(on),
                Left(_) | LeftOuter(_) => {}
                _ => return false,
            }
        }
        true
    }

    fn add_table(&mut self, table: &TableFactor) {
        self.tables.push(match table {
            TableFactor::Table { name, alias: None, .. } => {
                (system_name(name), syntax::parts(name).pop().unwrap_or_default())
            }
            TableFactor::Table { name, alias: Some(alias), .. } if alias.columns.is_empty() => {
                (system_name(name), alias.name.value.clone())
            }
            _ => Default::default(),
        });
    }

    fn add_test(&mut self, test: &'a Expr) {
        match test {
            Expr::Nested(test) => self.add_test(test),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                self.add_test(left);
                self.add_test(right);
            }
            Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                self.tests.extend([(&**left, &**right, false), (&**right, &**left, false)]);
            }
            Expr::Like { negated: false, any: false, expr, pattern, escape_char: None } => {
                self.tests.push((expr, pattern, true));
            }
            _ => {}
        }
    }

    fn aliases(&self, system: &'static str) -> impl Iterator<Item = &str> {
        self.tables.iter().filter(move |(name, _)| *name == system).map(|(_, alias)| &**alias)
    }

    /// The aliases of `system` whose `oid` must equal `table.column`.
    fn joined(
        &self,
        system: &'static str,
        table: &str,
        column: &str,
    ) -> impl Iterator<Item = &str> {
        self.aliases(system).filter(move |alias| {
            self.tests.iter().any(|(left, right, is_pattern)| {
                !is_pattern && is_column(left, table, column) && is_column(right, alias, "oid")
            })
        })
    }
}

/// Whether `expr` is `table.column`. A bare name that another table has too is an error later.
fn is_column(expr: &Expr, table: &str, column: &str) -> bool {
    match expr {
        Expr::Identifier(name) => name.value.eq_ignore_ascii_case(column),
        Expr::CompoundIdentifier(parts) if let [qualifier, name] = &parts[..] => {
            qualifier.value == table && name.value.eq_ignore_ascii_case(column)
        }
        _ => false,
    }
}
