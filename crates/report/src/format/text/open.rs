//! What had not ended: the op that is stuck, or the spans that have leaked.

use super::cells::{self, time};
use super::{Report, SHORT_ROWS, SIDE_ROWS};
use crate::layout::table::Column::{Number, Text};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query;
use opmeter_model::{Kind, Phase, RowKey};

impl Report<'_, '_> {
    /// What each thread is in the middle of.
    pub(super) fn open_summary(&mut self) {
        let innermost = query::innermost_open(self.profile, self.options);
        for span in innermost.iter().take(SHORT_ROWS) {
            let elapsed = match (query::is_elapsed_a_bound(self.profile, span), span.elapsed_ns) {
                (true, 0) => "an unknown time".to_owned(),
                (true, ns) => format!("at least {}", time(ns)),
                (false, ns) => time(ns),
            };
            let mut text = format!("{}, for {elapsed} on {}", self.what(&span.key), self.thread(span.thread));
            let owner = owner(&span.key);
            if !owner.is_empty() {
                text = format!("{text}; {owner}");
            }
            let runs = self.profile.runs.get(&span.key.run_key()).filter(|_| span.key.kind == Kind::Run);
            if runs.is_some_and(|runs| runs.unsampled.count > 0) {
                text += "; the op is unknown in a run that is not sampled";
            }
            self.fact(Style::Bold, "OPEN", &text);
        }
        if innermost.len() > SHORT_ROWS {
            let rest = units::count((innermost.len() - SHORT_ROWS) as u64);
            self.fact(Style::Bold, "OPEN", &format!("spans on {rest} more of the threads and tracks"));
        }
    }

    /// Left out if the summary has named them all.
    pub(super) fn open_table(&mut self) {
        let groups = query::open_groups(self.profile, self.options);
        let has_repeats = groups.iter().any(|group| group.count > 1);
        if !has_repeats
            && groups.len() <= query::innermost_open(self.profile, self.options).len().min(SHORT_ROWS)
        {
            return;
        }
        let mut table =
            Table::new(&[Number("open for"), Number("spans"), Text("what"), Text("on"), Text("of")]);
        let limit = self.limit(SIDE_ROWS);
        for group in groups.iter().take(limit) {
            let span = group.oldest;
            let count = if has_repeats { units::count(group.count) } else { String::new() };
            let mark = if query::is_elapsed_a_bound(self.profile, span) { ">=" } else { "" };
            let elapsed = format!("{mark}{}", time(span.elapsed_ns));
            table.row(
                Style::Plain,
                vec![elapsed, count, self.what(&span.key), self.thread(span.thread), owner(&span.key)],
            );
        }
        cells::note_rest(&mut table, groups.len(), limit);
        if has_repeats {
            table.note(
                Style::Dim,
                0,
                "Where a line has several spans, the time is that of the oldest.".into(),
            );
        }
        self.page.heading("Open spans, longest first");
        table.print(&mut self.page);
    }

    pub(super) fn what(&self, key: &RowKey) -> String {
        match key.kind {
            Kind::Run => "a run".to_owned(),
            _ => cells::mention_key(key, self.profile.display_name(key)),
        }
    }

    pub(super) fn thread(&self, position: u32) -> String {
        let thread = &self.profile.threads[position as usize];
        let mut text = match (thread.is_track, thread.id) {
            (false, 0) => "a thread that has exited".to_owned(),
            (false, id) => format!("thread {id}"),
            (true, id) => format!("track {id}"),
        };
        if !thread.name.is_empty() {
            text += &format!(" ({})", cells::in_prose(&thread.name));
        }
        if !thread.device.is_empty() {
            text += &format!(" of {}", cells::in_prose(&thread.device));
        }
        if self.profile.processes.len() > 1 {
            text += &format!(" in process {}", self.profile.processes[thread.process as usize].id);
        }
        text
    }
}

/// Like `net, variant decode, warm-up`, without the parts that say nothing.
pub(super) fn owner(key: &RowKey) -> String {
    let parts = [
        (!key.model.is_empty()).then(|| cells::in_prose(&key.model)),
        (!key.variant.is_empty()).then(|| format!("variant {}", cells::in_prose(&key.variant))),
        (key.phase != Phase::Steady).then(|| cells::phase_name(key.phase).to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
