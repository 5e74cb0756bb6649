//! The tokens of runs.

use super::*;
use opmeter_model::Tokens;

#[test]
fn the_rate_of_a_sum_is_over_the_runs_that_gave_tokens() {
    let mut profile = Profile::default();
    let runs = add_runs(&mut profile, RunKey::default(), 2, 415_000_000, 0);
    runs.tokens = Tokens { count: 1024, runs: 2, total_ns: 830_000_000 };
    for format in ["text", "short"] {
        let report = render(&profile, format, ViewOptions::default());
        assert!(report.contains("\n  tokens    512 a run, 1,234 a second\n"), "{report}");
    }
    let mut other = Profile::default();
    let runs = add_runs(&mut other, RunKey::default(), 5, 170_000_000, 0);
    runs.tokens = Tokens { count: 6, runs: 1, total_ns: 170_000_000 };
    profile.runs.get_mut(&RunKey::default()).unwrap().merge(runs);
    assert_in_order(&text(&profile), &["tokens 343 a run, 1,030 a second, in the 3 runs that gave them"]);
    let runs = &plain(&profile)["runs"][0];
    assert_eq!((&runs["tokens"], &runs["tokens_per_second"]), (&json!(1030), &json!(1030.0)));
}

#[test]
fn runs_that_took_no_time_have_no_rate() {
    let mut profile = Profile::default();
    add_runs(&mut profile, RunKey::default(), 1, 0, 0).tokens = Tokens { count: 8, runs: 1, total_ns: 0 };
    assert!(text(&profile).contains("  tokens    8 a run\n"));
    assert_eq!(plain(&profile)["runs"][0].get("tokens_per_second"), Some(&Value::Null));
    assert!(!text(&sample::profile()).contains("tokens"));
}
