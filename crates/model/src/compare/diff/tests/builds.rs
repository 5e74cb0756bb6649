//! The compiles of a build.

use super::*;
use crate::Detail;

/// Each file's name and milliseconds.
const FILES: [(&str, u64); 4] = [("a.c", 100), ("b.c", 2000), ("c.c", 400), ("d.c", 500)];
const PASSES: [&str; 4] = ["(compile)", "inline", "gvn", "dce"];

fn compile(dice: &mut Dice, (source, ms): (&str, u64), inline_factor: u64) -> Profile {
    let (mut profile, mut total_ns) = (Profile::default(), 0);
    for pass in PASSES {
        let ns = ms * (2475 + dice.below(50)) * if pass == "inline" { inline_factor } else { 1 };
        (0..100).for_each(|_| call(&mut profile, RowKey::new(Kind::Pass, pass), ns));
        total_ns += 100 * ns;
    }
    let whole = profile.rows.get_mut(&RowKey::new(Kind::Pass, PASSES[0])).unwrap();
    let named = [(source.into(), Detail { count: 1, ..Detail::NONE })].into();
    whole.details = crate::Breakdown { named, ..Default::default() }.into();
    profile.runs.entry(RunKey::default()).or_default().time.record(total_ns, Stamp::default());
    profile
}

fn builds(seed: u64, count: usize, files: &[(&str, u64)], inline_factor: u64) -> Vec<Profile> {
    let mut dice = Dice::new(seed);
    files.repeat(count).into_iter().map(|file| compile(&mut dice, file, inline_factor)).collect()
}

#[test]
fn the_compiles_of_a_build_are_summed_and_a_slower_pass_is_found() {
    for count in [1, 3] {
        let diff = compare(&builds(1, count, &FILES, 1), &builds(2, count, &FILES, 2));
        assert_eq!((diff.base_captures, diff.compiles), (count, Some([4 * count; 2])));
        assert_eq!((diff.notes[0], diff.statistic), (Note::Builds, Statistic::Mean));
        assert_near(diff.totals[0].base_ns.unwrap(), 3e9, 0.03e9);
        let first = &diff.changes[0];
        assert_eq!(
            (&first.name, first.verdict, first.is_per_run),
            (&"inline".into(), Verdict::Regression, false)
        );
        assert_near(first.change_ns, 0.75e9, 0.03e9);
    }
}

#[test]
fn one_more_file_makes_a_build_longer_even_if_it_is_compiled_twice() {
    let more = [&FILES[..], &[("e.c", 300), ("e.c", 300)]].concat();
    let diff = compare(&builds(1, 3, &FILES, 1), &builds(2, 3, &more, 1));
    assert_eq!(diff.new_captures, 3);
    assert_near(diff.totals[0].change_ns, 0.6e9, 0.05e9);
}

#[test]
fn repeats_of_one_compile_stay_repeats() {
    let diff = compare(&builds(1, 3, &FILES[..1], 1), &builds(2, 3, &FILES[..1], 1));
    assert_eq!((diff.base_captures, diff.compiles, diff.verdict), (3, None, Verdict::Unchanged));
}

#[test]
fn a_merged_build_keeps_its_longest_compiles() {
    let mut merger = crate::compare::Merger::default();
    for mut profile in builds(1, 3, &FILES, 1) {
        profile
            .processes
            .push(crate::Process { id: profile.rows.values().next().unwrap().self_ns, ..Default::default() });
        merger.add(profile).unwrap();
    }
    let merged = [merger.finish()];
    assert_near(compare(&merged, &merged).totals[0].base_ns.unwrap(), 0.75e9, 0.01e9);
}
