use super::starts;
use crate::{Imported, Options};
use opmeter_model::{Loss, Result};

const JAX: &[u8] = include_bytes!("../../../../tests/fixtures/traces/jax_scan.xplane.pb");

fn load(mut bytes: &[u8]) -> Result<Imported> {
    crate::import(&mut bytes, "t", Options::default())
}

#[test]
fn json_that_starts_with_a_line_break_is_no_xspace_and_nor_is_other_protobuf() {
    assert!(starts(&JAX[..super::HEAD_BYTES]));
    let perfetto = b"\x0a\x20\x12\x0c\x0a\x0a\x08\x01\x10\x00\x1a\x04init";
    let saved_model = b"\x08\x01\x12\x20\x0a\x05serve";
    for other in
        [&b"\n{\n  \"traceEvents\": []}"[..], b"\n\n[{}]", b"\"a string\"", b"", perfetto, saved_model]
    {
        assert!(!starts(other), "{}", other.escape_ascii());
    }
}

#[test]
fn a_cut_inside_a_plane_is_never_silent() {
    let whole = load(JAX).unwrap().profile.rows.len();
    let mut kept = 0;
    for cut in (40..JAX.len() - 10).step_by(61) {
        match load(&JAX[..cut]) {
            Ok(Imported { profile, .. }) => {
                assert_eq!(profile.losses.get(Loss::TruncatedTrace.key()), Some(&1), "{cut}");
                assert_eq!(profile.rows.len(), whole, "{cut}");
                kept += 1;
            }
            Err(error) => assert!(error.to_string().contains("cut short"), "{cut}: {error}"),
        }
    }
    assert!(kept > 0);
}

#[test]
fn a_damaged_program_costs_only_the_descriptions() {
    let mut bytes = JAX.to_vec();
    // The first field of an instruction is its name. This makes its key one that protobuf does not have.
    let name = bytes.windows(14).position(|window| window == b"\x0a\x0cwrapped_tanh").unwrap();
    bytes[name] = 0x0f;
    let (damaged, whole) = (load(&bytes).unwrap(), load(JAX).unwrap());
    assert_eq!(damaged.profile.rows, whole.profile.rows);
    assert_eq!(damaged.warnings, ["no source lines from programs whose HLO is damaged: jit_model"]);
    assert!(whole.warnings.is_empty() && !whole.profile.graphs.is_empty());
}
