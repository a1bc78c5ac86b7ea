//! Ctrl-C and termination.
//!
//! By default a signal ends the process at once, which is right unless a file is half written or a
//! shell should live on. In those cases the first signal cancels the query instead, and a second
//! one still ends the process.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

pub use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use transom::Interrupt;

static CAUGHT: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// From now on these signals cancel the query.
pub fn catch(signals: &[i32]) -> io::Result<()> {
    for &signal in signals {
        flag::register_conditional_default(signal, CAUGHT.clone())?;
        flag::register_usize(signal, SIGNAL.clone(), signal as usize)?;
        flag::register(signal, CAUGHT.clone())?;
    }
    Ok(())
}

pub fn interrupt() -> Interrupt {
    Interrupt::when(|| CAUGHT.load(SeqCst))
}

pub fn forget() {
    CAUGHT.store(false, SeqCst);
}

/// Dies of the signal that was caught, so that a script that ran the command stops too.
pub fn end_if_caught() {
    if CAUGHT.load(SeqCst) {
        low_level::emulate_default_handler(SIGNAL.load(SeqCst) as i32).ok();
    }
}
