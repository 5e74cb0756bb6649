//! How a row is named and its figures are spelled in a table.

pub use crate::layout::mention::{in_prose, mention, mention_key, place, place_of};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query::Entry;
use crate::query::SortKey;
use opmeter_model::{Name, OpInfo, Phase};

/// About what a table has left for shapes.
const SHAPES_WIDTH: usize = 42;
const MOST_OPERANDS: usize = 6;

pub fn or_absent(figure: Option<f64>, spell: fn(f64) -> String) -> String {
    figure.map_or_else(|| units::ABSENT.to_owned(), spell)
}

pub fn time(ns: u64) -> String {
    units::duration(ns as f64)
}

pub fn plain(value: f64) -> String {
    units::quantity(value, "")
}

/// The name, where it says more than the type.
pub fn own_name(entry: &Entry) -> String {
    if entry.name() == &entry.key().op_type { String::new() } else { entry.name().to_string() }
}

/// For use beside named models.
pub fn model(name: &Name) -> String {
    if name.is_empty() { "(unnamed)".to_owned() } else { name.to_string() }
}

/// Operands and results. Where they are long the last operands go, as they tend to say least.
pub fn shapes(info: Option<&OpInfo>) -> String {
    let Some(info) = info else { return String::new() };
    let results = units::shapes(&info.results);
    let arrow = if info.operands.is_empty() || results.is_empty() { "" } else { " -> " };
    let mut text = String::new();
    for kept in (info.operands.len().min(1)..=info.operands.len().min(MOST_OPERANDS)).rev() {
        let rest = if kept < info.operands.len() { ", .." } else { "" };
        text = [&units::shapes(&info.operands[..kept]), rest, arrow, &results].concat();
        if text.len() <= SHAPES_WIDTH {
            break;
        }
    }
    text
}

pub fn phase_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Steady => "steady",
        Phase::WarmUp => "warm-up",
        Phase::Init => "init",
    }
}

pub fn sort_name(key: SortKey) -> &'static str {
    match key {
        SortKey::SelfTime => "self time",
        SortKey::TotalTime => "total time",
        SortKey::Mean => "mean time",
        SortKey::P50 => "median time",
        SortKey::P99 => "99th percentile",
        SortKey::Max => "slowest call",
        SortKey::Count => "calls",
        SortKey::Name => "name",
        SortKey::RunOrder => "run order",
        SortKey::Flops => "FLOPs",
        SortKey::Bytes => "bytes accessed",
        SortKey::Memory => "memory",
        SortKey::Excess => "time above the optimum",
    }
}

/// Says how many of `count` rows a limit left out.
pub fn note_rest(table: &mut Table, count: usize, limit: usize) {
    if count > limit {
        table.note(Style::Dim, 0, format!("({} more)", units::count((count - limit) as u64)));
    }
}
