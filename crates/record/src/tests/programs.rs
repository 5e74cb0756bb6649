//! The random programs that the tests play.

use proptest::prelude::*;

/// How a host names the op that begins.
#[derive(Clone, Copy, Debug)]
pub enum Way {
    Name,
    Id,
    ThreadHandle,
}

/// A thread or a track.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Actor {
    Main,
    Second,
    Fiber,
    Device,
}

pub const ACTORS: [Actor; 4] = [Actor::Main, Actor::Second, Actor::Fiber, Actor::Device];

impl Actor {
    pub fn device(self) -> &'static str {
        if self == Self::Device { "GPU:0" } else { "" }
    }
}

/// A `depth` counts open spans from the innermost.
#[derive(Clone, Debug)]
pub enum Step {
    /// The steps that follow are this actor's. A track that `has_moved` is run by the second thread.
    Become {
        actor: Actor,
        has_moved: bool,
    },
    Begin {
        op: i64,
        way: Way,
    },
    Child {
        op: i64,
        of: Actor,
        depth: usize,
    },
    Pass {
        name: &'static str,
        has_span: bool,
    },
    Run {
        model: &'static str,
        variant: &'static str,
    },
    /// Ends one of the actor's own spans, or else one `of` another.
    End {
        of: Option<Actor>,
        depth: usize,
        detail: &'static str,
    },
    EndAll,
    Next {
        op: i64,
    },
    Add {
        op: i64,
        ns: u64,
        by_id: bool,
    },
    /// Adds an event to the device's track.
    Kernel {
        op: i64,
        ns: u64,
    },
    Status {
        op: i64,
    },
    Wait {
        ns: u64,
    },
    Snapshot,
}

pub const END: Step = Step::End { of: None, depth: 0, detail: "" };
pub const RUN: Step = Step::Run { model: "", variant: "" };

fn one_of<T: Clone + std::fmt::Debug + 'static>(choices: &[T]) -> impl Strategy<Value = T> + use<T> {
    prop::sample::select(choices.to_vec())
}

fn detail() -> impl Strategy<Value = &'static str> {
    one_of(&["", "", "", "main", "a detail that takes more than two records to write down"])
}

/// What one thread does whose spans nest properly.
fn nested_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        24 => (0..6_i64, one_of(&[Way::Name, Way::Id, Way::ThreadHandle])).prop_map(|(op, way)| Step::Begin { op, way }),
        4 => (one_of(&["inline", "fold"]), any::<bool>()).prop_map(|(name, has_span)| Step::Pass { name, has_span }),
        3 => (one_of(&["", "net"]), one_of(&["", "prefill", "decode"])).prop_map(|(model, variant)| Step::Run { model, variant }),
        30 => detail().prop_map(|detail| Step::End { of: None, depth: 0, detail }),
        10 => (0..6_i64).prop_map(|op| Step::Next { op }),
        5 => (0..6_i64, 0..5000_u64, any::<bool>()).prop_map(|(op, ns, by_id)| Step::Add { op, ns, by_id }),
        2 => (0..6_i64).prop_map(|op| Step::Status { op }),
        30 => (0..30_u32, 0..1000_u64).prop_map(|(shift, ns)| Step::Wait { ns: ns << shift }),
    ]
}

/// What a server does besides: overlap, hand-offs, workers and tracks.
fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        200 => nested_step(),
        12 => (one_of(&ACTORS), any::<bool>()).prop_map(|(actor, has_moved)| Step::Become { actor, has_moved }),
        20 => (0..3_i64, one_of(&ACTORS), 0..4_usize).prop_map(|(op, of, depth)| Step::Child { op, of, depth }),
        12 => (0..5_usize, detail()).prop_map(|(depth, detail)| Step::End { of: None, depth, detail }),
        8 => (one_of(&ACTORS), 0..5_usize, detail()).prop_map(|(of, depth, detail)| Step::End { of: Some(of), depth, detail }),
        3 => (6..8_i64, 0..5000_u64).prop_map(|(op, ns)| Step::Kernel { op, ns }),
        1 => Just(Step::Snapshot),
    ]
}

pub fn steps() -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec(step(), 0..1200)
}

/// Deep recursion, in which every total is known exactly.
pub fn nested_steps() -> impl Strategy<Value = Vec<Step>> {
    let deeper = (0..6_i64).prop_map(|op| Step::Begin { op, way: Way::Name });
    prop::collection::vec(prop_oneof![12 => nested_step(), 1 => deeper], 0..1200)
        .prop_map(|steps| [steps, vec![Step::EndAll]].concat())
}

/// One random run, many times over, so that the fast path's guesses come true. Some leak what they open.
pub fn repeated_runs() -> impl Strategy<Value = Vec<Step>> {
    let run = prop_oneof![prop::collection::vec(step(), 0..40), prop::collection::vec(nested_step(), 0..40)];
    (run, prop::bool::weighted(0.7)).prop_map(|(mut run, is_tidy)| {
        run.insert(0, RUN);
        run.extend(is_tidy.then_some(Step::EndAll));
        run.iter().cycle().take(30 * run.len()).cloned().collect()
    })
}

/// Ops that repeat as a graph's do. Each has a usual time, which may jump, and a spread around it.
pub fn laps() -> impl Strategy<Value = Vec<Step>> {
    let op = (0..33_u32, 0..8_u32, 0..3_u8);
    let stretch = (prop::collection::vec(op, 3), 1..900_u64);
    (prop::collection::vec(stretch, 1..4), any::<u64>()).prop_map(|(stretches, mut random)| {
        let mut steps = vec![RUN];
        for (ops, laps) in stretches {
            for (op, &(magnitude, narrowness, sort)) in (0..laps).flat_map(|_| (0..).zip(&ops)) {
                random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                let usual = 1_u64 << magnitude >> if random >> 57 == 0 { 3 } else { 0 };
                let ns = usual - 1.min(usual) + (random >> 20) % (1 + (4 * usual) / (1 << (2 * narrowness)));
                match sort {
                    0 => steps.push(Step::Add { op, ns, by_id: op == 1 }),
                    1 => steps.extend([Step::Begin { op, way: Way::Id }, Step::Wait { ns }, END]),
                    _ => steps.extend([
                        Step::Begin { op, way: Way::Id },
                        Step::Wait { ns },
                        Step::Add { op: 3, ns: 70, by_id: false },
                        END,
                    ]),
                }
            }
            steps.push(Step::Snapshot);
        }
        steps.push(END);
        steps
    })
}
