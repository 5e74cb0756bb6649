//! The result of an instruction that is written without its shape, as in `square = multiply(a, a)`.
//!
//! It covers the opcodes for which XLA's parser allows that. It does not verify the instruction.

use super::values::{self, WindowDim};
use crate::analytic::opcodes::is_elementwise;
use crate::analytic::window_places;
use crate::module::Op;
use crate::shape::{Array, Shape, extent};
use opmeter_model::Dim;

/// They are made before the reader can charge them to its budget.
const MOST_NEW_ARRAYS: usize = 4096;

/// `called` is the result of the last computation that the op calls. `None` if the opcode leaves the
/// shape open, or if the operands and attributes do not give one.
pub fn result(op: &Op, called: Option<&Shape>) -> Option<Shape> {
    let operand = |index: usize| op.operands.get(index).map(|operand| operand.shape.clone());
    let first = |count: usize| (0..count).map(operand).collect::<Option<Vec<_>>>();
    let count = op.operands.len();
    match op.opcode() {
        "add-dependency"
        | "batch-norm-inference"
        | "cholesky"
        | "copy"
        | "domain"
        | "opt-barrier"
        | "reverse"
        | "select-and-scatter"
        | "set-dimension-size"
        | "shuffle"
        | "while" => operand(0),
        "triangular-solve" => operand(1),
        "call" | "conditional" => called.cloned(),
        "tuple" => Shape::tuple(first(count)?).ok(),
        "sort" => one_or_tuple(first(count)?),
        "scatter" => one_or_tuple(first(count / 2)?),
        "get-tuple-element" => operand(0)?.members().get(op.attributes.number("index")? as usize).cloned(),
        "batch-norm-training" | "batch-norm-grad" => {
            Shape::tuple(vec![operand(0)?, operand(1)?, operand(1)?]).ok()
        }
        "after-all" => array(b"token", Vec::new()),
        "partition-id" | "replica-id" => array(b"u32", Vec::new()),
        "get-dimension-size" => array(b"s32", Vec::new()),
        "topk" => {
            let mut dims = dims_of(op, 0)?.to_vec();
            *dims.last_mut()? = Dim::Static(op.attributes.number("k")?);
            Shape::tuple(vec![array(element(&operand(0)?)?, dims.clone())?, array(b"s32", dims)?]).ok()
        }
        "map" | "reduce" | "reduce-window" | "scan" if called?.members().len() > MOST_NEW_ARRAYS => None,
        "map" | "reduce" | "reduce-window" => {
            let (dims, mut arrays) = (dims(op)?, Vec::new());
            // The function's results stand for one element each.
            for scalar in called?.members() {
                arrays.push(array(element(scalar)?, dims.clone())?);
            }
            one_or_tuple(arrays)
        }
        "scan" => scan(op, called?),
        "transpose" => transpose(op),
        _ => array(result_element(op)?, dims(op)?),
    }
}

fn array(element: &[u8], dims: Vec<Dim>) -> Option<Shape> {
    Shape::array(Array { element: element.into(), dims: Some(dims), minor_to_major: None, packed_bits: None })
        .ok()
}

fn one_or_tuple(mut shapes: Vec<Shape>) -> Option<Shape> {
    if shapes.len() == 1 { shapes.pop() } else { Shape::tuple(shapes).ok() }
}

fn element(shape: &Shape) -> Option<&[u8]> {
    Some(shape.as_array()?.element.as_bytes())
}

fn dims_of(op: &Op, operand: usize) -> Option<&[Dim]> {
    op.operands.get(operand)?.shape.as_array()?.dims.as_deref()
}

/// A list that is not given is empty.
fn list(op: &Op, key: &str) -> Option<Vec<i64>> {
    values::list(op.attributes.get(key).unwrap_or(b"{}"))
}

fn picked(dims: &[Dim], indices: &[i64]) -> Option<Vec<Dim>> {
    indices.iter().map(|&index| dims.get(index as usize).copied()).collect()
}

