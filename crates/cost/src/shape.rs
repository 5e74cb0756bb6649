//! Shapes with their layouts and sizes. The sizes are worked out once, when a shape is made.

use std::fmt::{self, Write};
use std::sync::Arc;

use super::formulas::{self, Overflow};
use opmeter_model::{ArrayShape, Dim, Name};

/// Cheap to clone. Whoever makes shapes limits how deep tuples nest, so walking one may recurse.
#[derive(Clone, Debug)]
pub struct Shape(Arc<Sizes>);

#[derive(Debug)]
struct Sizes {
    form: Form,
    elements: Option<u64>,
    bytes: Option<u64>,
}

#[derive(Debug)]
pub enum Form {
    Array(Array),
    Tuple(Vec<Shape>),
}

#[derive(Debug)]
pub struct Array {
    pub element: Name,
    /// `None` if even the rank is unknown.
    pub dims: Option<Vec<Dim>>,
    /// `None` stands for row-major.
    pub minor_to_major: Option<Vec<i64>>,
    /// What one element takes, where that is not the usual width of its type.
    pub packed_bits: Option<u32>,
}

impl Array {
    pub fn bits(&self) -> Option<u32> {
        self.packed_bits.or_else(|| formulas::element_bits(self.element.as_bytes()))
    }

    pub fn layout(&self) -> Vec<i64> {
        let rank = self.dims.as_ref().map_or(0, Vec::len) as i64;
        self.minor_to_major.clone().unwrap_or_else(|| (0..rank).rev().collect())
    }
}

/// A bounded dimension counts at its bound.
pub fn extent(dim: Dim) -> Option<u64> {
    match dim {
        Dim::Static(size) | Dim::Bounded(size) => Some(size),
        Dim::Unknown => None,
    }
}

impl Shape {
    pub fn array(array: Array) -> Result<Self, Overflow> {
        let dims = array.dims.as_deref().unwrap_or(&[Dim::Unknown]);
        let known: Vec<u64> = dims.iter().copied().filter_map(extent).collect();
        let count = if array.element.as_bytes() == b"token" { 0 } else { formulas::product(&known)? };
        let elements = (count == 0 || known.len() == dims.len()).then_some(count);
        let bytes = elements.zip(array.bits()).map(|(count, bits)| formulas::byte_size(count, bits));
        Self::checked(Form::Array(array), elements, bytes.transpose()?)
    }

    pub fn tuple(members: Vec<Self>) -> Result<Self, Overflow> {
        let sum = |size: fn(&Self) -> Option<u64>| {
            let sum: Option<u128> = members.iter().map(|member| size(member).map(u128::from)).sum();
            sum.map(|sum| u64::try_from(sum).map_err(|_| Overflow)).transpose()
        };
        let (elements, bytes) = (sum(Self::elements)?, sum(Self::bytes)?);
        Self::checked(Form::Tuple(members), elements, bytes)
    }

    /// Shapes that come with no layout.
    pub fn row_major(shapes: Vec<opmeter_model::Shape>) -> Result<Vec<Self>, Overflow> {
        let sized = |shape| match shape {
            opmeter_model::Shape::Tuple(members) => Self::tuple(Self::row_major(members)?),
            opmeter_model::Shape::Array(ArrayShape { element, dims }) => {
                Self::array(Array { element, dims, minor_to_major: None, packed_bits: None })
            }
        };
        shapes.into_iter().map(sized).collect()
    }

    fn checked(form: Form, elements: Option<u64>, bytes: Option<u64>) -> Result<Self, Overflow> {
        if elements.max(bytes) > Some(i64::MAX as u64) {
            return Err(Overflow);
        }
        Ok(Self(Arc::new(Sizes { form, elements, bytes })))
    }

    pub fn form(&self) -> &Form {
        &self.0.form
    }

    pub fn as_array(&self) -> Option<&Array> {
        match self.form() {
            Form::Array(array) => Some(array),
            Form::Tuple(_) => None,
        }
    }

    /// A tuple's members, or an array alone.
    pub fn members(&self) -> &[Self] {
        match self.form() {
            Form::Array(_) => std::slice::from_ref(self),
            Form::Tuple(members) => members,
        }
    }

    /// Over all the arrays inside. `None` if a dimension is unknown.
    pub fn elements(&self) -> Option<u64> {
        self.0.elements
    }

    /// Over all the arrays inside. `None` if a dimension or an element's width is unknown.
    pub fn bytes(&self) -> Option<u64> {
        self.0.bytes
    }

    /// As XLA sizes a shape: a tuple is its table of pointers.
    pub fn shallow_bytes(&self) -> Option<u64> {
        match self.form() {
            Form::Array(_) => self.bytes(),
            Form::Tuple(members) => Some(8 * members.len() as u64),
        }
    }

    pub fn without_layout(&self) -> opmeter_model::Shape {
        match self.form() {
            Form::Array(array) => opmeter_model::Shape::Array(ArrayShape {
                element: array.element.clone(),
                dims: array.dims.clone(),
            }),
            Form::Tuple(members) => {
                opmeter_model::Shape::Tuple(members.iter().map(Self::without_layout).collect())
            }
        }
    }
}

/// As HLO spells it, like `f32[2,3]{1,0}`. Tiling is left out.
impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(array) = self.as_array() else {
            out.write_char('(')?;
            for (position, member) in self.members().iter().enumerate() {
                write!(out, "{}{member}", if position == 0 { "" } else { ", " })?;
            }
            return out.write_char(')');
        };
        self.without_layout().fmt(out)?;
        let order: Vec<String> = array.layout().iter().map(i64::to_string).collect();
        match array.packed_bits {
            Some(bits) => write!(out, "{{{}:E({bits})}}", order.join(",")),
            None if order.is_empty() => Ok(()),
            None => write!(out, "{{{}}}", order.join(",")),
        }
    }
}
