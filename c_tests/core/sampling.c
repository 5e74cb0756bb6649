/* An overhead budget, from the option and from the environment. */
#include <math.h>

#include "workload.h"

enum { RUNS = 3000 };

static opmeter_context *with_budget(double percent) {
    opmeter_context *context;
    CHECK_OK(opmeter_context_new(&(opmeter_context_options){.struct_size = sizeof(opmeter_context_options), .overhead_percent = percent}, &context));
    return context;
}

/* Frees the context, and returns how many of its runs were sampled. Their ops are far too short to afford. */
static uint64_t serve(opmeter_context *context) {
    uint64_t sampled = 0;
    for (int i = 0; i < RUNS; i++) {
        opmeter_span run = begin_run(context, "net");
        sampled += opmeter_run_is_sampled(context, run);
        for (int op = 0; op < 20; op++) child_for(context, op % 2 ? run : 0, "ADD", op, 0);
        opmeter_telemetry_report_op_event(context, "ADD", 7, 0, OPMETER_CODE_ERROR);
        opmeter_run_end(context, run);
    }
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(figure("runs", "count", ALL), RUNS);
    CHECK_EQ(figure("runs", "sampled_count", ALL), sampled);
    CHECK_EQ(figure("ops", "count", ALL), 20 * sampled);
    CHECK_EQ(figure("telemetry", "count", ALL), RUNS);
    opmeter_context_free(context);
    return sampled;
}

WORKLOAD(a_budget_leaves_out_ops_but_no_run_and_no_failure, DEFAULT_BUDGET) {
    (void)context;
    uint64_t sampled = serve(with_budget(0.001));
    CHECK(sampled >= 5 && sampled < RUNS / 10);
    CHECK_EQ(serve(with_budget(0)), RUNS);
}

WORKLOAD(the_environment_gives_a_budget_to_a_host_that_chose_none, DEFAULT_BUDGET) {
    (void)context;
    setenv("OPMETER_OVERHEAD", "0.001%", 1);
    CHECK(serve(with_budget(0)) < RUNS / 10);
    CHECK_EQ(serve(with_budget(100)), RUNS);
    unsetenv("OPMETER_OVERHEAD");
}

WORKLOAD(a_budget_that_is_no_percentage_is_refused, DEFAULT_BUDGET) {
    const double wrong[] = {-1, 101, NAN, INFINITY};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        opmeter_context_options options = {.struct_size = sizeof options, .overhead_percent = wrong[i]};
        opmeter_context *unmade;
        CHECK_EQ(opmeter_context_new(&options, &unmade), OPMETER_ERROR_INVALID_ARGUMENT);
        CHECK(strstr(opmeter_last_error(), "overhead budget"));
    }
    CHECK_EQ(opmeter_run_is_sampled(NULL, 1) + opmeter_run_is_sampled(context, 0), 0);
    examine(context);
    CHECK_LOSSES("");
}
