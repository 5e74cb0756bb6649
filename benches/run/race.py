"""How much `opmeter run` slows each host: race.py STAGE FOLDER [HOST...].

Each way of running a host is a process of its own, and they take turns. Processes differ by about a
percent for no reason of ours, so there are several generations, and a second plain process.
"""

import json
import os
import random
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
STAGE, FOLDER = map(Path, sys.argv[1:3])
GENERATIONS, ROUNDS = 4, int(os.environ.get("ROUNDS", "40"))
BUDGET_TARGET = 1.02
# A budget samples more of a process's first runs than it can pay for, so those are not timed.
EARLY_RUNS = 300
Command = list[str | Path]


def output_of(*command: str | Path) -> Path:
    return Path(
        subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    )


def prefix(name: str) -> Path:
    return output_of(ROOT / "tools/scripts/host-env", name)


def model(name: str) -> Path:
    return output_of(prefix("models") / "bin/python", ROOT / "tools/scripts/fetch_model.py", name)


@dataclass
class Host:
    command: Command
    # The runs in a turn, which takes about 50 ms.
    batch: int
    # With every run measured.
    target: float | None = None
    has_own_profiler: bool = True
    env: dict[str, str] = field(default_factory=dict)


def in_python(environment: str, host: str, path: Path) -> Command:
    return [prefix(environment) / "bin/python", HERE / "worker.py", host, path]


def llama(threads: int) -> Command:
    home, program = prefix("llama.cpp-9222"), FOLDER / "llama"
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", f"-isystem{home}/include", f"-L{home}/lib"]
    output_of(
        "cc",
        HERE / "llama.c",
        *flags,
        f"-Wl,-rpath,{home}/lib",
        "-lllama",
        "-lggml-cpu",
        "-lggml-base",
        "-o",
        program,
    )
    return [program, model("smollm2.gguf"), str(threads)]


def host_named(name: str) -> Host:
    if name.startswith("pytorch"):
        (packages,) = prefix("models").glob("lib/*/site-packages")
        tokens = name.split("-")[1]
        env = {"PYTHONPATH": str(packages), "OMP_NUM_THREADS": "1", "TOKENS": tokens}
        command = in_python("pytorch-2.13.0", "pytorch", model("minilm"))
        return Host(command, 128 // int(tokens), 1.03, env=env)
    if name == "onnxruntime":
        return Host(in_python("onnxruntime-1.32.0", name, model("minilm.onnx")), 5)
    if name == "openvino":
        return Host(in_python("openvino-2026.5.1", name, model("minilm.onnx")), 5, 1.03)
    if name == "llama.cpp":
        return Host(llama(1), 3, 1.03, has_own_profiler=False)
    if name == "llama.cpp-2-threads":
        # Idle threads must not spin during another process's turn.
        return Host(llama(2), 3, has_own_profiler=False, env={"KMP_BLOCKTIME": "1"})
    path = ROOT.parent / "shared/models/vww_96_float.tflite"
    path = path if path.exists() else ROOT / "examples/tflite/lstm_while_if.tflite"
    return Host(in_python("litert-2.4.1", "litert", path), 250, has_own_profiler=False)


class Worker:
    def __init__(self, command: Command, env: dict[str, str]) -> None:
        quiet = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        with open(FOLDER / "hosts.log", "a") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=os.environ | quiet | env,
            )

    def run(self, times: int) -> tuple[int, int]:
        """The time taken, and the resident bytes."""
        assert self.process.stdin and self.process.stdout
        print(times, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline().split()
        if not answer:
            sys.exit(f"a host failed; see {FOLDER}/hosts.log")
        return int(answer[0]), int(answer[1])


def under_the_command(report: str, *options: str) -> Command:
    return [STAGE / "bin/opmeter", "run", "-o", FOLDER / report, *options, "--"]


def recorded(report: str, expected_runs: int) -> tuple[int, int]:
    """The sampled runs and their events. A profiler that recorded nothing must not win."""
    data = json.loads((FOLDER / report).read_text())
    (runs,), events = data["runs"], sum(op["count"] for op in data["ops"] if op["model"])
    if runs["count"] != expected_runs - 1 or not events:
        sys.exit(f"{report} has {runs['count']} runs of {expected_runs - 1}, and {events} events")
    return runs["sampled_count"], events


def verdict(figure: float, target: float | None) -> str:
    return (
        "" if target is None else f"  target {target}: {'holds' if figure <= target else 'MISSED'}"
    )


def race(name: str) -> None:
    host = host_named(name)
    ways = {
        "plain": host.command,
        "a second plain process": host.command,
        "every run measured": under_the_command("all.json") + host.command,
        "a budget of 1%": under_the_command("budget.json", "--overhead", "1") + host.command,
    }
    if host.has_own_profiler:
        ways["its own profiler"] = [*host.command, "own"]
    times: dict[str, list[int]] = {way: [] for way in ways}
    warm_up = 20 * host.batch
    for _ in range(GENERATIONS):
        workers = {way: Worker(ways[way], host.env) for way in random.sample(list(ways), len(ways))}
        for worker in workers.values():
            worker.run(warm_up)
        workers["a budget of 1%"].run(EARLY_RUNS)
        for _ in range(ROUNDS):
            for way in random.sample(list(ways), len(ways)):
                times[way].append(workers[way].run(host.batch)[0])
        for worker in workers.values():
            worker.process.communicate()
    runs = warm_up + ROUNDS * host.batch
    (all_runs, events), (sampled, _) = (
        recorded("all.json", runs),
        recorded("budget.json", runs + EARLY_RUNS),
    )
    plain, share = times.pop("plain"), sampled / (runs + EARLY_RUNS)
    run_ms = statistics.median(plain) / host.batch / 1e6
    print(f"{name}: {run_ms:.2f} ms, {events // all_runs} events a run; {share:.0%} sampled")
    for way, taken in times.items():
        low, median, high = statistics.quantiles(a / b for a, b in zip(taken, plain, strict=True))
        whole = sum(taken) / sum(plain)
        # A median would leave out the few runs that a budget samples.
        judged = {
            "every run measured": (median, host.target),
            "a budget of 1%": (whole, BUDGET_TARGET),
        }
        figures = f"median {median:.3f} ({low:.2f} to {high:.2f}), in all {whole:.3f}"
        print(f"  {way:24}{figures}{verdict(*judged.get(way, (0, None)))}", flush=True)


def memory() -> None:
    output_of(
        prefix("onnxruntime-1.32.0") / "bin/python",
        ROOT / "tests/fixtures/run/onnx_models.py",
        FOLDER,
    )
    command = in_python("onnxruntime-1.32.0", "onnxruntime", FOLDER / "chain.onnx")
    worker = Worker(under_the_command("memory.json") + command, {})
    (_, early), (_, late) = worker.run(1001), worker.run(10_000)
    worker.process.communicate()
    events, growth = recorded("memory.json", 11_001)[1], late / early
    print(f"onnxruntime's memory after {events:,} events: {late / 1e6:.1f} MB, ", end="")
    print(f"{growth:.3f} times that after the first 200,000{verdict(growth, 1.01)}")


FOLDER.mkdir(parents=True, exist_ok=True)
ALL = [
    "pytorch-128-tokens",
    "pytorch-32-tokens",
    "onnxruntime",
    "openvino",
    "llama.cpp",
    "llama.cpp-2-threads",
    "litert",
    "memory",
]
for chosen in sys.argv[3:] or ALL:
    memory() if chosen == "memory" else race(chosen)
