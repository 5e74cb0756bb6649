//! The options of a report.

use crate::ffi::args::{self, Growable};
use crate::ffi::formatter::{opmeter_formatter, opmeter_summary_options, read_summary_options};
use crate::ffi::string::opmeter_str;
use opmeter_model::{Error, Phase, Result};
use opmeter_report::Options;
use opmeter_report::query::{Grouping, SortKey, ViewOptions};

/// Sort by self time over all calls, largest first. The default.
pub const OPMETER_SORT_SELF: u32 = 0;
/// Sort by time over all calls, children included, largest first.
pub const OPMETER_SORT_TOTAL: u32 = 1;
/// Sort by the mean time of a call, largest first.
pub const OPMETER_SORT_MEAN: u32 = 2;
/// Sort by the 99th percentile, largest first.
pub const OPMETER_SORT_P99: u32 = 3;
/// Sort by the slowest call, largest first.
pub const OPMETER_SORT_MAX: u32 = 4;
/// Sort by the number of calls, largest first.
pub const OPMETER_SORT_COUNT: u32 = 5;
/// Sort by name, in byte order.
pub const OPMETER_SORT_NAME: u32 = 6;
/// Sort in the order in which the rows first ran.
pub const OPMETER_SORT_ORDER: u32 = 7;
/// Sort by FLOPs over all calls, largest first.
pub const OPMETER_SORT_FLOPS: u32 = 8;
/// Sort by bytes accessed over all calls, largest first.
pub const OPMETER_SORT_BYTES: u32 = 9;
/// Sort by the mean memory figure, largest first.
pub const OPMETER_SORT_MEMORY: u32 = 10;
/// Sort by time above the roofline's optimum, largest first.
pub const OPMETER_SORT_EXCESS: u32 = 11;
/// Sort by the median time of a call, largest first, which stalls hardly move. Groups are sorted by the
/// time that their rows' medians add up to.
pub const OPMETER_SORT_P50: u32 = 12;

/// One row for each op. The default.
pub const OPMETER_GROUP_OP: u32 = 0;
/// One row for each type of op, span or pass.
pub const OPMETER_GROUP_TYPE: u32 = 1;
/// One row for the ops of each graph.
pub const OPMETER_GROUP_GRAPH: u32 = 2;
/// One row for the ops of each layer.
pub const OPMETER_GROUP_LAYER: u32 = 3;

/// What a report shows. Filters apply before grouping and leave shares and totals as they are.
/// "text", "short", "csv", "json" and "html" sort, group and limit their rows. The exports take the
/// filters. Upstream's layouts take `model`, and "xla-profile" `graph` too. "capture" keeps everything.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_format_options {
    /// `sizeof(opmeter_format_options)`.
    pub struct_size: usize,
    /// An OPMETER_SORT_ value.
    pub sort: u32,
    /// An OPMETER_GROUP_ value.
    pub group: u32,
    /// The most rows in each table. 0 is the format's default, and SIZE_MAX is all.
    pub limit: usize,
    /// The OPMETER_PHASE_ value to show, in a format that shows one phase at a time.
    pub phase: u32,
    /// Keeps the rows whose OPMETER_EVENT_ kind is in this mask. 0 keeps all.
    pub kinds: u32,
    /// If given, keeps the rows whose name, type or layer contains it, in either ASCII case.
    pub filter: opmeter_str,
    /// If given, keeps this model alone. An empty string is the unnamed model.
    pub model: opmeter_str,
    /// Not 0 to let `text` and `short` use terminal colours.
    pub color: u32,
    /// Not 0 to keep `graph` alone.
    pub has_graph: u32,
    /// The index of the graph to keep, if `has_graph` is set.
    pub graph: i64,
    /// The options of the `tflite` formats. May be NULL.
    pub summary: *const opmeter_summary_options,
    /// The host's own formatter for the `tflite` formats. May be NULL. With one, a call that names
    /// no format writes "tflite", whatever the path.
    pub formatter: *const opmeter_formatter,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_format_options {}

impl opmeter_format_options {
    /// Null gives the defaults.
    pub(crate) unsafe fn read(options: *const Self) -> Result<Self> {
        // SAFETY: the caller passes null or a struct of the size that it declares.
        unsafe { args::read_options(options, "options") }
    }

    /// The pointers in the struct must still be valid.
    pub(crate) unsafe fn to_options(self) -> Result<Options> {
        let invalid = |what: &str, value: u32| {
            Error::InvalidArgument(format!("options has the unknown {what} {value}"))
        };
        if self.has_graph != 0 && self.graph < 0 {
            return Err(Error::InvalidArgument(format!("options has the negative graph {}", self.graph)));
        }
        // SAFETY: the caller vouches that each string has the size that it gives.
        let (filter, model) = unsafe { (self.filter.to_name("filter")?, self.model.to_name("model")?) };
        let view = ViewOptions {
            sort: match self.sort {
                OPMETER_SORT_SELF => SortKey::SelfTime,
                OPMETER_SORT_TOTAL => SortKey::TotalTime,
                OPMETER_SORT_MEAN => SortKey::Mean,
                OPMETER_SORT_P99 => SortKey::P99,
                OPMETER_SORT_MAX => SortKey::Max,
                OPMETER_SORT_COUNT => SortKey::Count,
                OPMETER_SORT_NAME => SortKey::Name,
                OPMETER_SORT_ORDER => SortKey::RunOrder,
                OPMETER_SORT_FLOPS => SortKey::Flops,
                OPMETER_SORT_BYTES => SortKey::Bytes,
                OPMETER_SORT_MEMORY => SortKey::Memory,
                OPMETER_SORT_EXCESS => SortKey::Excess,
                OPMETER_SORT_P50 => SortKey::P50,
                other => return Err(invalid("sort", other)),
            },
            group: match self.group {
                OPMETER_GROUP_OP => Grouping::Op,
                OPMETER_GROUP_TYPE => Grouping::Type,
                OPMETER_GROUP_GRAPH => Grouping::Graph,
                OPMETER_GROUP_LAYER => Grouping::Layer,
                other => return Err(invalid("group", other)),
            },
            limit: (self.limit > 0).then_some(self.limit),
            phase: Phase::from_number(self.phase).ok_or_else(|| invalid("phase", self.phase))?,
            text: filter.map(|filter| filter.to_text().into_owned()),
            model,
            kinds: args::kinds(self.kinds, "options")?,
            graph: (self.has_graph != 0).then_some(self.graph),
            color: self.color != 0,
            ..ViewOptions::default()
        };
        // SAFETY: the caller vouches that each is null or has the size that it declares.
        let summary = unsafe { read_summary_options(self.summary, self.formatter) }?;
        Ok(Options { view, summary })
    }
}
