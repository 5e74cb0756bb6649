"""Imports large traces: memory on 1 GB, speed beside Python's json.load, and an XSpace's growth."""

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
XSPACE = SAMPLE.with_name("jax_scan.xplane.pb")
# About where XLA cuts its JSON short.
USUAL_EVENTS = 1_000_000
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


def write_xspace(path: Path, events: int) -> int:
    """Writes a real jax program, and a host that runs it again and again. Returns the op calls."""
    sys.path.insert(0, str(SAMPLE.parents[2] / "python"))
    from xspace import field, varint

    def entry(table: int, key: int, name: str) -> bytes:
        return bytes(field(table, field(1, key) + field(2, field(1, key) + field(2, name))))

    def event(name: int, stats: bytes) -> tuple[bytes, bytes]:
        """What comes before and after its time, which always takes seven bytes."""
        rest = field(3, 900_000) + stats
        return b"\x22" + varint(len(rest) + 10) + field(1, name) + b"\x10", rest

    ops = ["ynn_fusion", "wrapped_tanh", "wrapped_add", "copy.6"]
    stats = ["hlo_op", "hlo_module", "run_id", "jit_model", *ops]
    tables = b"".join(entry(4, key, name) for key, name in enumerate(ops, 1))
    tables += b"".join(entry(5, key, name) for key, name in enumerate(stats, 1))
    per_run, start_ps = 1000, 1 << 42

    def run(number: int) -> bytes:
        shared = field(4, field(1, 2) + field(7, 4))
        shared += field(4, field(1, 3) + field(4, (1 << 21) + number))
        kinds = [
            event(op + 1, field(4, field(1, 1) + field(7, op + 5)) + shared) for op in range(4)
        ]
        first = start_ps + number * per_run * 10**6
        return b"".join(varint(first + at * 10**6).join(kinds[at % 4]) for at in range(per_run))

    runs = events // per_run
    line_bytes = runs * len(run(0))
    head = field(2, "/host:CPU") + b"\x1a" + varint(line_bytes)
    with path.open("wb") as file:
        file.write(XSPACE.read_bytes())
        file.write(b"\x0a" + varint(len(head) + line_bytes + len(tables)) + head)
        file.writelines(map(run, range(runs)))
        file.write(tables)
    return runs * per_run


def race_xspaces(opmeter: str, folder: str, events: int, rounds: int) -> tuple[float, float]:
    """Returns the time for ten times the events over that for `events`, and the peak megabytes."""
    report = subprocess.check_output([opmeter, "report", XSPACE, "--format", "json"])
    own_calls = sum(op["count"] for op in json.loads(report)["ops"])
    paths = {Path(folder, f"{scale}.xplane.pb"): scale * events for scale in (1, 10)}
    calls = {path: own_calls + write_xspace(path, count) for path, count in paths.items()}
    pairs = [[run_import(opmeter, path, calls[path]) for path in paths] for _ in range(rounds)]
    growth = statistics.median(large[0] / usual[0] for usual, large in pairs)
    return growth, max(large[1] for _, large in pairs)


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
    parser.add_argument("--events", type=int, default=USUAL_EVENTS)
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
        trace.unlink()
        growth, xspace_peak = race_xspaces(args.opmeter, folder, args.events, max(args.rounds, 3))

    ratio = statistics.median(python / us for python, us in zip(theirs, ours, strict=True))
    speed = f"{ratio:.1f}x ({compared / statistics.median(ours):.0f} MB/s)"
    peak = max(peaks)
    xspace = f"XSpace of {10 * args.events:,} events"
    results = [
        row(f"import {args.megabytes} MB: peak memory", f"{peak:.0f} MB", "< 200 MB", peak < 200),
        row(f"import {compared} MB: speed over json.load", speed, ">= 3x", ratio >= 3),
        row(f"{xspace}: time over a tenth", f"{growth:.1f}x", "<= 12x", growth <= 12),
        row(f"{xspace}: peak memory", f"{xspace_peak:.0f} MB", "< 200 MB", xspace_peak < 200),
    ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
