//! `transom follow`.

use std::io::{self, IsTerminal, Write};

use clap::Args;
use transom::arrow::array::RecordBatch;
use transom::{Format, Session};

use crate::Result;
use crate::arguments::{Engine, Tables};
use crate::terminal::{Screen, say};

/// Run SQL over a pipe or a growing file, and write each row as soon as it is final
#[derive(Args)]
#[command(after_help = "Examples:
  feed | transom follow \"SELECT *, avg(price) OVER (PARTITION BY sym ORDER BY ts ROWS 99 PRECEDING) FROM stdin\"
  transom follow \"SELECT *, ts - lag(ts) OVER (ROWS 1 PRECEDING) AS gap FROM 'log.jsonl'\" --format jsonl")]
pub struct Arguments {
    /// A query over one table of CSV or JSON Lines, with windows, filters and expressions
    query: String,
    /// csv, tsv or jsonl
    #[arg(long, default_value = "csv")]
    format: Format,
    #[command(flatten)]
    tables: Tables,
    #[command(flatten)]
    engine: Engine,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        if self.format.is_binary() {
            Err("a stream is written as csv, tsv or jsonl")?;
        }
        let session = self.engine.start()?;
        self.tables.register(&session)?;
        let results = session.follow(&self.query)?;
        let header = self.text(&session, RecordBatch::new_empty(results.schema()))?;
        emit(&header)?;
        let mut left_out = 0;
        for result in results {
            let result = result?;
            result.left_out.iter().for_each(|row| say(format_args!("left out: {row}")));
            left_out += result.left_out.len();
            emit(&self.text(&session, result.rows)?[header.len()..])?;
        }
        if left_out > 0 {
            say(format_args!("rows left out: {left_out}"));
        }
        Ok(())
    }

    fn text(&self, session: &Session, rows: RecordBatch) -> transom::Result<Vec<u8>> {
        let mut text = Vec::new();
        session.read(rows)?.write_to(&mut text, self.format)?;
        Ok(text)
    }
}

fn emit(text: &[u8]) -> transom::Result<()> {
    match io::stdout().is_terminal() {
        true => Screen.write_all(text)?,
        false => io::stdout().write_all(text)?,
    }
    Ok(io::stdout().flush()?)
}
