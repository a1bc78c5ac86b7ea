//! One SELECT of a definition in SQL. Its dialect is like PostgreSQL's, and so is the engine's.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Ident, Statement, visit_relations};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use serde::Deserialize;
use transom::{Options, Session};

use crate::error::{Checked, UNSUPPORTED, fault};
use crate::formula::check_length;
use crate::layer::Body;
use crate::plan::Output;
use crate::step::Step;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Select {
    name: String,
    code: String,
    is_output: bool,
}

pub fn select(step: &mut Step) -> Checked {
    let Select { name, code, is_output } = step.parameters()?;
    step.outcome.writes =
        is_output.then(|| Output { name: name.clone(), mode: "OVERWRITE".into() });
    if code.trim().is_empty() {
        return Err(fault(UNSUPPORTED, "it has no SQL, so it is custom code, which cannot be run"));
    }
    parse(&code)?;
    let sources = || step.sources.iter().map(|&source| &step.plan.layers[source].name);
    // The engine would take such a name for a file, and a transform may read only its inputs.
    let is_file = |table: &&Ident| {
        let name = table.value.to_lowercase();
        table.quote_style == Some('\'')
            || name.contains(['.', '/'])
            || name.starts_with("read_")
            || name == "stdin"
    };
    if let Some(table) =
        tables_in(&code).iter().filter(is_file).find(|it| !sources().any(|own| *own == it.value))
    {
        return Err(fault(
            "dangling-source",
            format!("it reads {table}, which is not among its sources"),
        ));
    }
    step.say(format!("Computes {name} by this SQL: {}", code.trim()));
    step.outcome.rows = "";
    // An empty session explains a query from its text. If it cannot, the run will say why.
    let session = Session::with_options(Options { threads: Some(1), ..Options::default() });
    let explanation = session.and_then(|it| it.explain(&code, &Default::default()));
    for window in explanation.into_iter().flat_map(|it| it.windows) {
        step.say(window.narration.to_string());
        window.findings.into_iter().for_each(|finding| step.report(finding));
    }
    let layer =
        step.add_open(step.sources.clone(), Vec::new(), Body::Query(without_semicolon(&code)));
    step.rename(layer, &name);
    Ok(())
}

/// The names in a query's FROM clauses.
pub fn tables_in(code: &str) -> Vec<Ident> {
    let mut tables = Vec::new();
    if let Ok(query) = parse(code) {
        _ = visit_relations(&query, |name| {
            tables.extend(name.0.last().and_then(|part| part.as_ident().cloned()));
            ControlFlow::<()>::Continue(())
        });
    }
    tables
}

fn parse(code: &str) -> Checked<Statement> {
    let unreadable = |cause: String| fault("syntax", format!("cannot read its SQL: {cause}"));
    let read = check_length(code).and_then(|()| Parser::parse_sql(&GenericDialect, code));
    match <[_; 1]>::try_from(read.map_err(|error| unreadable(error.to_string()))?) {
        Ok([query @ Statement::Query(_)]) => Ok(query),
        _ => Err(unreadable("it must be one SELECT".into())),
    }
}

fn without_semicolon(code: &str) -> String {
    let tokens = Tokenizer::new(&GenericDialect, code).with_unescape(false).tokenize();
    let tokens = tokens.into_iter().flatten().filter(|token| *token != Token::SemiColon);
    tokens.map(|token| token.to_string()).collect::<String>().trim().to_owned()
}
