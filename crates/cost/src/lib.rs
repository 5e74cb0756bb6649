//! What an op should cost, from its shapes, and what it did cost, from cycle counters.
//!
//! A *module* is a set of *graphs* that call each other, and a graph is a list of *ops*. XLA calls the
//! last two computations and instructions. HLO is XLA's text form of a module.
//!
//! ```text
//! HLO text --hlo--> Module --analytic---> flops, bytes, time --annotate--> a profile's op descriptions
//! a host's calls -->   |
//!                      +-----heuristic--> one number --+
//!                   measured costs (map) --------------+-schedule--> a scheduler's weights
//!
//! cycle counters, or a trace and its module --ingest--> a profile's rows
//! ```
//!
//! [`analysis`] runs both cost models for the C API, and [`shared`] holds the objects that a host's
//! threads share. [`formulas`] has the arithmetic that every cost model uses, the LiteRT adapter's too,
//! and [`hosts`] applies it to the ops of PyTorch, ONNX Runtime and oneDNN.
#![forbid(unsafe_code)]

pub mod analysis;
pub mod analytic;
pub mod annotate;
pub mod formulas;
pub mod heuristic;
pub mod hlo;
pub mod hosts;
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
    /// Figures are exact integers, a loop counts once for each trip, and what is unknown stays out of sums.
    #[default]
    Exact,
    /// Figures are those that XLA and TFRT give, even where they are wrong.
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
