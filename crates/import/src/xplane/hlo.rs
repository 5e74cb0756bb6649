//! What a module in XLA's binary form, an `HloProto`, says about where its instructions came from.
//!
//! An instruction names a stack frame, which names a location, which names a file and a line. Each is a
//! position in a table of the module, counted from 1. Older modules have the file and line in the instruction.

use std::collections::{BTreeMap, BTreeSet};

use super::wire::{Step, Value, fields, numbers};
use crate::limits;
use crate::producers::xla::layer_of;
use opmeter_cost::ingest::kernel_name;
use opmeter_model::{ArrayShape, Dim, Name, OpInfo, Shape};

/// A path or an op's name is cut here.
const LONGEST_TEXT: usize = 1024;

/// By XLA's number for each. Tuples and buffers, which are not elements, have no name.
const ELEMENTS: [&str; 37] = [
    "",
    "pred",
    "s8",
    "s16",
    "s32",
    "s64",
    "u8",
    "u16",
    "u32",
    "u64",
    "f16",
    "f32",
    "f64",
    "",
    "opaque",
    "c64",
    "bf16",
    "token",
    "c128",
    "f8e5m2",
    "f8e4m3fn",
    "s4",
    "u4",
    "f8e4m3b11fnuz",
    "f8e5m2fnuz",
    "f8e4m3fnuz",
    "s2",
    "u2",
    "f8e4m3",
    "f8e3m4",
    "s1",
    "u1",
    "f4e2m1fn",
    "f8e8m0fnu",
    "",
    "f6e3m2fn",
    "f6e2m3fn",
];
const TUPLE: u64 = 13;

/// Describes those of `names` that the module has, as instructions or as their kernels.
pub fn describe(proto: &[u8], names: &BTreeSet<Name>) -> Step<BTreeMap<Name, OpInfo>> {
    let module = bytes(proto, 1)?;
    let mut found = BTreeMap::new();
    for computation in each(module, 3) {
        for instruction in each(computation?, 2) {
            let instruction = instruction?;
            let name = Name::from(cut(bytes(instruction, 1)?));
            if names.contains(&name) {
                found.insert(name, instruction);
            } else if let Some(kernel) = names.get(&kernel_name(&name)) {
                found.entry(kernel.clone()).or_insert(instruction);
            }
        }
    }
    let origins = origins(module, &found)?;
    let frames = frame_sources(bytes(module, 17)?, origins.iter().map(|origin| origin.frame))?;
    let mut described = BTreeMap::new();
    for ((name, instruction), origin) in found.into_iter().zip(origins) {
        let results = Vec::from_iter(shape(bytes(instruction, 3)?, &mut { limits::SHAPE_PARTS })?);
        let source = frames.get(&origin.frame).cloned().flatten().or(origin.source);
        let layer = layer_of(cut(bytes(bytes(instruction, 7)?, 2)?));
        described.insert(name, OpInfo { source, layer, results, ..OpInfo::default() });
    }
    Ok(described)
}

/// An instruction's stack frame, or 0, and the source that it states itself.
#[derive(Clone, Default, PartialEq)]
struct Origin {
    frame: u64,
    source: Option<Name>,
}

impl Origin {
    fn of(instruction: &[u8]) -> Step<Self> {
        let metadata = bytes(instruction, 7)?;
        Ok(Self { frame: number(metadata, 15)?, source: source(bytes(metadata, 3)?, number(metadata, 4)?) })
    }
}

/// As in a module's text, a fusion that has no origin takes that of the last instruction inside it that does.
fn origins(module: &[u8], found: &BTreeMap<Name, &[u8]>) -> Step<Vec<Origin>> {
    let (mut origins, mut waiting) = (Vec::new(), BTreeMap::<u64, Vec<usize>>::new());
    for instruction in found.values() {
        let origin = Origin::of(instruction)?;
        if origin == Origin::default() && matches!(bytes(instruction, 2)?, b"fusion" | b"async-start") {
            let called = fields(instruction).flatten().find(|(field, _)| *field == 38);
            if let Some(id) = called.and_then(|(_, ids)| numbers(ids).next()) {
                waiting.entry(id).or_default().push(origins.len());
            }
        }
        origins.push(origin);
    }
    for computation in each(module, 3) {
        let computation = computation?;
        let Some(callers) = waiting.remove(&number(computation, 5)?) else { continue };
        let mut last = Origin::default();
        for instruction in each(computation, 2) {
            last = Some(Origin::of(instruction?)?).filter(|it| *it != Origin::default()).unwrap_or(last);
        }
        callers.into_iter().for_each(|caller| origins[caller] = last.clone());
    }
    Ok(origins)
}

