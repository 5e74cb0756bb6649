//! What a row's calls had to do, set against the time they took and the machine's peaks.

use super::ratio;
use opmeter_model::{Blank, Cost, Name, Peaks, Row};

const NS_PER_SECOND: f64 = 1e9;

/// FLOPs or bytes, over the calls for which they are known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub total: u128,
    pub calls: u64,
    /// The time of those calls.
    pub ns: f64,
    /// How much longer they may really have taken.
    pub uncertain_ns: f64,
}

impl Amount {
    /// Rounded, where the calls differ.
    pub fn per_call(self) -> u64 {
        let calls = u128::from(self.calls.max(1));
        u64::try_from(self.total.saturating_add(calls / 2) / calls).unwrap_or(u64::MAX)
    }

    /// An upper bound, if the time is uncertain.
    pub fn per_second(self) -> Option<f64> {
        ratio(self.total as f64 * NS_PER_SECOND, self.ns)
    }

    /// The rate if the calls took as long as they may have.
    pub fn least_per_second(self) -> Option<f64> {
        ratio(self.total as f64 * NS_PER_SECOND, self.ns + self.uncertain_ns)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            total: self.total.saturating_add(other.total),
            calls: self.calls.saturating_add(other.calls),
            ns: self.ns + other.ns,
            uncertain_ns: self.uncertain_ns + other.uncertain_ns,
        }
    }
}

/// The peak that limits an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Compute,
    Memory,
}

impl Bound {
    pub fn label(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Memory => "memory",
        }
    }
}

/// The least time that some calls could take at the peaks, beside the time they did take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Optimum {
    pub calls: u64,
    pub optimal_ns: f64,
    pub actual_ns: f64,
    /// How much longer than `actual_ns` they may really have taken.
    pub uncertain_ns: f64,
    /// Known only with both peaks and both amounts; for a group, only if its members agree.
    pub bound: Option<Bound>,
}

impl Optimum {
    pub fn per_call_ns(self) -> f64 {
        self.optimal_ns / self.calls.max(1) as f64
    }

    /// Above 1 for an op that beats the roofline.
    pub fn roofline_share(self) -> Option<f64> {
        ratio(self.optimal_ns, self.actual_ns)
    }

    /// Over all the calls. Negative for an op that beats the roofline.
    pub fn excess_ns(self) -> f64 {
        self.actual_ns - self.optimal_ns
    }

    /// The share if the calls took as long as they may have.
    pub fn least_roofline_share(self) -> Option<f64> {
        ratio(self.optimal_ns, self.actual_ns + self.uncertain_ns)
    }

    /// Only if it does so however long it really took.
    pub fn beats_roofline(self) -> bool {
        self.excess_ns() + self.uncertain_ns < 0.0
    }

