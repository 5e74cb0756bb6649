//! What is verified before anything in the runtime is changed. An error is a reason to stay out.

use std::mem::offset_of;

use super::host::Host;
use super::layout::{Context, NO_BUFFER, NodeEntry, OK};
use opmeter_model::Name;
use opmeter_sys::binary::Binary;

pub type Refusal = &'static str;

const TAKEN: Refusal = "it has another opmeter delegate, or this runtime uses a field that opmeter needs";
const UNKNOWN_LAYOUT: Refusal =
    "this runtime lays out its nodes or tensors in a way that opmeter does not know";

/// Checks that the context has the functions that we call, and that holding it works.
///
/// # Safety
/// `context` must be the argument of a delegate's `Prepare`, during that call.
pub unsafe fn context(context: *mut Context) -> Result<(), Refusal> {
    const TOO_OLD: Refusal = "this runtime is older than TFLite 2.14, or is not laid out like it";
    // SAFETY: an older, shorter context is the first member of a far larger object.
    let word = |offset: usize| unsafe { context.byte_add(offset).cast::<usize>().read() };
    if word(offset_of!(Context, spare)) != 0 {
        return Err(TAKEN);
    }
    let runtime = Binary::around(word(offset_of!(Context, get_execution_plan))).ok_or(TOO_OLD)?;
    let functions = [
        offset_of!(Context, report_error),
        offset_of!(Context, add_tensors),
        offset_of!(Context, get_node),
        offset_of!(Context, replace_nodes),
        offset_of!(Context, preview_partitions),
        offset_of!(Context, acquire_subgraph),
        offset_of!(Context, release_subgraph),
    ];
    if !functions.iter().all(|&offset| runtime.has_code_at(word(offset))) {
        return Err(TOO_OLD);
    }
    // SAFETY: the functions are there, and `Prepare` may call them.
    let subgraphs = unsafe { Host::new(context) }.acquire_all();
    let before = word(offset_of!(Context, replace_nodes));
    let verdict = subgraphs.iter().try_for_each(subgraph);
    // SAFETY: as above. The pointer is read once because a release may replace it.
    let release = unsafe { (*context).release_subgraph };
    // SAFETY: each of these was acquired.
    let released = (0..subgraphs.len() as i32).all(|index| unsafe { release(context, index) } == OK);
    // A runtime that counts acquisitions leaves the delegate functions in place until the last one ends.
    let is_counted = released && before == word(offset_of!(Context, replace_nodes));
    if !is_counted || !subgraphs.iter().any(|host| host.context() == context) {
        return Err(TOO_OLD);
    }
    verdict
}

/// Looks at plain numbers and addresses only, so a wrong layout is never followed.
fn subgraph(host: &Host) -> Result<(), Refusal> {
    let tensors_fit = (0..host.tensor_count()).filter_map(|index| host.raw_tensor(index)).all(|tensor| {
        tensor.element < 256
            && tensor.allocation < 64
            && tensor.dims.is_aligned()
            && (tensor.buffer_handle == NO_BUFFER || !tensor.delegate.is_null())
            && (tensor.data_is_stale | tensor.is_variable) <= 1
    });
    let first = host.locate(0).map_or(0, |(node, _)| node.addr());
    let nodes_fit = (0..2).map_while(|index| Some((index, host.locate(index)?))).all(|(index, found)| {
        let entry = first + index * size_of::<NodeEntry>();
        (found.0.addr(), found.1.addr()) == (entry, entry + offset_of!(NodeEntry, registration))
    });
    if !tensors_fit || !nodes_fit {
        return Err(UNKNOWN_LAYOUT);
    }
    if !host.spare().is_null() {
        return Err(TAKEN);
    }
    Ok(())
}

/// The TFLite version of the binary that holds `kernel`, if its XNNPACK must not be asked for
/// operator times: that of TFLite 2.20 (ai-edge-litert 1.4.0) then writes past a buffer. Python's
/// runtimes export no version, so this looks for the string.
///
/// # Safety
/// `kernel` must be a function that stays loaded during the call.
pub unsafe fn faulty_xnnpack(kernel: usize) -> Option<Name> {
    let is_version = |string: &[u8]| matches!(string[5..], [b'0'..=b'9'] | [b'0'..=b'9', b'-' | b'+', ..]);
    // SAFETY: the caller keeps the binary loaded.
    unsafe { Binary::around(kernel)?.find_string(b"2.20.", is_version) }
}
