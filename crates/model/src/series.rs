//! Running statistics that merge exactly, in any order.

use borsh::{BorshDeserialize, BorshSerialize};

use super::{Blank, Histogram};

/// When a sample was taken. It only serves to say which of two came first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub struct Stamp {
    /// Nanoseconds since the Unix epoch.
    pub time_ns: u64,
    /// Orders the samples that one thread took at the same time.
    pub sequence: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub struct Sample {
    pub at: Stamp,
    pub value: i64,
}

/// Integer samples, summed without rounding. While `count` is 0, the other fields mean nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Series {
    pub count: u64,
    pub sum: i128,
    /// It saturates, but only with durations of centuries.
    pub sum_of_squares: u128,
    pub min: i64,
    pub max: i64,
    pub first: Sample,
    pub last: Sample,
}

impl Blank for Series {
    const BLANK: &Self = {
        const NONE: Sample = Sample { at: Stamp { time_ns: 0, sequence: 0 }, value: 0 };
        &Self { count: 0, sum: 0, sum_of_squares: 0, min: 0, max: 0, first: NONE, last: NONE }
    };
}

impl Series {
    pub fn record(&mut self, value: i64, at: Stamp) {
        let sample = Sample { at, value };
        self.merge(&Self {
            count: 1,
            sum: value.into(),
            sum_of_squares: u128::from(value.unsigned_abs()).pow(2),
            min: value,
            max: value,
            first: sample,
            last: sample,
        });
    }

    pub fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            self.clone_from(other);
        } else if other.count > 0 {
            self.count = self.count.saturating_add(other.count);
            self.sum = self.sum.saturating_add(other.sum);
            self.sum_of_squares = self.sum_of_squares.saturating_add(other.sum_of_squares);
            self.min = self.min.min(other.min);
            self.max = self.max.max(other.max);
            self.first = self.first.min(other.first);
            self.last = self.last.max(other.last);
        }
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum as f64 / self.count as f64)
    }

    /// The population variance.
    pub fn variance(&self) -> Option<f64> {
        // Centring on the whole part of the mean, in integers, avoids cancellation.
        let count = i128::from(self.count);
        let centre = self.sum.checked_div(count)?;
        let remainder = self.sum % count;
        let removed = centre.unsigned_abs().saturating_mul(self.sum.saturating_add(remainder).unsigned_abs());
        let centred_squares = self.sum_of_squares.saturating_sub(removed) as f64;
        let offset = remainder as f64 / count as f64;
        Some((centred_squares / count as f64 - offset * offset).max(0.0))
    }

    pub fn deviation(&self) -> Option<f64> {
        self.variance().map(f64::sqrt)
    }
}

/// Durations in nanoseconds, with their distribution.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    pub series: Series,
    pub histogram: Histogram,
}

impl Timing {
    pub fn record(&mut self, duration_ns: u64, at: Stamp) {
        let value = i64::try_from(duration_ns).unwrap_or(i64::MAX);
        self.series.record(value, at);
        self.histogram.record(value.unsigned_abs());
    }

    pub fn merge(&mut self, other: &Self) {
        self.series.merge(&other.series);
        self.histogram.merge(&other.histogram);
    }

    pub fn sum_ns(&self) -> u64 {
        u64::try_from(self.series.sum.max(0)).unwrap_or(u64::MAX)
    }

    /// Within 1.6% of the nearest-rank percentile, and never outside the observed range.
    pub fn percentile_ns(&self, percent: u8) -> Option<u64> {
        let estimate = self.histogram.percentile(percent)?;
        Some(estimate.max(self.series.min.unsigned_abs()).min(self.series.max.unsigned_abs()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variance_survives_a_large_mean() {
        for base in [4_000_000_000_000_000, -4_000_000_000_000_000] {
            let mut series = Series::default();
            for offset in [1, 2, 3, 4] {
                series.record(base + offset, Stamp::default());
            }
            assert_eq!(series.variance(), Some(1.25));
        }
    }

    #[test]
    fn first_and_last_follow_stamps_whatever_the_merge_order() {
        let at = |time_ns| Stamp { time_ns, sequence: 0 };
        let (mut early, mut late) = (Series::default(), Series::default());
        early.record(9, at(1));
        late.record(3, at(2));
        let mut forward = early.clone();
        forward.merge(&late);
        late.merge(&early);
        assert_eq!(forward, late);
        assert_eq!((late.first.value, late.last.value), (9, 3));
    }
}
