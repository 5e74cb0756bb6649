//! The bytes that a fusion reads and writes.
//!
//! A *fusion* is an op whose called graph is compiled into one kernel. Values inside it stay in
//! registers, so only what enters and leaves touches memory: its parameters, its large constants and
//! the result of its *root*, the op that gives the graph's result.
//!
//! A parameter is often not read whole. A slice reads only its own part, and an update in place reads
//! nothing of what it replaces. Under the exact convention, an array that is only gathered from or
//! scattered into is a *table*, and is charged for the elements that are *looked up* in it. So what an
//! op's value costs depends on its *users*, the ops that take it as an operand, and the graph is walked
//! from its last op to its first.

use super::site::{Figured, Stop, bytes, elements, operand, scatter_update};
use crate::Convention;
use crate::formulas::{add, byte_size};
use crate::module::{Graph, Op, VALUE};
use crate::shape::Shape;

/// What a graph reads and writes when it runs fused.
#[derive(Clone, Debug)]
pub struct Fused {
    pub total: Figured,
    /// The bytes read of each parameter, indexed by its number.
    parameters: Vec<Figured>,
    /// The parameter that the root takes first, or `Some(None)` if it takes nothing.
    feeds_root: Option<Option<u64>>,
}

struct Inside<'a> {
    graph: &'a Graph,
    is_exact: bool,
    /// Indexed by graph. It has an entry for each graph that is fused into this one.
    nested: &'a [Option<Fused>],
    /// This and the next two are indexed by op.
    users: Vec<Vec<usize>>,
    /// For an op that serves only as a table, how many of its elements are looked up.
    looked_up: Vec<Option<u64>>,
    reads: Vec<Figured>,
}

/// Ops that hand each element on, so a lookup in their result is a lookup in their operand.
fn is_view(op: &Op) -> bool {
    matches!(op.opcode(), "bitcast" | "reshape" | "copy" | "transpose" | "convert")
}

pub fn analyze(graph: &Graph, convention: Convention, nested: &[Option<Fused>]) -> Fused {
    let count = graph.ops.len();
    let mut users = vec![Vec::new(); count];
    for (user, op) in graph.ops.iter().enumerate() {
        for producer in op.operands.iter().filter_map(|operand| operand.producer) {
            if users[producer].last() != Some(&user) {
                users[producer].push(user);
            }
        }
    }
    let is_exact = convention == Convention::Exact;
    let mut inside =
        Inside { graph, is_exact, nested, users, looked_up: vec![None; count], reads: vec![Ok(0); count] };
    let mut parameters = vec![Ok(0); graph.parameter_count];
    for (index, op) in graph.ops.iter().enumerate().rev() {
        if is_exact && graph.root() != Some(index) && !inside.users[index].is_empty() {
            let mut lookups = inside.users[index].iter().map(|&user| inside.lookups(index, user));
            inside.looked_up[index] = lookups.try_fold(0u64, |sum, count| sum.checked_add(count?));
        }
        if matches!(op.opcode(), "parameter" | "get-tuple-element") {
            inside.reads[index] = inside.read(index);
        }
        if let Some(slot) = parameter_number(op).and_then(|number| parameters.get_mut(number as usize)) {
            *slot = inside.reads[index];
        }
    }
    let feeds_root = graph.root().and_then(|root| match graph.ops[root].operands.first() {
        Some(first) => parameter_number(&graph.ops[first.producer?]).map(Some),
        None => Some(None),
    });
    Fused { total: inside.total(), parameters, feeds_root }
}

fn parameter_number(op: &Op) -> Option<u64> {
    op.attributes.number(VALUE).filter(|_| op.opcode() == "parameter")
}

