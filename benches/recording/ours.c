#include "ours.h"

#include <stdlib.h>
#include <time.h>

#include <opmeter/inline.h>

#include "measure.h"
#include "watcher.h"

#define EACH_OP for (size_t lap = 0; lap < laps; lap++) for (size_t op = 0; op < ops->op_count; op++)

typedef struct state {
    opmeter_context *contexts[2];
    /* For each op, in the context that records it. */
    opmeter_event_id *ids;
    uint64_t calls, ends_heard;
    watcher top;
} state;

static state *start_with(const workload *ops, const opmeter_context_options *options, int contexts) {
    state *self = calloc(1, sizeof *self);
    self->ids = malloc(ops->op_count * sizeof *self->ids);
    for (int i = 0; i < contexts; i++) self->contexts[i] = new_context(options);
    for (size_t op = 0; contexts > 0 && op < ops->op_count; op++)
        if (opmeter_event_register(self->contexts[op % (size_t)contexts], ops->names[op],
                                   OPMETER_EVENT_OP, (int64_t)op, 0, &self->ids[op]))
            fail("%s", opmeter_last_error());
    return self;
}

static void *start_none(const workload *ops) { return start_with(ops, NULL, 0); }
static void *start_one(const workload *ops) { return start_with(ops, NULL, 1); }
static void *start_two(const workload *ops) { return start_with(ops, NULL, 2); }

static uint64_t finish(void *opaque) {
    state *self = opaque;
    uint64_t events = 0;
    for (int i = 0; i < 2 && self->contexts[i]; i++) {
        events += recorded_events(self->contexts[i]);
        opmeter_context_free(self->contexts[i]);
    }
    free(self->ids);
    free(self);
    return events;
}

/* For a subject that must record nothing: its own count of the calls. */
static uint64_t finish_unrecorded(void *opaque) {
    uint64_t calls = ((state *)opaque)->calls;
    return finish(opaque) == 0 ? calls : 0;
}

static void run_floor(void *opaque, const workload *ops, size_t laps) {
    uint64_t ticks = 0;
    EACH_OP {
        uint64_t begin = cycle_counter();
        ticks += cycle_counter() - begin;
    }
    __asm__ volatile("" : : "r"(ticks));
    ((state *)opaque)->calls += laps * ops->op_count;
}

const subject floor_subject = {"two cycle-counter reads", start_none, run_floor, NULL, finish_unrecorded, NULL, 0};

static void run_system_floor(void *opaque, const workload *ops, size_t laps) {
    struct timespec begin, end;
    EACH_OP {
        clock_gettime(CLOCK_MONOTONIC, &begin);
        clock_gettime(CLOCK_MONOTONIC, &end);
    }
    ((state *)opaque)->calls += laps * ops->op_count;
}

const subject system_floor = {"two reads of the system clock", start_none, run_system_floor, NULL, finish_unrecorded, NULL, 0};

/* Each way is written once; `mask` is 1 to alternate between two contexts, and else 0. */
#define WAY static inline __attribute__((always_inline)) void

WAY by_name(state *self, const workload *ops, size_t laps, size_t mask) {
    opmeter_context *contexts[2] = {self->contexts[0], self->contexts[1]};
    const char *const *names = ops->names;
    EACH_OP {
        opmeter_context *context = contexts[op & mask];
        opmeter_event_end(context, opmeter_event_begin(context, names[op], OPMETER_EVENT_OP, (int64_t)op, 0));
    }
}

WAY by_id(state *self, const workload *ops, size_t laps, size_t mask) {
    opmeter_context *contexts[2] = {self->contexts[0], self->contexts[1]};
    const opmeter_event_id *ids = self->ids;
    EACH_OP opmeter_event_end(contexts[op & mask], opmeter_event_begin_id(contexts[op & mask], ids[op]));
}

WAY by_handle(state *self, const workload *ops, size_t laps, size_t mask) {
    opmeter_thread *threads[2] = {opmeter_context_thread(self->contexts[0]), opmeter_context_thread(self->contexts[1])};
    const opmeter_event_id *ids = self->ids;
    EACH_OP opmeter_thread_end(threads[op & mask], opmeter_thread_begin(threads[op & mask], ids[op]));
}

WAY chained(state *self, const workload *ops, size_t laps, size_t mask) {
    opmeter_thread *threads[2] = {opmeter_context_thread(self->contexts[0]), opmeter_context_thread(self->contexts[1])};
    const opmeter_event_id *ids = self->ids;
    opmeter_span spans[2] = {0, 0};
    EACH_OP spans[op & mask] = opmeter_thread_next(threads[op & mask], spans[op & mask], ids[op]);
    for (size_t i = 0; i <= mask; i++) opmeter_thread_end(threads[i], spans[i]);
}

#define IN_ONE_AND_TWO(way)                                                                              \
    static void way##_in_one(void *self, const workload *ops, size_t laps) { way(self, ops, laps, 0); } \
    static void way##_in_two(void *self, const workload *ops, size_t laps) { way(self, ops, laps, 1); }
IN_ONE_AND_TWO(by_name)
IN_ONE_AND_TWO(by_id)
IN_ONE_AND_TWO(by_handle)
IN_ONE_AND_TWO(chained)

