//! Reads the catalog and the descriptions from their logs.

use opmeter_model::{Name, Process, Profile, Result, SettingsKey};

use crate::identity::{CatalogItem, PathNode};
use crate::mapped::damaged;
use crate::shared::{Amendments, Described};
use crate::snapshot::Identities;

/// Far past what the call tree allows, and far short of what would overflow the stack.
const DEEPEST: usize = 1000;

pub struct Descriptions {
    /// The one that a snapshot would start from.
    pub profile: Profile,
    pub amendments: Amendments,
    pub process: Process,
    pub event_cost_ps: Option<u64>,
}

pub fn descriptions(items: Vec<Described>) -> Result<Descriptions> {
    let load = |bytes: &[u8]| {
        opmeter_capture::from_bytes(bytes).map_err(|_| damaged("a description makes no sense"))
    };
    let start = items.iter().rposition(|item| matches!(item, Described::Facts(_))).unwrap_or(0);
    let (mut profile, mut amendments, mut found) = (Profile::default(), Amendments::default(), None);
    for item in items.into_iter().skip(start) {
        match item {
            Described::Facts(facts) => {
                found = load(&facts.process)?.processes.pop().map(|it| (it, facts.event_cost_ps))
            }
            Described::AllButGraphs(bytes) => profile = Profile { graphs: profile.graphs, ..load(&bytes)? },
            Described::Amendments(newest) => amendments = newest.into_owned(),
            Described::Graphs(bytes) => {
                for (key, part) in load(&bytes)?.graphs {
                    let graph = profile.graphs.entry(key).or_default();
                    (graph.name, graph.is_entry) = (part.name, part.is_entry);
                    graph.ops.extend(part.ops);
                }
            }
        }
    }
    let (process, event_cost_ps) = found.ok_or_else(|| damaged("it names no process"))?;
    Ok(Descriptions { profile, amendments, process, event_cost_ps })
}

/// Also gives `profile` the settings.
pub fn identities(items: Vec<CatalogItem>, profile: &mut Profile) -> Result<Identities> {
    let start = items.iter().rposition(|item| matches!(item, CatalogItem::Clear)).unwrap_or(0);
    let mut known =
        Identities { names: Vec::new(), sites: Vec::new(), nodes: Vec::new(), overlaps: Vec::new() };
    let mut depths = Vec::new();
    let mut add = |item| {
        let name = |number: u32| known.names.get(number as usize).cloned();
        let is_site = |site: Option<u32>| site.is_none_or(|site| (site as usize) < known.sites.len());
        match item {
            CatalogItem::Clear => {}
            CatalogItem::Name(bytes) => known.names.push(Name::from(&*bytes)),
            CatalogItem::Site(site) => {
                let names = [site.key.name, site.run.model, site.run.variant, site.device];
                (names.into_iter().all(|number| name(number).is_some()) && is_site(site.within))
                    .then_some(())?;
                known.sites.push(site);
                known.overlaps.push(0);
            }
            CatalogItem::Node(node @ PathNode { parent, site, works_for, .. }) => {
                let depth = if depths.is_empty() && site.is_none() && parent == 0 {
                    0
                } else {
                    *depths.get(parent as usize)? + 1
                };
                (depth <= DEEPEST && is_site(site) && is_site(works_for)).then_some(())?;
                known.nodes.push(node);
                depths.push(depth);
            }
            CatalogItem::Overlap(site, bits) => *known.overlaps.get_mut(site as usize)? |= bits,
            CatalogItem::Setting((report, source, key), value) => {
                profile.settings.insert(
                    SettingsKey { name: name(report)?, source, key: name(key)? },
                    Name::from(&*value),
                );
            }
        }
        Some(())
    };
    let is_sound = items.into_iter().skip(start).try_for_each(&mut add).is_some() && !known.nodes.is_empty();
    if is_sound { Ok(known) } else { Err(damaged("its names and call paths make no sense")) }
}
