//! How a row is pointed at, in a table's `op` column and in a sentence.

use super::table;
use crate::query::Entry;
use opmeter_model::{Name, Partition, RowKey};

/// The most that a name takes of a sentence.
pub const NAME_IN_PROSE: usize = 48;

/// For a host that does not number its ops, an adapter draws an index of nine digits from the op's name.
/// It tells a reader nothing.
pub fn is_drawn(index: i64) -> bool {
    (100_000_000..1_000_000_000).contains(&index)
}

/// `graph:index`, or `graph:partition/index` inside a delegate. What has no index gives its graph.
pub fn place(graph: Option<i64>, parent: Option<&Partition>, index: Option<i64>) -> String {
    let Some(index) = index.filter(|&index| !is_drawn(index)) else {
        let graph = graph.filter(|&graph| graph != 0 || index.is_none());
        return graph.map(|graph| format!("graph {graph}")).unwrap_or_default();
    };
    let graph = graph.map(|graph| format!("{graph}:")).unwrap_or_default();
    match parent {
        None => format!("{graph}{index}"),
        Some(Partition::Index(partition)) => format!("{graph}{partition}/{index}"),
        Some(Partition::Named(_)) => format!("{graph}/{index}"),
    }
}

pub fn place_of(key: &RowKey) -> String {
    place(key.graph, key.parent.as_ref(), key.index)
}

/// Enough to find a row in the tables, for use in a sentence. A whole layer says more than a cut name.
pub fn mention(entry: &Entry) -> String {
    let layer = entry.info.and_then(|info| info.layer.as_ref());
    let layer = layer.filter(|_| entry.name().as_bytes().len() > NAME_IN_PROSE);
    mention_key(entry.key(), layer.unwrap_or(entry.name()))
}

pub fn mention_key(key: &RowKey, name: &Name) -> String {
    let mut text = in_prose(&key.op_type);
    if key.index.is_some_and(|index| !is_drawn(index)) {
        text = format!("{text} {}", place_of(key));
    }
    if !name.is_empty() && *name != key.op_type {
        text = format!("{text} ({})", in_prose(name));
    }
    text
}

pub fn in_prose(name: &Name) -> String {
    table::shorten(&name.to_string(), NAME_IN_PROSE)
}
