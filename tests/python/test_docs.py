"""The C and C++ examples in the README and docs/: programs run, and fragments compile."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = {
    f"{page.name}:{number}": example
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
    for number, example in enumerate(
        re.findall(r"^```(c|cpp)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE), 1
    )
}
PROGRAMS = [name for name, (_, code) in EXAMPLES.items() if "int main(" in code]
# llama.cpp's headers are not at hand. test_ggml.py makes the same calls to opmeter.
FRAGMENTS = [
    name for name, (_, code) in EXAMPLES.items() if name not in PROGRAMS and "llama_" not in code
]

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


def test_examples_are_found():
    assert len(PROGRAMS) >= 4
    assert len(FRAGMENTS) >= 10


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_reports_what_it_recorded(run, stage, compile_c, tmp_path, name):
    language, code = EXAMPLES[name]
    source = tmp_path / f"example.{language}"
    source.write_text(code)
    result = run(compile_c(source), cwd=tmp_path, env={"LD_LIBRARY_PATH": stage / "lib"})
    written = [path.read_text(errors="replace") for path in tmp_path.iterdir() if path != source]
    reports = "".join([result.stdout, result.stderr, *written])
    recorded = re.findall(r'"([A-Z][A-Z_0-9]+)"', code)
    assert any(word in reports for word in recorded) if recorded else reports


@pytest.mark.parametrize("name", FRAGMENTS)
def test_a_fragment_compiles(run, stage, name):
    language, code = EXAMPLES[name]
    if language == "c":
        includes = "".join(re.findall(r"^#include .*\n", code, re.MULTILINE))
        code = f"{includes}int fragment(void) {{\n{code}\nreturn 0;\n}}\n"
        compiler = [os.getenv("CC", "cc"), "-xc", "-std=c11"]
    else:
        compiler = [os.getenv("CXX", "c++"), "-xc++", "-std=c++17"]
    options = ["-fsyntax-only", "-Wall", "-Werror", "-Wno-unused", f"-I{stage}/include"]
    run(*compiler, *options, "-", input=PRELUDE[language] + code)
