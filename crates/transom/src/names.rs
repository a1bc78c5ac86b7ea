//! Finds the tables that a statement names, and gives column names their columns' spelling.
//!
//! DataFusion folds unquoted names to lower case, as PostgreSQL does, so `price` would miss a
//! file's `Price`. Before planning, each column name is looked up from the innermost query
//! outwards, exactly and then in any letter case, and quoted if folding would change it:
//!
//! ```text
//! SELECT price AS Cost FROM sales ORDER BY cost
//! SELECT "Price" AS "Cost" FROM "Sales" AS sales ORDER BY "Cost"
//! ```
//!
//! Names that match nothing are left for the planner, which reports them. Table aliases, windows
//! and functions are always named in the statement itself, so folding suits them.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::ControlFlow::{self, Break, Continue};
use std::slice;

use datafusion::sql::parser::Statement as Parsed;
use datafusion::sql::sqlparser::ast::*;
use datafusion::sql::sqlparser::tokenizer::Span;

use crate::catalog::Opened;
use crate::spelling::{find, same_letters};
use crate::{Error, Result, repeats};

/// What a statement's names were found to mean.
#[derive(Default)]
pub(crate) struct Names {
    /// The tables that it reads, under the names that it now has for them.
    pub tables: BTreeMap<String, Opened>,
    /// Column names that matched no column, or columns of several tables.
    doubtful: Vec<Ident>,
}

impl Names {
    /// Rewrites `statement`. `open` gives a table's own name, and the table.
    pub fn resolve(
        statement: &mut Parsed,
        open: &dyn Fn(&ObjectName) -> Result<(String, Opened)>,
    ) -> Result<Self> {
        match statement {
            Parsed::Explain(explain) => Self::resolve(&mut explain.statement, open),
            Parsed::Statement(statement) => {
                let (names, scopes, ctes) = Default::default();
                let mut resolver = Resolver { open, names, scopes, ctes, resolved_depth: 0 };
                resolver.within(statement).map(|()| resolver.names)
            }
            _ => Ok(Self::default()),
        }
    }

    /// Where the statement names `column` in a way that could make the planner complain.
    pub fn place_of(&self, column: &str) -> Span {
        let mention = self.doubtful.iter().find(|name| same_letters(&name.value, column));
        mention.map_or(Span::empty(), |name| name.span)
    }
}

/// Something in FROM: its folded name, if it has one, and its columns.
#[derive(Clone, Default)]
struct Relation {
    name: Option<String>,
    columns: Vec<String>,
}

/// What the expressions of one SELECT can name.
#[derive(Default)]
struct Scope {
    relations: Vec<Relation>,
    aliases: Vec<String>,
    /// The aliases that repeat a column of `*`.
    repeated: Vec<String>,
}

impl Scope {
    fn of(columns: Vec<String>) -> Self {
        Self { relations: vec![Relation { name: None, columns }], ..Self::default() }
    }

    fn columns<'a>(&'a self, table: Option<&'a str>) -> impl Iterator<Item = &'a str> + Clone {
        let named = move |r: &&Relation| table.is_none() || r.name.as_deref() == table;
        self.relations.iter().filter(named).flat_map(|relation| strs(&relation.columns))
    }
}

struct Resolver<'a> {
    open: &'a dyn Fn(&ObjectName) -> Result<(String, Opened)>,
    names: Names,
    /// Innermost last.
    scopes: Vec<Scope>,
    ctes: Vec<Relation>,
    /// Above zero while the visitor walks through a subquery that has been resolved already.
    resolved_depth: usize,
}

