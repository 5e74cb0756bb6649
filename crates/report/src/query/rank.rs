//! Putting rows in order.

use super::{Entry, Section, View};
use crate::query::SortKey;
use opmeter_model::SharedSort;

/// One section of several views as one table, in order.
pub fn ranked<'v, 'a>(views: &[&'v View<'a>], section: Section, key: SortKey) -> Vec<&'v Entry<'a>> {
    sort(views.iter().flat_map(|view| view.rows(section)).collect(), key)
}

/// Ties keep their order, and rows that lack the figure come last.
pub fn sort<'v, 'a>(mut entries: Vec<&'v Entry<'a>>, key: SortKey) -> Vec<&'v Entry<'a>> {
    match key {
        SortKey::Name => entries.shared_sort_by_key(|entry| entry.name()),
        _ => entries.sort_by_cached_key(|entry| place(entry, key)),
    }
    entries
}

/// Ties keep their order. Every type shares one copy of the sort, which keeps the library small.
pub fn largest_first<T>(items: Vec<T>, figure: impl Fn(&T) -> u64) -> Vec<T> {
    let order = positions_by_size(items.iter().map(figure).collect());
    let mut items: Vec<Option<T>> = items.into_iter().map(Some).collect();
    order.into_iter().filter_map(|(_, at)| items[at].take()).collect()
}

fn positions_by_size(figures: Vec<u64>) -> Vec<(u64, usize)> {
    let mut order: Vec<_> = figures.into_iter().map(|figure| u64::MAX - figure).zip(0..).collect();
    order.sort_unstable();
    order
}

/// An entry's figure as a number that sorts smallest first. A name is not a figure, so all names tie.
fn place(entry: &Entry, key: SortKey) -> u128 {
    let (row, load) = (entry.row(), &entry.load);
    let weight = entry.weight();
    let in_all_runs = |sum: u128| if weight == 1.0 { sum } else { (sum as f64 * weight) as u128 };
    let figure = match key {
        SortKey::Name => return 0,
        SortKey::RunOrder => {
            return u128::from(row.run_order) << 64 | u128::from(row.time.series.first.at.time_ns);
        }
        SortKey::SelfTime => Some(in_all_runs(entry.self_ns().into())),
        SortKey::TotalTime => Some(in_all_runs(row.total_ns().into())),
        SortKey::Mean => row.time.series.mean().map(in_order),
        SortKey::P50 if entry.members().is_some() => Some(in_order(entry.median_own_ns() * weight)),
        SortKey::P50 => row.time.percentile_ns(50).map(u128::from),
        SortKey::P99 => row.time.percentile_ns(99).map(u128::from),
        SortKey::Max => Some(row.time.series.max.unsigned_abs().into()),
        SortKey::Count => Some(in_all_runs(row.count().into())),
        SortKey::Flops => load.flops.map(|flops| in_all_runs(flops.total)),
        SortKey::Bytes => load.bytes.map(|bytes| in_all_runs(bytes.total)),
        SortKey::Memory => row.memory.mean().map(in_order),
        SortKey::Excess => load.optimum.map(|optimum| in_order(optimum.excess_ns() * weight)),
    };
    descending(figure)
}

fn descending(figure: Option<u128>) -> u128 {
    figure.map_or(u128::MAX, |figure| (u128::MAX - 1).saturating_sub(figure))
}

/// An integer that sorts as the float does.
fn in_order(value: f64) -> u128 {
    let bits = value.to_bits();
    (if value.is_sign_negative() { !bits } else { bits | 1 << 63 }).into()
}
