//! The CONTEXT clause, which ends a query and says where its steps may run.
//!
//! ```text
//! CONTEXT(DATAMOVEMENTPLAN = orders: JDBC pg  parts: () (OFF), 'costoptimized' = 'off')
//! ```

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::hint::Hint;
use crate::{Database, Sources};

const CACHE: [&str; 3] = ["cache", "vdpcachedatasource", "customvdpcachedatasource"];

#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// Each table, and what is said of each of its uses.
    moves: Vec<(String, Vec<Slot>)>,
    settings: Vec<Hint>,
}

#[derive(Clone, Debug)]
enum Slot {
    Keep,
    Off,
    Into(String),
}

impl Hints {
    /// Reads the clause that ends a statement, and returns the index of its first token. The tokens
    /// are without spaces and comments.
    pub fn ending(tokens: &[TokenWithSpan]) -> Result<Option<(usize, Self)>> {
        let opens = |three: &[TokenWithSpan]| {
            let is_item = matches!(three[2].token, Token::SingleQuotedString(_))
                || ["datamovementplan", "mppmovementplan"]
                    .iter()
                    .any(|word| is_word(&three[2].token, word));
            is_word(&three[0].token, "context") && three[1].token == Token::LParen && is_item
        };
        let Some(start) = tokens.windows(3).position(opens) else { return Ok(None) };
        let (mut hints, mut parser) = (Self::default(), parser(&tokens[start + 2..]));
        while {
            hints.item(&mut parser)?;
            parser.consume_token(&Token::Comma)
        } {}
        parser.expect_token(&Token::RParen)?;
        if parser.peek_token().token != Token::EOF {
            return plan_err!("CONTEXT must end the statement");
        }
        Ok(Some((start, hints)))
    }

    /// Reads `ALTER VIEW name DATAMOVEMENTPLAN = { entries }`, and returns the name.
    pub fn alteration(tokens: &[TokenWithSpan]) -> Result<Option<(String, Self)>> {
        let (mut hints, mut parser) = (Self::default(), parser(tokens));
        if !(take_word(&mut parser, "alter") && take_word(&mut parser, "view")) {
            return Ok(None);
        }
        let view = parser.parse_identifier()?.value;
        if !take_word(&mut parser, "datamovementplan") {
            return Ok(None);
        }
        parser.expect_token(&Token::Eq)?;
        parser.expect_token(&Token::LBrace)?;
        hints.entries(&mut parser, false)?;
        parser.expect_token(&Token::RBrace)?;
        parser.expect_token(&Token::EOF)?;
        Ok(Some((view, hints)))
    }

    fn item(&mut self, parser: &mut Parser) -> Result<()> {
        let is_cluster = take_word(parser, "mppmovementplan");
        if is_cluster || take_word(parser, "datamovementplan") {
            parser.expect_token(&Token::Eq)?;
            return self.entries(parser, is_cluster);
        }
        let key = parser.parse_literal_string()?;
        parser.expect_token(&Token::Eq)?;
        let is_on = match parser.parse_literal_string()?.to_lowercase().as_str() {
            "on" | "true" => true,
            "off" | "false" => false,
            _ => return plan_err!("the value of '{key}' must be 'on' or 'off'"),
        };
        match key.to_lowercase().as_str() {
            "costoptimized" => self.settings.push(Hint::ByCost(is_on)),
            "data_movement_bulk_load" => self.settings.push(Hint::InBulk(is_on)),
            // Bulk loads use no files, so there are none to delete or to keep.
            "data_movement_clean_resources" | "data_movement_clean_resources_on_error" => {}
            _ => {
                return plan_err!(
                    "CONTEXT has no key '{key}'; use 'costoptimized' or 'data_movement_bulk_load'"
                );
            }
        }
        Ok(())
    }

    fn entries(&mut self, parser: &mut Parser, is_cluster: bool) -> Result<()> {
        while {
            let table = dotted_name(parser)?.join(".");
            parser.expect_token(&Token::Colon)?;
            let mut slots = Vec::new();
            while parser.consume_token(&Token::LParen) {
                let is_empty = parser.peek_token().token == Token::RParen;
                slots.push(if is_empty { Slot::Keep } else { slot(parser, is_cluster)? });
                parser.expect_token(&Token::RParen)?;
            }
            if slots.is_empty() {
                slots.push(slot(parser, is_cluster)?);
            }
            match self.moves.iter_mut().find(|(known, _)| known.eq_ignore_ascii_case(&table)) {
                _ if is_cluster => {}
                Some((_, earlier)) => earlier.extend(slots),
                None => self.moves.push((table, slots)),
            }
            matches!(parser.peek_token().token, Token::Word(_) | Token::SingleQuotedString(_))
        } {}
        Ok(())
    }

