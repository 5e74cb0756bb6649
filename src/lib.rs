//! A profiler that native ML runtimes and compilers can leave switched on.
//!
//! The interface is the C ABI in `include/opmeter.h` and the `opmeter` command. The modules are
//! private so that the Rust types stay free to change; `docs/architecture.md` is their map.

mod capture;
mod checksum;
#[cfg(feature = "cli")]
pub mod command;
mod cost;
mod error;
mod ffi;
mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod headroom;
mod hosts;
mod output;
mod panics;
mod platform;
mod profile;
mod record;
