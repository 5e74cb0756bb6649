//! The catalog's log in the live file. A node is there before any lane's journal names it.

use std::borrow::Cow;

use borsh::{BorshDeserialize, BorshSerialize};

use super::settings::SettingId;
use super::{Catalog, PathNode, Site};
use crate::mapped::Log;

/// Names, sites and nodes come in the order of their numbers.
#[derive(BorshSerialize, BorshDeserialize)]
pub enum CatalogItem<'a> {
    /// The whole catalog follows.
    Clear,
    Name(Cow<'a, [u8]>),
    Site(Site),
    Node(PathNode),
    /// More [`overlap`](super::overlap) bits for a site.
    Overlap(u32, u8),
    Setting(SettingId, Cow<'a, [u8]>),
}

pub struct Published {
    log: Log,
    /// How many names, sites and nodes it has.
    counts: [usize; 3],
}

impl Published {
    pub fn new(log: Log) -> Self {
        Self { log, counts: [0; 3] }
    }
}

impl Catalog<'_> {
    fn counts(&self) -> [usize; 3] {
        [self.names.all().len(), self.tree.sites().len(), self.tree.nodes().len()]
    }

    fn add_since(&self, [names, sites, nodes]: [usize; 3], log: &mut Log) {
        (names..self.names.all().len())
            .for_each(|number| log.add(&CatalogItem::Name(self.names.get(number as u32).bytes().into())));
        self.tree.sites()[sites..].iter().for_each(|&site| log.add(&CatalogItem::Site(site)));
        self.tree.nodes()[nodes..].iter().for_each(|node| log.add(&CatalogItem::Node(node.into())));
    }

    fn add_all(&self, log: &mut Log) {
        log.add(&CatalogItem::Clear);
        self.add_since([0; 3], log);
        for (site, used) in (0..).zip(&self.tree.uses).filter(|(_, used)| used.overlap != 0) {
            log.add(&CatalogItem::Overlap(site, used.overlap));
        }
        self.settings.all().for_each(|(id, value)| log.add(&CatalogItem::Setting(id, value.into())));
    }

    /// Adds the names, sites and nodes that are new, and any other `change` that has just been made.
    pub fn publish(&mut self, change: Option<CatalogItem>) {
        let counts = self.counts();
        let is_behind = |published: &mut Published| published.counts != counts || change.is_some();
        let Some(Published { mut log, counts: before }) = self.published.take_if(is_behind) else { return };
        let add_changes = |log: &mut Log| {
            self.add_since(before, log);
            change.iter().for_each(|item| log.add(item));
        };
        log.update(add_changes, |log| self.add_all(log));
        self.published = Some(Published { log, counts });
    }

    /// For a new file.
    pub fn publish_afresh(&mut self) {
        let Some(Published { mut log, .. }) = self.published.take() else { return };
        log.clear();
        log.replace(|log| self.add_all(log));
        self.published = Some(Published { log, counts: self.counts() });
    }
}
