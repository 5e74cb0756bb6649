//! Turns a kept run into a [`SlowRun`]. The timeline has no self times, so they are worked out again.

use opmeter_model::{RunEvent, SlowRun};

use super::assemble::Assembly;
use crate::clock::Rate;
use crate::stats::{KeptRun, RecordType, TimelineEntry, Totals};

impl Assembly<'_> {
    pub(super) fn slow_run(&mut self, totals: &Totals, run: &KeptRun) -> SlowRun {
        let (rate, mut in_begin_order) = (self.origin.rate, Vec::from_iter(0..run.events.len()));
        in_begin_order.sort_by_cached_key(|&at| run.events[at].sequence.wrapping_sub(run.sequence));
        let self_ns = self_times(&run.events, &in_begin_order, rate);
        let event = |at: usize| {
            let event = &run.events[at];
            RunEvent {
                key: self.key(self.identities.site_number(totals.cold[event.tag.index()].node)),
                offset_ns: rate.to_ns(event.start.saturating_sub(run.start)),
                duration_ns: duration_ns(event, rate),
                self_ns: self_ns[at],
                is_added: event.tag.is(RecordType::Added),
            }
        };
        SlowRun {
            events: in_begin_order.into_iter().map(event).collect(),
            start_unix_ns: self.origin.unix_ns(run.start),
            duration_ns: run.ns,
            waiting_ns: run.processor_ns.map(|used_ns| run.ns.saturating_sub(used_ns)),
            is_unsampled: run.is_unsampled,
            has_lost_events: run.has_lost_events,
        }
    }
}

fn duration_ns(event: &TimelineEntry, rate: Rate) -> u64 {
    let ns = if event.tag.is(RecordType::Added) {
        event.end
    } else {
        rate.to_ns(event.end.saturating_sub(event.start))
    };
    ns.min(i64::MAX as u64)
}

/// Goes through the begins and the ends in their order, and gives each moment to the innermost span.
/// `events` are in the order they ended.
fn self_times(events: &[TimelineEntry], in_begin_order: &[usize], rate: Rate) -> Vec<u64> {
    let (mut ticks, mut added_ns) = (vec![0_u64; events.len()], vec![0_u64; events.len()]);
    let (mut open, mut has_begun) = (Vec::<usize>::new(), vec![false; events.len()]);
    let (mut ended, mut then) = (0, 0);
    let mut pass_time = |open: &[usize], now: u64| {
        if let Some(&innermost) = open.last() {
            ticks[innermost] = ticks[innermost].saturating_add(now.saturating_sub(then));
        }
        then = then.max(now);
    };
    for next in in_begin_order.iter().copied().map(Some).chain([None]) {
        let ends_first =
            |at: usize| next.is_none_or(|next| at < next && events[at].time() <= events[next].start);
        while has_begun.get(ended) == Some(&true) && ends_first(ended) {
            if let Some(position) = open.iter().rposition(|&at| at == ended) {
                pass_time(&open, events[ended].end);
                open.remove(position);
            }
            ended += 1;
        }
        let Some(next) = next else { break };
        has_begun[next] = true;
        if !events[next].tag.is(RecordType::Added) {
            pass_time(&open, events[next].start);
            open.push(next);
        } else if let Some(&parent) = open.last() {
            added_ns[parent] = added_ns[parent].saturating_add(events[next].end);
        }
    }
    let self_ns = |(at, event): (usize, &TimelineEntry)| {
        let whole_ns = duration_ns(event, rate);
        let own_ns = rate.to_ns(ticks[at]).saturating_sub(added_ns[at]).min(whole_ns);
        if event.tag.is(RecordType::Added) { whole_ns } else { own_ns }
    };
    events.iter().enumerate().map(self_ns).collect()
}
