//! What a thread has learnt of one kind of run: how often it can afford to measure the ops, and
//! whether it can afford to read its processor time.
//!
//! Runs are sampled by a throw of the dice, at a chance that follows long averages. So the
//! choice cannot fall into step with a workload, as taking every nth run would.

use opmeter_model::SlowRun;

use super::Span;
use crate::shared::Allowance;

/// The chance is at least this over the number of runs so far, so that a rare variant gets samples.
const EARLY_SAMPLES: f64 = 5.0;
const LEAST_CHANCE: f64 = 1.0 / 1024.0;
/// Where few runs are sampled, each throw takes this many in a row. All but the first find the recorder
/// in cache, so they cost less, and are more like the runs of a host that measures them all.
/// With 4, the share of an op that has others inside it reads 7% high. With 16, the throws are too few.
const STREAK: u8 = 8;
/// Above this share of the runs, the recorder stays in cache anyway.
const MOST_FOR_STREAKS: f64 = 0.5;
/// Averages are over about this many runs. Shorter ones would favour a workload's slow phases.
const RUNS_REMEMBERED: u64 = 8192;
const SAMPLES_REMEMBERED: u64 = 256;
/// A sampled run finds the recorder's code and data out of cache, so an event costs between these
/// multiples of its warm cost. The runs' own times say where, but are too noisy to trust further.
const COLD_COST: (f64, f64) = (1.0, 16.0);
/// Its fold comes after its end, so its time does not show that. It costs about this multiple too.
const FOLD_COST: f64 = 0.75;
/// A host's own overhead counts for at most this many times its average, unless one as high came lately.
/// So a stall is left out, even in the first run, but a cost that keeps coming is not.
const MOST_ABOVE_AVERAGE: f64 = 4.0;
/// How much of such a high figure is remembered after each sampled run.
const PEAK_KEPT: f64 = 15.0 / 16.0;
/// A run that could cost more than its budget is left out this often at least, or its cost would stay unknown.
const LEAST_LEFT_OUT: f64 = 0.125;
/// The two ends of a run and its status, sampled or not, cost about this many warm events.
pub const EVENTS_PER_RUN: f64 = 8.0;
/// About this many calls that an unsampled run skips cost as much as one that is recorded.
pub const SKIPS_PER_EVENT: u64 = 6;
/// Reading the processor time is a system call, which is then a few thousandths of the run at most.
const LONG_RUN_NS: f64 = 100_000.0;
/// With what it pushes out of cache it can take a microsecond, which may have a third of the allowance.
const ALLOWANCE_FOR_READING_NS: f64 = 3000.0;

pub struct EndedRun {
    pub ns: u64,
    pub is_sampled: bool,
    /// Those recorded or, in an unsampled run, those skipped.
    pub events: u64,
    /// What the host says that its own instrumentation took.
    pub hosts_ns: u64,
}

#[derive(Default)]
pub struct Pace {
    runs: u64,
    samples: u64,
    /// The sampled runs that came after an unsampled one.
    comparisons: u64,
    /// How many more runs the last throw has taken.
    rest_of_streak: u8,
    mean_ns: f64,
    lacks_budget_for_reading: bool,
    last_unsampled_ns: Option<f64>,
    /// By how much a sampled run is slower than the unsampled one before it, apart from the host's overhead.
    excess_ns: f64,
    /// The host's own overhead in a sampled run: its average, and its fading peak.
    hosts_ns: f64,
    hosts_peak_ns: f64,
    events_recorded: f64,
    events_skipped: f64,
    /// The durations of the slowest unsampled runs and of the slowest sampled ones, ascending.
    slowest_ns: [[u64; SlowRun::MOST_KEPT]; 2],
    /// The newest run whose begin read the thread's processor time, and that time.
    pub processor_time_at: (Span, u64),
    /// The lane's count of children on other threads, when the newest sampled run began.
    pub children_before: u32,
}

fn blend(mean: &mut f64, value: f64, count: u64) {
    *mean += (value - *mean) / count as f64;
}

