//! Graphs and cost models.
#![forbid(unsafe_code)]

pub mod execution;
pub mod formulas;
