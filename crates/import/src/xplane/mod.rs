//! Reads an XSpace, the `.xplane.pb` file of jax, XProf and TensorFlow.
//!
//! An XSpace is a list of *planes*, one for the host and one for each device. A plane has *lines*, which
//! are threads or streams, and a line has events. An event has the number of its name, and *stats*, each with
//! the number of its own name. The tables of names come after the lines, so a plane's events wait in a
//! spool until the plane is whole. Each then becomes the event that XLA would have written in its JSON, so that
//! one producer gives meaning to both files.
//!
//! ```text
//! wire ──▶ plane ──▶ events ──▶ the collector
//!            └─────▶ programs ──▶ hlo ──▶ the descriptions of the ops that ran
//! ```

mod events;
mod hlo;
mod plane;
mod programs;
mod spool;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::BTreeSet;

use self::plane::Plane;
use self::programs::Programs;
use self::wire::{Header, Step, Stop, Stream, take_header};
use super::collect::Collector;
use super::document::{Document, OnEvent};
use super::source::Source;
use super::{Imported, Options};
use opmeter_model::{Error, Loss, Name, Result};

/// How much of a file [`starts`] needs to see.
pub const HEAD_BYTES: usize = 32;
const MOST_WARNINGS: usize = 20;
const LONGEST_WARNING: usize = 1000;

/// XLA's number for the host in its JSON. Its devices are numbered from 1.
const HOST_PROCESS: u64 = 701;

/// What an XSpace says outside its events.
#[derive(Default)]
struct Space {
    document: Document,
    warnings: Vec<String>,
    /// Whether the profiler says that it could not keep all its events.
    has_dropped_events: bool,
    unread_events: u64,
    programs: Programs,
    processes: BTreeSet<u64>,
}

/// Protobuf has no magic number. But an XSpace starts with a plane's name, or else with a message or a
/// host's name, and neither can be the start of a trace in JSON.
pub fn starts(mut head: &[u8]) -> bool {
    let mut text = take_header(&mut head);
    let is_plane = matches!(text, Some((1, Header::Length(_))));
    if is_plane {
        text = take_header(&mut head);
        if matches!(text, Some((1, Header::Number(_)))) {
            text = take_header(&mut head);
        }
    }
    let length = match text {
        Some((2, Header::Length(length @ 1..))) => length,
        // A JSON string starts as the fourth field does, but its second byte is not the length of the rest.
        Some((3, Header::Length(length @ 1..))) if !is_plane => length,
        Some((4, Header::Length(length))) if !is_plane && length == head.len() as u64 => length,
        _ => return false,
    };
    !head.is_empty() && head.iter().take(length.min(8) as usize).all(|byte| (b' '..=b'~').contains(byte))
}

pub fn import(
    source: Source<'_>,
    mut collector: Collector,
    name: &str,
    options: Options,
) -> Result<Imported> {
    let space = read(source, &mut |event| collector.add(event))?;
    collector.trace.order.is_xspace = true;
    let Imported { mut profile, warnings } = collector.finish(&space.document, name, options)?;
    if space.has_dropped_events && !profile.losses.contains_key(Loss::TruncatedTrace.key()) {
        profile.count_loss(Loss::TruncatedTrace, 1);
    }
    profile.count_loss(Loss::UnreadTraceEvent, space.unread_events);
    let warnings = [space.warnings, warnings, space.programs.describe(&mut profile)?].concat();
    Ok(Imported { profile, warnings })
}

fn read(source: Source<'_>, on_event: OnEvent<'_>) -> Result<Space> {
    let (mut stream, mut space) = (Stream::new(source), Space::default());
    match space.read(&mut stream, on_event) {
        Ok(()) => {}
        Err(Stop::CutShort) => space.document.is_cut_short = true,
        Err(Stop::Damaged) => {
            let why = format!("the XSpace is damaged, at or before byte {}", stream.position);
            return Err(Error::InvalidData(why));
        }
        Err(Stop::Failed(error)) => return Err(error),
    }
    Ok(space)
}

impl Space {
    fn read(&mut self, stream: &mut Stream<'_>, on_event: OnEvent<'_>) -> Step<()> {
        while !stream.is_finished()? {
            match stream.field(u64::MAX)?.ok_or(Stop::Damaged)? {
                (1, Header::Length(length)) => {
                    let mut plane = Plane::default();
                    let outcome = plane.read(stream, length, &mut self.programs);
                    if matches!(outcome, Err(Stop::CutShort)) && plane.has_events() {
                        self.warn(format!(
                            "{} is left out, since the cut took the names of its events",
                            plane.name
                        ));
                    }
                    outcome?;
                    self.add(plane, on_event)?;
                }
                (field @ (2 | 3), Header::Length(length)) => {
                    let text = Name::from(&stream.head(length, LONGEST_WARNING)?[..]).to_string();
                    self.has_dropped_events |= text.contains("dropped");
                    self.warn(format!(
                        "the profiler {}: {text}",
                        if field == 2 { "failed" } else { "warns" }
                    ));
                }
                (_, header) => stream.skip(header)?,
            }
        }
        Ok(())
    }

    fn add(&mut self, mut plane: Plane, on_event: OnEvent<'_>) -> Step<()> {
        if let Some(start_ns) = plane.number("profile_start_time") {
            self.document.origin_unix_ns = start_ns;
        }
        if let Some(count @ 1..) = plane.number("dropped_traces") {
            self.has_dropped_events = true;
            self.warn(format!("the profiler dropped {count} events of {}", plane.name));
        }
        self.programs.keep_only_hlo(&plane);
        let name = plane.name.to_string();
        // TensorFlow's metrics are counters.
        if !plane.has_events() || name == "/host:tfstreamz" {
            return Ok(());
        }
        if !name.contains("/host:") && !name.contains("/device:") {
            self.unread_events += plane.lines.iter().map(|line| line.events).sum::<u64>();
            self.warn(format!("not read: the plane {name}"));
            return Ok(());
        }
        let usual = if name.contains("/host:") { HOST_PROCESS } else { u64::from(plane.id as u32) + 1 };
        let last = self.processes.last().map_or(HOST_PROCESS, |&last| last.max(HOST_PROCESS));
        let process = if self.processes.contains(&usual) { last + 1 } else { usual };
        self.processes.insert(process);
        let left_out = events::replay(&mut plane, process, &mut self.programs, on_event)?;
        self.unread_events += left_out.sums + left_out.nameless;
        if left_out.sums > 0 {
            self.warn(format!("not read: sums of events in {name}, which have no times ({})", left_out.sums));
        }
        if left_out.nameless > 0 {
            self.warn(format!("not read: events in {name} whose names are missing ({})", left_out.nameless));
        }
        Ok(())
    }

    fn warn(&mut self, warning: String) {
        match self.warnings.len() {
            ..MOST_WARNINGS if !self.warnings.contains(&warning) => self.warnings.push(warning),
            MOST_WARNINGS => self.warnings.push("more warnings are left out".into()),
            _ => {}
        }
    }
}
