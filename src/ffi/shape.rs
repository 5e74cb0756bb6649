//! Shapes.

use super::args;
use super::string::opmeter_str;
use opmeter_model::{ArrayShape, Dim, Error, Result, Shape};

/// The `rank` of an array whose rank is unknown.
pub const OPMETER_UNRANKED: i64 = -1;
/// A dimension whose size is unknown.
pub const OPMETER_DYNAMIC: i64 = -1;

/// Far above any real shape; it also stops a tuple that contains itself.
const MAX_NESTING: usize = 32;
const MAX_PARTS: usize = 1 << 20;

/// The shape of an operand or a result: an array or, without an `element_type`, a tuple.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_shape {
    /// In XLA's spelling where it has one: "f32", "bf16", "s8", "u8", "pred". Others are the host's.
    pub element_type: opmeter_str,
    /// The sizes of the `rank` dimensions, each 0 or more, or OPMETER_DYNAMIC.
    pub dims: *const i64,
    /// 0 for a scalar, or OPMETER_UNRANKED.
    pub rank: i64,
    /// A tuple's elements.
    pub elements: *const opmeter_shape,
    /// How many there are.
    pub element_count: usize,
}

/// Copies in an array of shapes. `what` names it in an error.
pub(crate) unsafe fn read_shapes(
    shapes: *const opmeter_shape,
    count: usize,
    what: &str,
) -> Result<Vec<Shape>> {
    // SAFETY: the caller vouches for `count` shapes, and for what they point to.
    unsafe { read_nested(shapes, count, what, 0, &mut 0) }
}

unsafe fn read_nested(
    shapes: *const opmeter_shape,
    count: usize,
    what: &str,
    depth: usize,
    parts: &mut usize,
) -> Result<Vec<Shape>> {
    *parts = parts.saturating_add(count);
    if depth > MAX_NESTING || *parts > MAX_PARTS {
        return Err(Error::Limit(format!(
            "{what} has over {MAX_PARTS} shapes, or tuples over {MAX_NESTING} deep"
        )));
    }
    let invalid =
        |part, value: i64| Error::InvalidArgument(format!("{what} has a shape with the {part} {value}"));
    let dim = |&size: &i64| match size {
        OPMETER_DYNAMIC => Ok(Dim::Unknown),
        _ => u64::try_from(size).map(Dim::Static).map_err(|_| invalid("dimension", size)),
    };
    let read = |shape: &opmeter_shape| {
        // SAFETY: the caller vouches for each shape's string.
        let Some(element) = unsafe { shape.element_type.to_name(what) }? else {
            // SAFETY: the caller vouches for a tuple's elements as for the shapes around them.
            let members = unsafe { read_nested(shape.elements, shape.element_count, what, depth + 1, parts) };
            return members.map(Shape::Tuple);
        };
        let dims = match shape.rank {
            OPMETER_UNRANKED => None,
            0..=256 => {
                // SAFETY: the caller vouches for `rank` dimensions.
                let sizes = unsafe { args::slice(shape.dims, shape.rank as usize, what) }?;
                Some(sizes.iter().map(dim).collect::<Result<_>>()?)
            }
            rank => return Err(invalid("rank", rank)),
        };
        Ok(Shape::Array(ArrayShape { element, dims }))
    };
    // SAFETY: the caller vouches for `count` shapes.
    unsafe { args::slice(shapes, count, what) }?.iter().map(read).collect()
}
