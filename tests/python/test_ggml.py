"""The ggml callback, against conda-forge's llama.cpp."""

import json
import re

import pytest
from manual import example

# The model of tests/fixtures/ggml/llama.c.
BLOCKS, WIDTH, HIDDEN, VOCABULARY, CACHE, STEPS = 2, 64, 160, 48, 256, 4


@pytest.fixture(scope="module")
def prefix(host_env):
    return host_env("llama.cpp-9222")


@pytest.fixture(scope="module")
def build(root, prefix, compile_c):
    def program(name, prefix=prefix, libraries=("-lllama", "-lggml")):
        paths = "-isystem", f"{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"
        source = root / "tests/fixtures/ggml" / name
        return compile_c(source, *paths, *libraries, "-lggml-base", "-lggml-cpu")

    return program


@pytest.fixture(scope="module")
def decode(build, run, tmp_path_factory):
    """Gives the capture of a prompt and three tokens, whose logits the program found unchanged."""
    program, folder = build("llama.c"), tmp_path_factory.mktemp("llama")

    def capture(attention, prompt, *more):
        path = folder / f"{attention}-{prompt}-{len(more)}.opm"
        if not path.exists():
            run(program, folder / "model.gguf", path, attention, str(prompt), *more)
        return path

    return capture


@pytest.fixture
def report(opmeter):
    return lambda *args: json.loads(opmeter("report", "--format=json", *args).stdout)


def flops(ops, op_type, layer):
    return sum(op["total_flops"] for op in ops if (op["type"], op["layer"]) == (op_type, layer))


@pytest.mark.parametrize("attention", ["plain", "flash"])
def test_attention_and_feed_forward_matmuls_are_told_apart(decode, report, attention):
    profile = report(decode(attention, 5))
    ops, tokens = profile["ops"], 5 + STEPS - 1
    projections, scores = tokens * 4 * 2 * WIDTH * WIDTH, tokens * 2 * 2 * WIDTH * CACHE
    for block in range(BLOCKS):
        found = [flops(ops, kind, f"blk.{block}.attn") for kind in ("MUL_MAT", "FLASH_ATTN_EXT")]
        assert found == (
            [projections, scores] if attention == "flash" else [projections + scores, 0]
        )
        assert flops(ops, "MUL_MAT", f"blk.{block}.ffn") == tokens * 3 * 2 * WIDTH * HIDDEN
    assert flops(ops, "MUL_MAT", None) == tokens * 2 * WIDTH * VOCABULARY
    assert all(op["bytes"] for op in ops) and not any(profile["losses"].values())


def test_bytes_count_only_what_a_node_touches(decode, report):
    ops = report(decode("plain", 1))["ops"]

    def one(op_type, name):
        (op,) = [op for op in ops if op["type"] == op_type and name in op["name"]]
        return op

    up = one("MUL_MAT", "ffn_up-0")
    assert (up["operands"], up["results"]) == (["q8_0[64,160]", "f32[64]"], ["f32[160]"])
    assert up["bytes"] == WIDTH * HIDDEN // 32 * 34 + 4 * WIDTH + 4 * HIDDEN
    assert one("GET_ROWS", "embd")["bytes"] == 4 * WIDTH + 4 + 4 * WIDTH
    assert one("SET_ROWS", "cache_k_l0")["bytes"] == 4 * WIDTH + 8 + 2 * WIDTH


def test_a_node_keeps_its_row_across_rebuilds_and_processes(decode, report):
    assert {op["count"] for op in report(decode("plain", 5))["ops"]} == {STEPS}
    assert {op["count"] for op in report(decode("plain", 5), decode("plain", 1))["ops"]} == {
        2 * STEPS
    }
    # Flash attention shifts every later node's place in the graph.
    both = report(decode("plain", 5), decode("flash", 5))["ops"]
    assert {op["count"] for op in both if ".ffn" in (op["layer"] or "")} == {2 * STEPS}


@pytest.mark.parametrize("prompt", [1, 5])
def test_each_variant_has_its_own_runs_rows_and_shapes(decode, report, prompt):
    profile = report(decode("plain", prompt, "variants"))
    assert {run["variant"]: run["count"] for run in profile["runs"]} == {"prefill": 1, "decode": 3}
    assert {
        op["variant"]: (op["count"], op["flops"], op["results"])
        for op in profile["ops"]
        if op["name"] == "ffn_up-0"
    } == {
        "prefill": (
            1,
            prompt * 2 * WIDTH * HIDDEN,
            ["f32[160,5]" if prompt == 5 else "f32[160]"],
        ),
        "decode": (3, 2 * WIDTH * HIDDEN, ["f32[160]"]),
    }


