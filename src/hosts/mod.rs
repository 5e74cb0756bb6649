//! Adapters for the runtimes that we attach to.

pub mod environment;
pub mod litert;
pub mod output;
mod shared_path;
