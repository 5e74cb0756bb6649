//! What a host says about its graphs, its ops and itself.

use std::ffi::c_char;

use super::args::{self, Growable};
use super::context::{opmeter_context, recorder};
use super::event::{
    OPMETER_GIVEN_BYTES, OPMETER_GIVEN_FLOPS, OPMETER_GIVEN_OPTIMAL_SECONDS, OPMETER_GIVEN_TRANSCENDENTALS,
};
use super::shape::{opmeter_shape, read_shapes};
use super::status::{guard, opmeter_status};
use super::string::{opmeter_pair, opmeter_str, read_pairs};
use opmeter_model::{Cost, Error, GraphKey, Name, OpInfo, Result, given_index};

/// What reports show about a graph.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_graph_info {
    /// `sizeof(opmeter_graph_info)`.
    pub struct_size: usize,
    /// As given to opmeter_run_begin. A host that names no model leaves it zero.
    pub model: opmeter_str,
    /// As given to the event calls.
    pub graph_index: i64,
    /// Its name.
    pub name: opmeter_str,
    /// Not 0 for the graph that a run starts in.
    pub is_entry: u64,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_graph_info {}

/// What reports show about an op. `model` and the two indices say which op; the rest is optional.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_op_info {
    /// `sizeof(opmeter_op_info)`.
    pub struct_size: usize,
    /// As given to opmeter_run_begin. A host that names no model leaves it zero.
    pub model: opmeter_str,
    /// As given to the event calls.
    pub graph_index: i64,
    /// As given to the event calls, with OPMETER_EVENT_OP. Not negative.
    pub op_index: i64,
    /// Its type, for an op that has only cycle counters. Events bring their own.
    pub op_type: opmeter_str,
    /// Its name, such as the layer's.
    pub name: opmeter_str,
    /// For XLA's layout: the whole instruction.
    pub long_name: opmeter_str,
    /// For XLA's layout: the instruction in brief.
    pub short_name: opmeter_str,
    /// For XLA's layout: the group that its tables put the op in.
    pub category: opmeter_str,
    /// For TFLite's layouts: what follows the type, after a slash.
    pub description: opmeter_str,
    /// The part of the model that it belongs to, for grouping.
    pub layer: opmeter_str,
    /// The names of its output tensors. One that has no name is left zero.
    pub output_names: *const opmeter_str,
    /// How many there are.
    pub output_name_count: usize,
    /// The shapes of its operands.
    pub operands: *const opmeter_shape,
    /// How many there are.
    pub operand_count: usize,
    /// The shapes of its results.
    pub results: *const opmeter_shape,
    /// How many there are.
    pub result_count: usize,
    /// Anything else worth showing.
    pub attributes: *const opmeter_pair,
    /// How many there are.
    pub attribute_count: usize,
    /// The graphs whose ops run inside it, such as a loop's body. Its cost includes theirs.
    pub called_graphs: *const i64,
    /// How many there are.
    pub called_graph_count: usize,
    /// OPMETER_GIVEN_ bits for the costs below that hold a figure. Each is for one call.
    pub given: u64,
    /// Arithmetic operations, with 2 to a multiply-add.
    pub flops: u64,
    /// Exponentials, square roots and the like.
    pub transcendentals: u64,
    /// Bytes read and written.
    pub bytes: u64,
    /// The least time that it could take.
    pub optimal_seconds: f64,
    /// The variant that all this holds for. Left zero, it holds for every variant that has none of its own.
    pub variant: opmeter_str,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_op_info {}

unsafe fn graph_key(model: opmeter_str, index: i64) -> Result<GraphKey> {
    // SAFETY: the caller vouches for the string.
    let model = unsafe { model.to_name_or_empty("model") }?;
    Ok(GraphKey { model, index: given_index(index), variant: Name::default() })
}

