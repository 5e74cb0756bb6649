//! The general path for beginning a span and for adding a finished event.
#![forbid(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use crate::identity::call_tree::{Key, Registered, Role, Scope};
use crate::listeners::list::Heard;
use crate::span::end::flag;
use crate::stats::record::{Details, Record, What};
use crate::thread::cache::{EntryRef, IdKey};
use crate::thread::frame::OpenSpan;
use crate::thread::lane::{Current, sequence_of};
use crate::{Id, Recorder, Span, Subject, Text, event_kind};
use opmeter_model::{Kind, Loss, Phase};

/// The name of the rows that take what the budget has no room for.
pub const OVERFLOW: &[u8] = b"(overflow)";

impl Recorder {
    /// The calling thread's lane, ready for the general path.
    #[inline]
    pub(crate) fn attended(&self) -> Option<Current<'_>> {
        self.current().inspect(|lane| lane.attend())
    }

    /// As [`Self::attended`], unless recording is stopped.
    #[inline]
    pub(crate) fn if_recording(&self) -> Option<Current<'_>> {
        if self.is_enabled() { self.attended() } else { None }
    }

    pub(crate) fn name_of<'a>(&self, name: Text<'a>) -> &'a [u8] {
        if name.is_null() {
            self.count(Loss::NullName);
        }
        name.bytes()
    }

    pub(crate) fn key_of<'a>(&self, subject: Subject<'a>) -> Option<Key<'a>> {
        let Some(kind) = event_kind(subject.kind) else {
            self.count(Loss::InvalidArgument);
            return None;
        };
        Some(Key::new(self.name_of(subject.name), kind, subject.index, subject.graph))
    }

    /// Begins a span inside `parent`, which may be open on any thread. 0 is the innermost open span.
    #[inline(never)]
    pub fn begin_child(&self, parent: Span, subject: Subject) -> Span {
        let begin = || {
            let (lane, key) = (self.if_recording()?, self.key_of(subject)?);
            let scope = if parent == 0 { lane.scope() } else { lane.scope_inside(parent) };
            Some(lane.open(lane.resolve(scope, &key)?, subject, None))
        };
        begin().unwrap_or(0)
    }

    /// `start` is a clock reading to use rather than taking one.
    #[inline(never)]
    pub(crate) fn begin_id_at(&self, id: Id, start: Option<u64>) -> Span {
        let begin = || {
            let lane = self.if_recording()?;
            let key = lane.key_of_id(id)?;
            Some(lane.open(lane.resolve_id(id, &key)?, key.subject(), start))
        };
        begin().unwrap_or(0)
    }

    #[inline(never)]
    pub(crate) fn open_run(&self, model: Text, phase: Phase) -> Span {
        let key = Key::new(model.bytes(), Kind::Run, -1, -1).with_role(Role::Run(phase));
        let begin = || {
            let lane = self.attended()?;
            let run =
                lane.open(lane.resolve(lane.scope(), &key)?, Subject::new(model, Kind::Run, -1, -1), None);
            lane.order_origin.set(sequence_of(run).wrapping_add(1));
            Some(run)
        };
        begin().unwrap_or(0)
    }

    /// A pass begun while recording is stopped is not counted, but its end still finds it.
    #[inline(never)]
    pub(crate) fn open_pass(&self, name: Text) {
        let key = Key::new(self.name_of(name), Kind::Pass, -1, -1);
        if let Some(lane) = self.attended()
            && let Some(entry) = lane.resolve(lane.scope(), &key)
        {
            lane.open(entry, Subject::new(name, Kind::Pass, -1, -1), None);
        }
    }

    /// Gives IR sizes to the pass of this name that has just ended.
    pub fn pass_add_sizes(&self, name: Text, before: u64, after: u64) {
        let Some(lane) = self.if_recording() else { return };
        let key = Key::new(self.name_of(name), Kind::Pass, -1, -1);
        // A pass that is still open takes them too, since that is what the caller must mean.
        let open = Some(lane.entry_of(lane.stack.top())).filter(|top| top.key() == key);
        let entry =
            lane.entries.find(lane.scope(), &key).or(open).or_else(|| lane.resolve(lane.scope(), &key));
        if let Some(entry) = entry {
            let note =
                Record { start: before, end: after, child: 0, tag: entry.tag.as_a(What::Sizes), sequence: 0 };
            lane.pending.push(note.to_words());
            if lane.is_fold_due() {
                lane.fold_and_exclude(self.options.clock.now());
            }
        }
    }

    /// As [`Self::add`], with details.
    pub fn add_with(&self, subject: Subject, value: u64, details: &Details) {
        match event_kind(subject.kind) {
            Some(Kind::Telemetry | Kind::DelegateTelemetry) => return self.report(subject, value),
            // These carry a pointer, which this call has no room for.
            Some(Kind::Settings | Kind::DelegateSettings) => return self.count(Loss::InvalidArgument),
            _ => {}
        }
        if let Some(lane) = self.if_recording() {
            lane.add_in(lane.scope(), subject, value, details);
        }
    }

    pub(crate) fn add_registered(&self, id: Id, duration_ns: u64) {
        if let Some(lane) = self.if_recording()
            && let Some(key) = lane.key_of_id(id)
            && let Some(entry) = lane.resolve_id(id, &key)
        {
            lane.add(entry, key.subject(), duration_ns, &Details::default());
        }
    }
}

impl IdKey {
    fn key(&self) -> Key<'_> {
        Key::new(self.name.bytes(), self.kind, self.index, self.graph)
    }

    fn subject(&self) -> Subject<'_> {
        Subject::new(self.name.text(), self.kind, self.index, self.graph)
    }
}

