"""The external delegate, loaded into stock LiteRT and TFLite from Python."""

import json
import re
from collections import Counter

import pytest
from run_hosts import total

NEWEST, FAULTY, OLDEST = "litert-2.4.1", "litert-1.4.0", "tflite-runtime-2.14.0"
RUNTIMES = [NEWEST, "litert-2.1.0", FAULTY, OLDEST]
PARTITION = "TfLiteXNNPackDelegate"
MATRIX_OPS = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}
VWW_FLOPS = 14_979_328


@pytest.fixture(scope="session")
def models(root, run, venv, tmp_path_factory):
    """The path of each model that needs no ../shared, by name."""
    folder = tmp_path_factory.mktemp("models")
    run(venv(NEWEST) / "bin/python", root / "tests/fixtures/litert/models.py", folder)
    paths = [*folder.iterdir(), root / "examples/tflite/lstm_while_if.tflite"]
    return {path.stem: str(path) for path in paths}


@pytest.fixture
def scenario(root, run, venv, library, tmp_path):
    """Runs a function of scenarios.py in the test's folder, with freed memory overwritten."""

    def play(name, *arguments, runtime=NEWEST, env=None, launcher=()):
        script = root / "tests/fixtures/litert/scenarios.py"
        words = [venv(runtime) / "bin/python", script, library, name, *map(json.dumps, arguments)]
        quick_and_strict = {"OPENBLAS_NUM_THREADS": 1, "MALLOC_PERTURB_": 165}
        return run(*launcher, *words, cwd=tmp_path, env=quick_and_strict | (env or {}))

    return play


@pytest.fixture
def report(tmp_path):
    """Reads a JSON report, in which nothing but old timeline events may have been lost."""

    def read(name="report"):
        found = json.loads((tmp_path / f"{name}.json").read_text())
        assert set(found["losses"]) <= {"timeline_dropped"}
        return found

    return read


def nodes(report):
    return [row for row in report["ops"] if row["kind"] == "op"]


def operators(report):
    return [row for row in report["ops"] if row["kind"] != "op"]


def run_counts(report):
    return {runs["model"]: runs["count"] for runs in report["runs"]}


def messages(result):
    """What was printed besides the runtime's own notices."""
    return [line for line in result.stderr.splitlines() if not line.startswith("INFO:")]


def node_calls(report):
    """How often each of the model's nodes ran, by itself or in a partition."""
    calls = Counter()
    for row in nodes(report):
        if row["type"] != PARTITION:
            calls[row["graph"], row["index"]] += row["count"]
    for partition in report["partitions"]:
        for node in partition["replaces"]:
            calls[partition["graph"], node["index"]] += partition["count"]
    return calls


def descriptions(report):
    """The shapes and costs of the model's nodes, but for those that only unpack weights.

    XNNPACK unpacks sparse weights once, where the stock kernels do some of it in every run.
    """
    keys = ("type", "name", "results", "flops")
    return {
        (graph["variant"], graph["index"], op["index"]): [op[key] for key in keys]
        for graph in report["graphs"]
        for op in graph["ops"]
        if op["parent"] is None and op["type"] not in (PARTITION, "DENSIFY", "DEQUANTIZE")
    }


