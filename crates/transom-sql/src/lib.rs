//! Transom's windows inside DataFusion.
//!
//! [`install`] adds them to a session. From then on every window call of that session runs on
//! Transom's operator, and [`sql`] accepts the whole window language:
//!
//! ```no_run
//! # async fn run() -> datafusion::error::Result<()> {
//! let context = datafusion::prelude::SessionContext::new();
//! transom_sql::install(&context, transom_sql::Settings::default());
//! let query = "SELECT x, sum(x) OVER (ORDER BY x ROWS 2 PRECEDING EXCLUDE CURRENT ROW)
//!              FROM generate_series(1, 5) AS t(x)";
//! transom_sql::sql(&context, query).await?.show().await
//! # }
//! ```
//!
//! A query passes three layers. `syntax` turns each window call of the text into a [`WindowCall`].
//! `logical` keeps DataFusion's optimizer from changing what a window sees. `physical` replaces the
//! `Window` nodes by the operator, which hands columns to `transom-core`.

mod call;
mod expr;
mod foreign;
mod function;
mod logical;
mod physical;
mod session;
mod syntax;

pub use call::{Bound, Frame, OrderKey, WindowCall};
pub use foreign::foreign_aggregate;
pub use function::WindowFunction;
pub use physical::{WindowExec, execute_in_order, read_all, run_kernel};
pub use session::{Settings, install, with_windows};
pub use syntax::{parse, plan, plan_with, sql, tokenize};
pub use transom_core::{Exclusion, FrameUnit};

use datafusion::error::DataFusionError;
use transom_core::Error;

/// Turns an error of the core into DataFusion's, keeping its message.
pub fn from_core(error: Error) -> DataFusionError {
    match error {
        Error::TooLarge(message) => DataFusionError::ResourcesExhausted(message),
        Error::FrameTooLarge { .. } => DataFusionError::ResourcesExhausted(error.to_string()),
        Error::Spill { ref cause, .. } => {
            std::io::Error::new(cause.kind(), error.to_string()).into()
        }
        Error::Arrow(error) => error.into(),
        Error::Foreign(error) => error.into(),
        other => DataFusionError::Execution(other.to_string()),
    }
}

/// The same, for a call that the core refuses before it has seen any data.
fn refusal(error: Error) -> DataFusionError {
    DataFusionError::Plan(error.to_string())
}
