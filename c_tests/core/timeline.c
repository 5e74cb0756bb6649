#include "probe.h"

static void fill(uint32_t mode) {
    opmeter_context *context = scripted_context((opmeter_context_options){.timeline_capacity = 3, .timeline_mode = mode});
    for (int64_t i = 0; i < 1000; i++) {
        opmeter_span span = opmeter_event_begin(context, "ADD", OPMETER_EVENT_OP, 0, 0);
        now += (uint64_t)i;
        opmeter_event_end_with_metadata(context, span, i, -i);
    }
    look_at(context);
    opmeter_context_free(context);
    CHECK(row_of("ADD").time.count == 1000 && row_of("ADD").time.total_ns == 499500);
}

CASE(a_full_timeline_keeps_the_chosen_end_and_exact_statistics) {
    (void)context;
    for (uint32_t mode = OPMETER_TIMELINE_NEWEST; mode <= OPMETER_TIMELINE_OLDEST; mode++) {
        fill(mode);
        CHECK(count_of(OPMETER_TABLE_TIMELINE) == 3 && lost("timeline_dropped") == 997);
        for (size_t i = 0; i < 3; i++) {
            int64_t number = (int64_t)i + (mode == OPMETER_TIMELINE_NEWEST ? 997 : 0);
            CHECK_EQ(event_at(i).duration_ns, number);
            CHECK(event_at(i).has_metadata && event_at(i).metadata[0] == number && event_at(i).metadata[1] == -number);
        }
    }
    fill(OPMETER_TIMELINE_OFF);
    CHECK(count_of(OPMETER_TABLE_TIMELINE) == 0 && count_of(OPMETER_TABLE_LOSSES) == 0);
}

CASE(events_are_listed_as_they_began_with_the_open_ones) {
    now = 100;
    opmeter_event_begin(context, "open", OPMETER_EVENT_DEFAULT, -1, -1);
    opmeter_span outer = opmeter_event_begin(context, "outer", OPMETER_EVENT_OP, 0, 0);
    op_for(context, "inner", 1, 5);
    opmeter_event_add(context, "added", OPMETER_EVENT_DELEGATE_OP, 2, 0, 0);
    opmeter_telemetry_report_event(context, "status", 3);
    opmeter_event_end(context, outer);
    look_at(context);
    static const char *const order[] = {"open", "outer", "inner", "added", "status"};
    static const uint32_t extents[] = {OPMETER_EXTENT_OPEN, OPMETER_EXTENT_SPAN, OPMETER_EXTENT_SPAN,
                                       OPMETER_EXTENT_ADDED, OPMETER_EXTENT_STATUS};
    CHECK_EQ(count_of(OPMETER_TABLE_TIMELINE), 5);
    for (size_t i = 0; i < 5; i++) CHECK(is(event_at(i).id.op_type, order[i]) && event_at(i).extent == extents[i]);
    CHECK(event_at(2).time_ns == 100 && event_at(2).duration_ns == 5 && event_at(4).code == 3);
}

static uint64_t ticking_clock(void *reads) { return ++*(uint64_t *)reads * 1000; }

/* Each reading takes 1 us here, and a fold ends with an extra one. */
CASE(the_time_of_a_fold_is_no_ops_own) {
    uint64_t reads = 0;
    opmeter_context_options options = {.struct_size = sizeof options, .now_ns = ticking_clock, .clock_data = &reads};
    CHECK_OK(opmeter_context_new(&options, &context));
    opmeter_span outer = opmeter_event_begin(context, "outer", OPMETER_EVENT_OP, 0, 0);
    for (int i = 0; i < 1000; i++) op_for(context, "inner", 1, 0);
    opmeter_event_end(context, outer);
    look_at(context);
    CHECK(reads > 2002 && row_of("inner").time.max_ns == 1000 && row_of("outer").self_ns == 1001 * 1000);
    opmeter_context_free(context);
}
