"""Measures `opmeter diff` on real TFLite runs, and how merging grows with the number of files."""

import argparse
import itertools
import json
import os
import resource
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CAPTURES_A_SIDE = 3
COMPARISONS = 20
SLOWDOWN = 0.2
# The slowdown goes into each of this many of the largest ops in turn.
MAJOR_OPS = 5
FEW_CAPTURES, MANY_CAPTURES = 250, 1000


@dataclass
class Bench:
    opmeter: Path
    recorder: Path
    model: Path
    folder: Path
    seconds: float

    def record(self, name: str, *slowdown: object) -> list[Path]:
        """One process after another, as a user would record one build and then the next."""
        paths = [self.folder / f"{name}-{number}.opm" for number in range(CAPTURES_A_SIDE)]
        for path in paths:
            arguments = [self.recorder, self.model, path, self.seconds, *slowdown]
            subprocess.run([str(argument) for argument in arguments], check=True)
        return paths

    def ask(self, *arguments: str | Path) -> Any:
        result = subprocess.run(
            [self.opmeter, *arguments, "--format", "json"], stdout=subprocess.PIPE, check=False
        )
        if result.returncode not in (0, 1):
            sys.exit(f"opmeter exited with {result.returncode}")
        return json.loads(result.stdout)

    def merge_seconds(self, captures: list[Path]) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command: list[str | Path] = [self.opmeter, "report", *captures]
        # It would warn that the same captures come again and again.
        quiet = subprocess.DEVNULL
        subprocess.run([*command, "--format", "short", "-o", os.devnull], stderr=quiet, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def print_row(what: str, measured: str, target: str = "", holds: bool = True) -> None:
    outcome = "" if not target else "holds" if holds else "MISSES"
    print(f"{what:<58}  {measured:>9}  {target:<12}  {outcome}".rstrip(), flush=True)


def measure_diff(bench: Bench) -> None:
    ops = bench.ask("report", *bench.record("survey"))["ops"]
    major_ops = sorted(ops, key=lambda op: -op["p50_ns"] * op["count"])[:MAJOR_OPS]
    false_alarms = ranked_first = flagged = 0
    for number, op in zip(range(COMPARISONS), itertools.cycle(major_ops), strict=False):
        same = bench.record(f"{number}-same")
        base = bench.record(f"{number}-base")
        slow = bench.record(f"{number}-slow", op["graph"], op["index"], SLOWDOWN)
        false_alarms += (
            bench.ask("diff", "--base", *base, "--new", *same)["verdict"] == "regression"
        )
        first = bench.ask("diff", "--base", *base, "--new", *slow)["changes"][0]
        if (first["graph"], first["index"]) == (op["graph"], op["index"]):
            ranked_first += 1
            flagged += first["verdict"] == "regression"
    total = f"of {COMPARISONS}"
    print_row(
        "diff: false alarms on the same build",
        f"{false_alarms} {total}",
        "at most 1",
        false_alarms <= 1,
    )
    print_row(
        "diff: a 20% slowdown in a major op ranks first",
        f"{ranked_first} {total}",
        "at least 19",
        ranked_first >= 19,
    )
    print_row(
        "diff: and is judged a regression", f"{flagged} {total}", "at least 18", flagged >= 18
    )


def measure_merge(bench: Bench) -> None:
    recorded = itertools.cycle(sorted(bench.folder.glob("*.opm")))
    captures = list(itertools.islice(recorded, MANY_CAPTURES))
    rounds = [
        (bench.merge_seconds(captures[:FEW_CAPTURES]), bench.merge_seconds(captures))
        for _ in range(3)
    ]
    few, many = map(min, zip(*rounds, strict=True))
    growth = (many / MANY_CAPTURES) / (few / FEW_CAPTURES)
    print_row("merge: CPU time for 1,000 captures", f"{many:.2f} s")
    print_row(
        "merge: time a capture, among 1,000 over among 250",
        f"{growth:.2f}x",
        "at most 1.25",
        growth <= 1.25,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("opmeter", "recorder", "model", "folder"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=0.25, help="the length of one capture")
    bench = Bench(**vars(parser.parse_args()))
    bench.folder.mkdir(parents=True, exist_ok=True)
    print(f"{bench.model.name}, {CAPTURES_A_SIDE} captures a side of {bench.seconds} s each")
    measure_diff(bench)
    measure_merge(bench)


if __name__ == "__main__":
    main()
