"""Files of each producer whose right results are known, and imitations of what needs a GPU."""

import itertools
import json
from pathlib import Path

import pytest
from run_hosts import runs_of, total

CASES = Path(__file__).parents[1] / "fixtures/traces/cases"
US = 1000


@pytest.fixture
def report(opmeter, tmp_path):
    """Reads a case by its name, or a list of events. The result also has the `stderr`."""
    numbers = itertools.count()

    def read(trace, *options):
        path = CASES / trace if isinstance(trace, str) else tmp_path / f"{next(numbers)}.json"
        if not isinstance(trace, str):
            path.write_text(json.dumps(trace))
        result = opmeter("report", path, "-f", "json", *options)
        return json.loads(result.stdout) | {"stderr": result.stderr}

    return read


def span(name, ts, dur, cat="", pid=1, tid=1, **args):
    return dict(ph="X", name=name, cat=cat, pid=pid, tid=tid, ts=ts, dur=dur, args=args)


def edge(ph, name, ts, pid=1, **fields):
    return dict(ph=ph, name=name, cat="c", pid=pid, tid=1, ts=ts) | fields


def times(rows, figure="total_ns"):
    """The calls and microseconds of each name, with its device if it has one."""
    found = {}
    for row in rows:
        key = (row["name"], row["device"]) if row["device"] else row["name"]
        count, us = found.get(key, (0, 0))
        found[key] = count + row["count"], us + row[figure] / US
    return found


def test_asynchronous_ids_may_be_global_or_scoped(report):
    result = report("async-ids.json")
    assert times(result["spans"]) == {"rpc": (1, 40), "read": (1, 30), "write": (1, 40)}
    assert result["losses"] == {} and result["stderr"] == ""


def test_independent_ids_do_not_nest(report, opmeter):
    spans = report("async-overlap.json")["spans"]
    assert times(spans, "self_ns") == {"download": (1, 100), "timer": (1, 98)}
    folded = opmeter("report", CASES / "async-overlap.json", "-f", "folded").stdout
    assert sorted(folded.splitlines()) == ["download 100000", "timer 98000"]


def test_an_id_pairs_within_its_process_first_and_a_local_one_only_there(report):
    twins = [edge("b", "a", 0, 1, id=1), edge("b", "a", 5, 2, id=1)]
    twins += [edge("e", "a", 10, 1, id=1), edge("e", "a", 35, 2, id=1)]
    (row,) = report(twins)["spans"]
    assert (row["min_ns"], row["max_ns"], row["self_ns"]) == (10 * US, 30 * US, 40 * US)
    crossing = [edge("b", "a", 0, 1, id=1), edge("e", "a", 7, 2, id=1)]
    assert times(report(crossing)["spans"]) == {"a": (1, 7)}
    local = [edge(ph, "a", at, at, id2={"local": "0x1"}) for at, ph in enumerate("be")]
    assert report(local)["losses"] == {"open_span": 1, "stray_end": 1}


def test_legacy_phases_pair_by_name_too(report):
    assert times(report("legacy-async.json")["spans"]) == {"load": (1, 40)}
    edges = [("S", "a", 0), ("S", "b", 1), ("T", "a", 2), ("F", "a", 8), ("F", "b", 4)]
    result = report([edge(*fields, id=1) for fields in edges])
    assert times(result["spans"], "self_ns") == {"a": (1, 8), "b": (1, 3)}
    assert "steps of asynchronous spans (1)" in result["stderr"]


def test_an_empty_name_is_a_name(report):
    assert times(report("empty-name.json")["spans"], "self_ns") == {"": (1, 60), "load": (1, 40)}


def test_whatever_is_not_read_gets_a_warning(report):
    others = [edge(ph, "x", 1) for ph in "CCisfPN?"]
    result = report({"traceEvents": [span("a", 0, 5), *others], "samples": [{"ts": 1}]})
    assert result["losses"] == {"unread_trace_event": 9}
    for part in ["counters (2)", "instants (1)", "flows (2)", "samples (2)", "unknown phases (1)"]:
        assert part in result["stderr"]
    assert report({"traceEvents": [span("a", 0, 5)], "samples": []})["stderr"] == ""


def test_one_name_or_category_does_not_make_a_producer(report):
    result = report("taken-for-clang.json")
    assert times(result["spans"]) == {"RunPass": (1, 10), "Total loss": (1, 30)}
    events = [span("boot", 0, 5, "kernel"), span("all", 10, 5, "Trace"), span("x", 20, 5, "Node")]
    assert times(report(events)["spans"]) == {"boot": (1, 5), "all": (1, 5), "x": (1, 5)}


def test_clangs_totals_add_what_it_left_out_and_take_nothing_away(report):
    result = report("clang.json")
    assert times(result["passes"])["ParseClass"] == (41, 8000)
    assert result["losses"] == {"summed_trace_event": 40}
    headers = {it["detail"]: it["total_ns"] for it in result["details"] if it["type"] == "Source"}
    assert headers == {"inc/heavy.h": 9000 * US, "inc/light.h": 1000 * US}
    trace = json.loads((CASES / "clang.json").read_text())
    (too_low,) = [event for event in trace["traceEvents"] if event["name"] == "Total Source"]
    too_low |= {"dur": 900, "args": {"count": 1}}
    assert times(report(trace)["passes"])["Source"] == (2, 10_000)


