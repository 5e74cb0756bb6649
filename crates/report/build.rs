//! Puts the HTML report's page in the build folder.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    pack_page(&PathBuf::from(env::var_os("OUT_DIR").unwrap()))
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
