/*
 * How much slower an invoke is when it is profiled: `invoke LSTM_MODEL VWW_MODEL [ROUNDS]`.
 * Subjects take turns, and each is compared with its unprofiled twin in the same round.
 */
#include <unistd.h>

#include "budget.h"
#include "floors.h"
#include "hosts.h"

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
    if (role == OPMETER || role == OPMETER_INNER)
        delegate = profiler_new(&self->context, role == OPMETER_INNER, 0);
    for (int copy = 0; copy < COPIES; copy++) {
        if (role >= LITERT_PLAIN) {
            self->compiled[copy] = compiled_model_new(path, xnnpack, role == LITERT);
            continue;
        }
        self->interpreters[copy] = interpreter_new(path, delegate, xnnpack);
    }
}

/* The first invoke is not timed: it takes the caches back from the previous subject. */
static void take_turn(subject *self, role role, int round) {
    TfLiteInterpreter *interpreter = self->interpreters[round % COPIES];
    compiled_model *compiled = self->compiled[round % COPIES];
    for (int call = 0; call <= TIMED_INVOKES; call++) {
        if (interpreter) fill_inputs(interpreter);
        double start = now_ns(CLOCK_MONOTONIC);
        if (interpreter) REQUIRE(!TfLiteInterpreterInvoke(interpreter));
        if (compiled) compiled_model_run(compiled);
        if (call > 0) self->ns[round] += (now_ns(CLOCK_MONOTONIC) - start) / TIMED_INVOKES;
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
    printf("%-52s %6.3fx (%.2f to %.2f) of %.0f us", what, median, ratios[rounds / 4],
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

/* What a report would say of the overhead, beside what it was over all the timed invokes. */
static void print_estimate(const subject *profiled, const subject *plain) {
    static double excess[MOST_ROUNDS];
    for (int i = 0; i < rounds; i++) excess[i] = profiled->ns[i] - plain->ns[i];
    qsort(excess, rounds, sizeof *excess, ascending);
    printf("%-52s %6.1f us an invoke, and it was %.1f\n", "  the report's estimate of the overhead",
           estimated_overhead_ns(profiled->context) / rounds / (TIMED_INVOKES + 1) / 1000,
           excess[rounds / 2] / 1000);
}

/* LiteRT's profiler must have had an event for each node or operator, at the least. */
static void print_litert(const subject *subjects, int least_events) {
    REQUIRE(subjects[LITERT].events >= least_events);
    print_row("  LiteRT's own profiler", &subjects[LITERT], &subjects[LITERT_PLAIN], 0);
}

static void print_inner_events(const char *what, const subject *s, double target) {
    print_row(what, &s[OPMETER_INNER], &s[PLAIN], 0);
    print_row("  XNNPACK's own share of that", &s[XNNPACK_TIMERS], &s[PLAIN], 0);
    print_row("  over XNNPACK's own share", &s[OPMETER_INNER], &s[XNNPACK_TIMERS], target);
    print_estimate(&s[OPMETER_INNER], &s[PLAIN]);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3 || argc == 4);
    if (argc == 4) rounds = atoi(argv[3]);
    REQUIRE(rounds > 0 && rounds <= MOST_ROUNDS);
    const char *lstm = argv[1], *vww = argv[2];
    bool has_vww = access(vww, R_OK) == 0;
    subject *s;

    if (has_vww) {
        s = race(vww, true);
        check_counts(&s[OPMETER_INNER], 1, 32);
        print_inner_events("vww_96_float, XNNPACK, inner events on", s, 1.01);
        print_litert(s, 31);
    } else {
        printf("SKIPPED: vww_96_float: there is no ../shared beside the checkout\n");
    }

    s = race(lstm, false);
    check_counts(&s[OPMETER], 277, 0);
    REQUIRE(counter_reads() == (uint64_t)rounds * (TIMED_INVOKES + 1) * 277);
    print_row("lstm_while_if, no delegate", &s[OPMETER], &s[PLAIN], 1.12);
    print_row("  one counter read a node, and nothing else", &s[FLOOR], &s[PLAIN], 0);
    print_estimate(&s[OPMETER], &s[PLAIN]);
    print_litert(s, 277);

    s = race(lstm, true);
    check_counts(&s[OPMETER], 85, 0);
    check_counts(&s[OPMETER_INNER], 85, 226);
    print_row("lstm_while_if, XNNPACK, inner events off", &s[OPMETER], &s[PLAIN], 0);
    print_inner_events("lstm_while_if, XNNPACK, inner events on", s, 1.10);
    print_litert(s, 85);

    printf("\nWith a budget of 1%%, over the total time:\n");
    if (has_vww) race_under_budget("vww_96_float, XNNPACK", vww, true, rounds * 250);
    race_under_budget("lstm_while_if, no delegate", lstm, false, rounds * 250);
    race_under_budget("lstm_while_if, XNNPACK", lstm, true, rounds * 250);
}
