//! The library's one sort. Each use of the standard one adds several kilobytes of machine code.

use std::cmp::Ordering;

use super::Lookup;

/// The positions `0..count`, ascending by `place`, then by `tie`, then as they were.
pub fn positions(
    count: usize,
    place: &dyn Fn(usize) -> u128,
    tie: &dyn Fn(usize, usize) -> Ordering,
) -> Vec<usize> {
    let mut places: Vec<(u128, usize)> = (0..count).map(|at| (place(at), at)).collect();
    places.sort_unstable_by(|left, right| {
        left.0.cmp(&right.0).then_with(|| tie(left.1, right.1)).then(left.1.cmp(&right.1))
    });
    places.into_iter().map(|(_, at)| at).collect()
}

/// A stable sort.
pub fn sort_by<T>(items: &mut [T], compare: &dyn Fn(&T, &T) -> Ordering) {
    let sources = positions(items.len(), &|_| 0, &|left, right| compare(&items[left], &items[right]));
    permute(sources, &mut |left, right| items.swap(left, right));
}

/// The entries of a map, ascending by key.
pub fn entries<K: Ord, V>(map: &Lookup<K, V>) -> Vec<(&K, &V)> {
    let mut entries: Vec<_> = map.iter().collect();
    sort_by(&mut entries, &|left, right| left.0.cmp(right.0));
    entries
}

/// Brings the item at `sources[n]` to `n`, one cycle at a time.
fn permute(mut sources: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..sources.len() {
        let mut at = start;
        while sources[at] != start {
            let source = std::mem::replace(&mut sources[at], at);
            swap(at, source);
            at = source;
        }
        sources[at] = at;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_sorts_as_the_standard_stable_sort_does() {
        for count in 0..60_u32 {
            let mut items: Vec<(u32, u32)> = (0..count).map(|at| (at * 7919 % (count / 2 + 3), at)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            sort_by(&mut items, &|left, right| left.0.cmp(&right.0));
            assert_eq!(items, expected);
        }
    }
}
