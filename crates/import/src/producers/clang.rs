//! The traces of clang's `-ftime-trace`, and of the other tools that use LLVM's time profiler.
//!
//! It leaves out every event that is shorter than its granularity. But at the end it writes a `Total NAME`
//! for each name, with the count and the time of all the calls that were not inside another of that name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use crate::calls::{Call, Calls};
use crate::document::Document;
use crate::event::Event;
use crate::labels::{Label, Labels, Role};
use crate::number;
use crate::span::Span;
use crate::trace::Trace;
use crate::unread::Unread;
use opmeter_model::{
    Breakdown, Histogram, Kind, Loss, Name, Profile, Result, RowKey, Sample, Series, Timing,
};

const TOTAL: &[u8] = b"Total ";
/// LLVM's older pass manager, which generates the code, gives the pass's name as the detail of these.
const OLDER_PASSES: [&[u8]; 2] = [b"RunPass", b"RunLoopPass"];
/// These have no detail, and work on the whole source file.
const WHOLE_FILE: [&[u8]; 5] = [b"ExecuteCompiler", b"Frontend", b"Backend", b"Optimizer", b"CodeGenPasses"];
const GIVEAWAYS: [&[u8]; 16] = [
    b"ExecuteCompiler",
    b"Total ExecuteCompiler",
    b"Total Frontend",
    b"Total OptModule",
    b"Total Link",
    b"Total ExecuteLinker",
    b"OptFunction",
    b"RunPass",
    b"PerformPendingInstantiations",
    b"ParseDeclarationOrFunctionDefinition",
    b"ParseClass",
    b"InstantiateClass",
    b"InstantiateFunction",
    b"EvaluateAsRValue",
    b"CodeGen Function",
    b"ModuleToFunctionPassAdaptor",
];

/// The number of calls that an event sums, if it has the form of a total.
pub fn summed_calls(event: &Event<'_>) -> Option<u64> {
    let [count] = event.name.starts_with(TOTAL).then(|| event.args.pick(["count"]))?;
    number::integer(count)?.try_into().ok()
}

/// It takes two signs. A trace that was cut short has only its innermost spans, and none of the last three.
pub fn wrote(trace: &Trace, document: &Document) -> bool {
    let plain = || trace.labels.all().iter().filter(|label| label.role == Role::Plain);
    let names = plain().filter(|label| GIVEAWAYS.contains(&label.name.as_bytes())).count();
    let has_totals = plain().any(|label| label.name.as_bytes().starts_with(TOTAL));
    let is_named = trace.tracks.process_names.values().any(|name| name.as_bytes().starts_with(b"clang"));
    let has_origin = has_totals && document.origin_unix_ns > 0;
    let has_details = names > 0 && trace.calls.has_any();
    names + [is_named, has_origin, has_details].into_iter().filter(|&sign| sign).count() >= 2
}

#[derive(Clone, Copy, Default)]
struct Sum {
    calls: u64,
    ns: u64,
}

/// The calls that only the totals have, by the name of their row.
#[derive(Default)]
pub struct LeftOut(Vec<(Name, Sum)>);

/// Makes every span a pass, with a readable detail.
pub fn rewrite(trace: &mut Trace, file_name: &str) -> Result<LeftOut> {
    // It marks each template whose instantiation it puts off.
    trace.unread.forget(Unread::INSTANTS);
    for label in trace.labels.all_mut().iter_mut().filter(|label| label.role == Role::Plain) {
        label.role = Role::Fixed;
        label.key_mut().kind = Kind::Pass;
    }
    let mut sums: BTreeMap<Name, [Sum; 2]> = BTreeMap::new();
    let mut stacks: HashMap<u32, Vec<(Span, u32)>, RandomState> = HashMap::default();
    let mut modules = Vec::new();
    let whole_file = trace.calls.find(b'f', &[], Call::default);
    trace.replay(|trace, span| {
        let name = trace.labels[span.label].name.clone();
        if let Some(summed) = name.as_bytes().strip_prefix(TOTAL) {
            let total = Sum { calls: span.family.unwrap_or(0), ns: span.duration_ns.unwrap_or(0) };
            sums.entry(summed.into()).or_default()[1].add(total);
            return Ok(());
        }
        let stack = stacks.entry(span.track).or_default();
        stack.retain(|(outer, _)| outer.end_ns() > span.time_ns);
        // One that was rounded to nothing may as well have come before the span that starts with it.
        let is_outermost = |&ns: &u64| ns == 0 || stack.iter().all(|(outer, _)| outer.label != span.label);
        if let Some(ns) = span.duration_ns.filter(is_outermost) {
            sums.entry(name.clone()).or_default()[0].add(Sum { calls: 1, ns });
        }
        let (mut label, mut call) = (span.label, span.call);
        match trace.calls[call].detail.clone() {
            Some(pass) if OLDER_PASSES.contains(&name.as_bytes()) => {
                let make = || Label::new(Role::Fixed, RowKey::new(Kind::Pass, pass.clone()), pass.clone());
                label = trace.labels.find(b'l', &[pass.as_bytes()], make)?.unwrap_or(Labels::OVERFLOW_SPAN);
                call = stack.last().map_or(Calls::PLAIN, |&(_, function)| function);
            }
            Some(detail) if detail.as_bytes() == b"[module]" => call = whole_file,
            Some(detail) => {
                if name.as_bytes() == b"OptModule" && modules.len() < 2 && !modules.contains(&detail) {
                    modules.push(detail.clone());
                }
                if let Some(function) = function_in(detail.as_bytes()) {
                    call = trace.calls.derive(call, &[], |_| Call::with_detail(&readable(function)));
                }
            }
            None if WHOLE_FILE.contains(&name.as_bytes()) => call = whole_file,
            None => {}
        }
        stack.push((span, call));
        crate::limits::check_open_spans(stack.len(), 0)?;
        trace.push(Span { label, call, family: None, ..span })
    })?;
    if whole_file != Calls::OVERFLOW {
        // Only code generation names the source. Without it, the trace is named after the object file.
        let own_name = file_name.trim_end_matches(".gz").trim_end_matches(".json");
        let name = if let [only] = &modules[..] { only.as_bytes() } else { own_name.as_bytes() };
        trace.calls[whole_file] = Call::with_detail(name);
    }
    let missing = |(name, [seen, total]): (Name, [Sum; 2])| {
        // clang 19's total of included files can be too low, so no total takes anything away.
        let sum = Sum { calls: total.calls.saturating_sub(seen.calls), ns: total.ns.saturating_sub(seen.ns) };
        let is_unnamed = OLDER_PASSES.contains(&name.as_bytes());
        (sum.calls > 0)
            .then(|| (if is_unnamed { format!("(short calls of {name})").into() } else { name }, sum))
    };
    Ok(LeftOut(sums.into_iter().filter_map(missing).collect()))
}

