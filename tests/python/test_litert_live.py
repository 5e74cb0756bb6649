"""The live files of real LiteRT hosts that die, or leave through `_exit`."""

import json

import test_litert as basics
from test_litert import nodes, run_counts

models, scenario = basics.models, basics.scenario

DEATHS = 200


def calls(report):
    keys = ("graph", "parent", "index", "type")
    return {tuple(row[key] for key in keys): row["count"] for row in report["ops"]}


def check_death(known, found, in_one_run):
    runs = sum(run_counts(found).values())
    assert known["finished"] <= runs <= known["started"]
    invokes = sum(one["count"] for one in found["telemetry"] if one["name"] == "Invoke")
    assert runs <= invokes <= known["started"]
    assert set(found["losses"]) <= {"open_span", "timeline_dropped"}
    assert all(row["self_ns"] <= row["total_ns"] for row in found["ops"])

    counted, measured = calls(found), runs
    assert counted.keys() <= in_one_run.keys()
    if known["has_budget"]:
        # A partition this small has no operators under a budget.
        measured = sum(one["sampled_count"] for one in found["runs"])
        in_one_run = {key: count for key, count in in_one_run.items() if key[1] is None}
    in_progress = known["started"] - runs
    for key, count in in_one_run.items():
        assert measured * count <= counted.get(key, 0) <= (measured + in_progress) * count, key

    named = [[span["graph"], span["index"]] for span in found["open_spans"] if span["kind"] == "op"]
    if named or not known["has_budget"]:
        assert named[: len(known["kernels"])] == known["kernels"]


def test_a_host_that_is_killed_at_any_moment(root, run, compile_c, tflite_runtime, read, tmp_path):
    linking = tflite_runtime, f"-Wl,-rpath,{tflite_runtime.parent}"
    program = compile_c(root / "tests/fixtures/litert/doomed.c", *linking)
    model = root / "examples/tflite/lstm_while_if.tflite"
    lines = run(program, model, str(2 + DEATHS), cwd=tmp_path).stdout.splitlines()
    hosts = [json.loads(line) for line in lines]
    in_one_run = [calls(read(f"{number}.live")) for number in range(2)]
    assert len(hosts) == 2 + DEATHS and sum(in_one_run[0].values()) == 277
    for number, known in enumerate(hosts[2:], 2):
        check_death(known, read(f"{number}.live"), in_one_run[known["xnnpack"]])
        (tmp_path / f"{number}.live").unlink()
    # The test is worth little unless many died in a node of the loop's body.
    assert sum(len(known["kernels"]) == 2 for known in hosts) >= 10


def test_the_workers_of_a_pool_leave_their_profiles(scenario, models, read, tmp_path):
    (tmp_path / "workers").mkdir()
    options = {"live": "workers/%p.live", "output": "report-%p.json", "warmup": 0}
    workers = json.loads(scenario("pool", models["zoo"], options, 40).stdout)
    assert not list(tmp_path.glob("report-*"))
    for worker in set(workers):
        assert run_counts(read(f"workers/{worker}.live")) == {"zoo": workers.count(worker)}
    merged = read("workers")
    assert run_counts(merged) == {"zoo": 40} and not merged["open_spans"]
    assert {row["count"] for row in merged["ops"]} == {40}
    assert all(row["flops"] for row in nodes(merged))


def test_a_pool_that_was_not_changed_for_it(shared, run, venv, stage, read, tmp_path):
    script = shared / "cases/hosts/multiprocessing_pool.py"
    env = {"PREFIX": stage, "OPMETER_LIVE": tmp_path / "%p.live"}
    # It fails when it finds no reports in a folder of its own, which `_exit` never lets it have.
    result = run(venv(basics.NEWEST) / "bin/python", script, env=env, status=1)
    assert result.stdout == "reports: []\n"
    merged = read(".")
    assert sum(run_counts(merged).values()) + sum(run_counts(merged["warmup"]).values()) == 40
