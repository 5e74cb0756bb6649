//! The label of each kind of op. Each function starts from the event's name and stats alone.

use std::collections::BTreeMap;

use super::stats::Stats;
use crate::labels::{Label, Role};
use opmeter_cost::hlo;
use opmeter_cost::ingest::{KERNEL, kernel_name};
use opmeter_model::{Kind, Name, OpInfo, RowKey, Shape};

/// What the whole trace says that bears on the host's events.
pub struct Host {
    /// Whether the processes have XLA's names. If not, only instructions are XLA's for sure.
    pub is_named: bool,
    pub has_devices: bool,
    /// The number of each instruction's `end: NAME`.
    pub markers: BTreeMap<Name, u32>,
}

impl Host {
    pub fn is_step(&self, label: &Label) -> bool {
        self.is_named && label.stats.as_ref().is_some_and(|stats| stats.is_step)
    }

    /// What an event on one of the host's threads is, if it is more than a span.
    pub fn label(&self, label: &Label) -> Option<Label> {
        let Some(stats) = label.stats.as_deref() else {
            let is_op = self.is_named && label.role == Role::Plain;
            return framework_op(label, &label.name).filter(|_| is_op);
        };
        // A launch carries all the names of the op that it starts. So does the code that prepares it.
        let is_near_launch = self.has_devices && (stats.hlo_module.is_empty() || stats.hlo_op != label.name);
        match stats.hlo_op.is_empty() {
            _ if stats.is_correlated => None,
            true => framework_op(label, &stats.framework_op).filter(|_| self.is_named),
            false if is_near_launch => None,
            false => {
                let marker = self.markers.get(&label.name).copied().unwrap_or_default();
                Some(Label {
                    role: Role::Instruction { marker },
                    ..instruction(label, &stats.hlo_module, &stats.hlo_op)
                })
            }
        }
    }
}

pub fn is_instruction(label: &Label) -> bool {
    label.stats.as_ref().is_some_and(|stats| !stats.hlo_op.is_empty())
}

pub fn instruction(label: &Label, module: &Name, name: &Name) -> Label {
    // XLA makes a name unique with endings such as `.4` and `.clone.1`.
    let stem = name.as_bytes().split(|&byte| byte == b'.').find(|part| !part.is_empty());
    let key = RowKey::new(Kind::Op, stem.unwrap_or(name.as_bytes()));
    let key = RowKey { model: module.clone(), name: Some(name.clone()), ..key };
    op(label, key, label.stats.as_deref().map(describe).unwrap_or_default())
}

/// What a GPU ran is a call of the op that launched it, if the trace says which that was.
pub fn kernel(label: &Label) -> Label {
    let blank = Stats::default();
    let stats = label.stats.as_deref().unwrap_or(&blank);
    // Older releases list the instructions around it too.
    let launcher = stats.hlo_op.as_bytes().rsplit(|&byte| byte == b':').next().unwrap_or_default();
    // A command buffer launches many instructions at once, and all their kernels have its name.
    let is_buffer = launcher.starts_with(b"command_buffer")
        || launcher.split(|&byte| byte == b'.').next() == Some(b"call");
    if !launcher.is_empty() && !is_buffer {
        return instruction(label, &stats.hlo_module, &launcher.into());
    }
    if let Some(op) = framework_op(label, &stats.framework_op).filter(|_| stats.hlo_module.is_empty()) {
        return op;
    }
    let name = label.name.as_bytes();
    let function = name.strip_prefix(b"void ").unwrap_or(name).split(|byte| b"<(".contains(byte)).next();
    let function = function.filter(|function| !function.is_empty()).unwrap_or(name);
    let op_type = match function.iter().rposition(|byte| !byte.is_ascii_digit()) {
        Some(at @ 1..) if function[at] == b'_' => &function[..at],
        _ => function,
    };
    let key = RowKey {
        model: stats.hlo_module.clone(),
        name: Some(label.name.clone()),
        ..RowKey::new(Kind::Op, op_type)
    };
    op(label, key, OpInfo { category: Some(KERNEL.into()), ..OpInfo::default() })
}

/// Whether a kernel's own name would say more than its op's row does.
pub fn has_other_name(kernel: &Label) -> bool {
    let is_its_own = |op: &Name| *op == kernel.name || kernel_name(op) == kernel.name;
    kernel.key.op_type != kernel.name && kernel.key.name.as_ref().is_some_and(|op| !is_its_own(op))
}

/// TensorFlow's op, if `text` is `NAME:TYPE` by the rules for its names.
fn framework_op(label: &Label, text: &Name) -> Option<Label> {
    let text = text.as_bytes();
    let (name, op_type) = text.split_at(text.iter().position(|&byte| byte == b':')?);
    let op_type = &op_type[1..];
    let is_name = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_./>-".contains(byte));
    let is_type = matches!(op_type.first(), Some(b'A'..=b'Z' | b'_'))
        && op_type.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    (!name.is_empty() && is_name && is_type).then(|| {
        let key = RowKey { name: Some(name.into()), ..RowKey::new(Kind::Op, op_type) };
        op(label, key, OpInfo { layer: layer_of(name), ..OpInfo::default() })
    })
}

fn op(label: &Label, key: RowKey, info: OpInfo) -> Label {
    let op = Label { stats: label.stats.clone(), ..Label::new(Role::Fixed, key, label.name.clone()) };
    if info == OpInfo::default() { op } else { op.described(info) }
}

fn describe(stats: &Stats) -> OpInfo {
    let given = |text: &Name| Some(text.clone()).filter(|text| !text.is_empty());
    OpInfo {
        category: given(&stats.category),
        source: given(&stats.source),
        layer: layer_of(stats.framework_op.as_bytes()),
        results: given(&stats.shape).and_then(|shape| results(&shape)).unwrap_or_default(),
        ..OpInfo::default()
    }
}

fn results(shape: &Name) -> Option<Vec<Shape>> {
    let module = hlo::parse(&[b"ENTRY main { x = ", shape.as_bytes(), b" parameter(0) }"].concat()).ok()?;
    Some(module.graphs.first()?.ops.first()?.results().iter().map(|shape| shape.without_layout()).collect())
}

/// `jit(f)/layer_1`, from what the framework called an op: `jit(f)/layer_1/dot_general`.
pub fn layer_of(op_name: &[u8]) -> Option<Name> {
    Some(op_name[..op_name.iter().rposition(|&byte| byte == b'/')?].into())
}

/// `jit_f` and `12`, from `jit_f(12)`. The number tells apart the programs that share a module's name.
pub fn split_program_name(name: &[u8]) -> (&[u8], &[u8]) {
    let parts = name.strip_suffix(b")").and_then(|rest| {
        let at = rest.iter().rposition(|&byte| byte == b'(')?;
        Some((&rest[..at], &rest[at + 1..]))
    });
    parts.filter(|(_, id)| !id.is_empty() && id.iter().all(u8::is_ascii_digit)).unwrap_or((name, &[]))
}
