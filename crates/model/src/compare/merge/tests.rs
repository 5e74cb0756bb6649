use std::sync::Arc;

use super::timelines::MOST_EVENTS;
use super::*;
use crate::compare::sample::Dice;
use crate::*;

fn merge(profiles: &[&Profile]) -> Profile {
    let mut merger = Merger::default();
    profiles.iter().for_each(|&profile| merger.add(profile.clone()));
    merger.finish()
}

#[test]
fn order_makes_no_difference() {
    for mut dice in (0..100).flat_map(|seed| [Dice::new(seed), Dice::extreme(seed)]) {
        let [a, b, c] = [(); 3].map(|()| dice.profile());
        let expected = merge(&[&a, &b, &c]);
        for order in [[&a, &c, &b], [&b, &a, &c], [&b, &c, &a], [&c, &a, &b], [&c, &b, &a]] {
            assert_eq!(merge(&order), expected);
        }
    }
}

#[test]
fn merging_in_stages_makes_no_difference_but_to_the_rounding_of_clock_rates() {
    for mut dice in (0..100).map(Dice::new) {
        let [a, b, c] = [(); 3].map(|()| {
            let mut profile = dice.profile();
            profile.counters.values_mut().for_each(|counters| counters.clock_ghz = 2.5);
            profile
        });
        assert_eq!(merge(&[&merge(&[&a, &b]), &c]), merge(&[&a, &b, &c]));
    }
}

#[test]
fn one_profile_is_left_as_it_is() {
    let profile = Dice::new(3).profile();
    assert_eq!(merge(&[&profile]), profile);
}

/// The calls and self time of each path, by its keys from the root.
fn by_stack(profile: &Profile) -> BTreeMap<Vec<&RowKey>, (u64, u64)> {
    let stack = |path| {
        let parent = |path: &&CallPath| path.parent.map(|parent| &profile.paths[parent as usize]);
        std::iter::successors(Some(path), parent).map(|path| &*path.key).collect()
    };
    profile.paths.iter().map(|path| (stack(path), (path.count, path.self_ns))).collect()
}

/// Each event, with the thread and the process that it belongs to.
fn placed_events(profile: &Profile) -> Vec<String> {
    let describe = |event: &Event| {
        let thread = &profile.threads[event.thread as usize];
        let process = &profile.processes[thread.process as usize];
        format!("{process:?} {} {:?} {:?}", thread.id, thread.split, Event { thread: 0, ..event.clone() })
    };
    profile.timeline.iter().map(describe).collect()
}

#[test]
fn rows_paths_and_events_add_up() {
    for mut dice in (0..100).map(Dice::new) {
        let (a, b) = (dice.profile(), dice.profile());
        let sum = merge(&[&a, &b]);

        assert!(a.rows.keys().chain(b.rows.keys()).all(|key| sum.rows.contains_key(key)));
        for (key, row) in &sum.rows {
            let parts = || [&a, &b].into_iter().filter_map(|part| part.rows.get(key).map(|row| &**row));
            assert_eq!(row.count(), parts().map(Row::count).sum::<u64>());
            assert_eq!(row.time.series.sum, parts().map(|row| row.time.series.sum).sum::<i128>());
            assert_eq!(row.self_ns, parts().map(|row| row.self_ns).sum::<u64>());
        }

        let mut paths = by_stack(&a);
        for (stack, (count, self_ns)) in by_stack(&b) {
            let path = paths.entry(stack).or_default();
            *path = (path.0 + count, path.1 + self_ns);
        }
        assert_eq!((by_stack(&sum), sum.paths.len()), (paths.clone(), paths.len()));

        let (mut found, mut expected) =
            (placed_events(&sum), [placed_events(&a), placed_events(&b)].concat());
        found.sort();
        expected.sort();
        assert_eq!(found, expected);
    }
}

#[test]
fn the_timeline_keeps_the_newest_processes_and_counts_the_rest() {
    let key = Arc::new(RowKey::new(Kind::Op, ""));
    let recording = |origin_unix_ns, events: usize| {
        let event =
            |time_ns| Event { key: key.clone(), thread: 0, time_ns, extent: Extent::Open, metadata: None };
        Profile {
            processes: vec![Process { origin_unix_ns, ..Process::default() }],
            threads: vec![Thread::default()],
            timeline: (0..events as u64).map(event).collect(),
            ..Profile::default()
        }
    };
    let (oldest, old, new) = (recording(1, 7), recording(2, 30), recording(3, MOST_EVENTS - 10));
    for order in [[&oldest, &old, &new], [&new, &old, &oldest]] {
        let sum = merge(&order);
        assert_eq!((sum.timeline.len(), sum.losses["timeline_dropped"]), (MOST_EVENTS, 27));
        assert_eq!(sum.processes.iter().map(|process| process.origin_unix_ns).collect::<Vec<_>>(), [3, 2, 1]);
        let last = sum.timeline.last().unwrap();
        assert_eq!((last.thread, last.time_ns), (1, 9));
    }
}

#[test]
fn labels_that_disagree_are_listed_up_to_a_limit() {
    let merged = |values: &[&str]| {
        let labelled =
            |&value: &&str| Profile { labels: [("k".into(), value.into())].into(), ..Profile::default() };
        let profiles: Vec<Profile> = values.iter().map(labelled).collect();
        merge(&profiles.iter().collect::<Vec<_>>()).labels.into_values().next().unwrap().to_string()
    };
    assert_eq!(merged(&["z | y", "z | y"]), "z | y");
    assert_eq!(merged(&["b", "a", "b"]), "a | b");
    assert_eq!(
        merged(&["9", "8", "7", "6", "5", "4", "3", "2", "1", "0"]),
        "0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | ..."
    );
}

#[test]
fn counters_keep_their_cycles_and_their_time_across_clock_rates() {
    let counted = |clock_ghz, total| {
        let graphs = [(0, GraphCycles { total, ops: [(0, total / 2)].into() })].into();
        let counters = Counters { clock_ghz, graphs, ..Counters::default() };
        Profile { counters: [(Name::default(), counters)].into(), ..Profile::default() }
    };
    // 1,000 ns at 1 GHz and 3,000 ns at 3 GHz.
    assert_eq!(merge(&[&counted(1.0, 1000), &counted(3.0, 9000)]), counted(2.5, 10_000));
    assert_eq!(merge(&[&counted(2.899_999_7, 14), &counted(2.899_999_7, 22)]), counted(2.899_999_7, 36));
}

#[test]
fn a_cost_that_differs_is_marked_and_an_unknown_one_is_filled_in() {
    let costed = |flops, changed| {
        let info = OpInfo { cost: Cost { flops, changed, ..Cost::default() }, ..OpInfo::default() };
        let graph = Graph { ops: [(OpId::Index(0), info)].into(), ..Graph::default() };
        Profile { graphs: [(GraphKey::default(), graph)].into(), ..Profile::default() }
    };
    assert_eq!(merge(&[&costed(None, false), &costed(Some(5), false)]), costed(Some(5), false));
    assert_eq!(merge(&[&costed(Some(9), false), &costed(Some(5), false)]), costed(Some(9), true));
}
