//! Numbers the distinct things that events say they are, so that a record need not hold text.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::{FixedState, RandomState};
use hashbrown::HashMap;

use super::json::unescape;
use super::limits;
use super::producers::onnx;
use opmeter_model::Result;
use opmeter_model::{Kind, Name, RowKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A span, op, pass or run, as its key says.
    Fixed,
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

pub struct Label {
    pub role: Role,
    pub key: Arc<RowKey>,
    /// The event's name.
    pub name: Name,
    pub node: Option<Box<onnx::Node>>,
}

impl Label {
    pub fn new(role: Role, key: RowKey, name: Name) -> Self {
        Self { role, key: Arc::new(key), name, node: None }
    }

    /// Which of two spans with the same start and end is the outer, whatever their order in the file.
    pub fn nesting_rank(&self) -> (u8, u64) {
        let name = self.key.op_type.to_text();
        let level = match self.key.kind {
            Kind::Run => 0,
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

pub struct Labels {
    pub all: Vec<Label>,
    positions: HashMap<Box<[u8]>, u32, RandomState>,
    plain_positions: HashMap<Box<[u8]>, u32, RandomState>,
    /// What is left of the budget for text.
    pub spare_bytes: usize,
    scratch: Vec<u8>,
}

impl Default for Labels {
    fn default() -> Self {
        let overflow = |role, kind| Label::new(role, overflow_key(kind), "(overflow)".into());
        Self {
            all: vec![overflow(Role::Plain, Kind::Default), overflow(Role::Fixed, Kind::Op)],
            positions: HashMap::default(),
            plain_positions: HashMap::default(),
            spare_bytes: limits::ALL_NAMES_BYTES,
            scratch: Vec::new(),
        }
    }
}

impl Labels {
    /// The labels of the spans and of the ops for whose names there was no room.
    pub const OVERFLOW_SPAN: u32 = 0;
    pub const OVERFLOW_OP: u32 = 1;

    /// The label that `parts` identify within `family`, if it is known or there is room to make it.
    pub fn find(&mut self, family: u8, parts: &[&[u8]], make: impl FnOnce() -> Label) -> Result<Option<u32>> {
        self.scratch.clear();
        self.scratch.push(family);
        for part in parts {
            self.scratch.extend_from_slice(&(checked(part)?.len() as u32).to_ne_bytes());
            self.scratch.extend_from_slice(part);
        }
        if let Some(&position) = self.positions.get(&self.scratch[..]) {
            return Ok(Some(position));
        }
        let position = self.add(self.scratch.len(), make);
        self.positions.extend(position.map(|position| (self.scratch[..].into(), position)));
        Ok(position)
    }

    /// The label of a span that has nothing but its name, which is the commonest kind.
    pub fn find_plain(&mut self, name: &[u8]) -> Result<Option<u32>> {
        if let Some(&position) = self.plain_positions.get(name) {
            return Ok(Some(position));
        }
        let make = || Label::new(Role::Plain, RowKey::new(Kind::Default, decode(name)), decode(name));
        let position = self.add(checked(name)?.len(), make);
        self.plain_positions.extend(position.map(|position| (name.into(), position)));
        Ok(position)
    }

    #[cold]
    fn add(&mut self, text_bytes: usize, make: impl FnOnce() -> Label) -> Option<u32> {
        if self.positions.len() + self.plain_positions.len() == limits::NAMES {
            return None;
        }
        self.spare_bytes = self.spare_bytes.checked_sub(text_bytes)?;
        self.all.push(make());
        Some(self.all.len() as u32 - 1)
    }
}

fn checked(name: &[u8]) -> Result<&[u8]> {
    if name.len() <= limits::NAME_BYTES {
        Ok(name)
    } else {
        Err(limits::exceeded(limits::NAME_BYTES >> 10, "KiB in one name"))
    }
}
