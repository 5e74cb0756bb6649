//! The callbacks that record PyTorch's ops, and the ranges that a program marks.

use std::cell::RefCell;
use std::ffi::c_char;
use std::ptr;

use opmeter_cost::hosts::aten::{Formula, is_bookkeeping};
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
const LONGEST_SEQUENCE: usize = 1 << 14;
/// In place of a level, for the calls of an op whose formula does not apply.
const UNCOSTED: usize = usize::MAX;

struct Open {
    record: Record,
    span: Span,
    /// The fingerprint of its name.
    name: u64,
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
    /// The fingerprint of the shapes that all its calls have had, or `None` if they differ.
    shapes: Option<u64>,
}

struct Thread {
    open: Vec<Open>,
    shapes: Vec<u8>,
    costed_calls: u64,
    /// How many ops the run has had so far.
    position: usize,
    rows: Cache<Row>,
    /// The keys and rows of the latest run, in order. Reading on through this misses the cache far less often.
    sequence: Vec<(u64, Row)>,
}

thread_local! {
    static THREAD: RefCell<Thread> = const {
        RefCell::new(Thread { open: Vec::new(), shapes: Vec::new(), costed_calls: 0, position: 0, rows: Cache::new(), sequence: Vec::new() })
    };
}

/// An estimate of what the thread's callbacks have cost since the last call.
pub fn take_toll_ns() -> u64 {
    with_thread(|thread| std::mem::take(&mut thread.position) as u64 * TOLL_NS)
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
    /// Ops of one type in one module share a row. But autocast and the like have an op call itself, and
    /// each such level has its own, so that a row's calls all have FLOPs or all lack them.
    fn next_row(&mut self, call: &Call, name: u64) -> (u64, Row) {
        let level = self.open.iter().filter(|open| open.name == name).count();
        let (key, position) = (fingerprint((call.scope.id(), call.layer, name, level)), self.position);
        self.position += 1;
        if let Some(&guess) = self.sequence.get(position).filter(|guess| guess.0 == key) {
            return guess;
        }
        let row = *self.rows.get_or_make(key, || call.new_row(level));
        if position < LONGEST_SEQUENCE && position <= self.sequence.len() {
            self.sequence.truncate(position);
            self.sequence.push((key, row));
        }
        (key, row)
    }

    fn start_op(&mut self, call: &Call, record: Record) {
        let name = fingerprint(call.name);
        let ((mut key, mut row), first) = (self.next_row(call, name), self.shapes.len());
        let flops = row.formula.and_then(|formula| formula.flops(&call.arguments));
        if row.formula.is_some() && flops.is_none() {
            // For the same reason, calls on a compiler's fake tensors and the like are kept apart.
            key = fingerprint((call.scope.id(), call.layer, name, UNCOSTED));
            row = *self.rows.get_or_make(key, || call.new_row(UNCOSTED));
        }
        if !row.is_bookkeeping {
            call.spell_shapes(&mut self.shapes);
            if row.shapes.is_some_and(|known| known != fingerprint(&self.shapes[first..])) {
                // One call's shapes would not fit the mean of the FLOPs. The details have them all.
                call.describe(row.place, false);
                self.rows.get_or_make(key, || row).shapes = None;
                self.sequence.clear();
            }
        }
        let (shapes, costed_calls) = (first..self.shapes.len(), self.costed_calls);
        self.push(Open { record, span: 0, name, flops, costed_calls, shapes }).span =
            call.context.begin_op(call.name, row.place);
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

/// An op that is starting.
struct Call<'a> {
    context: &'a Context,
    scope: Scope,
    layer: *const c_char,
    name: &'a [u8],
    arguments: Arguments<'a>,
}

impl Call<'_> {
    fn layer(&self) -> &[u8] {
        // SAFETY: the layer is null or a string that the package keeps for ever.
        unsafe { bytes_of(self.layer) }
    }

    fn spell_shapes(&self, text: &mut Vec<u8>) {
        let first = text.len();
        self.arguments.tensors().for_each(|tensor| spell(&tensor, first, text));
    }

    #[cold]
    fn new_row(&self, level: usize) -> Row {
        if self.arguments.tensors().any(|tensor| tensor.is_on_a_device()) {
            let message =
                "some of PyTorch's ops ran on a device. Their times are only those of launching them.";
            session::warn(HOST, message);
        }
        let place = self.scope.place_for(0, &[self.layer(), self.name, &level.to_le_bytes()]);
        let (is_bookkeeping, mut shapes) = (is_bookkeeping(self.name), Vec::new());
        self.describe(place, !is_bookkeeping);
        self.spell_shapes(&mut shapes);
        Row { place, formula: Formula::of(self.name), is_bookkeeping, shapes: Some(fingerprint(&shapes[..])) }
    }

    #[cold]
    fn describe(&self, place: Place, has_shapes: bool) {
        let shape = |tensor: Tensor| {
            let dims = tensor.dims.map(|dims| dims.iter().copied().map(Dim::Static).collect());
            Shape::Array(ArrayShape { element: tensor.element_type().into(), dims })
        };
        let operands: Vec<Shape> = self.arguments.tensors().filter(|_| has_shapes).map(shape).collect();
        let (name, layer) = (self.layer(), self.layer());
        let description = Description { name, layer, operands: &operands, ..Description::default() };
        self.scope.describe(self.context, place, &description);
    }
}

pub unsafe extern "C" fn start_op(result: *mut Opaque, record: Record) -> *mut Opaque {
    // SAFETY: PyTorch passes room for the result, and a record that is starting.
    unsafe {
        result.write(ptr::null_mut());
        if let Some(scope) = Scope::if_measured()
            && let Some((context, &(functions, layout))) = session::recording().zip(CHECKED.get())
        {
            let (name, arguments) = (bytes_of((functions.name)(record)), Arguments::of(record, layout));
            with_thread(|thread| {
                thread.start_op(&Call { context, scope, layer: LAYER.get(), name, arguments }, record)
            });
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
                thread.push(Open { record, span: 0, name: 0, flops: None, costed_calls: 0, shapes }).span =
                    context.begin_span(name, 0);
            });
        }
    }
    result
}

pub unsafe extern "C" fn end(record: Record, _: Opaque) {
    with_thread(|thread| thread.end(record));
}
