//! The report of XLA's `CompilationStats`.
//!
//! Upstream cannot nest passes, so its rows add up to its total. To keep that true, a pass's time
//! here leaves out the passes inside it.

use std::io::Write;

use crate::Options;
use crate::format::export::stacks;
use crate::format::tflite::{Subject, microseconds};
use crate::layout::printf;
use opmeter_model::Result;
use opmeter_model::{
    CallPath, Distinct, Extent, Kind, Name, Profile, Row, RowKey, Series, SharedSort, Weights,
};

/// The passes of one name and variant, over every model and phase.
struct Group<'a> {
    name: &'a Name,
    variant: &'a Name,
    calls: Series,
    /// These three are estimates for all runs, since a group can mix runs that were sampled at different rates.
    count: u64,
    own_ns: i128,
    most_ns: i128,
    /// The part of `own_ns` that `milliseconds` still lacks.
    pending_ns: i128,
    milliseconds: f64,
}

/// Upstream's `GetPassesSize`: calls, not distinct names.
pub fn finished_passes(profile: &Profile) -> u64 {
    let passes = profile.rows.iter().filter(|(key, _)| key.kind == Kind::Pass);
    passes.fold(0, |count, (_, row)| count.saturating_add(row.count()))
}

pub fn write(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    let is_kept = |key: &RowKey| key.kind == Kind::Pass && options.view.keeps_model(&key.model);
    report(profile, &|key| is_kept(key) && key.device.is_empty(), out)?;
    let on_devices = profile.rows.keys().filter(|key| is_kept(key) && !key.device.is_empty());
    for device in on_devices.map(|key| &key.device).collect::<Distinct<_>>() {
        out.write_all(&[b"Device (name: ", device.as_bytes(), b"):\n"].concat())?;
        report(profile, &|key| is_kept(key) && key.device == *device, out)?;
    }
    let weights = Weights::of(profile);
    if profile.rows.keys().any(|key| is_kept(key) && weights.of_row(key) > 1.0) {
        writeln!(out, "Sampled: passes were measured in only some runs and are scaled to all")?;
    }
    Ok(())
}

/// Whether a report lists the passes with a key.
type IsListed<'a> = &'a dyn Fn(&RowKey) -> bool;

fn report(profile: &Profile, is_listed: IsListed, out: &mut dyn Write) -> Result<()> {
    let mut groups = groups(profile, is_listed);
    // Upstream adds floats call by call, and the rounding of that can reach the sixth digit.
    let mut total = 0.0;
    let mut add = |group: &mut Group, nanoseconds: i128| {
        let milliseconds = microseconds(nanoseconds) / 1000.0;
        group.pending_ns -= nanoseconds;
        group.milliseconds += milliseconds;
        total += milliseconds;
    };
    for (position, nanoseconds) in single_calls(profile, is_listed, &groups).unwrap_or_default() {
        add(&mut groups[position], nanoseconds.into());
    }
    // Without a timeline, the first and last samples still give every call of a pass that had three.
    for group in &mut groups {
        if group.pending_ns == group.calls.sum && group.calls.count > 1 {
            let [first, last] = [group.calls.first, group.calls.last].map(|sample| i128::from(sample.value));
            add(group, first);
            add(group, group.pending_ns - last);
        }
        add(group, group.pending_ns);
    }

    groups.shared_sort_by(|a, b| b.milliseconds.total_cmp(&a.milliseconds).then(a.name.cmp(b.name)));
    writeln!(out, "Total runtime (ms) of HLO passes: {}", printf::g(total))?;
    writeln!(out, "Pass name, num runs, time (ms)")?;
    for group in groups {
        let subject = Subject { variant: group.variant.clone(), ..Subject::default() };
        out.write_all(subject.qualify(group.name.as_bytes()).as_bytes())?;
        writeln!(out, ", {}, {}", group.count, printf::g(group.milliseconds))?;
    }
    Ok(())
}

/// Ascending by name, then by variant.
fn groups<'a>(profile: &'a Profile, is_listed: IsListed) -> Vec<Group<'a>> {
    let (mut groups, weights) = (Vec::new(), Weights::of(profile));
    for (key, row) in profile.rows.iter().filter(|(key, _)| is_listed(key)) {
        let position = find(&groups, key).unwrap_or_else(|position| {
            let (name, variant, calls) = (&key.op_type, &key.variant, Series::default());
            groups.insert(
                position,
                Group {
                    name,
                    variant,
                    calls,
                    count: 0,
                    own_ns: 0,
                    most_ns: 0,
                    pending_ns: 0,
                    milliseconds: 0.0,
                },
            );
            position
        });
        groups[position].calls.merge(&row.time.series);
        let [count, self_ns] = [row.count(), row.self_ns].map(|sum| Weights::scale(sum, weights.of_row(key)));
        groups[position].count = groups[position].count.saturating_add(count);
        groups[position].own_ns += i128::from(self_ns);
        groups[position].most_ns += i128::from(Weights::scale(row.time.sum_ns(), weights.of_row(key)));
    }
    // A span of another kind belongs to the innermost pass around it, unless it ran beside that pass: on
    // a device, or as a worker.
    let mut owners: Vec<Option<usize>> = Vec::with_capacity(profile.paths.len());
    for (position, path) in profile.paths.iter().enumerate() {
        if path.key.kind == Kind::Pass {
            owners.push(find(&groups, &path.key).ok().filter(|_| is_listed(&path.key)));
            continue;
        }
        let owner = stacks::caller(profile, path).and_then(|parent| *owners.get(parent)?);
        if let Some(owner) = owner {
            let own_ns = path.self_ns - helping_ns(profile, path);
            groups[owner].own_ns += i128::from(Weights::scale(own_ns, weights.of_path(position)));
        }
        owners.push(owner);
    }
    for group in &mut groups {
        group.own_ns = group.own_ns.min(group.most_ns);
        group.pending_ns = group.own_ns;
    }
    groups
}

/// The part of a path's self time that was a worker's. Only rows know that, so their paths share it.
fn helping_ns(profile: &Profile, path: &CallPath) -> u64 {
    let row = profile.rows.get(&path.key).filter(|row| row.self_ns > 0);
    let share = |row: &Row| {
        u128::from(path.self_ns) * u128::from(row.helping_ns.min(row.self_ns)) / u128::from(row.self_ns)
    };
    row.map_or(0, |row| share(row) as u64)
}

fn find(groups: &[Group], key: &RowKey) -> Result<usize, usize> {
    groups.binary_search_by(|group| (group.name, group.variant).cmp(&(&key.op_type, &key.variant)))
}

/// Each call's group and duration in order, if the timeline has them all and none are nested.
fn single_calls(profile: &Profile, is_listed: IsListed, groups: &[Group]) -> Option<Vec<(usize, u64)>> {
    let mut calls = Vec::new();
    let mut sums = vec![0; groups.len()];
    for event in profile.timeline.iter().filter(|event| is_listed(&event.key)) {
        if let Extent::Span { duration_ns } | Extent::Added { duration_ns } = event.extent {
            let position = find(groups, &event.key).ok()?;
            sums[position] += i128::from(duration_ns);
            calls.push((position, duration_ns));
        }
    }
    let is_whole = |(group, sum): (&Group, i128)| sum == group.own_ns && sum == group.calls.sum;
    groups.iter().zip(sums).all(is_whole).then_some(calls)
}