impl Resolver<'_> {
    fn within(&mut self, node: &mut impl VisitMut) -> Result<()> {
        node.visit(self).break_value().map_or(Ok(()), Err)
    }

    /// Resolves a query, and returns the names of its output columns.
    fn query(&mut self, query: &mut Query) -> Result<Vec<String>> {
        let (outer_ctes, outer_scopes) = (self.ctes.len(), self.scopes.len());
        if let Some(with) = &mut query.with {
            for cte in &mut with.cte_tables {
                if with.recursive
                    && let SetExpr::SetOperation { left, .. } = &mut *cte.query.body
                {
                    let columns = self.body(left)?;
                    self.ctes.push(aliased(None, columns, Some(&mut cte.alias)));
                }
                let columns = self.query(&mut cte.query)?;
                self.ctes.push(aliased(None, columns, Some(&mut cte.alias)));
            }
        }
        // ORDER BY sees the tables of a plain SELECT, and only the output of anything else.
        let outputs = match &mut *query.body {
            SetExpr::Select(select) => self.enter_select(select)?,
            body => {
                let outputs = self.body(body)?;
                self.scopes.push(Scope::of(outputs.clone()));
                outputs
            }
        };
        if let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = &mut query.order_by {
            for key in keys {
                match &mut key.expr {
                    Expr::Identifier(name) if find(&name.value, strs(&outputs)).is_some() => {
                        respell(name, strs(&outputs));
                        if self.scope().repeated.contains(&name.value) {
                            let message =
                                format!("ORDER BY {name} is ambiguous: two columns have that name");
                            return Err(Error::query(message).at(name.span));
                        }
                    }
                    expr => self.within(expr)?,
                }
            }
        }
        self.within(&mut query.limit_clause)?;
        self.within(&mut query.pipe_operators)?;
        self.ctes.truncate(outer_ctes);
        self.scopes.truncate(outer_scopes);
        Ok(outputs)
    }

    fn body(&mut self, body: &mut SetExpr) -> Result<Vec<String>> {
        // A long chain of UNIONs leans left, so that side is walked by a loop.
        let mut rights = Vec::new();
        let mut first = body;
        while let SetExpr::SetOperation { left, right, set_quantifier, .. } = first {
            use SetQuantifier::{AllByName, ByName, DistinctByName};
            rights.push((right, matches!(set_quantifier, ByName | AllByName | DistinctByName)));
            first = left;
        }
        let mut outputs = match first {
            SetExpr::Select(select) => {
                let outputs = self.enter_select(select)?;
                self.scopes.pop();
                outputs
            }
            SetExpr::Query(query) => self.query(query)?,
            other => self.within(other).map(|()| Vec::new())?,
        };
        for (right, by_name) in rights.into_iter().rev() {
            let columns = self.body(right)?;
            if by_name {
                check_same_case(strs(&outputs), &columns, "UNION BY NAME")?;
                outputs.extend(columns);
            }
        }
        Ok(outputs)
    }

    /// Resolves a SELECT, leaves its scope open, and returns the names of its output columns.
    fn enter_select(&mut self, select: &mut Select) -> Result<Vec<String>> {
        self.scopes.push(Scope::default());
        let mut from = take(&mut select.from);
        from.iter_mut().try_for_each(|tables| self.joined(tables))?;
        for item in &mut select.projection {
            if let SelectItem::ExprWithAlias { alias, .. } = item {
                keep_spelling(alias);
                self.scope().aliases.push(alias.value.clone());
            }
        }
        let mut qualify = select.qualify.take();
        self.within(select)?;
        // QUALIFY is about the output, so there an alias beats a column in another letter case.
        let columns = self.scope().aliases.clone();
        self.scope().relations.push(Relation { name: None, columns });
        self.within(&mut qualify)?;
        self.scope().relations.pop();
        (select.from, select.qualify) = (from, qualify);
        let items = &mut select.projection;
        let mut outputs: Vec<_> =
            items.iter_mut().map(|item| outputs(item, self.scope())).collect();
        self.scope().repeated = repeats::number(items, &mut outputs);
        Ok(outputs.concat())
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a SELECT opens a scope first")
    }

    fn joined(&mut self, tables: &mut TableWithJoins) -> Result<()> {
        let relation = self.relation(&mut tables.relation)?;
        self.scope().relations.push(relation);
        for join in &mut tables.joins {
            let relation = self.relation(&mut join.relation)?;
            let left = self.scope().columns(None);
            match constraint(&mut join.join_operator) {
                Some(JoinConstraint::Using(names)) => respell_all(names, left),
                Some(JoinConstraint::Natural) => {
                    check_same_case(left, &relation.columns, "NATURAL JOIN")?;
                }
                _ => drop(left),
            }
            self.scope().relations.push(relation);
            self.within(&mut join.join_operator)?;
        }
        Ok(())
    }

    fn relation(&mut self, factor: &mut TableFactor) -> Result<Relation> {
        reader_to_path(factor)?;
        match factor {
            TableFactor::Table { name, alias, args: None, .. } => {
                let written = last_part(name).cloned();
                let folded = written.as_ref().map(fold);
                let cte = self.ctes.iter().rfind(|cte| name.0.len() == 1 && cte.name == folded);
                let columns = match cte {
                    Some(cte) => cte.columns.clone(),
                    None => self.table(name)?,
                };
                if alias.is_none() && last_part(name).map(|name| fold(name)) != folded {
                    let columns = Vec::new();
                    *alias =
                        written.map(|name| TableAlias { explicit: true, name, columns, at: None });
                }
                Ok(aliased(folded, columns, alias.as_mut()))
            }
            TableFactor::Derived { lateral, subquery, alias, .. } => {
                let hidden = if *lateral { None } else { self.scopes.pop() };
                let columns = self.query(subquery)?;
                self.scopes.extend(hidden);
                Ok(aliased(None, columns, alias.as_mut()))
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let outside = self.scope().relations.len();
                self.joined(table_with_joins)?;
                let Some(alias) = alias else { return Ok(Relation::default()) };
                let columns = self.scope().relations.drain(outside..).flat_map(|r| r.columns);
                Ok(aliased(None, columns.collect(), Some(alias)))
            }
            _ => {
                self.within(factor)?;
                let (TableFactor::Table { alias, .. }
                | TableFactor::Function { alias, .. }
                | TableFactor::UNNEST { alias, .. }) = factor
                else {
                    return Ok(Relation::default());
                };
                // The column of `generate_series` and `range`.
                Ok(aliased(None, vec!["value".to_owned()], alias.as_mut()))
            }
        }
    }

    /// Opens the table, puts its own name in place of `name`, and returns its columns' names.
    fn table(&mut self, name: &mut ObjectName) -> Result<Vec<String>> {
        let span = name.span();
        // A recursive query's first part comes here again, under the names that it was given.
        let written = match &name.0[..] {
            [ObjectNamePart::Identifier(part)] if part.quote_style == Some('"') => {
                part.value.clone()
            }
            _ => name.to_string(),
        };
        let (own_name, table) = match self.names.tables.get(&written) {
            Some(known @ Opened::Remote(_)) => (written, known.clone()),
            _ => (self.open)(name).map_err(|error| error.at(span))?,
        };
        let schema = table.provider().schema();
        *name = Ident::with_quote_and_span('"', span, &own_name).into();
        self.names.tables.insert(own_name, table);
        Ok(schema.fields().iter().map(|field| field.name().clone()).collect())
    }

    /// Resolves `column`, `table.column` or `column.field`.
    fn column(&mut self, parts: &mut [Ident]) {
        let [first, rest @ ..] = parts else { return };
        let table = fold(first);
        let has_table = |scope: &Scope| scope.columns(Some(&table)).next().is_some();
        let (name, table) = match rest {
            [column, ..] if self.scopes.iter().any(has_table) => (column, Some(table.as_str())),
            _ => (first, None),
        };
        // A quoted name settles for another letter case only where no query has it exactly.
        let exact = name.quote_style.is_some()
            && self.scopes.iter().any(|scope| {
                scope.columns(table).chain(strs(&scope.aliases)).any(|c| c == name.value)
            });
        let mut scopes = self.scopes.iter().rev();
        let home = scopes.clone().find(|scope| {
            scope.columns(table).any(|column| column == name.value)
                || !exact && scope.columns(table).any(|c| same_letters(c, &name.value))
        });
        let matches = match home {
            Some(scope) => {
                respell(name, scope.columns(table));
                scope.columns(table).filter(|column| *column == name.value).count()
            }
            None => {
                let _ = table.is_none() && scopes.any(|scope| respell(name, strs(&scope.aliases)));
                0
            }
        };
        if matches != 1 {
            self.names.doubtful.extend_from_slice(parts);
        }
    }

    fn statement(&mut self, statement: &mut Statement) -> Result<()> {
        match statement {
            Statement::CreateTable(table) => {
                table.columns.iter_mut().for_each(|column| keep_spelling(&mut column.name));
            }
            Statement::CreateView(view) => {
                view.columns.iter_mut().for_each(|column| keep_spelling(&mut column.name));
            }
            Statement::Insert(Insert { table: TableObject::TableName(name), columns, .. }) => {
                respell_all(columns, strs(&self.table(name)?));
            }
            Statement::ExplainTable { table_name, .. } => drop(self.table(table_name)?),
            _ => {}
        }
        Ok(())
    }
}

