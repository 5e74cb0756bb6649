//! The call tree that all threads of a context share.
//!
//! - A *site* is a key together with the model and the phase that it ran in. Each becomes one row.
//! - A *node* is a site as it was reached by one path of callers. Threads keep their statistics by
//!   node, and a snapshot adds up the nodes of a site to make its row. So call paths cost nothing extra.
//! - A *scope* says which node a span begins in.
//!
//! ```text
//!   root ─ run ─┬─ WHILE ─── ADD      Two nodes of one site, and so one row.
//!               ├─ IF ────── ADD
//!               └─ (other callers) ─ ...
//! ```
//!
//! The tree has to stay bounded whatever a host does, so it is cut in two ways. Past [`MAX_DEPTH`], a
//! node hangs beside its parent instead of below it. And once a site has [`MAX_CALLERS`] nodes, further
//! callers share one node under a *stand-in*, "(other callers)". A stand-in forgets the path but keeps
//! all that is [`Inherited`]. Both cuts only change call paths: rows stay exact.

use std::iter;

use opmeter_model::{Kind, Phase};

use super::names::{NO_NAME, OTHER_CALLERS};
use super::{Interner, Role, SpanKey};
use crate::memory::Budget;

const MAX_DEPTH: u8 = 48;
/// Spans that overlap at random would otherwise make call paths without end.
const MAX_CALLERS: u16 = 256;
/// This leaves the top two bits of each half of a [`Scope`] free.
const MAX_NODES: u32 = 1 << 30;

/// Where a span begins. The low half is a node, and the high half is the stand-in for that node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope(pub u64);

impl Scope {
    /// Outside every span.
    pub const ROOT: Self = Self(0);

    fn new(node: u32, stand_in: u32) -> Self {
        Self(u64::from(stand_in) << 32 | u64::from(node))
    }

    pub fn node(self) -> u32 {
        self.0 as u32
    }

    /// The scope inside the stand-in.
    pub fn without_callers(self) -> Self {
        let stand_in = (self.0 >> 32) as u32;
        Self::new(stand_in, stand_in)
    }
}

/// A row's identity, with names as numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub key: SpanKey<u32>,
    pub model: u32,
    pub phase: Phase,
    /// The site of the partition around a delegate's op, or of the pass that a status is about.
    pub within: Option<u32>,
}

/// What a span takes over from the spans around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Inherited {
    model: u32,
    phase: Phase,
    /// The node of the innermost run on the same thread.
    run: Option<u32>,
    in_pass: bool,
    /// The site of the innermost op.
    op: Option<u32>,
}

