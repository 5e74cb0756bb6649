/* A row's breakdown by what each call worked on. */
#include "workload.h"

static void parse_for(opmeter_context *context, const char *file, uint64_t ns) {
    opmeter_span span = begin_span(context, "parse");
    now += ns;
    end_with_detail(context, span, file);
}

/* An added event has the same time on either clock. */
static void add_parse(opmeter_context *context, const char *file, size_t size, uint64_t ns) {
    opmeter_event_details details = {.struct_size = sizeof details, .detail = {file, size}};
    opmeter_event_add_with(context, "parse", OPMETER_EVENT_DEFAULT, ns, -1, -1, &details);
}

static void add_numbered(opmeter_context *context, int number, uint64_t ns) {
    const char *file = numbered("file", number);
    add_parse(context, file, strlen(file), ns);
}

static void expect_details_to_add_up(void) {
    CHECK_LOSSES("");
    CHECK_EQ(figure("details", "count", ALL), row_of("parse").time.count);
    CHECK_EQ(figure("details", "self_ns", ALL), row_of("parse").self_ns);
}

WORKLOAD(a_detail_is_not_identity_and_is_not_inherited, MIB) {
    for (int i = 0; i < 4; i++) {
        opmeter_span pass = opmeter_event_begin(context, "inline", OPMETER_EVENT_PASS, -1, -1);
        now += 10;
        op_for(context, "inner", 0, 100);
        end_with_detail(context, pass, i == 0 ? "" : i == 1 ? "main" : "helper");
        opmeter_pass_add_sizes(context, "inline", 3, 2);
    }
    examine(context);
    CHECK_LOSSES("");
    CHECK(row_of("inline").time.count == 4 && row_of("inline").size_after == 8);
    CHECK(entries("details", ALL) == 2 && entries("details", "kind=pass type=inline is_partial=false") == 2);
    CHECK_NS(figure("details", "total_ns", "detail=helper count=2"), 220);
    CHECK_NS(figure("details", "self_ns", "detail=helper"), 20);
    CHECK_PATHS(2, 2);
}

WORKLOAD(a_costly_detail_is_named_however_late_it_comes, MIB) {
    int files = 1000 + scaled(100000);
    add_parse(context, "early", 5, 5000);
    for (int i = 0; i < files; i++) {
        add_numbered(context, i, 1 + i % 10);
        if (i == files - 900) add_parse(context, "late", 4, 9000);
    }
    add_parse(context, "early", 5, 5000);
    examine(context);
    expect_details_to_add_up();
    CHECK_EQ(entries("details", ALL), 257);
    CHECK_EQ(entries("details", "detail=early count=2 total_ns=10000 is_partial=false"), 1);
    CHECK_EQ(entries("details", "detail=late count=1 total_ns=9000"), 1);
    CHECK_EQ(figure("details", "count", "detail=(other)"), files - 254);
}

WORKLOAD(a_detail_that_has_lost_calls_to_the_rest_says_so, MIB) {
    add_parse(context, "back", 4, 1);
    for (int i = 0; i < 2000; i++) add_numbered(context, i, 10);
    add_parse(context, "back", 4, 9000);
    examine(context);
    expect_details_to_add_up();
    CHECK_EQ(entries("details", "detail=back total_ns=9000 is_partial=true"), 1);
}

WORKLOAD(a_cheap_but_frequent_detail_is_named_among_endless_others, MIB) {
    int files = 5000 + scaled(20000);
    for (int i = 0; i < files; i++) {
        add_numbered(context, i, 100);
        if (i % 20 == 0 && i > 2000) add_parse(context, "common", 6, 30);
    }
    examine(context);
    expect_details_to_add_up();
    /* Its first three calls together cost less than any other, so they may be among the rest. */
    uint64_t calls = (files - 2001) / 20, named = figure("details", "count", "detail=common");
    CHECK(named <= calls && named + 3 >= calls);
    CHECK(named == calls || entries("details", "detail=common is_partial=true") == 1);
}

