//! Which model node an XNNPACK operator stands for.
//!
//! XNNPACK numbers its operators itself, and it fuses, drops and inserts them. It does keep the order
//! of the heavy ones. So within a family of those, the n-th operator is the n-th node, provided that
//! there are as many of each and that every pair is of matching types.
//!
//! Between two tied heavy ones, the light ones are tied if they too match in number, order and type. Any
//! pattern that XNNPACK rewrote there spoils the match, and then none of that stretch is tied.
#![forbid(unsafe_code)]

use crate::hosts::litert::runtime::op::Op;
use opmeter_model::Name;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Matrix,
    Softmax,
    MaxPool,
    AveragePool,
    Resize,
}

/// The family of a node, and the operators that XNNPACK may run it as.
fn of_node(op: &Op) -> Option<(Family, &'static [&'static str])> {
    Some(match op.builtin {
        "CONV_2D" if matches!(op.dims(1), Some([_, 1, 1, _])) => {
            (Family::Matrix, &["Convolution", "Fully Connected"])
        }
        "CONV_2D" | "DEPTHWISE_CONV_2D" => (Family::Matrix, &["Convolution"]),
        "FULLY_CONNECTED" => (Family::Matrix, &["Fully Connected", "Dynamic Fully Connected"]),
        "BATCH_MATMUL" => (Family::Matrix, &["Batch Matrix Multiply", "Fully Connected"]),
        "TRANSPOSE_CONV" => (Family::Matrix, &["Deconvolution"]),
        _ if op.is_transposed_convolution_with_bias() => (Family::Matrix, &["Deconvolution"]),
        "SOFTMAX" => (Family::Softmax, &["Softmax"]),
        "MAX_POOL_2D" => (Family::MaxPool, &["Max Pooling"]),
        "AVERAGE_POOL_2D" => (Family::AveragePool, &["Average Pooling"]),
        "RESIZE_BILINEAR" => (Family::Resize, &["Resize Bilinear"]),
        _ => return None,
    })
}

/// `Convolution (NHWC, F32) IGEMM` is a `Convolution`.
fn stem(operator: &Name) -> &str {
    let before_details = operator.as_bytes().split(|&byte| byte == b'(').next().unwrap_or_default();
    str::from_utf8(before_details).unwrap_or_default().trim_end()
}

fn of_operator(stem: &str) -> Option<Family> {
    Some(match stem {
        "Convolution" | "Deconvolution" | "Batch Matrix Multiply" => Family::Matrix,
        "Fully Connected" | "Dynamic Fully Connected" => Family::Matrix,
        "Softmax" => Family::Softmax,
        "Max Pooling" => Family::MaxPool,
        "Average Pooling" => Family::AveragePool,
        "Resize Bilinear" => Family::Resize,
        _ => return None,
    })
}

/// For each operator of a partition, the position in `ops` of its node, where that is certain.
pub fn tie(operators: &[Name], ops: &[Op]) -> Vec<Option<usize>> {
    if let ([_], [_]) = (operators, ops) {
        return vec![Some(0)];
    }
    let mut ties = vec![None; operators.len()];
    for family in [Family::Matrix, Family::Softmax, Family::MaxPool, Family::AveragePool, Family::Resize] {
        let stems = operators.iter().map(stem).enumerate();
        let stems: Vec<_> = stems.filter(|(_, stem)| of_operator(stem) == Some(family)).collect();
        let nodes = ops.iter().enumerate().filter_map(|(at, op)| Some((at, of_node(op)?)));
        let nodes: Vec<_> = nodes.filter(|(_, (own, _))| *own == family).collect();
        let pairs = || stems.iter().zip(&nodes);
        if stems.len() == nodes.len() && pairs().all(|((_, stem), (_, (_, allowed)))| allowed.contains(stem))
        {
            pairs().for_each(|(&(operator, _), &(node, _))| ties[operator] = Some(node));
        }
    }
    let heavy = ties.iter().enumerate().filter_map(|(operator, node)| Some((operator, (*node)?)));
    let ends: Vec<(usize, usize)> = heavy.chain([(operators.len(), ops.len())]).collect();
    if ends.is_sorted_by(|earlier, later| earlier.1 < later.1) {
        let mut start = (0, 0);
        for end in ends {
            for (operator, node) in tie_light(&operators[start.0..end.0], &ops[start.1..end.1]) {
                ties[start.0 + operator] = Some(start.1 + node);
            }
            start = (end.0 + 1, end.1 + 1);
        }
    }
    ties
}

/// How freely XNNPACK adds and drops a light operator.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Fate {
    /// Reshapes, copies and conversions come and go in the same place, so not even a match says anything.
    Unknown,
    /// A fused activation can become a clamp, and a `RELU` can be fused.
    Clamp,
    /// Padding goes into a convolution, and a transpose into or out of a matrix product.
    Movement,
    Kept,
}

