/*
 * How much slower an invoke is when it is profiled: `invoke LSTM_MODEL VWW_MODEL [ROUNDS]`.
 * Subjects take turns, and each is compared with its unprofiled twin in the same round.
 */
#include <opmeter.h>
#include <time.h>
#include <unistd.h>

#include "compiled_model.h"
#include "floors.h"
#include "inputs.h"

/* Where an interpreter's memory lands affects its time, so each subject has several. */
enum { COPIES = 5, TIMED_INVOKES = 4, MOST_ROUNDS = 5000 };

typedef enum {
    PLAIN, OPMETER, OPMETER_INNER, XNNPACK_TIMERS, FLOOR, LITERT_PLAIN, LITERT, SUBJECTS
} role;

typedef struct {
    TfLiteInterpreter *interpreters[COPIES];
    compiled_model *compiled[COPIES];
    opmeter_context *context;
    int events;
    double ns[MOST_ROUNDS];
} subject;

static int rounds = 400;

static void set_up(subject *self, role role, const char *path, bool xnnpack) {
    TfLiteDelegate *delegate = NULL;
    if (role == XNNPACK_TIMERS) delegate = ignoring_delegate();
    if (role == FLOOR && !xnnpack) delegate = counter_reading_delegate();
    if (role == OPMETER || role == OPMETER_INNER) {
        opmeter_tflite_delegate_options options = {
            .struct_size = sizeof options, .warmup_runs = -1, .no_inner_events = role == OPMETER};
        REQUIRE(!opmeter_context_new(NULL, &self->context));
        REQUIRE(!opmeter_tflite_delegate_new(self->context, &options, &delegate));
    }
    for (int copy = 0; copy < COPIES; copy++) {
        if (role >= LITERT_PLAIN) {
            self->compiled[copy] = compiled_model_new(path, xnnpack, role == LITERT);
            continue;
        }
        TfLiteModel *model = TfLiteModelCreateFromFile(path);
        TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
        if (delegate) TfLiteInterpreterOptionsAddDelegate(options, delegate);
        if (xnnpack)
            TfLiteInterpreterOptionsAddDelegate(options, TfLiteXNNPackDelegateCreate(NULL));
        REQUIRE(model && (self->interpreters[copy] = TfLiteInterpreterCreate(model, options)));
        REQUIRE(!TfLiteInterpreterAllocateTensors(self->interpreters[copy]));
    }
}

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

/* The first invoke is not timed: it takes the caches back from the previous subject. */
static void take_turn(subject *self, role role, int round) {
    TfLiteInterpreter *interpreter = self->interpreters[round % COPIES];
    compiled_model *compiled = self->compiled[round % COPIES];
    for (int call = 0; call <= TIMED_INVOKES; call++) {
        if (interpreter) fill_inputs(interpreter);
        double start = now_ns();
        if (interpreter) REQUIRE(!TfLiteInterpreterInvoke(interpreter));
        if (compiled) compiled_model_run(compiled);
        if (call > 0) self->ns[round] += (now_ns() - start) / TIMED_INVOKES;
        if (role == LITERT) self->events = compiled_model_take_events(compiled);
    }
}

