//! A row's time, broken down by what each call worked on.
//!
//! A *detail* is text that a host gives with one call, such as the function that a pass ran on. It is
//! not identity: the row stays whole. There can be any number of details, so a row names only the
//! costliest, and sums the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Blank, Name};

/// The calls of one row that had one detail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
        if self.named.len() > Self::MOST_NAMED {
            let mut details: Vec<_> = std::mem::take(&mut self.named).into_iter().collect();
            details.sort_by_key(|(_, detail)| Reverse(detail.total_ns));
            details.drain(Self::MOST_NAMED..).for_each(|(_, detail)| self.other.add(&detail));
            self.named.extend(details);
        }
    }
}
