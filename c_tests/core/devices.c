/* Events that a host adds to a device's track. They bring their own times, which are exact on either clock. */
#include <opmeter/inline.h>

#include "workload.h"

static opmeter_track_event kernel(const char *type, int64_t index, uint64_t start_ns, uint64_t duration_ns) {
    return (opmeter_track_event){.struct_size = sizeof(opmeter_track_event), .op_type = opmeter_str_of(type),
                                 .kind = OPMETER_EVENT_OP, .op_index = index, .start_ns = start_ns,
                                 .duration_ns = duration_ns};
}

static void add(opmeter_context *context, opmeter_track track, opmeter_track_event event) {
    opmeter_track_add(context, track, &event);
}

WORKLOAD(a_kernel_takes_no_time_from_the_host, 2 * MIB) {
    opmeter_track stream = opmeter_track_begin(context, "stream", "GPU:0");
    opmeter_span run = opmeter_run_begin_variant(context, "m", "decode", OPMETER_PHASE_WARMUP);
    op_for(context, "launch", 0, 10);
    opmeter_span op = opmeter_event_begin(context, "cpu_op", OPMETER_EVENT_OP, 1, 0);
    now += 5000;
    add(context, stream, kernel("gemm", 0, 1010, 4000000000));
    opmeter_event_end(context, op);
    opmeter_run_end(context, run);
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(row_of("cpu_op").self_ns, row_of("cpu_op").time.total_ns);
    CHECK_NS(row_of("cpu_op").self_ns, 5000);
    CHECK_EQ(figure("warmup.ops", "self_ns", "type=gemm model=m variant=decode device=GPU:0"), 4000000000);
    CHECK_EQ(figure("warmup.runs", "attributed_ns", "overlap_ns=0 worker_ns=null"), figure("warmup.ops", "self_ns", "device="));
}

WORKLOAD(devices_have_their_own_rows_and_streams_share_them, 4 * MIB) {
    const char *devices[] = {"GPU:0", "GPU:0", "GPU:1", NULL};
    for (int i = 0; i < 4; i++) {
        opmeter_track stream = opmeter_track_begin(context, "stream", devices[i]);
        add(context, stream, kernel("gemm", 0, 1000, 100 >> i));
        /* The next stream takes over this one's memory, but its event is not inside this one's. */
        opmeter_track_end(context, stream);
    }
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(figure("ops", "self_ns", "device=GPU:0 count=2 total_ns=150"), 150);
    CHECK_EQ(figure("ops", "self_ns", "device=GPU:1"), 25);
    CHECK_EQ(figure("ops", "self_ns", "device="), 12);
}

WORKLOAD(an_event_that_comes_late_names_its_run, 2 * MIB) {
    opmeter_track stream = opmeter_track_begin(context, "stream", "GPU:0");
    opmeter_event_details details = {.struct_size = sizeof details, .given = OPMETER_GIVEN_FLOPS, .flops = 64,
                                     .detail = OPMETER_STR("8x8")};
    opmeter_track_event late = kernel("gemm", 0, 1000, 100);
    late.model = OPMETER_STR("m"), late.variant = OPMETER_STR("prefill"), late.details = &details;
    opmeter_span run = begin_run(context, "other");
    add(context, stream, late);
    opmeter_run_end(context, run);
    add(context, stream, kernel("idle", 1, 2000, 5));
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(entries("ops", "type=gemm model=m variant=prefill flops=64") + entries("ops", "type=idle model="), 2);
    CHECK_EQ(figure("details", "total_ns", "device=GPU:0 detail=8x8"), 100);
    CHECK_EQ(entries("runs", ALL), 1);
}

/* A step of 1000 holds two layers of 400, and each of those two kernels of 150. Some share an end with the next outer. */
static void add_steps(opmeter_context *context, const int order[7]) {
    static const struct {
        const char *type;
        uint64_t start_ns, duration_ns;
    } events[] = {{"step", 0, 1000},  {"layer", 0, 400},  {"gemm", 0, 150},  {"gemm", 200, 150},
                  {"layer", 600, 400}, {"gemm", 650, 150}, {"gemm", 850, 150}};
    opmeter_track stream = opmeter_track_begin(context, "stream", "GPU:0");
    opmeter_event_details details = {.struct_size = sizeof details, .detail = OPMETER_STR("all")};
    int steps = scaled(3000);
    for (int i = 0; i < 7 * steps; i++) {
        int at = order[i % 7];
        opmeter_track_event event = kernel(events[at].type, -1, 1000 * (i / 7) + events[at].start_ns, events[at].duration_ns);
        event.details = &details;
        add(context, stream, event);
    }
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(row_of("step").time.total_ns, 1000 * steps);
    CHECK_EQ(row_of("step").self_ns, 200 * steps);
    CHECK_EQ(row_of("layer").self_ns, 200 * steps);
    CHECK_EQ(row_of("gemm").self_ns, 600 * steps);
    CHECK_EQ(figure("details", "self_ns", "type=layer"), 200 * steps);
}

