//! What a host's own hooks add to a sampled run.
//!
//! The library only knows the cost of its own calls, and under a budget has to be told of the rest. Each adapter
//! has a rough estimate. Once some runs are left out, neighbouring runs give a measurement to replace it.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::shared::Shared;

/// A median of this many is not moved by stalls, nor much by runs of different sizes.
const MOST_PAIRS: usize = 31;
const FEWEST_PAIRS: usize = 5;

pub struct Toll {
    /// By how much a sampled run was slower than an unsampled neighbour, oldest first.
    differences_ns: Shared<Vec<i64>>,
    median_ns: AtomicU64,
}

thread_local! {
    /// The thread's latest run: the address of its toll, whether it was sampled, and its time.
    static LATEST: Cell<(usize, bool, u64)> = const { Cell::new((0, false, 0)) };
}

impl Toll {
    pub const fn new() -> Self {
        Self { differences_ns: Shared::new(Vec::new()), median_ns: AtomicU64::new(0) }
    }

    pub fn note_run(&self, is_sampled: bool, ns: u64) {
        let this = std::ptr::from_ref(self).addr();
        let (latest, was_sampled, latest_ns) = LATEST.replace((this, is_sampled, ns));
        if latest != this || was_sampled == is_sampled {
            return;
        }
        let slower_ns = ns as i64 - latest_ns as i64;
        let mut sorted = self.differences_ns.with(|all| {
            all.drain(..usize::from(all.len() == MOST_PAIRS));
            all.push(if is_sampled { slower_ns } else { -slower_ns });
            all.clone()
        });
        if sorted.len() >= FEWEST_PAIRS {
            sorted.sort_unstable();
            self.median_ns.store(sorted[sorted.len() / 2].max(0) as u64, Relaxed);
        }
    }

    /// Noise can hide a small toll from the measurement, so the estimate stays as its least.
    pub fn at_least(&self, estimate_ns: u64) -> u64 {
        self.median_ns.load(Relaxed).max(estimate_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_give_the_toll_despite_stalls() {
        let toll = Toll::new();
        assert_eq!(toll.at_least(7), 7);
        for run in 0..200 {
            let (is_sampled, stall_ns) = (run % 10 < 3, if run % 7 == 0 { 1_000_000 } else { 0 });
            toll.note_run(is_sampled, 10_000 + stall_ns + if is_sampled { 900 } else { 0 });
        }
        assert_eq!([toll.at_least(7), toll.at_least(2000)], [900, 2000]);
    }
}