impl Pace {
    /// Whether to sample the next run.
    pub fn choose(&mut self, allowance: Allowance, dice: &mut u64) -> bool {
        if self.rest_of_streak > 0 {
            self.rest_of_streak -= 1;
            return true;
        }
        let (share, early, streak) =
            (self.affordable_share(allowance), EARLY_SAMPLES / (self.runs + 1) as f64, f64::from(STREAK));
        if share < early || share > MOST_FOR_STREAKS {
            return throw_dice(dice) < share.max(early);
        }
        // No throw is made during a streak, so this chance gives that share of all the runs.
        let is_sampled = throw_dice(dice) * (streak - share * (streak - 1.0)) < share;
        self.rest_of_streak = if is_sampled { STREAK - 1 } else { 0 };
        is_sampled
    }

    /// Of the runs.
    fn affordable_share(&self, Allowance { share, event_ns }: Allowance) -> f64 {
        let warm_ns = self.events_recorded.max(1.0) * event_ns;
        let cost_ns = self.excess_ns.max(COLD_COST.0 * warm_ns) + FOLD_COST * warm_ns + self.hosts_ns;
        let unavoidable_ns = (EVENTS_PER_RUN + self.events_skipped / SKIPS_PER_EVENT as f64) * event_ns;
        let spare_ns = share * self.mean_ns - unavoidable_ns;
        let always_fits = spare_ns >= COLD_COST.1 * warm_ns + self.hosts_ns;
        let most = if always_fits { 1.0 } else { 1.0 - LEAST_LEFT_OUT };
        (spare_ns / cost_ns).clamp(LEAST_CHANCE, most)
    }

    /// Nothing is known of the first run, which is the likeliest to be slow.
    pub fn is_long(&self) -> bool {
        self.runs == 0 || (self.mean_ns >= LONG_RUN_NS && !self.lacks_budget_for_reading)
    }

    /// Returns whether the run is among the slowest so far.
    pub fn learn(&mut self, run: &EndedRun, allowance: Option<Allowance>) -> bool {
        let (ns, events) = (run.ns as f64, run.events as f64);
        self.runs += 1;
        blend(&mut self.mean_ns, ns, self.runs.min(RUNS_REMEMBERED));
        self.lacks_budget_for_reading =
            allowance.is_some_and(|allowance| allowance.share * self.mean_ns < ALLOWANCE_FOR_READING_NS);
        if !run.is_sampled {
            blend(&mut self.events_skipped, events, (self.runs - self.samples).min(RUNS_REMEMBERED));
            self.last_unsampled_ns = Some(ns);
        } else if let Some(Allowance { event_ns, .. }) = allowance {
            self.samples += 1;
            blend(&mut self.events_recorded, events, self.samples.min(SAMPLES_REMEMBERED));
            let hosts_ns = run.hosts_ns as f64;
            let believed_ns = hosts_ns.min(self.hosts_peak_ns.max(MOST_ABOVE_AVERAGE * self.hosts_ns));
            blend(&mut self.hosts_ns, believed_ns, self.samples.min(SAMPLES_REMEMBERED));
            self.hosts_peak_ns = hosts_ns.max(PEAK_KEPT * self.hosts_peak_ns);
            if let Some(unsampled_ns) = self.last_unsampled_ns {
                self.last_unsampled_ns.take_if(|_| self.rest_of_streak == 0);
                let most = COLD_COST.1 * events.max(1.0) * event_ns;
                self.comparisons += 1;
                let weight = self.comparisons.min(SAMPLES_REMEMBERED / 4);
                blend(&mut self.excess_ns, (ns - hosts_ns - unsampled_ns).clamp(-most, most), weight);
            }
        }
        let slowest = &mut self.slowest_ns[usize::from(run.is_sampled)];
        let is_slow = run.ns > slowest[0];
        if is_slow {
            slowest[0] = run.ns;
            slowest.sort_unstable();
        }
        is_slow
    }
}

