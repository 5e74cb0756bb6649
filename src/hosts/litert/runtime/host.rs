//! Reading a subgraph of the runtime.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use super::layout::{
    self, Context, DelegateParams, IntArray, Node, NodeEntry, OK, Registration, ReportErrorFn,
};
use super::names;
use super::op::{self, Op, Tensor};

/// Axes, paddings and sizes have at most two numbers for each dimension.
const MOST_VALUES: u64 = 16;

/// A subgraph whose delegate functions may be called. References that it gives out must not be kept
/// across a call into the runtime.
pub struct Host(*mut Context);

impl Host {
    /// # Safety
    /// For as long as the result is used, `context` must be valid, in `Prepare` or acquired, and
    /// used by no other thread.
    pub unsafe fn new(context: *mut Context) -> Self {
        Self(context)
    }

    pub fn context(&self) -> *mut Context {
        self.0
    }

    pub fn spare(&self) -> *const c_void {
        // SAFETY: the context is valid.
        unsafe { (*self.0).spare }
    }

    #[inline(always)]
    pub fn profiler(&self) -> *const c_void {
        // SAFETY: the context is valid.
        unsafe { (*self.0).profiler }
    }

    /// # Safety
    /// `profiler` is null, or a `tflite::Profiler` that lives until it is replaced.
    #[inline(always)]
    pub unsafe fn set_profiler(&self, profiler: *const c_void) {
        // SAFETY: the context is valid.
        unsafe { (*self.0).profiler = profiler };
    }

    pub fn report_error(&self) -> ReportErrorFn {
        // SAFETY: the context is valid.
        unsafe { (*self.0).report_error }
    }

    /// # Safety
    /// `report_error` must take whatever the runtime's own does, until it is replaced.
    pub unsafe fn set_report_error(&self, report_error: ReportErrorFn) {
        // SAFETY: the context is valid.
        unsafe { (*self.0).report_error = report_error };
    }

    /// The only way to count nodes or subgraphs is to ask for one too many, which the runtime logs.
    fn quietly(&self, ask: impl FnOnce() -> layout::Status) -> bool {
        unsafe extern "C" fn ignore(_: *mut Context, _: *const c_char) {}
        // SAFETY: the context is valid, and a callee may ignore trailing arguments.
        let report = unsafe { ptr::replace(&raw mut (*self.0).report_error, ignore) };
        let status = ask();
        // SAFETY: the context is valid.
        unsafe { (*self.0).report_error = report };
        status == OK
    }

    /// Every subgraph of this one's interpreter. Each has its delegate functions until it is released.
    pub fn acquire_all(&self) -> Vec<Self> {
        let acquire = |index| {
            let mut found = ptr::null_mut();
            // SAFETY: the runtime checks the index.
            self.quietly(|| unsafe { ((*self.0).acquire_subgraph)(self.0, index, &mut found) })
                .then_some(Self(found))
        };
        (0..c_int::MAX).map_while(acquire).collect()
    }

    /// The indices of the nodes that run, in order. This frees the copy that the runtime last handed
    /// out, so it must not be called while another delegate is at work.
    pub fn plan(&self) -> Vec<usize> {
        let mut plan = ptr::null_mut();
        // SAFETY: the plan stays null or is valid until the next such call.
        let indices = unsafe {
            ((*self.0).get_execution_plan)(self.0, &mut plan);
            IntArray::items(plan)
        };
        indices.unwrap_or_default().iter().map(|&index| index as usize).collect()
    }

    pub fn locate(&self, index: usize) -> Option<(*mut Node, *mut Registration)> {
        let (index, mut node, mut registration) = (index.try_into().ok()?, ptr::null_mut(), ptr::null_mut());
        // SAFETY: the runtime checks the index.
        self.quietly(|| unsafe { ((*self.0).get_node)(self.0, index, &mut node, &mut registration) })
            .then_some((node, registration))
    }

    /// Only for a runtime whose layout has been checked, as is all that follows pointers below.
    pub fn entry(&self, index: usize) -> Option<*mut NodeEntry> {
        self.locate(index).map(|(node, _)| node.cast())
    }

    pub fn tensor_count(&self) -> i32 {
        // SAFETY: the context is valid.
        unsafe { (*self.0).tensors_size }.try_into().unwrap_or(0)
    }

