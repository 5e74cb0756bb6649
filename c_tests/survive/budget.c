/* Hosts that would have the library grow without end. */
#include "host.h"

enum { BUDGET = 1 << 20, MALLOC_OVERHEAD = BUDGET / 8 };

static void name_by_span(opmeter_context *context, const char *name, int i) {
    (void)i;
    op_for(context, name, -1, 7);
}

static void name_by_add(opmeter_context *context, const char *name, int i) {
    opmeter_event_add(context, name, OPMETER_EVENT_OP, 7, i, 0);
}

static void name_by_pass(opmeter_context *context, const char *name, int i) {
    opmeter_pass_start(context, name);
    now += 7;
    if (i % 2) opmeter_pass_end(context, name);
    else opmeter_pass_fail(context, name, name);
}

static void name_by_model(opmeter_context *context, const char *name, int i) {
    opmeter_span run = opmeter_run_begin(context, name, i % 3);
    op_for(context, "op", 0, 7);
    opmeter_run_end(context, run);
}

static void wild_indices(opmeter_context *context, const char *name, int i) {
    (void)name;
    int64_t indices[] = {INT64_MAX - i, INT64_MIN + i, (int64_t)i << 32, -1 - i, i};
    opmeter_span span = opmeter_event_begin(context, "op", OPMETER_EVENT_OP, indices[i % 5], indices[i / 5 % 5]);
    now += 7;
    opmeter_event_end(context, span);
}

static void flood(const char *what, void (*record)(opmeter_context *, const char *, int)) {
    fprintf(stderr, "%s\n", what);
    long long before = heap_bytes();
    opmeter_context *context = scripted_context((opmeter_context_options){.memory_budget = BUDGET});
    int events = 10000 + scaled(100000);
    for (int i = 0; i < events; i++) {
        char name[64];
        snprintf(name, sizeof name, "one of very many names, number %d", i);
        record(context, name, i);
    }
    CHECK_GROWTH(before, BUDGET + MALLOC_OVERHEAD);
    look_at(context);
    CHECK_EQ(all_rows().count, events);
    CHECK_EQ(all_rows().total_ns, 7 * events);
    CHECK(lost("overflow") > 0);
    CHECK_CONTAINS(report("csv"), "(overflow)");
    release(context);
}

static void endless_telemetry_and_ids(void) {
    long long before = heap_bytes();
    opmeter_context *context = real_context(BUDGET);
    int events = 20000 + scaled(100000);
    opmeter_status status = OPMETER_OK;
    for (int i = 0; i < events; i++) {
        char name[32];
        opmeter_event_id id;
        opmeter_pair pair = {{name, (size_t)snprintf(name, sizeof name, "name %d", i)}, {"value", 5}};
        opmeter_telemetry_report_op_event(context, name, i, i, (uint32_t)i);
        opmeter_telemetry_report_setting_pairs(context, name, 0, &pair, 1);
        status = opmeter_event_register(context, name, OPMETER_EVENT_OP, i, 0, &id);
    }
    CHECK_EQ(status, OPMETER_ERROR_LIMIT);
    CHECK_GROWTH(before, BUDGET + MALLOC_OVERHEAD);
    look_at(context);
    uint64_t counted = 0;
    opmeter_telemetry_entry entry = {.struct_size = sizeof entry};
    for (size_t i = 0; opmeter_profile_get_telemetry(snapshot, i, &entry) == OPMETER_OK; i++) counted += entry.count;
    /* Settings are counted as telemetry too. */
    CHECK(counted >= (uint64_t)events && counted <= 2 * (uint64_t)events);
    release(context);
}

static void endless_unended_spans(size_t budget) {
    long long before = heap_bytes();
    opmeter_context *context = real_context(budget);
    int spans = 20000 + scaled(200000);
    for (int i = 0; i < spans; i++) {
        opmeter_event_begin(context, "never ended", OPMETER_EVENT_OP, 0, 0);
        if (i % 10 == 0) op(context, "ended", 1);
    }
    CHECK_GROWTH(before, budget ? BUDGET + MALLOC_OVERHEAD : 8 << 20);
    look_at(context);
    CHECK(lost("abandoned_span") > 0);
    CHECK_EQ(lost("abandoned_span") + lost("open_span"), spans);
    CHECK_EQ(all_rows().count, (spans + 9) / 10);
    release(context);
}

static void extreme_indices_keep_their_rows(void) {
    opmeter_context *context = real_context(BUDGET);
    op(context, "huge", INT64_MAX);
    op(context, "none", INT64_MIN);
    op(context, "none", -2);
    look_at(context);
    CHECK_EQ(row_of("huge").id.index, INT64_MAX);
    CHECK_EQ(row_of("none").id.index, -1);
    CHECK_EQ(row_of("none").time.count, 2);
    const char *formats[] = {"text", "json", "html", "tflite"};
    for (int i = 0; i < 4; i++) CHECK_CONTAINS(report(formats[i]), "huge");
    release(context);
}

int main(void) {
    flood("spans", name_by_span);
    flood("added events", name_by_add);
    flood("passes", name_by_pass);
    flood("models", name_by_model);
    flood("indices", wild_indices);
    endless_telemetry_and_ids();
    endless_unended_spans(BUDGET);
    endless_unended_spans(0);
    extreme_indices_keep_their_rows();
}
