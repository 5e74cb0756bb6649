//! The options of TFLite's layouts, and formatters of the host's own.

mod callbacks;
mod options;
mod summary;

use std::sync::Arc;

pub(crate) use callbacks::opmeter_formatter;
pub(crate) use options::opmeter_summary_options;

use super::args;
use opmeter_model::Result;
use opmeter_report::format::tflite::SummaryOptions;

/// Either pointer may be null. The result must not outlive the call that passed `formatter`.
pub(crate) unsafe fn read_summary_options(
    options: *const opmeter_summary_options,
    formatter: *const opmeter_formatter,
) -> Result<SummaryOptions> {
    // SAFETY: the caller passes null or a struct of the size that it declares.
    let choices = unsafe { args::read_options(options, "options->summary") }?.to_choices()?;
    if formatter.is_null() {
        return Ok(SummaryOptions { choices, formatter: None });
    }
    // SAFETY: the formatter has the size that it declares.
    let formatter = unsafe { args::read_struct(formatter, "options->formatter") }?;
    Ok(SummaryOptions { choices, formatter: Some(Arc::new(formatter)) })
}
