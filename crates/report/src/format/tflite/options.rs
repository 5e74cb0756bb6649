//! What can be chosen about TFLite's layouts.

use std::fmt;
use std::sync::Arc;

use super::Summary;
use opmeter_model::Result;

/// The limit of a table that shows every row.
pub const ALL_ROWS: usize = usize::MAX;

/// Upstream's `StatSummarizerOptions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tables {
    pub show_run_order: bool,
    pub run_order_limit: usize,
    pub show_time: bool,
    pub time_limit: usize,
    pub show_memory: bool,
    pub memory_limit: usize,
    pub show_type: bool,
    pub show_summary: bool,
    pub format_as_csv: bool,
}

impl Default for Tables {
    fn default() -> Self {
        Self {
            show_run_order: true,
            run_order_limit: ALL_ROWS,
            show_time: true,
            time_limit: 10,
            show_memory: true,
            memory_limit: 10,
            show_type: true,
            show_summary: true,
            format_as_csv: false,
        }
    }
}

/// Departures from a formatter's defaults.
#[derive(Clone, Copy, Debug, Default)]
pub struct Choices {
    pub show_run_order: Option<bool>,
    pub run_order_limit: Option<usize>,
    pub show_time: Option<bool>,
    pub time_limit: Option<usize>,
    pub show_memory: Option<bool>,
    pub memory_limit: Option<usize>,
    pub show_type: Option<bool>,
    pub show_summary: Option<bool>,
    pub format_as_csv: Option<bool>,
    /// Whether to write a benchmark's file, with its two reports, instead of one report.
    pub as_benchmark: Option<bool>,
}

impl Choices {
    pub fn over(&self, base: Tables) -> Tables {
        Tables {
            show_run_order: self.show_run_order.unwrap_or(base.show_run_order),
            run_order_limit: self.run_order_limit.unwrap_or(base.run_order_limit),
            show_time: self.show_time.unwrap_or(base.show_time),
            time_limit: self.time_limit.unwrap_or(base.time_limit),
            show_memory: self.show_memory.unwrap_or(base.show_memory),
            memory_limit: self.memory_limit.unwrap_or(base.memory_limit),
            show_type: self.show_type.unwrap_or(base.show_type),
            show_summary: self.show_summary.unwrap_or(base.show_summary),
            format_as_csv: self.format_as_csv.unwrap_or(base.format_as_csv),
        }
    }
}

/// A formatter of the host's own, which stands in for the built-in one.
pub trait HostFormatter: fmt::Debug + Send + Sync {
    /// Its departures from the options of the format that it stands in for.
    fn choices(&self, defaults: Tables) -> Result<Choices>;

    fn report(&self, summary: &Summary) -> Result<Vec<u8>>;
}

#[derive(Clone, Debug, Default)]
pub struct SummaryOptions {
    /// These win over the host formatter's.
    pub choices: Choices,
    pub formatter: Option<Arc<dyn HostFormatter>>,
}
