//! Reading an op's arguments from PyTorch's own objects.
//!
//! The functions that PyTorch exports for this allocate, and throw on nested and symbolic tensors. So the
//! fields are read in place. Where they are is found, and checked, on calls whose arguments are known.

use std::mem::offset_of;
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
/// How many words of a record, a list and a tensor are tried as the start of the fields that are wanted. An
/// object that lacks them can be read past its end, though never past its mapping.
const RECORD_REACH: usize = 63;
const LIST_REACH: usize = 7;
const TENSOR_REACH: usize = 18;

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

/// The words from an address on. Each is only read when it is asked for, so a search that finds its field
/// never goes past the end of the object.
#[derive(Clone, Copy)]
struct Words {
    address: usize,
    /// The end of the mapping.
    end: usize,
}

impl Words {
    fn at(address: usize) -> Self {
        let mapping = readable_around(address).filter(|_| address.is_multiple_of(8));
        Self { address, end: mapping.map_or(0, |mapping| mapping.end) }
    }

    fn get(self, position: usize) -> Option<usize> {
        let address = self.address.checked_add(8 * position).filter(|&address| address < self.end)?;
        // SAFETY: the word is mapped and aligned. It may be padding, so it is not read through a reference.
        Some(unsafe { (address as *const usize).read_volatile() })
    }

    fn skip(self, count: usize) -> Self {
        Self { address: self.address.saturating_add(8 * count), ..self }
    }

    /// The first of `most` positions from which the words are as wanted.
    fn find(self, most: usize, is_wanted: impl Fn(Self) -> Option<bool>) -> Option<usize> {
        (0..most).find(|&position| is_wanted(self.skip(position)) == Some(true))
    }
}

impl Probe {
    fn are_the_arguments(&self, words: Words) -> Option<bool> {
        if words.get(1)? != self.argument_count {
            return Some(false);
        }
        let values = Words::at(words.get(0)?);
        Some(values.get(0)? == self.tensor && values.get(1)? as u32 == TENSOR_TAG)
    }

    fn is_the_order(&self, words: Words) -> Option<bool> {
        let (start, end) = (words.get(0)?, words.get(1)?);
        if end.wrapping_sub(start) != self.order.len() * size_of::<Value>() {
            return Some(false);
        }
        let values = Words::at(start);
        Some(self.order.iter().enumerate().all(|(at, &item)| values.get(2 * at) == Some(item)))
    }

    fn are_the_fields(&self, words: Words) -> Option<bool> {
        let field = |offset: usize| words.get(offset / 8).map(|word| word as u64);
        let rank = self.dims.len();
        if field(offset_of!(Fields, rank))? != rank as u64
            || field(offset_of!(Fields, elements))? != product(self.dims).ok()?
            || field(offset_of!(Fields, dispatch_keys))? != self.keys.of_tensor
        {
            return Some(false);
        }
        let inline = words.skip(offset_of!(Fields, dims) / 8);
        let dims = if rank > INLINE_RANK { Words::at(inline.get(0)?) } else { inline };
        Some(self.dims.iter().enumerate().all(|(at, &size)| dims.get(at) == Some(size as usize)))
    }

    /// Every address is checked before it is followed, since nothing is known yet.
    ///
    /// # Safety
    /// `record` must be that of this call, in its start callback.
    pub unsafe fn find_layout(&self, record: *const usize) -> Option<Layout> {
        let words = Words::at(record.expose_provenance());
        let arguments = words.find(RECORD_REACH, |words| self.are_the_arguments(words))?;
        let values = Words::at(words.get(arguments)?);
        let (list, list_tag) = (values.get(2)?, values.get(3)?);
        let items = Words::at(list).find(LIST_REACH, |words| self.is_the_order(words))?;
        let tensor = Words::at(self.tensor);
        let fields = tensor.find(TENSOR_REACH, |words| self.are_the_fields(words))?;

        let layout = Layout {
            arguments,
            fields,
            items,
            list_tag: list_tag as u32,
            python_key: self.keys.python,
            plain_tensor: tensor.get(0)?,
        };
        // SAFETY: all that this follows has just been checked.
        let read = unsafe { Arguments::of(record, layout) };
        let is_right = aten::Arguments::dims(&read, 0) == Some(self.dims)
            && read.tensor(0)?.element_type() == self.element_type;
        is_right.then_some(layout)
    }
}
