//! What the events of each producer mean. A new producer gets a module here, and a line in each function.
//!
//! Meaning is given in two steps. During the first pass, [`read`] sees one event at a time. Between the
//! passes, [`rewrite`] decides what depends on the rest of the trace, such as which tool wrote it.
//!
//! The first argument of `Labels::find` is a letter that keeps one kind of label apart from the others.
//! Each kind needs a letter of its own. The fields that a producer reads are listed in `event::Args`.

pub mod clang;
mod onnx;
pub mod own;
pub mod pytorch;
pub mod xla;

use crate::calls::{Call, Calls};
use crate::document::Document;
use crate::event::Event;
use crate::json::unescape;
use crate::labels::{Label, Labels, decode};
use crate::trace::Trace;
use opmeter_model::Result;

/// The parts of a span that depend on its producer.
pub struct Reading {
    pub label: u32,
    pub call: u32,
    pub track: u32,
    pub family: Option<u64>,
}

/// What an event itself shows.
pub fn read(event: &Event<'_>, trace: &mut Trace) -> Result<Reading> {
    if let Some(reading) = xla::read(event, trace)? {
        return Ok(reading);
    }
    if own::wrote(event) {
        return own::read(event, trace);
    }
    if !event.category.is_empty() || !event.args.op_name.is_empty() {
        for read in [onnx::read, pytorch::read] {
            if let Some(reading) = read(event, trace)? {
                return Ok(reading);
            }
        }
    }
    let label = trace.labels.find(b'p', &[event.name], || Label::plain(decode(event.name)))?;
    let call = match event.args.detail {
        [] => Calls::PLAIN,
        detail => trace.calls.find(b'd', &[detail], || Call::with_detail(&unescape(detail))),
    };
    let (track, family) = (trace.tracks.of(event)?, clang::summed_calls(event));
    Ok(Reading { label: label.unwrap_or(Labels::OVERFLOW_SPAN), call, track, family })
}

/// Each producer leaves another's trace alone.
pub fn rewrite(trace: &mut Trace, document: &Document) -> Result<()> {
    xla::rewrite(trace)?;
    onnx::rewrite(trace)?;
    pytorch::rewrite(trace, document)
}
