//! The layouts of XLA's pass report and execution profile.

mod computation;
mod gather;
mod metric_table;
mod numbers;
mod passes;
mod profile;
#[cfg(test)]
mod replay;

pub use passes::finished_passes;

use crate::Format;

pub const FORMATS: &[Format] = &[
    Format { name: "xla-passes", extensions: &[], is_binary: false, write: passes::write },
    Format { name: "xla-profile", extensions: &[], is_binary: false, write: profile::write },
];
