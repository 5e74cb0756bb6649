//! `json`: the whole profile as one object, but for its call paths and timeline.

use std::io::Write;

use crate::Options;
use crate::layout::columns;
use crate::layout::json_writer::{Json, Value};
use crate::query::ViewOptions;
use crate::query::{self, Delegated, Entry, Section, View};
use opmeter_model::Result;
use opmeter_model::{
    Breakdown, Fate, Name, OpId, OpInfo, Phase, Profile, RowKey, RunKey, RunTime, Runs, Series, Shape, Timing,
};

/// Shared by the report, the diff, the costs and the peaks. Goes up only if a key changes its meaning.
/// Keys may be added at any time.
pub const VERSION: u32 = 1;

pub fn write(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    let mut json = Json::new(out);
    json.object(|json| Document { profile, options: &options.view, is_for_page: false }.members(json));
    Ok(json.finish()?)
}

pub struct Document<'a> {
    pub profile: &'a Profile,
    pub options: &'a ViewOptions,
    /// The page also draws histograms, and has no use for the ops that never ran.
    pub is_for_page: bool,
}

impl Document<'_> {
    pub fn members(&self, json: &mut Json) {
        let profile = self.profile;
        let views = View::all(profile, self.options);
        let has_roofline = query::has_roofline(&views);
        json.field("version", VERSION);
        for phase in Phase::ALL {
            let views: Vec<&View> = views.iter().filter(|view| view.phase == phase).collect();
            match phase {
                Phase::Steady => self.phase(json, &views, has_roofline),
                _ => json.key(phase.label()).object(|json| self.phase(json, &views, has_roofline)),
            }
        }
        json.field("outside_passes_ns", profile.outside_passes_ns);
        json.field("overhead_ns", profile.overhead_ns);
        json.field("overhead_share", query::overhead_share(profile, &views, self.options));
        json.key("peaks").object(|json| {
            json.field("flops_per_second", profile.peaks.flops);
            json.field("transcendentals_per_second", profile.peaks.transcendentals);
            json.field("bytes_per_second", profile.peaks.bytes);
        });
        self.graphs(json);
        self.counters(json);
        self.telemetry(json);
        self.origin(json);
        json.key("losses").object(|json| profile.losses.iter().for_each(|(cause, &n)| json.field(cause, n)));
        self.open_spans(json);
        self.last_events(json);
        json.key("warnings").objects(query::warnings(profile, &views, self.options), |json, warning| {
            json.field("key", warning.key);
            json.field("message", warning.message);
        });
    }

    /// How many of so many items the limit leaves in.
    fn shown(&self, count: usize) -> usize {
        count.min(self.options.limit.unwrap_or(usize::MAX))
    }

    fn phase(&self, json: &mut Json, views: &[&View], has_roofline: bool) {
        let runs = views.iter().filter_map(|view| Some((view, view.runs?)));
        json.key("runs").objects(runs, |json, (view, runs)| {
            json.field("model", view.model);
            json.field("variant", view.variant);
            self.runs(json, runs);
            columns::workers(view.pool(), &mut |key, value| json.field(key, value));
            json.field("sampled_count", runs.sampled_count());
            json.field("unsampled_ns", runs.unsampled.total_ns);
            json.key("slowest").objects(query::slow_runs(self.profile, view), slow_run);
        });
        let findings =
            views.iter().flat_map(|view| query::findings(view).into_iter().map(move |one| (view, one)));
        json.key("findings").objects(findings, |json, (view, finding)| {
            json.field("model", view.model);
            json.field("variant", view.variant);
            json.field("key", finding.key);
            json.field("message", finding.message);
        });
        json.key("totals").objects(views, |json, view| totals(json, view, has_roofline));
        for section in Section::ALL {
            let rows = query::ranked(views, section, self.options.sort);
            let shown = self.shown(rows.len());
            json.key(section.label()).objects(0..shown, |json, at| {
                Entry::prefetch_after(&rows[at..]);
                self.row(json, rows[at], has_roofline);
                if rows[at].has_parent() {
                    replaced(json, views, rows[at]);
                }
            });
            json.field(&format!("{}_omitted", section.label()), rows.len() - shown);
        }
        let partitions = views.iter().flat_map(|&view| view.partitions.iter().map(move |one| (view, one)));
        let kept = partitions.filter(|(view, one)| one.is_kept(&view.entries));
        json.key("partitions").objects(kept, |json, (view, one)| partition(json, view, one));
        self.details(json, views);
    }

    fn details(&self, json: &mut Json, views: &[&View]) {
        let details = query::details(views);
        let shown = self.shown(details.len());
        json.key("details").objects(&details[..shown], |json, detail| {
            identity(json, detail.entry.key(), detail.entry.name());
            json.field("detail", detail.name.map_or(Breakdown::OTHER.into(), Value::from));
            json.field("count", detail.figures.count);
            json.field("total_ns", detail.figures.total_ns);
            json.field("self_ns", detail.figures.self_ns);
            json.field("is_partial", detail.figures.is_partial);
        });
        json.field("details_omitted", details.len() - shown);
    }

    /// Those of every phase, so that a watchdog has one place to look.
    fn open_spans(&self, json: &mut Json) {
        let spans = query::open_spans(self.profile, self.options);
        let shown = self.shown(spans.len());
        json.key("open_spans").objects(&spans[..shown], |json, span| {
            identity(json, &span.key, self.profile.display_name(&span.key));
            json.field("phase", span.key.phase.label());
            json.field("thread", span.thread);
            json.field("elapsed_ns", span.elapsed_ns);
            json.field("is_lower_bound", query::is_elapsed_a_bound(self.profile, span));
        });
        json.field("open_spans_omitted", spans.len() - shown);
    }

    fn last_events(&self, json: &mut Json) {
        json.key("last_events").objects(query::last_events(self.profile, self.options), |json, last| {
            let key = &last.event.key;
            identity(json, key, self.profile.display_name(key));
            json.field("phase", key.phase.label());
            json.field("thread", last.event.thread);
            json.field("before_end_ns", last.before_end_ns);
            json.field("duration_ns", last.duration_ns());
            json.field("code", last.code());
        });
    }

    fn runs(&self, json: &mut Json, runs: &Runs) {
        json.field("count", runs.time.series.count);
        json.field("total_ns", runs.time.sum_ns());
        columns::distribution(&runs.time, &mut |key, value| json.field(key, value));
        split(json, &runs.split);
        time_series(json.key("given_total"), Some(&runs.given_total));
        json.field("memory_mean_bytes", runs.given_memory.mean());
        json.field("memory_max_bytes", (runs.given_memory.count > 0).then_some(runs.given_memory.max));
        json.field("tokens", (runs.tokens.runs > 0).then_some(runs.tokens.count));
        json.field("tokens_per_second", runs.tokens.per_second());
        self.histogram(json, &runs.time);
    }

    fn row(&self, json: &mut Json, entry: &Entry, has_roofline: bool) {
        let put: columns::Sink = &mut |key, value| json.field(key, value);
        columns::statistics(entry, put);
        columns::whereabouts(entry, put);
        columns::source(entry, put);
        if entry.section() == Section::Passes {
            columns::sizes(entry.row(), put);
        } else {
            columns::cost(entry, put);
            if has_roofline {
                columns::roofline(entry.load.optimum, put);
            }
            shapes(json, entry.info);
        }
        json.key("failures").object(|json| {
            entry.row().failures.iter().for_each(|(name, &count)| json.field(&name.to_text(), count));
        });
        self.histogram(json, &entry.row().time);
    }

    fn histogram(&self, json: &mut Json, time: &Timing) {
        if self.is_for_page {
            json.key("histogram").array(|json| {
                for (bucket, count) in time.histogram.buckets() {
                    json.value(u32::from(bucket));
                    json.value(count);
                }
            });
        }
    }

    /// Every graph that was described or that ran in a run.
    fn graphs(&self, json: &mut Json) {
        let profile = self.profile;
        let kept = query::graphs(profile);
        let kept = kept.iter().filter(|key| self.options.keeps_model(&key.model));
        json.key("graphs").objects(kept.filter(|key| self.options.keeps_graph(key.index)), |json, key| {
            let graph = profile.graphs.get(key);
            json.field("model", &key.model);
            json.field("variant", &key.variant);
            json.field("index", key.index);
            json.field("name", query::graph_name(profile, &key.model, &key.variant, key.index));
            let mut descriptions = profile.descriptions(&key.model, &key.variant, key.index);
            json.field("is_entry", descriptions.any(|graph| graph.is_entry));
            json.key("runs").object(|json| {
                for phase in Phase::ALL {
                    let (model, variant) = (key.model.clone(), key.variant.clone());
                    let runs = profile.runs.get(&RunKey { model, variant, phase });
                    let totals = runs.and_then(|runs| runs.graphs.get(&key.index));
                    time_series(json.key(phase.label()), totals.map(|totals| &totals.self_time));
                }
            });
            let ops = graph.filter(|_| !self.is_for_page).into_iter().flat_map(|graph| &graph.ops);
            json.key("ops").objects(ops, |json, (id, info)| description(json, id, info));
        });
    }

    fn counters(&self, json: &mut Json) {
        let kept = self.profile.counters.iter().filter(|(model, _)| self.options.keeps_model(model));
        json.key("counters").objects(kept, |json, (model, counters)| {
            json.field("model", model);
            json.field("clock_ghz", counters.clock_ghz);
            let graphs = counters.graphs.iter().filter(|(index, _)| self.options.keeps_graph(Some(**index)));
            json.key("graphs").objects(graphs, |json, (&index, cycles)| {
                json.field("index", index);
                json.field("cycles", cycles.total);
                json.key("ops").objects(&cycles.ops, |json, (&index, &cycles)| {
                    json.field("index", index);
                    json.field("cycles", cycles);
                });
            });
            json.key("extra_metrics").object(|json| {
                counters.extra_metrics.iter().for_each(|(name, &value)| json.field(&name.to_text(), value));
            });
        });
    }

    fn telemetry(&self, json: &mut Json) {
        let kept = self.profile.telemetry.iter().filter(|(key, _)| self.options.keeps_model(&key.model));
        json.key("telemetry").objects(kept, |json, (key, &count)| {
            json.field("model", &key.model);
            json.field("name", &key.name);
            json.field("source", key.source);
            json.field("code", key.code);
            json.field("graph", key.graph);
            json.field("index", key.op);
            json.field("count", count);
        });
        json.key("settings").objects(&self.profile.settings, |json, (key, value)| {
            json.field("name", &key.name);
            json.field("source", key.source);
            json.field("key", &key.key);
            json.field("value", value);
        });
    }

    fn origin(&self, json: &mut Json) {
        let profile = self.profile;
        let unless_zero = |number: u64| (number != 0).then_some(number);
        json.key("threads").objects(&profile.threads, |json, thread| {
            json.field("process", thread.process);
            json.field("id", unless_zero(thread.id));
            json.field("name", &thread.name);
            split(json, &thread.split);
            json.field("is_track", thread.is_track);
            json.field("device", &thread.device);
        });
        json.key("processes").objects(&profile.processes, |json, process| {
            json.field("id", process.id);
            json.field("name", &process.name);
            json.field("origin_unix_ns", unless_zero(process.origin_unix_ns));
            json.key("host").texts(&process.host);
            json.field("fate", process.fate.map(Fate::label));
        });
        json.key("labels").texts(&profile.labels);
    }
}

