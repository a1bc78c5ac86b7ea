//! `transom.toml`: databases, files, views and the cache.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;
use transom_remote::Database;

use crate::catalog::Entry;
use crate::{Cache, Error, ErrorKind, Result, Session};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(default)]
    sources: BTreeMap<String, SourceEntry>,
    #[serde(default)]
    tables: BTreeMap<String, PathBuf>,
    #[serde(default)]
    views: BTreeMap<String, String>,
    cache: Option<CacheEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SourceEntry {
    url: String,
    password_env: Option<String>,
    #[serde(default)]
    allow_movement: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CacheEntry {
    source: String,
    #[serde(default)]
    automatic: bool,
}

impl Session {
    /// Adds what a `transom.toml` lists. A source or a view is opened when a query needs it.
    pub fn configure(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let wrong = |cause: &str| Error::query(format!("{}: {cause}", path.display()));
        let text = fs::read_to_string(path).map_err(|cause| {
            Error::new(ErrorKind::Io, format!("cannot read {}: {cause}", path.display()))
        })?;
        let config: Config =
            toml::from_str(&text).map_err(|error| wrong(&without_values(&error, &text)))?;
        if let Some(cache) =
            config.cache.as_ref().filter(|it| !config.sources.contains_key(&it.source))
        {
            return Err(wrong(&format!("the cache, {:?}, is not among the sources", cache.source)));
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        for (name, mut source) in config.sources {
            let variable = |variable: &String| {
                env::var(variable).map_err(|_| {
                    wrong(&format!("the variable that {name}'s password_env names is not set"))
                })
            };
            if let Some(file) = source.url.strip_prefix("sqlite://") {
                source.url = format!(
                    "sqlite://{}",
                    Path::new(&folder.to_string_lossy().replace('%', "%25")).join(file).display()
                );
            }
            let password = source.password_env.as_ref().map(variable).transpose()?;
            let cache = config.cache.as_ref().filter(|cache| cache.source == name);
            let cache = cache
                .map(|cache| if cache.automatic { Cache::Automatic } else { Cache::OnRequest });
            self.add_database(
                Database::new(&name, &source.url, password, source.allow_movement)?,
                cache,
            );
        }
        for (name, file) in config.tables {
            self.register(&name, if file.starts_with("~") { file } else { folder.join(file) })?;
        }
        for (name, query) in config.views {
            self.catalog().insert(&name, Entry::Query(query.into()));
        }
        Ok(())
    }
}

/// The parser's own message quotes the line, and sometimes the value, which may hold a password.
fn without_values(error: &toml::de::Error, text: &str) -> String {
    let line = error.span().map_or(1, |span| 1 + text[..span.start].matches('\n').count());
    let message = match error.message().rsplit_once(", expected") {
        Some((start, expected)) if start.starts_with("invalid") => format!("expected{expected}"),
        _ => error.message().to_owned(),
    };
    format!("line {line}: {message}")
}
