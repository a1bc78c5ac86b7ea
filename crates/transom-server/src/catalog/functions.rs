//! PostgreSQL's system functions, as expressions that the engine knows.

use datafusion::sql::sqlparser::ast::{Expr, Function};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use transom::spelling;

use super::system::System;
use super::{PUBLIC, Scope};
use crate::error::{Error, Result, code};
use crate::settings::VERSION;
use crate::syntax::{self, array, constant, null, number, template, text};
use crate::values::{Scalar, Type};
use crate::{DATABASE, USER};

/// What a call stands for, if it is to a system function.
pub fn call(call: &Function, scope: &Scope) -> Result<Option<Expr>> {
    let (name, arguments) = (syntax::function_name(call), syntax::arguments(call));
    let sql = |sql: &str| template(sql, &Vec::from_iter(arguments.iter().copied().cloned()));
    let first = arguments.first().and_then(|first| constant(syntax::bare(first)));
    Ok(Some(match (name.as_str(), arguments.len()) {
        ("version", 0) => {
            text(format!("PostgreSQL {VERSION} (Transom {})", env!("CARGO_PKG_VERSION")))
        }
        ("current_database" | "current_catalog", 0) => text(DATABASE),
        // Not `user`, which is a likely name for a file's column.
        ("current_user" | "session_user", 0) | ("pg_get_userbyid", 1) => text(USER),
        ("current_schema", 0) => current_schema(scope)?,
        ("current_schemas", 1) => {
            let path = array(path(scope)?.into_iter().map(text));
            template(
                "CASE WHEN $1 THEN array_prepend('pg_catalog', $2) ELSE $2 END",
                &[arguments[0].clone(), path],
            )
        }
        ("current_setting", 1 | 2) if let Some(name) = first => match scope.settings.get(name) {
            Err(_) if arguments.get(1).is_some_and(|it| it.to_string() == "true") => {
                sql("NULL::text")
            }
            found => text(found?.1),
        },
        ("pg_backend_pid", 0) => sql(&format!("{}::int", scope.pid)),
        ("pg_is_in_recovery", 0) | ("pg_is_other_temp_schema", 1) => sql("false"),
        ("pg_my_temp_schema", 0) => number(0),
        ("pg_encoding_to_char", 1) | ("getdatabaseencoding" | "pg_client_encoding", 0) => {
            text("UTF8")
        }
        ("pg_type_is_visible" | "pg_function_is_visible", 1) => sql("true"),
        ("pg_table_is_visible", 1) => {
            let (path, tables) = (scope.settings.search_path(), scope.catalog.relations()?);
            let visible = tables.iter().filter(|table| path.contains(&&*table.schema));
            let oids = visible.map(|table| format!(", {}", table.oid));
            sql(&format!("($1 IN (0{}))", String::from_iter(oids)))
        }
        (
            "has_table_privilege"
            | "has_schema_privilege"
            | "has_database_privilege"
            | "has_column_privilege"
            | "has_any_column_privilege",
            last @ 2..,
        ) => sql(&format!("(lower(${last}) ~ 'select|usage|connect')")),
        (
            "obj_description"
            | "col_description"
            | "shobj_description"
            | "pg_get_expr"
            | "pg_get_viewdef"
            | "pg_get_constraintdef"
            | "pg_get_indexdef"
            | "pg_get_partkeydef"
            | "pg_get_serial_sequence"
            | "pg_get_function_result"
            | "pg_get_function_arguments"
            | "pg_size_pretty",
            1..,
        ) => sql("NULL::text"),
        (
            "pg_table_size" | "pg_relation_size" | "pg_total_relation_size" | "pg_database_size",
            1,
        ) => sql("NULL::bigint"),
        // How psql asks for a table's storage options, of which there are none.
        ("array_to_string", 2) if arguments[0].to_string().starts_with("c.reloptions ||") => {
            text("")
        }
        ("array_upper", 2) => sql("nullif(array_length($1, $2), 0)::int"),
        ("quote_ident", 1) => sql(r#"CASE WHEN $1 ~ '^[a-z_][a-z0-9_]*$' THEN $1
                                     ELSE '"' || replace($1, '"', '""') || '"' END"#),
        ("format_type", 2) => sql(&format_type()),
        ("to_regclass" | "to_regtype" | "to_regnamespace", 1) if let Some(written) = first => {
            oid_of(written, &name[3..], scope)?.map_or_else(|| sql("NULL::bigint"), number)
        }
        _ => return Ok(None),
    }))
}

pub fn current_schema(scope: &Scope) -> Result<Expr> {
    Ok(path(scope)?.into_iter().next().map_or_else(null, text))
}

/// The schemas on the search path that exist.
fn path<'a>(scope: &Scope<'a>) -> Result<Vec<&'a str>> {
    let mut path = scope.settings.search_path();
    if path != [PUBLIC] {
        let schemas = scope.catalog.schemas()?;
        path.retain(|wanted| schemas.iter().any(|schema| schema == wanted));
    }
    Ok(path)
}

