/* Two trained MLPerf Tiny models in the real runtime. */
#include "session.h"

static void check_model(const char *path, uint64_t nodes, tally with_xnnpack) {
    opmeter_profile *profile = session_profile(session_open(path, PROFILED));
    CHECK_EQ(tally_of(profile).node_calls, nodes);
    CHECK_EQ(table_size(profile, OPMETER_TABLE_ROWS), nodes);
    opmeter_profile_free(profile);

    profile = session_profile(session_open(path, PROFILED | XNNPACK));
    tally actual = tally_of(profile);
    CHECK_EQ(actual.node_calls, with_xnnpack.node_calls);
    CHECK_EQ(actual.partitions, with_xnnpack.partitions);
    CHECK_EQ(actual.operator_calls, with_xnnpack.operator_calls);
    /* Operators of two partitions that share a name and an index have a row each. */
    CHECK_EQ(actual.operator_rows, with_xnnpack.operator_calls);
    opmeter_profile_free(profile);

    check_profiling_keeps_outputs(path, 0);
    check_profiling_keeps_outputs(path, XNNPACK);
}

int main(void) {
    require_shared();
    check_model(OPMETER_SHARED_DIR "/models/vww_96_float.tflite", 31,
                (tally){.node_calls = 0, .partitions = 1, .operator_calls = 32});
    check_model(OPMETER_SHARED_DIR "/models/kws_ref_model.tflite", 13,
                (tally){.node_calls = 2, .partitions = 2, .operator_calls = 12});
    return 0;
}
