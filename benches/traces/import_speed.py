"""Imports large traces: peak memory on 1 GB, and speed beside Python's json.load."""

import argparse
import gzip
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAMPLE = Path(__file__).parents[2] / "tests/fixtures/traces/jax_mlp_loop.trace.json.gz"
# Only the call is timed: not Python's start, nor freeing what it loaded.
JSON_LOAD = """
import json, os, sys, time
start = time.perf_counter()
trace = json.load(open(sys.argv[1]))
print(time.perf_counter() - start, flush=True)
os._exit(0)
"""


def write_trace(path: Path, size: int) -> int:
    """Repeats a real jax trace at later times, shuffled. Returns the number of op calls."""
    sample = json.loads(gzip.decompress(SAMPLE.read_bytes()))
    events = [e for e in sample["traceEvents"] if e.get("ph") == "X"]
    lines = []
    for event in events:
        # A copy's number goes in front of each time and run id.
        copy = event | {"ts": f"@{event['ts']:09.3f}@"}
        if "run_id" in event.get("args", {}):
            copy["args"] = event["args"] | {"run_id": "#" + event["args"]["run_id"][-3:]}
        text = json.dumps(copy, separators=(",", ":"))
        lines.append(text.replace('"@', "#").replace('@"', ""))
    template = ",".join(lines) + ","
    copies = list(range(1, size // len(template) + 2))
    random.Random(1).shuffle(copies)
    with path.open("w") as file:
        file.write('{"traceEvents":[')
        for number in copies:
            file.write(template.replace("#", str(number)))
        file.write("{}]}")
    return len(copies) * sum("hlo_op" in event.get("args", {}) for event in events)


def run_import(opmeter: str, trace: Path, calls: int) -> tuple[float, float]:
    """Returns the whole command's seconds and its peak resident megabytes."""
    report = trace.with_name("report.json")
    start = time.perf_counter()
    with report.open("w") as out:
        child = subprocess.Popen([opmeter, "report", trace, "--format", "json"], stdout=out)
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0 or sum(op["count"] for op in json.loads(report.read_text())["ops"]) != calls:
        sys.exit("the import failed, or lost calls")
    return seconds, usage.ru_maxrss * 1024 / 1e6


def row(what: str, measured: str, target: str, holds: bool) -> bool:
    print(f"{what:<52} {measured:>22}  {target:<9} {'holds' if holds else 'MISSES'}")
    return holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opmeter")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()

    ours, theirs, peaks = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        calls = write_trace(trace, args.megabytes * 10**6)
        peaks.append(run_import(args.opmeter, trace, calls)[1])
        # json.load takes about six times the file's size, which should fit twice over.
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        compared = min(args.megabytes, memory // 12 // 10**6)
        if compared < args.megabytes:
            calls = write_trace(trace, compared * 10**6)
        for _ in range(args.rounds):
            seconds, peak = run_import(args.opmeter, trace, calls)
            ours.append(seconds)
            peaks.append(peak)
            theirs.append(float(subprocess.check_output([sys.executable, "-c", JSON_LOAD, trace])))

    ratio = statistics.median(python / us for python, us in zip(theirs, ours, strict=True))
    speed = f"{ratio:.1f}x ({compared / statistics.median(ours):.0f} MB/s)"
    peak = max(peaks)
    results = [
        row(f"import {args.megabytes} MB: peak memory", f"{peak:.0f} MB", "< 200 MB", peak < 200),
        row(f"import {compared} MB: speed over json.load", speed, ">= 3x", ratio >= 3),
    ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
