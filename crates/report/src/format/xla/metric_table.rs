//! XLA's MetricTableReport: one quantity, broken down by category and by entry.

use std::io::{Result, Write};

use super::numbers;
use opmeter_model::Lookup;
use opmeter_model::SharedSort;

const MOST_ROWS: usize = 100;
const MOST_ENTRIES_UNDER_A_CATEGORY: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub text: &'a str,
    pub short_text: &'a str,
    pub category: &'a str,
    pub metric: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct MetricTable<'a> {
    pub metric_name: &'a str,
    pub entry_name: &'a str,
    pub show_categories: bool,
    pub show_entries: bool,
    pub show_all: bool,
    pub expected_sum: f64,
}

/// A row of either table. The entry table's rows have no members.
struct Line<'a> {
    label: String,
    metric: f64,
    members: &'a [Entry<'a>],
}

/// Largest first. Ties, which XLA leaves to chance, keep the order given.
pub fn descending<T>(items: &[T], key: impl Fn(&T) -> f64) -> impl Iterator<Item = &T> {
    let mut sorted: Vec<&T> = items.iter().collect();
    sorted.shared_sort_by(|a, b| key(b).total_cmp(&key(a)));
    sorted.into_iter()
}

fn sum(entries: &[Entry]) -> f64 {
    entries.iter().fold(0.0, |sum, entry| sum + entry.metric)
}

impl MetricTable<'_> {
    pub fn write(&self, entries: &[Entry], out: &mut dyn Write) -> Result<()> {
        let Self { metric_name, entry_name, .. } = self;
        let entries: Vec<Entry> = descending(entries, |entry| entry.metric).copied().collect();
        let unaccounted = self.expected_sum - sum(&entries);
        writeln!(out, "\n********** {metric_name} report **********")?;
        writeln!(out, "There are {} {metric_name} in total.", numbers::whole(self.expected_sum))?;
        let (amount, share) = (numbers::whole(unaccounted), self.share(unaccounted));
        writeln!(out, "There are {amount} {metric_name} ({share}) not accounted for by the data.")?;
        writeln!(out, "There are {} {entry_name}.", entries.len())?;
        if self.show_categories {
            // Categories that tie stay in the order of their largest entries.
            let mut categories = Lookup::<&str, Vec<Entry>>::default();
            entries.iter().for_each(|&entry| categories.entry(entry.category).or_default().push(entry));
            let lines = categories.iter().map(|(category, members)| {
                let name = or_placeholder(category, "[no category]");
                Line {
                    label: format!("{name} ({} {entry_name})", members.len()),
                    metric: sum(members),
                    members,
                }
            });
            self.write_table("categories", &lines.collect::<Vec<_>>(), unaccounted, out)?;
        }
        if self.show_entries {
            let lines = entries.iter().map(|entry| Line {
                label: or_placeholder(entry.text, "[no entry text]").to_owned(),
                metric: entry.metric,
                members: &[],
            });
            self.write_table(entry_name, &lines.collect::<Vec<_>>(), unaccounted, out)?;
        }
        writeln!(out)
    }

    fn write_table(&self, what: &str, lines: &[Line], unaccounted: f64, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "\n********** {what} table for {} **********\n", self.metric_name)?;
        let (most_rows, enough) = if self.show_all { (usize::MAX, 1.1) } else { (MOST_ROWS, 0.99) };
        let mut running = unaccounted;
        for (shown, line) in descending(lines, |line| line.metric).enumerate() {
            if shown >= most_rows || running / self.expected_sum > enough {
                let label = format!("... ({} more {what})", lines.len() - shown);
                return self.write_row(&label, self.expected_sum - running, self.expected_sum, out);
            }
            running += line.metric;
            self.write_row(&line.label, line.metric, running, out)?;
            self.write_members(line.members, out)?;
        }
        Ok(())
    }

    fn write_row(&self, label: &str, metric: f64, running: f64, out: &mut dyn Write) -> Result<()> {
        let width = numbers::whole(self.expected_sum).len();
        let (amount, share, running) = (numbers::whole(metric), self.share(metric), self.share(running));
        writeln!(out, " {amount:>width$} ({share} Σ{running})   {label}")
    }

    fn write_members(&self, members: &[Entry], out: &mut dyn Write) -> Result<()> {
        // One entry takes no more room than the line that would stand for it.
        let is_whole = self.show_all || members.len() <= MOST_ENTRIES_UNDER_A_CATEGORY + 1;
        let (listed, rest) =
            members.split_at(if is_whole { members.len() } else { MOST_ENTRIES_UNDER_A_CATEGORY });
        for entry in listed {
            writeln!(out, "{:30}* {} {}", "", self.share(entry.metric), entry.short_text)?;
        }
        if !rest.is_empty() {
            writeln!(out, "{:30}* ... ({} more {})", "", rest.len(), self.entry_name)?;
        }
        Ok(())
    }

    fn share(&self, metric: f64) -> String {
        numbers::percent(metric, self.expected_sum)
    }
}

fn or_placeholder<'a>(text: &'a str, placeholder: &'a str) -> &'a str {
    if text.is_empty() { placeholder } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(entries: usize, show_all: bool, expected_sum: f64) -> String {
        let table = MetricTable {
            metric_name: "units",
            entry_name: "ops",
            show_categories: true,
            show_entries: true,
            show_all,
            expected_sum,
        };
        let mut text = Vec::new();
        let entry = Entry { text: "", short_text: "short", category: "", metric: 1.0 };
        table.write(&vec![entry; entries], &mut text).unwrap();
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn a_category_lists_six_entries_or_else_five() {
        assert_eq!(report(6, false, 6.0).matches("short").count(), 6);
        let cut = report(7, false, 7.0);
        assert_eq!(cut.matches("short").count(), 5);
        assert!(cut.contains("[no category] (7 ops)") && cut.contains("* ... (2 more ops)\n"), "{cut}");
    }

    #[test]
    fn a_table_stops_at_100_rows_unless_all_are_shown() {
        let cut = report(1000, false, 1000.0);
        assert_eq!(cut.matches("[no entry text]").count(), 100);
        assert!(cut.ends_with("\n   900 (90.00% Σ100.00%)   ... (900 more ops)\n\n"), "{cut}");
        assert_eq!(report(1000, true, 1000.0).matches("[no entry text]").count(), 1000);
    }

    #[test]
    fn the_running_sum_starts_at_what_is_unaccounted_for() {
        assert!(report(1, false, 4.0).contains("\n 1 (25.00% Σ100.00%)   [no entry text]\n"));
    }
}
