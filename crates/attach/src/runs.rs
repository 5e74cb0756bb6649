//! Models, their variants and runs, and the rows of ops that have no index of their own.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use opmeter_cost::hosts::{MOST_VARIANTS, OTHER_SHAPES, drawn_index};
use opmeter_model::{Name, Phase};
use opmeter_sys::clock::monotonic_ns;

use crate::library::{Context, Description, Details, Place, Span};
use crate::session;
use crate::shared::{Map, Shared, fingerprint, new_map};
use crate::toll::Toll;

/// A program can make new models and shapes for ever, so the later ones share a name.
const MOST_MODELS: usize = 256;
const MOST_PLACES: usize = 1 << 18;
/// In bytes. A language model can have a hundred inputs.
const LONGEST_VARIANT: usize = 48;

/// One variant of one model.
pub struct Subject {
    pub model: Name,
    pub variant: Name,
    has_run: AtomicBool,
    toll: Toll,
}

struct Known {
    /// For each name that was asked for, the sources that asked, in their order.
    names: Map<Name, Vec<u64>>,
    subjects: Map<Name, Vec<&'static Subject>>,
    /// For each model and index, the fingerprint of the op that has it.
    places: Map<(u64, i64), u64>,
}

static KNOWN: Shared<Known> = Shared::new(Known { names: new_map(), subjects: new_map(), places: new_map() });

thread_local! {
    /// The thread's innermost run, and whether its ops are measured.
    static CURRENT: Cell<Option<(&'static Subject, bool)>> = const { Cell::new(None) };
}

/// Like `BertModel (pytorch)`, so that one network has a name under each runtime. Two of one name whose
/// `source` differs, as two files or structures do, become `NAME` and `NAME#2`.
pub fn model_name(name: &[u8], source: u64, host: &str) -> Name {
    let spelled = |name: &[u8], number: &str| {
        Name::from([name, number.as_bytes(), b" (", host.as_bytes(), b")"].concat())
    };
    let plain = spelled(name, "");
    let position = KNOWN.with(|known| {
        let position =
            known.names.get(&plain).and_then(|sources| sources.iter().position(|&it| it == source));
        if position.is_some() || known.names.values().map(Vec::len).sum::<usize>() >= MOST_MODELS {
            return position;
        }
        let sources = known.names.entry(plain.clone()).or_default();
        sources.push(source);
        Some(sources.len() - 1)
    });
    match position {
        Some(0) => plain,
        Some(position) => spelled(name, &format!("#{}", position + 1)),
        None => spelled(b"other models", ""),
    }
}

impl Subject {
    pub fn of(model: &Name, variant: &[u8]) -> &'static Self {
        let shortened;
        let mut variant = variant;
        if variant.len() > LONGEST_VARIANT {
            let checksum = format!(" ..{:08x}", crc32fast::hash(variant));
            let end =
                variant[..LONGEST_VARIANT].iter().rposition(|&byte| byte == b' ').unwrap_or(LONGEST_VARIANT);
            shortened = [&variant[..end], checksum.as_bytes()].concat();
            variant = &shortened;
        }
        KNOWN.with(|known| {
            let subjects = known.subjects.entry(model.clone()).or_default();
            let find = |variant| subjects.iter().copied().find(|it| it.variant.as_bytes() == variant);
            if subjects.len() >= MOST_VARIANTS && find(variant).is_none() {
                variant = OTHER_SHAPES.as_bytes();
            }
            find(variant).unwrap_or_else(|| {
                let (model, variant) = (model.clone(), variant.into());
                let new = &*Box::leak(Box::new(Self {
                    model,
                    variant,
                    has_run: AtomicBool::new(false),
                    toll: Toll::new(),
                }));
                subjects.push(new);
                new
            })
        })
    }

    /// The first run of each in a process is warm-up.
    fn phase_of_next_run(&self) -> u32 {
        let is_first = !self.has_run.load(Relaxed) && !self.has_run.swap(true, Relaxed);
        (if is_first && session::has_warmup() { Phase::WarmUp } else { Phase::Steady }) as u32
    }
}

