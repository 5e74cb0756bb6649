"""`opmeter report` and `opmeter diff`, as people and scripts use them."""

import contextlib
import gzip
import json
import os
import pty
import select
import shutil
import subprocess

import pytest

RECORDER = r"""
#include "check.h"

/* usage: CAPTURE CALLS STATUS NANOSECONDS... with one duration for each op */
int main(int argc, char **argv) {
    static const char *const types[] = {"CONV_2D", "ADD"};
    opmeter_context *context;
    opmeter_profile *profile;
    CHECK_OK(opmeter_context_new(NULL, &context));
    for (int call = 0; call < atoi(argv[2]); call++)
        for (int op = 0; op < argc - 4; op++)
            opmeter_event_add(context, types[op % 2], OPMETER_EVENT_OP, atoll(argv[4 + op]), op, 0);
    opmeter_telemetry_report_event(context, "Invoke", atoi(argv[3]));
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    CHECK_OK(opmeter_profile_write(profile, "capture", NULL, argv[1]));
    opmeter_profile_free(profile);
    opmeter_context_free(context);
    return 0;
}
"""
TIMES = [40_000, 30_000, 20_000, 10_000]
TRACE = json.dumps(
    [{"ph": "X", "name": "step", "pid": 1, "tid": 1, "ts": 10 * n, "dur": 5} for n in range(3)]
)


@pytest.fixture(scope="module")
def recorder(compile_c):
    return compile_c(RECORDER)


@pytest.fixture
def record(recorder, run, tmp_path):
    def record(name, times=TIMES, calls=10, status=0):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        run(recorder, path, *(str(round(number)) for number in [calls, status, *times]))
        return path

    return record


@pytest.fixture
def side(record):
    """Gives three captures that differ by 1%."""
    return lambda name, times=TIMES, **options: [
        record(f"{name}/{speed}.opm", [time * speed for time in times], **options)
        for speed in (0.99, 1, 1.01)
    ]


@pytest.fixture
def report(opmeter):
    return lambda *words: json.loads(opmeter("report", *words, "--format", "json").stdout)


@pytest.fixture
def diff(opmeter):
    def diff(base, new, *options, status):
        words = ["diff", "--base", *base, "--new", *new, *options]
        return json.loads(opmeter(*words, "--format", "json", status=status).stdout)

    return diff


@pytest.fixture
def on_terminal(stage):
    """Runs the command with a terminal for all three streams; gives its status and output."""

    def run(*words, **variables):
        ours, theirs = pty.openpty()
        env = {"TERM": "xterm", **variables}
        command = [stage / "bin/opmeter", *words]
        with subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, env=env
        ) as child:
            os.close(theirs)
            return read_terminal(ours), child.wait()

    return run


def read_terminal(descriptor):
    output = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(descriptor, 65536):
            output += chunk
    os.close(descriptor)
    return output


def test_files_folders_and_standard_input_merge_alike(record, report, opmeter, tmp_path):
    a, b = record("all/a.opm"), record("all/deeper/b.OPM", calls=5)
    shutil.copy(a, tmp_path / "all/.being-written.opm")
    (tmp_path / "all/notes.txt").write_text("not a capture")
    (tmp_path / "all/loop").symlink_to(tmp_path / "all")
    expected = report(a, b)
    assert [(op["count"], op["total_ns"]) for op in expected["ops"]] == [
        (15, 15 * t) for t in TIMES
    ]
    assert report(b, a) == expected
    assert report(tmp_path / "all") == expected
    piped = opmeter("report", a, "-", "-f", "json", input=b.read_bytes(), text=False)
    assert json.loads(piped.stdout) == expected


def test_a_file_that_would_count_twice_gets_a_warning(record, opmeter, tmp_path):
    capture, folder = record("all/a.opm"), tmp_path / "all"
    assert "a.opm is among the inputs twice" in opmeter("report", folder, capture).stderr
    merge = ["report", folder, "-o", folder / "sum.opm"]
    assert opmeter(*merge).stderr == ""
    assert "sum.opm is an input as well as the output" in opmeter(*merge).stderr


def test_contents_decide_what_a_file_is(record, report, tmp_path):
    (tmp_path / "trace.opm").write_bytes(gzip.compress(TRACE.encode()))
    merged = report(record("capture.json"), tmp_path / "trace.opm")
    assert (len(merged["ops"]), merged["spans"][0]["total_ns"]) == (4, 15_000)


