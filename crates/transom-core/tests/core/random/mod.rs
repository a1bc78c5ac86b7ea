//! Random values, tables and calls.

mod calls;
mod column;
mod frames;
mod table;
mod values;

pub use calls::{Calls, callees};
pub use column::Column;
use fastrand::Rng;
pub use table::{Arrangement, Table};
pub use values::{Spread, any_type, types};

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn one_in(rng: &mut Rng, chances: u32) -> bool {
    rng.u32(..chances) == 0
}