/// The model and variant that a thread's ops belong to. Outside any run, there is none.
#[derive(Clone, Copy)]
pub struct Scope(pub Option<&'static Subject>);

impl Scope {
    /// `None` in a run that an overhead budget leaves out.
    pub fn if_measured() -> Option<Self> {
        CURRENT
            .get()
            .map_or(Some(Self(None)), |(subject, is_sampled)| is_sampled.then_some(Self(Some(subject))))
    }

    /// Tells it from the others, for the keys of caches.
    pub fn id(self) -> usize {
        self.0.map_or(0, |subject| std::ptr::from_ref(subject).addr())
    }

    fn names(self) -> [&'static [u8]; 2] {
        self.0.map_or([&[]; 2], |subject| [subject.model.as_bytes(), subject.variant.as_bytes()])
    }

    /// An index of nine digits that is drawn from `identity`, so that it is the same in every process.
    pub fn place_for(self, graph: i64, identity: &[&[u8]]) -> Place {
        let (model, op) = (fingerprint((self.names()[0], graph)), fingerprint(identity));
        let first = drawn_index(identity);
        let index = KNOWN.with(|Known { places, .. }| {
            let index =
                (first..).find(|&index| places.get(&(model, index)).is_none_or(|&owner| owner == op))?;
            (places.len() < MOST_PLACES || places.contains_key(&(model, index))).then(|| {
                places.insert((model, index), op);
                index
            })
        });
        // Ops without an index are summed by type.
        Place { graph, index: index.unwrap_or(-1) }
    }

    pub fn describe(self, context: &Context, place: Place, description: &Description) {
        let [model, variant] = self.names();
        context.describe(model, variant, place, description);
    }
}

/// An open run. It has to end on the thread that began it.
pub struct Run {
    context: &'static Context,
    pub span: Span,
    pub subject: &'static Subject,
    pub is_sampled: bool,
    began_ns: u64,
    outer: Option<(&'static Subject, bool)>,
}

/// What an adapter knows of a run when it ends.
#[derive(Default)]
pub struct Outcome {
    pub has_failed: bool,
    pub tokens: Option<u64>,
    /// An estimate of what the host's hooks added to it.
    pub toll_ns: u64,
}

impl Run {
    pub fn begin(context: &'static Context, subject: &'static Subject) -> Self {
        let (model, variant) = (subject.model.as_bytes(), subject.variant.as_bytes());
        Self::begin_by(context, subject, |phase| context.begin_run(model, variant, phase))
    }

    /// `begin` gets the phase, and has to begin a run of `subject`.
    pub fn begin_by(
        context: &'static Context,
        subject: &'static Subject,
        begin: impl FnOnce(u32) -> Span,
    ) -> Self {
        let span = begin(subject.phase_of_next_run());
        let is_sampled = context.is_sampled(span);
        let outer = CURRENT.replace(Some((subject, is_sampled)));
        Self { context, span, subject, is_sampled, began_ns: monotonic_ns(), outer }
    }

    pub fn elapsed_ns(&self) -> u64 {
        monotonic_ns() - self.began_ns
    }

    pub fn end(self, Outcome { has_failed, tokens, toll_ns }: Outcome) {
        if has_failed {
            self.context.fail_run();
        }
        let (toll, ns) = (&self.subject.toll, self.elapsed_ns());
        let overhead_ns = Some(toll.at_least(toll_ns).min(ns));
        self.context.end_with(self.span, &Details { tokens, overhead_ns, ..Details::default() });
        toll.note_run(self.is_sampled, ns);
        CURRENT.set(self.outer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namesakes_from_other_sources_are_numbered() {
        let names = [1, 2, 1].map(|source| model_name(b"net", source, "host").to_string());
        assert_eq!(names, ["net (host)", "net#2 (host)", "net (host)"]);
    }

    #[test]
    fn variants_are_bounded_in_number_and_length() {
        let model = Name::from("many shapes");
        let variant = |text: String| Subject::of(&model, text.as_bytes()).variant.to_string();
        let long = variant("[1,128] ".repeat(20));
        assert!(long.starts_with("[1,128] [1,128] ") && long.len() < 60, "{long}");
        assert_ne!(long, variant("[1,128] ".repeat(21)));
        let later: Vec<String> = (0..20).map(|size| variant(format!("[{size}]"))).collect();
        assert_eq!(
            (&later[13][..], &later[14][..], &later[19][..]),
            ("[13]", "(other shapes)", "(other shapes)")
        );
        assert_eq!(variant("[0]".into()), "[0]");
    }

    #[test]
    fn ops_whose_checksums_agree_get_different_indices() {
        let place = |name: &str| Scope(None).place_for(0, &[name.as_bytes()]).index;
        assert_eq!(crc32fast::hash(b"plumless"), crc32fast::hash(b"buckeroo"));
        let first = place("plumless");
        assert_eq!([place("buckeroo"), place("plumless")], [first + 1, first]);
    }
}
