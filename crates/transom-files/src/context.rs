//! What reading and writing are given: threads, a progress counter and a cancel flag.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use futures::channel::oneshot;
use rayon::ThreadPool;

use crate::{Error, Result};

/// The default uses Rayon's global pool and is never cancelled.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub pool: Option<Arc<ThreadPool>>,
    /// A limit in bytes, of which the rows that are being read or written take a small share.
    pub memory: Option<usize>,
    pub progress: Arc<Progress>,
    /// Set it, from any thread, to end [`FileTable::open`](crate::FileTable::open) with
    /// [`Error::Cancelled`]. Scans and writes end when they are dropped.
    pub cancelled: Arc<AtomicBool>,
}

/// Counts work as it is done, for another thread to show.
#[derive(Debug, Default)]
pub struct Progress {
    /// Bytes of input passed over. A file that is passed over twice counts twice.
    pub bytes_read: AtomicU64,
    /// What `bytes_read` will reach when the passes begun so far have ended.
    pub bytes_to_read: AtomicU64,
    pub rows_written: AtomicU64,
}

impl Progress {
    pub fn reset(&self) {
        for counter in [&self.bytes_read, &self.bytes_to_read, &self.rows_written] {
            counter.store(0, Relaxed);
        }
    }

    pub(crate) fn plan(&self, bytes: u64) {
        self.bytes_to_read.fetch_add(bytes, Relaxed);
    }

    pub(crate) fn read(&self, bytes: u64) {
        self.bytes_read.fetch_add(bytes, Relaxed);
    }

    pub(crate) fn wrote(&self, rows: usize) {
        self.rows_written.fetch_add(rows as u64, Relaxed);
    }
}

impl Context {
    pub(crate) fn threads(&self) -> usize {
        self.pool.as_deref().map_or_else(rayon::current_num_threads, |p| p.current_num_threads())
    }

    /// About the most rows, in bytes, for one job. Several jobs for each thread run ahead.
    pub(crate) fn job_bytes(&self) -> usize {
        self.memory.map_or(usize::MAX, |limit| (limit / 16 / self.threads()).max(4 << 20))
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Runs `job` so that its parallel iterators use the pool, and blocks until it is done.
    pub(crate) fn install<T: Send>(&self, job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        match &self.pool {
            Some(pool) => pool.install(|| contain(job)),
            None => contain(job),
        }
    }

    /// Starts `job` on the pool at once. It is skipped if the future is dropped before its turn.
    pub(crate) fn spawn<T, J>(&self, job: J) -> impl Future<Output = Result<T>> + use<T, J>
    where
        T: Send + 'static,
        J: FnOnce() -> Result<T> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        let run = move || {
            if !sender.is_canceled() {
                sender.send(contain(job)).ok();
            }
        };
        match &self.pool {
            Some(pool) => pool.spawn_fifo(run),
            None => rayon::spawn_fifo(run),
        }
        async { receiver.await.unwrap_or(Err(Error::Cancelled)) }
    }
}

/// Decoders of binary formats panic on some damaged files, and Rayon would abort the process.
fn contain<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
        Err(Error::Invalid(format!("a file could not be processed, and may be damaged: {text}")))
    })
}
