//! The shapes inside a partition. After a resize, XNNPACK reshapes its own copy of the graph and
//! leaves TFLite's inner tensors as they were, so they have to be worked out again.
#![forbid(unsafe_code)]

use super::cost;
use crate::hosts::litert::runtime::op::{Op, Tensor};
use opmeter_cost::formulas;

type Dims = Vec<u64>;

/// Brings `ops`, the nodes that `partition` replaced, in line with its inputs. `declared[i]` holds
/// the dimensions that the inputs of `ops[i]` had in the model. What cannot be worked out, or
/// disagrees with the partition's outputs, becomes unknown.
pub fn propagate(partition: &Op, ops: &mut [Op], declared: &[&[i32]]) {
    // What each tensor that an earlier op produced has become, by the tensor's index.
    let mut produced: Vec<Option<(Option<Dims>, bool)>> = Vec::new();
    let mut agrees = true;
    for (op, declared) in ops.iter_mut().zip(declared) {
        for input in op.inputs.iter_mut().flatten() {
            if let Some(Some((dims, is_constant))) = produced.get(input.index as usize) {
                (input.dims, input.is_constant) = (dims.clone(), *is_constant);
            }
        }
        let inferred = infer(op).filter(|outputs| outputs.len() == op.outputs.len());
        let (is_as_declared, unpacks) = (signature(&op.inputs) == *declared, op.unpacks_weights());
        for (position, output) in op.outputs.iter_mut().enumerate() {
            let is_live = partition.outputs.iter().any(|live| live.index == output.index);
            match &inferred {
                Some(dims) if is_live => agrees &= output.dims.as_ref() == Some(&dims[position]),
                Some(dims) => output.dims = Some(dims[position].clone()),
                None if is_live || is_as_declared => {}
                None => output.dims = None,
            }
            let index = output.index as usize;
            produced.resize(produced.len().max(index + 1), None);
            produced[index] = Some((output.dims.clone(), unpacks));
        }
    }
    if !agrees {
        let tensors = ops.iter_mut().flat_map(|op| op.inputs.iter_mut().flatten().chain(&mut op.outputs));
        for tensor in tensors.filter(|tensor| matches!(produced.get(tensor.index as usize), Some(Some(_)))) {
            tensor.dims = None;
        }
    }
}

/// Each tensor's rank and then its dimensions, for telling whether any of them changed.
pub fn signature(tensors: &[Option<Tensor>]) -> Vec<i32> {
    let mut signature = Vec::new();
    for tensor in tensors.iter().flatten() {
        signature.push(tensor.dims.as_ref().map_or(-1, |dims| dims.len() as i32));
        signature.extend(tensor.dims.iter().flatten().map(|&size| size as i32));
    }
    signature
}

/// The dimensions of each output, for the ops that XNNPACK takes.
fn infer(op: &Op) -> Option<Vec<Dims>> {
    let output = match op.builtin {
        "SPLIT" => {
            let (mut part, parts) = (op.dims(1)?.to_vec(), op.outputs.len());
            let at = axis(*op.values(0)?.first()?, part.len())?;
            part[at] = part[at].checked_div(parts as u64)?;
            return Some(vec![part; parts]);
        }
        "SELECT" => op.dims(1)?.to_vec(),
        "SOFTMAX" | "LOG_SOFTMAX" | "L2_NORMALIZATION" | "DENSIFY" => op.dims(0)?.to_vec(),
        builtin if cost::per_element(builtin).is_some() => {
            let mut operands = op.inputs.iter().flatten();
            operands.try_fold(Dims::new(), |dims, operand| broadcast(&dims, operand.dims.as_ref()?))?
        }
        "CONV_2D" | "DEPTHWISE_CONV_2D" | "AVERAGE_POOL_2D" | "MAX_POOL_2D" | "L2_POOL_2D" => windowed(op)?,
        "TRANSPOSE_CONV" => with_first(*op.dims(2)?.first()?, &sizes(op.values(0)?)?)?,
        "FULLY_CONNECTED" => fully_connected(op)?,
        "BATCH_MATMUL" => batch_matmul(op)?,
        "MEAN" | "SUM" | "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_PROD" => {
            without_axes(op.dims(0)?, op.values(1)?, op.flag(0)?)?
        }
        _ => rearranged(op, op.dims(0)?)?,
    };
    Some(vec![output])
}

