//! The arguments with which every command starts its session.

use clap::error::ErrorKind::ValueValidation;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use transom::{Options, ReadOptions, Session};

use crate::databases::{Databases, source};
use crate::signals;

#[derive(Args)]
#[command(next_help_heading = "Resources")]
pub struct Engine {
    /// The most memory to use before spilling to disk, such as 2GB [default: 75% of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = transom::parse_size)]
    memory: Option<usize>,
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    #[command(flatten)]
    databases: Databases,
    #[command(flatten)]
    reading: Reading,
}

impl Engine {
    pub fn start(&self) -> crate::Result<Session> {
        let session = Session::with_options(Options {
            memory: self.memory,
            threads: self.threads,
            read: self.reading.0.clone(),
            interrupt: Some(signals::interrupt()),
        })?;
        self.databases.attach(&session)?;
        Ok(session)
    }
}

#[derive(Args)]
pub struct Tables {
    /// Name a file, a glob, standard input (-) or a database's table as a table
    #[arg(short, long = "table", value_name = "NAME=PATH", value_parser = name_and_path)]
    tables: Vec<(String, String)>,
}

impl Tables {
    pub fn register(&self, session: &Session) -> transom::Result<()> {
        self.tables
            .iter()
            .try_for_each(|(name, path)| session.register(name, source(session, path.as_ref())?))
    }
}

fn name_and_path(text: &str) -> Result<(String, String), &'static str> {
    let (name, path) = text.split_once('=').ok_or("write it as NAME=PATH")?;
    Ok((name.to_owned(), path.to_owned()))
}

/// One flag for each option that the reader describes.
struct Reading(ReadOptions);

impl Args for Reading {
    fn augment_args(command: Command) -> Command {
        command.args(ReadOptions::HELP.iter().map(|option| {
            Arg::new(option.name)
                .long(option.name)
                .value_name(option.value)
                .allow_negative_numbers(true)
                .help(option.help)
                .help_heading("Reading files")
                .action(if option.repeats { ArgAction::Append } else { ArgAction::Set })
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Reading {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut reading = Self(ReadOptions::default());
        reading.update_from_arg_matches(matches).map(|()| reading)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for option in ReadOptions::HELP {
            for value in matches.get_many::<String>(option.name).into_iter().flatten() {
                self.0.set(option.name, value).map_err(|e| clap::Error::raw(ValueValidation, e))?;
            }
        }
        Ok(())
    }
}
