//! What one call of a built-in op should cost. A multiply-add is two flops at any precision. Padding
//! counts; a bias, a fused activation and requantization do not.
#![forbid(unsafe_code)]

use crate::hosts::litert::runtime::op::{Op, Tensor};
use opmeter_cost::formulas::{self, Axis, Padding};
use opmeter_model::{Cost, Name};

/// Every figure is `None` for an op that has no formula or whose shapes are not known.
pub fn of(op: &Op) -> Cost {
    let is_precomputed = !op.outputs.is_empty() && op.outputs.iter().all(|output| output.is_constant);
    let ((flops, transcendentals), bytes) = if is_precomputed || op.unpacks_weights() {
        ((0, 0), Some(0))
    } else if let Some(work) = arithmetic(op) {
        (work, bytes(op))
    } else {
        return Cost::default();
    };
    let lower_bound = left_out(op).filter(|_| flops > 0 || transcendentals > 0).map(Name::from);
    Cost { flops: Some(flops), transcendentals: Some(transcendentals), bytes, lower_bound, ..Cost::default() }
}

/// The work of an option that the op's formula does not cover.
fn left_out(op: &Op) -> Option<&'static str> {
    const LAYER_NORM_WEIGHTS: usize = 21;
    let is_complex = |tensor: &Tensor| matches!(tensor.element, "c64" | "c128");
    match op.builtin {
        "LSTM" | "UNIDIRECTIONAL_SEQUENCE_LSTM" => {
            op.input(LAYER_NORM_WEIGHTS).map(|_| "layer normalization is not counted")
        }
        "COMPLEX_ABS" | "CAST" => None,
        _ => op.inputs.iter().flatten().any(is_complex).then_some("complex numbers are counted as real"),
    }
}

/// The cost of a partition: a lower bound if only some of its ops have one.
pub fn sum(parts: &[Cost]) -> Cost {
    let total = |figure: fn(&Cost) -> Option<u64>| {
        let mut known = parts.iter().filter_map(figure).peekable();
        known.peek()?;
        known.try_fold(0, u64::checked_add)
    };
    let unknown = parts.iter().filter(|part| part.flops.is_none() || part.bytes.is_none()).count();
    let is_partial = unknown > 0 && parts.iter().any(|part| part.flops.is_some());
    Cost {
        flops: total(|cost| cost.flops),
        transcendentals: total(|cost| cost.transcendentals),
        bytes: total(|cost| cost.bytes),
        lower_bound: is_partial
            .then(|| format!("the cost of {unknown} of its {} ops is unknown", parts.len()).into())
            .or_else(|| parts.iter().find_map(|part| part.lower_bound.clone())),
        ..Cost::default()
    }
}

/// Flops and transcendentals for each output element, for ops that work element by element.
pub fn per_element(builtin: &str) -> Option<(u64, u64)> {
    Some(match builtin {
        "ADD" | "SUB" | "MUL" | "DIV" | "MAXIMUM" | "MINIMUM" | "FLOOR_DIV" | "FLOOR_MOD" | "NEG" | "ABS"
        | "SQUARE" | "SIGN" | "FLOOR" | "CEIL" | "ROUND" | "RELU" | "RELU6" | "RELU_N1_TO_1"
        | "RELU_0_TO_1" | "LESS" | "LESS_EQUAL" | "GREATER" | "GREATER_EQUAL" | "EQUAL" | "NOT_EQUAL"
        | "LOGICAL_AND" | "LOGICAL_OR" | "LOGICAL_NOT" | "BITWISE_XOR" | "RIGHT_SHIFT" | "SELECT"
        | "SELECT_V2" | "CAST" => (1, 0),
        "SQUARED_DIFFERENCE" | "PRELU" | "LEAKY_RELU" | "QUANTIZE" | "DEQUANTIZE" => (2, 0),
        "HARD_SWISH" => (4, 0),
        "EXP" | "LOG" | "SIN" | "COS" | "TANH" | "LOGISTIC" | "SQRT" | "RSQRT" | "POW" | "ATAN2" => (0, 1),
        "ELU" => (2, 1),
        "COMPLEX_ABS" => (3, 1),
        "GELU" => (4, 1),
        _ => return None,
    })
}

