//! Merges cycle counters, whose clocks may have run at different rates.

use std::collections::BTreeMap;

use super::{add, unite};
use crate::{Counters, Name};

/// Adds the cycles as they are, whatever their rates. [`Clocks`] works out the rate afterwards.
pub fn merge(ours: &mut Counters, theirs: Counters) {
    let Counters { clock_ghz, graphs, extra_metrics } = theirs;
    ours.clock_ghz = ours.clock_ghz.max(clock_ghz);
    unite(&mut ours.graphs, graphs, |ours, theirs| {
        add(&mut ours.total, theirs.total);
        unite(&mut ours.ops, theirs.ops, add);
    });
    // With mixed signs, saturating would depend on the order. This is exact whenever the sum fits.
    unite(&mut ours.extra_metrics, extra_metrics, |ours, theirs| *ours = ours.wrapping_add(theirs));
}

/// How many cycles each model counted at each rate.
#[derive(Default)]
pub struct Clocks {
    /// Sorted by model and rate, so that floats are always summed in one order.
    cycles: Vec<(Name, f64, u128)>,
}

impl Clocks {
    pub fn note(&mut self, counters: &BTreeMap<Name, Counters>) {
        for (model, Counters { clock_ghz, graphs, .. }) in counters {
            let of_graphs = graphs.values().map(|graph| {
                let of_ops = graph.ops.values().map(|&cycles| u128::from(cycles)).sum();
                u128::from(graph.total).max(of_ops)
            });
            let cycles: u128 = of_graphs.sum();
            if cycles == 0 || *clock_ghz <= 0.0 {
                continue;
            }
            match self
                .cycles
                .binary_search_by(|(name, ghz, _)| name.cmp(model).then(ghz.total_cmp(clock_ghz)))
            {
                Ok(at) => self.cycles[at].2 += cycles,
                Err(at) => self.cycles.insert(at, (model.clone(), *clock_ghz, cycles)),
            }
        }
    }

    /// Gives each model the rate at which its summed cycles take its summed time.
    pub fn finish(self, counters: &mut BTreeMap<Name, Counters>) {
        for rates in self.cycles.chunk_by(|a, b| a.0 == b.0) {
            let (model, slowest, fastest) = (&rates[0].0, rates[0].1, rates[rates.len() - 1].1);
            let cycles: f64 = rates.iter().map(|&(_, _, cycles)| cycles as f64).sum();
            let time_ns: f64 = rates.iter().map(|&(_, ghz, cycles)| cycles as f64 / ghz).sum();
            if let Some(counters) = counters.get_mut(model) {
                counters.clock_ghz = (cycles / time_ns).max(slowest).min(fastest);
            }
        }
    }
}
