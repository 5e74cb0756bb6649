//! The layer of an op that TFLite's converter fused from several.
//!
//! TFLite has no names for nodes. The converter names a node's output after all that went into it, as in
//! `model/relu/Relu;model/conv_2/BiasAdd;model/conv_7/Conv2D;model/conv_2/Conv2D`. The first part is
//! often an activation or a normalization, and a constant that ops share brings in parts of other layers.

use std::cmp::Reverse;

use super::{Distinct, Name, OpInfo};

/// What TensorFlow, Keras and JAX call the op that does the work, by the type of TFLite's node.
fn kernels(op_type: &[u8]) -> &'static [&'static str] {
    match op_type {
        b"CONV_2D" | b"CONV_3D" => &["conv"],
        b"DEPTHWISE_CONV_2D" => &["depthwise", "conv"],
        b"TRANSPOSE_CONV" | b"CONV_3D_TRANSPOSE" => &["conv2d_transpose", "conv_transpose", "conv"],
        b"FULLY_CONNECTED" | b"BATCH_MATMUL" => {
            &["matmul", "batchmatmul", "tensordot", "einsum", "dot_general"]
        }
        _ => &[],
    }
}

/// A part's layer and the op in it.
fn split(part: &[u8]) -> Option<(&[u8], &[u8])> {
    let at = part.iter().rposition(|&byte| byte == b'/')?;
    Some((&part[..at], &part[at + 1..]))
}

/// The limit bounds the work on a name from a damaged file.
fn parts(name: &Name) -> impl Iterator<Item = &[u8]> {
    name.as_bytes().split(|&byte| byte == b';').take(64)
}

/// The layers in which a node's name has an op that could have become the node.
fn candidates<'n>(name: &'n Name, op_type: &Name) -> Distinct<&'n [u8]> {
    let with = |kernel: &&str| {
        let is_kernel =
            |op: &[u8]| op.get(..kernel.len()).is_some_and(|op| op.eq_ignore_ascii_case(kernel.as_bytes()));
        let layers: Distinct<_> =
            parts(name).filter_map(split).filter(|part| is_kernel(part.1)).map(|part| part.0).collect();
        (!layers.is_empty()).then_some(layers)
    };
    kernels(op_type.as_bytes()).iter().find_map(with).unwrap_or_default()
}

/// Takes the ops of one graph. Each fused one that is in the layer of its name's first part moves to the
/// layer that does its work. Earlier releases left it there, so their captures need this too.
pub fn correct_fused_layers(ops: &mut [&mut OpInfo]) {
    let is_fused = |name: &&Name| name.as_bytes().contains(&b';');
    let fused = |info: &OpInfo| {
        info.name.as_ref().filter(is_fused).filter(|&name| info.output_names.first() == Some(name)).cloned()
    };
    // An operator inside a delegate has no type of its own, and the name of its node.
    let nodes: Vec<(Name, Name)> =
        ops.iter().filter_map(|info| fused(info).zip(info.op_type.clone())).collect();
    let (mut layers, mut claims) = (Distinct::default(), Vec::new());
    for layer in nodes.iter().flat_map(|(name, op_type)| candidates(name, op_type)) {
        let at = layers.insert_full(layer).0;
        claims.resize(layers.len(), 0_usize);
        claims[at] += 1;
    }
    let (mut names, mut own_layers) = (Distinct::default(), Vec::new());
    for (name, op_type) in nodes.iter().filter(|(name, _)| names.insert(name.as_bytes())) {
        // A shared constant's layer is in the names of many nodes. A node's own also gave it its weights.
        let likelihood = |layer: &&[u8]| {
            let is_inside =
                |part: &&[u8]| part.strip_prefix(*layer).is_some_and(|rest| rest.starts_with(b"/"));
            (Reverse(layers.get_index_of(layer).map(|at| claims[at])), parts(name).filter(is_inside).count())
        };
        own_layers.push(candidates(name, op_type).into_iter().max_by_key(likelihood));
    }
    for info in ops {
        let Some(name) = fused(info) else { continue };
        let first = parts(&name).next().and_then(split).map(|part| part.0);
        if let Some(own) = names.get_index_of(name.as_bytes()).and_then(|at| own_layers[at])
            && info.layer.as_ref().map(Name::as_bytes) == first
        {
            info.layer = Some(own.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fused_op_is_in_the_layer_that_does_its_work() {
        let cases = [
            ("CONV_2D", "m/act_2/Relu;m/bn_2/Norm;m/c_1/BiasAdd;m/c_1/Conv2D1;m/c_13/Conv2D", "m/c_1"),
            ("CONV_2D", "m/relu/Relu;m/c_bn/batchnorm/add_1;m/c/convolution;m/c_bn/batchnorm/mul", "m/c"),
            // These three share the bias of the last.
            ("DEPTHWISE_CONV_2D", "m/act/Relu;m/d_2/depthwise;m/d_4/depthwise", "m/d_2"),
            ("DEPTHWISE_CONV_2D", "m/act_1/Relu;m/d_4/depthwise;m/d_3/depthwise;m/b5/Conv2D", "m/d_3"),
            ("DEPTHWISE_CONV_2D", "m/act_3/Relu;m/d_4/depthwise", "m/d_4"),
            ("FULLY_CONNECTED", "m/norm/add_1;m/attention/key/MatMul;m/attention/key/Add", "m/attention/key"),
            ("ADD", "m/add/add;m/c/Conv2D", "m/add"),
            ("CONV_2D", "m/act_9/Relu;m/c/BiasAdd", "m/act_9"),
        ];
        let mut ops = cases.map(|(op_type, name, _)| OpInfo {
            op_type: Some(op_type.into()),
            name: Some(name.into()),
            output_names: vec![name.into()],
            layer: split(name.split(';').next().unwrap().as_bytes()).map(|part| part.0.into()),
            ..OpInfo::default()
        });
        let mut operator = OpInfo { op_type: None, ..ops[0].clone() };
        let mut given = OpInfo { op_type: None, layer: Some("stem".into()), ..ops[0].clone() };
        correct_fused_layers(&mut Vec::from_iter(ops.iter_mut().chain([&mut operator, &mut given])));
        assert_eq!(ops.map(|op| op.layer), cases.map(|case| Some(case.2.into())));
        assert_eq!((operator.layer, given.layer), (Some("m/c_1".into()), Some("stem".into())));
    }
}
