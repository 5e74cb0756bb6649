//! The calls that a host makes. Each enters the context, and calls its namesake in `span/` or `snapshot/`.
//!
//! The recording calls return no error: they count misuse and loss instead. Those in the first list
//! below never let a panic out. A caller has to guard all the others.

use opmeter_model::{Kind, Phase, Profile, Result};

use crate::identity::{GivenKey, Id, Status, Text};
use crate::listeners::{Listener, SettingsReport};
use crate::recorder::Recorder;
use crate::span::{Burst, Track, TrackEvent};
use crate::stats::Details;
use crate::thread::{Span, ThreadHandle};

macro_rules! entering {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(&self, $($argument: $type),*) $(-> $result)? {
            self.enter(#[inline(always)] move |entered| entered.$name($($argument),*))
        }
    )*};
}

/// The calls that have a fast path.
impl Recorder {
    entering! {
        /// Begins a span inside the innermost open one of this thread.
        fn begin(key: GivenKey) -> Span;
        /// Begins a span of a registered key.
        fn begin_id(id: Id) -> Span;
        /// Ends a span. It may be any open span of any thread.
        fn end(span: Span);
        /// Ends `span` and begins the next, on one reading of the clock.
        fn next(span: Span, id: Id) -> Span;
        /// Adds an event that the host timed. For the telemetry kinds, `value` is a status word.
        fn add(key: GivenKey, value: u64);
        /// As [`Self::add`], for an id of a kind that has durations.
        fn add_id(burst: &Burst, id: Id, duration_ns: u64);
        /// A pass begun while recording is stopped is not counted, but its end still finds it.
        fn pass_start(name: Text);
        /// Ends the innermost open pass of this name on this thread.
        fn pass_end(name: Text);
        /// A run begun while recording is stopped is not counted, but still gives its model and
        /// phase to the events that follow a start.
        fn run_begin(model: Text, phase: Phase) -> Span;
        /// As [`Self::run_begin`]. An empty or null variant is none.
        fn run_begin_variant(model: Text, variant: Text, phase: Phase) -> Span;
        /// [`Self::end`], for a span that is most likely a run.
        fn run_end(run: Span);
        /// Counts a status. A failure that names an op is also counted in that op's row.
        fn report(key: GivenKey, status: Status);
    }
}

impl Recorder {
    entering! {
        /// Whether the ops inside a span are measured.
        fn is_sampled(span: Span) -> bool;
        /// Gives a key an id, which saves comparing its name. The same key always gives the same id.
        fn register(key: GivenKey) -> Result<Id>;
        /// Begins a span inside `parent`, which may be open on any thread. 0 is the innermost open span.
        fn begin_child(parent: Span, key: GivenKey) -> Span;
        /// As [`Self::end`], with details.
        fn end_with(span: Span, details: Details);
        /// As [`Self::add`], with details.
        fn add_with(key: GivenKey, value: u64, details: &Details);
        /// As [`Self::pass_end`], but the pass has failed if there is an `error`.
        fn close_pass(name: Text, error: Option<Text>);
        /// Gives IR sizes to the pass of this name that has just ended.
        fn pass_add_sizes(name: Text, before: u64, after: u64);
        /// As [`Self::report`], for a status that named no op but is known to be about `op`, an index
        /// and a graph. Listeners still hear it as it was given.
        fn report_about(key: GivenKey, status: Status, op: Option<(i64, i64)>);
        /// An empty or null device is the host. 0 if there is no memory.
        fn track_begin(name: Text, device: Text) -> Track;
        /// Adds an event that the host timed to a track, from any thread.
        fn track_add(track: Track, event: &TrackEvent);
        /// Returns the listener's id. `kinds` is a mask of the [`Kind`]s that it hears.
        fn add_listener(kinds: u32, listener: Box<dyn Listener>) -> u64;
        /// Drops the listener once no thread is in a callback that was running at the time. That is
        /// before this returns or, if a callback calls it, when that callback has returned.
        fn remove_listener(id: u64) -> Result<()>;
        /// A profile of everything so far. Other threads go on recording meanwhile.
        fn snapshot() -> Result<Profile>;
    }

    /// Has the calling thread record on a track, or on itself again for 0. Returns where it recorded before.
    ///
    /// # Safety
    /// No call of this recorder may be further up the thread's stack, but for one that calls listeners.
    #[allow(unsafe_code)]
    pub unsafe fn track_switch(&self, track: Track) -> Track {
        // SAFETY: the caller's contract.
        self.enter(|context| unsafe { context.track_switch(track) })
    }

    /// # Safety
    /// As for [`Self::track_switch`].
    #[allow(unsafe_code)]
    pub unsafe fn track_end(&self, track: Track) {
        // SAFETY: the caller's contract.
        self.enter(|context| unsafe { context.track_end(track) });
    }

    /// Tells the listeners of some settings, and keeps the `pairs` of keys and values.
    pub fn report_settings<'a>(
        &self,
        name: Text,
        kind: Kind,
        report: &SettingsReport,
        pairs: impl Iterator<Item = (Text<'a>, Text<'a>)>,
    ) {
        self.enter(|context| context.report_settings(name, kind, report, pairs));
    }
}

/// These are as the recorder's, on any thread, and never let a panic out.
impl ThreadHandle {
    entering! {
        fn begin_id(id: Id) -> Span;
        fn end(span: Span);
        fn next(span: Span, id: Id) -> Span;
    }
}
