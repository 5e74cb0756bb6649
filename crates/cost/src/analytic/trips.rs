//! Finds a while loop's *trip count*: how often its body runs.
//!
//! A loop passes one value, its *state*, from each trip to the next. That is usually a tuple with a
//! counter somewhere inside. The count can be worked out if the condition compares two integers that each
//! start at a constant and change by a constant on every trip.
//!
//! To see whether that is so, [`Tracer`] follows a value backwards through tuples, copies, calls and
//! additions until it is a [`Sum`]: one part of the state plus a constant. It does that in three places:
//!
//! | traced from | gives |
//! | --- | --- |
//! | the condition's result | the two sides of the comparison |
//! | the loop's operand | where each side starts |
//! | the body's result | by how much each side moves in a trip |
//!
//! Anything that it cannot follow gives `None`, and the loop's cost becomes a lower bound.

use std::cell::Cell;
use std::ops::RangeInclusive;

use crate::hlo::values;
use crate::module::{Graph, Module, Op, VALUE};
use crate::shape::Shape;

/// An ordinary counter is only a few ops away from its loop. These two limits end a longer search.
const MOST_STEPS: u32 = 512;
const DEEPEST: u32 = 64;

/// XLA's own annotation is used if the loop has one.
pub fn trip_count(module: &Module, graph: &Graph, op: &Op) -> Option<u64> {
    let annotated = op.attributes.get("backend_config").and_then(values::known_trip_count);
    annotated.or_else(|| Tracer { module, steps: Cell::new(0) }.count(graph, op))
}

/// A position in nested tuples, innermost index first.
type Path = Vec<u64>;

/// A part of the graph's argument, if any, plus a constant.
#[derive(Clone, PartialEq)]
struct Sum {
    state: Option<Path>,
    offset: i128,
}

enum Value<'a> {
    Sum(Sum),
    Comparison(&'a Op, [Sum; 2]),
}

struct Frame<'a, 'f> {
    graph: &'a Graph,
    caller: Option<(&'f Frame<'a, 'f>, &'a Op)>,
}

struct Tracer<'a> {
    module: &'a Module,
    steps: Cell<u32>,
}

impl<'a> Tracer<'a> {
    fn count(&self, graph: &'a Graph, op: &'a Op) -> Option<u64> {
        let [condition, body] = [op.calls.first()?, op.calls.get(1)?].map(|&at| &self.module.graphs[at]);
        let value = |graph, index, path| self.value(&Frame { graph, caller: None }, index, path, 0);
        let (compare, sides) = match value(condition, condition.root()?, Path::new())? {
            Value::Comparison(compare, sides) => (compare, sides),
            Value::Sum(sum) => return (sum == Sum { state: None, offset: 0 }).then_some(0),
        };
        let start_and_step = |side: &Sum| {
            let Some(path) = &side.state else { return Some((side.offset, 0)) };
            let start = value(graph, op.producer(0)?, path.clone())?.sum()?;
            let next = value(body, body.root()?, path.clone())?.sum()?;
            (start.state.is_none() && next.state == side.state)
                .then_some((start.offset + side.offset, next.offset))
        };
        let (left, right) = (start_and_step(&sides[0])?, start_and_step(&sides[1])?);
        let trips = first_false(compare.attributes.get("direction")?, left.0 - right.0, left.1 - right.1)?;
        // The arithmetic above does not hold for a counter that wraps around before the last trip.
        let range = range_of(&compare.operands.first()?.shape)?;
        let stays_in_range = |(start, step): (i128, i128)| {
            let end = step.checked_mul(trips).and_then(|way| way.checked_add(start));
            range.contains(&start) && end.is_some_and(|end| range.contains(&end))
        };
        u64::try_from(trips).ok().filter(|_| stays_in_range(left) && stays_in_range(right))
    }

