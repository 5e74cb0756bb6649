"""The external delegate under signatures, changing shapes, short-lived interpreters and others."""

import json
import re
from collections import Counter

import pytest
import test_litert as basics
from test_litert import FAULTY, NEWEST, OLDEST, RUNTIMES, descriptions, nodes, operators

models, scenario, report = basics.models, basics.scenario, basics.report

MOST_SHAPES = 16


@pytest.fixture(scope="session")
def other_delegate(root, compile_c):
    source = root / "tests/fixtures/litert/other_delegate.cc"
    return str(compile_c(source, "-std=c++17", "-shared", "-fPIC", "-Wl,--as-needed"))


def variants(phase):
    return {runs["variant"]: runs["count"] for runs in phase["runs"]}


def seats(phase):
    return {(runs["model"], runs["variant"]): runs["count"] for runs in phase["runs"]}


def flops(phase):
    """What one call of each of a variant's nodes comes to."""
    totals = Counter()
    for row in nodes(phase):
        totals[row["variant"]] += row["flops"]
    return totals


def changed(found):
    ops = [(graph, op) for graph in found["graphs"] for op in graph["ops"]]
    return {(graph["variant"], graph["index"]) for graph, op in ops if op["shapes_changed"]}


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize(("xnnpack", "in_memory"), [(False, True), (True, False)])
def test_each_signature_is_a_variant(runtime, xnnpack, in_memory, scenario, report, models):
    calls = ([["prefill", [256, 512]]] + [["decode", [1, 512]]] * 4) * 3
    scenario("signatures", models["two_signatures"], calls, xnnpack, in_memory, runtime=runtime)
    found = report()
    assert variants(found) == {"prefill": 2, "decode": 11}
    assert variants(found["warmup"]) == {"prefill": 1, "decode": 1}
    assert flops(found) == flops(found["warmup"]) == {"prefill": 134_217_728, "decode": 524_288}
    assert not changed(found)
    assert {warning["key"] for warning in found["warnings"]} <= {"high_overhead"}
    if xnnpack and runtime != FAULTY:
        tied = {row["variant"]: row["name"] for row in operators(found) if row["flops"]}
        assert tied == {"prefill": "prefill/dense", "decode": "decode/dense"}


def test_only_the_signature_that_is_resized_is_named_by_shape(scenario, report, models):
    lengths = [256, 256, 8, 256, 8, 8, 8]
    calls = [call for n in lengths for call in (["prefill", [n, 512]], ["decode", [1, 512]])]
    scenario("signatures", models["two_signatures"], calls, True)
    assert variants(report()) == {"prefill [256,512]": 2, "prefill [8,512]": 3, "decode": 6}
    per_row = {"prefill [256,512]": 256, "prefill [8,512]": 8, "decode": 1}
    assert flops(report()) == {variant: rows * 524_288 for variant, rows in per_row.items()}
    assert not changed(report())


def test_a_subgraph_is_described_for_each_signature_that_calls_it(scenario, report, models):
    calls = [["left", [4]], ["right", [4]]] * 3
    scenario("signatures", models["shared_block"], calls, False, True)
    rows = [row for row in report()["ops"] if row["type"] == "NEG"]
    assert {(row["variant"], row["count"], row["flops"]) for row in rows} == {
        ("left", 2, 4),
        ("right", 2, 4),
    }


@pytest.mark.parametrize("xnnpack", [False, True])
def test_shapes_past_the_bound_share_a_variant_that_is_marked(xnnpack, scenario, report, models):
    batches = [*range(1, MOST_SHAPES + 6)] * 3
    scenario("signatures", models["dense"], [["main", [n, 4]] for n in batches], xnnpack)
    found, named = report(), {f"[{n},4]": n for n in range(1, MOST_SHAPES + 1)}
    assert variants(found) == dict.fromkeys(named, 2) | {"(other shapes)": 14}
    assert set(variants(found["warmup"]).values()) == {1}
    assert all(flops(found)[variant] == 2 * n * 4 * 8 for variant, n in named.items())
    assert changed(found) == {("(other shapes)", 0)}
    assert all(bool(row["lower_bound"]) == (row["variant"] not in named) for row in nodes(found))


