//! The histograms of a thread's cells, in pages of one octave and one cache line each.
#![forbid(unsafe_code)]

use super::budget::Budget;
use crate::platform::prefetch;
use crate::profile::Histogram;

const PER_PAGE: usize = Histogram::BUCKETS_PER_OCTAVE;
/// Set aside, but not touched, with each cell, so that outliers rarely need an allocation.
const PAGES_PER_CELL: usize = 14;
const NO_PAGE: u32 = u32::MAX;
const OCTAVE_BITS: u32 = 6;

/// One 16-bit digit of each count in an octave. A digit that wraps carries into another page.
#[derive(Clone)]
#[repr(align(64))]
pub struct Page([u16; PER_PAGE]);

#[derive(Clone, Copy)]
struct Link {
    next: u32,
    octave: u8,
    digit: u8,
}

/// The head of one histogram's list of pages.
#[derive(Clone, Copy)]
pub struct PageList(u32);

impl Default for PageList {
    fn default() -> Self {
        Self(NO_PAGE)
    }
}

/// The pages that a histogram used last, each above its octave, placed by the octave's low bits.
#[derive(Clone, Copy)]
pub struct RecentPages([u32; 4]);

impl Default for RecentPages {
    fn default() -> Self {
        // No value is in octave 63.
        Self([u32::MAX; 4])
    }
}

impl RecentPages {
    /// The counter for a value, if finding it takes no search.
    #[inline(always)]
    pub fn counter(&self, pages: &[Page], ns: u32) -> Option<Counter> {
        let bucket = quick_bucket(ns);
        let octave = bucket / PER_PAGE as u32;
        // An octave that differs leaves low bits, which the rotation turns into an impossible page.
        let page = (self.0[octave as usize % 4] ^ octave).rotate_right(OCTAVE_BITS);
        if page as usize >= pages.len() {
            return None;
        }
        prefetch(&pages[page as usize]);
        Some(Counter(page * PER_PAGE as u32 + bucket % PER_PAGE as u32))
    }
}

/// The lowest digit of one count.
#[derive(Clone, Copy, Default)]
pub struct Counter(u32);

impl Counter {
    /// Adds one, unless that would carry.
    #[inline(always)]
    pub fn try_increment(self, pages: &mut [Page]) -> bool {
        let count = &mut pages[self.0 as usize / PER_PAGE].0[self.0 as usize % PER_PAGE];
        let next = count.wrapping_add(1);
        if next != 0 {
            *count = next;
        }
        next != 0
    }
}

/// [`Histogram::bucket_of`] through a float's exponent, since baseline x86-64 counts leading zeros slowly.
#[inline(always)]
fn quick_bucket(ns: u32) -> u32 {
    let bucket = ((ns as f64).to_bits() >> 47) as u32;
    // Tiny spans fall on both sides at random, which a branch would keep getting wrong.
    std::hint::select_unpredictable(ns < 32, ns, bucket.wrapping_sub((1023 + 4) * 32))
}

#[derive(Clone, Default)]
pub struct Buckets {
    pub pages: Vec<Page>,
    links: Vec<Link>,
}

impl Buckets {
    pub fn reserve_for(&mut self, cells: usize, budget: &Budget) -> Option<()> {
        self.reserve((cells * PAGES_PER_CELL).saturating_sub(self.pages.len()), budget)
    }

    fn reserve(&mut self, more: usize, budget: &Budget) -> Option<()> {
        budget.reserve(&mut self.pages, more)?;
        budget.reserve(&mut self.links, more)
    }

    /// Counts any value. `None` if that needed a page and there was no memory for it.
    pub fn count(
        &mut self,
        list: &mut PageList,
        recent: &mut RecentPages,
        ns: u64,
        budget: &Budget,
    ) -> Option<()> {
        let bucket = usize::from(Histogram::bucket_of(ns));
        let octave = bucket / PER_PAGE;
        // The digits that are full become 0 only once the carry has found its page.
        let mut full = [0; 4];
        for digit in 0..full.len() {
            let page = self.page(list, octave as u8, digit as u8, budget)? as usize;
            if digit == 0 {
                recent.0[octave % 4] = (page as u32) << OCTAVE_BITS | octave as u32;
            }
            if let Some(next) = self.pages[page].0[bucket % PER_PAGE].checked_add(1) {
                self.pages[page].0[bucket % PER_PAGE] = next;
                full[..digit].iter().for_each(|&lower: &usize| self.pages[lower].0[bucket % PER_PAGE] = 0);
                return Some(());
            }
            full[digit] = page;
        }
        None
    }

    fn page(&mut self, list: &mut PageList, octave: u8, digit: u8, budget: &Budget) -> Option<u32> {
        if let Some((page, _)) =
            self.walk(*list).find(|(_, link)| (link.octave, link.digit) == (octave, digit))
        {
            return Some(page);
        }
        let page = u32::try_from(self.pages.len()).ok().filter(|&page| page < NO_PAGE >> OCTAVE_BITS)?;
        self.reserve(1, budget)?;
        self.pages.push(Page([0; PER_PAGE]));
        self.links.push(Link { next: std::mem::replace(&mut list.0, page), octave, digit });
        Some(page)
    }

    fn walk(&self, list: PageList) -> impl Iterator<Item = (u32, Link)> {
        let at = |page: u32| self.links.get(page as usize).map(|&link| (page, link));
        std::iter::successors(at(list.0), move |(_, link)| at(link.next))
    }

    pub fn histogram(&self, list: PageList) -> Histogram {
        let mut histogram = Histogram::default();
        for (page, link) in self.walk(list) {
            let first_bucket = u16::from(link.octave) * PER_PAGE as u16;
            for (bucket, &count) in (first_bucket..).zip(&self.pages[page as usize].0) {
                histogram.add(bucket, u64::from(count) << (16 * link.digit));
            }
        }
        histogram
    }

    pub fn clear(&mut self) {
        self.pages.clear();
        self.links.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_bucket_is_the_stored_one() {
        for bucket in 0..Histogram::bucket_of(1 << 32) {
            let (low, high) = Histogram::bounds(bucket);
            assert_eq!([quick_bucket(low as u32), quick_bucket(high as u32)], [u32::from(bucket); 2]);
        }
    }

    #[test]
    fn counts_carry_past_sixteen_bits_and_octaves_that_share_a_place_stay_apart() {
        let (mut buckets, budget) = (Buckets::default(), Budget::new(1 << 20));
        let (mut list, mut recent, mut expected) =
            (PageList::default(), RecentPages::default(), Histogram::default());
        for round in 0..200_000 {
            let ns = if round % 1000 == 0 { 1600 } else { 100 };
            expected.record(ns);
            if !recent
                .counter(&buckets.pages, ns as u32)
                .is_some_and(|counter| counter.try_increment(&mut buckets.pages))
            {
                buckets.count(&mut list, &mut recent, ns, &budget).unwrap();
            }
        }
        assert_eq!(buckets.histogram(list), expected);
    }
}
