//! What a delegate took, and what it left.

use std::cmp::Reverse;

use super::cells::{self, or_absent, time};
use super::times::Times;
use super::{MAIN_ROWS, Report, SIDE_ROWS};
use crate::layout::table::Column::{Number, Text};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query::{self, Delegated, Entry, Section, Totals, View};
use opmeter_model::{Name, Partition};

impl Report<'_, '_> {
    /// The partitions and the ops outside them, whichever took longer first.
    pub(super) fn delegation(&mut self, view: &View, ops: &[&Entry]) {
        let outside: Vec<&Entry> = ops.iter().copied().filter(|op| op.partition.is_none()).collect();
        let outside_ns = outside.iter().map(|op| op.self_ns()).fold(0, u64::saturating_add);
        let mut partitions: Vec<&Delegated> =
            view.partitions.iter().filter(|one| one.is_kept(&view.entries)).collect();
        partitions.sort_by_key(|partition| Reverse(time_of(view, partition)));
        let outside_leads = outside_ns > view.self_ns(Section::Ops) / 2;
        if !outside_leads {
            self.partitions(view, &partitions);
        }
        self.outside(view, &outside, outside_ns);
        if outside_leads {
            self.partitions(view, &partitions);
        }
        self.replaced(&partitions);
    }

    fn outside(&mut self, view: &View, ops: &[&Entry], self_ns: u64) {
        if ops.is_empty() {
            return;
        }
        self.times("Ops outside the delegate", ops, self.options.sort, self.limit(MAIN_ROWS));
        let mut totals = Totals::default();
        ops.iter().for_each(|op| totals.add(op));
        let share = units::percent(self_ns as f64 / view.whole_ns(Section::Ops) as f64);
        let mut text = format!("Together: {} ({share})", time(self_ns));
        if let Some(work) = super::summary::work(&totals, view.run_count()) {
            text = format!("{text}; {work}");
        }
        self.page.wrapped(Style::Plain, "  ", &text);
    }

    fn partitions(&mut self, view: &View, partitions: &[&Delegated]) {
        if partitions.is_empty() {
            return;
        }
        let (sort, limit) = (self.options.sort, self.limit(SIDE_ROWS));
        let whole_ns = view.whole_ns(Section::Ops) as f64;
        let mut times = Times::new(Section::Ops);
        for partition in partitions.iter().take(limit) {
            let own = partition.entry.map(|at| &view.entries[at]);
            times.note(Style::Bold, headline(view, partition, own));
            let inner = partition.inner.iter().map(|&at| &view.entries[at]).filter(|op| op.is_kept);
            let inner = query::sort(inner.collect(), sort);
            match own {
                Some(own) if partition.inner.is_empty() => times.entry(own, "", sort),
                _ => times.entries(&inner, "", sort, self.limit(MAIN_ROWS)),
            }
            if let Some(own) = own.filter(|_| !partition.inner.is_empty()) {
                times.remainder(own.share, own.self_ns(), "(unattributed)".into());
                if !own.row().failures.is_empty() {
                    times.note(Style::Red, format!("FAILED: {}", units::failures(own.row())));
                }
            }
        }
        if let Some(rest) = partitions.get(limit..).filter(|rest| !rest.is_empty()) {
            let rest_ns = rest.iter().map(|one| time_of(view, one)).fold(0, u64::saturating_add);
            let what = format!("({})", units::counted(rest.len() as u64, "more partition"));
            times.remainder(query::ratio(rest_ns as f64, whole_ns), rest_ns, what);
        }
        self.page.heading("Delegate partitions, and the operators inside them");
        times.print(self);
    }

    fn replaced(&mut self, partitions: &[&Delegated]) {
        let mut ops: Vec<_> =
            partitions.iter().flat_map(|&one| one.replaced.iter().map(move |op| (one, op))).collect();
        if ops.is_empty() {
            return;
        }
        let labels = ["op", "by", "type", "name", "shapes"].map(Text);
        let mut table = Table::new(&[&[Number("FLOPs"), Number("bytes")], &labels[..]].concat());
        let limit = self.limit(MAIN_ROWS);
        ops.sort_by_key(|(_, (_, info))| Reverse(info.and_then(|info| info.cost.flops)));
        for (partition, &(index, info)) in ops.iter().take(limit).copied() {
            let text = |text: Option<&Name>| text.map(Name::to_string).unwrap_or_default();
            let cells = vec![
                or_absent(info.and_then(|info| info.cost.flops).map(|flops| flops as f64), cells::plain),
                or_absent(info.and_then(|info| info.cost.bytes).map(|bytes| bytes as f64), units::bytes),
                cells::place(partition.graph, None, Some(index)),
                if partitions.len() > 1 { label(partition) } else { String::new() },
                text(info.and_then(|info| info.op_type.as_ref())),
                text(info.and_then(|info| info.name.as_ref())),
                cells::shapes(info),
            ];
            table.row(Style::Plain, cells);
        }
        cells::note_rest(&mut table, ops.len(), limit);
        self.page.heading("Ops that the delegate replaced, by FLOPs of one call");
        table.print(&mut self.page);
    }
}

/// Its operators' time and its own.
fn time_of(view: &View, partition: &Delegated) -> u64 {
    partition.inner_ns.saturating_add(partition.entry.map_or(0, |at| view.entries[at].self_ns()))
}

fn label(partition: &Delegated) -> String {
    match (&partition.id, partition.graph) {
        (Partition::Index(index), graph) => cells::place(graph, None, Some(*index)),
        (Partition::Named(name), None) => name.to_string(),
        (Partition::Named(name), Some(graph)) => format!("{name} in graph {graph}"),
    }
}

fn headline(view: &View, partition: &Delegated, own: Option<&Entry>) -> String {
    let share = units::percent(time_of(view, partition) as f64 / view.whole_ns(Section::Ops) as f64);
    let mut text = match own {
        Some(own) => format!(
            "{}: {} ({share}) in {}, mean {}",
            cells::mention(own),
            time(own.row().total_ns()),
            units::counted(own.row().count(), "call"),
            or_absent(own.row().time.series.mean(), units::duration),
        ),
        None => {
            let kind = if matches!(partition.id, Partition::Index(_)) { "Partition " } else { "" };
            let inner = time(partition.inner_ns);
            format!(
                "{kind}{}: no wall time, as it had no span; its operators took {inner} ({share})",
                label(partition)
            )
        }
    };
    if !partition.replaced.is_empty() {
        text += &format!("; replaces {}", units::counted(partition.replaced.len() as u64, "op"));
    }
    if let Some((load, flops)) = own.and_then(|own| Some((&own.load, own.load.flops?))) {
        let at_least = if load.lower_bound.is_some() { "at least " } else { "" };
        text += &format!(", {at_least}{} a call", units::quantity(flops.per_call() as f64, "FLOP"));
    }
    text
}
