#include <math.h>

#include "probe.h"

CASE(statistics_of_one_op) {
    static const uint64_t durations[] = {400, 100, 700, 200};
    for (int i = 0; i < 4; i++) op_for(context, "CONV_2D", 3, durations[i]);
    look_at(context);
    opmeter_row row = row_of("CONV_2D");
    CHECK(row.id.kind == OPMETER_EVENT_OP && row.id.index == 3 && row.id.graph == 0);
    CHECK(row.time.count == 4 && row.time.total_ns == 1400 && row.self_ns == 1400);
    CHECK(row.time.first_ns == 400 && row.time.last_ns == 200);
    CHECK(row.time.min_ns == 100 && row.time.max_ns == 700 && row.time.mean_ns == 350);
    CHECK(fabs(row.time.stddev_ns - sqrt(52500)) < 1e-9);
    CHECK_EQ(count_of(OPMETER_TABLE_LOSSES), 0);
}

CASE(spans_that_end_out_of_order_share_no_self_time) {
    opmeter_span first = opmeter_event_begin(context, "first", OPMETER_EVENT_OP, 0, 0);
    now = 10;
    opmeter_span second = opmeter_event_begin(context, "second", OPMETER_EVENT_OP, 1, 0);
    now = 30;
    opmeter_event_end(context, first);
    now = 70;
    opmeter_event_end(context, second);
    look_at(context);
    CHECK(row_of("first").time.total_ns == 30 && row_of("first").self_ns == 10);
    CHECK(row_of("second").time.total_ns == 60 && row_of("second").self_ns == 60);
}

CASE(inner_ops_stay_with_their_partition) {
    for (int64_t node = 4; node <= 5; node++) {
        opmeter_span partition = opmeter_event_begin(context, "DELEGATE", OPMETER_EVENT_OP, node, 0);
        now += 100;
        opmeter_event_add(context, "GEMM", OPMETER_EVENT_DELEGATE_PROFILED_OP, (uint64_t)node * 10, 0, 0);
        opmeter_event_end(context, partition);
    }
    look_at(context);
    for (size_t i = 0; i < 2; i++) {
        opmeter_row inner = nth_row("GEMM", i);
        CHECK(inner.time.count == 1 && inner.time.total_ns == (uint64_t)inner.id.parent * 10);
        CHECK_EQ(nth_row("DELEGATE", i).self_ns, 100 - nth_row("DELEGATE", i).id.index * 10);
    }
}

/* On the real clock, since only that has the fast path with its guess at the next name. */
CASE(a_reused_name_buffer_is_read_each_time) {
    CHECK_OK(opmeter_context_new(NULL, &context));
    char name[8];
    for (int i = 0; i < 900; i++) {
        strcpy(name, i % 100 < 98 ? "AB" : i % 100 == 98 ? "ABC" : "A");
        opmeter_event_end(context, opmeter_event_begin(context, name, OPMETER_EVENT_OP, 0, 0));
    }
    for (int i = 0; i < 3; i++) opmeter_event_end(context, opmeter_event_begin_n(context, "A\0B", 3, OPMETER_EVENT_OP, 0, 0));
    op_for(context, "A", 0, 0);
    look_at(context);
    CHECK(row_of("AB").time.count == 882 && row_of("ABC").time.count == 9 && row_of("A").time.count == 10);
    CHECK_EQ(count_of(OPMETER_TABLE_ROWS), 4);
    opmeter_context_free(context);
}

CASE(ids_handles_and_names_lead_to_the_same_rows) {
    opmeter_event_id add, again, mul;
    CHECK_OK(opmeter_event_register(context, "ADD", OPMETER_EVENT_OP, 0, 0, &add));
    CHECK_OK(opmeter_event_register_n(context, "ADDER", 3, OPMETER_EVENT_OP, 0, 0, &again));
    CHECK_OK(opmeter_event_register(context, "MUL", OPMETER_EVENT_OP, 1, 0, &mul));
    CHECK(add == again && add != mul);
    op_for(context, "ADD", 0, 1);
    opmeter_event_end(context, opmeter_event_begin_id(context, add));
    opmeter_thread *thread = opmeter_context_thread(context);
    opmeter_span span = opmeter_thread_next(thread, 0, add);
    now += 20;
    span = opmeter_thread_next(thread, span, mul);
    now += 300;
    opmeter_thread_end(thread, span);
    CHECK_EQ(opmeter_thread_begin(thread, 999), 0);
    CHECK_EQ(opmeter_event_begin_id(context, 0), 0);
    look_at(context);
    CHECK(row_of("ADD").time.count == 3 && row_of("ADD").time.total_ns == 21);
    CHECK(row_of("MUL").time.count == 1 && row_of("MUL").time.total_ns == 300);
    CHECK_EQ(lost("invalid_argument"), 2);
}

