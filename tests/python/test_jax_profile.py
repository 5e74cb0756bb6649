"""A jax trace joined to its HLO module: the lines of docs/jax.md, and modules that do not fit."""

import csv
import json
import os
import re

import pytest

pytestmark = pytest.mark.heavy

MATMUL_FLOPS = 2 * 256 * 512 * 512
MORE_PROGRAMS = """
def ordered(x):
    return jnp.sort(x, axis=1)

with jax.profiler.trace("sort-trace"):
    for _ in range(3):
        jax.jit(ordered)(inputs[0]).block_until_ready()
Path("ordered.hlo").write_text(jax.jit(ordered).lower(inputs[0]).compile().as_text())

def filtered(x, kernel):
    return jax.lax.conv(x, kernel, (1, 1), "SAME") * 2

images = jnp.ones((4, 16, 128, 128)), jnp.ones((16, 16, 3, 3))
compiled = jax.jit(filtered).lower(*images).compile()
with jax.profiler.trace("pool-trace"):
    for _ in range(5):
        compiled(*images).block_until_ready()
Path("filtered.hlo").write_text(compiled.as_text())
Path("unoptimized.hlo").write_text(jax.jit(model).lower(*inputs).as_text("hlo"))
"""


@pytest.fixture(scope="module")
def guide(root, stage, run, venv, tmp_path_factory):
    """Follows docs/jax.md in a new folder. Gives the folder and what the commands printed."""
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (root / "docs/jax.md").read_text(), re.S))
    folder = tmp_path_factory.mktemp("jax")
    run(venv("jax") / "bin/python", "-c", blocks["python"] + MORE_PROGRAMS, cwd=folder)
    path = f"{stage}/bin:{os.environ['PATH']}"
    return folder, run("sh", "-ec", blocks["sh"], cwd=folder, env={"PATH": path}).stdout


@pytest.fixture
def report(guide, opmeter):
    return lambda *args, **options: opmeter("report", *args, cwd=guide[0], **options)


def test_the_guide_ends_in_a_table_and_a_roofline(guide, report):
    folder, printed = guide
    joined = report("trace", "--hlo", "model.hlo", "--peaks", "peaks.json", "--format", "json")
    ops = json.loads(joined.stdout)["ops"]
    (matmul,) = [op for op in ops if op["flops"] == MATMUL_FLOPS]
    (loop,) = [op for op in ops if op["type"] == "while"]
    assert (matmul["count"], loop["count"]) == (40, 10)
    assert loop["flops"] >= 4 * MATMUL_FLOPS and loop["graph"] != matmul["graph"]
    peaks = json.loads((folder / "peaks.json").read_text())
    optimum = max(
        MATMUL_FLOPS / peaks["flops_per_second"], matmul["bytes"] / peaks["bytes_per_second"]
    )
    assert matmul["optimal_ns"] == pytest.approx(optimum * 1e9, rel=1e-3)
    assert matmul["name"] in printed and "FLOP/s" in printed and "roof" in printed.lower()
    page = (folder / "roofline.html").read_text()
    assert matmul["name"] in page and "roofline" in page.lower()


def test_each_op_is_tied_to_its_line(root, guide, report, opmeter):
    program = re.findall(r"```python\n(.*?)```", (root / "docs/jax.md").read_text(), re.S)[-1]
    scan, softmax = (
        f"<string>:{program[: program.index(call)].count(chr(10)) + 1}"
        for call in ("lax.scan", "nn.softmax")
    )
    joined = "trace", "--hlo", "model.hlo"
    ops = json.loads(report(*joined, "--format", "json").stdout)["ops"]
    assert [op["source"] for op in ops if op["flops"] == MATMUL_FLOPS] == [scan]
    assert {op["source"] for op in ops if op["flops"]} == {scan, softmax}
    for printed in report(*joined), opmeter("cost", "model.hlo", cwd=guide[0]):
        assert scan in printed.stdout and softmax in printed.stdout
    costs = json.loads(opmeter("cost", "model.hlo", "-f", "json", cwd=guide[0]).stdout)
    assert [op["source_line"] for op in costs["ops"] if op["type"] == "dot"] == [scan]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="XLA needs a pool to hand work to")
