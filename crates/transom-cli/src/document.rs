//! Prints or saves what is not a table: an explanation, a report or a script.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use clap::ValueEnum;
use serde::Serialize;
use transom::OutputFile;

use crate::Result;
use crate::terminal::Screen;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Form {
    #[default]
    Text,
    Json,
}

impl Form {
    pub fn render(self, document: &(impl Display + Serialize)) -> Result<String> {
        Ok(match self {
            Self::Text => document.to_string(),
            Self::Json => serde_json::to_string_pretty(document)? + "\n",
        })
    }
}

pub fn deliver(text: &str, path: Option<&Path>) -> Result<()> {
    let written = match path {
        Some(path) => {
            let mut file = OutputFile::create(path)?;
            file.write_all(text.as_bytes())?;
            return Ok(file.commit()?);
        }
        None if io::stdout().is_terminal() => Screen.write_all(text.as_bytes()),
        None => io::stdout().write_all(text.as_bytes()),
    };
    // As the library's error, a closed pipe is told from a failure.
    Ok(written.and_then(|()| io::stdout().flush()).map_err(transom::Error::from)?)
}
