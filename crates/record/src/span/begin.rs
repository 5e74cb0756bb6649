//! The general path for beginning a span, and for adding an event that the host timed.

use opmeter_model::{Error, Kind, Loss, Phase, Result};

use crate::identity::{GivenKey, Id, Role, Scope, SpanKey, Status, Text, event_kind, traits};
use crate::shared::mode;
use crate::stats::{Details, Record, RecordType, RunId};
use crate::thread::{
    Context, Current, Entry, OpenSpan, Slot, Span, attention, flag, id_of, nearest_recorded, sequence_of,
};

/// How many open spans a begin looks through for one of its own row. Recursion repeats far sooner.
const RECURSION_REACH: usize = 128;

impl<'r> Context<'r> {
    /// The calling thread's lane, ready for the general path.
    #[inline]
    pub(super) fn attended(&'r self) -> Option<Current<'r>> {
        self.current().inspect(|lane| lane.attend())
    }

    /// As [`Self::attended`], unless recording is stopped.
    #[inline]
    pub fn if_recording(&'r self) -> Option<Current<'r>> {
        if self.is_enabled() { self.attended() } else { None }
    }

    /// As [`Self::if_recording`], unless the thread is in an unsampled run.
    #[inline]
    pub fn if_measuring(&'r self) -> Option<Current<'r>> {
        self.if_recording().filter(|lane| lane.skip().is_none())
    }

    /// A name's bytes. A null name is counted as misuse, and gets a name that says so.
    pub(super) fn name_of<'a>(&self, name: Text<'a>) -> &'a [u8] {
        if name.is_null() {
            self.count(Loss::NullName);
        }
        name.bytes()
    }

    /// Checks a host's key. Returns it twice: as listeners hear it, and as it is counted.
    pub(super) fn check<'a>(&self, key: GivenKey<'a>) -> Option<(SpanKey<Text<'a>>, SpanKey<&'a [u8]>)> {
        let Some(heard) = key.checked() else {
            self.count(Loss::InvalidArgument);
            return None;
        };
        Some((heard, heard.with_name(self.name_of(heard.name)).normalized()))
    }

    pub fn register(&'r self, key: GivenKey) -> Result<Id> {
        let unknown_kind = || Error::InvalidArgument(format!("{} is not a kind of event", key.kind));
        let key = key.checked().ok_or_else(unknown_kind)?.with_name(key.name.bytes()).normalized();
        self.catalog.lock().register(key, &self.arena, &self.budget).ok_or_else(|| self.over_budget())
    }

    #[inline(never)]
    pub fn begin_child(&'r self, parent: Span, key: GivenKey) -> Span {
        let begin = || {
            let (lane, was_skipped) = (self.if_recording()?, self.has_skipped(parent));
            let parent = if was_skipped { nearest_recorded(parent) } else { parent };
            if (parent == 0 || parent == lane.stack.top().token())
                && key.as_pass().is_none()
                && let Some(skipped) = lane.skip()
            {
                return Some(skipped);
            }
            let (heard, key) = match key.as_pass() {
                Some(pass) => (pass, pass.with_name(self.name_of(pass.name))),
                None => self.check(key)?,
            };
            let (scope, run) = match lane.stack.position(parent).map(|position| &lane.stack.open()[position])
            {
                None if parent == 0 => lane.here(),
                None => lane.scope_inside_foreign(parent).unwrap_or_else(|| {
                    if was_skipped {
                        return (lane.scope().unsampled(), lane.stack.top().run());
                    }
                    self.count(Loss::UnknownParent);
                    lane.here()
                }),
                // A pool's calling thread often takes a shard itself. Other spans are more likely recursive.
                Some(slot)
                    if key.kind.is_op() && slot.entry.get().plain_key().with_role(Role::Span) == key =>
                {
                    return Some(lane.open_shard(slot, heard));
                }
                Some(slot) => (Scope(slot.scope()), slot.run()),
            };
            Some(lane.open(lane.resolve(scope, &key)?, (scope, run), heard, None))
        };
        begin().unwrap_or(0)
    }

    /// `start` is a clock reading to use rather than taking one.
    #[inline(never)]
    pub(super) fn begin_id_at(&'r self, id: Id, start: Option<u64>) -> Span {
        let begin = || {
            let lane = self.if_recording()?;
            if let Some(skipped) = lane.skip() {
                return Some(skipped);
            }
            let key = lane.key_of_id(id)?;
            Some(lane.open(
                lane.resolve_id(id, &key)?,
                lane.here(),
                key.with_name(key.name.bytes().into()),
                start,
            ))
        };
        begin().unwrap_or(0)
    }

