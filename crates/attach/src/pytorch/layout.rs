//! Reading an op's arguments from PyTorch's own objects.
//!
//! The functions that PyTorch exports for this allocate, and throw on nested and symbolic tensors. So the
//! fields are read in place. Where they are is found, and checked, on calls whose arguments are known.

use std::slice;

use opmeter_cost::formulas::product;
use opmeter_cost::hosts::aten;
use opmeter_sys::binary::readable_around;

/// `c10::IValue`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Value {
    payload: usize,
    tag: u32,
}

const TENSOR_TAG: u32 = 1;
/// A tensor with more dimensions keeps them apart.
const INLINE_RANK: usize = 5;
const CPU: u8 = 0;
const META: u8 = 14;

/// The fields of a `c10::TensorImpl` from its rank on.
#[repr(C)]
struct Fields {
    rank: usize,
    /// Sizes and then strides, or the address of them.
    dims: [u64; 2 * INLINE_RANK],
    storage_offset: u64,
    elements: u64,
    element_type: u16,
    device_type: u8,
    device_index: i8,
    has_device: u8,
    dispatch_keys: u64,
}

/// The offsets are in words.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    /// In an `at::RecordFunction`, of the address and the number of its arguments.
    arguments: usize,
    /// In a tensor, of [`Fields`].
    fields: usize,
    /// In a list, of the start and the end of its items.
    items: usize,
    list_tag: u32,
    /// Sparse, nested and quantized tensors have other virtual tables than this.
    plain_tensor: usize,
    /// The dispatch key of a tensor whose ops Python carries out, as it does for a compiler's fake ones.
    python_key: u64,
}

#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    /// `None` for a nested tensor, for instance.
    pub dims: Option<&'a [u64]>,
    element_type: u16,
    device_type: u8,
    is_plain: bool,
}

impl Tensor<'_> {
    pub fn element_type(&self) -> &'static str {
        const NAMES: [&str; 16] = [
            "u8", "s8", "s16", "s32", "s64", "f16", "f32", "f64", "c32", "c64", "c128", "pred", "qint8",
            "quint8", "qint32", "bf16",
        ];
        NAMES.get(usize::from(self.element_type)).unwrap_or(&"other")
    }

    /// A `meta` tensor, as compilers use, is on no device: ops on it do no work.
    pub fn is_on_a_device(&self) -> bool {
        ![CPU, META].contains(&self.device_type)
    }
}

pub struct Arguments<'a> {
    layout: Layout,
    values: &'a [Value],
}

impl<'a> Arguments<'a> {
    /// # Safety
    /// `record` must be in its start callback for all of `'a`, in the PyTorch that `layout` was found in.
    pub unsafe fn of(record: *const usize, layout: Layout) -> Self {
        // SAFETY: the record has the address and the number of its values there.
        unsafe {
            let [start, count] = record.add(layout.arguments).cast::<[usize; 2]>().read();
            Self { layout, values: if count == 0 { &[] } else { slice::from_raw_parts(start as _, count) } }
        }
    }

    pub fn tensors(&self) -> impl Iterator<Item = Tensor<'a>> {
        (0..self.values.len()).filter_map(|position| self.tensor(position))
    }

    fn tensor(&self, position: usize) -> Option<Tensor<'a>> {
        let tensor =
            self.values.get(position).filter(|value| value.tag == TENSOR_TAG)?.payload as *const usize;
        // SAFETY: the value holds a tensor, which has these fields, and as many sizes as its rank.
        unsafe {
            // An optional tensor that was left out has no device.
            let fields =
                Some(&*tensor.add(self.layout.fields).cast::<Fields>()).filter(|it| it.has_device == 1)?;
            let start = if fields.rank > INLINE_RANK { fields.dims[0] as _ } else { fields.dims.as_ptr() };
            let is_plain =
                *tensor == self.layout.plain_tensor && fields.dispatch_keys & self.layout.python_key == 0;
            // A kind of tensor that keeps its sizes somewhere else leaves these as those of an empty one.
            let are_its_own =
                |dims: &&[u64]| product(dims) == Ok(fields.elements) && (is_plain || fields.elements > 0);
            let dims = Some(slice::from_raw_parts(start, fields.rank)).filter(are_its_own);
            let (element_type, device_type) = (fields.element_type, fields.device_type);
            Some(Tensor { dims, element_type, device_type, is_plain })
        }
    }

    fn list(&self, position: usize) -> Option<&'a [Value]> {
        let list = self.values.get(position).filter(|value| value.tag == self.layout.list_tag)?.payload;
        // SAFETY: the value holds a list, which has a vector of values there.
        unsafe {
            let [start, end] = (list as *const usize).add(self.layout.items).cast::<[usize; 2]>().read();
            (start != end).then(|| slice::from_raw_parts(start as _, (end - start) / size_of::<Value>()))
        }
    }
}

