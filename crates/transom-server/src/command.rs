//! Tells queries from the statements that the server answers itself, and reads those.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use transom::guest;

use crate::error::{Error, Result, code};

const WRITES: [&str; 20] = [
    "alter", "analyze", "call", "cluster", "comment", "copy", "create", "delete", "do", "drop",
    "grant", "import", "insert", "merge", "refresh", "reindex", "revoke", "truncate", "update",
    "vacuum",
];

#[derive(Clone)]
pub enum Command {
    Empty,
    Query,
    /// A setting, or `all`, or `tables`.
    Show(String),
    /// No value means the default.
    Set {
        name: String,
        value: Option<String>,
        local: bool,
    },
    /// A setting, or `all`.
    Reset(String),
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    Declare {
        name: String,
        held: bool,
    },
    Fetch {
        name: String,
        count: usize,
    },
    Move {
        name: String,
        count: usize,
    },
    /// Here and below, no name means all.
    Close(Option<String>),
    Deallocate(Option<String>),
    Discard,
    /// What is true already, and its tag.
    Nothing(&'static str),
}

impl Command {
    /// Reads one statement. If it holds a query, also gives the byte at which that starts.
    pub fn parse(text: &str) -> Result<(Self, Option<usize>)> {
        // What cannot be read goes to the engine's parser, which says why.
        let Ok(mut tokens) = Tokenizer::new(&GenericDialect, text).tokenize_with_location() else {
            return Ok((Self::Query, Some(0)));
        };
        tokens.retain(|it| !matches!(it.token, Token::Whitespace(_) | Token::SemiColon));
        let words: Vec<_> = tokens.iter().map(word).collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        if let ["declare", name, rest @ ..] = &words[..]
            && let Some(end) = rest.iter().position(|word| *word == "for")
        {
            let start = guest::offset(text, tokens[end + 2].span.end);
            return Ok((declare(name, &rest[..end])?, Some(start)));
        }
        let command = read(&words)?;
        let start = matches!(command, Self::Query).then_some(0);
        Ok((command, start))
    }

    /// Whether it may run in a transaction that has failed.
    pub fn ends_failure(&self) -> bool {
        matches!(self, Self::Empty | Self::Commit | Self::Rollback | Self::RollbackTo(_))
    }
}

fn word(token: &TokenWithSpan) -> String {
    match &token.token {
        Token::Word(word) if word.quote_style.is_none() => word.value.to_lowercase(),
        Token::Word(word) => word.value.clone(),
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => text.clone(),
        other => other.to_string(),
    }
}

fn read(words: &[&str]) -> Result<Command> {
    use Command::*;
    let unless_all = |name: &str| (name != "all").then(|| name.to_owned());
    Ok(match *words {
        [] => Empty,
        ["show", ref name @ ..] => Show(setting(name)),
        ["reset", ref name @ ..] => Reset(setting(name)),
        ["set", "transaction", ref modes @ ..]
        | ["set", "session", "characteristics", "as", "transaction", ref modes @ ..] => {
            check_modes(modes).map(|()| Nothing("SET"))?
        }
        ["set", "local", ref rest @ ..] => set(rest, true)?,
        ["set", "session", ref rest @ ..] | ["set", ref rest @ ..] => set(rest, false)?,
        ["begin" | "start", "transaction" | "work", ref modes @ ..] | ["begin", ref modes @ ..] => {
            check_modes(modes).map(|()| Begin)?
        }
        ["commit" | "end"] | ["commit" | "end", "transaction" | "work"] => Commit,
        ["rollback" | "abort"] | ["rollback" | "abort", "transaction" | "work"] => Rollback,
        ["rollback", .., "to", name] | ["rollback", .., "to", "savepoint", name] => {
            RollbackTo(name.into())
        }
        ["savepoint", name] => Savepoint(name.into()),
        ["release", name] | ["release", "savepoint", name] => Release(name.into()),
        ["fetch", ref how @ .., name] => Fetch { name: name.into(), count: count(how)? },
        ["move", ref how @ .., name] => Move { name: name.into(), count: count(how)? },
        ["close", name] => Close(unless_all(name)),
        ["deallocate", name] | ["deallocate", "prepare", name] => Deallocate(unless_all(name)),
        ["discard", "all"] => Discard,
        ["discard", "plans" | "sequences" | "temp" | "temporary"] => Nothing("DISCARD"),
        ["unlisten", _] => Nothing("UNLISTEN"),
        [first, ..] if WRITES.contains(&first) => {
            return Err(Error::new(code::READ_ONLY, guest::READ_ONLY));
        }
        [
            first @ ("prepare" | "execute" | "listen" | "notify" | "lock" | "commit" | "rollback"),
            ..,
        ] => {
            return Err(unsupported(&format!("this use of {}", first.to_uppercase())));
        }
        _ => Query,
    })
}

fn unsupported(what: &str) -> Error {
    Error::new(code::UNSUPPORTED, format!("{what} is not supported"))
}

fn setting(words: &[&str]) -> String {
    match words {
        ["transaction", "isolation", "level"] => "transaction_isolation".into(),
        ["session", "authorization"] => "session_authorization".into(),
        _ => words.concat(),
    }
}

fn set(words: &[&str], local: bool) -> Result<Command> {
    let (name, value) = match words {
        ["time", "zone", value @ ..] => ("timezone".into(), value),
        ["names", value @ ..] => ("client_encoding".into(), value),
        ["schema", value @ ..] => ("search_path".into(), value),
        _ => match words.iter().position(|word| matches!(*word, "to" | "=")) {
            Some(at) if at + 1 < words.len() => (setting(&words[..at]), &words[at + 1..]),
            _ => return Err(Error::new(code::SYNTAX, "syntax error: write SET name TO value")),
        },
    };
    let parts = value.iter().map(|word| if *word == "," { ", " } else { word });
    let value = (!matches!(value, ["default" | "local"])).then(|| parts.collect());
    Ok(Command::Set { name, value, local })
}

/// Each query reads the tables as they are then, which is READ COMMITTED.
fn check_modes(modes: &[&str]) -> Result<()> {
    const HARMLESS: [&str; 10] = [
        "isolation",
        "level",
        "read",
        "committed",
        "uncommitted",
        "only",
        "write",
        "not",
        "deferrable",
        ",",
    ];
    match modes.iter().find(|word| !HARMLESS.contains(word)) {
        Some(&("repeatable" | "serializable")) => {
            Err(unsupported("isolation above READ COMMITTED"))
        }
        Some(other) => Err(unsupported(&format!("the transaction mode {other}"))),
        None => Ok(()),
    }
}

fn declare(name: &str, options: &[&str]) -> Result<Command> {
    let held = match options {
        ["no", "scroll", rest @ ..] => return declare(name, rest),
        ["cursor"] | ["cursor", "without", "hold"] => false,
        ["cursor", "with", "hold"] => true,
        _ => return Err(unsupported(&options.join(" ").to_uppercase())),
    };
    Ok(Command::Declare { name: name.into(), held })
}

fn count(how: &[&str]) -> Result<usize> {
    match how {
        [rest @ .., "from" | "in"] | ["forward", rest @ ..] => count(rest),
        [] | ["next"] => Ok(1),
        ["all"] => Ok(usize::MAX),
        [number] if let Ok(count @ 1..) = number.parse() => Ok(count),
        _ => Err(unsupported("moving a cursor other than forwards")),
    }
}
