//! An op's shapes and FLOPs, from the inputs that `record_shapes` adds to its event.

use std::sync::Arc;

use crate::calls::{Call, Calls, Shapes};
use crate::event::Event;
use crate::json::elements;
use crate::labels::decode;
use crate::number;
use opmeter_cost::hosts::aten::{self, Arguments, Formula};
use opmeter_model::{ArrayShape, Dim, Name, Shape};

pub fn call(event: &Event<'_>, calls: &mut Calls) -> u32 {
    let args = &event.args;
    if args.input_dims.is_empty() || aten::is_bookkeeping(event.name) {
        return Calls::PLAIN;
    }
    let formula = Formula::of(event.name);
    // Other ops' values, such as a learning rate, would make every call a new one.
    let (name, values) = if formula.is_some() { (event.name, args.input_values) } else { (&[][..], &[][..]) };
    calls.find(b't', &[name, args.input_dims, args.input_types, values], || {
        let tensor = |(element, dims): (&[u8], &[u8])| {
            let sizes = elements(dims).map(|size| u64::try_from(number::integer(size)?).ok());
            element_type(element).zip(sizes.collect())
        };
        let tensors = elements(args.input_types).zip(elements(args.input_dims)).map(tensor).collect();
        let inputs = Inputs { tensors, values: elements(values).collect() };
        let shape = |(element, dims): &(Name, Vec<u64>)| {
            let dims = Some(dims.iter().copied().map(Dim::Static).collect());
            Shape::Array(ArrayShape { element: element.clone(), dims })
        };
        let operands: Vec<Shape> = inputs.tensors.iter().flatten().map(shape).collect();
        let text = operands.iter().map(Shape::to_string).collect::<Vec<_>>().join(" ");
        Call {
            flops: formula.and_then(|formula| formula.flops(&inputs)),
            shapes: Some(Arc::new(Shapes { operands, results: Vec::new() })),
            ..Call::with_detail(text.as_bytes())
        }
    })
}

/// In XLA's spelling, from C++'s. `None` for an input that is no tensor.
fn element_type(name: &[u8]) -> Option<Name> {
    let known = match name {
        b"float" => "f32",
        b"double" => "f64",
        b"c10::Half" | b"struct c10::Half" => "f16",
        b"c10::BFloat16" | b"struct c10::BFloat16" => "bf16",
        b"bool" => "pred",
        b"signed char" => "s8",
        b"unsigned char" => "u8",
        b"short" | b"short int" => "s16",
        b"int" => "s32",
        b"long" | b"long int" | b"long long" | b"__int64" => "s64",
        b"c10::complex<float>" => "c64",
        b"c10::complex<double>" => "c128",
        // Other types of tensor are in a namespace, or in lower case. Kinds of value, such as `Scalar`, are not.
        [b'a'..=b'z', ..] => return Some(decode(name.strip_prefix(b"c10::").unwrap_or(name))),
        _ => return None,
    };
    Some(known.into())
}

struct Inputs<'a> {
    tensors: Vec<Option<(Name, Vec<u64>)>>,
    /// As Python would print them.
    values: Vec<&'a [u8]>,
}

fn integer(text: &[u8]) -> Option<i64> {
    match text.trim_ascii() {
        b"False" => Some(0),
        b"True" => Some(1),
        digits => number::integer(digits)?.try_into().ok(),
    }
}

impl Arguments for Inputs<'_> {
    fn dims(&self, position: usize) -> Option<&[u64]> {
        Some(&self.tensors.get(position)?.as_ref()?.1)
    }

    fn item(&self, position: usize, item: usize) -> Option<i64> {
        let list = self.values.get(position)?.strip_prefix(b"[")?.strip_suffix(b"]")?;
        integer(if list.contains(&b',') { list.split(|&byte| byte == b',').nth(item)? } else { list })
    }

    fn flag(&self, position: usize) -> Option<bool> {
        Some(integer(self.values.get(position)?)? != 0)
    }
}
