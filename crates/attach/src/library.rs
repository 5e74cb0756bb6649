//! The part of `libopmeter`'s C ABI that the adapters use. The headers in `include/opmeter` describe it.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, ptr};

use opmeter_model::{Dim, Shape};
use opmeter_sys::loader::{Library, path_around};

use crate::{Opaque, bytes_of, function};

pub type Span = u64;

pub const EVENT_DEFAULT: u32 = 1;
pub const EVENT_OP: u32 = 2;
const GIVEN_FLOPS: u64 = 2;
const GIVEN_BYTES: u64 = 4;
const GIVEN_TOKENS: u64 = 64;
const GIVEN_OVERHEAD: u64 = 128;

/// `opmeter_str`, as an address and a size. Zeros are "not given".
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Str(usize, usize);

impl Str {
    fn of(bytes: &[u8]) -> Self {
        if bytes.is_empty() { Self::default() } else { Self::list(bytes) }
    }

    /// The structs give their arrays in the same way.
    fn list<T>(items: &[T]) -> Self {
        Self(items.as_ptr().expose_provenance(), items.len())
    }
}

#[repr(C)]
#[derive(Default)]
struct EventDetails {
    struct_size: usize,
    given: u64,
    memory_bytes: i64,
    flops: u64,
    bytes: u64,
    total_ns: u64,
    detail: Str,
    tokens: u64,
    overhead_ns: u64,
}

#[repr(C)]
#[derive(Default)]
struct ArrayShape {
    element_type: Str,
    dims: usize,
    rank: i64,
    elements: Str,
}

/// Costs come with each call, so the five words for them stay 0.
#[repr(C)]
#[derive(Default)]
struct OpInfo {
    struct_size: usize,
    model: Str,
    graph_index: i64,
    op_index: i64,
    op_type: Str,
    name: Str,
    long_name: Str,
    short_name: Str,
    category: Str,
    description: Str,
    layer: Str,
    output_names: Str,
    operands: Str,
    results: Str,
    attributes: Str,
    called_graphs: Str,
    costs: [u64; 5],
    variant: Str,
}

#[repr(C)]
struct DelegateOptions {
    struct_size: usize,
    model: Str,
    warmup_runs: i32,
    no_inner_events: u32,
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Functions {
            fn of(library: Library) -> Result<Self, String> {
                let find = |name: &str| {
                    let symbol = CString::new(format!("opmeter_{name}")).unwrap_or_default();
                    library.symbol(&symbol).ok_or_else(|| format!("the library lacks {symbol:?}"))
                };
                // SAFETY: the types are those of the headers, which never change.
                Ok(unsafe { Self { $($name: function(find(stringify!($name))?),)* } })
            }
        }
    };
}

functions! {
    last_error() -> *const c_char;
    context_new(Opaque, *mut Opaque) -> u32;
    context_free(Opaque);
    context_start(Opaque);
    context_stop(Opaque);
    context_set_label(Opaque, *const c_char, *const c_char) -> u32;
    context_describe_op(Opaque, *const OpInfo) -> u32;
    run_begin_variant_n(Opaque, *const u8, usize, *const u8, usize, u32) -> Span;
    run_is_sampled(Opaque, Span) -> u32;
    event_begin_child_n(Opaque, Span, *const u8, usize, u32, i64, i64) -> Span;
    event_begin_n(Opaque, *const u8, usize, u32, i64, i64) -> Span;
    event_end(Opaque, Span);
    event_end_with(Opaque, Span, *const EventDetails);
    event_add_with_n(Opaque, *const u8, usize, u32, u64, i64, i64, *const EventDetails);
    telemetry_report_event(Opaque, *const c_char, u32);
    tflite_delegate_new(Opaque, *const DelegateOptions, *mut Opaque) -> u32;
}

/// What is known of one call or run, besides its time.
#[derive(Clone, Copy, Default)]
pub struct Details<'a> {
    pub flops: Option<u64>,
    pub bytes: Option<u64>,
    pub text: &'a [u8],
    pub tokens: Option<u64>,
    pub overhead_ns: Option<u64>,
}

