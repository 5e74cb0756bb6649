//! How fast the machine was in each capture, and how much rows vary once that is taken out.
//!
//! A row's *level* in a capture is the logarithm of its time. A slower machine adds about the same amount
//! to every level, so the median over a capture's rows gives that capture's *offset*. Drift is the
//! difference between the offsets of the two sides.

use super::noise::{Difference, Prior, mean, median};
use super::track::{Point, Track};
use super::{Side, Statistic};

/// With fewer rows, the change of one cannot be told from a change of all.
const FEWEST_ROWS: usize = 3;
/// The most that the other rows count for in one row's variance: as much as three captures a side.
const MOST_PRIOR_FREEDOM: usize = 4;
/// A row is unusual if it lies this many times as far from the drift as the median row does. That is
/// four standard deviations of a normal distribution.
const UNUSUAL_SIZE: f64 = 6.0;
/// A row that sampling can move by more than this says nothing about the machine.
const MOST_LEEWAY: f64 = 0.05;

/// What the rows have in common, by one statistic.
pub struct Background {
    pub statistic: Statistic,
    /// By capture: the median, over its rows, of how far each lies from its level in the base.
    offsets: Vec<f64>,
    /// `None` with too few rows.
    pub drift: Option<Difference>,
    pub prior: Prior,
    /// How far a row may lie from the drift, since a slower machine does not slow all code alike.
    pub unevenness: f64,
}

impl Background {
    pub fn of(rows: &[&Track], sides: &[Side], statistic: Statistic) -> Self {
        let mut background = Self {
            statistic,
            offsets: vec![0.0; sides.len()],
            drift: None,
            prior: Prior::default(),
            unevenness: 0.0,
        };
        // A row that is too quick for the clock would look steady whatever the machine did.
        let is_measured = |row: &&Track| {
            row.leeway.width() <= MOST_LEEWAY
                && row.points.iter().all(|point| point.ns(statistic) > point.calls)
        };
        let rows: Vec<&Track> =
            rows.iter().copied().filter(|row| row.is_on_both_sides()).filter(is_measured).collect();
        if rows.len() < FEWEST_ROWS {
            return background;
        }
        let mut distances = vec![Vec::new(); sides.len()];
        for row in &rows {
            let usual = mean(&row.values(Side::Base, |point| point.level(statistic))).unwrap_or(0.0);
            for point in &row.points {
                distances[point.capture].push(point.level(statistic) - usual);
            }
        }
        let mut by_side = [Vec::new(), Vec::new()];
        for (capture, distances) in distances.iter_mut().enumerate() {
            if let Some(offset) = median_nearest_zero(distances) {
                background.offsets[capture] = offset;
                by_side[sides[capture] as usize].push(offset);
            }
        }
        let [base, new] = by_side;
        let drift = Difference::between(base, new);
        background.drift = Some(drift);

        let differences: Vec<Difference> = rows.iter().map(|row| background.net(row)).collect();
        let mut sizes: Vec<f64> = differences.iter().map(|net| net.change.abs()).collect();
        let usual_size = median_nearest_zero(&mut sizes).unwrap_or(0.0);
        background.unevenness = (UNUSUAL_SIZE * usual_size).min(drift.change.abs() / 2.0);
        let mut variances: Vec<f64> =
            differences.iter().filter(|net| net.freedom > 0).map(|net| net.variance).collect();
        if let Some(variance) = median(&mut variances) {
            let freedom = (variances.len() - 1).min(MOST_PRIOR_FREEDOM);
            background.prior = Prior { variance, freedom };
        }
        background
    }

    /// How a row that both sides have changed, as measured.
    pub fn raw(&self, track: &Track) -> Difference {
        difference(track, |point| point.level(self.statistic))
    }

    /// How it changed, with each capture's speed taken out.
    pub fn net(&self, track: &Track) -> Difference {
        difference(track, |point| point.level(self.statistic) - self.offsets[point.capture])
    }
}

/// The median, or with two middle values, the point between them that is nearest 0. So if exactly half
/// of the rows changed, that counts as their own doing and not as drift.
fn median_nearest_zero(values: &mut [f64]) -> Option<f64> {
    median(values)?;
    Some(0.0_f64.clamp(values[(values.len() - 1) / 2], values[values.len() / 2]))
}

/// Without the part that sampling explains.
fn difference(track: &Track, level: impl Fn(&Point) -> f64 + Copy) -> Difference {
    let mut difference = Difference::between(track.values(Side::Base, level), track.values(Side::New, level));
    let explained = track.leeway.explained(difference.change);
    difference.change -= explained;
    difference.gap = (difference.gap - explained.abs()).max(0.0);
    difference
}
