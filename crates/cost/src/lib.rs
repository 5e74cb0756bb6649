//! Graphs and cost models.
#![forbid(unsafe_code)]

pub mod analytic;
pub mod annotate;
pub mod formulas;
pub mod heuristic;
pub mod hlo;
pub mod ingest;
pub mod map;
pub mod module;
mod scanner;
pub mod schedule;
pub mod shape;

use opmeter_model::Error;

/// How costs are counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    /// Exact integers, loops multiplied out, and what is unknown kept out of sums.
    #[default]
    Exact,
    /// The numbers of XLA and TFRT, faults included.
    Xla,
}

fn callback_failed(graph: &module::Graph, op: usize, cause: &Error) -> Error {
    Error::Callback(format!("the cost function for {} failed: {cause}", graph.place_of(op)))
}

fn cost_overflowed(graph: &module::Graph, op: usize) -> Error {
    Error::Limit(format!("the cost of {} overflows 64 bits", graph.place_of(op)))
}