def check_xnnpack_against_stock(xnnpack, stock, has_operators=True):
    assert not stock["partitions"] and xnnpack["partitions"]
    assert node_calls(xnnpack) == node_calls(stock)
    assert descriptions(xnnpack) == descriptions(stock)
    assert bool(operators(xnnpack)) == has_operators
    partitions = {(one["graph"], one["id"]): one for one in xnnpack["partitions"]}
    for row in operators(xnnpack):
        assert row["count"] == partitions[row["graph"], row["parent"]]["count"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_control_flow_has_the_same_outputs_and_the_right_counts(runtime, scenario, report, models):
    result = scenario("compare", [models["lstm_while_if"]], 4, {}, runtime=runtime)
    stock, xnnpack = report("lstm_while_if-stock"), report("lstm_while_if-xnnpack")
    # Of the three runs after the warm-up, two take the deep branch. The loop has 16 steps.
    sizes_and_calls = [(3, 3), (1, 1), (2, 2), (1, 3 * 17), (16, 3 * 16)]
    assert node_calls(stock) == {
        (graph, node): calls
        for graph, (size, calls) in enumerate(sizes_and_calls)
        for node in range(size)
    }
    assert sum(row["count"] for row in stock["warmup"]["ops"]) == 277
    calls = {op["type"]: op["called_graphs"] for op in stock["graphs"][0]["ops"]}
    assert calls == {"WHILE": [3, 4], "IF": [2, 1], "SOFTMAX": []}
    check_xnnpack_against_stock(xnnpack, stock, has_operators=runtime != FAULTY)
    for each in (stock, xnnpack):
        assert run_counts(each) == {"lstm_while_if": 3}
        statuses = [(one["name"], one["code"], one["count"]) for one in each["telemetry"]]
        assert statuses == [("Invoke", 0, 4)]
    if runtime == FAULTY:
        [message] = messages(result)
        assert message.startswith("opmeter: inner events are off") and "TFLite 2.20.0" in message
        assert message.removeprefix("opmeter: ") in xnnpack["labels"].values()
    else:
        assert messages(result) == []


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_trained_models(runtime, scenario, report, shared):
    sizes = {"vww_96_float": 31, "kws_ref_model": 13}
    paths = [str(shared / f"models/{name}.tflite") for name in sizes]
    scenario("compare", paths, 3, {}, runtime=runtime)
    for name, size in sizes.items():
        stock = report(f"{name}-stock")
        assert node_calls(stock) == {(0, node): 2 for node in range(size)}
        assert all(row["flops"] is not None and row["bytes"] for row in stock["ops"])
        xnnpack = report(f"{name}-xnnpack")
        if (runtime, name) == (OLDEST, "kws_ref_model"):
            # That runtime keeps quantized ops from XNNPACK.
            assert node_calls(xnnpack) == node_calls(stock) and not xnnpack["partitions"]
        else:
            check_xnnpack_against_stock(xnnpack, stock, runtime != FAULTY)

    stock, xnnpack = report("vww_96_float-stock"), report("vww_96_float-xnnpack")
    assert sum(row["flops"] for row in stock["ops"] if row["type"] in MATRIX_OPS) == VWW_FLOPS
    assert xnnpack["totals"][0]["total_flops"] == stock["totals"][0]["total_flops"]
    if runtime != FAULTY:
        names = {row["name"] for row in stock["ops"] if row["type"] in MATRIX_OPS}
        assert sum(row["flops"] for row in operators(xnnpack) if row["name"] in names) == VWW_FLOPS
    first = next(row for row in report("kws_ref_model-stock")["ops"] if row["index"] == 0)
    assert first["operands"] == ["s8[1,49,10,1]", "s8[64,10,4,1]", "s32[64]"]
    assert (first["results"], first["bytes"]) == (["s8[1,25,5,64]"], 490 + 2560 + 256 + 8000)


@pytest.mark.heavy
def test_every_mediapipe_model_that_the_runtime_accepts(scenario, report, venv):
    paths = sorted(venv("mediapipe-models").rglob("*.tflite"))
    assert len(paths) == 14
    # The stock interpreter lacks MediaPipe's custom ops, but XNNPACK has one of them.
    refused = scenario("compare", list(map(str, paths)), 1, {"warmup": 0}).stdout.split()
    for name in (path.stem for path in paths):
        if f"{name}-xnnpack" in refused:
            continue
        xnnpack = report(f"{name}-xnnpack")
        calls = node_calls(xnnpack)
        assert calls == {(0, node): 1 for node in range(len(calls))}
        assert all(flops is not None for *_, flops in descriptions(xnnpack).values()), name
        # Constants that convolutions share put other layers in their names.
        layers = [row["layer"] for row in operators(xnnpack) if row["type"].startswith("Conv")]
        assert all(count == 1 for layer, count in Counter(layers).items() if layer), name
        if f"{name}-stock" not in refused:
            check_xnnpack_against_stock(xnnpack, report(f"{name}-stock"))
    assert refused == [
        "face_landmark_with_attention-stock",
        "face_landmark_with_attention-xnnpack",
        "selfie_segmentation-stock",
        "selfie_segmentation_landscape-stock",
    ]


def test_costs_and_their_coverage(scenario, report, models):
    scenario("compare", [models["zoo"], models["speech"]], 2, {})
    rows = {row["name"]: row for row in report("zoo-stock")["ops"] + report("speech-stock")["ops"]}
    expected = {
        "conv": 2 * (8 * 12 * 8) * (5 * 3 * 3),
        "depthwise": 2 * (8 * 8 * 8) * 3,
        "max": 128 * 5,
        "average": 128 * 6,
        "mean": 256,
        "scale": 256,
        "dense": 2 * 6 * 20 * 16,
        "scores": 2 * 6 * 6 * 10,
        "softmax": 2 * 36 + 2 * 30,
        "sum": 50,
        "transpose": 0,
        "lstm": 5 * (2 * 4 * 8 * (3 + 8) + 4 * 8),
        "diagonal": None,
    }
    assert {name: rows[name]["flops"] for name in expected} == expected
    assert (rows["tanh"]["transcendentals"], rows["transpose"]["bytes"]) == (10, 240 + 12 + 240)
    [totals] = report("speech-stock")["totals"]
    assert (totals["costed_op_count"], totals["op_count"]) == (1, 2)
    # An operator takes the name of a node only if that is the node that it ran.
    tied = {row["name"]: row["type"] for row in operators(report("zoo-xnnpack"))}
    kinds = {"conv": "Convolution", "dense": "Fully", "scores": "Batch", "softmax": "Softmax"}
    assert all(tied[name].startswith(kind) for name, kind in kinds.items()), tied
    assert tied["scale"].startswith("Multiply") and tied["tanh"].startswith("TanH")


def test_a_transformers_layers_have_all_their_work(scenario, report, models):
    scenario("compare", [models["transformer"]], 3, {})
    xnnpack, stock = report("transformer-xnnpack"), report("transformer-stock")
    replaced = {row["name"]: row["replaces"][0]["type"] for row in operators(xnnpack)}
    assert replaced == {row["name"]: row["type"] for row in stock["ops"]}
    assert total(operators(xnnpack), "flops", "layer") == total(stock["ops"], "flops", "layer")
    by_layer = total(stock["ops"], "flops", "layer")
    assert by_layer["net/block_1/attention/q"] == 2 * 16 * 32 * 32
    assert by_layer["net/block_1/norm"] == 16 * 32


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("runs_before", [0, 2])
def test_costs_follow_a_resize(runtime, runs_before, scenario, report, models):
    scenario("resize", models["zoo"], [3, 24, 20, 3], runs_before, runtime=runtime)
    stock, xnnpack = report("stock"), report("xnnpack")
    # The runtime works out the first's shapes, and opmeter those inside the second's partitions.
    assert descriptions(xnnpack) == descriptions(stock)
    # Each shape has a warm-up run of its own, and a model's only shape has no name.
    runs = {"[1,16,12,3]": runs_before - 1, "[3,24,20,3]": 1} if runs_before else {"": 1}
    calls = {(0, n): sum(runs.values()) for n in range(23)}
    assert node_calls(xnnpack) == node_calls(stock) == calls
    convs = [row for row in stock["ops"] if row["name"] == "conv"]
    costs = [
        (["f32[1,8,12,8]"], 2 * 8 * 12 * 8 * 45),
        (["f32[3,12,20,8]"], 2 * 3 * 12 * 20 * 8 * 45),
    ]
    expected = dict(zip(runs, costs[-len(runs) :], strict=True))
    assert {row["variant"]: (row["results"], row["flops"]) for row in convs} == expected
    for each in (stock, xnnpack):
        assert {one["variant"]: one["count"] for one in each["runs"]} == runs
        assert not any(op["shapes_changed"] for graph in each["graphs"] for op in graph["ops"])


def test_costs_follow_shapes_that_depend_on_data(scenario, report, models):
    scenario("feed", models["dynamic"], False, [{"size": [size]} for size in (3, 3, 70)])
    rows = {row["name"]: (row["count"], row["results"], row["flops"]) for row in report()["ops"]}
    assert rows == {"fill": (2, ["f32[70]"], 0), "negate": (2, ["f32[70]"], 70)}


@pytest.mark.parametrize("runtime", [NEWEST, OLDEST])
def test_a_failing_op_is_named(runtime, scenario, report, models):
    inputs = [{"rows": [0, last]} for last in (1, 2, 99, 3)]
    result = scenario("feed", models["lookup"], False, inputs, runtime=runtime)
    assert [error is not None for error in json.loads(result.stdout)] == [False, False, True, False]
    rows = {row["name"]: (row["count"], row["failure_count"]) for row in report()["ops"]}
    assert rows == {"table": (3, 0), "embed/lookup": (3, 1), "result": (2, 0)}
    statuses = {
        (one["name"], one["code"], one["index"]): one["count"] for one in report()["telemetry"]
    }
    assert statuses == {("Invoke", 0, None): 3, ("Invoke", 1, None): 1, ("GATHER", 1, 1): 1}


def test_a_run_that_fails_between_nodes_is_closed(scenario, report, models):
    sizes = [{"size": [size]} for size in (3, -1, 3)]
    assert json.loads(scenario("feed", models["dynamic"], False, sizes).stdout)[1]
    assert run_counts(report()) == {"dynamic": 2}


def test_a_composite_op_is_one_run_with_its_subgraph(scenario, report, models):
    scenario("compare", [models["composite"]], 3, {})
    stock = report("composite-stock")
    assert node_calls(stock) == {(0, 0): 2, (1, 0): 2, (1, 1): 2}
    assert (stock["runs"][0]["count"], stock["graphs"][0]["ops"][0]["called_graphs"]) == (2, [1])


def test_an_unresolved_op_is_refused_as_it_always_is(scenario, models):
    refused = scenario("compare", [models["unresolved"]], 1, {}).stdout.split()
    assert refused == ["unresolved-stock", "unresolved-xnnpack"]


@pytest.mark.parametrize("is_shared", [False, True])
def test_interpreters_on_threads_stay_apart(is_shared, scenario, report, models):
    names = ["lstm_while_if", "zoo", "lstm_while_if", "zoo"]
    scenario("threads", [models[name] for name in names], 30, is_shared)
    reports = [report()] if is_shared else [report(at) for at in range(4)]
    runs = sorted((count, name) for each in reports for name, count in run_counts(each).items())
    assert [(count, name.removesuffix("#2")) for count, name in runs] == [*enumerate(names, 29)]
    for each in reports:
        for row in each["ops"]:
            calls_in_a_run = {0: 1, 3: 17, 4: 16}.get(row["graph"])
            if calls_in_a_run:
                assert row["count"] == calls_in_a_run * run_counts(each)[row["model"]]


def test_a_model_without_a_file_has_the_same_name_in_every_process(scenario, report, models):
    scenario("from_memory", models["zoo"])
    first = run_counts(report())
    name = min(first)
    assert re.fullmatch("model-[0-9a-f]{8}", name) and first == {name: 1, f"{name}#2": 2}
    scenario("from_memory", models["zoo"], runtime=OLDEST)
    assert run_counts(report()) == first


def test_options(scenario, report, models, tmp_path):
    options = {"output": "a.json", "model": "mine", "warmup": 3, "inner_events": False}
    result = scenario("profile", models["zoo"], options, 5)
    assert (run_counts(report("a")), run_counts(report("a")["warmup"])) == (
        {"mine": 2},
        {"mine": 3},
    )
    assert report("a")["partitions"] and not operators(report("a")) and not messages(result)

    scenario("profile", models["zoo"], {"output": "%p.json", "format": "csv"}, 2)
    [written] = tmp_path.glob("[0-9]*.json")
    assert "total_ns" in written.read_text().splitlines()[0].split(",")

    assert PARTITION in scenario("profile", models["zoo"], {}, 2).stderr
    scenario("profile", models["zoo"], {}, 2, env={"OPMETER_OUTPUT": "b.json"})
    assert run_counts(report("b")) == {"zoo": 1}


def test_bad_options_fail_at_load(scenario, tmp_path):
    cases = [
        ({"ouptut": "x"}, 'unknown option "ouptut"; the options are output,'),
        ({"output": "no/such/folder.json"}, "no/such/folder.json: No such file"),
        ({"output": "."}, "directory"),
        ({"output": ""}, "output must be"),
        ({"format": "xml"}, 'unknown format "xml"'),
        ({"warmup": -1}, 'warmup must be a number of runs, not "-1"'),
        ({"inner_events": "maybe"}, "inner_events must be true or false"),
        ({"process_memory": 2}, "process_memory must be true or false"),
        ({"output": "x.json", "checkpoint_seconds": "nan"}, "checkpoint_seconds must be"),
        ({"format": "capture"}, "needs an output path"),
    ]
    result = scenario("refusals", [options for options, _ in cases])
    for error, (_, expected) in zip(json.loads(result.stdout), cases, strict=True):
        assert expected in error
    assert not messages(result) and not list(tmp_path.iterdir())


@pytest.mark.parametrize("runtime", [NEWEST, OLDEST])
@pytest.mark.parametrize("ending", ["never_destroyed", "delegate_destroyed_first"])
def test_the_report_is_written_however_it_ends(runtime, ending, scenario, report, models):
    scenario(ending, models["zoo"], runtime=runtime)
    assert run_counts(report()) == {"zoo": 2}


def test_a_checkpoint_outlives_a_killed_process(scenario, models, tmp_path):
    scenario("killed", models["zoo"])
    checkpoint = json.loads((tmp_path / "report.json").read_text())
    assert run_counts(checkpoint)["zoo"] >= 1 and checkpoint["partitions"][0]["flops"]


def test_a_second_delegate_stays_out_and_says_so(scenario, report, models):
    [message] = messages(scenario("two_delegates", models["lstm_while_if"]))
    assert "not profiled" in message and "another opmeter delegate" in message
    assert (run_counts(report("first")), report("second")["ops"]) == ({"lstm_while_if": 2}, [])


@pytest.mark.parametrize("runtime", [NEWEST, OLDEST])
@pytest.mark.parametrize("ending", ["in_turn", "oldest_first", "newest_first", "at_exit"])
def test_delegates_with_one_path_lose_no_report(
    runtime, ending, scenario, report, models, tmp_path
):
    scenario("one_path", models["zoo"], ending, runtime=runtime)
    runs = {path.name: run_counts(report(path.stem))["zoo"] for path in tmp_path.glob("*.json")}
    assert runs == {"report.delegate-1.json": 1, "report.delegate-2.json": 2, "report.json": 3}


def test_the_checkpoints_of_delegates_with_one_path_stay_apart(scenario, report, models, tmp_path):
    scenario("one_path_killed", models["zoo"])
    names = {path.name: set(run_counts(report(path.stem))) for path in tmp_path.glob("*.json")}
    assert names == {"report.delegate-1.json": {"older"}, "report.json": {"newer"}}


def test_delegates_that_end_together_on_threads_lose_no_report(scenario, report, models, tmp_path):
    scenario("one_path_on_threads", models["zoo"], 8)
    runs = [run_counts(report(path.stem))["zoo"] for path in tmp_path.glob("*.json")]
    assert sorted(runs) == list(range(1, 9))


def test_a_forked_child_keeps_the_reports_of_its_own_delegates(scenario, report, models, tmp_path):
    child = int(scenario("one_path_forked", models["zoo"]).stdout)
    runs = {path.stem: run_counts(report(path.stem))["zoo"] for path in tmp_path.glob("*.json")}
    assert runs == {
        "report.delegate-1": 1,
        "report": 2,
        f"report.{child}.delegate-1": 3,
        f"report.{child}": 4,
    }


def test_a_new_process_replaces_the_report_and_a_stream_is_shared(scenario, models, tmp_path):
    for _ in range(2):
        scenario("profile", models["zoo"], {"output": "report.json"}, 2)
    printed = scenario("one_stream", models["zoo"]).stdout
    assert "older" in printed and "newer" in printed
    assert [path.name for path in tmp_path.iterdir()] == ["report.json"]
