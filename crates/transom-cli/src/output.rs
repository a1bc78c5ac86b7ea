//! Where a result goes, and in what form.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use terminal_size::terminal_size_of;
use transom::{Format, Session, Store, Table};

use crate::terminal::{Screen, harmless, say};
use crate::{Result, grid, progress};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Write to this file, in the format of its extension, or to DATABASE.[SCHEMA.]TABLE; it appears whole or not at all
    #[arg(short = 'o', long = "output", value_name = "PATH")]
    pub path: Option<PathBuf>,
    /// Replace the database's table or view of that name
    #[arg(long, requires = "path")]
    replace: bool,
    /// Keep the query in the database as a view, and not its rows as a table
    #[arg(long, requires = "path")]
    view: bool,
    /// table, csv, tsv, jsonl, parquet, arrow or xlsx [default: table on a terminal, else csv]
    #[arg(long, value_parser = form)]
    format: Option<Form>,
    /// The most rows that a table shows
    #[arg(long, value_name = "N", default_value_t = 50)]
    max_rows: usize,
}

#[derive(Clone, Copy)]
enum Form {
    Table,
    Data(Format),
}

fn form(name: &str) -> Result<Form, String> {
    match name.parse() {
        Ok(format) => Ok(Form::Data(format)),
        Err(_) if name == "table" => Ok(Form::Table),
        Err(_) => Err(format!("use table, {}", Format::NAMES.join(", "))),
    }
}

/// An [`Output`] that has been checked, before any work is done for it.
pub enum Target {
    File(PathBuf, Format),
    Database(String, Store),
    Stream(Format),
    Table { most_rows: usize },
}

impl Output {
    pub fn target(&self, session: &Session) -> Result<Target> {
        let on_terminal = io::stdout().is_terminal();
        let path = self.path.clone().filter(|path| path.as_os_str() != "-");
        let is_file = |path: &&Path| self.format.is_some() || Format::of_path(path).is_ok();
        let name = path.as_deref().filter(|path| !is_file(path)).and_then(Path::to_str);
        if let Some(name) = name.filter(|name| session.is_database_table(name)) {
            return Ok(Target::Database(
                name.into(),
                Store { replace: self.replace, view: self.view },
            ));
        }
        if self.replace || self.view {
            Err("--replace and --view need -o DATABASE.TABLE")?;
        }
        Ok(match (path, self.format) {
            (Some(_), Some(Form::Table)) => {
                Err("a table is for the screen; choose another format")?
            }
            (Some(path), Some(Form::Data(format))) => Target::File(path, format),
            (Some(path), None) => Target::File(path.clone(), Format::of_path(&path)?),
            (None, Some(Form::Data(format))) if on_terminal && format.is_binary() => {
                Err("a terminal cannot show that format; name a file with -o")?
            }
            (None, Some(Form::Data(format))) => Target::Stream(format),
            (None, None) if !on_terminal => Target::Stream(Format::Csv),
            (None, _) => Target::Table { most_rows: self.max_rows },
        })
    }

    /// The extension for a file whose name is ours to choose.
    pub fn extension(&self) -> &'static str {
        let Some(Form::Data(chosen)) = self.format else { return "csv" };
        Format::NAMES.into_iter().find(|name| name.parse().ok() == Some(chosen)).unwrap_or("csv")
    }
}

impl Target {
    pub fn is_kept(&self) -> bool {
        matches!(self, Self::File(..) | Self::Database(..))
    }

    pub fn write(&self, session: &Session, table: &Table) -> transom::Result<()> {
        match *self {
            Self::File(ref path, format) => {
                let rows = progress::during(session, || table.write_as(path, format))?;
                if io::stderr().is_terminal() {
                    say(format_args!("rows written to {}: {rows}", path.display()));
                }
            }
            Self::Database(ref name, how) => {
                let rows = progress::during(session, || table.store(name, how))?;
                if io::stderr().is_terminal() && !how.view {
                    say(format_args!("rows written to {name}: {rows}"));
                }
            }
            Self::Stream(format) => {
                progress::until_output(session, || match io::stdout().is_terminal() {
                    true => table.write_to(Screen, format),
                    false => table.write_to(io::stdout(), format),
                })?;
            }
            Self::Table { most_rows } => {
                let width = terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
                let text = progress::during(session, || match table.is_explanation() {
                    true => explanation(table),
                    false => grid::draw(table, most_rows, width),
                })?;
                io::stdout().write_all(text.as_bytes())?;
            }
        }
        Ok(io::stdout().flush()?)
    }
}

/// The plans of an `EXPLAIN`, whose lines a table would cut.
fn explanation(table: &Table) -> transom::Result<String> {
    let mut text = String::new();
    for batch in table.stream()? {
        for cell in transom::cells(&batch?)?.into_iter().flatten().flatten() {
            text += &(harmless(&cell, &['\n']) + "\n");
        }
    }
    Ok(text)
}
