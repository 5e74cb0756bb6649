//! The external delegate, which claims no node and times all of them.
//!
//! `delegate` attaches to an interpreter once the runtime has passed its checks. From then on the
//! runtime calls `hooks` in place of each kernel, and they record through that `subgraph`'s state.
//! After a run in which shapes may have changed, the subgraph has its nodes described again.
//!
//! All of it relies on TFLite's rule that one thread at a time uses a subgraph.

mod delegate;
mod hooks;
mod interpreter;
mod operators;
mod options;
mod profiler;
mod run;
mod subgraph;

pub use delegate::Delegate;
pub use options::{PluginOptions, Settings};
