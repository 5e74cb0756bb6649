//! One unitless number for each op, from the sizes of its operands, as TFRT's CostAnalysis has it.

use super::Convention;
use super::formulas::{self, Count, Overflow};
use super::module::{Graph, Op};
use super::shape::{self, Form, Shape};
use opmeter_model::{Error, Result};

/// The host's cost for an op, if it has one, given the graph's default size.
pub type Custom<'a> = &'a dyn Fn(&Op, u64) -> Result<Option<u64>>;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub convention: Convention,
    /// What the types of ops that compute start with. Any other op costs the default size.
    pub dialect: &'a [u8],
    /// What a dimension of unknown extent counts as. Without it that is 1, and the cost a lower bound.
    pub unknown_extent: Option<u64>,
    pub custom: Custom<'a>,
}

/// Where a cost came from. The values are those of the C ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Source {
    BuiltIn = 1,
    Function = 2,
    Declared = 3,
    Measured = 4,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Heuristic {
    pub cost: u64,
    pub source: Source,
    /// A dimension of unknown extent was counted as 1.
    pub is_lower_bound: bool,
}

pub fn analyze(graph: &Graph, options: &Options) -> Result<Vec<Heuristic>> {
    let mut sizes = Sizes { options, default: 1, default_is_guessed: false, is_guessed: false };
    for argument in &graph.arguments {
        let overflow =
            |_| Error::Limit(format!("the size of an argument of {} overflows 64 bits", graph.name));
        sizes.take_argument(argument).map_err(overflow)?;
    }
    sizes.default_is_guessed = sizes.is_guessed;

    let mut costs = Vec::with_capacity(graph.ops.len());
    for (index, op) in graph.ops.iter().enumerate() {
        sizes.is_guessed = false;
        let custom = || {
            (options.custom)(op, sizes.default).map_err(|error| super::callback_failed(graph, index, &error))
        };
        let (cost, source) = if let Some(cost) = op.declared_cost {
            (cost, Source::Declared)
        } else if let Some(cost) = custom()? {
            (cost, Source::Function)
        } else {
            (sizes.built_in(op).map_err(|_| super::cost_overflowed(graph, index))?, Source::BuiltIn)
        };
        let is_lower_bound = sizes.is_guessed && options.convention == Convention::Exact;
        costs.push(Heuristic { cost, source, is_lower_bound });
    }
    Ok(costs)
}

struct Sizes<'a> {
    options: &'a Options<'a>,
    /// The size of the largest ranked argument, which stands in for an unranked tensor.
    default: u64,
    default_is_guessed: bool,
    is_guessed: bool,
}

impl Sizes<'_> {
    fn take_argument(&mut self, shape: &Shape) -> Result<(), Overflow> {
        match shape.form() {
            Form::Tuple(members) => members.iter().try_for_each(|member| self.take_argument(member)),
            Form::Array(_) => self.size(shape).map(|size| self.default = self.default.max(size)),
        }
    }

    fn default_size(&mut self) -> u64 {
        self.is_guessed |= self.default_is_guessed;
        self.default
    }

    fn size(&mut self, shape: &Shape) -> Count {
        let Some(array) = shape.as_array() else {
            return shape.members().iter().try_fold(0, |sum, member| formulas::add(sum, self.size(member)?));
        };
        let Some(dims) = &array.dims else { return Ok(self.default_size()) };
        let least = u64::from(self.options.convention == Convention::Xla);
        let mut extents = Vec::with_capacity(dims.len());
        for &dim in dims {
            let extent = shape::extent(dim).or(self.options.unknown_extent);
            self.is_guessed |= extent.is_none();
            extents.push(extent.unwrap_or(1).max(least));
        }
        formulas::product(&extents)
    }

    fn built_in(&mut self, op: &Op) -> Count {
        if !op.op_type.as_bytes().starts_with(self.options.dialect) {
            return Ok(self.default_size());
        }
        match (op.opcode(), op.results().first()) {
            (
                "tf.GatherV2" | "tf.SparseSegmentSum" | "tf.SparseSegmentMean" | "tf.SparseSegmentSqrtN",
                Some(output),
            ) => self.size(output),
            ("tf.LookupTableFindV2", Some(output)) => {
                let keys = op.operands.get(1).and_then(|keys| keys.shape.as_array());
                let are_strings = keys.is_some_and(|keys| keys.element.as_bytes() == b"string");
                formulas::product(&[8, if are_strings { 16 } else { 1 }, self.size(output)?])
            }
            ("tf.Shape" | "tf.StridedSlice" | "tf.Reshape" | "tf.ExpandDims", _) => Ok(1),
            _ => {
                op.operands.iter().try_fold(1, |sum, operand| formulas::add(sum, self.size(&operand.shape)?))
            }
        }
    }
}
