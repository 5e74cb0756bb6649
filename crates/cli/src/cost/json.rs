//! `opmeter cost --format json`.

use std::io::{self, Write};

use super::tally::{Entry, Tally, convention_name};
use opmeter_cost::analytic::opcodes::Opcodes;
use opmeter_cost::analytic::{Estimate, Gap};
use opmeter_cost::annotate;
use opmeter_model::Name;
use opmeter_report::format::json::VERSION;
use opmeter_report::layout::json_writer::Json;

pub fn write(tally: &Tally, out: &mut dyn Write) -> io::Result<()> {
    let opcodes = Opcodes::new();
    let mut json = Json::new(out);
    json.object(|json| {
        json.field("version", VERSION);
        json.field("module", &tally.module.name);
        json.field("convention", convention_name(tally.convention));
        figures(json, &tally.costs.totals[tally.module.entry()]);
        json.key("lower_bound_causes").objects(tally.gaps(), |json, (gap, entries)| {
            json.field("cause", key(gap));
            json.field("reason", gap.reason());
            json.key("ops").objects(&entries, identity);
        });
        json.key("graphs").objects(tally.module.graphs.iter().enumerate(), |json, (index, graph)| {
            json.field("index", index);
            json.field("name", &graph.name);
            json.field("is_entry", index == tally.module.entry());
            figures(json, &tally.costs.totals[index]);
        });
        json.key("ops").objects(tally.entries(), |json, entry| {
            identity(json, &entry);
            json.field("category", &annotate::category(entry.op, &opcodes));
            json.field("shape", entry.op.result.without_layout().to_string());
            json.field("source", annotate::source_name(entry.op).map(Name::from).as_ref());
            json.field("source_line", tally.source_line(&entry));
            figures(json, &entry.cost.estimate);
            json.field("count", entry.runs.direct.saturating_add(entry.runs.fused));
            json.field("is_fused", entry.runs.fused > 0);
            json.field("trip_count", entry.cost.trip_count);
            json.key("called_graphs")
                .array(|json| entry.op.calls.iter().for_each(|&graph| json.value(graph)));
        });
    });
    json.finish()
}

fn identity(json: &mut Json, entry: &Entry) {
    json.field("graph", entry.graph_index);
    json.field("graph_name", &entry.graph.name);
    json.field("index", entry.index);
    json.field("name", &entry.op.name);
    json.field("type", &entry.op.op_type);
    json.field("target", entry.op.target().map(Name::from).as_ref());
}

fn figures(json: &mut Json, estimate: &Estimate) {
    json.field("flops", estimate.flops);
    json.field("transcendentals", estimate.transcendentals);
    json.field("bytes_accessed", estimate.bytes);
    json.field("optimal_ns", estimate.seconds.map(|seconds| seconds * 1e9));
    json.field("is_lower_bound", estimate.gaps != 0);
}

fn key(gap: Gap) -> &'static str {
    match gap {
        Gap::Op => "unknown_op",
        Gap::TripCount => "unknown_trip_count",
        Gap::Size => "unknown_size",
        Gap::GroupSize => "unknown_group_size",
    }
}
