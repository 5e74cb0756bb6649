//! What formats may take for granted about a profile, and a file therefore has to prove.

use super::damaged;
use super::limits::{self, Budget};
use opmeter_model::Result;
use opmeter_model::{
    CallPath, Distinct, Kind, Name, Partition, Peaks, Profile, RowKey, Runs, Series, SlowRun, Timing,
    Unsampled, Work,
};

/// Also charges the text that the profile's keys expand to. The caller checks the budget afterwards.
/// Counting may stop once it is past `most_text`, since a hostile file can make it slow.
pub fn profile(profile: &Profile, budget: &mut Budget, most_text: usize) -> Result<()> {
    for (key, row) in &profile.rows {
        require(key.kind != Kind::Run, "a row has the kind of a run")?;
        timing(&row.time)?;
        series(&row.memory)?;
        require(row.helping_ns <= row.self_ns, "a row helps others for longer than its self time")?;
        let Work { calls, without_flops, without_bytes, .. } = *row.work;
        require(without_flops.max(without_bytes) <= calls, "more calls lack a cost than gave one")?;
        budget.spend_text(text_size(profile, key));
    }
    for runs in profile.runs.values() {
        timing(&runs.time)?;
        unsampled(runs)?;
        let is_in_order = runs.slowest.is_sorted_by(|a, b| a.duration_ns >= b.duration_ns);
        require(is_in_order, "the slowest runs are out of order")?;
        runs.slowest.iter().try_for_each(slow_run)?;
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
    paths(profile)?;
    for thread in &profile.threads {
        require((thread.process as usize) < profile.processes.len(), "a thread has no process")?;
    }
    let events = &mut profile.timeline.iter().map(|event| event.thread);
    grouped(profile, events, "an event has no thread", "the timeline is not grouped by thread")?;
    let spans = &mut profile.open_spans.iter().map(|span| span.thread);
    grouped(profile, spans, "an open span has no thread", "the open spans are not grouped by thread")?;
    for text_of in [text_of_paths, text_of_events, text_of_open_spans, text_of_details, text_of_slow_runs] {
        budget.spend_text(text_of(profile, most_text));
    }
    Ok(())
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

fn unsampled(runs: &Runs) -> Result<()> {
    let Unsampled { count, total_ns } = runs.unsampled;
    let most_ns = if count == 0 { 0 } else { runs.time.sum_ns() };
    require(
        count <= runs.time.series.count && total_ns <= most_ns,
        "the unsampled runs are not among the runs",
    )
}

fn slow_run(run: &SlowRun) -> Result<()> {
    require(run.waiting_ns <= Some(run.duration_ns), "a slow run waited for longer than it took")?;
    let may_have_events = !run.is_unsampled && !run.has_lost_events;
    require(may_have_events || run.events.is_empty(), "a slow run has events that were not kept")?;
    let fits = run.events.iter().all(|event| event.self_ns <= event.duration_ns);
    require(fits, "an event of a slow run has more self time than time")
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

fn paths(profile: &Profile) -> Result<()> {
    let mut seen = Distinct::default();
    let mut depths: Vec<u32> = Vec::with_capacity(profile.paths.len());
    for path in &profile.paths {
        let above = path.parent.map_or(Some(&0), |parent| depths.get(parent as usize));
        let &depth = above.ok_or_else(|| damaged("a call path comes before its parent"))?;
        if depth == limits::PATH_DEPTH {
            return Err(limits::exceeded("a call path is more than", depth.into(), "deep"));
        }
        require(seen.insert((path.parent, &path.key)), "a call path occurs twice")?;
        depths.push(depth + 1);
    }
    Ok(())
}

fn grouped(
    profile: &Profile,
    threads: &mut dyn Iterator<Item = u32>,
    unknown: &str,
    scattered: &str,
) -> Result<()> {
    let (mut seen, mut current) = (vec![false; profile.threads.len()], None);
    for thread in threads {
        if current.replace(thread) != Some(thread) {
            let seen = seen.get_mut(thread as usize).ok_or_else(|| damaged(unknown))?;
            require(!std::mem::replace(seen, true), scattered)?;
        }
    }
    Ok(())
}

// The text that each part expands to. These rely on the rules above.

fn sum_up_to(most: usize, sizes: &mut dyn Iterator<Item = usize>) -> usize {
    let mut sum = 0_usize;
    for size in sizes {
        sum = sum.saturating_add(size);
        if sum > most {
            break;
        }
    }
    sum
}

/// Each path is spelled out with all its frames.
pub fn text_of_paths(profile: &Profile, most: usize) -> usize {
    let mut sizes: Vec<usize> = Vec::with_capacity(profile.paths.len());
    let size = |path: &CallPath| {
        let above = path.parent.map_or(0, |parent| sizes[parent as usize]);
        sizes.push(above.saturating_add(text_size(profile, &path.key)));
        sizes[sizes.len() - 1]
    };
    sum_up_to(most, &mut profile.paths.iter().map(size))
}

pub fn text_of_events(profile: &Profile, most: usize) -> usize {
    sum_up_to(most, &mut profile.timeline.iter().map(|event| text_size(profile, &event.key)))
}

/// A run that has events is shown with them, and with the names of its model and variant.
pub fn text_of_slow_runs(profile: &Profile, most: usize) -> usize {
    let mut sizes = profile.runs.iter().flat_map(|(key, runs)| {
        let own = key.model.as_bytes().len() + key.variant.as_bytes().len();
        let events = runs.slowest.iter().flat_map(|run| &run.events);
        events.map(move |event| own + text_size(profile, &event.key))
    });
    sum_up_to(most, &mut sizes)
}

/// Each is shown with the name of its thread.
pub fn text_of_open_spans(profile: &Profile, most: usize) -> usize {
    let mut sizes = profile.open_spans.iter().map(|span| {
        text_size(profile, &span.key) + profile.threads[span.thread as usize].name.as_bytes().len()
    });
    sum_up_to(most, &mut sizes)
}

/// Each is shown with the identity of its row.
pub fn text_of_details(profile: &Profile, most: usize) -> usize {
    let rows = profile.rows.iter().filter(|(_, row)| !row.details.named.is_empty());
    let mut sizes = rows.map(|(key, row)| text_size(profile, key).saturating_mul(row.details.named.len()));
    sum_up_to(most, &mut sizes)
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
        + size(Some(&key.variant))
        + size(Some(&key.device))
        + size(Some(&key.op_type))
        + size(key.name.as_ref())
        + size(partition)
        + described
}
