//! The traces of XLA's profiler, which jax, XProf and TensorFlow share.
//!
//! The host and each device are a process, and each *line* is a thread of it. An event's meaning depends on
//! its line: the same name and arguments are a launch on the host, a kernel on a stream, and a mere view
//! of that kernel on a line that XProf derived. Lines may be named last, so the first pass only keeps what an
//! event says (`stats`). Then `lines` sorts the lines, and `replay` gives each span its label (`ops`) and run.

mod cap;
mod compiles;
mod lines;
mod ops;
mod replay;
mod runs;
mod stats;

use std::collections::BTreeMap;

pub use self::cap::Order;
use self::lines::Line;
pub use self::ops::{layer_of, split_program_name};
pub use self::stats::{Args, Stats, is_short_span, read};
use crate::labels::{Label, Role};
use crate::trace::Trace;
use opmeter_model::{Kind, Loss, Name, Result};

/// A TPU's note that its buffers were full.
const DROPPED: &[u8] = b"Trace Buffers Dropped";

pub fn rewrite(trace: &mut Trace) -> Result<()> {
    let lines = lines::classify(trace);
    let any = |test: fn(&Label) -> bool| trace.labels.all().iter().any(test);
    let is_xla = lines.is_some() || any(ops::is_instruction);
    if is_xla && let Some(warning) = trace.order.cap_warning() {
        trace.warnings.push(warning);
        trace.losses.push((Loss::TruncatedTrace, 1));
    }
    if is_xla && any(|label| label.name.as_bytes() == DROPPED) {
        trace
            .warnings
            .push("the profiler's buffers were full, and it dropped events; trace fewer steps".into());
        trace.losses.push((Loss::TruncatedTrace, 1));
    }
    let host = ops::Host {
        is_named: lines.is_some(),
        has_devices: lines.iter().flatten().any(|&line| line != Line::Thread),
        markers: settle_names(trace.labels.all_mut()),
    };
    let needs_context = |label: &Label| label.role == Role::Compile || host.is_step(label);
    if host.has_devices || trace.labels.all().iter().any(needs_context) {
        let lines = lines.unwrap_or_else(|| vec![Line::Thread; trace.tracks.all.len()]);
        return replay::replay(trace, &lines, &host);
    }
    // Most traces of a CPU can do without a second sort.
    for label in trace.labels.all_mut() {
        if let Some(meant) = host.label(label) {
            *label = meant;
        }
    }
    Ok(())
}

/// Settles the roles that a name alone gives, and numbers the instructions that a marker could end.
fn settle_names(labels: &mut [Label]) -> BTreeMap<Name, u32> {
    let mut markers = BTreeMap::new();
    for label in labels.iter().filter(|label| ops::is_instruction(label)) {
        let next = markers.len() as u32;
        markers.entry(label.name.clone()).or_insert(next);
    }
    for label in labels.iter_mut().filter(|label| label.role == Role::Plain) {
        let name = label.name.as_bytes();
        let ended = name.strip_prefix(b"end: ").and_then(|op| markers.get(&Name::from(op)));
        label.role = match ended {
            Some(&marker) => Role::Marker { marker },
            // XLA's notes on which thread woke which.
            None if name.starts_with(b"ThreadpoolListener::") => Role::Ignored,
            None if compiles::starts_one(name) => Role::Compile,
            None => continue,
        };
        label.key_mut().kind = Kind::Pass;
    }
    markers
}
