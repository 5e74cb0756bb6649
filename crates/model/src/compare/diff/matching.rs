//! Finds each row's counterpart on the other side.
//!
//! An index alone is weak evidence: one new op moves all that follow it, and the partitions too. So the
//! steps go from the surest to the least sure, and each takes only the rows that are left:
//!
//! 1. the same key and the same name;
//! 2. the same name and type, and then the same name;
//! 3. the same key, in a graph whose indices are not seen to have moved;
//! 4. the same layer. If it has several rows left on a side, they are compared as one sum;
//! 5. the same type, in the same order. Ops with names must also have the same shape.
//!
//! A row is only matched within its model, variant and device.

use std::sync::Arc;

use super::align::align;
use super::gather::History;
use super::{Group, Match};
use crate::{Kind, Lookup, RowKey};

/// The rows of each side that have something in common, by their positions.
type Bucket = [Vec<usize>; 2];

pub struct Matched {
    /// In the order of their keys.
    pub histories: Vec<History>,
    /// Whether a side's runs without a variant were taken for the other's one variant.
    pub has_paired_variants: bool,
}

/// Each side is in the order of its keys.
pub fn pair(mut rows: [Vec<History>; 2], group: Option<Group>) -> Matched {
    let has_paired_variants = pair_variants(&mut rows);
    let mut matcher = Matcher { partners: vec![None; rows[0].len()], rows };
    let named = |row: &History| Some(row.name.clone()).filter(|name| *name != row.key.op_type);
    let exactly = |row: &History| Some(RowKey { name: Some(named(row)?), ..RowKey::clone(&row.key) });
    matcher.pair_in_order(Match::Identity, &exactly);
    matcher.pair_in_order(Match::Name, &|row| {
        Some(RowKey { name: Some(named(row)?), op_type: row.key.op_type.clone(), ..scope(&row.key) })
    });
    for bucket in matcher.left(&|row| Some(RowKey { name: Some(named(row)?), ..scope(&row.key) })) {
        matcher.pair_if_alone(Match::Name, &bucket);
    }

    let moved = matcher.moved_graphs();
    matcher.pair_in_order(Match::Identity, &|row| {
        let has_moved =
            row.key.kind.is_op() && row.key.index.is_some() && moved.contains_key(&graph(&row.key));
        (!has_moved).then(|| RowKey::clone(&row.key))
    });
    for bucket in matcher.left(&|row| Some(RowKey { name: Some(row.layer.clone()?), ..scope(&row.key) })) {
        // A sum of several types belongs to none of them.
        if !matcher.pair_if_alone(Match::Layer, &bucket) && group != Some(Group::Type) {
            for (rows, members) in matcher.rows.iter_mut().zip(&bucket) {
                members.iter().for_each(|&at| rows[at].matched = Some(Match::Layer));
            }
        }
    }
    matcher.pair_in_order(Match::Order, &|row| {
        let is_placed = row.key.index.is_some() && (named(row).is_none() || row.shape.is_some());
        is_placed.then(|| RowKey { kind: row.key.kind, ..graph(&row.key) })
    });
    Matched { histories: matcher.joined(), has_paired_variants }
}

/// What two rows must share in any case. An op may move into a delegate or out of it.
fn scope(key: &RowKey) -> RowKey {
    let (model, variant, device) = (key.model.clone(), key.variant.clone(), key.device.clone());
    let kind = if key.kind.is_op() { Kind::Op } else { key.kind };
    RowKey { model, variant, device, ..RowKey::new(kind, "") }
}

fn graph(key: &RowKey) -> RowKey {
    RowKey { graph: key.graph, ..scope(key) }
}

/// Runtimes differ in whether they give a variant. So where a model has none on one side and just one on
/// the other, they are the same work.
fn pair_variants([base, new]: &mut [Vec<History>; 2]) -> bool {
    let mut has_paired = false;
    for ours in base.chunk_by_mut(|a, b| a.key.model == b.key.model) {
        let model = &ours[0].key.model;
        let start = new.partition_point(|row| row.key.model < *model);
        let end = new.partition_point(|row| row.key.model <= *model);
        let theirs = &mut new[start..end];
        let (Some(our_variant), Some(their_variant)) = (only_variant(ours), only_variant(theirs)) else {
            continue;
        };
        let (plain, variant) = match (our_variant.is_empty(), their_variant.is_empty()) {
            (true, false) => (ours, their_variant),
            (false, true) => (theirs, our_variant),
            _ => continue,
        };
        plain.iter_mut().for_each(|row| Arc::make_mut(&mut row.key).variant = variant.clone());
        has_paired = true;
    }
    has_paired
}

fn only_variant(model: &[History]) -> Option<crate::Name> {
    let (first, last) = (&model.first()?.key.variant, &model.last()?.key.variant);
    (first == last).then(|| first.clone())
}

