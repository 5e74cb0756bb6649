//! The call tree that all threads of a context share.
//!
//! - A *site* is a key together with the model, variant, phase and device that it ran in. Each
//!   becomes one row.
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
//! This file works out a span's identity, which is always exact. `placing.rs` decides where its node
//! hangs, and keeps the tree small whatever a host does.

use std::iter;

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_model::{Kind, Phase};

use super::names::{NO_NAME, OTHER_CALLERS};
use super::{Interner, Role, SpanKey};
use crate::memory::Budget;

/// This leaves the top three bits of each half of a [`Scope`] free.
const MAX_NODES: u32 = 1 << 29;
const UNSAMPLED: u64 = 1 << 61;

/// Where a span begins. The low half is a node, and the high half is the *stand-in* for that node:
/// "(other callers)", which forgets the path but keeps all that is [`Inherited`].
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
        let stand_in = (self.unmarked().0 >> 32) as u32;
        Self::new(stand_in, stand_in)
    }

    /// The same place, marked as being in a run that the overhead budget left out. Only frames have the mark.
    pub fn unsampled(self) -> Self {
        Self(self.0 | UNSAMPLED)
    }

    #[inline(always)]
    pub fn is_unsampled(self) -> bool {
        self.0 & UNSAMPLED != 0
    }

    #[inline(always)]
    pub fn unmarked(self) -> Self {
        Self(self.0 & !UNSAMPLED)
    }

    /// This place, with the mark if `other` has it.
    pub fn marked_like(self, other: Self) -> Self {
        Self(self.0 | other.0 & UNSAMPLED)
    }
}

/// What a run gives to all that is inside it, with names as numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct RunName {
    pub model: u32,
    pub variant: u32,
    pub phase: Phase,
}

/// A row's identity, with names as numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Site {
    pub key: SpanKey<u32>,
    pub run: RunName,
    pub device: u32,
    /// The site of the partition around a delegate's op, or of what a status may be about.
    pub within: Option<u32>,
}

/// What a span takes over from the spans around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Inherited {
    name: RunName,
    device: u32,
    /// The node of the innermost run on the same thread.
    run: Option<u32>,
    /// The site of the outermost pass.
    pass: Option<u32>,
    /// The site of the innermost op.
    op: Option<u32>,
    /// Just where a path crosses to another thread: the site of the parent there.
    parent_elsewhere: Option<u32>,
    /// Whether this is part of some row's worker time.
    is_helping: bool,
    /// Whether some of the spans that are open around it may be missing from its path.
    pub is_path_cut: bool,
}

