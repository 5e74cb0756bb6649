//! The second pass: replays spans in time order, to find their nesting and self time.
//!
//! Spans arrive in the order of their starts, and the longest first among those that start together.
//! Each track has a stack of the spans that have begun, and a clock. Before a span is pushed, the clock
//! advances to its start. The time that passes goes to the span on top of the stack, and spans that
//! have ended are popped.
//!
//! ```text
//! outer   |-------------------|
//! inner        |------|
//! self    |outer|inner| outer |
//! ```
//!
//! Spans need not nest. One that ends while a later one goes on is *overtaken*: it stays under the top
//! of the stack, where it gets no more time, until it is cleared away. Only a span that begins and ends
//! inside another is its child.
//!
//! A span's count and duration are added to its row when it begins, and its self time when it is closed.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;

use super::labels::{Label, Labels, Role};
use super::limits;
use super::markers::{Call, Markers};
use super::runs::{RunId, RunTable};
use super::sort::Record;
use super::span::Span;
use super::tables::Tables;
use super::tracks::Tracks;
use opmeter_model::Result;
use opmeter_model::{Event, Extent, GraphKey, Kind, Loss, Profile, RowKey, Stamp, TelemetryKey};

/// A span that has begun.
#[derive(Clone, Copy)]
struct Frame {
    end_ns: u64,
    /// The earliest of its own end and its ancestors'. Rounding is allowed for from there, so it cannot add up.
    reach_ns: u64,
    /// The id of its asynchronous pair, or else 0. Spans with different ids only ever overlap.
    scope: u64,
    /// `None` if it is no finished call, and so counts nowhere.
    duration_ns: Option<u64>,
    /// Whether the host gave only its duration, so that its place on the track is a guess.
    is_added: bool,
    self_ns: u64,
    row: u32,
    path: u32,
    run: Option<RunId>,
    is_in_compile: bool,
}

impl Frame {
    /// How long this call is inside `outer`, which began before it, if that makes it recursion.
    fn time_inside(&self, outer: &Self, slack_ns: u64) -> Option<u64> {
        if outer.row != self.row || outer.scope != self.scope || outer.is_added || self.is_added {
            return None;
        }
        let (duration_ns, outer_ns) = self.duration_ns.zip(outer.duration_ns)?;
        let overrun_ns = self.end_ns.saturating_sub(outer.end_ns);
        // Calls of one length that are a tick apart overlap, whatever the rounding.
        (overrun_ns == 0 || (overrun_ns <= slack_ns && duration_ns < outer_ns))
            .then(|| duration_ns - overrun_ns)
    }
}

/// How far the replay of one track has got.
#[derive(Clone, Default)]
struct Lane {
    /// In the order they began.
    stack: Vec<Frame>,
    /// Time before this has been given to a span.
    clock_ns: u64,
    passes_end_ns: Option<u64>,
    is_used: bool,
}

pub struct Fold<'a> {
    labels: &'a [Label],
    tracks: &'a Tracks,
    origin_unix_ns: u64,
    /// What is added to every time, so that none is negative.
    shift_ns: Option<u64>,
    /// Each label's [`Label::nesting_rank`].
    ranks: Vec<(u8, u64)>,
    /// Each label's row, outside a compile and inside one.
    label_rows: Vec<[Option<u32>; 2]>,
    lanes: Vec<Lane>,
    open_spans: usize,
    sequence: u64,
    tables: Tables,
    runs: RunTable,
    markers: Markers,
    /// Until [`Self::finish`], the `thread` of each of its events is the number of a track.
    profile: Profile,
    overflowed: u64,
    off_timeline: u64,
}

impl<'a> Fold<'a> {
    pub fn new(labels: &'a [Label], tracks: &'a Tracks, origin_unix_ns: u64) -> Self {
        Self {
            labels,
            tracks,
            origin_unix_ns,
            shift_ns: None,
            ranks: labels.iter().map(Label::nesting_rank).collect(),
            label_rows: vec![[None; 2]; labels.len()],
            lanes: vec![Lane::default(); tracks.all.len()],
            open_spans: 0,
            sequence: 0,
            tables: Tables::default(),
            runs: RunTable::default(),
            markers: Markers::default(),
            profile: Profile::default(),
            overflowed: 0,
            off_timeline: 0,
        }
    }

    /// Adds the spans that share the next start and duration.
    pub fn add_group(&mut self, group: &mut [Record]) -> Result<()> {
        if group.len() > 1 {
            group.sort_unstable_by_key(|record| {
                (self.ranks[record.label as usize], self.tracks.all[record.track as usize].id, record.tag)
            });
        }
        group.iter().try_for_each(|&record| self.add(&record.into()))
    }

