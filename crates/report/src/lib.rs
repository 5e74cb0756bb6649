//! Everything that turns a profile, or a comparison of profiles, into bytes.
//!
//! - [`query`] works out the figures: shares, rates, totals, groups and rankings.
//! - [`format`](mod@format) has the list of formats, and a module for each.
//! - [`diff`] writes a comparison as text or JSON.
//! - [`layout`] has the tables, units and JSON writer that those two share.
//!
//! Nothing here opens a file or reads a clock, so the same input always gives the same bytes.
#![forbid(unsafe_code)]

pub mod diff;
pub mod format;
pub mod layout;
pub mod query;

pub use format::{Format, Options};
