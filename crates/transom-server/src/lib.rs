//! Serves Transom's tables over the PostgreSQL protocol.
//!
//! One asynchronous thread accepts clients and checks their passwords (`login`). Each client that
//! passes gets a thread of its own, on which `connection` reads messages and calls the blocking
//! [`Session`]. A client that reads slowly blocks only that thread, and so holds its query back.
//!
//! A query's text is parsed once. Its `parameters` are put into the syntax tree, `catalog` rewrites
//! what only PostgreSQL would know, and [`transom::guest`] plans it over the published tables.

mod cancel;
mod catalog;
mod command;
mod connection;
mod error;
mod execute;
mod login;
mod parameters;
mod rows;
mod settings;
mod statement;
mod syntax;
mod tls;
mod transaction;
mod values;
mod wire;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use transom::Session;

use crate::catalog::Catalog;
use crate::login::Door;
pub use crate::login::generate_password;
pub use crate::tls::Tls;

/// The only user.
pub const USER: &str = "transom";
/// The database's name in the catalog. A client may ask for any.
const DATABASE: &str = "transom";
/// The most connections that have yet to log in. Further ones wait to be accepted.
const MOST_STRANGERS: usize = 128;

/// Takes what the server's owner should know, and a client may not.
pub type Log = fn(&str);

pub struct Options<'a> {
    /// Any but a loopback address needs `tls`.
    pub address: SocketAddr,
    pub password: &'a str,
    /// If set, clients must use it.
    pub tls: Option<Tls>,
    pub max_connections: usize,
    pub log: Log,
}

/// A read-only server of one session's tables. All clients share its threads and memory limit.
pub struct Server {
    listener: TcpListener,
    door: Arc<Door>,
    catalog: Arc<Catalog>,
}

impl Server {
    pub fn bind(session: Session, options: Options) -> io::Result<Self> {
        let address = options.address;
        if options.tls.is_none() && !address.ip().to_canonical().is_loopback() {
            return Err(io::Error::other(format!(
                "{} is not a loopback address, so it needs TLS: give --tls-cert and --tls-key",
                address.ip()
            )));
        }
        let catalog = Arc::new(Catalog::new(session, options.log));
        let door = Arc::new(Door::new(options)?);
        let listener = TcpListener::bind(address)
            .map_err(|error| io::Error::other(format!("cannot listen on {address}: {error}")))?;
        Ok(Self { listener, door, catalog })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves until the process ends.
    pub fn run(self) -> io::Result<()> {
        self.listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.accept())
    }

    async fn accept(self) -> io::Result<()> {
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        let strangers = Arc::new(Semaphore::new(MOST_STRANGERS));
        while let Ok(place) = strangers.clone().acquire_owned().await {
            let Ok((socket, _)) = listener.accept().await else {
                // Most likely there are no file descriptors left, until a client leaves.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (door, catalog) = (self.door.clone(), self.catalog.clone());
            tokio::spawn(async move {
                if let Some(client) = door.admit(socket).await {
                    connection::spawn(client, catalog);
                }
                drop(place);
            });
        }
        Ok(())
    }
}
