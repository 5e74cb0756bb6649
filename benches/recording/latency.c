/* What a median hides: a pair with cold caches, the pause of a fold, and the accuracy of spans. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "measure.h"
#include "ours.h"

/* One pair at a time, after a sweep that leaves the caches as a real kernel would. */
static void cold_caches(void) {
    enum { SWEEP = 2 << 20, SAMPLES = 1000, SUBJECTS = WAY_COUNT };
    static double ns[SUBJECTS + 1][SAMPLES];
    volatile char *sweep = calloc(SWEEP, 1);
    const workload one = make_workload(1);
    /* The last way needs a chain of ops to mean anything; the floor takes its place. */
    const subject *subjects[SUBJECTS] = {&ways[0], &ways[1], &ways[2], &floor_subject};
    void *states[SUBJECTS];
    for (int i = 0; i < SUBJECTS; i++) states[i] = subjects[i]->start(&one);
    for (int sample = 0; sample < SAMPLES; sample++)
        for (int i = 0; i <= SUBJECTS; i++) {
            for (size_t at = 0; at < SWEEP; at += 64) sweep[at] = (char)(sweep[at] + 1);
            now_ns();
            uint64_t start = now_ns();
            if (i < SUBJECTS) subjects[i]->run(states[i], &one, 1);
            ns[i][sample] = (double)(now_ns() - start);
        }
    double timer = spread_of(ns[SUBJECTS], SAMPLES).median;
    for (int i = 0; i < SUBJECTS; i++) {
        if (subjects[i]->finish(states[i]) != SAMPLES) fail("%s lost pairs", subjects[i]->name);
        spread cold = spread_of(ns[i], SAMPLES);
        char what[96];
        snprintf(what, sizeof what, "after a 2 MiB sweep, %s", subjects[i]->name);
        print_row(what, NULL, 0, "%.0f ns (%.0f to %.0f)", cold.median - timer, cold.low - timer, cold.high - timer);
    }
    free((void *)sweep);
}

/* A thread folds every 256 events, so the slowest end of each 256 is the one that folded. */
static void fold_pause(size_t op_count) {
    enum { FOLDS = 4000, PER_FOLD = 256 };
    static double pauses[FOLDS];
    const workload ops = make_workload(op_count);
    opmeter_context *context = new_context(NULL);
    size_t op = 0;
    for (int fold = -FOLDS / 10; fold < FOLDS; fold++) {
        uint64_t slowest = 0;
        for (int event = 0; event < PER_FOLD; event++, op = (op + 1) % op_count) {
            opmeter_span span = opmeter_event_begin(context, ops.names[op], OPMETER_EVENT_OP, (int64_t)op, 0);
            uint64_t start = now_ns();
            opmeter_event_end(context, span);
            uint64_t elapsed = now_ns() - start;
            if (elapsed > slowest) slowest = elapsed;
        }
        if (fold >= 0) pauses[fold] = (double)slowest / 1000;
    }
    if (recorded_events(context) != (uint64_t)(FOLDS + FOLDS / 10) * PER_FOLD) fail("the fold lost events");
    opmeter_context_free(context);
    char what[96];
    snprintf(what, sizeof what, "a fold's pause, %zu ops (with any interrupt)", op_count);
    double median = spread_of(pauses, FOLDS).median;
    print_row(what, NULL, 0, "%.1f us; p99 %.1f us; worst %.1f us", median, pauses[FOLDS * 99 / 100], pauses[FOLDS - 1]);
}

static uint64_t spin(uint64_t steps) {
    uint64_t value = steps;
    while (steps-- > 0) {
        value = value * 6364136223846793005u + 1;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}

static uint64_t timeline_duration(opmeter_profile *profile, size_t index) {
    opmeter_timeline_entry event = {.struct_size = sizeof event};
    if (opmeter_profile_get_event(profile, index, &event)) fail("%s", opmeter_last_error());
    return event.duration_ns;
}

/* A chain of multiplications takes a fixed time. The system's clock times it in bulk, without
 * opmeter, in turns with the same work in spans. The context is new, as is its calibration. */
static void accuracy(double wanted_ns) {
    enum { TURNS = 41 };
    uint64_t start = now_ns();
    spin(100000);
    const uint64_t steps = (uint64_t)(wanted_ns * 100000 / (double)(now_ns() - start));
    const size_t repeats = wanted_ns < 1e5 ? 200 : 1;
    opmeter_context *context = new_context(NULL);
    double truth[TURNS], error[TURNS];
    for (int turn = 0; turn < TURNS; turn++) {
        start = now_ns();
        spin(steps * repeats);
        truth[turn] = (double)(now_ns() - start) / (double)repeats;
        for (size_t i = 0; i < repeats; i++) {
            opmeter_span span = opmeter_event_begin(context, "spin", OPMETER_EVENT_OP, 0, 0);
            spin(steps);
            opmeter_event_end(context, span);
        }
    }
    opmeter_profile *profile;
    if (opmeter_context_snapshot(context, &profile)) fail("%s", opmeter_last_error());
    for (size_t turn = 0; turn < TURNS; turn++) {
        double sum = 0;
        for (size_t i = 0; i < repeats; i++) sum += (double)timeline_duration(profile, turn * repeats + i);
        error[turn] = sum / (double)repeats - truth[turn];
    }
    opmeter_profile_free(profile);
    opmeter_context_free(context);
    double length = spread_of(truth, TURNS).median, off = spread_of(error, TURNS).median;
    char what[96];
    snprintf(what, sizeof what, "error of a span of %.0f ns", length);
    print_row(what, "2% or 30 ns", fabs(off) <= fmax(30, 0.02 * length), "%+.0f ns, %+.2f%%", off, 100 * off / length);
}

int main(void) {
    printf("Accuracy, cold caches and pauses\n");
    static const double lengths[] = {200, 1e3, 1e4, 1e5, 1e6, 1e7};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) accuracy(lengths[i]);
    cold_caches();
    fold_pause(200);
    fold_pause(10000);
    return 0;
}