    pub(super) fn open_run(&'r self, model: Text, variant: Text, phase: Phase) -> Span {
        let key = SpanKey::unindexed(model.bytes(), Kind::Run).with_role(Role::Run(phase));
        let begin = || {
            let lane = self.attended()?;
            let entry = if variant.is_empty() {
                lane.resolve(lane.scope(), &key)
            } else {
                lane.resolve_variant(&key, variant.bytes())
            };
            let run = lane.open(entry?, lane.here(), key.with_name(model), None);
            lane.restart_run_order(run);
            Some(run)
        };
        begin().unwrap_or(0)
    }

    pub(super) fn open_pass(&'r self, name: Text) {
        let key = SpanKey::unindexed(self.name_of(name), Kind::Pass);
        if let Some(lane) = self.attended()
            && let Some(entry) = lane.resolve(lane.scope(), &key)
        {
            lane.open(entry, lane.here(), key.with_name(name), None);
        }
    }

    pub fn pass_add_sizes(&'r self, name: Text, before: u64, after: u64) {
        let Some(lane) = self.if_measuring() else { return };
        let key = SpanKey::unindexed(self.name_of(name), Kind::Pass);
        // A pass that is still open takes them too, since that is what the caller must mean.
        let open = Some(lane.stack.top().entry.get()).filter(|top| top.has_key(&key));
        let entry = lane.cache.find(lane.scope(), &key).or(open).or_else(|| lane.resolve(lane.scope(), &key));
        let Some(tag) = entry.map(|entry| entry.tag.as_a(RecordType::Sizes)) else { return };
        if lane.append(Record { start: before, end: after, child: 0, tag, sequence: 0 }) {
            lane.fold_and_exclude(self.options.clock.now());
        }
    }

    pub fn add_with(&'r self, key: GivenKey, value: u64, details: &Details) {
        match event_kind(key.kind) {
            Some(Kind::Telemetry | Kind::DelegateTelemetry) => {
                return self.report(key, Status::from_word(value));
            }
            // These carry a pointer, which this call has no room for.
            Some(Kind::Settings | Kind::DelegateSettings) => return self.count(Loss::InvalidArgument),
            _ => {}
        }
        if let Some(lane) = self.if_measuring() {
            lane.add_in(lane.scope(), key, value, details);
        }
    }

    pub(super) fn add_registered(&'r self, id: Id, duration_ns: u64) {
        if let Some(lane) = self.if_measuring()
            && let Some(key) = lane.key_of_id(id)
            && let Some(entry) = lane.resolve_id(id, &key)
        {
            lane.add(entry, key.with_name(key.name.bytes().into()), duration_ns, &Details::default());
        }
    }
}

impl<'r> Current<'r> {
    /// Deals with what other threads have asked for. The general path starts here.
    #[inline]
    pub fn attend(self) {
        if self.context().has_mode(mode::NEEDS_LIVE_FILE) {
            self.context().go_live_in_child();
        }
        let requests = self.take_requests();
        if requests & attention::RESET != 0 {
            self.cache.forget_paces();
            self.stack.open()[1..].iter().for_each(|slot| slot.add_flags(flag::PERHAPS_CUT));
        }
        if requests & attention::HANDED_ENDS != 0 {
            self.close_handed_spans();
        }
    }

    /// The scope and the run of a span that has no parent but the innermost open one.
    pub(super) fn here(self) -> (Scope, RunId) {
        (self.scope(), self.stack.top().run())
    }

    /// Finds the open span of `entry`'s own row that an event of `run` is inside, tells it so, and returns its id.
    fn enter_own_row(self, entry: &Entry, run: RunId) -> Option<u32> {
        let site = entry.has(traits::MAY_RECURSE).then(|| entry.site())??;
        let is_outer = |slot: &&Slot| {
            slot.run() == run && slot.flags() & flag::UNCOUNTED == 0 && slot.entry.get().site() == Some(site)
        };
        let outer =
            self.stack.innermost_first().take(RECURSION_REACH).map(|(_, slot)| slot).find(is_outer)?;
        outer.add_flags(flag::AROUND_ITSELF);
        Some(id_of(outer.token()))
    }

    /// `entry` was found in `scope`. `start` is a clock reading to use rather than taking one.
    fn open(
        self,
        mut entry: &'r Entry<'r>,
        (scope, run): (Scope, RunId),
        heard: SpanKey<Text>,
        start: Option<u64>,
    ) -> Span {
        let mut span = OpenSpan { run, ..OpenSpan::default() };
        if entry.key().kind == Kind::Run {
            span.flags = if entry.has(traits::INNER_RUN) { flag::RUN | flag::INNER_RUN } else { flag::RUN };
            span.outer = run;
        } else if scope.is_unsampled() {
            let span = OpenSpan { scope: entry.inside.unsampled().0, flags: flag::UNCOUNTED, ..span };
            return self.push(entry, span, heard, start);
        } else if let Some(outer) = self.enter_own_row(entry, run) {
            (span.flags, span.outer) = (flag::INSIDE_ITSELF, outer);
        } else if entry.has(traits::REPEATS) {
            // The earlier span has ended, and left open some that began in it.
            let key = entry.plain_key().with_role(Role::SpanAfresh);
            entry = self.own_entry(scope, &key).unwrap_or(entry);
        }
        self.push(entry, OpenSpan { scope: entry.inside.0, ..span }, heard, start)
    }

