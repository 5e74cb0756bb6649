"""Fixtures for tests of the installed package, which `make stage` puts in build/stage."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytest_plugins = ["live_hosts", "run_hosts"]

ROOT = Path(__file__).resolve().parents[2]
NO_SHARED = "there is no ../shared beside the checkout"
EXCUSES = NO_SHARED, "no user namespaces", "the model hub refuses"


def run_program(*command, status=0, env=None, **options):
    """Runs a command, captures its output as text, and checks its exit status (None: any).

    `env` adds to the environment. Other options go to `subprocess.run`.
    """
    options = {"text": True, "timeout": 900, **options}
    added = {name: str(value) for name, value in (env or {}).items()}
    words = [os.fspath(word) if isinstance(word, os.PathLike) else word for word in command]
    result = subprocess.run(words, capture_output=True, env=os.environ | added, **options)
    if status is not None and result.returncode != status:
        pytest.fail(
            f"{words} exited with {result.returncode}, not {status}\n"
            f"{result.stdout}\n{result.stderr}"
        )
    return result


@pytest.fixture(scope="session")
def run():
    return run_program


@pytest.fixture(scope="session")
def root():
    """The checkout."""
    return ROOT


@pytest.fixture(scope="session")
def stage():
    """The prefix of the installed package."""
    prefix = Path(os.environ.get("OPMETER_STAGE", ROOT / "build/stage"))
    if not (prefix / "lib/libopmeter.so").exists():
        pytest.fail(f"opmeter is not installed in {prefix}: run `make stage`")
    return prefix


@pytest.fixture(scope="session")
def library(stage):
    """The path of the installed shared library."""
    return stage / "lib/libopmeter.so"


@pytest.fixture(scope="session")
def opmeter(stage):
    """Runs the installed command, as `run` does."""
    return functools.partial(run_program, stage / "bin/opmeter")


@pytest.fixture(scope="session")
def shared():
    """The folder of large test inputs. Skips the test if there is none."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip(NO_SHARED)
    return folder


@pytest.fixture(scope="session")
def venv():
    """Gives the folder of the environment made from tools/requirements/NAME.txt."""
    return functools.cache(
        lambda name: Path(run_program(ROOT / "tools/scripts/venv", name).stdout.strip())
    )


@pytest.fixture(scope="session")
def first_release():
    """The path of the first release's library. Skips the test if the clone lacks that commit."""
    result = run_program(ROOT / "tools/scripts/first-release", status=None)
    if result.returncode == 77:
        pytest.skip("the clone lacks the first release")
    assert result.returncode == 0, result.stderr
    return Path(result.stdout.strip()) / "lib/libopmeter.so.1"


@pytest.fixture(scope="session")
def tflite_runtime():
    """The path of a library that exports the TFLite C API."""
    packages = run_program(ROOT / "tools/scripts/venv", "tflite", "--site-packages").stdout.strip()
    return Path(packages) / "litert_lm/liblitert-lm.so"


@pytest.fixture(scope="session")
def tool():
    """Gives the path of a system program. Skips the test if it is not installed."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def compile_c(stage, tmp_path_factory):
    """Builds a C or C++ file, or C source text, against the shared library; gives the program."""

    def build(source, *flags):
        folder = tmp_path_factory.mktemp("program")
        if isinstance(source, str):
            (folder / "main.c").write_text(source)
            source = folder / "main.c"
        compiler = os.getenv("CC", "cc") if source.suffix == ".c" else os.getenv("CXX", "c++")
        program = folder / source.stem
        warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
        includes = [f"-I{stage}/include", f"-I{ROOT}/c_tests/support"]
        libraries = [f"-L{stage}/lib", f"-Wl,-rpath,{stage}/lib", "-lopmeter", "-lm", "-ldl"]
        run_program(
            compiler, "-pthread", *warnings, *includes, source, *flags, *libraries, "-o", program
        )
        return program

    return build


@pytest.fixture(scope="session")
def build_project(venv):
    """Makes a folder a CMake project with the given lines, builds it, gives its build folder."""

    def build(folder, lines, *options):
        cmake = venv("cmake") / "bin/cmake"
        preamble = "cmake_minimum_required(VERSION 3.21)\nproject(client C)\n"
        (folder / "CMakeLists.txt").write_text(preamble + lines)
        run_program(cmake, "-S", folder, "-B", folder / "build", *options)
        run_program(cmake, "--build", folder / "build")
        return folder / "build"

    return build


def forbid_skip(report):
    """Under OPMETER_NO_SKIPS, a test is only excused by what no install can mend."""
    is_excused = any(cause in str(report.longrepr) for cause in EXCUSES)
    if report.skipped and os.getenv("OPMETER_NO_SKIPS") and not is_excused:
        report.outcome = "failed"
        report.longrepr = f"skipped, and OPMETER_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return forbid_skip((yield))
