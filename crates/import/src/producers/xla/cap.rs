//! Tells whether XLA cut its JSON short.
//!
//! It keeps only the earliest events, and writes nothing to say so. But it writes a whole trace one line
//! after another, and sorts by time only when it has to choose. So the order gives away any cap.

/// The caps of older and of newer releases. `TF_PROFILER_TRACE_VIEWER_MAX_EVENTS` sets another.
const CAPS: [u64; 2] = [1_000_000, 5_000_000];
/// A shorter trace is more likely to have been written by hand, in order.
const LOWEST_CAP: u64 = 100;

/// The order of a file's spans.
#[derive(Default)]
pub struct Order {
    count: u64,
    latest: Option<(i64, u32)>,
    is_unsorted: bool,
    /// By track.
    has_spans: Vec<bool>,
    is_interleaved: bool,
    /// Whether its last element is the `{}` with which XLA ends the array.
    pub ends_blank: bool,
    /// An XSpace has no cap.
    pub is_xspace: bool,
}

impl Order {
    #[inline]
    pub fn note(&mut self, time_ns: i64, track: u32) {
        self.count += 1;
        if self.is_unsorted {
            return;
        }
        let latest = self.latest.replace((time_ns, track));
        self.is_unsorted = latest.is_some_and(|(latest_ns, _)| time_ns < latest_ns);
        if latest.is_none_or(|(_, latest_track)| latest_track != track) {
            self.has_spans.resize(self.has_spans.len().max(track as usize + 1), false);
            self.is_interleaved |= std::mem::replace(&mut self.has_spans[track as usize], true);
        }
    }

    pub(super) fn cap_warning(&self) -> Option<String> {
        let count = self.count;
        // One line is in order anyway, so there only a round number tells.
        let was_sorted = !self.is_unsorted && (self.is_interleaved || count.is_multiple_of(1000));
        let is_capped = CAPS.contains(&count) || (self.ends_blank && was_sorted && count >= LOWEST_CAP);
        (is_capped && !self.is_xspace).then(|| {
            format!("it stops at the profiler's cap of {count} events; the .xplane.pb beside it has them all")
        })
    }
}
