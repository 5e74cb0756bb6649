//! Reads one lane, whose owner may be in the middle of anything.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::fence;

use opmeter_model::Result;

use crate::clock::Rate;
use crate::mapped::{Items, Mark, Words, damaged};
use crate::memory::Budget;
use crate::snapshot::{Identities, LaneCopy};
use crate::stats::{BufferSlot, RecordType, Replay, Tag};
use crate::thread::{LanePlace, OpenSpan, Post, Unsettled};

/// How often to try for parts that go together. A lane that never holds still is read without them.
const TRIES: usize = 16;

/// A lane's parts, as they were copied. Making sense of them waits until every lane has been copied.
pub struct Parts {
    journal: Items,
    buffer: Vec<u8>,
    post: Post,
    is_for_tracks: bool,
}

/// The slots that are in use, and how far the journal had got meanwhile.
fn copy_buffer(file: Words, place: &LanePlace) -> Result<(Mark, Vec<u8>)> {
    let (slots, mut bytes) = (file.at(place.buffer, 4 * u64::from(place.buffer_slots))?, Vec::new());
    for _ in 0..TRIES {
        let mark = file.mark(place.journal)?;
        for slot in slots.chunks(4).take_while(|slot| Words::load(&slot[3]) != 0) {
            bytes.extend(slot.iter().flat_map(|word| word.load(Relaxed).to_le_bytes()));
        }
        fence(Acquire);
        if file.mark(place.journal)? == mark {
            return Ok((mark, bytes));
        }
        bytes.clear();
    }
    Ok((file.mark(place.journal)?, bytes))
}

impl Parts {
    /// The mailbox comes after the records, so an end that the owner takes meanwhile is never counted twice.
    /// It could be missed, which a few more tries make unlikely.
    pub fn copy(file: Words, place: &LanePlace) -> Result<Self> {
        let mut tries = 0;
        loop {
            let before = file.mark(place.mailbox)?;
            let (mark, buffer) = copy_buffer(file, place)?;
            let after = file.mark(place.mailbox)?;
            tries += 1;
            if before == after || tries == TRIES {
                let mailbox = file.copy(after)?;
                let journal = file.copy(mark)?;
                let post = Post::read(mailbox.parse()?, file)?;
                return Ok(Self { journal, buffer, post, is_for_tracks: place.is_for_tracks });
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.journal.bytes() + self.buffer.len() + self.post.bytes()
    }

    /// The buffer and the stack of a file that `is_full` have gone on without its logs, and are left out.
    /// The copy's `now` is the time of the lane's last event.
    pub fn replay(
        self,
        identities: &Identities,
        is_full: bool,
        budget: &Budget,
    ) -> Result<(LaneCopy, ClockState)> {
        let buffer = BufferSlot::from_bytes(if is_full { &[] } else { &self.buffer });
        let mut replay = Replay::of(self.journal.parse()?, &buffer, budget)?;
        // A span that began after the journal was copied may be of a node that is not in it.
        let is_known = |span: &OpenSpan| {
            let tag = Tag(span.tag);
            !is_full
                && replay.knows(tag)
                && (tag.is_run() || tag.is(RecordType::Span) || tag.is(RecordType::LonePass))
        };
        let Unsettled { records, overlaps, open } = self.post.unsettled(replay.reset_at, is_known);
        replay.fold_apart(records, budget)?;
        let Replay { mut totals, rate, anchor, .. } = replay;
        totals.pages.settle(budget);

        let has_site =
            |node: u32| identities.nodes.get(node as usize).is_some_and(|node| node.site.is_some());
        let devices = totals.history.all().iter().filter_map(|occupant| Some(occupant.track?.device));
        let is_sound = totals.cold.iter().all(|cold| has_site(cold.node))
            && totals.run_totals.graphs().all(|(run, ..)| has_site(run))
            && totals.rows.all().all(|(site, _)| (site as usize) < identities.sites.len())
            && devices.into_iter().all(|device| (device as usize) < identities.names.len());
        if !is_sound {
            return Err(damaged("a thread's statistics are of something that it does not name"));
        }
        let ended = totals.timeline.events().filter(|(_, event, _)| !event.tag.is(RecordType::Placed));
        let now = ended
            .map(|(_, event, _)| event.time())
            .chain(open.iter().map(|span| span.start))
            .max()
            .unwrap_or(0);
        Ok((
            LaneCopy { totals, overlaps, open, now, is_for_tracks: self.is_for_tracks },
            ClockState { rate, anchor },
        ))
    }
}

/// What a lane's journal says of the clock.
pub struct ClockState {
    pub rate: Rate,
    /// One moment, in ticks and in nanoseconds.
    pub anchor: (u64, u64),
}
