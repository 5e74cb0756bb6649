//! ONNX Runtime's nodes, from the shapes that its profiler gives.
//!
//! It gives no attributes, and leaves out the weights that a kernel has packed. So a product's depth comes
//! from its input and its width from its result.

use opmeter_model::{Cost, Dim, Name, Shape};

use crate::formulas::{self, byte_size, element_bits, product};

/// In XLA's spelling, as everywhere in a profile. `None` for a type that keeps ONNX's.
pub fn element_type(onnx: &[u8]) -> Option<Name> {
    Some(match onnx {
        b"float" => "f32".into(),
        b"double" => "f64".into(),
        b"float16" => "f16".into(),
        b"bfloat16" => "bf16".into(),
        b"bool" => "pred".into(),
        [b'i', b'n', b't', bits @ ..] => [b"s", bits].concat().into(),
        [b'u', b'i', b'n', b't', bits @ ..] => [b"u", bits].concat().into(),
        _ => return None,
    })
}

struct Tensor {
    dims: Vec<u64>,
    elements: u64,
    bits: Option<u32>,
}

impl Tensor {
    fn of(shape: &Shape) -> Option<Self> {
        let Shape::Array(array) = shape else { return None };
        let size = |dim: &Dim| if let Dim::Static(size) = *dim { Some(size) } else { None };
        let dims: Vec<u64> = array.dims.as_ref()?.iter().map(size).collect::<Option<_>>()?;
        Some(Self { elements: product(&dims).ok()?, dims, bits: element_bits(array.element.as_bytes()) })
    }

    fn bytes_of(&self, elements: u64) -> Option<u64> {
        byte_size(elements, self.bits?).ok()
    }
}

fn bytes(tensors: &[Tensor]) -> Option<u64> {
    tensors.iter().try_fold(0u64, |sum, tensor| sum.checked_add(tensor.bytes_of(tensor.elements)?))
}

/// The cost of one call. What these shapes do not settle is left unknown.
pub fn cost(op_type: &str, operands: &[Shape], results: &[Shape]) -> Cost {
    let tensors = |shapes: &[Shape]| shapes.iter().map(Tensor::of).collect::<Option<Vec<_>>>();
    let known = tensors(operands).zip(tensors(results));
    let (flops, bytes) = known.and_then(|(operands, results)| work(op_type, &operands, &results)).unzip();
    Cost { flops, bytes: bytes.flatten(), ..Cost::default() }
}

/// FLOPs, and bytes if they are known too.
fn work(op_type: &str, operands: &[Tensor], results: &[Tensor]) -> Option<(u64, Option<u64>)> {
    let (input, result) = (operands.first()?, results.first()?);
    let moved = bytes(operands).zip(bytes(results)).and_then(|(read, written)| read.checked_add(written));
    let each_result = |steps| Some((formulas::elementwise(result.elements, steps).ok()?, moved));
    let matmul = |depth| formulas::matmul(result.elements, depth).ok();
    // A weight that is not listed is still read.
    let with_weights = |is_listed: bool, depth: u64| {
        let weights = if is_listed { 0 } else { input.bytes_of(depth.checked_mul(*result.dims.last()?)?)? };
        moved?.checked_add(weights)
    };
    match op_type {
        "MatMul" => {
            let depth = *input.dims.last()?;
            Some((matmul(depth)?, with_weights(operands.len() > 1, depth)))
        }
        "FusedMatMul" | "TransposeMatMul" => {
            let depth = transposable_depth(input, result)?;
            Some((matmul(depth)?, with_weights(operands.len() > 1, depth)))
        }
        "Gemm" | "FusedGemm" => {
            let depth = transposable_depth(input, result)?;
            let weights = depth.checked_mul(*result.dims.last()?)?;
            let is_listed = operands.get(1).is_some_and(|it| it.dims.len() == 2 && it.elements == weights);
            Some((matmul(depth)?, with_weights(is_listed, depth)))
        }
        // How many bits their packed weights have is not said.
        "MatMulInteger"
        | "MatMulIntegerToFloat"
        | "DynamicQuantizeMatMul"
        | "QLinearMatMul"
        | "MatMulNBits" => Some((matmul(*input.dims.last()?)?, None)),
        "QGemm" => Some((matmul(transposable_depth(input, result)?)?, None)),
        "Conv" | "FusedConv" | "ConvInteger" => Some((matmul(taps(input, operands.get(1)?)?)?, moved)),
        "ConvTranspose" => {
            Some((formulas::matmul(input.elements, taps(input, operands.get(1)?)?).ok()?, moved))
        }
        "Attention" | "MultiHeadAttention" => {
            attention(op_type, operands, results).map(|flops| (flops, None))
        }
        // These share their input's memory, or only look at its shape.
        "Reshape" | "Squeeze" | "Unsqueeze" | "Flatten" | "Identity" | "Shape" | "Size" => Some((0, Some(0))),
        "Gather" | "GatherElements" | "GatherND" | "Slice" => {
            let touched = || bytes(results)?.checked_mul(2)?.checked_add(bytes(&operands[1..])?);
            Some((0, touched()))
        }
        "Transpose" | "Concat" | "Split" | "Pad" | "Expand" | "Tile" | "ConstantOfShape" | "Range"
        | "Trilu" | "ReorderInput" | "ReorderOutput" | "DepthToSpace" | "SpaceToDepth" => each_result(0),
        "Add" | "Sub" | "Mul" | "Div" | "Neg" | "Abs" | "Pow" | "Sqrt" | "Exp" | "Log" | "Erf" | "Tanh"
        | "Sin" | "Cos" | "Sigmoid" | "Relu" | "LeakyRelu" | "PRelu" | "Clip" | "HardSigmoid" | "Gelu"
        | "FastGelu" | "QuickGelu" | "Reciprocal" | "Floor" | "Ceil" | "Round" | "Cast" | "Where"
        | "Equal" | "Less" | "Greater" | "LessOrEqual" | "GreaterOrEqual" | "And" | "Or" | "Not" => {
            each_result(1)
        }
        "Sum" | "Min" | "Max" => each_result(operands.len() as u64 - 1),
        "BiasGelu" | "QuantizeLinear" | "DequantizeLinear" | "BatchNormalization" => each_result(2),
        "SimplifiedLayerNormalization" | "RMSNormalization" => each_result(3),
        "Softmax" | "LogSoftmax" | "LayerNormalization" | "InstanceNormalization" => each_result(5),
        "SkipLayerNormalization" => each_result(6),
        "ReduceSum" | "ReduceMean" | "ReduceMax" | "ReduceMin" | "ReduceProd" | "ArgMax" | "ArgMin"
        | "GlobalAveragePool" | "GlobalMaxPool" => Some((input.elements, moved)),
        _ => None,
    }
}

