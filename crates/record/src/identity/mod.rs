//! What an event is: its [`SpanKey`], and its place in the call tree.
//!
//! The [`Catalog`] numbers all of that once for the whole context. It is behind one lock, so a thread
//! only comes to it the first time it meets an event, and keeps the answer in its own cache.

mod call_tree;
mod interner;
mod key;
mod names;
mod placing;
mod published;
mod settings;
mod text;

pub use call_tree::{CallTree, PathNode, Placement, RunName, Scope, Site, traits};
pub use interner::{Interner, hash_of};
pub use key::{GivenKey, Role, SpanKey, Status, event_kind};
pub use names::{NO_NAME, OVERFLOW};
pub use placing::overlap;
pub use published::CatalogItem;
pub use text::{PackedText, Terminated, Text};

use self::names::Names;
use self::published::Published;
use self::settings::Settings;
use crate::mapped::Log;
use crate::memory::{Arena, Budget};

/// The number of a registered key. Never 0.
pub type Id = u32;

pub struct Catalog<'r> {
    pub names: Names<'r>,
    pub tree: CallTree,
    pub settings: Settings,
    /// The key of each id, from id 1.
    registered: Interner<SpanKey<u32>>,
    published: Option<Published>,
}

impl<'r> Catalog<'r> {
    pub fn new(log: Option<Log>, budget: &Budget) -> Option<Self> {
        let (names, tree) = (Names::new(budget)?, CallTree::new(budget)?);
        Some(Self {
            names,
            tree,
            settings: Settings::default(),
            registered: Interner::default(),
            published: log.map(Published::new),
        })
    }

    /// The same key always gives the same id.
    pub fn register(&mut self, key: SpanKey<&[u8]>, arena: &'r Arena, budget: &Budget) -> Option<Id> {
        let known = self.names.find(key.name).and_then(|name| self.registered.find(&key.with_name(name)));
        let number = known.or_else(|| {
            budget.has_room_for_rows().then_some(())?;
            let name = self.names.intern(key.name, arena, budget)?;
            self.registered.intern(key.with_name(name), budget)
        });
        number?.checked_add(1)
    }

    pub fn key_of_id(&self, id: Id) -> Option<SpanKey<Terminated<'r>>> {
        let key = self.registered.values().get(id.wrapping_sub(1) as usize)?;
        Some(key.with_name(self.names.get(key.name)))
    }

    /// Puts an event in the call tree. Also gives the context's own copy of its name.
    pub fn place(
        &mut self,
        outside: Scope,
        key: &SpanKey<&[u8]>,
        arena: &'r Arena,
        budget: &Budget,
    ) -> Option<(Placement, Terminated<'r>)> {
        let whole = self.names.intern(key.name, arena, budget)?;
        let kept = self.names.get(whole);
        let (name, variant) = match key.with_name(kept).model_and_variant() {
            Some((model, variant)) => (
                self.names.intern(model.bytes(), arena, budget)?,
                self.names.intern(variant.bytes(), arena, budget)?,
            ),
            None => (whole, NO_NAME),
        };
        let placement = self.tree.place(outside, key.with_name(name), variant, budget)?;
        self.publish(None);
        Some((placement, kept))
    }

    pub fn note_overlap(&mut self, site: u32, bits: u8) {
        self.tree.note_overlap(site, bits);
        self.publish(Some(CatalogItem::Overlap(site, bits)));
    }

    /// `origin` is the report's name and its source.
    pub fn set(
        &mut self,
        origin: (&[u8], u32),
        (key, value): (&[u8], &[u8]),
        arena: &'r Arena,
        budget: &Budget,
    ) -> Option<()> {
        let id = self.settings.set(&mut self.names, origin, (key, value), arena, budget)?;
        self.publish(Some(CatalogItem::Setting(id, value.into())));
        Some(())
    }
}
