//! Listeners: a host's own callbacks, which hear each event on the thread that records it.

mod epoch;
mod list;

use std::ffi::c_void;

pub use list::{List, Reader};

use crate::identity::{SpanKey, Status, Terminated};

/// A report of settings. The recorder only passes the pointers on.
pub struct SettingsReport {
    pub source: u32,
    /// The reporter's own object, or null.
    pub data: *const c_void,
    /// The caller's array of keys and values, as it came through the C ABI.
    pub pairs: *const c_void,
    pub pair_count: usize,
}

/// Each key has the indices that the host gave, whatever they were. Dropping a listener is its finalizer.
pub trait Listener: Send + Sync {
    /// Returns the handle to pass to [`Self::end`], or `None` for no end.
    fn begin(&self, event: &SpanKey<Terminated>) -> Option<u64>;
    fn end(&self, handle: u64, metadata: Option<[i64; 2]>);
    fn add(&self, event: &SpanKey<Terminated>, duration_ns: u64);
    fn status(&self, event: &SpanKey<Terminated>, status: Status);
    fn settings(&self, event: &SpanKey<Terminated>, report: &SettingsReport);
}

/// A listener that a context has.
pub struct Subscription {
    /// Never 0.
    pub id: u64,
    /// A mask of the kinds of event that it hears.
    pub kinds: u32,
    pub listener: Box<dyn Listener>,
}
