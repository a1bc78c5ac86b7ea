//! Writes the steps of a plan as a server's SQL, if the server gives Transom's answer.
//!
//! Nothing is written unless it is listed here. Whatever is refused runs in Transom.

mod aggregate;
mod engine;
mod features;
mod scalar;
mod select;
mod statement;
mod window;

pub(crate) use engine::{Engine, Keeping, as_bytes};
pub(crate) use features::Server;
pub(crate) use select::Select;
pub(crate) use statement::Statement;

/// Some SQL, or why the server cannot be asked.
pub(crate) type Written<T = String> = Result<T, String>;

fn joined(items: impl IntoIterator<Item = Written>) -> Written {
    Ok(items.into_iter().collect::<Written<Vec<_>>>()?.join(", "))
}
