//! The HLO instructions and XLA passes of jax's traces.

use crate::event::Event;
use crate::labels::{Label, Role, decode};
use opmeter_model::{Kind, RowKey};

/// XLA names one `PIPELINE (MODULE)`.
pub fn is_hlo_pipeline(event: &Event<'_>) -> bool {
    let before_module = || event.name.strip_suffix(b")")?.strip_suffix(event.args.module);
    !event.args.module.is_empty() && before_module().is_some_and(|rest| rest.ends_with(b" ("))
}

pub fn instruction(event: &Event<'_>) -> Label {
    let name = decode(event.args.hlo_op);
    // XLA makes a name unique with endings such as `.4` and `.clone.1`.
    let stem = name.as_bytes().split(|&byte| byte == b'.').find(|part| !part.is_empty());
    let key = RowKey::new(Kind::Op, stem.unwrap_or(name.as_bytes()));
    let key = RowKey { model: decode(event.args.hlo_module), name: Some(name), ..key };
    Label::new(Role::Instruction { marker: 0 }, key, decode(event.name))
}

pub fn starts_xla_compile(name: &[u8]) -> bool {
    name == b"FusionCompiler::Compile" || (name.starts_with(b"PjRt") && name.ends_with(b"Client::Compile"))
}
