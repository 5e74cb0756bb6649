"""Captures, merges and diffs at and past the limit of 640 MiB."""

import json
import resource
import struct
import zlib

import pytest

pytestmark = pytest.mark.heavy

OK, UNSUPPORTED, LIMIT = "OK", "UNSUPPORTED", "LIMIT"
# Loads files with the library that is named first, and merges or compares them if asked to.
USE_FROM_C = r"""
#include <dlfcn.h>
#include <opmeter.h>
#include <stdio.h>
#include <string.h>

#define CALL(name) (__extension__(__typeof__(name) *) dlsym(library, #name))

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND);
    opmeter_profile *profiles[32], *sum;
    const opmeter_profile *const *inputs = (const opmeter_profile *const *)profiles;
    opmeter_diff *diff;
    opmeter_status status = OPMETER_OK;
    size_t count = (size_t)argc - 3, half = count / 2;
    for (size_t i = 0; i < count && !status; i++)
        status = CALL(opmeter_profile_load)(argv[i + 3], &profiles[i]);
    if (!status && !strcmp(argv[2], "merge"))
        status = CALL(opmeter_profile_merge)(inputs, count, &sum);
    if (!status && !strcmp(argv[2], "diff"))
        status = CALL(opmeter_diff_new)(inputs, half, inputs + half, count - half, NULL, &diff);
    printf("%s %s\n", status == OPMETER_OK ? "OK" : status == OPMETER_ERROR_LIMIT ? "LIMIT" :
           status == OPMETER_ERROR_UNSUPPORTED ? "UNSUPPORTED" : "OTHER",
           CALL(opmeter_last_error)());
    return 0;
}
"""


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1_024_000 << 10, 1_024_000 << 10))


@pytest.fixture(scope="module")
def from_c(run, compile_c):
    """Gives the status and the message."""
    program = compile_c(USE_FROM_C)
    return lambda *words, **options: run(program, *words, **options).stdout.split(" ", 1)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def integer(number, value):
    return varint(number << 3) + varint(value)


def nested(number, *fields):
    contents = b"".join(fields)
    return varint(number << 3 | 2) + varint(len(contents)) + contents


def version_1(profile, strings, keys=b""):
    contents = nested(1, profile) + keys + b"".join(nested(3, text) for text in [b"", *strings])
    covered = struct.pack("<8sIQ", b"\x89OPM\r\n\x1a\n", 1, len(contents)) + contents
    return covered + struct.pack("<I", zlib.crc32(covered))


def op_key(index):
    """An op whose model and type are the first two strings."""
    return integer(2, 1) + integer(3, 2) + integer(6, 2 * index) + integer(8, 2)


def rows_and_paths(count, more=b""):
    """Ops with one call of 5 ns each."""
    sample = integer(2, 10)
    series = [integer(1, 1), nested(2, integer(1, 5)), nested(3, integer(1, 25))]
    series += [integer(4, 10), integer(5, 10), nested(6, sample), nested(7, sample)]
    row = nested(2, nested(1, nested(1, *series), nested(2, b"\5\1")), integer(2, 5), more)
    keys = [op_key(index) for index in range(count)]
    rows = (nested(1, nested(1, key), row) for key in keys)
    return b"".join([*rows, *(nested(2, nested(2, key), integer(3, 1)) for key in keys)])


def test_the_first_release_reads_what_it_can_read_whole_and_refuses_the_rest(
    root, opmeter, from_c, first_release, tmp_path
):
    fixtures = root / "tests/fixtures/capture"
    status, message = from_c(first_release, "load", fixtures / "every_field.v2.opm")
    assert status == UNSUPPORTED
    assert "has format version 2; this opmeter reads up to version 1" in message
    opmeter("report", *fixtures.glob("*.v1.opm"), "-o", tmp_path / "sum.opm")
    assert from_c(first_release, "load", tmp_path / "sum.opm")[0] == OK


def test_the_first_release_reads_a_capture_with_slow_runs(
    start_host, read, from_c, first_release, tmp_path
):
    start_host("new", "runs 5", "save plain.opm")
    assert read("plain.opm")["runs"][0]["slowest"][0]["causes"] is not None
    assert from_c(first_release, "load", tmp_path / "plain.opm")[0] == OK


