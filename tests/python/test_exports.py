"""Gives our exports to the programs that they are for."""

import collections
import json
import re
from pathlib import Path

import pytest
from prometheus_server import query, scraping

FIXTURES = Path(__file__).parents[1] / "fixtures/exports"
RUNS = {"kernels": 3, "xnnpack": 5}
CAPTURES = [*RUNS, "awkward"]
REQUESTS = 2000
ERRORS = "select name, value from stats where value > 0 and severity != 'info'"


@pytest.fixture(scope="module")
def folder(root, run, compile_c, tflite_runtime, tmp_path_factory):
    """NAME.opm for each of CAPTURES, and what the TFLite processes exported themselves."""
    folder = tmp_path_factory.mktemp("exports")
    example = root / "examples/tflite"
    flags = [f"-I{example}", tflite_runtime, f"-Wl,-rpath,{tflite_runtime.parent}"]
    host = compile_c(FIXTURES / "tflite_host.c", *flags)
    for name, runs in RUNS.items():
        endings = [".opm", ".trace.json", ".pb.gz", ".folded", ".prom"]
        outputs = [folder / (name + ending) for ending in endings]
        run(
            host, example / "lstm_while_if.tflite", str(runs), str(int(name == "xnnpack")), *outputs
        )
    run(compile_c(FIXTURES / "awkward_host.c"), folder / "awkward.opm")
    server = compile_c(FIXTURES / "server_host.c")
    for ending in [".opm", ".trace.json", ".pb.gz", ".folded", ".prom"]:
        run(server, folder / f"server{ending}", str(REQUESTS))
    return folder


@pytest.fixture(scope="module")
def perfetto(run, tool, venv):
    """Gives the rows that each query finds in a trace."""
    tool("node")
    script = [venv("perfetto") / "bin/python", FIXTURES / "perfetto_query.py"]
    return lambda *words: list(map(json.loads, run(*script, *words).stdout.splitlines()))


@pytest.fixture(scope="module")
def pprof(root, run, tool):
    """Gives the flat value of each frame that has one."""
    tool("micromamba")
    program = run(root / "tools/scripts/pprof").stdout.strip()

    def flat(path, *options):
        shown = run(program, "-top", "-nodecount=0", "-nodefraction=0", *options, path)
        assert shown.stderr == ""
        rows = re.findall(r"^ *(\d+)(?:[nu]s)?(?: +\S+){4}  (.*)$", shown.stdout, re.M)
        return {frame: int(value) for value, frame in rows if int(value)}

    return flat


@pytest.fixture(scope="module")
def report(opmeter):
    return lambda *paths: json.loads(opmeter("report", *paths, "--format", "json").stdout)


@pytest.fixture(scope="module")
def exported(folder, opmeter):
    """The file that a process wrote itself, or else the command's export of its capture."""

    def path_of(name, ending):
        path = folder / (name + ending)
        if not path.exists():
            opmeter("report", folder / f"{name}.opm", "-o", path)
        return path

    return path_of


def rows_of(result):
    return result["ops"] + result["spans"] + result["passes"]


def all_calls_ns(row):
    """Unlike the total, this counts a call that is inside another of its row."""
    return round(row["mean_ns"] * row["count"])


def check_totals(found, expected):
    """Both map a key to a count and a time."""
    assert found.keys() == expected.keys()
    for key, (count, total_ns) in expected.items():
        assert tuple(found[key]) == (count, total_ns), key


