//! The reasons to stop a query: a cancel request, a timeout, or a client that has gone.

use std::collections::HashMap;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::FutureExt;
use pgwire::messages::startup::SecretKey;
use tokio::io::Interest;
use tokio::net::TcpStream;

use crate::error::{Error, Result, code};

/// No lock here guards anything that a panic could leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Watches over one connection.
pub struct Watch {
    cancelled: AtomicBool,
    deadline: Mutex<Option<Instant>>,
    /// A second handle on the client's socket.
    peer: TcpStream,
}

impl Watch {
    /// A request that came while nothing ran is not meant for the next query.
    pub fn forget_requests(&self) {
        self.cancelled.store(false, Relaxed);
    }

    pub fn allow(&self, time: Option<Duration>) {
        *lock(&self.deadline) = time.and_then(|time| Instant::now().checked_add(time));
    }

    /// Fails if the query should stop.
    pub fn check(&self) -> Result<()> {
        let reason = if self.cancelled.load(Relaxed) {
            "user request"
        } else if lock(&self.deadline).is_some_and(|deadline| Instant::now() >= deadline) {
            "statement timeout"
        } else if self.peer_has_gone() {
            "a closed connection"
        } else {
            return Ok(());
        };
        Err(Error::new(code::CANCELLED, format!("canceling statement due to {reason}")))
    }

    /// Sees a hang-up even behind bytes that have not been read, as a peek would not.
    fn peer_has_gone(&self) -> bool {
        let state = self.peer.ready(Interest::READABLE).now_or_never();
        matches!(state, Some(Ok(state)) if state.is_read_closed())
    }
}

/// Every connection, by the process number and secret key that its client was given.
#[derive(Default)]
pub struct Watches(Mutex<HashMap<(i32, Bytes), Weak<Watch>>>);

impl Watches {
    pub fn register(&self, pid: i32, key: SecretKey, peer: TcpStream) -> Arc<Watch> {
        let watch = Arc::new(Watch { cancelled: false.into(), deadline: None.into(), peer });
        let mut watches = lock(&self.0);
        watches.retain(|_, watch| watch.strong_count() > 0);
        watches.insert((pid, key.to_bytes()), Arc::downgrade(&watch));
        watch
    }

    pub fn cancel(&self, pid: i32, key: &SecretKey) {
        if let Some(watch) = lock(&self.0).get(&(pid, key.to_bytes())).and_then(Weak::upgrade) {
            watch.cancelled.store(true, Relaxed);
        }
    }
}
