/*
 * A median would leave out the few sampled runs, which are the whole cost. So this compares totals, of the
 * thread's processor time, since one pre-emption would outweigh a percent of them.
 */
#include "budget.h"

#include <math.h>

#include "floors.h"
#include "hosts.h"

enum { COPIES = 10, INVOKES_A_TURN = 25, MOST_OPS = 256 };
typedef enum { PLAIN, TWIN, IDLE, BUDGET, EVERY_RUN, SUBJECTS } role;

typedef struct {
    TfLiteInterpreter *interpreters[COPIES];
    opmeter_context *context;
    double ns;
} subject;

/* Over all the copies of the model. */
typedef struct {
    uint64_t runs, operator_calls;
    double sampled_ns;
    int count;
    struct op {
        int64_t graph, parent, index;
        double self_ns;
    } ops[MOST_OPS];
} shares;

static struct op *find(shares *in, struct op wanted) {
    for (struct op *op = in->ops; op < in->ops + in->count; op++)
        if (op->graph == wanted.graph && op->parent == wanted.parent && op->index == wanted.index)
            return op;
    REQUIRE(in->count < MOST_OPS);
    in->ops[in->count] = (struct op){wanted.graph, wanted.parent, wanted.index, 0};
    return &in->ops[in->count++];
}

static shares shares_of(opmeter_context *context) {
    shares sum = {0};
    opmeter_profile *profile;
    opmeter_row row = {.struct_size = sizeof row};
    opmeter_run_entry run = {.struct_size = sizeof run};
    REQUIRE(!opmeter_context_snapshot(context, &profile));
    for (size_t i = 0; !opmeter_profile_get_run(profile, i, &run); i++) {
        sum.runs += run.time.count;
        sum.sampled_ns += run.attributed_ns + run.unattributed_ns;
    }
    for (size_t i = 0; !opmeter_profile_get_row(profile, i, &row); i++) {
        find(&sum, (struct op){row.id.graph, row.id.parent, row.id.index, 0})->self_ns += row.self_ns;
        if (row.id.kind != OPMETER_EVENT_OP) sum.operator_calls += row.time.count;
    }
    opmeter_profile_free(profile);
    return sum;
}

/* The first invoke describes the model, which is no part of the cost of leaving the profiler on. */
static void set_up(subject *self, const char *path, TfLiteDelegate *delegate, bool xnnpack, int copy) {
    self->interpreters[copy] = interpreter_new(path, delegate, xnnpack);
    fill_inputs(self->interpreters[copy]);
    REQUIRE(!TfLiteInterpreterInvoke(self->interpreters[copy]));
}

/* The fully measured subject has inner events if the budget can afford them, so that it has the same rows. */
static bool can_afford_inner_events(const char *path, bool xnnpack) {
    subject trial = {0};
    set_up(&trial, path, profiler_new(&trial.context, true, 1), xnnpack, 0);
    return shares_of(trial.context).operator_calls > 0;
}

static void print_shares(const subject *s, uint64_t invokes) {
    shares sampled = shares_of(s[BUDGET].context), whole = shares_of(s[EVERY_RUN].context);
    REQUIRE(sampled.runs == invokes && whole.runs == invokes);
    double worst = 0;
    int major = 0;
    for (struct op *op = whole.ops; op < whole.ops + whole.count; op++) {
        double share = op->self_ns / whole.sampled_ns;
        if (share <= 0.05) continue;
        major++;
        worst = fmax(worst, fabs(find(&sampled, *op)->self_ns / sampled.sampled_ns / share - 1));
    }
    REQUIRE(major > 0);
    printf("  the worst error in the %2d shares above 5%%%10s %6.3f   <= 0.1  %s\n", major, "", worst,
           worst <= 0.1 ? "holds" : "MISSES");
}

void race_under_budget(const char *what, const char *path, bool xnnpack, int invokes) {
    subject s[SUBJECTS] = {0};
    bool has_inner_events = can_afford_inner_events(path, xnnpack);
    TfLiteDelegate *delegates[SUBJECTS] = {
        [IDLE] = idle_delegate(),
        [BUDGET] = profiler_new(&s[BUDGET].context, true, 1),
        [EVERY_RUN] = profiler_new(&s[EVERY_RUN].context, has_inner_events, 0)};
    for (int copy = 0; copy < COPIES; copy++)
        for (role role = 0; role < SUBJECTS; role++)
            set_up(&s[role], path, delegates[role], xnnpack, copy);
    for (role role = BUDGET; role < SUBJECTS; role++) opmeter_context_reset(s[role].context);

    int rounds = invokes / INVOKES_A_TURN;
    role order[SUBJECTS] = {0};
    unsigned seed = 1;
    for (int round = 0; round < rounds; round++) {
        for (role role = 0; role < SUBJECTS; role++) {
            unsigned other = (unsigned)rand_r(&seed) % (role + 1);
            order[role] = order[other];
            order[other] = role;
        }
        for (int turn = 0; turn < SUBJECTS; turn++) {
            subject *self = &s[order[turn]];
            TfLiteInterpreter *interpreter = self->interpreters[round % COPIES];
            fill_inputs(interpreter);
            double start = now_ns(CLOCK_THREAD_CPUTIME_ID);
            for (int call = 0; call < INVOKES_A_TURN; call++)
                REQUIRE(!TfLiteInterpreterInvoke(interpreter));
            self->ns += now_ns(CLOCK_THREAD_CPUTIME_ID) - start;
        }
    }

    double ratio = s[BUDGET].ns / s[PLAIN].ns;
    printf("%-52s %6.3fx over %d invokes%s  <= 1.015x  %s\n", what, ratio, rounds * INVOKES_A_TURN,
           has_inner_events ? ", with inner events" : "", ratio <= 1.015 ? "holds" : "MISSES");
    printf("%-52s %6.3fx\n", "  a twin against a twin", s[TWIN].ns / s[PLAIN].ns);
    printf("%-52s %6.3fx\n", "  a delegate that does nothing", s[IDLE].ns / s[PLAIN].ns);
    print_shares(s, (uint64_t)rounds * INVOKES_A_TURN);
}
