// A delegate that uses the C++ wrapper. It is built with each version's headers.
#include <opmeter/opmeter.hpp>

extern "C" void delegate_invoke(opmeter_context* host) {
  const opmeter::ContextRef context(host);
  { opmeter::Span span(context, "FIRST", OPMETER_EVENT_OP, 0, 0); }
  context.add_event("SECOND", OPMETER_EVENT_OP, 700, 1, 0);
#ifdef IS_GROWN
  const opmeter_span appended = opmeter_api_of(host)->appended(host);
  OPMETER_END(host, appended);
#endif
}
