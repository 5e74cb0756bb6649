//! Shapes with their sizes, into and out of C.

use std::ptr;

use crate::ffi::shape::{OPMETER_DYNAMIC, OPMETER_UNRANKED, opmeter_shape, read_shapes};
use crate::ffi::string::opmeter_str;
use opmeter_cost::shape::{self, Form, Shape};
use opmeter_model::{Error, Result};

/// Copies `count` shapes in. `what` names them in an error.
pub(super) unsafe fn read(shapes: *const opmeter_shape, count: usize, what: &str) -> Result<Vec<Shape>> {
    // SAFETY: the caller vouches for `count` shapes, and for what they point to.
    let shapes = unsafe { read_shapes(shapes, count, what) }?;
    Shape::row_major(shapes)
        .map_err(|_| Error::Limit(format!("the size of a shape in {what} overflows 64 bits")))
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
    pub(super) fn shapes<'a>(&mut self, shapes: impl Iterator<Item = &'a Shape>) -> *const opmeter_shape {
        let views: Vec<_> = shapes.map(|shape| self.shape(shape)).collect();
        let start = views.as_ptr();
        self.shapes.push(views);
        start
    }

    fn shape(&mut self, shape: &Shape) -> opmeter_shape {
        let mut view = opmeter_shape {
            element_type: opmeter_str::default(),
            dims: ptr::null(),
            rank: 0,
            elements: ptr::null(),
            element_count: 0,
        };
        match shape.form() {
            Form::Tuple(members) => {
                (view.elements, view.element_count) = (self.shapes(members.iter()), members.len());
            }
            Form::Array(array) => {
                (view.element_type, view.rank) =
                    (opmeter_str::borrowing(array.element.as_bytes()), OPMETER_UNRANKED);
                if let Some(dims) = &array.dims {
                    let extents = dims
                        .iter()
                        .map(|&dim| shape::extent(dim).map_or(OPMETER_DYNAMIC, |extent| extent as i64));
                    (view.dims, view.rank) = (self.numbers(extents.collect()), dims.len() as i64);
                }
            }
        }
        view
    }
}
