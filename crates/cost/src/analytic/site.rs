//! A [`Site`] is one op under analysis, with checked access to what its formula needs.
//!
//! A module may come from any host or file, so an operand, an attribute or a dimension may be missing.
//! Each accessor then gives a [`Stop`], and a formula can be written with `?` as if all were there.

use super::Estimate;
use super::opcodes::Class;
use crate::Convention;
use crate::formulas::Overflow;
use crate::hlo::values::{self, WindowDim};
use crate::module::{Module, Op};
use crate::shape::{self, Shape};

/// Why a formula has no answer.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    /// A dimension or an element's width is not known.
    UnknownSize,
    Overflow,
    /// What the op needs and lacks.
    Needs(&'static str),
    /// The key of an attribute that is missing or makes no sense.
    Attribute(&'static str),
}

impl From<Overflow> for Stop {
    fn from(_: Overflow) -> Self {
        Self::Overflow
    }
}

/// A figure, or the reason why a formula could not give one.
pub type Figured<T = u64> = Result<T, Stop>;

pub fn elements(shape: &Shape) -> Figured {
    shape.elements().ok_or(Stop::UnknownSize)
}

pub fn bytes(shape: &Shape) -> Figured {
    shape.bytes().ok_or(Stop::UnknownSize)
}

/// The extent of a dimension that the attribute `key` names.
pub fn dim(shape: &Shape, index: i64, key: &'static str) -> Figured {
    let dims = shape.as_array().ok_or(Stop::Needs("an array, not a tuple"))?.dims.as_ref();
    let dim = dims.ok_or(Stop::UnknownSize)?.get(index as usize).ok_or(Stop::Attribute(key))?;
    shape::extent(*dim).ok_or(Stop::UnknownSize)
}

pub fn last_dim(shape: &Shape) -> Figured {
    let dims = shape.as_array().ok_or(Stop::Needs("an array, not a tuple"))?.dims.as_ref();
    let dim = dims.ok_or(Stop::UnknownSize)?.last().ok_or(Stop::Needs("an operand that is not a scalar"))?;
    shape::extent(*dim).ok_or(Stop::UnknownSize)
}

pub fn operand(op: &Op, index: usize) -> Figured<&Shape> {
    op.operands.get(index).map(|operand| &operand.shape).ok_or(Stop::Needs("more operands"))
}

/// A scatter's operands are its tables, the indices, and an update for each table.
pub fn scatter_update(op: &Op, table: usize) -> Figured<&Shape> {
    operand(op, op.operands.len() / 2 + 1 + table)
}

pub struct Site<'a> {
    pub module: &'a Module,
    pub op: &'a Op,
    /// For an asynchronous op, these three are those of the op that it wraps.
    pub opcode: &'a str,
    pub class: Class,
    pub result: &'a Shape,
    pub convention: Convention,
    /// Each graph's total cost. Only those of the graphs that the op calls are sure to be worked out.
    pub totals: &'a [Estimate],
}

impl Site<'_> {
    pub fn is_exact(&self) -> bool {
        self.convention == Convention::Exact
    }

    pub fn operand(&self, index: usize) -> Figured<&Shape> {
        operand(self.op, index)
    }

    pub fn first_result(&self) -> Figured<&Shape> {
        self.result.members().first().ok_or(Stop::Needs("a result"))
    }

    /// The whole result, of an op that is costed by its size.
    pub fn some_result(&self) -> Figured<&Shape> {
        self.first_result().map(|_| self.result)
    }

    pub fn callee_index(&self, position: usize) -> Figured<usize> {
        let lack = if position == 0 { "a computation to call" } else { "two computations to call" };
        self.op.calls.get(position).copied().ok_or(Stop::Needs(lack))
    }

    pub fn callee(&self, position: usize) -> Figured<&Estimate> {
        Ok(&self.totals[self.callee_index(position)?])
    }

    /// A list that is not given is empty.
    pub fn list(&self, key: &'static str) -> Figured<Vec<i64>> {
        values::list(self.op.attributes.get(key).unwrap_or(b"{}")).ok_or(Stop::Attribute(key))
    }

    pub fn number(&self, key: &'static str) -> Figured {
        self.op.attributes.number(key).ok_or(Stop::Attribute(key))
    }

    pub fn window(&self) -> Figured<Vec<WindowDim>> {
        values::window(self.op.attributes.get("window").unwrap_or(b"{}")).ok_or(Stop::Attribute("window"))
    }
}