WORKLOAD(nested_events_come_as_they_began, 2 * MIB) { add_steps(context, (int[]){0, 1, 2, 3, 4, 5, 6}); }
WORKLOAD(nested_events_come_as_they_ended, 2 * MIB) { add_steps(context, (int[]){2, 3, 1, 5, 6, 4, 0}); }

WORKLOAD(an_event_ends_after_thousands_inside_it, 2 * MIB) {
    opmeter_track stream = opmeter_track_begin(context, "stream", "GPU:0");
    for (uint64_t start_ns = 1000; start_ns < 400000; start_ns += 100000) {
        for (int i = 0; i < 10000; i++) add(context, stream, kernel("gemm", 0, start_ns + 10 * i, 9));
        add(context, stream, kernel("step", 1, start_ns, 100000));
    }
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(row_of("step").self_ns, 4 * 10000);
}

WORKLOAD(an_event_inside_its_own_row_counts_once, 2 * MIB) {
    for (int is_outer_first = 0; is_outer_first < 2; is_outer_first++) {
        opmeter_track stream = opmeter_track_begin(context, "stream", numbered("GPU:", is_outer_first));
        opmeter_event_details details = {.struct_size = sizeof details, .detail = OPMETER_STR("all")};
        for (int i = 0; i < 5; i++) {
            int depth = is_outer_first ? i : 4 - i;
            opmeter_track_event event = kernel(depth % 2 ? "body" : "while", -1, 1000 + 10 * depth, 100 - 20 * depth);
            event.details = &details;
            add(context, stream, event);
        }
    }
    examine(context);
    CHECK_EQ(entries("ops", "type=while count=3 total_ns=100 self_ns=60"), 2);
    CHECK_EQ(entries("ops", "type=body count=2 total_ns=80 self_ns=40"), 2);
    CHECK_EQ(entries("details", "type=while count=3 total_ns=100 self_ns=60"), 2);
}

WORKLOAD(a_thread_records_spans_on_a_device, 2 * MIB) {
    opmeter_track queue = opmeter_track_begin(context, "queue", "NPU:0");
    opmeter_span run = begin_run(context, "m"), launch = opmeter_event_begin(context, "launch", OPMETER_EVENT_OP, 0, 0);
    opmeter_track_switch(context, queue);
    child_for(context, launch, "gemm", 0, 100);
    op_for(context, "copy", 1, 10);
    opmeter_track_switch(context, 0);
    opmeter_event_end(context, launch);
    opmeter_run_end(context, run);
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(entries("ops", "type=gemm model=m device=NPU:0 helping_ns=0") + entries("ops", "type=copy device=NPU:0"), 2);
    CHECK_EQ(entries("ops", "type=launch device= worker_ns=null"), 1);
}

enum { ADDERS = 4, ADDS = 2000 };

static void *add_kernels(void *data) {
    job *self = data;
    for (int i = 0; i < ADDS; i++) add(self->context, self->track, kernel("gemm", i % 5, now += 10, 10));
    return NULL;
}

WORKLOAD(threads_add_to_a_track_that_another_is_on, 2 * MIB) {
    job self = {.context = context, .track = opmeter_track_begin(context, "stream", "GPU:0")};
    pthread_t threads[ADDERS];
    for (int i = 0; i < ADDERS; i++) threads[i] = start(add_kernels, &self);
    opmeter_track_switch(context, self.track);
    for (int i = 0; i < ADDS; i++) {
        end_with_detail(context, begin_span(context, "poll"), "a detail that takes several records to hold");
        if (i % 500 == 0) look_at(context);
    }
    for (int i = 0; i < ADDERS; i++) join(threads[i]);
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(figure("ops", "count", "device=GPU:0"), ADDERS * ADDS);
    CHECK_EQ(figure("ops", "self_ns", ALL), 10 * ADDERS * ADDS);
    CHECK(entries("details", ALL) == 1 && figure("details", "count", "type=poll") == ADDS);
}

WORKLOAD(an_added_event_keeps_its_place_in_the_timeline, 2 * MIB) {
    opmeter_track stream = opmeter_track_begin(context, "stream", "GPU:0");
    opmeter_context_stop(context);
    add(context, stream, kernel("unseen", 0, 1, 1));
    opmeter_context_start(context);
    add(context, stream, kernel("gemm", 0, 123456, 789));
    examine(context);
    CHECK_EQ(count_of(OPMETER_TABLE_TIMELINE), 1);
    CHECK(event_at(0).extent == OPMETER_EXTENT_SPAN && event_at(0).time_ns == 123456 && event_at(0).duration_ns == 789);
}
