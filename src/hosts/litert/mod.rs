//! LiteRT and TFLite, which are one runtime under two names. There are two ways into it.
//!
//! - `attach` is an external delegate. It reads the interpreter through `runtime`, and has
//!   `describe` work out the names, shapes and costs of the nodes.
//! - `telemetry` is the runtime's own table of callbacks, which tells less but is a public interface.
//!
//! Either one makes XNNPACK time its operators, and `timers` says what that costs.

mod attach;
mod describe;
mod runtime;
pub mod telemetry;
mod timers;

pub use attach::{Delegate, PluginOptions, Settings};

/// `TelemetrySource::TFLITE_INTERPRETER`: the source of the statuses that are not a delegate's.
const INTERPRETER: u32 = 1;

/// A delegate gives the times that it took itself in microseconds. XNNPACK rounds them down.
const RESOLUTION_NS: u64 = 1000;