/// The dimensions that none of the attributes `keys` lists.
fn unlisted(op: &Op, dims: &[Dim], keys: &[&str]) -> Option<Vec<Dim>> {
    let mut listed = Vec::new();
    for key in keys {
        listed.append(&mut list(op, key)?);
    }
    Some((0..).zip(dims).filter(|(index, _)| !listed.contains(index)).map(|(_, &dim)| dim).collect())
}

fn result_element(op: &Op) -> Option<&[u8]> {
    let of = |operand: usize| element(&op.operands.get(operand)?.shape);
    let fft_type = op.attributes.get("fft_type").unwrap_or_default();
    Some(match (op.opcode(), of(0)?, fft_type) {
        ("compare" | "is-finite", ..) => b"pred",
        ("select" | "clamp", ..) => of(1)?,
        ("complex", b"f64", _) | ("fft", b"f64", b"RFFT") => b"c128",
        ("complex", ..) | ("fft", _, b"RFFT") => b"c64",
        ("abs" | "real" | "imag", b"c128", _) | ("fft", b"c128", b"IRFFT") => b"f64",
        ("abs" | "real" | "imag", b"c64", _) | ("fft", _, b"IRFFT") => b"f32",
        // Of two operands of different precision, the wider one decides.
        ("dot" | "ragged-dot" | "convolution", first, _) => {
            let bits = crate::formulas::element_bits;
            if bits(of(1)?) > bits(first) { of(1)? } else { first }
        }
        (_, first, _) => first,
    })
}

/// Of an op whose results are arrays of one size.
fn dims(op: &Op) -> Option<Vec<Dim>> {
    let mut dims = dims_of(op, 0)?.to_vec();
    match op.opcode() {
        "convert" | "bitcast-convert" | "reduce-precision" | "stochastic-convert" => return None,
        "map" => {}
        "reduce" => dims = unlisted(op, &dims, &["dimensions"])?,
        // Without a shape, XLA takes `dimensions` for the sizes of new leading dimensions.
        "broadcast" => {
            for &size in list(op, "dimensions")?.iter().rev().take(super::shapes::HIGHEST_RANK + 1) {
                dims.insert(0, Dim::Static(size.try_into().ok()?));
            }
        }
        "concatenate" => {
            let along = *list(op, "dimensions")?.first()? as usize;
            let mut sum = 0u64;
            for operand in 0..op.operands.len() {
                sum = sum.checked_add(extent(*dims_of(op, operand)?.get(along)?)?)?;
            }
            dims[along] = Dim::Static(sum);
        }
        "pad" => {
            let padding = str::from_utf8(op.attributes.get("padding")?).ok()?;
            for (dim, padding) in dims.iter_mut().zip(padding.split('x')) {
                let size = i128::from(extent(*dim)?);
                let mut padded = size;
                // Low, high and interior.
                for (amount, times) in padding.split('_').zip([1, 1, (size - 1).max(0)]) {
                    padded += i128::from(amount.parse::<i64>().ok()?) * times;
                }
                *dim = Dim::Static(padded.try_into().ok()?);
            }
        }
        "reduce-window" => {
            for (dim, window) in dims.iter_mut().zip(window(op)?) {
                *dim = places(*dim, &window)?;
            }
        }
        "fft" => {
            match (op.attributes.get("fft_type")?, u64::try_from(*list(op, "fft_length")?.last()?).ok()?) {
                (b"RFFT", length @ 1..) => *dims.last_mut()? = Dim::Static(length / 2 + 1),
                (b"IRFFT", length) => *dims.last_mut()? = Dim::Static(length),
                _ => {}
            }
        }
        "dot" | "scaled-dot" | "ragged-dot" => return dot(op),
        "convolution" => return convolution(op),
        "gather" => return gather(op),
        // A scalar or a dimension of 1 gives way to the other operand's.
        opcode if is_elementwise(opcode) => {
            for operand in 1..op.operands.len() {
                let other = dims_of(op, operand)?;
                dims.resize(dims.len().max(other.len()), Dim::Static(1));
                for (dim, &other) in dims.iter_mut().zip(other).filter(|(dim, _)| **dim == Dim::Static(1)) {
                    *dim = other;
                }
            }
        }
        _ => return None,
    }
    Some(dims)
}