fn identity(json: &mut Json, key: &RowKey, name: &Name) {
    let put: columns::Sink = &mut |key, value| json.field(key, value);
    columns::identity(key, name, put);
    columns::variant_and_device(&key.variant, &key.device, put);
}

fn slow_run(json: &mut Json, query::Slow { run, stands_out, causes }: query::Slow) {
    json.field("start_unix_ns", run.start_unix_ns);
    json.field("duration_ns", run.duration_ns);
    json.field("stands_out", stands_out);
    json.field("waiting_ns", run.waiting_ns);
    json.field("is_sampled", !run.is_unsampled);
    json.field("has_lost_events", run.has_lost_events);
    let Some(causes) = causes else { return json.field("causes", Value::Null) };
    json.key("causes").objects(causes, |json, cause| {
        identity(json, &cause.key, &cause.name);
        json.field("count", cause.calls);
        json.field("self_ns", cause.self_ns);
        json.field("typical_ns", cause.typical_ns);
        json.field("excess_ns", cause.excess_ns());
        json.field("uncertain_ns", cause.uncertain_ns);
    });
}

/// `views` are those of the operator's phase, in order.
fn replaced<'a>(json: &mut Json, views: &[&View<'a>], operator: &Entry<'a>) {
    let key = operator.key();
    let at = views.partition_point(|view| {
        (view.model, view.variant, &view.device) < (&key.model, &key.variant, &key.device)
    });
    json.key("replaces").objects(views[at].replaced_by(operator), |json, (index, op_type)| {
        json.field("index", index);
        json.field("type", op_type);
    });
}

