//! Choosing the views for a format that lists one phase.

use super::{Section, View, largest_first};
use opmeter_model::{Name, Phase, SharedSort};

/// The view of each variant of each model in `phase`, busiest first, and each followed by those of its
/// devices. A variant that never got to its steady state, such as one invoked once, shows how far it did get.
pub fn listed<'v, 'a>(views: &'v [View<'a>], phase: Phase) -> Vec<&'v View<'a>> {
    let has_work = |places: &[View]| {
        let has_rows = |view: &View| view.entries.iter().any(|entry| entry.section() != Section::Spans);
        places[0].run_count() > 0 || places.iter().any(has_rows)
    };
    let choose = |view: &View| {
        let [steady, warm_up, init] = Phase::ALL.map(|phase| places(views, phase, view.model, view.variant));
        match steady {
            Some(steady) if has_work(steady) => Some(steady),
            // Setting up a model that then ran in variants is not one more thing that ran.
            None if warm_up.is_none() && view.variant.is_empty() && has_variants(views, view.model) => None,
            _ => warm_up.filter(|places| has_work(places)).or(steady).or(warm_up).or(init),
        }
    };
    let is_chosen = |places: &&[View]| match phase {
        Phase::Steady => choose(&places[0]).is_some_and(|chosen| chosen[0].phase == places[0].phase),
        _ => places[0].phase == phase,
    };
    let mut chosen: Vec<&[View]> = views.chunk_by(|_, next| !next.is_host()).filter(is_chosen).collect();
    chosen.shared_sort_by_key(|places| (places[0].model, places[0].variant));
    let work_ns = |view: &View| match view.sampled_count() {
        0 if view.is_sampled() => view.run_ns(),
        _ => view.estimate(view.self_ns(Section::Ops).saturating_add(view.self_ns(Section::Passes))),
    };
    largest_first(chosen, |places| places.iter().map(work_ns).max().unwrap_or(0))
        .into_iter()
        .flatten()
        .collect()
}

/// The views of one variant of a model, in every phase and on every device.
pub fn companions<'v, 'a>(views: &'v [View<'a>], model: &Name, variant: &Name) -> Vec<&'v View<'a>> {
    Phase::ALL.into_iter().filter_map(|phase| places(views, phase, model, variant)).flatten().collect()
}

/// The host's view and then those of its devices.
pub fn places<'v, 'a>(
    views: &'v [View<'a>],
    phase: Phase,
    model: &Name,
    variant: &Name,
) -> Option<&'v [View<'a>]> {
    let order = |view: &View| (view.phase, view.model, view.variant).cmp(&(phase, model, variant));
    let rest = &views[views.partition_point(|view| order(view).is_lt())..];
    Some(&rest[..rest.partition_point(|view| order(view).is_eq())]).filter(|places| !places.is_empty())
}

/// The views of a model, in every phase and variant.
pub(super) fn of_model<'v, 'a>(views: &'v [View<'a>], model: &Name) -> impl Iterator<Item = &'v View<'a>> {
    let in_phase = |phase| {
        let rest = &views[views.partition_point(|view| (view.phase, view.model) < (phase, model))..];
        &rest[..rest.partition_point(|view| (view.phase, view.model) == (phase, model))]
    };
    Phase::ALL.map(in_phase).into_iter().flatten()
}

fn has_variants(views: &[View], model: &Name) -> bool {
    of_model(views, model).any(|view| !view.variant.is_empty())
}
