//! Upstream's `StatSummarizerOptions`.

use std::ffi::c_char;

use crate::ffi::args::{self, Growable};
use crate::ffi::status::{guard, opmeter_status};
use opmeter_model::{Error, Result};
use opmeter_report::format::tflite::{ALL_ROWS, Choices, Style, Tables};

/// Leaves a summary option at its default.
pub const OPMETER_SUMMARY_DEFAULT: u32 = 0;
/// Turns a summary option on.
pub const OPMETER_SUMMARY_ON: u32 = 1;
/// Turns a summary option off.
pub const OPMETER_SUMMARY_OFF: u32 = 2;
/// The limit of a table that shows every row, as does any other negative number.
pub const OPMETER_SUMMARY_ALL_ROWS: i32 = -1;

/// What the `tflite` formats show: TFLite's StatSummarizerOptions. A field left 0 has the format's
/// default, so a switch is OPMETER_SUMMARY_ON or OPMETER_SUMMARY_OFF, and "no limit" is
/// OPMETER_SUMMARY_ALL_ROWS. The protobuf formats always hold every node.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct opmeter_summary_options {
    /// `sizeof(opmeter_summary_options)`.
    pub struct_size: usize,
    /// The table "Run Order". On by default.
    pub show_run_order: u32,
    /// Its number of rows. All by default.
    pub run_order_limit: i32,
    /// The table "Top by Computation Time". On by default.
    pub show_time: u32,
    /// Its number of rows. 10 by default.
    pub time_limit: i32,
    /// The table "Top by Memory Use". Off by default.
    pub show_memory: u32,
    /// Its number of rows. 10 by default.
    pub memory_limit: i32,
    /// The table "Summary by node type". On by default.
    pub show_type: u32,
    /// A copy of the short summary after the tables. Off by default, since each section ends with one.
    pub show_summary: u32,
    /// Tables as CSV. On by default for `tflite-csv` only.
    pub format_as_csv: u32,
    /// On: a benchmark's file, with a report for the initialization and one for the regular runs, each
    /// under its heading. Off: the phase of the format options alone, with no heading. By default, on
    /// if that is the steady state and the initialization phase has events.
    /// The protobuf formats ignore it.
    pub as_benchmark: u32,
}

// SAFETY: `repr(C)`, integers only, and ten 32-bit fields leave no padding.
unsafe impl Growable for opmeter_summary_options {}

impl opmeter_summary_options {
    pub(crate) fn from_tables(tables: Tables) -> Self {
        let switch = |on| if on { OPMETER_SUMMARY_ON } else { OPMETER_SUMMARY_OFF };
        let limit = |rows: usize| rows.try_into().unwrap_or(OPMETER_SUMMARY_ALL_ROWS);
        Self {
            struct_size: size_of::<Self>(),
            show_run_order: switch(tables.show_run_order),
            run_order_limit: limit(tables.run_order_limit),
            show_time: switch(tables.show_time),
            time_limit: limit(tables.time_limit),
            show_memory: switch(tables.show_memory),
            memory_limit: limit(tables.memory_limit),
            show_type: switch(tables.show_type),
            show_summary: switch(tables.show_summary),
            format_as_csv: switch(tables.format_as_csv),
            as_benchmark: OPMETER_SUMMARY_DEFAULT,
        }
    }

    pub(crate) fn to_choices(self) -> Result<Choices> {
        let switch = |value, field: &str| match value {
            OPMETER_SUMMARY_DEFAULT => Ok(None),
            OPMETER_SUMMARY_ON | OPMETER_SUMMARY_OFF => Ok(Some(value == OPMETER_SUMMARY_ON)),
            _ => Err(Error::InvalidArgument(format!(
                "the summary option {field} is {value}; use 0, OPMETER_SUMMARY_ON or OPMETER_SUMMARY_OFF"
            ))),
        };
        let limit = |rows: i32| (rows != 0).then(|| rows.try_into().unwrap_or(ALL_ROWS));
        Ok(Choices {
            show_run_order: switch(self.show_run_order, "show_run_order")?,
            run_order_limit: limit(self.run_order_limit),
            show_time: switch(self.show_time, "show_time")?,
            time_limit: limit(self.time_limit),
            show_memory: switch(self.show_memory, "show_memory")?,
            memory_limit: limit(self.memory_limit),
            show_type: switch(self.show_type, "show_type")?,
            show_summary: switch(self.show_summary, "show_summary")?,
            format_as_csv: switch(self.format_as_csv, "format_as_csv")?,
            as_benchmark: switch(self.as_benchmark, "as_benchmark")?,
        })
    }
}

/// Reads back the defaults of one of the `tflite` formats; only `as_benchmark` is left 0. A NULL
/// `format` gives those of a plain StatSummarizerOptions, where the memory table and the summary
/// are on. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_summary_options_get_defaults(
    format: *const c_char,
    out: *mut opmeter_summary_options,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the format is null or a C string.
        let style = unsafe { args::optional_bytes(format) }.map(Style::named).transpose()?;
        let defaults = opmeter_summary_options::from_tables(style.map(Style::defaults).unwrap_or_default());
        // SAFETY: `out` is null or has the size that it declares.
        unsafe { args::write_struct(out, &defaults, "out") }
    })
}
