//! The counter layout object.

use std::ffi::c_char;

use crate::ffi::args::{self, Growable};
use crate::ffi::status::{guard, opmeter_status};
use crate::ffi::string::opmeter_str;
use opmeter_cost::ingest::Layout;
use opmeter_model::Result;
use opmeter_model::given_index;

/// Says what each slot of a flat array of cycle counters stands for. Each graph in turn takes one
/// slot for its total, then one for each op; extra metrics take the last slots. Immutable.
pub struct opmeter_counter_layout {
    pub(crate) layout: Layout,
}

/// What a counter layout is made from.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_counter_layout_info {
    /// `sizeof(opmeter_counter_layout_info)`.
    pub struct_size: usize,
    /// The model that the counters belong to, if the context has several.
    pub model: opmeter_str,
    /// The counters' rate, in cycles per nanosecond. Required.
    pub clock_ghz: f64,
    /// The number of ops in each graph. A graph's index is its position here; put callees first.
    pub op_counts: *const usize,
    /// The length of `op_counts`.
    pub graph_count: usize,
    /// The names of the extra metrics.
    pub metric_names: *const opmeter_str,
    /// The length of `metric_names`.
    pub metric_count: usize,
}

// SAFETY: `repr(C)`, starts with its size, valid as zeros, and ends without padding.
unsafe impl Growable for opmeter_counter_layout_info {}

/// Makes a layout, which the caller frees. It can have up to 16,777,216 slots.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_counter_layout_new(
    info: *const opmeter_counter_layout_info,
    out: *mut *mut opmeter_counter_layout,
) -> opmeter_status {
    // SAFETY: each pointer is null or valid, and each array has the length given.
    guard(|| unsafe {
        let (info, out) = (args::read_struct(info, "info")?, args::output(out, "out")?);
        let op_counts = args::slice(info.op_counts, info.graph_count, "op_counts")?;
        let names = args::slice(info.metric_names, info.metric_count, "metric_names")?;
        let metrics = names
            .iter()
            .map(|name| name.to_name("a metric name")?.ok_or_else(|| args::null("a metric name")))
            .collect::<Result<_>>()?;
        let layout = Layout::new(info.model.to_name_or_empty("model")?, info.clock_ghz, op_counts, metrics)?;
        out.write(Box::into_raw(Box::new(opmeter_counter_layout { layout })));
        Ok(())
    })
}

/// Releases a layout. Counters that were added through it stay in their context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_counter_layout_free(layout: *mut opmeter_counter_layout) {
    // SAFETY: layouts come from `Box::into_raw`, and the caller gives this one up.
    unsafe { args::free(layout) }
}

/// Gives the length that an array of counters must have.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_counter_layout_slot_count(
    layout: *const opmeter_counter_layout,
    out: *mut usize,
) -> opmeter_status {
    // SAFETY: each pointer is null or valid.
    guard(|| unsafe {
        args::output(out, "out")?.write(args::required(layout, "layout")?.layout.slot_count());
        Ok(())
    })
}

/// Gives the slot of an op, or for a negative `op_index`, of the graph's total.
/// OPMETER_ERROR_NOT_FOUND if the layout has no such graph or op.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_counter_layout_slot(
    layout: *const opmeter_counter_layout,
    op_index: i64,
    graph_index: i64,
    out: *mut usize,
) -> opmeter_status {
    // SAFETY: each pointer is null or valid.
    guard(|| unsafe {
        let (layout, out) = (&args::required(layout, "layout")?.layout, args::output(out, "out")?);
        out.write(layout.slot(graph_index, given_index(op_index))?);
        Ok(())
    })
}

/// Gives the slot of an extra metric, or OPMETER_ERROR_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_counter_layout_metric_slot(
    layout: *const opmeter_counter_layout,
    name: *const c_char,
    out: *mut usize,
) -> opmeter_status {
    // SAFETY: each pointer is null or valid.
    guard(|| unsafe {
        let (layout, out) = (&args::required(layout, "layout")?.layout, args::output(out, "out")?);
        out.write(layout.metric_slot(&args::bytes(name, "name")?.into())?);
        Ok(())
    })
}
