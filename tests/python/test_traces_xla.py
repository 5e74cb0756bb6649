"""The traces of jax, XProf and TensorFlow, as JSON and as XSpaces.

Those of a GPU and a TPU are imitations. tests/fixtures/traces/README.md says which went through
XProf's own converter.
"""

import collections
import gzip
import json
import random
import resource
import shutil
from pathlib import Path

import pytest
from xspace import event, field, gpu_space, plane, tensorflow_gpu_space, tpu_op, tpu_space

FIXTURES = Path(__file__).parents[1] / "fixtures/traces"
JAX = FIXTURES / "jax_scan.xplane.pb"
JAX_JSON = FIXTURES / "jax_scan.trace.json.gz"
TENSORFLOW = FIXTURES / "tensorflow.xplane.pb"
IDENTITY = "model", "variant", "device", "type", "name"


@pytest.fixture
def report(opmeter):
    """Gives the JSON report of a file or of bytes, with the command's warnings as `stderr`."""

    def run(trace, *options):
        is_bytes = isinstance(trace, bytes)
        words = ["report", "-" if is_bytes else trace, "--format", "json", *options]
        result = opmeter(*words, input=trace if is_bytes else None, text=False)
        return json.loads(result.stdout) | {"stderr": result.stderr.decode()}

    return run


def rows(result):
    return result["ops"] + result["spans"] + result["passes"]


def times(result):
    """Each row's count, total and self time."""
    return {
        tuple(row[key] for key in IDENTITY): (row["count"], row["total_ns"], row["self_ns"])
        for row in rows(result)
    }


def find(result, name, **identity):
    (row,) = [row for row in rows(result) if (identity | {"name": name}).items() <= row.items()]
    return row


def calls_and_us(row):
    return row["count"], row["total_ns"] / 1000


def runs(result):
    return {(run["model"], run["variant"]): run["count"] for run in result["runs"]}


def self_us(result, device):
    return sum(row["self_ns"] for row in rows(result) if row["device"] == device) / 1000


def test_an_op_on_a_gpu_takes_the_time_of_its_kernels_and_not_of_their_launches(report):
    result = report(FIXTURES / "cases/jax-gpu-launch.json")
    ops = {(op["name"], op["device"], op["model"]): calls_and_us(op) for op in result["ops"]}
    assert ops == {
        ("gemm_fusion.2", "GPU:0", "jit_toy"): (2, 100),
        ("loop_add_fusion", "GPU:0", "jit_toy"): (2, 8),
    }
    assert calls_and_us(find(result, "hipModuleLaunchKernel", device="")) == (4, 192)


def test_a_tpus_modules_are_runs_and_its_ops_keep_their_costs(report, opmeter):
    result = report(FIXTURES / "cases/tpu.json")
    assert runs(result) == {("jit_toy", ""): 2}
    assert len(rows(result)) == 2 and self_us(result, "TPU:0") == 200
    fusion = find(result, "fusion.1", model="jit_toy")
    assert (fusion["count"], fusion["flops"], fusion["bytes"]) == (2, 524_288, 49_152)
    assert (fusion["category"], fusion["results"]) == ("convolution fusion", ["f32[64,64]"])
    assert "unattributed (100.0%)" not in opmeter("report", FIXTURES / "cases/tpu.json").stdout


def test_derived_lines_are_views_of_a_stream_and_steps_are_runs(report):
    result = report(FIXTURES / "cases/tf-gpu.json")
    found = {row["name"]: (row["device"], row["self_ns"]) for row in rows(result)}
    assert found == {"sgemm_kernel": ("GPU:0", 70_000), "relu_kernel": ("GPU:0", 30_000)}
    assert [(run["count"], run["total_ns"]) for run in result["runs"]] == [(1, 100_000)]


@pytest.mark.parametrize(
    "content",
    [
        (FIXTURES / "cases/empty-jax-trace.json").read_bytes(),
        plane("/host:CPU", {}),
        field(4, "host"),
    ],
    ids=["json", "plane", "hostname"],
)
def test_an_empty_trace_says_that_nothing_was_recorded(opmeter, content):
    assert b"Nothing was recorded" in opmeter("report", "-", input=content, text=False).stdout