    #[inline(always)]
    pub fn raw_tensor(&self, index: i32) -> Option<&layout::Tensor> {
        // SAFETY: the context is valid, and the index is within its array.
        unsafe {
            if (index as usize) < (*self.0).tensors_size {
                Some(&*(*self.0).tensors.add(index as usize))
            } else {
                None
            }
        }
    }

    /// How many threads the interpreter was told to use.
    pub fn threads(&self) -> i32 {
        // SAFETY: the context is valid.
        unsafe { (*self.0).threads }
    }

    /// The indices of the tensors that a node reads, and of those that it writes.
    fn tensors_of(&self, index: usize) -> Option<[&[i32]; 2]> {
        let entry = self.entry(index)?;
        // SAFETY: the entry is valid, and its lists are null or valid.
        Some(unsafe {
            [(*entry).node.inputs, (*entry).node.outputs].map(|list| IntArray::items(list).unwrap_or(&[]))
        })
    }

    /// The tensors that nodes read but that only the caller writes. A delegate is not given their list.
    pub fn inputs(&self) -> Vec<i32> {
        let mut uses = vec![[false; 2]; self.tensor_count() as usize];
        for lists in (0..).map_while(|index| self.tensors_of(index)) {
            for (role, list) in lists.into_iter().enumerate() {
                for &index in list.iter().filter(|&&index| self.raw_tensor(index).is_some()) {
                    uses[index as usize][role] = true;
                }
            }
        }
        let is_given =
            |tensor: &layout::Tensor| tensor.allocation != layout::IN_MODEL && tensor.is_variable == 0;
        let only_read = (0..self.tensor_count()).filter(|&index| uses[index as usize] == [true, false]);
        only_read.filter(|&index| self.raw_tensor(index).is_some_and(is_given)).collect()
    }

    /// For each tensor of these nodes, once: its index, rank and dimensions.
    pub fn shapes(&self, nodes: &[usize]) -> Vec<i32> {
        let mut is_listed = vec![false; self.tensor_count() as usize];
        let mut is_new = |&index: &i32| {
            is_listed.get_mut(index as usize).is_some_and(|is_listed| !std::mem::replace(is_listed, true))
        };
        let tensors = nodes.iter().filter_map(|&index| self.tensors_of(index)).flatten().flatten();
        self.shapes_of(&tensors.copied().filter(&mut is_new).collect::<Vec<_>>())
    }

    /// As [`Self::shapes`], for these tensors.
    pub fn shapes_of(&self, tensors: &[i32]) -> Vec<i32> {
        let mut shapes = Vec::new();
        for &index in tensors {
            let dims = self.dims(index);
            shapes.extend_from_slice(&[index, dims.len() as i32]);
            shapes.extend_from_slice(dims);
        }
        shapes
    }

    fn dims(&self, tensor: i32) -> &[i32] {
        // SAFETY: the dimensions are null or valid.
        self.raw_tensor(tensor).and_then(|tensor| unsafe { IntArray::items(tensor.dims) }).unwrap_or(&[])
    }

    /// A number that changes with the shapes of a node's inputs.
    pub fn digest_of_inputs(&self, node: &Node) -> u64 {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        // SAFETY: the list is null or valid.
        let inputs = unsafe { IntArray::items(node.inputs) }.unwrap_or(&[]);
        let mut digest = 1_u64;
        for dims in inputs.iter().map(|&index| self.dims(index)) {
            digest = dims.iter().fold(digest.wrapping_add(ODD), |digest, &size| {
                (digest ^ size as u64).wrapping_mul(ODD).rotate_left(29)
            });
        }
        digest
    }

    /// Unless [`Self::shapes`] would differ now: whether any of those tensors is sized while running.
    /// A model with such a tensor comes here after every run.
    pub fn still_has(&self, mut shapes: &[i32]) -> Option<bool> {
        let mut is_dynamic = false;
        while let [index, rank, rest @ ..] = shapes {
            let tensor = self.raw_tensor(*index)?;
            // SAFETY: the dimensions are null or valid.
            let mut dims = unsafe { IntArray::items(tensor.dims) }.unwrap_or(&[]);
            if dims.len() != *rank as usize {
                return None;
            }
            shapes = rest;
            while let ([size, other_sizes @ ..], [old_size, rest @ ..]) = (dims, shapes) {
                if size != old_size {
                    return None;
                }
                (dims, shapes) = (other_sizes, rest);
            }
            is_dynamic |= tensor.allocation == layout::DYNAMIC;
        }
        Some(is_dynamic)
    }

