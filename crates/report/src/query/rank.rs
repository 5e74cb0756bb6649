//! Putting rows in order.

use std::cmp::Ordering;

use super::{Entry, Section, View};
use crate::query::SortKey;
use opmeter_model::order;

/// One section of several views as one table, in order.
pub fn ranked<'v, 'a>(views: &[&'v View<'a>], section: Section, key: SortKey) -> Vec<&'v Entry<'a>> {
    sort(views.iter().flat_map(|view| view.rows(section)).collect(), key)
}

/// Ties keep their order, and rows that lack the figure come last.
pub fn sort<'v, 'a>(entries: Vec<&'v Entry<'a>>, key: SortKey) -> Vec<&'v Entry<'a>> {
    let by_name = |left: usize, right: usize| match key {
        SortKey::Name => entries[left].name().cmp(entries[right].name()),
        _ => Ordering::Equal,
    };
    order::positions(entries.len(), &|at| place(entries[at], key), &by_name)
        .into_iter()
        .map(|at| entries[at])
        .collect()
}

/// The positions below `count`, largest figure first.
pub fn largest_first(count: usize, figure: &dyn Fn(usize) -> Option<u64>) -> Vec<usize> {
    order::positions(count, &|at| descending(figure(at).map(u128::from)), &|_, _| Ordering::Equal)
}

/// Smaller comes first.
fn place(entry: &Entry, key: SortKey) -> u128 {
    let (row, load) = (entry.row(), &entry.load);
    let figure = match key {
        SortKey::Name => return 0,
        SortKey::RunOrder => {
            return u128::from(row.run_order) << 64 | u128::from(row.time.series.first.at.time_ns);
        }
        SortKey::SelfTime => Some(entry.self_ns().into()),
        SortKey::TotalTime => Some(row.total_ns().into()),
        SortKey::Mean => row.time.series.mean().map(in_order),
        SortKey::P99 => row.time.percentile_ns(99).map(u128::from),
        SortKey::Max => Some(row.time.series.max.unsigned_abs().into()),
        SortKey::Count => Some(row.count().into()),
        SortKey::Flops => load.flops.map(|flops| flops.total),
        SortKey::Bytes => load.bytes.map(|bytes| bytes.total),
        SortKey::Memory => row.memory.mean().map(in_order),
        SortKey::Excess => load.optimum.map(|optimum| in_order(optimum.excess_ns())),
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
