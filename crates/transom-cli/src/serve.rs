//! `transom serve`.

use std::env::{self, VarError};
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::Args;
use transom_server::{Options, Server, Tls, USER, generate_password};

use crate::Result;
use crate::arguments::{Engine, Tables};
use crate::terminal::say;

/// Let psql, drivers and BI tools query tables, over the PostgreSQL protocol
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The port to listen on; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 5432)]
    port: u16,
    /// The address to listen on. Any but a loopback one needs TLS
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    host: IpAddr,
    /// A certificate chain in PEM. With it, connections without TLS are refused
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The most clients at one time
    #[arg(long, value_name = "N", default_value = "100")]
    max_connections: NonZeroU16,
    #[command(flatten)]
    tables: Tables,
    #[command(flatten)]
    engine: Engine,
}

const EXAMPLES: &str = "\
The user is transom. The password is TRANSOM_PASSWORD, or else one is generated and shown.

Example:
  transom serve --port 5433 -t trades=trades.csv
  psql -h 127.0.0.1 -p 5433 -U transom -c 'SELECT count(*) FROM trades'";

impl Arguments {
    pub fn run(self) -> Result<()> {
        let chosen = match env::var("TRANSOM_PASSWORD") {
            Err(VarError::NotUnicode(_)) => Err("TRANSOM_PASSWORD is not valid UTF-8")?,
            chosen => chosen.ok().filter(|password| !password.is_empty()),
        };
        let password = chosen.clone().map_or_else(generate_password, Ok)?;
        let tls = self.tls_cert.zip(self.tls_key).map(|(chain, key)| Tls::load(&chain, &key));
        let options = Options {
            address: SocketAddr::new(self.host, self.port),
            password: &password,
            tls: tls.transpose()?,
            max_connections: self.max_connections.get().into(),
            log: |message| say(message),
        };
        let session = self.engine.start()?;
        self.tables.register(&session)?;
        let server = Server::bind(session, options)?;
        if chosen.is_none() {
            say(format_args!("password: {password} (set TRANSOM_PASSWORD to choose one)"));
        }
        say(format_args!("listening on postgresql://{USER}@{}/transom", server.address()?));
        Ok(server.run()?)
    }
}
