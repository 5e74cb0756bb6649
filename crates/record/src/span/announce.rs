//! Tells listeners of events, and samples memory. Both work around a span, outside its time.
//!
//! Each gets a value at a span's begin that its end will need: a listener's handle, or the peak
//! resident size. Such a value is kept as a [`Memo`] among the lane's handles or in its mailbox, where
//! an end on any thread can find it.

use opmeter_model::{Error, Kind, Loss, Result};
use opmeter_sys::process::peak_resident_bytes;

use crate::identity::{SpanKey, Terminated, Text};
use crate::listeners::{Listener, Subscription};
use crate::shared::mode;
use crate::stats::Details;
use crate::thread::{Context, Current, Lane, Memo, Span, flag};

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

/// What a span's end will need.
#[derive(Default)]
pub(super) struct Memos {
    /// That of the first listener that gave one.
    handle: Option<Memo>,
    others: Option<Vec<Memo>>,
}

impl Current<'_> {
    /// Events that a callback itself causes are recorded but not announced, or it might never return.
    #[inline(always)]
    fn for_each_listener(self, event: &SpanKey<Terminated>, mut each: impl FnMut(&Subscription)) {
        if !self.listeners.is_visiting() {
            self.listeners.visit(|subscription| {
                if subscription.kinds & event.kind as u32 != 0 {
                    each(subscription);
                }
            });
        }
    }

    /// Calls `tell` with the key as listeners need it, if there are any.
    fn if_heard(self, event: SpanKey<Text>, tell: impl FnOnce(&SpanKey<Terminated>)) {
        if self.context().has_listeners()
            && event.name.terminated(|name| tell(&event.with_name(name))).is_none()
        {
            self.context().count(Loss::OutOfMemory);
        }
    }

    #[inline]
    pub(super) fn announce(self, event: SpanKey<Text>, call: impl Fn(&dyn Listener, &SpanKey<Terminated>)) {
        self.if_heard(event, |event| self.for_each_listener(event, |it| call(&*it.listener, event)));
    }

    /// Returns the memos for [`Self::keep_memos`], or `None` if nothing listens and nothing is sampled.
    pub(super) fn announce_begin(self, event: SpanKey<Text>) -> Option<Memos> {
        let context = self.context();
        let samples_memory = context.options.process_memory && event.kind != Kind::Run;
        if !context.has_listeners() && !samples_memory {
            return None;
        }
        let mut memos = Memos::default();
        self.if_heard(event, |event| self.tell_of_begin(event, &mut memos));
        if samples_memory {
            self.add_memo(
                &mut memos,
                Memo { token: 0, listener: Memo::PEAK_MEMORY, value: peak_resident_bytes() },
            );
        }
        Some(memos)
    }

    #[inline(always)]
    pub(super) fn tell_of_begin(self, event: &SpanKey<Terminated>, memos: &mut Memos) {
        self.for_each_listener(event, |subscription| {
            let Some(value) = subscription.listener.begin(event) else { return };
            let memo = Memo { token: 0, listener: subscription.id, value };
            match memos.handle {
                None => memos.handle = Some(memo),
                Some(_) => self.add_memo(memos, memo),
            }
        });
    }

    /// Keeps them in the order that an end takes them: the memory's, and then by listener.
    #[inline(never)]
    fn add_memo(self, memos: &mut Memos, memo: Memo) {
        let others = memos.others.get_or_insert_with(|| self.spare_memos.take());
        if others.try_reserve(1).is_err() {
            return self.context().count(Loss::OutOfMemory);
        }
        others.insert(others.partition_point(|other| other.listener < memo.listener), memo);
    }

    /// For a span that is about to be pushed. Returns the flags that it gets.
    #[inline(always)]
    pub(super) fn keep_memos(self, token: Span, mut memos: Memos) -> u32 {
        let mut flags = 0;
        match memos.handle {
            Some(memo) if self.lane().handles.keep(self.stack.depth(), Memo { token, ..memo }) => {
                flags = flag::HAS_HANDLE
            }
            Some(memo) => self.add_memo(&mut memos, memo),
            None => {}
        }
        memos.others.map_or(flags, |others| flags | self.post_memos(token, others))
    }

    #[inline(never)]
    fn post_memos(self, token: Span, mut memos: Vec<Memo>) -> u32 {
        let (context, kept) = (self.context(), &mut self.lane().mailbox.lock().memos);
        match context.budget.reserve_in_queue(kept, memos.len()) {
            Some(()) => kept.extend(memos.iter().map(|&memo| Memo { token, ..memo })),
            None => context.count(Loss::OutOfMemory),
        }
        memos.clear();
        self.spare_memos.set(memos);
        flag::HAS_MEMOS
    }

    /// Tells the listeners that heard the span begin, and are still there. `lane` and `flags` are the span's.
    #[inline(always)]
    pub(super) fn announce_end(self, lane: &Lane, token: Span, flags: u32, metadata: Option<[i64; 2]>) {
        if flags & flag::HAS_HANDLE != 0
            && let Some(memo) = lane.handles.take(token)
        {
            self.tell_of_end(memo, metadata);
        }
        let mut has_more = flags & flag::HAS_MEMOS != 0;
        while has_more && let Some((memo, is_followed)) = lane.take_memo(token, |_| true) {
            self.tell_of_end(memo, metadata);
            has_more = is_followed;
        }
    }

    #[inline(always)]
    fn tell_of_end(self, memo: Memo, metadata: Option<[i64; 2]>) {
        self.listeners.visit(|subscription| {
            if subscription.id == memo.listener {
                subscription.listener.end(memo.value, metadata);
            }
        });
    }
}
