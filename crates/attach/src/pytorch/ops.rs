//! The callbacks that record PyTorch's ops, and the ranges that a program marks.

use std::cell::RefCell;
use std::ffi::c_char;
use std::ptr;

use opmeter_cost::hosts::aten::Formula;
use opmeter_model::{ArrayShape, Dim, Shape};
use opmeter_sys::panics::contained;

use super::layout::{Arguments, Tensor};
use super::{CHECKED, HOST, LAYER, Record};
use crate::library::{Context, Description, Details, Place, Span};
use crate::runs::Scope;
use crate::shared::{Cache, fingerprint};
use crate::{Opaque, bytes_of, session};

/// A range that ends on another thread stays on this one's stack, so the stack needs a bound.
const MOST_OPEN: usize = 1024;

struct Open {
    record: Record,
    span: Span,
    flops: Option<u64>,
    /// [`Thread::costed_calls`] when it began.
    costed_calls: u64,
    /// Where its shapes are in [`Thread::shapes`].
    shapes: std::ops::Range<usize>,
}

/// About what it costs PyTorch to call a callback with an op's inputs, and us to read them.
const TOLL_NS: u64 = 1000;

#[derive(Clone, Copy)]
struct Row {
    place: Place,
    formula: Option<Formula>,
    is_bookkeeping: bool,
}

struct Thread {
    open: Vec<Open>,
    shapes: Vec<u8>,
    costed_calls: u64,
    toll_ns: u64,
    rows: Cache<Row>,
}

thread_local! {
    static THREAD: RefCell<Thread> = const {
        RefCell::new(Thread { open: Vec::new(), shapes: Vec::new(), costed_calls: 0, toll_ns: 0, rows: Cache::new() })
    };
}

/// An estimate of what the thread's callbacks have cost since the last call.
pub fn take_toll_ns() -> u64 {
    with_thread(|thread| std::mem::take(&mut thread.toll_ns))
}

/// These take the same time whatever their shapes, and are two in three of a model's events.
fn is_bookkeeping(op: &[u8]) -> bool {
    const OPS: &str = "_reshape_alias _unsafe_view alias as_strided as_strided_ detach empty empty_like \
        empty_strided expand narrow permute resize_ resolve_conj resolve_neg select slice squeeze t transpose \
        unsqueeze view";
    op.strip_prefix(b"aten::").is_some_and(|op| OPS.split(' ').any(|known| known.as_bytes() == op))
}

/// Ops can still run while a thread's storage is being destroyed, and are then left out.
fn with_thread<T: Default>(work: impl FnOnce(&mut Thread) -> T) -> T {
    contained(|| THREAD.try_with(|thread| work(&mut thread.borrow_mut())).unwrap_or_default())
}

/// The layer of the op that the thread is in, if it is in one.
pub fn enclosing_op() -> Option<&'static [u8]> {
    // SAFETY: the layer is null or a string that the package keeps for ever.
    with_thread(|thread| !thread.open.is_empty()).then(|| unsafe { bytes_of(LAYER.get()) })
}

pub fn is_in_a_costed_op() -> bool {
    with_thread(|thread| thread.open.iter().any(|open| open.flops.is_some()))
}

impl Thread {
    /// Ops of one type in one module share a row.
    fn start_op(
        &mut self,
        context: &Context,
        scope: Scope,
        record: Record,
        name: &[u8],
        arguments: &Arguments,
    ) {
        let layer: *const c_char = LAYER.get();
        let row = *self.rows.get_or_make(fingerprint((scope.id(), layer, name)), || Row {
            // SAFETY: the layer is null or a string that the package keeps for ever.
            place: describe(context, scope, unsafe { bytes_of(layer) }, name, arguments),
            formula: Formula::of(name),
            is_bookkeeping: is_bookkeeping(name),
        });
        let first = self.shapes.len();
        if !row.is_bookkeeping {
            arguments.tensors().for_each(|tensor| spell(&tensor, first, &mut self.shapes));
        }
        self.toll_ns += TOLL_NS;
        let (flops, shapes) = (row.formula.and_then(|formula| formula.flops(arguments)), first..self.shapes.len());
        self.push(Open { record, span: 0, flops, costed_calls: self.costed_calls, shapes }).span =
            context.begin_op(name, row.place);
    }

