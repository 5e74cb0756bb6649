//! Lays a thread's events out in lanes. A lane is a row in a trace viewer, in which all spans nest.
//!
//! Viewers drop spans that overlap without nesting, and they need a start for every duration. A
//! recording can have such overlaps, and durations that the host added with no start.

use std::cmp::Reverse;

use opmeter_model::{Event, Extent};

/// Perfetto counts depth in a byte.
const LANE_DEPTH: usize = 250;
/// The end of a span that is still open.
const NEVER: i128 = i128::MAX;

pub struct Placed<'a> {
    pub event: &'a Event,
    /// An added duration can reach back to before the clock's zero.
    pub start_ns: i128,
    end_ns: i128,
    /// 0 is the thread itself.
    pub lane: usize,
}

/// The events of one thread, each parent before its children.
pub fn place<'a>(events: &[&'a Event]) -> Vec<Placed<'a>> {
    let mut placed: Vec<Placed> = events.iter().map(|event| measured(event)).collect();
    estimate_starts(&mut placed);
    placed.sort_by_key(|span| (span.start_ns, Reverse(span.end_ns)));

    // For each lane, the ends of the spans that are open in it.
    let mut lanes: Vec<Vec<i128>> = vec![Vec::new()];
    for span in &mut placed {
        while !matches!(span.event.extent, Extent::Status { .. }) {
            if span.lane == lanes.len() {
                lanes.push(Vec::new());
            }
            let ends = &mut lanes[span.lane];
            while ends.pop_if(|end_ns| *end_ns <= span.start_ns).is_some() {}
            if ends.len() < LANE_DEPTH && ends.last().is_none_or(|&end_ns| span.end_ns <= end_ns) {
                ends.push(span.end_ns);
                break;
            }
            span.lane += 1;
        }
    }
    placed
}

fn measured(event: &Event) -> Placed<'_> {
    let start_ns = i128::from(event.time_ns);
    let end_ns = match event.extent {
        Extent::Span { duration_ns } => start_ns + i128::from(duration_ns),
        Extent::Open => NEVER,
        Extent::Added { .. } | Extent::Status { .. } => start_ns,
    };
    Placed { event, start_ns, end_ns, lane: 0 }
}

/// Hosts add durations after the fact, often several at once, so each is taken to end when it was
/// added or when the next one starts. Where that would cover the begin or end of a measured span,
/// and so claim a nesting that nobody saw, it goes to a later lane.
fn estimate_starts(placed: &mut [Placed]) {
    let mut edges = Vec::new();
    for span in placed.iter().filter(|span| matches!(span.event.extent, Extent::Span { .. } | Extent::Open)) {
        edges.extend([span.start_ns, span.end_ns]);
    }
    edges.sort_unstable();
    let mut next_start_ns = NEVER;
    for span in placed.iter_mut().rev() {
        match span.event.extent {
            Extent::Added { duration_ns } => {
                span.end_ns = span.end_ns.min(next_start_ns);
                span.start_ns = span.end_ns - i128::from(duration_ns);
                next_start_ns = span.start_ns;
                let next_edge = edges.get(edges.partition_point(|&edge| edge <= span.start_ns));
                span.lane = next_edge.is_some_and(|&edge| edge < span.end_ns).into();
            }
            Extent::Span { .. } | Extent::Open => next_start_ns = NEVER,
            Extent::Status { .. } => {}
        }
    }
}
