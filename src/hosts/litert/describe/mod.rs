//! What the profile says about nodes and partitions.
#![forbid(unsafe_code)]

pub mod cost;
mod inner;
pub mod shapes;

use crate::hosts::litert::runtime::op::{Op, Tensor};
use opmeter_model::{GraphKey, Loss, Name, OpId, OpInfo, Profile, correct_fused_layers};
use opmeter_record::Recorder;

/// The nodes that a delegate took over, and the operators that it reported running.
pub struct Contents<'a> {
    pub indices: Vec<i64>,
    pub ops: Vec<Op>,
    pub declared: Vec<&'a shapes::Declared>,
    pub operators: Vec<Name>,
    /// Whether the delegate has reported nothing of what goes on inside.
    pub is_opaque: bool,
}

const OPAQUE: &str = "opaque";

pub fn node(op: &Op) -> OpInfo {
    // TFLite has no names for nodes. The converter names a node's output after the layers that
    // were fused into it, as in `model/relu/Relu;model/conv/Conv2D`. Which of those is its own takes
    // the whole graph to tell, so `publish` corrects the layer.
    let name = op.outputs.first().map(|output| &output.name).filter(|name| !name.is_empty());
    let outermost = name.and_then(|name| name.as_bytes().split(|&byte| byte == b';').next());
    let layer = outermost.and_then(|path| Some(&path[..path.iter().rposition(|&byte| byte == b'/')?]));
    OpInfo {
        op_type: Some(op.op_type.clone()),
        name: name.cloned(),
        short_name: outermost.map(Name::from),
        layer: layer.map(Name::from),
        output_names: op.outputs.iter().map(|output| output.name.clone()).collect(),
        operands: op.inputs.iter().flatten().map(Tensor::shape).collect(),
        results: op.outputs.iter().map(Tensor::shape).collect(),
        calls: op.calls(),
        cost: cost::of(op),
        ..OpInfo::default()
    }
}

/// Describes a partition, the nodes that it replaced, and the operators that can be tied to one.
pub fn partition(index: i64, op: &Op, mut contents: Contents, out: &mut Vec<(OpId, OpInfo)>) {
    shapes::propagate(op, &mut contents.ops, &contents.declared);
    // Whatever subgraphs a replaced node would have run, the delegate has taken those over too.
    let nodes: Vec<OpInfo> = contents.ops.iter().map(|op| OpInfo { calls: vec![], ..node(op) }).collect();
    let ties = (0..).zip(inner::tie(&contents.operators, &contents.ops));
    let tied = ties.filter_map(|(operator, at)| {
        let info = OpInfo { op_type: None, replaces: vec![contents.indices[at?]], ..nodes[at?].clone() };
        Some((OpId::Inner { partition: index, index: operator }, info))
    });
    let tied: Vec<_> = tied.collect();
    let costs: Vec<_> = nodes.iter().map(|node| node.cost.clone()).collect();
    out.extend(contents.indices.iter().copied().map(OpId::Index).zip(nodes));
    let variables = op.inputs.iter().flatten().filter(|input| !input.is_constant);
    let info = OpInfo {
        op_type: Some(op.op_type.clone()),
        output_names: op.outputs.iter().map(|output| output.name.clone()).collect(),
        operands: variables.map(Tensor::shape).collect(),
        results: op.outputs.iter().map(Tensor::shape).collect(),
        attributes: contents.is_opaque.then(|| (OPAQUE.into(), "true".into())).into_iter().collect(),
        replaces: contents.indices,
        cost: cost::sum(&costs),
        ..OpInfo::default()
    };
    out.push((OpId::Index(index), info));
    out.extend(tied);
}

/// Replaces what the profile says about these ops, and marks those that were different before. If the
/// graph's calls `are_mixed`, it marks them all.
pub fn publish(recorder: &Recorder, graph: &GraphKey, mut ops: Vec<(OpId, OpInfo)>, are_mixed: bool) {
    correct_fused_layers(&mut Vec::from_iter(ops.iter_mut().map(|(_, info)| info)));
    // An operator that was tied to a node before a resize may not be after it. A partition that has
    // yet to report in this interpreter says nothing of its operators either way.
    let is_untied = |id: &&OpId| {
        let OpId::Inner { partition, .. } = **id else { return false };
        let is_silent = |info: &OpInfo| !info.attributes.is_empty();
        !ops.iter().any(|(new, info)| new == *id || (*new == OpId::Index(partition) && is_silent(info)))
    };
    let untied = |profile: &Profile| {
        Some(profile.graphs.get(graph)?.ops.keys().filter(is_untied).cloned().collect::<Vec<_>>())
    };
    for id in recorder.described(untied).unwrap_or_default() {
        recorder.describe_operator(graph, id, OpInfo::default());
    }
    for (id, mut info) in ops {
        info.cost.changed = are_mixed;
        recorder.described(|profile| {
            let old = profile.graphs.get(graph)?.ops.get(&id)?;
            info.cost.changed |= old.cost.changed
                || (&old.operands, &old.results) != (&info.operands, &info.results)
                || (old.cost.flops, old.cost.bytes) != (info.cost.flops, info.cost.bytes);
            // A partition whose operators have rows from an earlier interpreter is not opaque.
            old.attributes.is_empty().then(|| info.attributes.clear())
        });
        if let OpId::Index(index) = id {
            if recorder.describe_op(graph.clone(), index, info).is_err() {
                return recorder.count(Loss::OutOfMemory);
            }
        } else {
            recorder.describe_operator(graph, id, info);
        }
    }
}
