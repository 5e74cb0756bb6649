//! Joins the page's scripts and compresses them, since every host loads the library that holds them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::DeflateEncoder;

/// In the order in which they run.
const SCRIPTS: &str = "common views address reading beside runs summary origin detail table roofline flame \
                       lanes timeline main";

fn main() -> io::Result<()> {
    let folder = std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    let file = File::create(Path::new(&folder).join("page.js.deflate"))?;
    let mut packed = DeflateEncoder::new(file, Compression::best());
    for name in SCRIPTS.split(' ') {
        let path = format!("src/format/html/{name}.js");
        println!("cargo::rerun-if-changed={path}");
        packed.write_all(&fs::read(path)?)?;
    }
    packed.finish().map(drop)
}
