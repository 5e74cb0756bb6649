/* The tokens that a host gives with a run. */
#include <stddef.h>

#include "workload.h"

static opmeter_event_details with_tokens(uint64_t tokens) {
    return (opmeter_event_details){.struct_size = sizeof(opmeter_event_details), .given = OPMETER_GIVEN_TOKENS, .tokens = tokens};
}

static void run_for(opmeter_context *context, const char *model, uint64_t ns, opmeter_event_details details) {
    opmeter_span run = begin_run(context, model);
    child_for(context, run, "ADD", 0, ns);
    opmeter_event_end_with(context, run, &details);
}

WORKLOAD(the_rate_is_over_the_runs_that_gave_tokens, DEFAULT_BUDGET) {
    run_for(context, "llm", 100000000, with_tokens(1000));
    run_for(context, "llm", 300000000, with_tokens(24));
    run_for(context, "llm", 900000000, (opmeter_event_details){.struct_size = sizeof(opmeter_event_details), .tokens = 7});
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(figure("runs", "tokens", ALL), 1024);
    CHECK_NS(figure("runs", "tokens_per_second", ALL), 2560);
    if (is_scripted) CHECK_CONTAINS(report("short"), "  tokens    512 a run, 2,560 a second, in the 2 runs that gave them\n");
}

WORKLOAD(unsampled_runs_count_their_tokens, DEFAULT_BUDGET) {
    opmeter_context_options options = {.struct_size = sizeof options, .overhead_percent = 0.001};
    if (is_scripted) context = scripted_context(options);
    else CHECK_OK(opmeter_context_new(&options, &context));
    for (int i = 0; i < 1000; i++) run_for(context, "llm", 1000, with_tokens(3));
    examine(context);
    CHECK(figure("runs", "sampled_count", ALL) < 200);
    CHECK_EQ(figure("runs", "tokens", ALL), 3000);
    CHECK_NS(figure("runs", "tokens_per_second", ALL), 3000000);
    opmeter_context_free(context);
}

static void *end_with_tokens(void *argument) {
    const job *given = argument;
    opmeter_event_details details = with_tokens(5);
    opmeter_event_end_with(given->context, given->span, &details);
    return NULL;
}

WORKLOAD(a_run_that_ends_on_another_thread_counts_once, DEFAULT_BUDGET) {
    for (uint64_t runs = 1; runs <= 2; runs++) {
        job handed = {.context = context, .span = begin_run(context, "llm")};
        now += 1000;
        on_another_thread(end_with_tokens, &handed);
        examine(context);
        CHECK_EQ(figure("runs", "tokens", ALL), 5 * runs);
        CHECK_NS(figure("runs", "tokens_per_second", ALL), 5000000);
    }
}

WORKLOAD(an_op_and_an_older_struct_give_none_but_0_is_a_figure, DEFAULT_BUDGET) {
    opmeter_event_details details = with_tokens(9);
    opmeter_span run = begin_run(context, "old");
    opmeter_event_add_with(context, "ADD", OPMETER_EVENT_OP, 10, 0, 0, &details);
    details.struct_size = offsetof(opmeter_event_details, tokens);
    opmeter_event_end_with(context, run, &details);
    run_for(context, "idle", 10, with_tokens(0));
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(entries("runs", "model=old tokens=null tokens_per_second=null"), 1);
    CHECK_EQ(entries("runs", "model=idle tokens=0"), 1);
}
