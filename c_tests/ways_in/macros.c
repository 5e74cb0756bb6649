/* <opmeter/inline.h>: the enabled check, and macros that skip their arguments. */
#include "rows.h"
#include "macros_workload.h"

int workload_compiled_out(opmeter_context *context);

static size_t rows_in(opmeter_context *context) {
    opmeter_profile *profile;
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    size_t rows = table_size(profile, OPMETER_TABLE_ROWS);
    CHECK_EQ(table_size(profile, OPMETER_TABLE_LOSSES), 0);
    opmeter_profile_free(profile);
    return rows;
}

int main(void) {
    CHECK(!opmeter_is_enabled(NULL));
    CHECK_EQ(workload(NULL), 0);

    opmeter_context *context;
    CHECK_OK(opmeter_context_new(NULL, &context));
    CHECK(opmeter_is_enabled(context));
    CHECK_EQ(workload_compiled_out(context), 0);
    CHECK_EQ(rows_in(context), 0);

    opmeter_context_stop(context);
    CHECK(!opmeter_is_enabled(context));
    CHECK_EQ(workload(context), 3); /* The run's name, and the pass's twice. */
    CHECK_EQ(rows_in(context), 0);

    opmeter_context_start(context);
    CHECK_EQ(workload(context), 5);
    CHECK_EQ(rows_in(context), 3);

    /* A span that is open when recording stops still ends. */
    opmeter_event_id id;
    CHECK_OK(opmeter_event_register(context, "LATE", OPMETER_EVENT_OP, 9, 0, &id));
    opmeter_span span = OPMETER_BEGIN_ID(context, id);
    opmeter_context_stop(context);
    OPMETER_END(context, span);
    CHECK_EQ(rows_in(context), 4);
    opmeter_context_free(context);

    CHECK_EQ(OPMETER_STR("a\0b").size, 3);
    CHECK(str_is(opmeter_str_of("name"), "name"));
    CHECK(!opmeter_str_of(NULL).data);
    return 0;
}
