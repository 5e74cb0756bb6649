//! Where the fast path hands over to code that could panic.
//!
//! Each of these catches a panic, and is `extern "C"` so that the compiler knows it. The fast path then
//! needs no guard and no stack frame of its own.
#![forbid(unsafe_code)]
#![allow(improper_ctypes_definitions, reason = "only Rust calls these")]

use crate::identity::names::PackedText;
use crate::thread::cache::EntryRef;
use crate::thread::lane::Current;
use crate::{Details, Id, Recorder, Span, Subject};
use opmeter_sys::panics::contained;

macro_rules! detours {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[cold]
        #[inline(never)]
        pub extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            #[cfg(test)]
            crate::tests::count_detour(stringify!($name));
            contained(|| $body)
        }
    )*};
}

detours! {
    fn begin(recorder: &Recorder, name: PackedText, kind: u32, index: i64, graph: i64) -> Span {
        recorder.begin_child(0, Subject { name: name.unpack(), kind, index, graph })
    }
    // With the rest taken from `entry`, the caller need not keep it while it compares the name.
    fn begin_in_place_of(lane: Current, name: PackedText, entry: EntryRef) -> Span {
        lane.recorder().begin_child(0, Subject::new(name.unpack(), entry.kind, entry.index, entry.graph))
    }
    fn begin_id(recorder: &Recorder, id: Id) -> Span { recorder.begin_id_at(id, None) }
    fn end(recorder: &Recorder, span: Span) { recorder.end_with(span, Details::default()) }
    fn next(recorder: &Recorder, span: Span, id: Id) -> Span { recorder.end_and_begin(span, id) }
    fn add(recorder: &Recorder, subject: &Subject, value: u64) { recorder.add_with(*subject, value, &Details::default()) }
    fn add_id(recorder: &Recorder, id: Id, duration_ns: u64) { recorder.add_registered(id, duration_ns) }
    fn pass_start(recorder: &Recorder, name: PackedText) { recorder.open_pass(name.unpack()) }
    fn pass_end(recorder: &Recorder, name: PackedText) { recorder.close_pass(name.unpack(), None) }
    fn checkpoint(lane: Current) { lane.checkpoint_if_due() }
    fn fold(lane: Current, now: u64) { lane.fold_and_exclude(now) }
    fn fold_and_open(lane: Current, now: u64, entry: EntryRef) -> Span {
        lane.fold_and_exclude(now);
        lane.try_open(entry).unwrap_or(0)
    }
}
