//! Where a database is, and how to reach it safely.

use std::net::IpAddr;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::error::misuse;
use crate::{Error, Result};

/// It has no `Debug`, since it holds a password.
#[derive(Clone)]
pub(crate) enum Address {
    Postgres(Login),
    MySql(Login),
    Sqlite(PathBuf),
}

#[derive(Clone)]
pub(crate) struct Login {
    /// A name, an IP address, or the path of a Unix socket.
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<String>,
    pub database: Option<String>,
    pub tls: Tls,
    pub root_certificate: Option<PathBuf>,
}

/// PostgreSQL's `sslmode`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tls {
    Disable,
    Prefer,
    Require,
    VerifyFull,
}

impl Address {
    /// `password` serves if the URL has none.
    pub fn parse(url: &str, password: Option<String>) -> Result<Self> {
        Ok(match url.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                Self::Postgres(Login::parse(url, 5432, password.or(variable("PGPASSWORD")))?)
            }
            Some(("mysql" | "mariadb", _)) => {
                Self::MySql(Login::parse(url, 3306, password.or(variable("MYSQL_PWD")))?)
            }
            Some(("sqlite", path)) => Self::Sqlite(decoded(path).into()),
            _ => misuse!("the URL must start with postgres://, mysql://, mariadb:// or sqlite://"),
        })
    }

    pub fn is_on_this_machine(&self) -> bool {
        match self {
            Self::Postgres(login) | Self::MySql(login) => is_local(&login.host),
            Self::Sqlite(_) => true,
        }
    }
}

impl Login {
    fn parse(text: &str, port: u16, password: Option<String>) -> Result<Self> {
        const ADVICE: &str = "write any of # / ? @ % in a password as %23 %2F %3F %40 %25";
        let url = Url::parse(text)
            .map_err(|cause| Error::Usage(format!("the URL is wrong ({cause}); {ADVICE}")))?;
        // Otherwise part of a password could pass for a host, and be shown as one.
        if text[url.scheme().len() + 3..]
            .split_once(['/', '?', '#'])
            .is_some_and(|(_, rest)| rest.contains('@'))
        {
            misuse!("the URL is wrong; {ADVICE}");
        }
        let given = |text: &str| Some(decoded(text)).filter(|text| !text.is_empty());
        let mut host = url.host_str().and_then(|host| given(host.trim_matches(['[', ']'])));
        let (mut user, mut password) =
            (given(url.username()), url.password().map(decoded).or(password));
        let (mut tls, mut root_certificate) = (None, None);
        for (key, value) in url.query_pairs() {
            match (&*key, &*value) {
                ("host" | "socket", _) => host = Some(value.into()),
                ("user", _) => user = Some(value.into()),
                ("password", _) => password = Some(value.into()),
                ("sslrootcert", path) => root_certificate = Some(path.into()),
                ("sslmode", "disable") => tls = Some(Tls::Disable),
                ("sslmode", "prefer") => tls = Some(Tls::Prefer),
                ("sslmode", "require") => tls = Some(Tls::Require),
                ("sslmode", "verify-full") => tls = Some(Tls::VerifyFull),
                ("sslmode", _) => {
                    misuse!("sslmode must be disable, prefer, require or verify-full")
                }
                _ => misuse!("a URL's options are sslmode, sslrootcert, host, user and password"),
            }
        }
        let host = host.unwrap_or_else(|| "localhost".to_owned());
        let tls = match (tls, &root_certificate) {
            (None | Some(Tls::Require), Some(_)) => Tls::VerifyFull,
            (None, None) if is_local(&host) => Tls::Disable,
            (tls, _) => tls.unwrap_or(Tls::VerifyFull),
        };
        let Some(user) = user.or(variable("USER")) else { misuse!("the URL names no user") };
        let (port, database) =
            (url.port().unwrap_or(port), given(url.path().trim_start_matches('/')));
        Ok(Self { host, port, user, password, database, tls, root_certificate })
    }
}

fn is_local(host: &str) -> bool {
    host == "localhost"
        || host.starts_with('/')
        || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
