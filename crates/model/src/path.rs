//! The call tree.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::RowKey;

/// One node of the call tree. Siblings have distinct keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallPath {
    /// An earlier position in `Profile::paths`.
    pub parent: Option<u32>,
    /// Need not have a row: it may be a run, a partition without a span, or a span still open.
    pub key: Arc<RowKey>,
    pub count: u64,
    pub self_ns: u64,
}

impl CallPath {
    pub fn add(&mut self, count: u64, self_ns: u64) {
        self.count = self.count.saturating_add(count);
        self.self_ns = self.self_ns.saturating_add(self_ns);
    }
}

/// Finds paths in one list, which must grow through [`Self::position`] alone.
#[derive(Default)]
pub struct PathIndex(HashTable<u32>);

impl PathIndex {
    /// Indexes `paths`, and leaves room for `more`, since growing the table hashes every key again.
    pub fn of(paths: &[CallPath], more: usize) -> Self {
        let mut index = Self(HashTable::with_capacity(paths.len() + more));
        for (at, path) in paths.iter().enumerate() {
            index.add(hash(path.parent, &path.key), at, paths);
        }
        index
    }

    pub fn find(&self, paths: &[CallPath], parent: Option<u32>, key: &Arc<RowKey>) -> Option<u32> {
        self.find_hashed(hash(parent, key), paths, parent, key)
    }

    fn find_hashed(
        &self,
        hash: u64,
        paths: &[CallPath],
        parent: Option<u32>,
        key: &Arc<RowKey>,
    ) -> Option<u32> {
        let is_it = |&at: &u32| paths[at as usize].parent == parent && paths[at as usize].key == *key;
        self.0.find(hash, is_it).copied()
    }

    /// Where the path is. A new one is added with no calls.
    pub fn position(&mut self, paths: &mut Vec<CallPath>, parent: Option<u32>, key: &Arc<RowKey>) -> u32 {
        let hash = hash(parent, key);
        if let Some(known) = self.find_hashed(hash, paths, parent, key) {
            return known;
        }
        paths.push(CallPath { parent, key: Arc::clone(key), count: 0, self_ns: 0 });
        self.add(hash, paths.len() - 1, paths);
        paths.len() as u32 - 1
    }

    fn add(&mut self, its_hash: u64, position: usize, paths: &[CallPath]) {
        let hash_at = |&at: &u32| hash(paths[at as usize].parent, &paths[at as usize].key);
        self.0.insert_unique(its_hash, position as u32, hash_at);
    }
}

fn hash(parent: Option<u32>, key: &RowKey) -> u64 {
    FixedState::default().hash_one((parent, key))
}
