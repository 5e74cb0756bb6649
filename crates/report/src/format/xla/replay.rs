//! The Rust side of `make conformance`, for the metric table and the number formats.

use serde_json::Value;

use super::metric_table::{Entry, MetricTable};
use super::numbers;
use crate::format::tflite::replay::for_harness;

#[test]
#[ignore = "`make conformance` runs it for each case"]
fn metric_table() {
    for_harness(|case| {
        fn text<'a>(object: &'a Value, key: &str, default: &'a str) -> &'a str {
            object.get(key).map_or(default, |value| value.as_str().expect("a name is not a string"))
        }
        let case: Value = serde_json::from_str(case).expect("the case is not JSON");
        let flag = |key| case.get(key).is_some_and(|value| value.as_bool().expect("a flag is not a boolean"));
        let table = MetricTable {
            metric_name: text(&case, "metric_name", "units"),
            entry_name: text(&case, "entry_name", "entries"),
            show_categories: flag("show_category_table"),
            show_entries: flag("show_entry_table"),
            show_all: flag("show_all"),
            expected_sum: case["expected_sum"].as_f64().expect("there is no expected_sum"),
        };
        let entries = case["entries"].as_array().expect("there are no entries").iter().map(|entry| Entry {
            text: text(entry, "text", ""),
            short_text: text(entry, "short_text", ""),
            category: text(entry, "category", ""),
            metric: entry["metric"].as_f64().expect("an entry has no metric"),
        });
        let mut report = Vec::new();
        table.write(&entries.collect::<Vec<_>>(), &mut report).unwrap();
        report
    });
}

/// Gives the table back with our own last column.
#[test]
#[ignore = "`make conformance` runs it for each case"]
fn number_formats() {
    for_harness(|case| {
        let mut lines = case.lines();
        let mut table = format!("{}\n", lines.next().expect("there is no heading"));
        for line in lines {
            let [kind, value, nanoseconds, _] = line.split('\t').collect::<Vec<_>>()[..] else {
                panic!("{line:?} does not have four columns");
            };
            let real = |text: &str| text.parse::<f64>().expect("not a number");
            let whole = || value.parse().unwrap_or_else(|_| real(value) as i64);
            let ours = match kind {
                "bytes" => numbers::size(whole()),
                "count" => numbers::count(whole()),
                "seconds" => numbers::duration(real(value)),
                "flops" => numbers::rate(real(value), real(nanoseconds), "FLOP"),
                "transcendentals" => numbers::rate(real(value), real(nanoseconds), "TROP"),
                _ => panic!("unknown kind {kind:?}"),
            };
            table += &format!("{kind}\t{value}\t{nanoseconds}\t{ours}\n");
        }
        table.into_bytes()
    });
}
