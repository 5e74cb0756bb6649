//! A row's time, broken down by what each call worked on.
//!
//! A *detail* is text that a host gives with one call, such as the function that a pass ran on. It is
//! not identity: the row stays whole. There can be any number of details, so a row names only the
//! costliest, and sums the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};

use super::{Blank, Name};
use crate::SharedSort;

/// The calls of one row that had one detail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Detail {
    pub count: u64,
    /// A call inside another of the same row and detail counts once.
    pub total_ns: u64,
    pub self_ns: u64,
    /// Some of its calls may have been summed with the rest, so these figures are lower bounds.
    pub is_partial: bool,
}

impl Detail {
    pub const NONE: Self = Self { count: 0, total_ns: 0, self_ns: 0, is_partial: false };

    /// Adds the figures, and leaves `is_partial` as it is.
    pub fn add(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.self_ns = self.self_ns.saturating_add(other.self_ns);
    }
}

/// Calls that came with no detail are not in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Breakdown {
    pub named: BTreeMap<Name, Detail>,
    /// The details that there was no room to name. Reports call it [`Self::OTHER`].
    pub other: Detail,
}

impl Blank for Breakdown {
    const BLANK: &Self = &Self { named: BTreeMap::new(), other: Detail::NONE };
}

impl Breakdown {
    pub const OTHER: &str = "(other)";
    /// How many details a row names, once it has been trimmed.
    pub const MOST_NAMED: usize = 256;
    /// The recorder cuts a longer detail to this many bytes.
    pub const LONGEST: usize = 1024;

    /// The result does not depend on the order of merges, as long as [`Self::trim`] comes after them all.
    pub fn merge(&mut self, theirs: &Self) {
        if theirs.other.count > 0 {
            for (name, ours) in &mut self.named {
                ours.is_partial |= !theirs.named.contains_key(name);
            }
        }
        let unseen = Detail { is_partial: self.other.count > 0, ..Detail::NONE };
        for (name, detail) in &theirs.named {
            let ours = self.named.entry(name.clone()).or_insert(unseen);
            ours.add(detail);
            ours.is_partial |= detail.is_partial;
        }
        self.other.add(&theirs.other);
    }

    /// Keeps the names of the [`Self::MOST_NAMED`] greatest totals.
    pub fn trim(&mut self) {
        self.keep_costliest(Self::MOST_NAMED);
    }

    /// Sums all but `most` details with the rest. Of equal totals, the names that sort first stay.
    pub fn keep_costliest(&mut self, most: usize) {
        if self.named.len() > most {
            let mut details: Vec<_> = std::mem::take(&mut self.named).into_iter().collect();
            details.shared_sort_by_key(|(_, detail)| Reverse(detail.total_ns));
            details.drain(most..).for_each(|(_, detail)| self.other.add(&detail));
            self.named.extend(details);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(count: u64, total_ns: u64) -> Detail {
        Detail { count, total_ns, self_ns: total_ns / 2, is_partial: false }
    }

    fn breakdown(named: &[(&str, u64)], other: Detail) -> Breakdown {
        Breakdown { named: named.iter().map(|&(name, ns)| (name.into(), calls(1, ns))).collect(), other }
    }

    fn sum(parts: [&Breakdown; 3]) -> Breakdown {
        let mut sum = Breakdown::default();
        parts.into_iter().for_each(|part| sum.merge(part));
        sum
    }

    #[test]
    fn a_detail_is_partial_only_if_it_may_be_among_the_rest_of_an_input() {
        let whole = breakdown(&[("everywhere", 10), ("missed", 20)], Detail::NONE);
        let cut = breakdown(&[("everywhere", 100), ("own", 200)], calls(5, 50));
        let third = breakdown(&[("late", 1000)], Detail::NONE);
        let partial = |detail| Detail { is_partial: true, ..detail };
        let expected = Breakdown {
            named: [
                ("everywhere".into(), calls(2, 110)),
                ("missed".into(), partial(calls(1, 20))),
                ("own".into(), calls(1, 200)),
                ("late".into(), partial(calls(1, 1000))),
            ]
            .into(),
            other: calls(5, 50),
        };
        let [a, b, c] = [&whole, &cut, &third];
        for order in [[a, b, c], [a, c, b], [b, a, c], [b, c, a], [c, a, b], [c, b, a]] {
            assert_eq!(sum(order), expected);
        }
    }

    #[test]
    fn trimming_keeps_the_costliest_and_every_call() {
        let named = (1..=300).map(|number| (number.to_string().into(), calls(1, 2 * number))).collect();
        let mut details = Breakdown { named, other: calls(7, 2) };
        details.trim();
        assert_eq!(details.named.len(), 256);
        assert_eq!(details.named.values().map(|detail| detail.total_ns).min(), Some(90));
        assert_eq!(details.other, calls(7 + 44, 2 + 44 * 45));
        assert!(details.named.values().all(|detail| !detail.is_partial));

        let mut tied = breakdown(&[("c", 4), ("a", 4), ("b", 4)], Detail::NONE);
        tied.keep_costliest(1);
        assert_eq!(tied, breakdown(&[("a", 4)], calls(2, 8)));
    }
}
