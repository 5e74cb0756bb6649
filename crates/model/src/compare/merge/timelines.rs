//! Merges processes, their threads, open spans and events. The newest processes keep their events.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;

use super::gauge::Gauge;
use crate::{Event, Extent, OpenSpan, Process, Profile, RunTime, Thread};

/// The most events that a merged timeline keeps.
pub const MOST_EVENTS: usize = 1_000_000;

/// Orders processes by their contents alone, the newest first. The last part is a hash of the threads
/// and events, for two recordings of one process.
type Rank = (Reverse<u64>, Process, u64);

/// The threads and events of one process.
#[derive(Default)]
struct Recording {
    threads: Vec<Thread>,
    /// In both lists, `thread` is a position in `threads`.
    open_spans: Vec<OpenSpan>,
    events: Vec<Event>,
}

#[derive(Default)]
pub struct Timelines {
    recordings: Vec<Recording>,
    /// Both lists hold ranks, each with a position in `recordings`. The top of the heap is the oldest
    /// process that may still have events, which is the next to lose some.
    with_events: BinaryHeap<(Rank, usize)>,
    without_events: Vec<(Rank, usize)>,
    threads_and_open_spans: usize,
    kept: usize,
    dropped: u64,
}

impl Timelines {
    pub fn add(
        &mut self,
        processes: Vec<Process>,
        threads: Vec<Thread>,
        open_spans: Vec<OpenSpan>,
        events: Vec<Event>,
    ) {
        self.threads_and_open_spans += threads.len() + open_spans.len();
        let first = self.recordings.len();
        self.recordings.resize_with(first + processes.len(), Recording::default);
        let recordings = &mut self.recordings[first..];
        let mut homes = Vec::with_capacity(threads.len());
        for thread in threads {
            let siblings = &mut recordings[thread.process as usize].threads;
            homes.push((thread.process as usize, siblings.len() as u32));
            siblings.push(thread);
        }
        for span in open_spans {
            let (process, thread) = homes[span.thread as usize];
            recordings[process].open_spans.push(OpenSpan { thread, ..span });
        }
        self.kept += events.len();
        for event in events {
            let (process, thread) = homes[event.thread as usize];
            recordings[process].events.push(Event { thread, ..event });
        }
        for (offset, (process, recording)) in processes.into_iter().zip(recordings).enumerate() {
            let rank = (Reverse(process.origin_unix_ns), process, recording.digest());
            self.with_events.push((rank, first + offset));
        }
        self.trim();
    }

    /// How many threads, open spans and events it holds.
    pub fn len(&self) -> usize {
        self.threads_and_open_spans + self.kept
    }

    pub fn measure(&self, gauge: &mut Gauge) {
        for ((_, process, _), position) in self.with_events.iter().chain(&self.without_events) {
            let Recording { threads, open_spans, events } = &self.recordings[*position];
            gauge.process(process);
            gauge.threads(threads, open_spans);
            gauge.events(events);
        }
    }

    fn trim(&mut self) {
        while self.kept > MOST_EVENTS {
            let Some(&(_, oldest)) = self.with_events.peek() else { return };
            let events = &mut self.recordings[oldest].events;
            let excess = (self.kept - MOST_EVENTS).min(events.len());
            events.truncate(events.len() - excess);
            self.kept -= excess;
            self.dropped += excess as u64;
            if events.is_empty() {
                *events = Vec::new();
                self.without_events.extend(self.with_events.pop());
            }
        }
    }

    /// Fills in the profile's processes, threads, open spans and timeline. Returns how many events were dropped.
    pub fn finish(mut self, profile: &mut Profile) -> u64 {
        self.with_events.extend(self.without_events);
        profile.timeline.reserve_exact(self.kept);
        for ((_, process, _), position) in self.with_events.into_sorted_vec() {
            let Recording { threads, open_spans, events } = std::mem::take(&mut self.recordings[position]);
            let (process_position, first_thread) =
                (profile.processes.len() as u32, profile.threads.len() as u32);
            profile.processes.push(process);
            profile
                .threads
                .extend(threads.into_iter().map(|thread| Thread { process: process_position, ..thread }));
            profile.open_spans.extend(
                open_spans.into_iter().map(|span| OpenSpan { thread: first_thread + span.thread, ..span }),
            );
            profile.timeline.extend(
                events.into_iter().map(|event| Event { thread: first_thread + event.thread, ..event }),
            );
        }
        self.dropped
    }
}

impl Recording {
    fn digest(&self) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        for Thread { process: _, id, name, split, is_track, device } in &self.threads {
            let RunTime { attributed_ns, unattributed_ns, overlap_ns } = split;
            (id, name, attributed_ns, unattributed_ns, overlap_ns).hash(&mut hasher);
            (is_track, device).hash(&mut hasher);
        }
        for OpenSpan { key, thread, elapsed_ns } in &self.open_spans {
            (key, thread, elapsed_ns).hash(&mut hasher);
        }
        for Event { key, thread, time_ns, extent, metadata } in &self.events {
            let extent = match *extent {
                Extent::Span { duration_ns } => (0, duration_ns),
                Extent::Added { duration_ns } => (1, duration_ns),
                Extent::Open => (2, 0),
                Extent::Status { source, code } => (3, u64::from(source) << 32 | u64::from(code)),
            };
            (key, thread, time_ns, extent, metadata).hash(&mut hasher);
        }
        hasher.finish()
    }
}
