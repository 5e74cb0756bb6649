//! What a reader has to be told beside the figures, in the words that every format uses.

use super::{Unmatched, View, ViewOptions, fate, overhead_share, unmatched};
use crate::layout::units;
use opmeter_model::{Loss, Profile, Runs};

/// Past this share of the time, a report points to the overhead budget.
const HIGH_OVERHEAD: f64 = 0.05;

pub struct Warning {
    /// Scripts may rely on it.
    pub key: &'static str,
    /// What `text` puts in its margin.
    pub label: &'static str,
    pub message: String,
}

/// The warnings that come before any figure, whatever the filters.
pub fn alarms(profile: &Profile) -> Vec<Warning> {
    let death = fate::death(profile).map(|message| Warning { key: "process_died", label: "DIED", message });
    let full = profile.losses.contains_key(Loss::LiveFileFull.key()).then(|| Warning {
        key: Loss::LiveFileFull.key(),
        label: "WARNING",
        message:
            "the live file ran out of space, so all that the host did after that is missing, and so are its \
                  open spans. Give it a file system with more room, or a larger memory budget."
                .into(),
    });
    death.into_iter().chain(full).collect()
}

pub fn warnings(profile: &Profile, views: &[View], options: &ViewOptions) -> Vec<Warning> {
    let warning = |key, message| Warning { key, label: "WARNING", message };
    let unmatched = unmatched(profile, views, options).into_iter();
    let unmatched = unmatched.map(|unmatched| warning(Unmatched::KEY, unmatched.to_string()));
    let overhead = high_overhead(profile, overhead_share(profile, views, options));
    let overhead = overhead.map(|message| warning("high_overhead", message));
    alarms(profile).into_iter().chain(unmatched).chain(overhead).collect()
}

pub fn high_overhead(profile: &Profile, share: Option<f64>) -> Option<String> {
    share.filter(|&share| share > HIGH_OVERHEAD)?;
    let budget = |process: &opmeter_model::Process| process.host.get(&"overhead_budget".into()).cloned();
    let budgets: Option<Vec<_>> = profile.processes.iter().map(budget).collect();
    Some(match budgets.as_ref().and_then(|budgets| budgets.first()) {
        None => {
            "The profiler took over 5% of the time. To measure ops in only a sample of the runs, give the \
                 `overhead` option or OPMETER_OVERHEAD a percentage."
                .into()
        }
        Some(budget) => format!(
            "The profiler took over 5% of the time, with the `overhead` option (OPMETER_OVERHEAD) at {budget}. \
             It always times every run, and measures the first runs and all that is outside any."
        ),
    })
}

/// Like `ops were measured in 200 of 10,000 runs`. `None` if they were in all.
pub fn sampling(runs: &Runs) -> Option<String> {
    let sampled = if runs.sampled_count() == 0 { "none".into() } else { units::count(runs.sampled_count()) };
    let all = units::counted(runs.time.series.count, "run");
    (runs.unsampled.count > 0).then(|| format!("ops were measured in {sampled} of {all}"))
}
