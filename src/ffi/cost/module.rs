//! The module object.

use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};

use super::locked;
use super::op::opmeter_module_op;
use super::shape::{self, Loans};
use crate::ffi::args::{self, Growable};
use crate::ffi::shape::opmeter_shape;
use crate::ffi::status::{OPMETER_OK, guard, opmeter_status};
use crate::ffi::string::opmeter_str;
use opmeter_cost::analytic::opcodes::Opcodes;
use opmeter_cost::module::{Graph, Module};
use opmeter_cost::{annotate, hlo};
use opmeter_model::{Error, Result};

/// Graphs of ops for an opmeter_analysis to cost: described by the host, or read from HLO text.
/// Graphs, and the ops of each graph, are numbered from 0 in the order they were added or written.
pub struct opmeter_module(Mutex<Arc<Module>>);

impl opmeter_module {
    /// The module as it is now. Later additions go to a copy.
    pub(super) fn current(&self) -> Arc<Module> {
        Arc::clone(&locked(&self.0))
    }

    #[inline(never)]
    unsafe fn create(out: *mut *mut Self, make: &dyn Fn() -> Result<Module>) -> opmeter_status {
        guard(|| {
            // SAFETY: null or valid, by the caller's contract.
            let out = unsafe { args::output(out, "out") }?;
            out.write(Box::into_raw(Box::new(Self(Mutex::new(Arc::new(make()?))))));
            Ok(())
        })
    }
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
    // SAFETY: the header's contract for pointers.
    unsafe { opmeter_module::create(out, &|| Ok(Module::default())) }
}

/// Makes a module from `size` bytes of HLO text, as jax and XLA print it. A syntax error is
/// OPMETER_ERROR_INVALID_DATA, and its message has the line and the column.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_module_parse_hlo(
    text: *const c_char,
    size: usize,
    out: *mut *mut opmeter_module,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    unsafe { opmeter_module::create(out, &|| hlo::parse(args::slice(text.cast(), size, "text")?)) }
}

/// As opmeter_module_parse_hlo, from a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_module_read_hlo(
    path: *const c_char,
    out: *mut *mut opmeter_module,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    unsafe { opmeter_module::create(out, &|| hlo::read(args::path(path, "path")?)) }
}

/// Releases a module. Analyses that ran on it keep their results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_module_free(module: *mut opmeter_module) {
    // SAFETY: modules come from `create`, and the caller gives this one up.
    unsafe { args::free(module) }
}

/// Adds a graph with no ops yet. `out`, which may be NULL, gets its index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_module_add_graph(
    module: *mut opmeter_module,
    graph: *const opmeter_module_graph,
    out: *mut i64,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let (module, given) = (args::required(module, "module")?, args::read_struct(graph, "graph")?);
        let arguments = shape::read(given.arguments, given.argument_count, "arguments")?;
        let name = given.name.to_name_or_empty("name")?;
        let graph = Graph { name, arguments, ..Graph::default() };
        let added = Arc::make_mut(&mut locked(&module.0)).add_graph(graph, given.is_entry != 0)?;
        args::write_optional(out, added as i64);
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
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let (module, op) = (args::required(module, "module")?, opmeter_module_op::read(op)?);
        let mut module = locked(&module.0);
        let graph = args::position(graph_index, module.graphs.len(), "graph")?;
        args::write_optional(out, Arc::make_mut(&mut module).graphs[graph].add_op(op)? as i64);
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
    // SAFETY: the header's contract for pointers; what the visitor is shown outlives each call.
    guard(|| unsafe {
        let module = args::required(module, "module")?.current();
        let visitor = visitor.ok_or_else(|| args::null("visitor"))?;
        let opcodes = Opcodes::new();
        for (graph_index, graph) in module.graphs.iter().enumerate() {
            let mut loans = Loans::default();
            let shown = opmeter_module_graph {
                struct_size: size_of::<opmeter_module_graph>(),
                name: opmeter_str::borrowing(graph.name.as_bytes()),
                arguments: loans.shapes(&mut graph.arguments.iter()),
                argument_count: graph.arguments.len(),
                is_entry: (graph_index == module.entry()).into(),
            };
            for (index, op) in graph.ops.iter().enumerate() {
                let status = opmeter_module_op::lend(op, &annotate::category(op, &opcodes), &mut |op| {
                    visitor(user_data, index as i64, graph_index as i64, op, &shown)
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
