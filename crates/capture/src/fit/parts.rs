//! The parts of a profile that a capture can do with less of. What each gives up is counted as a loss,
//! is marked as lost, or else stays in a sum.

use std::borrow::Cow;

use crate::check;
use opmeter_model::footprint::{self, counted};
use opmeter_model::{CallPath, Detail, GraphRuns, Histogram, Loss, Name, Profile, RunEvent, Timing};

/// A histogram's buckets are joined in pairs at most this often, which leaves one for each octave.
const MOST_JOINS: u32 = Histogram::BUCKETS_PER_OCTAVE.ilog2();

pub struct Shedding<'a> {
    pub profile: Cow<'a, Profile>,
    joins: u32,
}

impl<'a> Shedding<'a> {
    pub fn new(profile: Cow<'a, Profile>) -> Self {
        Self { profile, joins: 0 }
    }
}

/// Halving a part often enough brings both of its weights to 0.
pub struct Part {
    /// The bytes that giving it up would free.
    pub memory: fn(&Shedding) -> usize,
    /// The same for text, counted until it is past the second argument.
    pub text: fn(&Profile, usize) -> usize,
    pub halve: fn(&mut Shedding),
}

/// Positions in [`PARTS`].
const TIMELINE: usize = 0;
const SLOW_RUNS: usize = 1;

/// The heaviest part. But the events of slow runs are only examples, so they go before any statistics do.
pub fn next_to_halve(weights: &[u64; PARTS.len()]) -> usize {
    let heaviest = (0..PARTS.len()).max_by_key(|&at| weights[at]).unwrap_or_default();
    if heaviest != TIMELINE && weights[SLOW_RUNS] > 0 { SLOW_RUNS } else { heaviest }
}

pub const PARTS: [Part; 7] = [
    Part {
        memory: |shedding| size_of_val(&*shedding.profile.timeline),
        text: check::text_of_events,
        halve: keep_newest_events,
    },
    Part { memory: memory_of_slow_runs, text: check::text_of_slow_runs, halve: keep_events_of_slowest_runs },
    Part {
        memory: |shedding| size_of_val(&*shedding.profile.open_spans),
        text: check::text_of_open_spans,
        halve: keep_oldest_open_spans,
    },
    Part {
        memory: |shedding| {
            shedding.profile.paths.len() * (size_of::<CallPath>() + footprint::of_bytes(counted::ROW_KEY))
        },
        text: check::text_of_paths,
        halve: keep_costliest_paths,
    },
    Part { memory: memory_of_details, text: check::text_of_details, halve: keep_costliest_details },
    Part { memory: memory_of_graph_totals, text: |_, _| 0, halve: keep_costliest_graph_totals },
    Part { memory: memory_of_buckets, text: |_, _| 0, halve: join_buckets },
];

/// Cuts each thread's items to half as many as the busiest has. A quiet thread keeps all of its own.
fn keep_by_thread<T>(items: &mut Vec<T>, thread: fn(&T) -> u32, keeps_first: bool) {
    let lengths: Vec<usize> = items.chunk_by(|a, b| thread(a) == thread(b)).map(<[T]>::len).collect();
    let most = lengths.iter().max().map_or(0, |longest| longest / 2);
    let mut ranks = lengths
        .iter()
        .flat_map(|&length| (0..length).map(move |at| if keeps_first { at } else { length - 1 - at }));
    items.retain(|_| ranks.next().is_some_and(|rank| rank < most));
}

fn keep_newest_events(shedding: &mut Shedding) {
    let profile = shedding.profile.to_mut();
    let before = profile.timeline.len();
    keep_by_thread(&mut profile.timeline, |event| event.thread, false);
    profile.count_loss(Loss::TimelineDropped, (before - profile.timeline.len()) as u64);
}

fn memory_of_slow_runs(shedding: &Shedding) -> usize {
    shedding.profile.slow_runs().map(|run| footprint::of_list(run.events.len(), size_of::<RunEvent>())).sum()
}

/// A run keeps all of its events or none, since a part of them would blame the wrong ops.
fn keep_events_of_slowest_runs(shedding: &mut Shedding) {
    let all = shedding.profile.to_mut().runs.values_mut().flat_map(|runs| &mut runs.slowest);
    let all: Vec<_> = all.filter(|run| !run.events.is_empty()).collect();
    let times: Vec<u64> = all.iter().map(|run| run.duration_ns).collect();
    all.into_iter()
        .zip(greater_half(&times))
        .filter(|(_, stays)| !stays)
        .for_each(|(run, _)| run.lose_events());
}

/// The loss `open_span` already counts them all.
fn keep_oldest_open_spans(shedding: &mut Shedding) {
    keep_by_thread(&mut shedding.profile.to_mut().open_spans, |span| span.thread, true);
}

/// Says of each time in turn whether it is in the greater half. Of equal times, the first are.
fn greater_half(times: &[u64]) -> impl Iterator<Item = bool> {
    // The least time that is kept is found bit by bit, which needs no sorted copy.
    let at_least = |bound: u64| times.iter().filter(|&&time| time >= bound).count();
    let half = times.len() / 2;
    let raise =
        |least: u64, bit: u32| if at_least(least | 1 << bit) >= half { least | 1 << bit } else { least };
    let least = (0..u64::BITS).rev().fold(0, raise);
    let mut ties = half - times.iter().filter(|&&time| time > least).count();
    times.iter().map(move |&time| {
        let wins_tie = time == least && ties > 0;
        ties -= usize::from(wins_tie);
        time > least || wins_tie
    })
}

