"""What reports say of real hosts that were sampled, had a slow run, or died."""

import collections
import csv
import gzip
import json

import pytest

RUNS = 20_000
ENDINGS = [".opm", ".json", ".txt", ".csv", ".html", ".folded", ".pb.gz", ".trace.json"]
SLEEPER = """
#include <opmeter.h>
#include "check.h"
int main(int argc, char **argv) {
    opmeter_context *context;
    opmeter_profile *profile;
    CHECK_OK(opmeter_context_new(NULL, &context));
    for (int at = 0; at < 9; at++) {
        opmeter_span run = opmeter_run_begin(context, "net", OPMETER_PHASE_STEADY);
        for (int index = 0; index < 2; index++) {
            opmeter_span op = opmeter_event_begin(context, "READ", OPMETER_EVENT_OP, index, 0);
            usleep(at == 5 && index ? 500000 : 200);
            opmeter_event_end(context, op);
        }
        opmeter_run_end(context, run);
    }
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    return opmeter_profile_write(profile, NULL, NULL, argv[argc - 1]);
}
"""


@pytest.fixture(scope="module")
def folder(compile_c, root, run, tmp_path_factory):
    """Holds NAME.ENDING for each recording, and NAME.count, which is what the C table said."""
    folder = tmp_path_factory.mktemp("sampled")
    host = compile_c(root / "tests/fixtures/report/sampled_host.c")
    # So small that only the least chance is left, whatever an event costs on this machine.
    budget = {"OPMETER_OVERHEAD": "0.000001"}
    for name, slowdown, env in [("full", 0, {}), ("sampled", 0, budget), ("slower", 600, budget)]:
        paths = [folder / (name + ending) for ending in ENDINGS]
        (folder / f"{name}.count").write_text(run(host, str(slowdown), *paths, env=env).stdout)
    return folder


@pytest.fixture(scope="module")
def sampled(folder):
    count = int((folder / "sampled.count").read_text())
    assert 10 < count < 200
    return count


@pytest.fixture
def report(folder, opmeter):
    return lambda *names: json.loads(opmeter("report", *names, "-f", "json", cwd=folder).stdout)


@pytest.fixture(scope="module")
def sections(root, run, tool, venv):
    script = [venv("browser") / "bin/python", root / "tests/fixtures/report/read_sections.py"]
    return lambda *pages: json.loads(run(*script, tool("chromium"), *pages).stdout)


def usual(entries):
    return [entry for entry in entries if entry["variant"] == "usual"]


def words(text):
    return " ".join(text.split())


