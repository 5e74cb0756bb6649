#include "probe.h"

/* Writes what it hears into a log. */
typedef struct ear {
    char log[512];
    uint64_t handles;
    opmeter_context *context;
    opmeter_listener_id id;
    int leaves_on_begin, records_on_begin;
} ear;

#define LOG(self, ...) snprintf((self)->log + strlen((self)->log), sizeof(self)->log - strlen((self)->log), __VA_ARGS__)

static uint64_t on_begin(void *data, const opmeter_event *event) {
    ear *self = data;
    LOG(self, "begin %s %x %d;", event->name.data, event->kind, (int)event->op_index);
    if (self->records_on_begin) op_for(self->context, "from the listener", 9, 1);
    if (self->leaves_on_begin) {
        CHECK_OK(opmeter_context_remove_listener(self->context, self->id));
        LOG(self, "still in the callback;");
    }
    return self->handles++;
}

static void on_end(void *data, uint64_t handle, const int64_t *metadata) {
    LOG((ear *)data, "end %d %d;", (int)handle, metadata ? (int)(metadata[0] + metadata[1]) : -1);
}

static void on_add(void *data, const opmeter_event *event, uint64_t ns) { LOG((ear *)data, "add %s %d;", event->name.data, (int)ns); }

static void on_status(void *data, const opmeter_event *event, uint32_t code) {
    LOG((ear *)data, "status %s %u %u;", event->name.data, event->source, code);
}

static void on_settings(void *data, const opmeter_event *event, const opmeter_settings *settings) {
    LOG((ear *)data, "settings %u %s %zu;", event->source, settings->data ? (const char *)settings->data : "-", settings->pair_count);
}

static void finalize(void *data) { LOG((ear *)data, "finalize;"); }

static void listen_with(ear *self, opmeter_context *context, uint32_t kinds) {
    opmeter_listener listener = {sizeof listener, self, kinds, on_begin, on_end, on_add, on_status, on_settings, finalize};
    self->context = context;
    CHECK_OK(opmeter_context_add_listener(context, &listener, &self->id));
}

CASE(listeners_hear_the_kinds_that_they_ask_for) {
    ear all = {0}, ops = {0};
    CHECK_OK(opmeter_context_new(NULL, &context));
    listen_with(&all, context, 0);
    listen_with(&ops, context, OPMETER_EVENT_OP);
    opmeter_span run = opmeter_run_begin(context, "model", OPMETER_PHASE_STEADY);
    opmeter_event_end_with_metadata(context, opmeter_event_begin_n(context, "ADDER", 3, OPMETER_EVENT_OP, -5, 0), 40, 2);
    opmeter_event_add(context, "GEMM", OPMETER_EVENT_DELEGATE_OP, 77, 0, 0);
    opmeter_telemetry_report_delegate_event(context, "Prepare", OPMETER_SOURCE_GPU, 20);
    opmeter_telemetry_report_settings(context, "Builder", "live");
    opmeter_telemetry_report_setting_pairs(context, "Create", OPMETER_SOURCE_XNNPACK, &(opmeter_pair){{"k", 1}, {"v", 1}}, 1);
    opmeter_pass_start(context, "dce");
    opmeter_pass_end(context, "dce");
    opmeter_run_end(context, run);
    opmeter_context_free(context);
    CHECK_STREQ(ops.log, "begin ADD 2 -5;end 0 42;finalize;");
    CHECK_STREQ(all.log, "begin model 20000 -1;begin ADD 2 -5;end 1 42;add GEMM 77;status Prepare 3 20;"
                         "settings 1 live 0;settings 6 - 1;begin dce 10000 -1;end 2 -1;end 0 -1;finalize;");
}

CASE(no_listener_gets_an_end_without_its_begin) {
    ear early = {0}, late = {0};
    listen_with(&early, context, 0);
    opmeter_span first = opmeter_event_begin(context, "first", OPMETER_EVENT_OP, 0, 0);
    listen_with(&late, context, 0);
    opmeter_span second = opmeter_event_begin(context, "second", OPMETER_EVENT_OP, 1, 0);
    opmeter_event_end(context, first);
    opmeter_event_end(context, first);
    CHECK_OK(opmeter_context_remove_listener(context, early.id));
    opmeter_event_end(context, second);
    CHECK_OK(opmeter_context_remove_listener(context, late.id));
    CHECK_EQ(opmeter_context_remove_listener(context, late.id), OPMETER_ERROR_NOT_FOUND);
    CHECK_STREQ(early.log, "begin first 2 0;begin second 2 1;end 0 -1;finalize;");
    CHECK_STREQ(late.log, "begin second 2 1;end 0 -1;finalize;");
}

CASE(a_listener_may_record_and_remove_itself) {
    ear self = {.leaves_on_begin = 1, .records_on_begin = 1};
    listen_with(&self, context, 0);
    op_for(context, "ADD", 0, 10);
    op_for(context, "ADD", 0, 10);
    CHECK_STREQ(self.log, "begin ADD 2 0;still in the callback;finalize;");
    look_at(context);
    CHECK(row_of("from the listener").time.count == 1 && row_of("ADD").time.total_ns == 20);
}
