//! What formats may take for granted about a profile, and a file therefore has to prove.

use super::damaged;
use super::limits::{self, Budget};
use opmeter_model::Result;
use opmeter_model::{Distinct, Kind, Name, Partition, Peaks, Profile, RowKey, Series, Timing};

pub fn profile(profile: &Profile, budget: &mut Budget) -> Result<()> {
    budget.check()?;
    for (key, row) in &profile.rows {
        require(key.kind != Kind::Run, "a row has the kind of a run")?;
        timing(&row.time)?;
        series(&row.memory)?;
        budget.spend_text(text_size(profile, key));
        budget.check()?;
    }
    for runs in profile.runs.values() {
        timing(&runs.time)?;
        [&runs.given_total, &runs.given_memory, &runs.delegate_total].into_iter().try_for_each(series)?;
        for graph in runs.graphs.values() {
            series(&graph.self_time)?;
            series(&graph.step_total)?;
        }
    }
    for (cause, &count) in &profile.losses {
        key(cause.as_bytes())?;
        require(count > 0, "a loss has a count of 0")?;
    }
    for process in &profile.processes {
        process.host.keys().try_for_each(|name| key(name.as_bytes()))?;
    }
    rates(profile)?;
    paths(profile, budget)?;
    timeline(profile, budget)
}

fn require(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged(otherwise)) }
}

fn key(key: &[u8]) -> Result<()> {
    let is_plain = key.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-. ".contains(byte));
    require(is_plain, "the key of a loss or of a fact about the host is not a plain word")
}

fn series(series: &Series) -> Result<()> {
    let &Series { count, sum, sum_of_squares: _, min, max, first, last } = series;
    if count == 0 {
        return Ok(());
    }
    let holds = |value| (min..=max).contains(&value);
    require(holds(first.value) && holds(last.value), "a sample is outside the range of its series")?;
    let times_count = |value| i128::from(value) * i128::from(count);
    // A count at its ceiling has stopped keeping up with the sum.
    let is_possible = count == u64::MAX || (times_count(min)..=times_count(max)).contains(&sum);
    require(is_possible, "a sum does not fit its count and range")
}

fn timing(timing: &Timing) -> Result<()> {
    series(&timing.series)?;
    let total = timing.histogram.buckets().fold(0, |total, (_, count)| count.saturating_add(total));
    require(total == timing.series.count, "a histogram does not add up to its count")?;
    require(total == 0 || timing.series.min >= 0, "a duration is negative")
}

fn rates(profile: &Profile) -> Result<()> {
    let Peaks { flops, transcendentals, bytes } = profile.peaks;
    let clocks = profile.counters.values().map(|counters| counters.clock_ghz);
    let ops = profile.graphs.values().flat_map(|graph| graph.ops.values());
    let mut all = [flops, transcendentals, bytes]
        .into_iter()
        .flatten()
        .chain(clocks)
        .chain(ops.filter_map(|op| op.cost.optimal_seconds));
    require(all.all(|value| value.is_finite() && value >= 0.0), "a rate or a time is negative or not finite")
}

fn paths(profile: &Profile, budget: &mut Budget) -> Result<()> {
    let mut seen = Distinct::default();
    // The depth of each path, and the text of all its frames.
    let mut extents: Vec<(u32, usize)> = Vec::with_capacity(profile.paths.len());
    for path in &profile.paths {
        let above = path.parent.map_or(Some(&(0, 0)), |parent| extents.get(parent as usize));
        let &(depth, text) = above.ok_or_else(|| damaged("a call path comes before its parent"))?;
        if depth == limits::PATH_DEPTH {
            return Err(limits::exceeded("a call path is more than", depth.into(), "deep"));
        }
        require(seen.insert((path.parent, &path.key)), "a call path occurs twice")?;
        let text = text.saturating_add(text_size(profile, &path.key));
        budget.spend_text(text);
        budget.check()?;
        extents.push((depth + 1, text));
    }
    Ok(())
}

fn timeline(profile: &Profile, budget: &mut Budget) -> Result<()> {
    for thread in &profile.threads {
        require((thread.process as usize) < profile.processes.len(), "a thread has no process")?;
    }
    let mut seen = vec![false; profile.threads.len()];
    for events in profile.timeline.chunk_by(|a, b| a.thread == b.thread) {
        let seen =
            seen.get_mut(events[0].thread as usize).ok_or_else(|| damaged("an event has no thread"))?;
        require(!std::mem::replace(seen, true), "the timeline is not grouped by thread")?;
        for event in events {
            budget.spend_text(text_size(profile, &event.key));
            budget.check()?;
        }
    }
    Ok(())
}

/// The most that a format prints to say which row it means.
// Kept out of line so that Valgrind's one suppression, which names it, covers nothing else.
#[inline(never)]
fn text_size(profile: &Profile, key: &RowKey) -> usize {
    let size = |name: Option<&Name>| name.map_or(0, |name| name.as_bytes().len());
    let partition = match &key.parent {
        Some(Partition::Named(name)) => Some(name),
        _ => None,
    };
    let described = profile.op_info(key).map_or(0, |info| {
        let names = [&info.name, &info.description, &info.category, &info.layer];
        names.into_iter().map(|name| size(name.as_ref())).sum()
    });
    1 + size(Some(&key.model))
        + size(Some(&key.op_type))
        + size(key.name.as_ref())
        + size(partition)
        + described
}
