//! Variants, devices and workers.

use super::*;

/// The sum of [`OPS`], in nanoseconds.
const ALL_OPS_NS: f64 = 1_085_000.0;

/// One part of a capture: how it was made, its variant and its device.
type Part<'a> = (&'a Setup, &'a str, &'a str);

/// Three captures that each hold all the parts. Only the host's parts mark runs.
fn captures(seed: u64, parts: &[Part]) -> Vec<Profile> {
    let mut dice = Dice::new(seed);
    let mut profiles = vec![Profile::default(); 3];
    for profile in &mut profiles {
        for &(setup, variant, device) in parts {
            let Profile { rows, runs, .. } = setup.capture(&mut dice);
            let place =
                |key: &RowKey| RowKey { variant: variant.into(), device: device.into(), ..key.clone() };
            profile.rows.extend(rows.into_iter().map(|(key, row)| (place(&key).into(), row)));
            let runs = runs.into_iter().filter(|_| device.is_empty());
            profile.runs.extend(runs.map(|(key, runs)| (RunKey { variant: variant.into(), ..key }, runs)));
        }
    }
    profiles
}

fn places(changes: &[Change], verdict: Verdict) -> Vec<String> {
    let keys = changes.iter().filter(|change| change.verdict == verdict).map(|change| &change.key);
    keys.map(|key| format!("{}/{}/{}", key.variant, key.device, key.index.unwrap_or(-1))).collect()
}

#[test]
fn each_variant_is_scaled_by_its_own_runs() {
    let decode = Setup::default();
    let prefill = decode.scaled(0..8, 30.0);
    let base = captures(1, &[(&decode, "decode", ""), (&prefill, "prefill", "")]);
    let longer = Setup { runs: 200, ..decode.clone() };
    let diff = compare(&base, &captures(2, &[(&longer, "decode", ""), (&prefill, "prefill", "")]));
    assert_eq!((diff.verdict, diff.notes), (Verdict::Unchanged, vec![]));
    assert_eq!(places(&diff.totals, Verdict::Unchanged), ["decode//-1", "prefill//-1"]);
    for (total, factor) in diff.totals.iter().zip([1.0, 30.0]) {
        assert_near(total.new_ns.unwrap() / ALL_OPS_NS / factor, 1.0, 0.04);
    }

    let slower = longer.scaled(0..1, 2.0);
    let diff = compare(&base, &captures(2, &[(&slower, "decode", ""), (&prefill, "prefill", "")]));
    assert_eq!(places(&diff.changes, Verdict::Regression), ["decode//0"]);
    assert_eq!(places(&diff.totals, Verdict::Regression), ["decode//-1"]);
}

#[test]
fn no_variant_is_taken_for_the_only_one_but_two_named_ones_are_never_one() {
    let setup = Setup::default();
    let base = captures(1, &[(&setup, "", "")]);
    let decode = captures(2, &[(&setup, "decode", "")]);
    for diff in [compare(&base, &decode), compare(&decode, &base)] {
        assert_eq!(diff.notes, [Note::PairedVariants]);
        assert_eq!(places(&diff.totals, Verdict::Unchanged), ["decode//-1"]);
    }
    let error =
        attempt(&captures(1, &[(&setup, "prefill", "")]), &decode, options()).unwrap_err().to_string();
    assert!(error.contains("nothing in common") && error.contains("\"prefill\""), "{error}");
    assert_eq!(compare(&base, &captures(2, &[(&setup, "", ""), (&setup, "decode", "")])).notes, []);
}

