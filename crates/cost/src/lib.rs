//! Graphs and cost models.
#![forbid(unsafe_code)]

pub mod analysis;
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
pub mod shared;

use opmeter_model::{Error, Result};

/// How costs are counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    /// Exact integers, loops multiplied out, and what is unknown kept out of sums.
    #[default]
    Exact,
    /// The numbers of XLA and TFRT, faults included.
    Xla,
}

/// The index that a host gave for a graph or an op, as a position among `count` of them.
fn position(index: i64, count: usize, what: &str) -> Result<usize> {
    let missing = || Error::NotFound(format!("there is no {what} {index}; the count is {count}"));
    usize::try_from(index).ok().filter(|&index| index < count).ok_or_else(missing)
}

fn callback_failed(graph: &module::Graph, op: usize, cause: &Error) -> Error {
    Error::Callback(format!("the cost function for {} failed: {cause}", graph.place_of(op)))
}

fn cost_overflowed(graph: &module::Graph, op: usize) -> Error {
    Error::Limit(format!("the cost of {} overflows 64 bits", graph.place_of(op)))
}
