//! The words that both formats use.

use opmeter_model::compare::Note;

/// A note's key, which scripts may rely on, and its message.
pub fn note(note: Note) -> (&'static str, &'static str) {
    match note {
        Note::NothingInCommon => (
            "nothing_in_common",
            "Too little data to judge: the two sides have no op, span, pass or run in common in this phase.",
        ),
        Note::OneCaptureEach => (
            "one_capture_each",
            "Too little data to measure noise: there is one capture a side, so only a change of 1.5 times or \
             more is judged. Give three captures a side, each from its own process.",
        ),
        Note::FewCaptures => (
            "few_captures",
            "Too little data to judge small changes: a side has the rows in fewer than three captures.",
        ),
        Note::FewRows => (
            "few_rows",
            "The sides share fewer than three rows, so the machine's drift cannot be told from their changes.",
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