    fn add(&mut self, span: &Span) -> Result<()> {
        let shift_ns = *self.shift_ns.get_or_insert(span.time_ns.min(0).unsigned_abs());
        let start_ns = shift_ns.saturating_add_signed(span.time_ns);
        match self.labels[span.label as usize].role {
            Role::Ignored => {}
            Role::Marker { marker } => self.end_call(marker, span.track, start_ns),
            Role::Status { source, code } => self.add_status(span, start_ns, source, code),
            Role::Fixed
            | Role::Exact
            | Role::Shard
            | Role::Unsampled
            | Role::Plain
            | Role::Compile
            | Role::Instruction { .. }
            | Role::Added => {
                return self.begin(span, start_ns);
            }
        }
        Ok(())
    }

    fn begin(&mut self, span: &Span, start_ns: u64) -> Result<()> {
        if self.runs.needs_sweep() || self.open_spans >= limits::OPEN_SPANS {
            self.catch_up(start_ns);
        }
        let (track, duration_ns) = (span.track, span.duration_ns);
        let role = self.labels[span.label as usize].role;
        let end_ns = start_ns.saturating_add(duration_ns.unwrap_or(u64::MAX));
        self.advance(track as usize, start_ns);
        let is_async = self.tracks.all[track as usize].id.is_async;
        let scope = span.family.filter(|_| is_async).unwrap_or(0);
        // Tracers that round a start and a duration apart let a child overrun its parent by a microsecond.
        let is_exact = matches!(role, Role::Exact | Role::Shard | Role::Unsampled | Role::Added);
        let slack_ns = if is_exact { 0 } else { (duration_ns.unwrap_or(0) / 2).min(1000) };
        let parent = self.parent(track as usize, start_ns, end_ns, slack_ns, scope);
        let parent = parent.filter(|parent| !self.are_rival_runs(span, parent));
        let is_in_compile = role == Role::Compile || parent.is_some_and(|parent| parent.is_in_compile);
        let row = self.row(span.label, is_in_compile && role == Role::Plain);
        let left_open = duration_ns.map_or_else(|| self.take_left_open(track as usize, row), |_| None);
        let path = left_open.unwrap_or_else(|| self.tables.path(parent.map(|parent| parent.path), row));
        let run = self.run(span, start_ns, end_ns).or(parent.and_then(|parent| parent.run));
        self.overflowed += u64::from(span.label <= Labels::OVERFLOW_OP || self.tables.is_overflow(path));

        let frame = Frame {
            end_ns,
            reach_ns: parent.map_or(end_ns, |parent| parent.reach_ns.min(end_ns)),
            scope,
            duration_ns: duration_ns.filter(|_| !matches!(role, Role::Shard | Role::Unsampled)),
            is_added: role == Role::Added,
            self_ns: 0,
            row,
            path,
            run,
            is_in_compile,
        };
        match duration_ns {
            Some(duration_ns) if role == Role::Shard => self.tables.record_shard(row, track, duration_ns),
            Some(_) if role == Role::Unsampled => {
                self.runs.get(run).into_iter().for_each(|run| run.is_unsampled = true)
            }
            Some(duration_ns) => self.count(&frame, track, start_ns, duration_ns, slack_ns),
            None => self.profile.count_loss(Loss::OpenSpan, 1),
        }
        if let Role::Instruction { marker } = role {
            let process = self.tracks.all[track as usize].id.process;
            self.markers.expect(marker, Call { process, track, start_ns, end_ns, row, run });
        }
        match duration_ns {
            Some(duration_ns) if role == Role::Added => {
                self.show(row, track, end_ns, Extent::Added { duration_ns })
            }
            Some(duration_ns) => self.show(row, track, start_ns, Extent::Span { duration_ns }),
            None => self.show(row, track, start_ns, Extent::Open),
        }
        let stack = &mut self.lanes[track as usize].stack;
        stack.push(frame);
        self.open_spans += 1;
        self.sequence += 1;
        limits::check_open_spans(stack.len(), self.open_spans)
    }

    fn stamp(&self, start_ns: u64) -> Stamp {
        Stamp { time_ns: self.origin_unix_ns.saturating_add(start_ns), sequence: self.sequence as u32 }
    }

    fn row(&mut self, label: u32, as_pass: bool) -> u32 {
        *self.label_rows[label as usize][usize::from(as_pass)].get_or_insert_with(|| {
            let mut key = Arc::clone(&self.labels[label as usize].key);
            if as_pass {
                Arc::make_mut(&mut key).kind = Kind::Pass;
            }
            self.tables.row(key)
        })
    }

