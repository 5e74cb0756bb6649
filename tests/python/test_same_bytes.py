"""Every format still gives all that commit 5e6b916 gave for the committed captures.

What has been added to a format since is taken out first, but only where it has the value that it
must have for these captures. The rest must be the same, byte for byte, but for the layout of
the tables in `text`, which is for people. Of a diff, the keys, rows and verdicts count.

Each line of tests/fixtures/capture/digests.txt has the digest of an output, then the arguments of
the command that wrote it. To make the list again, build that commit and run:

    python tests/python/test_same_bytes.py BUILD/stage/bin/opmeter
"""

import gzip
import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "fixtures/capture"
DIGESTS = FOLDER / "digests.txt"
SMALL, REAL = "every_field.v1.opm", "lstm_while_if.v1.opm"
VIEWS = [
    "--group type --sort total",
    "--group graph --sort name",
    "--group layer --phase warmup",
    "--sort order --top all",
    "--sort count --top all",
    "--sort p99 --filter add --graph 4",
    "--sort excess --peak-flops 8e10 --peak-bandwidth 2e10 --color always",
]
# The members that JSON has gained. None is the first of its object.
ADDED_MEMBERS = [
    '"variant":""',
    '"device":""',
    '"worker_ns":null',
    '"worker_threads":null',
    '"helping_ns":0',
    '"source":null',
    '"least_roofline_share":[^,}]+',
    '"rates_are_bounds":(true|false)',
    '"inner_uncertain_ns":0',
    '"opaque":false',
    '"is_track":false',
    '"unsampled_ns":0',
    '"fate":null',
    '"tokens(_per_second)?":null',
    r'"(details|open_spans|warnings|slowest|last_events)":\[\]',
    '"(details|open_spans)_omitted":0',
]
ADDED_COLUMNS = (
    rb",variant,device,worker_ns,worker_threads,helping_ns,run_count,sampled_count,source(?=\r\n)"
    rb"|,,,,,0,(\d*),\1,(?=\r\n)"
)
# What only the page's script reads. test_page.py checks what it makes of that.
ADDED_TO_PAGE = rb',\n"options":.*?(?=,\n"paths_omitted")|,\n"kept_runs":\[\]'
# The findings, and the ops that an operator replaced.
ADDED_ARRAYS = (
    rb',\n?"findings":\[(\n?{"model".*,"message":"([^"\\]|\\.)*"},?)*\n?\]'
    rb'|(?<=[}\]]),"replaces":\[(\n?{"index":\d+,"type":("\w*"|null)},?)*\n?\](?=})'
)
# Every run of these captures was sampled.
SAMPLED_COUNT = rb'("count":(\d+),.*),"sampled_count":\2(?=[,}])'
# The table of `text` that sets several models side by side.
ADDED_TABLE = rb"\n.*Runs of each model.*\n(.+\n)+"

FINDING = rb"(?m)^(\x1b\[\d+m)?  (finding|STALLS|in) {3,}.*\n((\x1b\[\d+m)? {12}\S.*\n)*"

# Footnotes of `text` that have been reworded, and what they said.
REWORDED = {
    b">= and < The clock or the trace": b">= The trace",
    b"<= and > A bound: the clock or the trace": b"<= An upper bound: the trace",
}

DIFF_SETTINGS = ["version", "base_captures", "new_captures", "phase", "threshold", "max_drift"]
TOTAL_KEYS = ["model", "verdict", "per", "change"]
ROW_KEYS = ["kind", "graph", "parent", "index", "type", "name", "base_calls", "new_calls"]
# A diff now has one statistic throughout, so these only have to be there.
CORRECTED_KEYS = {"statistic", "base_ns", "new_ns", "change_ns", "noise"}


def cases(program: Path) -> Iterator[str]:
    """The arguments of each case, with every format that the program has."""
    usage = subprocess.check_output([program, "report", "--help"], text=True)
    formats = re.findall(r"--format .*possible values: (.*)\]", usage)[0].split(", ")
    for inputs in [SMALL, REAL, f"{SMALL} {REAL} {REAL}"]:
        yield from (f"report {inputs} -f {name}" for name in formats)
    for view in VIEWS:
        yield from (f"report {SMALL} {REAL} -f {name} {view}" for name in ["text", "csv", "json"])
    sides = f"{REAL} {REAL}", f"{REAL} {SMALL} {REAL}"
    for base, new in [sides, sides[::-1], (SMALL, SMALL)]:
        yield f"diff --base {base} --new {new} -f json"


