//! Imports Chrome trace JSON.
//!
//! Events may come in any order, and only the whole file says which tool wrote it. So the first
//! pass (`document`, `collect`) turns each event into a small record and sorts those, on disk if
//! need be, and the second (`pair`, `fold`) replays them in time order into a profile.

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
