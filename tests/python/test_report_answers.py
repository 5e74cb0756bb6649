"""What a reader gets from real captures: findings, rankings, layers and names, on any screen."""

import contextlib
import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios
from pathlib import Path

import pytest

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
# vww_96_float under XNNPACK on a very busy machine, as the first release recorded it.
BUSY = FIXTURES / "report/busy.opm"


@pytest.fixture
def report(opmeter):
    return lambda *words: json.loads(opmeter("report", *words, "-f", "json").stdout)


def on_terminal(*command, columns=0):
    """What a command writes to a terminal of that width."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    output, env = b"", os.environ | {"NO_COLOR": "1"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env) as child:
        os.close(theirs)
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                output += chunk
    os.close(ours)
    assert child.returncode == 0, output
    return output


def test_stalls_are_told_first_and_the_median_resists_them(opmeter, report):
    assert opmeter("report", BUSY).stdout.splitlines()[1].startswith("  STALLS    Stalls distort")
    stalls, layers, _ = report(BUSY)["findings"]
    assert stalls["key"] == "stalls" and re.search(
        r"Softmax.* has 8.1%, but <0.1%", stalls["message"]
    )
    assert layers["key"] == "top_layers" and "model/conv2d 9.2%" in layers["message"]

    def ranked(*words):
        return [row["type"] for row in report(BUSY, *words)["ops"] if row["parent"] is not None]

    assert ranked().index("Softmax (NC, F32)") == 4
    assert ranked("--sort", "p50").index("Softmax (NC, F32)") >= 26
    assert report(BUSY, "--sort", "p50", "--group", "layer")["ops"][0]["name"] == "model/conv2d"


def test_each_convolution_of_an_old_capture_has_its_own_layer_and_work(opmeter, report):
    suffixes = ["", *(f"_{number}" for number in range(1, 14))]
    layers = [f"model/conv2d{suffix}" for suffix in suffixes]
    layers += [f"model/depthwise_conv2d{suffix}" for suffix in suffixes[:13]]
    ops = [row for row in report(BUSY)["ops"] if "conv2d" in row["name"]]
    assert sorted(row["layer"] for row in ops) == sorted(layers)
    for row in ops:
        is_depthwise = row["replaces"][0]["type"] == "DEPTHWISE_CONV_2D"
        assert is_depthwise == ("depthwise" in row["layer"])
    table = opmeter("report", BUSY).stdout.split("Ops that the delegate")[0]
    shown = re.findall(r"DEPTHWISE_CONV_2D +\S*(depthwise\w+)", table)
    assert sorted(f"model/{name}" for name in shown) == sorted(layers[14:])

    groups = report(BUSY, "--layers", "depthwise,conv")
    flops = {row["name"]: row["total_flops"] for row in groups["ops"]}
    assert flops["conv"] == 200 * 13_381_632 and flops["depthwise"] == 200 * 1_596_672
    assert sum(flops.values()) == groups["totals"][0]["total_flops"]
    types = {row["name"]: row["total_flops"] for row in report(BUSY, "--group", "type")["ops"]}
    assert types["Convolution (NHWC, F32) DWConv"] == flops["depthwise"]


def test_bad_rollups_are_refused(opmeter):
    assert "depth above 0" in opmeter("report", BUSY, "--layers", "0", status=2).stderr
    assert "--group" in opmeter("report", BUSY, "--layers", "2", "--group", "type", status=2).stderr


def test_text_fills_a_terminal_and_can_have_whole_names(stage, opmeter, report):
    for columns, options, width in [
        (80, [], 80),
        (150, [], 150),
        (0, [], 120),
        (80, ["--width", "100"], 100),
    ]:
        output = on_terminal(stage / "bin/opmeter", "report", BUSY, *options, columns=columns)
        assert width - 30 < max(map(len, output.splitlines())) <= width
    whole = opmeter("report", BUSY, "--width", "all").stdout
    assert all(row["name"] in whole for row in report(BUSY)["ops"])


HOST = r"""
#include <opmeter.h>
int main(int count, char **words) {
    opmeter_context *context;
    if (count != 3 || opmeter_context_new(NULL, &context)) return 1;
    if (opmeter_context_set_output(context, words[1], words[2])) return 1;
    const char *name = "a\x1b[31m\x1b]0;b\x07\rc\xc2\x9b\x9b\x7f.";
    opmeter_event_end(context, opmeter_event_begin(context, name, OPMETER_EVENT_OP, 0, 0));
    opmeter_context_free(context);
    return 0;
}
"""


def test_control_bytes_reach_files_and_no_terminal(stage, run, opmeter, compile_c, tmp_path):
    host, command, capture = compile_c(HOST), stage / "bin/opmeter", tmp_path / "a.opm"
    run(host, "capture", capture)
    formats = re.findall(r"--format .*possible values: (.*)\]", opmeter("report", "-h").stdout)[0]
    binary = "capture", "pprof", "tflite-proto", "tflite-benchmark-proto"
    commands = [
        [command, "report", capture, "-f", name]
        for name in formats.split(", ")
        if name not in binary
    ]
    commands += [[command, "report", capture, "-f", "csv", "-o", "/dev/stderr"]]
    commands += [[command, "diff", "--base", capture, "--new", capture, "-f", "json"]]
    commands += [[host, "tflite", "-"], [host, "csv", "/dev/stderr"]]
    for words in commands:
        text = on_terminal(*words).decode()
        assert text and not re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r[^\r\n]", text), (
            words
        )
    assert (
        json.loads(on_terminal(command, "report", capture, "-f", "json"))["ops"][0]["name"][1]
        == "\x1b"
    )
    opmeter("report", capture, "-f", "tflite", "-o", tmp_path / "a.txt")
    assert b"\x1b]0;b\x07" in (tmp_path / "a.txt").read_bytes()
