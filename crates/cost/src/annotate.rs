//! Turns an analysed module into the descriptions that a profile keeps: each op's names, shapes and cost.

use std::fmt::Write;

use super::analytic::opcodes::{Class, Opcodes};
use super::analytic::{Costs, Estimate, Gap};
use super::hlo::{self, values};
use super::module::{Graph, Module, Op, Operand, VALUE};
use super::shape::Shape;
use opmeter_model::{Cost, Error, Name, OpId, OpInfo, Result};

/// Longer attribute values, such as a kernel's whole source, are left out of a profile.
const LONGEST_VALUE: usize = 256;
/// An operand is a few bytes of HLO text, but its description holds a whole copy of its shape.
const OPERAND_SHAPES_BYTES: usize = 256 << 20;

/// The module's graphs in its own order, with ops by position.
pub fn graphs(module: &Module, costs: &Costs) -> Result<Vec<opmeter_model::Graph>> {
    check_operand_shapes(module)?;
    let opcodes = Opcodes::new();
    let mut sources = hlo::sources(module)?;
    let mut described = Vec::new();
    for (index, graph) in module.graphs.iter().enumerate() {
        let name = Some(graph.name.clone());
        let mut target =
            opmeter_model::Graph { name, is_entry: index == module.entry(), ..Default::default() };
        for (position, op) in graph.ops.iter().enumerate() {
            let mut info = op_info(graph, op, &opcodes);
            info.source = sources[index][position].take();
            info.cost = cost(&costs.ops[index][position].estimate);
            target.ops.insert(OpId::Index(position as i64), info);
        }
        described.push(target);
    }
    Ok(described)
}

fn check_operand_shapes(module: &Module) -> Result<()> {
    let mut bytes = 0;
    for operand in module.graphs.iter().flat_map(|graph| &graph.ops).flat_map(described_operands) {
        bytes += bytes_of_copy(&operand.shape);
        if bytes > OPERAND_SHAPES_BYTES {
            let limit = OPERAND_SHAPES_BYTES >> 20;
            return Err(Error::Limit(format!("the shapes of the operands exceed the limit of {limit} MiB")));
        }
    }
    Ok(())
}

fn bytes_of_copy(shape: &Shape) -> usize {
    let inside = match shape.as_array() {
        Some(array) => size_of_val(array.dims.as_deref().unwrap_or_default()),
        None => shape.members().iter().map(bytes_of_copy).sum(),
    };
    size_of::<opmeter_model::Shape>() + inside
}

/// A loop's state has as many extractions as members, and each would repeat all of it.
fn described_operands(op: &Op) -> &[Operand] {
    if op.opcode() == "get-tuple-element" { &[] } else { &op.operands }
}

fn op_info(graph: &Graph, op: &Op, opcodes: &Opcodes) -> OpInfo {
    let mut info = OpInfo {
        op_type: Some(op.op_type.clone()),
        category: Some(category(op, opcodes)),
        operands: described_operands(op).iter().map(|operand| operand.shape.without_layout()).collect(),
        results: op.results().iter().map(Shape::without_layout).collect(),
        calls: op.calls.iter().filter(|_| op.is_control_flow()).map(|&graph| graph as i64).collect(),
        layer: source_name(op)
            .and_then(|name| Some(name[..name.iter().rposition(|&byte| byte == b'/')?].into())),
        ..OpInfo::default()
    };
    let short_name = call_text(graph, op);
    let mut long_name = short_name.clone();
    for (key, value) in &op.attributes.0 {
        if ![VALUE, "metadata"].contains(&&*key.to_text()) && value.as_bytes().len() <= LONGEST_VALUE {
            let _ = write!(long_name, ", {key}={value}");
            info.attributes.insert(key.clone(), value.clone());
        }
    }
    if let Some(name) = source_name(op) {
        info.attributes.insert("op_name".into(), name.into());
    }
    if !op.name.is_empty() {
        info.name = Some(op.name.clone());
        (info.short_name, info.long_name) = (Some(short_name.into()), Some(long_name.into()));
    }
    info
}

/// The op's HLO text, up to its attributes.
fn call_text(graph: &Graph, op: &Op) -> String {
    let mut text = format!("%{} = {} {}(", op.name, op.result, op.op_type);
    for (position, operand) in op.operands.iter().enumerate() {
        text.push_str(if position == 0 { "" } else { ", " });
        let _ = match operand.producer.map(|producer| &graph.ops[producer].name) {
            Some(name) if !name.is_empty() => write!(text, "%{name}"),
            _ => write!(text, "{}", operand.shape),
        };
    }
    let value = op.attributes.get(VALUE).filter(|_| op.operands.is_empty());
    let _ = write!(text, "{})", Name::from(value.unwrap_or_default()));
    text
}

/// What the framework called the op, like `jit(f)/layer_1/dot_general`.
pub fn source_name(op: &Op) -> Option<&[u8]> {
    values::field(op.attributes.get("metadata")?, "op_name").map(values::unquoted)
}

/// The category of XLA's execution profiles.
pub fn category(op: &Op, opcodes: &Opcodes) -> Name {
    if let Some(category) = &op.category {
        return category.clone();
    }
    let class = opcodes.class(op.opcode());
    match op.opcode() {
        "copy" | "reshape" | "dynamic-reshape" | "transpose" => "data formatting".into(),
        "constant" | "map" | "rng" => "non-fusion elementwise".into(),
        _ if matches!(class, Class::Arithmetic | Class::Transcendental) => "non-fusion elementwise".into(),
        "fusion" => match op.attributes.get("kind") {
            Some(b"kInput") => "input fusion".into(),
            Some(b"kOutput") => "output fusion".into(),
            Some(b"kCustom") => "custom fusion".into(),
            _ => "loop fusion".into(),
        },
        "convolution" => {
            let window = op.attributes.get("window").and_then(values::window).unwrap_or_default();
            let base = if window.iter().any(|dim| dim.input_dilation != 1) { " base-dilated" } else { "" };
            let kernel =
                if window.iter().any(|dim| dim.kernel_dilation != 1) { " window-dilated" } else { "" };
            format!("convolution{base}{kernel}").into()
        }
        _ => op.op_type.clone(),
    }
}

fn cost(estimate: &Estimate) -> Cost {
    let count = |figure: Option<i64>| u64::try_from(figure?).ok();
    let reasons: Vec<&str> = Gap::each(estimate.gaps).map(Gap::reason).collect();
    let has_figures = estimate.flops.or(estimate.bytes).is_some();
    Cost {
        flops: count(estimate.flops),
        transcendentals: count(estimate.transcendentals),
        bytes: count(estimate.bytes),
        optimal_seconds: estimate.seconds.filter(|&seconds| seconds >= 0.0),
        lower_bound: (has_figures && !reasons.is_empty()).then(|| reasons.join("; ").into()),
        ..Cost::default()
    }
}
