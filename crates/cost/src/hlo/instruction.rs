//! `[ROOT] name = [shape] opcode(operands), key=value, ...`

use super::{Callee, Reader, Scope, inference, name, shapes, text};
use crate::module::{Attributes, Call, Op, Operand, VALUE};
use crate::scanner::Scanner;
use crate::shape::Shape;
use opmeter_model::{Name, Result};

/// Longer literals are weights, which no cost depends on.
const LONGEST_LITERAL: usize = 128;

impl<'a> Reader<'a> {
    pub(super) fn instruction(&mut self, scope: &mut Scope<'a>) -> Result<()> {
        let start = self.input;
        let is_root = self.input.eat_word("ROOT");
        let name = name(
            &mut self.input,
            if scope.ops.is_empty() { "an instruction" } else { "an instruction or `}`" },
        )?;
        self.input.expect("=")?;
        let index = self.definition(scope, name)?;
        if scope.ops.insert(name, index).is_some() {
            return Err(start.error(&format!("the instruction {} is defined twice", Name::from(name))));
        }
        if is_root && scope.graph.marked_root.replace(index).is_some() {
            return Err(start.error("a second ROOT instruction"));
        }
        Ok(())
    }

    /// Reads all that follows the `=`, and gives the op's position.
    pub(super) fn definition(&mut self, scope: &mut Scope<'a>, name: &[u8]) -> Result<usize> {
        let result = self.optional_shape()?;
        let start = self.input;
        let index = self.operation(scope, name, result.clone())?;
        let op = &mut scope.graph.ops[index];
        self.op_attributes(op)?;
        if result.is_none() {
            self.infer(op, start)?;
        }
        Ok(index)
    }

    fn optional_shape(&mut self) -> Result<Option<Shape>> {
        shapes::comes_next(self.input).then(|| self.shape(0)).transpose()
    }

    /// As for XLA, a computation that the shape depends on has to be defined already.
    fn infer(&mut self, op: &mut Op, start: Scanner) -> Result<()> {
        let called = op.calls.last().and_then(|&callee| {
            let index = match self.callees[callee] {
                Callee::Inline(index) => index,
                Callee::Named(mut place) => *self.graphs.get(name(&mut place, "").ok()?)?,
            };
            let graph = &self.module.graphs[index];
            Some(&graph.ops[graph.root()?].result)
        });
        let unknown = || start.error(&format!("the shape of this {} cannot be inferred", op.op_type));
        op.result = inference::result(op, called).ok_or_else(unknown)?;
        self.admit(&op.result, 0)
    }

    fn new_op(&mut self, opcode: &'a [u8], name: &[u8], result: Option<Shape>) -> Result<Op> {
        self.spend(2 * size_of::<Op>() + 128 + name.len())?;
        Ok(Op {
            op_type: self.shared(opcode)?,
            name: name.into(),
            category: None,
            operands: Vec::new(),
            result: result.map_or_else(|| Shape::tuple(Vec::new()), Ok)?,
            many_results: false,
            attributes: Attributes::default(),
            calls: Vec::new(),
            key: None,
            declared_cost: None,
        })
    }

    /// Reads `opcode(operands)` as a new op, and gives its position.
    fn operation(&mut self, scope: &mut Scope<'a>, name: &[u8], result: Option<Shape>) -> Result<usize> {
        let opcode = self.input.word("an opcode")?;
        if self.input.peek() != Some(b'(') {
            return Err(self.input.expected("`(`"));
        }
        let mut op = self.new_op(opcode, name, result)?;
        match opcode {
            b"constant" => {
                let group = text::group(&mut self.input)?;
                self.keep(&mut op.attributes, VALUE.as_bytes(), elided(&group[1..group.len() - 1]))?;
            }
            b"parameter" => {
                self.input.expect("(")?;
                let number = self.input.peek_word();
                self.size("the parameter's number")?;
                self.keep(&mut op.attributes, VALUE.as_bytes(), number)?;
                self.input.expect(")")?;
            }
            _ => op.operands = self.operands(scope)?,
        }
        scope.graph.add_op(op)
    }

