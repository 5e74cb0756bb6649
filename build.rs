//! Puts the C header in the build folder, and sets the link flags.

use std::env;
use std::error::Error;
use std::path::PathBuf;

/// Changes only if a compiled program could stop working, which is never meant to happen.
const SONAME: &str = "libopmeter.so.1";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/ffi");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{SONAME}");
    // A thread that exits after `dlclose` still runs our thread-exit destructor.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // Our function table must point at our own functions when a process holds two copies.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic-functions");

    let folder = PathBuf::from(env::var("OUT_DIR")?);
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file("src/ffi/cbindgen.toml")?)
        .with_src("src/ffi/mod.rs")
        .generate()?
        .write_to_file(folder.join("opmeter.h"));
    Ok(())
}
