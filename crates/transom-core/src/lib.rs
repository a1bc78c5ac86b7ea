//! Window functions over Arrow arrays.
//!
//! Describe each window call as a [`Call`], check the calls against a schema with [`Plan::new`],
//! and run them with [`Plan::evaluate`]. Rows stay where they are: the results come back in input
//! order, one array for each call and input batch.

mod answer;
mod asof;
mod call;
mod check;
mod column;
mod context;
mod error;
mod excerpt;
mod explain;
mod fold;
mod foreign;
mod frame;
mod functions;
mod group;
mod job;
mod keys;
pub mod live;
mod order;
mod parallel;
mod plan;
mod simd;
mod sorted;
mod spill;
mod stream;
mod top;

pub use answer::{Answer, ResultBatch};
pub use asof::AsOfJoin;
pub use call::{Argument, Bound, Call, Callee, Exclusion, Frame, FrameUnit, SortKey, Window};
pub use context::{Context, MemoryBudget};
pub use error::{Error, Result};
pub use foreign::{Accumulator, ForeignAggregate};
pub use functions::{Function, Kind};
pub use plan::Plan;
pub use spill::{Page, SpillFile, own_bytes};