    fn operands(&mut self, scope: &mut Scope<'a>) -> Result<Vec<Operand>> {
        let mut operands = Vec::new();
        self.input.expect("(")?;
        while !self.input.eat(")") {
            if !operands.is_empty() && !self.input.eat(",") {
                return Err(self.input.expected("`,` or `)`"));
            }
            self.spend(2 * size_of::<Operand>())?;
            let producer = self.operand(scope)?;
            operands
                .push(Operand { shape: scope.graph.ops[producer].result.clone(), producer: Some(producer) });
        }
        operands.shrink_to_fit();
        Ok(operands)
    }

    fn operand(&mut self, scope: &mut Scope<'a>) -> Result<usize> {
        let spent = self.spent;
        let shape = self.optional_shape()?;
        let (start, mut ahead) = (self.input, self.input);
        if !ahead.advance(ahead.peek_word().len()).is_empty() && ahead.peek() == Some(b'(') {
            // The producer itself is written in place.
            let index = self.nested(|reader| reader.operation(scope, b"", shape.clone()))?;
            if shape.is_none() {
                self.infer(&mut scope.graph.ops[index], start)?;
            }
            return Ok(index);
        }
        if scope.makes_parameters && shape.is_some() {
            let name = name(&mut self.input, "").unwrap_or_default();
            if let Some(&index) = scope.ops.get(name).filter(|_| !name.is_empty()) {
                return Ok(index);
            }
            let index = scope.graph.add_op(self.new_op(b"parameter", name, shape)?)?;
            scope.ops.insert(name, index);
            return Ok(index);
        }
        // The shape repeats the producer's, and is not kept.
        if let Some(tuple) = shape.filter(|shape| shape.as_array().is_none()) {
            self.spent = spent.max(self.spent - 2 * size_of_val(tuple.members()));
        }
        let place = self.input;
        let name = name(&mut self.input, "an operand")?;
        let missing = || {
            place.error(&format!("{} is not an earlier instruction of this computation", Name::from(name)))
        };
        scope.ops.get(name).copied().ok_or_else(missing)
    }

    fn op_attributes(&mut self, op: &mut Op) -> Result<()> {
        while let Some(key) = self.attribute_key()? {
            let (mut start, first_callee) = (self.input, self.callees.len());
            match key {
                b"condition" | b"select" | b"true_computation" => op.calls.insert(0, self.callee()?),
                b"to_apply" | b"calls" | b"body" | b"scatter" | b"false_computation" => {
                    op.calls.push(self.callee()?)
                }
                b"branch_computations" | b"called_computations" => {
                    self.input.expect("{")?;
                    while !self.input.eat("}") {
                        op.calls.push(self.callee()?);
                        if self.input.peek() != Some(b'}') {
                            self.input.expect(",")?;
                        }
                    }
                }
                _ => {
                    let value = text::value(&mut self.input)?;
                    self.keep(
                        &mut op.attributes,
                        key,
                        if key == b"literal" { elided(value) } else { value },
                    )?;
                    continue;
                }
            }
            let is_inline =
                self.callees[first_callee..].iter().any(|callee| matches!(callee, Callee::Inline(_)));
            let value = if is_inline { b"{...}" } else { text::value(&mut start)? };
            self.keep(&mut op.attributes, key, value)?;
        }
        op.attributes.0.shrink_to_fit();
        Ok(())
    }

    fn callee(&mut self) -> Result<usize> {
        self.spend(2 * (size_of::<Callee>() + size_of::<usize>()) + 4 * size_of::<Call>())?;
        let mut callee = Callee::Named(self.input);
        if self.input.peek() == Some(b'{') {
            callee = Callee::Inline(self.nested(|reader| reader.body("inline".into()))?);
        } else {
            name(&mut self.input, "a computation")?;
        }
        self.callees.push(callee);
        Ok(self.callees.len() - 1)
    }
}

fn elided(literal: &[u8]) -> &[u8] {
    if literal.len() > LONGEST_LITERAL { b"{...}" } else { literal.trim_ascii() }
}