def test_pytorchs_marker_is_not_work_and_devices_stay_apart(report):
    result = report("pytorch.json")
    assert [(runs["count"], runs["mean_ns"]) for runs in result["runs"]] == [(2, 900 * US)]
    kernel = "triton_poi_fused_relu_0"
    assert times(result["ops"]) == {kernel: (2, 160), (kernel, "GPU:0"): (2, 10)}
    assert times(result["spans"]) == {
        "forward": (2, 400),
        ("forward", "GPU:0"): (2, 300),
        "cuLaunchKernel": (2, 20),
    }
    # The gaps in a device's range are not work.
    assert total(result["ops"] + result["spans"], "self_ns", "device")["GPU:0"] == 10 * US


def test_a_real_pytorch_trace_agrees_with_pytorchs_table(report):
    result = report("real-pytorch.json.gz")
    (runs,) = result["runs"]
    assert (runs["count"], round(runs["total_ns"] / 1e6)) == (10, 324)
    (addmm,) = [op for op in result["ops"] if op["type"] == "aten::addmm"]
    assert round(addmm["self_share"], 3) == 0.622
    assert addmm["total_flops"] == 30 * 2 * 64 * 256 * (768 + 256 + 1024 + 1024)
    assert "f32[768] f32[64,256] f32[256,768]" in [it["detail"] for it in result["details"]]
    assert result["losses"] == {} and result["stderr"] == ""


def gpu_step(start, number, skew=0):
    """A linear layer whose product takes two kernels, and a backward op on another thread."""
    first = 10 * number
    shapes = {"Input type": ["float"] * 3, "Input Dims": [[8], [4, 16], [16, 8]]}
    outer = {"Input type": ["float"] * 2, "Input Dims": [[4, 16], [8, 16]]}

    def launch(name, at, duration, offset, tid=1, cat="kernel"):
        return [
            span(
                "cudaLaunchKernel",
                start + at,
                2,
                "cuda_runtime",
                9,
                tid,
                correlation=first + offset,
            ),
            span(name, start + 2 * at + skew, duration, cat, 0, 7, correlation=first + offset),
        ]

    return [
        span(f"ProfilerStep#{number}", start, 200, "user_annotation", 9),
        span("nn.Module: Net_0", start + 1, 60, "python_function", 9),
        span("nn.Module: Linear_0", start + 2, 50, "python_function", 9),
        span("aten::linear", start + 3, 45, "cpu_op", 9, **outer),
        span("aten::addmm", start + 4, 40, "cpu_op", 9, **shapes),
        *launch("Memset (Device)", 5, 1, 1, cat="gpu_memset"),
        *launch("sgemm", 10, 16, 2),
        span("aten::fill_", start + 70, 20, "cpu_op", 9, 2),
        *launch("fill", 75, 3, 3, tid=2),
        span("Stream Sync", start + 10, 150, "cuda_sync", 0, 7, correlation=first + 4),
        span(f"ProfilerStep#{number}", start + 10, 150, "gpu_user_annotation", 0, 7),
    ]


@pytest.mark.parametrize("skew", [0, -40], ids=["in order", "kernels before their launches"])
def test_a_kernel_has_the_type_layer_step_and_flops_of_its_op(report, skew):
    events = [event for step in range(3) for event in gpu_step(1000 * step + 100, step, skew)]
    result = report(events, "--warmup", "1")
    kernels = {op["name"]: op for op in result["ops"] if op["device"] == "GPU:0"}
    assert {name: (op["type"], op["layer"], op["count"]) for name, op in kernels.items()} == {
        "sgemm": ("aten::addmm", "Linear_0", 2),
        "Memset (Device)": ("aten::addmm", "Linear_0", 2),
        "fill": ("aten::fill_", None, 2),
    }
    assert total(result["ops"], "total_flops", "name") == {"sgemm": 2 * 2 * 4 * 16 * 8}
    assert [row for row in result["spans"] if row["device"]] == []
    (runs,) = result["runs"]
    assert (runs["count"], runs["attributed_ns"], runs["worker_ns"]) == (2, 90 * US, 40 * US)
    assert times(result["warmup"]["ops"])["sgemm", "GPU:0"] == (1, 16)


def test_pytorch_1_had_other_categories(report):
    old = {"cpu_op": "Operator", "user_annotation": "Operator", "cuda_runtime": "Runtime"}
    old |= {"kernel": "Kernel", "gpu_memset": "Memset"}
    events = [it | {"cat": old[it["cat"]]} for it in gpu_step(0, 1) if it["cat"] in old]
    result = report(events)
    assert runs_of(result) == {("", ""): 1}
    assert total(result["ops"], "total_flops", "device") == {"GPU:0": 2 * 4 * 16 * 8}


