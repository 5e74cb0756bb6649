//! Whatever the capture reader accepts is safe to report, merge and compare.

use std::panic::{AssertUnwindSafe, catch_unwind};

use opmeter_capture::{frame, from_bytes, to_bytes};
use opmeter_fuzz_readers::use_in_every_way;
use opmeter_model::compare::sample::Dice;
use opmeter_model::{GraphKey, OpId, OpInfo, Profile, Shape};
use opmeter_report::{Format, Options};

/// A capture's contents, without its header of 20 bytes and its checksum of 4.
fn payload(profile: &Profile) -> Vec<u8> {
    let file = to_bytes(profile).unwrap();
    file[20..file.len() - 4].to_vec()
}

/// A format may refuse a profile, as `xla-profile` does one without counters. It may not panic.
fn outputs(profile: &Profile) -> Vec<(&'static str, Result<Vec<u8>, String>)> {
    let write =
        |format: &Format| format.to_bytes(profile, &Options::default()).map_err(|error| error.to_string());
    Format::all().map(|format| (format.name, write(format))).collect()
}

#[test]
fn a_loaded_capture_is_the_profile_and_gives_the_same_bytes_in_every_format() {
    for seed in 0..40 {
        let profile = Dice::new(seed).profile();
        let loaded = from_bytes(&to_bytes(&profile).unwrap()).unwrap();
        assert_eq!(loaded, profile, "seed {seed}");
        assert_eq!(outputs(&loaded), outputs(&profile), "seed {seed}");
    }
}

#[test]
fn the_deepest_shape_that_a_capture_holds_suits_every_format() {
    let nested = |depth| {
        let shape = (1..depth).fold(Shape::Tuple(Vec::new()), |inner, _| Shape::Tuple(vec![inner]));
        let mut profile = Profile::default();
        let ops = &mut profile.graphs.entry(GraphKey::default()).or_default().ops;
        ops.insert(OpId::Index(0), OpInfo { results: vec![shape], ..OpInfo::default() });
        profile
    };
    assert!(to_bytes(&nested(128)).is_ok() && to_bytes(&nested(129)).is_err());
    outputs(&nested(128));
}

/// `OPMETER_TEST_ROUNDS` asks for a longer search.
#[test]
fn whatever_loads_can_be_reported_merged_and_compared() {
    let rounds = std::env::var("OPMETER_TEST_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap());
    let (mut mutants_loaded, mut failed_seeds) = (0, Vec::new());
    for seed in 0..rounds {
        let mut dice = Dice::extreme(seed);
        let (profile, other) = (dice.profile(), dice.profile());
        let mut loaded = vec![profile.clone()];
        for _ in 0..6 {
            let mut bytes = payload(&profile);
            let at = dice.below(bytes.len() as u64) as usize;
            bytes[at] = dice.below(256) as u8;
            loaded.extend(from_bytes(&frame(&bytes, 2)));
        }
        mutants_loaded += loaded.len() - 1;
        let use_all = || loaded.iter().for_each(|profile| use_in_every_way(profile, &other));
        failed_seeds.extend(catch_unwind(AssertUnwindSafe(use_all)).err().map(|_| seed));
    }
    assert!(mutants_loaded > 20);
    assert_eq!(failed_seeds, [0_u64; 0]);
}
