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

/* Gives the status of adding one run in which each of a model's ops took `cycles`. */
static opmeter_status add_run(opmeter_context *context, const char *model, size_t ops, int64_t cycles) {
    opmeter_counter_layout_info info = {.struct_size = sizeof info, .model = {model, strlen(model)},
                                        .clock_ghz = 1, .op_counts = &ops, .graph_count = 1};
    opmeter_counter_layout *layout;
    CHECK_OK(opmeter_counter_layout_new(&info, &layout));
    int64_t *slots = malloc((ops + 1) * sizeof *slots);
    for (size_t i = 0; i <= ops; i++) slots[i] = cycles;
    opmeter_status status = opmeter_context_add_counters(context, layout, slots, NULL, ops + 1);
    free(slots);
    opmeter_counter_layout_free(layout);
    return status;
}

static opmeter_status add_model(opmeter_context *context, const char *name, int i) {
    return add_run(context, name, 1 + i % 20, 7);
}

static opmeter_status add_idle_model(opmeter_context *context, const char *name, int i) {
    return add_run(context, name, 1 + i % 500, 0);
}

static opmeter_status add_total(opmeter_context *context, const char *name, int i) {
    return opmeter_context_set_graph_cycles(context, i % 9 ? NULL : name, i, 7);
}

static opmeter_status add_metric(opmeter_context *context, const char *name, int i) {
    return opmeter_context_set_extra_metric(context, i % 9 ? NULL : name, name, 7);
}

static void endless_results(opmeter_status (*add)(opmeter_context *, const char *, int)) {
    long long before = heap_bytes();
    opmeter_context *context = real_context(BUDGET);
    int accepted[2];
    for (int round = 0; round < 2; round++) {
        opmeter_status status = OPMETER_OK;
        int i = 0;
        for (; status == OPMETER_OK && i < 100000; i++) {
            char name[32];
            snprintf(name, sizeof name, "name %d", i);
            status = add(context, name, i);
        }
        accepted[round] = i - 1;
        CHECK_EQ(status, OPMETER_ERROR_LIMIT);
        CHECK_CONTAINS(opmeter_last_error(), "memory budget of 1048576 bytes");
        CHECK_GROWTH(before, BUDGET / 4 * 3);
        CHECK_OK(add(context, "name 0", 0));
        opmeter_context_reset(context);
    }
    CHECK(accepted[0] > 10);
    CHECK_EQ(accepted[1], accepted[0]);
    release(context);
}

static void a_run_that_does_not_fit_leaves_nothing(void) {
    opmeter_context *context = real_context(BUDGET);
    for (int i = 0; i < 20; i++) CHECK_EQ(add_run(context, "large", 1500, 7), OPMETER_ERROR_LIMIT);
    CHECK_OK(add_run(context, "small", 800, 7));
    look_at(context);
    CHECK_EQ(all_rows().count, 800);
    int64_t cycles;
    CHECK_EQ(opmeter_profile_cycles(snapshot, "large", -1, 0, &cycles), OPMETER_ERROR_NOT_FOUND);
    release(context);
}

static void the_histograms_of_counters_stop_at_the_budget(void) {
    long long before = heap_bytes();
    opmeter_context *context = real_context(BUDGET);
    opmeter_status status = OPMETER_OK;
    for (int64_t cycles = 1; status == OPMETER_OK && cycles < 1000000; cycles += 1 + cycles / 16) {
        status = add_run(context, "", 300, cycles);
    }
    CHECK_EQ(status, OPMETER_ERROR_LIMIT);
    CHECK_GROWTH(before, BUDGET);
    CHECK_OK(add_run(context, "", 300, 1));
    release(context);
}

/* As an op's description does when its shapes alternate. */
static void what_is_replaced_is_charged_once(void) {
    static char text[BUDGET + 1];
    memset(text, 'x', BUDGET);
    opmeter_context *context = real_context(BUDGET);
    opmeter_op_info op = {.struct_size = sizeof op};
    opmeter_graph_info graph = {.struct_size = sizeof graph};
    for (int i = 0; i < 100; i++) {
        op.name = graph.name = (opmeter_str){text, i % 2 ? 1 : BUDGET / 8};
        CHECK_OK(opmeter_context_describe_op(context, &op));
        CHECK_OK(opmeter_context_describe_graph(context, &graph));
        CHECK_OK(opmeter_context_set_label(context, "key", i % 2 ? NULL : text + BUDGET / 8 * 7));
    }
    graph.name.size = BUDGET;
    CHECK_EQ(opmeter_context_describe_graph(context, &graph), OPMETER_ERROR_LIMIT);
    CHECK_OK(opmeter_context_set_label(context, "key", "short"));
    CHECK_EQ(opmeter_context_set_label(context, "key", text), OPMETER_ERROR_LIMIT);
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
    endless_results(add_model);
    endless_results(add_idle_model);
    endless_results(add_total);
    endless_results(add_metric);
    a_run_that_does_not_fit_leaves_nothing();
    the_histograms_of_counters_stop_at_the_budget();
    what_is_replaced_is_charged_once();
    extreme_indices_keep_their_rows();
}