    /// What the op at `index` holds at `path`.
    fn value(&self, frame: &Frame<'a, '_>, index: usize, mut path: Path, depth: u32) -> Option<Value<'a>> {
        if self.steps.replace(self.steps.get() + 1) > MOST_STEPS || depth > DEEPEST {
            return None;
        }
        let op = &frame.graph.ops[index];
        let operand = |position, path| self.value(frame, op.producer(position)?, path, depth + 1);
        let sum = |position| operand(position, Path::new())?.sum();
        match op.opcode() {
            "parameter" => match frame.caller {
                Some((outer, call)) => {
                    self.value(outer, call.producer(op.attributes.number(VALUE)? as usize)?, path, depth + 1)
                }
                None => Some(Value::Sum(Sum { state: Some(path), offset: 0 })),
            },
            "fusion" | "call" => {
                let graph = &self.module.graphs[*op.calls.first()?];
                self.value(&Frame { graph, caller: Some((frame, op)) }, graph.root()?, path, depth + 1)
            }
            "get-tuple-element" => {
                path.push(op.attributes.number("index")?);
                operand(0, path)
            }
            "tuple" => operand(path.pop()? as usize, path),
            "copy" | "bitcast" | "reshape" | "opt-barrier" => operand(0, path),
            "constant" => {
                let offset = match op.attributes.get(VALUE)? {
                    b"false" => 0,
                    text => str::from_utf8(text).ok()?.trim_matches(['{', '}', ' ']).parse().ok()?,
                };
                let is_pred = op.result.as_array()?.element.as_bytes() == b"pred";
                (is_pred && offset == 0 || range_of(&op.result)?.contains(&offset))
                    .then_some(Value::Sum(Sum { state: None, offset }))
            }
            "convert" => {
                let (sum, from, to) = (sum(0)?, range_of(&op.operands[0].shape)?, range_of(&op.result)?);
                // A counter could wrap around in its own type unseen, so only constants change type.
                let is_kept = from == to
                    || (sum.state.is_none() && from.contains(&sum.offset) && to.contains(&sum.offset));
                is_kept.then_some(Value::Sum(sum))
            }
            "add" | "subtract" => {
                let (left, right) = (sum(0)?, sum(1)?);
                let (state, offset) = match (op.opcode(), left.state, right.state) {
                    ("add", state, None) | ("add", None, state) => (state, left.offset + right.offset),
                    (_, state, None) => (state, left.offset - right.offset),
                    _ => return None,
                };
                Some(Value::Sum(Sum { state, offset }))
            }
            "compare" => Some(Value::Comparison(op, [sum(0)?, sum(1)?])),
            _ => None,
        }
    }
}

impl Value<'_> {
    fn sum(self) -> Option<Sum> {
        match self {
            Self::Sum(sum) => Some(sum),
            Self::Comparison(..) => None,
        }
    }
}

/// The first t at which `gap + t * step` does not compare with 0 as `direction` says.
fn first_false(direction: &[u8], gap: i128, step: i128) -> Option<i128> {
    match direction {
        b"LT" if gap >= 0 => Some(0),
        b"LT" => (step > 0).then(|| (step - 1 - gap) / step),
        b"LE" => first_false(b"LT", gap - 1, step),
        b"GT" => first_false(b"LT", -gap, -step),
        b"GE" => first_false(b"LE", -gap, -step),
        b"NE" if gap == 0 => Some(0),
        b"NE" => (step != 0 && gap % step == 0).then(|| -gap / step),
        b"EQ" if gap != 0 => Some(0),
        b"EQ" => (step != 0).then_some(1),
        _ => None,
    }
}

/// The values that an integer type holds.
fn range_of(shape: &Shape) -> Option<RangeInclusive<i128>> {
    let (sign, width) = shape.as_array()?.element.as_bytes().split_first()?;
    let bits: u32 = str::from_utf8(width).ok()?.parse().ok().filter(|bits| (1..=64).contains(bits))?;
    match sign {
        b's' => Some(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1),
        b'u' => Some(0..=(1 << bits) - 1),
        _ => None,
    }
}
