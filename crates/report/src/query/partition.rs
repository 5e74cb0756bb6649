//! Delegate partitions: which rows ran inside each, and which ops it replaced.

use super::load::sum;
use super::{Entry, Load, Section};
use opmeter_model::{Cost, Distinct, Kind, OpId, OpInfo, Partition, Profile};

pub struct Delegated<'a> {
    pub graph: Option<i64>,
    pub id: Partition,
    /// Its own position in `View::entries`. Without one it had no span, and so has no wall time.
    pub entry: Option<usize>,
    /// The positions of the operators inside it.
    pub inner: Vec<usize>,
    /// The sum of their self times.
    pub inner_ns: u64,
    /// The ops of the graph that it stands for, by index.
    pub replaced: Vec<(i64, Option<&'a OpInfo>)>,
}

impl Delegated<'_> {
    /// Whether the filters keep it or anything in it.
    pub fn is_kept(&self, entries: &[Entry]) -> bool {
        self.entry.iter().chain(&self.inner).any(|&at| entries[at].is_kept)
    }
}

/// Also ties each entry to its partition, and costs a partition from the ops that it replaced.
pub(super) fn find<'a>(profile: &'a Profile, entries: &mut [Entry<'a>]) -> Vec<Delegated<'a>> {
    let mut partitions = Vec::new();
    let mut ids = Distinct::default();
    for (at, entry) in entries.iter_mut().enumerate().filter(|(_, entry)| entry.section() == Section::Ops) {
        if !entry.has_parent() && entry.info.is_none_or(|info| info.replaces.is_empty()) {
            continue;
        }
        let (graph, id) = (entry.key().graph, entry.key().parent.clone().unwrap_or_else(|| id_of(entry)));
        let (position, is_new) = ids.insert_full((graph, id.clone()));
        if is_new {
            let (inner, replaced) = (Vec::new(), Vec::new());
            partitions.push(Delegated { graph, id, entry: None, inner, inner_ns: 0, replaced });
        }
        if entry.has_parent() {
            let partition = &mut partitions[position];
            partition.inner.push(at);
            partition.inner_ns = partition.inner_ns.saturating_add(entry.self_ns());
            entry.partition = Some(position);
        }
    }
    if partitions.is_empty() {
        return partitions;
    }
    for (at, entry) in entries.iter_mut().enumerate() {
        if entry.key().kind == Kind::Op
            && !entry.has_parent()
            && let Some(position) = ids.get_index_of(&(entry.key().graph, id_of(entry)))
            && partitions[position].entry.is_none()
        {
            partitions[position].entry = Some(at);
            entry.partition = Some(position);
        }
    }
    for partition in &mut partitions {
        describe(profile, partition, entries);
    }
    partitions
}

/// What the operators inside this op would call their parent.
fn id_of(entry: &Entry) -> Partition {
    let key = entry.key();
    let named = || Partition::Named(key.display_name(None).clone());
    key.index.map_or_else(named, Partition::Index)
}

fn describe<'a>(profile: &'a Profile, partition: &mut Delegated<'a>, entries: &mut [Entry<'a>]) {
    let Some(graph) = profile.graph(&entries[0].key().model, partition.graph) else { return };
    let id = match &partition.id {
        Partition::Index(index) => OpId::Index(*index),
        Partition::Named(name) => OpId::Name(name.clone()),
    };
    let Some(info) = graph.ops.get(&id) else { return };
    partition.replaced = info.replaces.iter().map(|&op| (op, graph.ops.get(&OpId::Index(op)))).collect();
    if let Some(entry) = partition.entry.map(|at| &mut entries[at])
        && !entry.load.is_known()
        && entry.load.optimum.is_none()
    {
        entry.load = Load::of(entry.row(), Some(&cost_of(&partition.replaced)), &profile.peaks).into();
    }
}

fn cost_of(replaced: &[(i64, Option<&OpInfo>)]) -> Cost {
    let mut total = Cost::default();
    for (_, info) in replaced {
        let cost = info.map(|info| info.cost.clone()).unwrap_or_default();
        total.flops = sum(total.flops, cost.flops, u64::saturating_add);
        total.transcendentals = sum(total.transcendentals, cost.transcendentals, u64::saturating_add);
        total.bytes = sum(total.bytes, cost.bytes, u64::saturating_add);
        total.changed |= cost.changed;
        let unknown = || cost.flops.is_none().then(|| "a replaced op has no known cost".into());
        total.lower_bound = total.lower_bound.or(cost.lower_bound).or_else(unknown);
    }
    if total.flops.is_some() || total.bytes.is_some() { total } else { Cost::default() }
}
