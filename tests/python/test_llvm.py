"""The LLVM pass plugin, in stock clang and opt."""

import functools
import json
import os
import re
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from manual import example
from run_hosts import ASAN_RUNTIME, environment_of

COUNTING = "(instruction counting)"


@pytest.fixture(scope="session")
def toolchain(root, stage, run, tool, venv):
    """Gives one version's programs and its plugin, which is built if it was not installed."""

    @functools.cache
    def find(major):
        clang, opt, config = (tool(f"{name}-{major}") for name in ("clang", "opt", "llvm-config"))
        plugin = stage / f"lib/opmeter/llvm-{major}.so"
        if not plugin.exists():
            cmake, folder = venv("cmake") / "bin/cmake", root / f"build/llvm-{major}"
            options = f"-Dopmeter_DIR={stage}/lib/cmake/opmeter", f"-DLLVM_CONFIG={config}"
            if ASAN_RUNTIME:
                folder = root / f"build/asan/llvm-{major}"
                options += ("-DCMAKE_CXX_FLAGS=-fsanitize=address", "-DCMAKE_BUILD_TYPE=Debug")
            notices = run(cmake, "-S", root / "plugins/llvm", "-B", folder, *options).stderr
            if "No LLVM plugin" in notices:
                pytest.skip(notices.strip())
            run(cmake, "--build", folder)
            plugin = folder / plugin.name
        return SimpleNamespace(clang=clang, opt=opt, plugin=plugin)

    return find


@pytest.fixture(params=[14, 19])
def llvm(request, toolchain):
    return toolchain(request.param)


@pytest.fixture
def sample(root):
    return root / "tests/fixtures/llvm/sample.c"


@pytest.fixture
def sample_ir(llvm, run, sample, tmp_path):
    """Writes sample.ll, not yet optimized."""
    unoptimized = "-O2", "-Xclang", "-disable-llvm-passes"
    run(llvm.clang, *unoptimized, "-S", "-emit-llvm", sample, cwd=tmp_path)


@pytest.fixture
def profiled(llvm, run, tmp_path):
    """Runs clang or opt with the plugin. Gives the JSON report, and standard error."""

    def profile(program, *args, **env):
        option = "-load-pass-plugin" if program == llvm.opt else "-fpass-plugin"
        env |= environment_of(program) | {"OPMETER_OUTPUT": tmp_path / "report.json"}
        result = run(program, f"{option}={llvm.plugin}", *args, env=env, cwd=tmp_path)
        return json.loads(env["OPMETER_OUTPUT"].read_text()), result.stderr

    return profile


def test_the_commands_in_the_docs_run(toolchain, run, stage, sample, tmp_path):
    plugins = tmp_path / ".local/lib/opmeter"
    plugins.mkdir(parents=True)
    (plugins / "llvm-19.so").symlink_to(toolchain(19).plugin)
    shutil.copy(sample, tmp_path / "file.c")
    run(toolchain(19).clang, "-O1", "-S", "-emit-llvm", "file.c", cwd=tmp_path)
    (tmp_path / "Makefile").write_text("all:\n\t$(CC) $(CFLAGS) -c file.c\n")
    script = example("llvm.md", "sh", "opt-19") + example("llvm.md", "sh", "make -j8")
    env = {"HOME": tmp_path, "PATH": f"{stage}/bin:{os.environ['PATH']}", "MAKEFLAGS": ""}
    result = run("sh", "-ec", script, cwd=tmp_path, env=env)
    assert result.stderr.count("opmeter profile") == 3
    assert "InstCombinePass" in result.stderr.rpartition("opmeter profile")[2]


def test_the_command_gives_one_report_for_a_build(llvm, attached, sample, tmp_path):
    for name in "abc":
        shutil.copy(sample, tmp_path / f"{name}.c")
    flags = f"CC={llvm.clang}", f"CFLAGS=-O2 -fpass-plugin={llvm.plugin}"
    result = attached("make", "-j2", *flags, "a.o", "b.o", "c.o", env={"MAKEFLAGS": ""})
    assert result.stderr == "" and result.report["runs"][0]["count"] == 3
    assert {"a.c", "b.c", "c.c"} <= {one["detail"] for one in result.report["details"]}
    assert (
        counts(result.report)["InstCombinePass"] % 3 == 0 < counts(result.report)["InstCombinePass"]
    )