def test_a_folder_may_hold_other_json_and_both_copies_of_a_jax_trace(opmeter, tmp_path):
    for name in ("host.trace.json.gz", "perfetto_trace.json.gz"):
        (tmp_path / name).write_bytes(gzip.compress(TRACE.encode()))
    (tmp_path / "compile_commands.json").write_text('[{"directory": ".", "file": "a.c"}]')
    result = opmeter("report", tmp_path, "-f", "json")
    assert json.loads(result.stdout)["spans"][0]["count"] == 3
    assert "skipped" in result.stderr
    assert "compile_commands.json" in result.stderr


def test_a_cut_trace_is_reported_with_a_warning(opmeter):
    result = opmeter("report", "-f", "json", input=TRACE[:-20])
    assert json.loads(result.stdout)["spans"][0]["count"] == 2
    assert "warning: standard input is cut short" in result.stderr


def test_rows_can_be_filtered_grouped_sorted_and_limited(record, report):
    capture = record("a.opm")

    def column(key, *options):
        return [op[key] for op in report(capture, *options)["ops"]]

    assert column("index", "--filter", "conv") == [0, 2]
    assert column("total_ns", "--group", "type") == [600_000, 400_000]
    assert column("type", "--sort", "name", "--top", "3") == ["ADD", "ADD", "CONV_2D"]
    assert column("index", "--kind", "op,pass", "--graph", "0", "--model", "") == [0, 1, 2, 3]
    for option in (["--kind", "pass"], ["--graph", "1"], ["--model", "other"]):
        assert column("index", *option) == []


def test_an_option_that_the_format_ignores_gets_a_warning(record, opmeter, tmp_path):
    words = ["report", record("a.opm"), "--filter", "conv"]
    assert opmeter(*words).stderr == ""
    assert "--filter" in opmeter(*words, "-o", tmp_path / "b.opm").stderr


def test_the_extension_chooses_the_format_and_labels_are_kept(record, report, opmeter, tmp_path):
    for name, commit in [("x.opm", "b=2"), ("y.opm", "a")]:
        opmeter("report", record("a.opm"), "--label", f"commit={commit}", "-o", tmp_path / name)
    assert report(tmp_path / "x.opm", tmp_path / "y.opm")["labels"] == {"commit": "a | b=2"}


def test_errors_exit_with_2_and_name_the_cause(record, opmeter, tmp_path):
    good, empty = record("a.opm"), tmp_path / "empty"
    empty.mkdir()
    (tmp_path / "text").write_text("plain words")
    (tmp_path / "kept.txt").write_text("kept")
    for words, cause in [
        (["report", tmp_path / "missing.opm", "-o", tmp_path / "kept.txt"], "missing.opm"),
        (["report", good, empty], "holds no captures"),
        (["report", tmp_path / "text"], "not a capture"),
        (["report", "-", "-"], "more than once"),
        (["report", good, "--format", "yaml"], "prometheus"),
        (["report", good, "--top", "0"], "above 0"),
        (["report", good, "-o", tmp_path / "missing/out.txt"], "cannot write"),
        (["report", good, "-o", "/dev/full"], "No space"),
        (["diff", "--base", good], "--new"),
        (["diff", "--base", good, "--new", empty], "holds no captures"),
        (["diff", "--base", good, "--new", good, "--threshold", "nan"], "percentage"),
        (["diff", "--base", good, "--new", good, "-o", tmp_path / "d.csv"], "text, json, markdown"),
    ]:
        result = opmeter(*words, status=2, input="")
        assert cause in result.stderr
        assert result.stdout == ""
    assert (tmp_path / "kept.txt").read_text() == "kept"


def test_a_closed_pipe_ends_quietly_and_keeps_the_verdict(side, stage):
    base, new = side("base"), side("new", [80_000, *TIMES[1:]])
    formats = ["text", "csv", "json", "chrome", "pprof", "html", "capture", "tflite", "prometheus"]
    cases = [(["report", *base, "-f", name], 0) for name in formats]
    for words, status in [*cases, (["diff", "--base", *base, "--new", *new], 1)]:
        reader, writer = os.pipe()
        os.close(reader)
        command = [stage / "bin/opmeter", *words]
        result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
        os.close(writer)
        assert (result.returncode, result.stderr) == (status, b""), words


