//! Puts the C header and the HTML report's page in the build folder, and sets the link flags.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Changes only if a compiled program could stop working, which is never meant to happen.
const SONAME: &str = "libopmeter.so.1";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/ffi");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{SONAME}");
    // A thread that exits after `dlclose` still runs our thread-exit destructor.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // Our function table must point at our own functions when a process holds two copies.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic-functions");

    let folder = PathBuf::from(env::var("OUT_DIR")?);
    pack_page(&folder)?;
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file("cbindgen.toml")?)
        .with_src("src/ffi/mod.rs")
        .generate()?
        .write_to_file(folder.join("opmeter.h"));
    Ok(())
}

/// Deflated, the page takes a third of the space in the library.
fn pack_page(folder: &Path) -> io::Result<()> {
    let read = |name: &str| {
        let path = format!("src/format/html/{name}");
        println!("cargo::rerun-if-changed={path}");
        fs::read_to_string(path)
    };
    let pack = |name: &str, text: String| {
        fs::write(folder.join(name), miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 10))
    };
    let (page, style) = (read("page.html")?, read("page.css")?);
    let scripts =
        ["common.js", "summary.js", "table.js", "roofline.js", "flame.js", "timeline.js", "main.js"];
    let scripts = scripts.into_iter().map(read).collect::<io::Result<String>>()?;
    pack(
        "before_data.deflate",
        format!("{page}<style>\n{style}</style>\n<script id=\"profile\" type=\"application/json\">"),
    )?;
    pack(
        "after_data.deflate",
        format!("</script>\n<script>\n\"use strict\";\n{scripts}</script>\n</body>\n</html>\n"),
    )
}
