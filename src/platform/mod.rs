//! Everything that depends on the operating system or the processor.

pub mod clock;
#[cfg(feature = "cli")]
pub mod peaks;
pub mod process;
mod signals;
pub mod thread;
mod thread_message;

pub use signals::{flush_c_streams, without_write_signals};
pub use thread_message::ThreadMessage;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("opmeter supports Linux on x86-64 and aarch64; src/platform is the code to port");