impl VisitorMut for Resolver<'_> {
    type Break = Error;

    fn pre_visit_statement(&mut self, statement: &mut Statement) -> ControlFlow<Error> {
        self.statement(statement).map_or_else(Break, Continue)
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        if self.resolved_depth == 0
            && let Err(error) = self.query(query)
        {
            return Break(error);
        }
        self.resolved_depth += 1;
        Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.resolved_depth -= 1;
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        match expr {
            _ if self.resolved_depth > 0 => {}
            Expr::Identifier(name) => self.column(slice::from_mut(name)),
            Expr::CompoundIdentifier(parts) => self.column(parts),
            Expr::Lambda(lambda) => {
                self.scopes.push(Scope::of(lambda.params.iter().map(|p| fold(&p.name)).collect()));
            }
            _ => {}
        }
        Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if self.resolved_depth == 0 && matches!(expr, Expr::Lambda(_)) {
            self.scopes.pop();
        }
        Continue(())
    }
}

/// DuckDB's `read_csv('a.csv')` and its like mean `'a.csv'`.
fn reader_to_path(factor: &mut TableFactor) -> Result<()> {
    const READERS: [&str; 5] =
        ["read_csv", "read_parquet", "read_json", "read_ndjson", "read_xlsx"];
    let TableFactor::Table { name, args, .. } = factor else { return Ok(()) };
    let reader = name.to_string().to_lowercase();
    let is_reader = READERS.contains(&reader.trim_end_matches("_auto"));
    let Some(arguments) = args.take_if(|_| is_reader) else { return Ok(()) };
    let [
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(ValueWithSpan {
            value: Value::SingleQuotedString(path),
            span,
        }))),
    ] = &arguments.args[..]
    else {
        let message = format!(
            "{reader} takes one path in quotes, and no options; set those where the file is opened"
        );
        return Err(Error::query(message).at(name.span()));
    };
    *name = Ident::with_quote_and_span('\'', *span, path).into();
    Ok(())
}

