/* Compiled twice: as it is, and under OPMETER_DISABLE. */
#include <opmeter/inline.h>

/* Returns how many name arguments were evaluated. */
static int workload(opmeter_context *context) {
    int evaluated = 0;
    opmeter_span run = OPMETER_RUN_BEGIN(context, (evaluated++, "model"), OPMETER_PHASE_STEADY);
    opmeter_span span = OPMETER_BEGIN(context, (evaluated++, "ADD"), OPMETER_EVENT_OP, 0, 0);
    OPMETER_END(context, span);
    OPMETER_ADD(context, (evaluated++, "MUL"), OPMETER_EVENT_OP, 5, 1, 0);
    OPMETER_PASS_START(context, (evaluated++, "dce"));
    OPMETER_PASS_END(context, (evaluated++, "dce"));
    OPMETER_END(context, run);
    return evaluated;
}
