//! TFLite's C structs as of 2.14 and later. No package ships their headers.

use std::ffi::{c_char, c_int, c_void};

pub type Status = c_int;
pub const OK: Status = 0;
pub const ERROR: Status = 1;

/// A field that is never used here, of a pointer's size.
type Unused = usize;

/// A C++ kernel may throw, and its exception has to pass through our frames.
pub type KernelFn = unsafe extern "C-unwind" fn(*mut Context, *mut Node) -> Status;
pub type InitFn = unsafe extern "C-unwind" fn(*mut Context, *const c_void, usize) -> *mut c_void;
/// It really takes further arguments, as `printf` does.
pub type ReportErrorFn = unsafe extern "C" fn(*mut Context, *const c_char);
pub type ReplaceFn =
    unsafe extern "C-unwind" fn(*mut Context, Registration, *const IntArray, *mut Delegate) -> Status;

#[repr(C)]
pub struct IntArray {
    pub size: c_int,
    pub data: [c_int; 0],
}

impl IntArray {
    /// # Safety
    /// `array` is null, or valid and unchanged for `'a`.
    #[inline(always)]
    pub unsafe fn items<'a>(array: *const Self) -> Option<&'a [c_int]> {
        if array.is_null() {
            return None;
        }
        // SAFETY: `size` items follow the size.
        unsafe {
            let size = usize::try_from((*array).size).ok()?;
            Some(std::slice::from_raw_parts((&raw const (*array).data).cast(), size))
        }
    }
}

/// One subgraph, as kernels and delegates see it.
#[repr(C)]
pub struct Context {
    pub tensors_size: usize,
    pub get_execution_plan: unsafe extern "C" fn(*mut Self, *mut *mut IntArray) -> Status,
    pub tensors: *mut Tensor,
    _impl_and_resize_tensor: [Unused; 2],
    pub report_error: ReportErrorFn,
    pub add_tensors: unsafe extern "C" fn(*mut Self, c_int, *mut c_int) -> Status,
    pub get_node: unsafe extern "C" fn(*mut Self, c_int, *mut *mut Node, *mut *mut Registration) -> Status,
    pub replace_nodes: ReplaceFn,
    pub threads: c_int,
    _external_context_to_fp16: [Unused; 3],
    pub profiler: *const c_void,
    _allocate_persistent_buffer: Unused,
    /// `AllocateBufferForEval`, which was declared for TFLite Micro and which TFLite neither sets
    /// nor reads. It leads from a kernel's arguments to our state with no table and no lock.
    pub spare: *const c_void,
    _scratch_to_resize_explicit: [Unused; 3],
    pub preview_partitions:
        unsafe extern "C" fn(*mut Self, *const IntArray, *mut *mut DelegateParams, *mut c_int) -> Status,
    _get_tensor_to_metadata: [Unused; 3],
    pub acquire_subgraph: unsafe extern "C" fn(*mut Self, c_int, *mut *mut Self) -> Status,
    pub release_subgraph: unsafe extern "C" fn(*mut Self, c_int) -> Status,
}

/// Values of `Tensor::allocation`: in the model file, sized while running, and worked out once
/// while preparing.
pub const IN_MODEL: u32 = 1;
pub const DYNAMIC: u32 = 4;
pub const PRECOMPUTED: u32 = 5;

pub const NO_BUFFER: c_int = -1;

#[repr(C)]
pub struct Tensor {
    pub element: u32,
    pub data: *const c_void,
    pub dims: *const IntArray,
    _scale_and_zero_point: [u32; 2],
    pub allocation: u32,
    pub bytes: usize,
    _allocation: Unused,
    pub name: *const c_char,
    pub delegate: *const Delegate,
    pub buffer_handle: c_int,
    pub data_is_stale: u8,
    pub is_variable: u8,
    _quantization: [Unused; 2],
    pub sparsity: *const c_void,
    _dims_signature: Unused,
}

#[repr(C)]
pub struct Node {
    pub inputs: *const IntArray,
    pub outputs: *const IntArray,
    _intermediates_to_user_data: [Unused; 3],
    pub builtin_data: *const c_void,
    _custom_data_to_side_effect: [Unused; 4],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Registration {
    pub init: Option<InitFn>,
    _free: Unused,
    pub prepare: Option<KernelFn>,
    pub invoke: Option<KernelFn>,
    _profiling_string: Unused,
    pub builtin_code: i32,
    pub custom_name: *const c_char,
    pub version: c_int,
    _external_and_async: [Unused; 2],
    _inplace_operator: u64,
}

/// A subgraph keeps an array of these, so each node has its own copy of its registration.
#[repr(C)]
pub struct NodeEntry {
    pub node: Node,
    pub registration: Registration,
}

/// Without this flag, a resize undoes and redoes every delegate.
pub const ALLOW_DYNAMIC_TENSORS: i64 = 1;

#[repr(C)]
pub struct Delegate {
    pub data: Unused,
    pub prepare: Option<unsafe extern "C" fn(*mut Context, *mut Self) -> Status>,
    pub copy_from_and_to_buffer: [Unused; 2],
    pub free_buffer: Option<unsafe extern "C" fn(*mut Context, *mut Self, *mut c_int)>,
    pub flags: i64,
    pub opaque_builder: Unused,
}

impl Delegate {
    pub const EMPTY: Self = Self {
        data: 0,
        prepare: None,
        copy_from_and_to_buffer: [0; 2],
        free_buffer: None,
        flags: 0,
        opaque_builder: 0,
    };
}

/// The `builtin_data` of a partition.
#[repr(C)]
pub struct DelegateParams {
    _delegate: Unused,
    pub nodes_to_replace: *const IntArray,
}

#[cfg(target_pointer_width = "64")]
const _: () = {
    use std::mem::offset_of;
    assert!(size_of::<Context>() == 200 && offset_of!(Context, profiler) == 104);
    assert!(offset_of!(Context, get_node) == 56 && offset_of!(Context, acquire_subgraph) == 184);
    assert!(size_of::<Tensor>() == 112 && offset_of!(Tensor, name) == 56);
    assert!(size_of::<Node>() == 80 && offset_of!(Node, builtin_data) == 40);
    assert!(size_of::<Registration>() == 88 && offset_of!(Registration, custom_name) == 48);
    assert!(size_of::<Delegate>() == 56 && offset_of!(Delegate, flags) == 40);
};
