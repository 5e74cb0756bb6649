//! `text` and `short`: reports for a terminal.

pub mod cells;
mod costs;
mod partitions;
mod process;
mod summary;
mod times;

use std::io::Write;

use crate::Options;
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
    let mut report = Report { profile, options, views: &views, page: Page::new(options.color) };
    // With one model, what holds for the whole process joins that model's summary.
    if let [view] = listed[..] {
        report.summary(view, false);
    } else {
        report.page.heading("opmeter profile");
        report.models(&listed);
    }
    if listed.is_empty() {
        let is_empty = profile.rows.is_empty() && profile.runs.is_empty();
        let why = if is_empty { "Nothing was recorded." } else { "No rows match the options." };
        report.page.wrapped(Style::Plain, "  ", why);
    }
    report.process_summary();
    for view in &listed {
        if listed.len() > 1 {
            report.summary(view, true);
        }
        report.tables(view, is_short);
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
    page: Page,
}

impl<'r, 'a> Report<'r, 'a> {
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
            self.times("Passes", passes, self.options.sort, limit);
        }
        if shows_partitions {
            self.delegation(view, ops);
        } else {
            self.times(ops_title, ops, self.options.sort, limit);
        }
        if !is_short {
            self.op_details(view, ops);
        }
        if !passes_lead {
            self.times("Passes", passes, self.options.sort, limit);
        }
        if is_short && !(ops.is_empty() && passes.is_empty()) {
            return;
        }
        let is_all_there_is = ops.is_empty() && passes.is_empty();
        let limit = if is_all_there_is { limit } else { self.limit(SIDE_ROWS) };
        self.times("Spans", spans, self.options.sort, limit);
        // A span around other work, such as a function being compiled, has little time of its own.
        let encloses = |span: &&Entry| span.row().total_ns() / 2 > span.self_ns();
        if !is_short && self.options.sort == SortKey::SelfTime && spans.iter().skip(limit).any(encloses) {
            let by_total = query::sort(spans.clone(), SortKey::TotalTime);
            self.times("Spans", &by_total, SortKey::TotalTime, self.limit(SIDE_ROWS));
        }
    }

    fn op_details(&mut self, view: &View, ops: &[&Entry]) {
        if self.options.group == Grouping::Op {
            let groups = view.grouped(self.profile, Grouping::Type);
            let types: Vec<&Entry> = groups.iter().filter(|group| group.section() == Section::Ops).collect();
            if types.len() < ops.len() {
                let types = query::sort(types, SortKey::SelfTime);
                self.times("Op types", &types, SortKey::SelfTime, self.limit(SIDE_ROWS));
            }
        }
        self.costs(ops);
        self.roofline(ops);
        self.graphs(view);
    }

    fn limit(&self, default: usize) -> usize {
        self.options.limit.unwrap_or(default)
    }

    /// The views of a model in each phase that it has.
    fn phases_of(&self, view: &View) -> Vec<&'r View<'a>> {
        query::companions(self.views, view.model, view.variant)
    }

    /// One labelled line of a summary.
    fn fact(&mut self, style: Style, label: &str, text: &str) {
        self.page.wrapped(style, &format!("  {label:<10}"), text);
    }
}
