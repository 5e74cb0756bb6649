"""Nothing that happens to a live file or to its readers harms the host, or what it records."""

import os
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest
from live_hosts import counts, of_runs, wait_for

# A live file grows in steps of this.
SEGMENT = 256 << 10
# Keeps the report of thousands of ops short.
BY_TYPE = "--group=type"


def names(folder):
    """Hidden ones too."""
    return sorted(path.name for path in folder.iterdir())


def identities(report):
    """All that a live file and a snapshot must agree on exactly."""
    keys = ["kind", "index", "type"]
    rows = sorted([op[key] for key in [*keys, "count"]] for op in report["ops"])
    threads = report["threads"]
    spans = [
        [*(span[key] for key in keys), threads[span["thread"]]["name"]]
        for span in report["open_spans"]
    ]
    return rows, sorted(spans), report["open_spans_omitted"], counts(report), report["telemetry"]


@pytest.fixture
def own(read):
    """The host's own view, from a snapshot."""

    def snapshot(host, options=BY_TYPE):
        host("save own.opm")
        return read("own.opm", options)

    return snapshot


def test_readers_that_are_stopped_killed_or_many_change_nothing(
    start_host, stage, read, own, tmp_path
):
    host = start_host("new host.live", "runs 1", "busy 2")
    path, program = tmp_path / "host.live", stage / "bin/opmeter"
    commands = [[program, "report", path, "-f", "short"], [program, "top", str(host.pid)]]
    readers, stopped, start = [], [], time.monotonic()
    try:
        for number in range(100):
            time.sleep(max(0, start + number / 100 - time.monotonic()))
            readers.append(subprocess.Popen(commands[number % 5 == 0], stdout=subprocess.DEVNULL))
            if number % 4 == 3:
                readers[-2].kill()

        def stop_one_that_has_the_file_mapped():
            reader = subprocess.Popen(commands[0], stdout=subprocess.DEVNULL)
            while reader.poll() is None:
                with open(f"/proc/{reader.pid}/maps") as maps:
                    if "host.live" in maps.read():
                        reader.send_signal(signal.SIGSTOP)
                        break
            stopped.append(reader)
            if reader.returncode is None:
                os.waitid(os.P_PID, reader.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                with open(f"/proc/{reader.pid}/maps") as maps:
                    return [line for line in maps if "host.live" in line]

        assert {reader.wait(60) for reader in readers} == {0, -signal.SIGKILL}
        assert all(" r--s " in line for line in wait_for(stop_one_that_has_the_file_mapped))
        # The host goes through many folds, and its file grows, under the stopped reader.
        size = path.stat().st_size
        host("runs 1000", "ops 5000")
        runs = host("calm")
        assert path.stat().st_size > size
        report = own(host)
        assert counts(report) == counts(read(path, BY_TYPE)) == of_runs(runs) | {"MANY": 5000}
        assert set(report["losses"]) <= {"timeline_dropped"}
        stopped[-1].send_signal(signal.SIGCONT)
        assert stopped[-1].wait(60) == 0
    finally:
        for reader in readers + stopped:
            reader.kill()
    assert host.finish() == ""


def test_a_reader_writes_nothing(start_host, opmeter, tmp_path):
    host = start_host("new host.live", "runs 100", "begin OPEN")
    before = (tmp_path / "host.live").read_bytes()
    opmeter("report", tmp_path / "host.live")
    opmeter("top", str(host.pid), "--interval", "0.01")
    assert (tmp_path / "host.live").read_bytes() == before


@pytest.fixture(params=["size limit", "tmpfs"])
def cramped(request, start_host, tmp_path):
    """Starts a host whose folder `small` has room for that many bytes; gives it and that folder."""
    (tmp_path / "small").mkdir()

    def start(size, **env):
        if request.param == "size limit":
            return start_host(f"limit {size}", **env), tmp_path / "small"
        mount = f'mount -t tmpfs -o size={size} none small && exec "$0"'
        host = start_host(
            "calm", wrapper=[*request.getfixturevalue("unshare"), "sh", "-c", mount], **env
        )
        return host, tmp_path / f"/proc/{host.pid}/cwd/small"

    return start


@pytest.mark.parametrize("is_option", [True, False])
def test_with_no_room_at_the_start_recording_goes_on(cramped, own, is_option):
    host, folder = cramped(4096, OPMETER_LIVE="" if is_option else "small/host.live")
    assert host("new small/host.live" if is_option else "new") == 0
    host("runs 10", "limit")
    assert counts(own(host)) == of_runs(10) and names(folder) == []
    assert "cannot make the live file" in host.finish()


@pytest.mark.parametrize("segments", [1, 2, 4])
def test_a_file_that_runs_out_of_room_says_so(cramped, opmeter, read, own, segments):
    host, folder = cramped(segments * SEGMENT)
    host("new small/host.live", "runs 10", "ops 8000", "busy 2", "nest 300", "fork 1")
    runs = host("limit", "calm")
    assert counts(own(host)) == of_runs(runs) | {"MANY": 8000}
    report = read(folder / "host.live", BY_TYPE)
    assert report["losses"]["live_file_full"] == 1 and counts(report)["runs"] <= 10
    frame = opmeter("top", str(host.pid)).stdout
    assert "ran out of space" in frame and "runs/s" not in frame
    host.finish()


def test_a_deleted_file_does_no_harm(start_host, read, own, tmp_path):
    host = start_host("new host.live", "runs 5")
    with (tmp_path / "host.live").open("rb") as kept:
        (tmp_path / "host.live").unlink()
        host("ops 5000", "runs 5")
        live = read(f"/proc/{os.getpid()}/fd/{kept.fileno()}", BY_TYPE)
    assert counts(live) == counts(own(host)) == of_runs(10) | {"MANY": 5000}
    assert host.finish() == "" and names(tmp_path) == ["own.opm"]


def test_a_host_may_close_every_descriptor_and_use_their_numbers(
    start_host, opmeter, read, own, tmp_path
):
    host = start_host("new host.live", "runs 5", "close mine", "runs 5")
    assert counts(read("host.live")) == of_runs(10)
    assert "is running" in opmeter("top", tmp_path / "host.live", "--interval", "0.01").stdout
    host("fork 1", "ops 8000")
    assert counts(own(host)) == of_runs(10) | {"MANY": 8000}
    assert read("host.live", BY_TYPE)["losses"]["live_file_full"] == 1
    descriptors = names(tmp_path / f"/proc/{host.pid}/fd")
    host("free")
    assert names(tmp_path / f"/proc/{host.pid}/fd") == descriptors
    assert host.finish() == "" and (tmp_path / "mine").read_bytes() == b""


def test_a_forked_child_makes_its_own_file_and_never_writes_its_parents(start_host, read, tmp_path):
    host = start_host("new host.live", "runs 5", "begin OPEN", "track fiber", "nest 2", "track")
    before = (tmp_path / "host.live").read_bytes()
    child = host("fork 300")
    host("fork exec")
    assert (tmp_path / "host.live").read_bytes() == before
    assert names(tmp_path) == [f"host.{child}.live", "host.live"]
    report = read(f"host.{child}.live")
    assert counts(report) == of_runs(300) and report["processes"][0]["id"] == child
    assert host.finish() == ""


def test_forks_among_recording_threads_count_everything_once(start_host, read, tmp_path):
    host = start_host("new %p.live", "runs 1", "busy 3")
    children = [host("fork 3", "fork exec", "fork 2") for _ in range(15)]
    runs = host("calm")
    assert counts(read(f"{host.pid}.live")) == of_runs(runs)
    assert counts(read(f"{children[-1]}.live")) == of_runs(2)
    assert len(names(tmp_path)) == 31
    everything = read(".")
    assert counts(everything) == of_runs(runs + 15 * 5) and everything["open_spans"] == []
    assert host.finish() == ""


def test_only_its_owner_can_open_the_file(start_host, tmp_path):
    (tmp_path / "host.live").write_text("left by someone else")
    (tmp_path / "host.live").chmod(0o666)
    host = start_host("new host.live", "fork 1", wrapper=["sh", "-c", 'umask 0 && exec "$0"'])
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600] * 2
    assert host.finish() == ""


