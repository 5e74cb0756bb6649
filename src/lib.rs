//! A profiler that native ML runtimes and compilers can leave switched on.
//!
//! This crate is the C library: the ABI of `include/opmeter.h`, and the adapters for the runtimes
//! that it attaches to. The work is done in `crates/`; `docs/architecture.md` is the map.
#![warn(missing_docs)]

mod ffi;
mod hosts;
