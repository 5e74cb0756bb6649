"""ONNX Runtime, from Python and C++, under `opmeter run` and from the Python package."""

import json

import pytest
from run_hosts import FIXTURES, MINILM_FLOPS, PROJECTION, runs_of, total, warnings_of

pytestmark = pytest.mark.heavy

DENSE = "dense (onnxruntime)"
PRELUDE = """
    import json, sys, threading
    import numpy
    import onnxruntime as ort

    def open_session(name, *more, **named):
        return ort.InferenceSession(f"{sys.argv[1]}/{name}.onnx", *more, **named)

    def feed(rows):
        return {"x": numpy.ones((rows, 8), numpy.float32)}
"""


@pytest.fixture(params=["1.32.0", "1.25.1"])
def python(request, venv):
    return venv(f"onnxruntime-{request.param}") / "bin/python"


@pytest.fixture
def scenario(unchanged, python, script, onnx_models, tmp_path):
    def play(text, **more):
        result = unchanged(python, script(PRELUDE, text), onnx_models, **more)
        assert not result.report["open_spans"] and set(result.report["losses"]) <= {
            "timeline_dropped"
        }
        return result

    return play


@pytest.mark.parametrize("has_own_profiler", [False, True])
def test_minilm_is_unchanged_and_agrees_with_its_own_profiler(
    run, unchanged, python, real_model, tmp_path, has_own_profiler, check_minilm_layers
):
    command = python, FIXTURES / "minilm.py", "onnxruntime", real_model("minilm.onnx"), "4"
    result = unchanged(*command, *["counts.json"] * has_own_profiler)
    assert result.stderr == ""
    if not has_own_profiler:
        assert not list(tmp_path.glob("*.json"))
        run(*command, "counts.json", cwd=tmp_path, env={"ORT_DISABLE_TELEMETRY": "1"})
    own, ops = json.loads((tmp_path / "counts.json").read_text()), result.report["ops"]
    assert runs_of(result.report) == {("model (onnxruntime)", "[1,32] [1,32] [1,32]"): 3}
    assert total(ops, "count") == {name: 3 * count for name, count in own.items()}
    products = [op for op in ops if "MatMul" in op["type"] or "Gemm" in op["type"]]
    assert sum(op["total_flops"] for op in products) == 3 * MINILM_FLOPS
    (key,) = [op for op in products if op["layer"] == "encoder.layer.5.attention.self.key"]
    assert (key["flops"], key["bytes"]) == (PROJECTION, 4 * (2 * 32 * 384 + 384 * 384))
    assert key["results"] == ["f32[1,32,384]"]
    check_minilm_layers(result.capture, "model (onnxruntime)")


@pytest.mark.sanitized
def test_shapes_are_variants_however_a_session_is_run(scenario):
    result = scenario("""
        session = open_session("dense", providers=ort.get_available_providers()[-1:])
        options = ort.RunOptions()
        for _ in range(2):
            print(session.run(None, feed(1)), session.run(["y"], feed(2), options))
            print(session.run(output_names=None, input_feed=feed(3), run_options=None))
            values = {"x": ort.OrtValue.ortvalue_from_numpy(feed(4)["x"])}
            print(session.run_with_ort_values(None, values)[0].numpy())
            binding = session.io_binding()
            binding.bind_cpu_input("x", feed(5)["x"])
            binding.bind_output("y")
            session.run_with_iobinding(binding)
        session.set_providers(["CPUExecutionProvider"], [{}])
        print(session.run(None, feed(1)), session.get_providers())
        print([device.ep_name for device in ort.get_ep_devices()])
        try:
            session.run(None, {})
        except ValueError as error:
            print(error)
    """)
    products = [op for op in result.report["ops"] if op["type"] == "MatMul"]
    rows = {"[1,8]": 2 * 1, "[2,8]": 2, "[3,8]": 3, "[4,8]": 4, "": 5}
    assert total(products, "total_flops", "variant") == {
        variant: 2 * count * 8 * 4 for variant, count in rows.items()
    }
    assert {op["layer"] for op in products} == {"block.fc"}
    assert [(status["code"], status["count"]) for status in result.report["telemetry"]] == [(1, 1)]
    assert result.stderr == ""


def test_ever_new_shapes_stay_bounded_and_costed(scenario):
    report = scenario("""
        session = open_session("dense")
        print([session.run(None, feed(rows))[0].shape for rows in range(1, 101)])
    """).report
    assert runs_of(report) == {(DENSE, "(other shapes)"): 83}
    assert not any(op["operands"] for op in report["ops"])
    assert total(report["ops"], "total_flops")["MatMul"] == 2 * sum(range(18, 101)) * 8 * 4


