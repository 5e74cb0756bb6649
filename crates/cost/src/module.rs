//! Graphs of ops, as a host describes them or the HLO reader finds them.

use super::shape::Shape;
use opmeter_model::{Error, Name, Result};

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub name: Name,
    pub graphs: Vec<Graph>,
    /// If no graph is marked, the last graph is the entry.
    pub marked_entry: Option<usize>,
    pub attributes: Attributes,
    /// The `FILE:LINE` of each stack frame that an op's metadata may name.
    pub frames: Vec<Option<Name>>,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub name: Name,
    pub arguments: Vec<Shape>,
    /// An op comes after those that produce its operands.
    pub ops: Vec<Op>,
    /// If no op is marked, the last op gives the graph's result.
    pub marked_root: Option<usize>,
    pub parameter_count: usize,
    /// The calls of all its ops, so that a walk of the call graph need not visit every op.
    pub calls: Vec<Call>,
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub graph: usize,
    pub is_fused: bool,
}

#[derive(Clone, Debug)]
pub struct Op {
    pub op_type: Name,
    pub name: Name,
    /// The host's own category, which replaces the one that the op's type implies.
    pub category: Option<Name>,
    pub operands: Vec<Operand>,
    pub result: Shape,
    /// True if the op has no result or several. Then `result` is the tuple of them.
    pub many_results: bool,
    pub attributes: Attributes,
    /// Graphs by position. A loop has its condition and then its body; select-and-scatter has its
    /// two functions in that order.
    pub calls: Vec<usize>,
    /// What a cost map knows the op by.
    pub key: Option<i64>,
    /// A heuristic cost that the op brings itself.
    pub declared_cost: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub shape: Shape,
    /// An earlier op of the same graph.
    pub producer: Option<usize>,
}

/// Keys and values in the order given. Values are in HLO's syntax.
#[derive(Clone, Debug, Default)]
pub struct Attributes(pub Vec<(Name, Name)>);

/// The attribute for what HLO has in the parentheses of a constant or a parameter.
pub const VALUE: &str = "value";

impl Attributes {
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        let found = self.0.iter().find(|(name, _)| name.as_bytes() == key.as_bytes());
        found.map(|(_, value)| value.as_bytes())
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        str::from_utf8(self.get(key)?).ok()?.trim().parse().ok()
    }
}

impl Op {
    /// Empty if the type is not UTF-8, which no built-in type is.
    pub fn opcode(&self) -> &str {
        str::from_utf8(self.op_type.as_bytes()).unwrap_or_default()
    }

    pub fn results(&self) -> &[Shape] {
        if self.many_results { self.result.members() } else { std::slice::from_ref(&self.result) }
    }

    pub fn producer(&self, operand: usize) -> Option<usize> {
        self.operands.get(operand)?.producer
    }

    /// The name of the function behind a custom call.
    pub fn target(&self) -> Option<&[u8]> {
        self.attributes.get("custom_call_target").map(super::hlo::values::unquoted)
    }

    /// `fusion-start` is a fusion that runs asynchronously.
    pub fn is_fusion(&self) -> bool {
        matches!(self.op_type.as_bytes(), b"fusion" | b"fusion-start")
    }

    /// Adds its calls to those of its graph.
    pub fn list_calls(&self, calls: &mut Vec<Call>) {
        for &graph in &self.calls {
            calls.push(Call { graph, is_fused: self.is_fusion() });
        }
    }

    /// Whether the graphs that it calls run op by op, as opposed to being fused into it or applied
    /// to single elements.
    pub fn is_control_flow(&self) -> bool {
        matches!(self.opcode(), "call" | "while" | "conditional" | "async-start" | "call-start")
    }
}

impl Graph {
    /// Gives the op's position.
    pub fn add_op(&mut self, mut op: Op) -> Result<usize> {
        let index = self.ops.len();
        if let Some(producer) =
            op.operands.iter().filter_map(|operand| operand.producer).find(|&at| at >= index)
        {
            return Err(Error::InvalidArgument(format!(
                "the producer {producer} is not an op before op {index}"
            )));
        }
        if op.opcode() == "parameter" {
            if op.attributes.get(VALUE).is_none() {
                op.attributes.0.push((VALUE.into(), self.parameter_count.to_string().into()));
            }
            self.parameter_count += 1;
        }
        op.list_calls(&mut self.calls);
        self.ops.push(op);
        Ok(index)
    }

    pub fn root(&self) -> Option<usize> {
        self.marked_root.or(self.ops.len().checked_sub(1))
    }

    /// Names an op in an error.
    pub fn place_of(&self, index: usize) -> String {
        let op = &self.ops[index];
        let name = if op.name.is_empty() { format!("op {index}") } else { op.name.to_string() };
        format!("{name} ({}) in {}", op.op_type, self.name)
    }
}

impl Module {
    /// Gives the graph's position.
    pub fn add_graph(&mut self, mut graph: Graph, is_entry: bool) -> Result<usize> {
        let index = self.graphs.len();
        if let (true, Some(entry)) = (is_entry, self.marked_entry) {
            return Err(Error::InvalidArgument(format!("{} is the entry already", self.graphs[entry].name)));
        }
        if graph.name.is_empty() {
            graph.name = format!("graph {index}").into();
        }
        self.marked_entry = self.marked_entry.or(is_entry.then_some(index));
        self.graphs.push(graph);
        Ok(index)
    }

    pub fn entry(&self) -> usize {
        self.marked_entry.unwrap_or(self.graphs.len().saturating_sub(1))
    }

    /// Every graph, each after those that it calls. Refuses a cycle and a call of a missing graph.
    pub fn callees_first(&self) -> Result<Vec<usize>> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            New,
            Open,
            Done,
        }
        let calls_of = |graph: usize| (graph, self.graphs[graph].calls.iter());
        let mut visits = vec![Visit::New; self.graphs.len()];
        let mut order = Vec::with_capacity(self.graphs.len());
        let mut path = Vec::new();
        for start in 0..self.graphs.len() {
            if visits[start] == Visit::New {
                path.push(calls_of(start));
            }
            while let Some((graph, calls)) = path.last_mut() {
                let graph = *graph;
                visits[graph] = Visit::Open;
                let Some(&Call { graph: callee, .. }) = calls.next() else {
                    visits[graph] = Visit::Done;
                    order.push(graph);
                    path.pop();
                    continue;
                };
                match visits.get(callee) {
                    Some(Visit::New) => path.push(calls_of(callee)),
                    Some(Visit::Done) => {}
                    Some(Visit::Open) => {
                        let open = path.iter().map(|step| step.0).skip_while(|&open| open != callee);
                        return Err(self.cycle(&open.collect::<Vec<_>>()));
                    }
                    None => {
                        let name = &self.graphs[graph].name;
                        return Err(Error::InvalidData(format!(
                            "{name} calls graph {callee}, which does not exist"
                        )));
                    }
                }
            }
        }
        Ok(order)
    }

    fn cycle(&self, graphs: &[usize]) -> Error {
        const SHOWN: usize = 8;
        let steps: String =
            graphs.iter().take(SHOWN).map(|&at| format!("{} -> ", self.graphs[at].name)).collect();
        let more = if graphs.len() > SHOWN { "... -> " } else { "" };
        Error::InvalidData(format!("cyclic call: {steps}{more}{}", self.graphs[graphs[0]].name))
    }
}
