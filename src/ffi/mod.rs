//! The C ABI: one file per C object, and no logic. Doc comments on `pub` items become the header.
//!
//! Every export has the same safety contract, which the top of the header states: a pointer is null
//! or valid for its documented use during the call.
#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod args;
mod status;
mod string;

mod profile;

mod capture;
mod cost;
mod execution;
mod ggml;
mod litert;
mod report;
mod upstream;
