/* Variants, devices, workers, details and open spans, from the recording calls to the tables and to text. */
#include <pthread.h>

#include "sample.h"

static uint64_t now = 1000;
static opmeter_context *context;
static opmeter_profile *profile;

static int is(opmeter_str actual, const char *text) {
    return actual.data && actual.size == strlen(text) && memcmp(actual.data, text, actual.size) == 0;
}

static size_t count(uint32_t table) {
    size_t entries;
    CHECK_OK(opmeter_profile_count(profile, table, &entries));
    return entries;
}

static opmeter_row row_at(size_t index) {
    opmeter_row row = {.struct_size = sizeof row};
    CHECK_OK(opmeter_profile_get_row(profile, index, &row));
    return row;
}

static opmeter_row find_row(const char *type) {
    for (size_t i = 0; i < count(OPMETER_TABLE_ROWS); i++)
        if (is(row_at(i).id.op_type, type)) return row_at(i);
    FAIL("there is no row for %s", type);
}

static opmeter_thread_entry thread_at(size_t index) {
    opmeter_thread_entry thread = {.struct_size = sizeof thread};
    CHECK_OK(opmeter_profile_get_thread(profile, index, &thread));
    return thread;
}

typedef struct {
    opmeter_span parent;
    const char *name;
} task;

static void *work(void *argument) {
    const task *given = argument;
    opmeter_span span = opmeter_event_begin_child(context, given->parent, given->name, OPMETER_EVENT_DEFAULT, -1, -1);
    now += 300;
    opmeter_event_end(context, span);
    return NULL;
}

static void on_another_thread(task given) {
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, work, &given), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

/* A run of 700 ns, with a pooled op, a worker of its own and a kernel. Then a run that is stuck. */
static void record(void) {
    opmeter_track stream = opmeter_track_begin(context, "stream", "GPU:0");
    opmeter_span run = opmeter_run_begin_variant(context, "llm", "prefill", OPMETER_PHASE_STEADY);
    opmeter_span dot = opmeter_event_begin(context, "dot", OPMETER_EVENT_OP, 0, 0);
    now += 100;
    on_another_thread((task){dot, "tile"});
    opmeter_event_details details = {.struct_size = sizeof details, .detail = str("8x64")};
    opmeter_event_end_with(context, dot, &details);
    on_another_thread((task){run, "sample"});
    opmeter_track_event kernel = {.struct_size = sizeof kernel, .op_type = str("gemm"), .kind = OPMETER_EVENT_OP,
                                  .op_index = 1, .start_ns = now, .duration_ns = 9000};
    opmeter_track_add(context, stream, &kernel);
    opmeter_run_end(context, run);

    opmeter_run_begin_variant(context, "llm", "decode", OPMETER_PHASE_STEADY);
    now += 5;
    opmeter_event_begin(context, "attend", OPMETER_EVENT_OP, 2, 0);
    now += 50;
}

static void rows_runs_and_details(void) {
    opmeter_row dot = find_row("dot"), tile = find_row("tile"), gemm = find_row("gemm");
    CHECK(is(dot.variant, "prefill") && is(dot.device, "") && dot.self_ns == 400);
    CHECK(dot.worker_ns == 300 && dot.worker_threads == 1 && dot.helping_ns == 0);
    CHECK(tile.helping_ns == 300 && tile.worker_threads == 0 && find_row("sample").helping_ns == 0);
    CHECK(is(gemm.variant, "prefill") && is(gemm.device, "GPU:0") && gemm.self_ns == 9000);

    opmeter_run_entry run = {.struct_size = sizeof run};
    CHECK_OK(opmeter_profile_get_run(profile, count(OPMETER_TABLE_RUNS) - 1, &run));
    CHECK(is(run.variant, "prefill") && run.attributed_ns == 400 && run.worker_ns == 300 && run.worker_threads == 1);

    opmeter_detail_entry detail = {.struct_size = sizeof detail};
    CHECK_EQ(count(OPMETER_TABLE_DETAILS), 1);
    CHECK_OK(opmeter_profile_get_detail(profile, 0, &detail));
    CHECK(is(detail.detail, "8x64") && is(row_at(detail.row).id.op_type, "dot"));
    CHECK(detail.count == 1 && detail.total_ns == 400 && detail.self_ns == 400 && !detail.is_partial);
    CHECK_EQ(opmeter_profile_get_detail(profile, 1, &detail), OPMETER_ERROR_NOT_FOUND);
}

static void open_spans_and_tracks(void) {
    opmeter_open_span_entry span = {.struct_size = sizeof span};
    CHECK_EQ(count(OPMETER_TABLE_OPEN_SPANS), 2);
    CHECK_OK(opmeter_profile_get_open_span(profile, 0, &span));
    CHECK(span.id.kind == OPMETER_EVENT_RUN && span.elapsed_ns == 55);
    CHECK_OK(opmeter_profile_get_open_span(profile, 1, &span));
    CHECK(is(span.id.name, "attend") && is(span.variant, "decode") && span.elapsed_ns == 50);
    CHECK(!thread_at(span.thread).is_track && thread_at(span.thread).attributed_ns == 400);
    CHECK_EQ(opmeter_profile_get_open_span(profile, 2, &span), OPMETER_ERROR_NOT_FOUND);

    int kernels = 0;
    for (size_t i = 0; i < count(OPMETER_TABLE_TIMELINE); i++) {
        opmeter_timeline_entry event = {.struct_size = sizeof event};
        CHECK_OK(opmeter_profile_get_event(profile, i, &event));
        if (!is(event.device, "GPU:0")) continue;
        opmeter_thread_entry track = thread_at(event.thread);
        CHECK(is(event.variant, "prefill") && track.is_track && is(track.name, "stream") && is(track.device, "GPU:0"));
        kernels++;
    }
    CHECK_EQ(kernels, 1);
}

static void text(void) {
    static const char *const parts[] = {"attend 0:2, for 50 ns", "variant prefill", "GPU:0: busy for 9.00 us",
                                        "300 ns of the runs' work", "57.1%", "42.9%", "75.0%  dot 0:0", "8x64"};
    opmeter_buffer *buffer;
    CHECK_OK(opmeter_profile_write_buffer(profile, "text", NULL, &buffer));
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) CHECK_CONTAINS(opmeter_buffer_data(buffer), parts[i]);
    opmeter_buffer_free(buffer);
}

int main(void) {
    opmeter_context_options options = {.struct_size = sizeof options, .now_ns = read_clock, .clock_data = &now};
    CHECK_OK(opmeter_context_new(&options, &context));
    record();
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    opmeter_context_free(context);
    rows_runs_and_details();
    open_spans_and_tracks();
    text();
    opmeter_profile_free(profile);
    return 0;
}