def by_name(rows):
    return {row["name"]: row for row in rows}


def counts(report):
    return Counter({row["name"]: row["count"] for row in report["passes"]})


def listed(log):
    return Counter(re.findall(r"^ *Running (?:pass|analysis): (.*?) on ", log, re.M))


def instructions(ir):
    return len(re.findall(r"^  [^ \]]", ir, re.M))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_clang_makes_the_same_object_and_lists_the_same_passes(
    llvm, profiled, run, sample, tmp_path, level
):
    compile_sample = level, "-c", sample, "-Xclang", "-fdebug-pass-manager", "-o"
    plain = run(llvm.clang, *compile_sample, tmp_path / "plain.o")
    report, _ = profiled(llvm.clang, *compile_sample, "profiled.o")
    assert (tmp_path / "plain.o").read_bytes() == (tmp_path / "profiled.o").read_bytes()

    expected, ours = listed(plain.stderr), counts(report)
    assert expected and {name: ours[name] for name in expected} == expected
    # clang's listing leaves these out.
    assert all(re.search("PassManager|PassAdaptor", name) for name in ours - expected)
    assert not any(report["losses"].values())


@pytest.mark.usefixtures("sample_ir")
def test_opt_lists_exactly_the_same_passes(llvm, profiled, run, tmp_path):
    options = "-passes=default<O3>", "-debug-pass-manager=verbose", "-S", "sample.ll"
    report, log = profiled(llvm.opt, *options, "-o", "profiled.ll")
    assert counts(report) == listed(log) and len(listed(log)) > 100
    assert run(llvm.opt, *options, cwd=tmp_path).stdout == (tmp_path / "profiled.ll").read_text()
    passes = by_name(report["passes"])
    assert all(row["self_ns"] <= row["total_ns"] for row in passes.values())
    inliner = passes["ModuleInlinerWrapperPass"]
    assert (
        inliner["self_ns"] < inliner["total_ns"] and inliner["size_before"] != inliner["size_after"]
    )


@pytest.mark.usefixtures("sample_ir")
@pytest.mark.sanitized
def test_sizes_are_those_of_the_ir(llvm, profiled, tmp_path):
    options = (
        "-passes=function(sroa,instcombine,loop(loop-deletion),simplifycfg,simplifycfg)",
        "-S",
        "sample.ll",
    )
    report, _ = profiled(llvm.opt, *options, "-o", "after.ll")
    before, after = (
        instructions((tmp_path / name).read_text()) for name in ("sample.ll", "after.ll")
    )
    passes = by_name(report["passes"])
    whole = passes["ModuleToFunctionPassAdaptor"]
    assert (whole["size_before"], whole["size_after"]) == (before, after)
    changes = {
        name: row["size_after"] - row["size_before"]
        for name, row in passes.items()
        if row["sized_count"] and not re.search("PassManager|PassAdaptor", name)
    }
    assert sum(changes.values()) == after - before and changes["LoopDeletionPass"] < 0

    report, _ = profiled(llvm.opt, *options, "-o", "after.ll", OPMETER_LLVM_SIZES=0)
    assert not any(row["sized_count"] for row in report["passes"])
    assert COUNTING not in by_name(report["spans"])


def test_counting_is_charged_to_no_pass_or_manager(llvm, profiled, tmp_path):
    body = "".join(f"  %v{n + 1} = add i32 %v{n}, 1\n" for n in range(100_000))
    (tmp_path / "long.ll").write_text(f"define void @f(i32 %v0) {{\n{body}  ret void\n}}\n")
    passes = ",".join(["no-op-cgscc"] * 250)
    options = f"-passes=cgscc({passes})", "-disable-verify", "-disable-output", "long.ll"
    report, _ = profiled(llvm.opt, *options)
    # Counting the function 250 times dwarfs all that the passes and their managers do.
    counting = by_name(report["spans"])[COUNTING]["total_ns"]
    assert len(report["passes"]) >= 2
    assert max(row["total_ns"] for row in report["passes"]) < counting


def details_of(report, name):
    return {row["detail"]: row for row in report["details"] if row["name"] == name}


