//! Raw cycle counters in a profile: adding a run's, setting single ones, and looking them up.

use std::{iter, slice};

use super::Layout;
use super::rows::{self, CountedRun};
use opmeter_model::{Counters, GraphCycles, Kind, Name, Phase, Profile, Stamp, footprint, to_cycles};
use opmeter_model::{Error, Result};

/// Grants the bytes of new entries, and those by which the histograms of old ones grow.
pub type Allowance<'a> = &'a mut dyn FnMut(usize, usize) -> Result<()>;

/// One run's values, a slot each.
#[derive(Clone, Copy, Debug)]
pub struct Slots<'a> {
    pub(super) layout: &'a Layout,
    pub(super) cycles: &'a [i64],
    /// How often each slot's op ran. Without it, once.
    pub(super) calls: Option<&'a [u64]>,
}

impl Layout {
    pub fn slots<'a>(&'a self, cycles: &'a [i64], calls: Option<&'a [u64]>) -> Result<Slots<'a>> {
        let wanted = self.slot_count();
        if cycles.len() != wanted || calls.is_some_and(|calls| calls.len() != wanted) {
            return Err(Error::InvalidArgument(format!(
                "{} counters were given, and the layout has {wanted} slots",
                cycles.len()
            )));
        }
        Ok(Slots { layout: self, cycles, calls })
    }
}

impl Slots<'_> {
    /// How often a slot's op ran.
    pub(super) fn calls_at(&self, slot: usize) -> u64 {
        self.calls.map_or(0, |calls| calls[slot]).max((self.cycles[slot] != 0).into())
    }
}

/// Adds a run to the model's raw counters, and to the rows that every format shows. A failure
/// changes nothing.
pub fn add_counters(profile: &mut Profile, slots: Slots, at: Stamp, allow: Allowance) -> Result<()> {
    let Slots { layout, cycles, .. } = slots;
    if let Some(counters) = profile.counters.get(&layout.model)
        && counters.clock_ghz != layout.clock_ghz
        && counters.graphs.values().any(|graph| !graph.ops.is_empty())
    {
        return Err(Error::InvalidArgument(format!(
            "model {:?} already has counters at {} GHz, so cycles at {} GHz cannot be added",
            layout.model, counters.clock_ghz, layout.clock_ghz
        )));
    }
    let graphs = (0..layout.graph_count()).map(|graph| (graph as i64, layout.op_slots(graph).len()));
    let raw = growth(profile, &layout.model, graphs, &layout.metrics);
    // A run that is far too large is refused before its working copy is made.
    let least = rows::least_growth(profile, slots);
    allow(raw + least, 0)?;
    let run = CountedRun::new(profile, slots);
    let (entries, histograms) = run.growth(profile);
    allow(entries.saturating_sub(least), histograms)?;

    let counters = counters_of(profile, &layout.model);
    counters.clock_ghz = layout.clock_ghz;
    // A counter that ran backwards is kept in two's complement, and XLA's layout prints it negative.
    let add =
        |sum: &mut u64, slot: usize| *sum = sum.cast_signed().saturating_add(cycles[slot]).cast_unsigned();
    for graph in 0..layout.graph_count() {
        let sums = counters.graphs.entry(graph as i64).or_default();
        add(&mut sums.total, layout.total_slot(graph));
        for (op, slot) in (0..).zip(layout.op_slots(graph)) {
            add(sums.ops.entry(op).or_default(), slot);
        }
    }
    for (name, &value) in layout.metrics.iter().zip(&cycles[layout.first_metric_slot()..]) {
        let sum = counters.extra_metrics.entry(name.clone()).or_default();
        *sum = sum.saturating_add(value);
    }
    run.record(profile, at);
    Ok(())
}

pub fn set_graph_cycles(
    profile: &mut Profile,
    model: &Name,
    graph: i64,
    cycles: i64,
    allow: Allowance,
) -> Result<()> {
    allow(growth(profile, model, iter::once((graph, 0)), &[]), 0)?;
    counters_of(profile, model).graphs.entry(graph).or_default().total = cycles.cast_unsigned();
    Ok(())
}

pub fn set_extra_metric(
    profile: &mut Profile,
    model: &Name,
    name: Name,
    value: i64,
    allow: Allowance,
) -> Result<()> {
    allow(growth(profile, model, iter::empty(), slice::from_ref(&name)), 0)?;
    counters_of(profile, model).extra_metrics.insert(name, value);
    Ok(())
}

/// The bytes that a model's raw counters need for these graphs, each with its number of ops, and
/// these metrics.
fn growth(
    profile: &Profile,
    model: &Name,
    graphs: impl Iterator<Item = (i64, usize)>,
    metrics: &[Name],
) -> usize {
    let (none, mut bytes) = (Counters::default(), 0);
    let counters = profile.counters.get(model).unwrap_or_else(|| {
        bytes += footprint::of_new_entries::<Name, Counters>(profile.counters.len(), 1)
            + footprint::of_text(model);
        &none
    });
    let (mut new_graphs, mut new_metrics) = (0, 0);
    for (graph, ops) in graphs {
        let known = counters.graphs.get(&graph).map(|graph| graph.ops.len());
        new_graphs += usize::from(known.is_none());
        let known = known.unwrap_or(0);
        bytes += footprint::of_new_entries::<i64, u64>(known, ops.saturating_sub(known));
    }
    for name in metrics.iter().filter(|&name| !counters.extra_metrics.contains_key(name)) {
        new_metrics += 1;
        bytes += footprint::of_text(name);
    }
    bytes
        + footprint::of_new_entries::<i64, GraphCycles>(counters.graphs.len(), new_graphs)
        + footprint::of_new_entries::<Name, i64>(counters.extra_metrics.len(), new_metrics)
}

fn counters_of<'a>(profile: &'a mut Profile, model: &Name) -> &'a mut Counters {
    let fresh = || Counters { clock_ghz: Counters::EVENT_CLOCK_GHZ, ..Counters::default() };
    profile.counters.entry(model.clone()).or_insert_with(fresh)
}

/// An op's cycles over all runs, from its counter or else its events. With no op, the graph's total.
pub fn cycles(profile: &Profile, model: &Name, graph: i64, op: Option<i64>) -> Result<i64> {
    let counted = profile.counters.get(model).and_then(|counters| counters.graphs.get(&graph));
    let Some(op) = op else {
        let missing = || Error::NotFound(format!("graph {graph} of model {model:?} was given no total"));
        return counted.map(|graph| graph.total.cast_signed()).ok_or_else(missing);
    };
    if let Some(cycles) = counted.and_then(|graph| graph.ops.get(&op)) {
        return Ok(cycles.cast_signed());
    }
    let wanted = (Phase::Steady, model, Kind::Op, Some(graph), Some(op));
    let rows = profile
        .rows
        .iter()
        .filter(|(key, _)| (key.phase, &key.model, key.kind, key.graph, key.index) == wanted);
    let timed = rows.map(|(_, row)| row.total_ns()).reduce(u64::saturating_add);
    timed
        .map(|nanoseconds| to_cycles(nanoseconds, profile.clock_ghz(model)))
        .ok_or_else(|| Error::NotFound(format!("op {op} in graph {graph} of model {model:?} has no result")))
}

pub fn extra_metric(profile: &Profile, model: &Name, name: &Name) -> Result<i64> {
    let value = profile.counters.get(model).and_then(|counters| counters.extra_metrics.get(name));
    value.copied().ok_or_else(|| Error::NotFound(format!("model {model:?} has no extra metric {name:?}")))
}
