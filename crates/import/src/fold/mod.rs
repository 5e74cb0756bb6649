//! The second pass: replays spans in time order, to find their nesting, their rows and their runs.
//!
//! A span's count and duration are added to its row when it begins, and its self time when it is closed.

mod extras;
mod lanes;
mod markers;
mod runs;
mod tables;

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::quality::FixedState;
use hashbrown::HashMap;

use self::extras::Extras;
use self::lanes::{Frame, Lanes};
use self::markers::{Call, Markers};
use self::runs::{RunId, RunTable, Start};
use self::tables::Tables;
use super::calls::Calls;
use super::labels::Role;
use super::limits;
use super::span::Span;
use super::trace::Trace;
use super::tracks::Purpose;
use opmeter_model::Result;
use opmeter_model::{Event, Extent, Kind, Loss, Phase, Profile, RowKey, Stamp, TelemetryKey};

/// What decides a span's row, beside its label.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Place {
    setting: u32,
    /// Its track, if that is on a device.
    device: Option<u32>,
    as_pass: bool,
}

#[derive(Default)]
struct Fold {
    origin_unix_ns: u64,
    /// What is added to every time, so that none is negative.
    shift_ns: Option<u64>,
    /// Each label's latest place and row, and all of them as far as there is room.
    latest_rows: Vec<Option<(Place, u32)>>,
    rows: HashMap<(u32, Place), u32, RandomState>,
    lanes: Lanes,
    /// The frames that lanes have given up, and that are still to be closed.
    ended: Vec<Frame>,
    open_spans: usize,
    sequence: u64,
    tables: Tables,
    extras: Extras,
    runs: RunTable,
    markers: Markers,
    /// Until [`Self::finish`], the `thread` of each of its events is the number of a track.
    profile: Profile,
    is_track_used: Vec<bool>,
    overflowed: u64,
    off_timeline: u64,
}

/// The first `warm_up` runs of each model and variant are put in that phase.
pub fn fold(trace: &mut Trace, origin_unix_ns: u64, warm_up: u64) -> Result<Profile> {
    let latest_rows = vec![None; trace.labels.all().len()];
    let mut fold = Fold { origin_unix_ns, latest_rows, runs: RunTable::new(warm_up), ..Fold::default() };
    trace.replay(|trace, span| fold.add(trace, &span))?;
    Ok(fold.finish(trace))
}

impl Fold {
    fn add(&mut self, trace: &mut Trace, span: &Span) -> Result<()> {
        let shift_ns = *self.shift_ns.get_or_insert(span.time_ns.min(0).unsigned_abs());
        let start_ns = shift_ns.saturating_add_signed(span.time_ns);
        match trace.labels[span.label].role {
            Role::Ignored => {}
            Role::Marker { marker } => self.end_call(trace, marker, span.track, start_ns),
            Role::Status { source, code } => self.add_status(trace, span, start_ns, source, code),
            Role::Fixed
            | Role::Range
            | Role::Exact
            | Role::Shard
            | Role::Unsampled
            | Role::Plain
            | Role::Compile
            | Role::Instruction { .. }
            | Role::Added => {
                return self.begin(trace, span, start_ns);
            }
        }
        Ok(())
    }

