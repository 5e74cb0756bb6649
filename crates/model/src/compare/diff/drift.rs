//! How fast the machine was in each capture, and how much rows vary once that is taken out.
//!
//! A row's *level* in a capture is the logarithm of its time. A slower machine adds about the same amount
//! to every level, so the median over a capture's rows gives that capture's *offset*. Drift is the
//! difference between the offsets of the two sides.

use super::noise::{Difference, Prior, mean, median, quantile};
use super::track::{Point, Track};
use super::{Side, Statistic};
use crate::{Lookup, Name};

/// With fewer rows, the change of one cannot be told from a change of all.
const FEWEST_ROWS: usize = 3;
/// The most that the other rows count for in one row's variance: as much as five captures a side.
const MOST_PRIOR_FREEDOM: usize = 8;
/// A row is unusual if it lies this many times as far from the drift as the median row does. That is
/// four standard deviations of a normal distribution.
const UNUSUAL_SIZE: f64 = 6.0;
/// A row that sampling can move by more than this says nothing about the machine.
const MOST_LEEWAY: f64 = 0.05;
/// Nor does one that takes fewer ticks of its clock than this.
const FEWEST_TICKS: f64 = 5.0;
/// Captures of one side that differ by this much were interrupted, and not just slower.
const JUMP_RATIO: f64 = 1.5;

/// What the rows have in common, by one statistic.
pub struct Background {
    pub statistic: Statistic,
    /// By capture: the median, over its rows, of how far each lies from its level in the base.
    offsets: Vec<f64>,
    /// `None` with too few rows.
    pub drift: Option<Difference>,
    prior: Prior,
    /// The variance that is high for the rows of each type that has several.
    type_variances: Lookup<Name, f64>,
    /// What interruptions are seen to add to a mean, in all of a row's calls in one capture.
    pub stall_ns: f64,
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
            type_variances: Lookup::default(),
            stall_ns: stall_ns(rows, statistic),
            unevenness: 0.0,
        };
        // A row that is too quick for the clock would look steady whatever the machine did, and one that
        // changed its type runs other code.
        let is_measured = |row: &&Track| {
            let least_ns = |point: &Point| point.calls.max(FEWEST_TICKS * point.tick_ns);
            row.leeway.width() <= MOST_LEEWAY
                && row.former.as_ref().is_none_or(|(key, _)| key.op_type == row.key.op_type)
                && row.points.iter().all(|point| point.ns(statistic) > least_ns(point))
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
        let drift = Difference::between(by_side);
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
        let mut by_type = Lookup::<&Name, Vec<f64>>::default();
        for (row, net) in rows.iter().zip(&differences).filter(|(_, net)| net.freedom > 0) {
            by_type.entry(&row.key.op_type).or_default().push(net.variance);
        }
        for (op_type, variances) in by_type.iter_mut().filter(|(_, it)| it.len() >= FEWEST_ROWS) {
            background.type_variances.insert((*op_type).clone(), quantile(variances, 0.75));
        }
        background
    }

    /// Ops of one type vary alike. Large matrix products, say, depend on where each process put its weights,
    /// and three processes can agree by luck.
    pub fn prior(&self, track: &Track) -> Prior {
        let of_type = self.type_variances.get(&track.key.op_type).copied().unwrap_or(0.0);
        Prior { variance: self.prior.variance.max(of_type), ..self.prior }
    }

    /// How a row that both sides have changed, as measured but for what sampling explains.
    pub fn raw(&self, track: &Track) -> Difference {
        beyond_leeway(track, Difference::between(track.by_side(&|point| point.level(self.statistic))))
    }

    /// How it changed, with each capture's speed taken out.
    pub fn net(&self, track: &Track) -> Difference {
        let offset = |point: &Point| self.offsets[point.capture];
        let levels = track.by_side(&|point| point.level(self.statistic) - offset(point));
        beyond_leeway(track, Difference::allowing_for(&track.by_side(&offset), levels))
    }
}

/// An interruption adds the same time to any row, so among many short rows, one will have had it in every
/// capture of a side. How far the captures of the other rows jump says how much that can be.
fn stall_ns(rows: &[&Track], statistic: Statistic) -> f64 {
    let jump_ns = |row: &&Track| {
        let jump = |times: &Vec<f64>| {
            let (least, most) = times.iter().fold((f64::MAX, 0.0_f64), |(a, b), &it| (a.min(it), b.max(it)));
            if most > JUMP_RATIO * least { most - least } else { 0.0 }
        };
        row.by_side(&|point| point.mean_ns).iter().map(jump).fold(0.0, f64::max) * row.points[0].length
    };
    let by_mean = rows.iter().filter(|row| statistic == Statistic::Mean || !row.has_typical);
    quantile(&mut by_mean.map(jump_ns).collect::<Vec<_>>(), 0.95)
}

/// The median, or with two middle values, the point between them that is nearest 0. So if exactly half
/// of the rows changed, that counts as their own doing and not as drift.
fn median_nearest_zero(values: &mut [f64]) -> Option<f64> {
    median(values)?;
    Some(0.0_f64.clamp(values[(values.len() - 1) / 2], values[values.len() / 2]))
}

fn beyond_leeway(track: &Track, mut difference: Difference) -> Difference {
    difference.change -= track.leeway.explained(difference.change);
    difference
}
