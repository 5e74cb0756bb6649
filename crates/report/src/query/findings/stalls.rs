//! Whether a few very slow calls, as a busy machine causes, have moved the shares.

use crate::layout::mention::mention;
use crate::layout::units;
use crate::query::{Entry, Section, View};
use opmeter_model::Histogram;

/// With fewer runs, nothing says which calls are the usual ones.
const FEWEST_RUNS: u64 = 3;
/// A stalled call took this many times as long as a usual one, and at least so much longer.
const SLOWER: u64 = 4;
const SHORTEST_NS: u64 = 50_000;
/// Stalls must hold this share of the time, and move as much from some rows to others.
const DISTORTS: f64 = 0.1;
/// Medians that come to this many times the fastest calls hold stalls themselves.
const STALLED_MEDIANS: f64 = 3.0;

#[derive(Clone, Copy, Default)]
struct Stalled {
    calls: u64,
    /// The own time above that of as many usual calls.
    ns: f64,
    /// The part of that which is in the row's first call.
    first_ns: f64,
}

fn stalled(row: &Entry, runs: u64) -> Stalled {
    let time = &row.row().time;
    let [least_ns, most_ns] = [time.series.min, time.series.max].map(i64::unsigned_abs);
    if most_ns < least_ns.saturating_add(SHORTEST_NS) || row.has_unlike_calls() {
        return Stalled::default();
    }
    let middle = |bucket| {
        let (low, high) = Histogram::bounds(bucket);
        low.midpoint(high).max(least_ns).min(most_ns)
    };
    // What happens in half of the runs is usual, however rare it is among the row's calls.
    let mut faster = time.series.count.saturating_sub((runs - 1) / 2).max(time.series.count.div_ceil(2));
    let (mut usual_ns, mut found) = (0, Stalled::default());
    let is_stall = |ns: u64, usual_ns: u64| {
        ns >= usual_ns.saturating_mul(SLOWER).max(usual_ns.saturating_add(SHORTEST_NS))
    };
    for (bucket, count) in time.histogram.buckets() {
        if faster > 0 {
            (usual_ns, faster) = (middle(bucket), faster.saturating_sub(count));
        } else if is_stall(middle(bucket), usual_ns) {
            found.calls = found.calls.saturating_add(count);
            found.ns += (middle(bucket) - usual_ns) as f64 * count as f64;
        }
    }
    let first_ns = time.series.first.value.unsigned_abs();
    found.first_ns = if is_stall(first_ns, usual_ns) { (first_ns - usual_ns) as f64 } else { 0.0 };
    // A call's time includes its children's, whose stalls are in their own rows.
    let own = row.own_ns() as f64 / time.sum_ns().max(1) as f64;
    let calls = if own > 0.5 { found.calls } else { 0 };
    Stalled { calls, ns: (found.ns * own).min(row.own_ns() as f64), first_ns: found.first_ns * own }
}

pub(super) fn find(view: &View, section: Section, rows: &[&Entry]) -> Option<String> {
    let runs = Some(view.sampled_count()).filter(|&runs| runs >= FEWEST_RUNS)?;
    let stalls: Vec<Stalled> = rows.iter().map(|row| stalled(row, runs)).collect();
    let sum = |figure: fn(&Stalled) -> f64| stalls.iter().map(figure).sum::<f64>();
    let (stalled_ns, calls) = (sum(|one| one.ns), sum(|one| one.calls as f64) as u64);
    let (whole_ns, own_ns) =
        (view.whole_ns(section) as f64, rows.iter().map(|row| row.own_ns() as f64).sum::<f64>());
    if calls == 0 || stalled_ns < DISTORTS * whole_ns {
        return None;
    }
    // Runs that are slow throughout, as those of a larger input are, leave the shares as they were.
    let gain = |(row, stall): (&&Entry, &Stalled)| {
        let ns = row.own_ns() as f64;
        (ns / own_ns - (ns - stall.ns) / (own_ns - stalled_ns).max(1.0)).max(0.0)
    };
    if rows.iter().zip(&stalls).map(gain).sum::<f64>() < DISTORTS {
        return None;
    }
    let cause = if sum(|one| one.first_ns) > stalled_ns / 2.0 { "Slow first calls" } else { "Stalls" };
    // A long op can be interrupted in most of its calls, and then no statistic is left to trust.
    let medians_ns: f64 = rows.iter().map(|row| row.median_own_ns()).sum();
    let advice = match medians_ns / rows.iter().map(|row| fastest_own_ns(row)).sum::<f64>().max(1.0) {
        times @ STALLED_MEDIANS.. => format!(
            "Even the medians are {} times the fastest calls, so doubt all that follows, and measure again on a quiet machine.",
            units::number(times)
        ),
        _ => "Rank by medians (--sort p50).".into(),
    };
    Some(format!(
        "{cause} distort the shares: {} of the time is in {} that took {SLOWER} times the usual or more. \
         {}{advice}",
        units::percent(stalled_ns / whole_ns),
        units::counted(calls, "call"),
        most_inflated(rows, whole_ns, medians_ns.max(1.0)).unwrap_or_default(),
    ))
}

/// Its own time if every call had been its quickest one, with a coarse clock's tick added.
fn fastest_own_ns(row: &Entry) -> f64 {
    let time = &row.row().time;
    let ratio =
        row.call_time(time.series.min as f64).most_ns() / time.percentile_ns(50).unwrap_or(0).max(1) as f64;
    row.median_own_ns() * if row.has_unlike_calls() { 1.0 } else { ratio.min(1.0) }
}

/// Of the rows whose share has at least doubled, the one that gained most.
fn most_inflated(rows: &[&Entry], whole_ns: f64, medians_ns: f64) -> Option<String> {
    // A median of 0 is only below the clock's tick.
    let shares = rows
        .iter()
        .map(|row| (row, row.own_ns() as f64 / whole_ns, row.median_own_ns().max(1.0) / medians_ns));
    let inflated = shares.filter(|&(_, share, usual)| share >= 2.0 * usual);
    let (row, share, usual) = inflated.max_by(|a, b| (a.1 - a.2).total_cmp(&(b.1 - b.2)))?;
    Some(format!(
        "{} has {}, but {} by medians. ",
        mention(row),
        units::percent(share),
        units::percent(usual)
    ))
}