/// Flops and transcendentals.
fn arithmetic(op: &Op) -> Option<(u64, u64)> {
    if op.builtin == "ASSIGN_VARIABLE" {
        return Some((0, 0));
    }
    let output = op.outputs.first()?;
    let outputs = output.elements()?;
    let inputs = || op.input(0)?.elements();
    let each = |count: u64| formulas::elementwise(outputs, count).ok();
    let pool = || formulas::window(outputs, op.parameter(3)?.checked_mul(op.parameter(4)?)?).ok();
    // How many vectors along the last dimension the output has.
    let rows = || Some(outputs.checked_div(*output.dims.as_ref()?.last()?).unwrap_or(0));
    if let Some((flops, transcendentals)) = per_element(op.builtin) {
        return Some((each(flops)?, each(transcendentals)?));
    }
    let flops = match op.builtin {
        "CONV_2D" | "DEPTHWISE_CONV_2D" | "CONV_3D" => convolution(op, output.dims.as_ref()?)?,
        "TRANSPOSE_CONV" | "CONV_3D_TRANSPOSE" => transposed_convolution(op.dims(2)?, op.input(1)?)?,
        _ if op.is_transposed_convolution_with_bias() => transposed_convolution(op.dims(0)?, op.input(1)?)?,
        "FULLY_CONNECTED" => formulas::matmul(outputs, *op.dims(1)?.last()?).ok()?,
        "BATCH_MATMUL" => {
            let contracted = op.dims(0)?.iter().nth_back(usize::from(op.flag(0)?))?;
            formulas::matmul(outputs, *contracted).ok()?
        }
        "LSTM" if op.inputs.len() == 5 => return basic_lstm(op),
        "LSTM" | "UNIDIRECTIONAL_SEQUENCE_LSTM" => return lstm(op, 1),
        "BIDIRECTIONAL_SEQUENCE_LSTM" if op.input(40).is_none() => {
            let (forward, backward) = (lstm(op, 1)?, lstm(op, 18)?);
            return Some((forward.0.checked_add(backward.0)?, forward.1.checked_add(backward.1)?));
        }
        "RNN" | "UNIDIRECTIONAL_SEQUENCE_RNN" => {
            formulas::matmul(outputs, op.dims(1)?.last()? + op.dims(2)?.last()?).ok()?
        }
        "SVDF" => products_with_weights(op, &[1, 2], *op.dims(0)?.first()?)?,
        "MAX_POOL_2D" => pool()?,
        "AVERAGE_POOL_2D" => pool()?.checked_add(outputs)?,
        "L2_POOL_2D" => return Some((pool()?.checked_add(outputs)?.checked_mul(2)?, outputs)),
        // A maximum and a sum over each row, and a subtraction and a scaling of each element.
        "SOFTMAX" => return Some((each(4)? - 2 * rows()?, outputs)),
        "LOG_SOFTMAX" => return Some((each(4)? - 2 * rows()?, outputs + rows()?)),
        "L2_NORMALIZATION" => return Some((each(3)? - rows()?, rows()?)),
        "LOCAL_RESPONSE_NORMALIZATION" => return Some((each(4 * op.parameter(0)? + 4)?, outputs)),
        "SUM" | "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_PROD" | "REDUCE_ANY" | "REDUCE_ALL" | "ARG_MAX"
        | "ARG_MIN" => formulas::reduce(inputs()?, outputs),
        "MEAN" => formulas::reduce(inputs()?, outputs) + outputs,
        "CUMSUM" => outputs,
        "ADD_N" => each(op.inputs.len().saturating_sub(1) as u64)?,
        // Three interpolations, each a subtraction and a multiply-add.
        "RESIZE_BILINEAR" => each(9)?,
        "RFFT2D" => real_fft(op)?,
        builtin if traffic(builtin).is_some() => 0,
        _ => return None,
    };
    Some((flops, 0))
}

fn convolution(op: &Op, output: &[u64]) -> Option<u64> {
    let (input_features, kernel) = match (op.builtin, op.dims(1)?) {
        ("CONV_2D", [_, kernel @ .., features]) => (*features, kernel),
        ("DEPTHWISE_CONV_2D", [_, kernel @ .., _]) => (1, kernel),
        ("CONV_3D", [kernel @ .., features, _]) => (*features, kernel),
        _ => return None,
    };
    let ([batch, extents @ .., output_features], [_, input @ .., _]) = (output, op.dims(0)?) else {
        return None;
    };
    let axis = |at: usize| Some(Axis::plain(*input.get(at)?, kernel[at], *extents.get(at)?));
    let axes: Vec<Axis> = (0..kernel.len()).map(axis).collect::<Option<_>>()?;
    formulas::convolution(*batch, input_features, *output_features, &axes, Padding::Counted).ok()
}

