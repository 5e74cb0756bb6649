"""llama.cpp's stock programs under `opmeter run`."""

import json
import re

import pytest
from run_hosts import runs_of, total, warnings_of

pytestmark = pytest.mark.heavy

# SmolLM2-135M.
MODEL, BLOCKS, WIDTH, KEY_WIDTH, HIDDEN = "smollm2-135m (llama.cpp)", 30, 576, 192, 1536
PROMPT = "-p", "The capital of France is", "-t", "1"


@pytest.fixture(params=["9222", "6999"])
def programs(request, host_env):
    return host_env(f"llama.cpp-{request.param}") / "bin"


@pytest.fixture
def model(real_model):
    return "-m", real_model("smollm2.gguf")


def test_llama_bench_agrees_on_tokens_and_rates(attached, programs, model, opmeter):
    options = "-p", "16", "-n", "8", "-r", "3", "-t", "1", "-fa", "1", "-o", "json"
    result = attached(programs / "llama-bench", *model, *options)
    assert runs_of(result.report) == {(MODEL, "prefill"): 3, (MODEL, "decode"): 24}
    words = "report", result.capture, "--layers", "blk.#.ffn,attn", "-f", "json"
    layers = [
        row for row in json.loads(opmeter(*words).stdout)["ops"] if row["variant"] == "decode"
    ]
    flops = total(layers, "total_flops", "name")
    assert set(flops) == {"attn", "(other)", *(f"blk.{block}.ffn" for block in range(BLOCKS))}
    assert flops["blk.7.ffn"] == pytest.approx(24 * 3 * 2 * WIDTH * HIDDEN, rel=0.01)
    runs = {runs["variant"]: runs for runs in result.report["runs"]}
    for variant, own in zip(["prefill", "decode"], json.loads(result.stdout), strict=True):
        assert runs[variant]["tokens"] == 3 * (own["n_prompt"] + own["n_gen"])
        # Its own time is of the same graphs, and of building them.
        assert 0.5 < runs[variant]["total_ns"] / sum(own["samples_ns"]) < 1
        assert runs[variant]["tokens_per_second"] == pytest.approx(
            runs[variant]["tokens"] / runs[variant]["total_ns"] * 1e9
        )

    for variant, tokens in ("prefill", 48), ("decode", 24):
        products = [
            op for op in result.report["ops"] if (op["variant"], op["type"]) == (variant, "MUL_MAT")
        ]
        flops = total(products, "total_flops", "layer")
        # The last block's feed-forward only gets the tokens whose logits are wanted.
        for block in range(BLOCKS - 1):
            assert flops[f"blk.{block}.attn"] == tokens * 2 * WIDTH * 2 * (WIDTH + KEY_WIDTH)
            assert flops[f"blk.{block}.ffn"] == tokens * 2 * WIDTH * 3 * HIDDEN
    assert warnings_of(result.report) == ""


@pytest.mark.parametrize("budget", [[], ["--overhead", "0.01"]])
def test_the_text_is_unchanged(unchanged, programs, model, budget):
    result = unchanged(programs / "llama-simple", *model, "-n", "24", PROMPT[1], options=budget)
    assert "Paris" in result.stdout
    (decode,) = result.report["runs"]
    assert (decode["variant"], decode["count"]) == ("decode", 22)
    assert {op["count"] for op in result.report["ops"]} == {decode["sampled_count"]}
    assert (decode["sampled_count"] < 22) == bool(budget)


@pytest.mark.sanitized
def test_a_programs_own_callback_sees_the_same_values(run, attached, programs, model):
    def nodes(result):
        return [
            line
            for line in (result.stdout + result.stderr).splitlines()
            if re.search(r"ggml_debug|cb_eval|sum =", line)
        ]

    command = programs / "llama-eval-callback", *model, *PROMPT
    result = attached(*command)
    assert nodes(result) == nodes(run(*command)) != []
    own = sum(" MUL_MAT(" in line for line in nodes(result))
    assert total(result.report["warmup"]["ops"], "count")["MUL_MAT"] == own > 7 * BLOCKS


def test_tokens_of_several_sequences_are_decoding(attached, programs, model):
    options = "-c", "256", "-npp", "8", "-ntg", "5", "-npl", "4", "-t", "1"
    report = attached(programs / "llama-batched-bench", *model, *options).report
    (decode,) = [runs for runs in report["runs"] if runs["variant"] == "decode"]
    assert (decode["count"], decode["tokens"]) == (4, 16)
