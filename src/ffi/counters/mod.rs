//! Cycle counters, extra metrics and the machine's peaks: the inputs of an execution profile.

mod layout;
mod results;
