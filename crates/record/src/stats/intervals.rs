//! Finds which of the events that a host adds to a track lie inside one another.
//!
//! They come with their own start, so no stack has told us. A host may add an event before those inside
//! it, or after them. Events that only partly overlap both keep their whole time.

use std::collections::VecDeque;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::memory::Budget;

/// When this many wait for an outer event, the older ones are joined in pairs.
const MAX_REMEMBERED: usize = 4096;
/// Among how many events an indirect recursion is sought.
const RECURSION_REACH: usize = 128;

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Interval {
    pub start_ns: u64,
    pub end_ns: u64,
    /// Of its node.
    pub index: usize,
    /// Of its row.
    pub site: Option<u32>,
    /// The hash of its detail.
    pub detail: Option<u64>,
}

impl Interval {
    fn contains(&self, other: &Self) -> bool {
        self.start_ns <= other.start_ns && other.end_ns <= self.end_ns
    }

    fn shares_row(&self, other: &Self) -> bool {
        self.site.is_some() && self.site == other.site
    }

    fn shares_detail(&self, other: &Self) -> bool {
        self.shares_row(other) && self.detail.is_some() && self.detail == other.detail
    }
}

/// An earlier event, or several that have been joined.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
struct Earlier {
    interval: Interval,
    /// Without the gaps between joined events.
    ns: u64,
    /// It lies inside the one before it.
    is_inner: bool,
    has_inner: bool,
    is_joined: bool,
    /// Whether it has been found inside an event of its own row, and of its own detail.
    is_repeat: [bool; 2],
}

impl Earlier {
    /// Joins only events that are alike, so that a finished step stays apart from the next one's kernels.
    fn join(&mut self, later: &Self) -> bool {
        let (ours, theirs) = (&mut self.interval, &later.interval);
        if self.is_inner || later.is_inner || self.has_inner != later.has_inner {
            return false;
        }
        ours.site = ours.site.filter(|_| ours.site == theirs.site);
        ours.detail = ours.detail.filter(|_| ours.detail == theirs.detail);
        (ours.start_ns, ours.end_ns) = (ours.start_ns.min(theirs.start_ns), ours.end_ns.max(theirs.end_ns));
        (self.ns, self.is_joined) = (self.ns.saturating_add(later.ns), true);
        true
    }
}

/// How a new event lies among the earlier ones.
#[derive(Default)]
pub struct Found {
    /// The event that it is directly inside.
    pub outer: Option<Interval>,
    /// The time of the events directly inside it.
    pub inner_ns: u64,
    /// The time that it makes its row count twice, and its detail.
    pub repeated_ns: [u64; 2],
}

impl Found {
    fn count_repeats(&mut self, new: &Interval, inner: &mut Earlier) {
        let is_alike = [new.shares_row(&inner.interval), new.shares_detail(&inner.interval)];
        for ((ns, is_repeat), is_alike) in self.repeated_ns.iter_mut().zip(&mut inner.is_repeat).zip(is_alike)
        {
            if is_alike && !std::mem::replace(is_repeat, true) {
                *ns = ns.saturating_add(inner.ns);
            }
        }
    }
}

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Intervals {
    /// In the order they came.
    recent: Vec<Earlier>,
    /// The latest of those that a later event has taken in.
    enclosed: VecDeque<Earlier>,
}

impl Intervals {
    /// The second result is `None` if there was no memory to remember all that it should.
    pub fn add(&mut self, new: Interval, budget: &Budget) -> (Found, Option<()>) {
        let (mut found, mut remembered, ns) = (Found::default(), Some(()), new.end_ns - new.start_ns);
        while self.recent.pop_if(|last| last.is_inner && !last.interval.contains(&new)).is_some() {}
        let is_outer = |earlier: &&Earlier| !earlier.is_joined && earlier.interval.contains(&new);
        for outer in self.recent.iter().rev().take(RECURSION_REACH).take_while(is_outer) {
            found.outer.get_or_insert(outer.interval);
            let is_alike = [new.shares_row(&outer.interval), new.shares_detail(&outer.interval)];
            found.repeated_ns = [0, 1].map(|at| if is_alike[at] { ns } else { found.repeated_ns[at] });
        }
        if found.outer.is_none() {
            remembered = self.enclose(&new, &mut found, budget);
        }
        if self.recent.len() == MAX_REMEMBERED {
            self.make_room();
        }
        let (is_inner, has_inner) = (found.outer.is_some(), found.inner_ns > 0);
        let new = Earlier { interval: new, ns, is_inner, has_inner, is_joined: false, is_repeat: [false; 2] };
        (found, budget.push(&mut self.recent, new).and(remembered))
    }

    /// Takes in the earlier events that lie inside `new`.
    fn enclose(&mut self, new: &Interval, found: &mut Found, budget: &Budget) -> Option<()> {
        let count = self.recent.iter().rev().take_while(|earlier| new.contains(&earlier.interval)).count();
        if count > 0 {
            let deeper = self.enclosed.iter_mut().filter(|deeper| new.contains(&deeper.interval));
            deeper.for_each(|deeper| found.count_repeats(new, deeper));
        }
        let mut remembered = Some(());
        for mut inner in self.recent.drain(self.recent.len() - count..) {
            found.inner_ns = found.inner_ns.saturating_add(inner.ns);
            found.count_repeats(new, &mut inner);
            if self.enclosed.len() == RECURSION_REACH {
                self.enclosed.pop_front();
            }
            match budget.reserve_in_queue(&mut self.enclosed, 1) {
                Some(()) => self.enclosed.push_back(inner),
                None => remembered = None,
            }
        }
        // Of joined events that began before it, it takes the time that cannot have come before its start.
        if let Some(Earlier { interval, ns, is_joined: true, .. }) = self.recent.last_mut()
            && (new.start_ns..=new.end_ns).contains(&interval.end_ns)
        {
            let inside_ns = ns.saturating_sub(new.start_ns.saturating_sub(interval.start_ns));
            found.inner_ns = found.inner_ns.saturating_add(inside_ns);
            (*ns, interval.end_ns) = (*ns - inside_ns, new.start_ns);
        }
        remembered
    }

    fn make_room(&mut self) {
        let mut position = 0;
        self.recent.dedup_by(|later, earlier| {
            position += 1;
            position < MAX_REMEMBERED / 2 && position % 2 == 1 && earlier.join(later)
        });
        // Those that cannot be joined are forgotten.
        self.recent.drain(..self.recent.len().saturating_sub(MAX_REMEMBERED / 8 * 7));
    }

    /// For those that were read from a file, of a lane with that many nodes.
    pub fn are_sound(&self, nodes: usize) -> bool {
        self.recent.iter().all(|earlier| earlier.interval.index < nodes)
    }

    pub fn clear(&mut self) {
        self.recent.clear();
        self.enclosed.clear();
    }
}
