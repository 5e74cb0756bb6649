"""Builds a later opmeter: today's sources, with one recording call appended to the table.

Usage: grow.py FOLDER CARGO_TARGET_DIR. It leaves the headers in FOLDER/include and the library
in FOLDER/lib. The edits are the steps that src/ffi/api.rs lists for adding a function.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ["Cargo.toml", "Cargo.lock", "build.rs", "crates", "include", "src", "tools"]

FUNCTION = """
/// Begins a span of the type "APPENDED".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_appended(context: *mut opmeter_context) -> opmeter_span {
    record!(appended(context), |_recorder| {
        // SAFETY: the context is ours, and the name is a C string.
        unsafe { opmeter_event_begin(context, c"APPENDED".as_ptr(), OPMETER_EVENT_DEFAULT, -1, -1) }
    })
}
"""
FIELD = 'pub appended: unsafe extern "C" fn(*mut opmeter_context) -> opmeter_span,'
IDLE_FORM = "SPAN(appended, (opmeter_context *a))"


def edit(path: Path, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, path.read_text(), count=1, flags=re.DOTALL)
    if not count:
        sys.exit(f"{path} has no match for {pattern}")
    path.write_text(text)


def grow(source: Path) -> None:
    table = source / "src/ffi/api.rs"
    edit(table, r"(pub struct opmeter_api \{.*?)\n\}", rf"\1\n{FIELD}\n}}")
    edit(table, r"(static API: .*?)\n\};", r"\1\nappended: opmeter_appended,\n};")
    edit(table, r"(OPMETER_API_VERSION: u32 = \d+)", r"\1 + 1")
    edit(source / "src/ffi/event.rs", r"\Z", FUNCTION)
    idle_table = source / "include/opmeter/detail/absent.h"
    edit(idle_table, r"(#define OPMETER_FUNCTIONS_.*?)\n\n", rf"\1 {IDLE_FORM}\n\n")


def build(source: Path, target: Path) -> Path:
    """Builds the library, and gives the folder of the headers that the build generated."""
    command = [
        "cargo",
        "build",
        "--quiet",
        "--locked",
        "-p",
        "opmeter",
        "--lib",
        "--no-default-features",
    ]
    command += [f"--target-dir={target}", "--message-format=json-render-diagnostics"]
    output = subprocess.run(command, cwd=source, stdout=subprocess.PIPE, check=True).stdout
    messages = [json.loads(line) for line in output.splitlines()]
    folders = [Path(message["out_dir"], "include") for message in messages if "out_dir" in message]
    return next(folder for folder in folders if (folder / "opmeter").is_dir())


def main() -> None:
    folder, target = (Path(argument).resolve() for argument in sys.argv[1:])
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "lib").mkdir(parents=True)
    for name in SOURCES:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, folder / name)
    grow(folder)
    shutil.copytree(build(folder, target), folder / "include", dirs_exist_ok=True)
    shutil.copy(target / "debug/libopmeter.so", folder / "lib/libopmeter.so.1")


if __name__ == "__main__":
    main()