/// Of the input's last two dimensions, the one that is not the result's rows.
fn transposable_depth(input: &Tensor, result: &Tensor) -> Option<u64> {
    match (&input.dims[..], &result.dims[..]) {
        (&[.., rows, depth], &[.., wanted, _]) if rows == wanted => Some(depth),
        (&[.., depth, rows], &[.., wanted, _]) if rows == wanted => Some(depth),
        _ => None,
    }
}

/// `None` if the second operand is not the weight, which has then been packed.
fn taps(input: &Tensor, weight: &Tensor) -> Option<u64> {
    product(weight.dims.get(1..).filter(|_| weight.dims.len() == input.dims.len())?).ok()
}

/// Only the plain forms: with a cache, the shapes do not say which operand is which.
fn attention(op_type: &str, operands: &[Tensor], results: &[Tensor]) -> Option<u64> {
    let ([input, rest @ ..], [result]) = (operands, results) else { return None };
    let (&[batch, queries, width], &[.., value_width]) = (&input.dims[..], &result.dims[..]) else {
        return None;
    };
    let is_projection = |it: &&Tensor| it.dims.len() == 1 && Some(it.elements) == value_width.checked_mul(3);
    let (keys, key_width, projections) = match rest {
        [key, value, ..] if key.dims.len() == 3 && value.dims.len() == 3 && key.dims[2] == width => {
            (key.dims[1], width, 0)
        }
        // It projects its input itself, with a bias for each query, key and value.
        _ if op_type == "Attention" => (queries, value_width, rest.iter().find(is_projection)?.elements),
        _ => return None,
    };
    let scores = product(&[2, batch, queries, keys, key_width.checked_add(value_width)?]).ok()?;
    scores.checked_add(formulas::matmul(input.elements, projections).ok()?)
}

#[cfg(test)]
mod tests {
    use opmeter_model::ArrayShape;

    use super::*;

    fn work(op_type: &str, operands: &[&[u64]], result: &[u64]) -> (Option<u64>, Option<u64>) {
        let shape = |dims: &&[u64]| {
            let dims = Some(dims.iter().copied().map(Dim::Static).collect());
            Shape::Array(ArrayShape { element: "f32".into(), dims })
        };
        let cost = cost(op_type, &Vec::from_iter(operands.iter().map(shape)), &[shape(&result)]);
        (cost.flops, cost.bytes)
    }

    #[test]
    fn a_packed_weight_costs_what_a_listed_one_does() {
        let expected = (Some(2 * 3 * 5 * 7), Some(4 * (15 + 35 + 21)));
        assert_eq!(work("MatMul", &[&[1, 3, 5]], &[1, 3, 7]), expected);
        assert_eq!(work("MatMul", &[&[1, 3, 5], &[5, 7]], &[1, 3, 7]), expected);
        assert_eq!(work("FusedMatMul", &[&[5, 3], &[5, 7]], &[3, 7]), expected);
        assert_eq!(work("Gemm", &[&[5, 3], &[7]], &[3, 7]), (expected.0, Some(4 * (15 + 35 + 7 + 21))));
    }

    #[test]
    fn what_the_shapes_leave_open_is_unknown() {
        assert_eq!(work("Conv", &[&[1, 3, 8, 8], &[4, 3, 3, 3]], &[1, 4, 6, 6]).0, Some(2 * 144 * 27));
        assert_eq!(work("Conv", &[&[1, 3, 8, 8], &[4]], &[1, 4, 6, 6]), (None, None));
        assert_eq!(work("Einsum", &[&[3, 5], &[5, 7]], &[3, 7]), (None, None));
    }

    #[test]
    fn attention_counts_its_projections_only_if_it_makes_them() {
        let scores = 2 * 2 * 5 * 5 * 8;
        assert_eq!(
            work("Attention", &[&[1, 5, 8], &[24], &[1]], &[1, 5, 8]).0,
            Some(scores + 2 * 5 * 8 * 24)
        );
        assert_eq!(work("MultiHeadAttention", &[&[1, 5, 8][..]; 3], &[1, 5, 8]).0, Some(scores));
    }
}