/// Says which view something belongs to.
fn owner(json: &mut Json, view: &View) {
    json.field("model", view.model);
    columns::variant_and_device(view.variant, &view.device, &mut |key, value| json.field(key, value));
}

fn split(json: &mut Json, split: &RunTime) {
    json.field("attributed_ns", split.attributed_ns);
    json.field("unattributed_ns", split.unattributed_ns);
    json.field("overlap_ns", split.overlap_ns);
}

fn time_series(json: &mut Json, series: Option<&Series>) {
    let Some(series) = series.filter(|series| series.count > 0) else { return json.value(Value::Null) };
    json.object(|json| {
        json.field("count", series.count);
        json.field("total_ns", series.sum);
        columns::spread(series, &mut |key, value| json.field(key, value));
    });
}

fn totals(json: &mut Json, view: &View, has_roofline: bool) {
    let totals = &view.totals;
    owner(json, view);
    for section in Section::ALL {
        json.field(&format!("{}_self_ns", section.label()), view.self_ns(section));
    }
    columns::sums_and_rates(&totals.load, &mut |key, value| json.field(key, value));
    json.field("total_transcendentals", totals.load.transcendentals.map(|amount| amount.total));
    json.field("rates_are_bounds", totals.load.has_uncertain_time());
    json.field("op_count", totals.ops);
    json.field("costed_op_count", totals.known_ops);
    json.field("costed_share", totals.coverage());
    json.field("lower_bound", totals.lower_bound().as_ref());
    if has_roofline {
        json.field("excess_ns", totals.load.optimum.map(|optimum| optimum.excess_ns()));
        json.field("roofline_share", totals.load.optimum.and_then(|optimum| optimum.roofline_share()));
        json.field("least_roofline_share", totals.load.optimum.and_then(|one| one.least_roofline_share()));
    }
}

