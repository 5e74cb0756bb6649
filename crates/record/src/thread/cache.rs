//! A thread's own cache of the catalog: from a scope and a key to the cell that gets the sample.

use std::cell::{Cell, UnsafeCell};
use std::ops::Deref;
use std::ptr::{self, NonNull};

use hashbrown::HashTable;

use crate::budget::Budget;
use crate::identity::call_tree::{Key, Placed, Role, Scope};
use crate::identity::interner::hash_of;
use crate::identity::names::KeptName;
use crate::stats::node::Hot;
use crate::stats::record::Tag;
use opmeter_model::{Kind, RowKey};
use opmeter_sys::{prefetch, prefetch_for_later};

/// Entries are allocated in the order they are first used, so they can be prefetched within a chunk.
const FIRST_CHUNK: usize = 32;
const LARGEST_CHUNK: usize = 4096;
/// In entries: enough for a fetch from main memory. The processor does not prefetch across pages.
const PREFETCH_DISTANCE: usize = 24;

/// The top bits of a `plain_scope` that only the calls for its sort of entry may match.
pub mod mark {
    pub const PASS: u64 = 1 << 62;
    pub const RUN: u64 = 2 << 62;
    pub const STATUS: u64 = 3 << 62;
}

/// What a begin by id and an end need, kept small since with many ops it comes from main memory.
/// Other threads read the fields that are not cells, which never change.
#[repr(C)]
pub struct Entry {
    /// `outside`, if the fast path may use the entry; else something that no scope equals.
    pub plain_scope: u64,
    /// The entry that was used after this one last time. Graphs run in the same order each time, so
    /// this guess nearly always saves the hashing.
    pub next: Cell<EntryRef>,
    pub inside: Scope,
    pub tag: Tag,
    /// The registered id that stands for the same key, or 0.
    pub id: Cell<u32>,
    identity: NonNull<Identity>,
    /// Only for prefetching.
    cell: Cell<*const Hot>,
}

/// The rest of an entry.
#[repr(C)]
pub struct Identity {
    pub index: i64,
    pub graph: i64,
    pub kind: Kind,
    pub is_outermost_pass: bool,
    pub name: KeptName,
    pub role: Role,
    outside: Scope,
}

impl Deref for Entry {
    type Target = Identity;

    #[inline(always)]
    fn deref(&self) -> &Identity {
        // SAFETY: a recorder never frees, moves or changes an identity while it lives.
        unsafe { self.identity.as_ref() }
    }
}

impl Entry {
    pub fn key(&self) -> Key<'_> {
        Key {
            name: self.name.bytes(),
            kind: self.kind,
            role: self.role,
            index: self.index,
            graph: self.graph,
        }
    }

    #[inline(always)]
    pub fn is_for_id(&self, id: u32, scope: u64) -> bool {
        self.id.get() == id && id != 0 && self.plain_scope == scope
    }

    /// Starts to load the identities that a graph will come to after this one.
    #[inline(always)]
    pub fn prefetch_identities(&self) {
        prefetch(self.identity.as_ptr().wrapping_add(PREFETCH_DISTANCE));
    }

    fn is_for(&self, scope: Scope, key: &Key) -> bool {
        self.outside == scope && self.key() == *key
    }

    /// Whether it advances the run order of TFLite's layouts.
    pub fn is_summarized(&self) -> bool {
        self.role == Role::Span && RowKey::is_summarized_by_tflite(self.kind, self.name.bytes())
    }
}

/// Must not leave the recorder that it came from.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct EntryRef(NonNull<Entry>);

impl EntryRef {
    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0.as_ptr().expose_provenance() as u64
    }

    /// # Safety
    /// `address` must come from [`Self::address`].
    #[inline(always)]
    pub unsafe fn from_address(address: u64) -> Self {
        // SAFETY: the address of an entry is not null.
        Self(unsafe { NonNull::new_unchecked(ptr::with_exposed_provenance_mut(address as usize)) })
    }
}

impl Deref for EntryRef {
    type Target = Entry;

    #[inline(always)]
    fn deref(&self) -> &Entry {
        // SAFETY: a recorder never frees or moves an entry while it lives.
        unsafe { self.0.as_ref() }
    }
}

#[derive(Default)]
struct Storage {
    entries: Chunks<Entry>,
    identities: Chunks<Identity>,
    table: HashTable<EntryRef>,
    /// Where the lane's first cell was when we last heard.
    cells: Option<*const Hot>,
    /// The key behind each registered id that this thread has used.
    ids: Vec<Option<IdKey>>,
}

#[derive(Clone, Copy)]
pub struct IdKey {
    pub name: KeptName,
    pub kind: Kind,
    pub index: i64,
    pub graph: i64,
}

/// For the owning thread alone. It adds entries and ids under the lane's totals lock, so that a fork
/// never catches them half made.
pub struct Entries {
    last: Cell<EntryRef>,
    storage: UnsafeCell<Storage>,
}

impl Entries {
    /// Starts with an entry that matches nothing, so that a guess is never null.
    pub fn new(budget: &Budget) -> Option<Self> {
        let mut storage = Storage::default();
        let identity = Identity {
            index: -1,
            graph: -1,
            kind: Kind::Default,
            is_outermost_pass: false,
            name: KeptName::EMPTY,
            role: Role::Elsewhere,
            outside: Scope(u64::MAX),
        };
        let blank = storage.allocate(identity, u64::MAX, Scope::ROOT, Tag::default(), budget)?;
        Some(Self { last: Cell::new(blank), storage: UnsafeCell::new(storage) })
    }

