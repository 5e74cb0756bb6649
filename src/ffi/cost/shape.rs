//! Shapes, into and out of C.

use std::ptr;

use crate::cost::hlo::values::is_permutation;
use crate::cost::shape::{self, Array, DEEPEST_TUPLE, Form, HIGHEST_RANK, Shape};
use crate::error::{Error, Result};
use crate::ffi::args;
use crate::ffi::string::opmeter_str;
use crate::profile::Dim;

/// An array of known rank. With no dimensions it is a scalar.
pub const OPMETER_SHAPE_ARRAY: u32 = 0;
/// An array whose rank is not known.
pub const OPMETER_SHAPE_UNRANKED: u32 = 1;
/// A tuple of other shapes.
pub const OPMETER_SHAPE_TUPLE: u32 = 2;

/// Members may be shared, so a small description could stand for an endless shape.
const MOST_SHAPES: usize = 1 << 20;

/// The shape of an operand, a result or an argument. Zero one and fill in what applies.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_shape {
    /// In XLA's spelling where it has one: "f32", "bf16", "s8", "u64", "c64", "pred", "token". Any
    /// other, such as "string", has no known width unless `element_bits` gives one.
    pub element_type: opmeter_str,
    /// An array's rank, or the number of a tuple's members.
    pub count: usize,
    /// An array's `count` extents. A negative one is unknown; give a bounded one as its bound.
    pub dims: *const i64,
    /// An array's `count` dimensions from the fastest-varying to the slowest. NULL is row-major.
    pub minor_to_major: *const i64,
    /// A tuple's `count` members.
    pub members: *const opmeter_shape,
    /// An OPMETER_SHAPE_ value.
    pub kind: u32,
    /// The bits that one element takes in memory. 0 is the usual width of its type, and a whole byte
    /// for "pred" and the sub-byte types.
    pub element_bits: u32,
}

/// Copies `count` shapes in. `what` names them in an error.
pub(super) unsafe fn read(shapes: *const opmeter_shape, count: usize, what: &str) -> Result<Vec<Shape>> {
    // SAFETY: null or valid, by the caller's contract.
    unsafe { read_nested(shapes, count, what, 0, &mut 0) }
}

unsafe fn read_nested(
    shapes: *const opmeter_shape,
    count: usize,
    what: &str,
    depth: usize,
    total: &mut usize,
) -> Result<Vec<Shape>> {
    *total = total.saturating_add(count);
    if depth > DEEPEST_TUPLE || *total > MOST_SHAPES {
        let limits = format!("{DEEPEST_TUPLE} levels of tuples or {MOST_SHAPES} shapes");
        return Err(Error::Limit(format!("{what} has more than {limits}")));
    }
    let mut read = Vec::with_capacity(count);
    // SAFETY: every pointer is null or valid for its count, by the caller's contract.
    unsafe {
        for given in args::slice(shapes, count, what)? {
            let shape = match given.kind {
                OPMETER_SHAPE_TUPLE => {
                    Shape::tuple(read_nested(given.members, given.count, what, depth + 1, total)?)
                }
                OPMETER_SHAPE_ARRAY | OPMETER_SHAPE_UNRANKED => Shape::array(given.array(what)?),
                kind => {
                    return Err(Error::InvalidArgument(format!(
                        "{what} has a shape of the unknown kind {kind}"
                    )));
                }
            };
            read.push(
                shape
                    .map_err(|_| Error::Limit(format!("the size of a shape in {what} overflows 64 bits")))?,
            );
        }
    }
    Ok(read)
}

impl opmeter_shape {
    unsafe fn array(&self, what: &str) -> Result<Array> {
        let is_ranked = self.kind == OPMETER_SHAPE_ARRAY;
        let rank = if is_ranked { self.count } else { 0 };
        if rank > HIGHEST_RANK {
            return Err(Error::Limit(format!(
                "{what} has a shape of rank {rank}; the limit is {HIGHEST_RANK}"
            )));
        }
        // SAFETY: every pointer is null or valid for its count, by the caller's contract.
        let (element, dims, order) = unsafe {
            let order = args::slice(self.minor_to_major, rank, "minor_to_major").ok();
            (self.element_type.to_name("element_type")?, args::slice(self.dims, rank, "dims")?, order)
        };
        if order.is_some_and(|order| !is_permutation(order, rank)) {
            return Err(Error::InvalidArgument(format!(
                "a minor_to_major in {what} does not list each dimension once"
            )));
        }
        let dims = dims.iter().map(|&extent| u64::try_from(extent).map_or(Dim::Unknown, Dim::Static));
        Ok(Array {
            element: element.unwrap_or_default(),
            dims: is_ranked.then(|| dims.collect()),
            minor_to_major: order.map(<[i64]>::to_vec),
            packed_bits: (self.element_bits > 0).then_some(self.element_bits),
        })
    }
}

/// Holds the arrays that the structs handed to a callback point into.
#[derive(Default)]
pub(super) struct Loans {
    numbers: Vec<Vec<i64>>,
    shapes: Vec<Vec<opmeter_shape>>,
}

impl Loans {
    pub(super) fn numbers(&mut self, numbers: Vec<i64>) -> *const i64 {
        let start = numbers.as_ptr();
        self.numbers.push(numbers);
        start
    }

    /// Good for as long as both `self` and the shapes are.
    pub(super) fn shapes(&mut self, shapes: &mut dyn Iterator<Item = &Shape>) -> *const opmeter_shape {
        let views: Vec<_> = shapes.map(|shape| self.shape(shape)).collect();
        let start = views.as_ptr();
        self.shapes.push(views);
        start
    }

    fn shape(&mut self, shape: &Shape) -> opmeter_shape {
        let mut view = opmeter_shape {
            element_type: opmeter_str::borrowing(b""),
            count: 0,
            dims: ptr::null(),
            minor_to_major: ptr::null(),
            members: ptr::null(),
            kind: OPMETER_SHAPE_TUPLE,
            element_bits: 0,
        };
        match shape.form() {
            Form::Tuple(members) => {
                (view.count, view.members) = (members.len(), self.shapes(&mut members.iter()))
            }
            Form::Array(array) => {
                view.element_type = opmeter_str::borrowing(array.element.as_bytes());
                view.element_bits = array.packed_bits.unwrap_or(0);
                view.kind = OPMETER_SHAPE_UNRANKED;
                if let Some(dims) = &array.dims {
                    let extents =
                        dims.iter().map(|&dim| shape::extent(dim).map_or(-1, |extent| extent as i64));
                    (view.kind, view.count) = (OPMETER_SHAPE_ARRAY, dims.len());
                    view.dims = self.numbers(extents.collect());
                    view.minor_to_major = self.numbers(array.layout());
                }
            }
        }
        view
    }
}
