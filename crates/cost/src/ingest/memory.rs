//! Roughly how much memory results add to a profile, for a context to charge to its budget.

use std::sync::Arc;

use opmeter_model::Result;
use opmeter_model::{CallPath, Histogram, Name, Row, RowKey};

/// For a block's reference counts and rounding.
const BLOCK: usize = 32;

/// Grants the bytes of new entries, and those by which the histograms of old ones grow.
pub type Allowance<'a> = &'a mut dyn FnMut(usize, usize) -> Result<()>;

/// What `added` more entries take in a tree that has `known`. Nodes are about half full, and the
/// first entry brings a whole one.
pub fn in_tree<K, V>(known: usize, added: usize) -> usize {
    let first_node = if known == 0 && added > 0 { 11 } else { 0 };
    (first_node + 3 * added) * size_of::<(K, V)>()
}

/// A vector may have just doubled.
fn in_vector<T>(added: usize) -> usize {
    2 * added * size_of::<T>()
}

/// Each with the first buckets of its histogram.
pub fn of_rows(known: usize, added: usize) -> usize {
    in_tree::<Arc<RowKey>, Box<Row>>(known, added)
        + added * (BLOCK + size_of::<Row>())
        + in_vector::<[u8; Histogram::BUCKET_BYTES]>(3 * added)
}

/// Each with its key, which a new row shares.
pub fn of_paths(added: usize) -> usize {
    in_vector::<CallPath>(added) + added * (BLOCK + size_of::<RowKey>())
}

pub fn of_name(name: &Name) -> usize {
    BLOCK + name.as_bytes().len()
}

/// What a histogram grows by when it takes in `value`.
pub fn of_bucket(histogram: &Histogram, value: u64) -> usize {
    let is_new = histogram.buckets().all(|(bucket, _)| bucket != Histogram::bucket_of(value));
    in_vector::<[u8; Histogram::BUCKET_BYTES]>(is_new.into())
}
