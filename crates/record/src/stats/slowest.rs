//! Copies the events of the slowest runs out of the timeline, before it moves on.
//!
//! The timeline does not say which run an event is of. Where runs overlap on a thread they take
//! *turns*, as `run_totals.rs` explains, so the latest turns are remembered here.

use std::collections::VecDeque;

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_model::SlowRun;

use super::record::{Record, RecordType, RunId};
use super::timeline::{Timeline, TimelineEntry};
use crate::memory::Budget;

const MAX_TURNS: usize = 1024;

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct KeptRun {
    /// In ticks.
    pub start: u64,
    pub sequence: u32,
    pub ns: u64,
    pub processor_ns: Option<u64>,
    pub is_unsampled: bool,
    pub has_lost_events: bool,
    /// In the order they ended.
    pub events: Vec<TimelineEntry>,
}

impl KeptRun {
    /// What the budget has been charged for it, beside its own size.
    pub fn bytes(&self) -> usize {
        self.events.capacity() * size_of::<TimelineEntry>()
    }
}

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Turns {
    /// The number of the first event after each turn, and whose turn it was. Oldest first.
    ended: VecDeque<(u64, RunId)>,
    /// Nobody knows whose the events before this one are.
    known_from: u64,
    /// The sequence number of the run whose record comes next, and the processor time that it used.
    pub processor_time: Option<(u32, u64)>,
}

impl Turns {
    pub fn end(&mut self, run: RunId, next_event: u64, budget: &Budget) {
        if self.ended.len() >= MAX_TURNS || budget.reserve_in_queue(&mut self.ended, 1).is_none() {
            let Some((forgotten, _)) = self.ended.pop_front() else { return self.known_from = next_event };
            self.known_from = forgotten;
        }
        self.ended.push_back((next_event, run));
    }

    /// Counts the run that has just ended as an event of the run around it.
    pub fn give_back_last_event(&mut self) {
        if let Some((next_event, _)) = self.ended.back_mut() {
            *next_event = next_event.saturating_sub(1);
        }
    }

    /// For when no run is waiting for another turn.
    pub fn clear(&mut self) {
        self.ended.clear();
        self.known_from = 0;
    }

    /// Calls `each` with the spans of the run that is the timeline's newest event, newest first. `None`
    /// if some have been forgotten.
    fn visit(&self, run: &Record, timeline: &Timeline, mut each: impl FnMut(TimelineEntry)) -> Option<()> {
        let (mut turns, mut is_its_turn) = (self.ended.iter().rev().peekable(), true);
        for number in (0..timeline.seen().saturating_sub(1)).rev() {
            let event = timeline.recent(number)?;
            let is_older = event.sequence.wrapping_sub(run.sequence).cast_signed() <= 0;
            if event.tag.is(RecordType::Placed) {
                continue;
            } else if is_older && event.time() < run.start {
                break;
            }
            (number >= self.known_from).then_some(())?;
            while let Some(&(_, whose)) = turns.next_if(|&&(next_event, _)| next_event > number) {
                is_its_turn = whose == run.id();
            }
            let is_span = !event.tag.is(RecordType::Status) && !event.tag.is(RecordType::Straggler);
            if is_its_turn && is_span && !is_older {
                each(event);
            }
        }
        Some(())
    }

    /// Keeps a run that has just ended, if it is among the slowest of its kind.
    pub fn offer(
        &mut self,
        run: &Record,
        ns: u64,
        kept: &mut Vec<KeptRun>,
        timeline: &Timeline,
        budget: &Budget,
    ) {
        let is_unsampled = run.tag.is(RecordType::UnsampledRun);
        let rivals = kept.iter().enumerate().filter(|(_, other)| other.is_unsampled == is_unsampled);
        let fastest = rivals.clone().map(|(position, other)| (other.ns, position)).min();
        let position = match fastest.filter(|_| rivals.count() >= SlowRun::MOST_KEPT) {
            Some((other_ns, _)) if other_ns >= ns => return,
            Some((_, position)) => position,
            None if budget.has_room_for_rows() && budget.reserve_exact(kept, 1).is_some() => {
                kept.push(KeptRun::default());
                kept.len() - 1
            }
            None => return,
        };
        let mut events = std::mem::take(&mut kept[position].events);
        events.clear();
        let mut copy = || {
            let mut count = 0;
            self.visit(run, timeline, |_| count += 1)?;
            // Rows come first, so these only take from the first half of the budget.
            (count <= events.capacity() || budget.is_below_quarters(2)).then_some(())?;
            budget.reserve_exact(&mut events, count)?;
            self.visit(run, timeline, |event| events.push(event))
        };
        let has_lost_events = !is_unsampled && copy().is_none();
        events.reverse();
        let processor_ns = self.processor_time.filter(|&(its, _)| its == run.sequence).map(|(_, ns)| ns);
        let Record { start, sequence, .. } = *run;
        kept[position] = KeptRun { start, sequence, ns, processor_ns, is_unsampled, has_lost_events, events };
    }
}
