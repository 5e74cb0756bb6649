//! Costs of ggml nodes.