    fn with_storage<T>(&self, work: impl FnOnce(&mut Storage) -> T) -> T {
        // SAFETY: one thread uses this, and no `work` in this file comes back here.
        work(unsafe { &mut *self.storage.get() })
    }

    #[inline(always)]
    pub fn guess(&self) -> EntryRef {
        self.last.get().next.get()
    }

    /// Notes that the guess was right, and spreads the fold's cache misses over the time before it.
    #[inline(always)]
    pub fn confirm(&self, entry: EntryRef) {
        prefetch(entry.0.as_ptr().wrapping_add(PREFETCH_DISTANCE));
        prefetch_for_later(entry.cell.get());
        prefetch_for_later(entry.cell.get().wrapping_byte_add(64));
        self.last.set(entry);
    }

    /// Notes the entry that was used, for the next guess.
    pub fn learn(&self, entry: EntryRef) {
        self.last.replace(entry).next.set(entry);
    }

    pub fn find(&self, scope: Scope, key: &Key) -> Option<EntryRef> {
        let guess = self.guess();
        if guess.is_for(scope, key) {
            return Some(guess);
        }
        self.with_storage(|storage| {
            storage.table.find(hash(scope, key), |entry| entry.is_for(scope, key)).copied()
        })
    }

    pub fn insert(
        &self,
        key: &Key,
        placed: &Placed,
        name: KeptName,
        tag: Tag,
        budget: &Budget,
    ) -> Option<EntryRef> {
        let plain_scope = match key.role {
            _ if key.name.contains(&0) => u64::MAX,
            Role::Span if key.kind == Kind::Pass => placed.outside.0 | mark::PASS,
            Role::Run(_) => placed.outside.0 | mark::RUN,
            Role::Status(_) => placed.outside.0 | mark::STATUS,
            Role::Span if RowKey::is_summarized_by_tflite(key.kind, key.name) => placed.outside.0,
            _ => u64::MAX,
        };
        let rehash = |entry: &EntryRef| hash(entry.outside, &entry.key());
        self.with_storage(|storage| {
            budget.reserve_in_table(&mut storage.table, rehash)?;
            let Key { index, graph, kind, role, .. } = *key;
            let Placed { is_outermost_pass, outside, inside, .. } = *placed;
            let identity = Identity { index, graph, kind, is_outermost_pass, name, role, outside };
            let entry = storage.allocate(identity, plain_scope, inside, tag, budget)?;
            storage.table.insert_unique(rehash(&entry), entry, rehash);
            Some(entry)
        })
    }

    /// Keeps up with the lane's cells, which move as they grow.
    pub fn follow_cells(&self, cells: &[Hot]) {
        self.with_storage(|storage| {
            if storage.cells.replace(cells.as_ptr()) != Some(cells.as_ptr()) {
                for entry in &storage.table {
                    entry.cell.set(cells.as_ptr().wrapping_add(entry.tag.cell()));
                }
            }
        });
    }

    pub fn id_key(&self, id: u32) -> Option<IdKey> {
        self.with_storage(|storage| storage.ids.get(id as usize).copied().flatten())
    }

    pub fn remember_id(&self, id: u32, key: IdKey, budget: &Budget) -> Option<()> {
        self.with_storage(|Storage { ids, .. }| {
            let len = ids.len().max(id as usize + 1);
            budget.reserve(ids, len - ids.len())?;
            ids.resize(len, None);
            ids[id as usize] = Some(key);
            Some(())
        })
    }
}

impl Storage {
    /// An entry's first guess is itself.
    fn allocate(
        &mut self,
        identity: Identity,
        plain_scope: u64,
        inside: Scope,
        tag: Tag,
        budget: &Budget,
    ) -> Option<EntryRef> {
        let chunk_size = self.table.len().clamp(FIRST_CHUNK, LARGEST_CHUNK);
        let identity = push(&mut self.identities, chunk_size, budget, |_| identity)?;
        let cell = Cell::new(self.cells.unwrap_or(ptr::null()).wrapping_add(tag.cell()));
        let make = |own| Entry {
            plain_scope,
            next: Cell::new(EntryRef(own)),
            inside,
            tag,
            id: Cell::new(0),
            cell,
            identity,
        };
        push(&mut self.entries, chunk_size, budget, make).map(EntryRef)
    }
}

/// Items that never move.
type Chunks<T> = Vec<Vec<T>>;

/// `make` gets the address that its item will have.
fn push<T>(
    chunks: &mut Chunks<T>,
    chunk_size: usize,
    budget: &Budget,
    make: impl FnOnce(NonNull<T>) -> T,
) -> Option<NonNull<T>> {
    if chunks.last().is_none_or(|chunk| chunk.len() == chunk.capacity()) {
        budget.reserve(chunks, 1)?;
        chunks.push(budget.with_capacity(chunk_size)?);
    }
    let chunk = chunks.last_mut()?;
    let address = NonNull::new(chunk.as_mut_ptr().wrapping_add(chunk.len()))?;
    chunk.push(make(address));
    Some(address)
}

fn hash(scope: Scope, key: &Key) -> u64 {
    hash_of(&(scope, key))
}
