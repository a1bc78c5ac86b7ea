//! What every evaluation is given: threads, a memory budget and a cancel flag.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::ThreadPool;

use crate::{Error, Result};

/// Grants working memory. A grant lasts until the budget is dropped.
pub trait MemoryBudget: Debug + Send + Sync {
    /// Asks for `bytes` more, and fails with [`Error::TooLarge`] if they are not to be had.
    fn reserve(&self, bytes: usize) -> Result<()>;
}

/// The default uses Rayon's global pool, has no memory limit and is never cancelled.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub pool: Option<Arc<ThreadPool>>,
    pub memory: Option<Arc<dyn MemoryBudget>>,
    /// Set it, from any thread, to end the evaluation with [`Error::Cancelled`].
    pub cancelled: Arc<AtomicBool>,
    /// Keeps all work on the calling thread, whatever the pool.
    pub serial: bool,
}

impl Context {
    /// A context with a pool of its own. Clones share the pool.
    pub fn with_threads(threads: usize) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|index| format!("transom-{index}"))
            .build()
            .map_err(|error| Error::TooLarge(format!("cannot start {threads} threads: {error}")))?;
        Ok(Self { pool: Some(Arc::new(pool)), ..Self::default() })
    }

    pub fn threads(&self) -> usize {
        if self.serial {
            return 1;
        }
        self.pool
            .as_ref()
            .map_or_else(rayon::current_num_threads, |pool| pool.current_num_threads())
    }

    pub(crate) fn reserve(&self, bytes: usize) -> Result<()> {
        self.memory.as_ref().map_or(Ok(()), |budget| budget.reserve(bytes))
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