    /// The run that a span is, or that it names.
    fn run(&mut self, span: &Span, start_ns: u64, end_ns: u64) -> Option<RunId> {
        let label = &self.labels[span.label as usize];
        let id = match (label.role, span.duration_ns?) {
            (Role::Instruction { .. }, _) => {
                let id = self.tracks.all[span.track as usize].id;
                FixedState::default().hash_one((
                    span.family.filter(|_| !id.is_async)?,
                    id.process,
                    &label.key.model,
                ))
            }
            _ if label.key.kind == Kind::Run => self.sequence,
            _ => return None,
        };
        self.runs.cover(id, &label.key, span.track, self.stamp(start_ns), start_ns, end_ns);
        Some(id)
    }

    /// Counts all but the self time of a span that is about to go on the stack.
    fn count(&mut self, frame: &Frame, track: u32, start_ns: u64, duration_ns: u64, slack_ns: u64) {
        let stamp = self.stamp(start_ns);
        self.tables.paths[frame.path as usize].count += 1;
        let (key, row) = &mut self.tables.rows[frame.row as usize];
        if key.kind == Kind::Run {
            return;
        }
        if let Some(run) = self.runs.get(frame.run).filter(|_| key.device.is_empty()) {
            if row.count() == 0 {
                row.run_order = run.summarized;
            }
            run.summarized += u64::from(RowKey::is_summarized_by_tflite(key.kind, key.op_type.as_bytes()));
        }
        let lane = &mut self.lanes[track as usize];
        let inside_ns = lane.stack.iter().rev().find_map(|outer| frame.time_inside(outer, slack_ns));
        row.recursive_ns = row.recursive_ns.saturating_add(inside_ns.unwrap_or(0));
        if key.kind == Kind::Pass && key.device.is_empty() {
            let passes_end_ns = lane.passes_end_ns.get_or_insert(start_ns);
            let outside_ns = self.profile.outside_passes_ns.get_or_insert(0);
            *outside_ns = outside_ns.saturating_add(start_ns.saturating_sub(*passes_end_ns));
            *passes_end_ns = frame.end_ns.max(*passes_end_ns);
        }
        self.tables.record(frame.row, duration_ns, stamp);
    }

    /// Gives a track's time up to `now_ns` to its innermost spans, and closes those that have ended.
    fn advance(&mut self, track: usize, now_ns: u64) {
        loop {
            let lane = &mut self.lanes[track];
            let Some(top) = lane.stack.last_mut() else {
                lane.clock_ns = now_ns;
                return;
            };
            let until_ns = top.end_ns.min(now_ns).max(lane.clock_ns);
            top.self_ns += until_ns - lane.clock_ns;
            lane.clock_ns = until_ns;
            let Some(ended) = lane.stack.pop_if(|top| top.end_ns <= now_ns) else { return };
            self.close(&ended);
        }
    }

    /// Closes the spans that ended while a later one went on.
    fn close_overtaken(&mut self, track: usize, now_ns: u64) {
        let mut stack = std::mem::take(&mut self.lanes[track].stack);
        stack.extract_if(.., |frame| frame.end_ns <= now_ns).for_each(|ended| self.close(&ended));
        self.lanes[track].stack = stack;
    }

    fn catch_up(&mut self, now_ns: u64) {
        for track in 0..self.lanes.len() {
            self.advance(track, now_ns);
            self.close_overtaken(track, now_ns);
        }
        if self.runs.needs_sweep() {
            self.runs.sweep(now_ns);
        }
    }

    /// The innermost span around a new one.
    fn parent(
        &mut self,
        track: usize,
        start_ns: u64,
        end_ns: u64,
        slack_ns: u64,
        scope: u64,
    ) -> Option<Frame> {
        let is_around = |frame: &&Frame| {
            frame.scope == scope && (end_ns <= frame.end_ns || end_ns - slack_ns <= frame.reach_ns)
        };
        let top = self.lanes[track].stack.last()?;
        if is_around(&top) {
            return Some(*top);
        }
        self.close_overtaken(track, start_ns);
        self.lanes[track].stack.iter().rfind(is_around).copied()
    }

    /// Whether a span is a run that falls within another run of its model, which it only overlaps.
    fn are_rival_runs(&self, span: &Span, around: &Frame) -> bool {
        let key = &self.labels[span.label as usize].key;
        key.kind == Kind::Run
            && around.run.is_some()
            && self.tables.rows[around.row as usize].0.model == key.model
    }

    /// Removes an earlier span of the row that never ends, and gives its path. The next such span takes
    /// its place, so that spans which a host leaks do not pile up inside one another.
    fn take_left_open(&mut self, track: usize, row: u32) -> Option<u32> {
        let stack = &mut self.lanes[track].stack;
        let position = stack.iter().rposition(|frame| frame.row == row && frame.end_ns == u64::MAX)?;
        let earlier = stack.remove(position);
        self.close(&earlier);
        Some(earlier.path)
    }

