"""`opmeter top` beside real hosts: its plain frame, and its screen in real terminals."""

import contextlib
import fcntl
import os
import pty
import re
import select
import shlex
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest
from live_hosts import wait_for

ESCAPES = "a\x1b[2J\x1b]0;title\x07b"
SPELLED = r"a\u{1b}[2J\u{1b}]0;title\u{7}b"


def cells(frame, word):
    """The cells of the first row that has this one."""
    rows = (re.split(r"  +", line.strip()) for line in frame.splitlines())
    return next((row for row in rows if word in row), None)


@pytest.fixture
def top(opmeter, tmp_path):
    def show(*arguments, **options):
        words = map(str, arguments)
        return opmeter("top", "--interval", "0.3", *words, cwd=tmp_path, **options)

    return show


def test_a_plain_frame_has_only_what_is_recent(start_host, top):
    host = start_host("new host.live", "runs 50", "ops 1", "fail Invoke", "fail-pass inline")
    host("begin OUTER", f"begin {ESCAPES}")
    frame = top(host.pid).stdout
    assert f"host (pid {host.pid}) is running. The last " in frame
    assert cells(frame, "net")[:2] == ["0.00", "0"] and "CONV" not in frame
    assert cells(frame, "Invoke") == ["0", "1", "Invoke", "code 3", "0:0"]
    assert cells(frame, "inline") == ["0", "1", "inline", "bad shape"]
    assert cells(frame, str(host.pid))[3:] == [f"{SPELLED} 0:7", "OUTER 0:7"]
    assert "\x1b" not in frame

    host("busy 1")
    frame = top("host.live").stdout
    length, unit = re.search(r"The last ([\d.]+) (m?s)", frame).groups()
    seconds = float(length) / (1000 if unit == "ms" else 1)
    rate, runs = (float(cell.replace(",", "")) for cell in cells(frame, "net")[:2])
    assert runs > 0 and rate == pytest.approx(runs / seconds, rel=0.02)
    calls = {op: int(cells(frame, op)[2].replace(",", "")) for op in ("CONV", "ADD")}
    assert abs(calls["CONV"] - runs) <= 1 and abs(calls["ADD"] - 3 * runs) <= 3
    assert "MANY" not in frame and cells(frame, "worker")


def test_a_plain_frame_is_sorted_filtered_and_cut(start_host, top):
    start_host("new host.live", "runs 50").finish()

    def ops(*options):
        return re.findall(r"CONV|ADD|and 1 more", top("host.live", *options).stdout)

    assert ops() == ["CONV", "ADD"]
    assert ops("--sort", "count") == ["ADD", "CONV"]
    figures = [
        dict(zip(cells(frame, "self%"), cells(frame, "CONV"), strict=True))
        for frame in (top("host.live", "--sort", key).stdout for key in ["self", "mean", "p99"])
    ]
    assert figures[0] == figures[1] == figures[2] and list(figures[2])[2] == "p99"
    assert ops("--filter", "add") == ["ADD"]
    assert ops("--top", "1") == ["CONV", "and 1 more"]


def test_under_a_budget_shares_are_of_the_sampled_runs(start_host, top):
    start_host("new host.live", "runs 1000", OPMETER_OVERHEAD="0.01").finish()
    frame = top("host.live").stdout
    sampled = int(re.search(r"ops were measured in (\d+) of 1,000 runs", frame)[1])
    assert 0 < sampled < 250
    assert cells(frame, "net")[:2] == ["1,000", str(sampled)]
    share, _, calls = cells(frame, "CONV")[:3]
    assert int(calls) == sampled and float(share.rstrip("%")) > 40


def test_a_dead_host_has_totals_and_no_rates(start_host, top):
    start_host("new host.live", "runs 7", "begin LAST").kill()
    frame = top("host.live").stdout
    assert "DIED" in frame.splitlines()[0] and "runs/s" not in frame
    assert cells(frame, "net")[0] == "7"
    assert cells(frame, "LAST 0:7")[2].startswith(">=")