impl Details<'_> {
    fn for_c(&self) -> EventDetails {
        let mut given = 0;
        let mut figure = |figure: Option<u64>, bit| figure.inspect(|_| given |= bit).unwrap_or(0);
        let (flops, bytes) = (figure(self.flops, GIVEN_FLOPS), figure(self.bytes, GIVEN_BYTES));
        let (tokens, overhead_ns) =
            (figure(self.tokens, GIVEN_TOKENS), figure(self.overhead_ns, GIVEN_OVERHEAD));
        let (struct_size, detail) = (size_of::<EventDetails>(), Str::of(self.text));
        EventDetails { struct_size, given, flops, bytes, detail, tokens, overhead_ns, ..Default::default() }
    }
}

/// Which op an event is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub graph: i64,
    pub index: i64,
}

#[derive(Default)]
pub struct Description<'a> {
    pub name: &'a [u8],
    pub layer: &'a [u8],
    pub category: &'a [u8],
    pub operands: &'a [Shape],
    pub results: &'a [Shape],
}

pub struct Context {
    handle: Opaque,
    functions: Functions,
}

// SAFETY: every function of the C ABI may be called on any thread.
unsafe impl Sync for Context {}

// Each call below is sound for the same reason: the context is alive until this is dropped, the strings and
// structs come with their sizes, and the library copies what it keeps.
impl Context {
    /// Loads the library from beside this one.
    pub fn new() -> Result<Self, String> {
        let folder = own_path().and_then(|path| Some(fs::canonicalize(path).ok()?.parent()?.to_owned()));
        let folder = folder.ok_or("libopmeter_attach.so cannot find itself")?;
        // A wheel can hold no link, so it has the library under its plain name.
        let paths = ["libopmeter.so.1", "libopmeter.so"].map(|name| folder.join(name));
        let functions =
            Functions::of(Library::load(paths.iter().find(|it| it.exists()).unwrap_or(&paths[0]))?)?;
        let mut handle = ptr::null_mut();
        // SAFETY: the options may be null, and after a failure there is a message.
        unsafe {
            match (functions.context_new)(ptr::null_mut(), &mut handle) {
                0 => Ok(Self { handle, functions }),
                _ => Err(String::from_utf8_lossy(bytes_of((functions.last_error)())).into_owned()),
            }
        }
    }

    pub fn handle(&self) -> Opaque {
        self.handle
    }

    pub fn is_recording(&self) -> bool {
        // SAFETY: a context starts with this flag, which is to be read in this way.
        unsafe { AtomicU32::from_ptr(self.handle.cast()) }.load(Relaxed) != 0
    }

    pub fn set_recording(&self, is_on: bool) {
        let switch = if is_on { self.functions.context_start } else { self.functions.context_stop };
        // SAFETY: see the top of this block.
        unsafe { switch(self.handle) };
    }

    pub fn label(&self, key: &str, value: &[u8]) {
        let (Ok(key), Ok(value)) = (CString::new(key), CString::new(value)) else { return };
        // SAFETY: see the top of this block.
        unsafe { (self.functions.context_set_label)(self.handle, key.as_ptr(), value.as_ptr()) };
    }

    pub fn begin_run(&self, model: &[u8], variant: &[u8], phase: u32) -> Span {
        let begin = self.functions.run_begin_variant_n;
        // SAFETY: see the top of this block.
        unsafe { begin(self.handle, model.as_ptr(), model.len(), variant.as_ptr(), variant.len(), phase) }
    }

    pub fn is_sampled(&self, run: Span) -> bool {
        // SAFETY: see the top of this block.
        unsafe { (self.functions.run_is_sampled)(self.handle, run) != 0 }
    }

    pub fn fail_run(&self) {
        // SAFETY: see the top of this block.
        unsafe { (self.functions.telemetry_report_event)(self.handle, c"Run".as_ptr(), 1) };
    }

