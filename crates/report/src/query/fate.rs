//! What had become of the processes whose live files were read, and what a dead one did last.

use std::cmp::Reverse;

use super::ViewOptions;
use crate::layout::units;
use opmeter_model::{Event, Extent, Fate, OpenSpan, Process, Profile};

/// How many last events are shared out among the dead processes, and the fewest that each gets.
const LAST_EVENTS: usize = 10;
const FEWEST_LAST_EVENTS: usize = 3;
const MOST_NAMED: usize = 3;

pub struct LastEvent<'a> {
    pub event: &'a Event,
    /// From its end to the last thing that its process is known to have done.
    pub before_end_ns: u64,
}

impl LastEvent<'_> {
    pub fn duration_ns(&self) -> Option<u64> {
        match self.event.extent {
            Extent::Span { duration_ns } | Extent::Added { duration_ns } => Some(duration_ns),
            Extent::Open | Extent::Status { .. } => None,
        }
    }

    /// The code of a failure.
    pub fn code(&self) -> Option<u32> {
        if let Extent::Status { code, .. } = self.event.extent { Some(code) } else { None }
    }
}

pub fn has_died(profile: &Profile) -> bool {
    profile.processes.iter().any(|process| process.fate == Some(Fate::Died))
}

/// A live file does not say when its host ended, so a span's time only goes as far as the last event.
pub fn is_elapsed_a_bound(profile: &Profile, span: &OpenSpan) -> bool {
    let process =
        profile.threads.get(span.thread as usize).and_then(|it| profile.processes.get(it.process as usize));
    process.is_some_and(|process| matches!(process.fate, Some(Fate::Died | Fate::Finished)))
}

/// The spans and failures that ended last, for each dead process in turn, newest first. Like the open
/// spans, they only answer to the filter of models.
pub fn last_events<'a>(profile: &'a Profile, options: &ViewOptions) -> Vec<LastEvent<'a>> {
    let dead = profile.processes.iter().filter(|process| process.fate == Some(Fate::Died)).count();
    let Some(most) = LAST_EVENTS.checked_div(dead).map(|each| each.max(FEWEST_LAST_EVENTS)) else {
        return Vec::new();
    };
    // For each process, its last moment and its newest events so far.
    let mut newest: Vec<(u64, Vec<&Event>)> = vec![(0, Vec::new()); profile.processes.len()];
    for event in &profile.timeline {
        let process = profile.threads[event.thread as usize].process as usize;
        let (last_ns, kept) = &mut newest[process];
        *last_ns = end_ns(event).max(*last_ns);
        if profile.processes[process].fate == Some(Fate::Died)
            && !matches!(event.extent, Extent::Open | Extent::Status { code: 0, .. })
            && options.keeps_model(&event.key.model)
        {
            // Of spans that end together, the outer one ends last. Added ones come in their order.
            let order = |event: &Event| Reverse((end_ns(event), Reverse(event.time_ns)));
            kept.insert(kept.partition_point(|other| order(other) < order(event)), event);
            kept.truncate(most);
        }
    }
    let of_process = |(last_ns, kept): (u64, Vec<&'a Event>)| {
        kept.into_iter().map(move |event| LastEvent { event, before_end_ns: last_ns - end_ns(event) })
    };
    newest.into_iter().flat_map(of_process).collect()
}

fn end_ns(event: &Event) -> u64 {
    match event.extent {
        Extent::Span { duration_ns } => event.time_ns.saturating_add(duration_ns),
        _ => event.time_ns,
    }
}

pub(super) fn death(profile: &Profile) -> Option<String> {
    Some(format!(
        "{} died without finishing: by a crash, a kill, _exit or exec. A worker that leaves through _exit, as \
         those of multiprocessing do, looks the same. Times of open spans are lower bounds.",
        named(profile, Fate::Died)?
    ))
}

pub fn still_running(profile: &Profile) -> Option<String> {
    Some(format!("read from the live file of {}, while running", named(profile, Fate::Running)?))
}

/// Like `process 12 (server)` or `processes 12 (a), 13 (b), 14 (c) and 5 more`.
fn named(profile: &Profile, fate: Fate) -> Option<String> {
    let all: Vec<&Process> = profile.processes.iter().filter(|process| process.fate == Some(fate)).collect();
    let name = |process: &&Process| match &process.name {
        name if name.is_empty() => process.id.to_string(),
        name => format!("{} ({name})", process.id),
    };
    let names = all.iter().take(MOST_NAMED).map(name).collect::<Vec<_>>().join(", ");
    match all.len() {
        0 => None,
        1 => Some(format!("process {names}")),
        2..=MOST_NAMED => Some(format!("processes {names}")),
        count => Some(format!("processes {names} and {} more", units::count((count - MOST_NAMED) as u64))),
    }
}