    fn push(&mut self, open: Open) -> &mut Open {
        if self.open.len() == MOST_OPEN {
            self.open.remove(0);
        }
        self.open.push(open);
        let last = self.open.len() - 1;
        &mut self.open[last]
    }

    fn end(&mut self, record: Record) -> Option<()> {
        let open = self.open.remove(self.open.iter().rposition(|open| open.record == record)?);
        // Each level of a call has the same shapes, and only the innermost does the work.
        let flops = open.flops.filter(|_| open.costed_calls == self.costed_calls);
        self.costed_calls += u64::from(flops.is_some());
        match &self.shapes[open.shapes] {
            [] => session::context()?.end(open.span),
            text => session::context()?.end_with(open.span, &Details { flops, text, ..Details::default() }),
        }
        self.shapes.truncate(self.open.last().map_or(0, |outer| outer.shapes.end));
        Some(())
    }
}

/// Adds text like `f32[8,64]` to the list that starts at `first`.
fn spell(tensor: &Tensor, first: usize, text: &mut Vec<u8>) {
    if text.len() > first {
        text.push(b' ');
    }
    text.extend_from_slice(tensor.element_type().as_bytes());
    text.push(b'[');
    for (axis, &size) in tensor.dims.unwrap_or_default().iter().enumerate() {
        if axis > 0 {
            text.push(b',');
        }
        text.extend_from_slice(itoa::Buffer::new().format(size).as_bytes());
    }
    text.extend_from_slice(if tensor.dims.is_some() { b"]" } else { b"*]" });
}

#[cold]
fn describe(context: &Context, scope: Scope, layer: &[u8], op_type: &[u8], arguments: &Arguments) -> Place {
    if arguments.tensors().any(|tensor| tensor.is_on_a_device()) {
        session::warn(
            HOST,
            "some of PyTorch's ops ran on a device. Their times are only those of launching them.",
        );
    }
    let shape = |tensor: Tensor| {
        let dims = tensor.dims.map(|dims| dims.iter().copied().map(Dim::Static).collect());
        Shape::Array(ArrayShape { element: tensor.element_type().into(), dims })
    };
    let operands: Vec<Shape> = arguments.tensors().map(shape).collect();
    let place = scope.place_for(0, &[layer, op_type]);
    scope.describe(
        context,
        place,
        &Description { name: layer, layer, operands: &operands, ..Description::default() },
    );
    place
}

pub unsafe extern "C" fn start_op(result: *mut Opaque, record: Record) -> *mut Opaque {
    // SAFETY: PyTorch passes room for the result, and a record that is starting.
    unsafe {
        result.write(ptr::null_mut());
        if let Some(scope) = Scope::if_measured()
            && let Some((context, &(functions, layout))) = session::recording().zip(CHECKED.get())
        {
            let (name, arguments) = (bytes_of((functions.name)(record)), Arguments::of(record, layout));
            with_thread(|thread| thread.start_op(context, scope, record, name, &arguments));
        }
    }
    result
}

pub unsafe extern "C" fn start_range(result: *mut Opaque, record: Record) -> *mut Opaque {
    // SAFETY: as in `start_op`.
    unsafe {
        result.write(ptr::null_mut());
        if let Some((context, (functions, _))) = session::recording().zip(CHECKED.get()) {
            let name = bytes_of((functions.name)(record));
            // PyTorch's profiler numbers its steps, which would give each a row.
            let name = if name.starts_with(b"ProfilerStep#") { b"ProfilerStep" } else { name };
            with_thread(|thread| {
                let shapes = thread.shapes.len()..thread.shapes.len();
                thread.push(Open { record, span: 0, flops: None, costed_calls: 0, shapes }).span =
                    context.begin_span(name, 0);
            });
        }
    }
    result
}

pub unsafe extern "C" fn end(record: Record, _: Opaque) {
    with_thread(|thread| thread.end(record));
}