def test_the_first_shape_has_its_name_in_every_part_of_a_capture(
    scenario, models, opmeter, tmp_path
):
    requests = [{"model": models["dense"], "shape": [n, 4]} for n in (1, 1, 3)]
    scenario("serve", requests, {"output": "run.opm", "warmup": 0})
    found = json.loads(opmeter("report", tmp_path / "run.opm", "-f", "json").stdout)
    assert variants(found) == {"[1,4]": 2, "[3,4]": 1}
    stacks = opmeter("report", tmp_path / "run.opm", "-f", "folded").stdout.splitlines()
    assert stacks and all(re.search(r"\[[13],4\]", stack) for stack in stacks)
    trace = opmeter("report", tmp_path / "run.opm", "-f", "chrome").stdout
    assert trace.count("[1,4]") > trace.count("[3,4]") > 0


def test_a_loop_whose_shapes_grow_is_marked(scenario, report, models):
    scenario("feed", models["doubling"], False, [{}] * 3)
    assert {row["name"]: row["count"] for row in report()["ops"]}["negate"] == 6
    assert ("", 2) in changed(report())
    scenario("feed", models["lstm_while_if"], False, [{}] * 3)
    assert not changed(report())


@pytest.mark.parametrize("keeps_the_last", [False, True])
def test_an_interpreter_for_each_request_continues_the_rows(
    keeps_the_last, scenario, report, models
):
    requests = [{"model": models["zoo"]}] * 100
    result = scenario("serve", requests, {"warmup": 0}, 6, keeps_the_last)
    found, sizes = report(), json.loads(result.stdout)
    assert seats(found) == {("zoo", ""): 600}
    assert {row["count"] for row in found["ops"]} == {600}
    assert [graph["model"] for graph in found["graphs"]] == ["zoo"] and not changed(found)
    # A model of its own for each took some 100 kB.
    assert sizes[-1] - sizes[1] < 400 * 5000


def test_only_the_same_model_set_up_in_the_same_way_is_continued(scenario, report, models):
    dense = {"model": models["dense"], "runs": 3}
    kinds = [{}, {"model": models["wider"]}, {"xnnpack": False}, {"num_threads": 2}]
    requests = [dense | kind for kind in [*kinds, {"shape": [5, 4]}]]
    scenario("serve", requests, {"model": "net"}, 2)
    keys = [("net", "[1,4]"), ("net", "[5,4]"), ("net#2", ""), ("net#3", ""), ("net#4", "")]
    # Each interpreter starts cold, and so has its own warm-up.
    assert seats(report()) == dict.fromkeys(keys, 4)
    assert seats(report()["warmup"]) == dict.fromkeys(keys, 2)
    assert not changed(report())


def inner_rows(found):
    return {row["type"]: row for row in operators(found)}


@pytest.mark.parametrize("runtime", [NEWEST, FAULTY, OLDEST])
@pytest.mark.parametrize("comes_first", [False, True])
def test_another_delegates_own_times(
    runtime, comes_first, scenario, report, models, other_delegate
):
    arguments = [models["waves"], other_delegate, "added", comes_first, {}]
    scenario("other_delegate", *arguments, runtime=runtime)
    [partition] = report()["partitions"]
    assert not partition["opaque"] and [op["type"] for op in partition["replaces"]] == ["SIN"]
    figures = ("parent", "count", "total_ns", "uncertain_ns", "flops")
    assert {name: [row[key] for key in figures] for name, row in inner_rows(report()).items()} == {
        name: [partition["id"], 3, 3000 * microseconds, 3000, None]
        for name, microseconds in (("upload", 0), ("kernel", 250), ("download", 3))
    }


def test_another_delegates_spans(scenario, report, models, other_delegate):
    scenario("other_delegate", models["waves"], other_delegate, "scoped", False, {})
    rows, [partition] = inner_rows(report()), report()["partitions"]
    figures = {name: (row["count"], row["uncertain_ns"]) for name, row in rows.items()}
    assert figures == {"layer": (3, 0), "gemv": (3, 0)} and not partition["opaque"]
    assert rows["layer"]["total_ns"] >= rows["gemv"]["self_ns"] >= 6e6
    assert abs(rows["layer"]["total_ns"] - rows["layer"]["self_ns"] - rows["gemv"]["self_ns"]) < 10


def test_another_delegates_threads(scenario, report, models, other_delegate):
    scenario("other_delegate", models["waves"], other_delegate, "threads", False, {"model": "net"})
    rows, [partition] = inner_rows(report()), report()["partitions"]
    places = {name: (row["model"], row["parent"], row["count"]) for name, row in rows.items()}
    assert places == dict.fromkeys(["worker", "kernel"], ("net", partition["id"], 3))
    assert rows["worker"]["total_ns"] >= 6e6 and rows["kernel"]["total_ns"] == 750_000


