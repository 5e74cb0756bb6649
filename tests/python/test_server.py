"""examples/server against figures that are worked out here, from its workload and its calls."""

import json
import re
from collections import Counter
from dataclasses import dataclass

import pytest

WIDTH = 256
PROMPTS = [48, 24, 16] * 4
TOKENS = {"prefill": PROMPTS, "decode": [1] * 5 * len(PROMPTS)}
SHARDS = 4
WAIT = "wait for the device"
ON_THE_HOST = ["EMBED", "MATMUL", WAIT, "SAMPLE"]


@dataclass
class Interval:
    name: str
    variant: str
    begin: int
    worker: str | None
    end: int = 0
    detail: str = ""


@pytest.fixture(scope="module")
def source(root):
    return root / "examples/server/server.c"


@pytest.fixture(scope="module")
def server(compile_c, source):
    return compile_c(source)


@pytest.fixture(scope="module")
def watched(run, root, compile_c, source):
    """The intervals that the server's calls describe, and opmeter's report of the same process."""
    spy = root / "tests/fixtures/report/server_spy.c"
    wrapped = re.findall(r"^WRAP\(\w+, (\w+)", spy.read_text(), re.MULTILINE)
    program = compile_c(source, spy, *(f"-Wl,--wrap=opmeter_{name}" for name in wrapped))
    output = program.with_suffix(".json")
    spans, kernels, variant_of, track = {}, [], {}, 0
    for line in run(program, output).stdout.splitlines():
        match json.loads(line):
            case ["switch", _, to]:
                track = to
            case ["begin", time, span, 0, name, _]:
                if name in TOKENS:
                    variant_of[track] = name
                spans[span] = Interval(name, variant_of[track], time, None)
            case ["begin", time, span, parent, _, thread]:
                spans[span] = Interval("shard", spans[parent].variant, time, thread)
            case ["end", time, span, detail]:
                spans[span].end, spans[span].detail = time, detail
            case ["kernel", _, duration]:
                kernels.append(Interval("ATTENTION", variant_of[track], 0, None, duration))
            case other:
                pytest.fail(f"the spy printed {other}")
    return [*spans.values(), *kernels], json.loads(output.read_text())


def one(entries, **keys):
    (entry,) = [entry for entry in entries if keys.items() <= entry.items()]
    return entry


@pytest.mark.parametrize("variant", TOKENS)
def test_every_time_is_what_the_calls_add_up_to(watched, variant):
    intervals, report = watched
    rows = report["ops"] + report["spans"]

    def named(name):
        return [each for each in intervals if (each.variant, each.name) == (variant, name)]

    def times(name, detail=None):
        return [each.end - each.begin for each in named(name) if detail in (None, each.detail)]

    def check_series(entry, series):
        found = [entry[key] for key in ("count", "total_ns", "min_ns", "max_ns")]
        assert found == [len(series), sum(series), min(series), max(series)]

    runs = one(report["runs"], variant=variant)
    attributed = sum(sum(times(name)) for name in ON_THE_HOST)
    check_series(runs, times(variant))
    assert (runs["attributed_ns"], runs["overlap_ns"], runs["worker_ns"]) == (attributed, 0, None)
    assert runs["unattributed_ns"] == sum(times(variant)) - attributed

    for name in ON_THE_HOST:
        row = one(rows, variant=variant, type=name, device="")
        check_series(row, times(name))
        assert row["self_ns"] == sum(times(name))
        assert row["self_share"] == pytest.approx(sum(times(name)) / sum(times(variant)))

    matmul = one(rows, variant=variant, type="MATMUL")
    assert len(times("shard")) == SHARDS * len(TOKENS[variant])
    assert matmul["worker_ns"] == sum(times("shard"))
    assert matmul["worker_threads"] == len({shard.worker for shard in named("shard")})
    for shape in {f"{tokens}x{WIDTH}" for tokens in TOKENS[variant]}:
        detail = one(report["details"], variant=variant, detail=shape)
        assert detail["total_ns"] == detail["self_ns"] == sum(times("MATMUL", shape))

    kernel = one(rows, variant=variant, type="ATTENTION", device="NPU:0")
    check_series(kernel, times("ATTENTION"))
    assert kernel["self_share"] == 1
    on_device = one(report["totals"], variant=variant, device="NPU:0")
    assert on_device["ops_self_ns"] == sum(times("ATTENTION"))


def test_the_runs_overlap(watched):
    runs = [each for each in watched[0] if each.name in TOKENS]
    assert max(sum(run.begin <= at.begin < run.end for run in runs) for at in runs) == 3


def test_counts_and_costs_follow_from_the_workload(run, server, tmp_path):
    """This is the example as it stands, on the clock that has a fast path."""
    run(server, tmp_path / "run.json")
    report = json.loads((tmp_path / "run.json").read_text())
    assert (report["losses"], report["warnings"], report["open_spans"]) == ({}, [], [])
    for variant, tokens in TOKENS.items():
        rows = [row for row in report["ops"] + report["spans"] if row["variant"] == variant]
        calls = sorted((row["device"], row["type"], row["count"]) for row in rows)
        expected = [("", name) for name in sorted(ON_THE_HOST)] + [("NPU:0", "ATTENTION")]
        assert calls == [(*row, len(tokens)) for row in expected]

        runs = one(report["runs"], variant=variant, model="toy", count=len(tokens))
        on_host = sum(row["self_ns"] for row in rows if not row["device"])
        assert on_host + runs["unattributed_ns"] == runs["total_ns"]

        totals = one(report["totals"], variant=variant, device="")
        assert totals["total_flops"] == sum(2 * count * WIDTH**2 for count in tokens)
        assert totals["total_bytes"] == sum(4 * (WIDTH**2 + 2 * count * WIDTH) for count in tokens)

        details = [each for each in report["details"] if each["variant"] == variant]
        shapes = Counter(f"{count}x{WIDTH}" for count in tokens)
        assert {each["detail"]: each["count"] for each in details} == shapes


def test_the_text_has_each_variant_with_its_pool_device_and_details(run, server):
    reports = re.split(r"^(?=opmeter profile of )", run(server).stdout, flags=re.MULTILINE)[1:]
    assert len(reports) == len(TOKENS)
    for variant, tokens in TOKENS.items():
        (text,) = [text for text in reports if variant in text.splitlines()[0]]
        assert re.search(rf"runs +{len(tokens)},", text)
        for part in ["Thread pools", "NPU:0", f"{tokens[0]}x{WIDTH}"]:
            assert part in text
    assert all(float(share) <= 100 for share in re.findall(r"([\d.]+)%", "".join(reports)))
