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
    /// How much longer than that they may really have taken.
    pub inner_uncertain_ns: u64,
    /// Whether its delegate says nothing of what happens inside it.
    pub is_opaque: bool,
    /// The ops of the graph that it stands for, by index.
    pub replaced: Vec<(i64, Option<&'a OpInfo>)>,
}

impl Delegated<'_> {
    /// Whether the filters keep it or anything in it.
    pub fn is_kept(&self, entries: &[Entry]) -> bool {
        self.entries(entries).any(|entry| entry.is_kept)
    }

    /// Its own entry among those of its view, and then the operators inside it.
    pub fn entries<'v, 'a>(&self, entries: &'v [Entry<'a>]) -> impl Iterator<Item = &'v Entry<'a>> {
        self.entry.iter().chain(&self.inner).map(|&at| &entries[at])
    }
}

/// Also ties each entry to its partition, and costs a partition from the ops that it replaced.
pub(super) fn find<'a>(profile: &'a Profile, entries: &mut [Entry<'a>]) -> Vec<Delegated<'a>> {
    let mut partitions = Vec::new();
    let mut ids = Distinct::default();
    for (at, entry) in entries.iter_mut().enumerate().filter(|(_, entry)| entry.section() == Section::Ops) {
        if !entry.has_parent() && entry.info.is_none_or(|info| info.replaces.is_empty() && !is_opaque(info)) {
            continue;
        }
        let (graph, id) = (entry.key().graph, entry.key().parent.clone().unwrap_or_else(|| id_of(entry)));
        let (position, is_new) = ids.insert_full((graph, id.clone()));
        if is_new {
            let (inner, replaced) = (Vec::new(), Vec::new());
            partitions.push(Delegated {
                graph,
                id,
                entry: None,
                inner,
                inner_ns: 0,
                inner_uncertain_ns: 0,
                is_opaque: false,
                replaced,
            });
        }
        if entry.has_parent() {
            let partition = &mut partitions[position];
            partition.inner.push(at);
            partition.inner_ns = partition.inner_ns.saturating_add(entry.self_ns());
            partition.inner_uncertain_ns =
                partition.inner_uncertain_ns.saturating_add(entry.row().uncertain_ns);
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
            entry.overstated_ns = partitions[position].inner_uncertain_ns.min(entry.self_ns());
            entry.partition = Some(position);
        }
    }
    for partition in &mut partitions {
        describe(profile, partition, entries);
    }
    partitions
}

fn is_opaque(info: &OpInfo) -> bool {
    info.attributes.iter().any(|(key, value)| key.as_bytes() == b"opaque" && value.as_bytes() == b"true")
}

/// What the operators inside this op would call their parent.
fn id_of(entry: &Entry) -> Partition {
    let key = entry.key();
    let named = || Partition::Named(key.display_name(None).clone());
    key.index.map_or_else(named, Partition::Index)
}

fn describe<'a>(profile: &'a Profile, partition: &mut Delegated<'a>, entries: &mut [Entry<'a>]) {
    let key = entries[0].key();
    let graphs: Vec<_> = profile.descriptions(&key.model, &key.variant, partition.graph).collect();
    let described = |id: &OpId| graphs.iter().find_map(|graph| graph.ops.get(id));
    let id = match &partition.id {
        Partition::Index(index) => OpId::Index(*index),
        Partition::Named(name) => OpId::Name(name.clone()),
    };
    let Some(info) = described(&id) else { return };
    partition.is_opaque = is_opaque(info) && partition.inner.is_empty();
    partition.replaced = info.replaces.iter().map(|&op| (op, described(&OpId::Index(op)))).collect();
    if let Some(entry) = partition.entry.map(|at| &mut entries[at])
        && entry.is_counted
        && !entry.load.is_known()
        && entry.load.optimum.is_none()
    {
        entry.load = Load::of(entry.row(), Some(&cost_of(&partition.replaced)), &entry.peaks(profile)).into();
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
