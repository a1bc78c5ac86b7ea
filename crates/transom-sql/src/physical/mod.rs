//! From the optimized logical plan to the operator.

mod bind;
mod fan_out;
mod in_order;
mod intake;
mod kernel;
mod nodes;
mod offsets;
mod planner;
mod rank_limit;
mod sort_key;
mod window_exec;

pub use in_order::execute_in_order;
pub use kernel::{read_all, run_kernel};
pub(crate) use planner::WindowPlanner;
pub use window_exec::WindowExec;