    fn begin(&mut self, trace: &mut Trace, span: &Span, start_ns: u64) -> Result<()> {
        if self.runs.needs_sweep() || self.lanes.are_crowded() || self.open_spans >= limits::OPEN_SPANS {
            self.catch_up(start_ns);
        }
        let (track, duration_ns) = (span.track, span.duration_ns);
        let role = trace.labels[span.label].role;
        let end_ns = start_ns.saturating_add(duration_ns.unwrap_or(u64::MAX));
        let async_id = async_id(trace, span);
        // Tracers that round a start and a duration apart let a child overrun its parent by a microsecond.
        let is_exact = matches!(role, Role::Exact | Role::Shard | Role::Unsampled | Role::Added);
        let slack_ns = if is_exact { 0 } else { (duration_ns.unwrap_or(0) / 2).min(1000) };
        let lane = self.lanes.get(track, async_id);
        lane.advance(start_ns, &mut self.ended);
        let parent = lane.parent(start_ns, end_ns, slack_ns, &mut self.ended);
        let parent = parent.filter(|parent| !self.are_rival_runs(&trace.labels[span.label].key, parent));
        let is_in_compile = role == Role::Compile || parent.is_some_and(|parent| parent.is_in_compile);
        let inherited = parent.map_or((None, 0), |parent| (parent.run, parent.setting));
        let (run, setting) =
            self.run(trace, span, start_ns, end_ns)?.map_or(inherited, |(id, it)| (Some(id), it));
        let row = self.row(trace, span, setting, is_in_compile && role == Role::Plain);
        let lane = self.lanes.get(track, async_id);
        let left_open = duration_ns.map_or_else(|| lane.take_left_open(row, &mut self.ended), |_| None);
        let path = left_open.unwrap_or_else(|| self.tables.path(parent.map(|parent| parent.path), row));
        self.overflowed += u64::from(span.call == Calls::OVERFLOW || self.tables.is_overflow(row, path));
        self.close_ended();

        let mut frame = Frame {
            end_ns,
            reach_ns: parent.map_or(end_ns, |parent| parent.reach_ns.min(end_ns)),
            duration_ns: duration_ns.filter(|_| !matches!(role, Role::Shard | Role::Unsampled)),
            is_added: role == Role::Added,
            has_self_time: role != Role::Range,
            self_ns: 0,
            track,
            row,
            path,
            detail: None,
            run,
            setting,
            is_in_compile,
        };
        match duration_ns {
            Some(duration_ns) if role == Role::Shard => self.tables.record_shard(row, track, duration_ns),
            Some(_) if role == Role::Unsampled => {
                self.runs.get(run).into_iter().for_each(|run| run.is_unsampled = true)
            }
            Some(_) => self.count(trace, span, &mut frame, start_ns, slack_ns),
            None => self.profile.count_loss(Loss::OpenSpan, 1),
        }
        if let Role::Instruction { marker } = role {
            let process = trace.tracks.all[track as usize].id.process;
            self.markers.expect(marker, Call { process, track, start_ns, end_ns, row, run });
        }
        match duration_ns {
            Some(duration_ns) if role == Role::Added => {
                self.show(row, track, end_ns, Extent::Added { duration_ns })
            }
            Some(duration_ns) => self.show(row, track, start_ns, Extent::Span { duration_ns }),
            None => self.show(row, track, start_ns, Extent::Open),
        };
        let stack = &mut self.lanes.get(track, async_id).stack;
        stack.push(frame);
        self.open_spans += 1;
        self.sequence += 1;
        limits::check_open_spans(stack.len(), self.open_spans)
    }

    fn stamp(&self, start_ns: u64) -> Stamp {
        Stamp { time_ns: self.origin_unix_ns.saturating_add(start_ns), sequence: self.sequence as u32 }
    }

    fn row(&mut self, trace: &Trace, span: &Span, setting: u32, as_pass: bool) -> u32 {
        let device = trace.tracks.all[span.track as usize].device.as_ref().filter(|name| !name.is_empty());
        let place = Place { setting, device: device.map(|_| span.track), as_pass };
        let latest = &mut self.latest_rows[span.label as usize];
        if let Some((_, row)) = latest.filter(|latest| latest.0 == place) {
            return row;
        }
        let row = self.rows.get(&(span.label, place)).copied().unwrap_or_else(|| {
            let (label, setting) = (&trace.labels[span.label], &self.runs.settings[setting as usize]);
            let mut key = RowKey::clone(&label.key);
            if as_pass {
                key.kind = Kind::Pass;
            }
            if setting.is_warm_up && key.phase == Phase::Steady {
                key.phase = Phase::WarmUp;
            }
            // Our own export names each span's variant, and a run has only the one that it names.
            if matches!(label.role, Role::Fixed | Role::Plain | Role::Range) && key.kind != Kind::Run {
                key.variant = setting.variant.clone();
            }
            if let Some(device) = device.filter(|_| key.kind != Kind::Run) {
                key.device = device.clone();
            }
            let key = if key == *label.key { Arc::clone(&label.key) } else { Arc::new(key) };
            self.tables.row(key, span.label)
        });
        if self.rows.len() < 2 * limits::ROWS {
            self.rows.insert((span.label, place), row);
        }
        latest.insert((place, row)).1
    }

