"""The installed interface against its baseline, and the checker against known breaks."""

import pytest

HEADER = """
#include <stddef.h>
#include <stdint.h>
#define OPMETER_API_VERSION 2
#define OPMETER_KIND 2
typedef uint64_t opmeter_span;
typedef struct opmeter_pair { uint32_t a; uint32_t b; } opmeter_pair;
typedef struct opmeter_options { size_t struct_size; uint32_t mode; } opmeter_options;
void opmeter_end(opmeter_span span, void (*done)(void *data));
"""
BODY = "void opmeter_end(void) {}"


@pytest.fixture
def check_abi(run, venv, root):
    script = [venv("abi") / "bin/python", root / "tools/scripts/check_abi.py"]
    return lambda *arguments, status=0: run(*script, *arguments, status=status)


@pytest.fixture
def compare(run, check_abi, tmp_path):
    """Checks a changed copy of a small library against the original's baseline."""

    def install(header, body):
        for folder in ("include", "lib"):
            (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / "include/opmeter.h").write_text(header)
        run("cc", "-shared", "-xc", "-", "-o", tmp_path / "lib/libopmeter.so", input=body)

    def check(header, body, status):
        install(HEADER, BODY)
        check_abi("--update", tmp_path, tmp_path / "baseline")
        install(header, body)
        return check_abi(tmp_path, tmp_path / "baseline", status=status).stderr

    return check


def test_the_library_keeps_the_baseline(check_abi, stage, root):
    assert check_abi(stage, root / "c_tests/abi/baseline.txt").stderr == ""


def test_additions_and_new_parameter_names_are_allowed(compare):
    header = HEADER.replace("mode;", "mode; uint64_t limit;").replace("*data", "*user")
    header = header.replace("VERSION 2", "VERSION 3")
    header += "#define OPMETER_MORE 3\nvoid opmeter_more(void);\n"
    assert compare(header, BODY + "void opmeter_more(void) {}", status=0) == ""


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("KIND 2", "KIND 4", "constant OPMETER_KIND was `2` and is now `4`"),
        ("VERSION 2", "VERSION 1", "constant OPMETER_API_VERSION was `2` and is now `1`"),
        ("uint64_t opmeter_span", "uint32_t opmeter_span", "typedef opmeter_span was"),
        ("a; uint32_t b;", "b; uint32_t a;", "field opmeter_pair.a was `at 0"),
        ("b;", "b; uint32_t c;", "struct opmeter_pair was `8 bytes`"),
        ("mode;", "mode; uint32_t flags;", "opmeter_options.flags was added inside"),
        ("void *data", "void *data, int", "function opmeter_end was"),
    ],
)
def test_a_changed_header_is_caught(compare, old, new, fault):
    assert fault in compare(HEADER.replace(old, new), BODY, status=1)


def test_changed_exports_are_caught(compare):
    faults = compare(HEADER, "void helper(void) {} void opmeter_secret(void) {}", status=1)
    assert "export opmeter_end was removed" in faults
    assert "helper is exported, but is neither" in faults
    assert "opmeter_secret is exported, but the header does not declare it" in faults
