//! Merges descriptions of graphs and ops.
//!
//! Each fact takes the greater of its two values, which prefers the known to the unknown and does
//! not depend on the order.

use super::{list_both, unite};
use crate::{Cost, Graph, OpInfo, Peaks};

pub fn merge(ours: &mut Graph, theirs: Graph) {
    let Graph { name, is_entry, ops } = theirs;
    keep_greater(&mut ours.name, name);
    ours.is_entry |= is_entry;
    unite(&mut ours.ops, ops, merge_op);
}

/// The highest peaks are the only ones that no op can have exceeded.
pub fn merge_peaks(ours: &mut Peaks, theirs: Peaks) {
    let Peaks { flops, transcendentals, bytes } = theirs;
    keep_greater(&mut ours.flops, flops);
    keep_greater(&mut ours.transcendentals, transcendentals);
    keep_greater(&mut ours.bytes, bytes);
}

fn merge_op(ours: &mut OpInfo, theirs: OpInfo) {
    let OpInfo {
        op_type,
        name,
        long_name,
        short_name,
        description,
        category,
        layer,
        source,
        output_names,
        operands,
        results,
        attributes,
        calls,
        replaces,
        cost,
    } = theirs;
    keep_greater(&mut ours.op_type, op_type);
    keep_greater(&mut ours.name, name);
    keep_greater(&mut ours.long_name, long_name);
    keep_greater(&mut ours.short_name, short_name);
    keep_greater(&mut ours.description, description);
    keep_greater(&mut ours.category, category);
    keep_greater(&mut ours.layer, layer);
    keep_greater(&mut ours.source, source);
    keep_greater(&mut ours.output_names, output_names);
    keep_greater(&mut ours.operands, operands);
    keep_greater(&mut ours.results, results);
    keep_greater(&mut ours.calls, calls);
    keep_greater(&mut ours.replaces, replaces);
    unite(&mut ours.attributes, attributes, list_both);
    merge_cost(&mut ours.cost, cost);
}

fn merge_cost(ours: &mut Cost, theirs: Cost) {
    let Cost { flops, transcendentals, bytes, optimal_seconds, lower_bound, changed } = theirs;
    ours.changed |= changed;
    let figures =
        [(&mut ours.flops, flops), (&mut ours.transcendentals, transcendentals), (&mut ours.bytes, bytes)];
    for (our_figure, their_figure) in figures {
        ours.changed |= our_figure.zip(their_figure).is_some_and(|(a, b)| a != b);
        keep_greater(our_figure, their_figure);
    }
    keep_greater(&mut ours.optimal_seconds, optimal_seconds);
    keep_greater(&mut ours.lower_bound, lower_bound);
}

fn keep_greater<T: PartialOrd>(ours: &mut T, theirs: T) {
    if theirs > *ours {
        *ours = theirs;
    }
}