    /// The run that a span is, or that it names, and that run's setting.
    fn run(
        &mut self,
        trace: &mut Trace,
        span: &Span,
        time_ns: u64,
        end_ns: u64,
    ) -> Result<Option<(RunId, u32)>> {
        let (label, track) = (&trace.labels[span.label], span.track);
        let family = span.family.filter(|_| span.duration_ns.is_some() && async_id(trace, span).is_none());
        let has_span = label.key.kind == Kind::Run && span.duration_ns.is_some();
        let id = match (label.role, family) {
            (Role::Instruction { .. }, Some(family)) => {
                // Each device is a process of its own, and several may share a run.
                let track = &trace.tracks.all[track as usize];
                let process = track.device.is_none().then_some(track.id.process);
                FixedState::default().hash_one((family, process, &label.key.model))
            }
            (Role::Fixed | Role::Range, Some(family)) if has_span => FixedState::default().hash_one(family),
            (Role::Fixed | Role::Range, Some(family)) => {
                let id = FixedState::default().hash_one(family);
                let known = self.runs.get(Some(id)).map(|run| run.setting);
                return Ok(Some((id, known.unwrap_or_else(|| self.runs.setting_of_next()))));
            }
            _ if has_span => self.sequence,
            _ => return Ok(None),
        };
        let start = Start { track, stamp: self.stamp(time_ns), time_ns, has_span };
        let (run, is_new) = self.runs.cover(id, &label.key, start, end_ns);
        let setting = run.setting;
        if is_new && !has_span {
            let (model, variant) = (run.key.model.clone(), run.key.variant.clone());
            let key = RowKey { phase: run.key.phase, model, variant, ..RowKey::new(Kind::Run, "run") };
            let row = self.tables.row(Arc::new(key), span.label);
            let track = trace.tracks.beside(track, Purpose::Runs)?;
            let event = self.show(row, track, time_ns, Extent::Open);
            self.runs.get(Some(id)).into_iter().for_each(|run| run.event = event);
        }
        Ok(Some((id, setting)))
    }

    /// Counts all but the self time of a span that is about to go on the stack.
    fn count(&mut self, trace: &Trace, span: &Span, frame: &mut Frame, start_ns: u64, slack_ns: u64) {
        let (stamp, duration_ns) = (self.stamp(start_ns), span.duration_ns.unwrap_or(0));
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
        let lane = self.lanes.get(span.track, async_id(trace, span));
        let inside_ns = lane.stack.iter().rev().find_map(|outer| frame.time_inside(outer, slack_ns));
        row.recursive_ns = row.recursive_ns.saturating_add(inside_ns.unwrap_or(0));
        if span.call != Calls::PLAIN {
            frame.detail = self.extras.record((frame.row, row), (span.call, &trace.calls[span.call]), stamp);
        }
        if let Some(position) = frame.detail {
            let mut alike = lane.stack.iter().rev().filter(|outer| outer.detail == frame.detail);
            let inside_ns =
                inside_ns.and_then(|_| alike.find_map(|outer| frame.time_inside(outer, slack_ns)));
            let detail = self.extras.detail(position);
            detail.count += 1;
            detail.total_ns = detail.total_ns.saturating_add(duration_ns - inside_ns.unwrap_or(0));
        }
        if key.kind == Kind::Pass && key.device.is_empty() {
            let passes_end_ns = lane.passes_end_ns.get_or_insert(start_ns);
            let outside_ns = self.profile.outside_passes_ns.get_or_insert(0);
            *outside_ns = outside_ns.saturating_add(start_ns.saturating_sub(*passes_end_ns));
            *passes_end_ns = frame.end_ns.max(*passes_end_ns);
        }
        self.tables.record(frame.row, duration_ns, stamp);
    }

    fn catch_up(&mut self, now_ns: u64) {
        self.lanes.catch_up(now_ns, &mut self.ended);
        self.close_ended();
        if self.runs.needs_sweep() {
            self.runs.sweep(now_ns);
        }
    }

    /// Whether `key` is that of a run which falls within another run of its model, and so only overlaps it.
    fn are_rival_runs(&self, key: &RowKey, around: &Frame) -> bool {
        key.kind == Kind::Run
            && around.run.is_some()
            && self.tables.rows[around.row as usize].0.model == key.model
    }

