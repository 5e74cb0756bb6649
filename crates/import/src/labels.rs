//! What events say they are: a row's key, and a role.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::json::unescape;
use super::limits;
use super::numbering::Numbering;
use super::producers::pytorch::Activity;
use super::producers::xla::Stats;
use opmeter_model::Result;
use opmeter_model::{Kind, Name, OpInfo, RowKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A span, op, pass or run, as its key says. If its span has a family, that is the run which it is, or is in.
    Fixed,
    /// A range that a program marked around a device's work. The gaps in it are not work, so it has no self time.
    Range,
    /// A span that is known by its name alone.
    Plain,
    /// A pass of XLA, inside which plain spans are passes too.
    Compile,
    /// An HLO instruction, whose span's family is its run. `marker` numbers the name that ends it.
    Instruction { marker: u32 },
    /// The `end: NAME` of an instruction.
    Marker { marker: u32 },
    /// As `Fixed`, from our own export, whose times were not rounded.
    Exact,
    /// A part of another thread's call, from our own export. It is worker time, and no call.
    Shard,
    /// A run whose ops were not measured, from our own export. It is in no call path.
    Unsampled,
    /// A duration without a measured start, from our own export.
    Added,
    /// A failure, from our own export.
    Status { source: u32, code: u32 },
    /// Not work.
    Ignored,
}

#[derive(Clone)]
pub struct Label {
    pub role: Role,
    pub key: Arc<RowKey>,
    /// The event's name.
    pub name: Name,
    /// What the trace says about its op, beyond its identity and the shapes of its calls.
    pub info: Option<Box<OpInfo>>,
    /// What its category would mean, if PyTorch turns out to have written the trace.
    pub activity: Option<Activity>,
    /// What its arguments would mean, if XLA's profiler turns out to have written the trace.
    pub stats: Option<Arc<Stats>>,
}

impl Label {
    pub fn new(role: Role, key: RowKey, name: Name) -> Self {
        Self { role, key: Arc::new(key), name, info: None, activity: None, stats: None }
    }

    /// A span that is known by its name alone.
    pub fn plain(name: Name) -> Self {
        Self::new(Role::Plain, RowKey::new(Kind::Default, name.clone()), name)
    }

    pub fn described(self, info: OpInfo) -> Self {
        Self { info: Some(Box::new(info)), ..self }
    }

    pub fn key_mut(&mut self) -> &mut RowKey {
        Arc::make_mut(&mut self.key)
    }

    /// Which of two spans with the same start and end is the outer, whatever their order in the file.
    pub fn nesting_rank(&self) -> (u8, u64) {
        let name = self.key.op_type.to_text();
        let level = match self.key.kind {
            Kind::Run => 0,
            _ if self.activity == Some(Activity::Step) => 0,
            _ if self.activity.is_some_and(Activity::is_innermost) => 6,
            _ if self.role == Role::Compile || name.contains("Adaptor") || name.contains("Wrapper") => 1,
            _ if name.contains("PassManager") => 2,
            Kind::Op => 4,
            kind if kind.is_inside_delegate() => 5,
            _ if name.ends_with("Analysis") || matches!(self.role, Role::Marker { .. }) => 6,
            _ => 3,
        };
        (level, FixedState::default().hash_one(&self.key))
    }
}

pub fn decode(raw: &[u8]) -> Name {
    Name::from(&*unescape(raw))
}

pub fn overflow_key(kind: Kind) -> RowKey {
    RowKey::new(kind, "(overflow)")
}

pub struct Labels(Numbering<Label>);

impl Default for Labels {
    fn default() -> Self {
        let overflow = |role, kind| Label::new(role, overflow_key(kind), "(overflow)".into());
        let reserved = vec![overflow(Role::Plain, Kind::Default), overflow(Role::Fixed, Kind::Op)];
        Self(Numbering::new(reserved, limits::NAMES, limits::ALL_NAMES_BYTES))
    }
}

impl Labels {
    /// The labels of the spans and of the ops for whose names there was no room.
    pub const OVERFLOW_SPAN: u32 = 0;
    pub const OVERFLOW_OP: u32 = 1;

    /// The label that `parts` identify within `family`, if it is known or there is room to make it.
    #[inline]
    pub fn find(&mut self, family: u8, parts: &[&[u8]], make: impl FnOnce() -> Label) -> Result<Option<u32>> {
        if parts.iter().any(|part| part.len() > limits::NAME_BYTES) {
            return Err(limits::exceeded(limits::NAME_BYTES >> 10, "KiB in one name"));
        }
        Ok(self.0.find(family, parts, |_| make()))
    }

    /// The label that `change` makes of another. `how` must identify the change.
    pub fn derive(&mut self, label: u32, how: &[&[u8]], change: impl FnOnce(&Label) -> Label) -> u32 {
        if label <= Self::OVERFLOW_OP {
            return label;
        }
        let number = label.to_ne_bytes();
        let found = self.0.find(0, &[&[&number[..]], how].concat(), |all| change(&all[label as usize]));
        found.unwrap_or(if self[label].key.kind.is_op() { Self::OVERFLOW_OP } else { Self::OVERFLOW_SPAN })
    }

    pub fn all(&self) -> &[Label] {
        &self.0.all
    }

    pub fn all_mut(&mut self) -> &mut [Label] {
        &mut self.0.all
    }
}

impl Index<u32> for Labels {
    type Output = Label;

    fn index(&self, label: u32) -> &Label {
        &self.0.all[label as usize]
    }
}

impl IndexMut<u32> for Labels {
    fn index_mut(&mut self, label: u32) -> &mut Label {
        &mut self.0.all[label as usize]
    }
}
