//! A thread's own cache of the catalog.
//!
//! An [`Entry`] is the catalog's answer for one key in one scope: the scope inside it, and the tag
//! that leads its records to their statistics. There are three ways to an entry, each a fallback for
//! the one before:
//!
//! 1. The *guess*. Each entry remembers which one came after it last time. Graphs run in the same
//!    order every time, so checking that guess nearly always replaces a search.
//! 2. A hash table, in this file.
//! 3. The catalog, under its lock, the first time that the thread meets the key.
//!
//! Entries are in the arena, in the order of their first use. That is the order in which a graph
//! comes to them again, so those ahead can be prefetched.
//!
//! Only the lane's owner touches any of this. It adds entries and ids under the lane's totals lock,
//! which the fork handlers take, so a child never inherits a table that is half changed.

use std::cell::{Cell, RefCell};
use std::ptr;

use hashbrown::HashTable;
use opmeter_model::Kind;
use opmeter_sys::lock::Guard;
use opmeter_sys::{prefetch, prefetch_for_later};

use super::pace::Pace;
use crate::identity::{Id, Placement, Role, Scope, SpanKey, Terminated, hash_of, traits};
use crate::memory::{Arena, Budget, Pool};
use crate::stats::{HotStats, Tag, Totals};

const FIRST_BLOCK: usize = 32;
const LARGEST_BLOCK: usize = 4096;
/// In entries: enough for a fetch from main memory. The processor does not prefetch across pages.
const PREFETCH_DISTANCE: usize = 24;

/// The calls that have a fast path. An entry only matches the one that it was made for.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Call {
    Event = 0,
    Pass = 1 << 62,
    Run = 2 << 62,
    Status = 3 << 62,
}

/// Like a [`Call`], this takes a bit that no scope uses.
const NOT_A_STEP: u64 = 1 << 31;
/// No scope equals this, with any call.
const NO_FAST_PATH: u64 = 1 << 30;

const NO_SITE: u32 = u32::MAX;

/// What a begin by id needs. It is kept small, since with many ops it comes from main memory.
#[repr(C)]
pub struct Entry<'r> {
    /// The scope that it is in, its [`Call`] and the two bits above, so that one comparison tests all.
    fast_match: u64,
    /// The entry that was used after this one last time.
    next: Cell<Option<&'r Entry<'r>>>,
    pub inside: Scope,
    pub tag: Tag,
    /// The registered id that stands for the same key, or 0.
    pub id: Cell<Id>,
    rest: &'r EntryRest<'r>,
    /// Where its statistics are. This is only ever prefetched, never followed.
    stats: Cell<*const HotStats>,
}

/// The rest of an entry, in one cache line.
struct EntryRest<'r> {
    key: SpanKey<Terminated<'r>>,
    outside: Scope,
    /// See [`Placement::site`]. [`NO_SITE`] stands for none.
    site: u32,
    traits: u8,
    /// The [`overlap`](crate::identity::overlap) bits that this entry has told the catalog of.
    overlap: Cell<u8>,
    /// For a run: a position among the paces. For anything else it is past them all.
    pace: u16,
}

const _: () = assert!(size_of::<Entry>() == 48 && size_of::<EntryRest>() == 64);

impl<'r> Entry<'r> {
    #[inline(always)]
    pub fn key(&self) -> &'r SpanKey<Terminated<'r>> {
        &self.rest.key
    }

    #[inline(always)]
    pub fn has(&self, any_of_traits: u8) -> bool {
        self.rest.traits & any_of_traits != 0
    }

    pub fn site(&self) -> Option<u32> {
        Some(self.rest.site).filter(|&site| site != NO_SITE)
    }

    /// Notes some overlap bits, and says whether any is new to this entry.
    pub fn note_overlap(&self, bits: u8) -> bool {
        bits & !self.rest.overlap.replace(self.rest.overlap.get() | bits) != 0
    }

    /// See [`Options::is_step`](crate::Options::is_step).
    #[inline(always)]
    pub fn is_step(&self) -> bool {
        self.fast_match & NOT_A_STEP == 0
    }

    /// Whether the fast path may use it for `call` in `scope`, if the key is right too.
    #[inline(always)]
    pub fn fits(&self, call: Call, scope: Scope) -> bool {
        self.fast_match & !NOT_A_STEP == scope.0 | call as u64
    }

