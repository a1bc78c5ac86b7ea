//! Brings each partition's rows together and into order, moving as little as it can.

mod buckets;
mod layout;
mod marks;
mod peers;
mod radix;
mod slice;
mod sortedness;

pub(crate) use layout::Layout;
pub(crate) use marks::Marks;
pub(crate) use peers::Peers;
pub(crate) use radix::Sorter;
pub(crate) use slice::{Bounds, Piece, SLICE, Slice};
pub(crate) use sortedness::Sortedness;
