"""`opmeter run` itself: what the command sees of it, and what becomes of its processes."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from live_hosts import counts, of_runs, wait_for
from run_hosts import warnings_of


@pytest.fixture
def start(stage, tmp_path):
    """Starts `opmeter run` in a process group of its own."""
    started = []

    def begin(*command, **options):
        words = [stage / "bin/opmeter", "run", "-o", "run.json", "--", *command]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        options |= {"cwd": tmp_path, "text": True, "start_new_session": True}
        started.append(subprocess.Popen(words, **pipes, **options))
        return started[-1]

    yield begin
    for process in started:
        process.kill()


def ask(process, line):
    process.stdin.write(f"{line}\n")
    process.stdin.flush()
    return process.stdout.readline().strip()


@pytest.mark.parametrize(
    ("text", "status"), [("exit 7", 7), ("true", 0), ("kill -SEGV $$", 128 + signal.SIGSEGV)]
)
def test_it_exits_as_the_command_did(opmeter, text, status):
    result = opmeter("run", "--", "sh", "-c", text, status=status)
    assert result.stdout == ""
    assert result.stderr.startswith("opmeter: warning: no host was seen")


def test_a_command_that_cannot_run_is_named(opmeter, tmp_path):
    (tmp_path / "data").write_text("")
    (tmp_path / "script").write_text("#!/no/such/shell\n")
    (tmp_path / "script").chmod(0o755)
    for command, status, cause in [
        ("no-such-command", 127, "command not found"),
        ("./missing", 127, "No such file"),
        ("./script", 127, "its interpreter or loader was not found"),
        ("./data", 126, "Permission denied"),
    ]:
        result = opmeter("run", "-o", "run.txt", "--", command, status=status, cwd=tmp_path)
        assert result.stderr.startswith(f"opmeter: cannot run {command}: {cause}")
        assert not (tmp_path / "run.txt").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["-o", "no/folder.html"], "no/folder.html"), (["--overhead", "0"], "a percentage above 0")],
)
def test_a_bad_option_fails_before_the_command_starts(opmeter, tmp_path, options, cause):
    assert cause in opmeter("run", *options, "--", "touch", "ran", status=2, cwd=tmp_path).stderr
    assert not (tmp_path / "ran").exists()


def test_the_command_keeps_its_arguments_streams_and_descriptors(run, opmeter):
    text = 'cat; printf "%s|" "$@"; ls /proc/self/fd; echo oops >&2'
    command = "sh", "-c", text, "sh", "-o", "--", "", "a b"
    result = opmeter("run", *command, input="in\n")
    assert result.stdout == run(*command, input="in\n").stdout
    assert result.stderr.startswith("oops\n")


@pytest.mark.parametrize("ignored", [[], [signal.SIGPIPE, signal.SIGINT, signal.SIGCHLD]])
def test_the_command_inherits_what_was_ignored_and_blocked(run, opmeter, ignored):
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2] if ignored else [])
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)

    command = "grep", "^Sig[BI]", "/proc/self/status"
    assert (
        opmeter("run", "--", *command, preexec_fn=prepare).stdout
        == run(*command, preexec_fn=prepare).stdout
    )


COUNT_SIGNALS = """
    import os, signal, sys
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2:
        signal.signal(number, lambda *_: None)
    print("ready", os.isatty(0), os.isatty(1), flush=True)
    while (number := os.read(reader, 1)[0]) != signal.SIGUSR2:
        print(signal.Signals(number).name, flush=True)
    print("done", flush=True)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once_however_it_was_sent(start, script, send):
    process = start(sys.executable, script(COUNT_SIGNALS))
    assert process.stdout.readline().startswith("ready")
    for number in signal.SIGINT, signal.SIGUSR1:
        send(process.pid, number)
        assert process.stdout.readline().strip() == number.name
    # Signals are passed on in order, so a repeat would come before this one.
    os.kill(process.pid, signal.SIGUSR2)
    assert process.communicate()[0] == "done\n"
    assert process.returncode == 0


def test_the_terminal_is_the_commands(stage, script):
    command = [stage / "bin/opmeter", "run", "--", sys.executable, script(COUNT_SIGNALS)]
    child, terminal = pty.fork()
    if child == 0:
        os.execv(command[0], command)
    with open(terminal, "r+b", buffering=0) as screen:
        assert screen.readline().split() == [b"ready", b"True", b"True"]
        screen.write(b"\x03")
        assert screen.readline().endswith(b"SIGINT\r\n")
        os.kill(child, signal.SIGUSR2)
        assert screen.readline() == b"done\r\n"
        assert os.waitpid(child, 0)[1] == 0


def test_killing_it_kills_the_command(start):
    process = start("sh", "-c", "echo $OPMETER_RUN; exec sleep 600")
    folder = process.stdout.readline().strip()
    process.kill()
    # The pipes only close when all that have them are gone.
    process.communicate(timeout=60)
    shutil.rmtree(folder)


