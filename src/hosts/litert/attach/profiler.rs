//! A `tflite::Profiler`, built by hand to the Itanium C++ ABI. TFLite tells it how an invoke ended,
//! and XNNPACK gives it the time of each operator.

use std::ffi::{c_char, c_void};

use super::subgraph::Subgraph;
use crate::hosts::litert::RESOLUTION_NS;
use crate::hosts::litert::runtime::host;
use opmeter_model::Kind;
use opmeter_sys::panics::contained;

#[repr(C)]
pub struct Profiler {
    methods: &'static Methods<Self>,
    pub subgraph: *const Subgraph,
}

/// A callee may ignore trailing arguments, and these leave out the ones that we never use.
#[repr(C)]
pub struct Methods<This> {
    pub destructors: [extern "C" fn(); 2],
    pub begin: unsafe extern "C" fn(*const This, tag: *const c_char, kind: u32, index: i64) -> u32,
    pub ends: [unsafe extern "C" fn(*const This, handle: u32); 2],
    pub add: unsafe extern "C" fn(*const This, tag: *const c_char, kind: u32, value: u64, index: i64),
    /// The one that upstream has now, and room for those that it may add.
    pub others: [extern "C" fn(); 8],
}

static METHODS: Methods<Profiler> =
    Methods { destructors: [ignore; 2], begin: decline, ends: [ignore_end; 2], add, others: [ignore; 8] };

impl Profiler {
    pub const UNATTACHED: Self = Self { methods: &METHODS, subgraph: std::ptr::null() };

    pub fn as_ptr(&self) -> *const c_void {
        std::ptr::from_ref(self).cast()
    }
}

pub extern "C" fn ignore() {}

extern "C" fn ignore_end(_: *const Profiler, _: u32) {}

extern "C" fn decline(_: *const Profiler, _: *const c_char, _: u32, _: i64) -> u32 {
    0
}

unsafe extern "C" fn add(this: *const Profiler, tag: *const c_char, kind: u32, value: u64, index: i64) {
    let tag = if tag.is_null() { c"".as_ptr() } else { tag };
    // SAFETY: the subgraph owns this profiler and is the one that the caller is using, and the tag
    // is a C string.
    contained(|| unsafe {
        let subgraph = &*(*this).subgraph;
        if kind == Kind::DelegateProfiledOp as u32 || kind == Kind::DelegateOp as u32 {
            subgraph.add_operator(tag, value.saturating_mul(RESOLUTION_NS), index);
        } else if kind == Kind::Telemetry as u32 && host::text(tag) == b"Invoke" {
            // The status is in the low half.
            subgraph.end_run(value as i32);
        }
    });
}
