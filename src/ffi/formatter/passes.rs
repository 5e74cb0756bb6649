//! What XLA's `CompilationStats` has besides its report.

use crate::ffi::args;
use crate::ffi::context::{opmeter_context, recorder};
use crate::ffi::status::{guard, opmeter_status};
use opmeter_report::format::xla::finished_passes;

/// Gives the number of pass calls that have ended or failed, in every model and phase: XLA's
/// GetPassesSize. A NULL context has had 0. It costs as much as a snapshot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_count_passes(
    context: *mut opmeter_context,
    out: *mut u64,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let out = args::output(out, "out")?;
        out.write(if context.is_null() { 0 } else { finished_passes(&recorder(context)?.snapshot()?) });
        Ok(())
    })
}
