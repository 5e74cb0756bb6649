//! The layout of XLA's execution profile.

use std::io::Write;

use super::computation::Computation;
use super::gather;
use crate::Options;
use opmeter_model::{Counters, Profile};
use opmeter_model::{Error, Result};

pub fn write(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    let view = &options.view;
    let graphs = gather::graphs(profile, view);
    if let Some(index) = view.graph {
        if graphs.is_empty() {
            return Err(Error::NotFound(format!("graph {index} has no results")));
        }
        return graphs
            .iter()
            .try_for_each(|graph| Ok(graph.to_computation(profile, view.phase).write(out)?));
    }
    if graphs.is_empty() && profile.counters.is_empty() {
        let nothing = Computation {
            name: "(no ops)".into(),
            clock_ghz: Counters::EVENT_CLOCK_GHZ,
            ..Computation::default()
        };
        return Ok(nothing.write(out)?);
    }
    for (_, counters) in profile.counters.iter().filter(|(model, _)| view.keeps_model(model)) {
        for (name, value) in &counters.extra_metrics {
            writeln!(out, "Extra metric {}: {value}", name.to_text())?;
        }
    }
    for graph in &graphs {
        let mut computation = graph.to_computation(profile, view.phase);
        if computation.ops.iter().any(|op| op.cycles != 0) {
            // XLA keeps a whole module's clock rate as a float, and one computation's as a double.
            computation.clock_ghz = f64::from(computation.clock_ghz as f32);
            computation.write(out)?;
        }
    }
    Ok(())
}
