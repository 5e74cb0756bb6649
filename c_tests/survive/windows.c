/* What differs on Windows: paths, what it lacks, and an exit that ends threads wherever they are. */
#include "library.h"

#include "host.h"

static void paths_are_utf8(void) {
    opmeter_context *context = real_context(0);
    op(context, "KEPT", 0);
    CHECK_EQ(opmeter_context_set_output(context, NULL, "caf\xe9.csv"), OPMETER_ERROR_INVALID_ARGUMENT);
    CHECK_CONTAINS(opmeter_last_error(), "not UTF-8");
    CHECK_OK(opmeter_context_set_output(context, NULL, "caf\xc3\xa9.csv"));
    opmeter_context_free(context);
    CHECK(DeleteFileW(L"caf\u00e9.csv"));
}

static void note_error(const char *message) { CHECK_CONTAINS(message, "the LiteRT delegate is not supported here"); }

static void what_is_lacking_says_so(void) {
    opmeter_context_options options = {.struct_size = sizeof options, .live_path = "host.live"};
    opmeter_context *context;
    CHECK_EQ(opmeter_context_new(&options, &context), OPMETER_ERROR_UNSUPPORTED);
    CHECK_CONTAINS(opmeter_last_error(), "a live file is not supported here");

    struct TfLiteDelegate *(*create)(char **, char **, size_t, void (*)(const char *));
    *(void **)&create = symbol_in(load_library(OPMETER_SHARED_LIBRARY), "tflite_plugin_create_delegate");
    CHECK(!create(NULL, NULL, 0, note_error));
    CHECK_CONTAINS(opmeter_last_error(), "the LiteRT delegate");
}

static atomic_int snapshots;

static void *hold_locks_for_ever(void *context) {
    for (opmeter_profile *profile;; snapshots++) {
        for (int i = 0; i < 100; i++) op(context, "op", i);
        CHECK_OK(opmeter_context_snapshot(context, &profile));
        opmeter_profile_free(profile);
    }
    return NULL;
}

int main(void) {
    paths_are_utf8();
    what_is_lacking_says_so();
    /* A hang at exit fails the test by its timeout. */
    opmeter_context *context = real_context(0);
    CHECK_OK(opmeter_context_set_output(context, NULL, "at_exit.csv"));
    for (int i = 0; i < 2; i++) start(hold_locks_for_ever, context);
    while (snapshots < 10) sched_yield();
}
