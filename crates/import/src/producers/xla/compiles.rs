//! Gives each pass of a compile the module that it worked on, as its detail.
//!
//! Only the outermost pipelines name their module. The passes inside take it from them, and so does the
//! compile around them. So a span waits here until all that is inside it has been seen.

use std::collections::BTreeMap;

use crate::calls::Calls;
use crate::labels::Role;
use crate::limits;
use crate::span::Span;
use crate::trace::Trace;
use opmeter_model::Result;

pub fn starts_one(name: &[u8]) -> bool {
    name == b"FusionCompiler::Compile" || (name.starts_with(b"PjRt") && name.ends_with(b"Client::Compile"))
}

#[derive(Default)]
pub struct Compiles {
    /// By track, outermost first.
    open: BTreeMap<u32, Vec<Span>>,
    count: usize,
}

impl Compiles {
    /// Takes a span of the host, and pushes it now or later.
    pub fn add(&mut self, trace: &mut Trace, mut span: Span) -> Result<()> {
        let role = trace.labels[span.label].role;
        let open = match role {
            Role::Compile => Some(self.open.entry(span.track).or_default()),
            Role::Plain => self.open.get_mut(&span.track),
            _ => None,
        };
        let Some(open) = open else { return trace.push(span) };
        while let Some(ended) = open.pop_if(|outer| outer.end_ns() <= span.time_ns) {
            self.count -= 1;
            trace.push(ended)?;
        }
        if span.call == Calls::PLAIN {
            span.call = open.last().map_or(Calls::PLAIN, |outer| outer.call);
        } else if role == Role::Compile {
            open.iter_mut()
                .rev()
                .take_while(|outer| outer.call == Calls::PLAIN)
                .for_each(|outer| outer.call = span.call);
        }
        if role != Role::Compile || self.count == limits::OPEN_SPANS_PER_THREAD {
            return trace.push(span);
        }
        self.count += 1;
        open.push(span);
        Ok(())
    }

    pub fn finish(self, trace: &mut Trace) -> Result<()> {
        self.open.into_values().flatten().try_for_each(|span| trace.push(span))
    }
}
