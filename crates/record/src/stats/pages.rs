//! The counts of a thread's histograms that their windows do not hold. `node.rs` has the picture.
//!
//! A *page* has the 32 buckets of one octave of one node, and each node has a linked list of its pages.
//! A count on a page is 16 bits, so that a page is one cache line and a quarter of the memory of whole
//! counts. One that overflows carries into another page, which has the next *digit* of those counts.
//!
//! Every sample is counted somewhere. One for which the budget has no page is counted as *unlisted*,
//! and a snapshot reports it as a loss.

use crate::memory::Budget;

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_model::Histogram;
use opmeter_sys::prefetch;

const PER_PAGE: usize = Histogram::BUCKETS_PER_OCTAVE;
/// Set aside, but not touched, with each node, so that outliers rarely need an allocation.
const PAGES_PER_NODE: usize = 14;
/// The same, once a quarter of the budget is used. Most nodes use no more, and it lets many threads fit.
const PAGES_PER_LATE_NODE: usize = 3;
const NO_PAGE: u32 = u32::MAX;
const DIGITS: u8 = 4;

/// One 16-bit digit of each count in an octave. A digit that wraps carries into another page.
#[derive(Clone)]
#[repr(align(64))]
struct Page([u16; PER_PAGE]);

#[derive(Clone, Copy)]
struct Link {
    next: u32,
    octave: u8,
    digit: u8,
}

/// A page in a live file. Its counts are bytes, which are copied in one go.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct PageImage {
    octave: u8,
    digit: u8,
    counts: [u8; 2 * PER_PAGE],
}

/// One node's pages.
#[derive(Clone)]
struct List {
    first: u32,
    /// The pages used last, by the low bits of their octave, which saves most searches of the list.
    /// Where times spread over 64 times, that is 15 ns an event.
    recent: [u32; 4],
}

impl List {
    const EMPTY: Self = Self { first: NO_PAGE, recent: [NO_PAGE; 4] };
}

#[derive(Clone, Copy, Default)]
struct Addition {
    index: u32,
    bucket: u16,
    count: u16,
}

impl Addition {
    #[inline(always)]
    fn octave(self) -> usize {
        self.bucket as usize / PER_PAGE
    }

    #[inline(always)]
    fn slot(self) -> usize {
        self.bucket as usize % PER_PAGE
    }
}

#[derive(Clone, Default)]
pub struct Pages {
    pages: Vec<Page>,
    links: Vec<Link>,
    /// Indexed by a node's index.
    lists: Vec<List>,
    /// For each node, the samples for which there was no page.
    unlisted: Vec<u64>,
    /// Pages are seldom in cache, so additions wait until there are enough for the misses to overlap.
    /// With 10,000 ops whose times spread over 64 times, that saves 78 ns an event.
    waiting: [Addition; 32],
    waiting_count: usize,
}

impl Pages {
    /// Makes sure that the node at `index`, the newest, has a histogram.
    pub fn make_room_for(&mut self, index: usize, budget: &Budget) -> Option<()> {
        // Overflow rows make do with the pages that other rows left unused.
        if budget.has_room_for_rows() {
            let each = if budget.is_below_quarters(1) { PAGES_PER_NODE } else { PAGES_PER_LATE_NODE };
            self.reserve(((index + 1) * each).saturating_sub(self.pages.len()), budget)?;
        }
        if index == self.lists.len() {
            budget.reserve(&mut self.lists, 1)?;
            budget.push(&mut self.unlisted, 0)?;
            self.lists.push(List::EMPTY);
        }
        Some(())
    }

    fn reserve(&mut self, more: usize, budget: &Budget) -> Option<()> {
        budget.reserve(&mut self.pages, more)?;
        budget.reserve(&mut self.links, more)
    }

    /// Counts a value `count` times, at the latest by the next [`Self::settle`].
    pub fn add(&mut self, index: usize, ns: u64, count: u8, budget: &Budget) {
        if self.waiting_count == self.waiting.len() {
            self.settle(budget);
        }
        prefetch(self.lists.as_ptr().wrapping_add(index));
        self.waiting[self.waiting_count] =
            Addition { index: index as u32, bucket: Histogram::bucket_of(ns), count: count.into() };
        self.waiting_count += 1;
    }

    pub fn settle(&mut self, budget: &Budget) {
        let (waiting, count) = (self.waiting, std::mem::take(&mut self.waiting_count));
        for addition in &waiting[..count] {
            let page = self.lists[addition.index as usize].recent[addition.octave() % 4] as usize;
            prefetch(self.pages.as_ptr().wrapping_add(page));
            prefetch(self.links.as_ptr().wrapping_add(page));
        }
        for &addition in &waiting[..count] {
            if self.apply(addition, budget).is_none() {
                self.unlisted[addition.index as usize] += u64::from(addition.count);
            }
        }
    }

    #[inline(always)]
    fn apply(&mut self, addition: Addition, budget: &Budget) -> Option<()> {
        let (index, octave) = (addition.index as usize, addition.octave());
        let mut page = self.lists[index].recent[octave % 4];
        if page == NO_PAGE || usize::from(self.links[page as usize].octave) != octave {
            page = self.page(addition, 0, budget)?;
            self.lists[index].recent[octave % 4] = page;
        }
        let (sum, carries) = self.pages[page as usize].0[addition.slot()].overflowing_add(addition.count);
        if carries {
            self.carry(addition, 1, budget)?;
        }
        self.pages[page as usize].0[addition.slot()] = sum;
        Some(())
    }

