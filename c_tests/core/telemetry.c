#include "probe.h"

static uint64_t reports_of(const char *name, uint32_t source, uint32_t code, int64_t op, int64_t graph) {
    opmeter_telemetry_entry entry = {.struct_size = sizeof entry};
    for (size_t i = 0; opmeter_profile_get_telemetry(snapshot, i, &entry) == OPMETER_OK; i++)
        if (is(entry.name, name) && entry.source == source && entry.code == code && entry.index == op && entry.graph == graph)
            return entry.count;
    return 0;
}

CASE(statuses_are_counted_and_failures_tied_to_their_op) {
    op_for(context, "CONV_2D", 3, 1);
    op_for(context, "ADD", 4, 1);
    opmeter_telemetry_report_event(context, "Invoke", OPMETER_CODE_OK);
    opmeter_telemetry_report_event(context, "Invoke", OPMETER_CODE_OK);
    opmeter_telemetry_report_event(context, "Invoke", OPMETER_CODE_CANCELLED);
    opmeter_telemetry_report_op_event(context, "Eval", 3, 0, OPMETER_CODE_ERROR);
    opmeter_telemetry_report_op_event(context, "Eval", 4, 0, OPMETER_CODE_OK);
    opmeter_telemetry_report_op_event(context, "Eval", -1, 2, OPMETER_CODE_ERROR);
    opmeter_telemetry_report_delegate_event(context, "Prepare", 99, 20);
    opmeter_telemetry_report_delegate_op_event(context, "Eval", 3, 0, OPMETER_SOURCE_GPU, UINT32_MAX);
    look_at(context);
    CHECK_EQ(count_of(OPMETER_TABLE_TELEMETRY), 7);
    CHECK_EQ(reports_of("Invoke", OPMETER_SOURCE_INTERPRETER, 0, -1, -1), 2);
    CHECK_EQ(reports_of("Eval", OPMETER_SOURCE_INTERPRETER, 1, -1, 2), 1);
    CHECK_EQ(reports_of("Prepare", 99, 20, -1, -1), 1);
    CHECK_EQ(reports_of("Eval", OPMETER_SOURCE_GPU, UINT32_MAX, 3, 0), 1);
    CHECK(row_of("CONV_2D").failure_count == 2 && row_of("ADD").failure_count == 0);
}

CASE(the_profile_keeps_the_newest_value_of_a_setting) {
    opmeter_pair pair = {{"threads", 7}, {"1", 1}};
    opmeter_telemetry_report_setting_pairs(context, "Create", OPMETER_SOURCE_XNNPACK, &pair, 1);
    pair.value = (opmeter_str){"16", 2};
    opmeter_telemetry_report_setting_pairs(context, "Create", OPMETER_SOURCE_XNNPACK, &pair, 1);
    opmeter_telemetry_report_setting_pairs(context, "Create", OPMETER_SOURCE_XNNPACK, NULL, 1);
    opmeter_setting_entry setting = {.struct_size = sizeof setting};
    CHECK_OK(opmeter_profile_get_setting(look_at(context), 0, &setting));
    CHECK(count_of(OPMETER_TABLE_SETTINGS) == 1 && lost("invalid_argument") == 1);
    CHECK(is(setting.name, "Create") && is(setting.key, "threads") && is(setting.value, "16"));
}
