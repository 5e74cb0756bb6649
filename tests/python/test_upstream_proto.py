"""Google's protobuf library, with upstream's schema, reads what a real model's run gives."""

import collections
import json
import re

import pytest

pytestmark = pytest.mark.heavy

RUNS = 5


@pytest.fixture(scope="module")
def run_model(root, compile_c, tflite_runtime):
    source = root / "tests/fixtures/upstream/run_model.c"
    return compile_c(source, tflite_runtime, f"-Wl,-rpath,{tflite_runtime.parent}")


@pytest.fixture(scope="module")
def decode(root, run, venv):
    command = [venv("profiling-info") / "bin/python", root / "tests/fixtures/upstream/decode.py"]
    return lambda message, path: json.loads(run(*command, message, path).stdout)


def nodes_of(ops):
    """What TFLite would make of the ops in `json`: partitions share their operators' rows."""
    merged = collections.defaultdict(list)
    for op in ops:
        name = "[Unknown]" if op["kind"] == "op" else f"Delegate/{op['type']}"
        merged[op["graph"], f"{name}:{op['index']}", op["type"]].append(op)
    nodes = {}
    for key, parts in merged.items():
        count, total = (sum(op[field] for op in parts) for field in ("count", "total_ns"))
        nodes[key] = {
            "count": count,
            "sum": total // 1000,
            "avg": total // count // 1000,
            "min": min(op["min_ns"] for op in parts) // 1000,
            "max": max(op["max_ns"] for op in parts) // 1000,
        }
    return nodes


@pytest.mark.parametrize("xnnpack", ["0", "1"])
def test_the_protobuf_equals_the_json(root, run, run_model, decode, tmp_path, xnnpack):
    formats = ["json", "tflite", "tflite-proto", "tflite-benchmark-proto"]
    run(run_model, root / "examples/tflite/lstm_while_if.tflite", xnnpack, *formats, cwd=tmp_path)
    model = decode("ModelProfilingData", tmp_path / "tflite-proto")
    expected = nodes_of(json.loads((tmp_path / "json").read_text())["ops"])

    found = {}
    for graph in model["subgraph_profiles"]:
        ops = graph.get("per_op_profiles", [])
        orders = [int(op["run_order"]) for op in ops]
        assert orders == sorted(orders)
        for op in ops:
            times = op["inference_microseconds"]
            stat = {field: int(times[field]) for field in ("count", "sum", "avg", "min", "max")}
            found[graph["subgraph_index"], op["name"], op["node_type"]] = stat
            assert int(op["times_called"]) == stat["count"] // RUNS
    assert found == expected
    assert len({graph for graph, _, _ in found}) > 1
    assert any(name.startswith("Delegate/") for _, name, _ in found) == (xnnpack == "1")

    benchmark = decode("BenchmarkProfilingData", tmp_path / "tflite-benchmark-proto")
    assert benchmark["runtime_profile"] == model
    [init] = benchmark["init_profile"]["subgraph_profiles"][0]["per_op_profiles"]
    assert init["name"] == "AllocateTensors/0"

    _, regular = (tmp_path / "tflite").read_text().split("Regular Benchmark Runs:\n")
    assert set(re.findall(r"Timings \(microseconds\): count=(\d+)", regular)) == {str(RUNS)}
