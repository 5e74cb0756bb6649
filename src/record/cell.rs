//! One thread's statistics for one node of the call tree.
#![forbid(unsafe_code)]

use super::buckets::{PageList, RecentPages};
use super::ledger::Account;
use crate::profile::{IrSizes, RunTime, Sample, Series, Stamp, Work};

/// Samples from here up go to [`Rare::long`], so that the sums in [`Hot`] need no overflow checks.
pub const LONG_NS: u64 = 1 << 44;

/// What every sample changes. Stamps hold clock ticks until a snapshot converts them.
#[derive(Clone)]
#[repr(C, align(32))]
pub struct Hot {
    pub recent: RecentPages,
    pub account: Account,
    last_sequence: u32,
    last_time: u64,
    count: u64,
    sum: u64,
    min: u64,
    max: u64,
    sum_of_squares: u128,
    last: u64,
    /// The part of `sum` that is not self time.
    pub others_ns: u64,
}

impl Hot {
    pub fn new(account: Account) -> Self {
        Self {
            recent: RecentPages::default(),
            account,
            last_sequence: 0,
            last_time: 0,
            count: 0,
            sum: 0,
            min: u64::MAX,
            max: 0,
            sum_of_squares: 0,
            last: 0,
            others_ns: 0,
        }
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Whether a sample of any length under [`LONG_NS`] still fits. Measured time always does: it
    /// would take centuries to use up the other half of the range.
    pub fn has_room(&self) -> bool {
        self.sum < 1 << 63
    }

    #[inline(always)]
    pub fn record(&mut self, ns: u64, at: Stamp) {
        self.count += 1;
        self.sum = self.sum.wrapping_add(ns);
        self.sum_of_squares = self.sum_of_squares.wrapping_add(u128::from(ns) * u128::from(ns));
        self.min = self.min.min(ns);
        self.max = self.max.max(ns);
        (self.last, self.last_time, self.last_sequence) = (ns, at.time_ns, at.sequence);
    }

    /// Counts an event that has no duration.
    pub fn tally(&mut self) {
        self.count += 1;
    }

    pub fn self_ns(&self) -> u64 {
        self.sum.saturating_sub(self.others_ns)
    }

    pub fn series(&self, first: Sample) -> Series {
        if self.count == 0 {
            return Series::default();
        }
        Series {
            count: self.count,
            sum: self.sum.into(),
            sum_of_squares: self.sum_of_squares,
            min: self.min.cast_signed(),
            max: self.max.cast_signed(),
            first,
            last: Sample {
                at: Stamp { time_ns: self.last_time, sequence: self.last_sequence },
                value: self.last.cast_signed(),
            },
        }
    }
}

/// What only some samples change.
#[derive(Clone, Default)]
pub struct Cold {
    pub node: u32,
    pub pages: PageList,
    /// A position among the thread's [`Rare`]s.
    pub rare: Option<u32>,
    pub run_order: u64,
    pub first: Sample,
}

/// What most cells never need.
#[derive(Clone, Default)]
pub struct Rare {
    pub long: Series,
    pub long_self_ns: u64,
    pub memory: Series,
    pub sizes: IrSizes,
    pub work: Work,
    // The rest are for runs.
    pub split: RunTime,
    pub given_total: Series,
    pub delegate_total: Series,
}
