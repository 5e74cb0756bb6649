"""Each way that opmeter is handed out, used from outside the checkout on a real model."""

import json
import shutil

import manual
import pytest
from run_hosts import FIXTURES, runs_of

pytestmark = pytest.mark.slow


@pytest.fixture
def example(root, tmp_path):
    return shutil.copytree(root / "examples/tflite", tmp_path / "example")


@pytest.fixture
def profile_a_model(run, build_project, tflite_runtime, example, tmp_path):
    """Builds and runs the example, given the CMake lines that get opmeter."""

    def profile(get_opmeter, *options):
        lines = f"{get_opmeter}\nadd_subdirectory(example)"
        build = build_project(tmp_path, lines, f"-DTFLITE_LIBRARY={tflite_runtime}", *options)
        report = run(build / "example/profile_model", example / "lstm_while_if.tflite").stdout
        assert "WHILE" in report
        assert "FULLY_CONNECTED" in report

    return profile


@pytest.fixture(scope="module")
def repository(run, tool, root, tmp_path_factory):
    """A git repository of the files as they are now, committed or not."""
    git, folder = tool("git"), tmp_path_factory.mktemp("repository")
    listing = run(git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=root)
    for name in listing.stdout.split("\0"):
        if (root / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / name, folder / name)
    run(git, "init", "--initial-branch=main", cwd=folder)
    run(git, "add", "--all", cwd=folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(git, *identity, "commit", "--no-gpg-sign", "-m", "Snapshot", cwd=folder)
    return folder


@pytest.fixture
def cargo_folder(root):
    """Shared by the rebuilds, so that the dependencies are compiled once."""
    return root / "build/shipping-cargo"


@pytest.fixture
def check_attaching(run, example, tmp_path):
    """Has a command profile a script that knows nothing of opmeter."""

    def check(command, python, **env):
        script = shutil.copy(FIXTURES / "litert.py", tmp_path)
        for way in "Interpreter", "CompiledModel":
            host = python, script, example / "lstm_while_if.tflite", way
            run(command, "run", "-o", "run.json", "--", *host, cwd=tmp_path, env=env)
            report = json.loads((tmp_path / "run.json").read_text())
            assert runs_of(report) == {("lstm_while_if", ""): 4}
        run(command, "run", "--", "sh", "-c", "exit 7", status=7, cwd=tmp_path)

    return check


def test_tarball(run, root, venv, profile_a_model, check_attaching, tmp_path):
    run("make", "package", f"DIST={tmp_path}", cwd=root)
    (tarball,) = tmp_path.glob("opmeter-*-linux-*.tar.gz")
    run("tar", "-xf", tarball, cwd=tmp_path)
    prefix = tmp_path / tarball.name.removesuffix(".tar.gz")
    profile_a_model("", f"-DCMAKE_PREFIX_PATH={prefix}")
    check_attaching(prefix / "bin/opmeter", venv("litert-2.4.1") / "bin/python")


def test_fetch_content(run, repository, cargo_folder, profile_a_model, tmp_path):
    fetch = manual.example("install.md", "cmake", "FetchContent")
    fetch = fetch.replace("URL", f'"{repository.as_uri()}"').replace("COMMIT", "main")
    profile_a_model(
        fetch, "-DOPMETER_CARGO_PROFILE=dev", f"-DOPMETER_CARGO_TARGET_DIR={cargo_folder}"
    )
    source = tmp_path / "build/_deps/opmeter-src"
    assert run("git", "status", "--porcelain", "--ignored", cwd=source).stdout == ""


def test_cargo_install(run, repository, cargo_folder, tmp_path):
    quick = ["--debug", "--target-dir", cargo_folder]
    source = ["--locked", "--git", repository.as_uri(), "opmeter"]
    run("cargo", "install", *source, "--root", tmp_path, *quick, cwd=tmp_path)
    assert "report" in run(tmp_path / "bin/opmeter", "--help").stdout
    assert "make install" in run(tmp_path / "bin/opmeter", "run", "true", status=2).stderr


SCRIPT = """
import pathlib, sys
import opmeter
from ai_edge_litert.interpreter import Interpreter

output = pathlib.Path(sys.argv[2]) if sys.argv[2:] else None
interpreter = Interpreter(sys.argv[1], experimental_delegates=[opmeter.delegate(output)])
interpreter.allocate_tensors()
for _ in range(3):
    interpreter.invoke()
"""


def test_wheel(run, root, venv, example, check_attaching, tmp_path):
    run("make", "wheel", f"DIST={tmp_path}", cwd=root)
    (wheel,) = tmp_path.glob("opmeter-*-py3-none-manylinux_*.whl")
    home = tmp_path / "venv"
    python = home / "bin/python"
    run("python3", "-m", "venv", home)
    run(python, "-m", "pip", "install", "--no-index", wheel)
    assert "needs ai-edge-litert" in (
        run(python, "-c", "import opmeter; opmeter.delegate()", status=1, cwd=tmp_path).stderr
    )

    (runtime,) = venv("litert-2.4.1").glob("lib/python*/site-packages")
    options = {"env": {"PYTHONPATH": runtime}, "cwd": tmp_path}
    profile = [python, "-c", SCRIPT, example / "lstm_while_if.tflite"]
    assert "WHILE" in run(*profile, **options).stderr
    run(*profile, "run.opm", **options)
    report = run(home / "bin/opmeter", "report", "run.opm", "--format", "json", **options)
    assert "WHILE" in {op["type"] for op in json.loads(report.stdout)["ops"]}

    check_attaching(home / "bin/opmeter", python, PYTHONPATH=runtime)
    shutil.copy(example / "lstm_while_if.tflite", tmp_path / "model.tflite")
    assert "WHILE" in run(python, "-c", manual.example("README.md", "python"), **options).stdout

    bad = run(python, "-c", "import opmeter; opmeter.delegate(format='xml')", status=1, **options)
    assert "ValueError" in bad.stderr
    assert "xml" in bad.stderr
