"""Traces that real tools write during the test, against each tool's own summary."""

import collections
import json

import pytest
from run_hosts import FIXTURES, MINILM_FLOPS, QUIET_HOSTS, runs_of, total

TRAINING = """
    import json, torch
    from torch import nn, profiler

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, stride=2, padding=1), nn.ReLU())
            self.head = nn.Linear(8 * 16 * 16, 10)

        def forward(self, x):
            return self.head(self.stem(x).flatten(1))

    net, x = Net(), torch.randn(4, 3, 32, 32)
    optimizer = torch.optim.SGD(net.parameters(), 0.1)
    steps = profiler.schedule(wait=0, warmup=1, active=3, repeat=1)
    options = dict(record_shapes=True, with_flops=True, profile_memory=True, with_stack=STACK)
    with profiler.profile(schedule=steps, **options) as own:
        for _ in range(4):
            with profiler.record_function("forward"):
                loss = net(x).sum()
            loss.backward()
            optimizer.step()
            own.step()
    own.export_chrome_trace("trace.json")
    figures = "count self_cpu_time_total cpu_time_total flops cpu_memory_usage".split()
    table = {row.key: [getattr(row, name) for name in figures] for row in own.key_averages()}
    print(json.dumps(table))
"""


@pytest.fixture
def report(opmeter):
    return lambda *words: json.loads(opmeter("report", *words, "-f", "json").stdout)


@pytest.mark.heavy
@pytest.mark.parametrize("version", ["2.13.0", "2.7.1"])
@pytest.mark.parametrize("has_stack", [False, True])
def test_pytorch_agrees_with_its_own_table(
    run, host_env, script, report, tmp_path, version, has_stack
):
    python = host_env(f"pytorch-{version}") / "bin/python"
    program = script(TRAINING.replace("STACK", str(has_stack)))
    table = json.loads(run(python, program, cwd=tmp_path).stdout.splitlines()[-1])
    result = report(tmp_path / "trace.json")
    (runs,) = result["runs"]
    assert runs["count"] == table["ProfilerStep*"][0] == 3
    assert runs["total_ns"] == pytest.approx(1000 * table["ProfilerStep*"][2], abs=10)
    selves = total(result["ops"], "self_ns")
    assert {name for name in table if name.startswith("aten::")} <= selves.keys()
    # Its table leaves out a call that is the only child of one with the same name.
    counts = total(result["ops"], "count")
    alike = [name for name in selves if counts[name] == table[name][0]]
    assert len(alike) >= len(selves) - 3
    for name in selves.keys() if has_stack is False else alike:
        assert selves[name] == pytest.approx(1000 * table[name][1], abs=100), name
    flops = total(result["ops"], "total_flops")
    assert [flops[name] for name in ("aten::addmm", "aten::mm")] == [
        table[name][3] for name in ("aten::addmm", "aten::mm")
    ]
    forward = [name for name in flops if "conv" in name and "backward" not in name]
    assert [flops[name] for name in forward] == [table["aten::conv2d"][3]]
    (addmm,) = [op for op in result["ops"] if op["type"] == "aten::addmm"]
    assert 3 * addmm["memory_mean_bytes"] == table["aten::addmm"][4] > 0
    if has_stack:
        layers = total(result["ops"], "total_flops", "layer")
        assert layers.keys() == {"Sequential_0.Conv2d_0", "Linear_0", None}
    else:
        everything = runs["attributed_ns"] + runs["unattributed_ns"]
        assert everything == pytest.approx(1000 * sum(row[1] for row in table.values()), rel=1e-4)
        assert result["losses"] == {}


@pytest.mark.heavy
def test_pytorch_gives_the_live_adapters_rows(attached, host_env, script, report, tmp_path):
    program = script(TRAINING.replace("STACK", "False"))
    live = attached(host_env("pytorch-2.13.0") / "bin/python", program).report
    ours = total(report(tmp_path / "trace.json")["ops"], "total_flops")
    theirs = total(live["ops"] + live["warmup"]["ops"], "total_flops")
    assert len(ours) == 4
    assert {name: 4 * flops for name, flops in ours.items()} == {
        name: 3 * flops for name, flops in theirs.items()
    }


@pytest.mark.heavy
@pytest.mark.parametrize("version", ["1.32.0", "1.25.1"])
def test_onnx_runtime_gives_its_own_sums_and_the_live_adapters_rows(
    attached, venv, real_model, report, tmp_path, version
):
    python = venv(f"onnxruntime-{version}") / "bin/python"
    command = python, FIXTURES / "minilm.py", "onnxruntime", real_model("minilm.onnx"), "4"
    live = attached(*command, "counts.json").report
    (trace,) = tmp_path.glob("onnxruntime_profile*.json")
    result = report(trace, "--warmup", "1")

    def rows(ops):
        keys = "type", "layer", "category", "count", "operands", "results", "flops", "bytes"
        return {op["name"]: [op[key] for key in keys] for op in ops}

    assert rows(result["ops"]) == rows(live["ops"])
    flops = total(result["ops"], "total_flops")
    assert flops["MatMul"] + flops.get("FusedMatMul", 0) == 3 * MINILM_FLOPS
    own = collections.Counter()
    for event in json.loads(trace.read_text()):
        own[event["args"].get("op_name", event["name"])] += 1000 * event["dur"]
    whole = report(trace)
    assert total(whole["ops"], "total_ns").items() <= own.items()
    assert whole["runs"][0]["total_ns"] == own["model_run"]


