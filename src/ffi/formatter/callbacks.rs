//! Formatters of the host's own.

use std::ffi::c_void;

use super::opmeter_summary_options;
use super::summary::{FormatterCall, opmeter_summary};
use crate::ffi::args::Growable;
use crate::ffi::handle;
use crate::ffi::status::{OPMETER_OK, opmeter_status};
use opmeter_model::{Error, Result};
use opmeter_report::format::tflite::{Choices, HostFormatter, Style, Summary, Tables};

/// A formatter of the host's own, like a subclass of TFLite's ProfileSummaryFormatter. Passed in the
/// format options, it stands in for the built-in one of the `tflite` formats; others ignore it.
///
/// The callbacks run on the calling thread before that call returns, and may call the library. One
/// that is NULL keeps the built-in behaviour. If one fails, nothing is written.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct opmeter_formatter {
    /// `sizeof(opmeter_formatter)`.
    pub struct_size: usize,
    /// The first argument of each callback. The host owns it.
    pub user_data: *mut c_void,
    /// Appends the full report to `summary`, like GetOutputString. A benchmark's file takes one call
    /// for each of its reports, and leaves out the heading of an empty one.
    pub write_output:
        Option<unsafe extern "C" fn(user_data: *mut c_void, summary: *mut opmeter_summary) -> opmeter_status>,
    /// The same for the format `tflite-short`, like GetShortSummary.
    pub write_short_summary:
        Option<unsafe extern "C" fn(user_data: *mut c_void, summary: *mut opmeter_summary) -> opmeter_status>,
    /// Changes `options`, which come filled with the format's defaults, like GetStatSummarizerOptions.
    /// Summary options in the format options win over these.
    pub get_options: Option<
        unsafe extern "C" fn(user_data: *mut c_void, options: *mut opmeter_summary_options) -> opmeter_status,
    >,
}

// SAFETY: `repr(C)`, with a size and nullable pointers only.
unsafe impl Growable for opmeter_formatter {}
// SAFETY: it is only called during the host's call that passed it, on that thread.
unsafe impl Send for opmeter_formatter {}
// SAFETY: as for `Send`.
unsafe impl Sync for opmeter_formatter {}

impl HostFormatter for opmeter_formatter {
    fn choices(&self, defaults: Tables) -> Result<Choices> {
        let mut options = opmeter_summary_options::from_tables(defaults);
        if let Some(get_options) = self.get_options {
            // SAFETY: the host vouches for its callback and data.
            check("get_options", unsafe { get_options(self.user_data, &raw mut options) })?;
        }
        options.to_choices()
    }

    fn report(&self, summary: &Summary) -> Result<Vec<u8>> {
        let (name, callback) = match summary.style {
            Style::Short => ("write_short_summary", self.write_short_summary),
            _ => ("write_output", self.write_output),
        };
        let Some(callback) = callback else {
            return Ok(summary.built_in_report());
        };
        // SAFETY: `call` ends with this function, before `summary` does.
        let mut call = unsafe { FormatterCall::new(summary) };
        // SAFETY: the host vouches for its callback and data.
        let status = unsafe { callback(self.user_data, handle::lend_exclusively(&mut call)) };
        match call.error {
            Some(message) => Err(Error::Callback(format!("the formatter's {name} failed: {message}"))),
            None => check(name, status).map(|()| call.report),
        }
    }
}

fn check(callback: &str, status: opmeter_status) -> Result<()> {
    match status {
        OPMETER_OK => Ok(()),
        _ => Err(Error::Callback(format!("the formatter's {callback} failed with status {status}"))),
    }
}
