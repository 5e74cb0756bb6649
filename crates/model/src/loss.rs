//! The causes under which misuse and loss are counted.

macro_rules! causes {
    ($($variant:ident $key:literal $meaning:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Loss {
            $(#[doc = $meaning] $variant,)*
        }

        impl Loss {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The key in reports and captures.
            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$variant => $key,)*
                }
            }

            /// What the count under a key counts, if this version knows the key.
            pub fn meaning(key: &str) -> Option<&'static str> {
                match key {
                    $($key => Some($meaning),)*
                    _ => None,
                }
            }
        }
    };
}

causes! {
    StrayEnd "stray_end" "ends of a span that was not open",
    MismatchedPass "mismatched_pass" "pass ends that did not name the innermost open pass",
    NullName "null_name" "null names, recorded as \"(null)\"",
    InvalidArgument "invalid_argument" "calls ignored for an unknown kind, phase or id",
    UnknownParent "unknown_parent" "spans whose parent was not open",
    UnusableTrack "unusable_track" "calls that named a track which had ended, or which another thread was on",
    UncheckedTrackEvent "unchecked_track_event" "events added to a track whether or not their run was sampled, whose figures for each run are too high",
    OpenSpan "open_span" "spans still open, and so not in the statistics",
    AbandonedSpan "abandoned_span" "open spans given up because a thread had too many",
    CutByReset "cut_by_reset" "spans left out because they began before a reset",
    ClockWentBack "clock_went_back" "spans that ended before they began, recorded as 0 ns",
    Overflow "overflow" "events put in an \"(overflow)\" row for want of memory",
    OutOfMemory "out_of_memory" "events or details dropped for want of memory",
    TimelineDropped "timeline_dropped" "events missing from the timeline (the statistics have them)",
    CallPathDropped "call_path_dropped" "call paths left out to fit a capture (the rows have their time)",
    GraphTotalDropped "graph_total_dropped" "totals of a graph in each run, left out to fit a capture",
    CoarseHistogram "coarse_histogram" "rows or runs whose percentiles were made rough to fit a capture",
    CheckpointFailed "checkpoint_failed" "checkpoints that could not be written",
    LiveFileFull "live_file_full" "live files that ran out of space, and so miss all that came later",
    TruncatedTrace "truncated_trace" "imported traces that were cut short",
    SkippedTraceEvent "skipped_trace_event" "imported events without a usable time",
    UnreadTraceEvent "unread_trace_event" "imported events of kinds that are not read, such as counters",
    SummedTraceEvent "summed_trace_event" "short events that clang only summed: they are in counts and totals, but their self time is their callers'",
}
