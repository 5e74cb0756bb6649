//! Merging rows by type, graph or layer.

use super::{Delegated, Entry, Grouping, Load, Rollup, Section, Totals, View};
use opmeter_model::{Distinct, Kind, Name, OpInfo, Profile, Row, RowKey, Seldom};

const WORK_ELSEWHERE: &str = "some of its work is counted in another group";
const HIDDEN_OPS: &str = "some of its ops ran inside a delegate, with no row of their own";

pub(super) struct Group {
    /// Holds what the members share, with the group's name as the type.
    pub key: RowKey,
    pub row: Row,
    pub members: usize,
    pub overstated_ns: u64,
    /// The sum of its members' figures: their calls are too unlike to have one median.
    pub median_own_ns: f64,
}

/// A group in the making.
struct Sum {
    group: Group,
    /// The loads that no other group has, and those of all its members.
    counted: Totals,
    all: Totals,
    doubt: Option<&'static str>,
}

struct Grouper<'p> {
    profile: &'p Profile,
    grouping: Grouping,
    rollup: Option<&'p Rollup>,
    keys: Distinct<RowKey>,
    sums: Vec<Sum>,
}

/// The groups of the entries that pass the filters. Graphs and layers only group ops.
pub(super) fn merge<'a>(
    profile: &Profile,
    view: &View<'a>,
    grouping: Grouping,
    rollup: Option<&Rollup>,
) -> Vec<Entry<'a>> {
    if grouping == Grouping::Op {
        return Vec::new();
    }
    let mut grouper = Grouper { profile, grouping, rollup, keys: Distinct::default(), sums: Vec::new() };
    let homes: Vec<Option<usize>> = view.entries.iter().map(|entry| grouper.add(entry)).collect();
    for partition in &view.partitions {
        grouper.share_out(partition, &view.entries, &homes);
    }
    let finish = |sum: Sum| {
        // The operators of one type, say, whose partition stands for them in the totals.
        let is_counted = grouping != Grouping::Type || sum.counted.ops > 0;
        let (totals, doubt) = if is_counted { (sum.counted, sum.doubt) } else { (sum.all, None) };
        let lower_bound = doubt.filter(|_| totals.load.is_known()).map(Name::from).or(totals.lower_bound());
        let mut entry = Entry::of_group(sum.group, Load { lower_bound, ..totals.load });
        entry.is_counted = is_counted;
        entry
    };
    grouper.sums.into_iter().map(finish).collect()
}

