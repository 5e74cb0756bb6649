//! Lanes: the state of each thread in a context, and the rules for who may touch it.
//!
//! `lane.rs` has those rules, `context.rs` explains the lifetime `'r`, and `table.rs` finds the
//! calling thread's lane. Start with those three.

mod cache;
mod context;
mod frame;
mod handles;
mod lane;
mod mailbox;
mod owner;
mod pace;
mod published;
mod settle;
mod stack;
mod table;
mod token;
mod writing;

pub use cache::{Call, Entry};
pub use context::{Context, SealedContext, ThreadHandle};
pub use frame::OpenSpan;
pub use lane::{Current, Lane, Size};
pub use mailbox::{HandedEnd, Mailbox, Memo, Unsettled};
pub use owner::{Unowned, attention};
pub use pace::{EVENTS_PER_RUN, EndedRun, SKIPS_PER_EVENT};
pub use published::{LanePlace, Post};
pub use settle::{Settled, flag, follow_run};
pub use stack::Slot;
pub use token::{Span, id_of, is_recorded, is_skipped, nearest_recorded, sequence_of, skipped_in};
pub use writing::FOLD_AT;
