//! Times that a coarse clock or a trace only bounds.

use super::Entry;

/// The true time is from `ns - over_ns` to `ns + under_ns`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Interval {
    /// As measured.
    pub ns: f64,
    /// By how much the measurement may fall short.
    pub under_ns: f64,
    /// By how much it may be too long. What a partition's operators fall short by is in its self time.
    pub over_ns: f64,
}

impl Interval {
    pub fn at_least(ns: f64, under_ns: f64) -> Self {
        Self { ns, under_ns, over_ns: 0.0 }
    }

    pub fn of_self_times<'v, 'a: 'v>(entries: impl Iterator<Item = &'v Entry<'a>>) -> Self {
        entries.map(Entry::self_time).fold(Self::default(), Self::plus).netted()
    }

    pub fn least_ns(self) -> f64 {
        self.ns - self.over_ns
    }

    pub fn most_ns(self) -> f64 {
        self.ns + self.under_ns
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            ns: self.ns + other.ns,
            under_ns: self.under_ns + other.under_ns,
            over_ns: self.over_ns + other.over_ns,
        }
    }

    /// In a sum that holds a partition and its operators, what they lack is what it has too much.
    pub(super) fn netted(self) -> Self {
        let both_ns = self.under_ns.min(self.over_ns);
        Self { ns: self.ns, under_ns: self.under_ns - both_ns, over_ns: self.over_ns - both_ns }
    }

    pub fn divided_by(self, divisor: f64) -> Self {
        Self { ns: self.ns / divisor, under_ns: self.under_ns / divisor, over_ns: self.over_ns / divisor }
    }
}