impl Grouper<'_> {
    /// Gives the position of its group.
    fn add(&mut self, entry: &Entry) -> Option<usize> {
        let key = self.key_of(entry.is_kept.then_some(entry)?, entry.info)?;
        let (position, is_new) = self.keys.insert_full(key.clone());
        if is_new {
            let group = Group { key, row: Row::default(), members: 0, overstated_ns: 0, median_own_ns: 0.0 };
            self.sums.push(Sum { group, counted: Totals::default(), all: Totals::default(), doubt: None });
        }
        let Sum { group, counted, all, doubt } = &mut self.sums[position];
        group.row.merge(entry.row());
        // Details are reported for rows, so a group need not hold them.
        group.row.details = Seldom::default();
        group.members += 1;
        group.overstated_ns = group.overstated_ns.saturating_add(entry.overstated_ns);
        group.median_own_ns += entry.median_own_ns();
        all.add_load(&entry.load, 0);
        if entry.partition.is_none() {
            counted.add(entry);
            if !entry.is_counted && has_flops(&entry.load) {
                *doubt = Some(WORK_ELSEWHERE);
            }
        }
        Some(position)
    }

    /// Gives a partition's work to the groups of the rows that did it, once.
    fn share_out(&mut self, partition: &Delegated, entries: &[Entry], homes: &[Option<usize>]) {
        let own = partition.entry.map(|at| &entries[at]);
        let home = partition.entry.and_then(|at| homes[at]);
        // What its own row stands for: all of its work, less that of the operators in other layers.
        let mut rest = own.filter(|own| own.is_counted && home.is_some()).map(|own| Load::clone(&own.load));
        for &at in &partition.inner {
            let (operator, Some(position)) = (&entries[at], homes[at]) else { continue };
            let sum = &mut self.sums[position];
            if home == Some(position) {
                // The partition's total already holds this time.
                sum.group.row.recursive_ns =
                    sum.group.row.recursive_ns.saturating_add(operator.row().total_ns());
            }
            if operator.is_counted
                || (self.grouping != Grouping::Type && (rest.is_none() || home != Some(position)))
            {
                sum.counted.add_load(&operator.load, 0);
                rest.iter_mut().filter(|_| !operator.is_counted).for_each(|rest| rest.remove(&operator.load));
            } else if home != Some(position) && has_flops(&operator.load) {
                sum.doubt = Some(WORK_ELSEWHERE);
            }
        }
        if let Some((rest, home)) = rest.zip(home) {
            self.sums[home].counted.add_load(&rest, 0);
        }
        if self.grouping == Grouping::Layer {
            self.mark_hidden_ops(partition, entries, home);
        }
    }

    /// A replaced op that no operator is tied to has its work and its time in its partition's group.
    fn mark_hidden_ops(&mut self, partition: &Delegated, entries: &[Entry], home: Option<usize>) {
        let mut is_tied = Distinct::default();
        let mut unplaced_ns = 0_u64;
        for entry in partition.entries(entries) {
            match entry.info.filter(|info| entry.has_parent() && !info.replaces.is_empty()) {
                Some(info) => is_tied.extend(info.replaces.iter().map(|&op| op as usize)),
                None => unplaced_ns = unplaced_ns.saturating_add(entry.self_time().most_ns() as u64),
            }
        }
        let Some(any) = partition.entries(entries).next() else { return };
        let mut marked = Distinct::default();
        for &(op, info) in &partition.replaced {
            let has_work = |info: &&OpInfo| info.cost.flops != Some(0) || info.cost.transcendentals > Some(0);
            let hidden = info.filter(has_work).filter(|_| !is_tied.contains(&(op as usize)));
            let position = hidden.and_then(|info| self.keys.get_index_of(&self.key_of(any, Some(info))?));
            if let Some(position) =
                position.filter(|&position| Some(position) != home && marked.insert(position))
            {
                let Sum { group, doubt, .. } = &mut self.sums[position];
                group.row.uncertain_ns = group.row.uncertain_ns.saturating_add(unplaced_ns);
                *doubt = Some(HIDDEN_OPS);
            }
        }
    }

    /// The group of a row, if it had this description.
    fn key_of(&self, entry: &Entry, info: Option<&OpInfo>) -> Option<RowKey> {
        let key = entry.key();
        let (kind, graph, name) = match self.grouping {
            Grouping::Type => (key.kind, None, key.op_type.clone()),
            _ if entry.section() != Section::Ops => return None,
            Grouping::Graph => (Kind::Op, key.graph, graph_name(self.profile, key)),
            Grouping::Layer | Grouping::Op => {
                let layer = info.and_then(|info| info.layer.as_ref());
                let layer =
                    self.rollup.map_or(layer.cloned(), |rollup| rollup.group(layer, key.display_name(info)));
                (Kind::Op, None, layer.unwrap_or_else(|| "(no layer)".into()))
            }
        };
        let (model, variant, device) = (key.model.clone(), key.variant.clone(), key.device.clone());
        Some(RowKey { phase: key.phase, model, variant, device, graph, ..RowKey::new(kind, name) })
    }
}

fn has_flops(load: &Load) -> bool {
    load.flops.is_some_and(|flops| flops.total > 0)
}

fn graph_name(profile: &Profile, key: &RowKey) -> Name {
    let named = super::graph_name(profile, &key.model, &key.variant, key.graph).cloned();
    named.unwrap_or_else(|| key.graph.map_or("(no graph)".into(), |index| format!("graph {index}").into()))
}