/// The names of the columns that a select item gives, as far as a later name could mean them.
fn outputs(item: &mut SelectItem, scope: &Scope) -> Vec<String> {
    let (table, options) = match item {
        SelectItem::ExprWithAlias { alias, .. } => return vec![alias.value.clone()],
        SelectItem::UnnamedExpr(expr) => return Vec::from_iter(column_name(expr)),
        SelectItem::Wildcard(options) => (None, options),
        SelectItem::QualifiedWildcard(
            SelectItemQualifiedWildcardKind::ObjectName(name),
            options,
        ) => (last_part(name).map(|name| fold(name)), options),
        _ => return Vec::new(),
    };
    let columns = scope.columns(table.as_deref());
    for replacement in options.opt_replace.iter_mut().flat_map(|replace| &mut replace.items) {
        respell(&mut replacement.column_name, columns.clone());
    }
    let mut excluded: Vec<&mut Ident> = match &mut options.opt_exclude {
        Some(ExcludeSelectItem::Single(name)) => Vec::from_iter(last_part(name)),
        Some(ExcludeSelectItem::Multiple(names)) => {
            names.iter_mut().filter_map(last_part).collect()
        }
        None => Vec::new(),
    };
    if let Some(except) = &mut options.opt_except {
        excluded.push(&mut except.first_element);
        excluded.extend(&mut except.additional_elements);
    }
    excluded.retain_mut(|name| respell(name, columns.clone()));
    columns
        .filter(|column| excluded.iter().all(|name| name.value != *column))
        .map(Into::into)
        .collect()
}

