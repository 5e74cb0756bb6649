//! `f32[2,<=8,?]{1,0,2:T(8,128)E(4)}`, and tuples of those.

use super::{Reader, text, values};
use crate::formulas;
use crate::scanner::Scanner;
use crate::shape::{Array, Shape};
use opmeter_model::{Dim, Result};

const DEEPEST_TUPLE: usize = 32;
pub const HIGHEST_RANK: usize = 256;
const OVERFLOW: &str = "the size of this shape overflows 64 bits";

/// Whether a shape comes next, and not a name or an opcode.
pub fn comes_next(mut input: Scanner) -> bool {
    let word = input.advance(input.peek_word().len());
    matches!((word, input.peek()), (b"" | b"b", Some(b'(')) | (_, Some(b'[')))
}

impl Reader<'_> {
    /// Holds a shape that was inferred to the limits of one that is written. Each instruction may wrap
    /// the last one's result, or repeat it.
    pub(super) fn admit(&mut self, shape: &Shape, depth: usize) -> Result<()> {
        let rank = shape.as_array().and_then(|array| array.dims.as_ref()).map_or(0, Vec::len);
        if depth > DEEPEST_TUPLE || rank > HIGHEST_RANK {
            return Err(self.input.limit("an inferred shape passes the limit of rank or of nested tuples"));
        }
        self.spend(160 + 32 * rank)?;
        if shape.as_array().is_none() {
            for member in shape.members() {
                self.admit(member, depth + 1)?;
            }
        }
        Ok(())
    }

    pub(super) fn shape(&mut self, depth: usize) -> Result<Shape> {
        let start = self.input;
        if depth > DEEPEST_TUPLE {
            return Err(start.limit(&format!("tuples nest deeper than the limit of {DEEPEST_TUPLE}")));
        }
        if self.input.eat("b(") {
            // A buffer has the size of its contents.
            let contents = self.shape(depth + 1)?;
            return self.input.expect(")").map(|()| contents);
        }
        if !self.input.eat("(") {
            return self.array();
        }
        self.spend(160)?;
        let mut members = Vec::new();
        while !self.input.eat(")") {
            if !members.is_empty() && !self.input.eat(",") {
                return Err(self.input.expected("`,` or `)`"));
            }
            self.spend(2 * size_of::<Shape>())?;
            members.push(self.shape(depth + 1)?);
        }
        members.shrink_to_fit();
        Shape::tuple(members).map_err(|_| start.limit(OVERFLOW))
    }

    fn array(&mut self) -> Result<Shape> {
        let start = self.input;
        let element = self.input.word("a shape")?;
        if formulas::element_bits(element).is_none() {
            return Err(start.expected("a shape"));
        }
        let dims = self.dims()?;
        let layout_start = self.input;
        // A brace after the shape in a signature opens the computation instead.
        let mut ahead = self.input;
        let has_layout = ahead.eat("{") && matches!(ahead.peek(), Some(b'0'..=b'9' | b':' | b'}'));
        let layout = if has_layout { text::group(&mut self.input)? } else { b"" };

        let spelling = &start.rest()[..start.rest().len() - self.input.rest().len()];
        if let Some(known) = self.shapes.get(spelling) {
            return Ok(known.clone());
        }
        self.spend(320 + 32 * dims.len())?;
        let (minor_to_major, packed_bits) = match values::layout(layout) {
            Some((order, bits)) if values::is_permutation(&order, dims.len()) => (Some(order), bits),
            _ if layout.is_empty() => (None, None),
            _ => return Err(layout_start.error("a layout must list each dimension of its shape once")),
        };
        let array = Array { element: self.shared(element)?, dims: Some(dims), minor_to_major, packed_bits };
        let shape = Shape::array(array).map_err(|_| start.limit(OVERFLOW))?;
        self.shapes.insert(spelling, shape.clone());
        Ok(shape)
    }

    fn dims(&mut self) -> Result<Vec<Dim>> {
        let mut dims = Vec::new();
        self.input.expect("[")?;
        while !self.input.eat("]") {
            if !dims.is_empty() && !self.input.eat(",") {
                return Err(self.input.expected("`,` or `]`"));
            }
            if dims.len() == HIGHEST_RANK {
                return Err(self.input.limit(&format!("more dimensions than the limit of {HIGHEST_RANK}")));
            }
            dims.push(if self.input.eat("?") {
                Dim::Unknown
            } else if self.input.eat("<=") {
                Dim::Bounded(self.size("a bound")?)
            } else {
                Dim::Static(self.size("a dimension")?)
            });
        }
        Ok(dims)
    }

    pub(super) fn size(&mut self, what: &str) -> Result<u64> {
        let digits = self.input.peek_word();
        if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
            return Err(self.input.expected(what));
        }
        let size = str::from_utf8(digits).ok().and_then(|digits| digits.parse::<i64>().ok());
        let size = size.ok_or_else(|| self.input.limit(&format!("{what} overflows 64 bits")))?;
        self.input.advance(digits.len());
        Ok(size as u64)
    }
}