/// Knuth's linear congruential generator, whose high bits are random enough for a sample.
fn throw_dice(state: &mut u64) -> f64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    f64::from((*state >> 32) as u32) / (1_u64 << 32) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of the time that sampling adds to 100,000 runs of 100 µs.
    fn overhead(events: u64, event_ns: u64) -> f64 {
        let allowance = Allowance { share: 0.01, event_ns: 30.0 };
        let (mut pace, mut dice, mut added_ns) = (Pace::default(), 1, 0);
        for _ in 0..100_000 {
            let is_sampled = pace.choose(allowance, &mut dice);
            let events = if is_sampled { events } else { 0 };
            // The fold comes after the run.
            added_ns += events * (event_ns + 22);
            pace.learn(
                &EndedRun { ns: 100_000 + events * event_ns, is_sampled, events, hosts_ns: 0 },
                Some(allowance),
            );
        }
        added_ns as f64 / 1e10
    }

    /// Which of so many runs of 10 ms are sampled under a budget of 1%, of which sampling has three quarters.
    /// The nth sampled one has 200 events, and `hosts_ns(n)` of the host's overhead.
    fn sampled_runs(runs: usize, is_inside_run: bool, hosts_ns: impl Fn(u64) -> u64) -> Vec<bool> {
        let allowance = Allowance { share: 0.0075, event_ns: 20.0 };
        let (mut pace, mut dice) = (Pace::default(), 1);
        let run = |_| {
            let is_sampled = pace.choose(allowance, &mut dice);
            let (events, hosts_ns) = if is_sampled { (200, hosts_ns(pace.samples)) } else { (0, 0) };
            let ns = 10_000_000 + 40 * events + if is_inside_run { hosts_ns } else { 0 };
            pace.learn(&EndedRun { ns, is_sampled, events, hosts_ns }, Some(allowance));
            is_sampled
        };
        (0..runs).map(run).collect()
    }

    /// The percentage that sampling adds to those runs, where the host's overhead averages `hosts_ns`.
    fn added_percent(sampled: &[bool], hosts_ns: u64) -> f64 {
        let samples = sampled.iter().filter(|&&is_sampled| is_sampled).count() as f64;
        100.0 * samples * (hosts_ns + 200 * (40 + 15)) as f64 / (sampled.len() as f64 * 1e7)
    }

    #[test]
    fn the_hosts_overhead_is_paid_for_once_whether_or_not_the_runs_time_has_it() {
        // Counted twice, the smaller would get about half of the 0.75%.
        for (hosts_ns, is_inside_run) in [(1_600_000, true), (1_600_000, false), (100_000, true)] {
            let added = added_percent(&sampled_runs(100_000, is_inside_run, |_| hosts_ns), hosts_ns);
            assert!((0.68..0.85).contains(&added), "{hosts_ns} ns: {added}%");
        }
    }

    #[test]
    fn every_run_is_sampled_only_if_the_hosts_overhead_fits_too() {
        let left_out =
            |ns| sampled_runs(8000, true, |_| ns).iter().filter(|&&is_sampled| !is_sampled).count();
        assert_eq!((left_out(0), left_out(5_000)), (0, 0));
        assert!((900..1100).contains(&left_out(20_000)));
    }

    #[test]
    fn one_stall_does_not_starve_sampling() {
        for (stalled, is_inside_run) in
            [(0, false), (1, false), (3, false), (40, false), (0, true), (40, true)]
        {
            let hosts_ns = |n| if n == stalled { 5_000_000_000 } else { 1_600_000 };
            let added = added_percent(&sampled_runs(10_000, is_inside_run, hosts_ns)[1000..], 1_600_000);
            assert!((0.5..1.1).contains(&added), "at sample {stalled}: {added}%");
        }
    }

    #[test]
    fn an_overhead_that_starts_late_or_comes_in_lumps_is_no_stall() {
        let late = sampled_runs(50_000, true, |n| if n < 1000 { 0 } else { 1_600_000 });
        let lumps = sampled_runs(50_000, true, |n| if n % 4 == 0 { 6_400_000 } else { 0 });
        for sampled in [late, lumps] {
            let added = added_percent(&sampled[20_000..], 1_600_000);
            assert!((0.5..1.1).contains(&added), "{added}%");
        }
    }

    #[test]
    fn the_processor_time_is_only_read_within_the_budget() {
        let is_long = |ns, share: Option<f64>| {
            let mut pace = Pace::default();
            let allowance = share.map(|share| Allowance { share, event_ns: 30.0 });
            pace.learn(&EndedRun { ns, is_sampled: true, events: 1, hosts_ns: 0 }, allowance);
            pace.is_long()
        };
        assert!(is_long(200_000, None) && !is_long(200_000, Some(0.0075)) && is_long(500_000, Some(0.0075)));
    }

    #[test]
    fn the_chance_follows_what_sampled_runs_really_cost() {
        // The last would fit in every run if its events cost what they do when warm.
        for (events, event_ns) in [(200, 30), (200, 60), (200, 240), (12, 400)] {
            let overhead = overhead(events, event_ns);
            assert!((0.005..0.012).contains(&overhead), "{events} of {event_ns}: {overhead}");
        }
    }
}