/// Light nodes, and the operators that each becomes.
const LIGHT: &[(&str, &str, Fate)] = &[
    ("ADD", "Add", Fate::Kept),
    ("SUB", "Subtract", Fate::Kept),
    ("MUL", "Multiply", Fate::Kept),
    ("DIV", "Divide", Fate::Kept),
    ("MAXIMUM", "Maximum", Fate::Kept),
    ("MINIMUM", "Minimum", Fate::Kept),
    ("POW", "Power", Fate::Kept),
    ("SQUARED_DIFFERENCE", "Squared Difference", Fate::Kept),
    ("PRELU", "PReLU", Fate::Kept),
    ("ABS", "Abs", Fate::Kept),
    ("NEG", "Negate", Fate::Kept),
    ("SQUARE", "Square", Fate::Kept),
    ("SQRT", "Square Root", Fate::Kept),
    ("RSQRT", "Reciprocal Square Root", Fate::Kept),
    ("EXP", "Exp", Fate::Kept),
    ("LOG", "Log", Fate::Kept),
    ("SIN", "Sine", Fate::Kept),
    ("COS", "Cosine", Fate::Kept),
    ("FLOOR", "Floor", Fate::Kept),
    ("CEIL", "Ceiling", Fate::Kept),
    ("LOGISTIC", "Sigmoid", Fate::Kept),
    ("TANH", "TanH|Tanh", Fate::Kept),
    ("GELU", "GELU|ApproxGELU", Fate::Kept),
    ("ELU", "ELU", Fate::Kept),
    ("HARD_SWISH", "HardSwish", Fate::Kept),
    ("LEAKY_RELU", "LeakyReLU|Leaky ReLU", Fate::Kept),
    ("MEAN", "Mean", Fate::Kept),
    ("SUM", "Sum", Fate::Kept),
    ("REDUCE_MAX", "Reduce Max", Fate::Kept),
    ("REDUCE_MIN", "Reduce Min", Fate::Kept),
    ("TRANSPOSE", "Transpose", Fate::Movement),
    ("DEPTH_TO_SPACE", "Depth To Space", Fate::Movement),
    ("SPACE_TO_DEPTH", "Space To Depth", Fate::Movement),
    ("PAD", "Constant Pad", Fate::Movement),
    ("SLICE|STRIDED_SLICE", "Slice|Static Slice", Fate::Movement),
    ("RELU|RELU6|RELU_N1_TO_1|RELU_0_TO_1", "Clamp", Fate::Clamp),
    ("QUANTIZE|DEQUANTIZE|DENSIFY", "Convert|Pack LH", Fate::Unknown),
    ("RESHAPE|SQUEEZE|EXPAND_DIMS", "Static Reshape|Static Expand Dims|Fuse Dims|Split Dims", Fate::Unknown),
    ("CONCATENATION|SPLIT", "Copy|Concatenate|Even Split", Fate::Unknown),
];

/// Pairs of an operator's position and its node's.
fn tie_light(operators: &[Name], ops: &[Op]) -> Vec<(usize, usize)> {
    let is_among = |names: &str, name: &str| names.split('|').any(|one| one == name);
    let of_operators =
        operators.iter().map(|name| LIGHT.iter().position(|kind| is_among(kind.1, stem(name))));
    let of_nodes = ops.iter().map(|op| LIGHT.iter().position(|kind| is_among(kind.0, op.builtin)));
    let kinds: [Vec<Option<usize>>; 2] = [of_operators.collect(), of_nodes.collect()];
    let matching = |least: Fate| {
        // What is of no known kind stays in, and matches nothing.
        let [operators, nodes] = kinds.each_ref().map(|kinds| {
            let counts = |&at: &usize| kinds[at].is_none_or(|kind| LIGHT[kind].2 >= least);
            (0..kinds.len()).filter(counts).collect::<Vec<_>>()
        });
        let is_even = operators.len() == nodes.len();
        let pairs: Vec<_> = operators.into_iter().zip(nodes).collect();
        let agree = |&(operator, node): &(usize, usize)| {
            kinds[0][operator].is_some() && kinds[0][operator] == kinds[1][node]
        };
        (is_even && pairs.iter().all(agree)).then_some(pairs)
    };
    [Fate::Clamp, Fate::Movement, Fate::Kept].into_iter().find_map(matching).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_family_that_matches_throughout_is_tied() {
        let node = |builtin| Op::example(builtin, &[&[], &[8, 3, 3, 8]], &[], &[]);
        let ops = ["PAD", "CONV_2D", "FULLY_CONNECTED", "SOFTMAX"].map(node);
        let tied = |names: &[&str]| tie(&names.iter().map(|&name| name.into()).collect::<Vec<_>>(), &ops);
        let (conv, dense, softmax) = ("Convolution (NHWC) IGEMM", "Fully Connected (NC)", "Softmax (NC)");
        assert_eq!(tied(&[conv, "Copy (NC)", dense, softmax]), [Some(1), None, Some(2), Some(3)]);
        assert_eq!(tied(&[dense, conv, softmax]), [None, None, Some(3)]);
        assert_eq!(tied(&[conv, dense, dense]), [None, None, None]);
    }

    #[test]
    fn light_operators_are_tied_where_their_stretch_matches() {
        let tied = |nodes: &str, operators: &str| {
            let builtin = |name: &str| &*name.to_owned().leak();
            let ops = Vec::from_iter(nodes.split(' ').map(|name| Op::example(builtin(name), &[], &[], &[])));
            let operators = Vec::from_iter(operators.split(',').map(|name| format!("{name} (ND)").into()));
            let spell = |node: Option<usize>| node.map_or("-".into(), |at| at.to_string());
            tie(&operators, &ops).into_iter().map(spell).collect::<String>()
        };
        assert_eq!(tied("SUB ADD RESHAPE SOFTMAX RELU", "Subtract,Clamp,Add,Softmax,Clamp"), "0-134");
        assert_eq!(tied("PAD MUL TRANSPOSE", "Multiply,Transpose"), "1-");
        // One of two products was dropped, and only the other side of the softmax is certain.
        assert_eq!(tied("MUL MUL ADD SOFTMAX MUL", "Multiply,Add,Softmax,Multiply"), "--34");
        // The square is that of `x * x`. The model's own went into the mean.
        assert_eq!(tied("MUL SQUARE MEAN", "Square,Mean Squared"), "--");
        assert_eq!(tied("ADD MUL", "Multiply,Add"), "--");
    }
}
