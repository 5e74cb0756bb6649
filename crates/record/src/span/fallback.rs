//! Where the fast path hands over to code that could panic.
//!
//! Each of these catches a panic, and is `extern "C"` so that the compiler knows that none gets out.
//! The fast path can then jump to one, and needs no guard and no stack frame of its own.
#![allow(improper_ctypes_definitions, reason = "only Rust calls these")]

use opmeter_model::Phase;
use opmeter_sys::panics::contained;

use crate::identity::{GivenKey, Id, PackedText, Status};
use crate::stats::Details;
use crate::thread::{Context, Current, Entry, Slot, Span};

macro_rules! fallbacks {
    ($($(#[$how:meta])? fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$how])?
        #[inline(never)]
        pub extern "C" fn $name<'r>($($argument: $type),*) $(-> $result)? {
            #[cfg(test)]
            crate::tests::count_fallback(stringify!($name));
            contained(|| $body)
        }
    )*};
}

// These are the usual way for some contexts, so they are compiled for speed.
fallbacks! {
    fn begin(context: &'r Context<'r>, name: PackedText, kind: u32, index: i64, graph: i64) -> Span {
        let key = GivenKey::new(name.unpack(), kind, index, graph);
        context.middle().and_then(|path| path.begin(key)).unwrap_or_else(|| context.begin_child(0, key))
    }
    fn begin_id(context: &'r Context<'r>, id: Id) -> Span {
        context.middle().and_then(|path| path.begin_id(id)).unwrap_or_else(|| context.begin_id_at(id, None))
    }
    fn end(context: &'r Context<'r>, span: Span) {
        context.middle().and_then(|path| path.end(span)).unwrap_or_else(|| context.end_plainly(span))
    }
    fn next(context: &'r Context<'r>, span: Span, id: Id) -> Span {
        context.middle().and_then(|path| path.next(span, id)).unwrap_or_else(|| context.end_and_begin(span, id))
    }
    fn open_run(lane: Current<'r>, entry: &'r Entry<'r>) -> Span { lane.open_guessed_run(entry) }
    fn note_end_of_run(lane: Current<'r>, run: &Slot, now: u64) { lane.note_end_of_run(run, now, true, None) }
}

fallbacks! {
    // The rest of the key is taken from `entry`, so the caller need not keep it while it compares names.
    #[cold]
    fn begin_in_place_of(lane: Current<'r>, name: PackedText, entry: &Entry) -> Span {
        let key = entry.key();
        lane.context().begin_child(0, GivenKey::of(name.unpack(), key.kind, key.index, key.graph))
    }
    #[cold]
    fn add(context: &'r Context<'r>, key: &GivenKey, value: u64) {
        context.add_with(*key, value, &Details::default())
    }
    #[cold]
    fn add_id(context: &'r Context<'r>, id: Id, duration_ns: u64) { context.add_registered(id, duration_ns) }
    #[cold]
    fn pass_start(context: &'r Context<'r>, name: PackedText) { context.open_pass(name.unpack()) }
    #[cold]
    fn pass_end(context: &'r Context<'r>, name: PackedText) { context.close_pass(name.unpack(), None) }
    #[cold]
    fn run_begin(context: &'r Context<'r>, model: PackedText, variant: PackedText, phase: Phase) -> Span {
        context.open_run(model.unpack(), variant.unpack(), phase)
    }
    #[cold]
    fn report(context: &'r Context<'r>, key: &GivenKey, status: Status) { context.report_about(*key, status, None) }
    #[cold]
    fn checkpoint(lane: Current<'r>, is_boundary: bool) { lane.checkpoint_if_due(is_boundary) }
    #[cold]
    fn fold(lane: Current<'r>, now: u64) { lane.fold_and_exclude(now) }
    #[cold]
    fn fold_and_open(lane: Current<'r>, now: u64, entry: &'r Entry<'r>) -> Span {
        lane.fold_and_exclude(now);
        lane.try_open_by(entry, true, || lane.context().options.clock.now()).unwrap_or(0)
    }
}
