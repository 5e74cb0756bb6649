//! The Rust side of `make conformance`, for cases that exercise a part of a format.
//!
//! The harness runs one ignored test per case, and compares what the test leaves in a file.

use std::{env, fs};

use serde_json::Value;

use super::calculator::{Calculator, NS_PER_US, Node};
use super::options::{ALL_ROWS, Tables};
use super::tables;
use opmeter_model::{Series, Stamp};

/// Hands `replay` the text of the case that the harness named, and hands the harness its output.
pub fn for_harness(replay: fn(&str) -> Vec<u8>) {
    let variable =
        |name| env::var_os(name).unwrap_or_else(|| panic!("{name} is unset; run `make conformance`"));
    let case = fs::read_to_string(variable("OPMETER_CASE")).expect("cannot read the case");
    fs::write(variable("OPMETER_CASE_OUTPUT"), replay(&case)).expect("cannot write the output");
}

#[test]
#[ignore = "`make conformance` runs it for each case"]
fn calculator_full() {
    for_harness(|case| {
        let (calculator, options) = read_calculator(case);
        tables::full_output(&calculator, &options)
    });
}

#[test]
#[ignore = "`make conformance` runs it for each case"]
fn calculator_short() {
    for_harness(|case| tables::short_summary(&read_calculator(case).0).into_bytes());
}

fn field<'a, T>(object: &'a Value, key: &str, read: fn(&'a Value) -> Option<T>) -> T {
    read(&object[key]).unwrap_or_else(|| panic!("\"{key}\" is missing or has the wrong type"))
}

fn read_calculator(case: &str) -> (Calculator, Tables) {
    let case: Value = serde_json::from_str(case).expect("the case is not JSON");
    let mut at = Stamp::default();
    let mut sample = |object: &Value, key: &str, unit: u32| {
        at.time_ns += 1;
        let value = field(object, key, Value::as_i64).checked_mul(unit.into()).expect("a time is too long");
        let mut series = Series::default();
        series.record(value, at);
        series
    };
    let (mut nodes, mut totals, mut memory) = (Vec::new(), Series::default(), Series::default());
    for run in field(&case, "runs", Value::as_array) {
        for node in field(run, "nodes", Value::as_array) {
            nodes.push(Node {
                name: field(node, "name", Value::as_str).into(),
                op_type: field(node, "type", Value::as_str).into(),
                run_order: field(node, "run_order", Value::as_u64),
                time: sample(node, "elapsed_us", NS_PER_US),
                memory: sample(node, "mem_bytes", 1),
            });
        }
        totals.merge(&sample(run, "total_us", NS_PER_US));
        if !run["memory_bytes"].is_null() {
            memory.merge(&sample(run, "memory_bytes", 1));
        }
    }
    let mut calculator = Calculator { run_memory: memory, ..Calculator::new(nodes) };
    calculator.set_given_totals(totals);
    (calculator, read_options(&case["options"]))
}

fn read_options(options: &Value) -> Tables {
    assert!(options.is_object(), "\"options\" is missing or has the wrong type");
    let flag =
        |key, default| if options[key].is_null() { default } else { field(options, key, Value::as_bool) };
    let limit = |key, default| match options.get(key).map(|_| field(options, key, Value::as_i64)) {
        None => default,
        Some(..=0) => ALL_ROWS,
        Some(rows) => rows as usize,
    };
    let defaults = Tables::default();
    Tables {
        show_run_order: flag("show_run_order", defaults.show_run_order),
        run_order_limit: limit("run_order_limit", defaults.run_order_limit),
        show_time: flag("show_time", defaults.show_time),
        time_limit: limit("time_limit", defaults.time_limit),
        show_memory: flag("show_memory", defaults.show_memory),
        memory_limit: limit("memory_limit", defaults.memory_limit),
        show_type: flag("show_type", defaults.show_type),
        show_summary: flag("show_summary", defaults.show_summary),
        format_as_csv: flag("format_as_csv", defaults.format_as_csv),
    }
}
