"""The README and docs/: programs and commands run, fragments compile, names and links exist."""

import json
import os
import re
import shutil

import pytest
from manual import EXAMPLES, PAGES, ROOT, example

RUN_PAGES = [
    "README.md",
    "run.md",
    "litert.md",
    "ggml.md",
    "pytorch.md",
    "onnxruntime.md",
    "openvino.md",
]
# The examples that need a host at hand, by page, language and a part of their code.
TESTED_ELSEWHERE = {
    ("ggml.md", "c", ""): "test_ggml.py",
    ("guide.md", "python", ""): "test_run_manual.py",
    ("guide.md", "sh", ""): "test_run_manual.py",
    ("install.md", "cmake", "FetchContent"): "test_shipping.py",
    ("jax.md", "python", ""): "test_jax_profile.py",
    ("jax.md", "sh", ""): "test_jax_profile.py",
    ("llvm.md", "sh", "plugin"): "test_llvm.py",
    ("python.md", "python", ""): "test_run_manual.py",
    **{(page, "sh", "opmeter run"): "test_run_manual.py" for page in RUN_PAGES},
    ("workloads.md", "c", ""): "test_workloads.py",
    ("exports.md", "promql", ""): "test_exports.py",
    ("live.md", "sh", "node_exporter"): "test_live_prometheus.py",
    # As it stands it would listen on every address; the test adds one on loopback.
    ("exports.md", "sh", "node_exporter"): "test_exports.py",
}


def way_to_test(one):
    if any(one[:2] == key[:2] and key[2] in one.code for key in TESTED_ELSEWHERE):
        return "elsewhere"
    if one.language in ("c", "cpp"):
        return "program" if "int main(" in one.code else "fragment"
    if one.language == "sh":
        first_words = {"opmeter": "command", "tail": "protoc", "cc": "pkg-config", "make": "make"}
        return "make" if one.page == "testing.md" else first_words.get(one.code.split()[0])
    if one.language == "python":
        return "litert" if "Interpreter(" in one.code else {"cost.md": "jax"}.get(one.page)
    return {"": "output", "text": "output", "cmake": "cmake"}.get(one.language)


def each(way):
    """Runs a test on each example that is tested in this way."""
    chosen = [one for one in EXAMPLES if way_to_test(one) == way]
    assert chosen, way
    # pprof has to be built.
    marks = {one: [pytest.mark.heavy] * ("go tool pprof" in one.code) for one in chosen}
    cases = [pytest.param(one, id=one.page, marks=marks[one]) for one in chosen]
    return pytest.mark.parametrize("one", cases)


# What a fragment may take for granted.
PRELUDE = {
    "cpp": "#include <opmeter/cost.hpp>\n#include <opmeter/opmeter.hpp>\n",
    "c": """
#include <opmeter/inline.h>
#include <stdio.h>
extern opmeter_context *context;
extern opmeter_profile *profile, *loaded, *sum;
extern const opmeter_profile *profiles[], *base_profiles[], *new_profiles[];
extern size_t count;
void run_generated_code(int64_t *cycles);
extern struct TfLiteInterpreterOptions *options;
extern struct TfLiteInterpreter *interpreter;
typedef struct TfLiteDelegate TfLiteDelegate;
extern TfLiteDelegate *xnnpack;
void TfLiteInterpreterOptionsAddDelegate(struct TfLiteInterpreterOptions *, TfLiteDelegate *);
void TfLiteInterpreterOptionsSetTelemetryProfiler(struct TfLiteInterpreterOptions *,
                                                  struct TfLiteTelemetryProfilerStruct *);
int TfLiteInterpreterInvoke(struct TfLiteInterpreter *);
""",
}


@pytest.fixture
def shell(run, stage, tmp_path):
    """Runs a script in the test's folder, with the installed package on every search path."""
    env = {
        "PATH": f"{stage}/bin:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": stage / "lib",
        "PKG_CONFIG_PATH": stage / "lib/pkgconfig",
    }
    return lambda script: run("bash", "-euo", "pipefail", "-c", script, cwd=tmp_path, env=env)


@pytest.fixture
def inputs(tmp_path):
    """Puts a real file of the right kind at each path that the commands name."""
    fixtures = ROOT / "tests/fixtures"
    captures = ["run.opm", "llama.opm", "captures/1.opm", "main/1.opm", "branch/1.opm"]
    sources = {
        **dict.fromkeys(captures, "capture/lstm_while_if.v1.opm"),
        "profile/plugins/profile/today/host.trace.json.gz": "traces/jax_mlp_loop.trace.json.gz",
        "kineto.json": "traces/cases/pytorch.json",
        "onnxruntime_profile.json": "traces/onnxruntime_conv.json",
        "build/file.json.gz": "traces/clang_time_trace.json.gz",
    }
    for path, source in sources.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(fixtures / source, tmp_path / path)
    (tmp_path / "step.hlo").write_text("main { p = f32[8] parameter(0) n = f32[8] negate(p) }")
    (tmp_path / "docs").symlink_to(ROOT / "docs")