    pub fn op(&self, index: usize) -> Option<Op> {
        // SAFETY: the entry is valid, and nothing below calls the runtime.
        let NodeEntry { node, registration } = unsafe { &*self.entry(index)? };
        // SAFETY: the lists are null or valid, and the name is null or a C string.
        let (inputs, outputs, custom_name) = unsafe {
            (IntArray::items(node.inputs)?, IntArray::items(node.outputs)?, text(registration.custom_name))
        };
        let builtin = names::builtin(registration.builtin_code).unwrap_or_default();
        let op_type = match registration.builtin_code {
            names::CUSTOM | names::DELEGATE if !custom_name.is_empty() => custom_name.into(),
            code if builtin.is_empty() => format!("BUILTIN_{code}").into(),
            _ => builtin.into(),
        };
        let mut parameters = Vec::new();
        if !node.builtin_data.is_null() {
            let (words, flags) = (node.builtin_data.cast::<i32>(), node.builtin_data.cast::<u8>());
            // SAFETY: this op's parameter struct has at least this many words, or flags.
            unsafe {
                parameters.extend((0..op::parameter_words(builtin)).map(|at| *words.add(at)));
                parameters.extend((0..op::parameter_flags(builtin)).map(|at| i32::from(*flags.add(at))));
            }
        }
        Some(Op {
            builtin,
            op_type,
            inputs: inputs.iter().map(|&index| self.tensor(index)).collect(),
            outputs: outputs.iter().filter_map(|&index| self.tensor(index)).collect(),
            parameters,
        })
    }

    /// The nodes that a partition replaced; `None` for any other node.
    pub fn replaced(&self, index: usize) -> Option<Vec<usize>> {
        // SAFETY: the entry is valid.
        let NodeEntry { node, registration } = unsafe { &*self.entry(index)? };
        // An opaque delegate's partition has no `invoke`, and other parameters.
        if registration.builtin_code != names::DELEGATE || registration.invoke.is_none() {
            return None;
        }
        // SAFETY: these are the parameters of such a node.
        let nodes =
            unsafe { IntArray::items(node.builtin_data.cast::<DelegateParams>().as_ref()?.nodes_to_replace) };
        Some(nodes?.iter().map(|&index| index as usize).collect())
    }

    fn tensor(&self, index: i32) -> Option<Tensor> {
        let raw = self.raw_tensor(index)?;
        let (element, bits) = names::element(raw.element);
        // SAFETY: the dimensions are null or valid, and the name is null or a C string.
        let (dims, name) = unsafe { (IntArray::items(raw.dims), text(raw.name)) };
        let dims = dims.and_then(|dims| dims.iter().map(|&size| size.try_into().ok()).collect());
        let is_constant = matches!(raw.allocation, layout::IN_MODEL | layout::PRECOMPUTED);
        let mut tensor = Tensor { index, name: name.into(), element, bits, dims, is_constant, values: None };
        let is_readable = is_constant && !raw.data.is_null() && raw.sparsity.is_null();
        if let Some(count) = tensor.elements().filter(|&count| is_readable && count <= MOST_VALUES)
            && matches!(element, "s32" | "s64")
            && tensor.bytes().is_some_and(|bytes| bytes <= raw.bytes as u64)
        {
            // SAFETY: a dense constant has `bytes` of data, which hold `count` such integers.
            let value = |at| unsafe {
                match element {
                    "s32" => raw.data.cast::<i32>().add(at).read_unaligned().into(),
                    _ => raw.data.cast::<i64>().add(at).read_unaligned(),
                }
            };
            tensor.values = Some((0..count as usize).map(value).collect());
        }
        Some(tensor)
    }
}

/// # Safety
/// `string` is null, or a C string that lasts for `'a`.
pub unsafe fn text<'a>(string: *const c_char) -> &'a [u8] {
    // SAFETY: it is not null, so it is a C string.
    if string.is_null() { &[] } else { unsafe { CStr::from_ptr(string) }.to_bytes() }
}
