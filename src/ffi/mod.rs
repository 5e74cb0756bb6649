//! The C ABI. Each file holds the exports of one C object, and only translates: it checks and converts
//! the arguments, calls one of the crates, and converts the result.
//!
//! Doc comments on `pub` items become the headers, so write them for a C programmer.
//! `tools/headers.rs` says which file goes to which header.
//!
//! There are two kinds of export:
//!
//! - A *recording call* returns no status, and must be cheap. Its body is [`context::record`].
//! - Any other call that can fail returns an `opmeter_status`. Its body is [`status::guard`], which
//!   turns an error or a panic into that status and the thread's last error.
//!
//! Every export has the same safety contract, which the top of `opmeter.h` states: each pointer is null,
//! or valid for its documented use during the call. An export first turns its pointers into Rust
//! values, in small `unsafe` blocks: opaque objects through [`handle`], and all else through [`args`].
//! In their safety comments, an object is *alive* if the library made it and it has not been freed.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]
#![allow(dead_code, reason = "many constants are only there for the header")]

mod api;
mod args;
mod buffer;
mod capture;
mod context;
mod cost;
mod counters;
mod descriptions;
mod event;
mod formatter;
mod handle;
mod listener;
mod litert;
mod pass;
mod profile;
mod report;
mod run;
mod shape;
mod status;
mod string;
mod telemetry;
mod tflite;
mod thread;
mod track;
