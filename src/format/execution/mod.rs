//! The layout of XLA's execution profile.

use crate::format::Format;

pub const FORMATS: &[Format] = &[];