/// Each input position meets each weight once.
fn transposed_convolution(input: &[u64], weights: &Tensor) -> Option<u64> {
    let positions = formulas::product(input.split_last()?.1).ok()?;
    formulas::matmul(positions, weights.elements()?).ok()
}

/// The flops of multiplying `vectors` vectors by each of these inputs that is there.
fn products_with_weights(op: &Op, positions: &[usize], vectors: u64) -> Option<u64> {
    let mut weights = positions.iter().filter_map(|&position| op.input(position));
    let weights = weights.try_fold(0, |sum: u64, tensor| sum.checked_add(tensor.elements()?))?;
    formulas::matmul(vectors, weights).ok()
}

/// `first` is the position of the first weight: four for the input, four recurrent ones, three
/// peepholes, four biases, then the projection.
fn lstm(op: &Op, first: usize) -> Option<(u64, u64)> {
    let steps = formulas::product(op.dims(0)?.split_last()?.1).ok()?;
    let weights = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15].map(|offset| first + offset);
    let cells = steps.checked_mul(*op.dims(first + 1)?.first()?)?;
    let gates = if op.input(first).is_some() { 4 } else { 3 };
    with_cell_updates(products_with_weights(op, &weights, steps)?, cells, gates)
}

/// The form with one matrix for all four gates.
fn basic_lstm(op: &Op) -> Option<(u64, u64)> {
    let cells = op.input(4)?.elements()?;
    with_cell_updates(products_with_weights(op, &[2], cells.checked_div(*op.dims(4)?.last()?)?)?, cells, 4)
}

/// A cell takes three products and a sum, and an activation for each gate and for its state.
fn with_cell_updates(flops: u64, cells: u64, gates: u64) -> Option<(u64, u64)> {
    Some((flops.checked_add(cells.checked_mul(4)?)?, cells.checked_mul(gates + 1)?))
}

/// The customary 2.5 N log2 N for each transform of N real points.
fn real_fft(op: &Op) -> Option<u64> {
    let [batch @ .., height, width] = op.outputs.first()?.dims.as_deref()? else { return None };
    let points = height.checked_mul((2 * width.checked_sub(1)?).max(1))?;
    let transforms = formulas::product(batch).ok()?;
    Some(formulas::product(&[5, transforms, points, points.checked_ilog2()?.into()]).ok()? / 2)
}

/// How much of its operands an op that only moves data touches.
enum Traffic {
    Everything,
    /// Of the input at this position, only as much as it outputs.
    PartOf(usize),
    OutputsOnly,
    /// It reads and writes this input's size.
    Copy(usize),
}

fn traffic(builtin: &str) -> Option<Traffic> {
    Some(match builtin {
        "RESHAPE"
        | "SQUEEZE"
        | "EXPAND_DIMS"
        | "BITCAST"
        | "TRANSPOSE"
        | "CONCATENATION"
        | "PACK"
        | "UNPACK"
        | "SPLIT"
        | "SPLIT_V"
        | "PAD"
        | "PADV2"
        | "MIRROR_PAD"
        | "TILE"
        | "BROADCAST_TO"
        | "REVERSE_V2"
        | "REVERSE_SEQUENCE"
        | "DEPTH_TO_SPACE"
        | "SPACE_TO_DEPTH"
        | "BATCH_TO_SPACE_ND"
        | "SPACE_TO_BATCH_ND"
        | "RESIZE_NEAREST_NEIGHBOR"
        | "FILL"
        | "ONE_HOT"
        | "RANGE"
        | "REAL"
        | "IMAG"
        | "DILATE"
        | "BROADCAST_ARGS" => Traffic::Everything,
        "SLICE" | "STRIDED_SLICE" | "GATHER" | "GATHER_ND" | "READ_VARIABLE" => Traffic::PartOf(0),
        "EMBEDDING_LOOKUP" => Traffic::PartOf(1),
        "SHAPE" | "RANK" | "ZEROS_LIKE" => Traffic::OutputsOnly,
        "DYNAMIC_UPDATE_SLICE" | "ASSIGN_VARIABLE" => Traffic::Copy(1),
        _ => return None,
    })
}

