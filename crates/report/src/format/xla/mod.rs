//! The layouts of XLA's pass report and execution profile.
//!
//! `passes` is the pass report, and the other modules make the execution profile. Both must match XLA's
//! own bytes, which `make conformance` checks.

mod computation;
mod gather;
mod metric_table;
mod numbers;
mod passes;
mod profile;
#[cfg(test)]
mod replay;
#[cfg(test)]
mod tests;

pub use passes::finished_passes;

use super::WorkingMemory;
use crate::Format;

pub const FORMATS: &[Format] = &[
    Format {
        name: "xla-passes",
        extensions: &[],
        is_binary: false,
        working_memory: WorkingMemory { copies_of_names: 5, ..WorkingMemory::HOLDS_EVENTS },
        write: passes::write,
    },
    Format {
        name: "xla-profile",
        extensions: &[],
        is_binary: false,
        working_memory: WorkingMemory::HOLDS_TABLES,
        write: profile::write,
    },
];