/// A path is ranked by its time with all below it, so the parent of one that stays also stays.
fn keep_costliest_paths(shedding: &mut Shedding) {
    let profile = shedding.profile.to_mut();
    let mut totals: Vec<u64> = profile.paths.iter().map(|path| path.self_ns).collect();
    for (at, path) in profile.paths.iter().enumerate().rev() {
        if let Some(parent) = path.parent {
            totals[parent as usize] = totals[parent as usize].saturating_add(totals[at]);
        }
    }
    let mut new_positions = Vec::with_capacity(totals.len());
    for (path, stays) in std::mem::take(&mut profile.paths).into_iter().zip(greater_half(&totals)) {
        new_positions.push(profile.paths.len() as u32);
        if stays {
            let parent = path.parent.map(|parent| new_positions[parent as usize]);
            profile.paths.push(CallPath { parent, ..path });
        }
    }
    profile.count_loss(Loss::CallPathDropped, (totals.len() - profile.paths.len()) as u64);
}

fn memory_of_details(shedding: &Shedding) -> usize {
    let of_rows = shedding.profile.rows.values().map(|row| {
        let named = &row.details.named;
        let names = named.keys().map(|name| footprint::SHARED_POINTER + footprint::of_text(name));
        footprint::of_tree(named.len(), size_of::<(Name, Detail)>(), 0) + names.sum::<usize>()
    });
    of_rows.sum()
}

/// The others are summed with the rest, as they are in any row that has too many.
fn keep_costliest_details(shedding: &mut Shedding) {
    let rows = &mut shedding.profile.to_mut().rows;
    let most = rows.values().map(|row| row.details.named.len() / 2).max().unwrap_or(0);
    for row in rows.values_mut().filter(|row| row.details.named.len() > most) {
        row.details.keep_costliest(most);
    }
}

fn memory_of_graph_totals(shedding: &Shedding) -> usize {
    let entry_size = size_of::<(Option<i64>, GraphRuns)>();
    shedding.profile.runs.values().map(|runs| footprint::of_tree(runs.graphs.len(), entry_size, 0)).sum()
}

/// A model keeps all of its totals or none, since a part of them would look like the whole.
fn keep_costliest_graph_totals(shedding: &mut Shedding) {
    let profile = shedding.profile.to_mut();
    let mut all: Vec<_> = profile.runs.values_mut().filter(|runs| !runs.graphs.is_empty()).collect();
    let times: Vec<u64> = all.iter().map(|runs| runs.time.sum_ns()).collect();
    let losers = all.iter_mut().zip(greater_half(&times)).filter(|(_, stays)| !stays);
    let dropped = losers.map(|(runs, _)| std::mem::take(&mut runs.graphs).len() as u64).sum();
    profile.count_loss(Loss::GraphTotalDropped, dropped);
}

fn memory_of_buckets(shedding: &Shedding) -> usize {
    let Profile { rows, runs, .. } = &*shedding.profile;
    let times = rows.values().map(|row| &row.time).chain(runs.values().map(|runs| &runs.time));
    let mut spare = 0;
    for time in times {
        let mut last_octave = None;
        let octaves = time.histogram.buckets().map(|(bucket, _)| bucket >> MOST_JOINS);
        spare += octaves.filter(|&octave| last_octave.replace(octave) == Some(octave)).count();
    }
    spare * footprint::BUCKET
}

fn join_buckets(shedding: &mut Shedding) {
    shedding.joins = (shedding.joins + 1).min(MOST_JOINS);
    let (joins, profile) = (shedding.joins, shedding.profile.to_mut());
    let rows = profile.rows.values_mut().map(|row| &mut row.time);
    let times = rows.chain(profile.runs.values_mut().map(|runs| &mut runs.time));
    let changed = times.map(|time| u64::from(join(time, joins))).sum::<u64>();
    // Each round changes much the same histograms again.
    let counted = profile.losses.get(Loss::CoarseHistogram.key()).copied().unwrap_or(0);
    profile.count_loss(Loss::CoarseHistogram, changed.saturating_sub(counted));
}

/// Moves the samples of each group of `2^joins` buckets to their mean bucket. Says whether any moved.
fn join(time: &mut Timing, joins: u32) -> bool {
    let buckets: Vec<(u16, u64)> = time.histogram.buckets().collect();
    time.histogram = Histogram::default();
    for group in buckets.chunk_by(|a, b| a.0 >> joins == b.0 >> joins) {
        let count: u128 = group.iter().map(|&(_, count)| u128::from(count)).sum();
        let moment: u128 = group.iter().map(|&(bucket, count)| u128::from(bucket) * u128::from(count)).sum();
        time.histogram.add(((moment + count / 2) / count) as u16, count.try_into().unwrap_or(u64::MAX));
    }
    time.histogram.buckets().count() < buckets.len()
}