/* Every invoke must be there as a run, with exactly this many nodes and operators. */
static void check_counts(const subject *self, uint64_t nodes, uint64_t operators) {
    opmeter_profile *profile;
    opmeter_row row = {.struct_size = sizeof row};
    opmeter_run_entry run = {.struct_size = sizeof run};
    uint64_t invokes = (uint64_t)rounds * (TIMED_INVOKES + 1), runs = 0, outer = 0, inner = 0;
    REQUIRE(!opmeter_context_snapshot(self->context, &profile));
    for (size_t i = 0; !opmeter_profile_get_run(profile, i, &run); i++) runs += run.time.count;
    for (size_t i = 0; !opmeter_profile_get_row(profile, i, &row); i++)
        *(row.id.kind == OPMETER_EVENT_OP ? &outer : &inner) += row.time.count;
    opmeter_profile_free(profile);
    if (runs == invokes && outer == nodes * invokes && inner == operators * invokes) return;
    fprintf(stderr, "wrong counts for each invoke: %g runs, %g nodes, %g operators\n",
            (double)runs / invokes, (double)outer / invokes, (double)inner / invokes);
    exit(1);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median ratio and its quartiles, then the median unprofiled invoke. A target of 0 is none. */
static void print_row(const char *what, const subject *profiled, const subject *plain,
                      double target) {
    static double ratios[MOST_ROUNDS], base[MOST_ROUNDS];
    for (int i = 0; i < rounds; i++) ratios[i] = profiled->ns[i] / (base[i] = plain->ns[i]);
    qsort(ratios, rounds, sizeof *ratios, ascending);
    qsort(base, rounds, sizeof *base, ascending);
    double median = ratios[rounds / 2];
    printf("%-44s %6.3fx (%.2f to %.2f) of %.0f us", what, median, ratios[rounds / 4],
           ratios[rounds * 3 / 4], base[rounds / 2] / 1000);
    if (target > 0) printf("  <= %.2fx  %s", target, median <= target ? "holds" : "MISSES");
    printf("\n");
}

static subject *race(const char *path, bool xnnpack) {
    subject *subjects = calloc(SUBJECTS, sizeof *subjects);
    REQUIRE(subjects);
    for (role role = 0; role < SUBJECTS; role++) set_up(&subjects[role], role, path, xnnpack);
    /* A turn is slower after one in the other runtime, so no subject may always have that place. */
    role order[SUBJECTS] = {0};
    unsigned seed = 1;
    for (int round = 0; round < rounds; round++) {
        for (role role = 0; role < SUBJECTS; role++) {
            unsigned other = (unsigned)rand_r(&seed) % (role + 1);
            order[role] = order[other];
            order[other] = role;
        }
        for (int turn = 0; turn < SUBJECTS; turn++) take_turn(&subjects[order[turn]], order[turn], round);
    }
    return subjects;
}

/* LiteRT's profiler must have had an event for each node or operator, at the least. */
static void print_others(const subject *subjects, bool xnnpack, int least_events) {
    REQUIRE(subjects[LITERT].events >= least_events);
    if (xnnpack)
        print_row("  XNNPACK's own share of that", &subjects[XNNPACK_TIMERS], &subjects[PLAIN], 0);
    else
        print_row("  one counter read a node, and nothing else", &subjects[FLOOR], &subjects[PLAIN], 0);
    print_row("  LiteRT's own profiler", &subjects[LITERT], &subjects[LITERT_PLAIN], 0);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3 || argc == 4);
    if (argc == 4) rounds = atoi(argv[3]);
    REQUIRE(rounds > 0 && rounds <= MOST_ROUNDS);
    const char *lstm = argv[1], *vww = argv[2];
    subject *s;

    if (access(vww, R_OK) == 0) {
        s = race(vww, true);
        check_counts(&s[OPMETER_INNER], 1, 32);
        print_row("vww_96_float, XNNPACK, inner events on", &s[OPMETER_INNER], &s[PLAIN], 1.03);
        print_others(s, true, 31);
    } else {
        printf("SKIPPED: vww_96_float: there is no ../shared beside the checkout\n");
    }

    s = race(lstm, false);
    check_counts(&s[OPMETER], 277, 0);
    REQUIRE(counter_reads() == (uint64_t)rounds * (TIMED_INVOKES + 1) * 277);
    print_row("lstm_while_if, no delegate", &s[OPMETER], &s[PLAIN], 1.07);
    print_others(s, false, 277);

    s = race(lstm, true);
    check_counts(&s[OPMETER], 85, 0);
    check_counts(&s[OPMETER_INNER], 85, 226);
    print_row("lstm_while_if, XNNPACK, inner events off", &s[OPMETER], &s[PLAIN], 1.15);
    print_row("lstm_while_if, XNNPACK, inner events on", &s[OPMETER_INNER], &s[PLAIN], 1.6);
    print_others(s, true, 85);
}
