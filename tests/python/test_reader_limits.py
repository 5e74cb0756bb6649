"""Past its limits, each reader refuses and says why, within a gigabyte and a cap on processor time.

The endless gzip is in test_traces.py.
"""

import resource
import zlib

import pytest

MIB = 1 << 20
READ_COST_MAP = r"""
#include <opmeter.h>
#include <stdio.h>

int main(int argc, char **argv) {
    opmeter_cost_map *map;
    if (opmeter_cost_map_read(argv[argc - 1], 0, &map) == OPMETER_OK) return 0;
    fputs(opmeter_last_error(), stderr);
    return 2;
}
"""


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def capture_header(length):
    return b"\x89OPM\r\n\x1a\n\1\0\0\0" + length.to_bytes(8, "little")


def capture(profile):
    contents = b"\x0a" + varint(len(profile)) + profile + b"\x1a\0"
    covered = capture_header(len(contents)) + contents
    return covered + zlib.crc32(covered).to_bytes(4, "little")


# The reader, the file's bytes (or its size, for one that is all holes), and what the refusal says.
CASES = {
    "hlo size": ("cost", 4096 * MIB, "limit of 512 MiB"),
    "hlo tuples": ("cost", b"main { a = " + b"(" * MIB, "32"),
    "hlo inline operands": ("cost", b"main { a = " + b"f32[] negate(" * MIB, "32"),
    "hlo rank": ("cost", b"main { a = f32[" + b"1," * MIB + b"1] parameter(0) }", "256"),
    "cost map size": ("cost-map", 4096 * MIB, "limit of 32 MiB"),
    "cost map text nesting": ("cost-map", b"op_cost_map { " * MIB, "line 1"),
    "cost map binary nesting": ("cost-map", b"\x13" * MIB, "recursion limit"),
    "capture size": ("report", capture_header(1 << 40), "256 MiB"),
    "capture rows": ("report", capture(b"\x0a\0" * 2 * MIB), "640 MiB once loaded"),
    "trace nesting": ("report", b'[{"args":' + b"[" * MIB, "limit of 128"),
    "trace event": ("report", b'[{"args":"' + b"x" * 17 * MIB, "limit of 16"),
    "trace open spans": ("report", b"[" + b'{"ph":"B","name":"a","ts":1},' * 9000, "limit of 8000"),
}


@pytest.fixture(scope="module")
def readers(stage, compile_c):
    commands = {name: [stage / "bin/opmeter", name] for name in ["cost", "report"]}
    return commands | {"cost-map": [compile_c(READ_COST_MAP)]}


@pytest.mark.parametrize("case", CASES)
def test_a_file_past_a_limit_is_refused(run, readers, tmp_path, case):
    reader, contents, cause = CASES[case]
    path = tmp_path / "input"
    with path.open("wb") as file:
        file.truncate(contents) if isinstance(contents, int) else file.write(contents)
    refusal = run(*readers[reader], path.name, cwd=tmp_path, preexec_fn=cap, status=2).stderr
    assert cause in refusal


@pytest.mark.parametrize(("reader", "limit"), [("cost", "512 MiB"), ("cost-map", "32 MiB")])
def test_an_endless_stream_is_refused(run, readers, reader, limit):
    refusal = run(*readers[reader], "/dev/zero", preexec_fn=cap, status=2).stderr
    assert f"limit of {limit}" in refusal


def test_a_small_module_cannot_expand_when_it_is_described(run, readers, tmp_path):
    shape = "f32[" + "1," * 255 + "1]"
    operands = "a," * 300_000 + "a"
    module = f"main {{ a = {shape} parameter(0) b = f32[] custom-call({operands}) }}"
    (tmp_path / "wide.hlo").write_text(module)
    command = [*readers["report"], "-", "--hlo", tmp_path / "wide.hlo"]
    trace = '[{"ph":"X","name":"a","ts":1,"dur":1}]'
    assert "limit of 256 MiB" in run(*command, input=trace, preexec_fn=cap, status=2).stderr


@pytest.mark.slow
def test_a_module_that_would_outgrow_the_memory_is_refused(run, readers, tmp_path):
    path = tmp_path / "input"
    ops = "".join(f"a{index} = f32[] parameter(0)\n" for index in range(3_000_000))
    path.write_text("main {\n" + ops + "}")
    assert "768 MiB" in run(*readers["cost"], path, preexec_fn=cap, status=2).stderr
