//! What a format allocates besides its output.
//!
//! Rust aborts when an allocation fails, and a profiler must not abort its host. So the library
//! checks that this much memory is free before it starts a format. The figures were measured, and
//! have some to spare. `c_tests/survive/no_memory_for_reports.c` aborts if one is too low.

use crate::layout::names;
use opmeter_model::{Name, Profile};

/// What any format may need for each call path and each described op.
const BYTES_PER_PATH_OR_OP: usize = 300;

/// The same for each detail and each open span, which a report ranks and groups.
const BYTES_PER_DETAIL_OR_OPEN_SPAN: usize = 500;
/// The same for each model, variant and device, which has a view, and in `text` a report of its own.
const BYTES_PER_VIEW: usize = 3000;

/// The same for each event of a slow run, which a report sums by row and `chrome` lays out.
const BYTES_PER_KEPT_EVENT: usize = 400;

/// How a format's needs grow with the profile.
#[derive(Clone, Copy, Debug)]
pub struct WorkingMemory {
    /// For each row, each telemetry status and each open span.
    pub bytes_per_row: usize,
    /// For each event of the timeline.
    pub bytes_per_event: usize,
    /// How many copies of all the names it may hold at once.
    pub copies_of_names: usize,
    /// Whether it fits names into columns.
    pub shortens_names: bool,
}

impl WorkingMemory {
    /// For a format that writes each row as it comes to it.
    pub const STREAMS_ROWS: Self =
        Self { bytes_per_row: 400, bytes_per_event: 0, copies_of_names: 0, shortens_names: false };
    /// For a format that spells out the name of every frame before it writes.
    pub const HOLDS_NAMES: Self = Self { copies_of_names: 5, ..Self::STREAMS_ROWS };
    /// For a format that sorts or encodes the timeline before it writes.
    pub const HOLDS_EVENTS: Self = Self { bytes_per_event: 200, copies_of_names: 3, ..Self::STREAMS_ROWS };
    /// For a format that lays out whole tables before it writes.
    pub const HOLDS_TABLES: Self = Self { bytes_per_row: 2500, shortens_names: true, ..Self::HOLDS_NAMES };

    pub fn bytes_for(self, profile: &Profile) -> usize {
        let size = |name: &Option<Name>| name.as_ref().map_or(0, |name| name.as_bytes().len());
        let (mut name_bytes, mut described_ops, mut details) = (0, 0, 0);
        let (mut views, mut last_view) = (profile.runs.len(), None);
        for (key, row) in &profile.rows {
            name_bytes += key.op_type.as_bytes().len() + size(&key.name);
            name_bytes += row.details.named.keys().map(|name| name.as_bytes().len()).sum::<usize>();
            details += row.details.named.len();
            let view = Some((key.phase, &key.model, &key.variant, &key.device));
            views += usize::from(std::mem::replace(&mut last_view, view) != view);
        }
        for op in profile.graphs.values().flat_map(|graph| graph.ops.values()) {
            name_bytes += size(&op.name) + size(&op.long_name);
            described_ops += 1;
        }
        for span in &profile.open_spans {
            name_bytes += span.key.op_type.as_bytes().len() + size(&span.key.name);
        }
        self.bytes_per_row * (profile.rows.len() + profile.telemetry.len() + profile.open_spans.len())
            + BYTES_PER_PATH_OR_OP * (profile.paths.len() + described_ops)
            + BYTES_PER_DETAIL_OR_OPEN_SPAN * (details + profile.open_spans.len())
            + BYTES_PER_VIEW * views
            + BYTES_PER_KEPT_EVENT * profile.slow_runs().map(|run| 1 + run.events.len()).sum::<usize>()
            + self.bytes_per_event * profile.timeline.len()
            + self.copies_of_names * name_bytes
            + names::MEMORY_PER_BYTE * name_bytes.min(names::BATCH_BYTES) * usize::from(self.shortens_names)
    }
}