fn window(op: &Op) -> Option<Vec<WindowDim>> {
    values::window(op.attributes.get("window").unwrap_or(b"{}"))
}

fn places(input: Dim, window: &WindowDim) -> Option<Dim> {
    extent(input).map_or(Some(input), |input| window_places(input, window.size, window).map(Dim::Static))
}

fn dot(op: &Op) -> Option<Vec<Dim>> {
    let (left, right) = (dims_of(op, 0)?, dims_of(op, 1)?);
    let mut dims = picked(left, &list(op, "lhs_batch_dims")?)?;
    let contracted = list(op, "lhs_contracting_dims")?;
    if list(op, "lhs_ragged_dims")?.first().is_some_and(|ragged| contracted.contains(ragged)) {
        dims.insert(0, *dims_of(op, 2)?.last()?);
    }
    dims.append(&mut unlisted(op, left, &["lhs_batch_dims", "lhs_contracting_dims"])?);
    dims.append(&mut unlisted(op, right, &["rhs_batch_dims", "rhs_contracting_dims", "rhs_group_dims"])?);
    Some(dims)
}

fn convolution(op: &Op) -> Option<Vec<Dim>> {
    let (labels, window) = (values::dim_labels(op.attributes.get("dim_labels")?)?, window(op)?);
    let of = |operand: usize, label: u8| {
        dims_of(op, operand)?.get(labels[operand].iter().position(|&other| other == label)?).copied()
    };
    let groups = op.attributes.number("batch_group_count").unwrap_or(1);
    let dim = |&label: &u8| match label {
        b'b' if groups == 1 => of(0, label),
        b'b' => extent(of(0, label)?)?.checked_div(groups).map(Dim::Static),
        b'f' => of(1, b'o'),
        _ => places(of(0, label)?, window.get(usize::from(label.wrapping_sub(b'0')))?),
    };
    labels[2].iter().map(dim).collect()
}

/// The dimensions of the indices, with those of a slice among them where `offset_dims` says.
fn gather(op: &Op) -> Option<Vec<Dim>> {
    let mut dims = dims_of(op, 1)?.to_vec();
    let index_vector = op.attributes.number("index_vector_dim")? as usize;
    if index_vector < dims.len() {
        dims.remove(index_vector);
    }
    let sizes =
        list(op, "slice_sizes").filter(|sizes| Some(sizes.len()) == dims_of(op, 0).map(<[Dim]>::len))?;
    let slice: Vec<Dim> = sizes.iter().map(|&size| Dim::Static(size.unsigned_abs())).collect();
    let slice = unlisted(op, &slice, &["collapsed_slice_dims", "operand_batching_dims"])?;
    for (at, dim) in list(op, "offset_dims")?.into_iter().zip(slice) {
        dims.insert(Some(at as usize).filter(|&at| at <= dims.len())?, dim);
    }
    Some(dims)
}

/// XLA gives it the layout that leaves every element in its place.
fn transpose(op: &Op) -> Option<Shape> {
    let (from, sources) = (op.operands.first()?.shape.as_array()?, list(op, "dimensions")?);
    let new_place = |dim: &i64| sources.iter().position(|source| source == dim).map(|place| place as i64);
    let minor_to_major = Some(from.layout().iter().map(new_place).collect::<Option<_>>()?);
    let dims = Some(picked(dims_of(op, 0)?, &sources).filter(|dims| dims.len() == from.layout().len())?);
    Shape::array(Array { element: from.element.clone(), dims, minor_to_major, packed_bits: from.packed_bits })
        .ok()
}

/// What a step puts out gains the scanned dimension. The carries, which come last, stay as they are.
fn scan(op: &Op, step: &Shape) -> Option<Shape> {
    let along = *list(op, "dimensions")?.first()? as usize;
    let mut results = step.members().to_vec();
    let outputs = results.len().checked_sub(op.attributes.number("num_carries")? as usize)?;
    for output in &mut results[..outputs] {
        let mut dims = output.as_array()?.dims.clone().filter(|dims| along <= dims.len())?;
        dims.insert(along, *dims_of(op, 0)?.get(along)?);
        *output = array(element(output)?, dims)?;
    }
    one_or_tuple(results)
}
