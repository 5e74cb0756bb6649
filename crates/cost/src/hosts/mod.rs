//! What the ops of other runtimes cost, and which layer they belong to, from what those runtimes say of them.
//!
//! Nothing here touches a runtime, so a live adapter and a reader of traces can give the same rows.

pub mod aten;
pub mod onednn;
pub mod onnx;

/// How many sets of input shapes a model has variants for. All later ones share [`OTHER_SHAPES`].
pub const MOST_VARIANTS: usize = 16;
pub const OTHER_SHAPES: &str = "(other shapes)";

/// An index of nine digits for an op that has none, which is the same in every process. Two may collide.
pub fn drawn_index(identity: &[&[u8]]) -> i64 {
    100_000_000 + i64::from(crc32fast::hash(&identity.join(&0)) % 899_000_000)
}

/// The layer in a node's name, spelled as PyTorch spells its modules, so that an exported model lines up
/// with its source: `/encoder/layer.0/dense/MatMul` gives `encoder.layer.0.dense`.
pub fn layer_in(name: &str) -> Option<String> {
    // OpenVINO's converter keeps PyTorch's own spelling, and puts the op after it.
    if let Some(rest) = name.strip_prefix("__module.") {
        return rest.split('/').next().map(str::to_owned);
    }
    // An optimizer appends its own name to that of the node which it replaces.
    let is_optimizers = |part: &str| part.ends_with("Fusion") || part.ends_with("Transformer");
    let mut parts: Vec<&str> = name.split('/').filter(|part| !part.is_empty()).collect();
    while parts.pop().is_some_and(is_optimizers) {}
    // The exporter repeats a container's name in its members', as in `/layer1/layer1.0/conv1`.
    parts.dedup_by(|inner, outer| {
        let repeats = inner.strip_prefix(*outer).is_some_and(|rest| rest.starts_with('.'));
        if repeats {
            *outer = *inner;
        }
        repeats
    });
    (!parts.is_empty()).then(|| parts.join("."))
}

#[cfg(test)]
mod tests {
    use super::layer_in;

    #[test]
    fn layers_are_spelled_as_modules_are() {
        for (name, layer) in [
            ("/encoder/layer.0/attention/self/key/MatMul", Some("encoder.layer.0.attention.self.key")),
            ("/embeddings/LayerNorm/Mul/LayerNormFusion/", Some("embeddings.LayerNorm")),
            ("/a/MatMul/MatmulTransposeFusion//MatMulScaleFusion/", Some("a")),
            ("/layer1/layer1.0/conv1/Conv", Some("layer1.0.conv1")),
            ("__module.pooler.dense/aten::linear/Add", Some("pooler.dense")),
            ("/Unsqueeze", None),
            ("BiasGelu", None),
            ("", None),
        ] {
            assert_eq!(layer_in(name).as_deref(), layer, "{name}");
        }
    }
}
