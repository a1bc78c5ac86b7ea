//! Holds every path of the core against a naive evaluator, on seeded random tables and calls.
//!
//! `TRANSOM_ROUNDS` multiplies the number of rounds, and `TRANSOM_SEED` is the seed of the first.
//! A failure names its seed: start from that one to see it again at once.

mod asof;
mod check;
mod digest;
mod edges;
mod large;
mod live;
mod naive;
mod random;
mod small;
mod spilled;
mod value;
