//! Why a run was slow: its ops, set against what they take in a typical run.
//!
//! Only sums and histograms are known of the other runs, and a mean would hold the very outliers that are
//! to be explained. So a row's *typical* time in a run is the lesser of two estimates that leave them out:
//!
//! - its mean over the sampled runs, without those that were kept for being slow;
//! - its mean with its slowest calls cut down, as many as there are runs slower than the median one.

use std::sync::Arc;

use super::{View, largest_first};
use opmeter_model::{Histogram, Kind, Lookup, Name, Profile, RowKey, Runs, SlowRun, Timing};

/// A run stands out if it took this many times as long as the median one, of at least so many.
const STANDS_OUT: f64 = 1.5;
const FEWEST_RUNS: u64 = 3;
const MOST_CAUSES: usize = 5;
const UNATTRIBUTED: &str = "(unattributed)";

pub struct Slow<'a> {
    pub run: &'a SlowRun,
    pub stands_out: bool,
    /// The largest excess first. `None` if it has no events, or no other sampled run to be set against.
    pub causes: Option<Vec<Cause>>,
}

/// A row that took longer in the run than it typically does.
pub struct Cause {
    pub key: Arc<RowKey>,
    pub name: Name,
    pub calls: u64,
    pub self_ns: u64,
    pub typical_ns: u64,
    /// By how much a coarse clock may have cut either time.
    pub uncertain_ns: u64,
}

impl Cause {
    /// Whether it is the time in no span.
    pub fn is_unattributed(&self) -> bool {
        self.key.kind == Kind::Run && self.key.op_type.as_bytes() == UNATTRIBUTED.as_bytes()
    }

    pub fn excess_ns(&self) -> u64 {
        self.self_ns.saturating_sub(self.typical_ns)
    }
}

/// The calls and the self time of each row, in one run or in several.
type Spent<'a> = Lookup<&'a Arc<RowKey>, (u64, u64)>;

/// Slowest first.
pub fn slow_runs<'a>(profile: &'a Profile, view: &View<'a>) -> Vec<Slow<'a>> {
    let Some(runs) = view.runs.filter(|runs| !runs.slowest.is_empty()) else { return Vec::new() };
    let kept = &runs.slowest[..runs.slowest.len().min(2 * SlowRun::MOST_KEPT)];
    let (model, variant) = (view.model.clone(), view.variant.clone());
    let rest = Arc::new(RowKey { phase: view.phase, model, variant, ..RowKey::new(Kind::Run, UNATTRIBUTED) });
    let median_ns = runs.time.percentile_ns(50).unwrap_or(0);

    let is_whole = |run: &&SlowRun| !run.is_unsampled && !run.has_lost_events;
    // At least one sampled run has to be left, to stand for the typical ones.
    let most_outliers = usize::try_from(runs.sampled_count().saturating_sub(1)).unwrap_or(usize::MAX);
    let outliers = kept.iter().filter(is_whole).filter(|run| run.duration_ns > median_ns).take(most_outliers);
    let outliers: Vec<&SlowRun> = outliers.collect();
    let others = Others {
        profile,
        runs,
        count: runs.sampled_count() - outliers.len() as u64,
        left_out: spent(&outliers, &rest),
        rest: &rest,
    };
    // Under a budget, a sampled run is slower than most for being measured.
    let outliers_ns = outliers.iter().map(|run| run.duration_ns).fold(0, u64::saturating_add);
    let measured_ns = runs.sampled_ns().saturating_sub(outliers_ns) / others.count.max(1);
    let explain = |run: &'a SlowRun| {
        let is_rarely_measured = !run.is_unsampled && runs.unsampled.count > runs.sampled_count();
        let usual_ns = if is_rarely_measured { median_ns.max(measured_ns) } else { median_ns };
        Slow {
            run,
            stands_out: view.run_count() >= FEWEST_RUNS
                && run.duration_ns > usual_ns
                && run.duration_ns as f64 >= STANDS_OUT * usual_ns as f64,
            causes: (is_whole(&run) && runs.sampled_count() > 1).then(|| others.causes(run)),
        }
    };
    kept.iter().map(explain).collect()
}

fn spent<'a>(runs: &[&'a SlowRun], rest: &'a Arc<RowKey>) -> Spent<'a> {
    let mut spent = Spent::default();
    let mut add = |key, calls, ns| {
        let sum: &mut (u64, u64) = spent.entry(key).or_default();
        *sum = (sum.0 + calls, sum.1.saturating_add(ns));
    };
    for run in runs {
        run.events.iter().for_each(|event| add(&event.key, 1, event.self_ns));
        add(rest, 1, run.events.iter().map(|event| event.self_ns).fold(run.duration_ns, u64::saturating_sub));
    }
    spent
}

/// The sampled runs that stand for a typical one.
struct Others<'a> {
    profile: &'a Profile,
    runs: &'a Runs,
    count: u64,
    left_out: Spent<'a>,
    rest: &'a Arc<RowKey>,
}

impl Others<'_> {
    fn causes(&self, run: &SlowRun) -> Vec<Cause> {
        let cause = |(key, (calls, self_ns)): (&Arc<RowKey>, (u64, u64))| {
            let tick_ns = self.profile.rows.get(key).map_or(0, |row| row.uncertain_ns / row.count().max(1));
            Cause {
                name: self.profile.display_name(key).clone(),
                key: Arc::clone(key),
                calls,
                self_ns,
                typical_ns: self.typical_ns(key, calls),
                uncertain_ns: tick_ns.saturating_mul(calls),
            }
        };
        let causes = spent(&[run], self.rest).into_iter().map(cause).filter(|cause| cause.excess_ns() > 0);
        let mut causes = largest_first(causes.collect(), Cause::excess_ns);
        causes.truncate(MOST_CAUSES);
        causes
    }

    fn typical_ns(&self, key: &Arc<RowKey>, calls: u64) -> u64 {
        let left_out_ns = self.left_out.get(key).map_or(0, |&(_, ns)| ns);
        let mean = |sum_ns: u64| sum_ns.saturating_sub(left_out_ns) / self.count.max(1);
        if key == self.rest {
            return mean(self.runs.split.unattributed_ns)
                .min(typical_sum(&self.runs.time, self.runs.time.series.count));
        }
        // The rows of a run inside this one are over other runs than ours, so they go by the call.
        let of_calls = |time: &Timing| time.percentile_ns(50).unwrap_or(0).saturating_mul(calls);
        match self.profile.rows.get(key) {
            None if key.kind == Kind::Run => {
                self.profile.runs.get(&key.run_key()).map_or(0, |runs| of_calls(&runs.time))
            }
            None => 0,
            Some(row) if key.run_key() != self.rest.run_key() => of_calls(&row.time),
            Some(row) => mean(row.self_ns).min(typical_sum(&row.time, self.runs.sampled_count())),
        }
    }
}

/// What some calls come to in each of `runs` runs, without the slowest. Those are in at most half of the
/// runs, so the median run has none slower than the next. It errs high, by a bucket's width.
fn typical_sum(time: &Timing, runs: u64) -> u64 {
    let mut faster = time.series.count.saturating_sub(runs.saturating_sub(1) / 2);
    let (mut sum_ns, mut most_ns) = (0.0, 0);
    for (bucket, count) in time.histogram.buckets() {
        if faster > 0 {
            most_ns = Histogram::bounds(bucket).1.min(time.series.max.unsigned_abs());
        }
        faster = faster.saturating_sub(count);
        sum_ns += most_ns as f64 * count as f64;
    }
    (sum_ns / runs.max(1) as f64) as u64
}