    /// A shard on its parent's own thread is no call, and its time stays its parent's.
    fn open_shard(self, parent: &Slot<'r>, heard: SpanKey<Text>) -> Span {
        let span = OpenSpan {
            scope: parent.scope(),
            run: parent.run(),
            flags: flag::UNCOUNTED,
            ..OpenSpan::default()
        };
        self.push(parent.entry.get(), span, heard, None)
    }

    /// Listeners and memory sampling come before the clock is read, so they are outside the span.
    fn push(
        self,
        entry: &'r Entry<'r>,
        mut span: OpenSpan,
        heard: SpanKey<Text>,
        start: Option<u64>,
    ) -> Span {
        let context = self.context();
        let memos = if context.is_enabled() && !Scope(span.scope).is_unsampled() {
            self.announce_begin(heard)
        } else {
            span.flags = span.flags & flag::RUN | flag::UNCOUNTED;
            None
        };
        if self.stack.is_full() {
            self.make_room_for_span();
        }
        let token = self.token_for(entry.is_step());
        let start = start.filter(|_| memos.is_none());
        if let Some(memos) = memos {
            span.flags |= self.keep_memos(token, memos);
        }
        let (below, is_run) = (self.stack.top().run(), span.flags & flag::RUN != 0);
        span.tag = entry.tag.0;
        if is_run {
            if span.flags & flag::UNCOUNTED == 0 {
                let (tag, scope) = self.plan_run(entry, token);
                (span.tag, span.scope) = (tag.0, scope.0);
            }
            span.run = id_of(token);
            self.begin_run(span.run);
        } else {
            self.follow_run(span.run);
        }
        if span.run != below && below != 0 {
            span.flags |= flag::INTERRUPTS;
        }
        if self.is_fold_due() {
            self.fold_and_exclude(context.options.clock.now());
        }
        let Some(slot) = self.stack.push() else { return 0 };
        slot.entry.set(entry);
        let start = start.unwrap_or_else(|| context.options.clock.now());
        slot.fill(&OpenSpan { token, start, ..span });
        token
    }

    /// Closes the stack's gaps or grows it. Failing that, it gives up the older half, which has most
    /// likely been leaked. Each frees enough slots to pay for the time that it takes.
    #[cold]
    pub(super) fn make_room_for_span(self) {
        let (context, mailbox) = (self.context(), &mut *self.lane().mailbox.lock());
        let (is_half_empty, has_some_room) =
            (self.stack.has_gaps_in_one_of(2), self.stack.has_gaps_in_one_of(16));
        self.stack.retain(&mut mailbox.frames, |_, _| true);
        if is_half_empty
            || self.stack.grow(&mut mailbox.frames, context).map(|()| mailbox.publish_all()).is_some()
            || has_some_room
        {
            return;
        }
        let open = self.stack.open();
        // The outermost few are more likely a run and its wrappers, still in use.
        let abandoned = 4..open.len() / 2;
        let tokens = open[abandoned.start].token()..open[abandoned.end].token();
        mailbox.memos.retain(|memo| !tokens.contains(&memo.token));
        open[abandoned.end].add_flags(flag::INTERRUPTS);
        self.stack.retain(&mut mailbox.frames, |position, frame| {
            if abandoned.contains(&position) {
                open[abandoned.start - 1].exclude(frame.child());
                context.count(Loss::AbandonedSpan);
            }
            !abandoned.contains(&position)
        });
    }

    pub fn add_in(self, scope: Scope, key: GivenKey, duration_ns: u64, details: &Details) {
        if let Some((heard, key)) = self.context().check(key)
            && let Some(entry) = self.resolve(scope, &key)
        {
            self.add(entry, heard, duration_ns, details);
        }
    }

    fn add(self, entry: &Entry, heard: SpanKey<Text>, duration_ns: u64, details: &Details) {
        let clock = &self.context().options.clock;
        let now = clock.now();
        // A runtime event has no duration: its value is unused.
        let counted_ns = if heard.kind == Kind::Runtime { 0 } else { duration_ns };
        self.stack.top().exclude(clock.rate_at(now).to_ticks(counted_ns));
        let (tag, sequence) =
            (entry.tag.as_a(RecordType::Added), sequence_of(self.token_for(entry.is_step())));
        let outer = self.enter_own_row(entry, self.stack.top().run());
        self.write(Record { start: now, end: counted_ns, child: 0, tag, sequence }, details, outer, now);
        self.announce(heard, |listener, event| listener.add(event, duration_ns));
    }
}
