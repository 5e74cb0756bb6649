//! What holds for the whole profile rather than for one model.

use std::collections::BTreeMap;

use super::cells::{self, time};
use super::{MAIN_ROWS, Report, SHORT_ROWS, SIDE_ROWS};
use crate::layout::table::Column::{Number, Text};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query::{self, Entry};
use opmeter_model::{Kind, Loss, Name, RunTime, TelemetryKey, Thread};

impl<'r, 'a> Report<'r, 'a> {
    pub(super) fn process_summary(&mut self) {
        let profile = self.profile;
        if let Some(text) = query::still_running(profile) {
            self.fact(Style::Bold, "LIVE", &text);
        }
        if !query::has_died(profile) {
            self.open_summary();
        }
        for unmatched in query::unmatched(profile, self.views, self.options).iter().take(SHORT_ROWS) {
            self.fact(Style::Red, "WARNING", &unmatched.to_string());
        }
        let failed: Vec<_> = self.telemetry().into_iter().filter(|(key, _)| key.code != 0).collect();
        let failed_inside = if failed.is_empty() { Vec::new() } else { self.failed_inside_delegates() };
        for &(key, count) in failed.iter().take(SHORT_ROWS) {
            let at = key.op.map(|_| format!(" at op {}", place_of(key, &failed_inside))).unwrap_or_default();
            let (source, times) = (source_name(key.source), units::counted(count, "time"));
            self.fact(
                Style::Red,
                "status",
                &format!("{}{at}: code {} from {source}, {times}", key.name, key.code),
            );
        }
        if failed.len() > SHORT_ROWS {
            self.fact(
                Style::Red,
                "status",
                &units::counted((failed.len() - SHORT_ROWS) as u64, "more failure"),
            );
        }
        if let Some(outside_ns) = profile.outside_passes_ns {
            let passes =
                profile.rows.iter().filter(|(key, _)| key.kind == Kind::Pass && key.device.is_empty());
            let inside_ns = passes.map(|(_, row)| row.self_ns).fold(0, u64::saturating_add);
            let scope =
                if profile.has_unsampled_runs() { ", without the runs that were not sampled" } else { "" };
            let text = format!("{} in passes, {} outside any pass{scope}", time(inside_ns), time(outside_ns));
            self.fact(Style::Plain, "passes", &text);
        }
        let peaks = [(profile.peaks.flops, "FLOP/s"), (profile.peaks.bytes, "B/s")];
        let peaks: Vec<String> =
            peaks.iter().filter_map(|&(peak, unit)| Some(units::quantity(peak?, unit))).collect();
        if !peaks.is_empty() {
            self.fact(Style::Plain, "peaks", &peaks.join(", "));
        }
        if let Some(overhead_ns) = profile.overhead_ns.filter(|_| !self.views.is_empty()) {
            let share = query::overhead_share(profile, self.views, self.options);
            let advice = query::high_overhead(profile, share);
            let share =
                share.map(|share| format!(", {} of the time", units::percent(share))).unwrap_or_default();
            self.fact(
                Style::Plain,
                "overhead",
                &format!("the profiler took an estimated {}{share}", time(overhead_ns)),
            );
            advice.iter().for_each(|advice| self.fact(Style::Bold, "ADVICE", advice));
        }
        for (cause, &count) in &profile.losses {
            let cause_text = Name::from(cause.as_str());
            let meaning = Loss::meaning(cause).map(|meaning| format!(": {meaning}")).unwrap_or_default();
            self.fact(Style::Plain, "losses", &format!("{} {cause_text}{meaning}", units::count(count)));
        }
        if self.options.is_filtered() {
            self.fact(Style::Plain, "filtered", "tables leave out rows; shares and totals do not");
        }
    }

    pub(super) fn process_tables(&mut self) {
        self.threads();
        self.telemetry_table();
        self.settings();
        self.origin();
    }

    fn telemetry(&self) -> Vec<(&'a TelemetryKey, u64)> {
        let kept = self.profile.telemetry.iter().filter(|(key, _)| self.options.keeps_model(&key.model));
        let (mut failed, succeeded): (Vec<_>, Vec<_>) =
            kept.map(|(key, &n)| (key, n)).partition(|one| one.0.code != 0);
        failed.extend(succeeded);
        failed
    }

    fn failed_inside_delegates(&self) -> Vec<&'r Entry<'a>> {
        let entries = self.views.iter().flat_map(|view| &view.entries);
        entries.filter(|entry| entry.has_parent() && !entry.row().failures.is_empty()).collect()
    }

