//! The self-contained page.

use crate::format::Format;

pub const FORMATS: &[Format] = &[];
