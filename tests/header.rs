//! The committed headers must be the ones that the build makes from the source.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

/// The text of each generated header in a folder, by file name.
fn generated_headers(folder: &Path) -> BTreeMap<String, String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.is_file()).map(|path| {
        (path.file_name().unwrap().to_str().unwrap().to_owned(), fs::read_to_string(&path).unwrap())
    });
    files.filter(|(_, text)| text.contains("Generated from src/ffi")).collect()
}

#[test]
fn the_committed_headers_are_current() {
    let generated = generated_headers(Path::new(concat!(env!("OUT_DIR"), "/include/opmeter")));
    let folder = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/include/opmeter"));
    if env::var_os("OPMETER_UPDATE_HEADER").is_some() {
        for (name, text) in &generated {
            fs::write(folder.join(name), text).unwrap();
        }
    }
    assert!(generated_headers(folder) == generated, "run `make header`");

    let umbrella = include_str!("../include/opmeter.h");
    assert!(!generated.is_empty());
    for name in generated.keys() {
        assert!(umbrella.contains(&format!("#include \"opmeter/{name}\"")), "opmeter.h must include {name}");
    }
}