    /// Marks the query within a statement's plan, which has not been optimised.
    pub fn apply(&self, mut plan: LogicalPlan, sources: &Sources) -> Result<LogicalPlan> {
        if let LogicalPlan::Explain(_)
        | LogicalPlan::Analyze(_)
        | LogicalPlan::Dml(_)
        | LogicalPlan::Ddl(DdlStatement::CreateView(_) | DdlStatement::CreateMemoryTable(_)) =
            plan
        {
            return Ok(plan
                .map_children(|query| self.apply(query, sources).map(Transformed::yes))?
                .data);
        }
        for (table, slots) in &self.moves {
            let mut uses = 0;
            let mark = |node: LogicalPlan| {
                let inside = match Hint::of(&node) {
                    Some(Hint::Move(_)) => node.inputs()[0],
                    _ => &node,
                };
                if !is_named(inside, table) {
                    return Ok(Transformed::no(node));
                }
                uses += 1;
                let marked = match slots.get(uses - 1) {
                    None | Some(Slot::Keep) => node,
                    Some(Slot::Off) => inside.clone(),
                    Some(Slot::Into(name)) => {
                        Hint::Move(target(name, inside, sources)?).over(inside.clone())
                    }
                };
                Ok(Transformed::new(marked, true, TreeNodeRecursion::Jump))
            };
            plan = plan.transform_down_with_subqueries(mark)?.data;
            match uses {
                0 => {
                    return plan_err!(
                        "DATAMOVEMENTPLAN names {table}, which the query does not read"
                    );
                }
                _ if uses == slots.len() => {}
                _ => {
                    return plan_err!(
                        "DATAMOVEMENTPLAN is ambiguous: {table} needs one entry for each use, and has {} for {uses}",
                        slots.len()
                    );
                }
            }
        }
        Ok(self.settings.iter().cloned().fold(plan, |plan, hint| hint.over(plan)))
    }
}

fn parser(tokens: &[TokenWithSpan]) -> Parser<'static> {
    Parser::new(&GenericDialect).with_tokens_with_locations(tokens.to_vec())
}

fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(it) if it.quote_style.is_none() && it.value.eq_ignore_ascii_case(word))
}

fn take_word(parser: &mut Parser, word: &str) -> bool {
    let found = is_word(&parser.peek_token().token, word);
    if found {
        parser.advance_token();
    }
    found
}

fn dotted_name(parser: &mut Parser) -> Result<Vec<String>> {
    let mut parts = vec![parser.parse_identifier()?.value];
    while parser.consume_token(&Token::Period) {
        parts.push(parser.parse_identifier()?.value);
    }
    Ok(parts)
}

fn slot(parser: &mut Parser, is_cluster: bool) -> Result<Slot> {
    if take_word(parser, "off") {
        Ok(Slot::Off)
    } else if is_cluster {
        plan_err!("there is no cluster, so each entry of MPPMOVEMENTPLAN must be OFF")
    } else if take_word(parser, "jdbc") {
        // Denodo puts the name of its own database first.
        Ok(Slot::Into(dotted_name(parser)?.pop().unwrap_or_default()))
    } else {
        Ok(parser.expected("JDBC or OFF", parser.peek_token())?)
    }
}

/// Whether the node is a use of the table or view `name`.
fn is_named(plan: &LogicalPlan, name: &str) -> bool {
    let is_it = |own: &str| own.to_lowercase() == name.to_lowercase();
    match plan {
        LogicalPlan::TableScan(scan) => {
            is_it(scan.table_name.table())
                || crate::RemoteTable::of(plan).is_some_and(|it| is_it(&it.name.table))
        }
        LogicalPlan::SubqueryAlias(alias) => {
            is_it(alias.alias.table())
                || (matches!(*alias.input, LogicalPlan::TableScan(_))
                    && is_named(&alias.input, name))
        }
        _ => false,
    }
}

/// The database that `name` means, or `None` for Transom.
fn target(name: &str, rows: &LogicalPlan, sources: &Sources) -> Result<Option<Arc<Database>>> {
    let cache = sources.cache().map(|(cache, _)| cache);
    let Some(database) = sources.named(name) else {
        return match name.to_lowercase().as_str() {
            "transom" => Ok(None),
            name if CACHE.contains(&name) => Ok(cache),
            _ => plan_err!(
                "DATAMOVEMENTPLAN names {name}, which is not an attached database, cache or transom"
            ),
        };
    };
    let is_elsewhere = |node: &LogicalPlan| {
        Ok(node.inputs().is_empty()
            && crate::RemoteTable::of(node).is_none_or(|it| it.database != database))
    };
    if !database.takes_moves && cache.as_ref() != Some(&database) && rows.exists(is_elsewhere)? {
        return plan_err!(
            "rows may not be moved into {name}; allow movement into it, or make it the cache"
        );
    }
    Ok(Some(database))
}
