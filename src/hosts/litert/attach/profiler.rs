//! A `tflite::Profiler`, built by hand to the Itanium C++ ABI. TFLite tells it how an invoke ended,
//! and XNNPACK gives it the time of each operator.

use std::ffi::{c_char, c_void};

use super::subgraph::Subgraph;
use crate::hosts::litert::runtime::host;
use opmeter_model::Kind;
use opmeter_sys::panics::contained;

#[repr(C)]
pub struct Profiler {
    methods: &'static Methods,
    pub subgraph: *const Subgraph,
}

#[repr(C)]
struct Methods {
    destructors: [extern "C" fn(*const Profiler); 2],
    begin: extern "C" fn(*const Profiler) -> u32,
    ends: [extern "C" fn(*const Profiler); 2],
    add: unsafe extern "C" fn(*const Profiler, *const c_char, u32, u64, i64, i64),
    /// The one that upstream has now, and room for those that it may add.
    others: [extern "C" fn(*const Profiler); 8],
}

static METHODS: Methods =
    Methods { destructors: [ignore; 2], begin: decline, ends: [ignore; 2], add, others: [ignore; 8] };

impl Profiler {
    pub const UNATTACHED: Self = Self { methods: &METHODS, subgraph: std::ptr::null() };

    pub fn as_ptr(&self) -> *const c_void {
        std::ptr::from_ref(self).cast()
    }
}

// A callee may ignore trailing arguments.
extern "C" fn ignore(_: *const Profiler) {}

extern "C" fn decline(_: *const Profiler) -> u32 {
    0
}

unsafe extern "C" fn add(
    this: *const Profiler,
    tag: *const c_char,
    kind: u32,
    value: u64,
    index: i64,
    _: i64,
) {
    let tag = if tag.is_null() { c"".as_ptr() } else { tag };
    // SAFETY: the subgraph owns this profiler and is the one that the caller is using, and the tag
    // is a C string.
    contained(|| unsafe {
        let subgraph = &*(*this).subgraph;
        if kind == Kind::DelegateProfiledOp as u32 || kind == Kind::DelegateOp as u32 {
            subgraph.add_operator(tag, value.saturating_mul(1000), index);
        } else if kind == Kind::Telemetry as u32 && host::text(tag) == b"Invoke" {
            // The status is in the low half.
            subgraph.end_run(value as i32);
        }
    });
}
