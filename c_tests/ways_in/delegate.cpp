// delegate.c, through the C++ wrapper.
#include <opmeter/opmeter.hpp>

extern "C" void delegate_invoke(opmeter_context* host) {
  const opmeter::ContextRef context(host);
  { opmeter::Span kernel(context, "TimedKernel", OPMETER_EVENT_DELEGATE_OP, 0, 0); }
  context.add_event("AddedKernel", OPMETER_EVENT_DELEGATE_OP, 700, 1, 0);
  context.report_delegate_event("Mine.Invoke", OPMETER_SOURCE_CUSTOM_DELEGATE, 7);
  context.report_setting_pairs("Mine", OPMETER_SOURCE_CUSTOM_DELEGATE, {{"precision", "fp16"}});
}
