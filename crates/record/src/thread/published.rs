//! What the live file says of a lane, beside its journal: where its parts are, and its mailbox.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_model::Result;

use super::mailbox::Orphan;
use super::{HandedEnd, Mailbox, OpenSpan, Slot, Span, Unsettled, flag};
use crate::mapped::{Log, Words};

/// An item of the log of lanes. It holds offsets in the file.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct LanePlace {
    pub journal: u64,
    pub mailbox: u64,
    pub buffer: u64,
    pub buffer_slots: u32,
    pub is_for_tracks: bool,
}

/// An item of a mailbox's log.
#[derive(BorshSerialize, BorshDeserialize)]
pub enum PostItem<'a> {
    /// The stack's offset and its number of slots. The whole mailbox follows.
    Stack(u64, u64),
    Orphan(Orphan),
    Handed(Cow<'a, HandedEnd>),
    /// The owner is about to write this end down. If it dies first, the span is missed and not counted twice.
    Taken(Span),
}

impl Mailbox<'_> {
    fn add_all(&self, log: &mut Log) {
        self.frames.place().into_iter().for_each(|(offset, slots)| log.add(&PostItem::Stack(offset, slots)));
        self.orphans.iter().for_each(|&orphan| log.add(&PostItem::Orphan(orphan)));
        self.handed.iter().for_each(|end| log.add(&PostItem::Handed(Cow::Borrowed(end))));
    }

    fn with_log(&mut self, write: impl FnOnce(&Self, &mut Log)) {
        if let Some(mut log) = self.log.take() {
            write(self, &mut log);
            self.log = Some(log);
        }
    }

    /// For a change that has just been made.
    pub(super) fn publish(&mut self, change: &PostItem) {
        self.with_log(|mailbox, log| log.update(|log| log.add(change), |log| mailbox.add_all(log)));
    }

    pub(super) fn publish_newest_end(&mut self) {
        self.with_log(|mailbox, log| {
            let newest = mailbox.handed.back().map(|end| PostItem::Handed(Cow::Borrowed(end)));
            log.update(|log| newest.iter().for_each(|item| log.add(item)), |log| mailbox.add_all(log));
        });
    }

    pub fn publish_all(&mut self) {
        self.with_log(|mailbox, log| log.replace(|log| mailbox.add_all(log)));
    }

    /// For a new file.
    pub fn publish_afresh(&mut self) {
        self.with_log(|_, log| log.clear());
        self.publish_all();
    }
}

/// A mailbox and its stack, as the reader of a live file finds them.
#[derive(Default)]
pub struct Post {
    stack: Vec<OpenSpan>,
    orphans: BTreeMap<Span, Orphan>,
    handed: VecDeque<HandedEnd>,
}

impl Post {
    pub fn read(items: Vec<PostItem>, file: Words) -> Result<Self> {
        const SLOT_WORDS: usize = size_of::<Slot>() / 8;
        let (mut post, mut slots) = (Self::default(), &[][..]);
        for item in items {
            match item {
                PostItem::Stack(offset, count) => {
                    (post, slots) =
                        (Self::default(), file.at(offset, count.saturating_mul(SLOT_WORDS as u64))?)
                }
                PostItem::Orphan(orphan) => _ = post.orphans.insert(orphan.span.token, orphan),
                PostItem::Handed(end) => {
                    post.orphans.entry(end.token).and_modify(|orphan| orphan.is_ended = true);
                    post.handed.push_back(end.into_owned());
                }
                PostItem::Taken(token) => {
                    post.handed.pop_front();
                    post.orphans.remove(&token);
                }
            }
        }
        let frames = slots.chunks(SLOT_WORDS).skip(1);
        let spans = frames.map_while(|frame| OpenSpan::from_words(|word| Words::load(&frame[word])));
        // A span that was being moved, within the stack or to the orphans, can be in both places.
        post.stack = spans
            .filter(|span| span.flags & flag::GAP == 0 && !post.orphans.contains_key(&span.token))
            .collect();
        post.stack.dedup_by(|later, earlier| later.token <= earlier.token);
        Ok(post)
    }

    /// No more than it took of the file.
    pub fn bytes(&self) -> usize {
        (self.stack.len() + self.orphans.len() + self.handed.len()) * 16
    }

    /// Leaves out the spans that `keep` refuses.
    pub fn unsettled(mut self, reset_at: Span, keep: impl Fn(&OpenSpan) -> bool) -> Unsettled {
        self.stack.retain(&keep);
        let present = self.stack.iter().rev().map(|span| span.run).find(|&run| run != 0).unwrap_or(0);
        let orphans: Vec<Orphan> = self.orphans.into_values().filter(|orphan| keep(&orphan.span)).collect();
        Unsettled::of(self.stack.into(), &orphans, &self.handed, present, reset_at)
    }
}
