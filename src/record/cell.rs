//! One thread's statistics for one node of the call tree.
#![forbid(unsafe_code)]

use super::buckets::{PageList, RecentPages};
use super::ledger::Account;
use crate::profile::{IrSizes, RunTime, Sample, Series, Stamp, Work};

/// What every sample changes, in one cache line. That leaves out the count, which the histogram has,
/// and samples of over 32 bits, which go to [`Rare::long`].
///
/// Stamps hold clock ticks until a snapshot converts them.
#[derive(Clone)]
#[repr(C, align(64))]
pub struct Hot {
    pub recent: RecentPages,
    sum: u64,
    squares: u64,
    last_time: u64,
    squares_carried: u32,
    min: u32,
    max: u32,
    last: u32,
    last_sequence: u32,
    pub account: Account,
}

impl Hot {
    pub fn new(account: Account) -> Self {
        Self {
            recent: RecentPages::default(),
            sum: 0,
            squares: 0,
            last_time: 0,
            squares_carried: 0,
            min: u32::MAX,
            max: 0,
            last: 0,
            last_sequence: 0,
            account,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.min > self.max
    }

    /// The sums overflow after 584 years' worth of samples.
    #[inline(always)]
    pub fn record(&mut self, ns: u32, time: u64, sequence: u32) {
        let (squares, carries) = self.squares.overflowing_add(ns as u64 * ns as u64);
        self.squares = squares;
        self.squares_carried = self.squares_carried.wrapping_add(carries as u32);
        self.sum = self.sum.wrapping_add(ns as u64);
        self.min = if ns < self.min { ns } else { self.min };
        self.max = if ns > self.max { ns } else { self.max };
        (self.last, self.last_time, self.last_sequence) = (ns, time, sequence);
    }

    pub fn sum_ns(&self) -> u64 {
        self.sum
    }

    pub fn series(&self, count: u64, first: Sample) -> Series {
        if self.is_empty() {
            return Series::default();
        }
        Series {
            count,
            sum: self.sum.into(),
            sum_of_squares: u128::from(self.squares_carried) << 64 | u128::from(self.squares),
            min: self.min.into(),
            max: self.max.into(),
            first,
            last: Sample {
                at: Stamp { time_ns: self.last_time, sequence: self.last_sequence },
                value: self.last.into(),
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
    /// The part of [`Hot::sum_ns`] that is not self time.
    pub others_ns: u64,
    /// The events that are not in the histogram: statuses, and samples that found no memory.
    pub unlisted: u64,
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
