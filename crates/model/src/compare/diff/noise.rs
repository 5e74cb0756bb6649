//! How large a difference between two small samples can be by chance alone.
//!
//! Each sample has one value for each capture of a side, and the values are logarithms of times. The
//! test is Student's t, with two changes for samples of only three or so values:
//!
//! - A disturbed capture slows some rows more than others. [`Difference::allowing_for`] estimates how much
//!   more, so that this is not taken for noise.
//! - So few values say little about their own variance. A [`Prior`] adds what the other rows showed.
//!
//! *Freedom* is short for degrees of freedom: the number of values, less one for each side. With one
//! capture a side it is 0, and there is no measure of noise.

use std::f64::consts::FRAC_2_PI;

/// Captures that happen to agree exactly do not prove that the next would. A histogram's buckets
/// alone move a figure by about this much.
const LEAST_DEVIATION: f64 = 0.01;
/// The variance of a row over that of its slope. Offsets must differ by about its root, 9%, before half
/// of the slope that they show is believed.
const STIFFNESS: f64 = 0.008;
/// Beyond this, Student's distribution hardly changes.
const MOST_FREEDOM: usize = 40;

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// Leaves the values sorted.
pub fn median(values: &mut [f64]) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let upper = *values.get(values.len() / 2)?;
    Some(values[(values.len() - 1) / 2].midpoint(upper))
}

/// The value that this share of the others are under, or 0 if there is none.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    median(values).map_or(0.0, |_| values[((values.len() - 1) as f64 * share).round() as usize])
}

/// What other rows say about the variance of this one, and how many observations that is worth.
#[derive(Clone, Copy, Default)]
pub struct Prior {
    pub variance: f64,
    pub freedom: usize,
}

#[derive(Clone, Copy)]
pub struct Difference {
    /// New minus base.
    pub change: f64,
    /// The ranges of the two sides' values, added up.
    pub spread: f64,
    /// The variance of a value about its own side's mean. It is 0 if `freedom` is 0.
    pub variance: f64,
    pub freedom: usize,
    /// What to multiply the variance of a value by, to get the variance of `change`.
    weight: f64,
}

/// The sum, over both sides, of the products of two figures' distances from their side's mean.
fn products(first: &[Vec<f64>; 2], second: &[Vec<f64>; 2]) -> f64 {
    let of_side = |(first, second): (&Vec<f64>, &Vec<f64>)| {
        let centre = mean(first).unwrap_or(0.0);
        first.iter().zip(second).map(|(one, other)| (one - centre) * (other - second[0])).sum::<f64>()
    };
    first.iter().zip(second).map(of_side).sum()
}

impl Difference {
    /// Between the medians, so that one disturbed capture does not decide it. Neither side may be empty.
    pub fn between(mut values: [Vec<f64>; 2]) -> Self {
        let [base, new] = values.each_mut().map(|values| median(values).unwrap_or(0.0));
        let freedom = values[0].len() + values[1].len() - 2;
        // A median is noisier than a mean: by a third for three values, and by half for many.
        let weight = |count: usize| [1.0, 1.0, 1.35, 1.2].get(count - 1).unwrap_or(&1.5) / count as f64;
        Self {
            change: new - base,
            spread: values.iter().map(|sorted| sorted[sorted.len() - 1] - sorted[0]).sum(),
            variance: products(&values, &values).max(0.0) / freedom.max(1) as f64,
            freedom,
            weight: weight(values[0].len()) + weight(values[1].len()),
        }
    }

    /// Between the means, as if every capture had had the same offset. This is an analysis of covariance,
    /// with the slope drawn towards 0. The offsets have already been subtracted from the values once.
    pub fn allowing_for(offsets: &[Vec<f64>; 2], values: [Vec<f64>; 2]) -> Self {
        let step = |[base, new]: &[Vec<f64>; 2]| mean(new).unwrap_or(0.0) - mean(base).unwrap_or(0.0);
        let (leverage, joint) = (products(offsets, offsets) + STIFFNESS, products(offsets, &values));
        let slope = joint / leverage;
        let change = step(&values) - slope * step(offsets);
        let counts: f64 = values.iter().map(|side| 1.0 / side.len() as f64).sum();
        let plain = Self::between(values);
        Self {
            change,
            variance: (plain.variance - slope * joint / plain.freedom.max(1) as f64).max(0.0),
            weight: counts + step(offsets).powi(2) / leverage,
            ..plain
        }
    }

    /// The size that `change` exceeds with probability `chance` when nothing has changed.
    pub fn noise(&self, prior: Prior, chance: f64) -> Option<f64> {
        if self.freedom == 0 {
            return None;
        }
        let freedom = self.freedom + prior.freedom;
        let shared =
            (self.variance * self.freedom as f64 + prior.variance * prior.freedom as f64) / freedom as f64;
        // The prior may raise a row's variance but never lower it: a row that is seen to vary does vary.
        let deviation = shared.max(self.variance).sqrt().max(LEAST_DEVIATION);
        Some(critical_t(freedom.min(MOST_FREEDOM), chance) * deviation * self.weight.sqrt())
    }
}

/// The size that Student's t exceeds, in either direction, with probability `chance`.
fn critical_t(freedom: usize, chance: f64) -> f64 {
    // Bisects on the angle whose tangent gives t, since the angle has a finite range and t does not.
    let (mut low, mut high) = (0.0, 1.0 / FRAC_2_PI);
    for _ in 0..40 {
        let angle = f64::midpoint(low, high);
        if 1.0 - probability_within(freedom, angle) > chance { low = angle } else { high = angle }
    }
    low.tan() * (freedom as f64).sqrt()
}

/// P(|t| < tan(angle) * sqrt(freedom)), which is a finite series for whole degrees of freedom.
fn probability_within(freedom: usize, angle: f64) -> f64 {
    let (sine, cosine) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let (mut term, mut series) = (if is_odd { cosine } else { 1.0 }, 0.0);
    for power in (freedom % 2..freedom - 1).step_by(2) {
        series += term;
        term *= cosine * cosine * (power + 1) as f64 / (power + 2) as f64;
    }
    if is_odd { FRAC_2_PI * (angle + sine * series) } else { sine * series }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_match_the_published_tables() {
        let table = [
            (1, 0.05, 12.706),
            (2, 0.05, 4.303),
            (3, 0.01, 5.841),
            (4, 0.001, 8.610),
            (7, 0.01, 3.499),
            (8, 0.001, 5.041),
            (40, 0.05, 2.021),
        ];
        for (freedom, chance, expected) in table {
            let found = critical_t(freedom, chance);
            assert!((found - expected).abs() < 0.001, "{freedom}, {chance}: {found}");
        }
    }
}
