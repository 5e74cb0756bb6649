//! The stored format, and importers of other tools' traces.
#![forbid(unsafe_code)]

pub mod trace;

use crate::format::Format;

pub const FORMATS: &[Format] = &[];
