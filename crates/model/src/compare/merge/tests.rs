use std::sync::Arc;

use super::timelines::MOST_EVENTS;
use super::*;
use crate::compare::sample::Dice;
use crate::*;

fn merge(profiles: &[&Profile]) -> Profile {
    let mut merger = Merger::default();
    profiles.iter().for_each(|&profile| merger.add(profile.clone()).unwrap());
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

/// Each event and open span, with the thread and the process that it belongs to.
fn placed_events(profile: &Profile) -> Vec<String> {
    let place = |thread: u32| {
        let thread = &profile.threads[thread as usize];
        (&profile.processes[thread.process as usize], Thread { process: 0, ..thread.clone() })
    };
    let event =
        |event: &Event| format!("{:?} {:?}", place(event.thread), Event { thread: 0, ..event.clone() });
    let span = |span: &OpenSpan| format!("{:?} {:?} {}", place(span.thread), span.key, span.elapsed_ns);
    profile.timeline.iter().map(event).chain(profile.open_spans.iter().map(span)).collect()
}

fn detailed_ns(row: &Row) -> u64 {
    row.details.named.values().chain([&row.details.other]).map(|detail| detail.total_ns).sum()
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
            assert_eq!(row.helping_ns, parts().map(|row| row.helping_ns).sum::<u64>());
            assert_eq!(row.workers.total_ns, parts().map(|row| row.workers.total_ns).sum::<u64>());
            assert_eq!(Some(row.workers.threads), parts().map(|row| row.workers.threads).max());
            assert_eq!(row.work.without_bytes, parts().map(|row| row.work.without_bytes).sum::<u64>());
            assert_eq!(detailed_ns(row), parts().map(detailed_ns).sum::<u64>());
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

#[test]
fn recordings_of_one_process_that_differ_only_in_tracks_or_open_spans_keep_one_order() {
    let recording = |is_track, device: &str, elapsed_ns| Profile {
        processes: vec![Process::default()],
        threads: vec![Thread { is_track, device: device.into(), ..Thread::default() }],
        open_spans: vec![OpenSpan { key: RowKey::new(Kind::Op, "").into(), thread: 0, elapsed_ns }],
        ..Profile::default()
    };
    let usual = recording(true, "", 1);
    for other in [recording(false, "", 1), recording(true, "GPU:0", 1), recording(true, "", 2)] {
        assert_eq!(merge(&[&usual, &other]), merge(&[&other, &usual]));
    }
}

/// One pass that ran on 255 functions of this file's own, and for less time on one that all files share.
fn compilation(file: u64) -> Profile {
    let call = |total_ns| Detail { count: 1, total_ns, self_ns: total_ns, is_partial: false };
    let own = (0..255).map(|function| (format!("{file}:{function}").into(), call(1000 + file)));
    let named = own.chain([("shared".into(), call(900))]).collect();
    let row = Row { details: Breakdown { named, other: Detail::NONE }.into(), ..Row::default() };
    Profile { rows: [(RowKey::new(Kind::Pass, "inline").into(), row.into())].into(), ..Profile::default() }
}

#[test]
fn details_are_ranked_by_their_sums_over_all_inputs() {
    let files: Vec<Profile> = (0..20).map(compilation).collect();
    let sum = merge(&files.iter().collect::<Vec<_>>());
    assert_eq!(sum, merge(&files.iter().rev().collect::<Vec<_>>()));
    let details = &sum.rows.values().next().unwrap().details;
    let shared = Detail { count: 20, total_ns: 18_000, self_ns: 18_000, is_partial: false };
    assert_eq!((details.named.len(), details.named[&"shared".into()]), (256, shared));
    assert_eq!(details.other.count, 19 * 255);
}

fn small_merger() -> Merger {
    Merger { limit_bytes: 1 << 20, ..Merger::default() }
}

#[test]
fn endless_details_stay_within_the_limit_and_lose_no_time() {
    let mut merger = small_merger();
    for file in 0..200 {
        merger.add(compilation(file)).unwrap();
        assert!(merger.measure().unwrap() <= 1 << 20);
    }
    let row = merger.finish().rows.into_values().next().unwrap();
    assert_eq!(detailed_ns(&row), (0..200).map(|file| 255 * (1000 + file) + 900).sum::<u64>());
    assert_eq!((row.details.named.len(), row.details.named[&"shared".into()].count), (256, 200));
}

#[test]
fn a_sum_past_the_limit_is_refused_by_the_input_that_takes_it_there() {
    // Each makes about 0.3 MiB of one kind of thing, which differs from file to file.
    let growths: [fn(&mut Profile, Name); 7] = [
        |profile, model| {
            let key = |index| RowKey { index: Some(index), ..RowKey::new(Kind::Op, model.clone()) };
            profile.rows = (0..700).map(|index| (key(index).into(), Box::default())).collect();
        },
        |profile, model| {
            let key = Arc::new(RowKey::new(Kind::Op, model));
            let path =
                |at: u32| CallPath { parent: at.checked_sub(1), key: key.clone(), count: 1, self_ns: 1 };
            profile.paths = (0..1700).map(path).collect();
        },
        |profile, model| profile.labels = [(model.as_bytes().repeat(300_000).into(), "".into())].into(),
        |profile, model| {
            let ops = (0..430).map(|index| (OpId::Index(index), OpInfo::default())).collect();
            profile.graphs = [(GraphKey::new(model, None), Graph { ops, ..Graph::default() })].into();
        },
        |profile, model| {
            let key = |variant: u32| RunKey {
                variant: variant.to_string().into(),
                ..RunKey::new(model.clone(), Phase::Steady)
            };
            profile.runs = (0..270).map(|variant| (key(variant), Runs::default())).collect();
        },
        |profile, _| profile.threads = vec![Thread::default(); 5400],
        |profile, model| {
            let key = Arc::new(RowKey::new(Kind::Op, model));
            profile.open_spans = vec![OpenSpan { key, thread: 0, elapsed_ns: 1 }; 12_500];
        },
    ];
    for (kind, grow) in growths.into_iter().enumerate() {
        let files = ["a", "b", "c", "d"].map(|model| {
            let (processes, threads) = (vec![Process::default()], vec![Thread::default()]);
            let mut profile = Profile { processes, threads, ..Profile::default() };
            grow(&mut profile, model.into());
            profile
        });
        let mut merger = small_merger();
        let outcomes = files.each_ref().map(|file| merger.add(file.clone()).is_ok());
        assert_eq!(outcomes, [true, true, true, false], "kind {kind}");

        let refusal = small_merger().sum_of(&files.each_ref(), |_| panic!("a copy was begun")).unwrap_err();
        assert!(matches!(refusal, Error::Limit(message) if message.contains("more than 1 MiB")));
        // What the inputs have in common counts once. Threads and open spans are never in common.
        assert_eq!(small_merger().sum_of(&[&files[0]; 20], |_| Ok(())).is_ok(), kind < 5, "kind {kind}");
    }
}
