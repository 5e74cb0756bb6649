"""`opmeter diff` on real captures and real builds, and in each of its formats."""

import json
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

CASES = Path(__file__).resolve().parents[1] / "fixtures/diff"
HOSTILE = [
    "<img src=x onerror=alert(1)>&amp;",
    "a|b `c` ``d`` **e** _f_",
    "`[link](page) @someone #1 www.example.com",
    "\x1b[2J\x07\r\n\u202e# heading",
    "back\\|slash\\",
    "</td></table><script>" + "long/" * 30,
]
RECORDER = r"""
#include "check.h"

/* usage: CAPTURE NANOSECONDS TEXT... Each text is a model, a variant, a device and an op. */
int main(int argc, char **argv) {
    opmeter_context *context;
    opmeter_profile *profile;
    CHECK_OK(opmeter_context_new(NULL, &context));
    for (int at = 3; at < argc; at++) {
        opmeter_str text = {argv[at], strlen(argv[at])};
        opmeter_track track = opmeter_track_begin(context, "stream", argv[at]);
        opmeter_track_event op = {.struct_size = sizeof op, .op_type = text, .model = text,
                                  .variant = text, .kind = OPMETER_EVENT_OP};
        op.duration_ns = strtoull(argv[2], NULL, 10);
        for (int call = 0; call < 30; call++, op.start_ns += op.duration_ns) {
            op.op_index = call % 3;
            opmeter_track_add(context, track, &op);
        }
    }
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    CHECK_OK(opmeter_profile_write(profile, "capture", NULL, argv[1]));
    opmeter_profile_free(profile);
    opmeter_context_free(context);
    return 0;
}
"""


def assert_figures_agree(result):
    entries = result["totals"] + result["changes"]
    assert len({entry["statistic"] for entry in entries}) == 1
    for entry in entries:
        base, new = entry["base_ns"] or 0, entry["new_ns"] or 0
        # The change of a row that both sides have is without drift.
        if "kind" not in entry or entry["change"] is None or not base:
            assert entry["change_ns"] == pytest.approx(new - base)
        if base and entry["change"] is not None:
            assert entry["change"] == pytest.approx(entry["change_ns"] / base)
        if entry["verdict"] in ("regression", "improvement") and entry["noise"] is not None:
            assert abs(entry["change"]) > entry["noise"]


@pytest.fixture
def diff(opmeter):
    """Each side is a path among the cases, or a list of them."""

    def compare(base, new, *options, status=0):
        sides = [side if isinstance(side, list) else [side] for side in (base, new)]
        words = "--base", *sides[0], "--new", *sides[1], *options
        return opmeter("diff", *words, status=status, cwd=CASES)

    return compare


@pytest.fixture
def data(diff):
    def compare(*arguments, **options):
        result = json.loads(diff(*arguments, "-f", "json", **options).stdout)
        assert_figures_agree(result)
        return result

    return compare


def having(result, *verdicts):
    return [change for change in result["changes"] if change["verdict"] in verdicts]


def same(*numbers):
    return [f"same/{number}.opm" for number in numbers]


def test_one_build_against_itself_seldom_raises_an_alarm(data):
    assert data(same(14, 8, 2), same(17, 7, 16))["verdict"] != "regression"
    dice = random.Random(1)
    splits = [same(*dice.sample(range(1, 19), 6)) for _ in range(300)]
    verdicts = [data(files[:3], files[3:], status=None)["verdict"] for files in splits]
    assert verdicts.count("regression") <= 3


def test_a_larger_kernel_is_the_one_regression_and_its_name_tells_it_apart(data, diff):
    result = data("base", "dw5x5", status=1)
    [slower] = having(result, "regression")
    assert (slower, slower["index"]) == (result["changes"][0], 5)
    assert slower["change_ns"] == pytest.approx(22_000, abs=500)
    text = diff("base", "dw5x5", "--top", "all", status=1).stdout
    assert re.search(r"regression .* 0:31/5 .*DWConv .*(depthwise_conv2d_2|activation_5)\b", text)
    rows = [re.split(r" 0:31/\d+ +", line)[1] for line in text.splitlines() if " 0:31/" in line]
    # Only the two reshapes are alike.
    assert (len(rows), len(set(rows))) == (32, 31)
    assert slower["name"] in diff("base", "dw5x5", "--width", "all", status=1).stdout


def test_one_more_op_is_one_added_row(data, diff):
    result = data("base", "plus_relu")
    assert [(it["verdict"], it["type"]) for it in having(result, "added", "removed")] == [
        ("added", "Clamp (NC)")
    ]
    for change in having(result, "unchanged", "inconclusive"):
        if change["parent"] is not None:
            assert (change["was"]["parent"], change["was"]["index"]) == (31, change["index"])
    assert "Match: 30 rows by name, 3 by order." in diff("base", "plus_relu").stdout


@pytest.mark.parametrize("group", [[], ["--group", "layer"], ["--group", "type"]])
def test_int8_lines_up_with_float_and_the_rows_add_up(data, group):
    result = data("float", "int8", *group, status=1)
    [first] = [it for it in result["changes"] if it["new_ns"] == pytest.approx(53_000, abs=1000)]
    assert (first["verdict"], round(first["base_ns"], -3)) == ("regression", 19_000)
    assert having(result, "removed") == []
    for side in ("base_ns", "new_ns"):
        rows_ns = sum(change[side] or 0 for change in result["changes"])
        assert rows_ns == pytest.approx(result["totals"][0][side], rel=0.03)


