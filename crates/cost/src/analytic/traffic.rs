//! The bytes that an op reads and writes.

use super::agreement::require;
use super::opcodes::Class;
use super::site::{Figured, Site, Stop, bytes, scatter_update};
use crate::formulas::{add, product};
use crate::hlo::values::is_permutation;
use crate::shape::Shape;

impl Site<'_> {
    pub fn traffic(&self) -> Figured {
        let exact = self.is_exact();
        let operand_count = self.op.operands.len();
        let indices = |first| self.operand_bytes(first, if exact { operand_count } else { first + 1 });
        let twice = |shape| Figured::Ok(product(&[2, bytes(shape)?])?);
        Ok(match self.opcode {
            _ if self.class == Class::Free || (self.class == Class::Completion && exact) => 0,
            "transpose" if self.moves_nothing()? => 0,
            "tuple" => self.result.shallow_bytes().ok_or(Stop::UnknownSize)?,
            "slice" => twice(self.some_result()?)?,
            "gather" => add(twice(self.some_result()?)?, bytes(self.operand(1)?)?)?,
            "dynamic-slice" => add(twice(self.some_result()?)?, indices(1)?)?,
            "dynamic-update-slice" => add(twice(self.operand(1)?)?, indices(2)?)?,
            "scatter" => {
                scatter_update(self.op, 0)?;
                let updates = self.operand_bytes(operand_count / 2 + 1, operand_count)?;
                add(product(&[3, updates])?, bytes(self.operand(operand_count / 2)?)?)?
            }
            "cholesky" => bytes(self.operand(0)?)?,
            "triangular-solve" => {
                add(add(bytes(self.result)?, bytes(self.operand(0)?)? / 2)?, bytes(self.operand(1)?)?)?
            }
            "infeed" => bytes(self.result)?,
            "outfeed" => self
                .op
                .operands
                .iter()
                .try_fold(0, |sum, operand| Figured::Ok(add(sum, bytes(&operand.shape)?)?))?,
            // The result of these holds their operands as well.
            "copy-start" | "all-gather-start" | "collective-permute-start" | "send" if exact => {
                bytes(self.result)?
            }
            _ => self.plain_traffic()?,
        })
    }

    /// Every operand read and every result written, once.
    pub fn plain_traffic(&self) -> Figured {
        Ok(add(bytes(self.result)?, self.operand_bytes(0, self.op.operands.len())?)?)
    }

    fn operand_bytes(&self, start: usize, end: usize) -> Figured {
        let size = if self.is_exact() { Shape::bytes } else { Shape::shallow_bytes };
        let mut operands = self.op.operands.iter().take(end).skip(start);
        operands.try_fold(0, |sum, operand| Ok(add(sum, size(&operand.shape).ok_or(Stop::UnknownSize)?)?))
    }

    /// Whether a transpose leaves every element where it is in memory.
    fn moves_nothing(&self) -> Figured<bool> {
        let (Some(from), Some(to)) = (self.operand(0)?.as_array(), self.result.as_array()) else {
            return Err(Stop::Needs("an array, not a tuple"));
        };
        let sources = self.list("dimensions")?;
        require(is_permutation(&sources, to.dims.as_ref().map_or(sources.len(), Vec::len)), "dimensions")?;
        let order: Option<Vec<i64>> =
            to.layout().iter().map(|&dim| sources.get(dim as usize).copied()).collect();
        Ok(order.ok_or(Stop::Attribute("dimensions"))? == from.layout() && to.dims.is_some())
    }
}