impl opmeter_op_info {
    fn cost(&self) -> Result<Cost> {
        let has = |bit| self.given & bit != 0;
        let optimal_seconds = has(OPMETER_GIVEN_OPTIMAL_SECONDS).then_some(self.optimal_seconds);
        if let Some(seconds) = optimal_seconds.filter(|seconds| !(0.0..f64::INFINITY).contains(seconds)) {
            return Err(Error::InvalidArgument(format!(
                "optimal_seconds is {seconds}; leave it out if it is unknown"
            )));
        }
        Ok(Cost {
            flops: has(OPMETER_GIVEN_FLOPS).then_some(self.flops),
            transcendentals: has(OPMETER_GIVEN_TRANSCENDENTALS).then_some(self.transcendentals),
            bytes: has(OPMETER_GIVEN_BYTES).then_some(self.bytes),
            optimal_seconds,
            ..Cost::default()
        })
    }

    unsafe fn to_info(self) -> Result<OpInfo> {
        // SAFETY: the caller vouches for every string in the struct.
        let name = |string: opmeter_str, what| unsafe { string.to_name(what) };
        // SAFETY: the caller vouches for every array in the struct, with its count, here and below.
        let attributes = unsafe { read_pairs(self.attributes, self.attribute_count, "attributes") }?;
        // SAFETY: as for the attributes.
        let output_names = unsafe { args::slice(self.output_names, self.output_name_count, "output_names") }?;
        // SAFETY: as for the attributes.
        let shapes = |shapes, count, what| unsafe { read_shapes(shapes, count, what) };
        Ok(OpInfo {
            op_type: name(self.op_type, "op_type")?,
            name: name(self.name, "name")?,
            long_name: name(self.long_name, "long_name")?,
            short_name: name(self.short_name, "short_name")?,
            description: name(self.description, "description")?,
            category: name(self.category, "category")?,
            layer: name(self.layer, "layer")?,
            output_names: output_names
                .iter()
                .map(|&string| Ok(name(string, "output_names")?.unwrap_or_default()))
                .collect::<Result<_>>()?,
            operands: shapes(self.operands, self.operand_count, "operands")?,
            results: shapes(self.results, self.result_count, "results")?,
            attributes: attributes.into_iter().collect(),
            // SAFETY: as for the attributes.
            calls: unsafe { args::slice(self.called_graphs, self.called_graph_count, "called_graphs") }?
                .to_vec(),
            cost: self.cost()?,
            ..OpInfo::default()
        })
    }
}

/// Names a graph, before or after it runs. A second call replaces the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_describe_graph(
    context: *mut opmeter_context,
    graph: *const opmeter_graph_info,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context is null or alive, and `graph` is null or has the size that it declares.
        let (recorder, graph) = unsafe { (recorder(context)?, args::read_struct(graph, "graph")?) };
        // SAFETY: the struct's strings have the sizes that they give.
        let (key, name) =
            unsafe { (graph_key(graph.model, graph.graph_index)?, graph.name.to_name("name")?) };
        recorder.describe_graph(key, name, graph.is_entry != 0)
    })
}

/// Describes an op, before or after it runs. A second call replaces the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_describe_op(
    context: *mut opmeter_context,
    op: *const opmeter_op_info,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context is null or alive, and `op` is null or has the size that it declares.
        let (recorder, op) = unsafe { (recorder(context)?, args::read_struct(op, "op")?) };
        if op.op_index < 0 {
            return Err(Error::InvalidArgument(format!(
                "op_index is {}; only an op with an index can be described",
                op.op_index
            )));
        }
        // SAFETY: the struct's strings and arrays have the sizes that it gives.
        let (graph, info) = unsafe { (graph_key(op.model, op.graph_index)?, op.to_info()?) };
        // SAFETY: as above.
        let variant = unsafe { op.variant.to_name_or_empty("variant") }?;
        recorder.describe_op(GraphKey { variant, ..graph }, op.op_index, info)
    })
}

/// Labels the context's profiles, with a build or a device for instance. A NULL `value` removes the label.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_set_label(
    context: *mut opmeter_context,
    key: *const c_char,
    value: *const c_char,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context is null or alive, and each string is null or ends in NUL.
        let (recorder, key, value) =
            unsafe { (recorder(context)?, args::bytes(key, "key")?, args::optional_bytes(value)) };
        recorder.set_label(key.into(), value.map(Name::from))
    })
}
