/* Tracks on the host: coroutines, fibers and requests. */
#include "workload.h"

WORKLOAD(each_track_has_its_own_stack, 2 * MIB) {
    opmeter_track tracks[] = {opmeter_track_begin(context, "a", NULL), opmeter_track_begin(context, "b", "")};
    opmeter_span loop = begin_span(context, "loop"), runs[2], waits[2];
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(opmeter_track_switch(context, tracks[i]), i ? tracks[0] : 0);
        runs[i] = begin_run(context, numbered("m", i));
        waits[i] = begin_span(context, "wait");
        now += 10;
    }
    CHECK_EQ(opmeter_track_switch(context, 0), tracks[1]);
    now += 1000;
    for (int i = 0; i < 2; i++) {
        opmeter_track_switch(context, tracks[i]);
        opmeter_event_end(context, waits[i]);
        op_for(context, "op", 0, 100);
        opmeter_run_end(context, runs[i]);
        opmeter_track_end(context, tracks[i]);
        CHECK_EQ(opmeter_track_switch(context, 0), 0);
    }
    opmeter_event_end(context, loop);
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(entries("threads", "is_track=true device="), 2);
    CHECK_EQ(entries("ops", "model=m0 count=1") + entries("ops", "model=m1 count=1"), 2);
    CHECK_NS(figure("spans", "self_ns", "type=loop total_ns=1220"), 1000);
    CHECK_NS(figure("spans", "self_ns", "model=m0"), 1020);
    CHECK_NS(figure("spans", "self_ns", "model=m1"), 1110);
    CHECK_NS(figure("threads", "attributed_ns", "name=b unattributed_ns=0"), 1210);
    CHECK_PATHS(7, 2);
}

static void *resume(void *data) {
    job *self = data;
    opmeter_track_switch(self->context, self->track);
    if (!self->span) self->span = begin_run(self->context, "m");
    op_for(self->context, "step", 0, 10);
    opmeter_track_switch(self->context, 0);
    op_for(self->context, "own", 1, 1);
    return NULL;
}

WORKLOAD(a_track_moves_from_thread_to_thread, 2 * MIB) {
    job self = {.context = context, .track = opmeter_track_begin(context, "fiber", NULL)};
    int steps = 2 * scaled(200);
    for (int i = 0; i < steps; i += 2) {
        on_another_thread(resume, &self);
        resume(&self);
    }
    opmeter_run_end(context, self.span);
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(figure("ops", "count", "type=step model=m"), steps);
    CHECK_EQ(figure("ops", "count", "type=own model="), steps);
    CHECK_EQ(figure("runs", "attributed_ns", "count=1 worker_ns=null"), row_of("step").self_ns);
    CHECK_NS(figure("threads", "unattributed_ns", "name=fiber"), steps);
}

static void *exit_on_the_track(void *data) {
    job *self = data;
    opmeter_track_switch(self->context, self->track);
    self->span = begin_span(self->context, "request");
    now += 10;
    return NULL;
}

WORKLOAD(a_track_outlives_a_thread_that_never_left_it, 2 * MIB) {
    job self = {.context = context, .track = opmeter_track_begin(context, "fiber", NULL)};
    int rounds = scaled(100);
    for (int i = 0; i < rounds; i++) {
        on_another_thread(exit_on_the_track, &self);
        opmeter_track_switch(context, self.track);
        op_for(context, "step", 0, 100);
        opmeter_event_end(context, self.span);
        CHECK_EQ(opmeter_track_switch(context, 0), self.track);
    }
    examine(context);
    CHECK_LOSSES("");
    CHECK_NS(figure("spans", "self_ns", "total_ns=%d", 110 * rounds), 10 * rounds);
    CHECK_CONTAINS(report("folded"), "request;step");
}

