//! The C ABI: one file per C object, and no logic. Doc comments on `pub` items become the header.
//!
//! Every export has the same safety contract, which the top of the header states: a pointer is null
//! or valid for its documented use during the call.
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
