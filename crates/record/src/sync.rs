//! The atomics of the lock-free structures. The Loom test compiles them against its own.

pub use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