def test_a_share_of_bounded_times_is_a_range(guide, report, root, run, tool, venv):
    joined = "pool-trace", "--hlo", "filtered.hlo", "--peaks", "peaks.json"
    found = json.loads(report(*joined, "--format", "json").stdout)
    (totals,) = [totals for totals in found["totals"] if totals["op_count"]]
    optimum = sum(op["optimal_ns"] * op["count"] for op in found["ops"])
    longest = sum(op["total_ns"] + op["uncertain_ns"] for op in found["ops"])
    least, most = totals["least_roofline_share"], totals["roofline_share"]
    assert totals["rates_are_bounds"] and most > least == pytest.approx(optimum / longest)
    for name in "text", "short":
        assert f"reach {least:.1%} to {most:.1%} of it" in report(*joined, "-f", name).stdout
    report(*joined, "-o", "bounded.html")
    script = venv("browser") / "bin/python", root / "tests/fixtures/report/read_sections.py"
    (page,) = json.loads(run(*script, tool("chromium"), guide[0] / "bounded.html").stdout)
    assert f"{least:.1%} to {most:.1%}" in page["jit_filtered · Steady state"]["cards"]


def test_the_options_in_the_guide_work(root, report):
    options = re.findall(r"\| `(--\w+ [\w-]+)` \|", (root / "docs/jax.md").read_text())
    assert len(options) == 4
    joined = "trace", "--hlo", "model.hlo", "--peaks", "peaks.json"
    outputs = {report(*joined, *option.split()).stdout for option in ["", *options]}
    assert len(outputs) == 5 and all("flop" in output.lower() for output in outputs)


def test_a_sort_is_charged_once_however_many_spans_it_leaves(guide, report, opmeter):
    joined = report("sort-trace", "--hlo", "ordered.hlo", "--format", "json")
    (sort,) = [op for op in json.loads(joined.stdout)["ops"] if op["type"] == "sort"]
    costs = json.loads(opmeter("cost", guide[0] / "ordered.hlo", "--format", "json").stdout)
    (once,) = [op["flops"] for op in costs["ops"] if op["name"] == sort["name"]]
    assert sort["total_flops"] == 3 * once


@pytest.mark.parametrize(
    ("modules", "cause"),
    [
        (["ordered.hlo"], "it is named jit_ordered, and the trace ran jit_model"),
        (["unoptimized.hlo"], "give the optimized module"),
        (["model.hlo", "model.hlo"], "a second module named jit_model"),
        (["peaks.json"], "peaks.json"),
        (["absent.hlo"], "absent.hlo"),
    ],
)
def test_a_wrong_module_is_an_error(report, modules, cause):
    options = [f"--hlo={module}" for module in modules]
    result = report("trace", *options, "--format", "xla-profile", status=2)
    assert cause in result.stderr and result.stdout == ""


def test_a_module_with_work_that_never_ran_is_an_error(guide, report):
    folder, _ = guide
    head, root = (folder / "model.hlo").read_text().rsplit("  ROOT ", 1)
    extra = "%more = " + root.split(" = ", 1)[1].splitlines()[0]
    (folder / "longer.hlo").write_text(f"{head}  {extra}\n  ROOT {root}")
    assert "has more, which" in report("trace", "--hlo", "longer.hlo", status=2).stderr


def test_joining_keeps_every_count_and_time(shared, opmeter, tmp_path):
    stem = shared / "traces/jax_mlp_loop"
    capture = tmp_path / "joined.opm"
    opmeter("report", f"{stem}.trace.json.gz", "--hlo", f"{stem}.hlo", "-o", capture)
    profile = json.loads(opmeter("report", capture, "--format", "json").stdout)
    ops = {op["name"]: op for op in profile["ops"]}
    with open(f"{stem}.expected.tsv") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    expected = {
        row["name"]: (int(row["count"]), round(float(row["total_us"]) * 1e3)) for row in rows
    }
    assert {name: (op["count"], op["total_ns"]) for name, op in ops.items()} == expected
    assert ops["ynn_fusion"]["flops"] == ops["ynn_fusion.4"]["flops"] == 2 * 256**3
    assert ops["wrapped_tanh"]["bytes"] == 2 * 4 * 256**2
    assert all(op.get("roofline_share") is None for op in ops.values())

    layout = opmeter("report", capture, "--format", "xla-profile").stdout
    assert re.findall(r"Execution profile for (\S+):", layout) == ["region_0.3", "main.8"]
    body = opmeter("report", capture, "-f", "xla-profile", f"--graph={ops['ynn_fusion']['graph']}")
    assert layout.startswith(body.stdout) and "6887266 cycles" in body.stdout