def test_every_example_has_a_test():
    assert [one for one in EXAMPLES if not way_to_test(one)] == []
    for (page, language, part), test in TESTED_ELSEWHERE.items():
        assert any(one[:2] == (page, language) and part in one.code for one in EXAMPLES)
        assert page in (ROOT / "tests/python" / test).read_text()


@each("program")
def test_a_program_reports_what_it_recorded(run, stage, compile_c, tmp_path, one):
    source = tmp_path / f"example.{one.language}"
    source.write_text(one.code)
    result = run(compile_c(source), cwd=tmp_path, env={"LD_LIBRARY_PATH": stage / "lib"})
    written = [path.read_text(errors="replace") for path in tmp_path.iterdir() if path != source]
    reports = "".join([result.stdout, result.stderr, *written])
    recorded = re.findall(r'"([A-Z][A-Z_0-9]+)"', one.code)
    assert any(word in reports for word in recorded) if recorded else reports


@each("fragment")
def test_a_fragment_compiles(run, stage, one):
    _, language, code = one
    if language == "c":
        includes = "".join(re.findall(r"^#include .*\n", code, re.MULTILINE))
        code = f"{includes}int fragment(void) {{\n{code}\nreturn 0;\n}}\n"
        compiler = [os.getenv("CC", "cc"), "-xc", "-std=c11"]
    else:
        compiler = [os.getenv("CXX", "c++"), "-xc++", "-std=c++17"]
    options = ["-fsyntax-only", "-Wall", "-Werror", "-Wno-unused", f"-I{stage}/include"]
    run(*compiler, *options, "-", input=PRELUDE[language] + code)


@each("command")
def test_a_command_writes_its_report(run, tool, shell, inputs, tmp_path, one):
    for line in one.code.splitlines():
        if "go tool pprof" in line:
            tool("micromamba")
            line = line.replace("go tool pprof", run(ROOT / "tools/scripts/pprof").stdout.strip())
        printed = shell(line).stdout
        output = re.search(r" -o (\S+)", line)
        assert (tmp_path / output[1]).stat().st_size if output else printed


@each("protoc")
def test_protoc_decodes_a_capture(venv, shell, inputs, one):
    protoc = f"{venv('protoc')}/bin/python -m grpc_tools.protoc"
    assert '"WHILE"' in shell(one.code.replace("protoc", protoc)).stdout


@each("pkg-config")
def test_pkg_config_builds_the_first_program(tool, shell, tmp_path, one):
    tool("pkg-config")
    (tmp_path / "host.c").write_text(example("README.md", "c"))
    for line in one.code.splitlines():
        assert "CONV_2D" in shell(f"{line} && ./a.out").stdout


@each("cmake")
def test_cmake_builds_the_first_program(run, build_project, stage, tmp_path, one):
    (tmp_path / "host.c").write_text(example("README.md", "c"))
    lines = f"add_executable(host host.c)\n{one.code}"
    build = build_project(tmp_path, lines, f"-DCMAKE_PREFIX_PATH={stage}")
    assert "CONV_2D" in run(build / "host").stdout


@each("litert")
def test_a_script_profiles_a_model(venv, stage, shell, tmp_path, one):
    shutil.copy(ROOT / "examples/tflite/lstm_while_if.tflite", tmp_path / "model.tflite")
    (tmp_path / "script.py").write_text(one.code)
    shell(f"PYTHONPATH={stage}/lib/opmeter/python {venv('litert-2.4.1')}/bin/python script.py")
    assert "WHILE" in (tmp_path / "run.html").read_text()


@each("jax")
@pytest.mark.heavy
def test_jax_saves_a_module_that_can_be_costed(venv, shell, tmp_path, one):
    prelude = "import jax\nstep, arguments = jax.numpy.dot, [jax.numpy.ones((5, 5))] * 2\n"
    (tmp_path / "script.py").write_text(prelude + one.code)
    costs = shell(f"{venv('jax')}/bin/python script.py && opmeter cost step.hlo -f json").stdout
    assert json.loads(costs)["flops"] == 2 * 5**3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
class TestPage:
    def test_make_targets_exist(self, page):
        rules = "".join(path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("tools/*.mk")])
        targets = " ".join(re.findall(r"^([\w -]+):(?!=)", rules, re.MULTILINE)).split()
        named = re.findall(r"(?:^|`)make ([a-z][\w-]*)", page.read_text(), re.MULTILINE)
        assert set(named) - set(targets) == set()

    def test_functions_types_and_constants_exist(self, page):
        sources = [*ROOT.glob("include/**/*.h*"), *ROOT.glob("c_tests/support/*")]
        code = "".join(path.read_text() for path in sources)
        # Prometheus's metrics have the same prefix. CMake's and the environment's variables are
        # in no header, so a constant counts only if its family is.
        text = re.sub(r"```promql.*?```", "", page.read_text(), flags=re.DOTALL)
        families = "|".join(set(re.findall(r"^#define (OPMETER_[A-Z]+_)\w+ -?\d", code, re.M)))
        named = re.findall(rf"\b(?:opmeter_|{families})\w*[^\W_]\b", text)
        assert set(named) - set(re.findall(r"\w+", code)) == set()

    def test_links_lead_somewhere(self, page):
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists()
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