    /// Whether the fast path may use it for the calls of passes.
    #[inline(always)]
    pub fn is_fast_pass(&self) -> bool {
        self.fast_match & (Call::Status as u64 | NO_FAST_PATH) == Call::Pass as u64
    }

    /// Whether it is a step that the fast path may use for `id` in `scope`. Ids are the cheapest way to
    /// record, and nearly always stand for steps, so their calls do without the test for other spans.
    #[inline(always)]
    pub fn fits_id(&self, id: Id, scope: Scope) -> bool {
        self.id.get() == id && id != 0 && self.fast_match == scope.0
    }

    /// Starts to load the keys that a graph will come to after this one.
    #[inline(always)]
    pub fn prefetch_keys(&self) {
        prefetch(ptr::from_ref(self.rest).wrapping_add(PREFETCH_DISTANCE));
    }

    pub fn plain_key(&self) -> SpanKey<&'r [u8]> {
        self.key().with_name(self.key().name.bytes())
    }

    pub fn has_key(&self, key: &SpanKey<&[u8]>) -> bool {
        self.plain_key() == *key
    }

    fn is_for(&self, scope: Scope, key: &SpanKey<&[u8]>) -> bool {
        self.rest.outside == scope && self.has_key(key)
    }

    fn hash(&self) -> u64 {
        hash(self.rest.outside, &self.plain_key())
    }
}

fn hash(scope: Scope, key: &SpanKey<&[u8]>) -> u64 {
    hash_of(&(scope, key))
}

/// The call whose fast path can handle a key, if there is one.
fn fast_call(key: &SpanKey<Terminated>) -> Option<Call> {
    let nuls = key.name.bytes().iter().filter(|&&byte| byte == 0).count();
    match (key.role, key.kind) {
        // The fast path compares names as C strings.
        _ if nuls > usize::from(key.model_and_variant().is_some()) => None,
        (Role::Run(_), _) => Some(Call::Run),
        (Role::Status(_), _) => Some(Call::Status),
        (Role::Span, Kind::Pass) => Some(Call::Pass),
        // For the other kinds, the value of an added event is not a duration.
        (Role::Span, kind) => (kind.is_op() || kind == Kind::Default).then_some(Call::Event),
        (Role::SpanAfresh | Role::Partition | Role::Elsewhere, _) => None,
    }
}

#[derive(Default)]
struct Tables<'r> {
    entries: Pool<'r, Entry<'r>>,
    rests: Pool<'r, EntryRest<'r>>,
    by_key: HashTable<&'r Entry<'r>>,
    /// Where the lane's statistics started when we last heard.
    first_stats: *const HotStats,
    /// The key behind each registered id that this thread has used.
    ids: Vec<Option<SpanKey<Terminated<'r>>>>,
    paces: Vec<Pace>,
}

impl<'r> Tables<'r> {
    fn allocate(
        &mut self,
        rest: EntryRest<'r>,
        (fast_match, inside, tag): (u64, Scope, Tag),
        arena: &'r Arena,
        budget: &Budget,
    ) -> Option<&'r Entry<'r>> {
        let block_size = self.by_key.len().clamp(FIRST_BLOCK, LARGEST_BLOCK);
        let rest = self.rests.put(rest, block_size, arena, budget)?;
        let stats = Cell::new(self.first_stats.wrapping_add(tag.index()));
        let entry = Entry { fast_match, next: Cell::new(None), inside, tag, id: Cell::new(0), rest, stats };
        let entry = self.entries.put(entry, block_size, arena, budget)?;
        entry.next.set(Some(entry));
        Some(entry)
    }
}

#[repr(C)]
pub struct Cache<'r> {
    last_used: Cell<&'r Entry<'r>>,
    tables: RefCell<Tables<'r>>,
}

impl<'r> Cache<'r> {
    /// Also returns an entry that matches nothing, for the places that cannot be empty.
    pub fn new(arena: &'r Arena, budget: &Budget) -> Option<(Self, &'r Entry<'r>)> {
        let mut tables = Tables::default();
        let key = SpanKey::unindexed(c"".into(), Kind::Default).with_role(Role::Elsewhere);
        let rest = EntryRest {
            key,
            outside: Scope(u64::MAX),
            site: NO_SITE,
            traits: 0,
            overlap: Cell::new(0),
            pace: u16::MAX,
        };
        let blank = tables.allocate(rest, (NO_FAST_PATH, Scope::ROOT, Tag::default()), arena, budget)?;
        Some((Self { last_used: Cell::new(blank), tables: RefCell::new(tables) }, blank))
    }

