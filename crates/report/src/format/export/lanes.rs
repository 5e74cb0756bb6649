//! Lays a thread's events out in lanes. A lane is a row in a trace viewer, in which all spans nest.
//!
//! Viewers drop spans that overlap without nesting, and they need a start for every duration. A
//! recording can have such overlaps, and durations that the host added with no start.

use std::cmp::Reverse;
use std::ops::Range;

use opmeter_model::{Event, Extent, SharedSort};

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
    placed.shared_sort_by_key(|span| (span.start_ns, Reverse(span.end_ns)));

    let mut lanes = Lanes::new(1);
    // The end and the lane of each measured span that a later one may be inside, innermost last.
    let mut around: Vec<(i128, usize)> = Vec::new();
    for span in placed.iter_mut().filter(|span| !matches!(span.event.extent, Extent::Status { .. })) {
        // In an earlier lane, a span would seem to be inside one that only overlaps its parent.
        while around.pop_if(|&mut (end_ns, _)| end_ns < span.end_ns || end_ns <= span.start_ns).is_some() {}
        span.lane = span.lane.max(around.last().map_or(0, |&(_, lane)| lane));
        span.lane = lanes.add(span);
        if !matches!(span.event.extent, Extent::Added { .. }) {
            around.push((span.end_ns, span.lane));
        }
    }
    placed
}

/// Finds the first lane with room for a span, without a look at each of the thousands that may be busy.
struct Lanes {
    /// For each lane, the ends of the spans that are open in it. There is a power of two of them.
    open: Vec<Vec<i128>>,
    /// A binary tree with a leaf for each lane. The children of node `n` are `2n` and `2n + 1`.
    tree: Vec<Room>,
}

/// What the best of some lanes can offer.
#[derive(Clone, Copy)]
struct Room {
    /// When the first of their innermost spans ends.
    changes_ns: i128,
    /// The latest end of a span that would nest in one of them.
    until_ns: i128,
}

impl Lanes {
    fn new(count: usize) -> Self {
        let empty = Room { changes_ns: NEVER, until_ns: NEVER };
        Self { open: vec![Vec::new(); count], tree: vec![empty; 2 * count] }
    }

    /// Opens the span in the first lane that it fits, from `span.lane` on. Spans must come in time order.
    fn add(&mut self, span: &Placed) -> usize {
        loop {
            let Some(lane) = self.first_to_try(span, 1, 0..self.open.len()) else {
                self.grow();
                continue;
            };
            let ends = &mut self.open[lane];
            while ends.pop_if(|end_ns| *end_ns <= span.start_ns).is_some() {}
            let fits = ends.len() < LANE_DEPTH && ends.last().is_none_or(|&end_ns| span.end_ns <= end_ns);
            ends.extend(fits.then_some(span.end_ns));
            self.update(lane);
            if fits {
                return lane;
            }
        }
    }

    /// Among the lanes under a node, the first that the span fits or in which something has ended.
    fn first_to_try(&self, span: &Placed, node: usize, lanes: Range<usize>) -> Option<usize> {
        let room = self.tree[node];
        if lanes.end <= span.lane || (span.start_ns < room.changes_ns && room.until_ns < span.end_ns) {
            return None;
        }
        if lanes.len() == 1 {
            return Some(lanes.start);
        }
        let middle = lanes.start.midpoint(lanes.end);
        self.first_to_try(span, 2 * node, lanes.start..middle)
            .or_else(|| self.first_to_try(span, 2 * node + 1, middle..lanes.end))
    }

    fn update(&mut self, lane: usize) {
        let ends = &self.open[lane];
        let changes_ns = ends.last().copied().unwrap_or(NEVER);
        let until_ns = if ends.len() < LANE_DEPTH { changes_ns } else { i128::MIN };
        let mut node = self.open.len() + lane;
        self.tree[node] = Room { changes_ns, until_ns };
        while node > 1 {
            let (ours, other) = (self.tree[node], self.tree[node ^ 1]);
            node /= 2;
            self.tree[node] = Room {
                changes_ns: ours.changes_ns.min(other.changes_ns),
                until_ns: ours.until_ns.max(other.until_ns),
            };
        }
    }

    fn grow(&mut self) {
        let fewer = std::mem::replace(self, Self::new(2 * self.open.len()));
        for (lane, ends) in fewer.open.into_iter().enumerate() {
            self.open[lane] = ends;
            self.update(lane);
        }
    }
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
    edges.shared_sort_by(Ord::cmp);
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