@pytest.mark.parametrize("loss", ["name", "descriptor"])
def test_a_process_id_finds_a_file_that_has_lost_its(start_host, top, tmp_path, loss):
    host = start_host("new odd (name).live", "begin HERE")
    if loss == "name":
        (tmp_path / "odd (name).live").unlink()
    else:
        host("close other")
    assert "HERE 0:7" in top(host.pid).stdout


def test_the_contexts_of_a_process_are_shown_together(start_host, top):
    host = start_host("new host.live", "begin FIRST", "new host.live", "begin SECOND")
    frame = top(host.pid).stdout
    assert "with 2 contexts" in frame and "FIRST" in frame and "SECOND" in frame


def test_what_is_no_live_host_gets_an_error_with_advice(start_host, top, tmp_path):
    host = start_host("new", "runs 1", "save run.opm")
    os.mkfifo(tmp_path / "pipe")
    for argument, advice in [
        (host.pid, "has no live file; start the host with OPMETER_LIVE="),
        (2**22 + 1, "there is no process"),
        ("missing", "cannot read missing"),
        *[(name, "is not a live file; `opmeter report`") for name in ["run.opm", "pipe", ".", "-"]],
    ]:
        assert advice in top(argument, status=2).stderr


def test_with_no_argument_the_only_host_is_taken(run, unshare, stage, host_program, tmp_path):
    script = f"""
        look() {{ {stage}/bin/opmeter top --interval 0.01 >"$1" 2>&1; echo $?; }}
        look none
        for name in one two; do
            mkfifo $name.answers
            {{ echo new $name.live; sleep 100; }} | {host_program} >$name.answers &
            read -r _ <$name.answers
            look $name
        done
    """
    # It sees no processes but these, and they end with it.
    alone = [*unshare, "--pid", "--fork", "--mount-proc"]
    assert run(*alone, "bash", "-c", script, cwd=tmp_path).stdout.split() == ["2", "0", "2"]
    assert "OPMETER_LIVE=" in (tmp_path / "none").read_text()
    assert "is running" in (tmp_path / "one").read_text()
    listed = re.findall(r"^  \d+ \(host\)  .*/(.*)$", (tmp_path / "two").read_text(), re.M)
    assert listed == ["one.live", "two.live"]


class Tmux:
    def __init__(self, run, command):
        self.run, self.command = run, command

    def __call__(self, *words):
        return self.run(*self.command, *words).stdout

    def press(self, *keys):
        self("send-keys", *keys)

    def screen(self):
        return self("capture-pane", "-p")

    def shows(self, pattern):
        found = wait_for(lambda: re.search(pattern, self.screen(), re.S), self.screen)
        return found.string


@pytest.fixture
def terminal(run, tool, stage, tmp_path):
    """Types `opmeter top` and its arguments into a shell, in a tmux server of the test's own."""
    tmux = Tmux(run, [tool("tmux"), "-u", "-S", tmp_path / "tmux", "-f", "/dev/null"])

    def start(arguments):
        tmux("new", "-d", "-x100", "-y30", "-c", tmp_path, "PS1='ready> ' HISTFILE= bash --norc")
        program = shlex.quote(str(stage / "bin/opmeter"))
        tmux.press(f"{program} top --interval 0.1 {arguments}", "Enter")
        tmux.shows("q quit")
        return tmux

    yield start
    run(*tmux.command, "kill-server", status=None)


