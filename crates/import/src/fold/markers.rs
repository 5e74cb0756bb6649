//! Matches jax's `end: NAME` markers to the calls that they end.
//!
//! The marker of an ordinary call lies inside its span. A call that goes on asynchronously leaves
//! its span early, and its marker comes later, from any thread.

use std::collections::VecDeque;

use super::runs::RunId;

/// How many calls of one name may wait. Without markers, as on a GPU, all of them would.
const WAITING_CALLS: usize = 32;

#[derive(Clone, Copy)]
pub struct Call {
    pub process: u64,
    pub track: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    pub row: u32,
    pub run: Option<RunId>,
}

#[derive(Default)]
pub struct Markers {
    /// By the marker's number, oldest first.
    waiting: Vec<VecDeque<Call>>,
}

impl Markers {
    pub fn expect(&mut self, marker: u32, call: Call) {
        if self.waiting.len() <= marker as usize {
            self.waiting.resize_with(marker as usize + 1, VecDeque::new);
        }
        let calls = &mut self.waiting[marker as usize];
        if calls.len() == WAITING_CALLS {
            calls.pop_front();
        }
        calls.push_back(call);
    }

    /// The call that a marker ends: the one around it, or else the latest whose span is over.
    pub fn take(&mut self, marker: u32, process: u64, track: u32, time_ns: u64) -> Option<Call> {
        let calls = self.waiting.get_mut(marker as usize)?;
        let position = (calls.iter().rposition(|call| call.track == track && time_ns <= call.end_ns))
            .or_else(|| calls.iter().rposition(|call| call.process == process && call.end_ns <= time_ns))
            .or_else(|| calls.iter().rposition(|call| call.process == process))?;
        // The trips of a loop end in order, so one of the same run that still waits goes first.
        let found = calls[position];
        let is_earlier_trip =
            |call: &Call| call.run.is_some() && call.run == found.run && call.end_ns <= found.start_ns;
        calls.remove(calls.iter().position(is_earlier_trip).unwrap_or(position))
    }
}
