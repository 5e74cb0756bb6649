//! The first pass: from events to records.
//!
//! An event with a duration goes straight to the sorter of spans. Begins and ends go to a sorter of their
//! own, to be paired once they are in time order. An event that cannot be used is counted and left out.
//! [`Collector::into_profile`] then runs the second pass.

use super::document::{Document, not_a_trace};
use super::event::Event;
use super::fold::Fold;
use super::labels::{Labels, decode};
use super::number;
use super::pair::{self, Edge};
use super::producers::{self, clang, own};
use super::sort::Sorter;
use super::span::Span;
use super::tracks::{Tracks, identify};
use opmeter_model::{Error, Result};
use opmeter_model::{Loss, Profile};

#[derive(Default)]
pub struct Collector {
    labels: Labels,
    tracks: Tracks,
    spans: Sorter,
    /// Begins and ends, which become spans once they are paired.
    edges: Sorter,
    /// Elements of the event array, and those among them that have a phase.
    elements: u64,
    events: u64,
    skipped: u64,
    /// What was wrong with the first event that was skipped.
    first_fault: Option<String>,
}

impl Collector {
    pub fn add(&mut self, event: &Event<'_>) -> Result<()> {
        self.elements += 1;
        self.events += u64::from(!event.phase.is_empty());
        match event.phase {
            b"X" if own::is_copy(event) => Ok(()),
            b"X" | b"B" | b"E" | b"b" | b"e" => self.add_timed(event),
            b"i" if own::wrote(event) => self.add_timed(event),
            b"M" => self.tracks.read_metadata(event),
            b"" if !event.time.is_empty() => self.skip("ph", event.phase),
            // Counters, flows, instants and the like are not spans of work.
            _ => Ok(()),
        }
    }

    fn add_timed(&mut self, event: &Event<'_>) -> Result<()> {
        let Some(time_ns) = number::nanoseconds(event.time) else {
            return self.skip("ts", event.time);
        };
        let is_end = matches!(event.phase, b"E" | b"e");
        if event.name.is_empty() && !is_end && !own::wrote(event) {
            return self.skip("name", event.name);
        }
        let duration_ns = match event.phase {
            b"X" => match number::nanoseconds(event.duration) {
                Some(duration_ns @ 0..) => Some(duration_ns.unsigned_abs()),
                _ => return self.skip("dur", event.duration),
            },
            b"i" => Some(0),
            _ => None,
        };
        let label = producers::label(event, &mut self.labels)?;
        let track = self.tracks.of(event)?;
        // Our own export writes a begin only for a span that never ended.
        if duration_ns.is_some() || (event.phase == b"B" && own::wrote(event)) {
            let family = Some(event.args.run_id).filter(|id| !id.is_empty()).map(identify);
            return self.spans.push(Span { time_ns, duration_ns, label, track, family }.into());
        }
        let async_id = matches!(event.phase, b"b" | b"e")
            .then(|| identify(event.id).wrapping_add(identify(event.category).rotate_left(32)));
        self.tracks.note_edge(track, time_ns);
        self.edges.push(Edge { time_ns, is_end, label, track, async_id, position: self.elements }.into())
    }

    #[cold]
    fn skip(&mut self, field: &str, value: &[u8]) -> Result<()> {
        self.skipped += 1;
        self.first_fault.get_or_insert_with(|| match value {
            [] => format!("event {} has no \"{field}\"", self.elements),
            _ => format!(
                "the \"{field}\" of event {} is \"{:.40}\", which is not a usable number of microseconds",
                self.elements,
                decode(value)
            ),
        });
        Ok(())
    }

    pub fn into_profile(mut self, document: &Document) -> Result<Profile> {
        if self.spans.len() + self.edges.len() == 0 {
            self.explain_emptiness(document)?;
        }
        let mut labels = self.labels.all;
        let is_llvm = clang::is_llvm(&labels);
        producers::settle(&mut labels, is_llvm);
        // clang writes the time in an included file as an asynchronous pair, but it is its thread's time.
        let stray_ends = pair::pair(self.edges, &labels, &mut self.tracks, is_llvm, &mut self.spans)?;

        let mut fold = Fold::new(&labels, &self.tracks, document.origin_unix_ns);
        self.spans.drain(&mut |group| fold.add_group(group))?;
        let mut profile = fold.finish();
        profile.count_loss(Loss::StrayEnd, stray_ends);
        profile.count_loss(Loss::SkippedTraceEvent, self.skipped);
        Ok(profile)
    }

    /// Only a whole trace of an idle program may give an empty profile.
    fn explain_emptiness(&self, document: &Document) -> Result<()> {
        if let Some(fault) = &self.first_fault {
            Err(Error::InvalidData(format!("no event can be used: {fault}")))
        } else if document.is_cut_short {
            Err(Error::InvalidData("the trace is cut short before its first span".into()))
        } else if self.events == 0 && self.elements > 0 {
            Err(not_a_trace("nothing in this JSON's array has a \"ph\""))
        } else {
            Ok(())
        }
    }
}