def test_perfetto_reads_every_span_of_several_processes(folder, report, opmeter, perfetto):
    # One capture twice, as two containers with the same process id would give.
    captures = [folder / f"{name}.opm" for name in [*CAPTURES, "awkward"]]
    opmeter("report", *captures, "-o", folder / "all.trace.json")
    argument = "extract_arg(arg_set_id, 'args.{}')".format
    queries = [
        ERRORS,
        f"select category, coalesce({argument('type')}, ''), count(*), sum(dur) from slice"
        f" where dur >= 0 and {argument('code')} is null group by 1, 2",
        f"select name, dur, count(*) from slice where dur < 0 or {argument('code')} group by 1, 2",
        "select count(distinct upid), sum(thread.name is null or process.name is null)"
        " from thread_track join thread using (utid) join process using (upid)",
        "select distinct parent.name, child.name from slice child"
        " join slice parent on child.parent_id = parent.id",
    ]
    errors, slices, others, processes, nesting = perfetto(folder / "all.trace.json", *queries)

    assert errors == []
    result = report(*captures)
    expected = collections.defaultdict(lambda: [0, 0])
    runs = [{**runs, "kind": "run", "type": "run"} for runs in result["runs"]]
    for row in rows_of(result) + runs:
        totals = expected["opmeter." + row["kind"], row["type"]]
        totals[0] += row["count"]
        totals[1] += all_calls_ns(row)

    def decoded(name):
        """Perfetto v52 leaves the JSON escapes in a string that has no quote in it."""
        return name if '"' in name else json.loads(f'"{name}"')

    check_totals({(kind, decoded(name)): totals for kind, name, *totals in slices}, expected)
    assert others == [
        ["failed: Decode", 0, 2],
        ["failed: Invoke", 0, 2],
        ["failed: verify: bad shape", 0, 2],
        ["never ends", -1, 2],
    ]
    assert processes == [[4, 0]]
    assert ["run", "WHILE"] in nesting and ["WHILE", "FULLY_CONNECTED"] in nesting


def test_perfetto_shows_tracks_devices_and_runs_in_flight(folder, perfetto):
    argument = "extract_arg(arg_set_id, 'args.{}')".format
    slices = "slice join thread_track on track_id = thread_track.id join thread using (utid)"
    errors, on_tracks, matmuls, parents = perfetto(
        folder / "server.trace.json",
        ERRORS,
        "select thread.name, extract_arg(slice.arg_set_id, 'args.device'), count(distinct utid),"
        f" sum(dur) from {slices} where slice.name in ('kernel', 'reply') group by 1, 2",
        f"select {argument('variant')}, {argument('shard')}, count(*), sum(dur) from slice"
        " where name = 'matmul' group by 1, 2",
        "select count(distinct parent_id) from slice where name = 'parse'",
    )
    assert errors == []
    assert on_tracks == [
        ["GPU:0: stream 7", "GPU:0", 1, 6_900_000],
        ["fiber", None, REQUESTS, REQUESTS * 3000],
    ]
    assert matmuls == [
        ["decode", None, 3, 300_000],
        ["decode", 1, 6, 540_000],
        ["prefill", None, 2, 2_000_000],
        ["prefill", 1, 4, 3_600_000],
    ]
    assert parents == [[REQUESTS]]


def test_a_servers_export_imports_with_the_same_figures(folder, report):
    def figures(result):
        keys = ["model", "variant", "device", "type", "count", "total_ns", "self_ns"]
        keys += ["attributed_ns", "worker_ns", "worker_threads"]
        rows = [[row.get(key) for key in keys] for row in rows_of(result) + result["runs"]]
        tracks = [(one["name"], one["device"]) for one in result["threads"] if one["is_track"]]
        return sorted(map(json.dumps, rows)), sorted(tracks)

    rows, tracks = figures(report(folder / "server.trace.json"))
    assert (rows, tracks) == figures(report(folder / "server.opm"))
    assert tracks == [("fiber", "")] * REQUESTS + [("stream 7", "GPU:0")]
    assert json.dumps(["lm", "decode", "", "matmul", 3, 300_000, 300_000, None, 540_000, 2]) in rows


