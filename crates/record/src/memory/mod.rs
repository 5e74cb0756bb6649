//! Memory for recording. Every allocation is charged to a [`Budget`] first, and may fail.
//!
//! Threads hold plain references to names, cache entries, frames and lanes while other threads add
//! more. That is sound because the containers here never move or free an item before the context ends.

mod arena;
mod atomic_ref;
mod budget;
mod grow_list;

pub use arena::{Arena, Pool};
pub use atomic_ref::AtomicRef;
pub use budget::Budget;
pub use grow_list::GrowList;

/// The atomics of the lock-free structures. The Loom test compiles those against Loom's instead.
pub mod sync {
    pub use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, AtomicUsize, Ordering};
}