#[test]
fn each_device_has_a_total_of_its_own_with_or_without_runs() {
    for (has_runs, runs) in [(true, 1.0), (false, 10.0)] {
        let host = Setup { has_runs, ..Setup::default() };
        let gpu = host.scaled(0..8, 50.0);
        let base = captures(1, &[(&host, "", ""), (&gpu, "", "GPU:0"), (&gpu, "", "GPU:1")]);
        let slower = gpu.scaled(0..1, 2.0);
        let diff =
            compare(&base, &captures(2, &[(&host, "", ""), (&gpu, "", "GPU:0"), (&slower, "", "GPU:1")]));
        assert_eq!(places(&diff.changes, Verdict::Regression), ["/GPU:1/0"]);
        assert_eq!(places(&diff.totals, Verdict::Regression), ["/GPU:1/-1"]);
        assert_eq!(places(&diff.totals, Verdict::Unchanged), ["//-1", "/GPU:0/-1"]);
        for (total, factor) in diff.totals.iter().zip([1.0, 50.0, 50.0]) {
            assert_near(total.base_ns.unwrap() / ALL_OPS_NS / factor / runs, 1.0, 0.04);
            assert_eq!(total.is_per_run, has_runs);
        }
    }
}

#[test]
fn the_drift_of_a_device_is_its_own() {
    let host = Setup::default();
    let gpu = Setup { ops: OPS.repeat(3), ..host.clone() };
    let base = captures(1, &[(&host, "", ""), (&gpu, "", "GPU:0")]);
    let (host, gpu) = (host.scaled(0..1, 1.2), gpu.scaled(0..24, 1.2));
    let diff = compare(&base, &captures(2, &[(&host, "", ""), (&gpu, "", "GPU:0")]));
    assert_near(diff.drift.unwrap().shift.change, 0.0, 0.04);
    let [(device, drift)] = &diff.device_drifts[..] else { panic!("{:?}", diff.device_drifts) };
    assert_eq!(device.as_bytes(), b"GPU:0");
    assert_near(drift.shift.change, 0.2, 0.04);
    assert_eq!(places(&diff.changes, Verdict::Regression), ["//0"]);
    assert_eq!(places(&diff.changes, Verdict::Unchanged).len(), 31);
}

#[test]
fn a_busy_device_does_not_make_a_change_on_the_host_look_small() {
    let host = Setup::default();
    let gpu = host.scaled(0..8, 1000.0);
    let base = captures(1, &[(&host, "", ""), (&gpu, "", "GPU:0")]);
    let new = captures(2, &[(&host.scaled(1..2, 2.0), "", ""), (&gpu, "", "GPU:0")]);
    assert_eq!(places(&compare(&base[..1], &new[..1]).changes, Verdict::Regression), ["//1"]);
}

#[test]
fn time_spent_helping_another_row_is_in_no_total() {
    let setup = Setup { has_runs: false, ..Setup::default() };
    let (base, mut new) = record(&setup, &setup);
    for profile in &mut new {
        (0..40).for_each(|_| call(profile, op(99), 400_000));
        profile.rows.get_mut(&op(99)).unwrap().helping_ns = 40 * 400_000;
    }
    let diff = compare(&base, &new);
    assert_eq!((diff.verdict, with_verdict(&diff, Verdict::Added)), (Verdict::Unchanged, vec![99]));
    assert_near(diff.totals[0].new_ns.unwrap() / ALL_OPS_NS, 10.0, 0.4);
    assert_eq!(diff.changes[0].new_ns, Some(16e6));

    new.iter_mut().for_each(|profile| profile.rows.get_mut(&op(99)).unwrap().helping_ns = 12_000_000);
    assert_near((compare(&base, &new).totals[0].new_ns.unwrap() - 4e6) / ALL_OPS_NS, 10.0, 0.4);
}

#[test]
fn coarse_histograms_give_no_typical_time() {
    let setup = Setup::default();
    let (base, mut new) = record(&setup, &setup);
    let has_typical = |diff: Diff| diff.statistic == Statistic::Typical;
    assert!(has_typical(compare(&base, &new)));
    new[1].count_loss(crate::Loss::CoarseHistogram, 1);
    assert!(!has_typical(compare(&base, &new)));
}
