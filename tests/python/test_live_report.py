"""`opmeter report` and `opmeter diff` on the live files of real hosts."""

import json
import re

import pytest
from live_hosts import counts, of_runs


def test_a_running_host_is_read_in_every_format(start_host, opmeter, read, tmp_path):
    host = start_host("new host.live", "runs 20", "fail Invoke", "begin STUCK", "save own.opm")
    live, own = read("host.live"), read("own.opm")
    assert counts(live) == counts(own) == of_runs(20)
    assert live["telemetry"] == own["telemetry"] != []
    assert [span["type"] for span in live["open_spans"]] == ["STUCK"]
    assert live["processes"][0]["id"] == host.pid

    refusal = opmeter("report", "-f", "?", status=2).stderr
    formats = re.search(r"possible values: (.*)\]", refusal)[1].split(", ")
    assert len(formats) > 10
    for name in formats:
        # Some formats need what this host does not record, and refuse its capture too.
        wanted = opmeter("report", "own.opm", "-f", name, "-o", "out", cwd=tmp_path, status=None)
        opmeter(
            "report", "host.live", "-f", name, "-o", name, cwd=tmp_path, status=wanted.returncode
        )
    assert counts(read("capture")) == of_runs(20)


def test_standard_input_is_read_in_place_and_a_pipe_as_a_copy(start_host, opmeter, tmp_path):
    host = start_host("new host.live", "runs 5")
    path = tmp_path / "host.live"
    with path.open("rb") as file:
        redirected = opmeter("report", "-f", "json", stdin=file)
    assert (counts(json.loads(redirected.stdout)), redirected.stderr) == (of_runs(5), "")

    def piped():
        result = opmeter("report", "-f", "json", input=path.read_bytes(), text=False)
        assert counts(json.loads(result.stdout)) == of_runs(5)
        return result.stderr

    assert b"is a copy of a live file" in piped()
    host.finish()
    assert piped() == b""


def test_a_folder_of_workers_is_merged_whatever_their_names(start_host, opmeter, read, tmp_path):
    (tmp_path / "live").mkdir()
    (tmp_path / "live/notes").write_text("no profile")
    host = start_host("new live/worker-%p", "runs 1", "fork 2", "fork 4")
    assert counts(read("live")) == of_runs(7)
    assert len(read("live")["processes"]) == 3
    assert opmeter("report", tmp_path / "live").stderr == ""

    host("save live/own.opm")
    assert "counts twice" in opmeter("report", tmp_path / "live").stderr


def test_diff_compares_live_files(start_host, opmeter, tmp_path):
    start_host("new base.live", "runs 10")
    start_host("new new.live", "runs 10", "fail Invoke").kill()
    sides = ["--base", "base.live", "--new", "new.live"]
    diff = json.loads(opmeter("diff", *sides, "-f", "json", cwd=tmp_path, status=1).stdout)
    assert [failure["name"] for failure in diff["new_failures"]] == ["Invoke"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:6], "cut short"),
        (lambda data: data[:4096], "cut short"),
        (lambda data: data[:7] + b"?" + data[8:], "wrong magic number"),
        (lambda data: data[:8] + b"?" + data[9:], "another release"),
        (lambda data: data.replace(b"CONV", b"VNOC"), "checksum"),
    ],
)
def test_damage_is_named(start_host, opmeter, tmp_path, damage, cause):
    start_host("new host.live", "runs 5").kill()
    path = tmp_path / "host.live"
    path.write_bytes(damage(path.read_bytes()))
    result = opmeter("report", path, status=2)
    assert cause in result.stderr and "host.live" in result.stderr and result.stdout == ""


def test_a_death_is_told_beside_output_that_cannot_hold_it(start_host, opmeter, tmp_path):
    start_host("new host.live", "runs 5").kill()
    assert "died" in opmeter("report", "host.live", "-f", "csv", cwd=tmp_path).stderr
    sides = ["--base", "host.live", "--new", "host.live"]
    assert "died" in opmeter("diff", *sides, cwd=tmp_path).stderr
    assert opmeter("report", "host.live", cwd=tmp_path).stderr == ""
