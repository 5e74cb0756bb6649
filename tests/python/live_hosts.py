"""A real host that the tests of live files steer, and the fixtures that they share."""

import json
import os
import subprocess
import time

import pytest


class Host:
    """A process of fixtures/live/host.c. Calling it gives a command, and returns the answer."""

    def __init__(self, command, folder, env):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen(command, cwd=folder, env=os.environ | env, **pipes)
        self.pid = self.process.pid

    def __call__(self, *lines):
        for line in lines:
            self.process.stdin.write(os.fsencode(line) + b"\n")
            self.process.stdin.flush()
            answer = self.process.stdout.readline().decode().strip()
            assert answer, (line, self.process.wait(), self.process.stderr.read())
        return int(answer) if answer.isdigit() else answer

    def finish(self):
        """Lets it exit, and gives what it wrote to standard error."""
        complaints = self.process.communicate(timeout=60)[1].decode()
        assert self.process.returncode == 0, complaints
        return complaints

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def host_program(root, compile_c):
    return compile_c(root / "tests/fixtures/live/host.c")


@pytest.fixture
def start_host(host_program, tmp_path):
    """Starts a host in the test's folder and gives it commands. Keywords are its environment."""
    hosts = []

    def start(*lines, wrapper=(), **env):
        hosts.append(Host([*wrapper, host_program], tmp_path, env))
        if lines:
            assert isinstance(hosts[-1](*lines), int)
        return hosts[-1]

    yield start
    for host in hosts:
        host.kill()


@pytest.fixture
def read(opmeter, tmp_path):
    """The JSON report of some paths in the test's folder."""
    return lambda *paths: json.loads(opmeter("report", *paths, "-f", "json", cwd=tmp_path).stdout)


def counts(report):
    """The runs, and the calls of each type of op."""
    found = {"runs": sum(runs["count"] for runs in report["runs"])}
    for op in report["ops"]:
        found[op["type"]] = found.get(op["type"], 0) + op["count"]
    return found


def of_runs(runs):
    """The counts after that many of the host's runs."""
    return {"runs": runs, "CONV": runs, "ADD": 3 * runs}


def wait_for(condition, explain=lambda: "it never happened"):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)
    return found


@pytest.fixture(scope="session")
def unshare(run, tool):
    """The start of a command that has mounts of its own. Skips the test if that is not allowed."""
    command = [tool("unshare"), "--map-root-user", "--mount"]
    if run(*command, "true", status=None).returncode:
        pytest.skip("this machine allows no user namespaces")
    return command
