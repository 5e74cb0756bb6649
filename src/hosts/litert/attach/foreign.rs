//! The profiler that any delegate but XNNPACK is shown.
//!
//! XNNPACK reports the same operators in the same order once it has run, which `operators` makes
//! cheap. Another delegate may begin and end spans, number them as it likes, report failures, and do
//! all of that on threads of its own. So this touches nothing of the subgraph.

use std::ffi::{c_char, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::delegate::Delegate;
use super::profiler::{Methods, ignore};
use super::relay;
use crate::hosts::litert::RESOLUTION_NS;
use crate::hosts::litert::runtime::host;
use opmeter_model::{Kind, Name};
use opmeter_record::{GivenKey, Recorder, Span, Status, is_skipped};
use opmeter_sys::lock::Lock;
use opmeter_sys::panics::contained;
use opmeter_sys::thread;

/// No short token has this value.
pub const NO_HANDLE: u32 = u32::MAX;
/// How many events of other threads one call of a partition can keep waiting.
const MOST_WAITING: usize = 1 << 16;

#[repr(C)]
pub struct ForeignProfiler {
    methods: &'static Methods<Self>,
    delegate: Arc<Delegate>,
    graph: i64,
    /// The span of the partition that is running, or 0. In an unsampled run it is a skipped one.
    partition: AtomicU64,
    thread: AtomicUsize,
    has_heard: AtomicBool,
    has_missed: AtomicBool,
    /// An added event belongs to the innermost span of its thread, so those of other threads wait here.
    waiting: Lock<Vec<Added>>,
}

struct Added {
    name: Name,
    kind: Kind,
    index: i64,
    value: u64,
}

static METHODS: Methods<ForeignProfiler> =
    Methods { destructors: [ignore; 2], begin, ends: [end; 2], add, others: [ignore; 8] };

impl ForeignProfiler {
    pub fn new(delegate: Arc<Delegate>, graph: i64) -> Self {
        Self {
            methods: &METHODS,
            delegate,
            graph,
            partition: AtomicU64::new(0),
            thread: AtomicUsize::new(0),
            has_heard: AtomicBool::new(false),
            has_missed: AtomicBool::new(false),
            waiting: Lock::default(),
        }
    }

    pub fn as_ptr(&self) -> *const c_void {
        std::ptr::from_ref(self).cast()
    }

    /// The span is 0 while recording is stopped.
    pub fn enter(&self, partition: Span) {
        self.thread.store(thread::identity(), Relaxed);
        self.has_heard.store(false, Relaxed);
        self.partition.store(partition, Release);
    }

    /// Returns whether the partition reported an op. Its span must still be open.
    pub fn leave(&self, recorder: &Recorder) -> bool {
        let is_recorded = self.partition.swap(0, Relaxed) != 0;
        let waiting = std::mem::take(&mut *self.waiting.lock());
        for Added { name, kind, index, value } in waiting {
            self.record(recorder, name.as_bytes(), kind, index, value);
        }
        if (self.has_missed.swap(false, Relaxed) | relay::take_missed()) && is_recorded {
            self.delegate.warn("a delegate reported ops that could not be tied to a call of its partition");
        }
        self.has_heard.load(Relaxed)
    }

    /// The recorder, the running partition's span, and whether this is the thread that called it.
    fn hear(&self, is_op: bool) -> Option<(&Recorder, Span, bool)> {
        let partition = self.partition.load(Acquire);
        if is_op {
            if partition == 0 { &self.has_missed } else { &self.has_heard }.store(true, Relaxed);
        }
        (partition != 0 && !(is_op && is_skipped(partition))).then_some(())?;
        Some((self.delegate.recorder()?, partition, self.thread.load(Relaxed) == thread::identity()))
    }

    fn record(&self, recorder: &Recorder, name: &[u8], kind: Kind, index: i64, value: u64) {
        let key = GivenKey::of(name, kind, index, self.graph);
        if kind.is_op() {
            recorder.add(key, value.saturating_mul(RESOLUTION_NS));
        } else {
            recorder.report(key, Status::from_word(value));
        }
    }
}

pub fn is_op(kind: u32) -> bool {
    Kind::from_bits(kind).is_some_and(Kind::is_op)
}

/// # Safety
/// `this` must be valid, and `tag` null or a C string.
pub unsafe extern "C" fn begin(
    this: *const ForeignProfiler,
    tag: *const c_char,
    kind: u32,
    index: i64,
) -> u32 {
    // SAFETY: the profiler lasts as long as the delegate's kernels, and the tag is null or a C string.
    let (this, name) = unsafe { (&*this, host::text(tag)) };
    let span = contained(|| {
        let (recorder, partition, is_caller) = is_op(kind).then(|| this.hear(true))??;
        let key = GivenKey::of(name, Kind::DelegateOp, index, this.graph);
        Some(if is_caller { recorder.begin(key) } else { recorder.begin_child(partition, key) })
    });
    span.filter(|&span| span != 0).map_or(NO_HANDLE, |span| span as u32)
}

/// # Safety
/// As for [`begin`].
pub unsafe extern "C" fn end(this: *const ForeignProfiler, handle: u32) {
    // SAFETY: as in `begin`.
    if let Some(recorder) = unsafe { &*this }.delegate.recorder().filter(|_| handle != NO_HANDLE) {
        contained(|| recorder.end_by_short_token(handle));
    }
}

/// # Safety
/// As for [`begin`].
pub unsafe extern "C" fn add(
    this: *const ForeignProfiler,
    tag: *const c_char,
    kind: u32,
    value: u64,
    index: i64,
) {
    // SAFETY: as in `begin`.
    let (this, name) = unsafe { (&*this, host::text(tag)) };
    let kind = match Kind::from_bits(kind) {
        _ if is_op(kind) => Kind::DelegateProfiledOp,
        // TFLite 2.14 gives a delegate's status the number that later means settings, which come another way.
        Some(Kind::Telemetry | Kind::Settings | Kind::DelegateTelemetry) => Kind::DelegateTelemetry,
        _ => return,
    };
    contained(|| match this.hear(kind.is_op()) {
        Some((recorder, _, true)) => this.record(recorder, name, kind, index, value),
        Some(_) => match &mut *this.waiting.lock() {
            waiting if waiting.len() < MOST_WAITING => {
                waiting.push(Added { name: name.into(), kind, index, value });
            }
            _ => this.has_missed.store(true, Relaxed),
        },
        None => {}
    });
}
