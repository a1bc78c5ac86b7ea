//! Windows that are kept up to date as rows come, change and go.
//!
//! A row has a *slot* in a [`Store`] for as long as it lives. [`Windows`] keeps each partition's
//! slots in window order (`index`), works out which rows a change can affect and which others those
//! read (`reach`), and runs the usual kernels on just these (`evaluate`).

mod cells;
mod evaluate;
mod index;
mod keys;
mod reach;
mod sequence;
mod store;
mod windows;

pub use keys::{Key, KeyEncoder};
pub use store::{Level, Store};
pub use windows::Windows;
