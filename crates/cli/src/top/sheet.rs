//! The words and the tables of one frame, for a screen or a plain page.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::window::{Reading, Window};
use opmeter_model::{Fate, Kind, Loss, Name, OpenSpan, Phase, Profile, RowKey, RunKey, Runs};
use opmeter_report::format::text::{bounds, cells};
use opmeter_report::layout::table::Column::{self, Number, Text};
use opmeter_report::layout::table::{Page, Style, Table};
use opmeter_report::layout::units;
use opmeter_report::query::{self, Entry, SortKey, View, ViewOptions};

pub const SORT_KEYS: [SortKey; 5] =
    [SortKey::SelfTime, SortKey::Mean, SortKey::P99, SortKey::Count, SortKey::Name];
/// How many of the spans around a thread's innermost one are named.
const MOST_CALLERS: usize = 3;

/// What the user has asked for.
pub struct Choices {
    pub sort: SortKey,
    pub filter: String,
    /// The whole recording, in place of the last few seconds.
    pub is_whole: bool,
}

pub struct Section {
    pub title: String,
    pub table: Table,
    /// How many rows there are, in the table or not.
    pub count: usize,
}

pub struct Sheet {
    pub notes: Vec<(Style, String)>,
    pub runs: Section,
    pub ops: Section,
    pub failures: Section,
    pub threads: Section,
    /// The most rows in a table.
    limit: usize,
}

type Cells = (Style, Vec<String>);

impl Section {
    fn new(title: &str, columns: &[Column], count: usize, rows: impl Iterator<Item = Cells>) -> Self {
        let mut table = Table::new(columns);
        rows.for_each(|(style, cells)| table.row(style, cells));
        Self { title: title.to_owned(), table, count }
    }
}

impl Sheet {
    /// `places` says which of the ops to list. The other tables get as many of their first rows.
    pub fn new(window: &Window, choices: &Choices, places: Range<usize>) -> Self {
        let (latest, limit) = (window.latest(), places.len());
        let recent = if choices.is_whole { None } else { window.recent() };
        let (profile, length) = recent.as_ref().map_or((&latest.profile, None), |it| (&it.0, Some(it.1)));
        Self {
            notes: notes(window, profile, length),
            runs: runs(&latest.profile, profile, length, limit),
            ops: ops(profile, choices, places),
            failures: failures(&latest.profile, length.map(|_| profile), limit),
            threads: threads(latest, limit),
            limit,
        }
    }

    pub fn print(&self, page: &mut Page) {
        self.notes.iter().for_each(|(style, note)| page.wrapped(*style, "", note));
        for section in [&self.runs, &self.ops, &self.failures, &self.threads] {
            if section.count > 0 {
                page.heading(&section.title);
                section.table.print(page);
            }
            if section.count > self.limit {
                page.wrapped(Style::Dim, "  ", &format!("and {} more", section.count - self.limit));
            }
        }
    }
}

fn notes(window: &Window, shown: &Profile, length: Option<Duration>) -> Vec<(Style, String)> {
    let (latest, process) = (window.latest(), window.latest().process());
    let (style, state) = match latest.fate() {
        Some(Fate::Running) => (Style::Bold, "is running"),
        Some(Fate::Died) => (Style::Red, "DIED: it crashed, was killed, or left through _exit or exec"),
        _ => (Style::Bold, "has finished recording"),
    };
    let contexts = match latest.profile.processes.len() {
        1 => String::new(),
        count => format!(", with {count} contexts"),
    };
    let extent = match length {
        Some(length) => format!("The last {}", units::duration(length.as_nanos() as f64)),
        None => "All since its start or its last reset".to_owned(),
    };
    let host = format!("{} (pid {})", cells::in_prose(&process.name), process.id);
    let mut notes = vec![(style, format!("{host} {state}{contexts}. {extent}:"))];
    notes.extend(
        window.replaced.map(|id| (Style::Red, format!("It took the place of pid {id}, which died."))),
    );
    if latest.is_full() {
        notes
            .push((Style::Red, "Its live file ran out of space, and has nothing of what came later.".into()));
    }
    let sum = |figure: fn(&Runs) -> u64| shown.runs.values().map(figure).fold(0, u64::saturating_add);
    let (sampled, all) = (sum(Runs::sampled_count), sum(|runs| runs.time.series.count));
    if sampled < all {
        let part = format!("{} of {}", units::count(sampled), units::counted(all, "run"));
        notes.push((Style::Plain, format!("Under its overhead budget, ops were measured in {part}.")));
    }
    let is_harmless = |key: &str| {
        [Loss::OpenSpan, Loss::TimelineDropped, Loss::LiveFileFull].iter().any(|it| it.key() == key)
    };
    let losses = latest.profile.losses.iter().filter(|(key, _)| !is_harmless(key));
    let losses = Vec::from_iter(
        losses.map(|(key, &count)| format!("{} {}", Name::from(key.as_str()), units::count(count))),
    );
    if !losses.is_empty() {
        notes.push((Style::Red, format!("Misuse and loss so far: {}.", losses.join(", "))));
    }
    if shown.rows.is_empty() && shown.runs.is_empty() {
        notes.push((Style::Plain, "No run or span has ended.".into()));
    }
    notes
}

