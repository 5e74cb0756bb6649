"""Stored captures, as the command and an independent reader see them."""

import json
import struct
import zlib

import pytest


@pytest.fixture
def fixtures(root):
    return root / "tests/fixtures/capture"


def test_protobuf_reads_and_writes_the_documented_schema(
    root, fixtures, venv, run, opmeter, tmp_path
):
    original, copy = fixtures / "every_field.v1.opm", tmp_path / "copy.opm"
    python = venv("protoc") / "bin/python"
    described = run(python, fixtures / "describe.py", root / "docs/capture.proto", original, copy)
    capture = json.loads(described.stdout)
    strings, profile = capture["strings"], capture["profile"]

    conv = next(row for row in profile["rows"] if strings[row["key"]["op_type"]] == "CONV_2D")
    assert (conv["key"]["kind"], conv["key"]["graph"], conv["key"]["index"]) == (
        "KIND_OP",
        "0",
        "3",
    )
    series = conv["value"]["time"]["series"]
    assert (series["count"], series["min"], series["sum"]) == ("4", "900", {"low": "5000003100"})
    assert conv["value"]["memory"]["sum"] == {"low": str(2**64 - 3072), "high": "-1"}
    assert conv["value"]["work"]["flops"] == {"low": "5", "high": "1"}
    # By the documented formula, 900 is in bucket 32 * 4 + (900 >> 4).
    assert conv["value"]["time"]["histogram"][:2] == ["184", "1"]
    assert profile["timeline"][1]["extent"] == {"span_ns": "1200"}
    assert profile["counters"][0]["value"]["clock_ghz"] == 2.8999997

    # The copy has only the fields that the schema declares, and it lacks nothing.
    ours, theirs = (
        opmeter("report", path, "-f", "capture", text=False) for path in (original, copy)
    )
    assert ours.stdout == theirs.stdout


def test_a_version_1_capture_of_a_real_run_still_opens(fixtures, opmeter):
    report = json.loads(opmeter("report", fixtures / "lstm_while_if.v1.opm", "-f", "json").stdout)
    assert (report["runs"][0]["count"], report["runs"][0]["total_ns"]) == (3, 6_382_857)
    # The model runs 277 nodes in each invocation.
    assert sum(op["count"] for op in report["ops"]) == 3 * 277
    keys = ["type", "graph", "index", "count", "total_ns", "min_ns", "p50_ns"]
    assert [report["ops"][0][key] for key in keys] == ["ADD", 4, 12, 48, 4_074_674, 460, 483]
    assert [(entry["name"], entry["count"]) for entry in report["telemetry"]] == [("Invoke", 210)]


def damaged_copies(data):
    newer = data[:8] + struct.pack("<I", 2) + data[12:-4]
    yield newer + struct.pack("<I", zlib.crc32(newer)), "version 2"
    yield b"", "empty"
    yield data + data, "more data follows"
    for at in [*range(1, 22), len(data) // 2, len(data) - 1]:
        yield data[:at], "cut short"
    for at in [*range(22), len(data) // 2, len(data) - 1]:
        yield data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :], "damaged"


def test_damage_is_named_and_nothing_is_reported(fixtures, opmeter, tmp_path):
    good, bad = fixtures / "every_field.v1.opm", tmp_path / "bad"
    for data, cause in damaged_copies(good.read_bytes()):
        bad.write_bytes(data)
        result = opmeter("report", good, bad, status=2)
        assert result.stdout == ""
        assert result.stderr.startswith(f"opmeter: {bad}: ")
        assert cause in result.stderr.removeprefix(f"opmeter: {bad}: ")
