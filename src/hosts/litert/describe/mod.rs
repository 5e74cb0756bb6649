//! What the profile says about nodes and partitions.
#![forbid(unsafe_code)]

mod cost;
mod inner;
pub mod shapes;

use crate::hosts::litert::runtime::op::{Op, Tensor};
use opmeter_model::{GraphKey, Loss, Name, OpId, OpInfo};
use opmeter_record::Recorder;

/// The nodes that a delegate took over, and the operators that it reported running.
pub struct Contents<'a> {
    pub indices: Vec<i64>,
    pub ops: Vec<Op>,
    /// The [`shapes::signature`] of each op's inputs, from before any resize.
    pub declared: Vec<&'a [i32]>,
    pub operators: Vec<Name>,
}

pub fn node(op: &Op) -> OpInfo {
    // TFLite has no names for nodes. The converter names a node's output after the layers that
    // were fused into it, as in `model/relu/Relu;model/conv/Conv2D`.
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
        replaces: contents.indices,
        cost: cost::sum(&costs),
        ..OpInfo::default()
    };
    out.push((OpId::Index(index), info));
    out.extend(tied);
}

/// Replaces what the profile says about these ops, and marks those whose shapes were different before.
pub fn publish(recorder: &Recorder, graph: &GraphKey, ops: Vec<(OpId, OpInfo)>) {
    // An operator that was tied to a node before a resize may not be after it.
    let tied: Vec<&OpId> =
        ops.iter().map(|(id, _)| id).filter(|id| matches!(id, OpId::Inner { .. })).collect();
    recorder.describe(|profile| {
        let described = &mut profile.graphs.get_mut(graph)?.ops;
        let inner = described.keys().filter(|id| matches!(id, OpId::Inner { .. }));
        let untied: Vec<OpId> = inner.filter(|id| !tied.contains(id)).cloned().collect();
        untied.iter().try_for_each(|id| described.get_mut(id).map(|info| *info = OpInfo::default()))
    });
    for (id, mut info) in ops {
        info.cost.changed = recorder.describe(|profile| {
            let old = profile.graphs.get(graph).and_then(|graph| graph.ops.get(&id));
            old.is_some_and(|old| {
                old.cost.changed || old.operands != info.operands || old.results != info.results
            })
        });
        if let OpId::Index(index) = id {
            if recorder.describe_op(graph.clone(), index, info).is_err() {
                return recorder.count(Loss::OutOfMemory);
            }
        } else {
            // It shares its names with its node, which the memory budget has already let through.
            recorder.describe(|profile| profile.graphs.get_mut(graph)?.ops.insert(id, info));
        }
    }
}
