//! Finds the shards in a timeline.
//!
//! The timeline holds a shard as one more span of its parent's row. What gives it away is that it begins
//! while a call of that row is open on another thread, and outside any run of its own thread. Two callers
//! can look like that too, so a row's spans are only taken for shards if its count of calls agrees.

use opmeter_model::{Distinct, Event, Extent, Kind, Lookup, Loss, Profile, RowKey, SharedSort};

/// The addresses of the events that are shards.
pub fn find(profile: &Profile) -> Distinct<*const Event> {
    let mut found = Distinct::default();
    let is_whole = !profile.losses.contains_key(Loss::TimelineDropped.key());
    let pooled = profile.rows.iter().filter(|(_, row)| row.workers.threads > 0);
    let mut rows: Lookup<&RowKey, (u64, Vec<Candidate>)> =
        pooled.map(|(key, row)| (&**key, (row.count(), Vec::new()))).collect();
    if rows.is_empty() {
        return found;
    }

    let (mut thread, mut runs_end_ns) = (0, 0);
    for event in &profile.timeline {
        if event.thread != thread {
            (thread, runs_end_ns) = (event.thread, 0);
        }
        if event.key.kind == Kind::Run {
            runs_end_ns = runs_end_ns.max(end_ns(event));
        } else if let Some((_, candidates)) = rows.get_mut(&*event.key)
            && !matches!(event.extent, Extent::Status { .. })
        {
            let process = profile.threads[thread as usize].process;
            candidates.push(Candidate { event, process, is_in_run: event.time_ns < runs_end_ns });
        }
    }

    for (count, mut candidates) in rows.into_values() {
        // Of spans that begin together, the parent is the one in a run, or else the longest.
        candidates.shared_sort_by_key(|span| {
            (span.process, span.event.time_ns, !span.is_in_run, !end_ns(span.event))
        });
        let (mut shards, mut calls) = (Vec::new(), 0);
        let mut last_to_end: Option<&Candidate> = None;
        for span in &candidates {
            let outer = last_to_end.filter(|call| call.process == span.process).map(|call| call.event);
            let is_beside =
                |call: &Event| call.thread != span.event.thread && span.event.time_ns <= end_ns(call);
            if !span.is_in_run && outer.is_some_and(is_beside) {
                shards.push(std::ptr::from_ref(span.event));
                continue;
            }
            calls += u64::from(span.event.extent != Extent::Open);
            if outer.is_none_or(|call| end_ns(call) < end_ns(span.event)) {
                last_to_end = Some(span);
            }
        }
        // A part of a timeline cannot be checked by its count, so there the calls must be in runs.
        let are_calls_in_runs = || candidates.iter().any(|span| span.is_in_run);
        if calls == count || (!is_whole && calls < count && are_calls_in_runs()) {
            found.extend(shards);
        }
    }
    found
}

/// An event of a row that has workers.
struct Candidate<'a> {
    event: &'a Event,
    process: u32,
    is_in_run: bool,
}

fn end_ns(event: &Event) -> u64 {
    match event.extent {
        Extent::Span { duration_ns } => event.time_ns.saturating_add(duration_ns),
        Extent::Open => u64::MAX,
        Extent::Added { .. } | Extent::Status { .. } => event.time_ns,
    }
}
