"""OpenVINO and oneDNN, and one network under three runtimes."""

import json
import re

import pytest
from run_hosts import FEED_FORWARD, FIXTURES, MINILM_FLOPS, PROJECTION, runs_of, total, warnings_of

pytestmark = pytest.mark.heavy


@pytest.fixture
def python(venv):
    return venv("openvino-2026.5.1") / "bin/python"


@pytest.fixture
def minilm(unchanged, real_model, tmp_path):
    """Gives the report, and the names of the nodes that OpenVINO's own counters say it ran."""

    def infer(python):
        command = (
            python,
            FIXTURES / "minilm.py",
            "openvino",
            real_model("minilm.onnx"),
            "4",
            "counts.json",
        )
        report = unchanged(*command).report
        assert list(runs_of(report).values()) == [3]
        assert {op["model"] for op in report["ops"]} == {report["runs"][0]["model"]}
        return report, json.loads((tmp_path / "counts.json").read_text())

    return infer


def nodes_of(report):
    """Which kernels run depends on the processor, but oneDNN names them all in lower case."""
    return [op for op in report["ops"] if not op["type"].islower()]


@pytest.mark.sanitized
def test_minilm_is_unchanged_and_agrees_with_its_own_counters(minilm, python):
    report, own = minilm(python)
    calls = total(nodes_of(report), "count", "name")
    # Its counters leave out the nodes that take under a microsecond.
    assert set(calls.values()) == {3} and set(own) <= set(calls) and len(own) > len(calls) / 2
    assert total(nodes_of(report), "count")["FullyConnected"] == 3 * 36
    assert warnings_of(report) == ""


def test_an_older_version_has_nodes_without_names_and_says_so(minilm, venv):
    report, _ = minilm(venv("openvino-2026.0.0") / "bin/python")
    assert {op["count"] for op in nodes_of(report)} == {3}
    assert total(nodes_of(report), "count")["FullyConnected"] == 3 * 36
    assert all(op["name"] == op["type"] for op in report["ops"])
    assert "need version 2026.4" in warnings_of(report)


CONVOLVE = """
    import json, sys
    import numpy, openvino

    model = openvino.Core().compile_model(sys.argv[1], "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    x = numpy.ones((1, 3, 32, 32), numpy.float32)
"""
CONVOLUTION_FLOPS = 2 * (16 * 15 * 15) * 27


@pytest.mark.sanitized
def test_a_kernel_counts_once_whatever_its_threads_and_requests(
    unchanged, python, script, onnx_models
):
    queue = script(
        CONVOLVE,
        """
        print(model(x)[0].sum())
        requests = openvino.AsyncInferQueue(model, 2)
        for _ in range(10):
            requests.start_async(x)
        requests.wait_all()
    """,
    )
    report = unchanged(python, queue, onnx_models / "conv.onnx").report
    (kernel,) = [op for op in report["ops"] if op["total_flops"]]
    assert (kernel["type"], kernel["count"], kernel["flops"]) == (
        "convolution",
        10,
        CONVOLUTION_FLOPS,
    )
    assert any("ic3oc16" in one["detail"] for one in report["details"])


def test_a_profile_takes_in_a_model_from_before_it(with_package, python, onnx_models):
    assert with_package(
        python,
        "import opmeter",
        CONVOLVE,
        """
        model(x)
        with opmeter.profile() as p:
            model(x), model(x)
        print(json.dumps([p.runs[0]["count"], sum(op["total_flops"] or 0 for op in p.ops)]))
    """,
        arguments=[onnx_models / "conv.onnx"],
    ) == [2, 2 * CONVOLUTION_FLOPS]


def test_a_users_own_collector_stays(opmeter):
    env = {"INTEL_LIBITTNOTIFY64": "theirs.so"}
    result = opmeter("run", "--", "printenv", "INTEL_LIBITTNOTIFY64", env=env)
    assert result.stdout == "theirs.so\n" and "names another collector" in result.stderr


def test_three_runtimes_stand_side_by_side_and_agree(
    attached, opmeter, python, venv, host_env, real_model
):
    (packages,) = venv("models").glob("lib/*/site-packages")
    hosts = [
        (
            f"PYTHONPATH=$PYTHONPATH:{packages} {host_env('pytorch-2.13.0')}/bin/python",
            "pytorch",
            "minilm",
        ),
        (venv("onnxruntime-1.32.0") / "bin/python", "onnxruntime", "minilm.onnx"),
        (python, "openvino", "minilm.onnx"),
    ]
    commands = [
        f"{start} {FIXTURES}/minilm.py {host} {real_model(model)} 2" for start, host, model in hosts
    ]
    result = attached("sh", "-c", " && ".join(commands))

    def by_layer(host):
        ops = [op for op in result.report["ops"] if op["model"].endswith(f"({host})")]
        matrices = [
            op for op in ops if host != "onnxruntime" or re.search("MatMul|Gemm", op["type"])
        ]
        return total(matrices, "total_flops", "layer")

    pytorch = by_layer("pytorch")
    assert pytorch == by_layer("onnxruntime") and sum(pytorch.values()) == MINILM_FLOPS
    # Which products OpenVINO gives to oneDNN depends on the processor.
    assert by_layer("openvino").items() <= pytorch.items()
    assert set(by_layer("openvino").values()) & {PROJECTION, FEED_FORWARD}
    table = opmeter("report", result.capture).stdout.split("Runs of each model")[1].split("\n\n")[0]
    assert all(f"({host})" in table for _, host, _ in hosts) and "FLOP/run" in table