@pytest.mark.parametrize("name", CAPTURES)
def test_a_chrome_export_imports_with_the_same_rows(folder, exported, report, name):
    def figures(result):
        keys = ["model", "kind", "graph", "parent", "index", "type", "name"]
        return {
            json.dumps([row.get(key) for key in keys]): (row["count"], all_calls_ns(row))
            for row in rows_of(result) + result["runs"]
        }

    original, again = report(folder / f"{name}.opm"), report(exported(name, ".trace.json"))
    check_totals(figures(again), figures(original))
    assert again["telemetry"] == [status for status in original["telemetry"] if status["code"]]
    assert [row["failures"] for row in again["passes"]] == [
        row["failures"] for row in original["passes"]
    ]


def test_an_import_counts_recursion_once_across_a_threads_lanes(exported, report):
    trace = exported("awkward", ".trace.json")
    calls = collections.defaultdict(list)
    for event in json.loads(trace.read_text())["traceEvents"]:
        if event["ph"] == "X" and "start" not in event["args"]:
            start, duration = round(event["ts"] * 1000), round(event["dur"] * 1000)
            calls[event["args"]["type"], event["args"].get("graph")].append((start, -duration))
    totals = {(row["type"], row["graph"]): row["total_ns"] for row in rows_of(report(trace))}
    for key, spans in calls.items():
        total_ns = latest_end = 0
        for start, minus_duration in sorted(spans):
            if start - minus_duration > latest_end:
                total_ns, latest_end = total_ns - minus_duration, start - minus_duration
        assert totals[key] == total_ns, key
    assert totals["deep", None] == 599


@pytest.mark.parametrize("name", CAPTURES)
@pytest.mark.heavy
def test_pprof_and_folded_hold_the_same_self_time(folder, exported, report, pprof, name):
    result = report(folder / f"{name}.opm")
    times = pprof(exported(name, ".pb.gz"), "-unit=ns")
    in_run = times.get("run", 0)
    assert sum(times.values()) - in_run == sum(row["self_ns"] for row in rows_of(result))
    # The recorder's own work is unattributed too, but is in no frame.
    assert in_run <= sum(runs["unattributed_ns"] + runs["count"] for runs in result["runs"])
    calls = sum(row["count"] for row in rows_of(result) + result["runs"])
    assert sum(pprof(exported(name, ".pb.gz"), "-sample_index=calls").values()) == calls

    leaves = collections.Counter()
    lines = exported(name, ".folded").read_text().splitlines()
    for line in lines:
        stack, self_ns = line.rsplit(" ", 1)
        leaves[stack.split(";")[-1]] += int(self_ns)
    assert sorted(leaves.values()) == sorted(times.values())
    if name == "awkward":
        assert "</script><b> #1" in times
    else:
        assert any(re.match(r"run;WHILE #\d+;.* #\d+:\d+ ", line) for line in lines)


def test_pprof_and_folded_keep_variants_and_devices_apart(folder, pprof):
    def flat(*options):
        return pprof(folder / "server.pb.gz", "-unit=us", *options)

    assert flat("-tagfocus=variant=decode") == {"embed #0": 60, "matmul #1": 300, "launch #2": 15}
    kernels = {"lm [prefill]: kernel #2": 6000, "lm [decode]: kernel #2": 900}
    assert flat("-sample_index=device_time") == kernels

    roots = collections.Counter()
    for line in (folder / "server.folded").read_text().splitlines():
        stack, self_ns = line.rsplit(" ", 1)
        roots[stack.split(";")[0]] += int(self_ns) // 1000
    wanted = {"[GPU:0]": 6900, "lm [prefill]: run": 2500, "lm [decode]: run": 375}
    assert wanted.items() <= roots.items()


@pytest.mark.parametrize("name", [*CAPTURES, "server"])
def test_promtool_finds_no_fault(exported, run, tool, name):
    metrics = exported(name, ".prom").read_text()
    assert "opmeter_op_duration_seconds_bucket{" in metrics
    checked = run(tool("promtool"), "check", "metrics", input=metrics)
    assert checked.stdout + checked.stderr == ""


