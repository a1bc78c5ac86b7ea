//! Clauses that DataFusion parses and then drops. Each is refused by name.

use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    self, DuplicateTreatment, FunctionArgumentClause, FunctionArguments, GroupByExpr, OrderByKind,
    Query, Select, SelectItem, SetExpr, TableFactor,
};
use transom_core::Function;

use super::names::function_name;

/// Refuses the first of these clauses that is present.
fn refuse(clauses: &[(bool, &str)]) -> Result<()> {
    match clauses.iter().find(|(present, _)| *present) {
        Some((_, name)) => plan_err!("{name} is not supported"),
        None => Ok(()),
    }
}

pub fn check_query(query: &Query) -> Result<()> {
    let orders_by_all =
        query.order_by.as_ref().is_some_and(|order| matches!(order.kind, OrderByKind::All(_)));
    let is_select = matches!(*query.body, SetExpr::Select(_));
    refuse(&[
        (!query.locks.is_empty(), "FOR UPDATE or FOR SHARE"),
        (query.for_clause.is_some(), "FOR XML, FOR JSON or FOR BROWSE"),
        (query.settings.is_some(), "SETTINGS"),
        (query.format_clause.is_some(), "FORMAT"),
        (orders_by_all && !is_select, "ORDER BY ALL on anything but a SELECT"),
    ])
}

pub fn check_select(select: &Select) -> Result<()> {
    let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
    if let Some(modifier) = modifiers.first() {
        return plan_err!("GROUP BY .. {modifier} is not supported");
    }
    let matches_names = select.projection.iter().any(|item| match item {
        SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => {
            options.opt_ilike.is_some()
        }
        _ => false,
    });
    refuse(&[
        (select.prewhere.is_some(), "PREWHERE"),
        (!select.connect_by.is_empty(), "CONNECT BY"),
        (select.exclude.is_some(), "EXCLUDE after the select list"),
        (select.value_table_mode.is_some(), "SELECT AS STRUCT or AS VALUE"),
        (matches_names, "* ILIKE"),
    ])
}

pub fn check_table(table: &TableFactor) -> Result<()> {
    match table {
        TableFactor::Table {
            with_hints,
            version,
            with_ordinality,
            partitions,
            json_path,
            sample,
            ..
        } => refuse(&[
            (sample.is_some(), "TABLESAMPLE"),
            (*with_ordinality, "WITH ORDINALITY"),
            (version.is_some(), "a table version (AS OF)"),
            (!partitions.is_empty(), "PARTITION after a table"),
            (!with_hints.is_empty(), "WITH after a table"),
            (json_path.is_some(), "a JSON path after a table"),
        ]),
        TableFactor::Derived { sample, .. } => refuse(&[(sample.is_some(), "TABLESAMPLE")]),
        TableFactor::Function { with_ordinality, .. } => {
            refuse(&[(*with_ordinality, "WITH ORDINALITY")])
        }
        TableFactor::MatchRecognize { .. } => refuse(&[(true, "MATCH_RECOGNIZE")]),
        _ => Ok(()),
    }
}

/// Checks a call that has no OVER clause.
pub fn check_call(call: &ast::Function, state: &SessionState) -> Result<()> {
    let name = function_name(call);
    if call.parameters != FunctionArguments::None {
        return plan_err!("{name} takes one list of arguments, not two");
    }
    let is_scalar = state.scalar_functions().contains_key(&name)
        || state.higher_order_functions().contains_key(&name);
    if !is_scalar && state.aggregate_functions().contains_key(&name) {
        return Ok(());
    }
    let FunctionArguments::List(list) = &call.args else { return Ok(()) };
    if !is_scalar && Function::named(&name).is_some() {
        if !call.within_group.is_empty() {
            return plan_err!("{name} WITHIN GROUP is not supported");
        }
        return plan_err!("the window function {name} needs an OVER clause");
    }
    let has = |test: fn(&FunctionArgumentClause) -> bool| list.clauses.iter().any(test);
    let treats_nulls = call.null_treatment.is_some()
        || has(|clause| matches!(clause, FunctionArgumentClause::IgnoreOrRespectNulls(_)));
    let clauses = [
        (call.filter.is_some(), "FILTER"),
        (list.duplicate_treatment == Some(DuplicateTreatment::Distinct), "DISTINCT"),
        (has(|clause| matches!(clause, FunctionArgumentClause::OrderBy(_))), "ORDER BY"),
        (!call.within_group.is_empty(), "WITHIN GROUP"),
        (treats_nulls, "IGNORE NULLS or RESPECT NULLS"),
    ];
    match clauses.iter().find(|(present, _)| *present) {
        Some((_, clause)) => plan_err!("{name} is not an aggregate, so it takes no {clause}"),
        None => Ok(()),
    }
}
