//! The general path for beginning a span, and for adding an event that the host timed.

use opmeter_model::{Error, Kind, Loss, Phase, Result};

use crate::identity::{GivenKey, Id, Role, Scope, SpanKey, Status, Text, event_kind};
use crate::stats::{Details, Record, RecordType};
use crate::thread::{Context, Current, Entry, OpenSpan, Span, attention, flag, sequence_of};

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

    pub fn begin_child(&'r self, parent: Span, key: GivenKey) -> Span {
        let begin = || {
            let (lane, (heard, key)) = (self.if_recording()?, self.check(key)?);
            let scope = if parent == 0 { lane.scope() } else { lane.scope_inside(parent) };
            Some(lane.open(lane.resolve(scope, &key)?, heard, None))
        };
        begin().unwrap_or(0)
    }

    /// `start` is a clock reading to use rather than taking one.
    pub(super) fn begin_id_at(&'r self, id: Id, start: Option<u64>) -> Span {
        let begin = || {
            let lane = self.if_recording()?;
            let key = lane.key_of_id(id)?;
            Some(lane.open(lane.resolve_id(id, &key)?, key.with_name(key.name.bytes().into()), start))
        };
        begin().unwrap_or(0)
    }

    pub(super) fn open_run(&'r self, model: Text, phase: Phase) -> Span {
        let key = SpanKey::unindexed(model.bytes(), Kind::Run).with_role(Role::Run(phase));
        let begin = || {
            let lane = self.attended()?;
            let run = lane.open(lane.resolve(lane.scope(), &key)?, key.with_name(model), None);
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
            lane.open(entry, key.with_name(name), None);
        }
    }

    pub fn pass_add_sizes(&'r self, name: Text, before: u64, after: u64) {
        let Some(lane) = self.if_recording() else { return };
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
        if let Some(lane) = self.if_recording() {
            lane.add_in(lane.scope(), key, value, details);
        }
    }

    pub(super) fn add_registered(&'r self, id: Id, duration_ns: u64) {
        if let Some(lane) = self.if_recording()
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
        let requests = self.take_requests();
        if requests & attention::RESET != 0 {
            self.stack.open()[1..].iter().for_each(|slot| slot.add_flags(flag::PERHAPS_CUT));
        }
        if requests & attention::HANDED_ENDS != 0 {
            self.close_handed_spans();
        }
    }

    /// Listeners and memory sampling come before the clock is read, so they are outside the span.
    fn open(self, entry: &'r Entry<'r>, heard: SpanKey<Text>, start: Option<u64>) -> Span {
        let context = self.context();
        let mut flags = if entry.key().kind == Kind::Run { flag::RUN } else { 0 };
        let memos = if context.is_enabled() {
            self.announce_begin(heard)
        } else {
            flags |= flag::UNCOUNTED;
            None
        };
        if self.stack.is_full() {
            self.make_room_for_span();
        }
        let token = self.token_for(entry.is_step());
        let start = start.filter(|_| memos.is_none());
        if let Some(memos) = memos {
            flags |= flag::HAS_MEMOS;
            self.keep_memos(token, memos);
        }
        let Some(slot) = self.stack.push() else { return 0 };
        slot.entry.set(entry);
        let start = start.unwrap_or_else(|| context.options.clock.now());
        slot.fill(&OpenSpan { token, start, child: 0, tag: entry.tag.0, scope: entry.inside.0, flags });
        token
    }

    /// Grows the stack or, failing that, gives up its older half, which has most likely been leaked.
    #[cold]
    fn make_room_for_span(self) {
        let (context, mailbox) = (self.context(), &mut *self.lane().mailbox.lock());
        if self.stack.grow(&mut mailbox.frames, &context.arena, &context.budget).is_some() {
            return;
        }
        let open = self.stack.open();
        // The outermost few are more likely a run and its wrappers, still in use.
        let abandoned = 4..open.len() / 2;
        let tokens = open[abandoned.start].token()..open[abandoned.end].token();
        mailbox.memos.retain(|memo| !tokens.contains(&memo.token));
        self.stack.retain(abandoned.start, &mut mailbox.frames, |position, frame| {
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
        self.write(Record { start: now, end: counted_ns, child: 0, tag, sequence }, details, now);
        self.announce(heard, |listener, event| listener.add(event, duration_ns));
    }
}
