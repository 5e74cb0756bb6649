//! Recording: everything between a host's call and a [`Profile`](opmeter_model::Profile).
//!
//! A [`Recorder`] is what a C caller knows as a context. It is the public shell of a `Context`, which
//! does the work. `calls.rs` lists what can be asked of it.
//!
//! # Terms
//!
//! - An *event* is anything that is counted: a *span* (a begin and an end), a duration that the host
//!   timed itself, or a status. Runs and passes are spans too.
//! - A *token* is the number that stands for an open span.
//! - A *lane* is the state of one thread in one recorder. That thread is the lane's *owner*. A
//!   track has a lane too.
//! - A *record* is the 32 bytes that the owner writes down when an event ends. To *fold* is to turn
//!   a batch of records into statistics and timeline entries.
//! - The *fast path* handles the usual event with no lock and no allocation, and the *middle path* does
//!   so with listeners or the system's clock. The *general path* handles every event. All give the same results.
//!
//! # The way of an event
//!
//! ```text
//!   begin ─▶ cache ─▶ stack ──end──▶ buffer ──fold──▶ totals ──snapshot──▶ Profile
//!              │      (open spans)   (records)        (statistics,           ▲
//!              │ the first time only                   timeline)             │
//!              └──────▶ catalog: names and the call tree, for all threads ───┘
//! ```
//!
//! # Layers
//!
//! The modules below are in order: each imports only those before it, which `tests/layers.rs` checks.
//!
//! # Locks
//!
//! They are taken in this order: the process's list of contexts, a context's `control`, admission to
//! its lanes, changes to its listeners, a lane's totals, a lane's mailbox, the catalog, the live
//! file's space. A new lock must also be added to the fork handlers in `process.rs`.
//!
//! # Unsafe code
//!
//! It is denied, but for the few modules that opt in. Each of those offers a safe interface that no
//! caller can misuse, or marks the function `unsafe`. Two more files have no unsafe code but are relied
//! on by it, and say so: `thread/owner.rs` and `listeners/epoch.rs`. Loom checks both.
#![deny(unsafe_code)]

// The budget, and containers whose items never move.
mod memory;

// The bytes of the live file.
mod mapped;

// The clock, and the conversion of its ticks to nanoseconds.
mod clock;

// What an event is: keys, names and the call tree.
mod identity;

// Records, and the statistics that they are folded into.
mod stats;

// The list of listeners, which can change while events flow.
mod listeners;

// What all threads of a context share: options, losses and descriptions.
mod shared;

// Lanes, and the proof that a thread owns one.
mod thread;

// Copies the lanes, and assembles a profile from the copies.
mod snapshot;

// Starts a live file, and makes a profile from one.
pub mod live;

// The snapshots that a context takes by itself.
mod checkpoint;

// Begins and ends: the fast path and the general path.
mod span;

// Thread exit, fork and process exit.
mod process;

// A context's life, from its making to its last report.
mod recorder;

// The recording calls.
mod calls;

// What an adapter for a host needs beyond those calls.
mod adapter;

#[cfg(test)]
mod tests;

pub use adapter::Innermost;
pub use clock::{Clock, HostClock};
pub use identity::{GivenKey, Id, SpanKey, Status, Terminated, Text};
pub use listeners::{Listener, SettingsReport};
pub use recorder::Recorder;
pub use shared::{Options, Shared, Sink};
pub use span::{Burst, Track, TrackEvent};
pub use stats::{Details, TimelineMode};
pub use thread::{Span, ThreadHandle, is_skipped};
