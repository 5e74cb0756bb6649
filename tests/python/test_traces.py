"""Imports traces that real tools wrote, through the installed command."""

import collections
import csv
import gzip
import json
import random
import resource
import subprocess
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures/traces"
JAX = FIXTURES / "jax_mlp_loop.trace.json.gz"
JAX_COMPILE = FIXTURES / "jax_compile.trace.json.gz"
ONNX = FIXTURES / "onnxruntime_conv.json"
CLANG = FIXTURES / "clang_time_trace.json.gz"


@pytest.fixture
def report(opmeter):
    return lambda path: json.loads(opmeter("report", path, "--format", "json").stdout)


def text_of(path):
    return (
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    ).decode()


def events_of(trace):
    return trace["traceEvents"] if isinstance(trace, dict) else trace


def by_name(rows):
    return {row["name"]: row for row in rows}


@pytest.mark.parametrize("trace, runs", [(JAX, 5), (ONNX, 3)], ids=["jax", "onnxruntime"])
def test_ops_have_the_expected_counts_and_totals(report, trace, runs):
    with (FIXTURES / (trace.name.split(".")[0] + ".expected.tsv")).open() as file:
        expected = by_name(csv.DictReader(file, delimiter="\t"))
    result = report(trace)
    ops = by_name(result["ops"])
    assert ops.keys() == expected.keys()
    for name, row in expected.items():
        op = ops[name]
        assert op["count"] == int(row["count"])
        assert op["total_ns"] == round(float(row["total_us"]) * 1000)
        at_most_us = float(row.get("at_most_us", row["total_us"]))
        assert op["total_ns"] + op["uncertain_ns"] == round(at_most_us * 1000), name
    assert [run["count"] for run in result["runs"]] == [runs]
    assert not any(span["name"].startswith("end: ") for span in result["spans"])
    assert result["losses"] == {}


def test_onnx_runtime_nodes_have_types_shapes_and_providers(report, opmeter):
    conv = by_name(report(ONNX)["ops"])["r_nchwc"]
    assert conv["type"] == "Conv"
    assert conv["operands"] == ["f32[1,8,32,32]", "f32[8,8,3,3]"]
    assert conv["results"] == ["f32[1,8,30,30]"]
    assert "CPUExecutionProvider" in opmeter("report", ONNX, "--format", "json").stdout


def test_a_jax_compile_gives_hlo_and_mlir_passes(report):
    result = report(JAX_COMPILE)
    counts = collections.Counter(e.get("name") for e in events_of(json.loads(text_of(JAX_COMPILE))))
    passes = by_name(result["passes"])
    for name in ["dce", "algsimp", "simplification (jit__lambda)", "CSEPass"]:
        assert passes[name]["count"] == counts[name] > 0
    assert "ParseArguments" in by_name(result["spans"]).keys() - passes.keys()
    assert {op["name"]: op["count"] for op in result["ops"]} == {
        "wrapped_tanh": 2,
        "ynn_fusion": 2,
        "sort.0": 4,
    }


def check_against_clangs_totals(result, events):
    passes = by_name(result["passes"])
    totals = {e["name"][6:]: e for e in events if e["name"].startswith("Total ")}
    assert not any(name.startswith("Total ") for name in passes)
    assert result["spans"] == [] and len(result["threads"]) == 1
    details = {e["args"]["detail"] for e in events if e["name"] in ("RunPass", "RunLoopPass")}
    assert details <= passes.keys()
    for name in totals.keys() - {"RunPass", "RunLoopPass"}:
        # clang sums before it rounds to microseconds, and each span after.
        error_us = abs(passes[name]["total_ns"] / 1000 - totals[name]["dur"])
        assert error_us <= passes[name]["count"], name
    assert sum(row["self_ns"] for row in passes.values()) == passes["ExecuteCompiler"]["total_ns"]


def test_clang_passes_agree_with_its_own_totals(report):
    check_against_clangs_totals(report(CLANG), events_of(json.loads(text_of(CLANG))))


def test_a_fresh_clang_trace_with_includes(report, run, tool, tmp_path):
    (tmp_path / "a.c").write_text('#include <stdio.h>\nint main(void) { return puts("a"); }\n')
    flags = ["-O1", "-ftime-trace", "-ftime-trace-granularity=0"]
    run(tool("clang-19"), "-c", *flags, "a.c", cwd=tmp_path)
    events = events_of(json.loads((tmp_path / "a.json").read_text()))
    result = report(tmp_path / "a.json")
    includes = sum(e["name"] == "Source" and e["ph"] in "Xb" for e in events)
    assert by_name(result["passes"])["Source"]["count"] == includes > 1
    assert result["losses"] == {}


def shuffled(text):
    trace = json.loads(text)
    random.Random(1).shuffle(events_of(trace))
    return json.dumps(trace)


RESAVED = {
    "byte-order-mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "pretty-crlf": lambda text: json.dumps(json.loads(text), indent=2).replace("\n", "\r\n"),
    "keys-sorted": lambda text: json.dumps(json.loads(text), sort_keys=True),
    "events-shuffled": shuffled,
    "numbers-as-strings": lambda text: json.dumps(json.loads(text, parse_int=str, parse_float=str)),
    "integers-as-floats": lambda text: json.dumps(json.loads(text, parse_int=float)),
    "gzipped": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("trace", [JAX, JAX_COMPILE, ONNX, CLANG], ids=lambda path: path.name)
def test_a_trace_saved_another_way_gives_the_same_capture(opmeter, tmp_path, trace):
    def capture(path):
        return opmeter("report", path, "--format", "capture", text=False).stdout

    expected = capture(trace)
    for way, resave in RESAVED.items():
        content = resave(text_of(trace))
        path = tmp_path / way
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        assert capture(path) == expected, way


def test_a_trace_cut_short_gives_a_warning_and_its_whole_events(opmeter):
    text = text_of(ONNX)
    result = opmeter("report", "-", "--format", "json", input=text[: text.rindex("softmax")])
    assert "cut short" in result.stderr
    counts = {op["name"]: op["count"] for op in json.loads(result.stdout)["ops"]}
    assert counts == {"ReorderInput": 3, "r_nchwc": 3, "ReorderOutput": 3, "softmax": 2}


def test_a_gzip_that_expands_without_end_is_refused_within_a_gigabyte(stage):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    member = gzip.compress((b'{"ph":"X","name":"a","ts":1,"dur":1},' + b" " * 4000) * 1000)
    command = [stage / "bin/opmeter", "report", "-"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, preexec_fn=cap_memory, **pipes) as child:
        with pytest.raises(BrokenPipeError):
            child.stdin.write(gzip.compress(b"["))
            for _ in range(250):
                child.stdin.write(member)
        assert b"the gzip expands past the limit" in child.stderr.read()
    assert child.returncode == 2


def test_sorting_on_disk_leaves_nothing_and_names_a_bad_folder(opmeter, tmp_path):
    count = 300_000
    trace = "[" + ",".join(f'{{"ph":"X","name":"a","ts":{-n},"dur":1}}' for n in range(count)) + "]"
    result = opmeter("report", "-", "--format", "json", input=trace, env={"TMPDIR": tmp_path})
    result = json.loads(result.stdout)
    assert [(span["count"], span["self_ns"]) for span in result["spans"]] == [(count, count * 1000)]
    assert result["losses"] == {"timeline_dropped": 100_000}
    assert list(tmp_path.iterdir()) == []
    failed = opmeter("report", "-", input=trace, env={"TMPDIR": tmp_path / "absent"}, status=2)
    assert "TMPDIR" in failed.stderr
