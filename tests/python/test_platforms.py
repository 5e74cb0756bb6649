"""What is built for other platforms, as far as this machine can look at it or run it."""

import functools
import json
import os
import re

import pytest

pytestmark = pytest.mark.slow

HOST = """
#include <opmeter/loader.h>

int main(void) {
    const opmeter_api *api = opmeter_load(NULL);
    opmeter_context *context = NULL;
    api->context_new(NULL, &context);
    api->context_set_output(context, NULL, "run.opm");
    OPMETER_END(context, OPMETER_BEGIN(context, "CONV_2D", OPMETER_EVENT_OP, 0, 0));
    return !opmeter_api_is_loaded(opmeter_api_of(context));
}
"""
PLUGIN = {"tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"}


@pytest.fixture(scope="module")
def on(run, root, tool):
    """Runs a command with a platform's tools."""
    tool("micromamba")
    return functools.partial(run, root / "tools/platforms/stage", timeout=3000)


@pytest.fixture(scope="module")
def staged(on, root):
    """Gives a platform's installed tree. Only those that ship are optimized."""

    @functools.cache
    def prefix(platform):
        profile = os.getenv("PROFILE", "release") if "glibc" in platform else "dev"
        on(platform, env={"PROFILE": profile})
        return root / "build/platforms" / platform / "stage"

    return prefix


@pytest.fixture
def host(tmp_path):
    (tmp_path / "host.c").write_text(HOST)
    return tmp_path / "host.c"


@pytest.fixture(scope="module")
def symbols(run, tool):
    def names(path, *options):
        listing = run(tool("llvm-nm-19"), "--no-llvm-bc", "--just-symbol-name", *options, path)
        return {name.removeprefix("_") for name in listing.stdout.split()}

    return names


@pytest.fixture(scope="module")
def interface(symbols, library):
    """The functions that the library exports on Linux."""
    return {name.split("@")[0] for name in symbols(library, "--dynamic", "--defined-only")}


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_the_wheel_needs_only_glibc_2_17(run, root, venv, staged, tmp_path, processor):
    prefix = staged(f"glibc-{processor}")
    run("make", "wheel", f"PROCESSOR={processor}", f"DIST={tmp_path}", cwd=root)
    (wheel,) = tmp_path.glob(f"opmeter-*-py3-none-manylinux_2_17_{processor}.whl")
    verdict = run(venv("wheel") / "bin/auditwheel", "show", wheel).stdout
    assert f'following platform tag: "manylinux_2_17_{processor}"' in " ".join(verdict.split())
    for binary in ["bin/opmeter", "lib/libopmeter.so.1", "lib/libopmeter_attach.so"]:
        assert "PATH" not in run("readelf", "--dynamic", prefix / binary).stdout, binary


def test_it_runs_on_glibc_2_17(run, on, root, staged, host, tmp_path):
    prefix, tools = staged("glibc-x86_64"), root / ".tools/glibc-2.17-x86_64"
    (system,) = tools.glob("*/sysroot/lib64")
    folders = f"{system}:{tools}/lib:{prefix}/lib"
    old = functools.partial(
        run, system / "ld-linux-x86-64.so.2", "--library-path", folders, cwd=tmp_path
    )
    assert "version 2.17" in old(system / "libc.so.6").stdout
    compile_host = f'"$OPMETER_CC" -I{prefix}/include {host} -ldl -o {tmp_path}/host'
    on("glibc-x86_64", "sh", "-c", compile_host)
    preloaded = old("./host", env={"LD_PRELOAD": prefix / "lib/libopmeter_attach.so"})
    assert preloaded.stderr == ""
    assert "CONV_2D" in old(prefix / "bin/opmeter", "report", "run.opm").stdout


