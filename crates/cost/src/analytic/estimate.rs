//! What an op should take, and how each convention adds such figures up.

use crate::Convention;
use crate::formulas::Overflow;
use opmeter_model::Peaks;

/// `None` is unknown. Only XLA's convention has negative figures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    pub flops: Option<i64>,
    pub transcendentals: Option<i64>,
    pub bytes: Option<i64>,
    pub seconds: Option<f64>,
    /// Why the figures are only a lower bound: `Gap` bits, from the op and all that it calls.
    pub gaps: u32,
}

/// Something whose cost an analysis could not know. The values are those of the C ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Gap {
    Op = 1,
    TripCount = 2,
    Size = 4,
    GroupSize = 8,
}

impl Gap {
    pub fn each(gaps: u32) -> impl Iterator<Item = Self> {
        let all = [Self::Op, Self::TripCount, Self::Size, Self::GroupSize];
        all.into_iter().filter(move |&gap| gaps & gap as u32 != 0)
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Op => "an op of unknown cost is left out",
            Self::TripCount => "a loop of unknown trip count is counted once",
            Self::Size => "a tensor of unknown size is left out",
            Self::GroupSize => {
                "the arithmetic of an all-reduce over an unknown number of devices is left out"
            }
        }
    }
}

impl Convention {
    /// XLA keeps every figure in an f32.
    pub(super) fn store(self, figure: i128) -> Result<i64, Overflow> {
        let stored = if self == Self::Xla { figure as f32 as i128 } else { figure };
        i64::try_from(stored).map_err(|_| Overflow)
    }

    fn store_seconds(self, seconds: f64) -> f64 {
        if self == Self::Xla { f64::from(seconds as f32) } else { seconds }
    }
}

impl Estimate {
    pub const ZERO: Self =
        Self { flops: Some(0), transcendentals: Some(0), bytes: Some(0), seconds: None, gaps: 0 };

    pub(super) fn unknown(gap: Gap) -> Self {
        Self { gaps: gap as u32, ..Self::default() }
    }

    pub(super) fn with_gap(self, gap: Gap) -> Self {
        Self { gaps: self.gaps | gap as u32, ..self }
    }

    /// `self` plus `times` of `other`. What is unknown stays out of the sum.
    pub(super) fn plus(&self, times: i128, other: &Self, convention: Convention) -> Result<Self, Overflow> {
        let times = i128::from(convention.store(times)?);
        let add = |sum: Option<i64>, term: Option<i64>| {
            let term = convention.store(times * i128::from(term.unwrap_or(0)))?;
            convention.store(i128::from(sum.unwrap_or(0)) + i128::from(term)).map(Some)
        };
        let seconds = other.seconds.map(|term| self.seconds.unwrap_or(0.0) + times as f64 * term);
        Ok(Self {
            flops: add(self.flops, other.flops)?,
            transcendentals: add(self.transcendentals, other.transcendentals)?,
            bytes: add(self.bytes, other.bytes)?,
            seconds: seconds.map(|seconds| convention.store_seconds(seconds)).or(self.seconds),
            gaps: self.gaps | if times == 0 { 0 } else { other.gaps },
        })
    }

    /// The larger of each figure. XLA passes over a later branch's zeros, so a -1 survives them.
    pub(super) fn largest(&self, other: &Self) -> Self {
        let max = |first: Option<i64>, later| if later == Some(0) { first } else { first.max(later) };
        let later_is_longer = other.seconds != Some(0.0) && other.seconds > self.seconds;
        Self {
            flops: max(self.flops, other.flops),
            transcendentals: max(self.transcendentals, other.transcendentals),
            bytes: max(self.bytes, other.bytes),
            seconds: if later_is_longer { other.seconds } else { self.seconds },
            gaps: self.gaps | other.gaps,
        }
    }

    /// With the time that its slowest quantity takes at `peaks`.
    pub(super) fn timed(self, peaks: &Peaks, convention: Convention) -> Self {
        let pairs = [
            (self.flops, peaks.flops),
            (self.transcendentals, peaks.transcendentals),
            (self.bytes, peaks.bytes),
        ];
        let times = pairs.into_iter().filter_map(|(count, rate)| Some((count? as f64 / rate?).max(0.0)));
        Self { seconds: times.reduce(f64::max).map(|seconds| convention.store_seconds(seconds)), ..self }
    }
}