/// The name of the type numbered `$1`, with the modifier `$2`.
fn format_type() -> String {
    let names = Type::all().map(|of| format!(" WHEN {} THEN '{}'", of.oid(), of.sql()));
    format!(
        "CASE WHEN $1 = {} AND $2::int >= 4
              THEN concat('numeric(', ($2::int - 4) / 65536, ',', ($2::int - 4) % 65536, ')')
              ELSE CASE $1 {} END END",
        Scalar::Numeric.alone().oid(),
        String::from_iter(names)
    )
}

/// A cast to `regclass` or its like. Such a value is a number that is shown as a name, which the
/// engine has no type for. So a quoted name becomes its number, and anything else its name.
pub fn cast_to_name(operand: &Expr, kind: &str, scope: &Scope) -> Result<Expr> {
    let catalog = scope.catalog;
    let names: Vec<(usize, String)> = match (kind, constant(operand)) {
        ("regproc", Some(name)) => return Ok(text(name.trim_start_matches("pg_catalog."))),
        (_, Some(name)) => {
            let state = if kind == "regclass" { code::NO_TABLE } else { code::NO_OBJECT };
            let missing = || Error::new(state, format!("{name:?} does not exist"));
            return oid_of(name, kind, scope)?.map(number).ok_or_else(missing);
        }
        ("regproc", None) => return Ok(operand.clone()),
        ("regtype", None) => Type::all().map(|of| (of.oid() as usize, of.sql())).collect(),
        ("regnamespace", None) => {
            catalog.schemas()?.into_iter().map(|name| (catalog.oid(&[&name]), name)).collect()
        }
        _ => catalog.relations()?.iter().map(|table| (table.oid, table.parts.join("."))).collect(),
    };
    let cases = names
        .iter()
        .map(|(oid, name)| format!(" WHEN {oid} THEN {}", transom::sql_text::text(name)));
    let sql = format!("CASE $1 WHEN 0 THEN '-' {} END", String::from_iter(cases));
    Ok(template(&sql, std::slice::from_ref(operand)))
}

fn oid_of(written: &str, kind: &str, scope: &Scope) -> Result<Option<usize>> {
    if let Ok(oid) = written.parse() {
        return Ok(Some(oid));
    }
    if kind == "regtype" {
        return Ok(Type::named(written).map(|of| of.oid() as usize));
    }
    let catalog = scope.catalog;
    let parser = Parser::new(&GenericDialect).try_with_sql(written);
    let Ok(parts) = parser.and_then(|mut it| it.parse_multipart_identifier()) else {
        return Ok(None);
    };
    let parts: Vec<_> = parts.into_iter().map(|part| part.value).collect();
    if kind == "regnamespace" {
        let name = parts.join(".");
        return Ok(catalog.schemas()?.contains(&name).then(|| catalog.oid(&[&name])));
    }
    if let Some(system) = System::named(&parts) {
        return Ok(Some(catalog.oid(&["pg_catalog", system.name])));
    }
    let Ok(parts) = scope.published_name(&parts) else { return Ok(None) };
    let Some((name, leading)) = parts.split_last() else { return Ok(None) };
    let tables = catalog.relations()?;
    let mut tables = tables.iter().filter(|table| table.parts[..table.parts.len() - 1] == *leading);
    let name = spelling::find(name, tables.clone().map(|table| table.name.as_str()));
    Ok(tables.find(|table| Some(&*table.name) == name).map(|table| table.oid))
}
