#include "measure.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

spread spread_of(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
    return (spread){values[count / 2], values[count / 4], values[count * 3 / 4]};
}

workload make_workload(size_t op_count) {
    static const char *const types[] = {
        "CONV_2D",         "DEPTHWISE_CONV_2D", "ADD",           "RESHAPE",      "SOFTMAX",
        "FULLY_CONNECTED", "AVERAGE_POOL_2D",   "CONCATENATION", "MUL",          "LOGISTIC",
        "STRIDED_SLICE",   "BATCH_MATMUL",      "TANH",          "MAX_POOL_2D",  "QUANTIZE",
        "GATHER",          "TRANSPOSE"};
    const char **names = malloc(op_count * sizeof *names);
    for (size_t op = 0; op < op_count; op++)
        names[op] = strdup(types[op * 7 % (sizeof types / sizeof *types)]);
    return (workload){op_count, names};
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(1);
}

opmeter_context *new_context(const opmeter_context_options *options) {
    opmeter_context *context;
    if (opmeter_context_new(options, &context)) fail("%s", opmeter_last_error());
    return context;
}

uint64_t recorded_events(opmeter_context *context) {
    opmeter_profile *profile;
    if (opmeter_context_snapshot(context, &profile)) fail("%s", opmeter_last_error());
    uint64_t events = 0;
    opmeter_row row = {.struct_size = sizeof row};
    for (size_t i = 0; opmeter_profile_get_row(profile, i, &row) == OPMETER_OK; i++)
        events += row.time.count;
    opmeter_telemetry_entry status = {.struct_size = sizeof status};
    for (size_t i = 0; opmeter_profile_get_telemetry(profile, i, &status) == OPMETER_OK; i++)
        events += status.count;
    opmeter_loss_entry loss = {.struct_size = sizeof loss};
    for (size_t i = 0; opmeter_profile_get_loss(profile, i, &loss) == OPMETER_OK; i++)
        if (strncmp(loss.cause.data, "timeline_dropped", loss.cause.size) != 0 &&
            strncmp(loss.cause.data, "open_span", loss.cause.size) != 0)
            fail("the benchmark lost events: %.*s", (int)loss.cause.size, loss.cause.data);
    opmeter_timeline_entry event = {.struct_size = sizeof event};
    if (events > 0 && opmeter_profile_get_event(profile, 0, &event)) fail("the timeline is empty");
    opmeter_profile_free(profile);
    return events;
}

void print_row(const char *what, const char *target, int holds, const char *measured, ...) {
    char text[128];
    va_list arguments;
    va_start(arguments, measured);
    vsnprintf(text, sizeof text, measured, arguments);
    va_end(arguments);
    if (target)
        printf("%-50s %-40s %-20s %s\n", what, text, target, holds ? "holds" : "MISSES");
    else
        printf("%-50s %s\n", what, text);
    fflush(stdout);
}
