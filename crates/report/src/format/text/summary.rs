//! The lines that open a model's report.

use super::cells::{self, or_absent, phase_name, time};
use super::{Report, SHORT_ROWS, bounds};
use crate::layout::table::Style;
use crate::layout::units;
use crate::query::SortKey;
use crate::query::{self, Amount, Entry, Section, Totals, View};
use opmeter_model::{Name, Phase, RunTime, Runs};

impl<'r, 'a> Report<'r, 'a> {
    pub(super) fn summary(&mut self, view: &View, has_neighbours: bool) {
        let mut title = "opmeter profile".to_owned();
        if !view.model.is_empty()
            || (has_neighbours && self.hosts.iter().any(|other| !other.model.is_empty()))
        {
            title += &format!(" of {}", cells::model(view.model));
        }
        if !view.variant.is_empty() {
            title += &format!(", variant {}", view.variant);
        } else if self.hosts.iter().any(|other| other.model == view.model && !other.variant.is_empty()) {
            title += ", with no variant";
        }
        let phase = match view.phase {
            Phase::Steady => "",
            Phase::WarmUp if self.options.phase == Phase::Steady => {
                ": warm-up, as there was no steady-state run"
            }
            Phase::Init if self.options.phase == Phase::Steady => ": initialization, as nothing else ran",
            Phase::WarmUp => ": warm-up",
            Phase::Init => ": initialization",
        };
        self.page.heading(&(title + phase));
        let related = self.related(view);
        self.failures(&related);
        if !has_neighbours || !self.is_at_top(view) {
            self.findings(view, None);
        }
        let devices = related
            .iter()
            .filter(|other| (other.phase, other.variant) == (view.phase, view.variant) && !other.is_host());
        let devices: Vec<&View> = devices.copied().collect();
        let is_all_on_devices = view.entries.is_empty() && !devices.is_empty();
        match view.runs.filter(|_| view.run_count() > 0) {
            Some(runs) => self.runs(view, runs, is_all_on_devices),
            None if is_all_on_devices => {}
            None => self.fact(Style::Plain, "time", &format!("{}, with no runs marked", self_times(view))),
        }
        self.work(view);
        for device in devices.iter().take(SHORT_ROWS) {
            self.fact(Style::Plain, "device", &format!("{}: {}", device.device, busy(device)));
        }
        if devices.len() > SHORT_ROWS {
            self.fact(
                Style::Plain,
                "device",
                &units::counted((devices.len() - SHORT_ROWS) as u64, "more device"),
            );
        }
        for other in related.iter().filter(|other| other.phase != view.phase || other.variant != view.variant)
        {
            if other.run_count() > 0 || !other.entries.is_empty() {
                let scope = if other.variant == view.variant { "" } else { "for all variants, " };
                self.fact(Style::Plain, phase_name(other.phase), &format!("{scope}{}", in_brief(other)));
            }
        }
    }

    pub(super) fn device_summary(&mut self, view: &View) {
        self.page.heading(&format!("Device {}", view.device));
        let text = format!("{}. Shares below are of this time, which is no part of the host's.", busy(view));
        self.fact(Style::Plain, "time", &text);
        self.work(view);
    }

    /// The views of a variant in every phase and on every device. A model's first variant also takes in
    /// the model's set-up, if that has no report of its own.
    fn related(&self, view: &View) -> Vec<&'r View<'a>> {
        let mut related = query::companions(self.views, view.model, view.variant);
        if !view.variant.is_empty() && self.options.phase == Phase::Steady {
            let mut variants = self.hosts.iter().filter(|other| other.model == view.model);
            let is_first = variants.next().is_some_and(|first| first.variant == view.variant);
            if is_first && variants.all(|other| !other.variant.is_empty()) {
                related.extend(query::companions(self.views, view.model, &Name::default()));
            }
        }
        related
    }

    fn work(&mut self, view: &View) {
        if let Some(work) = work(&view.totals, view.sampled_count()) {
            self.fact(Style::Plain, "work", &work);
        }
        if let Some(optimum) = view.totals.load.optimum
            && let Some(share) =
                bounds::range(optimum.least_roofline_share(), optimum.roofline_share(), &units::percent)
        {
            self.fact(Style::Plain, "roofline", &format!("the ops with an optimum reach {share} of it"));
        }
    }