    pub fn begin_op(&self, op_type: &[u8], Place { graph, index }: Place) -> Span {
        // SAFETY: see the top of this block.
        unsafe {
            (self.functions.event_begin_n)(
                self.handle,
                op_type.as_ptr(),
                op_type.len(),
                EVENT_OP,
                index,
                graph,
            )
        }
    }

    /// With a `parent` of 0, inside the thread's innermost open span.
    pub fn begin_span(&self, name: &[u8], parent: Span) -> Span {
        let begin = self.functions.event_begin_child_n;
        // SAFETY: see the top of this block.
        unsafe { begin(self.handle, parent, name.as_ptr(), name.len(), EVENT_DEFAULT, -1, -1) }
    }

    pub fn end(&self, span: Span) {
        // SAFETY: see the top of this block.
        unsafe { (self.functions.event_end)(self.handle, span) };
    }

    pub fn end_with(&self, span: Span, details: &Details) {
        // SAFETY: see the top of this block.
        unsafe { (self.functions.event_end_with)(self.handle, span, &details.for_c()) };
    }

    pub fn add_op(&self, op_type: &[u8], Place { graph, index }: Place, ns: u64, details: &Details) {
        let add = self.functions.event_add_with_n;
        // SAFETY: see the top of this block.
        unsafe {
            add(self.handle, op_type.as_ptr(), op_type.len(), EVENT_OP, ns, index, graph, &details.for_c())
        };
    }

    /// Past the context's memory budget, the op is timed without its description.
    pub fn describe(&self, model: &[u8], variant: &[u8], place: Place, description: &Description) {
        let Description { name, layer, category, operands, results } = *description;
        let ((operands, _operands_dims), (results, _results_dims)) =
            (shapes_for_c(operands), shapes_for_c(results));
        let info = OpInfo {
            struct_size: size_of::<OpInfo>(),
            model: Str::of(model),
            variant: Str::of(variant),
            graph_index: place.graph,
            op_index: place.index,
            name: Str::of(name),
            layer: Str::of(layer),
            category: Str::of(category),
            operands: Str::list(&operands),
            results: Str::list(&results),
            ..OpInfo::default()
        };
        // SAFETY: see the top of this block. The dimensions last until the end of this function.
        unsafe { (self.functions.context_describe_op)(self.handle, &info) };
    }

    /// Null if it cannot be made.
    pub fn new_delegate(&self, has_warmup: bool) -> Opaque {
        let (struct_size, warmup_runs) = (size_of::<DelegateOptions>(), if has_warmup { 1 } else { -1 });
        let options = DelegateOptions { struct_size, model: Str::default(), warmup_runs, no_inner_events: 0 };
        let mut delegate = ptr::null_mut();
        // SAFETY: see the top of this block.
        unsafe { (self.functions.tflite_delegate_new)(self.handle, &options, &mut delegate) };
        delegate
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: nothing borrows this any more.
        unsafe { (self.functions.context_free)(self.handle) };
    }
}

/// This library's own file, as it was named to the loader.
pub fn own_path() -> Option<Box<Path>> {
    path_around(own_path as fn() -> _ as usize).map(Into::into)
}

/// The shapes, and the dimensions that they point to.
fn shapes_for_c(shapes: &[Shape]) -> (Vec<ArrayShape>, Vec<Vec<i64>>) {
    let one = |shape: &Shape| {
        let Shape::Array(array) = shape else { return Default::default() };
        let size = |dim: &Dim| if let Dim::Static(size) = *dim { size as i64 } else { -1 };
        let dims: Vec<i64> = array.dims.iter().flatten().map(size).collect();
        let rank = if array.dims.is_some() { dims.len() as i64 } else { -1 };
        let element_type = Str::of(array.element.as_bytes());
        (ArrayShape { element_type, dims: Str::list(&dims).0, rank, elements: Str::default() }, dims)
    };
    shapes.iter().map(one).unzip()
}