impl Current<'_> {
    fn key_of_id(self, id: Id) -> Option<IdKey> {
        if let Some(key) = self.entries.id_key(id) {
            return Some(key);
        }
        let recorder = self.recorder();
        let _unforkable = self.lock_totals();
        let catalog = recorder.catalog.lock();
        let Some(&Registered { name, kind, index, graph }) =
            catalog.registered.values().get(id.wrapping_sub(1) as usize)
        else {
            recorder.count(Loss::InvalidArgument);
            return None;
        };
        let key = IdKey { name: catalog.names.kept(name), kind, index, graph };
        self.entries.remember_id(id, key, &recorder.budget);
        Some(key)
    }

    pub(crate) fn knows_id(self, id: Id) -> bool {
        let entry = |key: IdKey| self.entries.find(self.scope(), &key.key());
        self.entries.id_key(id).and_then(entry).is_some()
    }

    fn resolve_id(self, id: Id, key: &IdKey) -> Option<EntryRef> {
        let guess = self.entries.guess();
        if guess.is_for_id(id, self.scope().0) {
            self.entries.confirm(guess);
            return Some(guess);
        }
        let key = key.key();
        let entry = self.resolve(self.scope(), &key)?;
        if entry.key() == key {
            entry.id.set(id);
        }
        Some(entry)
    }

    /// The entry for an event: its own, or else an overflow entry.
    pub(crate) fn resolve(self, scope: Scope, key: &Key) -> Option<EntryRef> {
        let entry = self.own_entry(scope, key).or_else(|| self.overflow_entry(scope, key))?;
        self.entries.learn(entry);
        Some(entry)
    }

    pub(crate) fn own_entry(self, scope: Scope, key: &Key) -> Option<EntryRef> {
        let known = self.entries.find(scope, key).or_else(|| self.entries.find(scope.without_callers(), key));
        known.or_else(
            || if self.recorder().budget.has_room_for_rows() { self.create(scope, key) } else { None },
        )
    }

    #[cold]
    fn overflow_entry(self, scope: Scope, key: &Key) -> Option<EntryRef> {
        let (role, scope) = match key.role {
            Role::Status(word) => (Role::Status((word as u32 != 0).into()), scope.without_callers()),
            Role::Run(_) => (key.role, Scope::ROOT),
            role => (role, scope.without_callers()),
        };
        let key = Key::new(OVERFLOW, key.kind, -1, -1).with_role(role);
        let entry = self.entries.find(scope, &key).or_else(|| self.create(scope, &key));
        self.recorder().count(if entry.is_some() { Loss::Overflow } else { Loss::OutOfMemory });
        entry
    }

    #[cold]
    fn create(self, scope: Scope, key: &Key) -> Option<EntryRef> {
        let Recorder { budget, catalog, .. } = self.recorder();
        let run_order = sequence_of(self.next_token.load(Relaxed)).wrapping_sub(self.order_origin.get());
        let mut totals = self.lock_totals();
        let (placed, name) = {
            let mut catalog = catalog.lock();
            let placed = catalog.place(scope, key, budget)?;
            let name = catalog.names.kept(placed.name);
            (placed, name)
        };
        let tag = totals.tag_for(key, &placed, run_order.into(), budget)?;
        self.entries.follow_cells(&totals.hot);
        self.entries.insert(key, &placed, name, tag, budget)
    }

    /// Takes the next token for an event of `entry`.
    pub(crate) fn token_for(self, entry: EntryRef) -> Span {
        if !entry.is_summarized() {
            self.skip_in_run_order();
        }
        self.take_token()
    }

    /// Listeners and memory sampling come before the clock is read, outside the span.
    fn open(self, entry: EntryRef, subject: Subject, start: Option<u64>) -> Span {
        let recorder = self.recorder();
        let mut flags = if entry.kind == Kind::Run { flag::RUN } else { 0 };
        let notes = if recorder.is_enabled() {
            self.announce_begin(Heard::of(subject, entry.kind))
        } else {
            flags |= flag::UNCOUNTED;
            None
        };
        if self.stack.is_full() {
            self.make_room_for_span();
        }
        let token = self.token_for(entry);
        let start = start.filter(|_| notes.is_none());
        if let Some(notes) = notes {
            flags |= flag::NOTED;
            self.keep_notes(token, notes);
        }
        let Some(frame) = self.stack.push() else { return 0 };
        let start = start.unwrap_or_else(|| recorder.options.clock.now());
        frame.fill(&OpenSpan {
            token,
            start,
            child: 0,
            entry: entry.address(),
            scope: entry.inside.0,
            flags,
        });
        token
    }

    pub(crate) fn add_in(self, scope: Scope, subject: Subject, duration_ns: u64, details: &Details) {
        if let Some(entry) = self.recorder().key_of(subject).and_then(|key| self.resolve(scope, &key)) {
            self.add(entry, subject, duration_ns, details);
        }
    }

    fn add(self, entry: EntryRef, subject: Subject, duration_ns: u64, details: &Details) {
        let clock = &self.recorder().options.clock;
        let now = clock.now();
        // A runtime event has no duration: upstream leaves the value unused.
        let counted_ns = if entry.kind == Kind::Runtime { 0 } else { duration_ns };
        self.stack.top().exclude(clock.rate_at(now).to_ticks(counted_ns));
        let (tag, sequence) = (entry.tag.as_a(What::Added), sequence_of(self.token_for(entry)));
        self.write(Record { start: now, end: counted_ns, child: 0, tag, sequence }, details, now);
        self.announce(Heard::of(subject, entry.kind), |listener, event| listener.add(event, duration_ns));
    }
}