    /// Of every phase and whatever the filters, so that none hides below a table's limit.
    fn failures(&mut self, phases: &[&View]) {
        let entries = phases.iter().flat_map(|view| &view.entries);
        let failed: Vec<&Entry> = entries.filter(|entry| !entry.row().failures.is_empty()).collect();
        let failed = query::largest_first(failed, |entry| entry.failure_count());
        for entry in failed.iter().take(SHORT_ROWS) {
            let when = match entry.key().phase {
                Phase::Steady => String::new(),
                phase => format!(" in {}", phase_name(phase)),
            };
            let device = &entry.key().device;
            let place =
                if device.is_empty() { String::new() } else { format!(" on {}", cells::in_prose(device)) };
            let text = format!("{}{place}{when}: {}", cells::mention(entry), units::failures(entry.row()));
            self.fact(Style::Red, "FAILED", &text);
        }
        if failed.len() > SHORT_ROWS {
            self.fact(Style::Red, "FAILED", &units::counted((failed.len() - SHORT_ROWS) as u64, "more row"));
        }
    }

    fn runs(&mut self, view: &View, runs: &Runs, is_all_on_devices: bool) {
        let series = &runs.time.series;
        let mut text =
            format!("{}, mean {}", units::count(series.count), or_absent(series.mean(), units::duration));
        if series.count > 1 {
            let deviation = or_absent(series.deviation(), units::duration);
            let [p50, p90, p99] =
                [50, 90, 99].map(|percent| time(runs.time.percentile_ns(percent).unwrap_or(0)));
            let [min, max] = [series.min, series.max].map(|ns| time(ns.unsigned_abs()));
            text += &format!(" +- {deviation}; min {min}, p50 {p50}, p90 {p90}, p99 {p99}, max {max}");
        }
        self.fact(Style::Plain, "runs", &text);
        if let Some(mean) = runs.tokens.per_run() {
            let mut text = format!("{} a run", units::mean_count(mean));
            if let Some(rate) = runs.tokens.per_second() {
                text += &format!(", {} a second", units::mean_count(rate));
            }
            if runs.tokens.runs < series.count {
                text += &format!(", in the {} that gave them", units::counted(runs.tokens.runs, "run"));
            }
            self.fact(Style::Plain, "tokens", &text);
        }
        if let Some(sampling) = query::sampling(runs) {
            let text = match view.sampled_count() {
                0 => format!("{sampling}, so where their time went is unknown"),
                sampled => format!(
                    "{sampling} ({}). Times, calls and shares below are of those; failures are of all.",
                    units::percent(sampled as f64 / series.count as f64)
                ),
            };
            self.fact(Style::Bold, "sampled", &text);
        }
        if view.sampled_count() > 0 && !is_all_on_devices {
            self.split(view, &runs.split);
        }
        if let Some(mean) = runs.given_total.mean() {
            self.fact(
                Style::Plain,
                "reported",
                &format!("the host's own total is {} a run", units::duration(mean)),
            );
        }
        if let Some(mean) = runs.given_memory.mean() {
            let most = units::bytes(runs.given_memory.max as f64);
            self.fact(Style::Plain, "memory", &format!("{} a run, at most {most}", units::bytes(mean)));
        }
    }

