//! Tables of what ops had to do, and how near the machine's peaks they came.

use super::cells::{self, or_absent, plain};
use super::row_names::RowNames;
use super::{MAIN_ROWS, Report, SIDE_ROWS, bounds};
use crate::layout::table::Column::{Ends, Number, Spare, Text};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query::SortKey;
use crate::query::{self, Amount, Bound, Entry, Interval, View};

impl Report<'_, '_> {
    pub(super) fn costs(&mut self, view: &View, ops: &[&Entry]) {
        let is_described = |op: &Entry| {
            op.info
                .is_some_and(|info| info.operands.len() + info.results.len() > 0 || info.category.is_some())
        };
        let mut ops: Vec<&Entry> =
            ops.iter().copied().filter(|op| op.load.is_known() || is_described(op)).collect();
        let Some(are_groups) = ops.first().map(|op| op.members().is_some()) else { return };
        // A group's work is a sum and a row's is of one call, so they share no table.
        ops.retain(|op| op.members().is_some() == are_groups);
        let figures =
            [Number("FLOPs"), Number("bytes"), Number("FLOP/s"), Number("bytes/s"), Spare("FLOP/B")];
        let mut table = Table::new(
            &[&figures[..], &[Text("op"), Text("name"), Text("category"), Ends("shapes")]].concat(),
        );
        let (limit, names) = (self.limit(MAIN_ROWS), RowNames::new(view, self.page.width()));
        let has_costs = ops.iter().any(|op| op.load.is_known());
        let (mut reasons, mut has_bounded_rows) = (Vec::new(), false);
        for op in ops.iter().take(limit) {
            let (load, is_bounded) = (&op.load, op.row().uncertain_ns > 0 || op.load.has_uncertain_time());
            let at_least = if load.lower_bound.is_some() { ">=" } else { "" };
            let rate = |amount: Option<Amount>, spell| {
                amount.and_then(|amount| bounds::rate(amount, spell)).unwrap_or(units::ABSENT.to_owned())
            };
            let marked = |mark: &str, figure: Option<f64>, spell: fn(f64) -> String| match figure {
                Some(figure) => format!("{mark}{}", spell(figure)),
                None => units::ABSENT.to_owned(),
            };
            let each = |amount: Amount| match op.members() {
                Some(_) => amount.total as f64 / view.sampled_count().max(1) as f64,
                None => amount.per_call() as f64,
            };
            // Beside costs there is only room for the shapes.
            let category = op.info.and_then(|info| info.category.as_ref()).filter(|_| !has_costs);
            let cells = vec![
                marked(at_least, load.flops.map(each), plain),
                marked(at_least, load.bytes.map(each), units::bytes),
                rate(load.flops, plain),
                rate(load.bytes, units::bytes),
                or_absent(load.intensity(), units::number),
                cells::place_of(op.key()),
                names.with_type(op),
                category.map(ToString::to_string).unwrap_or_default(),
                cells::shapes(op.info),
            ];
            table.row(Style::Plain, cells);
            has_bounded_rows |= is_bounded && load.is_known();
            let reason = load.lower_bound.as_ref().map(ToString::to_string);
            reasons.extend(reason.filter(|reason| reasons.len() < SIDE_ROWS && !reasons.contains(reason)));
        }
        cells::note_rest(&mut table, ops.len(), limit);
        if !reasons.is_empty() {
            table.note(Style::Dim, 0, format!(">= A lower bound: {}.", reasons.join("; ")));
        }
        if has_bounded_rows {
            table.note(
                Style::Dim,
                0,
                "<= and > A bound: the clock or the trace only bounds the op's time.".into(),
            );
        }
        let title = match (has_costs, are_groups, view.sampled_count()) {
            (false, ..) => "Op descriptions",
            (true, false, _) => "Work of one call",
            (true, true, 0) => "Work of all calls",
            (true, true, _) => "Work of one run",
        };
        self.title(view, title, &format!("by {}", cells::sort_name(self.options.sort)));
        table.print(&mut self.page);
    }

    pub(super) fn roofline(&mut self, view: &View, ops: &[&Entry]) {
        // A loop's distance from its optimum is that of the ops in its body, which have rows.
        let is_ranked = |op: &&Entry| op.load.optimum.is_some() && (op.is_counted || op.partition.is_some());
        let ops = query::sort(ops.iter().copied().filter(is_ranked).collect(), SortKey::Excess);
        if ops.is_empty() {
            return;
        }
        let figures = ["above", "mean", "optimum", "roofline"].map(Number);
        let mut table = Table::new(&[&figures[..], &["bound", "op", "type", "name"].map(Text)].concat());
        let (limit, names) = (self.limit(MAIN_ROWS), RowNames::new(view, self.page.width()));
        let mut has_bounded_rows = false;
        for op in ops.iter().take(limit) {
            let Some(optimum) = op.load.optimum else { continue };
            let is_bounded = op.row().uncertain_ns > 0 || optimum.uncertain_ns > 0.0;
            let is_partly_costed = op.load.lower_bound.is_some();
            let (excess_mark, share_mark) = match (is_bounded, is_partly_costed) {
                (false, false) => ("", ""),
                (true, false) => (">=", "<="),
                (false, true) => ("<=", ">="),
                (true, true) => ("~", "~"),
            };
            let mark = if optimum.beats_roofline() { "*" } else { "" };
            let cells = vec![
                format!("{excess_mark}{}", units::duration(optimum.excess_ns())),
                bounds::mean(
                    Interval::at_least(optimum.actual_ns, optimum.uncertain_ns)
                        .divided_by(optimum.calls as f64),
                ),
                units::duration(optimum.per_call_ns()),
                match (optimum.roofline_share(), optimum.least_roofline_share()) {
                    (Some(share), _) => format!("{mark}{share_mark}{}", units::percent(share)),
                    (None, Some(least)) => format!("{mark}>{:.1}%", (least * 1e3).floor() / 10.0),
                    (None, None) => format!("{mark}{}", units::ABSENT),
                },
                optimum.bound.map_or("", Bound::label).to_owned(),
                cells::place_of(op.key()),
                op.key().op_type.to_string(),
                names.beside_type(op),
            ];
            table.row(Style::Plain, cells);
            has_bounded_rows |= is_bounded || is_partly_costed;
        }
        cells::note_rest(&mut table, ops.len(), limit);
        let beating = ops.iter().filter(|op| op.load.optimum.is_some_and(|one| one.beats_roofline())).count();
        if beating > 0 {
            let why = "its data may have been in cache, or the peaks may be too low";
            let rows = units::counted(beating as u64, "row");
            table.note(Style::Dim, 0, format!("* Beats the roofline ({rows}, ranked last): {why}."));
        }
        if has_bounded_rows {
            table.note(Style::Dim, 0, ">=, <= and ~ The op's time or its cost is only a lower bound.".into());
        }
        self.title(view, "Roofline", "by time above the optimum over all calls");
        table.print(&mut self.page);
    }
}
