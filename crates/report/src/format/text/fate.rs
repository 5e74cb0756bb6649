//! What opens the report of a host that died, or of a live file that is not whole.

use super::cells::time;
use super::open::owner;
use super::{Report, SIDE_ROWS};
use crate::layout::table::Column::{Number, Text};
use crate::layout::table::{Style, Table};
use crate::query::{self, LastEvent};

impl Report<'_, '_> {
    pub(super) fn alarms(&mut self, is_short: bool) {
        for alarm in query::alarms(self.profile) {
            self.page.wrapped(Style::Red, &format!("{:<12}", alarm.label), &alarm.message);
        }
        if !query::has_died(self.profile) {
            return;
        }
        self.open_summary();
        let events = query::last_events(self.profile, self.options);
        let Some(last) = events.first() else {
            return self.fact(Style::Plain, "last", "the timeline has no events");
        };
        if is_short {
            let text = format!("{}, on {}", self.last_event(last), self.thread(last.event.thread));
            return self.fact(Style::Plain, "last", &text);
        }
        self.open_table();
        let mut table = Table::new(&[Number("before"), Number("took"), Text("what"), Text("on"), Text("of")]);
        let limit = self.limit(SIDE_ROWS);
        for last in events.iter().take(limit) {
            let cells = vec![
                time(last.before_end_ns),
                last.duration_ns().map(time).unwrap_or_default(),
                self.last_event(last),
                self.thread(last.event.thread),
                owner(&last.event.key),
            ];
            table.row(if last.code().is_some() { Style::Red } else { Style::Plain }, cells);
        }
        super::cells::note_rest(&mut table, events.len(), limit);
        self.page.heading("Last events, by how long before the last sign of life they ended");
        table.print(&mut self.page);
    }

    fn last_event(&self, last: &LastEvent) -> String {
        let what = self.what(&last.event.key);
        last.code().map_or(what.clone(), |code| format!("FAILED: {what}, code {code}"))
    }
}
