//! The spans that had not ended, which say what is stuck or what has leaked.

use super::{ViewOptions, largest_first};
use opmeter_model::{Distinct, OpenSpan, Profile};

/// The open spans of one identity on one thread.
pub struct OpenGroup<'a> {
    pub oldest: &'a OpenSpan,
    pub count: u64,
}

/// Longest open first. Of the filters only the model applies, so that none hides what is stuck.
pub fn open_spans<'a>(profile: &'a Profile, options: &ViewOptions) -> Vec<&'a OpenSpan> {
    largest_first(kept(profile, options), |span| span.elapsed_ns)
}

/// Longest open first. Thousands of leaks from one place make one group.
pub fn open_groups<'a>(profile: &'a Profile, options: &ViewOptions) -> Vec<OpenGroup<'a>> {
    let mut places = Distinct::default();
    let mut groups = Vec::new();
    for span in open_spans(profile, options) {
        let (position, is_new) = places.insert_full((span.thread, &span.key));
        if is_new {
            groups.push(OpenGroup { oldest: span, count: 0 });
        }
        groups[position].count += 1;
    }
    groups
}

/// What each thread was in the middle of, longest open first: the newest of its spans and runs.
pub fn innermost_open<'a>(profile: &'a Profile, options: &ViewOptions) -> Vec<&'a OpenSpan> {
    let spans = kept(profile, options);
    let newest =
        spans.chunk_by(|left, right| left.thread == right.thread).filter_map(|spans| spans.last().copied());
    largest_first(newest.collect(), |span| span.elapsed_ns)
}

fn kept<'a>(profile: &'a Profile, options: &ViewOptions) -> Vec<&'a OpenSpan> {
    profile.open_spans.iter().filter(|span| options.keeps_model(&span.key.model)).collect()
}
