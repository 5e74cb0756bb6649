//! Putting rows in order.

use super::{Entry, Section, View};
use crate::format::report::SortKey;

/// One section of several views as one table, in order.
pub fn ranked<'v, 'a>(views: &[&'v View<'a>], section: Section, key: SortKey) -> Vec<&'v Entry<'a>> {
    sort(views.iter().flat_map(|view| view.rows(section)).collect(), key)
}

/// Ties keep their order, and rows that lack the figure come last.
pub fn sort<'v, 'a>(entries: Vec<&'v Entry<'a>>, key: SortKey) -> Vec<&'v Entry<'a>> {
    let mut order: Vec<(u128, usize)> =
        entries.iter().enumerate().map(|(at, entry)| (place(entry, key), at)).collect();
    order.sort_unstable_by(|left, right| match key {
        SortKey::Name => entries[left.1].name().cmp(entries[right.1].name()).then(left.cmp(right)),
        _ => left.cmp(right),
    });
    order.into_iter().map(|(_, at)| entries[at]).collect()
}

/// Smaller comes first.
fn place(entry: &Entry, key: SortKey) -> u128 {
    let (row, load) = (entry.row(), &entry.load);
    let figure = match key {
        SortKey::Name => return 0,
        SortKey::RunOrder => {
            return u128::from(row.run_order) << 64 | u128::from(row.time.series.first.at.time_ns);
        }
        SortKey::SelfTime => Some(row.self_ns.into()),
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
    figure.map_or(u128::MAX, |figure| (u128::MAX - 1).saturating_sub(figure))
}

/// An integer that sorts as the float does.
fn in_order(value: f64) -> u128 {
    let bits = value.to_bits();
    (if value.is_sign_negative() { !bits } else { bits | 1 << 63 }).into()
}
