/* Control flow and failing ops in the real runtime. */
#include "session.h"

#define LSTM OPMETER_SOURCE_DIR "/examples/tflite/lstm_while_if.tflite"
#define GATHER OPMETER_SOURCE_DIR "/tests/fixtures/tflite/gather.tflite"

enum { MAIN, ELSE, THEN, CONDITION, BODY, GRAPHS };

static opmeter_profile *profile_lstm(bool deep, int flags) {
    session s = session_open(LSTM, PROFILED | flags);
    for (int32_t i = 0; i < 2; i++)
        if (TfLiteTensorType(TfLiteInterpreterGetInputTensor(s.interpreter, i)) != kTfLiteFloat32)
            *(bool *)session_input(&s, i) = deep;
    return session_profile(s);
}

static void counts_every_node_of_every_subgraph(bool deep) {
    opmeter_profile *profile = profile_lstm(deep, 0);
    CHECK_EQ(tally_of(profile).node_calls, deep ? 278 : 277);
    const int nodes[GRAPHS] = {3, deep ? 0 : 1, deep ? 2 : 0, 1, 16};
    const int calls[GRAPHS] = {1, 1, 1, 17, 16};
    int rows[GRAPHS] = {0};
    for (size_t i = 0; i < table_size(profile, OPMETER_TABLE_ROWS); i++) {
        opmeter_row row = row_at(profile, i);
        CHECK(row.id.graph >= 0 && row.id.graph < GRAPHS);
        CHECK_EQ(row.id.index, rows[row.id.graph]++);
        CHECK_EQ(row.time.count, calls[row.id.graph] * RUNS);
    }
    for (int graph = 0; graph < GRAPHS; graph++) CHECK_EQ(rows[graph], nodes[graph]);
    opmeter_profile_free(profile);
}

static void while_leaves_its_body_out_of_its_self_time(void) {
    opmeter_profile *profile = profile_lstm(false, 0);
    uint64_t inner_ns = 0;
    for (size_t i = 0; i < table_size(profile, OPMETER_TABLE_ROWS); i++) {
        opmeter_row row = row_at(profile, i);
        if (row.id.graph == CONDITION || row.id.graph == BODY) inner_ns += row.time.total_ns;
    }
    opmeter_row loop = row_of_type(profile, "WHILE");
    CHECK(inner_ns > 1000 && loop.self_ns > 0);

    /* The rest of its total is the profiler's own work, which goes to the run's unattributed time.
     * Each of the 17 inner rows, and each of WHILE's two figures, is rounded to a nanosecond. */
    const uint64_t rounding_ns = 19;
    opmeter_run_entry runs = {.struct_size = sizeof runs};
    CHECK_OK(opmeter_profile_get_run(profile, 0, &runs));
    CHECK(loop.self_ns + inner_ns <= loop.time.total_ns + rounding_ns);
    CHECK(loop.self_ns + inner_ns + runs.unattributed_ns + rounding_ns >= loop.time.total_ns);
    opmeter_profile_free(profile);
}

/* XNNPACK replaces 17 of the 23 nodes with 4 partitions. A run reaches 3: one branch is not taken. */
static void keeps_the_partitions_of_subgraphs_apart(bool deep) {
    opmeter_profile *profile = profile_lstm(deep, XNNPACK);
    tally sum = tally_of(profile);
    CHECK_EQ(sum.partitions, 3);
    CHECK_EQ(table_size(profile, OPMETER_TABLE_ROWS) - sum.operator_rows, 23 - 17);
    CHECK_EQ(sum.node_calls, 2 + 17 + 3 * 16);
    unsigned graphs = 0;
    for (size_t i = 0; i < table_size(profile, OPMETER_TABLE_ROWS); i++) {
        opmeter_row row = row_at(profile, i);
        /* XNNPACK rounds each time down to a microsecond. */
        CHECK_EQ(row.uncertain_ns, row.id.kind == OPMETER_EVENT_OP ? 0 : 1000 * row.time.count);
        if (row.id.kind == OPMETER_EVENT_OP) continue;
        graphs |= 1u << row.id.graph;
        CHECK(str_is(row.id.parent_name, "partition 0"));
        CHECK_EQ(row.time.count, (row.id.graph == BODY ? 16 : 1) * RUNS);
    }
    CHECK_EQ(graphs, 1u << MAIN | 1u << BODY | 1u << (deep ? THEN : ELSE));
    opmeter_profile_free(profile);
}

/* Makes the GATHER that reads `input` fail, and expects that op alone among the GATHERs blamed. */
static void names_the_failing_op(int32_t input, int64_t graph, int64_t index, const char *label) {
    session s = session_open(GATHER, PROFILED);
    *(bool *)session_input(&s, 2) = true;
    CHECK_EQ(session_run(&s), kTfLiteOk);
    *(int32_t *)session_input(&s, input) = 4;
    CHECK_EQ(session_run(&s), kTfLiteError);
    *(int32_t *)session_input(&s, input) = 3;
    CHECK_EQ(session_run(&s), kTfLiteOk);

    opmeter_profile *profile = session_close(&s);
    CHECK_EQ(table_size(profile, OPMETER_TABLE_ROWS), 4);
    for (size_t i = 0; i < 4; i++) {
        opmeter_row row = row_at(profile, i);
        int is_culprit = row.id.graph == graph && row.id.index == index;
        /* An IF fails when its branch does. */
        int is_caller = graph != MAIN && str_is(row.id.op_type, "IF");
        CHECK_EQ(row.failure_count, is_culprit || is_caller);
        if (is_culprit) CHECK(str_is(row.id.op_type, "GATHER"));
    }
    opmeter_buffer *report;
    CHECK_OK(opmeter_profile_write_buffer(profile, "text", NULL, &report));
    CHECK_CONTAINS(opmeter_buffer_data(report), label);
    opmeter_buffer_free(report);
    opmeter_profile_free(profile);
}

int main(void) {
    counts_every_node_of_every_subgraph(false);
    counts_every_node_of_every_subgraph(true);
    while_leaves_its_body_out_of_its_self_time();
    names_the_failing_op(1, MAIN, 1, "FAILED    GATHER 0:1");
    names_the_failing_op(3, 1, 0, "FAILED    GATHER 1:0");
    check_profiling_keeps_outputs(LSTM, 0);
    check_profiling_keeps_outputs(LSTM, XNNPACK);
    keeps_the_partitions_of_subgraphs_apart(false);
    keeps_the_partitions_of_subgraphs_apart(true);
    return 0;
}