    fn plus(self, other: Self) -> Self {
        Self {
            calls: self.calls.saturating_add(other.calls),
            optimal_ns: self.optimal_ns + other.optimal_ns,
            actual_ns: self.actual_ns + other.actual_ns,
            uncertain_ns: self.uncertain_ns + other.uncertain_ns,
            bound: self.bound.filter(|_| self.bound == other.bound),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Load {
    pub flops: Option<Amount>,
    pub transcendentals: Option<Amount>,
    pub bytes: Option<Amount>,
    pub optimum: Option<Optimum>,
    /// Why the totals are only a lower bound, if they are.
    pub lower_bound: Option<Name>,
    /// Whether a row's FLOPs and its bytes are of different calls, so that they have no ratio.
    pub is_uneven: bool,
}

impl Blank for Load {
    const BLANK: &Self = &Self {
        flops: None,
        transcendentals: None,
        bytes: None,
        optimum: None,
        lower_bound: None,
        is_uneven: false,
    };
}

impl Load {
    /// Calls that came with a cost of their own use it; the others use the op's `cost`.
    pub fn of(row: &Row, cost: Option<&Cost>, peaks: &Peaks) -> Self {
        let unknown = Cost::default();
        let cost = cost.unwrap_or(&unknown);
        let time = &row.time.series;
        let mean_ns = time.mean().unwrap_or(0.0);
        let uncertain_ns = |calls: u64| row.uncertain_ns as f64 * calls as f64 / time.count.max(1) as f64;
        // `own` is the sum that calls came with, and how many of the calls with a cost lacked this part of it.
        let amount = |own: Option<(u128, u64)>, described: Option<u64>| {
            let own = own.filter(|&(_, lacking)| lacking < row.work.calls).map(|(total, lacking)| {
                let calls = (row.work.calls - lacking).min(time.count);
                Amount { total, calls, ns: mean_ns * calls as f64, uncertain_ns: uncertain_ns(calls) }
            });
            let rest = time.count - own.map_or(0, |own| own.calls);
            let (calls, ns) = match (cost.changed, own) {
                (false, _) => (rest, mean_ns * rest as f64),
                // After a change of shapes, the last call is the only one known to fit the figures.
                (true, None) => (1, time.last.value as f64),
                (true, Some(_)) => (0, 0.0),
            };
            let described = described.map(|one| Amount {
                total: u128::from(one) * u128::from(calls),
                calls,
                ns,
                uncertain_ns: uncertain_ns(calls),
            });
            sum(own, described, Amount::plus)
        };
        let work = &*row.work;
        let has_work = work.calls > 0;
        // No arithmetic is done without data, so FLOPs with 0 bytes mean that bytes were not given.
        let has_bytes = work.bytes > 0 || work.flops == 0;
        let mut load = Self {
            flops: amount(Some((work.flops, work.without_flops)), cost.flops),
            transcendentals: amount(None, cost.transcendentals),
            bytes: amount(has_bytes.then_some((work.bytes, work.without_bytes)), cost.bytes),
            optimum: None,
            lower_bound: cost.lower_bound.clone(),
            is_uneven: false,
        };
        load.is_uneven = load.flops.zip(load.bytes).is_some_and(|(flops, bytes)| flops.calls != bytes.calls);
        if load.is_uneven || load.flops.or(load.bytes).is_some_and(|known| known.calls < time.count) {
            let why = if cost.changed { "shapes changed while recording" } else { "some calls gave no cost" };
            load.lower_bound.get_or_insert_with(|| why.into());
        }
        let given_seconds = cost.optimal_seconds.filter(|&seconds| seconds > 0.0 && !has_work);
        let timed = load.flops.or(load.bytes).or_else(|| amount(None, Some(0))).unwrap_or_default();
        load.optimum = load.optimum(given_seconds, peaks, timed);
        load
    }

    fn optimum(&self, given_seconds: Option<f64>, peaks: &Peaks, timed: Amount) -> Option<Optimum> {
        let seconds = |amount: Option<Amount>, peak: Option<f64>| {
            let amount = amount?;
            ratio(amount.total as f64 / amount.calls as f64, peak.filter(|&peak| peak > 0.0)?)
        };
        let arithmetic = seconds(self.flops, peaks.flops);
        let compute = sum(arithmetic, seconds(self.transcendentals, peaks.transcendentals), f64::max);
        let memory = seconds(self.bytes, peaks.bytes);
        let bound = compute.zip(memory).filter(|&times| times != (0.0, 0.0));
        let bound =
            bound.map(|(compute, memory)| if compute > memory { Bound::Compute } else { Bound::Memory });
        let optimal_ns =
            given_seconds.or(sum(compute, memory, f64::max))? * NS_PER_SECOND * timed.calls as f64;
        optimal_ns.is_finite().then_some(Optimum {
            calls: timed.calls,
            optimal_ns,
            actual_ns: timed.ns,
            uncertain_ns: timed.uncertain_ns,
            bound,
        })
    }

    pub fn is_known(&self) -> bool {
        self.flops.is_some() || self.bytes.is_some()
    }

    /// Whether the rates are only upper bounds, because some of the time is only a lower one.
    pub fn has_uncertain_time(&self) -> bool {
        [self.flops, self.bytes].into_iter().flatten().any(|amount| amount.uncertain_ns > 0.0)
            || self.optimum.is_some_and(|optimum| optimum.uncertain_ns > 0.0)
    }

    /// FLOPs per byte.
    pub fn intensity(&self) -> Option<f64> {
        ratio(self.flops?.total as f64, self.bytes?.total as f64).filter(|_| !self.is_uneven)
    }

    /// Sets the same work against a longer time.
    pub(super) fn add_time(&mut self, ns: f64, uncertain_ns: f64) {
        for amount in [&mut self.flops, &mut self.transcendentals, &mut self.bytes].into_iter().flatten() {
            amount.ns += ns;
            amount.uncertain_ns += uncertain_ns;
        }
        if let Some(optimum) = &mut self.optimum {
            optimum.actual_ns += ns;
            optimum.uncertain_ns += uncertain_ns;
        }
    }

    /// Takes away a part of the work, and the time of that part.
    pub(super) fn remove(&mut self, part: &Self) {
        let wholes = [&mut self.flops, &mut self.transcendentals, &mut self.bytes];
        for pair in wholes.into_iter().zip([part.flops, part.transcendentals, part.bytes]) {
            if let (Some(whole), Some(part)) = pair {
                whole.total = whole.total.saturating_sub(part.total);
                whole.ns = (whole.ns - part.ns).max(0.0);
            }
        }
        // What is left may be bound by another peak than the whole was.
        self.optimum = self.optimum.filter(|_| !part.is_known());
    }

    /// What is unknown stays out of the sum.
    pub fn add(&mut self, other: &Self) {
        self.flops = sum(self.flops, other.flops, Amount::plus);
        self.transcendentals = sum(self.transcendentals, other.transcendentals, Amount::plus);
        self.bytes = sum(self.bytes, other.bytes, Amount::plus);
        self.optimum = sum(self.optimum, other.optimum, Optimum::plus);
        self.is_uneven |= other.is_uneven;
        if self.lower_bound.is_none() {
            self.lower_bound.clone_from(&other.lower_bound);
        }
    }
}

/// Combines whichever of the two are known.
pub(super) fn sum<T>(left: Option<T>, right: Option<T>, plus: fn(T, T) -> T) -> Option<T> {
    match (left, right) {
        (Some(left), Some(right)) => Some(plus(left, right)),
        (left, right) => left.or(right),
    }
}
