/* A program as it was compiled for the first release. It must work on every later library. */
#include "frozen/opmeter.h"

/* The installed header has the same include guard, so these see only the frozen one. */
#include "rows.h"

static uint64_t now_ns = 1;
static uint64_t read_clock(void *user_data) { return *(uint64_t *)user_data; }

static uint64_t count_begins(void *user_data, const opmeter_event *event) {
    *(int *)user_data += event->kind == OPMETER_EVENT_OP && event->op_index == 3;
    return 0;
}

int main(void) {
    opmeter_context *context;
    opmeter_context_options options = {
        .struct_size = sizeof options, .now_ns = read_clock, .clock_data = &now_ns};
    CHECK_OK(opmeter_context_new(&options, &context));
    const opmeter_context_prefix *prefix = (const opmeter_context_prefix *)context;
    CHECK(prefix->enabled && prefix->api == opmeter_get_api(OPMETER_API_VERSION));

    int begins = 0;
    opmeter_listener listener = {
        .struct_size = sizeof listener, .user_data = &begins, .on_begin = count_begins};
    CHECK_OK(opmeter_context_add_listener(context, &listener, NULL));
    opmeter_op_info op = {.struct_size = sizeof op, .op_index = 3, .name = {"stem", 4},
                          .given = OPMETER_GIVEN_FLOPS, .flops = 640};
    CHECK_OK(opmeter_context_describe_op(context, &op));

    opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_STEADY);
    opmeter_span span = prefix->api->event_begin(context, "CONV_2D", OPMETER_EVENT_OP, 3, 0);
    now_ns += 250;
    opmeter_event_end(context, span);
    opmeter_telemetry_report_op_event(context, "Invoke", 3, 0, OPMETER_CODE_ERROR);
    opmeter_run_end(context, run);
    opmeter_pass_start(context, "dce");
    now_ns += 40;
    opmeter_pass_end(context, "dce");

    opmeter_profile *profile;
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    opmeter_context_free(context);
    opmeter_row row = row_of_type(profile, "CONV_2D");
    CHECK(str_is(row.id.name, "stem"));
    CHECK_EQ(row.time.total_ns, 250);
    CHECK_EQ(row.flops, 640);
    CHECK_EQ(row.failure_count, 1);
    CHECK_EQ(row_of_type(profile, "dce").self_ns, 40);
    CHECK_EQ(begins, 1);

    opmeter_buffer *report;
    opmeter_format_options view = {.struct_size = sizeof view, .kinds = OPMETER_EVENT_PASS};
    CHECK_OK(opmeter_profile_write_buffer(profile, "csv", &view, &report));
    CHECK_CONTAINS(opmeter_buffer_data(report), "dce");
    CHECK(!strstr(opmeter_buffer_data(report), "CONV_2D"));
    opmeter_buffer_free(report);
    opmeter_profile_free(profile);
    return 0;
}