/// Like `lm [decode] warm-up`.
fn subject(model: &Name, variant: &Name, phase: Phase) -> String {
    let variant = if variant.is_empty() { String::new() } else { format!(" [{variant}]") };
    let phase = if phase == Phase::Steady { String::new() } else { format!(" {}", cells::phase_name(phase)) };
    cells::model(model) + &variant + &phase
}

/// A model that has gone quiet keeps its line, since a rate of 0 is news.
fn runs(whole: &Profile, shown: &Profile, length: Option<Duration>, limit: usize) -> Section {
    let none = Runs::default();
    let of_key = |key: &RunKey| shown.runs.get(key).or((key.phase == Phase::Steady).then_some(&none));
    let mut all = Vec::from_iter(whole.runs.keys().filter_map(|key| Some((key, of_key(key)?))));
    all.sort_by_key(|(_, runs)| Reverse(runs.time.sum_ns()));
    let cells = |(key, runs): &(&RunKey, &Runs)| {
        let count = runs.time.series.count;
        let rank =
            |percent| cells::or_absent(runs.time.percentile_ns(percent).map(|ns| ns as f64), units::duration);
        let cells = vec![
            length.map(|length| units::number(count as f64 / length.as_secs_f64())).unwrap_or_default(),
            units::count(count),
            if runs.unsampled.count > 0 { units::count(runs.sampled_count()) } else { String::new() },
            cells::or_absent(runs.time.series.mean(), units::duration),
            rank(50),
            rank(99),
            cells::or_absent((count > 0).then_some(runs.time.series.max as f64), units::duration),
            subject(&key.model, &key.variant, key.phase),
        ];
        (Style::Plain, cells)
    };
    let mut columns = ["runs/s", "runs", "sampled", "mean", "p50", "p99", "max"].map(Number).to_vec();
    columns.push(Text("model"));
    Section::new("Runs", &columns, all.len(), all.iter().take(limit).map(cells))
}

fn ops(profile: &Profile, choices: &Choices, places: Range<usize>) -> Section {
    let text = Some(choices.filter.clone()).filter(|text| !text.is_empty());
    let views = View::all(profile, &ViewOptions { text, ..ViewOptions::default() });
    let view_of = |entry: &Entry| {
        let key = entry.key();
        let wanted = (key.phase, &key.model, &key.variant, &key.device);
        &views[views.partition_point(|it| (it.phase, it.model, it.variant, &it.device) < wanted)]
    };
    let mut entries =
        Vec::from_iter(views.iter().flat_map(|view| &view.entries).filter(|entry| entry.is_kept));
    entries = match choices.sort {
        // Models are sampled at different rates, so each op is weighed by the runs that it stands for.
        SortKey::SelfTime => query::largest_first(entries, |entry| {
            let runs = profile.runs.get(&entry.key().run_key());
            let weight =
                runs.and_then(|runs| query::ratio(runs.time.sum_ns() as f64, runs.sampled_ns() as f64));
            (entry.self_ns() as f64 * weight.unwrap_or(1.0)) as u64
        }),
        key => query::sort(entries, key),
    };
    let has_several = views.iter().filter(|view| !view.entries.is_empty()).count() > 1;
    // A narrow screen drops the last figures, so the one that gives the order moves forward.
    let moved = 2..=match choices.sort {
        SortKey::Mean => 3,
        SortKey::P99 => 4,
        _ => 2,
    };
    let cells = |entry: &&Entry| {
        let (key, row, view) = (entry.key(), entry.row(), view_of(entry));
        let own = query::Interval { ns: entry.own_ns() as f64, ..entry.self_time() };
        let of_call = |ns: Option<f64>, spell: fn(query::Interval) -> String| {
            ns.map_or(units::ABSENT.to_owned(), |ns| spell(entry.call_time(ns)))
        };
        // Ops, spans and passes share one table here, so with no runs they share one whole too.
        let whole_ns =
            view.whole_ns(entry.section()).max(if view.runs.is_none() { view.busy_ns() } else { 0 });
        let device = if view.is_host() { String::new() } else { format!("{}: ", key.device) };
        let mut cells = vec![
            bounds::share(own, whole_ns),
            bounds::time(entry.self_time()),
            units::count(row.count()),
            of_call(row.time.series.mean(), bounds::mean),
            of_call(row.time.percentile_ns(99).map(|ns| ns as f64), bounds::time),
            cells::place_of(key),
            key.op_type.to_string(),
            cells::own_name(entry),
            if has_several {
                device + &subject(&key.model, &key.variant, key.phase)
            } else {
                device.replace(": ", "")
            },
        ];
        cells[moved.clone()].rotate_right(1);
        (if row.failures.is_empty() { Style::Plain } else { Style::Red }, cells)
    };
    let mut columns = ["self%", "self", "calls", "mean", "p99"].map(Number).to_vec();
    columns[moved.clone()].rotate_right(1);
    columns.extend(["op", "type", "name", "of"].map(Text));
    let mut title = format!("Ops, by {}", cells::sort_name(choices.sort));
    if !choices.filter.is_empty() {
        title += &format!(", matching \"{}\"", Name::from(choices.filter.as_str()));
    }
    Section::new(
        &title,
        &columns,
        entries.len(),
        entries.iter().skip(places.start).take(places.len()).map(cells),
    )
}

