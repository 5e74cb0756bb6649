//! Records, and the statistics that they are folded into.
//!
//! The event path only appends a [`Record`] to its lane's [`Buffer`]. All the arithmetic waits for the
//! *fold*, which works through a few hundred records in one loop. That keeps the cache misses of the
//! statistics out of the ops that are being timed.
//!
//! ```text
//!   Buffer ──fold──▶ Totals ─┬─ for each node: sums, extremes and a histogram
//!                            ├─ for some rows: recursion and details
//!                            ├─ for each run and graph: run totals
//!                            ├─ the timeline, and the slowest runs
//!                            └─ a journal of all this, in the live file
//! ```
//!
//! A lane numbers the nodes of the call tree in the order that it meets them. That number is the
//! node's *index*, and a record's [`Tag`] carries it. Nothing here knows of threads or locks: whoever
//! has `&mut Totals` may fold.

mod breakdown;
mod buffer;
mod fold;
mod fold_loop;
mod history;
mod intervals;
mod journal;
mod nesting;
mod node;
mod pages;
mod record;
mod replay;
mod rows;
mod run_totals;
mod slowest;
mod timeline;
mod totals;
mod window;

pub use buffer::{Buffer, BufferSlot};
pub use history::{Occupant, TrackLabel};
pub use journal::Journaling;
pub use node::{HotStats, RareStats};
pub use record::{Details, Record, RecordType, RunId, Tag};
pub use replay::Replay;
pub use slowest::KeptRun;
pub use timeline::{Timeline, TimelineEntry, TimelineMode};
pub use totals::Totals;
