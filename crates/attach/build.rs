//! Compiles the ggml observer, and sets the link flags.

fn main() {
    println!("cargo::rerun-if-changed=src/ggml");
    println!("cargo::rerun-if-changed=../../include");
    cc::Build::new()
        .file("src/ggml/observer.c")
        .includes(["src/ggml", "../../include"])
        .std("gnu11")
        .opt_level(2)
        .warnings_into_errors(std::env::var_os("CLIPPY_ARGS").is_some())
        .compile("ggml_observer");

    // Hosts that load it as a plugin also unload it, while others still call it.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic-functions");
    // Preloading the system's libgcc_s would keep a host from getting the newer one that it ships.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
}
