"""Our own formats from a real TFLite run, read by Python's parsers and by a browser."""

import csv
import json
import re

import pytest

NAME = '=</script><b>"a,b"<img src=x>'
PAGES = ["run.html", "empty.html", "server.html", "bounds.html"]
PEAKS = ["--peak-flops", "1e11", "--peak-bandwidth", "2e10"]


@pytest.fixture(scope="module")
def folder(compile_c, root, run, tflite_runtime, tmp_path_factory):
    """Holds run.EXTENSION for each format."""
    examples, folder = root / "examples/tflite", tmp_path_factory.mktemp("reports")
    runtime = [tflite_runtime, f"-Wl,-rpath,{tflite_runtime.parent}"]
    host = compile_c(root / "tests/fixtures/report/host.c", f"-I{examples}", *runtime)
    paths = [folder / f"run.{extension}" for extension in ["txt", "csv", "json", "opm"]]
    run(host, examples / "lstm_while_if.tflite", NAME, *paths)
    return folder


@pytest.fixture(scope="module")
def report(folder):
    return json.loads((folder / "run.json").read_text(), parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def seen(compile_c, folder, opmeter, root, run, tool, venv):
    """What a browser showed of the page."""
    chromium = tool("chromium")
    page, empty = folder / "run.html", folder / "empty.html"
    for path, options in [(page, PEAKS), (empty, ["--model", "no such model"])]:
        path.write_text(opmeter("report", folder / "run.opm", "--format", "html", *options).stdout)
    run(compile_c(root / "tests/fixtures/exports/server_host.c"), folder / "server.html", "100")
    opmeter("report", "-o", folder / "bounds.html", input=json.dumps([*bounded_trace()]))
    script = [venv("browser") / "bin/python", root / "tests/fixtures/report/browse.py"]
    return json.loads(run(*script, chromium, *(folder / name for name in PAGES)).stdout)


def bounded_trace():
    """Two calls each of two ops, which jax's markers say ended up to 1 us after their spans."""
    for start, name, duration in [(0, "dot", 8), (9, "add", 0), (20, "dot", 8), (29, "add", 0)]:
        args = {"hlo_op": name, "hlo_module": "m", "run_id": start // 20}
        yield {"ph": "X", "name": name, "ts": start, "dur": duration, "args": args}
        yield {"ph": "X", "name": f"end: {name}", "ts": start + duration + 1, "dur": 0}


def test_self_times_and_the_rest_add_up_to_the_runs(report):
    [runs] = report["runs"]
    assert runs["count"] == 20 and report["warmup"]["runs"][0]["count"] == 1
    own = sum(row["self_ns"] for row in report["ops"] + report["spans"])
    assert own + runs["unattributed_ns"] - runs["overlap_ns"] == runs["total_ns"]


def test_csv_has_the_figures_of_json(folder, report):
    with (folder / "run.csv").open(newline="") as file:
        records = list(csv.DictReader(file, strict=True))
    assert len(records) == len(report["ops"]) > 5
    for record, op in zip(records, report["ops"], strict=True):
        assert record["model"] == "'" + NAME and op["model"] == NAME
        for key, value in op.items():
            if value is None:
                assert record[key] == "", key
            elif type(value) in (int, float):
                assert float(record[key]) == value, key


def test_text_fits_and_gives_xnnpack_no_wall_time(folder, report):
    text = (folder / "run.txt").read_text()
    assert max(map(len, text.splitlines())) <= 120
    assert text.count("no wall time") == len(report["partitions"]) > 1
    assert "Ops outside the delegate" in text and "the profiler took an estimated" in text


def test_the_manual_has_every_key_and_column(folder, opmeter, root):
    def keys(value):
        if isinstance(value, list):
            return set().union(*map(keys, value))
        if not isinstance(value, dict):
            return set()
        free = ["host", "labels", "losses", "failures", "attributes"]
        return set(value).union(*(keys(value[key]) for key in value if key not in free))

    table, document = (
        opmeter("report", folder / "run.opm", "--format", name, *PEAKS).stdout
        for name in ["csv", "json"]
    )
    names = keys(json.loads(document)) | set(table.splitlines()[0].split(","))
    dead = opmeter("report", root / "tests/fixtures/capture/sampled.v2.opm", "-f", "json")
    names |= keys(
        {key: json.loads(dead.stdout)[key] for key in ["runs", "last_events", "open_spans"]}
    )
    assert {"roofline_share", "typical_ns", "before_end_ns"} <= names
    assert names - set(re.findall(r"`(\w+)[`\[]", (root / "docs/reports.md").read_text())) == set()


def test_the_page_is_whole_offline_and_quiet(seen, folder, report):
    assert seen["messages"] == []
    assert seen["requests"] == [(folder / name).as_uri() for name in PAGES]
    assert {"Ops", "Roofline", "Flame view", "Timeline", "Partitions"} <= set(seen["sections"])
    assert seen["types"] == [op["type"] for op in report["ops"]]
    assert seen["sparklines"] == len(report["ops"])
    assert "no rows match" in seen["empty"]


def test_the_table_sorts_filters_and_changes_phase(seen, report):
    counts = sorted(op["count"] for op in report["ops"])
    assert counts[0] < counts[-1]
    assert (seen["ascending"], seen["descending"]) == (counts, counts[::-1])
    assert seen["filtered"] == [NAME]
    assert seen["warmup_calls"] == sorted(op["count"] for op in report["warmup"]["ops"])


def test_the_drawings_respond(seen):
    assert seen["frame_widths"][0] != seen["frame_widths"][1] == "100%"
    assert seen["timeline_zooms"]
    assert re.search(r"\d [nµm]?s$", seen["timeline_tip"])
    assert "8.00 FLOP/B" in seen["roofline_tip"]


def test_each_variant_is_a_choice_with_its_device_apart(seen):
    subjects = [choice.removesuffix(" · Steady state") for choice in seen["choices"]]
    assert subjects == ["Steady state", "lm [decode]", "lm [prefill]", "rpc"]
    for variant, workers, kernels in [
        ("prefill", "3.60 ms", "6.00 ms"),
        ("decode", "540 µs", "900 µs"),
    ]:
        assert seen[variant] == {
            "host": [
                ["matmul", "embed", "launch"],
                ["80.0%", "16.0%", "4.0%"],
                [workers, "", ""],
                ["90.0%", "", ""],
            ],
            "device": [["kernel"], ["100.0%"], [kernels]],
            "frames": ["run", "matmul 0:1", "embed 0:0", "launch 0:2"],
        }


def test_the_page_has_details_open_spans_and_tracks(seen):
    assert seen["breakdown"] == [
        ["common", "2", "40.0 µs", "40.0 µs"],
        ["<b>rare</b>", "1", "20.0 µs", "20.0 µs"],
    ]
    assert [[what, where, *rest] for what, where, _, *rest in seen["open"]] == [
        [what, "lm [decode]", "1", "7.00 s"] for what in ["run", "sample 0:3"]
    ]
    assert {"GPU:0: stream 7", "fiber"} <= set(seen["drawn"])
    assert "36 more threads and tracks" in seen["timeline_note"]


def test_the_page_has_the_tokens_of_a_variant(seen):
    [card] = seen["tokens"]
    assert " ".join(card.split()) == "Tokens a second 8,000 3 tokens in all"


def test_a_time_below_the_clocks_tick_is_a_bound(seen):
    assert seen["bounds"] == [
        ["dot", "add"],
        ["≥ 16.0 µs", "<2.00 µs"],
        ["≥ 8.00 µs", "<1.00 µs"],
        ["≥ 80.0%", "≥ 0.0%"],
    ]


def test_markup_in_a_name_stays_text(seen):
    assert seen["injected"] == 0
    assert all(NAME in seen[place] for place in ["detail", "roofline_tip", "title"])
