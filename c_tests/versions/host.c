/*
 * Usage: host LIBRARY DELEGATE IS_APPENDED. Loads the library, has the delegate record into one of its
 * contexts, and checks that the first release's calls arrived. The appended call must have arrived
 * if IS_APPENDED is 1, and been skipped if it is 0.
 */
#include <opmeter/loader.h>

#include "check.h"

enum { REPORT_SIZE = 8192 };

static opmeter_status append(void *report, const char *bytes, size_t size) {
    CHECK(strlen(report) + size < REPORT_SIZE);
    strncat(report, bytes, size);
    return OPMETER_OK;
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 4);
    const opmeter_api *api = opmeter_load(argv[1]);
    CHECK(opmeter_api_is_loaded(api));
    CHECK(opmeter_load(argv[1]) == api);
    opmeter_context *context;
    CHECK_EQ(api->context_new(NULL, &context), OPMETER_OK);
    CHECK(opmeter_api_of(context) == api);

    void *delegate = dlopen(argv[2], RTLD_NOW | RTLD_LOCAL);
    if (!delegate) FAIL("%s", dlerror());
    void (*invoke)(opmeter_context *);
    *(void **)&invoke = dlsym(delegate, "delegate_invoke");
    invoke(context);
    CHECK_EQ(dlclose(delegate), 0);

    opmeter_profile *profile;
    char report[REPORT_SIZE] = "";
    CHECK_EQ(api->context_snapshot(context, &profile), OPMETER_OK);
    CHECK_EQ(api->profile_write_callback(profile, "csv", NULL, append, report), OPMETER_OK);
    CHECK_CONTAINS(report, "FIRST");
    CHECK_CONTAINS(report, "SECOND");
    CHECK_EQ(strstr(report, "APPENDED") != NULL, atoi(argv[3]));
    api->profile_free(profile);
    api->context_free(context);
    return 0;
}