    fn threads(&mut self) {
        let has_runs = |thread: &Thread| thread.split != RunTime::default();
        let threads: Vec<_> =
            self.profile.threads.iter().filter(|one| has_runs(one) || one.is_track).collect();
        let has_tracks = threads.iter().any(|thread| thread.is_track);
        if threads.len() < 2 && !has_tracks {
            return;
        }
        let figures = ["in runs", "self times", "unattributed", "overlap", "thread"].map(Number);
        let mut table = Table::new(&[&figures[..], &["kind", "name"].map(Text)].concat());
        let limit = self.limit(SIDE_ROWS);
        let run_ns = |split: RunTime| {
            split.attributed_ns.saturating_add(split.unattributed_ns).saturating_sub(split.overlap_ns)
        };
        let threads = query::largest_first(threads, |thread| run_ns(thread.split));
        for thread in threads.iter().take(limit) {
            let split = thread.split;
            let in_runs = |ns| if has_runs(thread) { time(ns) } else { units::ABSENT.to_owned() };
            let cells = vec![
                in_runs(run_ns(split)),
                in_runs(split.attributed_ns),
                in_runs(split.unattributed_ns),
                if split.overlap_ns > 0 { time(split.overlap_ns) } else { String::new() },
                if thread.id == 0 { "exited".to_owned() } else { thread.id.to_string() },
                match (thread.is_track, thread.device.is_empty()) {
                    (false, _) => String::new(),
                    (true, true) => "track".to_owned(),
                    (true, false) => format!("track on {}", thread.device),
                },
                thread.name.to_string(),
            ];
            table.row(Style::Plain, cells);
        }
        cells::note_rest(&mut table, threads.len(), limit);
        if self.profile.has_unsampled_runs() {
            table.note(Style::Dim, 0, "Runs that were not sampled are not in these times.".into());
        }
        self.page.heading(if has_tracks {
            "Threads and tracks, over all phases"
        } else {
            "Threads, over all phases"
        });
        table.print(&mut self.page);
    }

    fn telemetry_table(&mut self) {
        let (telemetry, limit) = (self.telemetry(), self.limit(MAIN_ROWS));
        if telemetry.is_empty() {
            return;
        }
        let labels = ["source", "op", "event", "model"].map(Text);
        let mut table = Table::new(&[&[Number("count"), Number("code")], &labels[..]].concat());
        let failed_inside = self.failed_inside_delegates();
        for &(key, count) in telemetry.iter().take(limit) {
            let cells = vec![
                units::count(count),
                key.code.to_string(),
                source_name(key.source),
                place_of(key, &failed_inside),
                key.name.to_string(),
                key.model.to_string(),
            ];
            table.row(if key.code == 0 { Style::Plain } else { Style::Red }, cells);
        }
        cells::note_rest(&mut table, telemetry.len(), limit);
        self.page.heading("Telemetry, over all phases");
        table.print(&mut self.page);
    }

    fn settings(&mut self) {
        let (settings, limit) = (&self.profile.settings, self.limit(MAIN_ROWS));
        if settings.is_empty() {
            return;
        }
        let mut table = Table::new(&["source", "report", "key", "value"].map(Text));
        for (key, value) in settings.iter().take(limit) {
            let cells =
                vec![source_name(key.source), key.name.to_string(), key.key.to_string(), value.to_string()];
            table.row(Style::Plain, cells);
        }
        cells::note_rest(&mut table, settings.len(), limit);
        self.page.heading("Settings");
        table.print(&mut self.page);
    }

    fn origin(&mut self) {
        let profile = self.profile;
        if profile.processes.is_empty() && profile.labels.is_empty() {
            return;
        }
        self.page.heading("Source");
        if let Some(first) = profile.processes.first() {
            let mut text = format!("{} {}", first.name, first.id).trim_start().to_owned();
            if profile.processes.len() > 1 {
                text += &format!(", and {} more", units::count(profile.processes.len() as u64 - 1));
            }
            self.fact(Style::Plain, "process", &text);
            self.pairs("host", &first.host, ": ");
        }
        self.pairs("labels", &profile.labels, "=");
    }

    fn pairs(&mut self, label: &str, pairs: &BTreeMap<Name, Name>, between: &str) {
        let pairs: Vec<String> = pairs.iter().map(|(key, value)| format!("{key}{between}{value}")).collect();
        if !pairs.is_empty() {
            self.fact(Style::Plain, label, &pairs.join("; "));
        }
    }
}

/// A delegate gives its own index of an op, which would otherwise read as one of the host's.
fn place_of(status: &TelemetryKey, failed_inside: &[&Entry]) -> String {
    let operator = failed_inside.iter().find(|entry| {
        let key = entry.key();
        (&key.model, key.graph, key.index) == (&status.model, status.graph, status.op)
            && status.code != 0
            && entry.row().failures.contains_key(&status.name)
    });
    cells::place(status.graph, operator.and_then(|entry| entry.key().parent.as_ref()), status.op)
}

/// TFLite's telemetry sources.
fn source_name(source: u32) -> String {
    let names =
        ["unknown", "interpreter", "custom delegate", "GPU", "NNAPI", "Hexagon", "XNNPACK", "Core ML"];
    names.get(source as usize).map_or_else(|| format!("source {source}"), |&name| name.to_owned())
}
