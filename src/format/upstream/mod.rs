//! The layouts of TFLite's summaries and XLA's pass report.

use crate::format::Format;

pub const FORMATS: &[Format] = &[];

#[derive(Clone, Debug, Default)]
pub struct SummaryOptions {}