impl Inherited {
    fn site(&self, key: SpanKey<u32>) -> Site {
        Site { key, model: self.model, phase: self.phase, within: None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Node {
    /// The root is node 0, and its own parent.
    pub parent: u32,
    /// `None` for the root, and where a path crosses to another thread. Call paths skip such nodes.
    pub site: Option<u32>,
    /// Whether it is a pass inside itself.
    pub is_recursive: bool,
    inherited: Inherited,
    depth: u8,
}

/// Where a key landed in the tree.
pub struct Placement {
    /// The scope that was asked for, or its stand-in if the site has too many callers.
    pub outside: Scope,
    /// The scope of what begins inside it. Its node is the key's own.
    pub inside: Scope,
    /// The key's graph or, for a delegate's op that gave none, its partition's.
    pub graph: i64,
    /// The node of the run that it is part of.
    pub run: Option<u32>,
    pub is_outermost_pass: bool,
}

#[derive(Default)]
pub struct CallTree {
    sites: Interner<Site>,
    nodes: Interner<Node>,
    /// How many nodes each site has.
    callers: Vec<u16>,
}

impl CallTree {
    pub fn new(budget: &Budget) -> Option<Self> {
        let mut tree = Self::default();
        tree.nodes.intern(Node::default(), budget)?;
        Some(tree)
    }

    /// In the order of their numbers.
    pub fn sites(&self) -> &[Site] {
        self.sites.values()
    }

    /// In the order of their numbers.
    pub fn nodes(&self) -> &[Node] {
        self.nodes.values()
    }

    /// Finds or makes the node of `key` in the scope `outside`. `None` if there is no memory.
    pub fn place(&mut self, mut outside: Scope, key: SpanKey<u32>, budget: &Budget) -> Option<Placement> {
        let mut inherited = self.inherited_inside(outside.node());
        let site = if key.role == Role::Elsewhere {
            // A run only adds up the time of its own thread.
            inherited.run = None;
            None
        } else {
            Some(self.intern_site(self.site_of(key, outside, &inherited), budget)?)
        };
        // Passes nest properly, so their paths are finite, and recursion shows in the path alone.
        let is_crowded = |site: u32| self.callers[site as usize] >= MAX_CALLERS && key.kind != Kind::Pass;
        if site.is_some_and(is_crowded) {
            outside = outside.without_callers();
        }
        let is_pass = key.kind == Kind::Pass && key.role == Role::Span;
        let is_recursive = is_pass && self.ancestors(outside.node()).any(|node| node.site == site);
        let above = self.nodes.get(outside.node());
        let (parent, depth) = if above.depth < MAX_DEPTH {
            (outside.node(), above.depth + 1)
        } else {
            (above.parent, MAX_DEPTH)
        };
        let node = self.intern_node(Node { parent, site, inherited, is_recursive, depth }, budget)?;
        let stand_in = self.stand_in(self.inherited_inside(node), budget)?;
        Some(Placement {
            outside,
            inside: Scope::new(node, stand_in),
            graph: site.map_or(-1, |site| self.sites.get(site).key.graph),
            run: inherited.run,
            is_outermost_pass: is_pass && !inherited.in_pass,
        })
    }

    fn site_of(&self, key: SpanKey<u32>, outside: Scope, inherited: &Inherited) -> Site {
        let mut site = inherited.site(key);
        match key.role {
            Role::Run(phase) => {
                site = Site { key: key.with_name(NO_NAME), model: key.name, phase, within: None }
            }
            Role::Status(_) if key.kind == Kind::Pass => site.within = self.nodes.get(outside.node()).site,
            Role::Span if key.kind.is_inside_delegate() => {
                site.within = inherited.op;
                if let Some(op) = inherited.op.filter(|_| key.graph < 0) {
                    site.key.graph = self.sites.get(op).key.graph;
                }
            }
            Role::Span | Role::Status(_) | Role::Partition | Role::Elsewhere => {}
        }
        site
    }

    fn intern_site(&mut self, site: Site, budget: &Budget) -> Option<u32> {
        budget.reserve(&mut self.callers, 1)?;
        let number = self.sites.intern(site, budget)?;
        self.callers.resize(self.sites.values().len(), 0);
        Some(number)
    }

    fn intern_node(&mut self, node: Node, budget: &Budget) -> Option<u32> {
        let known = self.nodes.values().len();
        let number = self.nodes.intern(node, budget).filter(|&number| number < MAX_NODES)?;
        if let Some(site) = node.site.filter(|_| number as usize == known) {
            self.callers[site as usize] = self.callers[site as usize].saturating_add(1);
        }
        Some(number)
    }

    fn stand_in(&mut self, inherited: Inherited, budget: &Budget) -> Option<u32> {
        let site =
            self.intern_site(inherited.site(SpanKey::unindexed(OTHER_CALLERS, Kind::Default)), budget)?;
        let parent = inherited.run.unwrap_or(0);
        self.intern_node(Node { parent, site: Some(site), inherited, is_recursive: false, depth: 1 }, budget)
    }

    fn inherited_inside(&self, number: u32) -> Inherited {
        let node = self.nodes.get(number);
        let Some(site) = node.site.map(|site| self.sites.get(site)) else { return node.inherited };
        match (site.key.role, site.key.kind) {
            (Role::Run(phase), _) => {
                Inherited { model: site.model, phase, run: Some(number), op: None, ..node.inherited }
            }
            (Role::Span | Role::Partition, Kind::Op) => Inherited { op: node.site, ..node.inherited },
            (Role::Span, Kind::Pass) => Inherited { in_pass: true, ..node.inherited },
            _ => node.inherited,
        }
    }

    /// A node and those above it, as far as they are on one thread.
    fn ancestors(&self, number: u32) -> impl Iterator<Item = &Node> {
        iter::successors(Some(self.nodes.get(number)), |node| Some(self.nodes.get(node.parent)))
            .take_while(|node| node.site.is_some())
    }
}
