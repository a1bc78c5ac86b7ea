//! A session's memory limit.

use std::fmt;
use std::sync::{Arc, LazyLock};

use datafusion::common::Result;
use datafusion::execution::memory_pool::{
    GreedyMemoryPool, MemoryLimit, MemoryPool, MemoryReservation,
};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, get_current_pid};

/// Three quarters of the memory of the machine, or of the container if that has less.
pub(crate) static DEFAULT_LIMIT: LazyLock<Option<usize>> = LazyLock::new(|| {
    let (mut system, pid) = (System::new().ok()?, get_current_pid().ok()?);
    system.refresh_memory();
    let own = ProcessesToUpdate::Some(&[pid]);
    system.refresh_processes_specifics(own, false, ProcessRefreshKind::nothing().without_tasks());
    let container = system.process(pid).and_then(|process| process.cgroup_limits());
    let total = container.map_or(system.total_memory(), |limits| limits.total_memory);
    usize::try_from(total / 4 * 3).ok().filter(|&bytes| bytes > 0)
});

/// The pool for a limit that the user chose, or else for the default one.
pub(crate) fn pool(chosen: Option<usize>) -> Option<Arc<dyn MemoryPool>> {
    Some(match chosen {
        Some(bytes) => Arc::new(GreedyMemoryPool::new(bytes)),
        None => Arc::new(ForSpillers(GreedyMemoryPool::new((*DEFAULT_LIMIT)?))),
    })
}

/// Limits only the operators that can spill. To refuse a join would fail a query that may well
/// fit, since DataFusion counts a whole buffer for each slice of it.
#[derive(Debug)]
struct ForSpillers(GreedyMemoryPool);

impl ForSpillers {
    fn pool_of(&self, reservation: &MemoryReservation) -> Option<&GreedyMemoryPool> {
        reservation.consumer().can_spill().then_some(&self.0)
    }
}

impl fmt::Display for ForSpillers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl MemoryPool for ForSpillers {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.pool_of(reservation).inspect(|pool| pool.grow(reservation, bytes));
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.pool_of(reservation).inspect(|pool| pool.shrink(reservation, bytes));
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        self.pool_of(reservation).map_or(Ok(()), |pool| pool.try_grow(reservation, bytes))
    }

    fn reserved(&self) -> usize {
        self.0.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.0.memory_limit()
    }
}
