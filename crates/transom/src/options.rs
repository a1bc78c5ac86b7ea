//! The settings of a session.

use transom_files::ReadOptions;

use crate::{Error, Interrupt, Result};

/// The most threads that a session will start.
pub(crate) const MOST_THREADS: usize = 1024;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The most bytes that the session's queries may hold; past it they spill to disk. By default,
    /// three quarters of what the machine or its container has.
    pub memory: Option<usize>,
    /// The number of threads that compute, from 1 to 1,024. One for each core by default.
    pub threads: Option<usize>,
    /// How to read files that are given no options of their own, such as those that SQL names.
    pub read: ReadOptions,
    pub interrupt: Option<Interrupt>,
}

/// Reads a number of bytes. `kB`, `MB`, `GB` and `TB` count in thousands, and `KiB` to `TiB` in
/// 1,024s; letter case and the `B` are optional.
///
/// ```
/// assert_eq!(transom::parse_size("1.5GB")?, 1_500_000_000);
/// assert_eq!(transom::parse_size("64 MiB")?, 64 << 20);
/// # Ok::<(), transom::Error>(())
/// ```
pub fn parse_size(text: &str) -> Result<usize> {
    let lower = text.trim().to_ascii_lowercase();
    let digits = lower.trim_end_matches(char::is_alphabetic);
    let unit = &lower[digits.len()..];
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000f64), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    match (digits.trim_end().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number > 0.0 => {
            Ok((number * base.powi(power as i32)) as usize)
        }
        _ => Err(Error::query(format!("{text:?} is not a size such as 500MB or 2GB"))),
    }
}
