//! Imports the traces that PyTorch, jax, ONNX Runtime, clang and others write.
//!
//! A trace can be larger than memory, its events may come in any order, and only the whole file says
//! which tool wrote it. So there are two passes, with a sort between them:
//!
//! ```text
//! first pass    source     undoes gzip and UTF-16
//!               document   walks the JSON, one event at a time (with json and event)
//!               xplane     or walks an XSpace, and gives the same events
//!               collect    turns each event into a record (with producers, labels, calls and tracks)
//!               sort       puts the records in time order, on disk if need be
//! between       pair       joins begins to ends, and sorts the spans that result with the others
//!               producers  rewrite the spans whose meaning depends on those around them (with trace)
//! second pass   fold       replays the spans into a profile, and knows no producer
//! ```
//!
//! # Terms
//!
//! - A *producer* is a tool that writes traces.
//! - A *label* is what an event says it is: a row's key, and a role. Each distinct label has a number.
//! - A *call* is what one span came with beyond its label: a detail, shapes and a cost. Each has a number too.
//! - A *track* is a sequence in which spans nest, which is usually a thread. Each has a number too.
//! - An *edge* is an event that only begins a span or only ends one.
//! - A *record* is a span or an edge in 40 bytes, with those numbers in place of any text.
//!
//! Memory must not grow with the number of events, so every table has a bound in `limits`. The result
//! must not depend on the order of the events, except where `docs/traces.md` says so.

mod calls;
mod collect;
mod document;
mod event;
mod fold;
mod json;
mod labels;
mod limits;
mod number;
mod numbering;
mod pair;
mod producers;
mod sort;
mod source;
mod span;
#[cfg(test)]
mod tests;
mod trace;
mod tracks;
mod unread;
mod xplane;

use std::io::Read;

use opmeter_model::{Profile, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// How many of the first runs of each model and variant are set apart as warm-up.
    pub warm_up: u64,
    /// Whether other inputs will be added to it. If so, a compile that names no source takes the name of its trace.
    pub is_one_of_many: bool,
}

#[derive(Debug)]
pub struct Imported {
    /// What was cut off, skipped or not read is in its losses.
    pub profile: Profile,
    /// What the user should be told of this trace, beyond what a count can say.
    pub warnings: Vec<String>,
}

/// Reads a whole trace, plain or gzipped. Error messages start with `source_name`.
pub fn import(input: &mut dyn Read, source_name: &str, options: Options) -> Result<Imported> {
    read(input, source_name, options).map_err(|error| error.within(source_name))
}

fn read(input: &mut dyn Read, source_name: &str, options: Options) -> Result<Imported> {
    let mut collector = collect::Collector::default();
    let mut source = source::Source::open(input)?;
    if xplane::starts(&source.peek(xplane::HEAD_BYTES)?) {
        return xplane::import(source, collector, source_name, options);
    }
    let document = document::read(source, &mut |event| collector.add(event))?;
    collector.finish(&document, source_name, options)
}