struct Matcher {
    rows: [Vec<History>; 2],
    /// For each row of the base, the position of its counterpart.
    partners: Vec<Option<usize>>,
}

impl Matcher {
    /// The rows without a counterpart that have a `mark`, by that mark.
    fn marked(&self, mark: &dyn Fn(&History) -> Option<RowKey>) -> Lookup<RowKey, Bucket> {
        let mut buckets = Lookup::<RowKey, Bucket>::default();
        for (side, rows) in self.rows.iter().enumerate() {
            for (at, row) in rows.iter().enumerate().filter(|(_, row)| row.matched.is_none()) {
                if let Some(mark) = mark(row).filter(|mark| side == 0 || buckets.contains_key(mark)) {
                    buckets.entry(mark).or_default()[side].push(at);
                }
            }
        }
        buckets
    }

    /// Those of them whose mark is on both sides.
    fn left(&self, mark: &dyn Fn(&History) -> Option<RowKey>) -> Vec<Bucket> {
        self.marked(mark).into_values().filter(|[_, new]| !new.is_empty()).collect()
    }

    fn pair(&mut self, how: Match, base: usize, new: usize) {
        let how = if how == Match::Order && self.rows[0][base].key == self.rows[1][new].key {
            Match::Identity
        } else {
            how
        };
        self.partners[base] = Some(new);
        self.rows[0][base].matched = Some(how);
        self.rows[1][new].matched = Some(how);
    }

    fn pair_if_alone(&mut self, how: Match, [base, new]: &Bucket) -> bool {
        let (&[base], &[new]) = (&base[..], &new[..]) else { return false };
        self.pair(how, base, new);
        true
    }

    fn pair_in_order(&mut self, how: Match, mark: &dyn Fn(&History) -> Option<RowKey>) {
        for [base, new] in self.left(mark) {
            let score = |one: usize, other: usize| {
                likeness(&self.rows[0][base[one]], &self.rows[1][new[other]], how == Match::Order)
            };
            for [one, other] in align([base.len(), new.len()], &score) {
                self.pair(how, base[one], new[other]);
            }
        }
    }

    /// The graphs in which a name is at another index, or an index has another type.
    fn moved_graphs(&self) -> Lookup<RowKey, Bucket> {
        let [base, new] = &self.rows;
        let mut moved = Lookup::default();
        for (row, partner) in base.iter().zip(&self.partners) {
            let Some(other) = partner.map(|at| &new[at].key) else { continue };
            if (&other.parent, other.index) != (&row.key.parent, row.key.index) {
                moved.insert(graph(&row.key), Bucket::default());
            }
        }
        let slot = |row: &History| {
            let key = &row.key;
            Some(RowKey { parent: key.parent.clone(), index: Some(key.index?), ..graph(key) })
        };
        for [ours, theirs] in self.left(&slot) {
            // A slot has one row, or a few. Where it has many, its index is no op's.
            let is_alone = ours.len() == 1 && theirs.len() == 1;
            if is_alone && base[ours[0]].key.op_type != new[theirs[0]].key.op_type {
                moved.insert(graph(&base[ours[0]].key), Bucket::default());
            }
        }
        moved
    }

    /// Moves what the base saw of each row to its counterpart.
    fn joined(self) -> Vec<History> {
        let [base, mut new] = self.rows;
        let mut unpaired = Vec::new();
        for (old, partner) in base.into_iter().zip(self.partners) {
            let Some(row) = partner.map(|at| &mut new[at]) else {
                unpaired.push(old);
                continue;
            };
            row.observations.extend_from_slice(&old.observations);
            row.samples.extend_from_slice(&old.samples);
            row.burst = row.burst.max(old.burst);
            row.layer = row.layer.take().or(old.layer);
            row.former = (old.key != row.key || old.name != row.name).then_some((old.key, old.name));
        }
        let mut all = Vec::with_capacity(new.len() + unpaired.len());
        let mut unpaired = unpaired.into_iter().peekable();
        for row in new {
            while let Some(old) = unpaired.next_if(|old| old.key <= row.key) {
                all.push(old);
            }
            all.push(row);
        }
        all.extend(unpaired);
        all
    }
}

/// 0 for rows that cannot be one op. Among several of one type, the time of a call and then the key say
/// which is which.
fn likeness(base: &History, new: &History, needs_shape: bool) -> f32 {
    let is_named = |row: &History| row.name != row.key.op_type;
    if base.key.op_type != new.key.op_type
        || (needs_shape && (is_named(base) || is_named(new)) && base.shape != new.shape)
    {
        return 0.0;
    }
    let [one, other] = [base, new].map(|row| {
        let first = &row.observations[0];
        1.0 + first.typical_ns.unwrap_or(first.self_ns) / first.calls as f64
    });
    2.0 + (one.min(other) / one.max(other)) as f32 + if base.key == new.key { 0.1 } else { 0.0 }
}
