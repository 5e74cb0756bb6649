//! `[ROOT] name = shape opcode(operands), key=value, ...`

use super::{Callee, Reader, Scope, name, text};
use crate::module::{Attributes, Call, Op, Operand, VALUE};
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
        let result = self.shape(0)?;
        let index = self.operation(scope, name, result)?;
        self.op_attributes(&mut scope.graph.ops[index])?;
        if scope.ops.insert(name, index).is_some() {
            return Err(start.error(&format!("the instruction {} is defined twice", Name::from(name))));
        }
        if is_root && scope.graph.marked_root.replace(index).is_some() {
            return Err(start.error("a second ROOT instruction"));
        }
        Ok(())
    }

    /// Reads `opcode(operands)` as a new op, and gives its position.
    fn operation(&mut self, scope: &mut Scope<'a>, name: &[u8], result: Shape) -> Result<usize> {
        let opcode = self.input.word("an opcode")?;
        if self.input.peek() != Some(b'(') {
            return Err(self.input.expected("`(`"));
        }
        self.spend(2 * size_of::<Op>() + 128 + name.len())?;
        let mut op = Op {
            op_type: self.shared(opcode)?,
            name: name.into(),
            category: None,
            operands: Vec::new(),
            result,
            many_results: false,
            attributes: Attributes::default(),
            calls: Vec::new(),
            key: None,
            declared_cost: None,
        };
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
        let follows_word = |reader: &Self| reader.input.rest().get(reader.input.peek_word().len()).copied();
        if matches!(follows_word(self), Some(b'[' | b'(')) {
            // A shape here repeats the producer's, unless the producer itself is written in place.
            let spent = self.spent;
            let shape = self.shape(0)?;
            if follows_word(self) == Some(b'(') {
                return self.nested(|reader| reader.operation(scope, b"", shape.clone()));
            }
            if shape.as_array().is_none() {
                self.spent = spent.max(self.spent - 2 * size_of_val(shape.members()));
            }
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
            let mut start = self.input;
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
            let value = match self.callees.last() {
                Some(Callee::Inline(_)) => b"{...}",
                _ => text::value(&mut start)?,
            };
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
