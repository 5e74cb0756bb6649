//! The counter layout object.

use std::ffi::c_char;

use crate::ffi::args::{self, Growable};
use crate::ffi::handle::{self, Handle, Owned};
use crate::ffi::status::{guard, opmeter_status};
use crate::ffi::string::opmeter_str;
use opmeter_cost::ingest::Layout;
use opmeter_model::{Result, given_index};

/// Says what each slot of a flat array of cycle counters stands for. Each graph in turn takes one
/// slot for its total, then one for each op; extra metrics take the last slots. Immutable.
pub struct opmeter_counter_layout {
    _opaque: [u8; 0],
}

impl Handle for opmeter_counter_layout {
    type Object = Layout;
    type Ownership = Owned;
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
    guard(|| {
        // SAFETY: `info` is null or has the size that it declares, and `out` is null or writable.
        let (info, out) = unsafe { (args::read_struct(info, "info")?, args::output(out, "out")?) };
        // SAFETY: the array has `graph_count` elements.
        let op_counts = unsafe { args::slice(info.op_counts, info.graph_count, "op_counts") }?;
        // SAFETY: the array has `metric_count` elements.
        let names = unsafe { args::slice(info.metric_names, info.metric_count, "metric_names") }?;
        // SAFETY: each string has the size that it gives.
        let name = |string: opmeter_str, what| unsafe { string.to_name(what) };
        let metrics = names
            .iter()
            .map(|&string| name(string, "a metric name")?.ok_or_else(|| args::null("a metric name")))
            .collect::<Result<_>>()?;
        let model = name(info.model, "model")?.unwrap_or_default();
        out.write(handle::give(Layout::new(model, info.clock_ghz, op_counts, metrics)?));
        Ok(())
    })
}

/// Releases a layout. Counters that were added through it stay in their context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_counter_layout_free(layout: *mut opmeter_counter_layout) {
    // SAFETY: the caller owns the layout, and gives it up.
    unsafe { handle::free(layout) }
}

/// Gives the length that an array of counters must have.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_counter_layout_slot_count(
    layout: *const opmeter_counter_layout,
    out: *mut usize,
) -> opmeter_status {
    guard(|| {
        // SAFETY: `out` is null or writable, and the layout is null or alive.
        let (out, layout) = unsafe { (args::output(out, "out")?, handle::required(layout, "layout")?) };
        out.write(layout.slot_count());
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
    guard(|| {
        // SAFETY: the layout is null or alive, and `out` is null or writable.
        let (layout, out) = unsafe { (handle::required(layout, "layout")?, args::output(out, "out")?) };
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
    guard(|| {
        // SAFETY: the layout is null or alive, and `out` is null or writable.
        let (layout, out) = unsafe { (handle::required(layout, "layout")?, args::output(out, "out")?) };
        // SAFETY: the name is null or a C string.
        let name = unsafe { args::bytes(name, "name") }?;
        out.write(layout.metric_slot(&name.into())?);
        Ok(())
    })
}