/// The source of each of the frames that `ids` name.
fn frame_sources(tables: &[u8], ids: impl Iterator<Item = u64>) -> Step<BTreeMap<u64, Option<Name>>> {
    let frames = look_up(tables, 4, ids.map(Ok))?;
    let locations = look_up(tables, 3, frames.values().map(|frame| number(frame, 1)))?;
    let files = look_up(tables, 1, locations.values().map(|location| number(location, 1)))?;
    let mut lines = BTreeMap::new();
    for (id, location) in locations {
        let file = files.get(&number(location, 1)?).copied().unwrap_or_default();
        lines.insert(id, source(file, number(location, 3)?));
    }
    frames.into_iter().map(|(id, frame)| Ok((id, lines.get(&number(frame, 1)?).cloned().flatten()))).collect()
}

fn source(file: &[u8], line: u64) -> Option<Name> {
    let is_known = !file.is_empty() && (1..=i32::MAX as u64).contains(&line);
    is_known.then(|| [cut(file), b":", line.to_string().as_bytes()].concat()[..].into())
}

fn cut(text: &[u8]) -> &[u8] {
    &text[..text.len().min(LONGEST_TEXT)]
}

/// The entries that `ids` name in one of the tables.
fn look_up(tables: &[u8], table: u32, ids: impl Iterator<Item = Step<u64>>) -> Step<BTreeMap<u64, &[u8]>> {
    let ids = ids.collect::<Step<BTreeSet<u64>>>()?;
    let wanted = (1..).zip(each(tables, table)).filter(|(id, _)| ids.contains(id));
    wanted.map(|(id, entry)| Ok((id, entry?))).collect()
}

/// `None` for one with an unknown element, or with more arrays, tuples and dimensions than `spare_parts`.
fn shape(message: &[u8], spare_parts: &mut usize) -> Step<Option<Shape>> {
    let (mut element, mut sizes, mut members, mut are_bounds) = (0, Vec::new(), Vec::new(), Vec::new());
    for field in fields(message) {
        match field? {
            (2, Value::Number(number)) => element = number,
            (3, value) => sizes.extend(numbers(value).take((*spare_parts + 1).saturating_sub(sizes.len()))),
            (4, Value::Bytes(member)) => {
                let Some(spare) = spare_parts.checked_sub(1) else { return Ok(None) };
                *spare_parts = spare;
                let Some(member) = shape(member, spare_parts)? else { return Ok(None) };
                members.push(member);
            }
            (6, value) => are_bounds.extend(numbers(value).take(limits::SHAPE_PARTS - are_bounds.len())),
            _ => {}
        }
    }
    if element == TUPLE {
        return Ok(Some(Shape::Tuple(members)));
    }
    let name = usize::try_from(element).ok().and_then(|at| ELEMENTS.get(at)).filter(|name| !name.is_empty());
    let Some((&name, spare)) = name.zip(spare_parts.checked_sub(sizes.len())) else { return Ok(None) };
    *spare_parts = spare;
    let dims = sizes.iter().enumerate().map(|(at, &size)| match are_bounds.get(at) {
        _ if size > i64::MAX as u64 => Dim::Unknown,
        Some(1..) => Dim::Bounded(size),
        _ => Dim::Static(size),
    });
    Ok(Some(Shape::Array(ArrayShape { element: name.into(), dims: Some(dims.collect()) })))
}

/// The strings or messages of a repeated field.
fn each(message: &[u8], wanted: u32) -> impl Iterator<Item = Step<&[u8]>> {
    fields(message).filter_map(move |field| match field {
        Ok((field, Value::Bytes(bytes))) if field == wanted => Some(Ok(bytes)),
        Ok(_) => None,
        Err(stop) => Some(Err(stop)),
    })
}

fn bytes(message: &[u8], field: u32) -> Step<&[u8]> {
    each(message, field).next().unwrap_or(Ok(&[]))
}

fn number(message: &[u8], wanted: u32) -> Step<u64> {
    fields(message).try_fold(0, |last, field| match field? {
        (field, Value::Number(number)) if field == wanted => Ok(number),
        _ => Ok(last),
    })
}
