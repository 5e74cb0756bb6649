//! Descriptions that were probably meant for ops that ran, but name another model, variant or graph.
//!
//! A description that no row uses is no fault in itself: its graph may merely not have run. So one is
//! only reported if an op that it would fit ran with no description.

use std::fmt;

use super::listing::of_model;
use super::{Entry, Section, View, ViewOptions, companions};
use opmeter_model::{Graph, GraphKey, Kind, Name, Profile, RowKey};

/// Each is tried against every undescribed op, so this bounds the time that the search takes.
const MOST_SUSPECTS: usize = 256;

pub struct Unmatched {
    pub described: GraphKey,
    /// Where an op that it fits ran.
    pub ran: GraphKey,
}

impl Unmatched {
    /// Its key in `json`.
    pub const KEY: &str = "unmatched_description";
}

/// At most one for each model and variant that was described.
pub fn unmatched(profile: &Profile, views: &[View], options: &ViewOptions) -> Vec<Unmatched> {
    if profile.graphs.is_empty() {
        return Vec::new();
    }
    let unfiltered = options.model.as_ref().map(|_| View::all(profile, &ViewOptions::default()));
    let views = unfiltered.as_deref().unwrap_or(views);
    let is_undescribed = |entry: &&Entry| entry.section() == Section::Ops && entry.info.is_none();
    let undescribed: Vec<&RowKey> =
        views.iter().flat_map(|view| &view.entries).filter(is_undescribed).map(Entry::key).collect();
    if undescribed.is_empty() {
        return Vec::new();
    }
    let mut found: Vec<Unmatched> = Vec::new();
    let unused = profile.graphs.iter().filter(|(key, _)| !is_used(profile, views, key));
    for (key, graph) in unused.take(MOST_SUSPECTS) {
        if found.last().is_some_and(|last| {
            (&last.described.model, &last.described.variant) == (&key.model, &key.variant)
        }) {
            continue;
        }
        let model_ran = of_model(views, &key.model).any(has_ops);
        let variant_ran = !companions(views, &key.model, &key.variant).is_empty();
        let is_meant = |row: &RowKey| {
            if row.model != key.model {
                // Beside a model with descriptions of its own, a named one is just another model.
                let is_plausible = || key.model.is_empty() || !is_described(profile, &row.model, None);
                !model_ran && row.graph == key.index && is_plausible()
            } else if !key.variant.is_empty() && row.variant != key.variant {
                !variant_ran
                    && row.graph == key.index
                    && !is_described(profile, &row.model, Some(&row.variant))
            } else {
                row.graph.is_none() != key.index.is_none() && !graph.ops.is_empty()
            }
        };
        if let Some(row) = undescribed.iter().find(|row| is_meant(row) && fits(profile, graph, row))
            && (options.keeps_model(&key.model) || options.keeps_model(&row.model))
        {
            let ran = GraphKey { model: row.model.clone(), variant: row.variant.clone(), index: row.graph };
            found.push(Unmatched { described: key.clone(), ran });
        }
    }
    found
}

fn has_ops(view: &View) -> bool {
    view.entries.iter().any(|entry| entry.section() == Section::Ops)
}

/// Whether an op of the graph has a row or a counter.
fn is_used(profile: &Profile, views: &[View], key: &GraphKey) -> bool {
    let is_covered = |view: &&View| key.variant.is_empty() || *view.variant == key.variant;
    let has_graph = |view: &View| {
        // Within a kind, entries are in the order of their graphs.
        let order = |entry: &Entry| (entry.key().kind, entry.key().graph).cmp(&(Kind::Op, key.index));
        view.entries.binary_search_by(order).is_ok()
    };
    profile.counters.contains_key(&key.model) || of_model(views, &key.model).filter(is_covered).any(has_graph)
}

/// Whether the model has any description, or any for just this variant.
fn is_described(profile: &Profile, model: &Name, variant: Option<&Name>) -> bool {
    let first = GraphKey { model: model.clone(), variant: variant.cloned().unwrap_or_default(), index: None };
    let next = profile.graphs.range(first..).next();
    next.is_some_and(|(key, _)| key.model == *model && variant.is_none_or(|variant| key.variant == *variant))
}

fn fits(profile: &Profile, graph: &Graph, row: &RowKey) -> bool {
    if graph.ops.is_empty() {
        return graph.name.is_some()
            && super::graph_name(profile, &row.model, &row.variant, row.graph).is_none();
    }
    let info = row.op_id().and_then(|id| graph.ops.get(&id));
    info.is_some_and(|info| info.op_type.as_ref().is_none_or(|op_type| *op_type == row.op_type))
}

/// A sentence with the likely cause.
impl fmt::Display for Unmatched {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { described, ran } = self;
        let named = |what: &str, name: &Name| {
            if name.is_empty() { format!("no {what}") } else { format!("{what} \"{name}\"") }
        };
        let graph =
            |index: Option<i64>| index.map_or("no graph".to_owned(), |index| format!("graph {index}"));
        let (given, wanted, advice) = if described.model != ran.model {
            let advice = if ran.model.is_empty() {
                "Record the ops inside a run of that model, or describe them with no model."
            } else {
                "Give the description the model that the run was begun with."
            };
            (named("model", &described.model), named("model", &ran.model), advice)
        } else if described.index == ran.index {
            let advice =
                "Give the description the variant that the run was begun with, or none for all variants.";
            (named("variant", &described.variant), named("variant", &ran.variant), advice)
        } else {
            (
                graph(described.index),
                graph(ran.index),
                "Give the description the graph index that the events have.",
            )
        };
        write!(
            out,
            "a description matches nothing that ran: it names {given}, but ops that it fits ran with {wanted}. {advice}"
        )
    }
}
