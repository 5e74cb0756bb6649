//! ONNX Runtime's nodes and sessions.

use crate::event::Event;
use crate::json::{Scan, Scanner};
use crate::labels::{Label, Labels, Role, decode};
use crate::number;
use opmeter_cost::hosts::onnx::element_type;
use opmeter_model::Result;
use opmeter_model::{ArrayShape, Dim, Kind, Name, OpInfo, Phase, RowKey, Shape};

/// What a node's events say about it.
pub struct Node {
    provider: Name,
    index: Name,
    /// When the earliest call began, and its shapes as JSON.
    first_call: Option<(i64, [Vec<u8>; 2])>,
}

pub fn is_node(event: &Event<'_>) -> bool {
    !event.args.op_name.is_empty() && (event.category == b"Node" || event.name.ends_with(b"_kernel_time"))
}

pub fn node(event: &Event<'_>, labels: &mut Labels) -> Result<u32> {
    let args = &event.args;
    let make = || {
        let name = decode(event.name.strip_suffix(b"_kernel_time").unwrap_or(event.name));
        let key = RowKey { name: Some(name), ..RowKey::new(Kind::Op, decode(args.op_name)) };
        // Older versions put an empty event on either side of each call.
        let is_fence = event.name.ends_with(b"_fence_before") || event.name.ends_with(b"_fence_after");
        let role = if is_fence { Role::Ignored } else { Role::Fixed };
        let node = Node { provider: decode(args.provider), index: decode(args.node_index), first_call: None };
        Label { node: (!is_fence).then(|| Box::new(node)), ..Label::new(role, key, decode(event.name)) }
    };
    let Some(label) = labels.find(b'n', &[event.name, args.op_name, args.provider, args.node_index], make)?
    else {
        return Ok(Labels::OVERFLOW_OP);
    };
    if let Some(node) = &mut labels.all[label as usize].node
        && let Some(time_ns) = number::nanoseconds(event.time)
        && node.first_call.as_ref().is_none_or(|&(first_ns, _)| time_ns < first_ns)
    {
        let freed = node.first_call.as_ref().map_or(0, |(_, [inputs, outputs])| inputs.len() + outputs.len());
        let needed = args.input_shapes.len() + args.output_shapes.len();
        if let Some(spare) = (labels.spare_bytes + freed).checked_sub(needed) {
            labels.spare_bytes = spare;
            node.first_call = Some((time_ns, [args.input_shapes.to_vec(), args.output_shapes.to_vec()]));
        }
    }
    Ok(label)
}

pub fn session(name: &[u8]) -> Label {
    let key = RowKey::new(Kind::Default, decode(name));
    let key = match name {
        b"model_run" => RowKey { kind: Kind::Run, ..key },
        b"model_loading_array" | b"model_loading_uri" | b"session_initialization" => {
            RowKey { phase: Phase::Init, ..key }
        }
        _ => key,
    };
    Label::new(Role::Fixed, key, decode(name))
}

impl Node {
    pub fn info(&self) -> OpInfo {
        let [operands, results] = match &self.first_call {
            Some((_, lists)) => lists.each_ref().map(|list| shapes(list).unwrap_or_default()),
            None => Default::default(),
        };
        let attributes = [("provider", &self.provider), ("node_index", &self.index)]
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(key, value)| (key.into(), value.clone()))
            .collect();
        let category = Some(self.provider.clone()).filter(|provider| !provider.is_empty());
        OpInfo { operands, results, attributes, category, ..OpInfo::default() }
    }
}

/// Reads a list like `[{"float": [1, 8]}, {"int64": []}]`.
fn shapes(list: &[u8]) -> Scan<Vec<Shape>> {
    let mut shapes = Vec::new();
    for tensor in elements(list)? {
        let mut scanner = Scanner::new(tensor);
        if scanner.eat(b'{')?
            && let Some(element) = scanner.key()?
        {
            let size = |text| number::integer(text)?.try_into().ok().map(Dim::Static);
            let dims = elements(scanner.value()?)?.into_iter().map(|text| size(text).unwrap_or(Dim::Unknown));
            shapes.push(Shape::Array(ArrayShape {
                element: element_type(element).unwrap_or_else(|| decode(element)),
                dims: Some(dims.collect()),
            }));
        }
    }
    Ok(shapes)
}

fn elements(array: &[u8]) -> Scan<Vec<&[u8]>> {
    let mut scanner = Scanner::new(array);
    let mut elements = Vec::new();
    if scanner.eat(b'[')? {
        while !scanner.eat(b']')? {
            elements.push(scanner.value()?);
            scanner.separator(b']')?;
        }
    }
    Ok(elements)
}