@pytest.mark.sanitized
def test_functions_and_the_file_are_details_and_add_no_time(llvm, profiled, tmp_path):
    source = "namespace n { int f(int x) { return x * 3; } int g(char c) { return c; } }"
    (tmp_path / "two.cpp").write_text(source)
    report, _ = profiled(llvm.clang, "-O2", "-c", "two.cpp", OPMETER_LLVM_SIZES=0)
    assert set(details_of(report, "InstCombinePass")) == {"n::f(int)", "n::g(char)"}
    for name in ("GlobalOptPass", "(compile)", "(before the passes)", "(after the passes)"):
        assert set(details_of(report, name)) == {"two.cpp"}
    for key in ("count", "self_ns"):
        parts = sum(row[key] for row in details_of(report, "InstCombinePass").values())
        assert parts == by_name(report["passes"])["InstCombinePass"][key]
    (whole,) = report["runs"]
    assert sum(row["self_ns"] for row in report["passes"] + report["spans"]) <= whole["total_ns"]

    report, _ = profiled(llvm.clang, "-O2", "-c", "two.cpp", OPMETER_LLVM_FUNCTIONS=0)
    assert {row["detail"] for row in report["details"]} == {"two.cpp"}


@pytest.mark.usefixtures("sample_ir")
def test_each_function_has_the_calls_that_llvm_lists_for_it(llvm, profiled):
    options = "-passes=default<O2>", "-debug-pass-manager", "-disable-output", "sample.ll"
    report, log = profiled(llvm.opt, *options)
    expected = Counter(re.findall(r"Running pass: SimplifyCFGPass on (\w+)", log))
    found = {name: row["count"] for name, row in details_of(report, "SimplifyCFGPass").items()}
    assert found == expected and len(found) == 5
    assert "multiply" in details_of(report, "LICMPass")
    assert any(
        re.match("is_.* and its call cycle", name) for name in details_of(report, "InlinerPass")
    )


@pytest.mark.parametrize(
    "script",
    [
        # The front end waits for its input, which takes wall time and no processor time.
        '(sleep 1; cat "$0") | "$@" -xc -',
        # The shell's process becomes the compiler's, but its first second is not the compile's.
        'sleep 1; exec "$@" "$0"',
    ],
)
def test_the_time_before_the_passes_agrees_with_clangs_trace(llvm, run, sample, tmp_path, script):
    trace = "-ftime-trace", "-ftime-trace-granularity=0"
    command = llvm.clang, f"-fpass-plugin={llvm.plugin}", *trace, "-O1", "-c", "-o", "out.o"
    began = time.monotonic()
    run("sh", "-c", script, sample, *command, cwd=tmp_path, env={"OPMETER_OUTPUT": "report.json"})
    elapsed_ms = 1000 * (time.monotonic() - began) - (1000 if "exec" in script else 0)
    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    backend_ms = min(event["ts"] for event in events if event["name"] == "Backend") / 1000
    spans = by_name(json.loads((tmp_path / "report.json").read_text())["spans"])
    before_ms, whole_ms = (
        spans[name]["total_ns"] / 1e6 for name in ("(before the passes)", "(compile)")
    )
    # The trace starts once clang is loaded, and the kernel gives a process's start to 10 ms.
    assert backend_ms - 10 <= before_ms <= whole_ms <= elapsed_ms + 10


def test_a_build_report_names_the_slow_file_function_and_pass(llvm, run, opmeter, tmp_path):
    steps = "".join(
        f"if (a[{n}] > x) x = x * {n} + a[x & 63]; else a[{n + 1}] ^= x;" for n in range(600)
    )
    sources = {f"light{n}.c": f"int light{n}(int x) {{ return x + {n}; }}" for n in range(3)}
    sources["heavy.c"] = (
        f"int ok(int x) {{ return x; }} int tangle(int *a, int x) {{ {steps} return x; }}"
    )
    (folder := tmp_path / "profiles").mkdir()
    for name, source in sources.items():
        (tmp_path / name).write_text(source)
        command = llvm.clang, f"-fpass-plugin={llvm.plugin}", "-O2", "-c", name
        run(*command, cwd=tmp_path, env={"OPMETER_OUTPUT": folder / "%p.opm"})
    report = json.loads(opmeter("report", folder, "--format", "json").stdout)

    def costliest(name):
        return max(details_of(report, name).values(), key=lambda row: row["total_ns"])["detail"]

    assert set(details_of(report, "(compile)")) == set(sources)
    assert (costliest("(compile)"), costliest("InstCombinePass")) == ("heavy.c", "tangle")
    text = opmeter("report", folder).stdout
    assert "heavy.c" in text and re.search(r"tangle .*Pass", text)


