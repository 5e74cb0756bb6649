//! The modules of the crate are layers: each imports only those that `lib.rs` declares before it.

use std::fs;
use std::path::{Path, PathBuf};

fn files_of(source: &Path, module: &str) -> Vec<PathBuf> {
    match fs::read_dir(source.join(module)) {
        Ok(folder) => folder.map(|entry| entry.unwrap().path()).collect(),
        Err(_) => vec![source.join(module).with_extension("rs")],
    }
}

#[test]
fn no_module_imports_a_later_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    let layers: Vec<&str> = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    let mut imports = 0;
    for (position, layer) in layers.iter().enumerate().filter(|(_, layer)| **layer != "tests") {
        for file in files_of(&source, layer) {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            for path in code.flat_map(|line| line.split("crate::").skip(1)) {
                let module = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                let is_allowed = layers[..=position].contains(&module) || module == "tests";
                assert!(is_allowed, "{} imports crate::{path}", file.display());
                imports += 1;
            }
        }
    }
    assert!(imports > layers.len());
}
