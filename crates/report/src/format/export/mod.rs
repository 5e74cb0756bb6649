//! Formats that other tools read.

mod chrome;
mod folded;
mod kept;
mod lanes;
mod pprof;
mod prometheus;
mod shards;
pub(super) mod stacks;
#[cfg(test)]
mod tests;

use super::WorkingMemory;
use crate::Format;
use crate::query::{self, Entry, ViewOptions};
use opmeter_model::{Profile, Row, RowKey, RunKey};

pub const FORMATS: &[Format] = &[
    Format {
        name: "chrome",
        extensions: &[".trace.json", ".trace"],
        is_binary: false,
        // At worst, each event needs a lane of its own.
        working_memory: WorkingMemory { bytes_per_event: 400, ..WorkingMemory::HOLDS_EVENTS },
        write: chrome::write,
    },
    Format {
        name: "pprof",
        extensions: &[".pb.gz", ".pprof"],
        is_binary: true,
        working_memory: WorkingMemory::HOLDS_NAMES,
        write: pprof::write,
    },
    Format {
        name: "folded",
        extensions: &[".folded"],
        is_binary: false,
        working_memory: WorkingMemory::HOLDS_NAMES,
        write: folded::write,
    },
    Format {
        name: "prometheus",
        extensions: &[".prom"],
        is_binary: false,
        working_memory: WorkingMemory::HOLDS_TABLES,
        write: prometheus::write,
    },
];

/// A line for each variant in the chosen phase that had runs which were not sampled.
fn sampling_notes(profile: &Profile, view: &ViewOptions) -> Vec<String> {
    let chosen =
        profile.runs.iter().filter(|(key, _)| key.phase == view.phase && view.keeps_model(&key.model));
    let note = |(key, runs): (&RunKey, _)| {
        let owner = stacks::owner(&key.model, &key.variant);
        Some(format!("{owner}{}, and are scaled to all", query::sampling(runs)?))
    };
    chosen.filter_map(note).collect()
}

/// Whether the filters of the reports let a key through.
fn is_kept(profile: &Profile, key: &RowKey, view: &ViewOptions) -> bool {
    !view.is_filtered()
        || (view.keeps_model(&key.model) && Entry::new(profile, key, &Row::default(), view).is_kept)
}
