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

static opmeter_event_details with_overhead(uint64_t ns) {
    return (opmeter_event_details){.struct_size = sizeof(opmeter_event_details), .given = OPMETER_GIVEN_OVERHEAD, .overhead_ns = ns};
}

WORKLOAD(a_budget_pays_for_the_hosts_own_overhead, DEFAULT_BUDGET) {
    enum { LONG_RUNS = 20000, RUN_NS = 100000000, HOSTS_NS = 16000000 };
    context = scripted_context((opmeter_context_options){.overhead_percent = 1});
    for (int i = 0; i < LONG_RUNS; i++) {
        opmeter_span run = begin_run(context, "net");
        uint64_t hosts_ns = opmeter_run_is_sampled(context, run) ? HOSTS_NS : 0;
        child_for(context, run, "ADD", 0, RUN_NS + hosts_ns);
        opmeter_event_details details = with_overhead(hosts_ns);
        opmeter_event_end_with(context, run, &details);
    }
    examine(context);
    /* It is 0.76%, give or take 0.07, and the dice are not seeded. Sampling every run would add 16%. */
    double percent = 100.0 * figure("runs", "sampled_count", ALL) * HOSTS_NS / LONG_RUNS / RUN_NS;
    if (percent < 0.4 || percent > 1.2) FAIL("sampling added %g%%", percent);
    opmeter_context_free(context);
}

/* In whole hours, which leaves out the profiler's own part. */
#define HOUR_NS UINT64_C(3600000000000)
static uint64_t hours_of_overhead(opmeter_context *context) {
    examine(context);
    return strtoull(strstr(report("json"), "\"overhead_ns\":") + strlen("\"overhead_ns\":"), NULL, 10) / HOUR_NS;
}

WORKLOAD(the_estimate_has_the_hosts_overhead_in_sampled_runs, DEFAULT_BUDGET) {
    for (int has_budget = 0; has_budget < 2; has_budget++) {
        context = with_budget(has_budget);
        opmeter_event_details details = with_overhead(HOUR_NS);
        for (int i = 0; i < 500; i++) {
            opmeter_span run = begin_run(context, "net");
            opmeter_event_end_with(context, begin_span(context, "no run"), &details);
            opmeter_event_end_with(context, run, &details);
        }
        uint64_t hours = hours_of_overhead(context);
        CHECK_EQ(hours, figure("runs", "sampled_count", ALL));
        CHECK(has_budget ? hours >= 5 && hours < 100 : hours == 500);
        opmeter_context_reset(context);
        CHECK_EQ(hours_of_overhead(context), 0);
        opmeter_context_free(context);
    }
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