def test_a_parallel_build_becomes_one_report(llvm, profiled, run, opmeter, sample, tmp_path):
    (folder := tmp_path / "profiles").mkdir()

    def build(number):
        command = (
            llvm.clang,
            f"-fpass-plugin={llvm.plugin}",
            "-O2",
            "-c",
            sample,
            "-o",
            f"{number}.o",
        )
        return run(*command, cwd=tmp_path, env={"OPMETER_OUTPUT": folder / "%p.opm"}).stderr

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(build, range(4))) == [""] * 4
    merged = json.loads(opmeter("report", folder, "--format", "json").stdout)
    single, _ = profiled(llvm.clang, "-O2", "-c", sample)
    assert counts(merged) == {name: 4 * count for name, count in counts(single).items()}
    spans = by_name(merged["spans"])
    assert details_of(merged, "LoopVectorizePass")["multiply"]["count"] == 4
    ends = spans["(before the passes)"]["total_ns"] + spans["(after the passes)"]["total_ns"]
    assert 0 < ends <= merged["outside_passes_ns"]


def test_text_goes_to_standard_error_by_default(llvm, run, sample, tmp_path):
    result = run(llvm.clang, f"-fpass-plugin={llvm.plugin}", "-O2", "-c", sample, cwd=tmp_path)
    assert "InstCombinePass" in result.stderr and "multiply" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OPMETER_OUTPUT", "no/such/folder/%p.opm"),
        ("OPMETER_FORMAT", "nonsense"),
        ("OPMETER_LLVM_SIZES", "maybe"),
        ("OPMETER_LLVM_FUNCTIONS", "-1"),
    ],
)
def test_a_bad_setting_is_named_and_the_compile_goes_on(
    llvm, run, sample, tmp_path, variable, value
):
    command = llvm.clang, f"-fpass-plugin={llvm.plugin}", "-O1", "-c", sample
    (message,) = run(*command, cwd=tmp_path, env={variable: value}).stderr.splitlines()
    assert message.startswith("opmeter: not profiling") and value.split("%")[0] in message
    assert (tmp_path / "sample.o").exists()


@pytest.mark.parametrize(("host", "plugin"), [(14, 19), (19, 14)])
def test_the_plugin_of_another_version_does_not_crash_clang(
    toolchain, run, sample, tmp_path, host, plugin
):
    command = (
        toolchain(host).clang,
        f"-fpass-plugin={toolchain(plugin).plugin}",
        "-O1",
        "-c",
        sample,
    )
    result = run(*command, cwd=tmp_path, status=None)
    refusal = {0: f"this plugin is for LLVM {plugin}", 1: "unable to load plugin"}
    assert refusal[result.returncode] in result.stderr


def test_a_missing_llvm_does_not_fail_the_build(root, run, venv, tmp_path):
    for config in (tmp_path / "absent", shutil.which("false")):
        command = venv("cmake") / "bin/cmake", "-S", root, "-B", tmp_path / "build"
        assert "No LLVM plugin" in run(*command, env={"LLVM_CONFIG": config}).stderr


@pytest.fixture
def configure_for(root, run, stage, venv, tmp_path):
    """Configures the plugin for an llvm-config that gives this version and these headers."""

    def configure(major, headers):
        config, cmake = tmp_path / "llvm-config", venv("cmake") / "bin/cmake"
        config.write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && echo {major}.1.0 || echo "{headers}"\n'
        )
        config.chmod(0o755)
        options = f"-Dopmeter_DIR={stage}/lib/cmake/opmeter", f"-DLLVM_CONFIG={config}"
        notices = run(cmake, "-S", root / "plugins/llvm", "-B", tmp_path / "build", *options).stderr
        return notices, lambda mode, *args, **more: run(
            cmake, mode, tmp_path / "build", *args, **more
        )

    return configure


