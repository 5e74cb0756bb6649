//! Runs the steps of a comparison, and gives the whole its verdict and its notes.

use super::gather::{Comparison, History};
use super::judge::{self, Judgement};
use super::track::{Track, Tracks};
use super::{Change, Diff, DiffOptions, FailureKey, Note, Side, Statistic, Verdict, builds, group, matching};
use crate::{Error, Kind, Name, Result};

const SIDES: [Side; 2] = [Side::Base, Side::New];
/// Below this share of a side's time in matched rows, the sides may be different things.
const ENOUGH_MATCHED: f64 = 0.5;
/// How many models an error names for each side.
const NAMED_MODELS: usize = 3;

pub fn diff(
    mut comparison: Comparison,
    new_failures: Vec<(FailureKey, u64)>,
    more: Vec<Note>,
) -> Result<Diff> {
    let refuse = |why: String| {
        let failure =
            new_failures.first().map(|(key, _)| format!("; the new side has a failure in {}", key.name));
        Error::InvalidArgument(why + &failure.unwrap_or_default())
    };
    let options = comparison.options;
    if let Some(side) = comparison.histories.iter().position(|rows| rows.is_empty()) {
        let phase =
            comparison.has_any_phase[side].then(|| format!(" in the {} phase", options.phase.label()));
        return Err(refuse(format!(
            "the {} side recorded nothing{}",
            ["base", "new"][side],
            phase.unwrap_or_default()
        )));
    }
    let compiles = builds::sum(&mut comparison);
    let Comparison { sides, subjects, histories, .. } = comparison;
    let rows = histories.map(|side| side.into_values().map(|history| *history).collect::<Vec<_>>());
    let has_runs = rows.each_ref().map(|rows| rows.iter().any(|row| row.key.kind == Kind::Run));
    let is_whole =
        compiles.is_some() || (has_runs == [false; 2] && subjects.iter().all(|it| it.source().is_some()));
    let models = rows.each_ref().map(|rows| list_models(rows));
    let matching::Matched { histories, has_paired_variants } = matching::pair(rows, options.group);
    let Some(has_few_matches) = overlap(&histories, &sides, options) else {
        let [base, new] = models;
        let may_be_renamed = has_runs[0] == has_runs[1] && !options.is_one_model;
        let hint = if may_be_renamed {
            "; if that is one model, `opmeter diff --model-name` compares it"
        } else {
            ""
        };
        return Err(refuse(format!(
            "the two sides have nothing in common: the base has {base}, and the new side has {new}{hint}"
        )));
    };
    let [base_captures, new_captures] = SIDES.map(|side| sides.iter().filter(|&&it| it == side).count());
    let has_lost_runs = histories.iter().filter(|row| row.key.kind == Kind::Run).any(|runs| {
        let count = |side| runs.observations.iter().filter(|it| sides[it.capture] == side).count();
        count(Side::Base) == base_captures && count(Side::New) < new_captures
    });
    let runs = histories.iter().filter(|row| row.key.kind == Kind::Run).flat_map(|runs| &runs.observations);
    let runs_ns = runs.filter(|it| sides[it.capture] == Side::New).map(|it| it.self_ns).sum::<f64>();
    let tracks = Tracks::of(&histories, &sides, is_whole);
    drop(histories);
    let (groups, mut shown) = group::split(&sides, &tracks.rows, options.group);
    shown.extend(&groups);

    // A change to only the slowest calls is not in the typical time. If that is all there is, the mean
    // gives every figure, so that they can still be compared with each other.
    let judge = |statistic| judge::all(options, &sides, &tracks, &shown, statistic);
    let has_typical = tracks.rows.iter().chain(&tracks.totals).any(|track| track.has_typical);
    let mut judgement = judge(if has_typical { Statistic::Typical } else { Statistic::Mean });
    if has_typical && !judgement.any(Verdict::Regression) {
        let by_mean = judge(Statistic::Mean);
        if by_mean.changes.iter().any(|change| change.verdict == Verdict::Regression) {
            judgement = by_mean;
        }
    }

    let mut shifts = judgement.totals.iter().chain(&judgement.changes).filter_map(|change| change.shift);
    let is_noise_known = shifts.any(|shift| shift.noise.is_some());
    let is_unfinished = has_lost_runs || more.contains(&Note::Unfinished);
    let is_one_each = base_captures.max(new_captures) == 1;
    let lacks_drift = |total: &Track| {
        total.is_on_both_sides() && judgement.drifts.iter().all(|(device, _)| *device != total.key.device)
    };
    let notes = [
        (Note::Unfinished, is_unfinished),
        (Note::FewMatches, has_few_matches),
        (Note::Builds, compiles.is_some()),
        (Note::OneCaptureEach, is_one_each),
        (Note::FewCaptures, !is_one_each && (base_captures.min(new_captures) < 3 || !is_noise_known)),
        // Where sampling differs, rows are left out of the drift, and its own note says so.
        (Note::FewRows, !tracks.sampling_differs && tracks.totals.iter().any(lacks_drift)),
        (Note::SlowCalls, has_typical && judgement.statistic == Statistic::Mean),
        (Note::StalledRuns, tracks.totals.iter().any(|total| total.is_stalled)),
        (Note::DifferentLengths, tracks.lengths_differ),
        (Note::DifferentVariants, tracks.variants_differ),
        (Note::PairedVariants, has_paired_variants),
        (Note::DifferentSampling, tracks.sampling_differs),
        (Note::MissedBySample, shown.iter().any(|row| row.may_be_missed && !row.is_on_both_sides())),
    ];
    let notes = notes.into_iter().filter_map(|(note, holds)| holds.then_some(note));
    let notes = notes.chain(more.into_iter().filter(|&note| note != Note::Unfinished)).collect();

    // Loading a model happens once and is erratic, so it would leave nearly every comparison in doubt.
    let least_ns = options.threshold * runs_ns / new_captures as f64;
    let matters = |total: &&Change| total.is_per_run || total.change_ns.abs() >= least_ns;
    let in_doubt =
        || judgement.totals.iter().filter(|total| total.verdict == Verdict::Inconclusive).filter(matters);
    let verdict = if judgement.any(Verdict::Regression) || !new_failures.is_empty() {
        Verdict::Regression
    } else if is_unfinished || in_doubt().any(|total| total.change_ns > 0.0) {
        // One faster row does not make up for a total that may be slower.
        Verdict::Inconclusive
    } else if judgement.any(Verdict::Improvement) {
        Verdict::Improvement
    } else if !is_noise_known || in_doubt().next().is_some() {
        Verdict::Inconclusive
    } else {
        Verdict::Unchanged
    };
    let Judgement { statistic, drifts, totals, changes } = judgement;
    let mut drifts = drifts.into_iter().peekable();
    let drift = drifts.next_if(|(device, _)| device.is_empty()).map(|(_, drift)| drift);
    Ok(Diff {
        options,
        base_captures,
        new_captures,
        compiles,
        verdict,
        statistic,
        drift,
        device_drifts: drifts.collect(),
        totals,
        changes,
        new_failures,
        notes,
    })
}

