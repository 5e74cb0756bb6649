//! The lines that open a model's report.

use std::cmp::Reverse;

use super::cells::{self, or_absent, phase_name, time};
use super::{Report, SHORT_ROWS};
use crate::layout::table::Style;
use crate::layout::units;
use crate::query::SortKey;
use crate::query::{self, Amount, Entry, Section, Totals, View};
use opmeter_model::{Phase, Runs};

/// Beside named models, what was recorded under no name.
const NO_MODEL: &str = "(unnamed)";

impl Report<'_, '_> {
    /// Says which reports follow.
    pub(super) fn models(&mut self, listed: &[&View]) {
        let name =
            |view: &&View| if view.model.is_empty() { NO_MODEL.into() } else { view.model.to_string() };
        let mut names: Vec<String> = listed.iter().take(SHORT_ROWS).map(name).collect();
        if listed.len() > SHORT_ROWS {
            names.push(format!("and {} more", units::count((listed.len() - SHORT_ROWS) as u64)));
        }
        if !names.is_empty() {
            self.fact(Style::Plain, "models", &names.join(", "));
        }
    }

    pub(super) fn summary(&mut self, view: &View, has_neighbours: bool) {
        let of_model = match (view.model.is_empty(), has_neighbours) {
            (false, _) => format!(" of {}", view.model),
            (true, true) => format!(" of {NO_MODEL}"),
            (true, false) => String::new(),
        };
        let phase = match view.phase {
            Phase::Steady => "",
            Phase::WarmUp if self.options.phase == Phase::Steady => {
                ": warm-up, as there was no steady-state run"
            }
            Phase::Init if self.options.phase == Phase::Steady => ": initialization, as nothing else ran",
            Phase::WarmUp => ": warm-up",
            Phase::Init => ": initialization",
        };
        self.page.heading(&format!("opmeter profile{of_model}{phase}"));
        let phases = self.phases_of(view);
        self.failures(&phases);
        match view.runs.filter(|_| view.run_count() > 0) {
            Some(runs) => self.runs(view, runs),
            None => self.fact(Style::Plain, "time", &format!("{}, with no runs marked", self_times(view))),
        }
        if let Some(work) = work(&view.totals, view.run_count()) {
            self.fact(Style::Plain, "work", &work);
        }
        if let Some(share) = view.totals.load.optimum.and_then(|optimum| optimum.roofline_share()) {
            let text = format!("the ops with an optimum reach {} of it", units::percent(share));
            self.fact(Style::Plain, "roofline", &text);
        }
        for other in phases.into_iter().filter(|other| other.phase != view.phase) {
            self.fact(Style::Plain, phase_name(other.phase), &in_brief(other));
        }
    }

    /// Of every phase and whatever the filters, so that none hides below a table's limit.
    fn failures(&mut self, phases: &[&View]) {
        let entries = phases.iter().flat_map(|view| &view.entries);
        let mut failed: Vec<&Entry> = entries.filter(|entry| !entry.row().failures.is_empty()).collect();
        failed.sort_by_key(|entry| Reverse(entry.failure_count()));
        for entry in failed.iter().take(SHORT_ROWS) {
            let when = match entry.key().phase {
                Phase::Steady => String::new(),
                phase => format!(" in {}", phase_name(phase)),
            };
            let text = format!("{}{when}: {}", cells::mention(entry), units::failures(entry.row()));
            self.fact(Style::Red, "FAILED", &text);
        }
        if failed.len() > SHORT_ROWS {
            self.fact(Style::Red, "FAILED", &units::counted((failed.len() - SHORT_ROWS) as u64, "more row"));
        }
    }

    fn runs(&mut self, view: &View, runs: &Runs) {
        let (series, split) = (&runs.time.series, &runs.split);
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

        let part = |ns: u64, what: &str| match query::ratio(ns as f64, view.run_ns() as f64) {
            Some(share) => format!("{} {what} ({})", time(ns), units::percent(share)),
            None => format!("{} {what}", time(ns)),
        };
        let (own, rest) =
            (part(split.attributed_ns, "of self times"), part(split.unattributed_ns, "unattributed"));
        let mut text = format!("{} = {own} + {rest}", time(view.run_ns()));
        if split.overlap_ns > 0 {
            text += &format!(" - {}", part(split.overlap_ns, "that overlapped"));
        }
        let all_self_ns =
            Section::ALL.map(|section| view.self_ns(section)).into_iter().fold(0, u64::saturating_add);
        if all_self_ns > split.attributed_ns {
            text += &format!(
                "; {} more outside runs or on other threads",
                time(all_self_ns - split.attributed_ns)
            );
        }
        self.fact(Style::Plain, "time", &text);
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
}

/// Like `1.20 ms in 31 ops, 40 us in 2 spans`.
fn self_times(view: &View) -> String {
    let parts = Section::ALL.into_iter().zip(["op", "span", "pass"]).filter_map(|(section, noun)| {
        let count = view.entries.iter().filter(|entry| entry.section() == section).count();
        (count > 0)
            .then(|| format!("{} in {}", time(view.self_ns(section)), units::counted(count as u64, noun)))
    });
    let text = parts.collect::<Vec<_>>().join(", ");
    if text.is_empty() { "none".to_owned() } else { text }
}

/// A phase whose rows are not listed.
fn in_brief(view: &View) -> String {
    let text = match view.run_count() {
        0 => self_times(view),
        count => format!("{} in {}", time(view.run_ns()), units::counted(count, "run")),
    };
    match query::sort(view.entries.iter().collect(), SortKey::SelfTime).first() {
        Some(top) => format!("{text}; most in {}, {}", cells::mention(top), time(top.self_ns())),
        None => text,
    }
}

/// The FLOPs and bytes of some ops, and how much of those ops that covers.
pub fn work(totals: &Totals, runs: u64) -> Option<String> {
    let known = [(totals.load.flops, "FLOP"), (totals.load.bytes, "B")];
    let list = |figure: &dyn Fn(Amount) -> Option<f64>, per: &str| {
        let spell =
            |&(amount, unit): &(Option<Amount>, &str)| Some(units::quantity(figure(amount?)?, unit) + per);
        known.iter().filter_map(spell).collect::<Vec<_>>().join(" and ")
    };
    let amounts = list(&|amount| Some(amount.total as f64 / runs.max(1) as f64), "");
    if amounts.is_empty() {
        return None;
    }
    let lower_bound = totals.lower_bound();
    let at_least = if lower_bound.is_some() { "at least " } else { "" };
    let mut text = format!("{at_least}{amounts} {}", if runs > 0 { "a run" } else { "in all" });
    let rates = list(&Amount::per_second, "/s");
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