impl Inherited {
    fn site(&self, key: SpanKey<u32>) -> Site {
        Site { key, run: self.name, device: self.device, within: None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Node {
    /// The root is node 0, and its own parent. Every other node comes after its parent.
    pub parent: u32,
    /// `None` for the root, and where a path crosses to another thread. Call paths skip such nodes.
    pub site: Option<u32>,
    /// For a worker: the site of its parent on the other thread.
    pub works_for: Option<u32>,
    pub(super) is_outermost_pass: bool,
    /// For the spans inside it. A run's own node is missing here, since it has no number yet.
    pub(super) inherited: Inherited,
    pub(super) depth: u8,
}

impl Node {
    /// Whether it is a worker with the identity of its parent.
    pub fn is_shard(&self) -> bool {
        self.site.is_some() && self.works_for == self.site
    }
}

/// As much of a [`Node`] as a profile needs.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct PathNode {
    pub parent: u32,
    pub site: Option<u32>,
    pub works_for: Option<u32>,
    pub is_helping: bool,
}

impl From<&Node> for PathNode {
    fn from(node @ &Node { parent, site, works_for, .. }: &Node) -> Self {
        Self { parent, site, works_for, is_helping: node.inherited.is_helping }
    }
}

/// What is unusual about the spans of one key in one scope.
pub mod traits {
    pub const OUTERMOST_PASS: u8 = 1;
    /// A pass with the identity of the outermost one, which may have been left open.
    pub const LIKE_OUTERMOST_PASS: u8 = 2;
    /// Its path has its own site in it.
    pub const REPEATS: u8 = 4;
    /// A span of its own row may be open around it, so its begin has to look.
    pub const MAY_RECURSE: u8 = 8;
    /// A run inside a run of another model or phase, whose time it is part of.
    pub const INNER_RUN: u8 = 16;
}

/// Where a key landed in the tree.
pub struct Placement {
    /// The scope that was asked for, or its stand-in if the site has too many callers.
    pub outside: Scope,
    /// The scope of what begins inside it. Its node is the key's own.
    pub inside: Scope,
    /// `None` for what adds no call to any row: a shard, or a crossing to another thread.
    pub site: Option<u32>,
    /// The key's graph or, for a delegate's op that gave none, its partition's.
    pub graph: i64,
    /// The node of the run whose totals it is part of.
    pub run: Option<u32>,
    /// See [`traits`].
    pub traits: u8,
}

/// What has been learnt about a site.
#[derive(Clone, Copy, Default)]
pub(super) struct SiteUse {
    pub nodes: u16,
    /// How often it has been placed beside a span rather than inside it.
    pub moves: u16,
    /// See [`overlap`](super::overlap).
    pub overlap: u8,
}

#[derive(Default)]
pub struct CallTree {
    pub(super) sites: Interner<Site>,
    pub(super) nodes: Interner<Node>,
    /// By site.
    pub(super) uses: Vec<SiteUse>,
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

    /// The run that a scope is in, on whichever thread.
    pub fn run_around(&self, scope: Scope) -> Option<RunName> {
        let Inherited { name, run, .. } = self.inherited_inside(scope.node());
        (run.is_some() || name != RunName::default()).then_some(name)
    }

    /// Finds or makes the node of `key` in `scope`. `variant` is for a run. `None` if there is no memory.
    pub fn place(
        &mut self,
        scope: Scope,
        key: SpanKey<u32>,
        variant: u32,
        budget: &Budget,
    ) -> Option<Placement> {
        let around = self.inherited_inside(scope.node());
        let site = match key.role {
            Role::Elsewhere => None,
            _ => Some(self.intern_site(self.site_of(key, variant, scope, &around), budget)?),
        };
        let is_pass = key.kind == Kind::Pass && key.role.is_span();
        let wanted = Node {
            site,
            works_for: around.parent_elsewhere.filter(|_| key.role.is_span()),
            is_outermost_pass: is_pass && around.pass.is_none(),
            inherited: self.pass_on(around, scope, key, site),
            ..Node::default()
        };
        let (outside, node) = self.hang(wanted, scope, key.role);
        let number = self.intern_node(node, budget)?;
        let stand_in = self.stand_in(self.inherited_inside(number), budget)?;

        let repeats = key.role == Role::Span && self.callers(scope.node()).any(|(_, it)| it.site == site);
        let is_unsure = key.role == Role::Span && (around.is_path_cut || outside != scope);
        let (outer, own) = (around.name, node.inherited.name);
        let bit = |bit: u8, is_set: bool| if is_set { bit } else { 0 };
        Some(Placement {
            outside,
            inside: Scope::new(number, stand_in),
            site: site.filter(|_| !node.is_shard()),
            graph: site.map_or(-1, |site| self.sites.get(site).key.graph),
            run: node.inherited.run.filter(|_| node.inherited.device == NO_NAME),
            traits: bit(traits::OUTERMOST_PASS, node.is_outermost_pass)
                | bit(traits::LIKE_OUTERMOST_PASS, is_pass && node.inherited.pass == site)
                | bit(traits::REPEATS, repeats)
                | bit(traits::MAY_RECURSE, repeats || is_unsure)
                | bit(
                    traits::INNER_RUN,
                    around.run.is_some() && (outer.model, outer.phase) != (own.model, own.phase),
                ),
        })
    }

    fn site_of(&self, key: SpanKey<u32>, variant: u32, scope: Scope, around: &Inherited) -> Site {
        let mut site = around.site(key);
        let innermost = self.nodes.get(scope.node()).site;
        match key.role {
            Role::Run(phase) => {
                let run = RunName { model: key.name, variant, phase };
                let key = SpanKey::unindexed(NO_NAME, Kind::Run).with_role(key.role);
                site = Site { key, run, device: NO_NAME, within: None };
            }
            Role::Status(_) if key.kind == Kind::Pass => site.within = innermost,
            Role::Status(_) if key.kind == Kind::DelegateTelemetry => {
                let is_about = |&op: &u32| {
                    let op = &self.sites.get(op).key;
                    op.kind.is_inside_delegate() && (key.index < 0 || key.index == op.index)
                };
                site.within = innermost.filter(is_about).or(around.op);
            }
            Role::Span | Role::SpanAfresh => {
                site.key.role = Role::Span;
                site.within = around.op.filter(|_| key.kind.is_inside_delegate());
                if let Some(op) = site.within.filter(|_| key.graph < 0) {
                    site.key.graph = self.sites.get(op).key.graph;
                }
            }
            Role::Status(_) | Role::Partition | Role::Elsewhere => {}
        }
        site
    }

    /// What is inherited inside a span of `key`, which begins in `scope`.
    fn pass_on(&self, around: Inherited, scope: Scope, key: SpanKey<u32>, site: Option<u32>) -> Inherited {
        let inside = Inherited { parent_elsewhere: None, ..around };
        match (key.role, key.kind) {
            (Role::Elsewhere, _) => {
                // Work on another device is not the parent's worker time, and a run only adds up the
                // time of its own thread.
                let device = key.index as u32;
                let parent = self.nodes.get(scope.node()).site.filter(|_| device == around.device);
                let is_helping = parent.is_some_and(|parent| !self.is_run(parent));
                Inherited { device, run: None, parent_elsewhere: parent, is_helping, ..around }
            }
            (Role::Run(_), _) => Inherited {
                name: site.map_or(around.name, |site| self.sites.get(site).run),
                device: around.device,
                pass: around.pass,
                ..Inherited::default()
            },
            (Role::Status(_), _) => inside,
            (_, Kind::Op) => Inherited { op: site, ..inside },
            (_, Kind::Pass) => Inherited { pass: around.pass.or(site), ..inside },
            _ => inside,
        }
    }

    fn intern_site(&mut self, site: Site, budget: &Budget) -> Option<u32> {
        let Self { sites, uses, .. } = self;
        let number = sites.intern_with(&site, budget, || budget.reserve(uses, 1).map(|()| site))?;
        uses.resize(sites.values().len(), SiteUse::default());
        Some(number)
    }

    fn intern_node(&mut self, node: Node, budget: &Budget) -> Option<u32> {
        let known = self.nodes.values().len();
        let number = self.nodes.intern(node, budget).filter(|&number| number < MAX_NODES)?;
        if let Some(site) = node.site.filter(|_| number as usize == known) {
            self.uses[site as usize].nodes = self.uses[site as usize].nodes.saturating_add(1);
        }
        Some(number)
    }

    fn stand_in(&mut self, inherited: Inherited, budget: &Budget) -> Option<u32> {
        let site =
            self.intern_site(inherited.site(SpanKey::unindexed(OTHER_CALLERS, Kind::Default)), budget)?;
        let inherited = Inherited { is_path_cut: true, ..inherited };
        let parent = inherited.run.unwrap_or(0);
        self.intern_node(Node { parent, site: Some(site), inherited, depth: 1, ..Node::default() }, budget)
    }

    fn inherited_inside(&self, number: u32) -> Inherited {
        let node = self.nodes.get(number);
        let is_run = node.site.is_some_and(|site| self.is_run(site));
        Inherited { run: if is_run { Some(number) } else { node.inherited.run }, ..node.inherited }
    }

    pub(super) fn is_run(&self, site: u32) -> bool {
        self.sites.get(site).key.kind == Kind::Run
    }

    /// A node and those above it, as far as they are on one thread.
    pub(super) fn ancestors(&self, number: u32) -> impl Iterator<Item = (u32, &Node)> + Clone {
        let at = |number: u32| (number, self.nodes.get(number));
        iter::successors(Some(at(number)), move |(_, node)| Some(at(node.parent)))
            .take_while(|(_, node)| node.site.is_some())
    }

    /// The [`Self::ancestors`] that are inside the innermost run.
    pub(super) fn callers(&self, number: u32) -> impl Iterator<Item = (u32, &Node)> + Clone {
        self.ancestors(number).take_while(|(_, node)| node.site.is_some_and(|site| !self.is_run(site)))
    }
}
