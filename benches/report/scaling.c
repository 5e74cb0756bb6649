/* How a snapshot and its JSON grow with the number of ops. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <opmeter.h>

enum { FEW = 10000, MANY = 100000, RUNS = 10, ROUNDS = 15, TARGET = 12 };

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "%s failed: %s\n", what, opmeter_last_error());
    exit(1);
}

static opmeter_context *recorded(int ops) {
    /* Enough that no op goes to the overflow row. */
    opmeter_context_options options = {.struct_size = sizeof options, .memory_budget = 1u << 30};
    opmeter_context *context;
    require(opmeter_context_new(&options, &context) == OPMETER_OK, "making a context");
    const char *types[] = {"CONV_2D", "ADD", "FULLY_CONNECTED", "SOFTMAX"};
    for (int i = 0; i < RUNS; i++) {
        opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_STEADY);
        for (int op = 0; op < ops; op++)
            opmeter_event_end(context, opmeter_event_begin(context, types[op % 4], OPMETER_EVENT_OP, op, 0));
        opmeter_run_end(context, run);
    }
    return context;
}

static opmeter_status add_size(void *total, const char *bytes, size_t size) {
    (void)bytes;
    *(size_t *)total += size;
    return OPMETER_OK;
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static double report_ms(opmeter_context *context, size_t ops) {
    opmeter_profile *profile;
    size_t bytes = 0, rows = 0;
    double start = now_ms();
    require(opmeter_context_snapshot(context, &profile) == OPMETER_OK, "the snapshot");
    require(opmeter_profile_write_callback(profile, "json", NULL, add_size, &bytes) == OPMETER_OK, "json");
    double elapsed = now_ms() - start;
    opmeter_profile_count(profile, OPMETER_TABLE_ROWS, &rows);
    require(rows == ops && bytes > 100 * ops, "finding every op in the report");
    opmeter_profile_free(profile);
    return elapsed;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double sort_for_median(double *values) {
    qsort(values, ROUNDS, sizeof *values, ascending);
    return values[ROUNDS / 2];
}

int main(void) {
    opmeter_context *few = recorded(FEW), *many = recorded(MANY);
    double few_ms[ROUNDS], many_ms[ROUNDS], ratios[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        few_ms[round] = report_ms(few, FEW);
        many_ms[round] = report_ms(many, MANY);
        ratios[round] = many_ms[round] / few_ms[round];
    }
    double ratio = sort_for_median(ratios);
    printf("snapshot and json, 100,000 ops against 10,000  %.1fx (%.1f to %.1f; %.0f ms, %.1f ms)  "
           "at most %dx  %s\n",
           ratio, ratios[0], ratios[ROUNDS - 1], sort_for_median(many_ms), sort_for_median(few_ms), TARGET,
           ratio <= TARGET ? "holds" : "MISSES");
    opmeter_context_free(few);
    opmeter_context_free(many);
    return 0;
}