@pytest.mark.parametrize("kind", ["link", "dangling link", "folder", "pipe"])
def test_a_path_that_is_no_file_is_refused_and_left_alone(start_host, tmp_path, kind):
    path, target = tmp_path / "host.live", tmp_path / "target"
    target.write_text("precious")
    {
        "link": lambda: path.symlink_to(target),
        "dangling link": lambda: path.symlink_to("nowhere"),
        "folder": path.mkdir,
        "pipe": lambda: os.mkfifo(path),
    }[kind]()
    before = path.lstat()
    assert "it is a link, a folder or a device" in start_host()("new host.live")
    assert names(tmp_path) == ["host.live", "target"] and target.read_text() == "precious"
    assert path.lstat().st_ino == before.st_ino


def test_a_hard_link_is_replaced_and_not_written_through(start_host, read, tmp_path):
    (tmp_path / "target").write_text("precious")
    os.link(tmp_path / "target", tmp_path / "host.live")
    start_host("new host.live", "runs 1")
    assert (tmp_path / "target").read_text() == "precious"
    assert counts(read("host.live")) == of_runs(1)


def test_running_contexts_on_one_path_get_a_file_each(start_host, read):
    start_host("new host.live", "runs 1", "new host.live", "runs 2")
    start_host("new host.live", "runs 3")
    found = [counts(read(name)) for name in ["host.live", "host.2.live", "host.3.live"]]
    assert found == [of_runs(1), of_runs(2), of_runs(3)]


