//! What a host chooses when it makes a context.

use opmeter_model::{Error, Kind, Result};

use crate::clock::Clock;
use crate::stats::{TimelineEntry, TimelineMode};

const DEFAULT_BUDGET: usize = 256 << 20;
/// Enough for one thread and a few dozen ops.
const SMALLEST_BUDGET: usize = 128 << 10;

#[derive(Clone, Copy)]
pub struct Options {
    /// In bytes.
    pub memory_budget: Option<usize>,
    /// In events for each thread.
    pub timeline_capacity: Option<usize>,
    pub timeline: TimelineMode,
    pub clock: Clock,
    pub start_stopped: bool,
    /// Gives each span the growth of the process's peak resident size as its memory figure.
    pub process_memory: bool,
    /// The overhead budget, in percent of the runs' time. 100 is no limit.
    pub overhead_percent: Option<f64>,
    /// Says, from its kind and name, whether a span is a *step* of its run. A row's run order is the
    /// number of steps that began before it in its first run. A graph's step total is the time of its
    /// ops and its other steps. By default only ops are steps, and a pass never is.
    pub is_step: fn(Kind, &[u8]) -> bool,
    /// The function table that C callers find at the start of the context.
    pub api: Option<&'static dyn Sync>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            memory_budget: None,
            timeline_capacity: None,
            timeline: TimelineMode::default(),
            clock: Clock::default(),
            start_stopped: false,
            process_memory: false,
            overhead_percent: None,
            is_step: |kind, _| kind.is_op(),
            api: None,
        }
    }
}

impl Options {
    pub fn check_overhead(percent: f64) -> Result<f64> {
        let refuse = || {
            Error::InvalidArgument(format!("an overhead budget of {percent}% is not above 0 and at most 100"))
        };
        (percent > 0.0 && percent <= 100.0).then_some(percent).ok_or_else(refuse)
    }

    /// The budget in bytes, if it is enough for the other options.
    pub(crate) fn checked_budget(&self) -> Result<usize> {
        let limit = self.memory_budget.unwrap_or(DEFAULT_BUDGET);
        if limit < SMALLEST_BUDGET {
            return Err(Error::InvalidArgument(format!(
                "a memory budget of {limit} bytes is too small; the least is {SMALLEST_BUDGET}"
            )));
        }
        let events = self.timeline_capacity.filter(|_| self.timeline != TimelineMode::Off).unwrap_or(0);
        if events > limit / 2 / size_of::<TimelineEntry>() {
            return Err(Error::InvalidArgument(format!(
                "a timeline of {events} events takes over half of the memory budget of {limit} bytes"
            )));
        }
        Ok(limit)
    }
}
