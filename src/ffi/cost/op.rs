//! The ops of a module, into and out of C.

use super::shape::{self, Loans};
use crate::ffi::args::{self, Growable};
use crate::ffi::shape::opmeter_shape;
use crate::ffi::string::{opmeter_pair, opmeter_str, read_pairs};
use opmeter_cost::module::{Attributes, Op, Operand};
use opmeter_cost::shape::Shape;
use opmeter_model::{Error, Name, Result};

/// An op of a module: what a host adds, and what a cost function or a visitor is shown.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_module_op {
    /// `sizeof(opmeter_module_op)`.
    pub struct_size: usize,
    /// Such as "tf.MatMul" or "dot". Required.
    pub op_type: opmeter_str,
    /// The op's own name, if it has one.
    pub name: opmeter_str,
    /// What reports group it under. The default is XLA's category for its type.
    pub category: opmeter_str,
    /// The shapes of its operands. A dimension with a bound is given, and shown, as that bound.
    pub operands: *const opmeter_shape,
    /// For each operand, the index of the earlier op that produces it, or a negative number. May be
    /// NULL. Only the bytes of a fusion and the search for a loop's trip count need them.
    pub producers: *const i64,
    /// The number of operands.
    pub operand_count: usize,
    /// The shapes of its results.
    pub results: *const opmeter_shape,
    /// The number of results.
    pub result_count: usize,
    /// Its attributes. Those that the analytic model reads are in HLO's syntax, such as "{1}" for
    /// "lhs_contracting_dims". A "constant" has its literal, and a "parameter" its number, as "value".
    pub attributes: *const opmeter_pair,
    /// The number of attributes.
    pub attribute_count: usize,
    /// The indices of the graphs that it calls, which may be added later. A "while" has its
    /// condition and then its body; a "select-and-scatter" has its two functions in that order.
    pub called_graphs: *const i64,
    /// The number of called graphs.
    pub called_graph_count: usize,
    /// What a cost map knows the op by. If no op of a module has a key, each gets
    /// `graph_index * 2^32 + op_index`.
    pub key: i64,
    /// A heuristic cost that the op brings itself. Only a measurement overrides it.
    pub declared_cost: u64,
    /// Not 0 if `key` is given.
    pub has_key: u32,
    /// Not 0 if `declared_cost` is given.
    pub has_declared_cost: u32,
}

// SAFETY: `repr(C)`, starts with its size, valid as zeros, and ends without padding.
unsafe impl Growable for opmeter_module_op {}

impl opmeter_module_op {
    pub(super) unsafe fn read(given: *const Self) -> Result<Op> {
        // SAFETY: the struct is null or has the size that it declares.
        let given = unsafe { args::read_struct(given, "op") }?;
        // SAFETY: the caller vouches for every string in the struct.
        let name = |string: opmeter_str, what| unsafe { string.to_name(what) };
        let op_type = name(given.op_type, "op_type")?.filter(|name| !name.is_empty());
        // SAFETY: the caller vouches for every array in the struct, with its count.
        let (shapes, mut results, attributes, calls) = unsafe {
            (
                shape::read(given.operands, given.operand_count, "operands")?,
                shape::read(given.results, given.result_count, "results")?,
                read_pairs(given.attributes, given.attribute_count, "attributes")?,
                args::slice(given.called_graphs, given.called_graph_count, "called_graphs")?,
            )
        };
        // SAFETY: `producers` is null or has an element for each operand.
        let producers = unsafe { args::slice_quietly(given.producers, shapes.len()) }.unwrap_or_default();
        let producer = |position| usize::try_from(*producers.get(position)?).ok();
        let operands =
            (0..).zip(shapes).map(|(position, shape)| Operand { shape, producer: producer(position) });
        let calls = calls.iter().map(|&graph| {
            usize::try_from(graph)
                .map_err(|_| Error::InvalidArgument(format!("called_graphs has the graph {graph}")))
        });
        Ok(Op {
            op_type: op_type.ok_or_else(|| Error::InvalidArgument("the op has no op_type".into()))?,
            name: name(given.name, "name")?.unwrap_or_default(),
            category: name(given.category, "category")?,
            operands: operands.collect(),
            many_results: results.len() != 1,
            result: if results.len() == 1 { results.remove(0) } else { Shape::tuple(results)? },
            attributes: Attributes(attributes),
            calls: calls.collect::<Result<_>>()?,
            key: (given.has_key != 0).then_some(given.key),
            declared_cost: (given.has_declared_cost != 0).then_some(given.declared_cost),
        })
    }

    /// Shows `op` to `borrower`. What the struct points to lasts for that call.
    pub(super) fn lend(op: &Op, category: &Name, borrower: impl FnOnce(&Self) -> u32) -> u32 {
        let text = |name: &Name| opmeter_str::borrowing(name.as_bytes());
        let pairs = op.attributes.0.iter();
        let attributes: Vec<_> =
            pairs.map(|(key, value)| opmeter_pair { key: text(key), value: text(value) }).collect();
        let producers = op.operands.iter().map(|operand| operand.producer.map_or(-1, |index| index as i64));
        let mut loans = Loans::default();
        borrower(&Self {
            struct_size: size_of::<Self>(),
            op_type: text(&op.op_type),
            name: text(&op.name),
            category: text(category),
            operands: loans.shapes(op.operands.iter().map(|operand| &operand.shape)),
            producers: loans.numbers(producers.collect()),
            operand_count: op.operands.len(),
            results: loans.shapes(op.results().iter()),
            result_count: op.results().len(),
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len(),
            called_graphs: loans.numbers(op.calls.iter().map(|&graph| graph as i64).collect()),
            called_graph_count: op.calls.len(),
            key: op.key.unwrap_or(0),
            declared_cost: op.declared_cost.unwrap_or(0),
            has_key: op.key.is_some().into(),
            has_declared_cost: op.declared_cost.is_some().into(),
        })
    }
}
