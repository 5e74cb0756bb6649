//! The compiled programs that an XSpace carries, and what they say about the ops that ran.
//!
//! It has every program that was alive, whether or not it ran, and has them before the events. So they are
//! set aside, and the few that ran are read at the end, one at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use super::hlo;
use super::plane::Plane;
use super::spool::{Spool, checked};
use super::wire::{Step, Stop, Stream};
use crate::producers::xla::split_program_name;
use crate::{limits, number};
use opmeter_model::{GraphKey, Kind, Name, OpId, OpInfo, Profile, Result};

struct Program {
    id: u64,
    module: Name,
    /// The number of the stat that it came in, until its plane has said whether that is HLO.
    stat: u64,
    offset: u64,
    length: u64,
}

#[derive(Default)]
pub struct Programs {
    all: Vec<Program>,
    /// How many of `all` are known to be HLO.
    checked: usize,
    is_full: bool,
    spool: Spool,
    /// The ids that events named.
    ran: BTreeSet<u64>,
}

impl Programs {
    pub(super) fn set_aside(
        &mut self,
        stream: &mut Stream<'_>,
        length: u64,
        program: (u64, &[u8]),
        stat: u64,
    ) -> Step<()> {
        if self.all.len() == limits::XPLANE_PROGRAMS {
            self.is_full = true;
            return stream.copy(length, |_| Ok(()));
        }
        // Its key in the table was its id in older releases. Its name has the id in all.
        let (key, name) = program;
        let (module, id) = split_program_name(name);
        let id = number::integer(id).map_or(key, |id| id as u64);
        let module = module[..module.len().min(1024)].into();
        self.all.push(Program { id, module, stat, offset: self.spool.length, length });
        self.spool.take_from(stream, length)
    }

    /// Takes the plane that the latest programs came in.
    pub(super) fn keep_only_hlo(&mut self, plane: &Plane) {
        let others = |program: &mut Program| !plane.is_stat_named(program.stat, "Hlo Proto");
        self.all.extract_if(self.checked.., others).for_each(drop);
        self.checked = self.all.len();
    }

    pub(super) fn note_run(&mut self, id: u64) {
        if self.ran.len() < limits::XPLANE_PROGRAMS {
            self.ran.insert(id);
        }
    }

    /// Gives each op its source line, its layer and its result's shape. Returns warnings.
    pub fn describe(mut self, profile: &mut Profile) -> Result<Vec<String>> {
        // By module and program, which on a TPU is the variant: each op, with the variants that it ran in.
        let mut ops = BTreeMap::<(Name, Option<u64>), BTreeMap<Name, BTreeSet<Name>>>::new();
        for key in profile.rows.keys().filter(|key| key.kind == Kind::Op) {
            let Some(name) = &key.name else { continue };
            let id = number::integer(key.variant.as_bytes()).map(|id| id as u64);
            let names = ops.entry((key.model.clone(), id)).or_default();
            names.entry(name.clone()).or_default().insert(key.variant.clone());
        }
        let mut by_module = BTreeMap::<&Name, BTreeMap<u64, &Program>>::new();
        for program in &self.all[..self.checked] {
            by_module.entry(&program.module).or_default().insert(program.id, program);
        }
        let (mut too_large, mut damaged, mut mixed) = (Vec::new(), Vec::new(), Vec::new());
        for ((module, id), variants) in &ops {
            let Some(programs) = by_module.get(module) else { continue };
            let names = &variants.keys().cloned().collect();
            let mut ran: Vec<&Program> = match id {
                Some(id) => programs.get(id).copied().into_iter().collect(),
                None => programs.values().copied().filter(|program| self.ran.contains(&program.id)).collect(),
            };
            mixed.extend((ran.len() > 1).then_some(module));
            if ran.is_empty() && id.is_none() {
                // Older events do not say which of a module's programs they are of.
                ran.extend(programs.values());
            }
            let mut described = BTreeMap::<Name, OpInfo>::new();
            for program in ran {
                if program.length > limits::XPLANE_PROGRAM_BYTES {
                    too_large.push(module);
                    continue;
                }
                match read(&mut self.spool, program).and_then(|proto| hlo::describe(&proto, names)) {
                    Ok(infos) => infos.into_iter().for_each(|(name, info)| agree(&mut described, name, info)),
                    Err(Stop::Failed(error)) => return Err(error),
                    Err(Stop::Damaged | Stop::CutShort) => damaged.push(module),
                }
            }
            for (name, info) in described {
                for variant in &variants[&name] {
                    let key = GraphKey { model: module.clone(), variant: variant.clone(), index: None };
                    let graph = profile.graphs.entry(key).or_default();
                    fill_in(graph.ops.entry(OpId::Name(name.clone())).or_default(), info.clone());
                }
            }
        }
        let limit = limits::XPLANE_PROGRAM_BYTES >> 20;
        let warnings = [
            (too_large, format!("no source lines from programs past the limit of {limit} MiB")),
            (damaged, "no source lines from programs whose HLO is damaged".into()),
            (mixed, "different programs ran under one name, and share their rows".into()),
        ];
        let listed =
            warnings.into_iter().filter_map(|(modules, what)| Some(format!("{what}: {}", list(&modules)?)));
        let unread = format!("no source lines from programs after the first {}", limits::XPLANE_PROGRAMS);
        Ok(listed.chain(self.is_full.then_some(unread)).collect())
    }
}

fn read(spool: &mut Spool, program: &Program) -> Step<Vec<u8>> {
    let mut proto = vec![0; program.length as usize];
    checked(spool.read_from(program.offset)?.read_exact(&mut proto))?;
    Ok(proto)
}

/// What the events said stays where the program says nothing.
fn fill_in(known: &mut OpInfo, info: OpInfo) {
    known.source = info.source.or(known.source.take());
    known.layer = info.layer.or(known.layer.take());
    known.cost.changed |= info.cost.changed;
    if !info.results.is_empty() {
        known.results = info.results;
    }
}

/// A row that several programs share keeps only what they agree on.
fn agree(described: &mut BTreeMap<Name, OpInfo>, name: Name, info: OpInfo) {
    let Some(known) = described.get_mut(&name) else {
        described.insert(name, info);
        return;
    };
    known.source.take_if(|source| info.source.as_ref() != Some(source));
    known.layer.take_if(|layer| info.layer.as_ref() != Some(layer));
    if known.results != info.results {
        known.results.clear();
        known.cost.changed = true;
    }
}

fn list(modules: &[&Name]) -> Option<String> {
    match modules {
        [] => None,
        [only] => Some(only.to_string()),
        [first, others @ ..] => Some(format!("{first} and {} more", others.len())),
    }
}
