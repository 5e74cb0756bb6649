//! The busiest part of a histogram, kept beside its node's sums so that a usual sample touches no page.
//!
//! `node.rs` has the picture. Without the window, a pair costs 15 ns more.

use borsh::{BorshDeserialize, BorshSerialize};

const SLOTS: u32 = 64;

/// One-byte counts for 64 ranges of equal width, each of which lies within one histogram bucket.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub struct Window {
    /// A ring: the range that starts at `ns` is at `(ns >> shift) % SLOTS`.
    counts: [u8; SLOTS as usize],
    low: u32,
    shift: u8,
    misses: u8,
}

impl Window {
    pub const NEW: Self = Self { counts: [0; SLOTS as usize], low: 0, shift: 0, misses: 0 };

    /// For one that was read from a file.
    pub fn is_sound(&self) -> bool {
        u32::from(self.shift) == (self.low | 32).ilog2() - 5
    }

    /// The least and the greatest value that it counts.
    #[inline(always)]
    pub fn bounds(&self) -> (u32, u32) {
        (self.low, self.low.saturating_add((SLOTS << self.shift).wrapping_sub(1)))
    }

    #[inline(always)]
    fn count(&mut self, ns: u32) -> &mut u8 {
        &mut self.counts[((ns >> self.shift) % SLOTS) as usize]
    }

    /// Counts a value within the bounds, unless its count is full.
    #[inline(always)]
    pub fn try_count(&mut self, ns: u32) -> bool {
        let count = self.count(ns);
        let next = count.wrapping_add(1);
        if next == 0 {
            return false;
        }
        *count = next;
        true
    }

    /// Takes the count of a value within the bounds.
    pub fn take(&mut self, ns: u32) -> u8 {
        std::mem::take(self.count(ns))
    }

    /// Notes a second miss in a row, and says whether to move. It does so readily at first, since an
    /// op's first calls are slow, and then ever less, since a wide spread has no right place.
    #[inline(always)]
    pub fn note_repeated_miss(&mut self) -> bool {
        let misses = self.misses;
        self.misses = misses.wrapping_add(1);
        misses & misses.wrapping_sub(1) == 0
    }

    /// Forgets the counts, and covers about 0.75 to 2 times `ns`.
    pub fn move_to(&mut self, ns: u32) {
        let low = ns.saturating_sub((ns / 4).max(SLOTS / 2));
        // The width of the buckets at `low`. Those above it are no narrower.
        let shift = (low | 32).ilog2() - 5;
        *self = Self { low: low >> shift << shift, shift: shift as u8, misses: self.misses, ..Self::NEW };
    }

    /// Calls `each` with a value and its count, for the counts that are not 0, in ascending order.
    pub fn for_each(&self, mut each: impl FnMut(u64, u8)) {
        let first = self.low >> self.shift;
        for range in first..first + SLOTS {
            let count = self.counts[(range % SLOTS) as usize];
            if count != 0 {
                each(u64::from(range) << self.shift, count);
            }
        }
    }
}
