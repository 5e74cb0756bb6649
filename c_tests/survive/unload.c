/* Loads and unloads the library under threads that have used it. This program does not link it. */
#include <semaphore.h>

#include "host.h"
#include "library.h"

static const opmeter_api *api;
static opmeter_context *context;
static sem_t recorded, unloaded, next_round;

static void record(void) {
    api->event_end(context, api->event_begin(context, "op", OPMETER_EVENT_OP, 0, 0));
    /* A failed call leaves a message, which the thread's exit has to release. */
    CHECK_EQ(api->context_snapshot(NULL, NULL), OPMETER_ERROR_INVALID_ARGUMENT);
    sem_post(&recorded);
}

static void *outlive_one_round(void *unused) {
    record();
    sem_wait(&unloaded);
    return unused;
}

static void *outlive_every_round(void *unused) {
    for (int i = scaled(1000); i > 0; i--) {
        sem_wait(&next_round);
        record();
    }
    sem_wait(&next_round);
    return unused;
}

static uint64_t calls_of_first_row(void *library) {
    opmeter_status (*get_row)(const opmeter_profile *, size_t, opmeter_row *);
    *(void **)&get_row = symbol_in(library, "opmeter_profile_get_row");
    opmeter_profile *profile;
    opmeter_row row = {.struct_size = sizeof row};
    CHECK_EQ(api->context_snapshot(context, &profile), OPMETER_OK);
    CHECK_EQ(get_row(profile, 0, &row), OPMETER_OK);
    api->profile_free(profile);
    return row.time.count;
}

int main(void) {
    CHECK(!sem_init(&recorded, 0, 0) && !sem_init(&unloaded, 0, 0) && !sem_init(&next_round, 0, 0));
    pthread_t veteran = start(outlive_every_round, NULL);
    long long before = 0;
    for (int i = 0; i < scaled(1000); i++) {
        void *library = load_library(OPMETER_SHARED_LIBRARY);
        const opmeter_api *(*get_api)(uint32_t);
        *(void **)&get_api = symbol_in(library, "opmeter_get_api");
        api = get_api(OPMETER_API_VERSION);
        CHECK_EQ(api->context_new(NULL, &context), OPMETER_OK);

        pthread_t thread = start(outlive_one_round, NULL);
        sem_post(&next_round);
        sem_wait(&recorded);
        sem_wait(&recorded);
        CHECK_EQ(calls_of_first_row(library), 2);
        api->context_free(context);
        unload_library(library);
        sem_post(&unloaded);
        join(thread);
        if (i == 3) before = heap_bytes();
    }
    sem_post(&next_round);
    join(veteran);
    CHECK_GROWTH(before, 32 << 10);
#ifndef _WIN32
    /* The fork handlers are still there to run. */
    pid_t child = start_child();
    if (!child) _exit(0);
    expect_success(child);
#endif
}
