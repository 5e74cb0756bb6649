//! What an adapter needs beyond the recording calls.
//!
//! An *adapter* turns one host's callbacks into those calls. It may have to remember things, for the
//! context or for a thread. Each such state is found by its Rust type, so any number of adapters can
//! share a context without knowing of each other.

use std::any::Any;

use opmeter_model::{Kind, Loss};

use crate::identity::{GivenKey, Role, SpanKey};
use crate::memory::Budget;
use crate::recorder::Recorder;
use crate::stats::Details;
use crate::thread::{Current, Span};

/// The innermost open span of a thread. With none open, its token is 0 and it is no op.
#[derive(Clone, Copy)]
pub struct Innermost {
    pub token: Span,
    /// How many spans are open.
    pub depth: usize,
    pub kind: Kind,
    /// -1 if it has none.
    pub graph: i64,
}

impl Recorder {
    /// An adapter's state for this context, made on first use. It lasts as long as the recorder.
    /// `make` runs under a lock, and must not call the recorder.
    pub fn adapter_state<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Option<&T> {
        // Under the lock, it is only made once, and a fork never catches it half made.
        let _control = self.control.lock();
        let known = self.adapters.iter().find_map(|state| state.downcast_ref());
        known.or_else(|| self.adapters.push(Box::new(make()), &Budget::unlimited())?.downcast_ref())
    }

    /// Calls `work` with an adapter's state for the calling thread, which starts as the default and
    /// is dropped when the thread exits. Neither `work` nor that drop may call the recorder.
    ///
    /// `None` if the thread has no lane and gets none, since recording is stopped or memory is short.
    pub fn with_thread_state<T: Any + Send + Default, R>(
        &self,
        work: impl FnOnce(&mut T, Innermost) -> R,
    ) -> Option<R> {
        self.enter(|context| {
            let lane = if context.is_enabled() { context.if_recording() } else { context.lanes.find() }?;
            let (top, depth) = (lane.stack.top(), lane.stack.depth());
            let SpanKey { kind, graph, .. } = *top.entry.get().key();
            let innermost = Innermost { token: top.token(), depth, kind, graph };
            let states = &mut *lane.adapter_states.borrow_mut();
            if let Some([state]) = states.iter_mut().find_map(|state| state.downcast_mut::<[T; 1]>()) {
                return Some(work(state, innermost));
            }
            let Some(mut state) =
                context.budget.reserve(states, 1).and_then(|()| context.budget.boxed(T::default()))
            else {
                // The event is still worth recording, though nothing will be remembered of it.
                context.count(Loss::OutOfMemory);
                return Some(work(&mut T::default(), innermost));
            };
            let outcome = work(&mut state[0], innermost);
            states.push(state);
            Some(outcome)
        })
    }

    /// Ends a span by the low 32 bits of its token, for a host whose handles are that short. The
    /// lowest 14 are never all ones, which leaves such a host values for "no span".
    pub fn end_by_short_token(&self, short: u32) {
        let is_it = |&token: &Span| token != 0 && token as u32 == short;
        self.enter(|context| {
            let here = |lane: Current| lane.stack.innermost_first().map(|(_, slot)| slot.token()).find(is_it);
            let elsewhere = || {
                let mailbox = context.lanes.of_token(short.into())?.mailbox.lock();
                mailbox.frames.spans().map(|span| span.token).find(is_it)
            };
            match context.lanes.find().and_then(here).or_else(elsewhere) {
                Some(span) => context.end(span),
                None => context.count(Loss::StrayEnd),
            }
        });
    }

    /// Adds an operator of a delegate's partition that has no span. `partition` counts the partitions
    /// of the key's graph, and names this one in reports.
    pub fn add_in_partition(&self, partition: i64, key: GivenKey, duration_ns: u64) {
        self.enter(|context| {
            let Some(lane) = context.if_measuring() else { return };
            let parent = SpanKey::new(&b""[..], Kind::Op, partition, key.graph)
                .normalized()
                .with_role(Role::Partition);
            let scope = lane.own_entry(lane.scope(), &parent).map_or(lane.scope(), |entry| entry.inside);
            lane.add_in(scope, key, duration_ns, &Details::default());
        });
    }
}
