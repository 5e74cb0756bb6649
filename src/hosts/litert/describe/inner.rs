//! Which model node an XNNPACK operator stands for.
//!
//! XNNPACK numbers its operators itself, and it fuses, drops and inserts them. It does keep the order
//! of the heavy ones. So within a family of those, the n-th operator is the n-th node, provided that
//! there are as many of each and that every pair is of matching types.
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
    ties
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
}