def full_capture(graphs, spare_bytes):
    """Has 1,000 of each struct that has grown since version 1. Graphs of one op fill it cheaply."""
    profile = rows_and_paths(1000, more=nested(8, integer(1, 1)))
    profile += b"".join(nested(3, nested(1, integer(1, 3 + model))) for model in range(1000))
    one_op = nested(2, nested(3, nested(1, integer(1, 0))))
    profile += b"".join(nested(7, nested(1, integer(2, at)), one_op) for at in range(graphs))
    profile += nested(12) * 1000 + nested(13)
    strings = [b"net", b"ADD", *(b"%04d" % model for model in range(1000)), bytes(spare_bytes)]
    return version_1(profile, strings, keys=nested(2, op_key(0)) * 1000)


# With these, the first release counts exactly 640 MiB.
GRAPHS, SPARE_BYTES = 157_773, 2546


def test_the_limit_is_where_the_first_release_had_it(from_c, first_release, library, tmp_path):
    (tmp_path / "full.opm").write_bytes(full_capture(GRAPHS, SPARE_BYTES))
    (tmp_path / "over.opm").write_bytes(full_capture(GRAPHS, SPARE_BYTES + 1))
    for reader in [first_release, library]:
        assert from_c(reader, "load", tmp_path / "full.opm", preexec_fn=cap)[0] == OK
        assert from_c(reader, "load", tmp_path / "over.opm", preexec_fn=cap)[0] == LIMIT


def test_a_nearly_full_version_1_capture_merges_and_diffs_with_version_2(root, opmeter, tmp_path):
    full, total = tmp_path / "full.opm", tmp_path / "sum.opm"
    full.write_bytes(full_capture(GRAPHS - 10, 0))
    newer = root / "tests/fixtures/capture/every_field.v2.opm"
    opmeter("report", full, newer, "-o", total)
    assert set(json.loads(opmeter("report", total, "-f", "json").stdout)["losses"]) == {
        "open_span",
        "stray_end",
    }
    diff = json.loads(opmeter("diff", "--base", total, "--new", full, newer, "-f", "json").stdout)
    verdicts = [change["verdict"] for change in diff["changes"] if change["type"] == "ADD"]
    assert verdicts == ["unchanged"] * 1000


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """14 captures of 100,000 rows, each of its own model. Ten of them fit the limit."""
    folder, profile = tmp_path_factory.mktemp("models"), rows_and_paths(100_000)
    for number in range(14):
        (folder / f"m{number:02}.opm").write_bytes(version_1(profile, [b"m%d" % number, b"op"]))
    return sorted(folder.iterdir())


def test_a_merge_past_the_limit_stops_at_the_file_that_takes_it_there(opmeter, models, tmp_path):
    output = tmp_path / "all.opm"
    output.write_text("as it was")
    result = opmeter("report", *models, "-o", output, status=2, preexec_fn=cap)
    assert result.stderr.startswith(f"opmeter: {models[10]}: the merged profile would take more")
    assert "640 MiB" in result.stderr
    assert (list(tmp_path.iterdir()), output.read_text()) == ([output], "as it was")


def test_a_diff_past_the_limit_is_refused(opmeter, models):
    sides = ["--base", *models[:7], "--new", *models[7:]]
    result = opmeter("diff", *sides, status=2, preexec_fn=cap)
    assert "640 MiB, which is the limit for a diff" in result.stderr
    assert result.stdout == ""


def test_a_merge_from_c_is_refused_before_it_copies_anything(from_c, library, models):
    status, message = from_c(library, "merge", *models[:12], preexec_fn=cap)
    assert status == LIMIT
    assert "640 MiB" in message


def small_cap():
    resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))


@pytest.mark.parametrize("work", ["merge", "diff"])
def test_a_shortage_within_the_limit_is_an_error_from_c(from_c, library, models, work):
    status, message = from_c(library, work, *models[:2], preexec_fn=small_cap)
    assert status == LIMIT
    assert "not enough free memory" in message


def test_a_shortage_within_the_limit_is_an_error_in_the_command(opmeter, models):
    result = opmeter("report", *models[:5], status=2, preexec_fn=small_cap)
    assert result.stderr.startswith("opmeter: out of memory")
