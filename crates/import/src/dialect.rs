//! What the events of jax, ONNX Runtime and clang mean.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::event::Event;
use super::labels::{Label, Labels, Role, decode};
use super::{onnx, own};
use opmeter_model::Result;
use opmeter_model::{Kind, Name, RowKey};

/// An event's label, from what the event itself shows.
#[inline]
pub fn label(event: &Event<'_>, labels: &mut Labels) -> Result<u32> {
    let (name, args) = (event.name, &event.args);
    let named = |role, kind, op_type| Label::new(role, RowKey::new(kind, decode(op_type)), decode(name));
    if !args.hlo_op.is_empty() {
        let found = labels.find(b'j', &[name, args.hlo_module, args.hlo_op], &|| instruction(event))?;
        return Ok(found.unwrap_or(Labels::OVERFLOW_OP));
    }
    let found = match event.category {
        _ if onnx::is_node(event) => return onnx::node(event, labels),
        b"Session" => labels.find(b's', &[name], &|| onnx::session(name)),
        _ if own::wrote(event) => return own::label(event, labels),
        // LLVM's older pass manager, which generates the code, gives the pass's name as a detail.
        _ if matches!(name, b"RunPass" | b"RunLoopPass") && !args.detail.is_empty() => {
            labels.find(b'l', &[name, args.detail], &|| named(Role::Fixed, Kind::Pass, args.detail))
        }
        _ if is_hlo_pipeline(event) => labels.find(b'h', &[name], &|| named(Role::Compile, Kind::Pass, name)),
        _ => labels.find_plain(name),
    };
    Ok(found?.unwrap_or(Labels::OVERFLOW_SPAN))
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

/// Whether `-ftime-trace` wrote the trace. One that was cut short has only its innermost spans.
pub fn is_llvm(labels: &[Label]) -> bool {
    const GIVEAWAYS: [&str; 11] = [
        "ExecuteCompiler",
        "Total ExecuteCompiler",
        "Total OptModule",
        "Total Link",
        "RunPass",
        "ParseDeclarationOrFunctionDefinition",
        "ParseClass",
        "InstantiateFunction",
        "EvaluateAsRValue",
        "CodeGen Function",
        "ModuleToFunctionPassAdaptor",
    ];
    labels.iter().any(|label| {
        matches!(label.key.kind, Kind::Pass | Kind::Default)
            && GIVEAWAYS.iter().any(|name| name.as_bytes() == label.name.as_bytes())
    })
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
            None if starts_xla_compile(name) => Role::Compile,
            None => continue,
        };
        Arc::make_mut(&mut label.key).kind = Kind::Pass;
    }
}

fn starts_xla_compile(name: &[u8]) -> bool {
    name == b"FusionCompiler::Compile" || (name.starts_with(b"PjRt") && name.ends_with(b"Client::Compile"))
}
