/* <opmeter/loader.h> in a host that does not link opmeter, with the library and without. */
#include <opmeter/loader.h>

#include "library.h"

static opmeter_status append(void *report, const char *bytes, size_t size) {
    CHECK(strlen(report) + size < 8192);
    strncat(report, bytes, size);
    return OPMETER_OK;
}

/* The same code either way, with no checks of its own. */
static opmeter_status profile_with(const opmeter_api *api, char *report) {
    opmeter_context *context = NULL;
    opmeter_profile *profile = NULL;
    opmeter_event_id id = 0;
    api->context_new(NULL, &context);
    CHECK_EQ(opmeter_is_enabled(context), opmeter_api_is_loaded(api));
    CHECK(opmeter_api_of(context) == api);

    opmeter_span run = api->run_begin(context, "model", OPMETER_PHASE_STEADY);
    api->event_end(context, api->event_begin(context, "BY_NAME", OPMETER_EVENT_OP, 0, 0));
    api->event_register(context, "BY_ID", OPMETER_EVENT_OP, 1, 0, &id);
    opmeter_thread *thread = api->context_thread(context);
    api->thread_end(thread, api->thread_next(thread, 0, id));
    api->run_end(context, run);

    api->context_snapshot(context, &profile);
    opmeter_status status = api->profile_write_callback(profile, "csv", NULL, append, report);
    api->profile_free(profile);
    api->context_free(context);
    return status;
}

static void check_absent(const char *path) {
    const opmeter_api *api = opmeter_load(path);
    char report[8192] = "";
    CHECK(!opmeter_api_is_loaded(api));
    CHECK_EQ(profile_with(api, report), OPMETER_ERROR_NOT_FOUND);
    CHECK_CONTAINS(api->last_error(), "not loaded");
    CHECK_STREQ(report, "");
    for (size_t at = offsetof(opmeter_api, version); at < sizeof *api; at += sizeof(void *)) {
        void *function;
        memcpy(&function, (const char *)api + at, sizeof function);
        CHECK(function);
    }
}

int main(void) {
    CHECK(!is_loaded(OPMETER_LIBRARY_NAME_));
    check_absent("./no-such-library.so");
    check_absent(SYSTEM_LIBRARY);

    const opmeter_api *api = opmeter_load(NULL);
    char report[8192] = "";
    CHECK(opmeter_api_is_loaded(api));
    CHECK(opmeter_load(OPMETER_SHARED_LIBRARY) == api);
    CHECK_EQ(profile_with(api, report), OPMETER_OK);
    CHECK_CONTAINS(report, "BY_NAME");
    CHECK_CONTAINS(report, "BY_ID");

    /* The context of a library whose table is shorter than this header's. */
    opmeter_api older = *api;
    older.struct_size -= sizeof(void *);
    opmeter_context_prefix prefix = {.enabled = 1, .api = &older};
    CHECK(opmeter_api_is_loaded(opmeter_api_of((opmeter_context *)&prefix)));
    return 0;
}