impl Inside<'_> {
    fn total(&self) -> Figured {
        let mut total = self.written()?;
        for (index, op) in self.graph.ops.iter().enumerate() {
            let read = match op.opcode() {
                "parameter" if self.is_exact => self.reads[index]?,
                "parameter" => self.leaf_reads(index, &op.result)?,
                "constant" if elements(&op.result)? > 1 => match self.looked_up[index] {
                    Some(count) => part_of(&op.result, count)?,
                    None => self.size(&op.result)?,
                },
                _ => 0,
            };
            total = add(total, read)?;
        }
        Ok(total)
    }

    fn size(&self, shape: &Shape) -> Figured {
        if self.is_exact { bytes(shape) } else { shape.shallow_bytes().ok_or(Stop::UnknownSize) }
    }

    fn written(&self) -> Figured {
        let root = &self.graph.ops[self.graph.root().ok_or(Stop::Needs("a computation with ops"))?];
        if root.opcode() != "tuple" {
            return self.written_by(root);
        }
        root.operands.iter().try_fold(0, |sum, output| {
            let producer = output.producer.map(|producer| &self.graph.ops[producer]);
            Ok(add(sum, producer.map_or(bytes(&output.shape), |op| self.written_by(op))?)?)
        })
    }

    /// An update in place writes only the update.
    fn written_by(&self, output: &Op) -> Figured {
        let mut source = output;
        while let ("bitcast" | "reshape", Some(producer)) = (source.opcode(), source.producer(0)) {
            source = &self.graph.ops[producer];
        }
        if self.is_exact && source.opcode() == "scatter" {
            let mut tables = source.result.members().iter().enumerate();
            return tables.try_fold(0, |sum, (index, table)| {
                Ok(add(sum, part_of(table, elements(scatter_update(source, index)?)?)?)?)
            });
        }
        bytes(if output.opcode() == "dynamic-update-slice" { operand(output, 1)? } else { &output.result })
    }

    /// How many elements of `table` a user looks up, if that is all it does with it.
    fn lookups(&self, table: usize, user: usize) -> Option<u64> {
        let op = &self.graph.ops[user];
        let last_use = || op.operands.iter().rposition(|operand| operand.producer == Some(table));
        match op.opcode() {
            "gather" if last_use()? == 0 => op.result.elements(),
            "scatter" if last_use()? < op.operands.len() / 2 => scatter_update(op, 0).ok()?.elements(),
            _ if is_view(op) => self.looked_up[user],
            _ => None,
        }
    }

    /// What the users of a parameter, or of a member of one, read of it.
    fn read(&self, index: usize) -> Figured {
        let shape = &self.graph.ops[index].result;
        let (mut total, mut is_read_whole) = (0, false);
        for &user in &self.users[index] {
            let op = &self.graph.ops[user];
            let read = match (op.opcode(), self.lookups(index, user).filter(|_| self.is_exact)) {
                (_, Some(count)) => Some(part_of(shape, count)?),
                ("broadcast" | "reshape", _) => Some(self.size(shape)?),
                ("get-tuple-element", _) if self.is_exact => Some(self.reads[user]?),
                ("fusion", _) => Some(self.nested_read(index, user)?),
                _ => sliced(index, op)?,
            };
            is_read_whole |= read.is_none();
            total = add(total, read.unwrap_or(0))?;
        }
        Ok(add(total, if is_read_whole { self.size(shape)? } else { 0 })?)
    }

    fn nested_read(&self, index: usize, fusion: usize) -> Figured {
        let op = &self.graph.ops[fusion];
        let inner = op.calls.first().and_then(|&graph| self.nested[graph].as_ref());
        let inner = inner.ok_or(Stop::Needs("a computation to call"))?;
        let mut total = 0;
        for number in (0..op.operands.len()).filter(|&number| op.producer(number) == Some(index)) {
            let whole = *inner.parameters.get(number).ok_or(Stop::Needs("a parameter for each operand"))?;
            if self.is_exact {
                total = add(total, whole?)?;
                continue;
            }
            // XLA goes by the users of the inner fusion, and lets their slices through a simple one.
            let is_simple = inner.feeds_root.is_some_and(|fed| fed.is_none_or(|fed| fed == number as u64));
            let mut once = None;
            for user in self.users[fusion].iter().map(|&user| &self.graph.ops[user]) {
                match sliced(fusion, user)?.filter(|_| is_simple) {
                    Some(read) => total = add(total, read)?,
                    None if is_simple
                        && matches!(user.opcode(), "dynamic-slice" | "dynamic-update-slice") =>
                    {
                        once = once.or(Some(self.size(&op.result)?));
                    }
                    None => once = once.or(Some(whole?)),
                }
            }
            total = add(total, once.unwrap_or(0))?;
        }
        Ok(total)
    }

    /// XLA takes each array of a tuple from the first op that extracts it, or else from the tuple.
    fn leaf_reads(&self, index: usize, shape: &Shape) -> Figured {
        if shape.as_array().is_some() {
            return self.reads[index];
        }
        let mut extracts = vec![index; shape.members().len()];
        for &user in self.users[index].iter().rev() {
            let op = &self.graph.ops[user];
            let member = op.attributes.number("index").filter(|_| op.opcode() == "get-tuple-element");
            if let Some(slot) = member.and_then(|member| extracts.get_mut(member as usize)) {
                *slot = user;
            }
        }
        let mut members = extracts.into_iter().zip(shape.members());
        members.try_fold(0, |sum, (extract, member)| Ok(add(sum, self.leaf_reads(extract, member)?)?))
    }
}

/// What `user` reads of the op at `index`, if it is a slice of it or an update of it in place.
fn sliced(index: usize, user: &Op) -> Figured<Option<u64>> {
    match user.opcode() {
        "slice" | "dynamic-slice" if user.producer(0) == Some(index) => bytes(&user.result).map(Some),
        "dynamic-update-slice" if user.producer(0) == Some(index) => Ok(Some(0)),
        _ => Ok(None),
    }
}

/// The bytes of `count` elements of a table, and at most of all of it.
fn part_of(table: &Shape, count: u64) -> Figured {
    let bits = table.as_array().and_then(|array| array.bits()).ok_or(Stop::UnknownSize)?;
    Ok(byte_size(table.elements().map_or(count, |all| count.min(all)), bits)?)
}
