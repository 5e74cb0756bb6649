/* A host whose delegates report into its context, and are unloaded before the report is made. */
#include "library.h"
#include "rows.h"

enum { PARTITION = 5, INVOKES = 3 };

static void use_and_unload(const char *path, opmeter_context *context) {
    void *delegate = load_library(path);
    void (*invoke)(opmeter_context *);
    *(void **)&invoke = symbol_in(delegate, "delegate_invoke");
    invoke(NULL);
    for (int i = 0; i < INVOKES; i++) {
        opmeter_span span = opmeter_event_begin(context, "DELEGATE", OPMETER_EVENT_OP, PARTITION, 0);
        invoke(context);
        opmeter_event_end(context, span);
    }
    unload_library(delegate);
    CHECK_EQ(is_loaded(path), !CAN_UNLOAD);
}

static void check_report(const opmeter_profile *profile) {
    CHECK_EQ(table_size(profile, OPMETER_TABLE_LOSSES), 0);
    CHECK_EQ(table_size(profile, OPMETER_TABLE_ROWS), 3);
    CHECK_EQ(row_of_type(profile, "TimedKernel").time.count, INVOKES);
    CHECK_EQ(row_of_type(profile, "TimedKernel").id.parent, PARTITION);
    CHECK_EQ(row_of_type(profile, "AddedKernel").time.total_ns, 700 * INVOKES);

    opmeter_telemetry_entry status = {.struct_size = sizeof status};
    CHECK_OK(opmeter_profile_get_telemetry(profile, 0, &status));
    CHECK(str_is(status.name, "Mine.Invoke"));
    CHECK_EQ(status.source, OPMETER_SOURCE_CUSTOM_DELEGATE);
    CHECK_EQ(status.code, 7);
    CHECK_EQ(status.count, INVOKES);

    opmeter_setting_entry setting = {.struct_size = sizeof setting};
    CHECK_OK(opmeter_profile_get_setting(profile, 0, &setting));
    CHECK(str_is(setting.key, "precision") && str_is(setting.value, "fp16"));

    opmeter_buffer *report;
    CHECK_OK(opmeter_profile_write_buffer(profile, "text", NULL, &report));
    CHECK_CONTAINS(opmeter_buffer_data(report), "AddedKernel");
    opmeter_buffer_free(report);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    for (int i = 1; i < argc; i++) {
        opmeter_context *context;
        opmeter_profile *profile;
        CHECK_OK(opmeter_context_new(NULL, &context));
        use_and_unload(argv[i], context);
        CHECK_OK(opmeter_context_snapshot(context, &profile));
        check_report(profile);
        opmeter_profile_free(profile);
        opmeter_context_free(context);
    }
    return 0;
}
