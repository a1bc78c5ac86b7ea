//! Databases as sources, and the choice of where a window runs.
//!
//! A [`Database`] gives tables that DataFusion can plan with. Once a plan is optimised, `placement`
//! finds the cheapest place for each of its steps. `sql` writes a step for a server only if that
//! server gives Transom's answer, and `drivers` carry rows both ways.

mod address;
mod class;
mod database;
mod decode;
mod drivers;
mod encode;
mod error;
mod load;
mod placement;
mod sources;
mod sql;
mod store;
mod table;

pub use database::Database;
pub use error::{Error, Result};
pub use placement::{FetchPlanner, Hints, Placer};
pub use sources::Sources;
pub use store::Destination;
pub use table::RemoteTable;
