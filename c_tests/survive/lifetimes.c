/* Calls at the edges of a thread's, a context's and the process's life. */
#include "host.h"
#include "library.h"

static opmeter_context *global;

static void check_last_of_all(void) {
    op(global, "after ours", 3);
    look_at(global);
    CHECK_EQ(row_of("constructor").time.count, 1);
    CHECK_EQ(row_of("before ours").time.count, 1);
    CHECK_EQ(row_of("after ours").time.count, 1);
    /* A DLL's exit handlers run after all of the program's. */
#ifndef _WIN32
    CHECK_CONTAINS(text_of("at_exit.csv"), "before ours");
#endif
    release(global);
}

static void record_at_exit(void) { op(global, "before ours", 2); }

/* Exit handlers run last to first, and the first context registers the library's. */
__attribute__((constructor)) static void before_main(void) {
    unlink("at_exit.csv");
    atexit(check_last_of_all);
    global = real_context(0);
    atexit(record_at_exit);
    CHECK_OK(opmeter_context_set_output(global, NULL, "at_exit.csv"));
    op(global, "constructor", 1);
}

static pthread_key_t key;
static int destructor_rounds;

/* Setting the key again gets another round, which comes after the library's own destructor. */
static void record_in_destructor(void *context) {
    op(context, "destructor", 0);
    CHECK_EQ(opmeter_context_snapshot(NULL, NULL), OPMETER_ERROR_INVALID_ARGUMENT);
    CHECK_CONTAINS(opmeter_last_error(), "null");
    if (++destructor_rounds < 2) pthread_setspecific(key, context);
}

static void *only_set_key(void *context) {
    destructor_rounds = 0;
    pthread_setspecific(key, context);
    return NULL;
}

static void *record_and_set_key(void *context) {
    op(context, "body", 1);
    return only_set_key(context);
}

static void events_from_thread_exit_destructors(void) {
    opmeter_context *context = real_context(0);
    CHECK_EQ(pthread_key_create(&key, record_in_destructor), 0);
    for (int i = 0; i < 20; i++) on_another_thread(i % 2 ? only_set_key : record_and_set_key, context);
    look_at(context);
    CHECK_EQ(row_of("body").time.count, 10);
    CHECK_EQ(row_of("destructor").time.count, 40);
    release(context);
}

enum { SURVIVORS = 4, GENERATIONS = 20 };
static opmeter_context *current;
static pthread_barrier_t step;

static void *use_each_context(void *unused) {
    opmeter_span stale = 0;
    for (int i = 0; i < GENERATIONS; i++) {
        pthread_barrier_wait(&step);
        op(current, "op", 0);
        opmeter_span open = opmeter_event_begin(current, "open", OPMETER_EVENT_OP, 1, 0);
        opmeter_event_end(current, stale);
        stale = open;
        pthread_barrier_wait(&step);
    }
    pthread_barrier_wait(&step);
    return unused;
}

/* Each new context tends to get the last one's address, which no thread may take for the old one. */
static void threads_outlive_their_contexts(void) {
    pthread_t threads[SURVIVORS];
    pthread_barrier_init(&step, NULL, SURVIVORS + 1);
    for (int i = 0; i < SURVIVORS; i++) threads[i] = start(use_each_context, NULL);
    for (int i = 0; i < GENERATIONS; i++) {
        current = real_context(0);
        pthread_barrier_wait(&step);
        pthread_barrier_wait(&step);
        look_at(current);
        CHECK_EQ(all_rows().count, SURVIVORS);
        CHECK_EQ(lost("open_span"), SURVIVORS);
        CHECK_EQ(lost("stray_end"), i ? SURVIVORS : 0);
        release(current);
    }
    pthread_barrier_wait(&step);
    for (int i = 0; i < SURVIVORS; i++) join(threads[i]);
}

static const opmeter_api *other;

static void *record_through_other(void *context) {
    opmeter_event_end(context, other->event_begin(context, "op", OPMETER_EVENT_OP, 0, 0));
    other->pass_start(context, "pass");
    other->pass_end(context, "pass");
    return NULL;
}

static void two_copies_of_the_library(const char *copy) {
    void *library = load_library(copy);
    const opmeter_api *(*get_api)(uint32_t);
    *(void **)&get_api = symbol_in(library, "opmeter_get_api");
    other = get_api(OPMETER_API_VERSION);
    CHECK(other != opmeter_get_api(OPMETER_API_VERSION));

    opmeter_context *ours = real_context(0), *theirs;
    CHECK_EQ(other->context_new(NULL, &theirs), OPMETER_OK);
    on_another_thread(record_through_other, ours);
    op(theirs, "FORWARDED", 0);
    look_at(ours);
    CHECK_EQ(row_of("op").time.count, 1);
    CHECK_EQ(row_of("pass").time.count, 1);
    CHECK_EQ(all_rows().count, 2);

    opmeter_profile *profile;
    CHECK_EQ(opmeter_context_snapshot(theirs, &profile), OPMETER_ERROR_INVALID_ARGUMENT);
    CHECK_CONTAINS(opmeter_last_error(), "another copy");
    unlink("theirs.csv");
    CHECK_EQ(other->context_set_output(theirs, NULL, "theirs.csv"), OPMETER_OK);
    opmeter_context_free(theirs);
    CHECK_CONTAINS(text_of("theirs.csv"), "FORWARDED");
    other->context_free(ours);
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    events_from_thread_exit_destructors();
    threads_outlive_their_contexts();
    two_copies_of_the_library(argv[1]);
}
