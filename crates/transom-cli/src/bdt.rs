//! `transom bdt`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use transom::explain::{Severity, count};
use transom::{Format, Session};
use transom_bdt::{Error, Focus, Inputs, Plan, Report, Transform};

use crate::arguments::Engine;
use crate::document::{self, Form};
use crate::output::Output;
use crate::signals::{self, SIGINT, SIGTERM};
use crate::terminal::say;
use crate::{Result, progress};

/// Run, explain and check Salesforce batch data transforms and recipes
#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Run),
    Explain(Explain),
    Lint(Lint),
    Sql(Sql),
}

#[derive(Args)]
struct Subject {
    /// The transform's JSON
    file: PathBuf,
    /// The folder that holds each input object as NAME.csv or NAME.parquet
    #[arg(short, long, value_name = "DIR")]
    input: Option<PathBuf>,
    /// Which of the file's definitions, from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    definition: usize,
}

/// Run a transform on local files, and save each output in a folder
#[derive(Args)]
#[command(
    mut_arg("input", |input| input.required(true)),
    mut_arg("path", |output| output.required_unless_present("node").help(
        "The folder for the outputs; with --node, a file in place of standard output"
    )),
    mut_arg("format", |format| format.help("csv (the default), tsv, jsonl, parquet, arrow, xlsx")),
)]
struct Run {
    #[command(flatten)]
    subject: Subject,
    /// Show this node's rows, and write no output
    #[arg(long, value_name = "ID")]
    node: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    engine: Engine,
}

/// Say what a transform does. This needs no data
#[derive(Args)]
struct Explain {
    #[command(flatten)]
    subject: Subject,
    /// Only the summary and the outputs
    #[arg(long, conflicts_with_all = ["node", "lineage", "field"])]
    summary: bool,
    /// Only this node
    #[arg(long, value_name = "ID")]
    node: Option<String>,
    /// This node and all that feed it
    #[arg(long, value_name = "ID", conflicts_with_all = ["node", "field"])]
    lineage: Option<String>,
    /// Trace a field back to the inputs, from an output or from --node
    #[arg(long, value_name = "NAME")]
    field: Option<String>,
    /// Do not hide Salesforce record ids
    #[arg(long)]
    show_ids: bool,
    /// [default: that of the extension of -o, or else text]
    #[arg(long, value_enum)]
    format: Option<Page>,
    /// Write to this file
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    engine: Engine,
}

#[derive(Clone, Copy, ValueEnum)]
enum Page {
    Text,
    Json,
    Html,
}

/// Check a transform. With --input, also check types and count the rows that tie
#[derive(Args)]
struct Lint {
    #[command(flatten)]
    subject: Subject,
    /// Fail on warnings too, not only on errors
    #[arg(long)]
    strict: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Form,
    #[command(flatten)]
    engine: Engine,
}

/// Print a transform as a script for `transom sql`, with a query for each output
#[derive(Args)]
struct Sql {
    #[command(flatten)]
    subject: Subject,
    /// Only the query for this node
    #[arg(long, value_name = "ID")]
    node: Option<String>,
    #[command(flatten)]
    engine: Engine,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        match self.command {
            Command::Run(arguments) => arguments.run(),
            Command::Explain(arguments) => arguments.run(),
            Command::Lint(arguments) => arguments.run(),
            Command::Sql(arguments) => arguments.run(),
        }
    }
}

/// The exit status for errors that have one of their own.
pub fn status(error: &(dyn std::error::Error + 'static)) -> Option<u8> {
    match error.downcast_ref()? {
        Error::NotFound(_) => Some(2),
        Error::Definition { .. } => Some(3),
        _ => None,
    }
}

impl Subject {
    fn open(&self) -> transom_bdt::Result<Transform> {
        Transform::open(&self.file, self.definition)
    }

    fn plan<'a>(&self, transform: &'a Transform, session: &Session) -> Plan<'a> {
        match &self.input {
            Some(folder) => {
                progress::during(session, || transform.bind(&Inputs::folder(session, folder)))
            }
            None => transform.plan(),
        }
    }
}

impl Run {
    fn run(self) -> Result<()> {
        let (transform, session) = (self.subject.open()?, self.engine.start()?);
        let plan = self.subject.plan(&transform, &session);
        signals::catch(&[SIGINT, SIGTERM])?;
        let tell = || {
            plan.notes(self.node.as_deref()).iter().for_each(|it| say(format_args!("note: {it}")))
        };
        if let Some(node) = &self.node {
            let target = self.output.target(&session)?;
            let rows = progress::during(&session, || plan.rows(node))?;
            tell();
            return Ok(target.write(&session, &rows)?);
        }
        let format: Format = self.output.extension().parse()?;
        let folder = self.output.path.as_ref().ok_or("name a folder for the outputs with -o")?;
        let written = progress::during(&session, || plan.write(folder, format))?;
        tell();
        for output in written {
            say(format_args!("{}: {}", output.path.display(), count(output.rows, "row")));
        }
        Ok(())
    }
}

impl Explain {
    fn run(self) -> Result<()> {
        let (transform, session) = (self.subject.open()?, self.engine.start()?);
        let extension = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        let page = self.format.or_else(|| Page::from_str(extension?, true).ok());
        let form = if matches!(page, Some(Page::Json)) { Form::Json } else { Form::Text };
        let plan = self.subject.plan(&transform, &session);
        let plan = if self.show_ids { plan } else { plan.without_record_ids() };
        let focus = match (&self.node, &self.lineage) {
            (Some(node), _) => Focus::Node(node.clone()),
            (_, Some(node)) => Focus::Lineage(node.clone()),
            _ if self.summary => Focus::Summary,
            _ => Focus::Whole,
        };
        let explain = || progress::during(&session, || plan.explain(&focus));
        let text = match (&self.field, page) {
            (Some(_), Some(Page::Html)) => Err("a field's trace is text or JSON, not a page")?,
            (Some(field), _) => form.render(&plan.trace(field, self.node.as_deref())?)?,
            (None, Some(Page::Html)) => explain()?.to_html(),
            (None, _) => form.render(&explain()?)?,
        };
        document::deliver(&text, self.output.as_deref())
    }
}

impl Lint {
    fn run(self) -> Result<()> {
        let session = self.engine.start()?;
        let lint = |transform| {
            let plan = self.subject.plan(&transform, &session);
            progress::during(&session, || plan.lint())
        };
        let report = self.subject.open().map_or_else(Report::of_error, lint)?;
        let printed = document::deliver(&self.format.render(&report)?, None);
        let warnings = if self.strict { report.count(Severity::Warning) } else { 0 };
        match report.count(Severity::Error) + warnings {
            0 => printed,
            _ => Err(format!("{} did not pass", self.subject.file.display()).into()),
        }
    }
}

impl Sql {
    fn run(self) -> Result<()> {
        let (transform, session) = (self.subject.open()?, self.engine.start()?);
        document::deliver(&self.subject.plan(&transform, &session).sql(self.node.as_deref())?, None)
    }
}
