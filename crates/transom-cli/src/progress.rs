//! A line on standard error that shows how far long work has come.

use std::io::{self, IsTerminal};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError::Timeout};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{DecimalBytes, HumanCount, ProgressBar};
use transom::{Progress, Session};

const QUIET_START: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_millis(100);

/// Runs `work`, and shows its progress if it is slow and standard error is a terminal.
pub fn during<T>(session: &Session, work: impl FnOnce() -> T) -> T {
    watch(session, false, work)
}

/// As [`during`], for work whose rows may reach the same terminal: it ends at the first of them.
pub fn until_output<T>(session: &Session, work: impl FnOnce() -> T) -> T {
    watch(session, true, work)
}

fn watch<T>(session: &Session, until_output: bool, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let progress = session.progress();
    progress.reset();
    thread::scope(|scope| {
        let (_working, done) = mpsc::channel();
        scope.spawn(move || show(&progress, until_output, done));
        work()
    })
}

fn show(progress: &Progress, until_output: bool, done: Receiver<()>) {
    let (start, line) = (Instant::now(), ProgressBar::new_spinner());
    let mut pause = QUIET_START;
    while done.recv_timeout(pause) == Err(Timeout) {
        let [read, to_read, written] =
            [&progress.bytes_read, &progress.bytes_to_read, &progress.rows_written]
                .map(|counter| counter.load(Relaxed));
        let stage = match written {
            0 if read < to_read => {
                format!("read {} of {}", DecimalBytes(read), DecimalBytes(to_read))
            }
            0 => "computing".to_owned(),
            _ if until_output => break,
            _ => format!("wrote {} rows", HumanCount(written)),
        };
        line.set_message(format!("{:.1} s, {stage}", start.elapsed().as_secs_f64()));
        line.tick();
        pause = REFRESH;
    }
    line.finish_and_clear();
}