@pytest.mark.parametrize("earlier", ["none", "finished", "died"])
def test_hosts_that_start_at_once_on_one_path_get_a_file_each(start_host, tmp_path, earlier):
    if earlier != "none":
        host = start_host(*["new host.live"] * 80)
        host.finish() if earlier == "finished" else host.kill()
    hosts = [start_host("calm") for _ in range(8)]
    for host in hosts:
        host.process.stdin.write(b"new host.live\n" * 10)
    for host in hosts:
        host.process.stdin.flush()
    assert [host.process.stdout.readline() for host in hosts for _ in range(10)] == [b"0\n"] * 80
    kept = [name for name in names(tmp_path) if "previous" in name]
    assert (len(names(tmp_path)) - len(kept), len(kept)) == (80, 80 if earlier == "died" else 0)
    assert not any("(deleted)" in Path(f"/proc/{host.pid}/maps").read_text() for host in hosts)


def test_a_restart_keeps_the_file_of_a_crash_and_replaces_a_finished_one(
    start_host, read, tmp_path
):
    start_host("new host.live", "runs 1", "begin FATAL").kill()
    start_host("new host.live", "runs 2").finish()
    start_host("new host.live", "runs 3")
    assert names(tmp_path) == ["host.live", "host.previous.live"]
    assert counts(read("host.live")) == of_runs(3)
    assert [span["type"] for span in read("host.previous.live")["open_spans"]] == ["FATAL"]


@pytest.mark.parametrize(
    ("lines", "open_count"),
    [
        (["begin A", "begin B", "end-elsewhere"], 1),
        (["begin A", "begin B", "end-elsewhere", "end-elsewhere", "runs 1"], 0),
        (
            [
                "begin A",
                "track fiber",
                "runs 2",
                "begin B",
                "track other",
                "begin C",
                "end",
                "track",
            ],
            2,
        ),
        (["track fiber", "begin A", "track", "end-elsewhere"], 0),
        (["begin A", "nest 700", "runs 1", "end"], 700),
    ],
    ids=["handed end", "handed ends taken", "tracks", "handed end on a track", "stack growth"],
)
def test_a_dead_hosts_file_has_what_its_snapshot_had(start_host, read, own, lines, open_count):
    host = start_host("new host.live", "runs 1", *lines)
    running = read("host.live")
    wanted = own(host, "--group=op")
    assert len(wanted["open_spans"]) + wanted["open_spans_omitted"] == open_count
    host.kill()
    assert identities(running) == identities(read("host.live")) == identities(wanted)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        *[("OPMETER_LIVE", path) for path in ["missing/host.live", ".", "/", "-", "x" * 5000]],
        *[
            ("OPMETER_OVERHEAD", text)
            for text in ["0", "-1", "101", "nan", "inf", "1,5", "\x1b[2J"]
        ],
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_variable_is_one_warning(start_host, own, tmp_path, variable, value):
    host = start_host("new", "runs 10", **{variable: value})
    assert counts(own(host)) == of_runs(10)
    (warning,) = host.finish().splitlines()
    assert ("live file" if variable == "OPMETER_LIVE" else variable) in warning
    assert "\x1b" not in warning and names(tmp_path) == ["own.opm"]


def test_the_hosts_own_path_comes_before_the_variable(start_host, tmp_path):
    start_host("new chosen.live", OPMETER_LIVE="other.live")
    assert names(tmp_path) == ["chosen.live"]
    assert "missing/host.live: No such file" in start_host()("new missing/host.live")
