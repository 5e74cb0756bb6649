//! Formats that other tools read.

use crate::format::Format;

pub const FORMATS: &[Format] = &[];
