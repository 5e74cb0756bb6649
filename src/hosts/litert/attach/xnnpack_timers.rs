//! Which of a subgraph's partitions get XNNPACK's timers, and what those have cost in a run.
#![forbid(unsafe_code)]

use std::cell::{Cell, RefCell};

use super::delegate::Delegate;
use crate::hosts::litert::runtime::host::Host;
use crate::hosts::litert::timers;

#[derive(Default)]
pub struct XnnpackTimers {
    /// In the open run: the calls of partitions that have timers, and their operators.
    used: Cell<(u64, u64)>,
    /// The first node of each partition that has just been made without them.
    refused: RefCell<Vec<usize>>,
}

impl XnnpackTimers {
    /// Whether the partition that is about to replace these nodes is to have timers.
    pub fn decide(&self, host: &Host, delegate: &Delegate, nodes: &[i32]) -> bool {
        let (Some(share), Some(&first)) = (delegate.share_for_timers(), nodes.first()) else { return true };
        let ops: Vec<_> = nodes.iter().filter_map(|&index| host.op(index as usize)).collect();
        let are_affordable = timers::are_affordable(&ops, host.threads(), share);
        if !are_affordable {
            self.refused.borrow_mut().push(first as usize);
            delegate.warn(
                "inner events are off in partitions that are too small to afford XNNPACK's timers within \
                 the overhead budget. They are timed as a whole.",
            );
        }
        are_affordable
    }

    pub fn take_refused(&self) -> Vec<usize> {
        self.refused.take()
    }

    #[inline(always)]
    pub fn count_call(&self, operators: u64) {
        self.used.update(|(calls, earlier)| (calls + 1, earlier + operators));
    }

    /// What they have cost in the run that has just ended.
    #[inline(always)]
    pub fn take_ns(&self, were_listed: bool) -> u64 {
        match self.used.take() {
            (0, _) => 0,
            (calls, operators) if were_listed => {
                timers::readings_ns(calls, operators) + timers::listing_ns(calls, operators)
            }
            (calls, operators) => timers::readings_ns(calls, operators),
        }
    }
}