@pytest.mark.parametrize("name", ["jax-gpu-launch", "tpu", "tf-gpu", "gpu_derived", "tpu_derived"])
def test_neither_the_order_of_events_nor_our_own_export_changes_a_row(report, opmeter, name):
    (path,) = FIXTURES.rglob(f"{name}.*json*")
    trace = json.loads((gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()))
    random.Random(1).shuffle(trace["traceEvents"])
    expected = report(path)
    assert report(json.dumps(trace).encode()) == expected
    exported = report(opmeter("report", path, "--format", "chrome", text=False).stdout)
    assert times(exported) == times(expected)


def test_gpus_share_a_run_whose_time_is_that_of_its_kernels(report):
    result = report(gpu_space())
    assert runs(result) == {("jit_toy", ""): 3, ("", ""): 3}
    (module,) = [run for run in result["runs"] if run["model"]]
    assert module["total_ns"] == 3 * 85_000
    assert [self_us(result, device) for device in ("GPU:0", "GPU:1")] == [240, 240]
    gemm = find(result, "gemm_fusion.2", device="GPU:1")
    assert (calls_and_us(gemm), gemm["layer"]) == ((3, 150), "jit(toy)/head")
    kernels = {it["detail"]: it["total_ns"] for it in result["details"] if it["device"] == "GPU:0"}
    assert kernels == {"ampere_sgemm_32x32": 60_000, "void splitKreduce<float>(float*)": 18_000}
    assert result["stderr"] == ""


def test_a_kernel_is_in_the_phase_of_its_launch(report):
    result = report(tensorflow_gpu_space(), "--warmup", "1")
    for phase in (result["warmup"], result):
        places = {"GPU:0": (1, 70), "": (1, 20)}
        for device, expected in places.items():
            op = find(phase, "net/dense/MatMul", device=device, type="MatMul")
            assert (calls_and_us(op), op["layer"]) == (expected, "net/dense")


GPU_MODULE = """HloModule jit_toy
add { a = f32[64,64] parameter(0)  ROOT r = f32[64,64] add(a, a) }
dot { a = f32[64,64] parameter(0)
  ROOT r = f32[64,64] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0} }
ENTRY main {
  x = f32[64,64] parameter(0)
  loop_add_fusion = f32[64,64] fusion(x), kind=kLoop, calls=add
  gemm_fusion.2 = f32[64,64] fusion(loop_add_fusion), kind=kCustom, calls=dot
  ROOT custom-call.1 = f32[64,64] custom-call(gemm_fusion.2), custom_call_target="mine"
}"""


@pytest.mark.parametrize("launcher", [None, "command_buffer_1", "call.4"])
def test_a_module_joins_its_kernels_even_from_a_command_buffer(report, tmp_path, launcher):
    (tmp_path / "toy.hlo").write_text(GPU_MODULE)
    result = report(gpu_space(launcher), "--hlo", tmp_path / "toy.hlo")
    gemm = find(result, "gemm_fusion.2", device="GPU:0")
    assert (calls_and_us(gemm), gemm["flops"]) == ((3, 150), 2 * 64**3)
    assert self_us(result, "GPU:0") == 240
    library = "ampere_sgemm_32x32" if launcher else "custom-call.1"
    assert find(result, library, device="GPU:0")["flops"] is None


def test_tpus_share_runs_and_a_loop_repeats_neither_time_nor_cost(report):
    result = report(tpu_space())
    assert runs(result) == {("jit_toy", ""): 3, ("jit_other", ""): 1}
    assert [self_us(result, device) for device in ("TPU:0", "TPU:1")] == [307, 307]
    place = {"model": "jit_toy", "device": "TPU:1"}
    fusion, loop, kernel = (
        find(result, it, **place) for it in ("fusion.1", "while.1", "attention.3")
    )
    assert (calls_and_us(fusion), fusion["flops"], fusion["bytes"]) == ((6, 180), 6400, 800)
    assert (fusion["source"], fusion["layer"]) == ("toy.py:12", "jit(toy)/block")
    assert fusion["results"] == ["bf16[64,64]"]
    assert (loop["self_ns"], loop["flops"], kernel["flops"]) == (30_000, None, None)
    assert find(result, "fusion.1", model="jit_other", device="TPU:0")["flops"] == 80
    assert result["stderr"] == ""


def test_a_tpus_programs_of_one_name_are_variants(report):
    result = report(tpu_space(size_of_last=128))
    assert [runs(result)["jit_toy", size] for size in ("64", "128")] == [2, 1]
    for size, calls in ((64, 4), (128, 2)):
        op = find(result, "fusion.1", variant=str(size), device="TPU:1")
        assert (op["count"], op["flops"]) == (calls, 100 * size)
        assert op["results"] == [f"bf16[{size},64]"]