def as_released(program: Path, name: str, output: bytes) -> bytes:
    """The part of a format's output that the release also had."""
    if name == "pprof":
        return gzip.decompress(output)
    if name == "capture":
        # A capture's layout has a version of its own, so what counts is what it holds.
        held = subprocess.check_output([program, "report", "-f", "json"], input=output)
        return as_released(program, "json", held)
    if name == "html":
        # The page's script is free to change. Its data is not.
        data = re.findall(rb'type="application/json">(.*?)</script>', output, re.DOTALL)[0]
        return as_released(program, "json", re.sub(ADDED_TO_PAGE, b"", data, flags=re.DOTALL))
    if name == "prometheus":
        return re.sub(rb"(?m)^.*opmeter_sampled_runs_total.*\n", b"", output)
    if name == "json":
        output = re.sub(rb'\n{"key":"high_overhead","message":"[^"]*"}', b"", output)
        output = re.sub(ADDED_ARRAYS, b"", output)
        output = re.sub(SAMPLED_COUNT, rb"\1", output)
        return re.sub(f",\n?({'|'.join(ADDED_MEMBERS)})(?=[,}}])".encode(), b"", output)
    if name in ("text", "short"):
        output = re.sub(
            rb".*ADVICE +The profiler took over 5%.*\n.*OPMETER_OVERHEAD.*\n", b"", output
        )
        output = re.sub(ADDED_TABLE, b"", output)
        for new, old in REWORDED.items():
            output = output.replace(new, old)
    return re.sub(ADDED_COLUMNS, b"", output) if name == "csv" else output


def without_layout(text: bytes, is_grouped: bool) -> bytes:
    """A report's sentences, and the first two figures of each row of its tables of ops.

    The other columns give way to names, and names to them.
    """
    text = re.sub(FINDING, b"", text)
    text = re.sub(rb'; it may reach the "at most" figure|  By medians, each call.*\n', b"", text)
    if is_grouped:
        # A group's work was the mean of its calls, and is now their sum in a run.
        text = re.sub(rb"Work of .*\n(.+\n)+", b"", text)
    lines, is_table = [], False
    for line in text.split(b"\n"):
        cells = re.split(rb" {2,}", re.sub(rb"^(\x1b\[\d+m)? *", b"", line))
        is_table = line != b"" and (is_table or cells[0] in (b"self%", b"FLOPs", b"above"))
        lines.append(b"  ".join(cells[:2]) if is_table else line)
    return b"\n".join(lines)


def released_diff(output: bytes) -> bytes:
    diff = json.loads(output)
    assert {"notes", "drift"} <= diff.keys()
    kept = [diff[key] for key in [*DIFF_SETTINGS, "verdict", "new_failures"]]
    for table, keys in [("totals", TOTAL_KEYS), ("changes", TOTAL_KEYS + ROW_KEYS)]:
        assert all(entry.keys() >= CORRECTED_KEYS for entry in diff[table])
        kept.append(sorted(json.dumps([entry[key] for key in keys]) for entry in diff[table]))
    return json.dumps(kept).encode()


def digest(program: Path, arguments: str) -> str:
    """Covers the exit status and the output."""
    words = arguments.split()
    result = subprocess.run([program, *words], cwd=FOLDER, capture_output=True)
    assert result.stdout, f"{arguments}: {result.stderr!r}"
    output = as_released(program, words[words.index("-f") + 1], result.stdout)
    if words[0] == "diff":
        output = released_diff(result.stdout)
    elif re.match(r"report .* -f (text|short)\b", arguments):
        output = without_layout(output, "--group" in words)
    return hashlib.sha256(bytes([result.returncode]) + output).hexdigest()[:16]


def test_every_format_gives_the_stored_bytes(stage: Path) -> None:
    stored = [line.split(" ", 1) for line in DIGESTS.read_text().splitlines()]
    assert stored
    program = stage / "bin/opmeter"
    assert [arguments for wanted, arguments in stored if digest(program, arguments) != wanted] == []


if __name__ == "__main__":
    reference = Path(sys.argv[1]).resolve()
    DIGESTS.write_text("".join(f"{digest(reference, case)} {case}\n" for case in cases(reference)))
