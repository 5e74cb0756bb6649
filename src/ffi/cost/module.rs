//! The module object.

use std::ffi::{c_char, c_void};

use super::op::opmeter_module_op;
use super::shape::{self, Loans};
use crate::ffi::args::{self, Growable};
use crate::ffi::handle::{self, Handle, Owned};
use crate::ffi::shape::opmeter_shape;
use crate::ffi::status::{OPMETER_OK, guard, opmeter_status};
use crate::ffi::string::opmeter_str;
use opmeter_cost::analytic::opcodes::Opcodes;
use opmeter_cost::module::{Graph, Module};
use opmeter_cost::shared::SharedModule;
use opmeter_cost::{annotate, hlo};
use opmeter_model::Error;

/// Graphs of ops for an opmeter_analysis to cost: described by the host, or read from HLO text.
/// Graphs, and the ops of each graph, are numbered from 0 in the order they were added or written.
pub struct opmeter_module {
    _opaque: [u8; 0],
}

impl Handle for opmeter_module {
    type Object = SharedModule;
    type Ownership = Owned;
}

/// A graph of a module: what a host adds, and what a visitor is shown.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_module_graph {
    /// `sizeof(opmeter_module_graph)`.
    pub struct_size: usize,
    /// The graph's name. The default is like "graph 0".
    pub name: opmeter_str,
    /// The shapes of its arguments. The largest is the default size of the heuristic model.
    pub arguments: *const opmeter_shape,
    /// The number of arguments.
    pub argument_count: usize,
    /// Not 0 for the graph whose cost is the module's. If none is marked, that is the last.
    pub is_entry: u64,
}

// SAFETY: `repr(C)`, starts with its size, valid as zeros, and ends without padding.
unsafe impl Growable for opmeter_module_graph {}

/// Makes an empty module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_module_new(out: *mut *mut opmeter_module) -> opmeter_status {
    guard(|| {
        // SAFETY: `out` is null or writable.
        unsafe { args::output(out, "out") }?.write(handle::give(SharedModule::new(Module::default())));
        Ok(())
    })
}

/// Makes a module from `size` bytes of HLO text, as jax and XLA print it. A syntax error is
/// OPMETER_ERROR_INVALID_DATA, and its message has the line and the column.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_module_parse_hlo(
    text: *const c_char,
    size: usize,
    out: *mut *mut opmeter_module,
) -> opmeter_status {
    guard(|| {
        // SAFETY: `out` is null or writable, and `text` is null or has `size` bytes.
        let (out, text) = unsafe { (args::output(out, "out")?, args::sized_bytes(text, size, "text")?) };
        out.write(handle::give(SharedModule::new(hlo::parse(text)?)));
        Ok(())
    })
}

/// As opmeter_module_parse_hlo, from a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_module_read_hlo(
    path: *const c_char,
    out: *mut *mut opmeter_module,
) -> opmeter_status {
    guard(|| {
        // SAFETY: `out` is null or writable, and the path is null or a C string.
        let (out, path) = unsafe { (args::output(out, "out")?, args::path(path, "path")?) };
        out.write(handle::give(SharedModule::new(hlo::read(path)?)));
        Ok(())
    })
}

/// Releases a module. Analyses that ran on it keep their results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_module_free(module: *mut opmeter_module) {
    // SAFETY: the caller owns the module, and gives it up.
    unsafe { handle::free(module) }
}

/// Adds a graph with no ops yet. `out`, which may be NULL, gets its index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_module_add_graph(
    module: *mut opmeter_module,
    graph: *const opmeter_module_graph,
    out: *mut i64,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the module is null or alive, and `graph` is null or has the size that it declares.
        let (module, given) =
            unsafe { (handle::required(module, "module")?, args::read_struct(graph, "graph")?) };
        // SAFETY: the array has `argument_count` shapes.
        let arguments = unsafe { shape::read(given.arguments, given.argument_count, "arguments") }?;
        // SAFETY: the string has the size that it gives.
        let name = unsafe { given.name.to_name_or_empty("name") }?;
        let index = module.add_graph(Graph { name, arguments, ..Graph::default() }, given.is_entry != 0)?;
        // SAFETY: `out` is null or writable.
        unsafe { args::write_optional(out, index as i64) };
        Ok(())
    })
}

/// Adds an op at the end of a graph; the last op gives the graph's result. `out`, which may be
/// NULL, gets its index. A shape whose size overflows 64 bits is OPMETER_ERROR_LIMIT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_module_add_op(
    module: *mut opmeter_module,
    graph_index: i64,
    op: *const opmeter_module_op,
    out: *mut i64,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the module is null or alive, and `op` is null or valid with all that it points to.
        let (module, op) = unsafe { (handle::required(module, "module")?, opmeter_module_op::read(op)?) };
        let index = module.add_op(graph_index, op)?;
        // SAFETY: `out` is null or writable.
        unsafe { args::write_optional(out, index as i64) };
        Ok(())
    })
}

/// Is shown one op and its graph, which last only for the call. Returns OPMETER_OK to go on.
pub type opmeter_visit_fn = Option<
    unsafe extern "C" fn(
        user_data: *mut c_void,
        op_index: i64,
        graph_index: i64,
        op: *const opmeter_module_op,
        graph: *const opmeter_module_graph,
    ) -> opmeter_status,
>;

/// Shows every op to `visitor`, graph by graph, on the calling thread. The visitor may call back into
/// the library. If it fails, the walk ends with OPMETER_ERROR_CALLBACK.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_module_visit(
    module: *const opmeter_module,
    visitor: opmeter_visit_fn,
    user_data: *mut c_void,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the module is null or has not been freed.
        let module = unsafe { handle::required(module, "module") }?.current();
        let visitor = visitor.ok_or_else(|| args::null("visitor"))?;
        let opcodes = Opcodes::new();
        for (graph_index, graph) in module.graphs.iter().enumerate() {
            let mut loans = Loans::default();
            let shown = opmeter_module_graph {
                struct_size: size_of::<opmeter_module_graph>(),
                name: opmeter_str::borrowing(graph.name.as_bytes()),
                arguments: loans.shapes(graph.arguments.iter()),
                argument_count: graph.arguments.len(),
                is_entry: (graph_index == module.entry()).into(),
            };
            for (index, op) in graph.ops.iter().enumerate() {
                let status = opmeter_module_op::lend(op, &annotate::category(op, &opcodes), |op| {
                    // SAFETY: the host vouches for its function and data. Both structs outlast the call.
                    unsafe { visitor(user_data, index as i64, graph_index as i64, op, &shown) }
                });
                if status != OPMETER_OK {
                    let place = graph.place_of(index);
                    return Err(Error::Callback(format!("the visitor returned status {status} for {place}")));
                }
            }
        }
        Ok(())
    })
}
