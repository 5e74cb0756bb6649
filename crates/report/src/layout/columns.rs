//! The figures of a row, under the names that `json` and `csv` both use.

use crate::layout::json_writer::Value;
use crate::query::{Amount, Bound, Entry, Load, Optimum, Pool};
use opmeter_model::{Name, Partition, Row, RowKey, Series, Timing};

/// Takes each column's name and value. The names never depend on the values.
pub type Sink<'s> = &'s mut dyn FnMut(&'static str, Value);

/// The keys that identify a row.
pub fn identity(key: &RowKey, name: &Name, put: Sink) {
    put("model", (&key.model).into());
    put("kind", key.kind.label().into());
    put("graph", key.graph.into());
    put("parent", key.parent.as_ref().map(partition).into());
    put("index", key.index.into());
    put("type", (&key.op_type).into());
    put("name", name.into());
}

/// The rest of a row's identity. It is apart because `csv` has these columns at its end.
pub fn variant_and_device(variant: &Name, device: &Name, put: Sink) {
    put("variant", variant.into());
    put("device", device.into());
}

pub fn workers(pool: Option<Pool>, put: Sink) {
    put("worker_ns", pool.map(|pool| pool.worker_ns).into());
    put("worker_threads", pool.map(|pool| pool.threads).into());
}

/// Where a row ran, and what it had to do with other threads.
pub fn whereabouts(entry: &Entry, put: Sink) {
    variant_and_device(&entry.key().variant, &entry.key().device, put);
    workers(entry.pool(), put);
    put("helping_ns", entry.row().helping_ns.into());
}

/// Where the user's program has a row's op.
pub fn source(entry: &Entry, put: Sink) {
    put("source", entry.info.and_then(|info| info.source.as_ref()).into());
}

pub fn partition(id: &Partition) -> Value<'_> {
    match id {
        Partition::Index(index) => (*index).into(),
        Partition::Named(name) => name.into(),
    }
}

/// What every row has.
pub fn statistics(entry: &Entry, put: Sink) {
    let row = entry.row();
    identity(entry.key(), entry.name(), put);
    put("members", entry.members().unwrap_or(1).into());
    put("count", row.count().into());
    put("total_ns", row.total_ns().into());
    put("self_ns", row.self_ns.into());
    put("self_share", entry.share.into());
    distribution(&row.time, put);
    put("uncertain_ns", row.uncertain_ns.into());
    put("failure_count", entry.failure_count().into());
    put("memory_mean_bytes", row.memory.mean().into());
    put("memory_max_bytes", (row.memory.count > 0).then_some(row.memory.max).into());
}

pub fn spread(time: &Series, put: Sink) {
    let if_any = |value: i64| (time.count > 0).then_some(value).into();
    put("first_ns", if_any(time.first.value));
    put("last_ns", if_any(time.last.value));
    put("min_ns", if_any(time.min));
    put("max_ns", if_any(time.max));
    put("mean_ns", time.mean().into());
    put("stddev_ns", time.deviation().into());
}

pub fn distribution(time: &Timing, put: Sink) {
    spread(&time.series, put);
    for (column, percent) in [("p50_ns", 50), ("p90_ns", 90), ("p99_ns", 99)] {
        put(column, time.percentile_ns(percent).into());
    }
}

pub fn sizes(row: &Row, put: Sink) {
    let if_any = |size: u64| (row.sizes.calls > 0).then_some(size).into();
    put("sized_count", row.sizes.calls.into());
    put("size_before", if_any(row.sizes.before));
    put("size_after", if_any(row.sizes.after));
}

pub fn cost(entry: &Entry, put: Sink) {
    let load = &entry.load;
    put("layer", entry.info.and_then(|info| info.layer.as_ref()).into());
    put("category", entry.info.and_then(|info| info.category.as_ref()).into());
    put("flops", load.flops.map(Amount::per_call).into());
    put("transcendentals", load.transcendentals.map(Amount::per_call).into());
    put("bytes", load.bytes.map(Amount::per_call).into());
    sums_and_rates(load, put);
    put("lower_bound", load.lower_bound.as_ref().into());
    put("in_totals", (entry.is_counted && entry.key().kind.is_op()).into());
}

pub fn sums_and_rates(load: &Load, put: Sink) {
    put("total_flops", load.flops.map(|flops| flops.total).into());
    put("total_bytes", load.bytes.map(|bytes| bytes.total).into());
    put("flops_per_second", load.flops.and_then(Amount::per_second).into());
    put("bytes_per_second", load.bytes.and_then(Amount::per_second).into());
    put("flops_per_byte", load.intensity().into());
}

pub fn roofline(optimum: Option<Optimum>, put: Sink) {
    put("optimal_ns", optimum.map(Optimum::per_call_ns).into());
    put("excess_ns", optimum.map(Optimum::excess_ns).into());
    put("roofline_share", optimum.and_then(Optimum::roofline_share).into());
    put("bound", optimum.and_then(|optimum| optimum.bound).map(Bound::label).into());
    put("beats_roofline", optimum.map(Optimum::beats_roofline).into());
}
