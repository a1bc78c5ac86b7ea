//! The `transom` command, as a library so that the Python package can install it too.

mod arguments;
mod bdt;
mod databases;
mod delivery;
mod document;
mod explain;
mod follow;
mod grid;
mod operators;
mod output;
mod progress;
mod serve;
mod shell;
mod signals;
mod sql;
mod terminal;

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};
use transom::ErrorKind;

use crate::terminal::say;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Ranks, lag and lead, and running and rolling aggregates, over files and databases.
#[derive(Parser)]
#[command(name = "transom", bin_name = "transom", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  transom sql \"SELECT *, rank() OVER (PARTITION BY sym ORDER BY price) FROM 'trades.csv'\"
  transom rank trades.csv --partition-by sym --order-by price --rank -o ranked.xlsx";

#[derive(Subcommand)]
enum Command {
    Sql(sql::Arguments),
    Follow(follow::Arguments),
    Rank(operators::Rank),
    Aggregate(operators::Aggregate),
    LagLead(operators::LagLead),
    Explain(explain::Arguments),
    Bdt(bdt::Arguments),
    /// Print a script that completes this command's options in a shell
    #[command(after_help = "Example:\n  source <(transom completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
    Serve(serve::Arguments),
}

/// Runs the command, given its name and arguments, and returns its exit status: 1 if the work
/// failed, 2 if the arguments were wrong. An interrupt ends the process.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            match transom::without_passwords(&usage.to_string()) {
                hidden if hidden != usage.to_string() => say(hidden.trim_end()),
                _ => drop(usage.print()),
            }
            return usage.exit_code() as u8;
        }
    };
    silence_panics();
    let outcome = match cli.command {
        Command::Sql(arguments) => arguments.run(),
        Command::Follow(arguments) => arguments.run(),
        Command::Rank(arguments) => arguments.run(),
        Command::Aggregate(arguments) => arguments.run(),
        Command::LagLead(arguments) => arguments.run(),
        Command::Explain(arguments) => arguments.run(),
        Command::Bdt(arguments) => arguments.run(),
        Command::Completions { shell } => completions(shell),
        Command::Serve(arguments) => arguments.run(),
    };
    signals::end_if_caught();
    let kind =
        |error: &(dyn std::error::Error + 'static)| error.downcast_ref().map(transom::Error::kind);
    match outcome {
        Err(error) if kind(&*error) != Some(ErrorKind::OutputClosed) => {
            say(transom::without_passwords(&format!("error: {error}")));
            bdt::status(&*error).unwrap_or(1)
        }
        _ => 0,
    }
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "transom", &mut script);
    Ok(std::io::stdout().write_all(&script).map_err(transom::Error::from)?)
}

/// The library reports a panic as an error, so a release build does not also print it.
pub fn silence_panics() {
    if !cfg!(debug_assertions) {
        std::panic::set_hook(Box::new(|_| {}));
    }
}
