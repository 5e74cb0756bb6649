//! One thread's statistics for one node of the call tree.
//!
//! They are split by how often they change, so that the usual sample touches two cache lines:
//! [`HotStats`], [`ColdStats`] and [`RareStats`]. All sums are exact integers.
//!
//! # The histogram
//!
//! A histogram has 32 buckets in each *octave*, or doubling of the time. An array of them all would take
//! several times the memory of everything else here, so the counts are kept in two places:
//!
//! ```text
//!   time ─▶           │◀─ the window ─▶│                   64 bytes in the hot statistics
//!          │   page   │      page      │   page   │ ...    64 bytes for each octave in use
//! ```
//!
//! The *window* follows the node's usual time. Other samples, and window counts that fill up, go to the
//! *pages*. Each of the window's ranges lies within one bucket, so the two add up exactly.

use borsh::{BorshDeserialize, BorshSerialize};

use super::pages::Pages;
use super::run_totals::SumId;
use super::slowest::KeptRun;
use super::window::Window;
use crate::memory::Budget;
use opmeter_model::{Histogram, IrSizes, RunTime, Sample, Series, Stamp, Tokens, Unsampled, Work};

/// What every sample changes, in two cache lines. That leaves out the count, which the histogram has,
/// and samples of over 32 bits, which go to [`RareStats::long`].
///
/// Stamps hold clock ticks until a snapshot converts them.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
#[repr(C, align(64))]
pub struct HotStats {
    window: Window,
    /// The *usual* values are the `usual_count` from this one on. They are those within the window that
    /// are no new extreme, so one comparison tests all of that.
    least_usual: u32,
    usual_count: u32,
    sum: u64,
    squares: u64,
    last_time: u64,
    /// The bits of the sum of squares above the first 64.
    squares_carried: u32,
    min: u32,
    max: u32,
    last: u32,
    last_sequence: u32,
    pub sum_id: SumId,
}

const _: () = assert!(size_of::<HotStats>() == 128);

impl HotStats {
    pub fn new(sum_id: SumId) -> Self {
        Self {
            window: Window::NEW,
            least_usual: 0,
            usual_count: 0,
            sum: 0,
            squares: 0,
            last_time: 0,
            squares_carried: 0,
            min: u32::MAX,
            max: 0,
            last: 0,
            last_sequence: 0,
            sum_id,
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.min > self.max
    }

    /// For one that was read from a file.
    pub fn is_sound(&self) -> bool {
        self.window.is_sound()
    }

    /// Counts a sample, if it is like those before it.
    #[inline(always)]
    pub fn try_count(&mut self, ns: u32) -> bool {
        ns.wrapping_sub(self.least_usual) < self.usual_count && self.window.try_count(ns)
    }

    /// Counts any sample. What the window cannot hold goes to the pages of this node, whose index is `index`.
    pub fn count(&mut self, ns: u32, index: usize, pages: &mut Pages, budget: &Budget) {
        let mut spill = |ns: u64, count: u8| pages.add(index, ns, count, budget);
        let (low, high) = self.window.bounds();
        if low <= ns && ns <= high {
            if !self.window.try_count(ns) {
                spill(ns.into(), self.window.take(ns));
                self.window.try_count(ns);
            }
        } else if self.is_empty() || (self.last < low || self.last > high) && self.window.note_repeated_miss()
        {
            self.window.for_each(&mut spill);
            self.window.move_to(ns);
            self.window.try_count(ns);
        } else {
            spill(ns.into(), 1);
        }
        (self.min, self.max) = (self.min.min(ns), self.max.max(ns));
        let (low, high) = self.window.bounds();
        self.least_usual = low.max(self.min);
        self.usual_count = high.min(self.max).saturating_add(1).saturating_sub(self.least_usual);
    }

    /// Adds a counted sample to the sums, which overflow after 584 years' worth.
    #[inline(always)]
    pub fn add(&mut self, ns: u32, time: u64, sequence: u32) {
        let (squares, carries) = self.squares.overflowing_add(ns as u64 * ns as u64);
        self.squares = squares;
        self.squares_carried = self.squares_carried.wrapping_add(carries as u32);
        self.sum = self.sum.wrapping_add(ns as u64);
        (self.last, self.last_time, self.last_sequence) = (ns, time, sequence);
    }

    pub fn histogram(&self, index: usize, pages: &Pages) -> Histogram {
        let mut histogram = pages.histogram(index);
        self.window.for_each(|ns, count| histogram.add(Histogram::bucket_of(ns), count.into()));
        histogram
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
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct ColdStats {
    /// Its number in the call tree.
    pub node: u32,
    /// The site of the row that its calls are added to, if there is one.
    pub site: Option<u32>,
    /// A position among the thread's [`RareStats`].
    pub rare: Option<u32>,
    pub run_order: u64,
    pub is_steady_run: bool,
    pub first: Sample,
    /// The part of all its samples that is not self time.
    pub others_ns: u64,
    /// For a node that counts a status, and so has no samples.
    pub statuses: u64,
}

impl ColdStats {
    /// What it is, without what has been measured.
    pub fn emptied(&self) -> Self {
        let Self { node, site, run_order, is_steady_run, .. } = *self;
        Self { node, site, run_order, is_steady_run, ..Self::default() }
    }
}

/// What most nodes never need.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct RareStats {
    /// The samples of over 32 bits.
    pub long: Series,
    pub memory: Series,
    pub sizes: IrSizes,
    pub work: Work,
    // The rest are for runs.
    pub split: RunTime,
    /// What `split` becomes if the runs that were inside these turn out to have only overlapped them.
    pub split_alone: RunTime,
    pub given_total: Series,
    pub tokens: Tokens,
    pub delegate_total: Series,
    pub unsampled: Unsampled,
    pub slowest: Vec<KeptRun>,
}