@pytest.mark.parametrize("mode", ["ORT_SEQUENTIAL", "ORT_PARALLEL"])
@pytest.mark.sanitized
def test_a_loop_holds_its_body(scenario, mode):
    report = scenario(f"""
        options = ort.SessionOptions()
        options.execution_mode, options.inter_op_num_threads = ort.ExecutionMode.{mode}, 2
        session = open_session("loop", options)
        print([session.run(None, feed(4000))[0].sum() for _ in range(4)])
    """).report
    ops = {op["name"]: op for op in report["ops"]}
    assert [ops[name]["count"] for name in ("before", "repeat", "inside", "after")] == [3, 3, 15, 3]
    assert [ops[name]["graph"] for name in ("before", "repeat", "inside", "after")] == [0, 0, 1, 0]
    body = sum(op["total_ns"] for op in ops.values() if op["graph"] == 1)
    assert ops["repeat"]["total_ns"] - ops["repeat"]["self_ns"] == pytest.approx(body, rel=0.01)
    assert report["runs"][0]["overlap_ns"] == 0


def test_each_branch_has_its_own_calls(scenario):
    report = scenario("""
        session = open_session("branch")
        for which in True, True, False, True, False, False:
            print(session.run(None, feed(1) | {"which": numpy.array(which)}))
    """).report
    assert total(report["ops"], "count", "name") == {"choose": 5, "then": 2, "else": 3}


@pytest.mark.parametrize("options", ["None", "ort.RunOptions()"])
@pytest.mark.sanitized
def test_threads_share_a_session(scenario, options, tmp_path):
    report = scenario(f"""
        session, options = open_session("dense"), {options}
        print(session.run(None, feed(2), options))
        work = lambda: [session.run(None, feed(2), options) for _ in range(200)]
        threads = [threading.Thread(target=work) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """).report
    assert total(report["ops"], "count") == {"MatMul": 800, "Tanh": 800}
    assert not list(tmp_path.glob("*.json"))


def test_a_budget_pays_for_the_hosts_profiler(scenario):
    report = scenario(
        """
        session = open_session("chain")
        print(sum(session.run(None, feed(1))[0].sum() for _ in range(5001)))
    """,
        options=["--overhead", "1"],
    ).report
    (runs,) = report["runs"]
    # A sampled run takes over ten times as long, so few fit beside the early ones.
    assert runs["count"] == 5000 and 10 < runs["sampled_count"] < 100
    assert total(report["ops"], "count")["Sin"] == 200 * runs["sampled_count"]


@pytest.mark.sanitized
def test_a_profile_takes_in_a_session_from_before_it(with_package, python, onnx_models):
    assert with_package(
        python,
        "import opmeter",
        PRELUDE,
        """
        session = open_session("dense")
        session.run(None, feed(3))
        for times in 5, 1:
            with opmeter.profile() as p:
                [session.run(None, feed(3)) for _ in range(times)]
        print(json.dumps(sorted((op["type"], op["count"], op["flops"]) for op in p.ops)))
    """,
        arguments=[onnx_models],
    ) == [["MatMul", 1, 2 * 3 * 8 * 4], ["Tanh", 1, 12]]


@pytest.fixture
def build(host_env, run, tmp_path):
    """Compiles against the header of 1.24, and links the given library."""

    def program(library):
        (tmp_path / "libonnxruntime.so.1").symlink_to(library)
        (header,) = host_env("onnxruntime-cpp-1.24.2").glob("include/**/onnxruntime_cxx_api.h")
        warnings = "-Wall", "-Wextra", "-Werror", "-isystem", header.parent
        link = library, f"-Wl,-rpath,{library.parent}:{tmp_path}", "-Wl,--allow-shlib-undefined"
        run(
            "c++", "-std=c++17", *warnings, FIXTURES / "session.cpp", *link, "-o", tmp_path / "host"
        )
        return tmp_path / "host"

    return program


@pytest.mark.sanitized
def test_a_program_in_cpp(unchanged, build, python, onnx_models):
    (library,) = python.parents[1].glob(
        "lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.1.*"
    )
    result = unchanged(build(library), onnx_models / "dense.onnx")
    products = [op for op in result.report["ops"] if op["type"] == "MatMul"]
    found = {op["variant"]: (op["model"][:6], op["count"], op["flops"] // 64) for op in products}
    assert found == {"[3,8]": ("dense ", 5, 3), "[5,8]": ("dense ", 3, 5), "": ("model-", 7, 2)}
    assert [(status["code"], status["count"]) for status in result.report["telemetry"]] == [(1, 2)]
    assert result.stderr == ""


@pytest.mark.sanitized
def test_an_older_version_has_its_runs_timed_and_says_why(unchanged, build, host_env, onnx_models):
    library = (host_env("onnxruntime-cpp-1.24.2") / "lib/libonnxruntime.so").resolve()
    report = unchanged(build(library), onnx_models / "dense.onnx").report
    assert runs_of(report)[DENSE, "[3,8]"] == 5 and report["ops"] == []
    assert "1.24.2 only has its runs timed" in warnings_of(report)
