//! What the events of each producer mean. A new producer gets a module here, and a case in [`label`].
//!
//! Meaning is given in two steps. During the first pass, [`label`] sees one event at a time. Between the
//! passes, [`settle`] sees all the labels, and decides what depends on the rest of the trace.
//!
//! The first argument of `Labels::find` is a letter that keeps one kind of label apart from the others.
//! Each kind needs a letter of its own. The fields that a producer reads are listed in `event::Args`.

pub mod clang;
mod jax;
pub mod onnx;
pub mod own;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::event::Event;
use crate::labels::{Label, Labels, Role, decode};
use opmeter_model::Result;
use opmeter_model::{Kind, Name, RowKey};

/// An event's label, from what the event itself shows.
pub fn label(event: &Event<'_>, labels: &mut Labels) -> Result<u32> {
    let (name, args) = (event.name, &event.args);
    let named = |role, kind, op_type| Label::new(role, RowKey::new(kind, decode(op_type)), decode(name));
    if !args.hlo_op.is_empty() {
        let found = labels.find(b'j', &[name, args.hlo_module, args.hlo_op], || jax::instruction(event))?;
        return Ok(found.unwrap_or(Labels::OVERFLOW_OP));
    }
    let found = match event.category {
        _ if onnx::is_node(event) => return onnx::node(event, labels),
        b"Session" => labels.find(b's', &[name], || onnx::session(name)),
        _ if own::wrote(event) => return own::label(event, labels),
        // LLVM's older pass manager, which generates the code, gives the pass's name as a detail.
        _ if matches!(name, b"RunPass" | b"RunLoopPass") && !args.detail.is_empty() => {
            labels.find(b'l', &[name, args.detail], || named(Role::Fixed, Kind::Pass, args.detail))
        }
        _ if jax::is_hlo_pipeline(event) => {
            labels.find(b'h', &[name], || named(Role::Compile, Kind::Pass, name))
        }
        _ => labels.find_plain(name),
    };
    Ok(found?.unwrap_or(Labels::OVERFLOW_SPAN))
}

/// Settles the roles that depend on the rest of the trace.
pub fn settle(labels: &mut [Label], is_llvm: bool) {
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
            // clang's own sums, and XLA's notes on which thread woke which.
            None if is_llvm && name.starts_with(b"Total ") => Role::Ignored,
            None if name.starts_with(b"ThreadpoolListener::") => Role::Ignored,
            None if is_llvm => Role::Fixed,
            None if jax::starts_xla_compile(name) => Role::Compile,
            None => continue,
        };
        Arc::make_mut(&mut label.key).kind = Kind::Pass;
    }
}
