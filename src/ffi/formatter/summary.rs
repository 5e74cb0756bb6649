//! What a host's formatter reads from, and writes to.

use std::cell::OnceCell;
use std::ffi::c_char;

use crate::ffi::args::{self, Growable};
use crate::ffi::handle::{self, Exclusive, Handle};
use crate::ffi::status::{guard, opmeter_status};
use crate::ffi::string::opmeter_str;
use opmeter_model::{Error, Name, Result, Series};
use opmeter_report::format::tflite::{self, Section, Summary, saturate};

/// The input and the output of one call of a formatter's callback: the sections of one phase, and
/// the report so far. It and every string read from it last until the callback returns, and are
/// for one thread at a time.
pub struct opmeter_summary {
    _opaque: [u8; 0],
}

impl Handle for opmeter_summary {
    type Object = FormatterCall;
    type Ownership = Exclusive;
}

/// What one call of a formatter's callback reads and writes.
pub(crate) struct FormatterCall {
    /// Lives as long as the callback runs, which a C type cannot say.
    summary: *const Summary,
    /// Each section's tables and short summary, once they have been asked for.
    texts: Vec<OnceCell<(Vec<u8>, String)>>,
    default_report: OnceCell<Vec<u8>>,
    pub(crate) report: Vec<u8>,
    pub(crate) error: Option<Name>,
}

impl FormatterCall {
    /// The result must not be used after `summary` is gone.
    pub(crate) unsafe fn new(summary: &Summary) -> Self {
        Self {
            summary,
            texts: vec![OnceCell::new(); summary.sections.len()],
            default_report: OnceCell::new(),
            report: Vec::new(),
            error: None,
        }
    }

    fn summary(&self) -> &Summary {
        // SAFETY: the caller of `new` keeps the summary for as long as this is used.
        unsafe { &*self.summary }
    }

    fn section(&self, index: usize) -> Result<&Section> {
        args::entry(&self.summary().sections, index, "section")
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        (self.report.try_reserve(bytes.len()))
            .map_err(|_| Error::Limit("there is no memory for the formatter's report".to_owned()))?;
        self.report.extend_from_slice(bytes);
        Ok(())
    }
}

/// Samples of nanoseconds or of bytes: TFLite's Stat. The rest has no meaning while `count` is 0.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct opmeter_summary_stat {
    /// The number of samples.
    pub count: u64,
    /// The earliest sample.
    pub first: i64,
    /// The newest sample.
    pub last: i64,
    /// The smallest sample.
    pub min: i64,
    /// The largest sample.
    pub max: i64,
    /// Their sum, which saturates.
    pub sum: i64,
    /// Their mean.
    pub mean: f64,
    /// Their population standard deviation.
    pub stddev: f64,
}

impl From<&Series> for opmeter_summary_stat {
    fn from(series: &Series) -> Self {
        Self {
            count: series.count,
            first: series.first.value,
            last: series.last.value,
            min: series.min,
            max: series.max,
            sum: saturate(series.sum),
            mean: series.mean().unwrap_or_default(),
            stddev: series.deviation().unwrap_or_default(),
        }
    }
}

/// A subgraph, or a model's delegate internals: what TFLite keeps in one StatsCalculator.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct opmeter_summary_section {
    /// `sizeof(opmeter_summary_section)`.
    pub struct_size: usize,
    /// Empty if the host named no model.
    pub model: opmeter_str,
    /// An OPMETER_PHASE_ value, the same for every section of a summary.
    pub phase: u32,
    /// 1 for delegate internals, 0 for a subgraph.
    pub is_delegate: u32,
    /// The subgraph's index; negative for delegate internals and for events that named no graph.
    pub graph_index: i64,
    /// The subgraph's name, or empty.
    pub graph_name: opmeter_str,
    /// The number of nodes.
    pub node_count: usize,
    /// One sample per run.
    pub run_total_ns: opmeter_summary_stat,
    /// One sample per run that the host gave a memory figure for.
    pub run_memory_bytes: opmeter_summary_stat,
    /// The tables that the options ask for: StatsCalculator's GetOutputString.
    pub output: opmeter_str,
    /// StatsCalculator's GetShortSummary.
    pub short_summary: opmeter_str,
    /// The variant of the runs, or empty. Each variant of a model has its own sections.
    pub variant: opmeter_str,
    /// Empty for the host. A device has its own sections, in which all its events are one run.
    pub device: opmeter_str,
}

// SAFETY: `repr(C)`, numbers and nullable pointers only, and it ends in pointer-sized fields.
unsafe impl Growable for opmeter_summary_section {}

/// One node of a section: TFLite's StatsCalculator::Detail.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct opmeter_summary_node {
    /// `sizeof(opmeter_summary_node)`.
    pub struct_size: usize,
    /// The name in TFLite's tables, such as "[logits]:7".
    pub name: opmeter_str,
    /// The type in TFLite's tables.
    pub node_type: opmeter_str,
    /// How many samples, of any section, came before its first in that run.
    pub run_order: u64,
    /// One sample per call.
    pub time_ns: opmeter_summary_stat,
    /// One sample per call; 0 for a call that had no memory figure, as in TFLite.
    pub memory_bytes: opmeter_summary_stat,
}

