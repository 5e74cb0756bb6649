//! The ggml callback.