def test_children_merge_however_they_end(attached, host_program):
    # The first makes two contexts in turn, and the third is killed with a span open.
    text = """
        printf 'new\\nruns 1\\nfree\\nnew\\nruns 2\\n' | "$0"
        printf 'new\\nruns 4\\nfork 8\\n' | "$0"
        mkfifo orders answers
        "$0" <orders >answers &
        exec 3>orders 4<answers
        printf 'new\\nruns 16\\nbegin STUCK\\n' >&3
        head -n 3 <&4
        kill -KILL $!
        sleep 0.6; ls "$OPMETER_RUN" >left
    """
    result = attached("sh", "-c", text, host_program)
    assert counts(result.report) == of_runs(31)
    assert [span["type"] for span in result.report["open_spans"]] == ["STUCK"]
    assert [process["fate"] for process in result.report["processes"]].count("died") == 1
    assert "died" in result.stderr


def test_the_files_of_ended_processes_do_not_pile_up(start, host_program, read):
    process = start(
        "sh",
        "-c",
        'printf "new\\nruns 3\\n" | "$0" >/dev/null; echo $OPMETER_RUN; cat',
        host_program,
    )
    folder = Path(process.stdout.readline().strip())
    assert folder.stat().st_mode & 0o777 == 0o700
    wait_for(lambda: not list(folder.iterdir()))
    process.communicate()
    assert not folder.exists()


def test_an_interrupted_host_is_watched_and_then_reported(start, opmeter, host_program, tmp_path):
    process = start(host_program)
    for line in "new", "runs 5", "begin STUCK":
        assert ask(process, line)
    assert "STUCK" in opmeter("top", str(process.pid)).stdout
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    report = json.loads((tmp_path / "run.json").read_text())
    assert counts(report) == of_runs(5)
    assert report["warnings"][0]["key"] == "process_died"


def test_the_budget_reaches_the_command(attached, host_program):
    result = attached(host_program, options=["--overhead", "0.01"], input="new\nruns 5000\n")
    (runs,) = result.report["runs"]
    assert runs["count"] == 5000 > 10 * runs["sampled_count"]


def test_a_report_that_cannot_be_written_is_kept_elsewhere(opmeter, host_program, read, tmp_path):
    (tmp_path / "out").mkdir()
    command = "sh", "-c", 'rmdir out; printf "new\\nruns 3\\n" | "$0"', host_program
    options = {"status": 2, "cwd": tmp_path, "env": {"TMPDIR": tmp_path}}
    stderr = opmeter("run", "-o", "out/run.html", "--", *command, **options).stderr
    (kept,) = tmp_path.glob("opmeter-*.opm")
    assert "out/run.html" in stderr and str(kept) in stderr
    assert counts(read(kept)) == of_runs(3)


def test_a_users_preload_and_sitecustomize_keep_working(unchanged, run, tmp_path):
    (tmp_path / "own.c").write_text("int getppid(void) { return 4242; }")
    run("cc", "-shared", "-fPIC", "own.c", "-o", "own.so", cwd=tmp_path)
    (tmp_path / "sitecustomize.py").write_text("print('customized')")
    text = "import os, sys, sitecustomize; print(os.getppid(), sitecustomize.__file__, sys.path)"
    env = {"LD_PRELOAD": tmp_path / "own.so", "PYTHONPATH": tmp_path}
    assert unchanged(sys.executable, "-c", text, env=env).stdout.startswith("customized\n4242 ")


def test_a_process_without_a_host_loads_nothing_more(unchanged):
    text = (
        "print([name in open('/proc/self/maps').read() for name in ('_ctypes', 'libopmeter.so')])"
    )
    result = unchanged(sys.executable, "-c", text)
    assert result.stdout.endswith(" False]\n") and result.stderr.count("\n") == 1
    assert "no host was seen" in warnings_of(result.report)


def test_a_program_with_address_sanitizer_starts(attached, run, tmp_path):
    (tmp_path / "checked.c").write_text("int main(void) { return 5; }")
    run("cc", "-fsanitize=address", "checked.c", "-o", "checked", cwd=tmp_path)
    attached("./checked", status=5)


def test_a_host_that_is_not_as_expected_still_runs(unchanged, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("answer = 42")
    result = unchanged(sys.executable, "-c", "import onnxruntime; print(onnxruntime.answer)")
    assert "onnxruntime is not profiled" in result.stderr and "InferenceSession" in result.stderr


def test_a_tree_can_be_moved_to_any_folder(run, stage, tmp_path):
    prefix = tmp_path / "my tools: new"
    shutil.copytree(stage, prefix, symlinks=True, ignore=shutil.ignore_patterns("*.a", "llvm-*"))
    text = "import opmeter\nwith opmeter.span('mine'): pass"
    assert " mine" in run(prefix / "bin/opmeter", "run", "--", sys.executable, "-c", text).stderr
    shutil.rmtree(prefix / "lib")
    assert "libopmeter_attach.so" in run(prefix / "bin/opmeter", "run", "true", status=2).stderr
