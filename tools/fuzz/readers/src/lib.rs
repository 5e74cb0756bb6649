//! Entry points for fuzzers: each reads any bytes, then uses what it accepted as the product would.
//!
//! A refusal is a right answer. A panic, a hang or a gigabyte of memory is a finding.

use std::io::sink;

use opmeter_cost::map::CostMap;
use opmeter_cost::{Convention, analytic, annotate, heuristic, hlo, schedule};
use opmeter_model::compare::{Comparison, DiffOptions, Merger, Side};
use opmeter_model::{Peaks, Phase, Profile};
use opmeter_report::diff::{DiffFormat, html, markdown};
use opmeter_report::{Format, Options};

/// Panics if the reader, or anything after it, mishandles the bytes.
pub type EntryPoint = fn(&[u8]);

/// Each reader, by the name that `make fuzz` knows it by.
pub const READERS: &[(&str, EntryPoint)] = &[
    ("hlo", read_hlo),
    ("cost-map", read_cost_map),
    ("capture", read_capture),
    ("trace", read_trace),
    ("xplane", read_xplane),
    ("live", read_live),
];

fn read_hlo(text: &[u8]) {
    let Ok(module) = hlo::parse(text) else { return };
    let peaks = Peaks { flops: Some(1e12), bytes: Some(1e11), ..Peaks::default() };
    for convention in [Convention::Exact, Convention::Xla] {
        let options =
            heuristic::Options { convention, dialect: b"", unknown_extent: None, custom: &|_, _| Ok(None) };
        let _ = schedule::weigh(&module, &options, &CostMap::default());
        let options = analytic::Options { convention, peaks, custom: None, is_lenient: true };
        let Ok(costs) = analytic::analyze(&module, &options) else { continue };
        let _ = annotate::graphs(&module, &costs);
        let _ = opmeter_cli::cost::write_every_format(&module, &costs, convention, &mut sink());
    }
}

fn read_cost_map(bytes: &[u8]) {
    let Ok(map) = CostMap::default().parse(bytes) else { return };
    for written in [map.to_text(), map.to_binary()] {
        assert_eq!(CostMap::default().parse(&written).unwrap(), map);
    }
}

/// The bytes are the capture's contents, since a fuzzer would never guess a checksum.
fn read_capture(bytes: &[u8]) {
    let _ = opmeter_capture::from_bytes(bytes);
    let Ok(profile) = opmeter_capture::from_bytes(&opmeter_capture::frame(bytes, 2)) else { return };
    assert_stored_exactly(&profile);
    use_in_every_way(&profile, &Profile::default());
}

fn read_trace(mut bytes: &[u8]) {
    let options = opmeter_import::Options { warm_up: 1, is_one_of_many: true };
    let Ok(opmeter_import::Imported { profile, .. }) = opmeter_import::import(&mut bytes, "trace", options)
    else {
        return;
    };
    assert_stored_exactly(&profile);
    for name in ["text", "chrome"] {
        (Format::named(name).unwrap().write)(&profile, &Options::default(), &mut sink()).unwrap();
    }
}

/// An empty plane goes first, so that whatever follows is read as an XSpace.
fn read_xplane(bytes: &[u8]) {
    read_trace(&[b"\x0a\x03\x12\x01/", bytes].concat());
}

/// A live file is mostly zeros, on which a fuzzer's changes would be wasted. So in its input, a word of
/// `ZEROS:` and a count stands for that many words of them.
fn unpack_zeros(packed: &[u8]) -> Vec<u8> {
    const LONGEST: usize = 8 << 20;
    let mut bytes = Vec::new();
    for word in packed.chunks(8) {
        match *word {
            [b'Z', b'E', b'R', b'O', b'S', b':', low, high] if bytes.len() < LONGEST => {
                bytes.resize(bytes.len() + 8 * usize::from(u16::from_le_bytes([low, high])), 0)
            }
            _ => bytes.extend(word),
        }
    }
    bytes
}

fn read_live(packed: &[u8]) {
    let Ok(profile) = opmeter_record::live::read_unchecked(&unpack_zeros(packed)) else { return };
    assert_stored_exactly(&profile);
    use_in_every_way(&profile, &Profile::default());
}

fn assert_stored_exactly(profile: &Profile) {
    match Format::named("capture").unwrap().to_bytes(profile, &Options::default()) {
        Ok(bytes) => {
            // A profile past the limits is stored with less detail, and says so among its losses.
            let loaded = opmeter_capture::from_bytes(&bytes).unwrap();
            if loaded.losses == profile.losses {
                assert_eq!(&loaded, profile);
            }
        }
        Err(opmeter_model::Error::Limit(_)) => {}
        Err(error) => panic!("{error}"),
    }
}

/// Writes the profile in every format, merges it and compares it.
pub fn use_in_every_way(profile: &Profile, other: &Profile) {
    let options = Options::default();
    for format in Format::all() {
        // A format may refuse a profile, as `xla-profile` does one without counters.
        let _ = (format.write)(profile, &options, &mut sink());
    }
    let mut merger = Merger::default();
    if [profile, other, profile].into_iter().any(|profile| merger.add(profile.clone()).is_err()) {
        return;
    }
    let merged = merger.finish();
    assert_stored_exactly(&merged);
    let mut comparison = Comparison::new(DiffOptions::new(None, None, Phase::Steady).unwrap());
    for (side, profile) in [(Side::Base, profile), (Side::New, other), (Side::New, &merged)] {
        comparison.add(side, profile).unwrap();
    }
    // The two may have nothing in common.
    let Ok(diff) = comparison.finish() else { return };
    for format in [DiffFormat::Text, DiffFormat::Json] {
        format.write(&diff, &options.view, &mut sink()).unwrap();
    }
    for write in [markdown::write, html::write] {
        write(&diff, &options.view, &mut sink()).unwrap();
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::panic::catch_unwind;
    use std::path::Path;

    #[test]
    fn the_kept_findings_and_seeds_do_no_harm() {
        for (reader, read) in super::READERS {
            let folder =
                Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../tests/fixtures/fuzz").join(reader);
            for entry in fs::read_dir(folder).unwrap() {
                let path = entry.unwrap().path();
                let bytes = fs::read(&path).unwrap();
                assert!(catch_unwind(|| read(&bytes)).is_ok(), "{}", path.display());
            }
        }
    }
}