@pytest.fixture(scope="module")
def prometheus(folder, exported, tool, tmp_path_factory):
    """A Prometheus that has twice scraped a node_exporter that reads every process's file."""
    for name in CAPTURES:
        exported(name, ".prom")
    with scraping(folder, tmp_path_factory.mktemp("prometheus"), tool) as address:
        yield address


def test_prometheus_sums_the_processes(prometheus, folder, report):
    def total(metric, by=""):
        # Unlike a plain selector, this still answers after a scrape that timed out.
        samples = query(prometheus, f"sum by ({by}) (last_over_time({metric}[5m]))")
        return {labels.get(by): value for labels, value in samples}

    assert total("node_textfile_scrape_error") == {None: 0}
    runs = 'opmeter_run_duration_seconds_count{model=""}'
    assert total(runs) == {None: sum(RUNS.values())}
    assert sorted(total(runs, "pid").values()) == [3, 5]
    assert total("opmeter_telemetry_failures_total", "name")["Decode"] == 2

    calls, seconds = collections.Counter(), collections.Counter()
    for op in (op for name in RUNS for op in report(folder / f"{name}.opm")["ops"]):
        calls[op["type"]] += op["count"]
        seconds[op["type"]] += op["total_ns"] / 1e9
    tflite = 'label_build_id="",model=""'
    assert total(f"opmeter_op_calls_total{{{tflite}}}", "type") == calls
    assert total(f'opmeter_op_duration_seconds_bucket{{{tflite},le="+Inf"}}', "type") == calls
    assert total(f"opmeter_op_duration_seconds_sum{{{tflite}}}", "type") == pytest.approx(seconds)
    assert total("opmeter_pass_failures_total", "label_build_id") == {'a"b\\c\\nd': 1}


def test_prometheus_has_variants_devices_workers_and_open_spans(prometheus):
    def of_server(metric, by):
        selector = f'last_over_time(opmeter_{metric}{{model="lm"}}[5m])'
        samples = query(prometheus, f"sum by ({by}) ({selector})")
        return {labels.get(by): pytest.approx(value) for labels, value in samples}

    assert of_server("run_duration_seconds_count", "variant") == {"prefill": 2, "decode": 3}
    assert of_server("op_self_seconds_total", "device") == {None: 2875e-6, "GPU:0": 6900e-6}
    assert of_server("op_worker_seconds_total", "type") == {"matmul": 4140e-6}
    assert of_server("open_spans", "type") == {"run": 1, "sample": 1}
    assert of_server("open_span_oldest_seconds", "type") == {"run": 7, "sample": 7}


def test_the_documented_queries_find_series(prometheus, root):
    queries = re.findall(r"```promql\n(.*?)```", (root / "docs/exports.md").read_text(), re.S)
    assert len(queries) >= 5
    for expression in queries:
        assert query(prometheus, expression), expression


def test_the_query_for_the_costliest_ops_weights_each_by_its_sample(root, run, tool, tmp_path):
    [expression] = re.findall(
        r"```promql\n(topk.*?)```", (root / "docs/exports.md").read_text(), re.S
    )
    growth = {
        'op_self_seconds_total{variant="usual",type="A",index="0"}': 60,
        'run_duration_seconds_count{variant="usual"}': 6000,
        'sampled_runs_total{variant="usual"}': 120,
        'op_self_seconds_total{type="OUTSIDE"}': 180,
    }
    series = [{"series": f"opmeter_{name}", "values": f"0+{by}x9"} for name, by in growth.items()]
    wanted = {'{variant="usual",type="A",index="0"}': 50, '{type="OUTSIDE"}': 3}
    samples = [{"labels": labels, "value": value} for labels, value in wanted.items()]
    case = {"expr": f"round({expression})", "eval_time": "9m", "exp_samples": samples}
    tests = [{"interval": "1m", "input_series": series, "promql_expr_test": [case]}]
    (tmp_path / "test.yml").write_text(json.dumps({"tests": tests}))
    run(tool("promtool"), "test", "rules", tmp_path / "test.yml")
