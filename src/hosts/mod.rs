//! Adapters for the runtimes that we attach to.

pub mod ggml;
pub mod litert;
