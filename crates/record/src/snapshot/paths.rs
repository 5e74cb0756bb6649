//! Flattens the nodes that only look nested.
//!
//! `identity/placing.rs` has to place a span before it has ended. By the time of a snapshot more is
//! known: which sites overlap, and which have really been inside themselves. A site that is twice in a
//! path without that had an earlier span that was left open.

use std::iter;

use opmeter_model::Kind;

use super::identities::Identities;
use crate::identity::overlap;

/// How a node appears in call paths.
#[derive(Clone, Copy, Default)]
pub struct Shown {
    /// The node whose path it shares, which is most often itself.
    pub node: u32,
    /// For a node that has its own path: the node that it is shown under.
    pub parent: u32,
}

/// By node. `has_recursed` is asked about sites.
pub fn flatten(identities: &Identities, has_recursed: impl Fn(u32) -> bool) -> Vec<Shown> {
    let mut shown = Vec::with_capacity(identities.nodes.len());
    shown.push(Shown::default());
    let is_run = |site: u32| identities.sites[site as usize].key.kind == Kind::Run;
    let overlap_of = |site: u32| identities.overlaps[site as usize];
    for (number, node) in (0..).zip(&identities.nodes).skip(1) {
        let mut own = Shown { node: number, parent: shown[node.parent as usize].node };
        if let Some(site) = node.site {
            // A span never leaves its run, and nothing leaves its thread.
            let callers = |innermost: u32| {
                iter::successors(Some(innermost), |&above| Some(shown[above as usize].parent))
                    .map_while(|above| Some((above, identities.nodes[above as usize].site?)))
                    .take_while(|&(_, caller)| is_run(site) || !is_run(caller))
            };
            if overlap_of(site) & overlap::OUTLIVES != 0
                && let Some((outermost, _)) =
                    callers(own.parent).filter(|&(_, it)| overlap_of(it) != 0).last()
            {
                own.parent = shown[outermost as usize].parent;
            }
            if let Some((earlier, _)) = callers(own.parent).find(|&(_, caller)| caller == site)
                && (earlier == own.parent || !has_recursed(site))
            {
                own = shown[earlier as usize];
            }
        }
        shown.push(own);
    }
    shown
}
