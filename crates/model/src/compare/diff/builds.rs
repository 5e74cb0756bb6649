//! Tells the many compiles of one build from repeats of one compile, and sums each build.
//!
//! A compile names the file that it worked on. If a side's compiles name several, they are parts and not
//! repeats. A file that comes again is then taken to be in the next build.

use super::Side;
use super::gather::{Comparison, Observation};
use super::noise::quantile;
use crate::{Kind, Lookup, Name, Profile};

/// The rows whose detail is the source file: the LLVM plugin's, and that of clang's own trace.
const WHOLE_FILE_ROWS: [&str; 2] = ["(compile)", "ExecuteCompiler"];

/// A compiler's calls differ because their inputs do, and both sides have the same inputs. So their
/// spread counts as noise only as far as an interruption could reach.
const MOST_ERROR_NS: f64 = 20e6;

/// What a capture is of.
#[derive(Clone, PartialEq)]
pub enum Subject {
    /// With its source file, if it has just one and names it.
    Compile(Option<Name>),
    Other,
}

pub fn is_compile(profile: &Profile) -> bool {
    let kinds = || profile.rows.keys().map(|key| key.kind);
    !kinds().any(Kind::is_op) && kinds().any(|kind| kind == Kind::Pass)
}

impl Subject {
    pub fn of(profile: &Profile) -> Self {
        if !is_compile(profile) {
            return Self::Other;
        }
        let source = WHOLE_FILE_ROWS.iter().find_map(|name| {
            let (_, row) = profile.rows.iter().find(|(key, _)| key.op_type.as_bytes() == name.as_bytes())?;
            row.details.named.keys().next().filter(|_| row.details.named.len() == 1).cloned()
        });
        Self::Compile(source)
    }

    pub fn source(&self) -> Option<&Name> {
        if let Self::Compile(source) = self { source.as_ref() } else { None }
    }
}

/// If the captures are the compiles of builds, makes each build one capture, and gives how many compiles
/// each side had.
pub fn sum(comparison: &mut Comparison) -> Option<[usize; 2]> {
    if comparison.subjects.contains(&Subject::Other) {
        return None;
    }
    for history in comparison.histories.iter_mut().flat_map(|side| side.values_mut()) {
        history.observations.iter_mut().for_each(|it| it.error_ns = it.error_ns.min(MOST_ERROR_NS));
    }
    let mut by_source: [Lookup<Option<&Name>, Vec<usize>>; 2] = Default::default();
    for (capture, (subject, &side)) in comparison.subjects.iter().zip(&comparison.sides).enumerate() {
        by_source[side as usize].entry(subject.source()).or_default().push(capture);
    }
    if by_source.iter().all(|sources| sources.keys().flatten().count() < 2) {
        return None;
    }
    let (mut builds, mut sides) = (vec![0; comparison.sides.len()], Vec::new());
    for (side, sources) in [Side::Base, Side::New].into_iter().zip(&by_source) {
        // A build may compile some of its files twice, so the usual file says how many builds there are.
        let named = sources.iter().filter(|(source, _)| source.is_some() || sources.len() == 1);
        let mut repeats: Vec<f64> = named.map(|(_, captures)| captures.len() as f64).collect();
        let count = quantile(&mut repeats, 0.49) as usize;
        for captures in sources.values() {
            for (turn, &capture) in captures.iter().enumerate() {
                builds[capture] = sides.len() + turn * count / captures.len();
            }
        }
        sides.resize(sides.len() + count, side);
    }
    let compiles = by_source.each_ref().map(|sources| sources.values().map(Vec::len).sum());
    for history in comparison.histories.iter_mut().flat_map(|side| side.values_mut()) {
        let mut sums: Vec<Option<Observation>> = vec![None; sides.len()];
        for part in &history.observations {
            let capture = builds[part.capture];
            let part = Observation { capture, typical_ns: None, ..*part };
            sums[capture] = Some(sums[capture].map_or(part, |sum| add(&sum, &part)));
        }
        history.observations = sums.into_iter().flatten().collect();
    }
    comparison.sides = sides;
    Some(compiles)
}

fn add(sum: &Observation, part: &Observation) -> Observation {
    let (calls, self_ns) = (sum.calls.saturating_add(part.calls), sum.self_ns + part.self_ns);
    let squares = |it: &Observation| it.error_ns.powi(2) + it.self_ns.powi(2) / it.calls as f64;
    let variance = squares(sum) + squares(part) - self_ns.powi(2) / calls as f64;
    Observation {
        calls,
        self_ns,
        own_share: (sum.own_share * sum.self_ns + part.own_share * part.self_ns) / self_ns.max(1.0),
        tick_ns: sum.tick_ns + part.tick_ns,
        error_ns: variance.max(0.0).sqrt().min(MOST_ERROR_NS),
        ..*sum
    }
}
