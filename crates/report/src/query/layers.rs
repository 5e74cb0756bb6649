//! Layers as paths.

/// The first `depth` parts of a layer. They end at a `/` or, in a layer that has none, at a `.`.
pub(super) fn ancestor(layer: &[u8], depth: usize) -> &[u8] {
    let separator = if layer.contains(&b'/') { b'/' } else { b'.' };
    let mut ends = (1..layer.len()).filter(|&at| layer[at] == separator);
    &layer[..ends.nth(depth.saturating_sub(1)).unwrap_or(layer.len())]
}
