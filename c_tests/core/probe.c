#include "probe.h"

#include <pthread.h>

_Atomic uint64_t now;
opmeter_profile *snapshot;
static opmeter_buffer *buffer;

static uint64_t read_clock(void *clock) { return *(_Atomic uint64_t *)clock; }

opmeter_context *scripted_context(opmeter_context_options options) {
    opmeter_context *context;
    options.struct_size = sizeof options;
    options.now_ns = read_clock;
    options.clock_data = (void *)&now;
    CHECK_OK(opmeter_context_new(&options, &context));
    return context;
}

const opmeter_profile *look_at(opmeter_context *context) {
    opmeter_profile_free(snapshot);
    opmeter_buffer_free(buffer);
    snapshot = NULL;
    buffer = NULL;
    if (context) CHECK_OK(opmeter_context_snapshot(context, &snapshot));
    return snapshot;
}

int is(opmeter_str string, const char *text) {
    return string.data && string.size == strlen(text) && memcmp(string.data, text, string.size) == 0;
}

size_t count_of(uint32_t table) {
    size_t count;
    CHECK_OK(opmeter_profile_count(snapshot, table, &count));
    return count;
}

static int find_row(const char *type, size_t nth, opmeter_row *row) {
    for (size_t i = 0; opmeter_profile_get_row(snapshot, i, row) == OPMETER_OK; i++)
        if (is(row->id.op_type, type) && nth-- == 0) return 1;
    return 0;
}

opmeter_row nth_row(const char *type, size_t nth) {
    opmeter_row row = {.struct_size = sizeof row};
    if (!find_row(type, nth, &row)) FAIL("no row %zu of %s in:\n%s", nth, type, report("csv"));
    return row;
}

opmeter_row row_of(const char *type) {
    opmeter_row second = {.struct_size = sizeof second};
    if (find_row(type, 1, &second)) FAIL("several rows of %s in:\n%s", type, report("csv"));
    return nth_row(type, 0);
}

opmeter_run_entry runs_of(const char *model, uint32_t phase) {
    opmeter_run_entry runs = {.struct_size = sizeof runs};
    for (size_t i = 0; opmeter_profile_get_run(snapshot, i, &runs) == OPMETER_OK; i++)
        if (is(runs.model, model) && runs.phase == phase) return runs;
    FAIL("no runs of \"%s\" in phase %u", model, phase);
}

opmeter_timeline_entry event_at(size_t index) {
    opmeter_timeline_entry event = {.struct_size = sizeof event};
    CHECK_OK(opmeter_profile_get_event(snapshot, index, &event));
    return event;
}

uint64_t lost(const char *cause) {
    opmeter_loss_entry loss = {.struct_size = sizeof loss};
    for (size_t i = 0; opmeter_profile_get_loss(snapshot, i, &loss) == OPMETER_OK; i++)
        if (is(loss.cause, cause)) return loss.count;
    return 0;
}

const char *report(const char *format) {
    opmeter_buffer_free(buffer);
    CHECK_OK(opmeter_profile_write_buffer(snapshot, format, NULL, &buffer));
    return opmeter_buffer_data(buffer);
}

void op_for(opmeter_context *context, const char *type, int64_t index, uint64_t ns) {
    opmeter_span span = opmeter_event_begin(context, type, OPMETER_EVENT_OP, index, 0);
    now += ns;
    opmeter_event_end(context, span);
}

void on_another_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, function, argument), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}
