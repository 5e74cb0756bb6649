//! A histogram of durations in nanoseconds, whose buckets grow with the values in them.
//!
//! An *octave* is the range from one power of two to the next. Each octave is cut into 32 buckets of
//! equal width, so the middle of a bucket is within 1.6% of every value in it.
//!
//! ```text
//! values       width of a bucket   bucket numbers
//! 0 to 63      1                   0 to 63
//! 64 to 127    2                   64 to 95
//! 128 to 255   4                   96 to 127      and so on, up to 1919
//! ```
//!
//! Bucket numbers are stored in captures, so this layout must never change. It also means that any two
//! histograms merge exactly, by adding their counts.

/// Stores only the buckets that hold something, since one op's durations fall in few of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    /// In ascending order of bucket number. No count is 0.
    counts: Vec<Bucket>,
}

/// Packed, because padding would otherwise take over a third of every histogram's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(2))]
struct Bucket {
    number: u16,
    count: u64,
}

impl Histogram {
    pub const BUCKETS_PER_OCTAVE: usize = 32;
    /// The bucket of `u64::MAX`.
    pub const LAST_BUCKET: u16 = 1919;
    /// The memory of each bucket that holds something.
    pub const BUCKET_BYTES: usize = size_of::<Bucket>();

    pub fn bucket_of(value: u64) -> u16 {
        // The shift leaves a value's top six bits. It is 0 for values under 64.
        let shift = (value | 32).ilog2() - 5;
        ((shift << 5) + (value >> shift) as u32) as u16
    }

    /// The smallest and the largest value in a bucket, which must not exceed [`Self::LAST_BUCKET`].
    pub fn bounds(bucket: u16) -> (u64, u64) {
        let shift = (bucket >> 5).saturating_sub(1);
        let low = u64::from(bucket - (shift << 5)) << shift;
        (low, low + ((1 << shift) - 1))
    }

    pub fn record(&mut self, value: u64) {
        self.add(Self::bucket_of(value), 1);
    }

    pub fn add(&mut self, bucket: u16, count: u64) {
        if count == 0 {
            return;
        }
        match self.counts.binary_search_by_key(&bucket, |known| known.number) {
            Ok(at) => self.counts[at].count = self.counts[at].count.saturating_add(count),
            Err(at) => self.counts.insert(at, Bucket { number: bucket, count }),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (bucket, count) in other.buckets() {
            self.add(bucket, count);
        }
    }

    /// Where the counts are, for a prefetch.
    pub fn address(&self) -> *const u8 {
        self.counts.as_ptr().cast()
    }

    /// The buckets that hold something, ascending, each with its count.
    pub fn buckets(&self) -> impl Iterator<Item = (u16, u64)> + '_ {
        self.counts.iter().map(|bucket| (bucket.number, bucket.count))
    }

    /// The middle of the bucket that holds the nearest-rank percentile.
    pub fn percentile(&self, percent: u8) -> Option<u64> {
        let total: u128 = self.buckets().map(|(_, count)| u128::from(count)).sum();
        let rank = (total * u128::from(percent)).div_ceil(100).max(1);
        let mut seen = 0;
        let (bucket, _) = self.buckets().find(|&(_, count)| {
            seen += u128::from(count);
            seen >= rank
        })?;
        let (low, high) = Self::bounds(bucket);
        Some(low.midpoint(high))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_tile_every_value_and_are_narrow() {
        let mut next = 0;
        for bucket in 0..=Histogram::LAST_BUCKET {
            let (low, high) = Histogram::bounds(bucket);
            assert_eq!(low, next);
            assert_eq!(Histogram::bucket_of(low), bucket);
            assert_eq!(Histogram::bucket_of(high), bucket);
            assert!((high - low).div_ceil(2) as f64 <= 0.016 * low as f64);
            next = high.wrapping_add(1);
        }
        assert_eq!(next, 0);
    }
}