def test_one_tick_decides_nothing_and_strict_fails_what_is_inconclusive(data, diff):
    result = data("float", "threads2")
    [tick] = [change for change in result["changes"] if change["index"] == 23]
    assert (tick["base_ns"], round(tick["new_ns"], -2)) == (0, 1000)
    assert (result["verdict"], having(result, "regression", "improvement")) == ("inconclusive", [])
    diff("float", "threads2", "--strict", status=1)
    diff("base", "plus_relu", "--strict", status=0)
    diff("dw5x5", "base", "--strict", status=0)


def test_a_side_that_recorded_nothing_is_an_error(diff):
    for sides, side in [(("float", "crashed.opm"), "new"), (("crashed.opm", "float"), "base")]:
        result = diff(*sides, status=2)
        assert (result.stdout, result.stderr) == (
            "",
            f"opmeter: the {side} side recorded nothing\n",
        )


def test_models_of_different_names_are_compared_once_they_are_given_one(diff, data):
    error = diff("float", same(1, 2, 3), status=2).stderr
    assert all(part in error for part in ['"vww"', '"vww_96_float"', "--model-name"])
    result = data("float", same(1, 2, 3), "--model-name", "net")
    assert {change["matched_by"] for change in result["changes"]} == {"identity"}


@pytest.mark.parametrize("major", [14, 19])
def test_a_folder_of_compiles_is_one_build(data, opmeter, root, run, tool, tmp_path, major):
    def build(folder, *names):
        (tmp_path / folder).mkdir(parents=True)
        for name in names:
            (tmp_path / name).write_text((root / "tests/fixtures/llvm/sample.c").read_text())
        sources = [tmp_path / name for name in names]
        run(tool(f"clang-{major}"), "-O1", "-ftime-trace", "-c", *sources, cwd=tmp_path / folder)
        report = json.loads(opmeter("report", tmp_path / folder, "-f", "json").stdout)
        return report["totals"][0]["passes_self_ns"]

    totals = [build("old/1", "a.c", "b.c"), build("new", "a.c", "b.c", "c.c")]
    result = data(tmp_path / "old", tmp_path / "new", status=None)
    assert (result["base_captures"], result["notes"][0]["key"]) == (1, "builds")
    assert [result["totals"][0][side] for side in ("base_ns", "new_ns")] == pytest.approx(totals)
    build("old/2", "a.c", "b.c")
    assert data(tmp_path / "old", tmp_path / "new", status=None)["base_captures"] == 2
    repeats = [tmp_path / "old/1/a.json", tmp_path / "old/2/a.json"]
    assert data(repeats, tmp_path / "new/a.json", status=None)["base_captures"] == 2


@pytest.fixture(scope="module")
def hostile(compile_c, run, tmp_path_factory):
    folder, recorder = tmp_path_factory.mktemp("hostile"), compile_c(RECORDER)
    for name, ns in [("base.opm", "10001"), ("new.opm", "30001")]:
        run(recorder, folder / name, ns, *HOSTILE)
    return folder / "base.opm", folder / "new.opm"


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_no_control_byte_is_written(diff, hostile, form):
    text = diff(*hostile, "-f", form, status=1).stdout
    assert "\\u{1b}" in text
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)


def test_github_reads_the_markdown_as_tables_of_plain_names(diff, hostile, run, venv, tmp_path):
    def parsed(*sides):
        diff(*sides, "--top", "all", "-o", tmp_path / "diff.md", status=1)
        script = (
            "import sys, cmarkgfm as c; print(c.github_flavored_markdown_to_html(sys.stdin.read()))"
        )
        markdown = (tmp_path / "diff.md").read_text()
        html = run(venv("markdown") / "bin/python", "-c", script, input=markdown).stdout
        return ElementTree.fromstring(f"<main>{html}</main>")

    page = parsed(*hostile)
    ours = {"main", "h3", "p", "ul", "li", "strong", "code", "table", "thead", "tbody", "tr", "th"}
    assert {element.tag for element in page.iter()} == ours | {"td"}
    for part in ("li", "td"):
        assert set(HOSTILE[:3]) <= {code.text for code in page.findall(f".//{part}/code")}
    assert [len(table.find("tbody")) for table in page.iter("table")] == [6, 18]

    first = parsed("float", "int8").findall("table")[1].find("tbody/tr")
    cells = ["".join(cell.itertext()) for cell in first]
    assert cells[0] == "regression"
    assert {"Convolution (NHWC, QC8) IGEMM", "name", "Convolution (NHWC, F32) IGEMM"} < set(cells)


def test_the_page_shows_names_as_text_and_fits_a_phone(diff, hostile, run, tool, venv, tmp_path):
    diff(*hostile, "-o", tmp_path / "diff.html", status=1)
    script = venv("browser") / "bin/python", CASES / "read_page.py"
    seen = json.loads(run(*script, tool("chromium"), tmp_path / "diff.html").stdout)
    assert seen["heading"].startswith("Regression")
    assert not {"img", "script", "a"} & set(seen["tags"])
    assert {*HOSTILE[:3], HOSTILE[4]} < set(seen["cells"])
    assert any(cell.endswith(HOSTILE[5]) for cell in seen["cells"])
    assert any(HOSTILE[0] in remark for remark in seen["remarks"])
    assert seen["overflow"] <= 0
