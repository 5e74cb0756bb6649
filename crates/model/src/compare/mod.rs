//! Merging profiles, and telling what changed between them.

mod diff;
mod merge;
#[cfg(any(test, feature = "sample"))]
pub mod sample;

pub use diff::{
    Change, Comparison, Diff, DiffOptions, Drift, FailureKey, FailureOrigin, Group, Match, Note, Shift, Side,
    Statistic, Verdict,
};
pub use merge::Merger;