const subject ways[WAY_COUNT] = {
    {"by name", start_one, by_name_in_one, NULL, finish, NULL, 0},
    {"by id", start_one, by_id_in_one, NULL, finish, NULL, 0},
    {"by thread handle", start_one, by_handle_in_one, NULL, finish, NULL, 0},
    {"end and next begin in one call", start_one, chained_in_one, NULL, finish, NULL, 0},
};

const subject ways_in_two_contexts[WAY_COUNT] = {
    {"by name", start_two, by_name_in_two, NULL, finish, NULL, 0},
    {"by id", start_two, by_id_in_two, NULL, finish, NULL, 0},
    {"by thread handle", start_two, by_handle_in_two, NULL, finish, NULL, 0},
    {"end and next begin in one call", start_two, chained_in_two, NULL, finish, NULL, 0},
};

static void run_inline_check(void *opaque, const workload *ops, size_t laps) {
    state *self = opaque;
    opmeter_context *context = self->contexts[0];
    EACH_OP {
        /* As in a host, the compiler must not know the context or hoist the check. */
        __asm__ volatile("" : "+r"(context));
        opmeter_span span = OPMETER_BEGIN(context, ops->names[op], OPMETER_EVENT_OP, (int64_t)op, 0);
        __asm__ volatile("" : "+r"(span));
        OPMETER_END(context, span);
    }
    self->calls += laps * ops->op_count;
}

static void *start_stopped(const workload *ops) {
    return start_with(ops, &(opmeter_context_options){.struct_size = sizeof(opmeter_context_options), .start_stopped = 1}, 1);
}

const subject null_context = {"null context, inline check", start_none, run_inline_check, NULL, finish_unrecorded, NULL, 0};
const subject stopped_context = {"stopped context, inline check", start_stopped, run_inline_check, NULL, finish_unrecorded, NULL, 0};

static void run_passes(void *opaque, const workload *ops, size_t laps) {
    opmeter_context *context = ((state *)opaque)->contexts[0];
    EACH_OP {
        opmeter_pass_start(context, ops->names[op]);
        opmeter_pass_end(context, ops->names[op]);
    }
}

const subject pass_pair = {"a pass pair", start_one, run_passes, NULL, finish, NULL, 0};

static void run_telemetry(void *opaque, const workload *ops, size_t laps) {
    opmeter_context *context = ((state *)opaque)->contexts[0];
    EACH_OP opmeter_telemetry_report_op_event(context, ops->names[op], (int64_t)op, 0, OPMETER_CODE_OK);
}

const subject telemetry_call = {"a telemetry call", start_one, run_telemetry, NULL, finish, NULL, 0};

static uint64_t hear_begin(void *self, const opmeter_event *event) {
    (void)self, (void)event;
    return 1;
}

static void hear_end(void *self, uint64_t handle, const int64_t *metadata) {
    (void)metadata;
    ((state *)self)->ends_heard += handle;
}

static void *start_with_listener(const workload *ops) {
    state *self = start_one(ops);
    opmeter_listener listener = {.struct_size = sizeof listener, .user_data = self, .on_begin = hear_begin, .on_end = hear_end};
    if (opmeter_context_add_listener(self->contexts[0], &listener, NULL)) fail("%s", opmeter_last_error());
    return self;
}

static uint64_t finish_with_listener(void *opaque) {
    uint64_t heard = ((state *)opaque)->ends_heard;
    return finish(opaque) == heard ? heard : 0;
}

const subject with_listener = {"by name, with one listener", start_with_listener, by_name_in_one, NULL, finish_with_listener, NULL, 0};

static void *start_with_system_clock(const workload *ops) {
    return start_with(ops, &(opmeter_context_options){.struct_size = sizeof(opmeter_context_options), .clock = OPMETER_CLOCK_SYSTEM}, 1);
}

const subject with_system_clock[2] = {
    {"by name, on the system clock", start_with_system_clock, by_name_in_one, NULL, finish, NULL, 0},
    {"by id, on the system clock", start_with_system_clock, by_id_in_one, NULL, finish, NULL, 0},
};

static void *start_with_live_file(const workload *ops) {
    watcher top = choose_live_path();
    state *self = start_with(ops, &(opmeter_context_options){.struct_size = sizeof(opmeter_context_options), .live_path = top.path}, 1);
    self->top = top;
    start_watching(&self->top);
    return self;
}

static uint64_t finish_with_live_file(void *opaque) {
    stop_watching(&((state *)opaque)->top);
    return finish(opaque);
}

const subject with_live_file[2] = {
    {"by name, with a live file", start_with_live_file, by_name_in_one, NULL, finish_with_live_file, NULL, 0},
    {"by id, with a live file", start_with_live_file, by_id_in_one, NULL, finish_with_live_file, NULL, 0},
};

static void *start_with_process_memory(const workload *ops) {
    return start_with(ops, &(opmeter_context_options){.struct_size = sizeof(opmeter_context_options), .process_memory = 1}, 1);
}

const subject with_process_memory = {"by name, sampling process memory", start_with_process_memory, by_name_in_one, NULL, finish, NULL, 0};
