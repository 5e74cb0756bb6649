"""Our own formats from a real TFLite run, read by Python's parsers and by a browser."""

import csv
import json
import re

import pytest

NAME = '=</script><b>"a,b"<img src=x>'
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
def seen(folder, opmeter, root, run, tool, venv):
    """What a browser showed of the page."""
    chromium = tool("chromium")
    page, empty = folder / "run.html", folder / "empty.html"
    for path, options in [(page, PEAKS), (empty, ["--model", "no such model"])]:
        path.write_text(opmeter("report", folder / "run.opm", "--format", "html", *options).stdout)
    script = root / "tests/fixtures/report/browse.py"
    return json.loads(run(venv("browser") / "bin/python", script, chromium, page, empty).stdout)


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
    assert "roofline_share" in names
    assert names - set(re.findall(r"`(\w+)[`\[]", (root / "docs/reports.md").read_text())) == set()


def test_the_page_is_whole_offline_and_quiet(seen, folder, report):
    assert seen["messages"] == []
    assert seen["requests"] == [(folder / name).as_uri() for name in ["run.html", "empty.html"]]
    assert {"Ops", "Roofline", "Flame view", "Timeline", "Partitions"} <= set(seen["sections"])
    assert seen["types"] == [op["type"] for op in report["ops"]]
    assert seen["sparklines"] == len(report["ops"])
    assert "no rows match" in seen["empty"]


def test_the_table_sorts_filters_and_changes_phase(seen, report):
    counts = sorted(op["count"] for op in report["ops"])
    assert counts[0] < counts[-1]
    assert (seen["ascending"], seen["descending"]) == (counts, counts[::-1])
    assert seen["filtered"] == [NAME]
    assert seen["warmup_calls"] == [op["count"] for op in report["warmup"]["ops"]]


def test_the_drawings_respond(seen):
    assert seen["frame_widths"][0] != seen["frame_widths"][1] == "100%"
    assert seen["timeline_zooms"]
    assert re.search(r"\d [nµm]?s$", seen["timeline_tip"])
    assert "8.00 FLOP/B" in seen["roofline_tip"]


def test_markup_in_a_name_stays_text(seen):
    assert seen["injected"] == 0
    assert all(NAME in seen[place] for place in ["detail", "roofline_tip", "title"])
