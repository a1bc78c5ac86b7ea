//! The shell that `transom sql` starts when it has no query.

use std::path::PathBuf;
use std::{env, mem};

use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};
use rustyline::{Config, DefaultEditor};
use transom::Session;

use crate::output::Target;
use crate::signals::{self, SIGINT};
use crate::terminal::say;
use crate::{Result, sql};

const HELP: &str = "End each statement with a semicolon. Ctrl-C stops a query, and Ctrl-D leaves.
  SELECT * FROM 'trades.csv';                   read a file or a glob
  CREATE VIEW t AS SELECT * FROM 'trades.csv';  give it a name
  SHOW TABLES;  DESCRIBE t;  EXPLAIN SELECT ...;";

pub fn run(session: &Session, target: &Target) -> Result<()> {
    signals::catch(&[SIGINT])?;
    let mut history = FileHistory::with_config(&Config::builder().max_history_size(5000)?.build());
    let mut saved_at = history_path();
    if let Some(path) = &saved_at {
        // There is none the first time.
        history.load(path).ok();
    }
    say(format_args!("Transom {}. Type help for help.", env!("CARGO_PKG_VERSION")));
    let mut text = String::new();
    loop {
        match read_line(if text.is_empty() { "transom> " } else { "     ..> " }, &mut history) {
            Ok(line) => text += &(line + "\n"),
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
        match text.trim().trim_end_matches(';').to_lowercase().as_str() {
            "" => text.clear(),
            "exit" | "quit" | ".exit" | ".quit" | "\\q" => return Ok(()),
            "help" | ".help" | "\\?" => {
                say(HELP);
                text.clear();
            }
            _ if transom::is_complete(&text) => {
                let text = mem::take(&mut text);
                history.add(text.trim())?;
                if let Some(Err(error)) = saved_at.as_ref().map(|path| history.append(path)) {
                    say(format_args!("note: the history cannot be saved: {error}"));
                    saved_at = None;
                }
                if let Err(error) = sql::execute(session, &text, target) {
                    say(format_args!("error: {error}"));
                }
                signals::forget();
            }
            _ => {}
        }
    }
}

/// An editor takes Ctrl-C for itself for as long as it exists, so none may outlive its line.
fn read_line(prompt: &str, history: &mut FileHistory) -> rustyline::Result<String> {
    let mut editor = DefaultEditor::with_history(Config::default(), mem::take(history))?;
    let line = editor.readline(prompt);
    *history = mem::take(editor.history_mut());
    line
}

fn history_path() -> Option<PathBuf> {
    match env::var_os("TRANSOM_HISTORY") {
        Some(path) => (!path.is_empty()).then(|| path.into()),
        None => Some(env::home_dir()?.join(".transom_history")),
    }
}
