//! The identities that all threads of a context share: sites, which become rows, and the nodes of
//! the call tree. A thread only comes here the first time it meets one.
#![forbid(unsafe_code)]

use std::iter;

use crate::budget::Budget;
use crate::identity::interner::Interner;
use crate::identity::names::Names;
use crate::identity::settings::Settings;
use opmeter_model::{Kind, Phase};

/// Deeper spans are listed beside the deepest one. Their rows are exact all the same.
const MAX_DEPTH: u8 = 48;
/// Spans that overlap at random would otherwise make call paths without end.
const MAX_CALLERS: u16 = 256;
const OTHER_CALLERS: &[u8] = b"(other callers)";
const MAX_NODES: u32 = 1 << 30;
/// The number of the empty name, which is also the model of a host that names none.
const NO_NAME: u32 = 0;

/// Where a span begins: a node of the call tree, and the stand-in node that has the same
/// [`Setting`] but no callers. The top two bits are free.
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

    pub fn without_callers(self) -> Self {
        let stand_in = (self.0 >> 32) as u32;
        Self::new(stand_in, stand_in)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Span,
    /// A report with this status word.
    Status(u64),
    /// The name is the model's.
    Run(Phase),
    /// A partition that has no span; the index counts those of its graph.
    Partition,
    /// Not an event: a span of another thread, as a parent on this one.
    Elsewhere,
}

/// What tells one kind of event from another within a scope. An index that is absent is -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key<'a> {
    pub name: &'a [u8],
    pub kind: Kind,
    pub role: Role,
    pub index: i64,
    pub graph: i64,
}

impl<'a> Key<'a> {
    pub fn new(name: &'a [u8], kind: Kind, index: i64, graph: i64) -> Self {
        // A runtime event's two values are statuses, not indices.
        let (index, graph) = if kind == Kind::Runtime { (-1, -1) } else { (index.max(-1), graph.max(-1)) };
        Self { name, kind, role: Role::Span, index, graph }
    }

    pub fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }
}

/// A row's identity, with names as numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub model: u32,
    pub phase: Phase,
    pub name: u32,
    pub kind: Kind,
    pub role: Role,
    pub index: i64,
    pub graph: i64,
    /// The site of the partition around a delegate op, or of the pass that a status is about.
    pub within: Option<u32>,
}

/// What a span inherits from those around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Setting {
    model: u32,
    phase: Phase,
    /// The node of the innermost run on the same thread.
    pub run: Option<u32>,
    in_pass: bool,
    /// The site of the innermost op.
    op: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Node {
    /// The root is its own parent.
    pub parent: u32,
    /// `None` for a node that call paths pass over.
    pub site: Option<u32>,
    /// What it was begun in.
    pub setting: Setting,
    /// A pass inside itself.
    pub is_recursive: bool,
    depth: u8,
}

/// A registered id's key, with the name as a number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Registered {
    pub name: u32,
    pub kind: Kind,
    pub index: i64,
    pub graph: i64,
}

/// Where a key landed in the call tree.
pub struct Placed {
    pub name: u32,
    /// The scope asked for, or its stand-in if the site has too many callers.
    pub outside: Scope,
    pub inside: Scope,
    pub graph: i64,
    pub run: Option<u32>,
    pub is_outermost_pass: bool,
}

#[derive(Default)]
pub struct Catalog {
    pub names: Names,
    pub sites: Interner<Site>,
    pub nodes: Interner<Node>,
    pub registered: Interner<Registered>,
    pub settings: Settings,
    /// By site.
    callers: Vec<u16>,
}

impl Catalog {
    pub fn new(budget: &Budget) -> Option<Self> {
        let mut catalog = Self::default();
        catalog.names.intern(b"", budget)?;
        catalog.nodes.intern(Node::default(), budget)?;
        Some(catalog)
    }

    pub fn place(&mut self, mut outside: Scope, key: &Key, budget: &Budget) -> Option<Placed> {
        let name = self.names.intern(key.name, budget)?;
        let mut setting = self.setting_inside(outside.node());
        let site = match key.role {
            Role::Elsewhere => {
                setting.run = None;
                None
            }
            _ => Some(self.site(outside, &setting, name, key, budget)?),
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
        let node = self.node(Node { parent, site, setting, is_recursive, depth }, budget)?;
        let stand_in = self.stand_in(self.setting_inside(node), budget)?;
        Some(Placed {
            name,
            outside,
            inside: Scope::new(node, stand_in),
            graph: site.map_or(-1, |site| self.sites.get(site).graph),
            run: setting.run,
            is_outermost_pass: is_pass && !setting.in_pass,
        })
    }

    fn site(
        &mut self,
        outside: Scope,
        setting: &Setting,
        name: u32,
        key: &Key,
        budget: &Budget,
    ) -> Option<u32> {
        let Key { kind, role, index, graph, .. } = *key;
        let mut site =
            Site { model: setting.model, phase: setting.phase, name, kind, role, index, graph, within: None };
        match role {
            Role::Run(phase) => site = Site { model: name, phase, name: NO_NAME, ..site },
            Role::Status(_) if kind == Kind::Pass => site.within = self.nodes.get(outside.node()).site,
            Role::Span if kind.is_inside_delegate() => {
                site.within = setting.op;
                if let Some(op) = setting.op.filter(|_| graph < 0) {
                    site.graph = self.sites.get(op).graph;
                }
            }
            _ => {}
        }
        self.intern_site(site, budget)
    }

    fn intern_site(&mut self, site: Site, budget: &Budget) -> Option<u32> {
        budget.reserve(&mut self.callers, 1)?;
        let number = self.sites.intern(site, budget)?;
        self.callers.resize(self.sites.values().len(), 0);
        Some(number)
    }

    fn node(&mut self, node: Node, budget: &Budget) -> Option<u32> {
        let known = self.nodes.values().len();
        let number = self.nodes.intern(node, budget).filter(|&number| number < MAX_NODES)?;
        if let Some(site) = node.site.filter(|_| number as usize == known) {
            self.callers[site as usize] = self.callers[site as usize].saturating_add(1);
        }
        Some(number)
    }

    fn stand_in(&mut self, setting: Setting, budget: &Budget) -> Option<u32> {
        let site = Site {
            model: setting.model,
            phase: setting.phase,
            name: self.names.intern(OTHER_CALLERS, budget)?,
            kind: Kind::Default,
            role: Role::Span,
            index: -1,
            graph: -1,
            within: None,
        };
        let site = Some(self.intern_site(site, budget)?);
        self.node(
            Node { parent: setting.run.unwrap_or(0), site, setting, is_recursive: false, depth: 1 },
            budget,
        )
    }

    fn setting_inside(&self, number: u32) -> Setting {
        let node = self.nodes.get(number);
        let Some(site) = node.site.map(|site| self.sites.get(site)) else { return node.setting };
        match (site.role, site.kind) {
            (Role::Run(phase), _) => {
                Setting { model: site.model, phase, run: Some(number), op: None, ..node.setting }
            }
            (Role::Span | Role::Partition, Kind::Op) => Setting { op: node.site, ..node.setting },
            (Role::Span, Kind::Pass) => Setting { in_pass: true, ..node.setting },
            _ => node.setting,
        }
    }

    /// A node and those above it, as far as they are on one thread.
    fn ancestors(&self, number: u32) -> impl Iterator<Item = &Node> {
        iter::successors(Some(self.nodes.get(number)), |node| Some(self.nodes.get(node.parent)))
            .take_while(|node| node.site.is_some())
    }
}
