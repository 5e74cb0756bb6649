//! The keys of a model's signatures, which the runtime does not give to a delegate.
//!
//! It does not copy the model, though: the names and weights of its tensors point into it. The model
//! starts a little before the lowest of those, at the `TFL3` from which its tables lead to the names.

use std::ops::Range;
use std::ptr;

use super::host::{self, Host};
use super::layout::IN_MODEL;
use opmeter_model::Name;
use opmeter_sys::binary;

const IDENTIFIER: u32 = u32::from_le_bytes(*b"TFL3");
/// In bytes. Only small tables and metadata come before a model's first name or weight.
const LONGEST_SEARCH: usize = 64 << 20;

// The numbers of the fields in TFLite's schema.
const MODEL_SUBGRAPHS: usize = 2;
const MODEL_SIGNATURES: usize = 7;
const SUBGRAPH_TENSORS: usize = 0;
const TENSOR_NAME: usize = 3;
const SIGNATURE_KEY: usize = 2;
const SIGNATURE_SUBGRAPH: usize = 4;

/// The subgraph and key of each signature. `None` if the model is not found, as when a program has
/// built its graph by hand.
pub fn find(hosts: &[Host]) -> Option<Vec<(usize, Name)>> {
    let tensors = || {
        hosts.iter().enumerate().flat_map(|(graph, host)| {
            (0..host.tensor_count()).filter_map(move |at| Some((graph, at as usize, host.raw_tensor(at)?)))
        })
    };
    // SAFETY: a tensor's name is null or a C string.
    let name_length = |tensor: &super::layout::Tensor| unsafe { host::text(tensor.name) }.len();
    let (graph, index, named) = tensors().find(|(.., tensor)| name_length(tensor) > 0)?;
    let name = named.name.expose_provenance();
    let memory = Memory(binary::readable_around(name)?);
    // In a flatbuffer, a string comes after its length.
    (memory.number(name - 4)? == name_length(named)).then_some(())?;

    let starts = tensors().flat_map(|(.., tensor)| {
        let weights = (tensor.allocation == IN_MODEL).then(|| tensor.data.addr());
        weights.into_iter().chain((name_length(tensor) > 0).then(|| tensor.name.addr()))
    });
    // Weights may be kept apart from the model, and a search from there would be in other memory.
    let lowest = starts.filter(|start| memory.0.contains(start)).min()?;
    let leads_to_name = |model: &usize| {
        let subgraph = memory.item(*model, MODEL_SUBGRAPHS, graph);
        let tensor = subgraph.and_then(|subgraph| memory.item(subgraph, SUBGRAPH_TENSORS, index));
        tensor.and_then(|tensor| memory.child(tensor, TENSOR_NAME)) == Some(name - 4)
    };
    // Strings are aligned to four bytes from the model's start, which itself may not be aligned.
    let first = lowest - (lowest.wrapping_sub(name) % 4);
    let places = (1..LONGEST_SEARCH / 4).map_while(|words| {
        let at = first.checked_sub(4 * words)?;
        Some((at, memory.number(at)?))
    });
    let identifiers = places.filter(|&(_, word)| word == IDENTIFIER as usize);
    let model = identifiers.filter_map(|(at, _)| memory.follow(at - 4)).find(leads_to_name)?;

    let signatures = (0..).map_while(|at| memory.item(model, MODEL_SIGNATURES, at));
    let signature = |table| {
        let subgraph = memory.field(table, SIGNATURE_SUBGRAPH).map_or(Some(0), |at| memory.number(at))?;
        Some((subgraph, memory.string(memory.child(table, SIGNATURE_KEY)?)?))
    };
    signatures.map(signature).collect()
}

/// Readable addresses that hold a flatbuffer. Nothing outside them is read.
struct Memory(Range<usize>);

impl Memory {
    fn bytes<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        let is_inside = self.0.start <= at && at.checked_add(N)? <= self.0.end;
        // SAFETY: the addresses are mapped for reading, and any bytes will do.
        is_inside.then(|| unsafe { ptr::with_exposed_provenance::<[u8; N]>(at).read_volatile() })
    }

    fn number(&self, at: usize) -> Option<usize> {
        Some(u32::from_le_bytes(self.bytes(at)?) as usize)
    }

    fn follow(&self, at: usize) -> Option<usize> {
        at.checked_add(self.number(at)?)
    }

    /// Where a table keeps a field, unless it has its default value.
    fn field(&self, table: usize, field: usize) -> Option<usize> {
        let layout = table.wrapping_sub(i32::from_le_bytes(self.bytes(table)?) as usize);
        let entry = |offset| Some(usize::from(u16::from_le_bytes(self.bytes(layout.checked_add(offset)?)?)));
        let offset = 4 + 2 * field;
        (offset < entry(0)?).then(|| entry(offset))?.filter(|&place| place != 0).map(|place| table + place)
    }

    fn child(&self, table: usize, field: usize) -> Option<usize> {
        self.follow(self.field(table, field)?)
    }

    /// One of the tables that a field lists.
    fn item(&self, table: usize, field: usize, index: usize) -> Option<usize> {
        let list = self.child(table, field)?;
        (index < self.number(list)?).then(|| self.follow(list + 4 + 4 * index))?
    }

    fn string(&self, at: usize) -> Option<Name> {
        let bytes = (0..self.number(at)?).map(|offset| Some(self.bytes::<1>(at + 4 + offset)?[0]));
        bytes.collect::<Option<Vec<u8>>>().map(Name::from)
    }
}