def test_the_keys_sort_filter_scroll_pause_and_quit(start_host, terminal):
    host = start_host("new host.live", "ops 60", f"begin {ESCAPES}", "busy 1")
    tmux = terminal(host.pid)
    assert SPELLED in tmux.shows("runs/s.*by self time\n.*CONV.*ADD.*Threads, now")
    assert tmux("display", "-p", "#{pane_title}") != "title\n"
    tmux.press("s", "s", "s")
    tmux.shows("by calls\n.*ADD.*CONV")
    tmux.press("/", "q")
    tmux.shows('matching "q": none')
    tmux.press("BSpace", "con", "Enter")
    assert not cells(tmux.shows('matching "con".*CONV.*q quit'), "ADD")
    tmux.press("Escape")
    tmux.shows("by calls\n")

    tmux.press("a", "Down", "Down")
    tmux.shows(r"All since its start.*\(3 to \d+ of 62\)")
    tmux.press(*["PageDown"] * 9)
    tmux.shows("to 62 of 62")

    tmux.press("Space")
    tmux.shows("PAUSED")
    host("fail Late")
    host("runs 2000")
    tmux.press("Home")
    assert "Late" not in tmux.shows(r"\(1 to")
    tmux.press("Space")
    tmux.shows("Late")

    for columns, lines in [(1, 1), (12, 4), (60, 20)]:
        tmux("resize-window", f"-x{columns}", f"-y{lines}")
    tmux.press("C-z")
    assert "q quit" not in tmux.shows("Stopped.*ready>")
    tmux.press("fg; echo status $?", "Enter")
    tmux.shows("q quit")
    tmux.press("q")
    assert "q quit" not in tmux.shows("status 0")


@pytest.mark.parametrize(("lines", "runs"), [(["runs 8"], "8"), (["reset", "runs 9"], "9")])
def test_a_reset_is_seen_though_the_counts_have_risen(start_host, stage, tmp_path, lines, runs):
    host = start_host("new host.live", "runs 5")
    command = [stage / "bin/opmeter", "top", tmp_path / "host.live", "--interval", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as top:
        # It is held in the sleep between its two readings.
        wait_for(lambda: "nanosleep" in Path(f"/proc/{top.pid}/wchan").read_text())
        top.send_signal(signal.SIGSTOP)
        host(*lines)
        top.send_signal(signal.SIGCONT)
        frame = top.stdout.read()
    has_rates = "runs/s" in frame
    assert has_rates == ("reset" not in lines) and cells(frame, "net")[has_rates] == runs


def test_the_screen_follows_a_death_and_a_restart(start_host, terminal):
    host = start_host("new host.live", "runs 5")
    tmux = terminal("host.live")
    tmux.shows("runs/s")
    host("begin LAST")
    host.kill()
    assert "runs/s" not in tmux.shows("DIED.*Threads, at the end.*LAST")
    successor = start_host("new host.live", "busy 1")
    tmux.shows(rf"pid {successor.pid}\) is running.*pid {host.pid}, which died.*runs/s")


@pytest.mark.parametrize("end", [b"q", b"\x03", "SIGTERM", "SIGHUP", "SIGINT", "SIGABRT", "SIGBUS"])
def test_the_terminal_is_restored_however_it_ends(start_host, stage, tmp_path, end):
    host = start_host("new host.live", "runs 1")
    with contextlib.ExitStack() as stack:
        ours, theirs = pty.openpty()
        stack.callback(os.close, ours)
        stack.callback(os.close, theirs)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        settings, written = termios.tcgetattr(theirs), bytearray()
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
        command = [stage / "bin/opmeter", "top", str(host.pid)]
        env = os.environ | {"TERM": "xterm"}
        top = subprocess.Popen(command, cwd=tmp_path, env=env, start_new_session=True, **streams)
        stack.callback(top.kill)

        def has_written(part):
            while select.select([ours], [], [], 0)[0]:
                written.extend(os.read(ours, 1 << 16))
            return part in written

        wait_for(lambda: has_written(b"quit"), lambda: written)
        assert termios.tcgetattr(theirs) != settings and b"\x1b[?1049h" in written
        if isinstance(end, bytes):
            os.write(ours, end)
        else:
            top.send_signal(signal.Signals[end])
        wait_for(lambda: has_written(b"\x1b[?1049l"), lambda: written)
        assert top.wait(60) == (0 if isinstance(end, bytes) else -signal.Signals[end])
        assert termios.tcgetattr(theirs) == settings
        assert has_written(b"\x1b[?25h") and written.rfind(b"\x1b[?25h") > written.rfind(
            b"\x1b[?25l"
        )
