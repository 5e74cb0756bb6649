//! Estimates of the memory that a profile's data takes, in bytes.
//!
//! Three limits rest on these figures, and each has a section here. Users can see where a limit
//! falls, so a changed figure is a change of behaviour. Above all, no figure in the section on
//! loading may rise, or a stored file would stop opening.
//!
//! A *block* is one allocation. A *tree* is a `BTreeMap`.

use std::sync::Arc;

use super::{CallPath, Histogram, Name, OpInfo, Row, RowKey, Shape};

/// The most that a block takes beyond its contents, for the allocator's header and rounding.
const BLOCK_OVERHEAD: usize = 32;
/// How many entries one node of a tree has room for.
const NODE_ENTRIES: usize = 11;
/// A vector that grows may have just doubled.
const VECTOR_SLACK: usize = 2;
/// The nodes of a tree can be half empty.
const LOADED_TREE_SLACK: usize = 2;
/// The same, with a margin for inner nodes and for the small blocks that entries point to.
const GROWING_TREE_SLACK: usize = 3;

/// One bucket of a histogram that holds something.
pub const BUCKET: usize = VECTOR_SLACK * Histogram::BUCKET_BYTES;

/// A `T` in a block of its own.
pub const fn of_block<T>() -> usize {
    of_bytes(size_of::<T>())
}

/// That many bytes in a block of their own.
pub const fn of_bytes(size: usize) -> usize {
    size + BLOCK_OVERHEAD
}

// Loading a capture. The counts come from the file, so the arithmetic saturates.

/// The most that a capture, or a merge of several, may take.
pub const MOST_LOADED: usize = 640 << 20;

/// The sizes that are charged for the types which have grown since version 1 of the capture.
///
/// They stay as they were, so that a profile which fitted then fits in every release, alone or in a
/// merge. What a newer field allocates is charged as usual.
pub mod counted {
    pub const ROW_KEY: usize = 112;
    pub const ROW: usize = 224;
    pub const WORK: usize = 48;
    pub const RUN_KEY: usize = 24;
    pub const RUNS: usize = 528;
    pub const GRAPH_KEY: usize = 32;
    pub const OP_INFO: usize = 344;
    pub const THREAD: usize = 56;
    pub const PROCESS: usize = 56;
}

/// An `Arc` in a table, with its counts.
pub const SHARED_POINTER: usize = 32;

/// One entry of a large tree.
pub const fn of_entry(entry_size: usize) -> usize {
    LOADED_TREE_SLACK * entry_size
}

/// A vector that is allocated once, at its final length.
pub fn of_list(count: usize, item_size: usize) -> usize {
    if count == 0 { 0 } else { count.saturating_mul(item_size).saturating_add(BLOCK_OVERHEAD) }
}

/// A whole tree, each of whose entries points to `block_bytes` more.
pub fn of_tree(count: usize, entry_size: usize, block_bytes: usize) -> usize {
    let slots = if count == 0 { 0 } else { count.saturating_mul(LOADED_TREE_SLACK).max(NODE_ENTRIES) };
    of_list(slots, entry_size).saturating_add(count.saturating_mul(block_bytes))
}

/// A vector of `Arc`s, with what they point to.
pub fn of_shared_list(count: usize, item_size: usize) -> usize {
    of_list(count, SHARED_POINTER + of_bytes(item_size))
}

// Results that are added to a context, such as cycle counters, charged to its memory budget.

/// What `added` more entries take in a tree that has `known`. The first entry brings a whole node.
pub fn of_new_entries<K, V>(known: usize, added: usize) -> usize {
    let first_node = if known == 0 && added > 0 { NODE_ENTRIES } else { 0 };
    (first_node + GROWING_TREE_SLACK * added) * size_of::<(K, V)>()
}

/// `added` more rows in a profile that has `known`, each with the first buckets of its histogram.
pub fn of_new_rows(known: usize, added: usize) -> usize {
    const FIRST_BUCKETS: usize = 3;
    of_new_entries::<Arc<RowKey>, Box<Row>>(known, added)
        + added * (of_block::<Row>() + FIRST_BUCKETS * BUCKET)
}

/// `added` more call paths, each with its key, which a new row shares.
pub fn of_new_paths(added: usize) -> usize {
    added * (VECTOR_SLACK * size_of::<CallPath>() + of_block::<RowKey>())
}

/// What a histogram grows by when it takes in `value`.
pub fn of_new_sample(histogram: &Histogram, value: u64) -> usize {
    let is_new = histogram.buckets().all(|(bucket, _)| bucket != Histogram::bucket_of(value));
    if is_new { BUCKET } else { 0 }
}

/// The block that holds a name's text.
pub fn of_text(name: &Name) -> usize {
    BLOCK_OVERHEAD + name.as_bytes().len()
}

// What a host says about its graphs and ops, charged to its context's memory budget.

/// A graph of `model`, with the first node of its tree of ops.
pub fn of_new_graph(model: &Name) -> usize {
    (NODE_ENTRIES + 1) * size_of::<OpInfo>() + model.as_bytes().len()
}

/// An op's description, as an entry of its graph.
pub fn of_op_info(info: &OpInfo) -> usize {
    GROWING_TREE_SLACK * size_of::<OpInfo>()
        + info.texts().map(Some).map(of_name).sum::<usize>()
        + info.operands.iter().chain(&info.results).map(of_shape).sum::<usize>()
        + size_of_val(info.calls.as_slice())
}

/// A name in a description or a label, with the place that holds it.
pub fn of_name(name: Option<&Name>) -> usize {
    name.map_or(0, |name| GROWING_TREE_SLACK * size_of::<Name>() + name.as_bytes().len())
}

fn of_shape(shape: &Shape) -> usize {
    let contents = match shape {
        Shape::Array(array) => array.element.as_bytes().len() + array.dims.as_deref().map_or(0, size_of_val),
        Shape::Tuple(elements) => elements.iter().map(of_shape).sum(),
    };
    GROWING_TREE_SLACK * size_of::<Shape>() + contents
}