/// By what failed, how, where and in which model.
fn failure_counts(profile: &Profile) -> BTreeMap<[String; 4], u64> {
    let mut counts = BTreeMap::<_, u64>::new();
    let mut add = |key, count| {
        let sum = counts.entry(key).or_default();
        *sum = sum.saturating_add(count);
    };
    for (key, &count) in profile.telemetry.iter().filter(|(key, _)| key.code != 0) {
        let place = cells::place(key.graph, None, key.op);
        add([key.name.to_string(), format!("code {}", key.code), place, key.model.to_string()], count);
    }
    for (key, row) in profile.rows.iter().filter(|(key, _)| key.kind == Kind::Pass) {
        for (error, &count) in &row.failures {
            add([key.op_type.to_string(), error.to_string(), String::new(), key.model.to_string()], count);
        }
    }
    counts
}

fn failures(whole: &Profile, recent: Option<&Profile>, limit: usize) -> Section {
    let recent = recent.map(failure_counts);
    let lately = |key: &_| recent.as_ref().map(|counts| counts.get(key).copied().unwrap_or(0));
    let mut all =
        Vec::from_iter(failure_counts(whole).into_iter().map(|(key, count)| (lately(&key), count, key)));
    all.sort_by_key(|&(lately, count, _)| Reverse((lately, count)));
    let columns =
        [Number("recent"), Number("in all"), Text("what"), Text("error"), Text("op"), Text("model")];
    let cells = |(lately, count, key): (Option<u64>, u64, [String; 4])| {
        let counts = [lately.map(units::count).unwrap_or_default(), units::count(count)];
        (if lately == Some(0) { Style::Plain } else { Style::Red }, counts.into_iter().chain(key).collect())
    };
    Section::new("Failures", &columns, all.len(), all.into_iter().take(limit).map(cells))
}

fn mention(profile: &Profile, key: &RowKey) -> String {
    if key.kind == Kind::Run {
        return format!("a run of {}", subject(&key.model, &key.variant, key.phase));
    }
    // The table shortens what does not fit, so the name stays whole here.
    let (op, name) = (cells::mention_key(key, &key.op_type), profile.display_name(key));
    if name.is_empty() || *name == key.op_type { op } else { format!("{op} ({name})") }
}

/// Those that have been in one span longest come first, and idle ones last.
fn threads(latest: &Reading, limit: usize) -> Section {
    let (profile, is_running) = (&latest.profile, latest.fate() == Some(Fate::Running));
    // A thread has an entry in each context that it records in.
    let mut stacks = BTreeMap::<u64, (&Name, &[OpenSpan])>::new();
    let mut busy = Vec::new();
    for thread in profile.threads.iter().filter(|it| latest.is_moving() && !it.is_track && it.id != 0) {
        stacks.insert(thread.id, (&thread.name, &[]));
    }
    for stack in profile.open_spans.chunk_by(|left, right| left.thread == right.thread) {
        let thread = &profile.threads[stack[0].thread as usize];
        stacks.remove(&thread.id);
        busy.push((Some(thread.id).filter(|&id| !thread.is_track && id != 0), &thread.name, stack));
    }
    let mut all = query::largest_first(busy, |(.., stack)| stack.last().map_or(0, |span| span.elapsed_ns));
    all.extend(stacks.into_iter().map(|(id, (name, stack))| (Some(id), name, stack)));
    let cells = |&(id, name, stack): &(Option<u64>, &Name, &[OpenSpan])| {
        let (id, name) = (id.map(|id| id.to_string()).unwrap_or_default(), name.to_string());
        let Some((innermost, callers)) = stack.split_last() else {
            return (Style::Dim, vec![id, name, String::new(), "(no span)".into()]);
        };
        let mut around =
            Vec::from_iter(callers.iter().rev().take(MOST_CALLERS).map(|span| mention(profile, &span.key)));
        if callers.len() > MOST_CALLERS {
            around.push(format!("{} more", callers.len() - MOST_CALLERS));
        }
        let elapsed = format!("{}{}", if is_running { "" } else { ">=" }, cells::time(innermost.elapsed_ns));
        (Style::Plain, vec![id, name, elapsed, mention(profile, &innermost.key), around.join(" < ")])
    };
    let columns = [Number("id"), Text("thread"), Number("for"), Text("in"), Text("within")];
    let title = if is_running { "Threads, now" } else { "Threads, at the end" };
    Section::new(title, &columns, all.len(), all.iter().take(limit).map(cells))
}
