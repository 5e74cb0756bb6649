//! Where a node hangs in the call tree. Nothing here changes a row: only call paths.
//!
//! When a span begins, nobody knows whether the span before it encloses it, merely overlaps it, or will
//! never end. Hanging each under the last would make paths, and a copy of the statistics for each,
//! without end. So:
//!
//! - A run never hangs directly under a run, and goes back to its own node if that is in its path.
//! - A span goes back to an earlier node of its site, if that leaves the same sites in its path.
//! - A span of a site that has been seen to [`overlap`] hangs beside other such spans, not under them.
//! - A path is *cut* where it gets too deep, repeats a site too often, or a site has too many callers.
//!
//! A path that has not been cut has every site that is open around it. That tells, once and for all,
//! which spans cannot be recursive, and so those never have to look.
//!
//! The few nodes that were made before an overlap was seen are flattened by `snapshot/paths.rs`.

use super::call_tree::{CallTree, Node, Scope};
use super::key::Role;

const MAX_DEPTH: u8 = 48;
const MAX_CALLERS: u16 = 256;
/// Each node of a run has its own copy of the statistics of all its ops.
const MAX_CALLERS_OF_A_RUN: u16 = 8;
/// How often one site may be in one path.
const MAX_REPEATS: usize = 3;
/// A moved span has one node, but a cache entry for each span that it has begun after.
const MAX_MOVES: u16 = 64;

/// What the spans of a site have been seen to do.
pub mod overlap {
    /// One has ended after the span that it began in.
    pub const OUTLIVES: u8 = 1;
    /// One has ended while a span that began in it was open.
    pub const OUTLIVED: u8 = 2;
}

impl CallTree {
    pub(super) fn note_overlap(&mut self, site: u32, bits: u8) {
        self.uses[site as usize].overlap |= bits;
    }

    /// The [`overlap`] bits of each site.
    pub fn overlaps(&self) -> Vec<u8> {
        self.uses.iter().map(|site| site.overlap).collect()
    }

    /// Gives `node`, which begins in `scope`, its place. Also returns the scope to remember that under.
    pub(super) fn hang(&mut self, mut node: Node, scope: Scope, role: Role) -> (Scope, Node) {
        let Some(site) = node.site else { return (scope, self.under(scope.node(), node)) };
        let parent = self.parent_for(site, scope.node());
        if let Role::Run(_) = role {
            return (scope, self.hang_run(node, site, scope.node(), parent));
        }
        let placed =
            if role.is_span() { self.hang_span(node, parent, role) } else { self.under(parent, node) };
        // A stand-in cannot tell what a status is about.
        let needs_path = !role.is_span() && self.sites.get(site).within.is_some();
        let site = &mut self.uses[site as usize];
        if site.nodes >= MAX_CALLERS && !needs_path && self.nodes.find(&placed).is_none() {
            node.inherited.is_path_cut = true;
            return (scope.without_callers(), self.under(scope.without_callers().node(), node));
        }
        let is_moved = parent != scope.node();
        site.moves = site.moves.saturating_add(is_moved.into());
        (if is_moved && site.moves > MAX_MOVES { scope.without_callers() } else { scope }, placed)
    }

    /// The nearest node, from `innermost` up, that a span of `site` is not known to merely overlap.
    fn parent_for(&self, site: u32, innermost: u32) -> u32 {
        let outlives = self.uses[site as usize].overlap & overlap::OUTLIVES != 0;
        let is_beside = |other: u32| {
            if self.is_run(other) {
                self.is_run(site)
            } else {
                outlives && self.uses[other as usize].overlap != 0
            }
        };
        let passed = self.ancestors(innermost).take_while(|(_, node)| node.site.is_some_and(is_beside));
        passed.last().map_or(innermost, |(_, node)| node.parent)
    }

    fn hang_run(&self, node: Node, site: u32, innermost: u32, parent: u32) -> Node {
        if let Some((_, earlier)) = self.ancestors(innermost).find(|(_, earlier)| earlier.site == node.site) {
            return *earlier;
        }
        let placed = self.under(parent, node);
        let is_crowded = self.uses[site as usize].nodes >= MAX_CALLERS_OF_A_RUN;
        if is_crowded && self.nodes.find(&placed).is_none() { self.under(0, node) } else { placed }
    }

    fn hang_span(&self, mut node: Node, parent: u32, role: Role) -> Node {
        let repeats = self.callers(parent).filter(|(_, earlier)| earlier.site == node.site);
        let (Some((number, &nearest)), Some((_, &first))) = (repeats.clone().next(), repeats.clone().last())
        else {
            return self.under(parent, node);
        };
        if role == Role::SpanAfresh && first.works_for.is_none() {
            return first;
        }
        let mut between = self.callers(parent).take_while(|&(other, _)| other != number);
        let loses_no_site = node.inherited.is_path_cut
            || between.all(|(_, lost)| self.callers(number).any(|(_, kept)| kept.site == lost.site));
        if loses_no_site && self.under(nearest.parent, node) == nearest {
            return nearest;
        }
        if repeats.count() < MAX_REPEATS {
            return self.under(parent, node);
        }
        node.inherited.is_path_cut = true;
        self.under(nearest.parent, node)
    }

    /// Past [`MAX_DEPTH`], a node hangs beside its parent instead of below it.
    fn under(&self, parent: u32, mut node: Node) -> Node {
        let above = self.nodes.get(parent);
        if above.depth < MAX_DEPTH {
            return Node { parent, depth: above.depth + 1, ..node };
        }
        node.inherited.is_path_cut = true;
        Node { parent: above.parent, depth: MAX_DEPTH, ..node }
    }
}
