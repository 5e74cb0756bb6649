//! Single events, as far as the bounded timeline kept them.

use std::sync::Arc;

use super::RowKey;

/// What is known about an event's place in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// It began at `time_ns` and has ended.
    Span { duration_ns: u64 },
    /// The host timed it, and added it at `time_ns`. When it began is unknown.
    Added { duration_ns: u64 },
    /// It began at `time_ns` and was still open.
    Open,
    /// A telemetry status at `time_ns`. A pass that fails gives one too, with source 0 and code 1.
    Status { source: u32, code: u32 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Shared between the events of one row.
    pub key: Arc<RowKey>,
    /// A position in `Profile::threads`.
    pub thread: u32,
    /// On the clock of the thread's process; see `Process::origin_unix_ns`.
    pub time_ns: u64,
    pub extent: Extent,
    /// The two values that the span was ended with, if any.
    pub metadata: Option<[i64; 2]>,
}

/// A span or a run that had not ended when the profile was made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenSpan {
    pub key: Arc<RowKey>,
    /// A position in `Profile::threads`.
    pub thread: u32,
    pub elapsed_ns: u64,
}
