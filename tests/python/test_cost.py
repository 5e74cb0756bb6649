"""`opmeter cost` against real jax, and the scheduler example."""

import json
import re
from collections import Counter

import pytest

TOTALS = ("flops", "transcendentals", "bytes_accessed")


@pytest.fixture(scope="module")
def programs(root, run, venv, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jax")
    run(venv("jax") / "bin/python", root / "tests/fixtures/cost/programs.py", folder)
    return folder


@pytest.fixture(scope="module")
def cost(opmeter):
    return lambda path, *options: json.loads(
        opmeter("cost", path, "--format", "json", *options).stdout
    )


def matmul_flops(report):
    return sum(op["flops"] * op["count"] for op in report["ops"] if op["type"] == "dot")


@pytest.mark.heavy
def test_the_xla_convention_gives_what_jax_does(programs, cost):
    assert len(list(programs.glob("*.opt.hlo"))) >= 20
    for path in sorted(programs.glob("*.hlo")):
        report = cost(path, "--convention", "xla")
        expected = json.loads(path.with_suffix(".json").read_text())
        assert {key: report[key] for key in TOTALS} == pytest.approx(expected, rel=1e-6), path.name


@pytest.mark.heavy
def test_no_op_that_xla_accepts_is_refused(root, run, venv, cost, tmp_path):
    run(venv("jax") / "bin/python", root / "tests/fixtures/cost/random_ops.py", tmp_path, "1", "60")
    paths = sorted(tmp_path.glob("*.hlo"))
    kinds = Counter(path.name.split(".")[0] for path in paths)
    assert len(kinds) == 7 and min(kinds.values()) >= 30
    for path in paths:
        expected = json.loads(path.with_suffix(".json").read_text())
        found = cost(path, "--convention", "xla")["flops"]
        assert found == pytest.approx(expected, rel=1e-6), path.read_text()
        assert not cost(path)["is_lower_bound"], path.read_text()


@pytest.mark.parametrize("stage_name", ["opt", "unopt"])
@pytest.mark.heavy
def test_loops_are_multiplied_out(programs, cost, stage_name):
    scan, unrolled, nested = (
        cost(programs / f"{name}.{stage_name}.hlo") for name in ("scan", "unrolled", "nested_loops")
    )
    assert matmul_flops(scan) == matmul_flops(unrolled) == 7 * 2 * 8 * 32 * 32
    # Beyond the unrolled form, the scan only tests its counter 8 times and steps it 7 times.
    assert scan["flops"] == unrolled["flops"] + 15
    assert scan["transcendentals"] == unrolled["transcendentals"]
    assert matmul_flops(nested) == 3 * 4 * 2 * 16**3
    assert not scan["is_lower_bound"]


@pytest.mark.heavy
def test_a_lower_bound_says_why(programs, cost, opmeter):
    (cause,) = cost(programs / "open_loop.opt.hlo")["lower_bound_causes"]
    assert (cause["cause"], [op["type"] for op in cause["ops"]]) == (
        "unknown_trip_count",
        ["while"],
    )
    report = cost(programs / "linear_algebra.opt.hlo")
    assert report["is_lower_bound"]
    assert {op["flops"] for op in report["ops"] if op["type"] == "custom-call"} == {None}
    text = opmeter("cost", programs / "linear_algebra.opt.hlo").stdout
    assert re.search(f"FLOPs +at least {report['flops']:,}", text)
    assert "lapack_spotrf" in text


@pytest.mark.heavy
def test_the_dump_of_every_pass_is_read(programs, cost):
    dumps = [
        path
        for path in (programs / "dump").glob("*.txt")
        if path.read_text().startswith("HloModule")
    ]
    assert len(dumps) > 20
    for path in dumps:
        report = cost(path)
        assert len(report["ops"]) == len(
            re.findall(r"^ +(?:ROOT )?\S+ = ", path.read_text(), re.MULTILINE)
        ), path.name


@pytest.fixture(scope="module")
def library_calls(root, run, venv, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    run(venv("jax") / "bin/python", root / "tests/fixtures/cost/library_calls.py", folder)
    return folder


@pytest.mark.heavy
def test_the_custom_calls_that_jax_makes_have_costs(library_calls, cost):
    reports = {path.stem: cost(path) for path in library_calls.glob("*.hlo")}
    assert not any(report["is_lower_bound"] for report in reports.values())
    assert [reports["kernel"][key] for key in TOTALS] == [1024, 7, 9000]
    calls = {
        name: [(op["target"], op["flops"]) for op in report["ops"] if op["target"]]
        for name, report in reports.items()
    }
    assert len(calls["annotated"]) == 5 and reports["annotated"]["flops"] == 16
    assert calls["top_k"] == [("TopK", 8 * 512 * 2)]
    # XLA's own attention has six products of one size. cuDNN works one of them out twice.
    product = matmul_flops(reports["attention_xla"]) // 6
    assert [flops for _, flops in calls["attention_cudnn"]] == [2 * product, 5 * product]


@pytest.mark.heavy
def test_a_text_means_what_it_does_to_xlas_parser(library_calls, cost):
    def ops(path):
        keys = ("type", "shape", "target", *TOTALS)
        return Counter(tuple(op[key] for key in keys) for op in cost(path)["ops"])

    texts = list(library_calls.glob("*.given"))
    assert len(texts) == 9
    for path in texts:
        assert ops(path) == ops(path.with_suffix(".printed")), path.read_text()
        assert not cost(path)["is_lower_bound"], path.read_text()


@pytest.mark.parametrize(
    ("name", "flops", "bytes_accessed", "flops_for_xla"),
    [
        ("cublas", 4096, 4 * (128 + 512 + 64), -1),
        ("declared-cost", 3072, 8192, -1),
        ("sharding", 64, 768, 63),
        ("inferred-shape", 5, 60, 5),
        ("colon", 5, 60, 5),
        ("recovery-table", 8, 96, 8),
    ],
)
def test_small_modules_of_each_kind(root, cost, name, flops, bytes_accessed, flops_for_xla):
    path = root / f"tests/fixtures/cost/{name}.hlo"
    report = cost(path)
    assert (report["flops"], report["bytes_accessed"]) == (flops, bytes_accessed)
    assert not report["is_lower_bound"]
    assert cost(path, "--convention", "xla")["flops"] == flops_for_xla


def test_an_op_that_parses_but_does_not_fit_its_shapes_is_left_out_and_named(opmeter):
    text = "main { a = f32[4,4] parameter(0) odd = f32[3] dot(a, a) b = negate(a) }"
    printed = opmeter("cost", "-", input=text).stdout
    assert re.search("FLOPs +at least 16", printed) and "left out: odd (dot)" in printed


def test_peaks_give_an_optimal_time(opmeter):
    text = "main { a = f32[100] parameter(0) b = f32[100] negate(a) }"
    options = ["--peak-flops", "10", "--peak-bandwidth", "400"]
    timed = json.loads(opmeter("cost", "-", "-f", "json", *options, input=text).stdout)
    assert timed["optimal_ns"] == 10e9
    assert json.loads(opmeter("cost", "-", "-f", "json", input=text).stdout)["optimal_ns"] is None


def test_the_extension_chooses_the_format_or_is_refused(opmeter, tmp_path):
    text = "main { a = f32[100] parameter(0) b = f32[100] negate(a) }"
    opmeter("cost", "-", "-o", tmp_path / "cost.JSON", input=text)
    assert json.loads((tmp_path / "cost.JSON").read_text())["flops"] == 100
    refusal = opmeter("cost", "-", "-o", tmp_path / "cost.csv", input=text, status=2)
    assert 'no format "csv"' in refusal.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot read"),
        ("main {\n  a = f32[2 parameter(0)\n}", "bad.hlo: line 2, column 13: expected"),
        ("main { a = f32[4294967296,4294967296] parameter(0) }", "overflows"),
        ("main { a = () call(), to_apply=main }", "cyclic call: main -> main"),
    ],
)
def test_bad_modules_get_errors(opmeter, tmp_path, text, message):
    if text is not None:
        (tmp_path / "bad.hlo").write_text(text)
    result = opmeter("cost", tmp_path / "bad.hlo", status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_the_scheduler_uses_the_costs_of_an_earlier_process(root, run, compile_c, tmp_path):
    scheduler = compile_c(root / "examples/scheduler/scheduler.c", "-pthread")
    path = tmp_path / "costs.pbtxt"
    assert "cannot read" in run(scheduler, "run", path, status=1).stderr

    def plan():
        lines = run(scheduler, "run", path).stdout.splitlines()
        return {
            name: (int(ns), source, place) for name, ns, _, source, place in map(str.split, lines)
        }

    run(scheduler, "record", env={"TF_TFRT_MEASURED_COST_PATH": str(path)})
    saved = [int(value) for value in re.findall(r"value: (\d+)", path.read_text())]
    assert [ns for ns, source, _ in plan().values() if source == "measured"] == saved
    assert len(saved) == 4

    # Real times depend on the machine's load, so the decisions are checked on fixed ones.
    times = iter([100, 900_000, 800_000, 50])
    path.write_text(re.sub(r"value: \d+", lambda _: f"value: {next(times)}", path.read_text()))
    assert [name for name, (*_, place) in plan().items() if place == "inline"] == [
        "scale",
        "bias",
        "check",
    ]

    path.write_text(path.read_text()[:-4])
    assert "costs.pbtxt: line" in run(scheduler, "run", path, status=1).stderr


def test_the_examples_in_the_docs_run(root, run, compile_c, tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (root / "docs/cost.md").read_text(), re.DOTALL))
    (tmp_path / "step.hlo").write_text(
        "main { q = f32[2,3,5] parameter(0) n = f32[2,3,5] negate(q)"
        ' a = f32[2,3,5] custom-call(n), custom_call_target="flash_attention" }'
    )
    # The C example is C++ too once its one designated initializer is spelled out.
    body = blocks["c"].replace(
        "{.struct_size = sizeof total};", "{}; total.struct_size = sizeof total;"
    )
    (tmp_path / "docs.cc").write_text(
        f"#include <cstdio>\n#include <opmeter/cost.hpp>\n{blocks['cpp']}"
        f"int main() {{ {body} opmeter::Analysis with;"
        'opmeter_module_read_hlo("step.hlo", &module);'
        'with.run(module); printf("%d\\n", int(with.estimate()->flops)); }'
    )
    program = compile_c(tmp_path / "docs.cc", "-std=c++17", "-fno-exceptions")
    assert run(program, cwd=tmp_path).stdout == f"30 FLOPs\n{30 + 4 * 2 * 3 * 3 * 5}\n"
