/* Fails each allocation of a recording in turn, by standing in for glibc's allocator. */
#include <errno.h>

#include "host.h"

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

/* The allocations numbered from `first_failure` to `last_failure` fail. */
static long allocations, first_failure, last_failure;

static int fails(void) { return ++allocations >= first_failure && allocations <= last_failure; }

void *malloc(size_t size) { return fails() ? NULL : __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return fails() ? NULL : __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return fails() ? NULL : __libc_realloc(old, size); }

int posix_memalign(void **out, size_t alignment, size_t size) {
    *out = fails() ? NULL : __libc_memalign(alignment, size);
    return *out ? 0 : ENOMEM;
}

enum { OPS = 300, DEPTH = 70, EVENTS = OPS + DEPTH + 5 };

static void record_everything(opmeter_context *context, opmeter_event_id id) {
    opmeter_event_details details = {sizeof details, OPMETER_GIVEN_MEMORY | OPMETER_GIVEN_FLOPS | OPMETER_GIVEN_BYTES,
                                     .memory_bytes = 1, .flops = 2, .bytes = 3};
    opmeter_span run = opmeter_run_begin(context, "model", OPMETER_PHASE_STEADY), nested[DEPTH];
    for (int i = 0; i < OPS; i++) op(context, "op", i % 20);
    for (int i = 0; i < DEPTH; i++) nested[i] = opmeter_event_begin(context, "nested", OPMETER_EVENT_DEFAULT, -1, -1);
    for (int i = 0; i < DEPTH; i++) opmeter_event_end_with_metadata(context, nested[i], 1, 2);
    opmeter_event_end_with(context, opmeter_event_begin_child(context, run, "child", OPMETER_EVENT_OP, 30, 0), &details);
    opmeter_event_add_with(context, "added", OPMETER_EVENT_DELEGATE_OP, 5, 0, 0, &details);
    opmeter_event_end(context, opmeter_event_begin_id(context, id));
    opmeter_thread *thread = opmeter_context_thread(context);
    opmeter_thread_end(thread, opmeter_thread_begin(thread, id));
    opmeter_pass_start(context, "pass");
    opmeter_pass_fail(context, "pass", "error");
    opmeter_pass_add_sizes(context, "pass", 2, 1);
    opmeter_pair pair = {{"key", 3}, {"value", 5}};
    opmeter_telemetry_report_op_event(context, "status", 1, 0, OPMETER_CODE_ERROR);
    opmeter_telemetry_report_setting_pairs(context, "settings", 0, &pair, 1);
    opmeter_run_end(context, run);
}

enum { SERVED = 12 };

/* Overlapping runs of two variants, each with a detail on a track and three nested kernels on a device. */
static void serve(opmeter_context *context, opmeter_event_id id) {
    opmeter_event_details details = {.struct_size = sizeof details, .detail = {"a detail of more than one record", 32}};
    opmeter_track stream = opmeter_track_begin(context, "stream", "GPU:0");
    opmeter_span runs[2];
    for (int i = 0; i < 2; i++) runs[i] = opmeter_run_begin_variant(context, "model", i ? "decode" : "prefill", 0);
    for (int i = 0; i < 2; i++) {
        opmeter_track track = opmeter_track_begin(context, "request", NULL);
        opmeter_track_switch(context, track);
        opmeter_span outer = opmeter_event_begin_child(context, runs[i], "outer", OPMETER_EVENT_PASS, -1, -1);
        opmeter_span inner = opmeter_event_begin_id(context, id);
        opmeter_event_end_with(context, opmeter_event_begin_id(context, id), &details);
        opmeter_event_end_with(context, inner, &details);
        opmeter_event_end_with(context, outer, &details);
        opmeter_track_end(context, track);
        for (uint64_t ns = 1; ns <= 3; ns++) {
            opmeter_track_event kernel = {.struct_size = sizeof kernel, .op_type = {"gemm", 4}, .kind = OPMETER_EVENT_OP,
                                          .start_ns = 10 * i, .duration_ns = ns, .details = &details};
            opmeter_track_add(context, stream, &kernel);
        }
        opmeter_run_end(context, runs[i]);
    }
}

static void reset_too(opmeter_context *context, opmeter_event_id id) {
    record_everything(context, id);
    opmeter_context_stop(context);
    opmeter_context_reset(context);
    opmeter_context_start(context);
}

static uint64_t on_begin(void *data, const opmeter_event *event) { return data != event; }

/* Returns whether the recording got as far as the allocation that was to fail. */
static int survives(void (*record)(opmeter_context *, opmeter_event_id), long first, long last, int is_heard) {
    opmeter_context *context = real_context(0);
    opmeter_event_id id;
    CHECK_OK(opmeter_event_register(context, "by id", OPMETER_EVENT_OP, 31, 0, &id));
    opmeter_listener listener = {.struct_size = sizeof listener, .on_begin = on_begin};
    opmeter_listener_id listener_id;
    if (is_heard) CHECK_OK(opmeter_context_add_listener(context, &listener, &listener_id));

    allocations = 0, first_failure = first, last_failure = last;
    record(context, id);
    int did_fail = allocations >= first;
    last_failure = 0;

    look_at(context);
    uint64_t kept = all_rows().count;
    uint64_t all = record == serve ? SERVED : EVENTS;
    if (record != reset_too && kept != all && !(kept < all && lost("out_of_memory") + lost("abandoned_span")))
        FAIL("failing allocations %ld to %ld left %d of %d events:\n%s", first, last, (int)kept, (int)all, report("text"));
    /* With memory back, so is recording. */
    opmeter_context_reset(context);
    record_everything(context, id);
    look_at(context);
    CHECK_EQ(all_rows().count, EVENTS);
    release(context);
    return did_fail;
}

static void skip_a_checkpoint(void) {
    opmeter_context *context = real_context(0);
    opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_STEADY);
    CHECK_OK(opmeter_context_set_checkpoint(context, NULL, "checkpoint.opm", 0));
    allocations = 0, first_failure = 1, last_failure = 1L << 30;
    opmeter_run_end(context, run);
    last_failure = 0;
    look_at(context);
    CHECK_EQ(lost("checkpoint_failed"), 1);
    release(context);
}

int main(void) {
    skip_a_checkpoint();
    for (int is_heard = 0; is_heard < 2; is_heard++) {
        long nth = 1;
        while (survives(record_everything, nth, nth, is_heard)) {
            survives(record_everything, nth, 1L << 30, is_heard);
            survives(reset_too, nth, 1L << 30, is_heard);
            nth += 10 / scaled(10);
        }
        CHECK(nth > 10);
        for (nth = 1; survives(serve, nth, nth, is_heard); nth += 10 / scaled(10)) survives(serve, nth, 1L << 30, is_heard);
        CHECK(nth > 10);
    }
}
