//! What a delegate took, and what it left.

use super::cells::{self, or_absent, time};
use super::row_names::RowNames;
use super::times::{Rows, Times};
use super::{MAIN_ROWS, Report, SIDE_ROWS, bounds};
use crate::layout::table::Column::{Ends, Number, Text};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query::{self, Delegated, Entry, Interval, Section, Totals, View};
use opmeter_model::{Name, OpInfo, Partition};

impl Report<'_, '_> {
    /// The partitions and the ops outside them, whichever took longer first.
    pub(super) fn delegation(&mut self, view: &View, ops: &[&Entry]) {
        let outside: Vec<&Entry> = ops.iter().copied().filter(|op| op.partition.is_none()).collect();
        let outside_ns = outside.iter().map(|op| op.self_ns()).fold(0, u64::saturating_add);
        let partitions: Vec<&Delegated> =
            view.partitions.iter().filter(|one| one.is_kept(&view.entries)).collect();
        let partitions = query::largest_first(partitions, |partition| time_of(view, partition).ns as u64);
        let outside_leads = outside_ns > view.self_ns(Section::Ops) / 2;
        if !outside_leads {
            self.partitions(view, &partitions);
        }
        self.outside(view, &outside);
        if outside_leads {
            self.partitions(view, &partitions);
        }
        self.replaced(view, &partitions);
    }

    fn outside(&mut self, view: &View, ops: &[&Entry]) {
        if ops.is_empty() {
            return;
        }
        self.times(view, "Ops outside the delegate", ops, self.options.sort, self.limit(MAIN_ROWS));
        let mut totals = Totals::default();
        ops.iter().for_each(|op| totals.add(op));
        let together = Interval::of_self_times(ops.iter().copied());
        let own_ns = ops.iter().map(|op| op.own_ns()).fold(0, u64::saturating_add);
        let share = bounds::share(Interval { ns: own_ns as f64, ..together }, view.whole_ns(Section::Ops));
        let mut text = format!("Together: {} ({share})", bounds::time(together));
        if let Some(work) = super::summary::work(&totals, view.sampled_count()) {
            text = format!("{text}; {work}");
        }
        self.page.wrapped(Style::Plain, "  ", &text);
    }

    fn partitions(&mut self, view: &View, partitions: &[&Delegated]) {
        if partitions.is_empty() {
            return;
        }
        let (sort, limit) = (self.options.sort, self.limit(SIDE_ROWS));
        let mut times = Times::new(view, Rows::Operators, sort, self.page.width());
        for partition in partitions.iter().take(limit) {
            let own = partition.entry.map(|at| &view.entries[at]);
            times.note(Style::Bold, headline(view, partition, own));
            let inner = partition.inner.iter().map(|&at| &view.entries[at]).filter(|op| op.is_kept);
            let inner = query::sort(inner.collect(), sort);
            match own {
                Some(own) if partition.inner.is_empty() => times.entry(own),
                _ => times.entries(&inner, self.limit(MAIN_ROWS)),
            }
            if let Some(own) = own.filter(|_| !partition.inner.is_empty()) {
                times.remainder(own.self_time(), own.own_ns(), "(unattributed)".into());
                if !own.row().failures.is_empty() {
                    times.note(Style::Red, format!("FAILED: {}", units::failures(own.row())));
                }
            }
        }
        if let Some(rest) = partitions.get(limit..).filter(|rest| !rest.is_empty()) {
            let together =
                rest.iter().map(|one| time_of(view, one)).fold(Interval::default(), Interval::plus);
            let own_ns = rest.iter().map(|one| own_ns(view, one)).fold(0, u64::saturating_add);
            let what = format!("({})", units::counted(rest.len() as u64, "more partition"));
            times.remainder(together, own_ns, what);
        }
        self.title(view, "Delegate partitions", "and the operators inside them");
        times.print(self);
    }

    fn replaced(&mut self, view: &View, partitions: &[&Delegated]) {
        let ops: Vec<_> =
            partitions.iter().flat_map(|&one| one.replaced.iter().map(move |op| (one, op))).collect();
        if ops.is_empty() {
            return;
        }
        let labels = [Text("op"), Text("by"), Text("type"), Text("name"), Ends("shapes")];
        let mut table = Table::new(&[&[Number("FLOPs"), Number("bytes")], &labels[..]].concat());
        let (limit, names) = (self.limit(MAIN_ROWS), RowNames::new(view, self.page.width()));
        // An unknown cost comes after one of 0.
        let flops = |info: Option<&OpInfo>| info?.cost.flops;
        let ops = query::largest_first(ops, |(_, (_, info))| {
            flops(*info).map_or(0, |flops| flops.saturating_add(1))
        });
        for (partition, &(index, info)) in ops.iter().take(limit).copied() {
            let text = |text: Option<&Name>| text.map(Name::to_string).unwrap_or_default();
            let cells = vec![
                or_absent(info.and_then(|info| info.cost.flops).map(|flops| flops as f64), cells::plain),
                or_absent(info.and_then(|info| info.cost.bytes).map(|bytes| bytes as f64), units::bytes),
                cells::place(partition.graph, None, Some(index)),
                if partitions.len() > 1 { label(partition) } else { String::new() },
                text(info.and_then(|info| info.op_type.as_ref())),
                info.and_then(|info| info.name.as_ref()).map(|name| names.of(name, info)).unwrap_or_default(),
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
fn time_of(view: &View, partition: &Delegated) -> Interval {
    Interval::of_self_times(partition.entries(&view.entries))
}

fn own_ns(view: &View, partition: &Delegated) -> u64 {
    partition.entries(&view.entries).map(Entry::own_ns).fold(0, u64::saturating_add)
}

fn label(partition: &Delegated) -> String {
    match (&partition.id, partition.graph) {
        (Partition::Index(index), graph) => cells::place(graph, None, Some(*index)),
        (Partition::Named(name), None) => name.to_string(),
        (Partition::Named(name), Some(graph)) => format!("{name} in graph {graph}"),
    }
}

fn headline(view: &View, partition: &Delegated, own: Option<&Entry>) -> String {
    let together = time_of(view, partition);
    let own_time = Interval { ns: own_ns(view, partition) as f64, ..together };
    // Its wall time is exact, even if its operators' bounds add up to more.
    let own_time = if own.is_some_and(|own| own.row().uncertain_ns == 0) {
        Interval::at_least(own_time.ns, 0.0)
    } else {
        own_time
    };
    let share = bounds::share(own_time, view.whole_ns(Section::Ops));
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
            let inner = bounds::time(together);
            format!(
                "{kind}{}: no wall time, as it had no span; its operators took {inner} ({share})",
                label(partition)
            )
        }
    };
    if partition.is_opaque {
        text += "; opaque, as its delegate reports nothing from inside it";
    }
    if !partition.replaced.is_empty() {
        text += &format!("; replaces {}", units::counted(partition.replaced.len() as u64, "op"));
    }
    if let Some((load, flops)) = own.and_then(|own| Some((&own.load, own.load.flops?))) {
        let at_least = if load.lower_bound.is_some() { "at least " } else { "" };
        text += &format!(", {at_least}{} a call", units::quantity(flops.per_call() as f64, "FLOP"));
    }
    text
}
