//! Runs asynchronous work for a blocking caller.
//!
//! The work is polled on the caller's own thread, so a small query never waits for another one.

use std::cell::RefCell;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, process, thread};

use futures::FutureExt;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::{Error, ErrorKind, Result};

const INTERRUPT_PERIOD: Duration = Duration::from_millis(50);

/// Asked every 50 ms, on the thread that waits for a query, whether to give up.
#[derive(Clone)]
pub struct Interrupt(Arc<dyn Fn() -> bool + Send + Sync>);

impl Interrupt {
    /// Once `wanted` returns true, the waiting call fails with [`ErrorKind::Cancelled`].
    pub fn when(wanted: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(wanted))
    }

    /// From now on, calls on this thread obey this interrupt in place of their session's. Threads
    /// that share a session can thus be cancelled one at a time.
    pub fn govern_this_thread(self) {
        OF_THREAD.set(Some(self));
    }
}

thread_local! {
    static OF_THREAD: RefCell<Option<Interrupt>> = const { RefCell::new(None) };
}

impl fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Interrupt")
    }
}

#[derive(Debug)]
pub(crate) struct Driver {
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    handle: Handle,
    interrupt: Option<Interrupt>,
    /// Outlives one call, since a stream may yield many quick batches and never wait.
    next_check: Mutex<Instant>,
    process: u32,
}

impl Driver {
    pub fn new(threads: usize, interrupt: Option<Interrupt>) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("transom")
            .thread_stack_size(8 << 20)
            .enable_all()
            .build()?;
        let (handle, process) = (runtime.handle().clone(), process::id());
        let next_check = Mutex::new(Instant::now());
        Ok(Self { runtime: Some(runtime), handle, interrupt, next_check, process })
    }

    /// Waits for `work`. An interrupt drops it, which stops its tasks; a panic becomes an error.
    pub fn run<T: Send>(&self, work: impl Future<Output = Result<T>> + Send) -> Result<T> {
        if process::id() != self.process {
            let message = "a session's threads do not survive fork(); start one in this process";
            return Err(Error::new(ErrorKind::Query, message));
        }
        // A thread that is ending may have dropped its own already.
        let own = OF_THREAD.try_with(|own| own.borrow().clone()).ok().flatten();
        let interrupt = own.as_ref().or(self.interrupt.as_ref());
        let work = AssertUnwindSafe(self.interruptible(interrupt, Box::pin(work))).catch_unwind();
        let outcome = match Handle::try_current() {
            // Tokio refuses to block a thread that runs another runtime's tasks.
            Ok(_) => thread::scope(|scope| scope.spawn(|| self.handle.block_on(work)).join()),
            Err(_) => Ok(self.handle.block_on(work)),
        };
        outcome.flatten().unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
    }

    async fn interruptible<T>(
        &self,
        interrupt: Option<&Interrupt>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(Interrupt(wanted)) = interrupt else { return work.await };
        let mut work = pin!(work);
        let mut due = self.check_is_due();
        loop {
            if due && wanted() {
                return Err(Error::new(ErrorKind::Cancelled, "the query was cancelled"));
            }
            if let Ok(result) = tokio::time::timeout(INTERRUPT_PERIOD, &mut work).await {
                return result;
            }
            due = true;
        }
    }

    fn check_is_due(&self) -> bool {
        let mut next = self.next_check.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let due = now >= *next;
        if due {
            *next = now + INTERRUPT_PERIOD;
        }
        due
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // An ordinary drop waits for abandoned work, and panics inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