    fn close_ended(&mut self) {
        for frame in self.ended.drain(..) {
            self.open_spans -= 1;
            let Some(duration_ns) = frame.duration_ns.filter(|_| frame.has_self_time) else { continue };
            let path = &mut self.tables.paths[frame.path as usize];
            path.self_ns = path.self_ns.saturating_add(frame.self_ns);
            let (key, row) = &mut self.tables.rows[frame.row as usize];
            row.self_ns = row.self_ns.saturating_add(frame.self_ns);
            if let Some(detail) = frame.detail.map(|position| self.extras.detail(position)) {
                detail.self_ns = detail.self_ns.saturating_add(frame.self_ns);
            }
            if key.kind != Kind::Run
                && let Some(run) = self.runs.get(frame.run)
            {
                run.add(key, frame.track, duration_ns, frame.self_ns);
            }
        }
    }

    fn end_call(&mut self, trace: &Trace, marker: u32, track: u32, time_ns: u64) {
        let process = trace.tracks.all[track as usize].id.process;
        let Some(call) = self.markers.take(marker, process, track, time_ns) else { return };
        let (_, row) = &mut self.tables.rows[call.row as usize];
        row.uncertain_ns = row.uncertain_ns.saturating_add(time_ns.saturating_sub(call.end_ns));
        // A marker can come long after its run's result was used, and so after the next run has begun.
        let is_newest = call.run == self.runs.newest;
        if let Some(run) = self.runs.get(call.run).filter(|_| is_newest) {
            run.end_ns = run.end_ns.max(time_ns);
        }
    }

    fn add_status(&mut self, trace: &Trace, span: &Span, time_ns: u64, source: u32, code: u32) {
        let row = self.row(trace, span, 0, false);
        let key = &trace.labels[span.label].key;
        if key.kind == Kind::Pass {
            // The key is the pass's, with the error as its name.
            let pass = self.tables.row(Arc::new(RowKey { name: None, ..RowKey::clone(key) }), span.label);
            let failures = &mut self.tables.rows[pass as usize].1.failures;
            *failures.entry(key.name.clone().unwrap_or_default()).or_default() += 1;
        } else {
            let (model, name) = (key.model.clone(), key.op_type.clone());
            let status = TelemetryKey { model, name, source, code, graph: key.graph, op: key.index };
            *self.profile.telemetry.entry(status).or_default() += 1;
        }
        self.show(row, span.track, time_ns, Extent::Status { source, code });
    }

    /// Gives the event's place on the timeline, if there was room.
    fn show(&mut self, row: u32, track: u32, time_ns: u64, extent: Extent) -> Option<usize> {
        if self.is_track_used.len() <= track as usize {
            self.is_track_used.resize(track as usize + 1, false);
        }
        self.is_track_used[track as usize] = true;
        if self.profile.timeline.len() == limits::TIMELINE_EVENTS {
            self.off_timeline += 1;
            return None;
        }
        let key = Arc::clone(&self.tables.rows[row as usize].0);
        self.profile.timeline.push(Event { key, thread: track, time_ns, extent, metadata: None });
        Some(self.profile.timeline.len() - 1)
    }

    fn finish(mut self, trace: &Trace) -> Profile {
        self.catch_up(u64::MAX);
        self.runs.finish_until(u64::MAX);
        let mut profile = self.profile;
        profile.runs = self.runs.finished;
        for (event, duration_ns) in self.runs.extents {
            profile.timeline[event].extent = Extent::Span { duration_ns };
        }
        profile.count_loss(Loss::Overflow, self.overflowed);
        profile.count_loss(Loss::TimelineDropped, self.off_timeline);
        self.extras.move_into(&mut self.tables, trace.labels.all(), &mut profile);
        self.tables.move_into(&mut profile);

        let tracks = &trace.tracks;
        let mut used: Vec<usize> =
            (0..self.is_track_used.len()).filter(|&at| self.is_track_used[at]).collect();
        used.sort_unstable_by_key(|&track| tracks.all[track].id);
        let origin_unix_ns = self.origin_unix_ns.saturating_sub(self.shift_ns.unwrap_or(0));
        let mut threads = vec![0; tracks.all.len()];
        for track in used {
            threads[track] = tracks.describe(&tracks.all[track], origin_unix_ns, &mut profile);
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

fn async_id(trace: &Trace, span: &Span) -> Option<u64> {
    span.family.filter(|_| trace.tracks.all[span.track as usize].id.purpose == Purpose::Asynchronous)
}
