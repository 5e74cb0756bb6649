//! What our formats say about a profile, worked out once so that they cannot disagree.
//!
//! ```text
//! Profile --View::all--> a View for each phase, model, variant and device --ranked--> the rows of one table
//!                          entries      each row, with its share and its load
//!                          partitions   what each delegate ran, and what it replaced
//!                          totals       the sum of the loads
//!                          groups       entries merged by type, graph or layer
//! ```
//!
//! # Terms
//!
//! - An [`Entry`] is one line of a table: a row of the profile, or a group of rows.
//! - A [`Section`] is one of the three tables: ops, other spans, or passes.
//! - A [`Load`] is the FLOPs and bytes of an entry's calls, with the rates that follow from them.
//! - An entry is *kept* if it passes the filters of the [`ViewOptions`].
//! - An entry is *counted* if totals take its load. A loop is not counted when its body has rows, for
//!   example, since its cost includes theirs.
//! - An entry's *own time* is its self time, less what it spent as another row's worker. Shares are of
//!   own times, so that an interval of wall time is shared out once.
//! - An [`Interval`] is a time that may be known only within bounds.
//!
//! # Invariants
//!
//! - Filters never change a share or a total. So a view has an entry for every row, kept or not.
//! - Rows hold what was measured, so shares and per-run figures are over a view's *sampled* runs. Whatever
//!   ranks or adds the rows of several views first scales each to all of its runs.
//! - A device has a view of its own, so its time meets the host's in no sum.
//! - `View::entries` is never reordered, because partitions refer to entries by position. Ranking sorts
//!   references to them.
//! - An unknown figure is `None`, never 0 or NaN. [`ratio`] divides in a way that keeps it so.

mod build;
mod details;
mod doer;
mod entry;
mod fate;
mod findings;
mod group;
mod interval;
mod layers;
mod listing;
mod load;
mod open;
mod options;
mod partition;
mod pool;
mod rank;
mod slow;
mod totals;
mod unmatched;
mod view;
mod warning;

use std::collections::BTreeSet;

pub use build::{Build, Culprit};
pub use details::{DetailOfRow, Subject, details, details_of, subjects};
pub use entry::{Entry, Section};
pub use fate::{LastEvent, has_died, is_elapsed_a_bound, last_events, still_running};
pub use findings::{Finding, findings};
pub use interval::Interval;
pub use layers::Rollup;
pub use listing::{companions, listed, places};
pub use load::{Amount, Bound, Load, Optimum};
pub use open::{OpenGroup, innermost_open, open_groups, open_spans};
pub use options::{Grouping, SortKey, ViewOptions};
pub use partition::Delegated;
pub use pool::Pool;
pub use rank::{largest_first, ranked, sort};
pub use slow::{Cause, Slow, slow_runs};
pub use totals::Totals;
pub use unmatched::{Unmatched, unmatched};
pub use view::View;
pub use warning::{Warning, alarms, high_overhead, sampling, warnings};

use opmeter_model::{GraphKey, Name, Profile};

/// Whether there is anything to put in the roofline columns.
pub fn has_roofline(views: &[View]) -> bool {
    views.iter().flat_map(|view| &view.entries).any(|entry| entry.load.optimum.is_some())
}

/// Every graph that was described, or that ran in a run.
pub fn graphs(profile: &Profile) -> BTreeSet<GraphKey> {
    // Collecting would bring in one more copy of the standard sort.
    let mut graphs = BTreeSet::new();
    graphs.extend(profile.graphs.keys().cloned());
    for (key, runs) in &profile.runs {
        let of_run = |&index| GraphKey { model: key.model.clone(), variant: key.variant.clone(), index };
        graphs.extend(runs.graphs.keys().map(of_run));
    }
    graphs
}

/// The name that the host gave a graph, for this variant or else for the whole model.
pub fn graph_name<'a>(
    profile: &'a Profile,
    model: &Name,
    variant: &Name,
    index: Option<i64>,
) -> Option<&'a Name> {
    let mut descriptions = profile.descriptions(model, variant, index);
    descriptions.find_map(|graph| graph.name.as_ref())
}

/// The profiler's estimated share of all the time that it saw on the host.
pub fn overhead_share(profile: &Profile, views: &[View], options: &ViewOptions) -> Option<f64> {
    let overhead_ns = profile.overhead_ns? as f64;
    let observed = |views: &[View]| {
        views.iter().filter(|view| view.is_host()).map(|view| view.observed_ns() as f64).sum()
    };
    match options.model {
        None => ratio(overhead_ns, observed(views)),
        Some(_) => ratio(overhead_ns, observed(&View::all(profile, &ViewOptions::default()))),
    }
}

/// Absent where dividing would give NaN or infinity.
pub fn ratio(part: f64, whole: f64) -> Option<f64> {
    Some(part / whole).filter(|quotient| quotient.is_finite())
}
