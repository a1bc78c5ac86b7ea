//! `transom explain`.

use std::io;

use clap::Args;
use transom::explain::Request;

use crate::arguments::{Engine, Tables};
use crate::document::{self, Form};
use crate::sql::not_a_flag;
use crate::{Result, progress};

/// Say what a query's windows do, and check them for the usual mistakes
#[derive(Args)]
#[command(after_help = EXAMPLE)]
pub struct Arguments {
    /// The SQL; by default, standard input. Its tables need not exist
    #[arg(allow_hyphen_values = true, value_parser = not_a_flag)]
    query: Option<String>,
    /// Show why this row of the result, from 1, got its values
    #[arg(long, value_name = "N")]
    row: Option<u64>,
    /// Do not count the rows that tie
    #[arg(long)]
    no_evidence: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Form,
    #[command(flatten)]
    tables: Tables,
    #[command(flatten)]
    engine: Engine,
}

const EXAMPLE: &str = "Example:
  transom explain --row 5 \"SELECT sum(qty) OVER (PARTITION BY sym ORDER BY ts) FROM 'trades.csv'\"";

impl Arguments {
    pub fn run(self) -> Result<()> {
        let session = self.engine.start()?;
        self.tables.register(&session)?;
        let query = self.query.map_or_else(|| io::read_to_string(io::stdin()), Ok)?;
        let query = query.trim_start_matches('\u{feff}');
        let request = Request { row: self.row, without_evidence: self.no_evidence };
        let explanation = progress::during(&session, || session.explain(query, &request))?;
        document::deliver(&self.format.render(&explanation)?, None)
    }
}
