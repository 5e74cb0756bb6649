//! The shapes of operands and results.

use std::fmt;

use super::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Dim {
    Static(u64),
    /// Dynamic, up to a known bound.
    Bounded(u64),
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArrayShape {
    /// In XLA's spelling where it has one: `f32`, `s8`, `pred`, `token`. Others, such as `string`
    /// or `q4_0`, are the host's.
    pub element: Name,
    /// `None` if even the rank is unknown.
    pub dims: Option<Vec<Dim>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    Array(ArrayShape),
    Tuple(Vec<Shape>),
}

/// Like `f32[1,?,<=8]`, `s8[*]` or `(f32[], s32[2])`.
impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Array(ArrayShape { element, dims: None }) => write!(out, "{element}[*]"),
            Self::Array(ArrayShape { element, dims: Some(dims) }) => {
                let dims: Vec<String> = dims.iter().map(Dim::to_string).collect();
                write!(out, "{element}[{}]", dims.join(","))
            }
            Self::Tuple(elements) => {
                let elements: Vec<String> = elements.iter().map(Self::to_string).collect();
                write!(out, "({})", elements.join(", "))
            }
        }
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Static(size) => write!(out, "{size}"),
            Self::Bounded(bound) => write!(out, "<={bound}"),
            Self::Unknown => out.write_str("?"),
        }
    }
}
