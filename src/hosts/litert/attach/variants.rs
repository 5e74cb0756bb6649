//! Which variant a run is: its signature, and the shapes of its inputs.
//!
//! Until a second shape comes, nothing says that shapes are worth naming. So the first is always
//! recorded under the signature alone, and snapshots are told its full name once there is a second.
#![forbid(unsafe_code)]

use std::cell::{Cell, Ref, RefCell};

use super::interpreter::Interpreter;
use super::roster::MOST_SHAPES;
use crate::hosts::litert::runtime::host::Host;
use opmeter_model::{GraphKey, Name, Phase};
use opmeter_record::Recorder;

const CATCH_ALL: &str = "(other shapes)";
/// In bytes. A language model can have a hundred inputs.
const LONGEST_SHAPES: usize = 48;

pub struct Variant {
    pub model: Name,
    pub name: Name,
    /// Tells it from the model's others.
    pub number: usize,
    /// Whether it holds runs of any number of shapes.
    pub is_catch_all: bool,
    /// The inputs of its latest run, as [`Host::shapes`] gives them.
    shapes: Vec<i32>,
    /// By this interpreter.
    runs: Cell<u64>,
}

impl Variant {
    #[inline(always)]
    pub fn phase_of_next_run(&self, warmup_runs: u64) -> Phase {
        if self.runs.replace(self.runs.get() + 1) < warmup_runs { Phase::WarmUp } else { Phase::Steady }
    }
}

/// The variants of the runs that one subgraph begins.
pub struct Variants {
    graph: i64,
    inputs: Vec<i32>,
    /// The first is that of the latest run.
    known: RefCell<Vec<Variant>>,
    pub may_have_changed: Cell<bool>,
}

impl Variants {
    pub fn new(host: &Host, graph: i64) -> Self {
        Self { graph, inputs: host.inputs(), known: RefCell::default(), may_have_changed: Cell::new(true) }
    }

    #[inline(always)]
    pub fn latest(&self) -> Option<Ref<'_, Variant>> {
        Ref::filter_map(self.known.try_borrow().ok()?, |known| known.first()).ok()
    }

    /// Makes the variant that the inputs now have the latest. For a known one it allocates nothing.
    #[cold]
    #[inline(never)]
    pub fn select(&self, recorder: &Recorder, host: &Host, interpreter: &Interpreter) {
        let known = &mut *self.known.borrow_mut();
        let matching = |(at, variant): (usize, &Variant)| Some((at, host.still_has(&variant.shapes)?));
        let (position, is_dynamic) = known.iter().enumerate().find_map(matching).unwrap_or_else(|| {
            let variant = self.admit(recorder, host, interpreter);
            if let Some(catch_all) = known.iter().position(|old| old.number == variant.number) {
                known[catch_all].shapes = variant.shapes;
                return (catch_all, true);
            }
            known.push(variant);
            (known.len() - 1, true)
        });
        known.swap(0, position);
        self.may_have_changed.set(is_dynamic);
    }

    fn admit(&self, recorder: &Recorder, host: &Host, interpreter: &Interpreter) -> Variant {
        let (place, shapes) = (interpreter.place(recorder, host), host.shapes_of(&self.inputs));
        let (model, signature) = (place.model.clone(), interpreter.signature(self.graph));
        let admission = place.admit(recorder, self.graph, &shapes);
        let with_signature = |shapes: &str| -> Name {
            let gap: &[u8] = if signature.is_empty() { b"" } else { b" " };
            [signature.as_bytes(), gap, shapes.as_bytes()].concat().into()
        };
        if let Some(first) = &admission.first_shapes {
            recorder.rename_variant(model.clone(), signature.clone(), with_signature(&spell(first)));
        }
        let name = match admission.earlier_shapes {
            0 => {
                // Without room for that, the runs are still worth recording.
                drop(recorder.claim_entry(GraphKey::new(model.clone(), Some(self.graph))));
                signature.clone()
            }
            MOST_SHAPES => with_signature(CATCH_ALL),
            _ => with_signature(&spell(&shapes)),
        };
        let is_catch_all = admission.earlier_shapes == MOST_SHAPES;
        Variant { model, name, number: admission.number, is_catch_all, shapes, runs: Cell::new(0) }
    }
}

/// As in `[1,128] [1,128]`. A long list is cut, and a checksum stands for the rest.
fn spell(mut shapes: &[i32]) -> String {
    let mut text = String::new();
    while let [_index, rank, rest @ ..] = shapes {
        let dims;
        (dims, shapes) = rest.split_at(*rank as usize);
        let dims: Vec<String> = dims.iter().map(i32::to_string).collect();
        text += &format!("{}[{}]", if text.is_empty() { "" } else { " " }, dims.join(","));
    }
    if text.len() <= LONGEST_SHAPES {
        return text;
    }
    let kept = text[..LONGEST_SHAPES].rfind(' ').map_or(0, |gap| gap + 1);
    format!("{}...{:08x}", &text[..kept], crc32fast::hash(text.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_get_short_names_that_differ() {
        assert_eq!(spell(&[0, 2, 1, 128, 7, 0]), "[1,128] []");
        let many = |last| spell(&[&[0, 3, 1, 1024, 64].repeat(60)[..], &[1, 1, last]].concat());
        assert!(many(1).starts_with("[1,1024,64] [1,1024,64] ") && many(1).len() < 64);
        assert_ne!(many(1), many(2));
    }
}
