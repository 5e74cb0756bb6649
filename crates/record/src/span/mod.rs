//! Begins and ends.
//!
//! Every call starts in `fast.rs`, which either does the whole job or changes nothing and goes
//! through `fallback.rs` to `middle.rs`, which does the same for listeners and the system's clock. Failing
//! that, it takes the general path, which is the rest of this folder. That starts by attending
//! to what other threads have asked of the lane, and may lock the lane's totals or mailbox for a moment.

mod announce;
mod begin;
mod cross_thread;
mod end;
mod fallback;
mod fast;
mod middle;
mod resolve;
mod sampling;
mod status;
mod track;

pub use fast::Burst;
pub use track::{Track, TrackEvent};
