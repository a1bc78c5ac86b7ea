//! Takes PostgreSQL's own spellings out of a query: schemas before functions, types, operators and
//! columns; its system functions; and its types for the names of things.

use std::ops::ControlFlow::Continue;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, DataType, Expr, Ident, ObjectName, Select, SelectItem,
    SelectItemQualifiedWildcardKind, Statement, TableFactor, VisitMut, VisitorMut, visit_relations,
};

use super::{PUBLIC, Scope, functions};
use crate::error::{Error, Result};
use crate::syntax::{self, Flow, bare, constant, flow, null, template, text};
use crate::values::array_items;

pub fn rewrite(statement: &mut Statement, scope: &Scope) -> Result<()> {
    let mut qualified = Vec::new();
    let _ = visit_relations(statement, |name| {
        qualified.extend(Some(syntax::parts(name)).filter(|parts| parts.len() > 1));
        Continue::<()>(())
    });
    statement.visit(&mut Rewriter { scope, qualified }).break_value().map_or(Ok(()), Err)
}

struct Rewriter<'a> {
    scope: &'a Scope<'a>,
    /// The tables that the statement names with a schema.
    qualified: Vec<Vec<String>>,
}

impl Rewriter<'_> {
    /// Whether `name` is a table with its schema, which the engine knows by its last part.
    fn is_qualified_table(&self, name: &[String]) -> bool {
        matches!(super::without_database(name), [schema, _] if schema == PUBLIC)
            || name.len() > 1 && self.qualified.iter().any(|table| table.ends_with(name))
    }

    fn expression(&self, expr: &mut Expr) -> Result<()> {
        match expr {
            Expr::CompoundIdentifier(parts) if parts.len() > 2 => {
                let table = &parts[..parts.len() - 1];
                let table: Vec<_> = table.iter().map(|part| part.value.to_lowercase()).collect();
                if self.is_qualified_table(&table) {
                    parts.drain(..table.len() - 1);
                }
            }
            Expr::Identifier(name) if is_current_schema(name) => {
                *expr = functions::current_schema(self.scope)?;
            }
            Expr::Function(call) => {
                strip_pg_catalog(&mut call.name);
                if let Some(value) = functions::call(call, self.scope)? {
                    *expr = value;
                }
            }
            Expr::Collate { expr: inner, collation }
                if syntax::parts(collation).last().is_some_and(|name| name == "default") =>
            {
                *expr = Expr::Nested(inner.clone());
            }
            Expr::Collate { collation, .. } => strip_pg_catalog(collation),
            Expr::BinaryOp { op, .. } => plain_operator(op),
            Expr::Cast { expr: operand, data_type, .. } => {
                if let Some(value) = self.cast(operand, data_type)? {
                    *expr = value;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn cast(&self, operand: &Expr, to: &DataType) -> Result<Option<Expr>> {
        let written = to.to_string().to_lowercase();
        let name = written.trim_start_matches("pg_catalog.");
        let to = match name {
            "regclass" | "regtype" | "regnamespace" | "regproc" => {
                return functions::cast_to_name(operand, name, self.scope).map(Some);
            }
            "text[]"
                if let Some(items) = constant(operand).and_then(array_items)
                    && !items.is_empty() =>
            {
                return Ok(Some(syntax::array(
                    items.into_iter().map(|it| it.map_or_else(null, text)),
                )));
            }
            "oid" => "bigint",
            "name" | "\"char\"" | "bpchar" => "text",
            _ if name != written && name.chars().all(char::is_alphanumeric) => {
                match crate::values::Type::named(name) {
                    Some(_) => name,
                    None => return Ok(None),
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(template(&format!("CAST($1 AS {to})"), std::slice::from_ref(operand))))
    }
}

impl VisitorMut for Rewriter<'_> {
    type Break = Error;

    fn pre_visit_select(&mut self, select: &mut Select) -> Flow {
        syntax::keep_names(&mut select.projection, |expr| match bare(expr) {
            Expr::Function(call) => matches!(functions::call(call, self.scope), Ok(Some(_))),
            Expr::Identifier(name) => is_current_schema(name),
            _ => false,
        });
        for item in &mut select.projection {
            if let SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(name),
                _,
            ) = item
                && self.is_qualified_table(&syntax::parts(name))
            {
                name.0.drain(..name.0.len() - 1);
            }
        }
        Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> Flow {
        if let TableFactor::Table { name, args, .. } = table
            && syntax::parts(name).last().is_some_and(|name| name == "pg_get_keywords")
        {
            *args = None;
        }
        Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        flow(self.expression(expr))
    }
}

fn is_current_schema(name: &Ident) -> bool {
    name.quote_style.is_none() && name.value.eq_ignore_ascii_case("current_schema")
}

fn strip_pg_catalog(name: &mut ObjectName) {
    if matches!(&syntax::parts(name)[..], [schema, _] if schema == "pg_catalog") {
        name.0.remove(0);
    }
}

/// `OPERATOR(pg_catalog.~)` is `~`.
fn plain_operator(operator: &mut BinaryOperator) {
    let BinaryOperator::PGCustomBinaryOperator(name) = operator else { return };
    *operator = match name.last().map(String::as_str) {
        Some("~") => BinaryOperator::PGRegexMatch,
        Some("!~") => BinaryOperator::PGRegexNotMatch,
        Some("=") => BinaryOperator::Eq,
        Some("<>") => BinaryOperator::NotEq,
        _ => return,
    };
}
