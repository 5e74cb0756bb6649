/*
 * Contexts whose function table is shorter or longer than this header's, as the library and
 * <opmeter/loader.h> see them. c_tests/versions does the same with real libraries.
 */
#include <opmeter/loader.h>

#include <pthread.h>
#ifndef _WIN32
#include <sys/mman.h>
#endif

#include "library.h"

enum { SPAN = 77, THREADS = 8 };

static int begins, ends, frees;

static opmeter_span count_begin(opmeter_context *context, const char *type, uint32_t kind, int64_t op,
                                int64_t graph) {
    CHECK(context && kind == OPMETER_EVENT_OP && op == 3 && graph == 4);
    CHECK_STREQ(type, "ADD");
    begins++;
    return SPAN;
}

static void count_end(opmeter_context *context, opmeter_span span) { ends += context && span == SPAN; }
static void count_free(opmeter_context *context) { frees += context != NULL; }

/* A table of `size` bytes that ends at an unreadable page, so that reading past it is a crash. */
static const opmeter_api *table_of_size(size_t size) {
#ifdef _WIN32
    size_t page = 4096;
    char *pages = VirtualAlloc(NULL, 2 * page, MEM_RESERVE, PAGE_NOACCESS);
    CHECK(pages && VirtualAlloc(pages, page, MEM_COMMIT, PAGE_READWRITE));
#else
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
#endif
    opmeter_api whole = *opmeter_get_api(OPMETER_API_VERSION);
    whole.struct_size = size;
    whole.event_begin = count_begin;
    whole.event_end = count_end;
    whole.context_free = count_free;
    return memcpy(pages + page - size, &whole, size < sizeof whole ? size : sizeof whole);
}

static void the_library_skips_what_a_shorter_table_lacks(void) {
    opmeter_context_prefix prefix = {.enabled = 1, .api = table_of_size(offsetof(opmeter_api, event_end))};
    opmeter_context *context = (opmeter_context *)&prefix;
    begins = ends = frees = 0;
    CHECK_EQ(opmeter_event_begin(context, "ADD", OPMETER_EVENT_OP, 3, 4), SPAN);
    opmeter_event_end(context, SPAN);
    CHECK_EQ(opmeter_run_begin(context, "model", OPMETER_PHASE_STEADY), 0);
    opmeter_pass_start(context, "dce");
    opmeter_telemetry_report_event(context, "Invoke", OPMETER_CODE_OK);
    CHECK(!opmeter_tflite_profiler(context));
    opmeter_context_free(context);
    CHECK(begins == 1 && ends == 0 && frees == 1);

    /* A table's very last function is used. */
    prefix.api = table_of_size(offsetof(opmeter_api, event_end) + sizeof(void *));
    opmeter_event_end(context, SPAN);
    CHECK_EQ(ends, 1);
}

static void a_longer_table_is_used_as_it_is(void) {
    opmeter_context_prefix prefix = {.enabled = 1, .api = table_of_size(sizeof(opmeter_api) + 64)};
    opmeter_context *context = (opmeter_context *)&prefix;
    begins = ends = 0;
    opmeter_event_end(context, opmeter_event_begin(context, "ADD", OPMETER_EVENT_OP, 3, 4));
    CHECK(begins == 1 && ends == 1);
    CHECK(opmeter_api_of(context) == prefix.api);
}

static pthread_barrier_t start;

static void *ask_for_table(void *context) {
    pthread_barrier_wait(&start);
    return (void *)opmeter_api_of(context);
}

/* Asks from several threads at once, which must all be given the same table. */
static const opmeter_api *agreed_table(opmeter_context *context) {
    pthread_t threads[THREADS];
    void *answers[THREADS];
    CHECK_EQ(pthread_barrier_init(&start, NULL, THREADS), 0);
    for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_create(&threads[i], NULL, ask_for_table, context), 0);
    for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_join(threads[i], &answers[i]), 0);
    for (int i = 0; i < THREADS; i++) CHECK(answers[i] == answers[0]);
    pthread_barrier_destroy(&start);
    return answers[0];
}

/* There are more sizes than the header has static copies, so the later ones are on the heap. */
static void the_loader_completes_a_table_of_every_shorter_size(void) {
    enum { SIZES = sizeof(opmeter_api) / sizeof(void *) };
    const opmeter_api *completed[SIZES];
    opmeter_context_prefix prefixes[SIZES];
    const char *idle = (const char *)opmeter_api_of(NULL);
    for (size_t i = 1; i < SIZES; i++) {
        prefixes[i] = (opmeter_context_prefix){.enabled = 1, .api = table_of_size(i * sizeof(void *))};
        completed[i] = agreed_table((opmeter_context *)&prefixes[i]);
    }
    for (size_t i = 1; i < SIZES; i++) {
        size_t size = i * sizeof(void *);
        CHECK(opmeter_api_of((opmeter_context *)&prefixes[i]) == completed[i]);
        CHECK(opmeter_api_is_loaded(completed[i]));
        CHECK_EQ(memcmp(completed[i], prefixes[i].api, size), 0);
        CHECK_EQ(memcmp((const char *)completed[i] + size, idle + size, sizeof(opmeter_api) - size), 0);
    }
}

int main(void) {
    the_library_skips_what_a_shorter_table_lacks();
    a_longer_table_is_used_as_it_is();
    the_loader_completes_a_table_of_every_shorter_size();
    return 0;
}
