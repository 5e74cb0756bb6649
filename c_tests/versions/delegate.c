/* A delegate that does not link opmeter. It is built with each version's headers. */
#include <opmeter/loader.h>

void delegate_invoke(opmeter_context *context) {
    const opmeter_api *api = opmeter_api_of(context);
    api->event_add(context, "FIRST", OPMETER_EVENT_OP, 700, 0, 0);
    OPMETER_ADD(context, "SECOND", OPMETER_EVENT_OP, 700, 1, 0);
#ifdef IS_GROWN
    api->event_end(context, api->appended(context));
#endif
}