    fn close(&mut self, frame: &Frame) {
        self.open_spans -= 1;
        let Some(duration_ns) = frame.duration_ns else { return };
        let path = &mut self.tables.paths[frame.path as usize];
        path.self_ns = path.self_ns.saturating_add(frame.self_ns);
        let (key, row) = &mut self.tables.rows[frame.row as usize];
        row.self_ns = row.self_ns.saturating_add(frame.self_ns);
        if key.kind != Kind::Run
            && let Some(run) = self.runs.get(frame.run)
        {
            run.add(key, duration_ns, frame.self_ns);
        }
    }

    fn end_call(&mut self, marker: u32, track: u32, time_ns: u64) {
        let process = self.tracks.all[track as usize].id.process;
        let Some(call) = self.markers.take(marker, process, track, time_ns) else { return };
        let (_, row) = &mut self.tables.rows[call.row as usize];
        row.uncertain_ns = row.uncertain_ns.saturating_add(time_ns.saturating_sub(call.end_ns));
        if let Some(run) = self.runs.get(call.run) {
            run.end_ns = run.end_ns.max(time_ns);
        }
    }

    fn add_status(&mut self, span: &Span, time_ns: u64, source: u32, code: u32) {
        let row = self.row(span.label, false);
        let key = &self.labels[span.label as usize].key;
        if key.kind == Kind::Pass {
            // The key is the pass's, with the error as its name.
            let pass = self.tables.row(Arc::new(RowKey { name: None, ..RowKey::clone(key) }));
            let failures = &mut self.tables.rows[pass as usize].1.failures;
            *failures.entry(key.name.clone().unwrap_or_default()).or_default() += 1;
        } else {
            let (model, name) = (key.model.clone(), key.op_type.clone());
            let status = TelemetryKey { model, name, source, code, graph: key.graph, op: key.index };
            *self.profile.telemetry.entry(status).or_default() += 1;
        }
        self.show(row, span.track, time_ns, Extent::Status { source, code });
    }

    fn show(&mut self, row: u32, track: u32, time_ns: u64, extent: Extent) {
        self.lanes[track as usize].is_used = true;
        if self.profile.timeline.len() < limits::TIMELINE_EVENTS {
            let key = Arc::clone(&self.tables.rows[row as usize].0);
            self.profile.timeline.push(Event { key, thread: track, time_ns, extent, metadata: None });
        } else {
            self.off_timeline += 1;
        }
    }

    pub fn finish(mut self) -> Profile {
        self.catch_up(u64::MAX);
        self.runs.finish_until(u64::MAX);
        let mut profile = self.profile;
        profile.runs = self.runs.finished;
        profile.count_loss(Loss::Overflow, self.overflowed);
        profile.count_loss(Loss::TimelineDropped, self.off_timeline);
        self.tables.move_into(&mut profile);
        describe_ops(self.labels, &mut profile);

        let mut used: Vec<usize> = (0..self.lanes.len()).filter(|&track| self.lanes[track].is_used).collect();
        used.sort_unstable_by_key(|&track| self.tracks.all[track].id);
        let origin_unix_ns = self.origin_unix_ns.saturating_sub(self.shift_ns.unwrap_or(0));
        let mut threads = vec![0; self.lanes.len()];
        for track in used {
            threads[track] = self.tracks.describe(&self.tracks.all[track], origin_unix_ns, &mut profile);
        }
        for (track, split) in self.runs.splits {
            profile.threads[threads[track as usize] as usize].split = split;
        }
        for event in &mut profile.timeline {
            event.thread = threads[event.thread as usize];
        }
        profile.timeline.sort_by_key(|event| (event.thread, event.time_ns));
        profile
    }
}

/// Keeps what the trace says about an op beyond its identity.
fn describe_ops(labels: &[Label], profile: &mut Profile) {
    for Label { role, key, name, node } in labels {
        let is_ours = matches!(role, Role::Fixed | Role::Exact | Role::Added)
            && key.index.is_some()
            && !key.op_type.is_empty();
        let shown_name = (is_ours && *name != key.op_type).then(|| name.clone());
        if let Some(id) = key.op_id().filter(|_| node.is_some() || shown_name.is_some()) {
            let graph = GraphKey { model: key.model.clone(), variant: key.variant.clone(), index: key.graph };
            let graph = profile.graphs.entry(graph).or_default();
            let info = graph
                .ops
                .entry(id)
                .or_insert_with(|| node.as_ref().map(|node| node.info()).unwrap_or_default());
            info.name = shown_name;
        }
    }
}
