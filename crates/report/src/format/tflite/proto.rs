//! TFLite's `profiling_info.proto`. It is proto2, and upstream sets its fields even to 0 and "".

use prost::Message;

use super::calculator::{Calculator, NS_PER_US, Stat, saturate};
use super::summarizer::Section;
use opmeter_model::{Name, Series};

/// The two profiles arrive already encoded, which on the wire is the same as nesting them.
#[derive(Message)]
struct BenchmarkProfilingData {
    #[prost(bytes, tag = 2)]
    init_profile: Vec<u8>,
    #[prost(bytes, tag = 3)]
    runtime_profile: Vec<u8>,
}

#[derive(Message)]
struct ModelProfilingData {
    #[prost(message, repeated, tag = 1)]
    subgraph_profiles: Vec<SubGraphProfilingData>,
    #[prost(message, repeated, tag = 2)]
    delegate_profiles: Vec<DelegateProfilingData>,
}

#[derive(Message)]
struct SubGraphProfilingData {
    #[prost(string, required, tag = 1)]
    subgraph_name: String,
    #[prost(int32, required, tag = 2)]
    subgraph_index: i32,
    #[prost(message, repeated, tag = 3)]
    per_op_profiles: Vec<OpProfileData>,
}

#[derive(Message)]
struct DelegateProfilingData {
    #[prost(string, optional, tag = 1)]
    delegate_name: Option<String>,
    #[prost(message, repeated, tag = 2)]
    per_op_profiles: Vec<OpProfileData>,
}

#[derive(Message)]
struct OpProfileData {
    #[prost(string, required, tag = 1)]
    node_type: String,
    #[prost(message, required, tag = 2)]
    inference_microseconds: OpProfilingStat,
    #[prost(message, required, tag = 3)]
    mem_kb: OpProfilingStat,
    #[prost(int64, required, tag = 4)]
    times_called: i64,
    #[prost(string, required, tag = 5)]
    name: String,
    #[prost(int64, required, tag = 6)]
    run_order: i64,
}

#[derive(Message)]
struct OpProfilingStat {
    #[prost(int64, required, tag = 1)]
    first: i64,
    #[prost(int64, required, tag = 2)]
    last: i64,
    #[prost(int64, required, tag = 3)]
    avg: i64,
    #[prost(float, required, tag = 4)]
    stddev: f32,
    #[prost(float, required, tag = 5)]
    variance: f32,
    #[prost(int64, required, tag = 6)]
    min: i64,
    #[prost(int64, required, tag = 7)]
    max: i64,
    #[prost(int64, required, tag = 8)]
    sum: i64,
    #[prost(int64, required, tag = 9)]
    count: i64,
}

/// A `ModelProfilingData`. It has no place for a second model, so with `has_models` the model's name
/// goes before each subgraph's, and stands as the delegate's.
pub fn model(sections: &[Section], has_models: bool) -> Vec<u8> {
    let mut message = ModelProfilingData::default();
    for section in sections {
        let model = has_models.then(|| text(&section.subject.name()));
        let per_op_profiles = ops(&section.calculator);
        match section.graph {
            Some(index) => message.subgraph_profiles.push(SubGraphProfilingData {
                subgraph_name: model.map(|model| model + "/").unwrap_or_default() + &text(&section.name),
                subgraph_index: index.try_into().unwrap_or(i32::MAX),
                per_op_profiles,
            }),
            None => message
                .delegate_profiles
                .push(DelegateProfilingData { delegate_name: model, per_op_profiles }),
        }
    }
    message.encode_to_vec()
}

/// A `BenchmarkProfilingData` around two results of [`model`]. An empty one is left out.
pub fn benchmark(init_profile: Vec<u8>, runtime_profile: Vec<u8>) -> Vec<u8> {
    BenchmarkProfilingData { init_profile, runtime_profile }.encode_to_vec()
}

fn ops(calculator: &Calculator) -> Vec<OpProfileData> {
    (calculator.nodes.iter())
        .map(|node| OpProfileData {
            node_type: text(&node.op_type),
            inference_microseconds: stat(&node.time, NS_PER_US, 1),
            mem_kb: stat(&node.memory, 1, 1000),
            times_called: saturate(calculator.calls_per_run(node).into()),
            name: text(&node.name),
            run_order: saturate(node.run_order.into()),
        })
        .collect()
}

/// Upstream keeps a statistic in `unit`s, and divides it by `scale` as it writes.
fn stat(series: &Series, unit: u32, scale: i32) -> OpProfilingStat {
    let stat = Stat::of(series, unit);
    let (whole, real) = (i64::from(scale), f64::from(scale));
    OpProfilingStat {
        first: stat.first / whole,
        last: stat.newest / whole,
        avg: (stat.mean / real) as i64,
        stddev: (stat.deviation as f64 / real) as f32,
        variance: (stat.variance as f64 / (real * real)) as f32,
        min: stat.min / whole,
        max: stat.max / whole,
        sum: stat.sum / whole,
        count: saturate(series.count.into()),
    }
}

fn text(name: &Name) -> String {
    name.to_text().into_owned()
}
