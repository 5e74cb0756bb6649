/* A delegate that does not link opmeter. Its names live in its own image, which gets unloaded. */
#include <opmeter/loader.h>

void delegate_invoke(opmeter_context *context) {
    const opmeter_api *api = opmeter_api_of(context);
    const opmeter_pair setting = {OPMETER_STR("precision"), OPMETER_STR("fp16")};
    opmeter_span span = OPMETER_BEGIN(context, "TimedKernel", OPMETER_EVENT_DELEGATE_OP, 0, 0);
    OPMETER_END(context, span);
    api->event_add(context, "AddedKernel", OPMETER_EVENT_DELEGATE_OP, 700, 1, 0);
    api->telemetry_report_delegate_event(context, "Mine.Invoke", OPMETER_SOURCE_CUSTOM_DELEGATE, 7);
    api->telemetry_report_setting_pairs(context, "Mine", OPMETER_SOURCE_CUSTOM_DELEGATE, &setting, 1);
}
