//! The importer's limits, which docs/traces.md lists.

use std::fmt::Display;

use opmeter_model::{Error, Result};

// Past these, a trace is refused.

/// The trace's text, after gzip.
pub const TEXT_BYTES: u64 = 64 << 30;
/// Real traces expand 10 to 40 times, and a stream that repeats itself over 300 times.
pub const EXPANSION: u64 = 200;
/// A gzip may expand to this size at any ratio.
pub const FREE_EXPANSION_BYTES: u64 = 128 << 20;
/// One event, and so any string in it.
pub const EVENT_BYTES: usize = 16 << 20;
pub const NAME_BYTES: usize = 64 << 10;
/// Arrays and objects within a value.
pub const JSON_DEPTH: usize = 128;
pub const SPANS: u64 = 500_000_000;
pub const THREADS: usize = 50_000;
pub const OPEN_SPANS_PER_THREAD: usize = 8_000;
pub const OPEN_SPANS: usize = 200_000;

// Past these, totals stay right and the loss of detail is counted.

pub const NAMES: usize = 50_000;
pub const ALL_NAMES_BYTES: usize = 16 << 20;
/// Distinct details, shapes and costs that calls came with.
pub const CALLS: usize = 100_000;
pub const ALL_CALLS_BYTES: usize = 16 << 20;
/// Pairs of a row and a detail.
pub const DETAILS: usize = 200_000;
/// A name has a row for each phase, variant and device.
pub const ROWS: usize = 100_000;
/// A longer path of modules is cut.
pub const LAYER_BYTES: usize = 1024;
/// Launches whose kernels may still come, and kernels whose launches may.
pub const WAITING_LAUNCHES: usize = 50_000;
pub const CALL_PATHS: usize = 100_000;
/// Pairs of a row and a thread that ran its shards.
pub const SHARD_THREADS: usize = 1_000_000;
pub const TIMELINE_EVENTS: usize = 200_000;

// These are for an XSpace, and docs/jax.md lists them.

/// One plane's tables of names and stats, in memory. Past it, the trace is refused.
pub const XPLANE_TABLE_BYTES: usize = 128 << 20;
/// An event's name and a stat's text are cut here.
pub const XPLANE_NAME_BYTES: usize = 16 << 10;
pub const XPLANE_STAT_BYTES: usize = 4 << 10;
/// Past these, a program's ops are not described.
pub const XPLANE_PROGRAMS: usize = 50_000;
pub const XPLANE_PROGRAM_BYTES: u64 = 128 << 20;
/// The arrays, tuples and dimensions of a shape that is kept.
pub const SHAPE_PARTS: usize = 64;

/// The refusal of a trace that has more than `limit` of `what`.
pub fn exceeded(limit: impl Display, what: &str) -> Error {
    Error::Limit(format!("the trace exceeds the limit of {limit} {what}"))
}

pub fn check_open_spans(on_thread: usize, in_all: usize) -> Result<()> {
    if on_thread > OPEN_SPANS_PER_THREAD {
        Err(exceeded(OPEN_SPANS_PER_THREAD, "spans open at once on one thread"))
    } else if in_all > OPEN_SPANS {
        Err(exceeded(OPEN_SPANS, "spans open at once"))
    } else {
        Ok(())
    }
}