WORKLOAD(a_track_ends_with_spans_open, 2 * MIB) {
    opmeter_track cancelled = opmeter_track_begin(context, "cancelled", NULL);
    opmeter_track_switch(context, cancelled);
    opmeter_span run = begin_run(context, "m"), wait = begin_span(context, "wait");
    now += 10;
    opmeter_track_end(context, cancelled);

    opmeter_track next = opmeter_track_begin(context, "next", NULL);
    opmeter_track_switch(context, next);
    op_for(context, "op", 0, 100);
    examine(context);
    CHECK_EQ(entries("ops", "model="), 1);
    CHECK_NS(figure("open_spans", "elapsed_ns", "model=m"), 220);
    opmeter_event_end(context, wait);
    opmeter_run_end(context, run);
    examine(context);
    CHECK_LOSSES("");
    CHECK_NS(figure("spans", "self_ns", "model=m"), 110);
    CHECK_NS(figure("runs", "total_ns", "count=1"), 110);
}

WORKLOAD(requests_that_are_cancelled_leave_bounded_memory, 4 * MIB) {
    int requests = scaled(20000);
    for (int i = 0; i < requests; i++) {
        opmeter_track track = opmeter_track_begin(context, "request", NULL);
        opmeter_track_switch(context, track);
        begin_run(context, "m");
        op_for(context, "op", 0, 10);
        opmeter_track_end(context, track);
    }
    examine(context);
    CHECK_EQ(lost("overflow") + lost("out_of_memory"), 0);
    CHECK_EQ(lost("open_span") + lost("abandoned_span"), requests);
    CHECK_EQ(figure("ops", "count", "model=m"), requests);
    CHECK_PATHS(2, 2);
}

WORKLOAD(a_stale_track_is_not_the_one_that_took_its_memory, 2 * MIB) {
    opmeter_track stale = opmeter_track_begin(context, "stale", NULL);
    opmeter_track_end(context, stale);
    opmeter_track live = opmeter_track_begin(context, "live", NULL);
    CHECK(live != stale);
    opmeter_track_switch(context, live);
    opmeter_span run = begin_run(context, "m");
    opmeter_track_end(context, stale);
    op_for(context, "on_live", 0, 1);
    CHECK_EQ(opmeter_track_switch(context, stale), live);
    op_for(context, "on_thread", 1, 1);
    CHECK_EQ(opmeter_track_switch(context, run + 12345), 0);
    opmeter_track_event event = {.struct_size = sizeof event, .op_type = {"lost", 4}, .kind = OPMETER_EVENT_OP};
    opmeter_track_add(context, stale, &event);
    opmeter_run_end(context, run);
    examine(context);
    CHECK_LOSSES("unusable_track");
    CHECK_EQ(lost("unusable_track"), 4);
    CHECK_EQ(entries("ops", "type=on_live model=m") + entries("ops", "type=on_thread model="), 2);
    CHECK_EQ(entries("ops", ALL), 2);
}

WORKLOAD(a_track_of_another_context_is_unusable, 2 * MIB) {
    opmeter_context *other = scripted_context((opmeter_context_options){0});
    opmeter_track_begin(context, "ours", NULL);
    opmeter_track_switch(context, opmeter_track_begin(other, "theirs", NULL));
    CHECK_EQ(opmeter_track_switch(context, 0), 0);
    opmeter_context_free(other);
    examine(context);
    CHECK_LOSSES("unusable_track");
}

static void *barge_in(void *data) {
    job *self = data;
    opmeter_track_switch(self->context, self->track);
    op_for(self->context, "intruder", 1, 1);
    CHECK_EQ(opmeter_track_switch(self->context, 0), 0);
    opmeter_track_end(self->context, self->track);
    return NULL;
}

