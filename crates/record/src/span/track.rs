//! Tracks: sequences of work that are not threads.
//!
//! A track has a lane, as a thread does. A thread that switches to it sets its own lane aside and owns
//! the track's instead, so every recording call works on a track unchanged, the fast path too. Spans
//! stay in the track's lane when it moves to another thread, as a fiber does.
//!
//! An event that is added to a track needs no stack. It is folded straight into the track's totals,
//! under their lock, so any thread can add one at any time.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use opmeter_model::{Kind, Loss, Phase};

use crate::identity::{Catalog, GivenKey, NO_NAME, OVERFLOW, Placement, Role, RunName, Scope, SpanKey, Text};
use crate::memory::Budget;
use crate::stats::{Details, Record, RecordType, Tag, Totals};
use crate::thread::{Context, Current, Lane, Unowned, sequence_of};

/// Stands for a track. 0 is none, or the thread itself. No value is used twice.
pub type Track = u64;

/// An event that the host timed on a track.
pub struct TrackEvent<'a> {
    pub key: GivenKey<'a>,
    /// On the context's clock.
    pub start_ns: u64,
    pub duration_ns: u64,
    /// The model, variant and phase. Without them, it belongs to the calling thread's run.
    pub run: Option<(&'a [u8], &'a [u8], Phase)>,
    pub details: Details<'a>,
}

impl<'r> Context<'r> {
    pub fn track_begin(&'r self, name: Text, device: Text) -> Track {
        self.go_live_in_child();
        let begin = || {
            let (device, scope) = {
                let catalog = &mut *self.catalog.lock();
                let device = catalog.names.intern(device.or_empty().bytes(), &self.arena, &self.budget)?;
                let outermost = SpanKey::elsewhere(device).with_name(NO_NAME);
                let scope = match device {
                    NO_NAME => Scope::ROOT,
                    _ => catalog.tree.place(Scope::ROOT, outermost, NO_NAME, &self.budget)?.inside,
                };
                catalog.publish(None);
                (device, scope)
            };
            let (lane, track) = self.lanes.admit_track(self, self.name_of(name), device)?;
            lane.set_device(device, scope);
            lane.track.store(track, Release);
            lane.open_as_track();
            Some(track)
        };
        begin().unwrap_or_else(|| {
            self.count(Loss::OutOfMemory);
            0
        })
    }

    fn lane_of_track(&self, track: Track) -> Option<&'r Lane<'r>> {
        self.lanes.of_token(track).filter(|lane| track != 0 && lane.track.load(Acquire) == track)
    }

    /// Returns the track that the thread was on. If `track` cannot be had, the thread is on none.
    ///
    /// # Safety
    /// No call of this context may be further up the thread's stack, but for one that calls listeners.
    pub unsafe fn track_switch(&'r self, track: Track) -> Track {
        let from = if track == 0 { self.lanes.find() } else { self.current() };
        let Some(from) = from else { return 0 };
        let previous = from.lane().track.load(Relaxed);
        if previous == track {
            return previous;
        }
        if from.listeners.is_visiting() {
            self.count(Loss::UnusableTrack);
            return previous;
        }
        let Some(home) = (if previous == 0 { Some(from.lane()) } else { from.lane().partner.get() }) else {
            return previous;
        };
        if previous == 0 {
            from.attend();
            from.left_at.set((from.stack.depth() > 0).then(|| self.options.clock.now()));
        }
        // SAFETY: by the caller's contract this is the only proof, and it is not used again.
        unsafe { from.give_up(if previous == 0 { Unowned::Away } else { Unowned::IdleTrack }) };
        if let Some(to) = self.take_track(track, home).or_else(|| Self::come_home(home)) {
            self.lanes.take_shortcut(to);
        }
        previous
    }

    fn take_track(&'r self, track: Track, home: &'r Lane<'r>) -> Option<Current<'r>> {
        let taken = self.lane_of_track(track).and_then(|lane| {
            // First, so that the thread finds the track from the moment that it owns it.
            home.partner.set(lane);
            let taken = lane.take(Unowned::IdleTrack)?;
            if lane.track.load(Acquire) != track {
                // SAFETY: the proof was only just made. Another track has had the lane since it was found.
                unsafe { taken.give_up(Unowned::IdleTrack) };
                return None;
            }
            lane.partner.set(home);
            Some(taken)
        });
        if taken.is_none() && track != 0 {
            self.count(Loss::UnusableTrack);
        }
        taken
    }

    /// The time that the thread gave to tracks is not the self time of its own open span.
    fn come_home(home: &'r Lane<'r>) -> Option<Current<'r>> {
        let home = home.take(Unowned::Away)?;
        if let Some(left_at) = home.left_at.take() {
            home.exclude_since(left_at);
        }
        Some(home)
    }

