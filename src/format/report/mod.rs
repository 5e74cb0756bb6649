//! Our own reports.

use crate::format::Format;

pub const FORMATS: &[Format] = &[];

#[derive(Clone, Debug, Default)]
pub struct ViewOptions {}