BRANCHES = """
    import os, numpy, onnxruntime as ort
    from onnx import parser

    def profile(name, text, feeds, is_parallel=False):
        options = ort.SessionOptions()
        options.enable_profiling, options.intra_op_num_threads = True, 1
        if is_parallel:
            options.execution_mode, options.inter_op_num_threads = ort.ExecutionMode.ORT_PARALLEL, 2
        model = parser.parse_model('<ir_version: 9, opset_import: ["" : 17]>' + text)
        session = ort.InferenceSession(model.SerializeToString(), options)
        for feed in feeds:
            session.run(None, feed)
        os.rename(session.end_profiling(), name + ".json")

    big, small = numpy.ones((256, 256), "f"), numpy.ones((4, 4), "f")
    for name, label in [("unnamed", ""), ("named", '["/layer/MatMul"]')]:
        text = f'''g (bool c, float[256, 256] big, float[4, 4] small) => (float[m, m] y) {{
            y = If(c) <then_branch = t () => (float[256, 256] a) {{ {label} a = MatMul(big, big) }},
                       else_branch = e () => (float[4, 4] b) {{ {label} b = MatMul(small, small) }}>
        }}'''
        feeds = [{"c": numpy.array(at > 0), "big": big, "small": small} for at in range(5)]
        profile(name, text, feeds)
    text = '''g (float[256, 256] big) => (float[256, 256] y) {
        [first] a = MatMul(big, big)
        [second] y = MatMul(a, big)
    }'''
    profile("parallel", text, [{"big": big}] * 5, True)
"""


def test_branches_stay_apart_and_parallel_nodes_count_in_their_run(
    run, venv, script, report, tmp_path
):
    run(venv("onnxruntime-1.32.0") / "bin/python", script(BRANCHES), cwd=tmp_path, env=QUIET_HOSTS)
    for name in ["unnamed", "named"]:
        result = report(tmp_path / f"{name}.json")
        assert runs_of(result) == {("", ""): 5}
        products = [(op["count"], op["flops"]) for op in result["ops"] if op["type"] == "MatMul"]
        assert sorted(products) == [(1, 2 * 4**3), (4, 2 * 256**3)]
    result = report(tmp_path / "parallel.json", "--warmup", "1")
    (runs,) = result["runs"]
    assert total(result["ops"], "count", "name") == {"first": 4, "second": 4}
    assert runs["count"] == 4 and result["spans"] == []
    assert runs["worker_ns"] == sum(op["self_ns"] for op in result["ops"])


SOURCES = {
    "heavy.h": "#include <map>\n#include <string>\n"
    "template <class T> T count(T key) { std::map<T, T> all; all[key]; return all.size(); }\n",
    "slow.cpp": '#include "heavy.h"\nlong slow(int at) { return count(at) + count(1L + at); }\n',
    "quick.cpp": "int quick(int at) { return at + 1; }\n",
}


def covered_us(events):
    covered = reached = 0
    for start, end in sorted((event["ts"], event["ts"] + event["dur"]) for event in events):
        covered += max(0, end - max(start, reached))
        reached = max(reached, end)
    return covered


@pytest.mark.parametrize("version", ["14", "19"])
def test_a_build_agrees_with_clangs_totals_and_names_what_was_slow(
    run, tool, opmeter, report, tmp_path, version
):
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)
    compiler = tool(f"clang++-{version}")
    run(compiler, "-O1", "-c", "-ftime-trace", "slow.cpp", "quick.cpp", cwd=tmp_path)
    events = json.loads((tmp_path / "slow.json").read_text())["traceEvents"]
    result = report(tmp_path / "slow.json")
    passes = {row["name"]: row for row in result["passes"]}
    totals = {event["name"][6:]: event for event in events if event["name"].startswith("Total ")}
    assert len(totals) > 50 and result["losses"]["summed_trace_event"] > 1000
    for name in totals.keys() - {"RunPass", "RunLoopPass", "Source"}:
        seen = [event for event in events if event["name"] == name]
        # clang 19 misses a call in its total if a file that was included inside it is still open.
        expected_us = max(totals[name]["dur"], covered_us(seen))
        assert abs(passes[name]["total_ns"] / 1000 - expected_us) <= len(seen), name
        assert passes[name]["count"] >= max(len(seen), totals[name]["args"]["count"]), name
    included = sum(event["name"] == "Source" and event["ph"] in "Xb" for event in events)
    assert passes["Source"]["count"] >= included > 10
    assert sum(row["self_ns"] for row in passes.values()) == passes["ExecuteCompiler"]["total_ns"]

    text = opmeter("report", ".", "--top", "all", cwd=tmp_path).stdout
    tables = {part.split(",")[0]: part.splitlines()[2:] for part in text.split("\n\n")}
    assert "slow" in tables["Files"][0] and "quick" in tables["Files"][1]
    assert tables["Headers"][0].endswith(" heavy.h")
    assert any(line.endswith(" count<int>") for line in tables["Templates"])
    assert any(
        line.split()[-2:] == ["2", "count<>"] or line.split()[-2:] == [">=2", "count<>"]
        for line in tables["Templates with any arguments"]
    )
    functions = "\n".join(tables["Functions"])
    assert "std::" in functions and " _Z" not in functions