impl aten::Arguments for Arguments<'_> {
    /// The formulas only hold for dense work that is done during the call.
    fn dims(&self, position: usize) -> Option<&[u64]> {
        self.tensor(position).filter(|tensor| tensor.is_plain && tensor.device_type == CPU)?.dims
    }

    fn item(&self, position: usize, item: usize) -> Option<i64> {
        let list = self.list(position)?;
        list.get(if list.len() == 1 { 0 } else { item }).map(|value| value.payload as i64)
    }

    fn flag(&self, position: usize) -> Option<bool> {
        self.values.get(position).map(|value| value.payload as u8 != 0)
    }
}

/// Sets of dispatch keys, whose numbers change between versions.
#[derive(Clone, Copy)]
pub struct Keys {
    pub of_tensor: u64,
    pub python: u64,
}

/// A call `aten::permute(tensor, order)` or `aten::as_strided(tensor, order, ...)`, as the Python package makes it.
pub struct Probe {
    pub tensor: usize,
    pub keys: Keys,
    pub argument_count: usize,
    pub dims: &'static [u64],
    pub element_type: &'static str,
    pub order: &'static [usize],
}

/// As many as `most` words from `address`, as far as they can be read.
fn words_at(address: usize, most: usize) -> Vec<usize> {
    let Some(mapping) = readable_around(address).filter(|_| address.is_multiple_of(8)) else {
        return Vec::new();
    };
    // SAFETY: the words are mapped and aligned. Some are padding, so they are not read as a slice.
    (0..most.min((mapping.end - address) / 8))
        .map(|at| unsafe { (address as *const usize).add(at).read_volatile() })
        .collect()
}

impl Probe {
    /// Every address is checked before it is followed, since nothing is known yet.
    ///
    /// # Safety
    /// `record` must be that of this call, in its start callback.
    pub unsafe fn find_layout(&self, record: *const usize) -> Option<Layout> {
        let words = words_at(record.expose_provenance(), 64);
        let holds_the_call = |pair: &[usize]| {
            pair[1] == self.argument_count
                && matches!(words_at(pair[0], 2)[..], [tensor, tag] if tensor == self.tensor && tag as u32 == TENSOR_TAG)
        };
        let arguments = words.windows(2).position(holds_the_call)?;
        let [_, _, list, list_tag] = words_at(words[arguments], 4)[..] else { return None };
        let is_the_order = |pair: &[usize]| {
            let size = self.order.len();
            pair[1].wrapping_sub(pair[0]) == size * size_of::<Value>()
                && words_at(pair[0], 2 * size).iter().step_by(2).eq(self.order)
        };
        let items = words_at(list, 8).windows(2).position(is_the_order)?;

        let tensor = words_at(self.tensor, 32);
        let (rank, elements) = (self.dims.len(), product(self.dims).ok()? as usize);
        let are_the_fields = |fields: &[usize]| {
            let dims = if rank > INLINE_RANK { words_at(fields[1], rank) } else { fields[1..=rank].to_vec() };
            dims.iter().map(|&size| size as u64).eq(self.dims.iter().copied())
        };
        let mut candidates = tensor.windows(size_of::<Fields>() / 8);
        let fields = candidates.position(|it| {
            it[0] == rank && it[12] == elements && it[14] as u64 == self.keys.of_tensor && are_the_fields(it)
        })?;

        let layout = Layout {
            arguments,
            fields,
            items,
            list_tag: list_tag as u32,
            python_key: self.keys.python,
            plain_tensor: tensor[0],
        };
        // SAFETY: all that this follows has just been checked.
        let read = unsafe { Arguments::of(record, layout) };
        let is_right = aten::Arguments::dims(&read, 0) == Some(self.dims)
            && read.tensor(0)?.element_type() == self.element_type;
        is_right.then_some(layout)
    }
}
