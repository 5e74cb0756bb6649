//! Merging rows by type, graph or layer.

use std::collections::BTreeMap;

use super::{Entry, Load, Section, Totals};
use crate::query::Grouping;
use opmeter_model::{Distinct, Kind, Name, Profile, Row, RowKey, Seldom};

pub(super) struct Group {
    /// Holds what the members share, with the group's name as the type.
    pub key: RowKey,
    pub row: Row,
    pub members: usize,
    pub overstated_ns: u64,
}

/// The groups of the entries that pass the filters. Graphs and layers only group ops.
pub(super) fn merge<'a>(profile: &Profile, entries: &[Entry<'a>], grouping: Grouping) -> Vec<Entry<'a>> {
    if grouping == Grouping::Op {
        return Vec::new();
    }
    let mut keys = Distinct::default();
    let mut groups: Vec<(Group, Totals)> = Vec::new();
    // For each partition, the group that holds its own row. Keys put that row before those inside it.
    let mut owners = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.is_kept) {
        let Some(key) = key_of(profile, entry, grouping) else { continue };
        let (position, is_new) = keys.insert_full(key.clone());
        if is_new {
            groups
                .push((Group { key, row: Row::default(), members: 0, overstated_ns: 0 }, Totals::default()));
        }
        let (group, totals) = &mut groups[position];
        group.row.merge(entry.row());
        // Details are reported for rows, so a group need not hold them.
        group.row.details = Seldom::default();
        group.members += 1;
        group.overstated_ns = group.overstated_ns.saturating_add(entry.overstated_ns);
        totals.add(entry);
        match entry.partition {
            Some(partition) if !entry.has_parent() => drop(owners.insert(partition, position)),
            Some(partition) if owners.get(&partition) == Some(&position) => {
                // The partition's total already holds this time.
                group.row.recursive_ns = group.row.recursive_ns.saturating_add(entry.row().total_ns());
            }
            _ => {}
        }
    }
    let finish = |(group, totals): (Group, Totals)| {
        Entry::of_group(group, Load { lower_bound: totals.lower_bound(), ..totals.load })
    };
    groups.into_iter().map(finish).collect()
}

fn key_of(profile: &Profile, entry: &Entry, grouping: Grouping) -> Option<RowKey> {
    let key = entry.key();
    let (kind, graph, name) = match grouping {
        Grouping::Type => (key.kind, None, key.op_type.clone()),
        _ if entry.section() != Section::Ops => return None,
        Grouping::Graph => (Kind::Op, key.graph, graph_name(profile, key)),
        Grouping::Layer | Grouping::Op => {
            let layer = entry.info.and_then(|info| info.layer.clone());
            (Kind::Op, None, layer.unwrap_or_else(|| "(no layer)".into()))
        }
    };
    let (model, variant, device) = (key.model.clone(), key.variant.clone(), key.device.clone());
    Some(RowKey { phase: key.phase, model, variant, device, graph, ..RowKey::new(kind, name) })
}

fn graph_name(profile: &Profile, key: &RowKey) -> Name {
    let named = super::graph_name(profile, &key.model, &key.variant, key.graph).cloned();
    named.unwrap_or_else(|| key.graph.map_or("(no graph)".into(), |index| format!("graph {index}").into()))
}
