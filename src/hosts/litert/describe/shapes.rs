//! The shapes inside a partition. After a resize, XNNPACK reshapes its own copy of the graph and
//! leaves TFLite's inner tensors as they were, so they have to be worked out again.
#![forbid(unsafe_code)]

use super::cost;
use crate::hosts::litert::runtime::op::{Op, Tensor};
use opmeter_cost::formulas;

type Dims = Vec<u64>;

const SAME_PADDING: u64 = 1;

/// The shapes of a node's tensors when we first saw it, which are the model's own.
#[derive(Default)]
pub struct Declared {
    inputs: Vec<i32>,
    outputs: Vec<i32>,
}

impl Declared {
    pub fn of(op: &Op) -> Self {
        Self { inputs: input_signature(op), outputs: signature(op.outputs.iter().map(|output| &output.dims)) }
    }
}

/// Brings `ops`, the nodes that `partition` replaced, in line with its inputs. What cannot be worked
/// out becomes unknown. So does what disagrees with the partition's outputs, or with the shapes that
/// the model declares for the same inputs: an option that no rule here knows shows in that way.
pub fn propagate(partition: &Op, ops: &mut [Op], declared: &[&Declared]) {
    // What each tensor that an earlier op produced has become, by the tensor's index.
    let mut produced: Vec<Option<(Option<Dims>, bool)>> = Vec::new();
    let mut agrees = true;
    for (op, declared) in ops.iter_mut().zip(declared) {
        for input in op.inputs.iter_mut().flatten() {
            if let Some(Some((dims, is_constant))) = produced.get(input.index as usize) {
                // Values that the runtime worked out before the delegate took over may be out of date.
                (input.dims, input.is_constant, input.values) = (dims.clone(), *is_constant, None);
            }
        }
        let inferred = infer(op).filter(|outputs| outputs.len() == op.outputs.len());
        let inferred: Option<Vec<_>> = inferred.map(|outputs| outputs.into_iter().map(Some).collect());
        let is_declared = input_signature(op) == declared.inputs && !has_shapes_from_data(op);
        // A model may leave inner shapes out, which makes them look like scalars.
        let has_ranks = declared.outputs.iter().any(|&number| number != 0);
        let is_refuted = is_declared
            && has_ranks
            && inferred.as_ref().is_some_and(|dims| signature(dims.iter()) != declared.outputs);
        // The runtime may have sized the outputs for other inputs, before the delegate took over.
        let is_unchanged = is_declared
            && Declared::of(op).outputs == declared.outputs
            && (has_ranks || op.dims(0).is_some_and(<[u64]>::is_empty));
        let unpacks = op.unpacks_weights();
        for (position, output) in op.outputs.iter_mut().enumerate() {
            let is_live = partition.outputs.iter().any(|live| live.index == output.index);
            match &inferred {
                Some(dims) if is_live => agrees &= output.dims == dims[position],
                Some(dims) if !is_refuted => output.dims.clone_from(&dims[position]),
                None if is_live || is_unchanged => {}
                _ => output.dims = None,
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
fn signature<'a>(tensors: impl Iterator<Item = &'a Option<Dims>>) -> Vec<i32> {
    let mut signature = Vec::new();
    for dims in tensors {
        signature.push(dims.as_ref().map_or(-1, |dims| dims.len() as i32));
        signature.extend(dims.iter().flatten().map(|&size| size as i32));
    }
    signature
}

fn input_signature(op: &Op) -> Vec<i32> {
    signature(op.inputs.iter().flatten().map(|input| &input.dims))
}

/// Whether inputs of the same shapes can give outputs of different ones.
fn has_shapes_from_data(op: &Op) -> bool {
    let is_given_sizes = |input: &Tensor| !input.is_constant && matches!(input.element, "s32" | "s64");
    match op.builtin {
        "WHERE" | "UNIQUE" | "WHILE" | "IF" | "STABLEHLO_WHILE" | "READ_VARIABLE" | "RANGE" => true,
        // Their integers are positions or plain data.
        "GATHER" | "GATHER_ND" | "EMBEDDING_LOOKUP" | "DYNAMIC_UPDATE_SLICE" | "PACK" | "UNPACK" => false,
        "STABLEHLO_COMPOSITE" => false,
        builtin if cost::per_element(builtin).is_some() => false,
        "FILL" | "TRANSPOSE_CONV" | "CONV_3D_TRANSPOSE" | "SPLIT" => op.input(0).is_some_and(is_given_sizes),
        _ => op.inputs.iter().skip(1).flatten().any(is_given_sizes),
    }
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
        "TRANSPOSE_CONV" => transposed_convolution(op)?,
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
    let for_each_axis =
        |position, count| op.values(position).filter(|values| values.len() == count * input.len());
    match op.builtin {
        "RESHAPE" => return reshape(op),
        "STRIDED_SLICE" => return strided_slice(op, input),
        "TRANSPOSE" => {
            return for_each_axis(1, 1)?.iter().map(|&at| Some(input[axis(at, input.len())?])).collect();
        }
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
            for (size, padding) in dims.iter_mut().zip(sizes(for_each_axis(1, 2)?)?.chunks_exact(2)) {
                *size = size.checked_add(padding[0] + padding[1])?;
            }
        }
        "SLICE" => {
            for ((size, &begin), &taken) in
                dims.iter_mut().zip(for_each_axis(1, 1)?).zip(for_each_axis(2, 1)?)
            {
                let rest = size.checked_sub(begin.try_into().ok()?)?;
                *size = if taken == -1 {
                    rest
                } else {
                    u64::try_from(taken).ok().filter(|&taken| taken <= rest)?
                };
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

/// The model gives the output's size, while a delegate works it out from the input. After a resize of
/// the height or width those differ, and neither can be trusted.
fn transposed_convolution(op: &Op) -> Option<Dims> {
    let (&[batch, input_height, input_width, _], &[_, rows, columns, _]) = (op.dims(2)?, op.dims(1)?) else {
        return None;
    };
    let &[_, height, width, depth] = &sizes(op.values(0)?)?[..] else { return None };
    let source = |size: u64, window: u64, stride: usize| {
        let reach = if op.parameter(0)? == SAME_PADDING { 0 } else { window.checked_sub(1)? };
        Some(size.checked_sub(reach)?.div_ceil(op.parameter(stride).filter(|&stride| stride > 0)?))
    };
    let fits = (source(height, rows, 2)?, source(width, columns, 1)?) == (input_height, input_width);
    fits.then(|| vec![batch, height, width, depth])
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
    let wanted = match op.input(1).map(|shape| shape.dims.as_deref()) {
        Some(Some([_]) | None) => op.values(1)?.to_vec(),
        _ => listed_parameters(op)?,
    };
    let elements = op.input(0)?.elements()?;
    let given: Dims = wanted.iter().filter_map(|&size| size.try_into().ok()).collect();
    let rest = elements.checked_div(formulas::product(&given).ok()?)?;
    let dims: Dims = wanted.iter().map(|&size| size.try_into().unwrap_or(rest)).collect();
    (formulas::product(&dims) == Ok(elements)).then_some(dims)
}

/// Only slices that add no axes and have no ellipsis. With an offset, the stock kernel takes each end
/// for a size unchecked. So there is a rule only where that is also what the slice holds.
fn strided_slice(op: &Op, input: &[u64]) -> Option<Dims> {
    let &[whole_begin, whole_end, 0, 0, shrink, _] = &op.parameters[..] else { return None };
    let (begins, ends, strides) = (op.values(1)?, op.values(2)?, op.values(3)?);
    let (is_offset, mut dims) = (op.flag(5)?, Dims::new());
    (!is_offset || (whole_end == 0 && strides.len() == input.len())).then_some(())?;
    for (at, &size) in input.iter().enumerate() {
        let Some(&stride) = strides.get(at) else {
            dims.push(size);
            continue;
        };
        let is_set = |mask: i32| mask.checked_shr(at as u32).is_some_and(|bits| bits & 1 == 1);
        let size = i64::try_from(size).ok()?;
        // A backward slice stops before the first element.
        let (start, stop) = if stride > 0 { (0, size) } else { (size - 1, -1) };
        let place =
            |value: i64| if value < 0 { value + size } else { value }.clamp(start.min(stop), start.max(stop));
        let begin = if is_set(whole_begin) { start } else { place(*begins.get(at)?) };
        let given_end = ends.get(at)?.checked_add(if is_offset { begin } else { 0 })?;
        (!is_offset || (stride > 0 && (begin..=size).contains(&given_end))).then_some(())?;
        let end = if is_set(whole_end) { stop } else { place(given_end) };
        let length = ((end - begin) * stride.signum()).max(0) as u64;
        let step = Some(stride.unsigned_abs()).filter(|&step| step > 0)?;
        dims.extend((!is_set(shrink)).then(|| length.div_ceil(step)));
    }
    Some(dims)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared(input: &[u64], output: &[u64]) -> Declared {
        Declared::of(&Op::example("", &[input], output, &[]))
    }

    /// The shape that the output of one op gets, inside a partition.
    fn inner_output(mut op: Op, declared: &Declared) -> Option<Dims> {
        op.outputs[0].index = 1;
        let mut ops = [op];
        propagate(&Op::default(), &mut ops, &[declared]);
        ops[0].outputs[0].dims.take()
    }

    #[test]
    fn a_rule_that_the_model_contradicts_gives_no_shape() {
        let relu = |output| Op::example("RELU", &[&[4]], output, &[]);
        assert_eq!(inner_output(relu(&[4]), &declared(&[4], &[4])), Some(vec![4]));
        assert_eq!(inner_output(relu(&[8]), &declared(&[4], &[8])), None);
        assert_eq!(inner_output(relu(&[]), &declared(&[4], &[])), Some(vec![4]));
    }

    #[test]
    fn an_op_without_a_rule_keeps_only_a_declared_shape_that_must_still_hold() {
        let custom = |output| Op::example("CUSTOM", &[&[4]], output, &[]);
        assert_eq!(inner_output(custom(&[8]), &declared(&[4], &[8])), Some(vec![8]));
        assert_eq!(inner_output(custom(&[16]), &declared(&[4], &[8])), None);
        assert_eq!(inner_output(custom(&[]), &declared(&[4], &[])), None);
        let mut tile = Op::example("TILE", &[&[4], &[1]], &[8], &[]);
        tile.inputs[1].as_mut().unwrap().element = "s32";
        assert_eq!(inner_output(tile.clone(), &Declared::of(&tile)), None);
        tile.inputs[1].as_mut().unwrap().is_constant = true;
        assert_eq!(inner_output(tile.clone(), &Declared::of(&tile)), Some(vec![8]));
    }

    #[test]
    fn a_transposed_convolution_has_no_shape_once_its_input_does_not_fit() {
        let output = |height| {
            let inputs: [&[u64]; 3] = [&[4], &[3, 3, 3, 4], &[2, height, 8, 4]];
            let mut op = Op::example("TRANSPOSE_CONV", &inputs, &[], &[2, 2, 2]);
            op.inputs[0].as_mut().unwrap().values = Some(vec![2, 19, 17, 3]);
            transposed_convolution(&op)
        };
        assert_eq!([9, 12].map(output), [Some(vec![2, 19, 17, 3]), None]);
    }

    #[test]
    fn an_offset_that_leaves_the_input_gives_no_shape() {
        let output = |length, end_mask| {
            let parameters = [0, end_mask, 0, 0, 0, 1];
            let mut op = Op::example("STRIDED_SLICE", &[&[32], &[1], &[1], &[1]], &[], &parameters);
            for (position, value) in [(1, 12), (2, length), (3, 1)] {
                op.inputs[position].as_mut().unwrap().values = Some(vec![value]);
            }
            strided_slice(&op, &[32])
        };
        assert_eq!(
            [output(20, 0), output(21, 0), output(-1, 0), output(16, 1)],
            [Some(vec![20]), None, None, None]
        );
    }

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
        propagate(&partition, &mut ops, &[&declared(&[1, 4], &[1, 4]); 3]);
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