@pytest.mark.parametrize("runtime", [NEWEST, OLDEST])
@pytest.mark.parametrize("mode", ["global", "early"])
def test_a_delegate_that_keeps_one_profiler_for_the_process(
    runtime, mode, scenario, report, models, other_delegate
):
    scenario("kept_profiler", models["waves"], other_delegate, mode, runtime=runtime)
    runs = {("net", "[4]"): 2, ("net", "[8]"): 3, ("net#2", ""): 1}
    totals = {(row["model"], row["variant"]): row["total_ns"] for row in operators(report())}
    assert seats(report()) == runs and totals == {key: 250_000 * n for key, n in runs.items()}
    assert "litert_warning_1" not in report()["labels"]


def test_events_that_belong_to_no_partition_get_a_warning(scenario, report, models, other_delegate):
    result = scenario("kept_profiler", models["waves"], other_delegate, "stray")
    assert "could not be tied to a call of its partition" in result.stderr
    assert not operators(report())


def test_another_delegates_failure_is_on_its_own_op(scenario, report, models, other_delegate):
    result = scenario("other_delegate", models["waves"], other_delegate, "fails", False, {})
    assert all(json.loads(result.stdout))
    assert {row["type"]: row["failures"] for row in report()["ops"]} == {
        "COS": {},
        "OtherDelegate": {"OtherDelegate": 3},
        "gemv": {"out of scratch": 3},
    }


@pytest.mark.parametrize(("mode", "options"), [("silent", {}), ("added", {"inner_events": False})])
def test_a_partition_without_events_is_opaque(
    mode, options, scenario, report, models, other_delegate
):
    scenario("other_delegate", models["waves"], other_delegate, mode, False, options)
    [partition] = report()["partitions"]
    assert partition["opaque"] and partition["count"] == 3 and not operators(report())


def test_process_memory(scenario, report, models):
    # A process's peak starts at the size of the one that forked it, and pytest is large.
    small_parent = ("sh", "-c", '"$@"; exit', "sh")
    for is_on in (False, True):
        request = {"model": models["dynamic"], "inputs": {"size": [8 << 20]}, "xnnpack": False}
        scenario("serve", [request], {"process_memory": is_on, "warmup": 0}, launcher=small_parent)
        growth = {row["name"]: row["memory_max_bytes"] for row in report()["ops"]}
        # The node allocates and fills 32 MiB.
        assert 24 << 20 < growth["fill"] < 40 << 20 if is_on else growth["fill"] is None


def test_xnnpacks_microseconds_are_bounds(scenario, report, models, opmeter, tmp_path):
    scenario("profile", models["lstm_while_if"], {"output": "run.opm"}, 30)
    found = json.loads(opmeter("report", tmp_path / "run.opm", "-f", "json").stdout)
    assert all(row["uncertain_ns"] == 1000 * row["count"] for row in operators(found))
    assert {row["uncertain_ns"] for row in nodes(found)} == {0}
    assert any(row["p50_ns"] == 0 for row in operators(found))
    text = opmeter("report", tmp_path / "run.opm").stdout
    assert "<1 us" in text and not re.search(r"(?<![\d.])0 ns", text), text


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_slice_whose_end_is_an_offset(runtime, scenario, report, models):
    scenario("feed", models["slice_offset"], True, [{}] * 2, runtime=runtime)
    assert descriptions(report())["", 0, 1] == ["FULLY_CONNECTED", "dense", ["f32[16,32]"], 65_536]


@pytest.mark.parametrize("runtime", [NEWEST, OLDEST])
def test_a_shape_inside_a_partition_is_the_runtimes_or_unknown(
    runtime, scenario, report, models, other_delegate
):
    declared, resized = [2, 9, 8, 4], [3, 12, 7, 4]
    shapes = [resized, declared]
    scenario("inferred_shapes", models["op_options"], other_delegate, shapes, runtime=runtime)
    stock, inferred = (
        {
            (graph["variant"], op["name"]): (op["results"], op["flops"], op["bytes"])
            for graph in report(name)["graphs"]
            for op in graph["ops"]
            if op["type"] not in ("OtherDelegate", "SUM", "RESHAPE")
        }
        for name in ("stock", "greedy")
    )
    assert stock.keys() == inferred.keys() and len(stock) == 2 * 205
    unknown = Counter()
    for (variant, name), figures in inferred.items():
        if figures != stock[variant, name]:
            assert figures[1:] == (None, None), (variant, name, figures, stock[variant, name])
            unknown[variant, name.split("/")[0]] += 1
    # An ellipsis, a new axis and tiling have no rule.
    assert unknown == {
        ("[3,12,7,4]", "STRIDED_SLICE"): 2,
        ("[3,12,7,4]", "TILE"): 8,
    }
