//! `transom sql`.

use std::io::{self, IsTerminal};

use clap::Args;
use transom::{Session, Table};

use crate::arguments::{Engine, Tables};
use crate::output::{Output, Target};
use crate::signals::{self, SIGINT, SIGTERM};
use crate::terminal::say;
use crate::{Result, progress, shell};

/// Run SQL over CSV, JSON Lines, Parquet, Arrow and Excel files, and databases
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The SQL. Without it, a shell starts on a terminal, and elsewhere standard input is the SQL
    #[arg(allow_hyphen_values = true, value_parser = not_a_flag)]
    query: Option<String>,
    #[command(flatten)]
    tables: Tables,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    engine: Engine,
}

const EXAMPLES: &str = "Examples:
  The three largest trades of each symbol:
    transom sql \"SELECT * FROM 'trades.csv'
                 QUALIFY rank() OVER (PARTITION BY sym ORDER BY qty DESC) <= 3\"
  A moving average over many files, saved as Parquet:
    transom sql -t t='2025/*.parquet' -o smooth.parquet \\
      \"SELECT *, avg(price) OVER (PARTITION BY sym ORDER BY ts ROWS 99 PRECEDING) AS ma FROM t\"
  In a pipe:
    cat trades.csv | transom sql \"SELECT ts, sum(qty) OVER (ORDER BY ts) FROM stdin\" | head";

/// SQL may start with a comment, which looks like a flag but for its line break.
pub fn not_a_flag(text: &str) -> Result<String, &'static str> {
    match text.starts_with('-') && !text.contains('\n') {
        true => Err("there is no such option"),
        false => Ok(text.to_owned()),
    }
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let session = self.engine.start()?;
        let target = self.output.target(&session)?;
        self.tables.register(&session)?;
        let to_file = target.is_kept();
        let text = match self.query {
            Some(text) => text,
            None if !io::stdin().is_terminal() => io::read_to_string(io::stdin())
                .map_err(|error| format!("cannot read SQL from standard input: {error}"))?,
            None if to_file => Err("-o needs a query")?,
            None => return shell::run(&session, &target),
        };
        if to_file {
            signals::catch(&[SIGINT, SIGTERM])?;
        }
        match execute(&session, text.trim_start_matches('\u{feff}'), &target)? {
            0 => Err("there is no SQL to run".into()),
            _ => Ok(()),
        }
    }
}

/// Runs each statement of `text` and writes its rows. Returns the number of statements.
pub fn execute(session: &Session, text: &str, target: &Target) -> Result<usize> {
    let holds_one =
        target.is_kept() || matches!(target, Target::Stream(format) if format.is_binary());
    let (mut script, mut statements) = (session.script(text), 0);
    let mut held: Option<Table> = None;
    while let Some(table) = progress::during(session, || script.next()).transpose()? {
        statements += 1;
        table.notes()?.iter().for_each(|note| say(format_args!("note: {note}")));
        if table.schema()?.fields().is_empty() {
            continue;
        }
        if !holds_one {
            target.write(session, &table)?;
        } else if held.replace(table).is_some() {
            Err("the output holds one result, but the SQL has several queries")?;
        }
    }
    if let Some(table) = held {
        target.write(session, &table)?;
    }
    Ok(statements)
}