fn column_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Identifier(name) => Some(fold(name)),
        Expr::CompoundIdentifier(parts) => parts.last().map(fold),
        Expr::Nested(expr) | Expr::Cast { expr, .. } => column_name(expr),
        _ => None,
    }
}

/// A relation under its alias, if it has one, which may also rename its first columns.
fn aliased(name: Option<String>, columns: Vec<String>, alias: Option<&mut TableAlias>) -> Relation {
    let Some(alias) = alias else { return Relation { name, columns } };
    alias.columns.iter_mut().for_each(|column| keep_spelling(&mut column.name));
    let renamed = alias.columns.iter().map(|column| column.name.value.clone());
    let columns = renamed.chain(columns.into_iter().skip(alias.columns.len())).collect();
    Relation { name: Some(fold(&alias.name)), columns }
}

/// Refuses to pair columns by name where two that look paired would silently not be.
fn check_same_case<'a>(
    left: impl Iterator<Item = &'a str> + Clone,
    right: &[String],
    clause: &str,
) -> Result<()> {
    let differing = |name| Some((find(name, left.clone()).filter(|other| *other != name)?, name));
    match strs(right).find_map(differing) {
        Some((a, b)) => Err(Error::query(format!("{clause} needs {a:?} and {b:?} spelled alike"))),
        None => Ok(()),
    }
}

fn constraint(operator: &mut JoinOperator) -> Option<&mut JoinConstraint> {
    use JoinOperator::*;
    match operator {
        Join(on)
        | Inner(on)
        | Left(on)
        | LeftOuter(on)
        | Right(on)
        | RightOuter(on)
        | FullOuter(on)
        | Semi(on)
        | LeftSemi(on)
        | RightSemi(on)
        | Anti(on)
        | LeftAnti(on)
        | RightAnti(on)
        | AsOf { constraint: on, .. } => Some(on),
        _ => None,
    }
}

/// Gives `name` the spelling of the column that it means, and returns whether there is one.
fn respell<'a>(name: &mut Ident, columns: impl Iterator<Item = &'a str> + Clone) -> bool {
    let Some(column) = find(&name.value, columns) else { return false };
    column.clone_into(&mut name.value);
    keep_spelling(name);
    true
}

fn respell_all<'a>(names: &mut [ObjectName], columns: impl Iterator<Item = &'a str> + Clone) {
    for name in names.iter_mut().filter_map(last_part) {
        respell(name, columns.clone());
    }
}

fn keep_spelling(name: &mut Ident) {
    if fold(name) != name.value {
        name.quote_style = Some('"');
    }
}

/// The name as DataFusion will read it.
fn fold(name: &Ident) -> String {
    match name.quote_style {
        Some(_) => name.value.clone(),
        None => name.value.to_ascii_lowercase(),
    }
}

fn last_part(name: &mut ObjectName) -> Option<&mut Ident> {
    match name.0.last_mut()? {
        ObjectNamePart::Identifier(part) => Some(part),
        ObjectNamePart::Function(_) => None,
    }
}

fn strs(names: &[String]) -> impl Iterator<Item = &str> + Clone {
    names.iter().map(String::as_str)
}
