/* Only compiled: the C headers as C99, each included twice. */
#include <opmeter/loader.h>

#include <opmeter.h>
#include <opmeter/inline.h>

#include <opmeter.h>
#include <opmeter/inline.h>
#include <opmeter/loader.h>

/* As in TFLite's headers. C99 allows each typedef only once. */
typedef struct TfLiteDelegate TfLiteDelegate;
typedef struct TfLiteTelemetryProfilerStruct TfLiteTelemetryProfilerStruct;

opmeter_str use_every_macro(opmeter_context *context) {
    opmeter_span run = OPMETER_RUN_BEGIN(context, "model", OPMETER_PHASE_STEADY);
    opmeter_span by_name = OPMETER_BEGIN(context, "ADD", OPMETER_EVENT_OP, 0, 0);
    opmeter_span by_id = OPMETER_BEGIN_ID(context, 1);
    OPMETER_ADD(context, "MUL", OPMETER_EVENT_OP, 5, 1, 0);
    OPMETER_PASS_START(context, "dce");
    OPMETER_PASS_END(context, "dce");
    OPMETER_END(context, by_id);
    OPMETER_END(context, by_name);
    OPMETER_END(context, run);
    return OPMETER_STR("text");
}
