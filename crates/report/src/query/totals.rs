//! Sums of cost that count no op twice and know what they leave out.

use std::collections::BTreeSet;

use super::{Delegated, Entry, Load, Section, ratio};
use opmeter_model::{Kind, Name, OpInfo, RowKey};

#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub load: Load,
    /// The ops that the sum should hold, and those of them whose FLOPs are known.
    pub ops: usize,
    pub known_ops: usize,
    self_ns: u64,
    unknown_ns: u64,
    lacks_bytes: bool,
}

impl Totals {
    /// Decides which entries stand for work that others stand for too, and sums the rest.
    pub(super) fn count_once<'a>(entries: &mut [Entry<'a>], partitions: &[Delegated]) -> Self {
        let calls = |entry: &Entry<'a>| entry.info.map_or(&[][..], |info| &info.calls);
        // `(graph, None)` says that the graph has rows of its own. `(graph, Some(op))` says that a
        // partition with a known cost replaced that op.
        let mut covered = BTreeSet::new();
        if entries.iter().any(|entry| !calls(entry).is_empty()) {
            for entry in entries.iter().filter(|entry| entry.section() == Section::Ops) {
                covered.insert((entry.key().graph, None));
            }
        }
        for partition in partitions {
            let Some(own) = partition.entry else { continue };
            if entries[own].load.is_known() {
                partition.inner.iter().for_each(|&at| entries[at].is_counted = false);
                for &(op, _) in &partition.replaced {
                    covered.insert((partition.graph, Some(op)));
                }
            } else if !partition.inner.is_empty() {
                entries[own].is_counted = false;
            }
        }
        let mut totals = Self::default();
        for entry in entries.iter_mut().filter(|entry| entry.section() == Section::Ops) {
            let is_replaced = |key: &RowKey| {
                let is_plain = key.kind == Kind::Op && entry.partition.is_none() && key.index.is_some();
                is_plain && covered.contains(&(key.graph, key.index))
            };
            let has_rows = |&graph: &i64| covered.contains(&(Some(graph), None));
            if !covered.is_empty() && (is_replaced(entry.key()) || calls(entry).iter().any(has_rows)) {
                entry.is_counted = false;
            }
            totals.add(entry);
        }
        // Coverage is of the model's ops, so a partition counts as those that it replaced.
        for partition in partitions.iter().filter(|partition| !partition.replaced.is_empty()) {
            let Some(own) = partition.entry.map(|at| &entries[at]).filter(|own| own.is_counted) else {
                continue;
            };
            totals.ops += partition.replaced.len() - 1;
            if own.load.flops.is_some() {
                let is_whole = own.load.lower_bound.is_none();
                let has_cost =
                    |info: Option<&OpInfo>| is_whole || info.is_some_and(|info| info.cost.flops.is_some());
                totals.known_ops += partition.replaced.iter().filter(|op| has_cost(op.1)).count().max(1) - 1;
            }
        }
        totals
    }

    pub fn add(&mut self, entry: &Entry) {
        if entry.is_counted {
            self.add_load(&entry.load, entry.self_ns());
        } else {
            self.self_ns = self.self_ns.saturating_add(entry.self_ns());
        }
    }

    /// Counts one more op.
    pub(super) fn add_load(&mut self, load: &Load, self_ns: u64) {
        self.self_ns = self.self_ns.saturating_add(self_ns);
        self.ops += 1;
        self.load.add(load);
        self.lacks_bytes |= load.bytes.is_none();
        if load.flops.is_some() {
            self.known_ops += 1;
        } else {
            self.unknown_ns = self.unknown_ns.saturating_add(self_ns);
        }
    }

    /// The share of the ops' self time that has a known cost.
    pub fn coverage(&self) -> Option<f64> {
        let known_ns = if self.known_ops == 0 { 0 } else { self.self_ns - self.unknown_ns };
        ratio(known_ns as f64, self.self_ns as f64)
    }

    /// Whether the ops did more FLOPs than the sum has. Unknown bytes do not matter to that.
    pub fn lacks_flops(&self) -> bool {
        self.known_ops < self.ops || self.load.lower_bound.is_some()
    }

    /// Why the sums are only a lower bound, if they are.
    pub fn lower_bound(&self) -> Option<Name> {
        if !self.load.is_known() {
            None
        } else if self.known_ops < self.ops {
            Some("some ops have no known cost".into())
        } else if self.lacks_bytes && self.load.bytes.is_some() {
            Some("some ops have no known bytes".into())
        } else {
            self.load.lower_bound.clone()
        }
    }
}
