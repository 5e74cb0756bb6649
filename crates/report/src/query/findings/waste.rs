//! Time that could be had back.

use super::{Part, Scale, total};
use crate::layout::mention::{in_prose, mention};
use crate::layout::{bounds, units};
use crate::query::{Entry, Interval, Pool, Section, View};

/// An op is far from its optimum, and a pool idles, below these shares of what they could do.
const FAR: f64 = 0.75;
const IDLE: f64 = 0.5;
/// Less than this share of the time is not worth a sentence.
const WORTH_SAYING: f64 = 0.01;

pub(super) fn outside_delegate(scale: &Scale) -> Option<String> {
    let partitions = scale.view.partitions.len() as u64;
    if partitions == 0 || scale.section != Section::Ops {
        return None;
    }
    let types = scale.parts(&|row| row.partition.is_none().then(|| row.key().op_type.clone()));
    let ops = Some(types.iter().map(|part| part.rows).sum::<u64>()).filter(|&ops| ops > 0)?;
    let name = |part: &Part| match part.rows {
        1 => in_prose(&part.name),
        rows => format!("{} ({} ops)", in_prose(&part.name), units::count(rows)),
    };
    Some(format!(
        "{} ran outside the delegate's {}, for {}: {}.",
        units::counted(ops, "op"),
        units::counted(partitions, "partition"),
        scale.amount(total(&types)),
        scale.list(&types, &mut types.iter().map(name)),
    ))
}

pub(super) fn above_optimum(scale: &Scale) -> Option<String> {
    let mut worst: Option<(f64, &Entry, Interval, f64)> = None;
    for &row in &scale.rows {
        // A partition or a loop is as far from its optimum as the ops in it, which have rows. An op with
        // a part of its cost unknown may not be far from it at all.
        let has_inner = row.partition.is_some_and(|at| !scale.view.partitions[at].inner.is_empty());
        let is_leaf = row.has_parent() || (row.is_counted && !has_inner);
        let Some(optimum) = row.load.optimum.filter(|_| is_leaf && row.load.lower_bound.is_none()) else {
            continue;
        };
        let calls = optimum.calls.max(1) as f64;
        let median_ns =
            row.row().time.percentile_ns(50).filter(|_| scale.is_by_medians && !row.has_unlike_calls());
        let call_ns = median_ns.map_or(optimum.actual_ns / calls, |ns| ns as f64);
        let excess_ns = (call_ns - optimum.per_call_ns()) * calls;
        if optimum.per_call_ns() < FAR * call_ns && worst.is_none_or(|worst| excess_ns > worst.0) {
            worst = Some((excess_ns, row, row.call_time(call_ns), optimum.per_call_ns()));
        }
    }
    let (excess_ns, row, call, optimal_ns) = worst?;
    let excess = Interval::at_least(excess_ns, row.row().uncertain_ns as f64);
    (scale.fraction(excess) >= WORTH_SAYING).then(|| {
        format!(
            "{} is furthest above its optimum: a call takes {} where {} would do, which loses {}.",
            mention(row),
            bounds::time(call),
            units::duration(optimal_ns),
            scale.amount(excess),
        )
    })
}

pub(super) fn idle_pool(view: &View) -> Option<String> {
    let of_rows = view.entries.iter().filter_map(|row| Some((row.pool()?, row.row().count(), Some(row))));
    let of_runs = view.pool().map(|pool| (pool, view.sampled_count(), None));
    let whole_ns = if view.sampled_ns() > 0 { view.sampled_ns() } else { view.busy_ns() } as f64;
    let idles = |&(pool, calls, _): &(Pool, u64, Option<&Entry>)| {
        // A host that starts its threads anew for each call has only a call's part of them at a time.
        let at_once =
            if pool.threads % calls.max(1) == 0 { pool.threads / calls.max(1) } else { pool.threads };
        pool.threads > 1
            && pool.wall_ns as f64 >= WORTH_SAYING * whole_ns
            && pool.busy_threads().is_some_and(|busy| busy < IDLE * at_once as f64)
    };
    let idle_ns = |pool: Pool| pool.wall_ns.saturating_sub(pool.worker_ns / pool.threads);
    let (pool, _, row) = of_rows.chain(of_runs).filter(idles).max_by_key(|one| idle_ns(one.0))?;
    Some(format!(
        "{} of the {} that work for {} are busy on average ({}), so that pool idles for much of {}.",
        units::number(pool.busy_threads()?),
        units::counted(pool.threads, "thread"),
        row.map_or("the runs".into(), mention),
        units::percent(pool.usage()?),
        units::duration(pool.wall_ns as f64),
    ))
}
