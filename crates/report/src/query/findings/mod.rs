//! What a reader should know first: a few sentences, each with its figure, and only where the data
//! supports them. They are of all of a view's rows, whatever the filters and the grouping.

mod leaders;
mod stalls;
mod waste;

use super::{Entry, Interval, Section, View, largest_first};
use crate::layout::mention::in_prose;
use crate::layout::{bounds, units};
use opmeter_model::{Distinct, Name};

/// The most things that a sentence names.
const MOST_NAMED: usize = 3;

pub struct Finding {
    /// Scripts may rely on it.
    pub key: &'static str,
    pub message: String,
}

impl Finding {
    pub const STALLS: &str = "stalls";

    /// Whether it casts doubt on the other figures.
    pub fn is_warning(&self) -> bool {
        self.key == Self::STALLS
    }
}

/// The most pressing first.
pub fn findings(view: &View) -> Vec<Finding> {
    // Spans enclose ops and passes, so they only lead where there are neither.
    let (ops_ns, passes_ns) = (view.self_ns(Section::Ops), view.self_ns(Section::Passes));
    let section = match ops_ns.max(passes_ns) {
        0 => Section::Spans,
        most if most == ops_ns => Section::Ops,
        _ => Section::Passes,
    };
    let rows: Vec<&Entry> = view.entries.iter().filter(|entry| entry.section() == section).collect();
    let stalls = stalls::find(view, section, &rows);
    let mut scale = Scale { view, section, rows, is_by_medians: stalls.is_some(), whole_ns: 0 };
    scale.whole_ns = match scale.is_by_medians {
        true => scale.rows.iter().map(|row| row.median_own_ns()).sum::<f64>() as u64,
        false => view.whole_ns(section),
    };
    let mut found = Vec::new();
    let mut add = |key, is_scaled: bool, sentence: Option<String>| {
        let Some(sentence) = sentence else { return };
        let lead = match (view.is_host(), is_scaled && scale.is_by_medians) {
            (true, false) => String::new(),
            (true, true) => "By medians, ".into(),
            (false, false) => format!("On {}, ", in_prose(&view.device)),
            (false, true) => format!("On {}, by medians, ", in_prose(&view.device)),
        };
        found.push(Finding { key, message: lead + &sentence });
    };
    add(Finding::STALLS, false, stalls);
    if scale.whole_ns > 0 {
        add("outside_delegate", true, waste::outside_delegate(&scale));
        let layers = leaders::layers(&scale);
        let blocks = leaders::blocks(&scale, &layers);
        let top_layers = leaders::top_layers(&scale, layers, blocks.is_some());
        let top_rows = leaders::top_rows(&scale, blocks.is_some() || top_layers.is_some());
        add("blocks", true, blocks);
        add("top_layers", true, top_layers);
        add("top_rows", true, top_rows);
        add("top_type", true, leaders::top_type(&scale));
        add("above_optimum", true, waste::above_optimum(&scale));
        add("idle_pool", false, waste::idle_pool(view));
    }
    found
}

/// The rows that the findings are about, and how their times are weighed.
struct Scale<'v, 'a> {
    view: &'v View<'a>,
    section: Section,
    rows: Vec<&'v Entry<'a>>,
    /// Where stalls distort the sums, every call counts as its row's median one.
    is_by_medians: bool,
    whole_ns: u64,
}

/// Some rows under one name.
#[derive(Clone, Default)]
struct Part {
    name: Name,
    time: Interval,
    rows: u64,
}

impl Scale<'_, '_> {
    fn time(&self, row: &Entry) -> Interval {
        let ns = if self.is_by_medians { row.median_own_ns() } else { row.own_ns() as f64 };
        let bounded = row.self_time();
        Interval { ns, over_ns: bounded.over_ns.min(ns), ..bounded }
    }

    fn fraction(&self, time: Interval) -> f64 {
        time.ns / self.whole_ns as f64
    }

    /// The rows that have a name, summed by it, largest first.
    fn parts(&self, name: &dyn Fn(&Entry) -> Option<Name>) -> Vec<Part> {
        let part = |row: &&Entry| Some(Part { name: name(row)?, time: self.time(row), rows: 1 });
        summed(&mut self.rows.iter().filter_map(part))
    }

    fn share(&self, time: Interval) -> String {
        bounds::share(time.netted(), self.whole_ns)
    }

    /// Like `41.0% of the time (1.20 ms a run)`.
    fn amount(&self, time: Interval) -> String {
        let runs = self.view.sampled_count();
        let each = bounds::time(time.netted().divided_by(runs.max(1) as f64));
        format!("{} of the time ({each}{})", self.share(time), if runs > 0 { " a run" } else { "" })
    }

    /// Like `a 40.0%, b 12.0%, c 9.0% and 2 more`. `names` has at least those that are shown.
    fn list(&self, parts: &[Part], names: &mut dyn Iterator<Item = String>) -> String {
        let named = parts.iter().zip(names).map(|(part, name)| format!("{name} {}", self.share(part.time)));
        let text = named.take(MOST_NAMED).collect::<Vec<_>>().join(", ");
        match parts.len().saturating_sub(MOST_NAMED) {
            0 => text,
            more => format!("{text} and {} more", units::count(more as u64)),
        }
    }
}

/// One part for each name, largest first.
fn summed(parts: &mut dyn Iterator<Item = Part>) -> Vec<Part> {
    let (mut names, mut sums) = (Distinct::default(), Vec::<Part>::new());
    for part in parts {
        match names.insert_full(part.name.clone()) {
            (_, true) => sums.push(part),
            (at, false) => {
                (sums[at].time, sums[at].rows) = (sums[at].time.plus(part.time), sums[at].rows + part.rows)
            }
        }
    }
    largest_first(sums, |part| part.time.ns as u64)
}

fn total(parts: &[Part]) -> Interval {
    parts.iter().map(|part| part.time).fold(Interval::default(), Interval::plus)
}
