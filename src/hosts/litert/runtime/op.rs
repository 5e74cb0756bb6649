//! A copy of one node, for the code that works out shapes and costs.
#![forbid(unsafe_code)]

use opmeter_cost::formulas;
use opmeter_model::{ArrayShape, Dim, Name, Shape};

#[derive(Clone, Debug, Default)]
pub struct Tensor {
    /// Its index in the subgraph.
    pub index: i32,
    pub name: Name,
    pub element: &'static str,
    pub bits: Option<u32>,
    pub dims: Option<Vec<u64>>,
    /// Whether it is in the model or is worked out once, before the first run.
    pub is_constant: bool,
    /// The contents of a short constant of integers, such as axes or paddings.
    pub values: Option<Vec<i64>>,
}

impl Tensor {
    pub fn elements(&self) -> Option<u64> {
        formulas::product(self.dims.as_ref()?).ok()
    }

    pub fn bytes(&self) -> Option<u64> {
        formulas::byte_size(self.elements()?, self.bits?).ok()
    }

    pub fn shape(&self) -> Shape {
        let dims = self.dims.as_ref().map(|dims| dims.iter().copied().map(Dim::Static).collect());
        Shape::Array(ArrayShape { element: self.element.into(), dims })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Op {
    /// The built-in op's name; empty for one that we do not know.
    pub builtin: &'static str,
    /// What reports call it: the built-in's, the custom op's or the delegate's name.
    pub op_type: Name,
    /// `None` is an optional input that was left out.
    pub inputs: Vec<Option<Tensor>>,
    pub outputs: Vec<Tensor>,
    /// The first [`parameter_words`] of the op's parameter struct.
    pub parameters: Vec<i32>,
}

/// How many 32-bit words of an op's parameter struct we use. TFLite only adds fields at the end.
pub fn parameter_words(builtin: &str) -> usize {
    match builtin {
        // Padding, two strides, depth multiplier, activation, two dilations.
        "DEPTHWISE_CONV_2D" => 7,
        // The same, without the multiplier.
        "CONV_2D" => 6,
        // Padding, two strides, the window's width and height.
        "AVERAGE_POOL_2D" | "MAX_POOL_2D" | "L2_POOL_2D" => 5,
        // The masks for begin, end, ellipsis, new axis and shrink; then whether the end is an offset.
        "STRIDED_SLICE" => 6,
        // Padding and two strides.
        "TRANSPOSE_CONV" => 3,
        // Eight dimensions, and how many of them count.
        "RESHAPE" | "SQUEEZE" => 9,
        // Activation, weights format, keep_num_dims.
        "FULLY_CONNECTED" => 3,
        // Two subgraphs.
        "WHILE" | "IF" | "STABLEHLO_WHILE" => 2,
        // A subgraph, an axis, a block size or a radius.
        "CALL_ONCE" | "CONCATENATION" | "DEPTH_TO_SPACE" | "SPACE_TO_DEPTH" => 1,
        "LOCAL_RESPONSE_NORMALIZATION" => 1,
        // A name, then a subgraph.
        "STABLEHLO_COMPOSITE" => size_of::<usize>() / 4 + 1,
        _ => 0,
    }
}

/// How many one-byte flags make up the start of an op's parameter struct, for those without words.
pub fn parameter_flags(builtin: &str) -> usize {
    match builtin {
        // Whether each operand is transposed.
        "BATCH_MATMUL" => 2,
        // Whether the reduced dimensions are kept.
        "MEAN" | "SUM" | "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_PROD" => 1,
        _ => 0,
    }
}

impl Op {
    pub fn input(&self, position: usize) -> Option<&Tensor> {
        self.inputs.get(position)?.as_ref()
    }

    pub fn dims(&self, position: usize) -> Option<&[u64]> {
        self.input(position)?.dims.as_deref()
    }

    pub fn values(&self, position: usize) -> Option<&[i64]> {
        self.input(position)?.values.as_deref()
    }

    /// A parameter that cannot be negative.
    pub fn parameter(&self, position: usize) -> Option<u64> {
        u64::try_from(*self.parameters.get(position)?).ok()
    }

    /// A parameter that is a C `bool`; the rest of its word belongs to other fields.
    pub fn flag(&self, position: usize) -> Option<bool> {
        Some(self.parameters.get(position)?.to_le_bytes()[0] != 0)
    }

    /// MediaPipe's transposed convolution, which XNNPACK implements.
    pub fn is_transposed_convolution_with_bias(&self) -> bool {
        self.op_type.as_bytes() == b"Convolution2DTransposeBias"
    }

    /// Whether it only expands stored weights, which happens once and not in each run.
    pub fn unpacks_weights(&self) -> bool {
        matches!(self.builtin, "DEQUANTIZE" | "DENSIFY") && self.input(0).is_some_and(|from| from.is_constant)
    }

    /// The subgraphs that it runs.
    pub fn calls(&self) -> Vec<i64> {
        let subgraphs = match self.builtin {
            "WHILE" | "IF" | "STABLEHLO_WHILE" | "CALL_ONCE" => &self.parameters[..],
            "STABLEHLO_COMPOSITE" => self.parameters.last().map(std::slice::from_ref).unwrap_or_default(),
            _ => &[],
        };
        subgraphs.iter().copied().map(i64::from).collect()
    }
}

#[cfg(test)]
impl Op {
    /// An op on `f32` tensors.
    pub fn example(builtin: &'static str, inputs: &[&[u64]], output: &[u64], parameters: &[i32]) -> Self {
        let tensor = |dims: &[u64]| Tensor { bits: Some(32), dims: Some(dims.into()), ..Tensor::default() };
        Self {
            builtin,
            op_type: builtin.into(),
            inputs: inputs.iter().map(|dims| Some(tensor(dims))).collect(),
            outputs: vec![tensor(output)],
            parameters: parameters.into(),
        }
    }
}