def test_rows_are_of_the_sampled_runs_and_failures_of_all(folder, report, sampled):
    found = report("sampled.opm")
    assert found == json.loads((folder / "sampled.json").read_text())
    assert [(runs["count"], runs["sampled_count"]) for runs in found["runs"]] == [
        (4, 4),
        (RUNS, sampled),
    ]
    ops = {op["type"]: op for op in found["ops"] if op["type"] != "RETRY"}
    assert list(ops) == ["CONV", "ADD", "kernel", "RELU", "<b>SPILL</b>", "SORT"]
    assert (ops["ADD"]["count"], ops["ADD"]["failure_count"]) == (sampled, RUNS // 100)
    assert ops["CONV"]["self_share"] == pytest.approx(0.6, abs=0.002)

    text = words((folder / "sampled.txt").read_text())
    assert f"ops were measured in {sampled} of 20,000 runs" in text and "200 us a run" in text
    assert "were measured" not in (folder / "full.txt").read_text()
    with (folder / "sampled.csv").open(newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["run_count"], first["sampled_count"]) == (str(RUNS), str(sampled))


def test_flame_graphs_are_scaled_to_all_runs(folder, sampled):
    def stacks(name):
        lines = (line.rsplit(" ", 1) for line in (folder / name).read_text().splitlines())
        return {stack: int(ns) for stack, ns in lines if int(ns) and "RETRY" not in stack}

    assert stacks("sampled.folded") == stacks("full.folded")
    assert f"in {sampled} of 20,000 runs".encode() in gzip.decompress(
        (folder / "sampled.pb.gz").read_bytes()
    )


def test_a_merge_and_a_diff_hold_across_rates(folder, opmeter, report, sampled):
    merged = report("full.opm", "sampled.opm")
    [runs], conv = usual(merged["runs"]), merged["ops"][0]
    assert (runs["count"], runs["sampled_count"]) == (2 * RUNS, RUNS + sampled)
    assert conv["self_ns"] == 600_000 * runs["sampled_count"]

    def verdicts(base, new, status):
        sides = ["--base", f"{base}.opm", "--new", f"{new}.opm"]
        diff = json.loads(opmeter("diff", *sides, "-f", "json", cwd=folder, status=status).stdout)
        assert "different_sampling" in [note["key"] for note in diff["notes"]]
        return {
            change.get("type", "total"): change["verdict"]
            for change in diff["totals"] + diff["changes"]
            if change["verdict"] not in ["unchanged", "inconclusive"]
        }

    assert verdicts("full", "sampled", 0) == verdicts("sampled", "full", 0) == {}
    assert verdicts("full", "slower", 1) == {"CONV": "regression", "total": "regression"}


def test_chrome_shows_the_slow_runs_and_imports_without_them(folder, report):
    events = json.loads((folder / "full.trace.json").read_text())["traceEvents"]
    copies = collections.Counter(it["name"] for it in events if it.get("cat") == "opmeter.slow_run")
    # The slowest of the usual runs is still in the timeline, and so is no copy.
    assert copies == {"run": 5, "SORT": 3, "<b>SPILL</b>": 1, "CONV": 2, "ADD": 2, "RELU": 2}
    again = report("full.trace.json")
    in_timeline = sum(event.get("cat") == "opmeter.run" for event in events)
    assert [(runs["variant"], runs["count"]) for runs in again["runs"]] == [("usual", in_timeline)]
    assert len(again["processes"]) == 1


def test_a_sampled_export_imports_as_sampled(report):
    again = report("sampled.trace.json")
    [runs] = usual(again["runs"])
    # The timeline's oldest run may have lost some of its ops, but never its last.
    calls = sum(op["count"] for op in again["ops"] if op["type"] == "RELU")
    assert runs["sampled_count"] == calls < runs["count"] / 10


def test_a_sleep_is_blamed_on_its_op_and_is_time_off_the_processor(compile_c, run, folder, report):
    run(compile_c(SLEEPER), folder / "sleeper.opm")
    slowest = report("sleeper.opm")["runs"][0]["slowest"]
    [slow] = [it for it in slowest if it["causes"][0]["index"] == 1 and it["duration_ns"] > 5e8]
    assert slow["stands_out"] and slow["is_sampled"]
    assert 4e8 < slow["causes"][0]["excess_ns"] < slow["duration_ns"]
    assert 4e8 < slow["waiting_ns"] < slow["duration_ns"]


def test_a_running_host_is_live_and_a_dead_one_is_said_first(
    start_host, opmeter, tmp_path, folder, sampled, sections
):
    def write(name):
        opmeter("report", "host.live", "-o", name, cwd=tmp_path)
        return (tmp_path / name).read_text()

    host = start_host("new host.live", "runs 5", "begin STUCK")
    assert f"LIVE read from the live file of process {host.pid}" in words(write("running.txt"))
    write("running.html")
    host.kill()
    text = words(write("dead.txt"))
    assert text.startswith(f"DIED process {host.pid} (host) died")
    assert text.index("OPEN STUCK 0:7") < text.index("Last events") < text.index("opmeter profile")
    last = json.loads(write("dead.json"))["last_events"]
    assert [event["type"] for event in last[:5]] == ["run", "ADD", "ADD", "ADD", "CONV"]
    write("dead.html")

    pages = [tmp_path / "running.html", tmp_path / "dead.html", folder / "sampled.html"]
    running, dead, budget = sections(*pages)
    assert "while running" in running["net · Steady state"]["live-file"]
    dead = dead["net · Steady state"]
    assert list(dead)[:5] == ["the-host-died", "open-spans", "last-events", "findings", "cards"]
    assert "_exit" in dead["the-host-died"] and "≥" in dead["open-spans"]
    rare, common = (budget[f"net [{name}] · Steady state"] for name in ["rare", "usual"])
    assert "+900 ms in <b>SPILL</b> 0:1" in rare["slowest-runs"] and "Sampled" not in rare["cards"]
    assert f"{sampled} of 20,000 runs" in common["cards"] and "200 µs a run" in common["cards"]
    assert "5.0% unattributed" in common["cards"] and "slowest-runs" not in common