impl Sum {
    fn add(&mut self, other: Self) {
        (self.calls, self.ns) = (self.calls.saturating_add(other.calls), self.ns.saturating_add(other.ns));
    }

    /// As calls that all took their mean.
    fn timing(self) -> Timing {
        let sum = i64::try_from(self.ns).unwrap_or(i64::MAX);
        let (min, max) = (sum.unsigned_abs() / self.calls, sum.unsigned_abs().div_ceil(self.calls));
        let mut histogram = Histogram::default();
        histogram.add(Histogram::bucket_of(min), self.calls);
        let sum_of_squares = u128::from(sum.unsigned_abs()).pow(2).div_ceil(self.calls.into());
        let (min, max) = (min as i64, max as i64);
        let sample = Sample { value: min, ..Sample::default() };
        let series = Series {
            count: self.calls,
            sum: sum.into(),
            sum_of_squares,
            min,
            max,
            first: sample,
            last: sample,
        };
        Timing { series, histogram }
    }
}

impl LeftOut {
    /// Their time stays in the self time of whatever ran them, since the trace does not say what that was.
    pub fn add_to(self, profile: &mut Profile) {
        for (name, sum) in self.0 {
            let row = profile.rows.entry(Arc::new(RowKey::new(Kind::Pass, name))).or_default();
            let mut timing = sum.timing();
            if row.count() > 0 {
                let seen = &row.time.series;
                let ends = [seen.first, seen.last];
                row.time.merge(&timing);
                [row.time.series.first, row.time.series.last] = ends;
            } else {
                std::mem::swap(&mut row.time, &mut timing);
            }
            profile.count_loss(Loss::SummedTraceEvent, sum.calls);
        }
    }
}

/// The symbol in a pass's detail, where that is not just as the user would write it.
fn function_in(detail: &[u8]) -> Option<&[u8]> {
    const IN_FUNCTION: &[u8] = b" in function ";
    let of_loop = || {
        let at =
            detail.strip_prefix(b"loop ")?.windows(IN_FUNCTION.len()).position(|it| it == IN_FUNCTION)?;
        Some(&detail[b"loop ".len() + at + IN_FUNCTION.len()..])
    };
    // A cycle of the call graph is named by its functions, and is usually just one.
    let of_cycle = || detail.strip_prefix(b"(")?.strip_suffix(b")").filter(|inside| !inside.contains(&b' '));
    of_loop().or_else(of_cycle).or(detail.starts_with(b"_Z").then_some(detail))
}

fn readable(symbol: &[u8]) -> Vec<u8> {
    /// Stops at the length of a detail, since a short symbol can stand for an enormous name.
    struct Bounded(Vec<u8>);
    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.extend_from_slice(text.as_bytes());
            if self.0.len() < Breakdown::LONGEST { Ok(()) } else { Err(fmt::Error) }
        }
    }
    let mut name = Bounded(Vec::new());
    let parsed = symbol.starts_with(b"_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    let is_whole = parsed.is_some_and(|it| it.structured_demangle(&mut name, &Default::default()).is_ok());
    if is_whole || name.0.len() >= Breakdown::LONGEST { name.0 } else { symbol.to_vec() }
}
