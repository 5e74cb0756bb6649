//! What a format allocates besides its output: measured figures, with some to spare.
//! `c_tests/survive/no_memory_for_reports.c` aborts if one is too low.

use super::Format;
use opmeter_model::{Name, Profile};

pub fn working_bytes(format: &Format, profile: &Profile) -> usize {
    let (per_row, per_event, copies_of_names) = match format.name {
        "short" | "csv" | "json" => (400, 0, 0),
        "pprof" | "folded" => (400, 0, 5),
        "capture" | "chrome" | "html" => (400, 200, 3),
        "xla-passes" => (400, 200, 5),
        _ => (2500, 0, 5),
    };
    let size = |name: &Option<Name>| name.as_ref().map_or(0, |name| name.as_bytes().len());
    let (mut names, mut described) = (0, 0);
    for key in profile.rows.keys() {
        names += key.op_type.as_bytes().len() + size(&key.name);
    }
    for op in profile.graphs.values().flat_map(|graph| graph.ops.values()) {
        names += size(&op.name) + size(&op.long_name);
        described += 1;
    }
    per_row * (profile.rows.len() + profile.telemetry.len())
        + 300 * (profile.paths.len() + described)
        + per_event * profile.timeline.len()
        + copies_of_names * names
}
