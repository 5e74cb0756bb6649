//! What the timeline does not show of the runs: the slow ones that have left it, and which were sampled.

use std::sync::Arc;

use crate::layout::units;
use opmeter_model::{
    Event, Extent, Kind, Lookup, Process, Profile, RowKey, RunEvent, RunKey, SlowRun, Thread,
};

/// A timeline of the kept runs whose events are not all in the profile's own. A run does not say which
/// thread it was on, so each gets a track in one made-up process.
pub fn slow_runs(profile: &Profile, origin_unix_ns: u64) -> Profile {
    let mut places = Lookup::<(RunKey, u64), Option<usize>>::default();
    for (key, runs) in &profile.runs {
        places.extend(runs.slowest.iter().map(|run| ((key.clone(), run.start_unix_ns), None)));
    }
    for (at, event) in profile.timeline.iter().enumerate().filter(|(_, event)| event.key.kind == Kind::Run) {
        let process = &profile.processes[profile.threads[event.thread as usize].process as usize];
        let start_unix_ns = process.origin_unix_ns.saturating_add(event.time_ns);
        places.entry((event.key.run_key(), start_unix_ns)).and_modify(|place| *place = Some(at));
    }

    let process = Process { name: "Slowest runs".into(), origin_unix_ns, ..Process::default() };
    let mut kept = Profile { processes: vec![process], ..Profile::default() };
    for (key, runs) in &profile.runs {
        for run in runs.slowest.iter().filter(|run| !run.has_lost_events && !run.is_unsampled) {
            if !places[&(key.clone(), run.start_unix_ns)]
                .is_some_and(|at| is_whole(&profile.timeline[at..], run))
            {
                add(&mut kept, key, run);
            }
        }
    }
    kept
}

/// Whether the timeline, from a run's own event on, has as many within the run as were kept.
fn is_whole(timeline: &[Event], run: &SlowRun) -> bool {
    let (first, end_ns) = (&timeline[0], end_ns(&timeline[0]));
    timeline.get(run.events.len()).is_some_and(|last| last.thread == first.thread && last.time_ns <= end_ns)
}

fn add(kept: &mut Profile, key: &RunKey, run: &SlowRun) {
    let thread = kept.threads.len() as u32;
    let owner = super::stacks::owner(&key.model, &key.variant);
    let name = format!("{owner}run of {}", units::duration(run.duration_ns as f64)).into();
    kept.threads.push(Thread { name, ..Thread::default() });
    // A process with no origin counts from 0, and is drawn from the trace's 0.
    let start_ns =
        run.start_unix_ns.checked_sub(kept.processes[0].origin_unix_ns).unwrap_or(run.start_unix_ns);
    let RunKey { model, variant, phase } = key.clone();
    let key = Arc::new(RowKey { phase, model, variant, ..RowKey::new(Kind::Run, "run") });
    let own = RunEvent { key, offset_ns: 0, duration_ns: run.duration_ns, self_ns: 0, is_added: false };
    kept.timeline.extend([&own].into_iter().chain(&run.events).map(|event| {
        let &RunEvent { ref key, offset_ns, duration_ns, is_added, .. } = event;
        let extent = if is_added { Extent::Added { duration_ns } } else { Extent::Span { duration_ns } };
        Event {
            key: Arc::clone(key),
            thread,
            time_ns: start_ns.saturating_add(offset_ns),
            extent,
            metadata: None,
        }
    }));
}

/// The timeline does not mark the runs that were not sampled. What gives one away is that its variant
/// had some, and that no span of that variant begins inside it on its thread. With workers, that says nothing.
pub fn unsampled(profile: &Profile) -> impl Iterator<Item = &Event> {
    let (mut thread, mut next_spans) = (0, Lookup::<RunKey, u64>::default());
    let events = if profile.has_unsampled_runs() { &profile.timeline[..] } else { &[] };
    events.iter().rev().filter(move |event| {
        if std::mem::replace(&mut thread, event.thread) != event.thread {
            next_spans.clear();
        }
        let key = event.key.run_key();
        match event.extent {
            Extent::Status { .. } => false,
            Extent::Span { .. } if event.key.kind == Kind::Run => {
                let is_empty = next_spans.swap_remove(&key).is_none_or(|time_ns| time_ns > end_ns(event));
                let runs = profile.runs.get(&key);
                is_empty && runs.is_some_and(|runs| runs.unsampled.count > 0 && runs.workers.threads == 0)
            }
            _ => {
                next_spans.insert(key, event.time_ns);
                false
            }
        }
    })
}

fn end_ns(event: &Event) -> u64 {
    let Extent::Span { duration_ns } = event.extent else { return event.time_ns };
    event.time_ns.saturating_add(duration_ns)
}
