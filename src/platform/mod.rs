//! Everything that depends on the operating system or the processor.

mod signals;
mod thread_message;

pub use signals::{flush_c_streams, without_write_signals};
pub use thread_message::ThreadMessage;