fn partition(json: &mut Json, view: &View, partition: &Delegated) {
    let entry = partition.entry.map(|at| &view.entries[at]);
    owner(json, view);
    json.field("graph", partition.graph);
    json.field("id", columns::partition(&partition.id));
    json.field("name", entry.map(Entry::name));
    json.field("count", entry.map(|entry| entry.row().count()));
    json.field("total_ns", entry.map(|entry| entry.row().total_ns()));
    json.field("inner_op_count", partition.inner.len());
    json.field("inner_ns", (!partition.inner.is_empty()).then_some(partition.inner_ns));
    json.field("inner_uncertain_ns", partition.inner_uncertain_ns);
    json.field("opaque", partition.is_opaque);
    json.field("unattributed_ns", entry.map(|entry| entry.row().self_ns));
    json.field("flops", entry.and_then(|entry| entry.load.flops).map(query::Amount::per_call));
    json.field("bytes", entry.and_then(|entry| entry.load.bytes).map(query::Amount::per_call));
    json.key("replaces").objects(&partition.replaced, |json, &(index, info)| {
        json.field("index", index);
        json.field("type", info.and_then(|info| info.op_type.as_ref()));
        json.field("name", info.and_then(|info| info.name.as_ref().or(info.op_type.as_ref())));
        json.field("flops", info.and_then(|info| info.cost.flops));
        json.field("bytes", info.and_then(|info| info.cost.bytes));
    });
}

fn shapes(json: &mut Json, info: Option<&OpInfo>) {
    let list = |json: &mut Json, shapes: Option<&Vec<Shape>>| match shapes {
        Some(shapes) => json.array(|json| shapes.iter().for_each(|shape| json.value(shape.to_string()))),
        None => json.value(Value::Null),
    };
    let info = info.filter(|info| !info.operands.is_empty() || !info.results.is_empty());
    list(json.key("operands"), info.map(|info| &info.operands));
    list(json.key("results"), info.map(|info| &info.results));
}

fn description(json: &mut Json, id: &OpId, info: &OpInfo) {
    let (parent, index, name) = match id {
        OpId::Index(index) => (None, Some(*index), None),
        OpId::Name(name) => (None, None, Some(name)),
        OpId::Inner { partition, index } => (Some(*partition), Some(*index), None),
    };
    json.field("parent", parent);
    json.field("index", index);
    json.field("name", info.name.as_ref().or(name));
    for (key, text) in [
        ("type", &info.op_type),
        ("long_name", &info.long_name),
        ("short_name", &info.short_name),
        ("description", &info.description),
        ("category", &info.category),
        ("layer", &info.layer),
        ("source", &info.source),
        ("lower_bound", &info.cost.lower_bound),
    ] {
        json.field(key, text.as_ref());
    }
    json.key("output_names").array(|json| info.output_names.iter().for_each(|name| json.value(name)));
    shapes(json, Some(info));
    json.key("attributes").texts(&info.attributes);
    for (key, indices) in [("called_graphs", &info.calls), ("replaces", &info.replaces)] {
        json.key(key).array(|json| indices.iter().for_each(|&index| json.value(index)));
    }
    json.field("flops", info.cost.flops);
    json.field("transcendentals", info.cost.transcendentals);
    json.field("bytes", info.cost.bytes);
    json.field("optimal_ns", info.cost.optimal_seconds.map(|seconds| seconds * 1e9));
    json.field("shapes_changed", info.cost.changed);
}
