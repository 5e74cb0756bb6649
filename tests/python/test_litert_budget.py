"""The external delegate under an overhead budget."""

import json
from collections import Counter

import pytest
import test_litert as basics
import test_litert_workloads as workloads
from test_litert import RUNTIMES, descriptions, messages, node_calls, nodes, operators, run_counts
from test_litert_workloads import changed, flops, variants

pytestmark = pytest.mark.heavy

models, scenario, report = basics.models, basics.scenario, basics.report
other_delegate = workloads.other_delegate

# So small that only the floor on a new variant's samples gives any: about 25 of 300 runs.
TINY = {"OPMETER_OVERHEAD": "0.001"}
RUNS = 300


def sampled(found):
    [runs] = found["runs"]
    assert 5 <= runs["sampled_count"] < runs["count"] / 3
    return runs["sampled_count"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_every_run_is_counted_and_a_sampled_one_is_whole(runtime, scenario, report, models):
    arguments = [models["lstm_while_if"]], 1 + RUNS, {"overhead": 0.001}
    result = scenario("compare", *arguments, runtime=runtime)
    assert all(line.startswith("opmeter: inner events are off") for line in messages(result))
    for found in (report("lstm_while_if-stock"), report("lstm_while_if-xnnpack")):
        assert run_counts(found) == {"lstm_while_if": RUNS} and not operators(found)
        calls = node_calls(found)
        for graph, size, each in ((0, 3, 1), (3, 1, 17), (4, 16, 16)):
            assert [calls[graph, node] for node in range(size)] == [each * sampled(found)] * size
        assert calls[1, 0] + calls[2, 0] == sampled(found)


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("xnnpack", [False, True])
@pytest.mark.parametrize(
    ("model", "failing"), [("lookup", {"embed/lookup"}), ("branch", {"if", "embed/lookup"})]
)
def test_every_failure_is_in_its_row(runtime, xnnpack, model, failing, scenario, report, models):
    inputs = [{"rows": [0, 1]}] + [{"rows": [0, last]} for last in (1, 2, 99)] * 100
    scenario("feed", models[model], xnnpack, inputs, runtime=runtime, env=TINY)
    found = report()
    assert variants(found) == {"": RUNS} and sampled(found)
    failures = {row["name"]: row["failure_count"] for row in found["ops"] if row["failure_count"]}
    assert failures == dict.fromkeys(failing, 100)
    invokes = {one["code"]: one["count"] for one in found["telemetry"] if one["name"] == "Invoke"}
    assert invokes == {0: 201, 1: 100}


def test_a_run_that_fails_between_nodes_is_closed(scenario, report, models):
    sizes = [{"size": [3]}] + [{"size": [size]} for size in (3, -1, 5)] * 100
    scenario("feed", models["dynamic"], False, sizes, env=TINY)
    found = report()
    assert run_counts(found) == {"dynamic": RUNS} and sampled(found)
    invokes = {one["code"]: one["count"] for one in found["telemetry"] if one["name"] == "Invoke"}
    assert invokes == {0: 201, 1: 100} and changed(found)


@pytest.mark.parametrize("xnnpack", [False, True])
def test_shapes_that_change_while_hooks_are_out(xnnpack, scenario, report, models):
    batches = [1] * 100 + [2, 3, 3] * 100 + [7] * 2
    calls = [["main", [batch, 16, 12, 3]] for batch in batches]
    scenario("signatures", models["zoo"], calls[:1] + calls[100:102] + calls[-1:], xnnpack)
    whole = report()
    scenario("signatures", models["zoo"], calls, xnnpack, env=TINY)
    found = report()
    assert variants(found) == {f"[{n},16,12,3]": runs - 1 for n, runs in Counter(batches).items()}
    samples = {runs["variant"]: runs["sampled_count"] for runs in found["runs"]}
    assert all(row["count"] == samples[row["variant"]] for row in nodes(found))
    assert sum(samples.values()) < len(calls) / 3 and not changed(found)
    assert flops(found) == flops(whole["warmup"]) and descriptions(found) == descriptions(whole)


def test_a_subgraph_that_two_signatures_call(scenario, report, models):
    calls = [["left", [4]], ["right", [4]]] * RUNS
    scenario("signatures", models["shared_block"], calls, False, env=TINY)
    found = report()
    assert variants(found) == {"left": RUNS - 1, "right": RUNS - 1}
    rows = {row["variant"]: row["count"] for row in found["ops"] if row["type"] == "NEG"}
    assert rows == {runs["variant"]: runs["sampled_count"] for runs in found["runs"]}


def test_each_partition_has_xnnpacks_timers_if_it_can_afford_them(scenario, report, models):
    for budget, wanted in ((None, [False, False]), (1, [False, True]), (0.001, [True, True])):
        options = {"output": "report.json"} | ({"overhead": budget} if budget else {})
        result = scenario("profile", models["uneven"], options, 12)
        found = report()
        partitions = sorted(found["partitions"], key=lambda partition: partition["id"])
        assert [partition["opaque"] for partition in partitions] == wanted
        assert {row["parent"] for row in operators(found)} == {
            partition["id"] for partition in partitions if not partition["opaque"]
        }
        warning = found["labels"].get("litert_warning_1")
        assert messages(result) == ([f"opmeter: {warning}"] if budget else [])
        assert not budget or "afford XNNPACK's timers" in warning


def test_the_estimate_of_the_overhead_includes_xnnpacks_timers(scenario, report, models):
    def calls(found, rows):
        return sum(row["count"] for phase in (found, found["warmup"]) for row in rows(phase))

    def events(found):
        return calls(found, lambda phase: phase["ops"] + phase["runs"]) + runs

    # One process measures the cost of an event once. Each run also has a status.
    runs = 20
    scenario("with_and_without_inner_events", models["lstm_while_if"], runs)
    inner, outer = report("inner"), report("outer")
    timers_ns = inner["overhead_ns"] - outer["overhead_ns"] / events(outer) * events(inner)
    # An operator costs four readings of the clock, and no clock is read in less than 5 ns.
    assert timers_ns > 4 * 5 * calls(inner, operators) > 0


@pytest.mark.parametrize("mode", ["scoped", "threads", "global", "fails"])
def test_another_delegate(mode, scenario, report, models, other_delegate):
    arguments = models["waves"], other_delegate, mode, False, {}, 100
    result = scenario("other_delegate", *arguments, env=TINY)
    found = report()
    [runs] = found["runs"]
    assert runs["count"] == 100 and runs["sampled_count"] < 50 and operators(found)
    assert {row["count"] for row in found["ops"]} == {runs["sampled_count"]}
    assert "opmeter:" not in result.stderr
    if mode == "fails":
        statuses = {one["name"]: one["count"] for one in found["telemetry"]}
        assert statuses == dict.fromkeys(["Invoke", "OtherDelegate", "out of scratch"], 100)
        assert all(json.loads(result.stdout))