    /// The track's open spans become orphans, as a thread's do.
    ///
    /// # Safety
    /// As for [`Self::track_switch`].
    pub unsafe fn track_end(&'r self, track: Track) {
        if track == 0 {
            return;
        }
        // SAFETY: the caller's contract.
        let previous = unsafe { self.track_switch(track) };
        let is_it =
            |lane: &Current| lane.lane().track.load(Relaxed) == track && !lane.listeners.is_visiting();
        if let Some(ending) = self.lanes.find().filter(is_it) {
            let (lane, home) = (ending.lane(), ending.lane().partner.get());
            lane.track.store(0, Release);
            ending.pack_up();
            lane.set_device(NO_NAME, Scope::ROOT);
            // SAFETY: as in `track_switch`.
            unsafe { ending.vacate() };
            if let Some(home) = home.and_then(Self::come_home) {
                self.lanes.take_shortcut(home);
            }
        }
        if previous != track {
            // SAFETY: the caller's contract.
            unsafe { self.track_switch(previous) };
        }
    }

    pub fn track_add(&'r self, track: Track, event: &TrackEvent) {
        if track == 0 || !self.is_enabled() {
            return;
        }
        let Some((heard, key)) = self.check(event.key) else { return };
        if !key.kind.is_op() && key.kind != Kind::Default {
            return self.count(Loss::InvalidArgument);
        }
        let Some(lane) = self.lane_of_track(track) else { return self.count(Loss::UnusableTrack) };
        let caller = self.lanes.find().inspect(|caller| caller.attend()).map_or(Scope::ROOT, Current::scope);
        if event.run.is_none() && caller.is_unsampled() {
            return;
        }
        // Only the host can tell which run such an event is of.
        if event.run.is_some() && self.allowance.is_some() && !self.host_knows_of_sampling.load(Relaxed) {
            self.count(Loss::UncheckedTrackEvent);
        }
        self.go_live_in_child();
        let now = self.options.clock.now();
        {
            let totals = &mut *lane.lock_totals();
            let Some(tag) = self.tag_on_track(lane, totals, caller, key, event) else {
                return self.count(Loss::OutOfMemory);
            };
            let (tag, sequence) = (tag.as_a(RecordType::Placed), sequence_of(lane.next_token()));
            let record = Record { start: event.start_ns, end: event.duration_ns, child: now, tag, sequence };
            let rate = self.options.clock.rate_at(now);
            totals.fold_apart(rate, &self.budget, |fold| event.details.emit(record, None, fold));
        }
        if self.has_listeners()
            && let Some(caller) = self.current()
        {
            caller.announce(heard, |listener, heard| listener.add(heard, event.duration_ns));
        }
    }

    fn tag_on_track(
        &'r self,
        lane: &Lane,
        totals: &mut Totals,
        caller: Scope,
        key: SpanKey<&[u8]>,
        event: &TrackEvent,
    ) -> Option<Tag> {
        let (catalog, device) = (&mut *self.catalog.lock(), lane.device.load(Relaxed));
        let mut tag = |key: SpanKey<&[u8]>, is_overflow: bool, budget: &Budget| {
            let mut intern = |name| catalog.names.intern(name, &self.arena, budget);
            let run = match event.run {
                _ if is_overflow => None,
                Some((model, variant, phase)) => {
                    Some(RunName { model: intern(model)?, variant: intern(variant)?, phase })
                }
                None => catalog.tree.run_around(caller),
            };
            totals.tag_for(&key, &self.place_on_track(catalog, run, device, &key, budget)?, false, 0, budget)
        };
        // With no budget at all, only an event that has been seen before succeeds.
        let none = Budget::new(0);
        let own = tag(key, false, if self.budget.has_room_for_rows() { &self.budget } else { &none });
        own.or_else(|| {
            tag(SpanKey::unindexed(OVERFLOW, key.kind), true, &self.budget)
                .inspect(|_| self.count(Loss::Overflow))
        })
    }

    fn place_on_track(
        &'r self,
        catalog: &mut Catalog<'r>,
        run: Option<RunName>,
        device: u32,
        key: &SpanKey<&[u8]>,
        budget: &Budget,
    ) -> Option<Placement> {
        let mut scope = Scope::ROOT;
        if let Some(RunName { model, variant, phase }) = run {
            let run = SpanKey::unindexed(model, Kind::Run).with_role(Role::Run(phase));
            scope = catalog.tree.place(scope, run, variant, budget)?.inside;
        }
        let crossing =
            catalog.tree.place(scope, SpanKey::elsewhere(device).with_name(NO_NAME), NO_NAME, budget)?;
        Some(catalog.place(crossing.inside, key, &self.arena, budget)?.0)
    }
}