def test_a_graph_without_names(build, run):
    ops = json.loads(run(build("unnamed.cpp")).stdout)["ops"]
    by_type = {op["type"]: op for op in ops}
    assert sorted(op["type"] for op in ops) == [
        "ARGSORT",
        *["MUL_MAT"] * 3,
        "MUL_MAT_ID",
        *["RELU"] * 3,
    ]
    assert {(op["model"], op["count"]) for op in ops} == {("mlp", 2)}
    assert by_type["MUL_MAT"]["total_flops"] == 4 * 2 * 16 * 16
    assert by_type["MUL_MAT"]["results"] == ["f32[16,3]"]
    experts = by_type["MUL_MAT_ID"]
    assert experts["total_flops"] == 4 * 2 * 2 * 16 * 8
    assert experts["total_bytes"] == 4 * 4 * (2 * 16 * 8 + 16 + 2 + 2 * 8)
    assert by_type["ARGSORT"]["flops"] is None


def test_a_node_counts_only_when_it_is_computed(build, run):
    ops = json.loads(run(build("branches.c")).stdout)["ops"]
    assert {op["name"]: (op["count"], op["total_flops"]) for op in ops} == {
        "product-0": (3, 3 * 2 * 8**3),
        "relu-0": (3, 3 * 8**2),
        "product-1": (1, 2 * 16**3),
        "relu-1": (1, 16**2),
    }


@pytest.mark.parametrize("beginning", ["own", "plain"])
def test_an_unsampled_run_is_neither_split_nor_described(beginning, build, run):
    found = json.loads(run(build("budget.c"), beginning).stdout)
    [runs] = found["runs"]
    assert 5 <= runs["sampled_count"] < runs["count"] / 3 and not found["losses"]
    rows = [(op["count"], op["results"], op["flops"]) for op in found["ops"]]
    assert rows == [(runs["sampled_count"], ["f32[8]"], 8)] * 6


def test_a_ggml_without_the_compute_flag_has_all_its_nodes(host_env, build, run):
    old = host_env("llama.cpp-6999")
    assert "GGML_TENSOR_FLAG_COMPUTE" not in (old / "include/ggml.h").read_text()

    def rows(program):
        ops = json.loads(run(program).stdout)["ops"]
        return sorted((op["type"], op["count"], op["total_flops"]) for op in ops)

    found = rows(build("unnamed.cpp", old, libraries=()))
    assert len(found) == 8 and found == rows(build("unnamed.cpp"))


def test_the_callback_needs_no_symbol_of_the_library(prefix, stage, run, tool, tmp_path):
    source = """
        #include <opmeter/ggml.h>
        opmeter_ggml *make(opmeter_context *context) { return opmeter_ggml_new(context, NULL); }
        bool (*callback)(struct ggml_tensor *, bool, void *) = opmeter_ggml_callback;
    """
    includes = "-isystem", f"{prefix}/include", f"-I{stage}/include"
    run("cc", "-std=c99", *includes, "-xc", "-", "-c", "-o", tmp_path / "host.o", input=source)
    needed = run(tool("nm"), "--undefined-only", tmp_path / "host.o").stdout
    assert "ggml_op_desc" in needed
    assert "opmeter" not in needed


def test_the_example_in_the_docs_compiles(prefix, stage, run):
    code = example("ggml.md", "c")
    includes = "".join(re.findall(r"^#include .*\n", code, re.MULTILINE))
    source = f"{includes}int f(struct llama_model *model, llama_batch batch) {{\n{code}return 0;}}"
    options = "-fsyntax-only", "-Wall", "-Werror", "-isystem", f"{prefix}/include"
    run("cc", *options, f"-I{stage}/include", "-xc", "-", input=source)


def test_convolutions_and_outer_products_cost_the_multiply_adds_that_ggml_did(build, run, tmp_path):
    printed = run(build("products.cpp"), tmp_path / "report.json").stdout
    done = {name: int(count) for name, count in map(str.split, printed.splitlines())}
    ops = {op["name"]: op for op in json.loads((tmp_path / "report.json").read_text())["ops"]}
    assert {name: op["type"] for name, op in ops.items()} == {
        "conv": "CONV_2D",
        "padded": "CONV_2D",
        "depthwise": "CONV_2D_DW",
        "outer": "OUT_PROD",
        "batched": "OUT_PROD",
    }
    # Taps that fall on padding add nothing to a result, but they are counted.
    assert ops["padded"]["flops"] == 2 * (9 * 7 * 4) * (3 * 5 * 2) > 2 * done.pop("padded")
    assert {name: ops[name]["flops"] for name in done} == {name: 2 * done[name] for name in done}
    assert ops["conv"]["bytes"] == 4 * (3 * 4 * 5 * 7 + 17 * 13 * 5 * 2 + 8 * 7 * 7 * 2)
    assert ops["outer"]["bytes"] == 4 * (5 * 7 + 3 * 7 + 5 * 3)
