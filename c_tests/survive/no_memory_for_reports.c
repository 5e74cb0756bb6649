/* Takes snapshots and writes reports under ever tighter limits, by standing in for glibc's allocator. */
#include <errno.h>
#include <limits.h>

#include "host.h"

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static long long in_use, limit = LLONG_MAX;

static int fits(size_t size) { return in_use + (long long)size <= limit; }

static void *counted(void *block) {
    in_use += (long long)malloc_usable_size(block);
    return block;
}

void *malloc(size_t size) { return fits(size) ? counted(__libc_malloc(size)) : NULL; }
void *calloc(size_t count, size_t size) { return fits(count * size) ? counted(__libc_calloc(count, size)) : NULL; }

void *realloc(void *old, size_t size) {
    size_t old_size = malloc_usable_size(old);
    if (size > old_size && !fits(size - old_size)) return NULL;
    in_use -= (long long)old_size;
    return counted(__libc_realloc(old, size));
}

int posix_memalign(void **out, size_t alignment, size_t size) {
    *out = fits(size) ? counted(__libc_memalign(alignment, size)) : NULL;
    return *out ? 0 : ENOMEM;
}

void free(void *block) {
    in_use -= (long long)malloc_usable_size(block);
    __libc_free(block);
}

typedef enum { MANY_OPS, LONG_NAMES, MANY_EVENTS, MANY_PASSES, MANY_STATUSES, MANY_DETAILS, MANY_LEAKS, MANY_VARIANTS, LOADS } load;

/* Each needs several megabytes, so that the part of an estimate that grows is what is tested. */
static opmeter_context *loaded_context(load load) {
    static const int counts[LOADS] = {2500, 300, 30000, 4000, 4000, 10000, 10000, 1500};
    static char name[8000];
    opmeter_context_options options = {.struct_size = sizeof options, .timeline_capacity = 30000};
    opmeter_context *context;
    CHECK_OK(opmeter_context_new(&options, &context));
    opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_STEADY);
    for (int i = 0; i < counts[load]; i++) {
        int index = load == MANY_EVENTS ? i % 10 : i;
        size_t size = (size_t)sprintf(name, "%0*d", load == LONG_NAMES ? 7000 : 20, index);
        opmeter_op_info info = {.struct_size = sizeof info, .op_index = index, .name = {name, size}, .layer = {name, size}};
        if (load <= LONG_NAMES) CHECK_OK(opmeter_context_describe_op(context, &info));
        if (load <= MANY_EVENTS) op(context, name, index);
        if (load == MANY_PASSES) opmeter_pass_start(context, name), opmeter_pass_end(context, name);
        if (load == MANY_STATUSES) opmeter_telemetry_report_event(context, name, OPMETER_CODE_ERROR);
        if (load == MANY_DETAILS) {
            opmeter_event_details details = {.struct_size = sizeof details, .detail = {name, size}};
            opmeter_event_add_with(context, "op", OPMETER_EVENT_OP, 1, i / 250, 0, &details);
        }
        if (load == MANY_LEAKS) opmeter_event_begin_child(context, run, "op", OPMETER_EVENT_OP, i, 0);
        if (load == MANY_VARIANTS) {
            opmeter_span inner = opmeter_run_begin_variant(context, "net", name, OPMETER_PHASE_STEADY);
            op(context, "op", 0);
            opmeter_run_end(context, inner);
        }
    }
    opmeter_run_end(context, run);
    return context;
}

static opmeter_status take_snapshot(opmeter_context *context, const char *unused) {
    (void)unused;
    return opmeter_context_snapshot(context, &snapshot);
}

static opmeter_status write_report(opmeter_context *unused, const char *format) {
    (void)unused;
    return opmeter_profile_write(snapshot, format, NULL, "report");
}

/* Raises the limit from nothing, in small steps, until the call works. */
static void until_it_fits(opmeter_status (*call)(opmeter_context *, const char *), opmeter_context *context,
                          const char *format) {
    for (long long spare = 0;; spare += 20000 + spare / scaled(30)) {
        limit = in_use + spare;
        opmeter_status status = call(context, format);
        limit = LLONG_MAX;
        if (status == OPMETER_OK) {
            CHECK(spare > 0);
            return;
        }
        CHECK_EQ(status, OPMETER_ERROR_LIMIT);
        CHECK(spare < 64 << 20);
        CHECK(spare == 0 || strstr(opmeter_last_error(), "not enough free memory"));
    }
}

static void say_that_the_output_is_lost(void) {
    pid_t child = start_child();
    if (!child) {
        opmeter_context *context = loaded_context(MANY_OPS);
        CHECK_OK(opmeter_context_set_output(context, "json", "lost.json"));
        CHECK(freopen("errors", "w", stderr));
        limit = 0;
        opmeter_context_free(context);
        _exit(0);
    }
    expect_success(child);
    CHECK(strstr(text_of("errors"), "opmeter: there is not enough free memory"));
}

int main(void) {
    static const char *const formats[] = {
        "text",        "short",   "csv",    "json",  "tflite", "tflite-csv", "tflite-proto", "xla-passes",
        "xla-profile", "capture", "chrome", "pprof", "folded", "prometheus", "html"};
    say_that_the_output_is_lost();
    for (load load = 0; load < LOADS; load++) {
        opmeter_context *context = loaded_context(load);
        look_at(NULL);
        until_it_fits(take_snapshot, context, NULL);
        for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) until_it_fits(write_report, NULL, formats[i]);
        release(context);
    }
}
