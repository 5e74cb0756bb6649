//! The words that every format uses.

use opmeter_model::compare::Note;

/// A note's key, which scripts may rely on, and its message.
pub fn note(note: Note) -> (&'static str, &'static str) {
    match note {
        Note::Unfinished => (
            "unfinished",
            "A host may have ended early: a capture recorded nothing, or a new one died or lacks runs that \
             every capture of the base has.",
        ),
        Note::FewMatches => (
            "few_matches",
            "Over half of one side's time is in rows that the other lacks, so the total says more than the rows.",
        ),
        Note::Builds => (
            "builds",
            "The files are compiles of different sources, so those of each build were summed into one capture.",
        ),
        Note::SlowCalls => (
            "slow_calls",
            "The typical times show no regression, but the means do: only the slower calls changed.",
        ),
        Note::StalledRuns => (
            "stalled_runs",
            "Even the fastest runs of a side were interrupted, so its total is well above the sum of its rows. \
             What that explains is not judged. Record on a quieter machine.",
        ),
        Note::OneCaptureEach => (
            "one_capture_each",
            "Too little data to measure noise: there is one capture a side, so only a change of 1.5 times or \
             more is judged. Give three captures a side, each from its own process or build.",
        ),
        Note::FewCaptures => (
            "few_captures",
            "Too little data to judge small changes: a side has the rows in fewer than three captures.",
        ),
        Note::FewRows => (
            "few_rows",
            "Fewer than three rows are on both sides, with one type and long enough for their clock. So the \
             machine's drift is not known, and is not taken out.",
        ),
        Note::DifferentMachines => ("different_machines", "The two sides were recorded on different CPUs."),
        Note::DifferentLengths => (
            "different_lengths",
            "The captures mark no runs and hold different numbers of calls, so they were scaled to the length \
             of the base.",
        ),
        Note::DifferentVariants => (
            "different_variants",
            "A model has no variant that both sides ran, so its rows are listed as added and removed, and are \
             not judged.",
        ),
        Note::PairedVariants => (
            "paired_variants",
            "A model has no variant on one side and just one on the other, and they were compared as the same work.",
        ),
        Note::DifferentSampling => (
            "different_sampling",
            "One side measured the ops of fewer of its runs. The change that the profiler's own time can \
             explain is taken out, so short ops show neither small changes nor the machine's drift. Give both \
             sides the same `overhead` to see more.",
        ),
        Note::MissedBySample => (
            "missed_by_sample",
            "A row that one side lacks is inconclusive if it is so rare that that side's sample of runs may have \
             missed it.",
        ),
        Note::IncompleteCaptures => (
            "incomplete_captures",
            "Some events are missing or in an overflow row; `opmeter report` lists the losses.",
        ),
    }
}