static void misuse(opmeter_context *context) {
    opmeter_context *other = scripted_context((opmeter_context_options){0});
    opmeter_span foreign = opmeter_event_begin(other, "other", OPMETER_EVENT_OP, 0, 0);
    opmeter_span ended = opmeter_event_begin(context, "ended", OPMETER_EVENT_OP, 0, 0);
    opmeter_event_end(context, ended);
    opmeter_span open = opmeter_event_begin(context, "open", OPMETER_EVENT_OP, 1, 0);
    const opmeter_span strays[] = {ended, foreign, 1, UINT64_MAX, (uint64_t)1 << 63, open | (uint64_t)1 << 63};
    for (int i = 0; i < 6; i++) opmeter_event_end(context, strays[i]);
    opmeter_event_end(context, 0);
    op_for(context, NULL, 2, 1);
    op_for(context, "\xff\xfe", 3, 1);
    CHECK_EQ(opmeter_event_begin(context, "x", 3, 0, 0), 0);
    CHECK_EQ(opmeter_event_begin(context, "x", OPMETER_EVENT_PASS, 0, 0), 0);
    look_at(context);
    CHECK(lost("stray_end") == 6 && lost("null_name") == 1 && lost("invalid_argument") == 2 && lost("open_span") == 1);
    CHECK(row_of("ended").time.count == 1 && row_of("(null)").time.count == 1 && row_of("\xff\xfe").time.count == 1);
    opmeter_event_end(context, open);
    look_at(context);
    CHECK(row_of("open").time.count == 1 && lost("open_span") == 0);
    opmeter_context_free(other);
}

CASE(misuse_is_counted_and_changes_nothing) {
    misuse(context);
    CHECK_OK(opmeter_context_new(NULL, &context));
    misuse(context);
    opmeter_context_free(context);
}

CASE(a_span_from_before_a_reset_is_left_out) {
    op_for(context, "old", 0, 5);
    opmeter_span cut = opmeter_event_begin(context, "cut", OPMETER_EVENT_OP, 1, 0);
    opmeter_context_reset(context);
    op_for(context, "old", 0, 7);
    opmeter_event_end(context, cut);
    look_at(context);
    CHECK(count_of(OPMETER_TABLE_ROWS) == 1 && count_of(OPMETER_TABLE_TIMELINE) == 1);
    CHECK(row_of("old").time.count == 1 && row_of("old").time.first_ns == 7 && lost("cut_by_reset") == 1);
}

CASE(stopping_keeps_the_open_span_and_skips_new_ones) {
    opmeter_span open = opmeter_event_begin(context, "open", OPMETER_EVENT_OP, 0, 0);
    opmeter_context_stop(context);
    CHECK_EQ(((opmeter_context_prefix *)context)->enabled, 0);
    op_for(context, "skipped", 1, 5);
    opmeter_event_add(context, "skipped", OPMETER_EVENT_OP, 5, 1, 0);
    opmeter_telemetry_report_event(context, "skipped", 1);
    opmeter_event_end(context, open);
    look_at(context);
    CHECK(count_of(OPMETER_TABLE_ROWS) == 1 && count_of(OPMETER_TABLE_TELEMETRY) == 0);
    CHECK(row_of("open").time.total_ns == 5 && count_of(OPMETER_TABLE_LOSSES) == 0);
}

CASE(details_and_descriptions_reach_the_row) {
    opmeter_event_details details = {.struct_size = sizeof details, .given = OPMETER_GIVEN_MEMORY, .memory_bytes = 100};
    opmeter_event_end_with(context, opmeter_event_begin(context, "ADD", OPMETER_EVENT_OP, 2, 0), &details);
    details.memory_bytes = -20;
    opmeter_event_add_with(context, "ADD", OPMETER_EVENT_OP, 9, 2, 0, &details);
    op_for(context, "ADD", 2, 1);
    opmeter_op_info op = {.struct_size = sizeof op, .op_index = 2, .name = {"bias", 4}, .given = OPMETER_GIVEN_FLOPS, .flops = 64};
    CHECK_OK(opmeter_context_describe_op(context, &op));
    look_at(context);
    opmeter_row row = row_of("ADD");
    CHECK(row.time.count == 3 && row.memory_count == 2 && row.memory_mean_bytes == 40 && row.memory_max_bytes == 100);
    CHECK(is(row.id.name, "bias") && row.given == OPMETER_GIVEN_FLOPS && row.flops == 64);
}

CASE(process_memory_is_the_growth_of_the_peak) {
    enum { SIZE = 256 << 20 };
    context = scripted_context((opmeter_context_options){.process_memory = 1});
    opmeter_span span = opmeter_event_begin(context, "allocate", OPMETER_EVENT_DEFAULT, -1, -1);
    volatile char *block = malloc(SIZE);
    for (size_t at = 0; at < SIZE; at += 4096) block[at] = 1;
    opmeter_event_end(context, span);
    free((void *)block);
    look_at(context);
    CHECK(row_of("allocate").memory_count == 1 && row_of("allocate").memory_max_bytes > SIZE / 4);
    CHECK_CONTAINS(report("text"), "peak resident size");
    opmeter_context_free(context);
}

CASE(huge_durations_do_not_wrap) {
    for (int i = 0; i < 3; i++) opmeter_event_add(context, "long", OPMETER_EVENT_OP, (uint64_t)1 << 62, 0, 0);
    opmeter_event_add(context, "long", OPMETER_EVENT_OP, 1, 0, 0);
    look_at(context);
    CHECK(row_of("long").time.total_ns == ((uint64_t)3 << 62) + 1 && row_of("long").time.last_ns == 1);
}
