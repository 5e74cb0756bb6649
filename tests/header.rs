//! The committed header must be the one that cbindgen makes from the source.

use std::{env, fs};

#[test]
fn the_committed_header_is_current() {
    let generated = include_str!(concat!(env!("OUT_DIR"), "/opmeter.h"));
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/include/opmeter.h");
    if env::var_os("OPMETER_UPDATE_HEADER").is_some() {
        fs::write(path, generated).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == generated, "run `make header`");
}