/// The ops that move data about.
fn rearranged(op: &Op, input: &[u64]) -> Option<Dims> {
    let mut dims = input.to_vec();
    match op.builtin {
        "RESHAPE" => return reshape(op),
        "STRIDED_SLICE" => return strided_slice(op, input),
        "TRANSPOSE" => return op.values(1)?.iter().map(|&at| Some(input[axis(at, input.len())?])).collect(),
        "SQUEEZE" => match &listed_parameters(op)?[..] {
            [] => dims.retain(|&size| size != 1),
            axes => return without_axes(input, axes, false),
        },
        "EXPAND_DIMS" => dims.insert(axis(*op.values(1)?.first()?, input.len() + 1)?, 1),
        "CONCATENATION" => {
            let at = axis((*op.parameters.first()?).into(), input.len())?;
            let mut parts = (0..op.inputs.len()).map(|position| op.dims(position)?.get(at));
            dims[at] = parts.try_fold(0, |sum: u64, part| sum.checked_add(*part?))?;
        }
        "PAD" | "PADV2" | "MIRROR_PAD" => {
            for (size, padding) in dims.iter_mut().zip(sizes(op.values(1)?)?.chunks_exact(2)) {
                *size = size.checked_add(padding[0] + padding[1])?;
            }
        }
        "SLICE" => {
            for ((size, &begin), &taken) in dims.iter_mut().zip(op.values(1)?).zip(op.values(2)?) {
                *size = u64::try_from(taken).ok().or(size.checked_sub(begin.try_into().ok()?))?;
            }
        }
        "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR" => {
            let (&[batch, _, _, depth], &[height, width]) = (input, &sizes(op.values(1)?)?[..]) else {
                return None;
            };
            dims = vec![batch, height, width, depth];
        }
        "DEPTH_TO_SPACE" | "SPACE_TO_DEPTH" => {
            let &[batch, height, width, depth] = input else { return None };
            let block = op.parameter(0).filter(|&block| block > 0)?;
            dims = if op.builtin == "DEPTH_TO_SPACE" {
                vec![batch, height.checked_mul(block)?, width.checked_mul(block)?, depth / (block * block)]
            } else {
                vec![batch, height / block, width / block, depth.checked_mul(block * block)?]
            };
        }
        _ => return None,
    }
    Some(dims)
}

/// A negative axis counts from the end.
fn axis(axis: i64, rank: usize) -> Option<usize> {
    usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok().filter(|&axis| axis < rank)
}

fn sizes(values: &[i64]) -> Option<Dims> {
    values.iter().map(|&value| u64::try_from(value).ok()).collect()
}

fn with_first(first: u64, dims: &[u64]) -> Option<Dims> {
    Some([&[first], dims.get(1..)?].concat())
}

/// The parameters of RESHAPE and SQUEEZE: up to eight numbers, and their count.
fn listed_parameters(op: &Op) -> Option<Vec<i64>> {
    Some(op.parameters.get(..op.parameter(8)?.min(8) as usize)?.iter().copied().map(i64::from).collect())
}

fn broadcast(left: &[u64], right: &[u64]) -> Option<Dims> {
    let (long, short) = if left.len() < right.len() { (right, left) } else { (left, right) };
    let mut dims = long.to_vec();
    for (size, &other) in dims.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = other;
        } else if other != 1 && other != *size {
            return None;
        }
    }
    Some(dims)
}

fn windowed(op: &Op) -> Option<Dims> {
    const SAME_PADDING: u64 = 1;
    let &[batch, height, width, depth] = op.dims(0)? else { return None };
    let at = |position| op.parameter(position);
    // The parameters give the width before the height.
    let (window, dilation, depth) = match (op.builtin, op.dims(1)) {
        ("CONV_2D", Some(&[depth, rows, columns, _])) => ([rows, columns], [at(5)?, at(4)?], depth),
        ("DEPTHWISE_CONV_2D", Some(&[_, rows, columns, depth])) => ([rows, columns], [at(6)?, at(5)?], depth),
        (_, None) if op.inputs.len() == 1 => ([at(4)?, at(3)?], [1, 1], depth),
        _ => return None,
    };
    let extent = |size: u64, which: usize| {
        let reach = if at(0)? == SAME_PADDING { 0 } else { window[which].checked_sub(1)? * dilation[which] };
        Some(size.checked_sub(reach)?.div_ceil(at(2 - which).filter(|&stride| stride > 0)?))
    };
    Some(vec![batch, extent(height, 0)?, extent(width, 1)?, depth])
}

