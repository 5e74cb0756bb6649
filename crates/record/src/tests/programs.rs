//! The random programs that the tests play.

use proptest::prelude::*;

/// How a host names the op that begins.
#[derive(Clone, Copy, Debug)]
pub enum Way {
    Name,
    Id,
    ThreadHandle,
}

#[derive(Clone, Debug)]
pub enum Step {
    Begin {
        op: i64,
        way: Way,
    },
    /// Begins one of [`PASSES`], unless it is open already.
    Pass {
        pass: usize,
    },
    /// Ends the open span that is this many from the innermost.
    End {
        depth: usize,
        elsewhere: bool,
    },
    Next {
        op: i64,
    },
    Add {
        op: i64,
        ns: u64,
        by_id: bool,
    },
    Status {
        op: i64,
    },
    Wait {
        ns: u64,
    },
    /// Ends everything that is open, the run too, and begins another run.
    NewRun,
    Snapshot,
}

/// The model numbers these from [`FIRST_PASS`], and keeps them with the ops.
pub const PASSES: [&str; 2] = ["inline", "fold"];
pub const FIRST_PASS: i64 = 100;

fn step() -> impl Strategy<Value = Step> {
    let way = prop::sample::select(vec![Way::Name, Way::Id, Way::ThreadHandle]);
    prop_oneof![
        30 => (0..6_i64, way).prop_map(|(op, way)| Step::Begin { op, way }),
        4 => (0..PASSES.len()).prop_map(|pass| Step::Pass { pass }),
        24 => Just(Step::End { depth: 0, elsewhere: false }),
        8 => (0..5_usize).prop_map(|depth| Step::End { depth, elsewhere: false }),
        2 => (0..5_usize).prop_map(|depth| Step::End { depth, elsewhere: true }),
        10 => (0..6_i64).prop_map(|op| Step::Next { op }),
        5 => (0..6_i64, 0..5000_u64, any::<bool>()).prop_map(|(op, ns, by_id)| Step::Add { op, ns, by_id }),
        2 => (0..6_i64).prop_map(|op| Step::Status { op }),
        30 => (0..30_u32, 0..1000_u64).prop_map(|(shift, ns)| Step::Wait { ns: ns << shift }),
        1 => Just(Step::Snapshot),
    ]
}

pub fn steps() -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec(step(), 0..1500)
}

/// One random run, many times over, so that the fast path's guesses come true.
pub fn repeated_runs() -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec(step(), 0..40).prop_map(|mut run| {
        run.push(Step::NewRun);
        run.iter().cycle().take(30 * run.len()).cloned().collect()
    })
}

/// Ops that repeat as a graph's do. Each has a usual time, which may jump, and a spread around it.
pub fn laps() -> impl Strategy<Value = Vec<Step>> {
    let op = (0..33_u32, 0..8_u32, 0..3_u8);
    let stretch = (prop::collection::vec(op, 3), 1..900_u64);
    (prop::collection::vec(stretch, 1..4), any::<u64>()).prop_map(|(stretches, mut random)| {
        let mut steps = Vec::new();
        for (ops, laps) in stretches {
            for (op, &(magnitude, narrowness, sort)) in (0..laps).flat_map(|_| (0..).zip(&ops)) {
                random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                let usual = 1_u64 << magnitude >> if random >> 57 == 0 { 3 } else { 0 };
                let ns = usual - 1.min(usual) + (random >> 20) % (1 + (4 * usual) / (1 << (2 * narrowness)));
                let end = Step::End { depth: 0, elsewhere: false };
                match sort {
                    0 => steps.push(Step::Add { op, ns, by_id: op == 1 }),
                    1 => steps.extend([Step::Begin { op, way: Way::Id }, Step::Wait { ns }, end]),
                    _ => steps.extend([
                        Step::Begin { op, way: Way::Id },
                        Step::Wait { ns },
                        Step::Add { op: 3, ns: 70, by_id: false },
                        end,
                    ]),
                }
            }
            steps.push(Step::Snapshot);
        }
        steps
    })
}
