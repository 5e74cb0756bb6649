//! Where the fast path hands over to code that could panic.
//!
//! Each of these catches a panic, and is `extern "C"` so that the compiler knows it. The fast path then
//! needs no guard and no stack frame of its own.
#![forbid(unsafe_code)]
#![allow(improper_ctypes_definitions, reason = "only Rust calls these")]

use std::panic::{self, AssertUnwindSafe};

use super::entries::EntryRef;
use super::lane::Current;
use super::{Details, Id, Recorder, Span, Subject, Text};

#[inline(always)]
fn contain<T: Default>(work: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_default()
}

macro_rules! detours {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[cold]
        #[inline(never)]
        pub extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            contain(|| $body)
        }
    )*};
}

detours! {
    fn begin(recorder: &Recorder, subject: &Subject) -> Span { recorder.begin_child(0, *subject) }
    fn begin_id(recorder: &Recorder, id: Id) -> Span { recorder.begin_id_at(id, None) }
    fn end(recorder: &Recorder, span: Span) { recorder.end_with(span, Details::default()) }
    fn next(recorder: &Recorder, span: Span, id: Id) -> Span { recorder.end_and_begin(span, id) }
    fn add(recorder: &Recorder, subject: &Subject, value: u64) { recorder.add_with(*subject, value, &Details::default()) }
    fn add_id(recorder: &Recorder, id: Id, duration_ns: u64) { recorder.add_registered(id, duration_ns) }
    fn pass_start(recorder: &Recorder, name: &Text) { recorder.open_pass(*name) }
    fn pass_end(recorder: &Recorder, name: &Text) { recorder.close_pass(*name, None) }
    fn checkpoint(lane: Current) { lane.checkpoint_if_due() }
    fn fold(lane: Current, now: u64) { lane.fold_and_exclude(now) }
    fn fold_and_open(lane: Current, now: u64, entry: EntryRef) -> Span {
        lane.fold_and_exclude(now);
        lane.try_open(entry).unwrap_or(0)
    }
}
