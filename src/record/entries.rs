//! A thread's own cache of the catalog: from a scope and a key to the cell that gets the sample.

use std::cell::{Cell, UnsafeCell};
use std::ops::Deref;
use std::ptr::{self, NonNull};

use hashbrown::HashTable;

use super::budget::Budget;
use super::catalog::{Key, Placed, Role, Scope};
use super::interner::hash_of;
use super::journal::Tag;
use super::names::KeptName;
use crate::platform::prefetch;
use crate::profile::{Kind, RowKey};

/// Entries are allocated in the order they are first used, so the processor prefetches them.
const FIRST_CHUNK: usize = 32;
const LARGEST_CHUNK: usize = 1024;
/// In entries. The processor does not prefetch across pages by itself.
const PREFETCH_DISTANCE: usize = 8;
/// Marks the `plain_scope` of a pass, which only the pass calls may match.
pub const PASS_MARK: u64 = 1 << 63;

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
    pub index: i64,
    pub graph: i64,
    pub kind: Kind,
    pub is_outermost_pass: bool,
    pub name: KeptName,
    pub role: Role,
    outside: Scope,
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
    chunks: Vec<Vec<Entry>>,
    table: HashTable<EntryRef>,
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
        let blank = storage.allocate(budget, |next| Entry {
            plain_scope: u64::MAX,
            next: Cell::new(next),
            inside: Scope::ROOT,
            tag: Tag::default(),
            id: Cell::new(0),
            index: -1,
            graph: -1,
            kind: Kind::Default,
            is_outermost_pass: false,
            name: KeptName::EMPTY,
            role: Role::Elsewhere,
            outside: Scope(u64::MAX),
        })?;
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

    /// Notes that the guess was right.
    #[inline(always)]
    pub fn confirm(&self, entry: EntryRef) {
        prefetch(entry.0.as_ptr().wrapping_add(PREFETCH_DISTANCE));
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
            Role::Span if key.kind == Kind::Pass => placed.outside.0 | PASS_MARK,
            Role::Span if RowKey::is_summarized_by_tflite(key.kind, key.name) => placed.outside.0,
            _ => u64::MAX,
        };
        let rehash = |entry: &EntryRef| hash(entry.outside, &entry.key());
        self.with_storage(|storage| {
            budget.reserve_in_table(&mut storage.table, rehash)?;
            let entry = storage.allocate(budget, |next| Entry {
                plain_scope,
                next: Cell::new(next),
                inside: placed.inside,
                tag,
                id: Cell::new(0),
                index: key.index,
                graph: key.graph,
                kind: key.kind,
                is_outermost_pass: placed.is_outermost_pass,
                name,
                role: key.role,
                outside: placed.outside,
            })?;
            storage.table.insert_unique(rehash(&entry), entry, rehash);
            Some(entry)
        })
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
    /// `make` gets the entry's own address, as its first guess.
    fn allocate(&mut self, budget: &Budget, make: impl FnOnce(EntryRef) -> Entry) -> Option<EntryRef> {
        if self.chunks.last().is_none_or(|chunk| chunk.len() == chunk.capacity()) {
            budget.reserve(&mut self.chunks, 1)?;
            self.chunks.push(budget.with_capacity((self.table.len() / 4).clamp(FIRST_CHUNK, LARGEST_CHUNK))?);
        }
        let chunk = self.chunks.last_mut()?;
        let entry = EntryRef(NonNull::new(chunk.as_mut_ptr().wrapping_add(chunk.len()))?);
        chunk.push(make(entry));
        Some(entry)
    }
}

fn hash(scope: Scope, key: &Key) -> u64 {
    hash_of(&(scope, key))
}
