//! The profiler that a delegate sees while it is applied, before and after it makes its partitions.
//!
//! TFLite's GPU delegate takes the profiler then, and keeps it in one variable for the whole process.
//! So this one is never freed, and passes each event to the partition that the calling thread is in.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::foreign::{self, ForeignProfiler, NO_HANDLE};
use super::profiler::{Methods, ignore};

#[repr(C)]
struct Relay(&'static Methods<Self>);

static METHODS: Methods<Relay> =
    Methods { destructors: [ignore; 2], begin, ends: [end; 2], add, others: [ignore; 8] };
static RELAY: Relay = Relay(&METHODS);
static HAS_MISSED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static TARGET: Cell<*const ForeignProfiler> = const { Cell::new(ptr::null()) };
}

#[inline(always)]
pub fn as_ptr() -> *const c_void {
    ptr::from_ref(&RELAY).cast()
}

/// Sends this thread's events to `target` until `call` returns or throws.
pub fn during<T>(target: &ForeignProfiler, call: impl FnOnce() -> T) -> T {
    struct Restore(*const ForeignProfiler);
    impl Drop for Restore {
        fn drop(&mut self) {
            TARGET.set(self.0);
        }
    }
    let _restore = Restore(TARGET.replace(target));
    call()
}

/// Whether an op has come from a thread that was in no partition, since this was last asked.
pub fn take_missed() -> bool {
    HAS_MISSED.load(Relaxed) && HAS_MISSED.swap(false, Relaxed)
}

fn target(is_op: bool) -> Option<*const ForeignProfiler> {
    let target = TARGET.get();
    if target.is_null() && is_op {
        HAS_MISSED.store(true, Relaxed);
    }
    (!target.is_null()).then_some(target)
}

unsafe extern "C" fn begin(_: *const Relay, tag: *const c_char, kind: u32, index: i64) -> u32 {
    // SAFETY: `during` borrows the target for as long as it is set, and the tag is the caller's.
    target(foreign::is_op(kind)).map_or(NO_HANDLE, |to| unsafe { foreign::begin(to, tag, kind, index) })
}

unsafe extern "C" fn end(_: *const Relay, handle: u32) {
    if let Some(to) = target(false) {
        // SAFETY: as in `begin`.
        unsafe { foreign::end(to, handle) };
    }
}

unsafe extern "C" fn add(_: *const Relay, tag: *const c_char, kind: u32, value: u64, index: i64) {
    if let Some(to) = target(foreign::is_op(kind)) {
        // SAFETY: as in `begin`.
        unsafe { foreign::add(to, tag, kind, value, index) };
    }
}
