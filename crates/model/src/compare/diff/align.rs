//! Lines up two lists without changing their order, as a diff of texts does.

/// Longer lists would take too much time and memory, and only have their two ends lined up.
const MOST_CELLS: usize = 1 << 22;

/// The pairs of positions whose scores have the largest sum. A score of 0 forbids a pair.
pub fn align([base, new]: [usize; 2], score: &dyn Fn(usize, usize) -> f32) -> Vec<[usize; 2]> {
    let mut pairs = Vec::new();
    if base.saturating_mul(new) > MOST_CELLS {
        let fits = |&[one, other]: &[usize; 2]| score(one, other) > 0.0;
        pairs.extend((0..base.min(new)).map(|at| [at, at]).take_while(fits));
        let rest = base.min(new) - pairs.len();
        pairs.extend((1..=rest).map(|back| [base - back, new - back]).take_while(fits));
        return pairs;
    }
    // The best sum for the two lists from each pair of positions on.
    let cell = |one: usize, other: usize| one * (new + 1) + other;
    let mut best = vec![0.0_f32; (base + 1) * (new + 1)];
    for one in (0..base).rev() {
        for other in (0..new).rev() {
            let paired = score(one, other) + best[cell(one + 1, other + 1)];
            best[cell(one, other)] = paired.max(best[cell(one + 1, other)]).max(best[cell(one, other + 1)]);
        }
    }
    let (mut one, mut other) = (0, 0);
    while one < base && other < new {
        let (here, gain) = (best[cell(one, other)], score(one, other));
        if gain > 0.0 && here == gain + best[cell(one + 1, other + 1)] {
            pairs.push([one, other]);
            (one, other) = (one + 1, other + 1);
        } else if here == best[cell(one + 1, other)] {
            one += 1;
        } else {
            other += 1;
        }
    }
    pairs
}
