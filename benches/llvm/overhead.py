"""How much the LLVM plugin slows a compile of SQLite at -O2.

Usage: overhead.py PREFIX WORK_FOLDER [C_FILE]

One compile takes too long to repeat until noise averages out. So the compiles run at the same time
and keep trading processors, which gives each the same share of every slow spell, and their
processor times are compared.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

TARGET = 1.03
TURN_SECONDS = 0.05
MANIFEST = """\
[package]
name = "sqlite-source"
version = "0.0.0"
edition = "2021"
[lib]
path = "unused.rs"
[dependencies]
libsqlite3-sys = { version = "=0.30.1", default-features = false }
[workspace]
"""


def fetch_sqlite(work: Path) -> Path:
    (work / "Cargo.toml").write_text(MANIFEST)
    command = ["cargo", "metadata", "--quiet", "--format-version", "1"]
    packages = json.loads(subprocess.check_output(command, cwd=work))["packages"]
    crate = next(package for package in packages if package["name"] == "libsqlite3-sys")
    return Path(crate["manifest_path"]).parent / "sqlite3/sqlite3.c"


def find_compiler(prefix: Path) -> tuple[str, Path] | None:
    for plugin in sorted(prefix.glob("lib/opmeter/llvm-*.so"), reverse=True):
        if clang := shutil.which(plugin.stem.replace("llvm", "clang")):
            return clang, plugin
    return None


def race(jobs: dict[str, tuple[list[str], dict[str, str]]]) -> dict[str, float]:
    """Runs each command with its added environment, and gives each one's processor seconds."""
    processors = sorted(os.sched_getaffinity(0))[: len(jobs)]
    running = {
        name: os.posix_spawn(command[0], command, os.environ | added)
        for name, (command, added) in jobs.items()
    }
    seconds = {}
    turn = 0
    while running:
        turn += 1
        for position, (name, process) in enumerate(list(running.items())):
            os.sched_setaffinity(
                process, {processors[(position + turn) % len(jobs) % len(processors)]}
            )
            ended, status, usage = os.wait4(process, os.WNOHANG)
            if ended:
                del running[name]
                seconds[name] = usage.ru_utime + usage.ru_stime if status == 0 else 0.0
        time.sleep(TURN_SECONDS)
    if not all(seconds.values()):
        sys.exit("a compile failed")
    return seconds


def main() -> int:
    prefix, work = Path(sys.argv[1]), Path(sys.argv[2])
    found = find_compiler(prefix)
    if not found:
        skip = Path(__file__).resolve().parents[2] / "tools/scripts/skip"
        return subprocess.call([skip, "no LLVM plugin with a matching clang-MAJOR is installed"])
    clang, plugin = found
    work.mkdir(parents=True, exist_ok=True)
    source = Path(sys.argv[3]) if len(sys.argv) > 3 else fetch_sqlite(work)

    def job(name: str, sizes: str | None) -> tuple[list[str], dict[str, str]]:
        command = [clang, "-O2", "-w", "-c", str(source), "-o", f"{work}/{name}.o"]
        if sizes is None:
            return command, {}
        added = {
            "OPMETER_OUTPUT": f"{work}/{name}.opm",
            "OPMETER_FORMAT": "capture",
            "OPMETER_LLVM_SIZES": sizes,
        }
        return [*command, f"-fpass-plugin={plugin}"], added

    seconds = race({"plain": job("plain", None), "off": job("off", "0"), "on": job("on", "1")})
    if len({(work / f"{name}.o").read_bytes() for name in seconds}) != 1:
        sys.exit("the plugin changed the object file")
    report = subprocess.check_output(
        [prefix / "bin/opmeter", "report", work / "off.opm", "--format", "json"]
    )
    spans = sum(row["count"] for row in json.loads(report)["passes"])
    if not spans:
        sys.exit("the plugin recorded nothing")

    off, on = seconds["off"] / seconds["plain"], seconds["on"] / seconds["plain"]
    verdict = "holds" if off <= TARGET else "MISSES"
    print(f"{Path(clang).name} -O2 {source.name}: {seconds['plain']:.1f} s, {spans:,} spans")
    print(f"compile with the plugin, sizes off  {off:.3f}x  <= {TARGET}x  {verdict}")
    print(f"compile with the plugin, sizes on   {on:.3f}x  (no target)")
    return 0


if __name__ == "__main__":
    sys.exit(main())
