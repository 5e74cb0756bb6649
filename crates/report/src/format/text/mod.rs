//! `text` and `short`: reports for a terminal.

mod build;
pub mod cells;
mod costs;
mod details;
mod fate;
mod findings;
mod open;
mod overview;
mod partitions;
mod pools;
mod process;
mod row_names;
mod slow;
mod summary;
mod times;

use std::io::Write;

use crate::Options;
pub use crate::layout::bounds;
use crate::layout::table::{Page, Style};
use crate::query::{self, Entry, Section, View};
use crate::query::{Grouping, SortKey, ViewOptions};
use opmeter_model::Profile;
use opmeter_model::Result;

/// The rows of a table, unless the options give a limit.
const MAIN_ROWS: usize = 50;
const SIDE_ROWS: usize = 15;
const SHORT_ROWS: usize = 5;

pub fn write_full(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    write(profile, &options.view, false, out)
}

pub fn write_short(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    write(profile, &options.view, true, out)
}

fn write(profile: &Profile, options: &ViewOptions, is_short: bool, out: &mut dyn Write) -> Result<()> {
    let views = View::all(profile, options);
    let listed = query::listed(&views, options.phase);
    let hosts = listed.iter().copied().filter(|view| view.is_host()).collect();
    let mut report = Report {
        profile,
        options,
        views: &views,
        hosts,
        is_short,
        page: Page::new(options.color).with_width(options.width),
    };
    report.alarms(is_short);
    // With one model, what holds for the whole process joins that model's summary.
    let is_alone = report.hosts.len() == 1;
    if is_alone {
        report.summary(listed[0], false);
    } else {
        report.page.heading("opmeter profile");
        report.models();
        report.opening_findings();
    }
    if listed.is_empty() {
        let why = match (profile.rows.is_empty() && profile.runs.is_empty(), profile.open_spans.is_empty()) {
            (true, true) => "Nothing was recorded.",
            (true, false) => "Nothing has finished yet.",
            (false, _) => "No rows match the options.",
        };
        report.page.wrapped(Style::Plain, "  ", why);
    }
    report.process_summary();
    if !is_short {
        if !query::has_died(profile) {
            report.open_table();
        }
        report.overview();
    }
    for view in &listed {
        if !view.is_host() {
            report.device_summary(view);
        } else if !is_alone {
            report.summary(view, true);
        }
        report.tables(view, is_short);
        if !is_short {
            report.slow_runs(view);
            report.pools(view);
            report.details(view);
        }
    }
    if !is_short {
        report.process_tables();
    }
    Ok(out.write_all(report.page.as_bytes())?)
}

struct Report<'r, 'a> {
    profile: &'a Profile,
    options: &'r ViewOptions,
    views: &'r [View<'a>],
    /// The host's views among those that are listed. Each has a report, which takes in its devices.
    hosts: Vec<&'r View<'a>>,
    is_short: bool,
    page: Page,
}

impl Report<'_, '_> {
    fn tables(&mut self, view: &View, is_short: bool) {
        let rows = Section::ALL.map(|section| query::ranked(&[view], section, self.options.sort));
        let [ops, spans, passes] = &rows;
        if rows.iter().all(Vec::is_empty) && !view.entries.is_empty() {
            self.page.wrapped(Style::Plain, "  ", "No rows match the options.");
        }
        let limit = self.limit(if is_short { SHORT_ROWS } else { MAIN_ROWS });
        let ops_title = match self.options.group {
            Grouping::Op => "Ops",
            Grouping::Type => "Op types",
            Grouping::Graph => "Graphs",
            Grouping::Layer => "Layers",
        };
        let shows_partitions = !is_short && self.options.group == Grouping::Op && !view.partitions.is_empty();
        let passes_lead = view.self_ns(Section::Passes) > view.self_ns(Section::Ops);
        if passes_lead {
            self.times(view, "Passes", passes, self.options.sort, limit);
        }
        if shows_partitions {
            self.delegation(view, ops);
        } else {
            self.times(view, ops_title, ops, self.options.sort, limit);
        }
        if !is_short {
            self.more_about_ops(view, &rows);
        }
        if !passes_lead {
            self.times(view, "Passes", passes, self.options.sort, limit);
        }
        if is_short && !(ops.is_empty() && passes.is_empty()) {
            return;
        }
        let is_all_there_is = ops.is_empty() && passes.is_empty();
        let limit = if is_all_there_is { limit } else { self.limit(SIDE_ROWS) };
        self.times(view, "Spans", spans, self.options.sort, limit);
        // A span around other work, such as a function being compiled, has little time of its own.
        let encloses = |span: &&Entry| span.row().total_ns() / 2 > span.self_ns();
        if !is_short && self.options.sort == SortKey::SelfTime && spans.iter().skip(limit).any(encloses) {
            let by_total = query::sort(spans.clone(), SortKey::TotalTime);
            self.times(view, "Spans", &by_total, SortKey::TotalTime, self.limit(SIDE_ROWS));
        }
    }

    fn more_about_ops(&mut self, view: &View, [ops, spans, passes]: &[Vec<&Entry>; Section::ALL.len()]) {
        if self.options.group == Grouping::Op {
            let groups = view.grouped(self.profile, Grouping::Type, None);
            let types: Vec<&Entry> = groups.iter().filter(|group| group.section() == Section::Ops).collect();
            if types.len() < ops.len() {
                let sort = if self.options.sort == SortKey::P50 { SortKey::P50 } else { SortKey::SelfTime };
                self.times(view, "Op types", &query::sort(types, sort), sort, self.limit(SIDE_ROWS));
            }
        }
        // Any call can come with a cost, though only those of ops are in totals.
        let others = spans.iter().chain(passes).filter(|entry| entry.load.is_known());
        self.costs(view, &ops.iter().chain(others).copied().collect::<Vec<_>>());
        self.roofline(view, ops);
        self.graphs(view);
    }

    fn limit(&self, default: usize) -> usize {
        self.options.limit.unwrap_or(default)
    }

    /// The heading of a table, like `Ops on GPU:0, by self time`.
    fn title(&mut self, view: &View, what: &str, order: &str) {
        let place =
            if view.is_host() { String::new() } else { format!(" on {}", cells::in_prose(&view.device)) };
        self.page.heading(&format!("{what}{place}, {order}"));
    }

    /// One labelled line of a summary.
    fn fact(&mut self, style: Style, label: &str, text: &str) {
        self.page.wrapped(style, &format!("  {label:<10}"), text);
    }
}
