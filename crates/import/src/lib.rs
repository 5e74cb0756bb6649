//! Imports Chrome trace JSON, as jax, ONNX Runtime, clang and others write it.
//!
//! A trace can be larger than memory, its events may come in any order, and only the whole file says
//! which tool wrote it. So there are two passes, with a sort between them:
//!
//! ```text
//! first pass    source     undoes gzip and UTF-16
//!               document   walks the JSON, one event at a time (with json and event)
//!               collect    turns each event into a record (with producers, labels and tracks)
//!               sort       puts the records in time order, on disk if need be
//! second pass   pair       joins begins to ends, and sorts the spans that result with the others
//!               fold       replays the spans into a profile (with tables, runs and markers)
//! ```
//!
//! # Terms
//!
//! - A *producer* is a tool that writes traces.
//! - A *label* is what an event says it is: a row's key, and a role. Each distinct label has a number.
//! - A *track* is a sequence in which spans nest, which is usually a thread. Each has a number too.
//! - An *edge* is an event that only begins a span or only ends one.
//! - A *record* is a span or an edge in 32 bytes, with those numbers in place of any text.
//!
//! Memory must not grow with the number of events, so every table has a bound in `limits`. The result
//! must not depend on the order of the events, except where `docs/traces.md` says so.

mod collect;
mod document;
mod event;
mod fold;
mod json;
mod labels;
mod limits;
mod markers;
mod number;
mod pair;
mod producers;
mod runs;
mod sort;
mod source;
mod span;
mod tables;
#[cfg(test)]
mod tests;
mod tracks;

use std::io::Read;

use opmeter_model::Result;
use opmeter_model::{Loss, Profile};

/// Reads a whole trace, plain or gzipped. What was cut off or skipped is in the profile's losses.
/// Error messages start with `source_name`.
pub fn import(input: &mut dyn Read, source_name: &str) -> Result<Profile> {
    read(input).map_err(|error| error.within(source_name))
}

fn read(input: &mut dyn Read) -> Result<Profile> {
    let mut collector = collect::Collector::default();
    let document = document::read(source::Source::open(input)?, &mut |event| collector.add(event))?;
    let mut profile = collector.into_profile(&document)?;
    profile.count_loss(Loss::TruncatedTrace, document.is_cut_short.into());
    Ok(profile)
}
