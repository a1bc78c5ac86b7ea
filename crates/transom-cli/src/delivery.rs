//! Saves what an operator gives: its table, its removed rows, its report and its summary.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs, process};

use clap::Args;
use transom::operators::Outcome;
use transom::{Format, OutputFile, Session, Table};

use crate::output::{Output, Target};
use crate::signals::{self, SIGINT, SIGTERM};
use crate::terminal::say;
use crate::{Result, progress};

#[derive(Args)]
pub struct Delivery {
    #[command(flatten)]
    output: Output,
    /// Save the result; without -o, under a new name that is printed
    #[arg(long, help_heading = "Output")]
    store: bool,
    /// Write a page with the result, a chart and a summary
    #[arg(long, value_name = "OUT.html", help_heading = "Output")]
    report: Option<PathBuf>,
}

/// A [`Delivery`] that has been checked, before any work is done for it.
pub struct Destinations {
    input: PathBuf,
    target: Target,
    /// Whether the name of the output is our own choice.
    announce: bool,
    report: Option<PathBuf>,
}

impl Delivery {
    pub fn destinations(
        mut self,
        session: &Session,
        input: &Path,
        command: &str,
    ) -> Result<Destinations> {
        let announce = self.store && self.output.path.is_none();
        if announce {
            self.output.path = Some(unique_name(input, command, self.output.extension()));
        }
        if let Some(report) = &self.report
            && self
                .output
                .path
                .iter()
                .map(PathBuf::as_path)
                .chain([input])
                .any(|p| same_file(p, report))
        {
            Err("the report would replace the input or the output; give it another name")?;
        }
        let target = self.output.target(session)?;
        Ok(Destinations { input: input.to_owned(), target, announce, report: self.report })
    }
}

impl Destinations {
    pub fn deliver(self, session: &Session, mut outcome: Outcome) -> Result<()> {
        let output = if let Target::File(path, _) = &self.target { Some(&**path) } else { None };
        let stored = if let Target::Database(name, _) = &self.target {
            Some(Path::new(name))
        } else {
            output
        };
        let shown = |path: Option<&Path>, otherwise: &str| {
            path.map_or(otherwise.to_owned(), |path| path.display().to_string())
        };
        let input = Some(&*self.input).filter(|path| path.as_os_str() != "-");
        outcome.summary.parameters.insert(0, ("Input", shown(input, "Standard input")));
        outcome.summary.parameters.extend([
            ("Output Table", shown(stored, "Standard output")),
            ("Store Results", if stored.is_some() { "Yes" } else { "No" }.to_owned()),
        ]);
        outcome.summary.reading_notes.iter().for_each(|note| say(format_args!("note: {note}")));
        if output.is_some() || self.report.is_some() || outcome.summary.rows_removed() > 0 {
            signals::catch(&[SIGINT, SIGTERM])?;
        }

        // The table goes last, since it may replace the input that the others read.
        let mut report = self.report.as_ref().map(OutputFile::create).transpose()?;
        if let Some(file) = &mut report {
            file.write_all(progress::during(session, || outcome.report())?.as_bytes())?;
        }
        let removed = match outcome.summary.rows_removed() {
            0 => None,
            _ => Some(self.save_removed(&outcome.removed, output)?),
        };
        let written = self.target.write(session, &outcome.table);
        if written.as_ref().is_err_and(|error| error.kind() != transom::ErrorKind::OutputClosed) {
            return Ok(written?);
        }
        report.map(OutputFile::commit).transpose()?;

        say(&outcome.summary);
        if let Some(path) = removed {
            say(format_args!("The removed rows are in {}", path.display()));
        }
        if self.announce {
            say(format_args!("The result is in {}", shown(output, "")));
        }
        Ok(())
    }

    /// Saves the rows beside the output, or else in a new temporary file that only the user can read.
    fn save_removed(&self, rows: &Table, output: Option<&Path>) -> Result<PathBuf> {
        let is_file = |path: &&Path| fs::symlink_metadata(path).map_or(true, |file| file.is_file());
        if let Some(output) = output.filter(is_file) {
            // Once the input has been replaced, an earlier run's rows are nowhere else.
            let replaces_input = same_file(output, &self.input);
            let (mut path, mut count) = (output.with_extension("removed.csv"), 1);
            while same_file(&path, &self.input) || (replaces_input && path.exists()) {
                count += 1;
                path = output.with_extension(format!("removed.{count}.csv"));
            }
            rows.write_as(&path, Format::Csv)?;
            return Ok(path);
        }
        let mut file =
            tempfile::Builder::new().prefix("transom-removed-").suffix(".csv").tempfile()?;
        rows.write_to(&mut file, Format::Csv)?;
        Ok(file.keep()?.1)
    }
}

/// A name in the working folder, from the user, the input, the operator and the time.
fn unique_name(input: &Path, command: &str, extension: &str) -> PathBuf {
    let user = env::var("USER").or_else(|_| env::var("USERNAME")).unwrap_or_default();
    let input = input.file_stem().unwrap_or_default().to_string_lossy();
    let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let words = format!("{user} {input} {command} {seconds} {}", process::id());
    let words: Vec<_> =
        words.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    format!("{}.{extension}", words.join("_")).into()
}

fn same_file(a: &Path, b: &Path) -> bool {
    let [a, b] =
        [a, b].map(|path| fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok());
    a.is_some() && a == b
}
