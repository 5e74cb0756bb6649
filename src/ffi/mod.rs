//! The C ABI: one file per C object, and no logic. Doc comments on `pub` items become the header.
//!
//! Every export has the same safety contract, which the top of the header states: a pointer is null
//! or valid for its documented use during the call.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]
#![allow(dead_code, reason = "many constants are only there for the header")]

// The header follows this order; the blank lines keep rustfmt from sorting it.
mod args;
mod status;
mod string;

mod context;

mod event;

mod thread;

mod run;

mod pass;

mod telemetry;

mod listener;

mod shape;

mod descriptions;

mod tflite;

mod litert;

mod profile;

mod report;

mod buffer;

mod formatter;

mod capture;

mod cost;

mod counters;

mod api;
