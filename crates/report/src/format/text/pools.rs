//! How well the rows that hand work to other threads use them.

use super::cells::{self, or_absent, time};
use super::{Report, SIDE_ROWS};
use crate::layout::table::Column::{Number, Text};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query::{self, View};

impl Report<'_, '_> {
    pub(super) fn pools(&mut self, view: &View) {
        let kept = view.entries.iter().filter(|entry| entry.is_kept);
        let pools: Vec<_> = kept.filter_map(|entry| Some((entry, entry.pool()?))).collect();
        if pools.is_empty() {
            return;
        }
        let pools = query::largest_first(pools, |(_, pool)| pool.worker_ns);
        let figures = ["workers", "wall", "busy", "threads", "use"].map(Number);
        let mut table = Table::new(&[&figures[..], &[Text("what")]].concat());
        let limit = self.limit(SIDE_ROWS);
        for (entry, pool) in pools.iter().take(limit) {
            let cells = vec![
                time(pool.worker_ns),
                time(pool.wall_ns),
                or_absent(pool.busy_threads(), units::number),
                units::count(pool.threads),
                or_absent(pool.usage(), units::percent),
                cells::mention(entry),
            ];
            table.row(Style::Plain, cells);
        }
        cells::note_rest(&mut table, pools.len(), limit);
        let note =
            "Busy is worker time over wall time. Use is that over all the other threads that ever helped.";
        table.note(Style::Dim, 0, note.into());
        self.title(view, "Thread pools", "by worker time");
        table.print(&mut self.page);
    }
}