WORKLOAD(a_long_detail_is_cut_and_any_bytes_will_do, MIB) {
    static char text[100000];
    memset(text, 'x', sizeof text);
    for (size_t size = 1; size <= 100; size++) add_parse(context, text, size, size);
    add_parse(context, text, 1024, 1000);
    add_parse(context, text, sizeof text, 2000);
    add_parse(context, "\xff\xfe", 2, 3000);
    add_parse(context, "a\0b", 3, 4000);
    add_parse(context, "a\0c", 3, 5000);
    add_parse(context, "\"<b>\n", 5, 6000);
    examine(context);
    expect_details_to_add_up();
    CHECK_EQ(entries("details", "count=1"), 104);
    for (int size = 1; size <= 100; size++) CHECK_EQ(figure("details", "total_ns", "detail=%.*s", size, text), size);
    CHECK_EQ(figure("details", "total_ns", "detail=%.1024s", text), 3000);
    CHECK_EQ(figure("details", "total_ns", "detail=a\\u0000c"), 5000);
    CHECK_EQ(figure("details", "total_ns", "detail=\\\\xff\\\\xfe"), 3000);
}

WORKLOAD(long_details_never_push_rows_out_of_a_small_budget, MIB) {
    char text[1024];
    memset(text, 'x', sizeof text);
    for (int i = 0; i < 5000; i++) {
        memcpy(text, &i, sizeof i);
        opmeter_event_details details = {.struct_size = sizeof details, .detail = {text, sizeof text}};
        opmeter_event_add_with(context, "op", OPMETER_EVENT_OP, 10, i / 100, 0, &details);
    }
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(entries("ops", "count=100"), 50);
    CHECK_EQ(figure("details", "total_ns", ALL), 50000);
}

/* Each file takes 10 itself, and includes the next. */
static void include(opmeter_context *context, const char *files) {
    opmeter_span span = begin_span(context, "parse");
    now += 10;
    if (files[1]) include(context, files + 1);
    end_with_detail(context, span, (char[]){files[0], 0});
}

WORKLOAD(a_detail_inside_itself_counts_once, MIB) {
    include(context, "abacab");
    include(context, "cc");
    examine(context);
    expect_details_to_add_up();
    CHECK_NS(row_of("parse").time.total_ns, 80);
    CHECK_NS(figure("details", "total_ns", "detail=a count=3 self_ns=30"), 60);
    CHECK_NS(figure("details", "total_ns", "detail=b count=2 self_ns=20"), 50);
    CHECK_NS(figure("details", "total_ns", "detail=c count=3 self_ns=30"), 30 + 20);
    CHECK(figure("details", "total_ns", "detail=a") <= row_of("parse").time.total_ns);
}

WORKLOAD(the_rest_is_never_more_than_its_row, 2 * MIB) {
    enum { DEPTH = 1000 };
    opmeter_span spans[DEPTH];
    for (int i = 0; i < DEPTH; i++, now += 10) spans[i] = begin_span(context, "parse");
    for (int i = DEPTH; i--;) end_with_detail(context, spans[i], numbered("file", i));
    examine(context);
    expect_details_to_add_up();
    CHECK_NS(figure("details", "total_ns", "detail=file0"), 10 * DEPTH);
    CHECK(figure("details", "total_ns", "detail=(other)") <= row_of("parse").time.total_ns);
}

static void *end_from_here(void *data) {
    char file[] = "handed";
    end_with_detail(((job *)data)->context, ((job *)data)->span, file);
    memset(file, '?', sizeof file - 1);
    parse_for(((job *)data)->context, "shared", 5);
    return NULL;
}

WORKLOAD(details_come_from_every_thread, MIB) {
    for (int i = 0; i < 20; i++) {
        job self = {.context = context, .span = begin_span(context, "parse")};
        now += 100;
        on_another_thread(end_from_here, &self);
        if (i == 0) examine(context);
        parse_for(context, "shared", 5);
    }
    examine(context);
    expect_details_to_add_up();
    CHECK(figure("details", "count", "detail=handed") == 20 && figure("details", "count", "detail=shared") == 40);
    CHECK_NS(figure("details", "total_ns", "detail=handed"), 2000);
}

WORKLOAD(a_reset_forgets_details_and_gives_back_their_memory, MIB) {
    for (int round = 0; round < 1 + scaled(100); round++) {
        opmeter_context_reset(context);
        for (int i = 0; i < 200; i++) add_numbered(context, 1000 * round + i, 10);
    }
    examine(context);
    expect_details_to_add_up();
    CHECK_EQ(entries("details", "count=1 is_partial=false"), 200);
}

WORKLOAD(a_run_takes_no_detail_and_says_so, MIB) {
    end_with_detail(context, begin_run(context, "m"), "request 7");
    examine(context);
    CHECK_LOSSES("invalid_argument");
    CHECK(figure("runs", "count", ALL) == 1 && entries("details", ALL) == 0);
}