def test_windows_reads_and_writes_what_linux_does(on, root, opmeter, staged, host, tmp_path):
    prefix = staged("windows")

    def wine(*words, **options):
        return on("windows", "env", "-C", tmp_path, "wine", *words, **options)

    compiler = ["x86_64-w64-mingw32-gcc-posix", "-Wall", "-Wextra", "-Werror"]
    # The header's own declarations must agree with those that come later.
    host.write_text(HOST + "#include <windows.h>\n")
    on("windows", *compiler, f"-I{prefix}/include", host, "-o", tmp_path / "host.exe")
    wine("host.exe")
    report = json.loads(opmeter("report", tmp_path / "run.opm", "-f", "json").stdout)
    assert report["ops"][0]["type"] == "CONV_2D"
    assert report["processes"][0]["host"]["os"] == "Windows"

    command = prefix / "bin/opmeter.exe"
    trace = (root / "tests/fixtures/traces/cases/real-pytorch.json.gz").read_bytes()
    (tmp_path / "träce.json.gz").write_bytes(trace)
    wine(command, "report", "träce.json.gz", "-o", "ü.opm")
    for form in ["text", "json", "pprof"]:
        expected = opmeter("report", "-", "-f", form, input=trace, text=False).stdout
        assert wine(command, "report", "ü.opm", "-f", form, text=False).stdout == expected, form
    assert "counts twice" in wine(command, "report", "ü.opm", r".\ü.opm", "-o", "NUL").stderr
    module = "main { p = f32[8] parameter(0) n = f32[8] negate(p) }"
    assert "negate" in wine(command, "cost", "-", input=module).stdout
    for words in (["run", "--", "cmd"], ["top"]):
        refusal = wine(command, *words, status=2).stderr
        assert f"opmeter {words[0]} is not supported here" in refusal


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_macos_links_the_library_and_the_command(
    run, on, tool, staged, symbols, interface, host, processor
):
    prefix = staged(f"macos-{processor}")
    dylib = prefix / "lib/libopmeter.1.dylib"
    for binary, kind in [(dylib, "DYLIB"), (prefix / "bin/opmeter", "EXECUTE")]:
        header = run(tool("llvm-objdump-19"), "--macho", "--private-header", binary).stdout
        assert kind in header and {"aarch64": "ARM64"}.get(processor, "X86_64") in header
    assert (
        "@rpath/libopmeter.1.dylib" in run("llvm-objdump-19", "--macho", "--dylib-id", dylib).stdout
    )
    assert symbols(dylib, "--extern-only", "--defined-only") >= interface
    assert not symbols(prefix / "lib/libopmeter.a", "--defined-only") & PLUGIN
    host.write_text(HOST.replace("opmeter_load(NULL)", "opmeter_get_api(1)"))
    link = f'"$OPMETER_CC" -Wall -Werror -I{prefix}/include {host} {dylib} -o {host}.out'
    on(f"macos-{processor}", "sh", "-c", link)


@pytest.mark.parametrize(
    "target", ["aarch64-apple-darwin", "aarch64-linux-android", "x86_64-pc-windows-msvc"]
)
def test_clippy_accepts_each_systems_file(on, target):
    clippy = "cargo", "clippy", "--locked", "--package", "opmeter-sys", "--target", target
    on("android", *clippy, "--", "-D", "warnings")


def test_android_has_a_static_library(run, staged, symbols, interface):
    archive = staged("android") / "lib/libopmeter.a"
    assert symbols(archive, "--defined-only") >= interface
    listing = run("llvm-nm-19", "--no-llvm-bc", archive).stdout
    assert set(re.findall(r" W (tflite_\w+)", listing)) == PLUGIN
    headers = run("llvm-objdump-19", "--file-headers", archive).stdout
    assert set(re.findall(r"file format (\S+)", headers)) == {"elf64-littleaarch64"}


def test_msvc_has_a_static_library_and_the_headers_need_no_gcc(
    run, staged, symbols, interface, host
):
    prefix = staged("msvc")
    assert symbols(prefix / "lib/opmeter.lib", "--defined-only") & interface == interface - PLUGIN
    # MinGW's headers stand in for the SDK's.
    dialect = ["--target=x86_64-w64-mingw32", "-fms-extensions", "-D_MSC_VER=1930"]
    for language in ["c", "c++"]:
        compile_host = ["clang-19", "-x", language, *dialect, f"-I{prefix}/include", host]
        run(*compile_host, "-Wall", "-Werror", "-fsyntax-only")
        assert "__atomic" not in run(*compile_host, "-E").stdout


@pytest.mark.parametrize("platform, name", [("android", "libopmeter.a"), ("msvc", "opmeter.lib")])
def test_the_package_gives_the_static_library_where_there_is_no_other(
    on, venv, staged, tmp_path, platform, name
):
    (tmp_path / "empty.c").write_text("int main(void) { return 0; }\n")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(client C)\nfind_package(opmeter REQUIRED)\n"
        "add_executable(client empty.c)\ntarget_link_libraries(client opmeter::opmeter)\n"
    )
    package = f"-Dopmeter_DIR={staged(platform)}/lib/cmake/opmeter"
    on(platform, venv("cmake") / "bin/cmake", "-S", tmp_path, "-B", tmp_path / "build", package)
    files = (tmp_path / "build/CMakeFiles/client.dir").iterdir()
    recipes = "".join(path.read_text() for path in files if path.is_file())
    assert name in recipes and "pthread" not in recipes
