//! The arguments that attach databases.

use std::path::{Path, PathBuf};

use clap::Args;
use transom::{Attach, Cache, Session, Source};

use crate::Result;

#[derive(Args)]
#[command(next_help_heading = "Databases")]
pub struct Databases {
    /// Read a database's tables as NAME.table; the URL starts with postgres://, mysql:// or sqlite://
    #[arg(long, value_name = "NAME=URL")]
    attach: Vec<String>,
    /// Let queries that read this database move other rows there, into temporary tables
    #[arg(long, value_name = "NAME")]
    allow_movement: Vec<String>,
    /// The database into which a CONTEXT clause may move any rows
    #[arg(long, value_name = "NAME")]
    cache: Option<String>,
    /// Also use the cache unasked, when that costs least
    #[arg(long, requires = "cache")]
    automatic_cache: bool,
    /// A transom.toml of databases, files, views and the cache
    #[arg(long, value_name = "PATH")]
    config: Option<PathBuf>,
}

impl Databases {
    pub fn attach(&self, session: &Session) -> Result<()> {
        let attached =
            self.attach.iter().map(|text| text.split_once('=').ok_or("write --attach as NAME=URL"));
        let attached = attached.collect::<Result<Vec<_>, _>>()?;
        if !self
            .allow_movement
            .iter()
            .chain(&self.cache)
            .all(|name| attached.iter().any(|it| it.0 == name))
        {
            Err("--allow-movement and --cache take a name that --attach gives")?;
        }
        self.config.iter().try_for_each(|path| session.configure(path))?;
        let kind = if self.automatic_cache { Cache::Automatic } else { Cache::OnRequest };
        for (name, url) in attached {
            let allow_movement = self.allow_movement.iter().any(|it| it == name);
            let cache = (self.cache.as_deref() == Some(name)).then_some(kind);
            session.attach_with(name, url, Attach { allow_movement, cache })?;
        }
        Ok(())
    }
}

/// A file, or if there is none of that name, a database's table or a view.
pub fn source(session: &Session, path: &Path) -> transom::Result<Source> {
    let Some(name) = path.to_str().filter(|_| !path.exists()) else { return Ok(path.into()) };
    match session.table(name) {
        Err(_) if !session.is_database_table(name) => Ok(path.into()),
        table => table.map(Source::from),
    }
}
