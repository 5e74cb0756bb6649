//! The stacks of spans that have begun, and who gets each moment as its self time.
//!
//! Spans arrive in the order of their starts, and the longest first among those that start together.
//! Each lane has a stack and a clock. Before a span is pushed, the clock advances to its start. The time
//! that passes goes to the span on top of the stack, and spans that have ended are popped.
//!
//! ```text
//! outer   |-------------------|
//! inner        |------|
//! self    |outer|inner| outer |
//! ```
//!
//! Spans need not nest. One that ends while a later one goes on is *overtaken*: it stays under the top
//! of the stack, where it gets no more time, until it is cleared away. Only a span that begins and ends
//! inside another is its child.

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::runs::RunId;

/// A span that has begun.
#[derive(Clone, Copy)]
pub struct Frame {
    pub end_ns: u64,
    /// The earliest of its own end and its ancestors'. Rounding is allowed for from there, so it cannot add up.
    pub reach_ns: u64,
    /// `None` if it is no finished call, and so counts nowhere.
    pub duration_ns: Option<u64>,
    /// Whether the host gave only its duration, so that its place on the track is a guess.
    pub is_added: bool,
    pub has_self_time: bool,
    pub self_ns: u64,
    pub track: u32,
    pub row: u32,
    pub path: u32,
    pub detail: Option<u32>,
    pub run: Option<RunId>,
    /// That of its run.
    pub setting: u32,
    pub is_in_compile: bool,
}

impl Frame {
    /// How long this call is inside `outer`, which began before it, if that makes it recursion.
    pub fn time_inside(&self, outer: &Self, slack_ns: u64) -> Option<u64> {
        if outer.row != self.row || outer.is_added || self.is_added {
            return None;
        }
        let (duration_ns, outer_ns) = self.duration_ns.zip(outer.duration_ns)?;
        let overrun_ns = self.end_ns.saturating_sub(outer.end_ns);
        // Calls of one length that are a tick apart overlap, whatever the rounding.
        (overrun_ns == 0 || (overrun_ns <= slack_ns && duration_ns < outer_ns))
            .then(|| duration_ns - overrun_ns)
    }
}

/// A track, or one asynchronous id.
#[derive(Default)]
pub struct Lane {
    /// In the order they began.
    pub stack: Vec<Frame>,
    /// Time before this has been given to a span.
    clock_ns: u64,
    pub passes_end_ns: Option<u64>,
}

impl Lane {
    /// Gives the time up to `now_ns` to the innermost spans, and moves those that have ended to `ended`.
    pub fn advance(&mut self, now_ns: u64, ended: &mut Vec<Frame>) {
        while let Some(top) = self.stack.last_mut() {
            let until_ns = top.end_ns.min(now_ns).max(self.clock_ns);
            top.self_ns += until_ns - self.clock_ns;
            self.clock_ns = until_ns;
            let Some(top) = self.stack.pop_if(|top| top.end_ns <= now_ns) else { return };
            ended.push(top);
        }
        self.clock_ns = now_ns;
    }

    /// Clears away the spans that ended while a later one went on.
    fn clear_overtaken(&mut self, now_ns: u64, ended: &mut Vec<Frame>) {
        ended.extend(self.stack.extract_if(.., |frame| frame.end_ns <= now_ns));
    }

    /// The innermost span around a new one.
    pub fn parent(
        &mut self,
        start_ns: u64,
        end_ns: u64,
        slack_ns: u64,
        ended: &mut Vec<Frame>,
    ) -> Option<Frame> {
        let is_around = |frame: &&Frame| end_ns <= frame.end_ns || end_ns - slack_ns <= frame.reach_ns;
        let top = self.stack.last()?;
        if is_around(&top) {
            return Some(*top);
        }
        self.clear_overtaken(start_ns, ended);
        self.stack.iter().rfind(is_around).copied()
    }

    /// Removes an earlier span of the row that never ends, and gives its path. The next such span takes
    /// its place, so that spans which a host leaks do not pile up inside one another.
    pub fn take_left_open(&mut self, row: u32, ended: &mut Vec<Frame>) -> Option<u32> {
        let position = self.stack.iter().rposition(|frame| frame.row == row && frame.end_ns == u64::MAX)?;
        let earlier = self.stack.remove(position);
        ended.push(earlier);
        Some(earlier.path)
    }
}

#[derive(Default)]
pub struct Lanes {
    of_tracks: Vec<Lane>,
    /// By track and id.
    asynchronous: HashMap<(u32, u64), Lane, RandomState>,
    /// How many of those were left by the last catching up.
    kept: usize,
}

impl Lanes {
    pub fn get(&mut self, track: u32, async_id: Option<u64>) -> &mut Lane {
        if let Some(id) = async_id {
            return self.asynchronous.entry((track, id)).or_default();
        }
        if self.of_tracks.len() <= track as usize {
            self.of_tracks.resize_with(track as usize + 1, Lane::default);
        }
        &mut self.of_tracks[track as usize]
    }

    pub fn are_crowded(&self) -> bool {
        self.asynchronous.len() >= 2 * self.kept.max(4096)
    }

    /// Advances every lane, and forgets the ids that have no open span.
    pub fn catch_up(&mut self, now_ns: u64, ended: &mut Vec<Frame>) {
        for lane in self.of_tracks.iter_mut().chain(self.asynchronous.values_mut()) {
            lane.advance(now_ns, ended);
            lane.clear_overtaken(now_ns, ended);
        }
        self.asynchronous.retain(|_, lane| !lane.stack.is_empty());
        self.kept = self.asynchronous.len();
    }
}