/// Each operand is read once and each result is written once.
fn bytes(op: &Op) -> Option<u64> {
    let written = || op.outputs.iter().try_fold(0, |sum: u64, output| sum.checked_add(output.bytes()?));
    let partly_read = match traffic(op.builtin) {
        Some(Traffic::OutputsOnly) => return written(),
        Some(Traffic::Copy(position)) => return op.input(position)?.bytes()?.checked_mul(2),
        Some(Traffic::PartOf(position)) => Some(position),
        Some(Traffic::Everything) | None => None,
    };
    op.inputs.iter().enumerate().try_fold(written()?, |sum, (position, input)| {
        let Some(input) = input else { return Some(sum) };
        if partly_read != Some(position) {
            return sum.checked_add(input.bytes()?);
        }
        let output = op.outputs.first()?;
        sum.checked_add(formulas::byte_size(output.elements()?, input.bits.or(output.bits)?).ok()?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flops(builtin: &'static str, inputs: &[&[u64]], output: &[u64], parameters: &[i32]) -> Option<u64> {
        of(&Op::example(builtin, inputs, output, parameters)).flops
    }

    #[test]
    fn matrix_ops_count_two_flops_for_each_multiply_add() {
        let grouped = flops("CONV_2D", &[&[2, 8, 8, 6], &[4, 3, 3, 3], &[4]], &[2, 4, 4, 4], &[]);
        assert_eq!(grouped, Some(2 * 128 * 27));
        let volume = flops("CONV_3D", &[&[1, 4, 4, 4, 2], &[3, 3, 3, 2, 5]], &[1, 2, 2, 2, 5], &[]);
        assert_eq!(volume, Some(2 * 40 * 54));
        assert_eq!(flops("BATCH_MATMUL", &[&[2, 7, 3], &[7, 5]], &[2, 3, 5], &[1, 0]), Some(2 * 30 * 7));
        assert_eq!(flops("RNN", &[&[2, 7], &[5, 7], &[5, 5]], &[2, 5], &[]), Some(2 * 10 * 12));
        assert_eq!(flops("SVDF", &[&[2, 7], &[6, 7], &[6, 4]], &[2, 3], &[]), Some(2 * 2 * (42 + 24)));
        assert_eq!(flops("RFFT2D", &[&[3, 1, 8], &[2]], &[3, 1, 5], &[]), Some(3 * 60));
    }

    #[test]
    fn what_cannot_be_worked_out_is_unknown() {
        assert_eq!(flops("TOPK_V2", &[&[8]], &[2], &[]), None);
        assert_eq!(flops("CONV_2D", &[&[8], &[]], &[2], &[]), None);
        assert_eq!(flops("HARD_SWISH", &[&[1 << 31, 1 << 31]], &[1 << 31, 1 << 31], &[]), None);
        assert_eq!(flops("SOFTMAX", &[&[3, 0]], &[3, 0], &[]), Some(0));
    }

    #[test]
    fn work_that_a_formula_leaves_out_makes_a_lower_bound() {
        let mut product = Op::example("MUL", &[&[4], &[4]], &[4], &[]);
        assert_eq!(of(&product).lower_bound, None);
        product.inputs[0].as_mut().unwrap().element = "c64";
        assert_eq!(sum(&[of(&product)]).lower_bound, Some("complex numbers are counted as real".into()));
        let lstm = |inputs| left_out(&Op::example("LSTM", &vec![&[8][..]; inputs], &[8], &[]));
        assert_eq!([20, 24].map(lstm), [None, Some("layer normalization is not counted")]);
    }

    #[test]
    fn a_lookup_reads_only_the_rows_that_it_returns() {
        let cost = of(&Op::example("EMBEDDING_LOOKUP", &[&[2], &[1000, 8]], &[2, 8], &[]));
        assert_eq!((cost.flops, cost.bytes), (Some(0), Some(8 + 64 + 64)));
    }

    #[test]
    fn a_partition_with_an_unknown_op_has_a_lower_bound() {
        let add = of(&Op::example("ADD", &[&[4], &[4]], &[4], &[]));
        let whole = sum(&[add.clone(), add.clone()]);
        assert_eq!((whole.flops, whole.bytes, whole.lower_bound), (Some(8), Some(96), None));
        let partial = sum(&[add, Cost::default()]);
        assert_eq!(partial.lower_bound, Some("the cost of 1 of its 2 ops is unknown".into()));
        assert_eq!(sum(&[Cost::default()]), Cost::default());
    }
}
