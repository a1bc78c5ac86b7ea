//! From SQL text to a logical plan, in three steps between which a caller may rewrite the query.
//!
//! DataFusion's parser does not know some window clauses, and its planner refuses or drops others.
//! [`parse`] moves the first kind to places that the parser accepts. [`plan`] then rewrites each
//! call to `placeholder(operands.., 'shape') OVER ()`, which the planner passes on untouched, and
//! [`MarkerPlanner`] turns that into a [`WindowCall`](crate::WindowCall).

mod calls;
mod clauses;
mod fetch;
mod limits;
mod marker;
mod names;
mod placement;
mod rewrite;
mod spellings;
mod tokens;
mod visit;
mod windows;

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::{Dialect, dialect_from_str};
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{TokenWithSpan, Tokenizer};

pub(crate) use marker::{MarkerPlanner, placeholder};
use rewrite::Rewriter;

/// Plans one statement in a session that has the windows [installed](crate::install), and runs it
/// if it only changes the session, as `SessionContext::sql` does.
pub async fn sql(context: &SessionContext, text: &str) -> Result<DataFrame> {
    let state = context.state();
    let statement = {
        let name = &state.config_options().sql_parser.dialect;
        let dialect = dialect_from_str(name)
            .ok_or_else(|| plan_datafusion_err!("there is no SQL dialect {name}"))?;
        let mut statements = parse(tokenize(text, dialect.as_ref())?, dialect.as_ref())?;
        if statements.len() != 1 {
            return plan_err!("expected one SQL statement, but found {}", statements.len());
        }
        statements.remove(0)
    };
    context.execute_logical_plan(plan(statement, &state).await?).await
}

/// Splits text into tokens, and refuses text that is too long or too deeply nested to be planned.
pub fn tokenize(text: &str, dialect: &dyn Dialect) -> Result<Vec<TokenWithSpan>> {
    limits::check_length(text)?;
    let tokens = Tokenizer::new(dialect, text).tokenize_with_location();
    let tokens = tokens.map_err(ParserError::from)?;
    limits::check_depth(&tokens)?;
    Ok(tokens)
}

/// Parses statements in the whole window language.
///
/// A window call comes out as an ordinary call, except that EXCLUDE is appended to the name of the
/// base window, and FROM LAST to the name of the function. Only [`plan`] understands those.
pub fn parse(tokens: Vec<TokenWithSpan>, dialect: &dyn Dialect) -> Result<Vec<Statement>> {
    let builder = DFParserBuilder::new(tokens::rewrite(tokens)).with_dialect(dialect);
    Ok(builder.with_recursion_limit(limits::MAX_RECURSION).build()?.parse_statements()?.into())
}

/// Plans a statement in a session that has the windows [installed](crate::install).
///
/// A select item that holds a window call and has no alias is named for its function, and a name
/// that occurs twice gets a number. Clauses that DataFusion would drop are refused.
pub async fn plan(statement: Statement, state: &SessionState) -> Result<LogicalPlan> {
    plan_with(statement, state, |_| Ok(())).await
}

/// Like [`plan`], with a last rewrite that runs once the columns have their names. It meets each
/// window call as `f(operands.., 'text') OVER ()`, and must leave that text as it is.
pub async fn plan_with(
    statement: Statement,
    state: &SessionState,
    last_rewrite: impl Fn(&mut Statement) -> Result<()>,
) -> Result<LogicalPlan> {
    let rewritten = |rewriter: &mut Rewriter| -> Result<Statement> {
        let mut statement = statement.clone();
        rewriter.rewrite(&mut statement)?;
        last_rewrite(&mut statement)?;
        Ok(statement)
    };
    let mut rewriter = Rewriter::new(state, "");
    let mut plan = match state.statement_to_plan(rewritten(&mut rewriter)?).await {
        // The `count` that we chose may be among the columns that a `*` stands for.
        Err(error) if rewriter.named_beside_wildcard => {
            let renamed = rewritten(&mut Rewriter::new(state, "_window"))?;
            state.statement_to_plan(renamed).await.or(Err(error))?
        }
        planned => planned?,
    };
    if rewriter.keeps_ties {
        plan = fetch::keep_ties(plan)?;
    }
    if rewriter.calls > 0 {
        placement::check(&plan)?;
        if let LogicalPlan::Ddl(DdlStatement::CreateView(view)) = &mut plan {
            // It is the rewritten text, which means nothing to a user.
            view.definition = None;
        }
    }
    Ok(plan)
}