    /// Where the time of the sampled runs went.
    fn split(&mut self, view: &View, split: &RunTime) {
        let part = |ns: u64, what: &str| match query::ratio(ns as f64, view.sampled_ns() as f64) {
            Some(share) => format!("{} {what} ({})", time(ns), units::percent(share)),
            None => format!("{} {what}", time(ns)),
        };
        // A thread that has handed its run to workers is in no span, but the time is accounted for.
        let rest = if view.pool().is_some() { "left to workers or in no span" } else { "unattributed" };
        let (own, rest) = (part(split.attributed_ns, "of self times"), part(split.unattributed_ns, rest));
        let mut text = format!("{} = {own} + {rest}", time(view.sampled_ns()));
        if split.overlap_ns > 0 {
            text += &format!(" - {}", part(split.overlap_ns, "that overlapped"));
        }
        if view.outside_runs_ns() > 0 {
            text += &format!("; {} more outside runs or on other threads", time(view.outside_runs_ns()));
        }
        self.fact(Style::Plain, "time", &text);
        if let Some(pool) = view.pool() {
            let threads = units::counted(pool.threads, "other thread");
            let mut text = format!("{} of the runs' work was done on {threads}", time(pool.worker_ns));
            if let Some(busy) = pool.busy_threads() {
                text += &format!(", with {} busy on average", units::number(busy));
            }
            if view.whole_ns(Section::Ops) > view.sampled_ns() {
                text += &format!(
                    "; shares are of {}, the work of all threads",
                    time(view.whole_ns(Section::Ops))
                );
            }
            self.fact(Style::Plain, "workers", &text);
        }
    }
}

/// Like `1.20 ms in 31 ops, 40 us in 2 spans`.
fn self_times(view: &View) -> String {
    let parts = Section::ALL.into_iter().filter_map(|section| {
        let count = view.entries.iter().filter(|entry| entry.section() == section).count();
        (count > 0).then(|| {
            format!(
                "{} in {}",
                bounds::time(view.self_time(Some(section))),
                units::counted(count as u64, section.noun())
            )
        })
    });
    let text = parts.collect::<Vec<_>>().join(", ");
    if text.is_empty() { "none".to_owned() } else { text }
}

/// Like `busy for 8.00 ms, 4.00 ms a run`.
fn busy(device: &View) -> String {
    let busy = device.self_time(None);
    match device.sampled_count() {
        0 | 1 => format!("busy for {}", bounds::time(busy)),
        runs => {
            format!("busy for {}, {} a run", bounds::time(busy), bounds::time(busy.divided_by(runs as f64)))
        }
    }
}

/// A phase whose rows are not listed.
fn in_brief(view: &View) -> String {
    let text = match view.run_count() {
        _ if !view.is_host() => format!("{} on {}", self_times(view), cells::in_prose(&view.device)),
        0 => self_times(view),
        count => format!("{} in {}", time(view.run_ns()), units::counted(count, "run")),
    };
    let sampled = units::counted(view.sampled_count(), "sampled run");
    let text = if view.is_sampled() { format!("{text}, with the ops of {sampled}") } else { text };
    match query::sort(view.entries.iter().collect(), SortKey::SelfTime).first() {
        Some(top) => format!("{text}; most in {}, {}", cells::mention(top), bounds::time(top.self_time())),
        None => text,
    }
}

/// The FLOPs and bytes of some ops, and how much of those ops that covers.
pub fn work(totals: &Totals, runs: u64) -> Option<String> {
    let known = [(totals.load.flops, "FLOP"), (totals.load.bytes, "B")];
    let list = |spell: &dyn Fn(Amount, &str) -> Option<String>| {
        known.iter().filter_map(|&(amount, unit)| spell(amount?, unit)).collect::<Vec<_>>().join(" and ")
    };
    let amounts = list(&|amount, unit| Some(units::quantity(amount.total as f64 / runs.max(1) as f64, unit)));
    if amounts.is_empty() {
        return None;
    }
    let lower_bound = totals.lower_bound();
    let at_least = if lower_bound.is_some() { "at least " } else { "" };
    let mut text = format!("{at_least}{amounts} {}", if runs > 0 { "a run" } else { "in all" });
    let rates = list(&|amount, unit| {
        bounds::range(amount.least_per_second(), amount.per_second(), &|rate| {
            units::quantity(rate, unit) + "/s"
        })
    });
    if !rates.is_empty() {
        text += &format!(", at {rates}");
    }
    let ops = units::counted(totals.ops as u64, "op");
    text += &format!("; covers {} of {ops}", units::count(totals.known_ops as u64));
    if let Some(share) = totals.coverage().filter(|_| totals.known_ops < totals.ops) {
        text += &format!(" and {} of their time", units::percent(share));
    }
    if let Some(why) = lower_bound {
        text += &format!(" (a lower bound: {why})");
    }
    Some(text)
}