@pytest.mark.parametrize(
    ("space", "converted"),
    [
        (JAX.read_bytes(), "jax_scan"),
        (TENSORFLOW.read_bytes(), "tensorflow"),
        (gpu_space(), "gpu_derived"),
        (tensorflow_gpu_space(), "tensorflow_gpu_derived"),
        (tpu_space(), "tpu_derived"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_xspace_and_the_json_made_from_it_give_the_same_rows(report, space, converted):
    ours, theirs = report(space), report(FIXTURES / f"{converted}.trace.json.gz")
    assert times(ours) == times(theirs) != {}
    assert runs(ours) == runs(theirs) != {}
    assert [op["flops"] for op in ours["ops"]] == [op["flops"] for op in theirs["ops"]]
    assert ours["stderr"] == theirs["stderr"] == ""


def test_tensorflows_ops_have_types_and_layers_and_count_in_their_steps(report):
    result = report(TENSORFLOW, "--warmup", "1")
    assert (runs(result["warmup"]), runs(result)) == ({("", ""): 1}, {("", ""): 2})
    matmul = find(result, "net/dense/matmul")
    assert (matmul["type"], matmul["layer"]) == ("MatMul", "net/dense")
    assert (matmul["count"], matmul["total_ns"]) == (2, 63_979 + 81_302)
    assert find(result, "net/while/body/_1/net/while/Tanh")["count"] == 6
    compiled = find(result, "ynn_fusion")
    assert compiled["results"] == ["f32[64,128]"] and compiled["source"].endswith("/ops.py:1278")


def test_tensorflows_timeline_counts_each_kernel_once(report):
    trace = json.loads((FIXTURES / "tensorflow_timeline.json").read_text())
    (matmul,) = [it for it in trace["traceEvents"] if it["ph"] == "X" and it["name"] == "MatMul"]
    for pid, stream in enumerate(["stream:all", "stream:13"], 10):
        name = {"name": f"/device:GPU:0/{stream} Compute"}
        trace["traceEvents"] += [
            {"ph": "M", "name": "process_name", "pid": pid, "args": name},
            matmul | {"pid": pid, "dur": 7},
        ]
    result = report(json.dumps(trace).encode())
    found = {op["device"]: calls_and_us(op) for op in result["ops"] if op["name"] == "net/matmul"}
    assert found == {"": (1, 65), "GPU:0": (1, 7)}


def test_only_xlas_processes_make_a_name_an_op_or_a_line_a_view(report):
    events = [
        {"ph": "M", "name": "thread_name", "args": {"name": "Steps"}},
        {"ph": "X", "name": "load:Data", "ts": 0, "dur": 5},
        {"ph": "X", "name": "step", "ts": 5, "dur": 5, "args": {"step_num": 1, "long_name": "a:B"}},
    ]
    result = report(json.dumps(events).encode())
    assert {span["name"] for span in result["spans"]} == {"load:Data", "step"}
    assert result["ops"] == result["runs"] == []


def test_a_compiles_passes_have_their_module_as_a_detail(report):
    result = report(FIXTURES / "jax_compile.trace.json.gz")
    modules = collections.defaultdict(dict)
    for detail in result["details"]:
        modules[detail["type"]][detail["detail"]] = detail["count"]
    for name in ("algsimp", "PjRtCpuClient::Compile"):
        assert modules[name] == {"jit__lambda": find(result, name)["count"]}
    assert any("wrapped_tanh" in module for module in modules["CSEPass"])


def test_an_xspace_ties_each_op_to_its_line_with_no_module_given(report):
    result = report(JAX)
    tanh = find(result, "wrapped_tanh")
    assert (tanh["source"], tanh["results"]) == ("scan.py:7", ["f32[8,16]"])
    assert tanh["layer"] == "jit(model)/loop/while/body/closed_call"
    assert find(result, "wrapped_reduce")["source"] == "scan.py:8"


def test_a_kernel_in_a_command_buffer_has_the_line_of_the_last_op_in_its_fusion(report):
    def instruction(name, opcode, *more):
        return field(2, field(1, name) + field(2, opcode) + b"".join(more))

    def at(line):
        return field(7, field(3, "toy.py") + field(4, line))

    shape = field(3, field(2, 16) + field(3, bytes([8, 4])) + field(6, bytes([1, 0])))
    inside = instruction("a", "add", at(3)) + instruction("b", "dot", at(4))
    inside += instruction("c", "bitcast") + field(5, 9)
    entry = instruction("gemm_fusion.2", "fusion", shape, field(38, bytes([9])))
    proto = field(1, field(1, "jit_toy") + field(3, inside) + field(3, entry))
    programs = {"": [event("jit_toy(7)", 0, 0, shared={"Hlo Proto": proto})]}
    result = report(gpu_space("command_buffer") + plane("/host:metadata", programs))
    kernel = find(result, "gemm_fusion_2", device="GPU:0")
    assert (kernel["source"], kernel["results"]) == ("toy.py:4", ["bf16[<=8,4]"])


def test_a_folder_counts_each_hosts_trace_once(report, opmeter, tmp_path):
    shutil.copy(JAX, tmp_path / "a.xplane.pb")
    (tmp_path / "a.xplane.pb.gz").write_bytes(gzip.compress(JAX.read_bytes()))
    for name in ("a.trace.json.gz", "perfetto_trace.json.gz"):
        shutil.copy(JAX_JSON, tmp_path / name)
    assert report(tmp_path) == report(JAX) == report(tmp_path / "a.xplane.pb.gz")
    shutil.copy(JAX_JSON, tmp_path / "b.trace.json.gz")
    assert runs(report(tmp_path)) == {("jit_model", ""): 6}
    both = opmeter("report", tmp_path / "a.xplane.pb", tmp_path / "a.trace.json.gz")
    assert "a.trace.json.gz is a copy of the trace beside it" in both.stderr


def test_what_the_profiler_dropped_or_we_leave_out_gets_a_warning(report):
    op = tpu_op("fusion.1", "fusion", 0, 5, 8, "loop fusion")
    lines = {
        "XLA Ops": [op],
        "XLA TraceMe": [event("Trace Buffers Dropped", 5, 100)],
        "TC Overlay": [event("overlay", 1, 2)],
    }
    result = report(
        plane("/device:TPU:0", lines, dropped_traces=12)
        + plane("Host CPUs", {"0": [event("task", 0, 9)]})
        + field(2, "cuptiSubscribe: error 15")
        + field(3, "Detected GPU events dropped on host")
    )
    for part in ("dropped 12 events", "buffers were full", "TC Overlay", "Host CPUs", "error 15"):
        assert part in result["stderr"]
    assert "Detected GPU events dropped" in result["stderr"]
    assert [row["name"] for row in rows(result)] == ["fusion.1"]
    assert result["losses"] == {"truncated_trace": 1, "unread_trace_event": 2}


def test_a_cut_xspace_keeps_its_whole_planes(report, opmeter):
    result = report(tpu_space()[:-300])
    assert {op["device"] for op in result["ops"]} == {"TPU:0"}
    assert "cut short" in result["stderr"] and "/device:TPU:1 is left out" in result["stderr"]
    failed = opmeter("report", "-", input=tpu_space()[:300], text=False, status=2)
    assert b"cut short" in failed.stderr


def refusals():
    yield "damaged", tpu_space() + b"\x07" * 40
    yield "16 MiB in one event", plane("/host:CPU", {"a": [event("a", 0, 1, a=bytes(17 << 20))]})
    yield "50000 threads", field(1, field(2, "/host:CPU") + field(3, b"") * 50_001)
    yield "128 MiB of names", field(1, field(2, "/host:CPU") + field(4, b"") * 10**6)


def test_a_damaged_xspace_or_one_past_a_limit_is_refused_within_a_gigabyte(opmeter):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    for cause, content in refusals():
        result = opmeter("report", "-", input=content, text=False, status=2, preexec_fn=cap)
        assert cause in result.stderr.decode()


@pytest.mark.heavy
def test_a_json_trace_of_exactly_a_million_events_gets_a_warning(report):
    head = '{"traceEvents":[{"ph":"M","name":"process_name","args":{"name":"/host:CPU"}}'
    for count, is_capped in ((1_000_000, True), (1_000_001, False)):
        events = "".join(
            f',{{"ph":"X","name":"a","ts":{n % 999_000},"dur":1}}' for n in range(count)
        )
        result = report(f"{head}{events}]}}".encode())
        assert ("cap of 1000000 events" in result["stderr"]) == is_capped
        assert ("truncated_trace" in result["losses"]) == is_capped


PROGRAM = """
import collections, glob, json, os, sys
import jax, jax.numpy as jnp

def model(x, weights):
    with jax.named_scope("loop"):
        x, _ = jax.lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, weights)
    return jax.nn.softmax(x)

inputs = jnp.ones((32, 32)), jnp.ones((int(sys.argv[1]), 32, 32))
compiled = jax.jit(model).lower(*inputs).compile()
compiled(*inputs).block_until_ready()
with jax.profiler.trace("trace"):
    for _ in range(40):
        compiled(*inputs).block_until_ready()
open("model.hlo", "w").write(compiled.as_text())

totals = collections.defaultdict(lambda: [0, 0])
for plane in jax.profiler.ProfileData.from_file(*glob.glob("trace/*/*/*/*.xplane.pb")).planes:
    for event in (event for line in plane.lines for event in line.events):
        if not event.name.startswith(("end: ", "ThreadpoolListener::", "$")):
            totals[event.name][0] += 1
            totals[event.name][1] += event.duration_ns
print(json.dumps(totals))

if sys.argv[1] == "50":
    programs = [(jax.jit(model), jnp.ones((rows, 32))) for rows in (8, 16)]
    with jax.profiler.trace("two"):
        for step, (program, x) in enumerate(programs):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                program(x, inputs[1]).block_until_ready()
"""


@pytest.fixture
def trace_jax(run, venv, tmp_path):
    """Traces 40 runs in the test's folder, and gives each name's calls and time by jax's reader."""

    def trace(trips, **env):
        (tmp_path / "model.py").write_text(PROGRAM)
        result = run(venv("jax") / "bin/python", "model.py", str(trips), cwd=tmp_path, env=env)
        return json.loads(result.stdout)

    return trace


@pytest.mark.heavy
def test_totals_agree_with_jaxs_own_reader_and_lines_with_the_module(trace_jax, report, tmp_path):
    expected = trace_jax(50)
    result = report(tmp_path / "trace")
    found = {row["name"]: row for row in rows(result) if not row["name"].startswith("$")}
    assert {name: row["count"] for name, row in found.items()} == {
        name: count for name, (count, _) in expected.items()
    }
    # A call inside another of its name counts once in our total.
    for name in found.keys() - {name for name in found if name.startswith("PjitFunction")}:
        assert found[name]["total_ns"] == expected[name][1], name
    assert runs(result) == {("jit_model", ""): 40} and result["stderr"] == ""
    (in_json,) = tmp_path.glob("trace/**/*.trace.json.gz")
    from_json = report(in_json)
    assert times(from_json) == times(result) and from_json["stderr"] == ""

    def described(result):
        return {op["name"]: (op["source"], op["layer"], op["results"]) for op in result["ops"]}

    assert described(result) == described(report(in_json, "--hlo", tmp_path / "model.hlo"))
    assert found["wrapped_tanh"]["source"] == f"{tmp_path}/model.py:7"
    joined = report(tmp_path / "trace", "--hlo", tmp_path / "model.hlo")
    assert described(joined) == described(result)
    assert any(op["flops"] == 2 * 32**3 and op["count"] == 2000 for op in joined["ops"])

    two = report(tmp_path / "two")
    assert "different programs ran under one name" in two["stderr"]
    assert runs(two) == {("jit_model", ""): 2, ("", ""): 2}
    tanh = find(two, "wrapped_tanh")
    assert (tanh["results"], tanh["source"]) == (None, f"{tmp_path}/model.py:7")


@pytest.mark.heavy
@pytest.mark.parametrize(("trips", "cap"), [(60, 7777), (5000, None)])
def test_the_xspace_has_the_runs_that_the_json_loses(trace_jax, report, tmp_path, trips, cap):
    trace_jax(trips, **({"TF_PROFILER_TRACE_VIEWER_MAX_EVENTS": cap} if cap else {}))
    whole = report(tmp_path / "trace", "--hlo", tmp_path / "model.hlo")
    assert runs(whole) == {("jit_model", ""): 40}
    assert whole["stderr"] == "" and "truncated_trace" not in whole["losses"]
    capped = report(*tmp_path.glob("trace/**/*.trace.json.gz"))
    assert runs(capped)["jit_model", ""] < 40
    assert f"cap of {cap or 1_000_000} events" in capped["stderr"]
    assert capped["losses"]["truncated_trace"] == 1