    /// The entry that came next last time.
    #[inline(always)]
    pub fn guess(&self) -> Option<&'r Entry<'r>> {
        self.last_used.get().next.get()
    }

    /// Notes that the guess was right. It also starts to load what the fold will need for this event,
    /// which spreads the fold's cache misses over the time before it.
    #[inline(always)]
    pub fn confirm(&self, entry: &'r Entry<'r>) {
        prefetch(ptr::from_ref(entry).wrapping_add(PREFETCH_DISTANCE));
        prefetch_for_later(entry.stats.get());
        prefetch_for_later(entry.stats.get().wrapping_byte_add(64));
        self.last_used.set(entry);
    }

    /// Notes the entry that was used, for the next guess.
    pub fn learn(&self, entry: &'r Entry<'r>) {
        self.last_used.replace(entry).next.set(Some(entry));
    }

    pub fn find(&self, scope: Scope, key: &SpanKey<&[u8]>) -> Option<&'r Entry<'r>> {
        let scope = scope.unmarked();
        let search =
            || self.tables.borrow().by_key.find(hash(scope, key), |entry| entry.is_for(scope, key)).copied();
        self.guess().filter(|guess| guess.is_for(scope, key)).or_else(search)
    }

    pub fn insert(
        &self,
        key: SpanKey<Terminated<'r>>,
        placement: &Placement,
        (tag, is_step): (Tag, bool),
        _no_fork: &Guard<Totals>,
        arena: &'r Arena,
        budget: &Budget,
    ) -> Option<&'r Entry<'r>> {
        let Placement { outside, inside, site, traits, .. } = *placement;
        let call = fast_call(&key).filter(|_| traits & traits::MAY_RECURSE == 0);
        let fast_match = call.map_or(NO_FAST_PATH, |call| outside.0 | call as u64);
        let fast_match = if is_step { fast_match } else { fast_match | NOT_A_STEP };
        let tables = &mut *self.tables.borrow_mut();
        budget.reserve_in_table(&mut tables.by_key, |entry| entry.hash())?;
        let pace = match key.role {
            Role::Run(_) if tables.paces.len() < u16::MAX.into() => {
                budget.push(&mut tables.paces, Pace::default())? as u16
            }
            _ => u16::MAX,
        };
        let rest =
            EntryRest { key, outside, site: site.unwrap_or(NO_SITE), traits, overlap: Cell::new(0), pace };
        let entry = tables.allocate(rest, (fast_match, inside, tag), arena, budget)?;
        tables.by_key.insert_unique(entry.hash(), entry, |entry| entry.hash());
        Some(entry)
    }

    /// Keeps the prefetches up with the lane's statistics, which move as they grow.
    pub fn follow_stats(&self, stats: &[HotStats]) {
        let tables = &mut *self.tables.borrow_mut();
        if std::mem::replace(&mut tables.first_stats, stats.as_ptr()) != stats.as_ptr() {
            for entry in &tables.by_key {
                entry.stats.set(stats.as_ptr().wrapping_add(entry.tag.index()));
            }
        }
    }

    /// `None` for an entry that has no pace.
    #[inline(always)]
    pub fn with_pace<T>(&self, entry: &Entry, work: impl FnOnce(&mut Pace) -> T) -> Option<T> {
        self.tables.try_borrow_mut().ok()?.paces.get_mut(usize::from(entry.rest.pace)).map(work)
    }

    pub fn forget_paces(&self) {
        self.tables.borrow_mut().paces.fill_with(Pace::default);
    }

    pub fn key_of_id(&self, id: Id) -> Option<SpanKey<Terminated<'r>>> {
        self.tables.borrow().ids.get(id as usize).copied().flatten()
    }

    pub fn remember_id(
        &self,
        id: Id,
        key: SpanKey<Terminated<'r>>,
        _no_fork: &Guard<Totals>,
        budget: &Budget,
    ) -> Option<()> {
        let ids = &mut self.tables.borrow_mut().ids;
        let len = ids.len().max(id as usize + 1);
        budget.reserve(ids, len - ids.len())?;
        ids.resize(len, None);
        ids[id as usize] = Some(key);
        Some(())
    }

    /// For a cache whose thread vanished in a fork, perhaps while it was searching the tables.
    pub fn abandon(&mut self) {
        self.tables = RefCell::new(std::mem::take(self.tables.get_mut()));
    }
}