@pytest.fixture
def unfit_headers(tmp_path):
    for name in ("ADT/Any.h", "Passes/PassBuilder.h"):
        (header := tmp_path / "include/llvm" / name).parent.mkdir(parents=True)
        header.write_text("#error this interface is gone\n")
    return tmp_path / "include"


def test_an_untested_llvm_that_does_not_compile_is_left_out(configure_for, unfit_headers, tmp_path):
    notices, cmake = configure_for(99, unfit_headers)
    cmake("--build")
    installed = cmake("--install", "--prefix", tmp_path / "prefix")
    for said in (notices, installed.stderr):
        assert "No LLVM plugin" in said and "does not compile against LLVM 99" in said
        assert "this interface is gone" in said
    assert "this interface is gone" in (tmp_path / "build/llvm-99.log").read_text()
    assert not list(tmp_path.rglob("*.so"))


@pytest.mark.parametrize("major", [14, 19])
def test_a_tested_llvm_that_does_not_compile_fails_the_build(configure_for, unfit_headers, major):
    notices, cmake = configure_for(major, unfit_headers)
    built = cmake("--build", status=None)
    assert not notices and built.returncode and "this interface is gone" in built.stderr


@pytest.mark.heavy
def test_an_untested_llvm_that_compiles_gets_its_plugin(configure_for, run, tool, tmp_path):
    headers = run(tool("llvm-config-14"), "--includedir").stdout.strip()
    notices, cmake = configure_for(15, headers)
    assert not notices
    cmake("--build")
    cmake("--install", "--prefix", tmp_path / "prefix")
    assert [path.name for path in (tmp_path / "prefix").rglob("*.so")] == ["llvm-15.so"]


@pytest.fixture
def headers_with_unit_references(root, run, tool, tmp_path):
    """LLVM 19's headers, with callbacks that take an IRUnitRef as those of its main branch do."""
    installed = Path(run(tool("llvm-config-19"), "--includedir").stdout.strip())
    folder = tmp_path / "include"
    folder.mkdir()
    for name in ("llvm", "llvm-c"):
        shutil.copytree((installed / name).resolve(), folder / name, copy_function=os.symlink)
    shutil.copy(root / "tests/fixtures/llvm/IRUnitRef.h", folder / "llvm/IR")
    header = folder / "llvm/IR/PassInstrumentation.h"
    text = header.read_text().replace("llvm/ADT/Any.h", "llvm/IR/IRUnitRef.h")
    text = text.replace("llvm::Any(&IR)", "IRUnitRef(IR)").replace("Ref, Any", "Ref, IRUnitRef")
    assert "BeforeNonSkippedPassFunc = void(StringRef, IRUnitRef)" in text
    header.unlink()
    header.write_text(text)
    return folder


@pytest.mark.heavy
def test_sizes_and_functions_come_through_a_unit_reference(
    configure_for, headers_with_unit_references, root, run, tool, tmp_path
):
    _, cmake = configure_for(19, headers_with_unit_references)
    cmake("--build")
    libraries = run(tool("llvm-config-19"), "--ldflags", "--libs").stdout.split()
    options = "-std=c++17", "-DNDEBUG", "-isystem", headers_with_unit_references
    run("c++", *options, root / "tests/fixtures/llvm/host.cpp", *libraries, "-o", tmp_path / "host")
    said = run(tmp_path / "host", tmp_path / "build/llvm-19.so", env={"OPMETER_FORMAT": "json"})
    report = json.loads(said.stderr)
    sizes = {row["name"]: (row["size_before"], row["size_after"]) for row in report["passes"]}
    assert sizes == {"Outer": (1, 2), "Inner": (1, 2)}
    assert [list(details_of(report, name)) for name in ("Outer", "Inner")] == [
        ["unit.c"],
        ["grow()"],
    ]


@pytest.mark.heavy
def test_a_reference_that_cannot_be_looked_into_gets_no_plugin(
    configure_for, headers_with_unit_references
):
    header = headers_with_unit_references / "llvm/IR/IRUnitRef.h"
    header.write_text("#define WITHOUT_CASTS\n" + header.read_text())
    notices, _ = configure_for(99, headers_with_unit_references)
    assert "does not compile against LLVM 99" in notices and "cannot tell which IR" in notices
