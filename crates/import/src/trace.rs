//! A trace between the passes: its spans, and the tables that they refer to.

use super::calls::Calls;
use super::labels::{Label, Labels};
use super::producers::xla::Order;
use super::sort::Sorter;
use super::span::Span;
use super::tracks::Tracks;
use super::unread::Unread;
use opmeter_model::{Loss, Result};

#[derive(Default)]
pub struct Trace {
    pub labels: Labels,
    pub calls: Calls,
    pub tracks: Tracks,
    pub spans: Sorter,
    pub unread: Unread,
    pub order: Order,
    /// Sentences for the user. Each should have a loss too, if a capture ought to remember it.
    pub warnings: Vec<String>,
    pub losses: Vec<(Loss, u64)>,
    /// Whether an event had more of PyTorch about it than a category that others use too.
    pub signs_of_pytorch: bool,
    /// What the calls' memory figures count.
    pub memory_meaning: Option<&'static str>,
}

impl Trace {
    pub fn push(&mut self, span: Span) -> Result<()> {
        self.spans.push(span.into())
    }

    /// Takes the spans out, and visits them in the order of their starts, outermost first. A producer
    /// rewrites a trace by pushing back, in any order, what each span turns out to mean.
    pub fn replay(&mut self, mut visit: impl FnMut(&mut Self, Span) -> Result<()>) -> Result<()> {
        let ranks: Vec<_> = self.labels.all().iter().map(Label::nesting_rank).collect();
        std::mem::take(&mut self.spans).drain(&mut |group| {
            if group.len() > 1 {
                // Numbers depend on the order of the file, so they settle no tie.
                group.sort_unstable_by_key(|record| {
                    let track = self.tracks.all[record.track as usize].id;
                    (ranks[record.label as usize], track, record.tag, &self.calls[record.call])
                });
            }
            group.iter().try_for_each(|&record| visit(self, record.into()))
        })
    }
}