WORKLOAD(a_busy_track_is_neither_shared_nor_ended, 2 * MIB) {
    job self = {.context = context, .track = opmeter_track_begin(context, "busy", NULL)};
    opmeter_track_switch(context, self.track);
    opmeter_span run = begin_run(context, "m");
    on_another_thread(barge_in, &self);
    op_for(context, "owner", 0, 1);
    opmeter_run_end(context, run);
    CHECK_EQ(opmeter_track_switch(context, 0), self.track);
    examine(context);
    CHECK_EQ(lost("unusable_track"), 2);
    CHECK_EQ(entries("ops", "type=owner model=m") + entries("ops", "type=intruder model="), 2);
}

static void serve_on_tracks(opmeter_context *context, int in_flight, int requests) {
    static job open[2000];
    for (int i = 0; i < requests + in_flight; i++) {
        job *request = &open[i % in_flight];
        if (i >= in_flight) {
            opmeter_track_switch(context, request->track);
            for (int op = 1; op < 10; op++) op_for(context, "op", op, 10);
            opmeter_run_end(context, request->span);
            opmeter_track_end(context, request->track);
        }
        if (i >= requests) continue;
        request->track = opmeter_track_begin(context, numbered("request ", i), NULL);
        opmeter_track_switch(context, request->track);
        request->span = begin_run(context, "m");
        op_for(context, "op", 0, 10);
        opmeter_track_switch(context, 0);
    }
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(entries("ops", "model=m count=%d", requests), 10);
    CHECK_EQ(figure("runs", "count", ALL), requests);
    CHECK_NS(figure("runs", "attributed_ns", ALL), 100 * requests);
    CHECK_EQ(figure("threads", "attributed_ns", "is_track=true"), figure("runs", "attributed_ns", ALL));
    CHECK_PATHS(11, 2);
}

WORKLOAD(endless_tracks_come_and_go, 2 * MIB) { serve_on_tracks(context, 8, 8 + scaled(20000)); }
WORKLOAD(thousands_of_tracks_are_alive_at_once, DEFAULT_BUDGET) { serve_on_tracks(context, scaled(2000), scaled(6000)); }

WORKLOAD(a_track_goes_on_through_a_stop_and_a_reset, 2 * MIB) {
    opmeter_context_stop(context);
    opmeter_track track = opmeter_track_begin(context, "early", NULL);
    opmeter_track_switch(context, track);
    opmeter_span run = begin_run(context, "m");
    opmeter_context_start(context);
    op_for(context, "forgotten", 0, 10);
    opmeter_track_switch(context, 0);
    opmeter_context_reset(context);
    opmeter_track_switch(context, track);
    op_for(context, "kept", 1, 10);
    opmeter_run_end(context, run);
    examine(context);
    CHECK_LOSSES("");
    CHECK(entries("ops", ALL) == 1 && entries("ops", "type=kept model=m") == 1);
    CHECK_EQ(entries("threads", "name=early"), 1);
}

#ifndef _WIN32
#include <sys/wait.h>

WORKLOAD(tracks_cross_a_fork, 2 * MIB) {
    opmeter_track idle = opmeter_track_begin(context, "idle", "GPU:0"), current = opmeter_track_begin(context, "current", NULL);
    opmeter_track_switch(context, idle);
    opmeter_span waiting = begin_span(context, "waiting");
    opmeter_track_switch(context, current);
    op_for(context, "before", 0, 10);
    opmeter_span across = begin_span(context, "across");
    pid_t child = fork();
    CHECK(child >= 0);
    opmeter_event_end(context, across);
    CHECK_EQ(opmeter_track_switch(context, idle), current);
    op_for(context, "after", 1, 10);
    opmeter_event_end(context, waiting);
    opmeter_track_end(context, idle);
    opmeter_track_end(context, current);
    examine(context);
    CHECK_LOSSES(child ? "" : "cut_by_reset");
    CHECK_EQ(entries("ops", "type=after device=GPU:0"), 1);
    CHECK_EQ(count_of(OPMETER_TABLE_ROWS), child ? 4 : 1);
    CHECK_EQ(lost("cut_by_reset"), child ? 0 : 2);
    if (!child) _exit(0);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}
#endif
