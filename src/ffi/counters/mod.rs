//! Execution profiles: cycle counters, extra metrics and the machine's peaks.

mod layout;
mod results;
