"""Stored captures, as the command and an independent reader see them."""

import json
import re
import struct
import zlib

import pytest


@pytest.fixture
def fixtures(root):
    return root / "tests/fixtures/capture"


@pytest.fixture
def decode(root, fixtures, venv, run, opmeter, tmp_path):
    """Gives a capture's contents as Google's protobuf library reads them by docs/capture.proto."""

    def decoded(original):
        copy, python = tmp_path / "copy.opm", venv("protoc") / "bin/python"
        result = run(python, fixtures / "describe.py", root / "docs/capture.proto", original, copy)
        # The copy has only the fields that the schema declares, and it lacks nothing.
        ours, theirs = (
            opmeter("report", path, "-f", "capture", text=False) for path in (original, copy)
        )
        assert ours.stdout == theirs.stdout
        return json.loads(result.stdout)

    return decoded


def test_protobuf_reads_and_writes_the_documented_schema(fixtures, decode):
    capture = decode(fixtures / "every_field.v1.opm")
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


def test_protobuf_reads_every_field_of_version_2(fixtures, decode):
    capture = decode(fixtures / "every_field.v2.opm")
    strings, profile = capture["strings"], capture["profile"]
    assert capture["version"] == 2

    def of_variant(entries):
        found = [entry for entry in entries if "variant" in entry["key"]]
        assert {strings[entry["key"]["variant"]] for entry in found} == {"decode"}
        return found

    host, device = of_variant(profile["rows"])
    assert ("device" in host["key"], strings[device["key"]["device"]]) == (False, "GPU:0")
    row = host["value"]
    assert (row["helping_ns"], row["workers"]) == ("61", {"total_ns": "1900", "threads": "4"})
    assert (row["work"]["without_flops"], row["work"]["without_bytes"]) == ("1", "2")
    assert {strings[entry["key"]]: entry["value"] for entry in row["details"]["named"]} == {
        "1x8": {"count": "1", "total_ns": "100", "self_ns": "90"},
        "1x256": {"count": "2", "total_ns": "200", "self_ns": "180", "is_partial": True},
    }
    assert row["details"]["other"] == {"count": "3", "total_ns": "300", "self_ns": "270"}

    [runs], [graph] = of_variant(profile["runs"]), of_variant(profile["graphs"])
    assert runs["value"]["workers"] == {"total_ns": "63", "threads": "2"}
    assert strings[graph["value"]["ops"][0]["value"]["name"]] == "decode/conv"
    track = profile["threads"][2]
    assert (track["is_track"], strings[track["device"]]) == (True, "GPU:0")
    [span] = profile["open_spans"]
    assert (span["thread"], span["elapsed_ns"]) == (1, "9000000000")
    assert capture["keys"][int(span["key"])] == host["key"]


def test_protobuf_reads_sampling_slow_runs_and_fates(fixtures, decode):
    capture = decode(fixtures / "sampled.v2.opm")
    profile = capture["profile"]
    [runs] = [entry["value"] for entry in profile["runs"] if "unsampled" in entry["value"]]
    assert runs["unsampled"] == {"count": "1", "total_ns": "4000"}
    whole, unsampled, lost = runs["slowest"]
    assert (whole["start_unix_ns"], whole["waiting_ns"]) == ("1700000005000004000", "81")
    added = whole["events"][1]
    assert capture["keys"][int(added.pop("key", 0))]["index"] == "3"
    assert added == {"offset_ns": "85", "duration_ns": "87", "self_ns": "86", "is_added": True}
    assert unsampled["is_unsampled"] and unsampled["waiting_ns"] == "0"
    assert lost["has_lost_events"] and "waiting_ns" not in lost
    fates = [process["fate"] for process in profile["processes"]]
    assert fates == ["FATE_RUNNING", "FATE_DIED", "FATE_FINISHED"]


def test_protobuf_reads_tokens(root, compile_c, run, decode, tmp_path):
    run(compile_c(root / "tests/fixtures/exports/server_host.c"), tmp_path / "server.opm", "1")
    runs = decode(tmp_path / "server.opm")["profile"]["runs"]
    assert [entry["value"].get("tokens") for entry in runs] == [
        {"count": "3", "runs": "3", "total_ns": "375000"},
        {"count": "200", "runs": "2", "total_ns": "2500000"},
        None,
    ]


def test_version_1_merges_with_version_2(fixtures, decode, opmeter, tmp_path):
    inputs = [fixtures / "every_field.v1.opm", fixtures / "every_field.v2.opm"]
    opmeter("report", *inputs, "-o", tmp_path / "sum.opm")
    opmeter("report", *reversed(inputs), "-o", tmp_path / "reversed.opm")
    assert (tmp_path / "sum.opm").read_bytes() == (tmp_path / "reversed.opm").read_bytes()

    capture = decode(tmp_path / "sum.opm")
    strings, profile = capture["strings"], capture["profile"]
    calls = {
        tuple(strings[row["key"].get(part, 0)] for part in ["variant", "device"]): int(
            row["value"]["time"]["series"]["count"]
        )
        for row in profile["rows"]
        if row["key"]["kind"] == "KIND_OP"
    }
    assert calls == {("", ""): 8, ("decode", ""): 6, ("decode", "GPU:0"): 1}
    [span] = profile["open_spans"]
    assert strings[profile["threads"][span["thread"]]["name"]] == "worker"


def test_version_1_diffs_against_version_2(fixtures, opmeter):
    sides = ["--base", fixtures / "every_field.v1.opm", "--new", fixtures / "every_field.v2.opm"]
    diff = json.loads(opmeter("diff", *sides, "-f", "json").stdout)

    def places(entries):
        ours = (entry for entry in entries if entry["model"] == "net")
        return {(it["variant"], it["device"]): (it["verdict"], it["new_ns"]) for it in ours}

    assert places(diff["totals"]) == {
        ("", ""): ("unchanged", 2_500_003_500),
        ("decode", ""): ("added", 800),
        ("decode", "GPU:0"): ("added", 7000),
    }
    assert places(diff["changes"]) == {
        ("", ""): ("unchanged", 2_500_001_000),
        ("decode", ""): ("added", 540),
        ("decode", "GPU:0"): ("added", 7000),
    }
    added = opmeter("diff", *sides).stdout.partition("Added")[2]
    assert re.search(r"7\.00 us +net +decode +GPU:0 +0:3 +CONV_2D", added)


def test_a_version_1_capture_of_a_real_run_still_opens(fixtures, opmeter):
    report = json.loads(opmeter("report", fixtures / "lstm_while_if.v1.opm", "-f", "json").stdout)
    assert (report["runs"][0]["count"], report["runs"][0]["total_ns"]) == (3, 6_382_857)
    # The model runs 277 nodes in each invocation.
    assert sum(op["count"] for op in report["ops"]) == 3 * 277
    keys = ["type", "graph", "index", "count", "total_ns", "min_ns", "p50_ns"]
    assert [report["ops"][0][key] for key in keys] == ["ADD", 4, 12, 48, 4_074_674, 460, 483]
    assert [(entry["name"], entry["count"]) for entry in report["telemetry"]] == [("Invoke", 210)]


def damaged_copies(data):
    newer = data[:8] + struct.pack("<I", 3) + data[12:-4]
    yield newer + struct.pack("<I", zlib.crc32(newer)), "version 3"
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
