//! The layouts of TFLite's summaries. *Upstream* is TFLite's own code, whose bytes these must match.
//!
//! ```text
//! rows --summarizer--> a calculator for each graph --tables or proto--> sections --summary--> a report
//! ```
//!
//! These formats keep upstream's arithmetic, so they take no figures from `query`. `make conformance`
//! compares them with upstream's output, and `docs/upstream-formats.md` lists the differences.

mod calculator;
mod cell;
mod options;
mod proto;
#[cfg(test)]
pub mod replay;
mod subject;
mod summarizer;
mod summary;
mod tables;
#[cfg(test)]
mod tests;

pub(super) use calculator::microseconds;
pub use calculator::saturate;
pub use options::{ALL_ROWS, Choices, HostFormatter, SummaryOptions, Tables};
pub use subject::Subject;
pub use summarizer::Section;
pub use summary::{Style, Summary};
pub use tables::{full_output, short_summary};

use super::WorkingMemory;
use crate::Format;

macro_rules! tflite {
    ($style:ident, is_binary: $is_binary:literal) => {
        Format {
            name: Style::$style.format_name(),
            extensions: &[],
            is_binary: $is_binary,
            working_memory: WorkingMemory::HOLDS_TABLES,
            write: |profile, options, out| summary::write(Style::$style, profile, options, out),
        }
    };
}

pub const FORMATS: &[Format] = &[
    tflite!(Text, is_binary: false),
    tflite!(Short, is_binary: false),
    tflite!(Csv, is_binary: false),
    tflite!(Proto, is_binary: true),
    tflite!(BenchmarkProto, is_binary: true),
];