/// `None` if the sides have nothing in common, and otherwise whether few of their rows match.
///
/// Where there are runs, only the models that have them count. A program that crashed while it loaded its
/// model still shares the ops of the loading.
fn overlap(histories: &[History], sides: &[Side], options: DiffOptions) -> Option<bool> {
    let is_runs = |row: &&History| row.key.kind == Kind::Run;
    let has_runs = histories.iter().any(|row| is_runs(&row));
    let (mut all_ns, mut matched_ns) = ([0.0; 2], [0.0; 2]);
    let (mut shares_runs, mut has_delegate) = (false, false);
    for model in histories.chunk_by(|a, b| a.key.model == b.key.model) {
        if has_runs && !model.iter().any(|row| is_runs(&row)) {
            continue;
        }
        shares_runs |= model.iter().filter(is_runs).any(|runs| runs.matched.is_some());
        for row in model.iter().filter(|row| !is_runs(row)) {
            has_delegate |= row.is_partition;
            for observation in &row.observations {
                // A row that took no time is still something in common.
                let ns = 1.0 + observation.typical_ns.unwrap_or(observation.self_ns);
                all_ns[sides[observation.capture] as usize] += ns;
                matched_ns[sides[observation.capture] as usize] += row.matched.map_or(0.0, |_| ns);
            }
        }
    }
    let has_rows = all_ns.iter().all(|&ns| ns > 0.0);
    let is_few = [0, 1].iter().any(|&side| matched_ns[side] < ENOUGH_MATCHED * all_ns[side]);
    let side_has_runs = |side| histories.iter().filter(is_runs).any(|runs| runs.is_on(side, sides));
    let is_common = if shares_runs {
        // A delegate may hide every op of the model that it took over.
        matched_ns[0] > 0.0 || !has_rows || has_delegate || options.is_one_model
    } else {
        matched_ns[0] > 0.0 && !(is_few && side_has_runs(Side::Base) != side_has_runs(Side::New))
    };
    is_common.then_some(is_few && has_rows)
}

/// Like `the runs of "net" (decode)`.
fn list_models(rows: &[History]) -> String {
    let runs = rows.iter().filter(|row| row.key.kind == Kind::Run);
    let mut subjects: Vec<(&Name, &Name)> = runs.map(|row| (&row.key.model, &row.key.variant)).collect();
    let mut text = String::from(if subjects.is_empty() { "no runs, and rows of" } else { "runs of" });
    if subjects.is_empty() {
        subjects.extend(rows.iter().map(|row| (&row.key.model, &row.key.variant)));
        subjects.dedup();
    }
    for (at, (model, variant)) in subjects.iter().take(NAMED_MODELS).enumerate() {
        text += if at == 0 { " " } else { ", " };
        text += &if model.is_empty() { "an unnamed model".to_owned() } else { format!("{model:?}") };
        if !variant.is_empty() {
            text += &format!(" in the variant {variant:?}");
        }
    }
    text + if subjects.len() > NAMED_MODELS { " and more" } else { "" }
}
