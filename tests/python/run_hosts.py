"""The fixtures that the tests of `opmeter run` and of the Python package share."""

import functools
import json
import os
import re
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/run"
QUIET_HOSTS = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
# `make test-asan-hosts` sets it, since its libraries are instrumented and the hosts are not.
ASAN_RUNTIME = os.getenv("OPMETER_TEST_ASAN")

# MiniLM on the 32 tokens of fixtures/run/minilm.py: 6 blocks, 384 wide and 1536 in between.
PROJECTION, FEED_FORWARD, SCORES = 2 * 32 * 384 * 384, 2 * 32 * 384 * 1536, 2 * 32 * 32 * 384
MINILM_FLOPS = 6 * (4 * PROJECTION + 2 * FEED_FORWARD + 2 * SCORES)


def environment_of(program):
    """The variables that a host is run with."""
    if not ASAN_RUNTIME:
        return QUIET_HOSTS
    # ASan can only pass exceptions on to a C++ library that is there from the start.
    own = Path(program).parent / "../lib/libstdc++.so.6"
    preload = f"{ASAN_RUNTIME}:{own if own.exists() else own.name}"
    return QUIET_HOSTS | {
        "LD_PRELOAD": preload,
        "ASAN_OPTIONS": "detect_leaks=0",
        # Or OpenVINO's TBB loads a library in a way that ASan refuses.
        "TBB_ENABLE_SANITIZERS": "1",
    }


@pytest.fixture(scope="session")
def host_env(root, run, tool):
    """Gives the prefix of a runtime, such as `pytorch-2.13.0`."""

    @functools.cache
    def prefix(name):
        if name.startswith(("pytorch", "llama.cpp", "onnxruntime-cpp")):
            tool("micromamba")
        return Path(run(root / "tools/scripts/host-env", name).stdout.strip())

    return prefix


@pytest.fixture(scope="session")
def real_model(root, run, venv):
    @functools.cache
    def path(name):
        fetch = root / "tools/scripts/fetch_model.py"
        result = run(venv("models") / "bin/python", fetch, name, status=None)
        if result.returncode == 77:
            pytest.skip(f"the model hub refuses {name}")
        assert result.returncode == 0, result.stderr
        return Path(result.stdout.strip())

    return path


@pytest.fixture
def attached(opmeter, tmp_path):
    """Runs a command under `opmeter run`. Its result also has a JSON `report` and a `capture`."""
    numbers = iter(range(1000))

    def profile(*command, options=(), env=None, **more):
        capture = tmp_path / f"run-{next(numbers)}.opm"
        env = environment_of(command[0]) | (env or {})
        result = opmeter(
            "run", "-o", capture, *options, "--", *command, env=env, cwd=tmp_path, **more
        )
        report = json.loads(opmeter("report", capture, "-f", "json").stdout)
        return SimpleNamespace(**vars(result), report=report, capture=capture)

    return profile


@pytest.fixture
def unchanged(run, attached, tmp_path):
    """As `attached`, and checks that the command prints what it does by itself."""

    def compare(*command, env=None, **more):
        plain = run(*command, env=QUIET_HOSTS | (env or {}), cwd=tmp_path)
        result = attached(*command, env=env, **more)
        assert result.stdout == plain.stdout != ""
        return result

    return compare


@pytest.fixture
def script(tmp_path):
    """Writes Python text to a new file, and gives its path."""
    numbers = iter(range(1000))

    def write(*parts):
        path = tmp_path / f"script_{next(numbers)}.py"
        path.write_text("".join(map(textwrap.dedent, parts)))
        return path

    return write


@pytest.fixture
def with_package(run, stage, script, tmp_path):
    """Runs Python text that can import opmeter. Gives what it printed last, as JSON."""

    def evaluate(python, *parts, path=(), arguments=()):
        folders = ":".join(map(str, [stage / "lib/opmeter/python", *path]))
        env = environment_of(python) | {"PYTHONPATH": folders}
        result = run(python, script(*parts), *arguments, env=env, cwd=tmp_path)
        return json.loads(result.stdout.splitlines()[-1])

    return evaluate


@pytest.fixture
def check_minilm_layers(opmeter):
    """Checks the roll-ups and the findings of three runs of MiniLM."""

    def check(capture, model):
        def flops(layers):
            words = "report", capture, "--model", model, "--layers", layers, "-f", "json"
            return total(json.loads(opmeter(*words).stdout)["ops"], "total_flops", "name")

        # Some hosts also count the elementwise ops.
        parts = flops("attention,ffn=intermediate|output")
        assert parts["attention"] == pytest.approx(18 * (4 * PROJECTION + 2 * SCORES), rel=0.02)
        assert parts["ffn"] == pytest.approx(18 * 2 * FEED_FORWARD, rel=0.02)
        for layers, prefix in ("layer.#", "layer"), ("3", "encoder.layer"):
            blocks = flops(layers)
            for block in range(6):
                assert blocks[f"{prefix}.{block}"] == pytest.approx(MINILM_FLOPS / 2, rel=0.02)
        text = " ".join(opmeter("report", capture).stdout.split())
        assert "6 blocks (encoder.layer.#) hold" in text and not re.search(r":\d{9}", text)

    return check


def warnings_of(report):
    return " ".join(text for key, text in report["labels"].items() if "_warning" in key)


def runs_of(report):
    """The steady runs of each model and variant."""
    return {(runs["model"], runs["variant"]): runs["count"] for runs in report["runs"]}


def total(rows, figure, by="type"):
    """Sums a figure of the rows that have it."""
    sums = {}
    for row in rows:
        if row[figure] is not None:
            sums[row[by]] = sums.get(row[by], 0) + row[figure]
    return sums


@pytest.fixture(scope="session")
def onnx_models(run, venv, tmp_path_factory):
    """The folder of the models that fixtures/run/onnx_models.py writes."""
    folder = tmp_path_factory.mktemp("onnx")
    run(venv("onnxruntime-1.32.0") / "bin/python", FIXTURES / "onnx_models.py", folder)
    return folder
