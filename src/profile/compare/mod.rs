//! Merging profiles, and telling what changed between them.

mod merge;

pub use merge::Merger;