fn fully_connected(op: &Op) -> Option<Dims> {
    let &[units, depth] = op.dims(1)? else { return None };
    Some(if op.flag(2)? {
        [op.dims(0)?.split_last()?.1, &[units]].concat()
    } else {
        vec![op.input(0)?.elements()?.checked_div(depth)?, units]
    })
}

fn batch_matmul(op: &Op) -> Option<Dims> {
    let ([left @ .., a, b], [right @ .., c, d]) = (op.dims(0)?, op.dims(1)?) else { return None };
    let mut dims = broadcast(left, right)?;
    dims.extend([if op.flag(0)? { b } else { a }, if op.flag(1)? { c } else { d }]);
    Some(dims)
}

fn without_axes(input: &[u64], axes: &[i64], keep_as_one: bool) -> Option<Dims> {
    let mut dims: Vec<Option<u64>> = input.iter().copied().map(Some).collect();
    for &at in axes {
        dims[axis(at, input.len())?] = keep_as_one.then_some(1);
    }
    Some(dims.into_iter().flatten().collect())
}

fn reshape(op: &Op) -> Option<Dims> {
    let wanted = match op.dims(1) {
        Some([_]) => op.values(1)?.to_vec(),
        _ => listed_parameters(op)?,
    };
    let elements = op.input(0)?.elements()?;
    let given: Dims = wanted.iter().filter_map(|&size| size.try_into().ok()).collect();
    let rest = elements.checked_div(formulas::product(&given).ok()?)?;
    let dims: Dims = wanted.iter().map(|&size| size.try_into().unwrap_or(rest)).collect();
    (formulas::product(&dims) == Ok(elements)).then_some(dims)
}

/// Only forward slices that add no axes.
fn strided_slice(op: &Op, input: &[u64]) -> Option<Dims> {
    let &[whole_begin, whole_end, 0, 0, shrink] = &op.parameters[..] else { return None };
    let mut dims = Dims::new();
    for (at, &size) in input.iter().enumerate() {
        let is_set = |mask: i32| mask.checked_shr(at as u32).is_some_and(|bits| bits & 1 == 1);
        let bound = |position| {
            let (value, size) = (*op.values(position)?.get(at)?, i64::try_from(size).ok()?);
            Some(if value < 0 { value + size } else { value }.clamp(0, size) as u64)
        };
        let begin = if is_set(whole_begin) { 0 } else { bound(1)? };
        let end = if is_set(whole_end) { size } else { bound(2)? };
        let stride = u64::try_from(*op.values(3)?.get(at)?).ok().filter(|&stride| stride > 0)?;
        dims.extend((!is_set(shrink)).then(|| end.saturating_sub(begin).div_ceil(stride)));
    }
    Some(dims)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A chain from tensor 0 to tensor 3 that the model declared as `[1, 4]` throughout.
    fn resized_chain(middle: &'static str, live_output: &[u64]) -> Vec<Option<Dims>> {
        let mut ops = ["RELU", middle, "TANH"].map(|builtin| Op::example(builtin, &[&[1, 4]], &[1, 4], &[]));
        for (position, op) in (0..).zip(&mut ops) {
            op.inputs[0].as_mut().unwrap().index = position;
            op.outputs[0].index = position + 1;
        }
        ops[0].inputs[0].as_mut().unwrap().dims = Some(vec![5, 4]);
        ops[2].outputs[0].dims = Some(live_output.into());
        let partition = Op { outputs: ops[2].outputs.clone(), ..Op::default() };
        propagate(&partition, &mut ops, &[&[2, 1, 4][..]; 3]);
        ops.iter().map(|op| op.outputs[0].dims.clone()).collect()
    }

    #[test]
    fn a_resize_reaches_inner_tensors_or_makes_them_unknown() {
        let resized = || Some(vec![5, 4]);
        assert_eq!(resized_chain("ABS", &[5, 4]), [resized(), resized(), resized()]);
        assert_eq!(resized_chain("CUSTOM", &[5, 4]), [resized(), None, resized()]);
        assert_eq!(resized_chain("ABS", &[6, 4]), [None, None, None]);
    }
}