def test_nodes_of_a_subgraph_stay_apart(report):
    result = report("ort-subgraph.json")
    products = [op for op in result["ops"] if op["name"] == "MatMul_0"]
    assert [(op["count"], op["total_ns"], op["flops"]) for op in products] == [
        (1, 500 * US, 2 * 64**3),
        (3, 30 * US, 2 * 8 * 8),
    ]
    assert times(result["spans"])["SequentialExecutor::Execute"][1] == 550


def test_real_nodes_have_layers_flops_memory_and_a_warm_up(report, opmeter):
    result = report("real-ort-minilm.json.gz", "--warmup", "1", "--model-name", "minilm")
    assert runs_of(result) == {("minilm", ""): 19}
    assert runs_of(result["warmup"]) == {("minilm", ""): 1}
    flops = total(result["ops"], "flops", "name")
    assert flops["/encoder/layer.5/output/dense/MatMul"] == 2 * 128 * 1536 * 384
    by_layer = total(result["ops"], "self_share", "layer")
    assert by_layer[None] < 0.1 and by_layer["encoder.layer.5.output.dense"] > 0.04
    assert max(op["memory_max_bytes"] for op in result["warmup"]["ops"]) >= 128 * 1536 * 4
    text = opmeter("report", CASES / "real-ort-minilm.json.gz").stdout
    assert "layer.5" in text.split("Work of one call")[1].split("\n\n")[0]


def test_runs_of_two_lengths_are_variants(report):
    result = report("real-ort-two-lengths.json.gz")
    assert runs_of(result) == {("", "[1,8]"): 5, ("", "[1,256]"): 5}
    rows = [op for op in result["ops"] if op["name"] == "/encoder/layer.0/output/dense/MatMul"]
    assert {op["variant"]: (op["operands"], op["flops"]) for op in rows} == {
        f"[1,{length}]": ([f"f32[1,{length},1536]"], 2 * length * 1536 * 384) for length in (8, 256)
    }


def node(name, ts, op, inputs, outputs, provider="CPUExecutionProvider"):
    shapes = {"input_type_shape": [{"float": inputs}], "output_type_shape": [{"float": outputs}]}
    return span(f"{name}_kernel_time", ts, 5, "Node", op_name=op, provider=provider, **shapes)


def test_shapes_that_depend_on_the_data_are_marked_and_many_variants_share_one(report):
    events = []
    for size in range(1, 21):
        events += [span("model_run", 100 * size, 50, "Session")]
        events += [node("find", 100 * size + 1, "NonZero", [9], [size])]
        events += [node("act", 100 * size + 10, "Relu", [size], [size])]
    result = report(events)
    assert runs_of(result) == {("", ""): 20}
    assert total(result["ops"], "total_flops") == {"Relu": sum(range(1, 21))}
    assert all(op["shapes_changed"] and not op["operands"] for op in result["graphs"][0]["ops"])
    result = report([event for event in events if not event["name"].startswith("find")])
    assert len(result["runs"]) == 17 and runs_of(result)["", "(other shapes)"] == 4


def test_a_gpu_providers_kernels_are_on_the_device(report):
    tie = {"op_name": "MatMul", "parent_name": "/fc/MatMul_kernel_time", "stream": "7"}
    result = report(
        [
            span("model_run", 0, 100, "Session"),
            node("/fc/MatMul", 1, "MatMul", [4, 8], [4, 8], "CUDAExecutionProvider"),
            span("sgemm", 4, 60, "Kernel", -1, -1, **tie),
        ]
    )
    assert times(result["ops"]) == {"/fc/MatMul": (1, 5), ("sgemm", "GPU"): (1, 60)}
    assert {op["layer"] for op in result["ops"]} == {"fc"}
    assert "CUDAExecutionProvider works on a device" in result["stderr"]


def test_every_import_takes_a_name_and_a_warm_up(report, opmeter, tmp_path):
    jax = "../jax_mlp_loop.trace.json.gz"
    result = report(jax, "--warmup", "2", "--model-name", "mlp")
    assert runs_of(result) == {("mlp", ""): 3} and runs_of(result["warmup"]) == {("mlp", ""): 2}
    counts = [total(part["ops"], "count", "name") for part in (result, result["warmup"])]
    assert {name: 2 * count for name, count in counts[0].items()} == {
        name: 3 * count for name, count in counts[1].items()
    }
    result = report("clang.json", "--warmup", "1", "--model-name", "build")
    assert {row["model"] for row in result["passes"]} == {"build"}
    assert "it has no runs" in result["stderr"]
    two = [
        span("a", 9 * at, 5, hlo_op="a", hlo_module=name, run_id=1) for at, name in enumerate("fg")
    ]
    assert runs_of(report(two, "--model-name", "m")) == {("m/f", ""): 1, ("m/g", ""): 1}
    opmeter("report", CASES / jax, "-o", tmp_path / "a.opm")
    assert "is not a trace" in opmeter("report", tmp_path / "a.opm", "--warmup", "1").stderr
