//! Plans a query whose tables are not at hand, over empty ones with the columns that it names.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, Expr, Ident, ObjectName, Query, Select, SelectItem, TableFactor, VisitMut, VisitorMut,
    visit_expressions,
};

use crate::session::Planned;
use crate::{Options, Result, Session};

pub(super) fn is_query(statement: &Statement) -> bool {
    matches!(statement, Statement::Statement(it) if matches!(**it, ast::Statement::Query(_)))
}

pub(super) fn plan(mut statement: Statement) -> Result<Planned> {
    let mut names = Names::default();
    if let Statement::Statement(statement) = &mut statement {
        _ = statement.visit(&mut names);
    }
    let mut columns: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (_, table) in &names.tables {
        columns.entry(table).or_default();
    }
    for (qualifier, column) in names.columns.iter().filter(|it| !names.aliases.contains(&it.1)) {
        // Any table will do for a column that does not name its own.
        let owner = names.tables.iter().find(|(alias, _)| Some(alias) == qualifier.as_ref());
        if let Some((_, table)) = owner.or(names.tables.first()) {
            columns.entry(table).or_default().insert(column);
        }
    }
    let session = Session::with_options(Options { threads: Some(1), ..Options::default() })?;
    for (table, columns) in columns {
        let fields = columns.into_iter().map(|name| Field::new(name, DataType::Null, true));
        session.register(table, (Arc::new(Schema::new(Vec::from_iter(fields))), Vec::new()))?;
    }
    session.plan(statement, &Default::default())
}

#[derive(Default)]
struct Names {
    /// What the query calls each table, and the table's name.
    tables: Vec<(String, String)>,
    columns: Vec<(Option<String>, String)>,
    /// The columns and tables that the query itself defines.
    aliases: BTreeSet<String>,
    queries: BTreeSet<String>,
}

impl VisitorMut for Names {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        let defined = query.with.iter().flat_map(|with| &with.cte_tables);
        self.queries.extend(defined.map(|query| query.alias.name.value.to_lowercase()));
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        for item in &select.projection {
            let SelectItem::ExprWithAlias { expr, alias } = item else { continue };
            // In `sum(x) AS x`, there is a column of that name too.
            let reads_namesake = visit_expressions(expr, |part| match column(part) {
                Some((_, name)) if name == alias.value => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            });
            self.aliases.extend(reads_namesake.is_continue().then(|| alias.value.clone()));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, alias, args: None, .. } = table
            && let Some(last) = name.0.last().and_then(|part| part.as_ident())
            && !self.queries.contains(&last.value.to_lowercase())
        {
            let own = last.value.clone();
            let called = alias.as_ref().map_or(&own, |alias| &alias.name.value).to_lowercase();
            // Sessions have no schemas.
            *name = ObjectName::from(vec![Ident { value: own.clone(), ..last.clone() }]);
            self.tables.push((called, own));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.columns.extend(column(expr));
        ControlFlow::Continue(())
    }
}

fn column(expr: &Expr) -> Option<(Option<String>, String)> {
    match expr {
        Expr::Identifier(name) => Some((None, name.value.clone())),
        Expr::CompoundIdentifier(parts) => match &parts[..] {
            [.., table, name] => Some((Some(table.value.to_lowercase()), name.value.clone())),
            _ => None,
        },
        _ => None,
    }
}
