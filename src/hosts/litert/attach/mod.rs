//! The external delegate, which claims no node and times all of them.
//!
//! `delegate` attaches to an interpreter once the runtime has passed its checks. From then on the
//! runtime calls `hooks` in place of each kernel, and they record through that `subgraph`'s state.
//! After a run in which shapes may have changed, the subgraph has its nodes described again.
//! `roster` says which model a run is of, and `variants` which of its variants.
//! XNNPACK reports its operators to `profiler`, and any other delegate to `foreign` or `relay`.
//! Under an overhead budget, `unsampled` takes most hooks out for the runs whose nodes are not measured,
//! and `xnnpack_timers` says which partitions can afford to time their operators.
//!
//! All of it relies on TFLite's rule that one thread at a time uses a subgraph.

mod delegate;
mod foreign;
mod hooks;
mod interpreter;
mod operators;
mod options;
mod profiler;
mod relay;
mod roster;
mod run;
mod subgraph;
mod unsampled;
mod variants;
mod xnnpack_timers;

pub use delegate::Delegate;
pub use options::{PluginOptions, Settings};