    /// Adds one to a higher digit. A full one becomes 0 only once its own carry has found a page.
    #[cold]
    fn carry(&mut self, addition: Addition, digit: u8, budget: &Budget) -> Option<()> {
        let page = self.page(addition, Some(digit).filter(|&digit| digit < DIGITS)?, budget)? as usize;
        let sum = self.pages[page].0[addition.slot()].wrapping_add(1);
        if sum == 0 {
            self.carry(addition, digit + 1, budget)?;
        }
        self.pages[page].0[addition.slot()] = sum;
        Some(())
    }

    fn page(&mut self, addition: Addition, digit: u8, budget: &Budget) -> Option<u32> {
        let (index, octave) = (addition.index as usize, addition.octave() as u8);
        if let Some((page, _)) =
            self.walk(index).find(|(_, link)| (link.octave, link.digit) == (octave, digit))
        {
            return Some(page);
        }
        let page = u32::try_from(self.pages.len()).ok().filter(|&page| page < NO_PAGE)?;
        self.reserve(1, budget)?;
        let list = &mut self.lists[index];
        self.links.push(Link { next: std::mem::replace(&mut list.first, page), octave, digit });
        self.pages.push(Page([0; PER_PAGE]));
        Some(page)
    }

    fn walk(&self, index: usize) -> impl Iterator<Item = (u32, Link)> {
        let at = |page: u32| self.links.get(page as usize).map(|&link| (page, link));
        std::iter::successors(at(self.lists[index].first), move |(_, link)| at(link.next))
    }

    /// What has been settled.
    pub fn histogram(&self, index: usize) -> Histogram {
        let mut histogram = Histogram::default();
        for (page, link) in self.walk(index) {
            let first_bucket = u16::from(link.octave) * PER_PAGE as u16;
            for (bucket, &count) in (first_bucket..).zip(&self.pages[page as usize].0) {
                histogram.add(bucket, u64::from(count) << (16 * link.digit));
            }
        }
        histogram
    }

    /// What has been settled.
    pub fn images(&self, index: usize) -> impl Iterator<Item = PageImage> {
        self.walk(index).map(|(page, Link { octave, digit, .. })| {
            let mut counts = [0; 2 * PER_PAGE];
            counts.copy_from_slice(self.pages[page as usize].0.map(u16::to_le_bytes).as_flattened());
            PageImage { octave, digit, counts }
        })
    }

    /// Starts to load the pages that a node has used last, if there is such a node.
    pub fn prefetch(&self, index: usize) {
        for page in
            self.lists.get(index).into_iter().flat_map(|list| list.recent.into_iter().chain([list.first]))
        {
            prefetch(self.pages.as_ptr().wrapping_add(page as usize));
            prefetch(self.links.as_ptr().wrapping_add(page as usize));
        }
    }

    /// Empties a node's histogram, so that its pages can be restored.
    pub fn forget(&mut self, index: usize, unlisted: u64, budget: &Budget) {
        self.settle(budget);
        (self.lists[index], self.unlisted[index]) = (List::EMPTY, unlisted);
    }

    /// `None` for a page that cannot be.
    pub fn restore(&mut self, index: usize, image: &PageImage, budget: &Budget) -> Option<()> {
        let bucket = u16::from(image.octave) * PER_PAGE as u16;
        (index < self.lists.len() && bucket <= Histogram::LAST_BUCKET && image.digit < DIGITS)
            .then_some(())?;
        let page = self.page(Addition { index: index as u32, bucket, count: 0 }, image.digit, budget)?;
        self.pages[page as usize].0 =
            std::array::from_fn(|at| u16::from_le_bytes(image.counts.as_chunks().0[at]));
        Some(())
    }

    /// The samples that are not in the histogram, for want of memory.
    pub fn unlisted(&self, index: usize) -> u64 {
        self.unlisted[index]
    }

    pub fn clear(&mut self) {
        self.pages.clear();
        self.links.clear();
        self.lists.fill(List::EMPTY);
        self.unlisted.fill(0);
        self.waiting_count = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_carry_past_sixteen_bits_and_octaves_that_share_a_place_stay_apart() {
        let (mut pages, budget) = (Pages::default(), Budget::new(1 << 20));
        let mut expected = Histogram::default();
        pages.make_room_for(0, &budget).unwrap();
        for round in 0..2000 {
            let (ns, count) = if round % 100 == 0 { (1600, 1) } else { (100, 255) };
            expected.add(Histogram::bucket_of(ns), count.into());
            pages.add(0, ns, count, &budget);
        }
        pages.settle(&budget);
        assert_eq!(pages.histogram(0), expected);
    }

    #[test]
    fn a_carry_goes_on_through_full_digits() {
        let (mut pages, budget) = (Pages::default(), Budget::new(1 << 20));
        pages.make_room_for(0, &budget).unwrap();
        let largest = Addition { index: 0, bucket: 7, count: u16::MAX };
        (0..70_000).for_each(|_| pages.apply(largest, &budget).unwrap());
        assert_eq!(pages.histogram(0).buckets().collect::<Vec<_>>(), [(7, 70_000 * 65_535)]);
    }
}
