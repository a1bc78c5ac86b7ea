//! From a new socket to a client that has proved its password.
//!
//! Until then pgwire accepts no message of more than 10,000 bytes.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{SinkExt, StreamExt};
use pgwire::api::auth::sasl::SASLAuthStartupHandler;
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramAuth, gen_salted_password};
use pgwire::api::auth::{AuthSource, LoginInfo, Password, ServerParameterProvider, StartupHandler};
use pgwire::api::{ClientInfo, PgWireConnectionState};
use pgwire::error::PgWireResult;
use pgwire::messages::PgWireFrontendMessage as Message;
use pgwire::tokio::TlsAcceptor;
use pgwire::tokio::server::negotiate_tls;
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::cancel::{Watch, Watches};
use crate::error::{Error, code};
use crate::settings::Settings;
use crate::values::hex;
use crate::wire::Wire;
use crate::{Options, USER};

const TIME_TO_LOG_IN: Duration = Duration::from_secs(10);

/// 128 random bits.
pub fn generate_password() -> io::Result<String> {
    Ok(hex(&random::<16>()?))
}

fn random<const BYTES: usize>() -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

pub struct Client {
    pub wire: Wire,
    pub settings: Settings,
    pub watch: Arc<Watch>,
    pub pid: i32,
    /// Counts against the limit on connections until it is dropped.
    pub seat: OwnedSemaphorePermit,
}

pub struct Door {
    tls: Option<TlsAcceptor>,
    scram: SASLAuthStartupHandler<Greeting>,
    seats: Arc<Semaphore>,
    watches: Watches,
}

impl Door {
    pub fn new(options: Options) -> io::Result<Self> {
        let salt = random::<16>()?;
        let salted = gen_salted_password(options.password, &salt, SCRAM_ITERATIONS)?;
        let mut scram = ScramAuth::new(Arc::new(Secret { salt, salted, decoy: random::<32>()? }));
        if let Some(tls) = &options.tls {
            scram.configure_certificate(&tls.chain_pem)?;
        }
        Ok(Self {
            tls: options.tls.map(|tls| tls.acceptor),
            scram: SASLAuthStartupHandler::new(Arc::new(Greeting)).with_scram(scram),
            seats: Arc::new(Semaphore::new(options.max_connections)),
            watches: Watches::default(),
        })
    }

    /// `None` if the peer is refused, takes too long, or came only to cancel a query.
    pub async fn admit(&self, socket: TcpStream) -> Option<Client> {
        tokio::time::timeout(TIME_TO_LOG_IN, self.converse(socket)).await.ok()?
    }

    async fn converse(&self, socket: TcpStream) -> Option<Client> {
        let socket = socket.into_std().ok()?;
        let peer = socket.try_clone().and_then(TcpStream::from_std).ok()?;
        let socket = TcpStream::from_std(socket).ok()?;
        let mut socket = negotiate_tls::<()>(socket, self.tls.clone()).await.ok()??;
        let refusal = loop {
            let message = match socket.next().await?.ok()? {
                // Many drivers send this without TLS, whatever their connection uses.
                Message::CancelRequest(request) => {
                    self.watches.cancel(request.pid, &request.secret_key);
                    return socket.close().await.ok().and(None);
                }
                _ if self.tls.is_some() && !socket.is_secure() => {
                    break Error::new(code::UNAUTHORIZED, "this server requires TLS");
                }
                message @ (Message::Startup(_) | Message::PasswordMessageFamily(_)) => message,
                _ => break Error::new(code::PROTOCOL, "expected a password"),
            };
            // Taken anew for each step, so that a stranger who stalls holds none.
            let Ok(seat) = self.seats.clone().try_acquire_owned() else {
                break Error::new(code::TOO_MANY_CONNECTIONS, "too many clients already");
            };
            if let Err(error) = self.scram.on_startup(&mut socket, message).await {
                break error.into();
            }
            if matches!(socket.state(), PgWireConnectionState::ReadyForQuery) {
                let (pid, key) = socket.pid_and_secret_key();
                let watch = self.watches.register(pid, key, peer);
                let settings = Settings::at_startup(socket.metadata());
                let parts = socket.into_parts();
                let wire = Wire::new(parts.io, parts.read_buf);
                return Some(Client { wire, settings, watch, pid, seat });
            }
        };
        socket.send(refusal.response("FATAL")).await.ok()?;
        socket.close().await.ok().and(None)
    }
}

struct Secret {
    salt: Vec<u8>,
    salted: Vec<u8>,
    /// What no password gives, so that another user fails as a wrong password does.
    decoy: Vec<u8>,
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Secret")
    }
}

#[async_trait]
impl AuthSource for Secret {
    async fn get_password(&self, login: &LoginInfo) -> PgWireResult<Password> {
        let salted = if login.user() == Some(USER) { &self.salted } else { &self.decoy };
        Ok(Password::new(Some(self.salt.clone()), salted.clone()))
    }
}

/// The settings that a client is told of as it logs in.
struct Greeting;

impl ServerParameterProvider for Greeting {
    fn server_parameters<C: ClientInfo>(&self, client: &C) -> Option<HashMap<String, String>> {
        let settings = Settings::at_startup(client.metadata());
        Some(settings.reported().map(|(name, value)| (name.into(), value.into())).collect())
    }
}
