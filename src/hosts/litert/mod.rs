//! LiteRT and TFLite, as an external delegate that claims no node.
//!
//! `delegate` attaches to an interpreter once `check` is satisfied. From then on the runtime calls
//! `hooks` in place of each kernel, and they record through that `subgraph`'s state. After a run in
//! which shapes may have changed, `host` copies the nodes out as `op`s for `describe`.
//!
//! All of it relies on TFLite's rule that one thread at a time uses a subgraph.

mod binary;
mod check;
mod cost;
mod delegate;
mod describe;
mod hooks;
mod host;
mod inner;
mod interpreter;
mod layout;
mod names;
mod op;
mod operators;
mod options;
mod profiler;
mod run;
mod shapes;
mod subgraph;

pub use delegate::Delegate;
pub use options::{PluginOptions, Settings};

/// `get`, which a build for size would leave as a call.
#[inline(always)]
fn item<T>(items: &[T], index: usize) -> Option<&T> {
    if index < items.len() { Some(&items[index]) } else { None }
}
