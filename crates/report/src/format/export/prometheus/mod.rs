//! `prometheus`: histograms and counters in the text exposition format.

mod family;
mod labels;

use std::io::Write;

use family::{Family, Metric};
use labels::Labels;

use super::is_kept;
use crate::Options;
use opmeter_model::Result;
use opmeter_model::{Fate, Kind, Partition, Profile, Row, RowKey, RunKey, Stamp};

/// The most label sets in a family with histograms, and in one with counters only.
const HISTOGRAM_SETS: usize = 200;
const COUNTER_SETS: usize = 1000;

const RUNS: &[Metric] = &[
    Metric::Durations("run_duration_seconds", "Wall time of runs."),
    Metric::Sampled("sampled_runs_total", "Runs whose ops, spans and passes were measured."),
    Metric::WorkerTime("run_worker_seconds_total", "Time of the children of runs on other threads."),
];
const OP_TYPES: &[Metric] = &[
    Metric::Durations("op_duration_seconds", "Time of calls of ops, children included, by type."),
    Metric::Failures("op_failures_total", "Calls of ops that failed, by type."),
];
const OPS: &[Metric] = &[
    Metric::Count("op_calls_total", "Calls of each op."),
    Metric::SelfTime("op_self_seconds_total", "Time in each op, children excluded."),
    Metric::WorkerTime("op_worker_seconds_total", "Time of the children of each op on other threads."),
];
const SPANS: &[Metric] = &[
    Metric::Durations(
        "span_duration_seconds",
        "Time of spans that are not ops or passes, children included.",
    ),
    Metric::SelfTime(
        "span_self_seconds_total",
        "Time in spans that are not ops or passes, children excluded.",
    ),
    Metric::WorkerTime("span_worker_seconds_total", "Time of the children of those spans on other threads."),
];
const PASSES: &[Metric] = &[
    Metric::Durations("pass_duration_seconds", "Time of calls of passes, children included."),
    Metric::SelfTime("pass_self_seconds_total", "Time in passes, children excluded."),
    Metric::Failures("pass_failures_total", "Calls of passes that failed."),
    Metric::WorkerTime("pass_worker_seconds_total", "Time of the children of passes on other threads."),
];
const OPEN: &[Metric] = &[
    Metric::Level("open_spans", "Runs and calls that had not ended when this file was written."),
    Metric::Age("open_span_oldest_seconds", "How long the oldest of them had run by then."),
];
const REPORTS: &[Metric] = &[
    Metric::Count("telemetry_reports_total", "Statuses that the host reported."),
    Metric::Failures("telemetry_failures_total", "Reported statuses whose code was not 0."),
];
const CODES: &[Metric] = &[Metric::Count("telemetry_failure_codes_total", "Reported failures, by code.")];
const FATES: &[Metric] = &[Metric::Level("processes", "Processes whose live files were read, by fate.")];
const LOSSES: &[Metric] = &[Metric::Count("losses_total", "Misuse and loss while recording, by cause.")];

pub fn write(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    let view = &options.view;
    let [mut runs, mut op_types, mut spans, mut passes] =
        [RUNS, OP_TYPES, SPANS, PASSES].map(|metrics| Family::new(metrics, HISTOGRAM_SETS));
    let [mut ops, mut open, mut reports, mut codes, mut losses, mut fates] =
        [OPS, OPEN, REPORTS, CODES, LOSSES, FATES].map(|metrics| Family::new(metrics, COUNTER_SETS));

    for (key, statistics) in profile.runs.iter().filter(|(key, _)| view.keeps_model(&key.model)) {
        let totals = runs.entry(of_run(key), statistics.time.series.first.at);
        totals.add_time(&statistics.time);
        totals.sampled = totals.sampled.saturating_add(statistics.sampled_count());
        totals.worker_ns = totals.worker_ns.saturating_add(statistics.workers.total_ns);
    }
    for (key, row) in profile.rows.iter().filter(|(key, _)| is_kept(profile, key, view)) {
        let labels = of_row(key);
        if key.kind == Kind::Pass {
            add_row(&mut passes, labels.text("name", &key.op_type), row);
            continue;
        }
        let labels = labels.plain("kind", &key.kind.label()).text("type", &key.op_type);
        if key.kind.is_op() {
            add_row(&mut ops, identify(labels.clone(), profile, key), row);
        }
        add_row(if key.kind.is_op() { &mut op_types } else { &mut spans }, labels, row);
    }
    for span in profile.open_spans.iter().filter(|span| is_kept(profile, &span.key, view)) {
        let key = &*span.key;
        let labels = of_row(key).plain("kind", &key.kind.label()).text("type", &key.op_type);
        // The oldest are the ones that keep their labels, since they are what is stuck.
        let began = Stamp { time_ns: u64::MAX - span.elapsed_ns, sequence: 0 };
        let totals = open.entry(identify(labels, profile, key), began);
        totals.add_counts(1, 0);
        totals.oldest_ns = totals.oldest_ns.max(span.elapsed_ns);
    }
    for (key, &count) in profile.telemetry.iter().filter(|(key, _)| view.keeps_model(&key.model)) {
        let labels =
            Labels::default().text("model", &key.model).text("name", &key.name).plain("source", &key.source);
        if key.code != 0 {
            codes.entry(labels.clone().plain("code", &key.code), Stamp::default()).add_counts(count, count);
        }
        reports.entry(labels, Stamp::default()).add_counts(count, if key.code == 0 { 0 } else { count });
    }
    for (cause, &count) in &profile.losses {
        losses
            .entry(Labels::default().text("cause", &cause.as_str().into()), Stamp::default())
            .add_counts(count, 0);
    }
    // Each fate has a series, so that a change of it is a change of value.
    for found in profile.processes.iter().filter_map(|process| process.fate) {
        for fate in Fate::ALL {
            let totals = fates.entry(Labels::default().plain("fate", &fate.label()), Stamp::default());
            totals.add_counts((fate == found).into(), 0);
        }
    }

    let common = Labels::of_process(profile);
    for family in [runs, op_types, ops, spans, passes, open, reports, codes, losses, fates] {
        family.write(&common, out)?;
    }
    Ok(())
}

fn of_run(key: &RunKey) -> Labels {
    Labels::default()
        .text("model", &key.model)
        .text("variant", &key.variant)
        .plain("phase", &key.phase.label())
}

fn of_row(key: &RowKey) -> Labels {
    of_run(&key.run_key()).text("device", &key.device)
}

fn add_row(family: &mut Family, labels: Labels, row: &Row) {
    let totals = family.entry(labels, row.time.series.first.at);
    totals.add_time(&row.time);
    totals.self_ns = totals.self_ns.saturating_add(row.self_ns);
    totals.worker_ns = totals.worker_ns.saturating_add(row.workers.total_ns);
    row.failures.values().for_each(|&failures| totals.add_counts(0, failures));
}

/// What tells an op from the others of its type.
fn identify(mut labels: Labels, profile: &Profile, key: &RowKey) -> Labels {
    if let Some(graph) = key.graph {
        labels = labels.plain("graph", &graph);
    }
    labels = match &key.parent {
        Some(Partition::Index(index)) => labels.plain("partition", index),
        Some(Partition::Named(name)) => labels.text("partition", name),
        None => labels,
    };
    if let Some(index) = key.index {
        labels = labels.plain("index", &index);
    }
    labels.text("name", profile.display_name(key))
}
