//! Why the slowest runs were slow.

use super::cells::{self, time};
use super::{Report, bounds};
use crate::layout::table::Style;
use crate::query::{self, Cause, Interval, Slow, View};
use opmeter_model::Kind;

const MOST_RUNS: usize = 3;
const MOST_CAUSES: usize = 3;
/// Only the first cause is named if it explains less than one part in so many of a run's excess.
const LEAST_PART: u64 = 10;

impl Report<'_, '_> {
    /// Says nothing if no run stands out.
    pub(super) fn slow_runs(&mut self, view: &View) {
        let mut all = query::slow_runs(self.profile, view);
        all.retain(|slow| slow.stands_out);
        let Some(median_ns) =
            view.runs.and_then(|runs| runs.time.percentile_ns(50)).filter(|_| !all.is_empty())
        else {
            return;
        };
        self.page.heading(&format!(
            "Slowest runs, and what took longer than in a typical one of {}",
            time(median_ns)
        ));
        // Under a budget, the slowest runs are seldom those that can say why.
        let first_explained = all.iter().position(|slow| slow.causes.is_some());
        for (at, slow) in all.iter().enumerate() {
            if at < self.limit(MOST_RUNS) || Some(at) == first_explained {
                let waiting = match slow.run.waiting_ns {
                    Some(0) => "its thread was running throughout".to_owned(),
                    Some(ns) => format!("its thread was not running for {}", time(ns)),
                    None => "whether its thread was running was not measured".to_owned(),
                };
                let text =
                    format!("{}; {waiting}", causes(slow, slow.run.duration_ns.saturating_sub(median_ns)));
                self.fact(Style::Plain, &time(slow.run.duration_ns), &text);
            }
        }
    }
}

fn causes(slow: &Slow, excess_ns: u64) -> String {
    let is_large = |cause: &&Cause| cause.excess_ns() >= excess_ns / LEAST_PART;
    match slow.causes.as_deref() {
        None if slow.run.is_unsampled => "not sampled, so its ops are unknown".to_owned(),
        None if slow.run.has_lost_events => "its events were lost, so its ops are unknown".to_owned(),
        None => "no other run was sampled to compare its ops with".to_owned(),
        Some([]) => "no op took longer than in the other sampled runs".to_owned(),
        Some([first, ..]) if !is_large(&first) => format!("spread over many ops, at most {}", cause(first)),
        Some(all) => all.iter().take(MOST_CAUSES).filter(is_large).map(cause).collect::<Vec<_>>().join(", "),
    }
}

fn cause(cause: &Cause) -> String {
    let slack_ns = cause.uncertain_ns as f64;
    let excess =
        bounds::time(Interval { ns: cause.excess_ns() as f64, under_ns: slack_ns, over_ns: slack_ns });
    match cause.key.kind {
        _ if cause.is_unattributed() => format!("+{excess} in no span"),
        Kind::Run => format!("+{excess} in a run of {}", cells::model(&cause.key.model)),
        _ => format!("+{excess} in {}", cells::mention_key(&cause.key, &cause.name)),
    }
}