def test_colour_is_for_terminals(record, opmeter, on_terminal):
    capture = record("a.opm")
    for words in (["report", capture], ["diff", "--base", capture, "--new", capture]):
        assert b"\x1b[" in on_terminal(*words)[0]
        assert b"\x1b[" not in on_terminal(*words, NO_COLOR="1")[0]
        assert b"\x1b[" not in on_terminal(*words, TERM="dumb")[0]
        assert b"\x1b[" not in on_terminal(*words, "--color", "never")[0]
        assert "\x1b[" not in opmeter(*words).stdout
        assert "\x1b[" in opmeter(*words, "--color", "always").stdout


def test_a_terminal_gets_no_binary_and_is_not_waited_on(record, on_terminal):
    for words in (["report", record("a.opm"), "-f", "pprof"], ["report"]):
        output, status = on_terminal(*words)
        assert status == 2
        assert b"terminal" in output


def test_slow_input_shows_progress_on_a_terminal_and_erases_it(stage):
    ours, theirs = pty.openpty()
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": theirs}
    command = [stage / "bin/opmeter", "report", "-f", "json"]
    with subprocess.Popen(command, **streams, bufsize=0, env={"TERM": "xterm"}) as child:
        os.close(theirs)
        child.stdin.write(TRACE[:-1].encode())
        for _ in range(600):
            if select.select([ours], [], [], 0.1)[0]:
                break
            child.stdin.write(b" " * 100)
        output, _ = child.communicate(b"]")
    shown = read_terminal(ours)
    assert b"reading" in shown
    assert shown.endswith(b"\r\x1b[2K")
    assert json.loads(output)["spans"][0]["count"] == 3


def test_diff_names_the_slower_op_as_the_report_does(side, diff, report):
    base, new = side("base"), side("new", [40_000, 30_000, 26_000, 10_000], calls=30)
    result = diff(base, new, status=1)
    first, op = result["changes"][0], report(*base)["ops"][2]
    identity = ["model", "kind", "graph", "parent", "index", "type", "name"]
    assert [first[key] for key in identity] == [op[key] for key in identity]
    assert [change["verdict"] for change in result["changes"]] == ["regression"] + ["unchanged"] * 3
    assert first["change"] == pytest.approx(0.3, abs=0.01)

    assert diff(new, base, status=0)["verdict"] == "improvement"
    assert diff(base, side("same"), status=0)["verdict"] == "unchanged"
    assert (
        diff([base[0].parent], [new[0].parent], "--threshold", "40%", status=0)["threshold"] == 0.4
    )


def test_diff_in_text_has_drift_failures_and_added_ops(side, opmeter):
    base, new = side("base"), side("new", [time * 1.1 for time in TIMES] + [100], status=3)
    text = opmeter("diff", "--base", *base, "--new", *new, status=1).stdout
    assert text.startswith("Regression (total in doubt, 1 row added, 1 new failure)\n")
    assert "Drift: +10.0% in the median row" in text
    assert "code 3" in text
    assert max(map(len, text.splitlines())) <= 120


def test_diff_in_json_takes_drift_out_of_rows_and_not_of_totals(side, diff):
    result = diff(side("base"), side("new", [time * 1.1 for time in TIMES]), status=0)
    assert result["totals"][0]["change"] == pytest.approx(0.1, abs=0.001)
    assert len(result["changes"]) == len(TIMES)
    for row in result["changes"]:
        assert row["new_ns"] == pytest.approx(1.1 * row["base_ns"], rel=0.001)
        assert row["change"] == pytest.approx(0, abs=0.001)
        assert abs(row["change_ns"]) < 0.001 * row["base_ns"]


def test_diff_says_when_there_is_too_little_data(record, diff, opmeter):
    base = [record("base.opm")]
    slightly, twice = (record(f"{time}.opm", [time, *TIMES[1:]]) for time in (48_000, 80_000))
    result = diff(base, [slightly], status=0)
    assert (result["verdict"], result["notes"][0]["key"]) == ("inconclusive", "one_capture_each")
    assert "Too little data" in opmeter("diff", "--base", *base, "--new", twice, status=1).stdout
