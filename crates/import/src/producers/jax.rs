//! The HLO instructions and XLA passes of jax's traces.

use std::collections::BTreeMap;

use super::Reading;
use crate::calls::Calls;
use crate::event::Event;
use crate::labels::{Label, Labels, Role, decode};
use crate::trace::Trace;
use crate::tracks::identify;
use opmeter_model::{Kind, Name, Result, RowKey};

/// `None` for an event that is neither an instruction nor a pipeline.
pub fn read(event: &Event<'_>, trace: &mut Trace) -> Result<Option<Reading>> {
    let (name, args) = (event.name, &event.args);
    let label = if !args.hlo_op.is_empty() {
        let found = trace.labels.find(b'j', &[name, args.hlo_module, args.hlo_op], || instruction(event))?;
        found.unwrap_or(Labels::OVERFLOW_OP)
    } else if is_hlo_pipeline(event) {
        let make = || Label::new(Role::Compile, RowKey::new(Kind::Pass, decode(name)), decode(name));
        trace.labels.find(b'h', &[name], make)?.unwrap_or(Labels::OVERFLOW_SPAN)
    } else {
        return Ok(None);
    };
    let family = Some(args.run_id).filter(|id| !id.is_empty() && label != Labels::OVERFLOW_OP).map(identify);
    Ok(Some(Reading { label, call: Calls::PLAIN, track: trace.tracks.of(event)?, family }))
}

pub fn rewrite(trace: &mut Trace) {
    let labels = trace.labels.all_mut();
    let mut markers = BTreeMap::<Name, u32>::new();
    for label in labels.iter_mut() {
        if let Role::Instruction { marker } = &mut label.role {
            let next = markers.len() as u32;
            *marker = *markers.entry(label.name.clone()).or_insert(next);
        }
    }
    for label in labels.iter_mut().filter(|label| label.role == Role::Plain) {
        let name = label.name.as_bytes();
        let ended = name.strip_prefix(b"end: ").and_then(|op| markers.get(&Name::from(op)));
        label.role = match ended {
            Some(&marker) => Role::Marker { marker },
            // XLA's notes on which thread woke which.
            None if name.starts_with(b"ThreadpoolListener::") => Role::Ignored,
            None if starts_xla_compile(name) => Role::Compile,
            None => continue,
        };
        label.key_mut().kind = Kind::Pass;
    }
}

/// XLA names one `PIPELINE (MODULE)`.
fn is_hlo_pipeline(event: &Event<'_>) -> bool {
    let before_module = || event.name.strip_suffix(b")")?.strip_suffix(event.args.module);
    !event.args.module.is_empty() && before_module().is_some_and(|rest| rest.ends_with(b" ("))
}

fn instruction(event: &Event<'_>) -> Label {
    let name = decode(event.args.hlo_op);
    // XLA makes a name unique with endings such as `.4` and `.clone.1`.
    let stem = name.as_bytes().split(|&byte| byte == b'.').find(|part| !part.is_empty());
    let key = RowKey::new(Kind::Op, stem.unwrap_or(name.as_bytes()));
    let key = RowKey { model: decode(event.args.hlo_module), name: Some(name), ..key };
    Label::new(Role::Instruction { marker: 0 }, key, decode(event.name))
}

fn starts_xla_compile(name: &[u8]) -> bool {
    name == b"FusionCompiler::Compile" || (name.starts_with(b"PjRt") && name.ends_with(b"Client::Compile"))
}
