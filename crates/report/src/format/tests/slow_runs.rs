//! Why a run was slow.

use super::*;
use opmeter_model::{RunEvent, SlowRun, Unsampled};

/// Each run is given by the times of op 0, of op 1 if it has one, and of the time in no span.
fn recorded(all: impl IntoIterator<Item = [u64; 3]>) -> Profile {
    let mut profile = Profile::default();
    for [conv_ns, retry_ns, rest_ns] in all {
        let mut run = SlowRun { duration_ns: conv_ns + retry_ns + rest_ns, ..SlowRun::default() };
        for (key, offset_ns, ns) in [(op("conv", 0, 0), 0, conv_ns), (op("retry", 0, 1), conv_ns, retry_ns)] {
            if ns > 0 {
                add(&mut profile, key.clone(), 1, ns, ns);
                run.events.push(RunEvent {
                    key: key.into(),
                    offset_ns,
                    duration_ns: ns,
                    self_ns: ns,
                    is_added: false,
                });
            }
        }
        let runs = add_runs(&mut profile, RunKey::default(), 1, run.duration_ns, conv_ns + retry_ns);
        runs.slowest.push(run);
        SlowRun::keep_slowest(&mut runs.slowest);
    }
    profile
}

const USUAL: [u64; 3] = [90_000, 0, 10_000];

fn slowest(profile: &mut Profile) -> &mut Vec<SlowRun> {
    &mut profile.runs.values_mut().next().unwrap().slowest
}

#[test]
fn the_ops_that_made_a_run_slow_are_named_with_their_excess() {
    let spikes = [[990_000, 0, 10_000], [90_000, 500_000, 110_000], [90_000, 0, 310_000]];
    let mut profile = recorded([USUAL; 20].into_iter().chain(spikes));
    slowest(&mut profile)[0].waiting_ns = Some(880_000);
    let parts = [
        "Slowest runs",
        "1.00 ms +900 us in conv 0:0; its thread was not running for 880 us",
        "700 us +500 us in retry 0:1, +100 us in no span; whether its thread was running was not measured",
        "400 us +300 us in no span;",
    ];
    assert_in_order(&text(&profile), &parts);
    let runs = &plain(&profile)["runs"][0]["slowest"];
    assert_eq!(column(runs, "waiting_ns"), json!([880_000, null, null]));
    assert_eq!(column(&runs[1]["causes"], "type"), json!(["retry", "(unattributed)"]));
    assert_eq!(column(&runs[1]["causes"], "typical_ns"), json!([0, 10_000]));
}

#[test]
fn outliers_that_were_not_kept_do_not_count_as_typical() {
    let profile = recorded([USUAL; 70].into_iter().chain([[9_000_000, 1_000_000, 10_000]; 30]));
    let causes = &plain(&profile)["runs"][0]["slowest"][0]["causes"];
    assert!((90_000..93_000).contains(&causes[0]["typical_ns"].as_u64().unwrap()), "{causes}");
    assert_eq!(causes[1]["typical_ns"], 0);
}

#[test]
fn nothing_is_said_if_no_run_stands_out() {
    for profile in [recorded([USUAL, USUAL, [130_000, 0, 10_000]]), recorded([USUAL]), recorded([[0; 3]; 5])]
    {
        assert!(!text(&profile).contains("Slowest"));
        assert_eq!(plain(&profile)["runs"][0]["slowest"][0]["stands_out"], false);
    }
}

#[test]
fn a_run_without_events_says_why_and_does_not_crowd_out_one_with_them() {
    let mut profile = recorded([USUAL; 20].into_iter().chain([[590_000, 0, 10_000], [390_000, 0, 10_000]]));
    let runs = profile.runs.values_mut().next().unwrap();
    runs.slowest[0].lose_events();
    for duration_ns in [700_000, 800_000] {
        runs.time.record(duration_ns, Stamp::default());
        runs.unsampled.merge(&Unsampled { count: 1, total_ns: duration_ns });
        runs.slowest.insert(0, SlowRun { duration_ns, is_unsampled: true, ..SlowRun::default() });
    }
    let parts =
        ["800 us not sampled", "700 us not sampled", "600 us its events were lost", "400 us +300 us in conv"];
    assert_in_order(&text(&profile), &parts);
    assert_eq!(plain(&profile)["runs"][0]["slowest"][2]["causes"], json!(null));
}
