//! The first pass: from events to records.
//!
//! An event with a duration goes straight to the sorter of spans. Begins and ends go to a sorter of their
//! own, to be paired once they are in time order. An event that cannot be used is counted and left out.
//! [`Collector::finish`] then runs the other passes.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::document::{Document, not_a_trace};
use super::event::Event;
use super::json::fields;
use super::labels::decode;
use super::pair::{self, Edge};
use super::producers::{self, clang, own, pytorch, xla};
use super::sort::Sorter;
use super::span::Span;
use super::trace::Trace;
use super::tracks::identify;
use super::{Imported, Options, fold, number};
use opmeter_model::{Error, Loss, Result};

#[derive(Default)]
pub struct Collector {
    pub trace: Trace,
    /// Begins and ends, which become spans once they are paired.
    edges: Sorter,
    /// Elements of the event array, those that are not just `{}`, and those that have a phase.
    elements: u64,
    filled_elements: u64,
    events: u64,
    skipped: u64,
    /// What was wrong with the first event that was skipped.
    first_fault: Option<String>,
}

impl Collector {
    pub fn add(&mut self, event: &Event<'_>) -> Result<()> {
        self.elements += 1;
        self.filled_elements += u64::from(!event.is_blank);
        self.trace.order.ends_blank = event.is_blank;
        self.events += u64::from(!event.phase.is_empty());
        match event.phase {
            b"X" if own::is_copy(event) => {}
            b"X" | b"B" | b"E" | b"b" | b"e" | b"S" | b"F" => return self.add_timed(event),
            b"i" if own::wrote(event) || pytorch::is_allocation(event) => return self.add_timed(event),
            b"i" if xla::is_short_span(event) => return self.add_timed(event),
            b"M" => return self.trace.tracks.read_metadata(event),
            b"" if !event.time.is_empty() => return self.skip("ph", event.phase),
            b"" => {}
            _ if pytorch::is_bookkeeping(event) => {}
            phase => self.trace.unread.add_phase(phase),
        }
        Ok(())
    }

    fn add_timed(&mut self, event: &Event<'_>) -> Result<()> {
        let Some(time_ns) = number::nanoseconds(event.time) else {
            return self.skip("ts", event.time);
        };
        let duration_ns = match event.phase {
            b"X" => match number::nanoseconds(event.duration) {
                Some(duration_ns @ 0..) => Some(duration_ns.unsigned_abs()),
                _ => return self.skip("dur", event.duration),
            },
            b"i" => Some(0),
            _ => None,
        };
        let producers::Reading { label, call, track, family } = producers::read(event, &mut self.trace)?;
        // Our own export writes a begin only for a span that never ended.
        if duration_ns.is_some() || (event.phase == b"B" && own::wrote(event)) {
            self.trace.order.note(time_ns, track);
            return self.trace.push(Span { time_ns, duration_ns, label, track, family, call });
        }
        let (is_end, async_id) = (matches!(event.phase, b"E" | b"e" | b"F"), async_id(event));
        self.trace.tracks.note_edge(track, time_ns);
        self.edges
            .push(Edge { time_ns, is_end, label, track, async_id, call, position: self.elements }.into())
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

    pub fn finish(self, document: &Document, source_name: &str, options: Options) -> Result<Imported> {
        if self.trace.spans.len() + self.edges.len() == 0 {
            self.explain_emptiness(document)?;
        }
        let mut trace = self.trace;
        let is_llvm = clang::wrote(&trace, document);
        // clang writes the time in an included file as an asynchronous pair, but it is its thread's time.
        let stray_ends = pair::pair(self.edges, &mut trace, is_llvm)?;
        let file_name = if options.is_one_of_many { source_name } else { "" };
        let left_out = if is_llvm { clang::rewrite(&mut trace, file_name)? } else { Default::default() };
        producers::rewrite(&mut trace, document)?;
        let mut profile = fold::fold(&mut trace, document.origin_unix_ns, options.warm_up)?;
        left_out.add_to(&mut profile);

        if let Some(meaning) = trace.memory_meaning {
            for process in &mut profile.processes {
                process.host.insert("memory".into(), meaning.into());
            }
        }
        document.other_recordings.iter().for_each(|part| trace.unread.add(part));
        let own_losses = [
            (Loss::StrayEnd, stray_ends),
            (Loss::SkippedTraceEvent, self.skipped),
            (Loss::UnreadTraceEvent, trace.unread.count()),
            (Loss::TruncatedTrace, document.is_cut_short.into()),
        ];
        for (cause, count) in trace.losses.into_iter().chain(own_losses) {
            profile.count_loss(cause, count);
        }
        trace.warnings.extend(trace.unread.warning());
        if options.warm_up > 0 && profile.runs.is_empty() {
            trace.warnings.push("it has no runs, so none is set apart as warm-up".into());
        }
        Ok(Imported { profile, warnings: trace.warnings })
    }

    /// Only a whole trace of an idle program may give an empty profile.
    fn explain_emptiness(&self, document: &Document) -> Result<()> {
        if let Some(fault) = &self.first_fault {
            Err(Error::InvalidData(format!("no event can be used: {fault}")))
        } else if document.is_cut_short {
            Err(Error::InvalidData("the trace is cut short before its first span".into()))
        } else if self.events == 0 && self.filled_elements > 0 {
            Err(not_a_trace("nothing in this JSON's array has a \"ph\""))
        } else {
            Ok(())
        }
    }
}

/// What an asynchronous begin shares with its end: its category, scope and id, and for a local id its
/// process. In the legacy phases, spans do not nest, and the name is part of it too.
fn async_id(event: &Event<'_>) -> Option<u64> {
    let name = match event.phase {
        b"b" | b"e" => &[],
        b"S" | b"F" => event.name,
        _ => return None,
    };
    let [local, global] = fields(event.id2, ["local", "global"]);
    let (id, process) = if local.is_empty() { (global, &[][..]) } else { (local, event.process) };
    let parts = [event.category, event.scope, if id.is_empty() { event.id } else { id }, process, name];
    Some(FixedState::default().hash_one((parts.map(identify), local.is_empty())))
}
