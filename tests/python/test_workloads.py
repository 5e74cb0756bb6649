"""Each example of docs/workloads.md, in a host whose clock moves only as this file says."""

import json

import pytest
from manual import EXAMPLES, example

PAGE = "workloads.md"

HOST = """
#include <opmeter/inline.h>
#include <pthread.h>

opmeter_context *context;
uint64_t now = 1000;
uint64_t read_clock(void *unused) { return (void)unused, now; }

struct request { opmeter_span run; };
struct fiber { opmeter_track track; opmeter_span run, wait; int is_done; };

void op_for(const char *type, int64_t index, uint64_t ns) {
    opmeter_span op = opmeter_event_begin(context, type, OPMETER_EVENT_OP, index, 0);
    now += ns;
    opmeter_event_end(context, op);
}

#define ON_A_THREAD(name, statement) \\
    void *name##_body(void *unused) { statement; return unused; } \\
    void name(void) { \\
        pthread_t thread; \\
        pthread_create(&thread, NULL, name##_body, NULL); \\
        pthread_join(thread, NULL); \\
    }

void score(struct request *request) { (void)request, now += 100; }
void run_layers(int tokens) { op_for("MATMUL", 7, 10 * tokens); }
void inline_calls(const char *function) { now += strlen(function); }
void multiply_rows(int part) { now += 100 + part; }

void resume(struct fiber *fiber) {
    if (!fiber->run) {
        fiber->run = opmeter_run_begin(context, "m", OPMETER_PHASE_STEADY);
        fiber->wait = opmeter_event_begin(context, "wait", OPMETER_EVENT_DEFAULT, -1, -1);
        return;
    }
    opmeter_event_end(context, fiber->wait);
    op_for("STEP", 0, 10);
    opmeter_run_end(context, fiber->run);
    fiber->is_done = 1;
}

struct { void (*function)(opmeter_span, int); opmeter_span op; int part; } job;
ON_A_THREAD(do_job, job.function(job.op, job.part))

/* The calling thread does the first part. */
void parallel_for(int parts, void (*function)(opmeter_span, int), opmeter_span op) {
    function(op, 0);
    job.function = function, job.op = op;
    for (job.part = 1; job.part < parts; job.part++) do_job();
}
"""

MAIN = """
int main(void) {
    opmeter_context_options options = {.struct_size = sizeof options, .now_ns = read_clock};
    if (opmeter_context_new(&options, &context)) return 1;
    if (opmeter_context_set_output(context, "json", "report.json")) return 1;
    %s
    opmeter_context_free(context);
}
"""

# A part of each example's code, and what a host needs around it: definitions, then main's body.
DRIVERS = {
    "on_arrival": (
        "struct request first, second; ON_A_THREAD(hand_off, on_turn(&second))",
        "on_arrival(&first); now += 5; on_arrival(&second); on_turn(&first); hand_off();",
    ),
    "void step": ("", "step(32); step(1); step(1);"),
    "run_inliner": ("", 'run_inliner("main"); run_inliner("helper"); run_inliner("main");'),
    "schedule": (
        "struct fiber a, b; ON_A_THREAD(elsewhere, schedule(&b))",
        "spawn(&a); spawn(&b); schedule(&a); schedule(&b); now += 100; schedule(&a); elsewhere();",
    ),
    "on_kernel_done": (
        "",
        """open_stream();
        opmeter_span op = opmeter_event_begin(context, "COPY", OPMETER_EVENT_OP, 0, 0);
        now += 500;
        on_kernel_done("gemm", 7, 1050, 1450);
        opmeter_event_end(context, op);""",
    ),
    "multiply_part": ("", "multiply();"),
    "on_deadline_missed": (
        "ON_A_THREAD(watchdog, on_deadline_missed())",
        """opmeter_event_begin(context, "STUCK", OPMETER_EVENT_OP, 2, 0);
        now += 5000;
        watchdog();""",
    ),
    "describe_projection": (
        "",
        """if (describe_projection()) return 1;
        opmeter_span run = opmeter_run_begin(context, "llm", OPMETER_PHASE_STEADY);
        run_layers(100);
        opmeter_run_end(context, run);""",
    ),
    "end_projection": (
        "",
        """for (int tokens = 1; tokens <= 3; tokens++)
            end_projection(opmeter_event_begin(context, "M", OPMETER_EVENT_OP, 7, 0), tokens);""",
    ),
}


@pytest.fixture
def report_of(run, compile_c, tmp_path):
    """Runs an example, and gives its JSON report, with what it printed under `printed`."""

    def report(part):
        definitions, body = DRIVERS[part]
        program = compile_c(HOST + example(PAGE, "c", part) + definitions + MAIN % body)
        printed = run(program, cwd=tmp_path).stdout
        found = json.loads((tmp_path / "report.json").read_text())
        assert set(found["losses"]) <= {"open_span"} and found["warnings"] == []
        return found | {"printed": printed}

    return report


def table(entries, *keys):
    return sorted(tuple(entry[key] for key in keys) for entry in entries)


def test_every_example_is_run():
    on_the_page = {one.code for one in EXAMPLES if one[:2] == (PAGE, "c")}
    assert on_the_page == {example(PAGE, "c", part) for part in DRIVERS}


def test_overlap_and_hand_off(report_of):
    report = report_of("on_arrival")
    keys = "count", "min_ns", "max_ns", "attributed_ns", "worker_ns"
    assert table(report["runs"], *keys) == [(2, 105, 200, 100, 100)]
    assert table(report["ops"], "model", "count", "total_ns") == [("ranker", 2, 200)]


def test_variants(report_of):
    report = report_of("void step")
    for entries in report["runs"], report["ops"]:
        expected = [("decode", 2, 20), ("prefill", 1, 320)]
        assert table(entries, "variant", "count", "total_ns") == expected


def test_details(report_of):
    report = report_of("run_inliner")
    assert table(report["passes"], "type", "count", "total_ns") == [("inline", 3, 14)]
    expected = [("helper", 1, 6), ("main", 2, 8)]
    assert table(report["details"], "detail", "count", "total_ns") == expected


def test_tracks(report_of):
    report = report_of("schedule")
    assert table(report["runs"], "count", "total_ns", "attributed_ns") == [(2, 230, 230)]
    assert table(report["spans"] + report["ops"], "type", "self_ns") == [
        ("STEP", 20),
        ("wait", 210),
    ]


def test_devices(report_of):
    rows = table(report_of("on_kernel_done")["ops"], "device", "type", "variant", "self_ns")
    assert rows == [("", "COPY", "", 500), ("GPU:0", "gemm", "decode", 400)]


def test_worker_time(report_of):
    rows = table(report_of("multiply_part")["ops"], "count", "total_ns", "self_ns", "worker_ns")
    assert rows == [(1, 406, 406, 306)]


def test_open_spans(report_of):
    report = report_of("on_deadline_missed")
    assert table(report["open_spans"], "type", "elapsed_ns") == [("STUCK", 5000)]
    assert any("STUCK" in line and "5.00 us" in line for line in report["printed"].splitlines())


def test_shapes_and_costs(report_of):
    (op,) = report_of("describe_projection")["ops"]
    assert (op["name"], op["layer"]) == ("ffn_up", "block 0")
    assert (op["operands"], op["results"]) == (["f32[352,128]", "f32[128]"], ["f32[352]"])
    assert (op["flops"], op["bytes"]) == (90_112, 182_144)
    assert op["flops_per_second"] == pytest.approx(90_112 / 1e-6)


def test_the_cost_of_one_call(report_of):
    assert table(report_of("end_projection")["ops"], "total_flops") == [(6 * 90_112,)]
