//! Queries over a profile, and every format.
#![forbid(unsafe_code)]

pub mod diff;
pub mod format;
pub mod layout;
pub mod query;

pub use format::{Format, Options};
