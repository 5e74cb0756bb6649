//! The variables that bring opmeter into the command's processes. What the user had set goes on working.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use crate::inputs::printable;
use crate::terminal::say;
use opmeter_model::{Error, Result};
use opmeter_sys::path;

const LIBRARY: &str = "libopmeter_attach.so";
const COLLECTOR: &str = "INTEL_LIBITTNOTIFY64";

/// The Python package, which also holds the libraries: in an installed tree, or wherever pip puts a wheel.
fn package() -> Result<PathBuf> {
    let program = env::current_exe().map_err(|cause| Error::io("cannot find the opmeter command", cause))?;
    let prefix = program.ancestors().nth(2).unwrap_or(&program);
    let mut folders = vec![prefix.to_owned()];
    for libraries in ["lib", "lib64"].map(|name| prefix.join(name)) {
        folders.push(libraries.join("opmeter/python"));
        for inner in fs::read_dir(libraries).into_iter().flatten().flatten() {
            folders
                .extend(["opmeter/python", "site-packages", "dist-packages"].map(|it| inner.path().join(it)));
        }
    }
    let mut packages = folders.into_iter().map(|folder| folder.join("opmeter"));
    packages.find(|package| package.join(LIBRARY).is_file()).ok_or_else(|| {
        Error::NotFound(format!(
            "`opmeter run` needs {LIBRARY}, which is not installed under {}; use the wheel, the tarball or \
             `make install`, since `cargo install` gives only the command",
            printable(prefix)
        ))
    })
}

fn given(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn joined(parts: [Option<OsString>; 2]) -> OsString {
    Vec::from_iter(parts.into_iter().flatten()).join(OsStr::new(":"))
}

/// `folder` is where the processes are to keep their live files.
pub fn variables(folder: &Path) -> Result<Vec<(&'static str, OsString)>> {
    let mut package = package()?;
    // These separate the items of LD_PRELOAD and PYTHONPATH, and cannot be escaped.
    if package.as_os_str().as_encoded_bytes().iter().any(|byte| b" :".contains(byte)) {
        let link = folder.join("opmeter");
        path::link(&package, &link).map_err(|cause| Error::io("cannot link to the package", cause))?;
        package = link;
    }
    let library = OsString::from(package.join(LIBRARY));
    let mut variables = vec![
        ("OPMETER_RUN", folder.into()),
        ("LD_PRELOAD", joined([given("LD_PRELOAD"), Some(library.clone())])),
        ("PYTHONPATH", joined([Some(package.join("_startup").into()), given("PYTHONPATH")])),
        // A program that was built with AddressSanitizer refuses to start behind any preloaded library.
        ("ASAN_OPTIONS", joined([Some("verify_asan_link_order=0".into()), given("ASAN_OPTIONS")])),
    ];
    if given(COLLECTOR).is_some_and(|collector| !Path::new(&collector).ends_with(LIBRARY)) {
        say(&format!(
            "warning: {COLLECTOR} names another collector, so OpenVINO and oneDNN are not profiled"
        ));
    } else {
        // At the default level, each of a kernel's threads reports the whole kernel.
        variables.extend([(COLLECTOR, library), ("ONEDNN_ITT_TASK_LEVEL", "1".into())]);
    }
    Ok(variables)
}
