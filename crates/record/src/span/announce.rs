//! Tells listeners of events, and samples memory. Both work around a span, outside its time.
//!
//! Each gets a value at a span's begin that its end will need: a listener's handle, or the peak
//! resident size. Such a value is kept as a [`Memo`] in the lane's mailbox, where an end on any thread
//! can find it.

use opmeter_model::{Error, Kind, Loss, Result};
use opmeter_sys::process::peak_resident_bytes;

use crate::identity::{SpanKey, Terminated, Text};
use crate::listeners::{Listener, Subscription};
use crate::shared::mode;
use crate::stats::Details;
use crate::thread::{Context, Current, Lane, Memo, Span};

impl<'r> Context<'r> {
    pub fn add_listener(&self, kinds: u32, listener: Box<dyn Listener>) -> u64 {
        let mut control = self.control.lock();
        control.listeners_added += 1;
        self.listeners.push(Subscription { id: control.listeners_added, kinds, listener });
        self.set_mode(mode::HAS_LISTENERS, true, &control);
        control.listeners_added
    }

    pub fn remove_listener(&'r self, id: u64) -> Result<()> {
        let control = self.control.lock();
        let unlinked = self.listeners.unlink(|subscription| subscription.id == id);
        self.set_mode(mode::HAS_LISTENERS, !self.listeners.is_empty(), &control);
        drop(control);
        let unlinked =
            unlinked.ok_or_else(|| Error::NotFound(format!("the context has no listener {id}")))?;
        match self.lanes.find() {
            Some(lane) => lane.listeners.free(unlinked),
            None => unlinked.free(),
        }
        Ok(())
    }
}

impl Lane<'_> {
    /// Gives a span the growth of the peak resident size, unless the host gave its own figure.
    pub(super) fn add_memory_growth(&self, token: Span, details: &mut Details) {
        if self.context.options.process_memory
            && let Some((memo, _)) = self.take_memo(token, |listener| listener == Memo::PEAK_MEMORY)
        {
            details
                .memory_bytes
                .get_or_insert(peak_resident_bytes().saturating_sub(memo.value).cast_signed());
        }
    }
}

impl Current<'_> {
    /// Events that a callback itself causes are recorded but not announced, or it might never return.
    fn for_each_listener(
        self,
        event: SpanKey<Text>,
        mut each: impl FnMut(&Subscription, &SpanKey<Terminated>),
    ) {
        if !self.context().has_listeners() || self.listeners.is_visiting() {
            return;
        }
        let announced = event.name.terminated(|name| {
            self.listeners.visit(|subscription| {
                if subscription.kinds & event.kind as u32 != 0 {
                    each(subscription, &event.with_name(name));
                }
            });
        });
        if announced.is_none() {
            self.context().count(Loss::OutOfMemory);
        }
    }

    #[inline]
    pub(super) fn announce(self, event: SpanKey<Text>, call: impl Fn(&dyn Listener, &SpanKey<Terminated>)) {
        self.for_each_listener(event, |subscription, event| call(&*subscription.listener, event));
    }

    /// Returns the memos for [`Self::keep_memos`], or `None` if nothing listens and nothing is sampled.
    pub(super) fn announce_begin(self, event: SpanKey<Text>) -> Option<Vec<Memo>> {
        let context = self.context();
        let samples_memory = context.options.process_memory && event.kind != Kind::Run;
        if !context.has_listeners() && !samples_memory {
            return None;
        }
        let mut memos = self.spare_memos.take();
        let mut add = |listener, value| {
            if memos.try_reserve(1).is_err() {
                return context.count(Loss::OutOfMemory);
            }
            // The memory's memo goes first, since an end needs it before it calls the listeners.
            let position = if listener == Memo::PEAK_MEMORY { 0 } else { memos.len() };
            memos.insert(position, Memo { token: 0, listener, value });
        };
        self.for_each_listener(event, |subscription, event| {
            if let Some(handle) = subscription.listener.begin(event) {
                add(subscription.id, handle);
            }
        });
        if samples_memory {
            add(Memo::PEAK_MEMORY, peak_resident_bytes());
        }
        Some(memos)
    }

    pub(super) fn keep_memos(self, token: Span, mut memos: Vec<Memo>) {
        let (context, kept) = (self.context(), &mut self.lane().mailbox.lock().memos);
        match context.budget.reserve_in_queue(kept, memos.len()) {
            Some(()) => kept.extend(memos.iter().map(|&memo| Memo { token, ..memo })),
            None => context.count(Loss::OutOfMemory),
        }
        memos.clear();
        self.spare_memos.set(memos);
    }

    /// Tells the listeners that heard the span begin, and are still there. `lane` is the span's.
    pub(super) fn announce_end(self, lane: &Lane, token: Span, metadata: Option<[i64; 2]>) {
        while let Some((memo, has_more)) = lane.take_memo(token, |_| true) {
            self.listeners.visit(|subscription| {
                if subscription.id == memo.listener {
                    subscription.listener.end(memo.value, metadata);
                }
            });
            if !has_more {
                break;
            }
        }
    }
}
