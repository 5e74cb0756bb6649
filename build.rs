//! Puts the C headers in the build folder, and sets the link flags.

#[path = "tools/headers.rs"]
mod headers;

use std::env;
use std::error::Error;
use std::path::PathBuf;

/// The 1 in a name changes only if a compiled program could stop working, which is never meant to happen.
///
/// A thread that exits after `dlclose` still runs our thread-exit destructor, so the library must stay
/// loaded. And our function table must point at our own functions when a process holds two copies. On
/// macOS and Windows, the library sees to the first itself, and the second is the rule.
fn link_flags(system: &str, c_library: &str) -> &'static [&'static str] {
    match (system, c_library) {
        ("linux", "gnu") => &["-soname,libopmeter.so.1", "-z,nodelete", "-Bsymbolic-functions"],
        ("linux", _) => &["-soname,libopmeter.so.1", "-z,nodelete", "-Bsymbolic"],
        // An app's libraries must end in `.so`.
        ("android", _) => &["-soname,libopmeter.so", "-z,nodelete", "-Bsymbolic"],
        ("macos", _) => &["-install_name,@rpath/libopmeter.1.dylib"],
        _ => &[],
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/ffi");
    println!("cargo::rustc-check-cfg=cfg(without_plugin)");
    for flag in link_flags(&env::var("CARGO_CFG_TARGET_OS")?, &env::var("CARGO_CFG_TARGET_ENV")?) {
        println!("cargo::rustc-link-arg-cdylib=-Wl,{flag}");
    }
    headers::write_all(&PathBuf::from(env::var("OUT_DIR")?).join("include/opmeter"))
}
