//! The slowest runs, which are kept whole after the timeline has moved on.

use std::cmp::Reverse;
use std::sync::Arc;

use super::RowKey;

/// One span of a slow run, on the run's own thread.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunEvent {
    pub key: Arc<RowKey>,
    /// From the start of the run to its begin or, if the host timed it, to when it was added.
    pub offset_ns: u64,
    pub duration_ns: u64,
    pub self_ns: u64,
    pub is_added: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlowRun {
    pub start_unix_ns: u64,
    pub duration_ns: u64,
    /// For how long its thread was not running: asleep, blocked, or waiting for a processor. Only runs
    /// that are long enough to afford it have their thread's processor time read.
    pub waiting_ns: Option<u64>,
    /// An overhead budget left its ops out, so it has no events.
    pub is_unsampled: bool,
    /// It had more events than its thread remembers, or there was no memory for them, so it has none.
    pub has_lost_events: bool,
    /// In the order they began.
    pub events: Vec<RunEvent>,
}

impl SlowRun {
    /// How many are kept of the sampled runs, and again of the others. Kept together, the few that can
    /// say where their time went would be crowded out.
    pub const MOST_KEPT: usize = 3;

    /// Gives up its events to save memory, and says so.
    pub fn lose_events(&mut self) {
        self.has_lost_events |= !std::mem::take(&mut self.events).is_empty();
    }

    /// Leaves the slowest of each kind, slowest first.
    pub fn keep_slowest(runs: &mut Vec<Self>) {
        runs.sort_unstable_by(|a, b| (Reverse(a.duration_ns), a).cmp(&(Reverse(b.duration_ns), b)));
        let mut seen = [0, 0];
        runs.retain(|run| {
            seen[usize::from(run.is_unsampled)] += 1;
            seen[usize::from(run.is_unsampled)] <= Self::MOST_KEPT
        });
    }
}
