//! Puts the C headers in the build folder, and sets the link flags.

#[path = "tools/headers.rs"]
mod headers;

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

    headers::write_all(&PathBuf::from(env::var("OUT_DIR")?).join("include/opmeter"))
}