// SAFETY: `repr(C)`, numbers and nullable pointers only, and it ends in a 64-bit field.
unsafe impl Growable for opmeter_summary_node {}

/// The number of sections, which is at least 1; 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_summary_section_count(summary: *const opmeter_summary) -> usize {
    // SAFETY: the summary is null or the one that the callback was given.
    unsafe { handle::optional(summary) }.map_or(0, |summary| summary.texts.len())
}

/// Reads the section at `index`, counted from 0. For each model, variant and device come its
/// subgraphs in order, then its delegate internals if it has any. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_summary_get_section(
    summary: *const opmeter_summary,
    index: usize,
    out: *mut opmeter_summary_section,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the summary is null or the one that the callback was given.
        let summary = unsafe { handle::required(summary, "summary") }?;
        let Section { subject, graph, name, calculator, .. } = summary.section(index)?;
        let (output, short_summary) = summary.texts[index].get_or_init(|| {
            (tflite::full_output(calculator, &summary.summary().tables), tflite::short_summary(calculator))
        });
        let section = opmeter_summary_section {
            struct_size: 0,
            model: opmeter_str::borrowing(subject.model.as_bytes()),
            phase: summary.summary().phase as u32,
            is_delegate: graph.is_none().into(),
            graph_index: graph.unwrap_or(-1),
            graph_name: opmeter_str::borrowing(name.as_bytes()),
            node_count: calculator.nodes.len(),
            run_total_ns: (&calculator.run_totals).into(),
            run_memory_bytes: (&calculator.run_memory).into(),
            output: opmeter_str::borrowing(output),
            short_summary: opmeter_str::borrowing(short_summary.as_bytes()),
            variant: opmeter_str::borrowing(subject.variant.as_bytes()),
            device: opmeter_str::borrowing(subject.device.as_bytes()),
        };
        // SAFETY: `out` is null or has the size that it declares.
        unsafe { args::write_struct(out, &section, "out") }
    })
}

/// Reads the node at `index` in the run order of a section. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_summary_get_node(
    summary: *const opmeter_summary,
    section: usize,
    index: usize,
    out: *mut opmeter_summary_node,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the summary is null or the one that the callback was given.
        let section = unsafe { handle::required(summary, "summary") }?.section(section)?;
        let node = args::entry(&section.calculator.nodes, index, "node")?;
        let node = opmeter_summary_node {
            struct_size: 0,
            name: opmeter_str::borrowing(node.name.as_bytes()),
            node_type: opmeter_str::borrowing(node.op_type.as_bytes()),
            run_order: node.run_order,
            time_ns: (&node.time).into(),
            memory_bytes: (&node.memory).into(),
        };
        // SAFETY: `out` is null or has the size that it declares.
        unsafe { args::write_struct(out, &node, "out") }
    })
}

/// Runs the body of a call that changes a summary. If it fails, so does the report, even when the
/// callback overlooks the status: the report would have a hole.
unsafe fn change(
    summary: *mut opmeter_summary,
    body: impl FnOnce(&mut FormatterCall) -> Result<()>,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the summary is null or the one that the callback was given, which one thread uses at a time.
        let summary = unsafe { handle::required_mut(summary, "summary") }?;
        body(summary).inspect_err(|error| summary.error = Some(error.to_string().into()))
    })
}

/// Appends `size` bytes to the report. If this fails, so does the report.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_summary_append(
    summary: *mut opmeter_summary,
    data: *const c_char,
    size: usize,
) -> opmeter_status {
    // SAFETY: `data` is null or has `size` bytes.
    let bytes = || unsafe { args::sized_bytes(data, size, "data") };
    // SAFETY: the summary is null or the one that the callback was given.
    unsafe { change(summary, |summary| summary.append(bytes()?)) }
}

/// Gives the report that the format would write without a formatter, as a subclass calls its base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_summary_get_default_report(
    summary: *const opmeter_summary,
    out: *mut opmeter_str,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the summary is null or the callback's own, and `out` is null or writable.
        let (summary, out) = unsafe { (handle::required(summary, "summary")?, args::output(out, "out")?) };
        let report = summary.default_report.get_or_init(|| summary.summary().built_in_report());
        out.write(opmeter_str::borrowing(report));
        Ok(())
    })
}

/// Makes the report fail, whatever the callback returns, with `message` in opmeter_last_error().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_summary_fail(
    summary: *mut opmeter_summary,
    message: *const c_char,
) -> opmeter_status {
    let fail = |summary: &mut FormatterCall| {
        // SAFETY: the message is null or a C string.
        summary.error = Some(unsafe { args::bytes(message, "message") }?.into());
        Ok(())
    };
    // SAFETY: the summary is null or the one that the callback was given.
    unsafe { change(summary, fail) }
}
